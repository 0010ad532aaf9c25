#include "validator/roster/renamed_nodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

namespace fleetvet::validator {
namespace {

/// A node's GPUs as it last named them.
struct GpuSet {
    std::uint32_t node = 0;
    Time time = unknown_time;
    std::vector<std::string_view> ids;
};

GpuSet gpus_of(const FleetIndex& fleet, std::uint32_t node) {
    GpuSet gpus{node};
    for (const Snapshot& snapshot : fleet.nodes()[node].with_stale) {
        for (const auto& [device, id] : snapshot.parts) {
            if (device.starts_with("gpu")) gpus.ids.push_back(id);
        }
        gpus.time = snapshot.time;
        if (!gpus.ids.empty()) break;
    }
    return gpus;
}

}  // namespace

std::vector<FleetFinding> find_renamed_nodes(const FleetIndex& fleet) {
    std::vector<GpuSet> sets;
    for (std::uint32_t node = 0; node < fleet.nodes().size(); ++node) sets.push_back(gpus_of(fleet, node));
    std::ranges::stable_sort(sets, {}, &GpuSet::time);
    std::unordered_map<std::string_view, const GpuSet*> last_seen_in;
    std::vector<FleetFinding> findings;
    for (const GpuSet& gpus : sets) {
        std::map<const GpuSet*, std::size_t> shared;
        for (const std::string_view id : gpus.ids) {
            const GpuSet* before = std::exchange(last_seen_in[id], &gpus);
            if (before != nullptr && before != &gpus) ++shared[before];
        }
        for (const auto& [before, count] : shared) {
            if (2 * count <= gpus.ids.size() ||
                before->time >= fleet.rules().suites.start_of_round(gpus.time))
                continue;
            const FleetIndex::Node& node = fleet.nodes()[gpus.node];
            const std::string& old_name = fleet.nodes()[before->node].name;
            findings.push_back(
                {.kind = FleetFinding::Kind::renamed,
                 .cohort = fleet.cohorts()[node.cohort].name,
                 .nodes = {old_name, node.name},
                 .message = fmt::format("{1} has the GPUs that {0} had. If it is the same machine, `fleetvet "
                                        "node rename {0} {1}` gives it its past",
                                        old_name, node.name)});
        }
    }
    return findings;
}

}  // namespace fleetvet::validator
