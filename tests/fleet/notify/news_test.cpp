// What is news and what is not, and the forms of a message. All verdicts here are made up.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "fleet/notify/collect.hpp"
#include "fleet/notify/hand_over.hpp"
#include "fleet/notify/message.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/roster.hpp"
#include "history/notify/announced.hpp"
#include "history/notify/outbox.hpp"
#include "platform/host.hpp"
#include "platform/http/url.hpp"
#include "report/text/verdict_text.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet::fleet {
namespace {

Finding slow_result(const std::string& device, const std::string& benchmark,
                    Verdict severity = Verdict::defective, Against against = Against::fleet) {
    return {.severity = severity,
            .against = against,
            .benchmark = benchmark,
            .device = device,
            .deviation = -0.2,
            .message = device + ' ' + benchmark + " is slow"};
}

NodeVerdict node_with(const std::string& name, const std::vector<Finding>& findings = {}) {
    return {name, "", findings.empty() ? Verdict::healthy : findings[0].severity, findings};
}

class Announcing : public ::testing::Test {
protected:
    using Step = QuarantineAction::Kind;

    /// "defective n1, held n1".
    std::string collect(const Collector& collector = {Collector::Role::controller}) {
        std::vector<std::string> lines;
        for (const NewsItem& change : collect_news(store, settings, collector).changes)
            lines.emplace_back(trim(change.verb + ' ' + change.node));
        return join(lines, ", ");
    }

    /// It is a retest if it is `of` a few nodes.
    std::string night(const std::vector<NodeVerdict>& nodes, const std::vector<FleetFinding>& findings = {},
                      std::size_t of = 100, Task::State state = Task::State::done) {
        const Night begun = begin_night(store, "", now, of);
        Task task{.node = "n1", .state = state};
        save_task(store, begun.id, task);
        finish_night(store, begun.id, {.nodes = nodes, .findings = findings}, now);
        return collect();
    }

    void log(const std::string& node, Step step, const std::string& reason = "why") {
        record_action(store, {node, step, reason, "", "", now});
    }

    /// Whether each alert of the newest message fires, by its name, node and severity.
    std::map<std::string, bool> alerts() {
        OutboxEntry entry = list_outbox(store).back();
        EXPECT_TRUE(load_content(store, entry));
        std::map<std::string, bool> firing;
        const std::string body =
            alert_bodies(entry.alerts, standing_faults(store), {store_id(store)}, now).at(0);
        for (const nlohmann::json& alert : nlohmann::json::parse(body)) {
            const nlohmann::json& labels = alert.at("labels");
            firing[join({labels.at("alertname"), labels.value("node", "-"), labels.at("severity")}, " ")] =
                parse_time(alert.at("endsAt").get<std::string>()) > now;
        }
        return firing;
    }

