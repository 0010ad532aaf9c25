#include "validator/completeness/completeness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/storage_target.hpp"
#include "validator/detect/unused_ports.hpp"
#include "validator/evidence/shared_fault.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

Finding gap(Symptom symptom, const std::string& benchmark, const std::vector<std::string>& metrics,
            std::string message) {
    return {.severity = Verdict::inconclusive,
            .symptom = symptom,
            .benchmark = benchmark,
            .metric = metrics.size() == 1 ? metrics[0] : "",
            .message = std::move(message)};
}

std::string_view explanation(NoReference::Reason reason) {
    switch (reason) {
        case NoReference::Reason::no_criterion: return "has no criterion; run `fleetvet learn`";
        case NoReference::Reason::split:
            return "is in the slower half of a split cohort, so it is neither passed nor blamed";
        case NoReference::Reason::too_good:
            return "reads over ten times better than its cohort has been, so it was probably not measured; "
                   "if the whole "
                   "cohort does and that is meant, run `fleetvet learn --accept`";
        case NoReference::Reason::not_in_policy:
            return "has no criterion in the policy; export a new one once a night has measured it";
        default:
            return "has nothing to be compared with: that takes four devices in the cohort, or three earlier "
                   "runs";
    }
}

/// The places that most of the column's nodes have.
std::vector<std::uint32_t> usual_places(std::span<const Sample> samples, std::size_t nodes) {
    std::map<std::uint32_t, std::size_t> counts;
    for (const Sample& sample : samples) ++counts[sample.place];
    std::vector<std::uint32_t> places;
    for (const auto& [place, count] : counts) {
        if (2 * count > nodes) places.push_back(place);
    }
    return places;
}

std::string dated(Time time) {
    return time == unknown_time ? "has no time" : "is from " + format_time(time);
}

bool is_compared_with_own_past(const FleetIndex::MetricGroup& column) {
    return column.is_judged() && is_performance_metric(column.blank);
}

/// A storage load's tail latency is judged only in a run with enough requests. Its other metrics show that it
/// ran.
bool is_optional(const Criterion& names) {
    return is_storage_benchmark(names.benchmark) &&
           (names.metric.ends_with("_lat_p95") || names.metric.ends_with("_lat_p99"));
}

/// Counts the nodes that ran a benchmark together with one node or since, and those that gave a metric.
class MetricVote {
public:
    struct Count {
        std::size_t ran = 0;
        std::size_t gave = 0;
    };

    /// `own` has the results of each of `runs`.
    MetricVote(std::span<const BenchmarkPresence::Run> runs, std::span<const std::span<const Sample>> own) {
        for (std::size_t i = 0; i < runs.size(); ++i) {
            ran_.push_back(runs[i].time);
            if (!own[i].empty()) gave_.push_back(runs[i].time);
        }
        std::ranges::sort(ran_);
        std::ranges::sort(gave_);
    }

    /// One or two nodes are too few to speak for a cohort, so then all of it does.
    [[nodiscard]] Count since(Time time) const {
        const auto count = [&](const std::vector<Time>& times) {
            return static_cast<std::size_t>(times.end() - std::ranges::lower_bound(times, time));
        };
        return count(ran_) < min_sharing_nodes ? Count{ran_.size(), gave_.size()}
                                               : Count{count(ran_), count(gave_)};
    }

private:
    std::vector<Time> ran_;
    std::vector<Time> gave_;
};

/// The most results that one of the node's earlier runs had in the column, if the latest left some out.
std::optional<MissingResults> fewer_than_before(const FleetIndex& fleet, std::uint32_t node,
                                                std::uint32_t column, std::size_t has) {
    MissingResults shortfall{node, column, has, 0, {}, true};
    const Snapshot* counted_in = nullptr;
    for (const auto& [key, snapshot] : std::ranges::equal_range(
             fleet.nodes()[node].left_out, column, {}, [](const auto& one) { return one.first.column; })) {
        shortfall.places.push_back(fleet.place_name(key.place));
        if (std::exchange(counted_in, snapshot) == snapshot) continue;
        const auto before = std::ranges::count(fleet.keys(*snapshot), column, &FleetIndex::Key::column);
        shortfall.usual = std::max(shortfall.usual, static_cast<std::size_t>(before));
    }
    return shortfall.usual > has ? std::optional(std::move(shortfall)) : std::nullopt;
}

/// A dark port has counters too. Whether the cohort uses a port that the node leaves out shows in `link_up`.
bool lacks_only_ports_left_out(const FleetIndex& fleet, const MissingResults& shortfall) {
    const Criterion& names = fleet.columns()[shortfall.column].blank;
    if (names.benchmark != rdma_health_monitor || names.metric == "link_up" || shortfall.places.empty())
        return false;
    const std::set<std::string> left_out = ports_left_out(fleet.nodes()[shortfall.node]);
    return std::ranges::all_of(shortfall.places, [&](const auto& port) { return left_out.contains(port); });
}

