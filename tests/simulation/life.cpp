#include "tests/simulation/life.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "fleet/nightly/nightly.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "fleet/reporting/gauges.hpp"
#include "fleet/reporting/standing.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/results/results.hpp"
#include "tests/simulation/site.hpp"

namespace fleetvet::life {
namespace {

using namespace std::chrono_literals;
using Step = QuarantineAction::Kind;

std::string reason_of(const NodeVerdict& node) {
    return fmt::format("{}{}", to_string(node.verdict),
                       node.findings.empty() ? "" : " (" + node.findings[0].message + ')');
}

std::string faults_among(const std::vector<FleetFinding>& findings) {
    std::vector<std::string> faults;
    for (const FleetFinding& one : findings) {
        if (one.severity != Verdict::healthy) faults.push_back(one.cohort + ": " + one.message);
    }
    std::ranges::sort(faults);
    return join(faults, "; ");
}

class Life {
public:
    explicit Life(std::uint64_t seed) : site_(seed), world_(site_.world), cluster_(site_.cluster) {
        cluster_.repairs.store = site_.files.path("fleet.db");
    }

    void live_day() {
        const Time morning = world_.now;
        if (++world_.day > 2) {
            happen_to_nodes(site_);
            if (!site_.night_is_open) happen_to_fleet(site_);
        }
        if (world_.day == 1 || !chance(0.08)) night(choose_job());
        if (chance(0.2)) retest();
        if (chance(0.15)) release_by_hand();
        world_.now = morning + 24h;
        if (chance(0.01)) {
            world_.now += 12 * 24h;
            world_.tell("nothing runs for twelve days");
        }
        check_verdicts();
    }

    [[nodiscard]] const World& world() const { return world_; }
    void fail(std::string promise) { world_.fail(std::move(promise)); }

private:
    bool chance(double of) { return world_.random.uniform() < of; }

    [[nodiscard]] fleet::NightlyJob job_for(std::vector<std::string> nodes) {
        fleet::NightlyJob job{.run_spec = {.nodes = std::move(nodes),
                                           .suite = world_.suite(),
                                           .agent = "simulated",
                                           .limits = {.fan_out = 1, .window = 6h, .silence = 1h}},
                              .quarantine = {true, "simulated", cluster_.limits},
                              .make_drainer = site_.drainer_maker(),
                              .repair = cluster_.repairs.job()};
        job.signature = join(job.run_spec.nodes, ",");
        for (const agent::SuiteEntry& entry : job.run_spec.suite.entries) job.signature += entry.name;
        return job;
    }

    /// Most nights are of every node. Others are of a few, as on a busy cluster, or have a budget.
    [[nodiscard]] fleet::NightlyJob choose_job() {
        std::vector<std::string> nodes;
        for (const auto& [name, node] : world_.nodes) {
            if (!node.is_skipped) nodes.push_back(name);
        }
        const double draw = world_.day <= 2 ? 1 : world_.random.uniform();
        if (draw < 0.2) {
            world_.random.shuffle(nodes);
            nodes.resize(5 + world_.random.below(4));
        }
        fleet::NightlyJob job = job_for(nodes);
        if (draw < 0.2 || draw >= 0.35) return job;
        job.planning = {
            {.budget = 4min, .max_age = max_age, .overhead = {}}, {}, site_.options, job.run_spec.suite};
        job.signature += " on a budget";
        return job;
    }

    /// Nothing if it was killed.
    std::optional<fleet::NightReport> attempt(const fleet::NightlyJob& job, bool may_be_killed) {
        const bool in_action = chance(0.5);
        std::optional<std::size_t> kill_at;
        if (may_be_killed) kill_at = world_.random.below(in_action ? 4 : 40);
        if (kill_at && world_.has_repairs && !in_action) *kill_at += 40 * world_.repair_random.below(3);
        cluster_.repairs.kills_after_step = may_be_killed && world_.repair_random.uniform() < 0.5;
        cluster_.begin_command(kill_at);
        cluster_.dies_in_action = in_action;
        std::optional<fleet::NightReport> report;
        try {
            site_.command([&](history::Store& store) {
                fleet::FleetView view(store, site_.options);
                fleet::NightJudge judge(view);
                report = run_night(judge, *cluster_.launcher(), job);
            });
        } catch (const Killed&) {
            world_.tell("the controller is killed");
            cluster_.forget_command();
        }
        cluster_.begin_command();
        site_.night_is_open = !report;
        return report;
    }

    /// For this night alone: the controller's clock, one node's, or all.
    void upset_clocks() {
        const Duration error = (chance(0.5) ? 1 : -1) * std::chrono::days{400};
        const double whose = world_.random.uniform();
        world_.controller_clock_error = whose < 0.7 ? error : 0s;
        for (auto& [name, node] : world_.nodes)
            node.clock_error = whose < 0.3 || (whose >= 0.7 && chance(0.1)) ? error : 0s;
        world_.tell(fmt::format("{} by {} days",
                                whose < 0.3   ? "all clocks jump"
                                : whose < 0.7 ? "the controller's clock jumps"
                                              : "some nodes' clocks jump",
                                error / 24h));
    }