    testing::Scratch files;
    history::Store store{files.path("news.db"), history::Store::IfMissing::create};
    NotifySettings settings{.webhook = {.file = files.path("url")}};  // nothing here delivers
    const Time now = platform::current_time();
    const NodeVerdict slow_n1 = node_with("n1", {slow_result("gpu3", "gemm")});
};

TEST_F(Announcing, ADefectIsToldOnceWhateverComesBetweenAndAgainWhenItReturns) {
    EXPECT_EQ(night({slow_n1}), "defective n1");
    EXPECT_EQ(night({node_with("n2")}, {}, 1), "");
    EXPECT_EQ(night({node_with("n2")}), "");
    EXPECT_EQ(night({node_with("n1", {{.severity = Verdict::inconclusive, .benchmark = "other"}})}), "");
    EXPECT_EQ(night({node_with("n1", {slow_result("gpu3", "gemm", Verdict::suspect)})}), "");
    Finding reworded = slow_result("gpu3", "gemm", Verdict::defective, Against::siblings);
    reworded.metric = reworded.message = "other";
    EXPECT_EQ(night({node_with("n1", {reworded})}), "");
    EXPECT_EQ(list_outbox(store).size(), 1U);
    EXPECT_EQ(night({node_with("n1")}), "no longer defective n1");
    EXPECT_EQ(night({slow_n1}), "defective n1");
}

TEST_F(Announcing, AnotherDeviceOrAHardFailureIsNewsButAKnownDoubtThatHardensIsNot) {
    const Finding gemm = slow_result("gpu3", "gemm");
    night({node_with("n1", {gemm, slow_result("gpu3", "burn", Verdict::suspect)})});
    EXPECT_EQ(night({node_with("n1", {gemm, slow_result("gpu3", "burn")})}), "");
    EXPECT_EQ(night({node_with("n1", {gemm, slow_result("gpu5", "gemm")})}), "defective n1");
    Finding wrong = gemm;
    wrong.outcome = Outcome::failed;
    wrong.fault = FaultKind::corruption;
    EXPECT_EQ(night({node_with("n1", {wrong})}), "defective n1");
    EXPECT_EQ(night({slow_n1}), "");
}

TEST_F(Announcing, OverRandomNightsADefectIsToldExactlyWhenItWasLastSeenHealthy) {
    std::mt19937 random(1);
    bool stands = false;
    for (int count = 0; count < 80; ++count) {
        const auto verdict = static_cast<Verdict>(random() % 4);
        const bool is_healthy = verdict == Verdict::healthy;
        const std::string expected = is_healthy && stands                       ? "no longer defective n1"
                                     : verdict == Verdict::defective && !stands ? "defective n1"
                                                                                : "";
        ASSERT_EQ(
            night({is_healthy ? node_with("n1") : node_with("n1", {slow_result("gpu3", "gemm", verdict)})}),
            expected);
        stands = !is_healthy && (stands || verdict == Verdict::defective);
    }
}

TEST_F(Announcing, ARenamedNodeKeepsItsFaultAndItsAlertEvenIfBothNamesWereFlagged) {
    const NodeVerdict slow_m1 = node_with("m1", slow_n1.findings);
    night({slow_n1});
    night({slow_m1});
    rename_node(store, "n1", "m1", now);
    EXPECT_EQ(night({slow_m1}), "");
    EXPECT_EQ(alerts(), (std::map<std::string, bool>{{"FleetvetDefect m1 critical", false},
                                                     {"FleetvetDefect n1 critical", true}}));
    EXPECT_EQ(night({node_with("m1")}), "no longer defective m1");
    EXPECT_EQ(alerts(), (std::map<std::string, bool>{{"FleetvetDefect n1 critical", false}}));
}

TEST_F(Announcing, ARetiredNodesAlertsEndWithNoMessage) {
    night({slow_n1});
    set_service(store, "n1", Service::retired, "", now);
    log("n1", Step::retire);
    EXPECT_EQ(collect(), "");
    EXPECT_EQ(alerts(), (std::map<std::string, bool>{{"FleetvetDefect n1 critical", false}}));
}

TEST_F(Announcing, AFaultOfTheFleetIsNewsAgainOnlyIfItWorsensAndNoRetestEndsIt) {
    FleetFinding uplink{.kind = FleetFinding::Kind::uplink, .part = "rack3", .severity = Verdict::suspect};
    EXPECT_EQ(night({}, {uplink, {.kind = FleetFinding::Kind::noisy}}), "fault of the fleet");
    EXPECT_EQ(night({}, {}, 1), "");
    uplink.message = uplink.benchmark = "other";
    EXPECT_EQ(night({}, {uplink}), "");
    uplink.severity = Verdict::defective;
    EXPECT_EQ(night({}, {uplink}), "fault of the fleet");
    EXPECT_EQ(alerts(), (std::map<std::string, bool>{{"FleetvetFleetFault - warning", false},
                                                     {"FleetvetFleetFault - critical", true}}));
    EXPECT_EQ(night({}, {{.kind = FleetFinding::Kind::rack, .rack = "r7"}}),
              "fault of the fleet, fault of the fleet ended");
}

TEST_F(Announcing, ATrippedBreakerAndARefusingEngineStandUntilTheHoldIsMade) {
    log("n1", Step::blocked, "circuit breaker: 11 holds in 24 hours");
    EXPECT_EQ(night({slow_n1}), "NOT held n1, defective n1");
    log("n1", Step::blocked, "circuit breaker: 12 of 100 nodes");
    EXPECT_EQ(night({slow_n1}), "");
    for (const char* expected : {"FAILED on n1", ""}) {
        log("n1", Step::failed, fmt::format("it could not be held: {}", expected));
        EXPECT_EQ(night({slow_n1}), expected);
    }
    log("n1", Step::hold);
    EXPECT_EQ(night({slow_n1}), "held n1");
    EXPECT_EQ(alerts(), (std::map<std::string, bool>{{"FleetvetActionFailed n1 critical", false},
                                                     {"FleetvetDefect n1 critical", true},
                                                     {"FleetvetHold n1 warning", true}}));
    for (const char* expected : {"FAILED on n1, no longer defective n1", ""}) {
        log("n1", Step::failed, "it could not be released: no");
        EXPECT_EQ(night({node_with("n1")}), expected);
    }
}

TEST_F(Announcing, EveryKindOfActionIsNewsButThoseThatOnlyNoteSomething) {
    std::vector<std::string> silent;
    for (int number = 0; number < QuarantineAction::kind_count; ++number) {
        log(fmt::format("n{}", number), static_cast<Step>(number));
        if (collect().empty()) silent.emplace_back(to_string(static_cast<Step>(number)));
    }
    EXPECT_EQ(join(silent, " "), "leave waive maintenance retire clear rename");
}

TEST_F(Announcing, AnActionThatRepeatsTheNodesLastIsNoNews) {
    log("n1", Step::hold, "2 fans");
    log("n2", Step::release);
    EXPECT_EQ(collect(), "held n1, released n2");
    log("n1", Step::hold, "3 fans");
    EXPECT_EQ(collect(), "");
    log("n1", Step::release);
    log("n1", Step::hold, "3 fans");
    EXPECT_EQ(collect(), "released n1, held n1");
}

TEST_F(Announcing, ATicketThatKeepsFailingIsToldOnceThoughItsNodeIsLeftEachNight) {
    for (const char* expected : {"NOT repaired n1", "", ""}) {
        log("n1", Step::leave, "it flaps");
        EXPECT_EQ(collect(), "");
        log("n1", Step::repair_failed, "ticket has failed");
        EXPECT_EQ(collect(), expected);
    }
}

TEST_F(Announcing, ANightOfRepairsGivesEachFaultOnceAndEachNodesStepsInOrder) {
    const auto finish = [&](const std::vector<NodeVerdict>& nodes, bool is_retest) {
        const Night begun = begin_night(store, "", now, 100);
        if (is_retest) mark_as_retest(store, begun.id);
        finish_night(store, begun.id, {.nodes = nodes}, now);
    };
    std::vector<NodeVerdict> nodes;
    for (const char* node : {"n1", "n2", "n3"}) {
        nodes.push_back(node_with(node, slow_n1.findings));
        nodes.back().findings[0].action = Action::reset_gpu;
        log(node, Step::hold, "fleetvet: gpu3 gemm is slow");
        log(node, Step::repair, "reset-gpu of gpu3 (GPU-1, 0000:18:00.0)");
    }
    finish(nodes, false);
    log("n1", Step::repair_done, "reset-gpu of gpu3 (GPU-1, 0000:18:00.0) is done");
    log("n2", Step::repair_failed, "reset-gpu of gpu3 (GPU-1) has failed: busy (dcgm)");
    log("n2", Step::repair, "reboot");
    log("n2", Step::repair_done, "reboot is done");
    log("n1", Step::release, "it passed its retest");
    finish({node_with("n1")}, true);
    log("n2", Step::ticket, "ticket for gpu3 (GPU-1): tried: reset-gpu (failed), reboot (done); OPS-7");
    log("n3", Step::hold, "fleetvet: by hand: a fan");
    collect();
    OutboxEntry entry = list_outbox(store).at(0);
    ASSERT_TRUE(load_content(store, entry));
    EXPECT_EQ(
        nlohmann::json::parse(entry.body).at("summary"),
        R"(fleetvet: 2 nodes defective, 2 nodes held, 1 node repairing, 1 node repaired, ticket for 1 node
defective n[2-3]: gpu3 gemm is slow
held n[2-3]
held n3: by hand: a fan
repairing n3: reset-gpu of gpu3 has begun
repaired n1: gpu3 gemm is slow; held; reset-gpu of gpu3 is done; released: it passed its retest
ticket for n2: reset-gpu of gpu3 has failed: busy (dcgm); tried: reset-gpu (failed), reboot (done); OPS-7
Night 1 and its retests leave 2 defective, 1 healthy.)");
}

TEST_F(Announcing, NightsAndEnginesThatKeepFailingAreToldOnce) {
    EXPECT_EQ(night({}, {}, 100, Task::State::failed), "the night FAILED");
    EXPECT_EQ(night({}, {}, 1), "");
    EXPECT_EQ(night({}, {}, 100, Task::State::not_free), "");
    EXPECT_EQ(night({}), "nights work again");
    EXPECT_EQ(night({}, {}, 1, Task::State::failed), "");
    const auto engine = [&](const char* error) {
        return collect({.role = Collector::Role::controller, .engine_error = error});
    };
    EXPECT_EQ(engine("down"), "the engine FAILED");
    EXPECT_EQ(engine("still down"), "");
    EXPECT_EQ(engine(""), "the engine answers again");
}

TEST_F(Announcing, ANewReceiverHearsOnceOfWhatStoodBeforeIt) {
    const NotifySettings configured = std::exchange(settings, {});
    EXPECT_EQ(night({slow_n1}), "defective n1");
    settings = configured;
    EXPECT_EQ(night({slow_n1}) + night({slow_n1}), "");
    ASSERT_EQ(list_outbox(store).size(), 1U);
    EXPECT_EQ(list_outbox(store)[0].title, "fleetvet: 1 from before");
}

TEST_F(Announcing, AFullOutboxDropsItsOldestMessageAndSaysSo) {
    log("n0", Step::release);
    collect();
    for (std::size_t count = 0; count < outbox_capacity; ++count) {
        log(fmt::format("m{}", count), Step::hold);
        collect();
    }
    std::vector<OutboxEntry> outbox = list_outbox(store);
    ASSERT_EQ(outbox.size(), outbox_capacity);
    EXPECT_EQ(outbox[0].title, "fleetvet: 1 node held");
    ASSERT_TRUE(load_content(store, outbox.back()));
    EXPECT_EQ(nlohmann::json::parse(outbox.back().body).at("dropped"), 1);
}

TEST(Messages, ThousandsOfChangesAllAppearWithinTheReceiversLimits) {
    constexpr std::size_t nodes = 3000;
    Message message;
    std::vector<StandingFault> standing;
    for (std::size_t i = 0; i < nodes; ++i) {
        const std::string node = fmt::format("n{}", i);
        const std::string text = node + std::string(900, '<');
        message.changes.push_back({.kind = "defect", .node = node, .verb = "defective", .message = text});
        standing.push_back({.kind = "defect",
                            .node = node,
                            .first_name = node,
                            .message = text,
                            .since = platform::current_time()});
    }
    const std::string body = plain_body(message);
    EXPECT_LT(body.size(), 1U << 20);
    const nlohmann::json plain = nlohmann::json::parse(body);
    EXPECT_EQ(plain.at("changes").size() +
                  expand_hostlist(plain.at("more").at(0).at("nodes").get<std::string>()).size(),
              nodes);
    const std::string text = nlohmann::json::parse(slack_body(body)).at("text");
    EXPECT_LT(text.size(), 4000U);
    EXPECT_THAT(text, ::testing::HasSubstr("-2999]"));
    std::size_t alerts = 0;
    for (const std::string& request : alert_bodies("", standing, {}, platform::current_time())) {
        EXPECT_LT(request.size(), 1U << 20);
        alerts += nlohmann::json::parse(request).size();
    }
    EXPECT_EQ(alerts, nodes);
}

TEST(Messages, NamesStayTextInSlack) {
    const Message message{.fleet = "<@U1>",
                          .changes = {{.node = "<!channel>", .verb = "held", .message = "a&b\nheld \xff"}}};
    const nlohmann::json slack = nlohmann::json::parse(slack_body(plain_body(message)));
    EXPECT_EQ(slack.at("text"),
              "fleetvet on &lt;@U1&gt;: 1 node held\nheld &lt;!channel&gt;: a&amp;b\\x0aheld \\xff");
    EXPECT_EQ(slack.at("mrkdwn"), false);
}

TEST(Webhooks, TheFormIsTakenFromTheUrlOnlyWhereThatIsSure) {
    const auto target = [](const char* url, WebhookFormat format = WebhookFormat::automatic) {
        return webhook_target({.webhook = {url}, .format = format});
    };
    EXPECT_EQ(target("https://Hooks.Slack.com:443/services/a").format, WebhookFormat::slack);
    EXPECT_EQ(target("http://u:p@[::1]:9093/am/api/v2/alerts/?a=b").format, WebhookFormat::alertmanager);
    for (const char* url : {"https://hooks.slack.com.example/a", "https://hooks.slack.com@example/a",
                            "http://example:9093", "http://example/?to=/api/v2/alerts"})
        EXPECT_EQ(target(url).format, WebhookFormat::json) << url;
    EXPECT_EQ(target("http://example/am/?a=b", WebhookFormat::alertmanager).url,
              "http://example/am/api/v2/alerts?a=b");
    for (const char* url : {"file:///a", "example/a", "http:///a", "http://a/b c"})
        EXPECT_THROW(static_cast<void>(target(url)), Error) << url;
    EXPECT_EQ(platform::without_urls("found 'https://u:p@host/a?b'; next"), "found 'https://...'; next");
}

TEST(Summary, PutsWhatIsNewFirstAndGivesAResultOnceForAllItsReferences) {
    Finding fall = slow_result("gpu3", "gemm", Verdict::defective, Against::history);
    fall.symptom = Symptom::step;
    Judgement judgement{
        .nodes = {
            node_with("n1", {slow_result("gpu1", "copy")}),
            node_with("n2", {slow_result("gpu3", "gemm"),
                             slow_result("gpu3", "gemm", Verdict::defective, Against::siblings), fall})}};
    judgement.nodes[0].problems = {{.cause = "slow", .next_step = "look", .findings = {0}}};
    judgement.nodes[1].problems = {{.cause = "slow", .next_step = "look", .findings = {0, 1, 2}}};
    EXPECT_EQ(report::format_judgement(judgement, {}, {.nodes = {"n2"}, .changes = "held n2\n"}), R"(New:
defective  n2
  slow. Next: look.
    gpu3 gemm is slow; also against its siblings and its own past
held n2

Known before:
defective  n1
  slow. Next: look.
    gpu1 copy is slow

2 nodes: 2 defective
)");
}

}  // namespace
}  // namespace fleetvet::fleet