/// The number of results that most nodes have, of those that have any. A cohort has one number of GPUs, so
/// there a tie goes to the larger.
std::size_t usual_count(std::span<const std::span<const Sample>> own, bool are_gpus) {
    std::vector<std::size_t> counts;
    for (const std::span<const Sample> of_node : own) {
        if (!of_node.empty()) counts.push_back(of_node.size());
    }
    if (counts.empty()) return 0;
    const auto middle = counts.begin() + (std::ssize(counts) - (are_gpus ? 0 : 1)) / 2;
    std::ranges::nth_element(counts, middle);
    return *middle;
}

/// The node's counts of working GPUs, newest first.
std::vector<std::pair<const Snapshot*, std::size_t>> gpu_counts(const FleetIndex::Node& node) {
    std::vector<std::pair<const Snapshot*, std::size_t>> counts;
    if (node.snapshots.size() < 2) return counts;
    for (const Snapshot& snapshot : node.snapshots) {
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            const Series& of = snapshot.series(i);
            if (of.metric == "gpu_count" && of.outcome == Outcome::ok) counts.emplace_back(&snapshot, i);
        }
    }
    return counts;
}

/// Gathers what one node lacks. Each benchmark is told of once.
class Gaps {
public:
    Gaps(const FleetIndex& fleet, const BenchmarkPresence& benchmark_presence, std::uint32_t node,
         std::span<const Finding> outcomes)
        : fleet_(fleet), benchmark_presence_(benchmark_presence), id_(node), node_(fleet.nodes()[node]) {
        for (const Finding& outcome : outcomes) told_.insert(outcome.benchmark);
    }

    void add_future() {
        for (const auto& [benchmark, time] : node_.future)
            add(benchmark, {},
                fmt::format("{} is dated {}, which is in the future", benchmark, format_time(time)));
    }

    void add_missing_benchmarks() {
        std::set<std::string> expected = benchmark_presence_.expected_of(id_);
        std::map<std::string, Time> stale;
        for (const Snapshot& snapshot : node_.stale()) {
            for (const auto& series : *snapshot.layout) {
                if (series->outcome == Outcome::ok &&
                    stale.try_emplace(series->benchmark, snapshot.time).second && node_.suites == nullptr &&
                    benchmark_presence_.is_still_run(id_, series->benchmark))
                    expected.insert(series->benchmark);
            }
        }
        for (const std::string& benchmark : expected) {
            const bool is_in_suite = node_.suites != nullptr && node_.suites->has(benchmark);
            if (benchmark_presence_.run_of(id_, benchmark) != nullptr ||
                (reads_whole_log(benchmark) && !fleet_.settings().needs_kernel_log) ||
                (is_unsupported(benchmark) && !benchmark_presence_.most_have(node_.cohort, benchmark)))
                continue;
            add(benchmark, {},
                stale.contains(benchmark)
                    ? fmt::format("{} is stale: its latest result {}", benchmark, dated(stale[benchmark]))
                : is_in_suite ? benchmark + " is missing, though the suite has it"
                              : benchmark + " is missing, though most of the cohort has it");
        }
    }

    void add_shortfalls(std::span<const MissingResults> shortfalls) {
        std::map<std::string, std::pair<const MissingResults*, std::vector<std::string>>> partial;
        for (const MissingResults& shortfall : shortfalls) {
            const Criterion& names = fleet_.columns()[shortfall.column].blank;
            auto& [first, metrics] = partial[names.benchmark];
            if (first == nullptr) first = &shortfall;
            metrics.push_back(names.metric);
        }
        for (const auto& [benchmark, lacking] : partial) {
            const auto& [first, metrics] = lacking;
            const std::string& unit = fleet_.columns()[first->column].blank.unit;
            const char* others = first->by_own_past ? "its run before had" : "most of the cohort has";
            const std::string what =
                first->has == 0 ? fmt::format("is missing{}, though {} it",
                                              unit.empty() || unit == "count" ? "" : " in " + unit, others)
                                : fmt::format("has {} where {} {}{}{}", counted(first->has, "result"), others,
                                              first->usual, first->places.empty() ? "" : ": none for ",
                                              some_of(first->places));
            if (!add(benchmark, metrics, fmt::format("{} {} {}", benchmark, some_of(metrics), what)))
                continue;
            if (first->places.size() == 1) findings.back().device = first->places[0];
            findings.back().observed = static_cast<double>(first->has);
            findings.back().expected = static_cast<double>(first->usual);
        }
    }

