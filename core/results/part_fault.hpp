#pragma once

// Faults that are laid to a part, and the marks that they leave on it. docs/reference/parts.md gives the
// rules.

#include <string_view>

#include "core/results/snapshot.hpp"

namespace fleetvet::inline core {

/// `corruption` for a wrong result of one part, `memory` for memory that is past repair, `lost` for a fall
/// off the bus, and otherwise `none`.
[[nodiscard]] FaultKind part_fault_in(const Series& series, const Snapshot::Remark& remark);

/// Whether `device` is a slot, such as "gpu3". A kernel log knows a GPU by its PCI address, or by nothing.
[[nodiscard]] bool is_slot(std::string_view device);

/// A part that no clean run makes fit again.
struct PartMark {
    /// The latest result that marks it, with the kind from `part_fault_in`. With no `device_id`, the mark is
    /// on its node and device.
    Record fault;

    std::size_t times = 1;    ///< How often it has fallen off the bus.
    bool is_followed = true;  ///< False if many parts have its id, which then counts only where it failed.
};

/// A time in which a part was in one slot.
struct Stay {
    std::string node;
    std::string device;
    std::string device_id;
    Time first_seen = unknown_time;
    Time last_seen = unknown_time;

    bool operator==(const Stay&) const = default;
};

}  // namespace fleetvet::inline core