    void night(const fleet::NightlyJob& job) {
        const bool is_calm = world_.day <= 2;
        const bool clocks_jump = !is_calm && chance(0.05);
        if (clocks_jump) upset_clocks();
        cluster_.is_down = !is_calm && chance(0.06);
        world_.tell(fmt::format("a night of {}{}{}", compress_hostlist(job.run_spec.nodes),
                                job.planning ? ", on a budget" : "",
                                cluster_.is_down ? ", with the scheduler down" : ""));
        std::optional<fleet::NightReport> report = attempt(job, !is_calm && !clocks_jump && chance(0.25));
        while (!report && !world_.failure && chance(0.85)) {
            world_.now += 30min;
            if (chance(0.3)) look_at_status();
            check_verdicts();
            const auto skipped = skipped_nodes();
            happen_to_nodes(site_);
            if (skipped != skipped_nodes()) break;
            world_.tell("the night is resumed");
            report = attempt(job, chance(0.2));
        }
        world_.controller_clock_error = {};
        for (auto& [name, node] : world_.nodes) node.clock_error = {};
        if (report && report->night > 0 && !clocks_jump) check_night(*report);
        cluster_.is_down = false;
    }

    [[nodiscard]] std::vector<bool> skipped_nodes() const {
        std::vector<bool> skipped;
        for (const auto& [name, node] : world_.nodes) skipped.push_back(node.is_skipped);
        return skipped;
    }

    void look_at_status() {
        if (cluster_.is_down) return;
        world_.tell("someone runs status");
        site_.command([&](history::Store& store) {
            site_.quarantine(store).settle();
            if (!open_intents(store).empty()) fail("an intent outlived the next command");
        });
        cluster_.cut_short.clear();
    }

    [[nodiscard]] std::optional<std::string> some_held_node() {
        std::vector<std::string> held;
        for (const auto& [name, node] : world_.nodes) {
            if (cluster_.holds(name) && node.is_asked()) held.push_back(name);
        }
        return held.empty() ? std::nullopt : std::optional(held[world_.random.below(held.size())]);
    }

    void retest() {
        const std::optional<std::string> node = some_held_node();
        if (!node || site_.night_is_open) return;
        world_.tell("a retest of " + *node);
        const auto standing = [&] {
            std::pair<std::int64_t, std::set<std::string>> found;
            site_.command([&](history::Store& store) {
                found = {last_fleet_night(store, history::Nights::any).value().id,
                         fleet::blocked_holds(store, world_.now)};
            });
            found.second.erase(*node);
            return found;
        };
        const auto before = standing();
        attempt(job_for({*node}), false);
        if (standing() != before) fail("a retest changed the last night or the breaker's alert");
        check_verdicts();
    }

    void release_by_hand() {
        const std::optional<std::string> node = some_held_node();
        if (!node) return;
        world_.tell("someone asks for the release of " + *node);
        cluster_.begin_command();
        site_.command([&](history::Store& store) {
            fleet::Quarantine quarantine = site_.quarantine(store);
            quarantine.settle();
            if (cluster_.holds(*node)) quarantine.release(*node, site_.options, false);
        });
        cluster_.cut_short.clear();
    }

    [[nodiscard]] Judgement judge(history::Store& store) const {
        return judge_store(store, site_.options, criteria_in_force(store));
    }

    void check_verdict(const NodeVerdict& verdict) {
        const auto found = world_.nodes.find(verdict.node);
        if (found == world_.nodes.end() || found->second.is_retired)
            return fail(verdict.node + " is gone, but has a verdict");
        const Node& node = found->second;
        if (verdict.verdict != Verdict::healthy) return;
        // Alone in a cohort it has only itself to be compared with, and its verdict says so.
        const bool is_unverified =
            node.fault && node.fault->type == FaultType::slow_node && !verdict.unverified.empty();
        if (node.fault && node.fault->shown_in != 0 && node.waived_until < world_.now && !is_unverified)
            fail(verdict.node + " is called healthy, though a run has shown its fault");
        for (const Role role : {Role::gemm, Role::copy}) {
            if (!node.measured.contains(role) || world_.now - node.measured.at(role) > max_age + 1min)
                fail(verdict.node + " is called healthy on stale evidence");
        }
    }

    void check_verdicts() {
        site_.command([&](history::Store& store) {
            for (const NodeVerdict& verdict : judge(store).nodes) check_verdict(verdict);
        });
    }