    /// The count is held against the node's own past, since it may have left its cohort for one of smaller
    /// boards. The suite's benchmarks are held against the count.
    void add_missing_gpus() {
        constexpr std::chrono::days taken_for_meant{30};
        const auto counts = gpu_counts(node_);
        if (counts.empty()) return;
        const double present = counts[0].first->medians[counts[0].second];
        for (const auto& [snapshot, index] : counts) {
            if (snapshot->medians[index] <= present ||
                counts[0].first->time - snapshot->time > taken_for_meant ||
                fleet_.rules().roster.has_cleared(node_.name, snapshot->time))
                continue;
            const Series& of = snapshot->series(index);
            findings.push_back(gap(Symptom::missing, of.benchmark, {of.metric},
                                   fmt::format("a GPU is missing: the node shows {}, and showed {} before",
                                               present, snapshot->medians[index])));
            break;
        }
        if (node_.suites == nullptr) return;
        for (const auto& [name, benchmark] : node_.suites->latest().benchmarks) {
            const BenchmarkPresence::Run* run = benchmark_presence_.run_of(id_, name);
            const int measured = run == nullptr ? 0 : std::popcount(run->gpus);
            // A site's own command may be meant for one GPU.
            if (measured >= (benchmark.covers_every_gpu ? 1 : 2) && measured < present)
                add(name, {}, fmt::format("{} measured {} of the node's {} GPUs", name, measured, present));
        }
    }

    void add_uncompared(std::span<const NoReference> uncompared) {
        std::map<std::pair<std::string_view, NoReference::Reason>, std::vector<std::string>> unjudged;
        for (const NoReference& one : uncompared) {
            if (one.reason == NoReference::Reason::no_past) continue;
            const Criterion& names = fleet_.columns()[one.column].blank;
            if (is_optional(names) && one.reason != NoReference::Reason::split) continue;
            std::vector<std::string>& metrics = unjudged[{names.benchmark, one.reason}];
            if (metrics.empty() || metrics.back() != names.metric) metrics.push_back(names.metric);
        }
        for (const auto& [about, metrics] : unjudged) {
            findings.push_back(
                gap(Symptom::uncompared, std::string(about.first), metrics,
                    fmt::format("{} {} {}", about.first, some_of(metrics), explanation(about.second))));
            if (about.second == NoReference::Reason::no_peers)
                findings.back().against = Against::history;  // the last resort
            if (about.second == NoReference::Reason::too_good) findings.back().against = Against::health;
        }
    }

    std::vector<Finding> findings;

private:
    bool add(const std::string& benchmark, const std::vector<std::string>& metrics, std::string message) {
        if (!told_.insert(benchmark).second) return false;
        findings.push_back(gap(Symptom::missing, benchmark, metrics, std::move(message)));
        return true;
    }

    [[nodiscard]] bool is_unsupported(const std::string& benchmark) const {
        return std::ranges::any_of(node_.snapshots, [&](const Snapshot& snapshot) {
            return std::ranges::any_of(*snapshot.layout, [&](const auto& series) {
                return series->outcome == Outcome::unsupported && series->benchmark == benchmark;
            });
        });
    }

    const FleetIndex& fleet_;
    const BenchmarkPresence& benchmark_presence_;
    std::uint32_t id_;
    const FleetIndex::Node& node_;
    std::set<std::string> told_;
};

}  // namespace

