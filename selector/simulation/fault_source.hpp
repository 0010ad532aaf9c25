#pragma once

// The faults of a simulation: what is going to happen, which no policy may see.

#include <cstdint>
#include <vector>

#include "core/planning/scenario.hpp"
#include "selector/plan/coverage.hpp"
#include "selector/risk/event_history.hpp"

namespace fleetvet::selector {

struct Fault {
    std::size_t number = 0;  ///< Among its node's, from 1. 0 stands for none so far.
    Time strikes = Time::max();
    BenchmarkSet found_by = 0;
};

/// It lasts until the node is repaired.
struct Slowdown {
    Time begins;
    double size = 0;            ///< By which share the node's job takes longer.
    BenchmarkSet found_by = 0;  ///< None if the validator misses it.
};

/// When the node was last validated before `start`, if a fleet of `nodes` takes its turns over `period`.
[[nodiscard]] Time last_turn(std::size_t node, std::size_t nodes, Time start, Duration period);

/// With one seed, every policy meets the same faults on each node, in the same order.
class FaultSource {
public:
    /// Draws them from the scenario's model, the history too. The scenario must outlive it.
    FaultSource(const Scenario& scenario, std::uint64_t seed);

    /// Replays a log from the end of the scenario's history. The seed draws only who can find what.
    FaultSource(const Scenario& scenario, std::uint64_t seed, const EventHistory& log);

    [[nodiscard]] std::uint64_t seed() const { return seed_; }
    [[nodiscard]] Time start() const { return start_; }
    [[nodiscard]] std::size_t nodes() const { return pasts_.size(); }

    /// What is known of each node at the start, when all are in service.
    [[nodiscard]] const std::vector<NodeFeatures>& pasts() const { return pasts_; }

    /// The same as a log, if it was drawn.
    [[nodiscard]] const IncidentLog& drawn_history() const { return history_; }

    /// The fault after `last` of a node that is in service from `from`. A replayed one that came while the
    /// node was out is passed over.
    [[nodiscard]] Fault next(std::size_t node, Time from, const Fault& last = {}) const;

    /// In order. They begin at the node's last turn within the selector's `max_age`, so some are there at the
    /// start.
    [[nodiscard]] const std::vector<Slowdown>& slowdowns(std::size_t node) const { return slowdowns_[node]; }

private:
    void draw_slowdowns();

    const Scenario& scenario_;
    std::uint64_t seed_;
    Time start_;
    bool replays_;
    IncidentLog history_;
    std::vector<NodeFeatures> pasts_;
    std::vector<std::vector<Time>> coming_;  ///< By node. Of drawn faults, only the first.
    std::vector<std::vector<Slowdown>> slowdowns_;
};

}  // namespace fleetvet::selector