    void check_agreement(history::Store& store, const fleet::NightReport& report) {
        const Judgement judged = judge(store);
        fleet::FleetView view(store, site_.options);
        const std::string gauges = gauges_of(view, {}, world_.now);
        const std::map<std::string, Hold> holds = current_holds(store);
        for (const NodeVerdict& tonight : report.judgement.nodes) {
            const auto later = std::ranges::find(judged.nodes, tonight.node, &NodeVerdict::node);
            if (later == judged.nodes.end()) return fail("judge lacks " + tonight.node);
            if (later->verdict != tonight.verdict)
                fail(fmt::format("nightly calls {} {}, and judge {}", tonight.node, reason_of(tonight),
                                 reason_of(*later)));
            const std::string labels = fmt::format(R"(node="{}",cohort="{}",verdict="{}"}} 1)", tonight.node,
                                                   later->cohort, to_string(tonight.verdict));
            const std::string held =
                fmt::format("node_held{{node=\"{}\"}} {:d}", tonight.node, holds.contains(tonight.node));
            if (gauges.find(labels) == std::string::npos || gauges.find(held) == std::string::npos)
                fail("the gauges disagree on " + tonight.node);
        }
        for (const auto& [verdict, count] : verdict_counts(store, report.night)) {
            if (report.retests == 0 && count != report.judgement.count(verdict))
                fail("status counts other verdicts than nightly gave");
        }
        const fleet::PresentFaults present = fleet::present_faults(store, site_.options);
        const auto is_defective = [](const NodeVerdict& node) {
            return node.verdict == Verdict::defective && node.service == Service::active;
        };
        if (std::ssize(present.defective) != std::ranges::count_if(judged.nodes, is_defective))
            fail("status has other defective nodes than judge");
        const std::string in_status = faults_among(present.shared);
        if (in_status != faults_among(judged.findings))
            fail(fmt::format("status finds [{}] in the fleet, and judge [{}]", in_status,
                             faults_among(judged.findings)));
        for (const auto& [name, node] : world_.nodes) {
            if (!cluster_.is_down && holds.contains(name) != cluster_.holds(name))
                fail("status and the scheduler disagree on whether " + name + " is held");
        }
    }

    void check_return(const NodeVerdict& verdict, const fleet::NightReport& report) {
        Node& node = world_.nodes.at(verdict.node);
        const auto flaps = [&](const QuarantineAction& one) {
            return one.node == verdict.node && one.kind == Step::leave &&
                   one.reason.find("--force") != std::string::npos;
        };
        const bool could_return = !node.fault && !node.is_busy && !node.is_silent && !node.is_held_by_hand &&
                                  world_.trouble == Trouble::none && !cluster_.is_down && !report.resumed &&
                                  report.judgement.nodes.size() > world_.nodes.size() / 2 &&
                                  std::ranges::none_of(report.actions, flaps);
        if (!cluster_.holds(verdict.node)) node.nights_since_repair = 0;
        if (could_return && cluster_.holds(verdict.node) && ++node.nights_since_repair >= 2)
            fail(fmt::format("{} is repaired, but still held after two nights as {}", verdict.node,
                             reason_of(verdict)));
    }

    void check_night(const fleet::NightReport& report) {
        if (!cluster_.is_down) cluster_.cut_short.clear();
        if (world_.trouble == Trouble::none && !report.plan &&
            report.judgement.nodes.size() > world_.nodes.size() / 2)
            world_.is_level_known = true;
        for (const QuarantineAction& action : report.actions) {
            if (action.kind == Step::blocked && !world_.nodes.at(action.node).fault &&
                world_.met_trouble.size() >= 2)
                fail(action.node + " is sound, and only the breaker kept it from being held");
        }
        if (cluster_.is_down && cluster_.can_be_asked && report.overall() != Verdict::inconclusive &&
            report.overall() != Verdict::defective)
            fail("the scheduler could not be asked, and the night exits with 0");
        if (world_.trouble != Trouble::none && !report.plan && world_.met_trouble.size() >= 3 &&
            report.overall() != Verdict::inconclusive && report.overall() != Verdict::defective)
            fail("the whole fleet is in trouble, and the night exits with 0");
        for (const NodeVerdict& verdict : report.judgement.nodes) {
            check_verdict(verdict);
            check_return(verdict, report);
        }
        cluster_.repairs.check_night(report);
        site_.command([&](history::Store& store) { check_agreement(store, report); });
    }

    Site site_;
    World& world_;
    Cluster& cluster_;
};

/// The last events, and before them those of the node that the failure names first.
std::string short_story(const World& world, const std::string& failure) {
    constexpr std::size_t last_events = 25;
    std::string subject;
    for (const std::string& word : split(failure, ' ')) {
        if (subject.empty() && world.nodes.contains(word)) subject = word.substr(0, word.find('r'));
    }
    std::string story;
    for (std::size_t i = 0; i < world.story.size(); ++i) {
        const auto is_subject = [&](const std::string& word) {
            return word.substr(0, word.find('r')) == subject;
        };
        if (i + last_events >= world.story.size() ||
            (!subject.empty() && std::ranges::any_of(split(world.story[i], ' '), is_subject)))
            story += "  " + world.story[i] + '\n';
    }
    return story;
}

}  // namespace

std::optional<std::string> live(std::uint64_t seed, int days) {
    Life life(seed);
    try {
        while (life.world().day < days && !life.world().failure) life.live_day();
    } catch (const Error& error) {
        life.fail(fmt::format("a command stopped: {}", error.what()));
    }
    const std::optional<std::string>& failure = life.world().failure;
    if (!failure) return std::nullopt;
    return fmt::format("seed {}, day {}: {}\n{}", seed, life.world().day, *failure,
                       short_story(life.world(), *failure));
}

}  // namespace fleetvet::life
