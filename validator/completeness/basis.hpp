#pragma once

// What a node's results of speed were held against.

#include <atomic>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "validator/detect/vs_peers.hpp"

namespace fleetvet::validator {

/// Gathers the references of every node while its columns are compared.
class BasisTally {
public:
    explicit BasisTally(const FleetIndex& fleet);

    /// Safe from several threads, each with a column of its own.
    void add_column(std::uint32_t column, std::span<const Sample> samples, const PeerComparison& comparison);
    void add(std::uint32_t node, Basis basis);

    /// Sets `basis` and `unverified` of the nodes, which are the index's.
    void write(std::vector<NodeVerdict>& nodes) const;

private:
    struct ColumnBasis {
        bool has_fleet = false;
        std::vector<std::uint32_t> nodes;     ///< Of a column of speed with no fleet.
        std::vector<std::uint32_t> by_model;  ///< Those of them that met a reference or a floor.
    };

    const FleetIndex& fleet_;
    std::vector<std::atomic<unsigned>> by_node_;  ///< A bit for each `Basis`.
    std::vector<ColumnBasis> by_column_;
};

}  // namespace fleetvet::validator
