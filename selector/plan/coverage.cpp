#include "selector/plan/coverage.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/error.hpp"

namespace fleetvet::selector {
namespace {

constexpr std::size_t max_defects = 500;

/// Bounds what one lucky find of a seldom-run benchmark can do.
constexpr double max_weight = 10;

/// Defects that the same benchmarks found and missed, with their weight.
using Patterns = std::map<std::pair<BenchmarkSet, BenchmarkSet>, double>;

/// A benchmark that runs a tenth as often sees a tenth of its defects, so each of those stands for ten.
/// Otherwise whatever was chosen before would seem to find everything, and be chosen for good.
Patterns weigh(const Coverage& coverage, std::span<const FoundDefect> defects,
               const std::vector<double>& runs) {
    const double max_runs = runs.empty() ? 0 : std::ranges::max(runs);
    Patterns patterns;
    double total = 0;
    for (const FoundDefect& defect : defects) {
        const BenchmarkSet found = coverage.set_of(defect.found_by);
        double chances = 0;
        for (std::size_t i = 0; i < runs.size(); ++i) {
            if (has_benchmark(found, i)) chances = std::max(chances, runs[i]);
        }
        const double weight = chances > 0 ? std::min(max_runs / chances, max_weight) : 1;
        patterns[{found, coverage.set_of(defect.ran) & ~found}] += weight;
        total += weight;
    }
    for (auto& [pattern, weight] : patterns) weight *= static_cast<double>(defects.size()) / total;
    return patterns;
}

/// How often each benchmark finds a defect that it has the chance at.
std::vector<double> hit_rates(std::vector<double> prior, double prior_weight, const Patterns& patterns) {
    for (std::size_t i = 0; i < prior.size(); ++i) {
        double hits = prior[i] * prior_weight;
        double chances = prior_weight;
        for (const auto& [pattern, weight] : patterns) {
            const auto [found, missed] = pattern;
            // Having been the only one to run, it could not have missed a defect that we know of.
            if ((found | missed) == only_benchmark(i)) continue;
            if (has_benchmark(found, i)) hits += weight;
            if (has_benchmark(found | missed, i)) chances += weight;
        }
        if (chances > 0) prior[i] = hits / chances;
    }
    return prior;
}

}  // namespace

BenchmarkSet Coverage::all() const {
    return benchmarks.size() == max_benchmarks ? ~BenchmarkSet{0} : only_benchmark(benchmarks.size()) - 1;
}

double Coverage::of(BenchmarkSet set) const {
    return set == 0 ? 0 : std::clamp(1 - Uncovered(*this, set).total(), 0.0, 1.0);
}

Duration Coverage::cost(BenchmarkSet set) const {
    Duration total{};
    for (std::size_t i = 0; i < benchmarks.size(); ++i) {
        if (has_benchmark(set, i)) total += benchmarks[i].duration;
    }
    return total;
}

BenchmarkSet Coverage::set_of(const std::vector<std::string>& names) const {
    BenchmarkSet set = 0;
    for (std::size_t i = 0; i < benchmarks.size(); ++i) {
        if (std::ranges::find(names, benchmarks[i].name) != names.end()) set |= only_benchmark(i);
    }
    return set;
}

std::vector<std::string> Coverage::names_of(BenchmarkSet set) const {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < benchmarks.size(); ++i) {
        if (has_benchmark(set, i)) names.push_back(benchmarks[i].name);
    }
    return names;
}

Uncovered::Uncovered(const Coverage& coverage, BenchmarkSet set) : coverage_(&coverage) {
    shares_.reserve(coverage.kinds.size());
    for (const Coverage::Kind& kind : coverage.kinds) shares_.push_back(kind.share);
    for (std::size_t i = 0; i < coverage.benchmarks.size(); ++i) {
        if (has_benchmark(set, i)) add(i);
    }
}

double Uncovered::gain(std::size_t benchmark) const {
    double gain = 0;
    for (std::size_t k = 0; k < shares_.size(); ++k)
        gain += shares_[k] * coverage_->kinds[k].finds[benchmark];
    return gain;
}

void Uncovered::add(std::size_t benchmark) {
    for (std::size_t k = 0; k < shares_.size(); ++k) shares_[k] *= 1 - coverage_->kinds[k].finds[benchmark];
}

double Uncovered::total() const {
    return std::accumulate(shares_.begin(), shares_.end(), 0.0);
}

Coverage learn_coverage(const std::vector<std::string>& names, const CoveragePrior& prior,
                        std::span<const FoundDefect> defects, std::span<const BenchmarkYield> yields) {
    if (names.size() > max_benchmarks) {
        throw Error("a plan can choose among {} benchmarks, and the suite has {}; give it a smaller one",
                    max_benchmarks, names.size());
    }
    defects = defects.last(std::min(defects.size(), max_defects));
    Coverage coverage{.defects = defects.size()};
    std::vector<double> assumed;
    std::vector<double> runs;
    for (const std::string& name : names) {
        const auto listed = std::ranges::find(prior.benchmarks, name, &BenchmarkPrior::name);
        const BenchmarkPrior& known = listed == prior.benchmarks.end() ? prior.unknown : *listed;
        const auto yield = std::ranges::find(yields, name, &BenchmarkYield::benchmark);
        const auto count = static_cast<std::int64_t>(yield == yields.end() ? 0 : yield->runs);
        coverage.benchmarks.push_back(
            {name, std::max(count > 0 ? yield->time / count : known.duration, Duration{1}), count > 0});
        assumed.push_back(known.finds);
        runs.push_back(static_cast<double>(count));
    }
    const Patterns patterns = weigh(coverage, defects, runs);
    const std::vector<double> rates = hit_rates(assumed, prior.weight, patterns);
    const double total = prior.weight + static_cast<double>(defects.size());
    coverage.kinds.push_back({defects.empty() ? 1 : prior.weight / total, std::move(assumed)});
    for (const auto& [pattern, weight] : patterns) {
        Coverage::Kind& kind = coverage.kinds.emplace_back(Coverage::Kind{weight / total, rates});
        for (std::size_t i = 0; i < names.size(); ++i) {
            if (has_benchmark(pattern.first, i)) kind.finds[i] = 1;
            if (has_benchmark(pattern.second, i)) kind.finds[i] = 0;
        }
    }
    return coverage;
}

double learn_findable(const PlanSettings& settings, const CoveragePrior& prior,
                      std::span<const FoundDefect> defects, std::span<const Time> misses, Time now) {
    if (settings.findable) return *settings.findable;
    const auto is_recent = [&](Time time) { return time > now - learning_period; };
    const double found =
        prior.weight + static_cast<double>(std::ranges::count_if(defects, is_recent, &FoundDefect::time));
    const auto missed = static_cast<double>(std::ranges::count_if(misses, is_recent));
    return missed == 0 ? 1 : found / (found + missed);
}

}  // namespace fleetvet::selector
