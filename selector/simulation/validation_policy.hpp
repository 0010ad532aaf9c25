#pragma once

// The policies that a simulation compares. Each is told what has happened, and never what is to come.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/planning/scenario.hpp"
#include "selector/plan/coverage.hpp"
#include "selector/risk/risk_model.hpp"

namespace fleetvet::selector {

class ValidationPolicy {
public:
    struct Start {
        Time now;
        std::span<const std::size_t> nodes;
        Duration duration;  ///< Of what is left of the job.

        /// The same for a start that is tried again because validation took a node away.
        std::uint64_t attempt;
    };

    virtual ~ValidationPolicy() = default;

    /// What each of the job's nodes runs first.
    [[nodiscard]] virtual std::vector<BenchmarkSet> choose(const Start& start) = 0;

    /// What each of the cluster's nodes runs tonight, once it is free. None if the policy has no nights.
    [[nodiscard]] virtual std::vector<BenchmarkSet> choose_night(Time) { return {}; }

    /// What a node runs alone as it comes back, before any job may have it.
    [[nodiscard]] virtual BenchmarkSet choose_on_return(std::size_t /*node*/, Time) { return 0; }

    virtual void validated(std::size_t /*node*/, Time, BenchmarkSet /*ran*/, BenchmarkSet /*found_by*/) {}
    virtual void taken_out(std::size_t /*node*/, Time) {}
    virtual void put_back(std::size_t /*node*/, Time) {}
};

/// The scenario's benchmarks, each finding what it does there.
[[nodiscard]] Coverage scenario_coverage(const Scenario& scenario);

/// The full set before this share of the starts: 0 is no validation, and 1 is validation before each job.
[[nodiscard]] std::unique_ptr<ValidationPolicy> random_policy(const Scenario& scenario, double share,
                                                              std::uint64_t seed);

/// The full set on each node that comes free and has not had it for the scenario's period.
[[nodiscard]] std::unique_ptr<ValidationPolicy> periodic_policy(const Scenario& scenario, Time start);

/// `choose_for_job`, with coverage that is learned anew each day, and `choose_for_night` if the settings have
/// a budget. `scenario` and `model` must outlive it.
[[nodiscard]] std::unique_ptr<ValidationPolicy> selector_policy(const Scenario& scenario,
                                                                const PlanSettings& settings,
                                                                const RiskModel& model,
                                                                std::vector<NodeFeatures> pasts, Time start);

}  // namespace fleetvet::selector
