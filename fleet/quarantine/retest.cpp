#include "fleet/quarantine/retest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

using Node = validator::FleetIndex::Node;

/// The benchmarks that the node has a result of with one of the `outcomes`, from `since` on.
std::set<std::string> run_since(const Node* node, Time since, std::initializer_list<Outcome> outcomes) {
    std::set<std::string> benchmarks;
    for (const Snapshot& snapshot : node == nullptr ? std::span<const Snapshot>() : node->snapshots) {
        if (snapshot.time <= since) continue;
        for (const auto& series : *snapshot.layout) {
            if (std::ranges::count(outcomes, series->outcome) > 0) benchmarks.insert(series->benchmark);
        }
    }
    return benchmarks;
}

/// A hold that a hook made has only its reason to tell, which is the message of a finding.
bool is_for_speed_of(const Hold& hold, const std::string& benchmark) {
    if (!hold.causes.empty())
        return std::ranges::count(hold.causes, HoldCause{HoldCause::Kind::speed, benchmark}) > 0;
    return hold.reason.find('%') != std::string::npos &&
           std::ranges::count(split(hold.reason, ' '), benchmark) > 0;
}

std::string not_retested(const std::vector<std::string>& benchmarks) {
    return fmt::format("{} {} not been measured since it was held", validator::some_of(benchmarks),
                       benchmarks.size() == 1 ? "has" : "have");
}

}  // namespace

RetestReview::RetestReview(const validator::FleetIndex& fleet, std::span<const Scan> scans,
                           const Judgement& judgement, const std::map<std::string, Hold>& holds)
    : fleet_(fleet), benchmark_presence_(fleet), scans_(scans), judgement_(judgement), holds_(holds) {}

bool RetestReview::was_scanned(const std::string& node, const std::string& benchmark, Time since) const {
    return std::ranges::any_of(scans_, [&](const Scan& scan) {
        return scan.benchmark == benchmark && std::ranges::any_of(scan.probes, [&](const Probe& probe) {
                   const auto is_node = [&](HostId one) { return scan.hosts[one].name == node; };
                   return (probe.time == unknown_time ? scan.time : probe.time) > since &&
                          !probe.readings.empty() && std::ranges::any_of(probe.members, is_node);
               });
    });
}

std::optional<std::string> RetestReview::lacks_standard(const NodeVerdict& node, const std::string& benchmark,
                                                        const std::string& held_for) const {
    for (const FleetFinding& finding : judgement_.findings) {
        const auto is_of_it = [&](const std::string& name) { return name.starts_with(benchmark + '/'); };
        if (finding.kind == FleetFinding::Kind::change && finding.severity == Verdict::defective &&
            finding.cohort == node.cohort && std::ranges::any_of(finding.metrics, is_of_it))
            return fmt::format(
                "its cohort has fallen on {}, so a pass proves nothing until that is mended or "
                "accepted",
                benchmark);
    }
    const Node& results = *fleet_.find_node(node.node);
    for (const auto& [key, snapshot] : results.left_out) {
        const Criterion& names = fleet_.columns()[key.column].blank;
        if (names.benchmark == benchmark && names.scale.better != Better::unknown && names.unit != "count")
            return fmt::format("its {} no longer gives {}, which may be what was slow", benchmark,
                               names.metric);
    }
    std::size_t held = 0;
    std::size_t others = 0;
    for (const auto& run : benchmark_presence_.runs(results.cohort, benchmark)) {
        const auto hold = holds_.find(fleet_.nodes()[run.node].name);
        ++(hold != holds_.end() && is_for_speed_of(hold->second, held_for) ? held : others);
    }
    if (others >= held || (held == 1 && std::ranges::count(node.unverified, benchmark) == 0))
        return std::nullopt;
    return fmt::format(
        "its {} has been compared only with {}, and a release takes a sound fleet or its model", benchmark,
        held == 1 ? "itself" : "nodes of which most are held for the same");
}

Retest RetestReview::review(const NodeVerdict& node, Time since) const {
    const Hold& hold = holds_.at(node.node);
    const Node* results = fleet_.find_node(node.node);
    const NodeSuites* suites = results == nullptr ? nullptr : results->suites;
    const std::set<std::string> measured = run_since(results, since, {Outcome::ok});
    const std::set<std::string> known = run_since(results, Time::min(), {Outcome::ok});
    std::set<std::string> lacking;
    std::vector<std::string> gone;
    for (const auto& [kind, benchmark] : hold.causes) {
        const bool is_link = kind == HoldCause::Kind::link;
        if (is_link ? was_scanned(node.node, benchmark, since) : measured.contains(benchmark)) continue;
        if (!is_link && suites != nullptr && !suites->has(benchmark) && !known.contains(benchmark)) {
            gone.push_back(benchmark);
        } else {
            lacking.insert(is_link ? "its " + benchmark + " link" : benchmark);
        }
    }
    if (hold.causes.empty() || !gone.empty()) {
        const std::set<std::string> tried = run_since(results, since, {Outcome::ok, Outcome::unsupported});
        std::set<std::string> whole = known;
        if (suites != nullptr) {
            std::erase_if(whole, [&](const std::string& name) { return !is_for_speed_of(hold, name); });
            for (const auto& [name, benchmark] : suites->latest().benchmarks) whole.insert(name);
        }
        for (const std::string& name : whole) {
            if (!tried.contains(name) && !was_scanned(node.node, name, since)) lacking.insert(name);
        }
        if (whole.empty()) lacking.insert("the node");
    }
    if (!lacking.empty()) return {not_retested({lacking.begin(), lacking.end()})};
    // Any of the suite may have taken the place of a benchmark, and is held to the same standard.
    const auto replaced =
        std::ranges::find_if(gone, [&](const auto& one) { return is_for_speed_of(hold, one); });
    for (const std::string& benchmark : measured) {
        const bool is_cause = is_for_speed_of(hold, benchmark);
        if (!is_cause && (replaced == gone.end() || !suites->has(benchmark))) continue;
        if (auto obstacle = lacks_standard(node, benchmark, is_cause ? benchmark : *replaced))
            return {std::move(obstacle)};
    }
    if (gone.empty()) return {};
    return {.remark =
                fmt::format("{} has left the suite, so the whole suite stood in for it", join(gone, ", "))};
}

}  // namespace fleetvet::fleet
