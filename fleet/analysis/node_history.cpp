#include "fleet/analysis/node_history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/results/telemetry.hpp"
#include "core/stats/ecdf.hpp"
#include "fleet/analysis/filter.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/incidents.hpp"
#include "history/ledger/nights.hpp"
#include "history/results/selection.hpp"
#include "report/text/quarantine_text.hpp"
#include "validator/attribute/diagnosis.hpp"

namespace fleetvet::fleet {
namespace {

/// The moment at which to look at the fleet for a pass: its other nodes are measured up to hours later.
Time settled_after(const std::vector<validator::Pass>& passes, std::size_t pass, Time until) {
    const Time next = pass + 1 < passes.size() ? passes[pass + 1].start - Duration{1} : until;
    return std::max(passes[pass].end, std::min(passes[pass].end + std::chrono::hours{12}, next));
}

/// Gives each trace and each move what the node's peers measured at the time.
void add_peers(validator::NodeHistory& history, history::Selection& peers, const JudgeOptions& assessment) {
    validator::MetricLines lines(assessment.settings, validator::MetricLines::Cohorts::together);
    std::map<std::size_t, std::map<validator::MetricName, double>> medians_by_pass;
    const auto medians_at = [&](std::size_t pass) {
        const Time time = settled_after(history.passes, pass, assessment.until);
        std::map<std::uint32_t, std::vector<double>> by_metric;
        for (const std::string& peer : peers.nodes()) {
            std::vector<bool> seen;
            const std::vector<Snapshot> snapshots = peers.newest(peer, 1, time);
            for (const Snapshot& snapshot : std::views::reverse(snapshots)) {
                const std::span<const std::uint32_t> own = lines.lines_of(snapshot);
                seen.resize(lines.lines().size());
                for (std::size_t i = 0; i < own.size(); ++i) {
                    if (own[i] == validator::MetricLines::none || seen[own[i]]) continue;
                    seen[own[i]] = true;
                    by_metric[lines.lines()[own[i]].metric].push_back(snapshot.medians[i]);
                }
            }
        }
        std::map<validator::MetricName, double> medians;
        for (const auto& [metric, values] : by_metric) medians[lines.metrics()[metric]] = median_of(values);
        return medians;
    };
    const auto median = [&](const validator::SeriesHistory& trace,
                            std::size_t pass) -> std::optional<double> {
        const auto [medians, added] = medians_by_pass.try_emplace(pass);
        if (added) medians->second = medians_at(pass);
        const auto found = medians->second.find(trace.name);
        return found == medians->second.end() ? std::nullopt : std::optional(found->second);
    };
    for (validator::SeriesHistory& trace : history.traces) {
        trace.fleet = median(trace, trace.points.back().pass);
        for (validator::SeriesHistory::Move& move : trace.moves) {
            const std::optional<double> before = median(trace, move.pass_before);
            const std::optional<double> after = median(trace, move.pass_after);
            if (before && after)
                move.fleet_deviation =
                    trace.scale.deviation(trace.scale.level(*after), trace.scale.level(*before));
        }
    }
}

validator::HistoryEvent verdict_event(Time time, Verdict verdict, const std::string& reason, bool replayed) {
    return {time, validator::HistoryEvent::Kind::verdict, verdict == Verdict::healthy ? "" : reason, verdict,
            replayed};
}

/// Drift is left out of the timeline, where an old difference would date a new fault.
validator::HistoryEvent replayed_event(Time time, const NodeVerdict& node) {
    return verdict_event(time, verdict_for_service(node),
                         node.findings.empty() ? "" : node.findings[0].message, true);
}

/// The passes that are worth a replay before any halving, best first: an even spread, then the failures and
/// the node's own moves, which may be episodes that the spread steps over.
std::vector<std::size_t> first_looks(const validator::NodeHistory& history) {
    constexpr std::size_t even_looks = 6;
    constexpr std::size_t max_looks = 24;
    std::vector<std::pair<double, std::size_t>> weighted;
    for (std::size_t i = 0; i < even_looks; ++i)
        weighted.emplace_back(HUGE_VAL, i * history.passes.size() / even_looks);
    for (const validator::HistoryEvent& event : history.events) {
        if (event.kind == validator::HistoryEvent::Kind::outcome)
            weighted.emplace_back(1, pass_at(history.passes, event.time));
    }
    for (const validator::SeriesHistory& trace : history.traces) {
        for (const validator::SeriesHistory::Move& move : trace.moves) {
            if (move.is_shared() || trace.name.better == Better::unknown) continue;
            weighted.emplace_back(std::abs(move.deviation), move.pass);
            weighted.emplace_back(std::abs(move.deviation), move.pass - 1);
        }
    }
    std::ranges::sort(weighted, std::greater{});
    std::vector<std::size_t> looks;
    for (const auto& [weight, pass] : weighted) {
        if (looks.size() < max_looks && std::ranges::count(looks, pass) == 0) looks.push_back(pass);
    }
    return looks;
}

/// Adds the verdicts of the passes that `wanted` picks, as `judge_at` gives them.
void replay(validator::NodeHistory& history, const std::function<bool(const validator::Pass&)>& wanted,
            const std::function<NodeVerdict(std::size_t)>& judge_at) {
    constexpr std::size_t max_replays = 64;
    const std::vector<validator::Pass>& passes = history.passes;
    std::map<std::size_t, validator::HistoryEvent> known;
    const auto look = [&](std::size_t pass) {
        // Passes that share one time, such as those that have none, cannot be judged apart.
        const bool apart = pass + 1 == passes.size() || passes[pass + 1].start > passes[pass].end;
        if (known.contains(pass) || !apart || !wanted(passes[pass])) return false;
        known[pass] =
            replayed_event(passes[pass].end, pass + 1 == passes.size() ? history.present : judge_at(pass));
        return true;
    };
    look(passes.size() - 1);
    for (std::size_t pass = 0; pass + 1 < passes.size(); ++pass) {
        if (wanted(passes[pass]) && !wanted(passes[pass + 1])) look(pass);
    }
    for (const std::size_t pass : first_looks(history)) look(pass);
    // From the newest back, since the present trouble matters most.
    for (auto later = known.rbegin(); later != known.rend() && known.size() < max_replays;) {
        const auto earlier = std::next(later);
        if (earlier == known.rend()) break;
        const std::size_t at = later->first;
        if (earlier->second.verdict == later->second.verdict || !look((earlier->first + at) / 2)) {
            ++later;
        } else {
            later = std::make_reverse_iterator(known.upper_bound(at));
        }
    }
    for (auto& entry : known) history.events.push_back(std::move(entry.second));
}

/// What its benchmarks alone say. Telemetry that came after a pass must not date the trouble to that pass.
NodeVerdict without_telemetry(NodeVerdict node) {
    if (std::erase_if(node.findings, [](const Finding& one) { return is_telemetry(one.benchmark); }) > 0)
        validator::reconsider(node);
    return node;
}

void add_telemetry_events(validator::NodeHistory& history) {
    for (const Finding& finding : history.present.findings) {
        if (!is_telemetry(finding.benchmark) || !finding.is_bad()) continue;
        const Time onset = finding.since.value_or(finding.time);
        history.events.insert(
            std::ranges::upper_bound(history.events, onset, {}, &validator::HistoryEvent::time),
            {onset, validator::HistoryEvent::Kind::outcome, finding.message});
        if (history.bad_since && *history.bad_since <= onset) continue;
        history.bad_since = onset;
        history.last_good.reset();
        history.suspects.clear();
    }
}

std::string describe_incident(const Incident& incident) {
    std::string text = incident.category.empty() ? "incident" : incident.category;
    if (!incident.detail.empty()) text += ": " + incident.detail;
    if (incident.end == still_open) return text + " (not ended)";
    return incident.end > incident.start
               ? text + " (for " + format_duration(incident.end - incident.start) + ')'
               : text;
}

}  // namespace

std::string describe(const QuarantineAction& action) {
    const bool is_by_engine =
        action.kind == QuarantineAction::Kind::hold || action.kind == QuarantineAction::Kind::release;
    const std::string via = is_by_engine && !action.engine.empty() ? " via " + action.engine : "";
    return fmt::format("{}{}: {}", to_string(action.kind), via, report::action_detail(action));
}

NodeHistoryReader::NodeHistoryReader(history::Store& store, ResultFilter filter, JudgeOptions assessment,
                                     std::optional<Criteria> criteria)
    : store_(store), filter_(std::move(filter)), assessment_(std::move(assessment)) {
    assessment_.until = filter_.until;
    Judgement judgement = judge_store(store, assessment_, std::move(criteria));
    for (const NodeVerdict& node : judgement.nodes) cohorts_[node.cohort].push_back(node.node);
    shown_ = narrow(store, std::move(judgement), filter_, assessment_).nodes;
    incidents_ = load_incident_log(store, filter_.until).incidents;
    audit_ = audit_log(store);
}

std::set<std::string> NodeHistoryReader::panel_for(const NodeVerdict& node) const {
    constexpr std::size_t panel_size = 40;
    std::set<std::string> panel;
    if (const auto cohort = cohorts_.find(node.cohort); cohort != cohorts_.end()) {
        for (std::size_t i = 0; i < panel_size; ++i)
            panel.insert(cohort->second[i * cohort->second.size() / panel_size]);
    }
    panel.erase(node.node);
    return panel;
}

void NodeHistoryReader::add_ledger(validator::NodeHistory& history) const {
    const std::string& node = history.present.node;
    for (const Incident& incident : incidents_) {
        // The others only repeat a verdict, an outcome or a hold.
        if (incident.node == node && incident.source == Incident::Source::imported)
            history.events.push_back(
                {incident.start, validator::HistoryEvent::Kind::incident, describe_incident(incident)});
    }
    for (const QuarantineAction& action : audit_) {
        if (action.node != node || action.time > filter_.until) continue;
        using Step = QuarantineAction::Kind;
        if (action.kind == Step::hold || action.kind == Step::adopt)
            history.hold = {node, action.engine, action.time, action.reason};
        if (action.kind == Step::release || action.kind == Step::forget) history.hold.reset();
        history.events.push_back({action.time, validator::HistoryEvent::Kind::hold, describe(action)});
    }
}

validator::NodeHistory NodeHistoryReader::tell(const NodeVerdict& node) {
    // All of the past is read, so that the trouble's date does not depend on how much is shown.
    ResultFilter own{.nodes = {node.node}, .benchmarks = filter_.benchmarks, .until = filter_.until};
    validator::NodeHistory history =
        validator::trace_node(history::Selection(store_, own).spread(node.node), assessment_.settings);
    history.present = without_telemetry(node);
    JudgeOptions then = assessment_;
    then.panel = panel_for(node);
    if (!then.panel.empty()) {
        history::Selection peers(store_, {.nodes = then.panel, .benchmarks = filter_.benchmarks});
        add_peers(history, peers, assessment_);
    }
    then.panel.insert(node.node);

    // A night's verdict is on every benchmark, so it does not answer for some of them.
    std::vector<history::NightVerdict> nights;
    if (filter_.benchmarks.empty()) nights = verdicts_of_node(store_, node.node, filter_.until);
    for (const history::NightVerdict& night : nights)
        history.events.push_back(verdict_event(
            night.finished, night.is_advisory ? Verdict::healthy : night.verdict, night.reason, false));
    const auto is_outside_nights = [&](const validator::Pass& pass) {
        return nights.empty() || pass.end < nights.front().started || pass.end > nights.back().finished;
    };
    if (!history.passes.empty()) {
        replay(history, is_outside_nights, [&](std::size_t pass) {
            then.until = settled_after(history.passes, pass, assessment_.until);
            return narrow(store_, judge_store(store_, then, std::nullopt), own, then).nodes.at(0);
        });
    }
    add_ledger(history);
    conclude(history);
    history.present = node;
    add_telemetry_events(history);
    drop_before(history, filter_.since);
    return history;
}

}  // namespace fleetvet::fleet
