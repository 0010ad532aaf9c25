#pragma once

// A scenario's seeds, on each of which any number of policies can be tried against the same jobs and faults.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/planning/policy_comparison.hpp"
#include "selector/simulation/simulator.hpp"

namespace fleetvet::selector {

/// The model that the scenario's selector would have at `start`.
[[nodiscard]] RiskFit fit_for_scenario(const Scenario& scenario, const IncidentLog& log, Time start);

/// Called whenever the work in hand is done for a seed, by one thread at a time.
using OnSeed = std::function<void()>;

/// One seed.
struct Trial {
    const Scenario& scenario;
    const FaultSource& faults;
    const JobQueue& queue;
    const RiskModel& model;
    const RiskFit& equal_risk;  ///< The fleet's mean rate for every node.

    [[nodiscard]] RunTotals run(ValidationPolicy& policy) const {
        return simulate(scenario, queue, faults, policy);
    }
    [[nodiscard]] RunTotals run_selector(const PlanSettings& settings, const RiskModel& risk) const;
};

/// One policy's runs, by seed.
using Runs = std::vector<RunTotals>;

class Trials {
public:
    /// With a `log`, its incidents are replayed, and its nodes are the cluster; without, they are drawn.
    /// `jobs` must outlive it. Throws `Error` if the log is too short for the scenario.
    Trials(Scenario scenario, std::span<const TraceJob> jobs, const IncidentLog* log, OnSeed on_seed);

    [[nodiscard]] const Scenario& scenario() const { return scenario_; }
    [[nodiscard]] const std::optional<EventHistory>& replayed() const { return replayed_; }
    [[nodiscard]] const RiskFit& first_fit() const { return fits_.front(); }

    /// Of its `sources` it gives those on the models.
    [[nodiscard]] SimulationSetting setting() const;

    /// Calls `work` with each seed's trial and its index, from any thread: at most the first `limit`.
    void for_each(const std::function<void(const Trial&, std::size_t)>& work,
                  std::size_t limit = SIZE_MAX) const;

private:
    [[nodiscard]] FaultSource faults_of(std::size_t index) const;

    Scenario scenario_;
    std::span<const TraceJob> jobs_;
    OnSeed on_seed_;
    std::optional<EventHistory> replayed_;
    std::vector<RiskFit> fits_;
    std::vector<RiskFit> equal_risks_;
};

/// What a figure is on each seed.
using Figure = std::function<double(const RunTotals&)>;
[[nodiscard]] std::vector<double> by_seed(const Runs& runs, const Figure& figure);

/// By how much that of `ours` is higher than that of `theirs`.
[[nodiscard]] std::vector<double> by_seed(const Runs& ours, const Runs& theirs, const Figure& figure);

[[nodiscard]] double validation_hours(const RunTotals& run);

}  // namespace fleetvet::selector
