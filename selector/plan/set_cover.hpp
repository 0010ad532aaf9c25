#pragma once

// The cheapest benchmarks that reach a coverage.

#include <vector>

#include "selector/plan/coverage.hpp"

namespace fleetvet::selector {

/// Adds whichever of `allowed` gives the most new coverage a second, until `needed` is reached. At each step
/// it also tries finishing with one benchmark, and it drops what later choices made redundant.
/// If `needed` is out of reach, all that add coverage.
[[nodiscard]] BenchmarkSet greedy_choice(const Coverage& coverage, BenchmarkSet allowed, double needed);

/// Answers exactly where trying every subset takes some milliseconds, which is up to 16 benchmarks, and
/// greedily beyond. The subsets are tried once, so that each answer is a binary search.
class Chooser {
public:
    explicit Chooser(Coverage coverage, BenchmarkSet allowed = ~BenchmarkSet{0});

    [[nodiscard]] const Coverage& coverage() const { return coverage_; }
    [[nodiscard]] BenchmarkSet allowed() const { return allowed_; }
    [[nodiscard]] bool is_exact() const { return !frontier_.empty(); }

    /// Of all that is allowed.
    [[nodiscard]] double max_coverage() const { return max_coverage_; }

    /// If `needed` is out of reach, the cheapest of those that come closest.
    [[nodiscard]] BenchmarkSet cheapest(double needed) const;

private:
    struct Choice {
        BenchmarkSet set = 0;
        Duration cost{};
        double coverage = 0;
    };

    void try_subsets(std::size_t from, const Choice& chosen, const Uncovered& unfound);

    Coverage coverage_;
    BenchmarkSet allowed_;
    double max_coverage_;
    std::vector<Choice> frontier_;  ///< Rising in both cost and coverage.
};

}  // namespace fleetvet::selector
