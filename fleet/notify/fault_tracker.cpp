#include "fleet/notify/fault_tracker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/text.hpp"
#include "fleet/nightly/night_status.hpp"
#include "report/text/quarantine_text.hpp"

namespace fleetvet::fleet {
namespace {

struct FaultWords {
    std::string_view kind;
    std::string_view began;
    std::string_view ended;
};

/// The most pressing first.
constexpr auto fault_words = std::to_array<FaultWords>({
    {"night", "the night FAILED", "nights work again"},
    {"engine", "the engine FAILED", "the engine answers again"},
    {"blocked", "NOT held", "no longer blocked"},
    {"failed", "FAILED on", "no longer failing on"},
    {"fleet", "fault of the fleet", "fault of the fleet ended"},
    {"defect", "defective", "no longer defective"},
    {"hold", "held", "no longer held"},
});

const FaultWords* words_for(std::string_view kind) {
    return std::ranges::find(fault_words, kind, &FaultWords::kind);
}

NewsItem change_of(const StandingFault& fault, NewsItem::State state, const std::string& message, Time time) {
    const FaultWords* words = words_for(fault.kind);
    const bool has_ended = state == NewsItem::State::ended;
    const std::string_view verb = words == fault_words.end() ? fault.kind
                                  : has_ended                ? words->ended
                                                             : words->began;
    return {fault.kind,
            state,
            fault.node,
            fault.subject,
            std::string(verb),
            message,
            has_ended ? Action::none : fault.action,
            time};
}

/// The same whatever the finding was compared with, and whichever metric or partner showed it.
std::string sign_of(const Finding& finding) {
    const std::string_view how = finding.outcome == Outcome::ok     ? "worse"
                                 : finding.fault == FaultKind::none ? "fails"
                                                                    : to_string(finding.fault);
    return fmt::format("{}\t{}\t{}", printable(finding.benchmark), printable(finding.device), how);
}

/// Whether the finding leaves it open that the sign is still there. One that is inconclusive does.
bool upholds(const Finding& finding, const std::string& sign) {
    const std::vector<std::string> fields = split(sign, '\t');
    if (finding.benchmark.empty() || fields.size() < 2) return true;
    return printable(finding.benchmark) == fields[0] &&
           (finding.device.empty() || fields[1].empty() || printable(finding.device) == fields[1]);
}

/// The worst finding of each of the first few devices.
std::string describe_defects(const std::vector<const Finding*>& defects) {
    constexpr std::size_t most_devices = 3;
    std::set<std::string> devices;
    std::vector<std::string> messages;
    for (const Finding* one : defects) {
        // One slow device slows whatever the node's devices do together.
        if (one->device.empty() && one->is_of_speed() && !messages.empty()) continue;
        if (devices.insert(one->device).second && devices.size() <= most_devices)
            messages.push_back(one->message);
    }
    if (devices.size() > most_devices)
        messages.push_back("and " + counted(devices.size() - most_devices, "more device"));
    return join(messages, "; ");
}

/// A slow rack or version has no severity of its own, since its nodes keep theirs.
Verdict severity_as_fault(const FleetFinding& finding) {
    const bool is_common_cause =
        finding.kind == FleetFinding::Kind::rack || finding.kind == FleetFinding::Kind::version;
    return is_common_cause ? std::max(finding.severity, Verdict::suspect) : finding.severity;
}

std::string without_figures(std::string text) {
    std::erase_if(text, is_digit);
    return text;
}

std::string story_of(const QuarantineAction& action) {
    return fmt::format("{} {}", to_string(action.kind), without_figures(action.reason));
}

}  // namespace

FaultTracker::FaultTracker(const std::vector<StandingFault>& standing, std::set<std::string> held, Time now)
    : held_(std::move(held)), now_(now) {
    for (const StandingFault& fault : standing) {
        const auto [kept, is_first] = faults_.try_emplace({fault.node, fault.kind, fault.subject}, fault);
        if (is_first) continue;
        kept->second.signs.insert(fault.signs.begin(), fault.signs.end());
        news_.ended.push_back(fault);
    }
}

bool FaultTracker::raise(StandingFault fault) {
    fault.first_name = fault.node;
    fault.since = now_;
    const auto [place, is_new] = faults_.try_emplace({fault.node, fault.kind, fault.subject}, fault);
    if (is_new) return true;
    StandingFault& known = place->second;
    const bool is_worse = fault.severity > known.severity;
    const bool shows_more = !std::ranges::includes(known.signs, fault.signs);
    if (is_worse) news_.ended.push_back(known);
    known.severity = std::max(known.severity, fault.severity);
    known.signs.merge(fault.signs);
    known.message = std::move(fault.message);
    known.action = fault.action;
    return is_worse || shows_more;
}

void FaultTracker::announce(const StandingFault& fault, const std::string& message) {
    announced_.emplace(fault.node, fault.kind, fault.subject);
    news_.changes.push_back(change_of(fault, NewsItem::State::began, message, now_));
}

void FaultTracker::end(const Key& key, const std::string& message) {
    auto fault = faults_.extract(key);
    if (!message.empty())
        news_.changes.push_back(change_of(fault.mapped(), NewsItem::State::ended, message, now_));
    news_.ended.push_back(std::move(fault.mapped()));
}

void FaultTracker::end(const std::string& node, const std::string& kind, const std::string& message) {
    for (auto next = faults_.lower_bound({node, kind, ""});
         next != faults_.end() && next->second.node == node && next->second.kind == kind;)
        end((next++)->first, message);
}

void FaultTracker::recall_action(const QuarantineAction& action) {
    last_actions_[action.node] = story_of(action);
}

void FaultTracker::read_action(const QuarantineAction& action) {
    using Kind = QuarantineAction::Kind;
    // What a person has only noted.
    constexpr std::array silent{Kind::waive, Kind::maintenance, Kind::retire, Kind::clear, Kind::rename};
    if (action.kind == Kind::leave) return;
    const bool repeats = std::exchange(last_actions_[action.node], story_of(action)) == story_of(action);
    if (std::ranges::count(silent, action.kind) > 0) return;
    NewsItem change{.kind = std::string(to_string(action.kind)),
                    .state = NewsItem::State::done,
                    .node = action.node,
                    .verb = std::string(report::action_verb(action)),
                    .message = report::action_detail(action),
                    .time = action.time};
    const bool holds = action.kind == Kind::hold || action.kind == Kind::adopt;
    if (action.kind == Kind::blocked || action.kind == Kind::failed) {
        change.state = NewsItem::State::began;
        // "circuit breaker", "it could not be held": what comes before the details.
        change.subject = without_figures(action.reason.substr(0, action.reason.find(':')));
        if (!raise({.kind = change.kind,
                    .node = action.node,
                    .subject = change.subject,
                    .message = action.reason}))
            return;
        announced_.emplace(action.node, change.kind, change.subject);
        if (action.kind == Kind::failed) end(action.node, "blocked", "");
    } else if (repeats) {
        return;
    } else if (holds || action.kind == Kind::release || action.kind == Kind::forget) {
        end(action.node, "blocked", "");
        end(action.node, "failed", "");
        if (holds) {
            raise({.kind = "hold",
                   .node = action.node,
                   .severity = Verdict::suspect,
                   .message = change.message});
            announced_.emplace(action.node, "hold", "");
        } else {
            end(action.node, "hold", "");
        }
    }
    news_.changes.push_back(std::move(change));
}

void FaultTracker::read_verdict(const NodeVerdict& node) {
    if (node.verdict == Verdict::inconclusive) return;
    const Key key{node.node, "defect", ""};
    std::set<std::string> known;
    if (const auto standing = faults_.find(key); standing != faults_.end()) {
        std::erase_if(standing->second.signs, [&](const std::string& sign) {
            return std::ranges::none_of(node.findings,
                                        [&](const Finding& one) { return upholds(one, sign); });
        });
        known = standing->second.signs;
    }
    if (node.verdict != Verdict::defective) {
        const bool is_held = held_.contains(node.node);
        const bool was_defective = faults_.contains(key);
        const std::string now =
            fmt::format("it is {}{}", to_string(node.verdict), is_held ? ", and still held" : "");
        if (known.empty()) end(node.node, "defect", now);
        if (verdict_for_service(node) != Verdict::healthy) return;
        end(node.node, "blocked", was_defective ? "" : now);
        if (!is_held) end(node.node, "failed", was_defective ? "" : now);
        return;
    }

    std::vector<const Finding*> defects;
    for (const Finding& one : node.findings) {
        if (one.severity == Verdict::defective) defects.push_back(&one);
    }
    if (defects.empty()) return;
    StandingFault fault{.kind = "defect",
                        .node = node.node,
                        .message = describe_defects(defects),
                        .action = defects[0]->action};
    // A defective device's milder findings are the same fault, and no news when they cross the line too.
    for (const Finding& one : node.findings) {
        if (one.is_bad() && !is_drift(one) &&
            (one.device.empty() || std::ranges::count(defects, one.device, &Finding::device) > 0))
            fault.signs.insert(sign_of(one));
    }
    raise(fault);
    std::erase_if(defects, [&](const Finding* one) { return known.contains(sign_of(*one)); });
    if (defects.empty()) return;
    fault.action = defects[0]->action;
    announce(fault, describe_defects(defects));
}

void FaultTracker::read_fleet(const std::vector<FleetFinding>& findings, bool is_complete) {
    std::map<std::string, StandingFault> tonight;
    for (const FleetFinding& finding : findings) {
        const Verdict severity = severity_as_fault(finding);
        if (severity == Verdict::healthy) continue;
        const std::string subject = fault_subject(finding);
        StandingFault fault{
            .kind = "fleet", .subject = subject, .severity = severity, .message = finding.message};
        if (const auto [worst, is_first] = tonight.try_emplace(subject, fault);
            !is_first && severity > worst->second.severity)
            worst->second = std::move(fault);
    }
    for (const auto& [subject, fault] : tonight) {
        if (raise(fault)) announce(fault, fault.message);
    }
    for (auto next = faults_.begin(); is_complete && next != faults_.end();) {
        const auto& [key, fault] = *next++;
        if (fault.kind == "fleet" && !tonight.contains(fault.subject)) end(key, std::string(fault.subject));
    }
}

void FaultTracker::read_night(const Night& night, const Judgement& judgement,
                              const std::vector<Task>& tasks) {
    for (const NodeVerdict& node : judgement.nodes) read_verdict(node);
    const bool has_reached = std::ranges::any_of(
        tasks, [](const Task& task) { return task.state == Task::State::done || !task.measured.empty(); });
    read_fleet(judgement.findings, has_reached && !night.is_retest);
    if (night.is_retest || tasks.empty()) return;
    if (has_reached) return night_recovered(night);
    night_failed("unreached",
                 fmt::format("night {} reached no node; {}: {}", night.id, tasks[0].node, tasks[0].detail));
}

void FaultTracker::night_failed(const std::string& cause, const std::string& message) {
    const StandingFault fault{.kind = "night", .signs = {cause}, .message = message};
    if (raise(fault)) announce(fault, message);
}

void FaultTracker::night_recovered(const Night& night) {
    end("", "night", night_name(night) + " has finished");
}

void FaultTracker::read_engine(const std::string& error) {
    const StandingFault fault{.kind = "engine", .message = error};
    if (error.empty()) return end("", "engine", "it has listed the nodes that are held");
    if (raise(fault)) announce(fault, error);
}

void FaultTracker::retire(const std::string& node) {
    for (const FaultWords& words : fault_words) end(node, std::string(words.kind), "");
}

News FaultTracker::finish(bool is_sent) && {
    for (auto& [key, fault] : faults_) {
        if (is_sent && !fault.is_sent && !announced_.contains(key))
            news_.changes.push_back(change_of(fault, NewsItem::State::standing, fault.message, fault.since));
        fault.is_sent = fault.is_sent || is_sent;
        news_.standing.push_back(std::move(fault));
    }
    std::ranges::stable_sort(news_.changes, {}, [](const NewsItem& change) {
        // Actions keep their order, since a node may have been held and released.
        return std::tuple(change.state == NewsItem::State::standing, change.state == NewsItem::State::ended,
                          change.state == NewsItem::State::done ? fault_words.end() : words_for(change.kind));
    });
    return std::move(news_);
}

std::string fault_subject(const FleetFinding& finding) {
    std::vector<std::string> words{std::string(to_string(finding.kind)), finding.cohort,
                                   finding.part.empty() ? finding.rack : finding.part};
    std::erase(words, "");
    return join(words, " ");
}

}  // namespace fleetvet::fleet
