#pragma once

// A GPU has a UUID and a serial, and a record's `device_id` may be either. The two are not two parts.

#include <set>
#include <span>
#include <string_view>

#include "core/results/snapshot.hpp"

namespace fleetvet::inline core {

[[nodiscard]] inline bool is_uuid(std::string_view device_id) {
    return device_id.starts_with("GPU-");
}

/// Where some snapshot knows a slot by a UUID, those that have another kind of id for it name no part there
/// any more. After that, two ids in one slot are two parts.
inline void prefer_uuids(std::span<Snapshot> of_node) {
    if (of_node.size() < 2) return;
    std::set<std::string_view> slots;
    for (const Snapshot& snapshot : of_node) {
        for (const auto& [device, id] : snapshot.parts) {
            if (is_uuid(id)) slots.insert(device);
        }
    }
    for (Snapshot& snapshot : of_node) {
        std::erase_if(snapshot.parts,
                      [&](const auto& part) { return !is_uuid(part.second) && slots.contains(part.first); });
    }
}

}  // namespace fleetvet::inline core
