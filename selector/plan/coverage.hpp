#pragma once

// Which share of defects a set of benchmarks finds, and what it costs.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/planning/plan.hpp"

namespace fleetvet::selector {

/// Bit i stands for a `Coverage`'s benchmark i.
using BenchmarkSet = std::uint64_t;
inline constexpr std::size_t max_benchmarks = 64;

[[nodiscard]] constexpr BenchmarkSet only_benchmark(std::size_t index) {
    return BenchmarkSet{1} << index;
}

[[nodiscard]] constexpr bool has_benchmark(BenchmarkSet set, std::size_t index) {
    return (set & only_benchmark(index)) != 0;
}

struct Coverage {
    struct Benchmark {
        std::string name;
        Duration duration{};
        bool timed = false;  ///< The duration is not the prior's.
    };

    /// Defects that look alike. Each benchmark finds one of them with its own chance, whatever the others do.
    struct Kind {
        double share = 0;
        std::vector<double> finds;
    };

    std::vector<Benchmark> benchmarks;
    std::vector<Kind> kinds;  ///< Their shares add up to 1.
    std::size_t defects = 0;  ///< That it was learned from.
    double findable = 1;  ///< The share of incidents that show as defects first. No benchmark finds the rest.

    [[nodiscard]] BenchmarkSet all() const;
    [[nodiscard]] double of(BenchmarkSet set) const;
    [[nodiscard]] Duration cost(BenchmarkSet set) const;

    /// Names that are not among the benchmarks are left out.
    [[nodiscard]] BenchmarkSet set_of(const std::vector<std::string>& names) const;
    [[nodiscard]] std::vector<std::string> names_of(BenchmarkSet set) const;
};

/// The defects that are still unfound, as benchmarks are added one by one.
class Uncovered {
public:
    explicit Uncovered(const Coverage& coverage, BenchmarkSet set = 0);

    /// The coverage that a benchmark not yet added would add.
    [[nodiscard]] double gain(std::size_t benchmark) const;
    void add(std::size_t benchmark);
    [[nodiscard]] double total() const;

private:
    const Coverage* coverage_;
    std::vector<double> shares_;
};

/// The coverage of the benchmarks `names`, from the prior and the last 500 of `defects`, which are oldest
/// first. A benchmark that had no chance at a defect is taken to find it as often as it finds others, and a
/// defect that only seldom-run benchmarks found counts for more. Throws `Error` for over 64 names.
[[nodiscard]] Coverage learn_coverage(const std::vector<std::string>& names, const CoveragePrior& prior,
                                      std::span<const FoundDefect> defects,
                                      std::span<const BenchmarkYield> yields);

/// Durations, run counts and the findable share are learned from this much of the past.
inline constexpr std::chrono::days learning_period{90};

/// Of the recent defects and `misses`, the share that were defects. A miss is when an incident struck a node
/// that had been measured within the settings' `lead`. The prior counts as so many more defects. A share that
/// the settings give overrules this.
[[nodiscard]] double learn_findable(const PlanSettings& settings, const CoveragePrior& prior,
                                    std::span<const FoundDefect> defects, std::span<const Time> misses,
                                    Time now);

}  // namespace fleetvet::selector
