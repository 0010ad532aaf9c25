#pragma once

// One part's past, across the nodes that have had it. fleet/analysis/part_history.hpp tells it from the
// store.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/results/part_fault.hpp"
#include "validator/analysis/node_history.hpp"

namespace fleetvet::validator {

/// What became of a fault once its part had left the slot.
struct SwapOutcome {
    /// Whether each has shown the fault since. Nothing if it has not been measured.
    std::optional<bool> in_part;
    std::optional<bool> in_slot;

    /// `none` if both or neither have it.
    [[nodiscard]] Swap swap() const;
};

struct PartHistory {
    struct Place {
        Stay stay;

        /// What it showed here, each once. Those that stood when it was last seen come first, worst first.
        std::vector<Finding> faults;

        std::optional<Stay> successor;       ///< The next part in the slot.
        std::optional<SwapOutcome> outcome;  ///< Of its first fault, if it has left.
    };

    std::string device_id;
    std::string serial;
    std::string model;
    std::vector<PartMark> marks;
    std::vector<Place> places;  ///< Oldest first, and never empty.
    std::optional<Hold> hold;   ///< Of the node that has it now.
    std::vector<HistoryEvent> events;

    /// Whether it is still where it was last seen, as far as is known.
    [[nodiscard]] bool is_in_place() const { return !places.back().successor; }

    /// "The fault followed the part: …", for a place that has an outcome.
    [[nodiscard]] std::string swap_sentence(std::size_t place) const;
};

/// Whether `device` shows the fault in `snapshots`, which are oldest first: a failure in any of them, or a
/// slowness in the last. Nothing if none has measured it.
[[nodiscard]] std::optional<bool> has_shown(const Finding& fault, std::span<const Snapshot> snapshots,
                                            const std::string& device);

/// "gpu3 of n7", or "0000:9b:00 of n7".
[[nodiscard]] std::string place_phrase(const Stay& stay);

}  // namespace fleetvet::validator
