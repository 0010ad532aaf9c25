#pragma once

// Silent corruption, by vote: devices that did the same deterministic work must give the same bits.
// docs/how-it-works/integrity.md gives the rules.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

struct DigestFindings {
    std::vector<std::vector<Finding>> by_node;  ///< At most one for each benchmark and device.
    std::vector<FleetFinding> fleet;
};

class DigestVote {
public:
    /// Counts the latest results.
    explicit DigestVote(const FleetIndex& fleet);
    ~DigestVote();

    /// Counts a node's earlier results, which may include the latest, and keeps none of them that most nodes
    /// agree on. Call it at most once for a node, from any thread.
    void add_past(std::uint32_t node, std::span<const Snapshot> past);

    [[nodiscard]] DigestFindings conclude();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace fleetvet::validator