std::vector<MissingResults> find_shortfalls(const FleetIndex& fleet,
                                            const BenchmarkPresence& benchmark_presence, std::uint32_t column,
                                            std::span<const Sample> samples) {
    const FleetIndex::MetricGroup& of = fleet.columns()[column];
    // The kernel log and the node's sensors say for themselves what they could not read.
    if (reads_whole_log(of.blank.benchmark) || is_node_health(of.blank.benchmark) || is_optional(of.blank))
        return {};
    const std::span<const BenchmarkPresence::Run> runs =
        benchmark_presence.runs(of.cohort, of.blank.benchmark);
    const bool has_left_out = of.is_left_out && is_compared_with_own_past(of);
    if (!has_left_out && (samples.empty() || (samples.size() == of.nodes && of.nodes == runs.size())))
        return {};
    std::vector<std::span<const Sample>> own(runs.size());
    std::size_t member = 0;
    for_each_node(samples, [&](std::span<const Sample> of_node, std::size_t) {
        while (runs[member].node < of_node[0].node) ++member;
        own[member] = of_node;
    });
    const auto [fewest, most] = std::ranges::minmax_element(own, {}, &std::span<const Sample>::size);
    if (own.empty() || (!has_left_out && fewest->size() == most->size())) return {};
    const std::vector<std::uint32_t> places = usual_places(samples, of.nodes);
    // A node meets a different number of other nodes on each scan.
    const bool partners_vary = places.empty() && !samples.empty() && !samples[0].series().peer.empty();
    const std::size_t usual =
        partners_vary ? 1
                      : usual_count(own, !samples.empty() && samples[0].series().device.starts_with("gpu"));
    std::optional<MetricVote> vote;
    if (fewest->empty()) vote.emplace(runs, own);

    std::vector<MissingResults> shortfalls;
    for (std::size_t i = 0; i < runs.size(); ++i) {
        const std::uint32_t node = runs[i].node;
        if (fleet.nodes()[node].cohort != of.cohort) continue;
        bool is_short = own[i].size() < usual && 2 * of.nodes > runs.size();
        if (vote && own[i].empty()) {
            const SuitesInForce& suites = fleet.rules().suites;
            const auto [ran, gave] = vote->since(suites.start_of_round(runs[i].time));
            const NodeSuites* own_suites = fleet.nodes()[node].suites;
            const MetricVote::Count of_suite =
                vote->since(own_suites == nullptr ? Time::min() : own_suites->since);
            is_short = 2 * gave > ran || 2 * of_suite.gave > of_suite.ran;
            // A suite's benchmark may stop giving a metric, if it does so on all that ran it lately, and
            // those are most of the cohort.
            if (ran > 1 && gave == 0 && 2 * ran > runs.size() &&
                suites.run_at(runs[i].time, of.blank.benchmark) != nullptr)
                continue;
        }
        if (is_short) {
            MissingResults& shortfall =
                shortfalls.emplace_back(MissingResults{node, column, own[i].size(), usual});
            for (const std::uint32_t place : own[i].empty() ? std::vector<std::uint32_t>() : places) {
                if (std::ranges::count(own[i], place, &Sample::place) == 0)
                    shortfall.places.push_back(fleet.place_name(place));
            }
            if (lacks_only_ports_left_out(fleet, shortfall)) shortfalls.pop_back();
        } else if (has_left_out && !partners_vary) {
            if (auto fewer = fewer_than_before(fleet, node, column, own[i].size()))
                shortfalls.push_back(std::move(*fewer));
        }
    }
    return shortfalls;
}

std::vector<Finding> coverage_findings(const FleetIndex& fleet, const BenchmarkPresence& benchmark_presence,
                                       std::uint32_t node, std::span<const MissingResults> shortfalls,
                                       std::span<const NoReference> uncompared,
                                       std::span<const Finding> outcomes) {
    const FleetIndex::Node& of = fleet.nodes()[node];
    if (of.snapshots.empty() && !of.with_stale.empty())
        return {gap(Symptom::missing, "", {}, "no result is recent enough: the newest " + dated(of.newest))};
    Gaps gaps(fleet, benchmark_presence, node, outcomes);
    gaps.add_future();
    gaps.add_missing_benchmarks();
    gaps.add_shortfalls(shortfalls);
    gaps.add_missing_gpus();
    gaps.add_uncompared(uncompared);
    if (gaps.findings.empty() && outcomes.empty() && !benchmark_presence.is_measured(node)) {
        return {gap(Symptom::uncompared, "", {},
                    "nothing was measured that has a known direction, so nothing can be judged")};
    }
    return std::move(gaps.findings);
}

std::vector<FleetFinding> lapsed_metrics(const FleetIndex& fleet) {
    std::set<std::uint32_t> stale;
    for (const FleetIndex::Node& node : fleet.nodes()) {
        if (!fleet.rules().is_archive || node.stale().empty() || node.snapshots.empty()) continue;
        const auto note = [&](const Snapshot&, std::uint32_t, const FleetIndex::Key& key) {
            if (fleet.columns()[key.column].cohort == node.cohort) stale.insert(key.column);
        };
        fleet.for_each_current(node, note, FleetIndex::Ages::any);
    }
    std::map<std::uint32_t, FleetFinding> by_cohort;
    for (std::uint32_t i = 0; i < fleet.columns().size(); ++i) {
        const FleetIndex::MetricGroup& column = fleet.columns()[i];
        const Criterion& names = column.blank;
        if (column.devices > 0 || !is_compared_with_own_past(column) ||
            !(column.is_left_out || stale.contains(i)))
            continue;
        by_cohort
            .try_emplace(column.cohort, FleetFinding{FleetFinding::Kind::lapsed, names.cohort,
                                                     names.benchmark, names.metric})
            .first->second.metrics.push_back(names.benchmark + '/' + names.metric);
    }
    std::vector<FleetFinding> findings;
    for (auto& [cohort, finding] : by_cohort) {
        finding.message = fmt::format("not judged, since no node of {} has a present result: {}",
                                      cohort_phrase(finding.cohort), some_of(finding.metrics));
        findings.push_back(std::move(finding));
    }
    return findings;
}

}  // namespace fleetvet::validator
