#include "validator/detect/presence.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"

namespace fleetvet::validator {
namespace {

/// By place.
std::vector<std::uint64_t> gpu_bits(const FleetIndex& fleet) {
    std::vector<std::uint64_t> bits(fleet.place_count());
    for (std::uint32_t place = 0; place < bits.size(); ++place) {
        const std::string& name = fleet.place_name(place);
        const std::int64_t number = name.starts_with("gpu") ? parse_integer(name.substr(3)).value_or(-1) : -1;
        if (number >= 0 && number < 64) bits[place] = std::uint64_t{1} << number;
    }
    return bits;
}

}  // namespace

BenchmarkPresence::BenchmarkPresence(const FleetIndex& fleet)
    : fleet_(fleet), by_cohort_(fleet.cohorts().size()), oldest_(fleet.nodes().size(), Time::max()) {
    std::vector<Benchmark*> of_column;
    for (const FleetIndex::MetricGroup& column : fleet.columns()) {
        of_column.push_back(&by_cohort_[column.cohort][column.blank.benchmark]);
        if (column.devices > 0) of_column.back()->metrics[column.blank.metric] += column.nodes;
    }
    const std::vector<std::uint64_t> bits = gpu_bits(fleet);
    std::vector<Benchmark*> own;
    for (std::uint32_t node = 0; node < fleet.nodes().size(); ++node) {
        if (fleet.is_like_previous(node)) {
            const Time time = fleet.nodes()[node].snapshots[0].time;
            for (Benchmark* benchmark : own)
                benchmark->runs.push_back({node, time, benchmark->runs.back().gpus});
            if (is_measured(node - 1)) oldest_[node] = time;
        } else {
            own.clear();
            const auto note = [&](const Snapshot& snapshot, std::uint32_t, const FleetIndex::Key& key) {
                if (const FleetIndex::MetricGroup& column = fleet.columns()[key.column];
                    column.is_judged() && !is_node_health(column.blank.benchmark))
                    oldest_[node] = std::min(oldest_[node], snapshot.time);
                Benchmark* benchmark = of_column[key.column];
                if (benchmark->runs.empty() || benchmark->runs.back().node != node) {
                    benchmark->runs.push_back({node, snapshot.time});
                    own.push_back(benchmark);
                }
                benchmark->runs.back().gpus |= bits[key.place];
            };
            fleet.for_each_current(fleet.nodes()[node], note);
        }
        for (Benchmark* benchmark : own)
            benchmark->newest = std::max(benchmark->newest, benchmark->runs.back().time);
    }
}

const BenchmarkPresence::Benchmark* BenchmarkPresence::find(std::uint32_t cohort,
                                                            const std::string& benchmark) const {
    const auto found = by_cohort_[cohort].find(benchmark);
    return found == by_cohort_[cohort].end() ? nullptr : &found->second;
}

std::span<const BenchmarkPresence::Run> BenchmarkPresence::runs(std::uint32_t cohort,
                                                                const std::string& benchmark) const {
    const Benchmark* found = find(cohort, benchmark);
    return found == nullptr ? std::span<const Run>() : found->runs;
}

const BenchmarkPresence::Run* BenchmarkPresence::run_of(std::uint32_t node,
                                                        const std::string& benchmark) const {
    const std::span<const Run> all = runs(fleet_.nodes()[node].cohort, benchmark);
    const auto found = std::ranges::lower_bound(all, node, {}, &Run::node);
    return found == all.end() || found->node != node ? nullptr : &*found;
}

bool BenchmarkPresence::most_have(std::uint32_t cohort, const std::string& benchmark) const {
    return 2 * runs(cohort, benchmark).size() > fleet_.cohorts()[cohort].nodes.size();
}

bool BenchmarkPresence::peers_have(std::uint32_t cohort, const std::string& benchmark,
                                   const std::string& node) const {
    return std::ranges::any_of(runs(cohort, benchmark),
                               [&](const Run& other) { return fleet_.nodes()[other.node].name != node; });
}

bool BenchmarkPresence::has_metric(std::uint32_t cohort, const std::string& benchmark,
                                   const std::string& metric) const {
    const Benchmark* found = find(cohort, benchmark);
    return found != nullptr && found->metrics.contains(metric);
}

bool BenchmarkPresence::most_have(std::uint32_t cohort, const std::string& benchmark,
                                  const std::string& metric) const {
    return has_metric(cohort, benchmark, metric) &&
           2 * find(cohort, benchmark)->metrics.at(metric) > fleet_.cohorts()[cohort].nodes.size();
}

std::set<std::string> BenchmarkPresence::expected_of(std::uint32_t node) const {
    const FleetIndex::Node& of = fleet_.nodes()[node];
    std::set<std::string> expected;
    for (const auto& [name, benchmark] : by_cohort_[of.cohort]) {
        const bool is_beside_suites =
            of.suites == nullptr ||
            (!fleet_.rules().suites.benchmarks.contains(name) && benchmark.newest >= of.suites->since);
        if (is_beside_suites && most_have(of.cohort, name)) expected.insert(name);
    }
    if (of.suites == nullptr) return expected;
    for (const auto& [name, benchmark] : of.suites->latest().benchmarks) {
        if (!fleet_.rules().between_nodes.contains(name)) expected.insert(name);
    }
    return expected;
}

bool BenchmarkPresence::is_still_run(std::uint32_t node, const std::string& benchmark) const {
    const FleetIndex::Node& of = fleet_.nodes()[node];
    if (of.suites != nullptr && fleet_.rules().suites.benchmarks.contains(benchmark))
        return of.suites->has(benchmark);
    if (of.suites != nullptr && !of.snapshots.empty()) return expected_of(node).contains(benchmark);
    return !runs(of.cohort, benchmark).empty() || fleet_.cohorts()[of.cohort].nodes.empty();
}

Time BenchmarkPresence::measured(std::uint32_t node) const {
    if (is_measured(node)) return oldest_[node];
    const std::span<const Snapshot> stale = fleet_.nodes()[node].stale();
    return stale.empty() ? unknown_time : stale[0].time;
}

}  // namespace fleetvet::validator
