#include "validator/completeness/basis.hpp"

#include <map>

namespace fleetvet::validator {

BasisTally::BasisTally(const FleetIndex& fleet)
    : fleet_(fleet), by_node_(fleet.nodes().size()), by_column_(fleet.columns().size()) {}

void BasisTally::add(std::uint32_t node, Basis basis) {
    const unsigned bit = 1U << static_cast<unsigned>(basis);
    if ((by_node_[node].load(std::memory_order_relaxed) & bit) == 0) by_node_[node] |= bit;
}

void BasisTally::add_column(std::uint32_t column, std::span<const Sample> samples,
                            const PeerComparison& comparison) {
    const MetricState& state = comparison.state;
    if (!is_speed(fleet_.columns()[column].blank, state.scale)) return;
    ColumnBasis& basis = by_column_[column];
    basis.has_fleet = state.criterion != nullptr;
    for_each_node(samples, [&](std::span<const Sample> own, std::size_t) {
        if (!basis.has_fleet) return basis.nodes.push_back(own[0].node);
        add(own[0].node, Basis::fleet);
        if (own.size() > 1 && state.criterion->siblings.count > 0) add(own[0].node, Basis::siblings);
    });
    for (const NodeBasis& one : comparison.without_fleet) {
        add(one.node, one.basis);
        if (one.basis == Basis::model) basis.by_model.push_back(one.node);
    }
}

void BasisTally::write(std::vector<NodeVerdict>& nodes) const {
    std::set<std::pair<std::uint32_t, std::string_view>> by_fleet;  // cohort and benchmark
    for (std::size_t i = 0; i < by_column_.size(); ++i) {
        const FleetIndex::MetricGroup& column = fleet_.columns()[i];
        if (by_column_[i].has_fleet) by_fleet.emplace(column.cohort, column.blank.benchmark);
    }
    // One metric that met a standard from outside the node verifies its benchmark.
    std::map<std::pair<std::uint32_t, std::string_view>, bool> verified;  // by node and benchmark
    for (std::size_t i = 0; i < by_column_.size(); ++i) {
        const FleetIndex::MetricGroup& column = fleet_.columns()[i];
        const std::string_view benchmark = column.blank.benchmark;
        if (by_fleet.contains({column.cohort, benchmark})) continue;
        for (const std::uint32_t node : by_column_[i].nodes) verified.try_emplace({node, benchmark}, false);
        for (const std::uint32_t node : by_column_[i].by_model) verified[{node, benchmark}] = true;
    }
    for (const auto& [where, is_verified] : verified) {
        if (!is_verified) nodes[where.first].unverified.emplace_back(where.second);
    }
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        for (const Basis basis : {Basis::fleet, Basis::siblings, Basis::past, Basis::model}) {
            if ((by_node_[node] >> static_cast<unsigned>(basis) & 1U) != 0)
                nodes[node].basis.push_back(basis);
        }
    }
}

}  // namespace fleetvet::validator
