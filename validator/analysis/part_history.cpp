#include "validator/analysis/part_history.hpp"

#include <fmt/core.h>

#include "validator/attribute/swaps.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {

Swap SwapOutcome::swap() const {
    if (in_part.value_or(false) == in_slot.value_or(false)) return Swap::none;
    return in_part.value_or(false) ? Swap::followed_part : Swap::stayed_with_slot;
}

std::string PartHistory::swap_sentence(std::size_t place) const {
    const Place& left = places.at(place);
    const SwapOutcome outcome = left.outcome.value_or(SwapOutcome{});
    const auto verb = [](std::optional<bool> shown) {
        return !shown ? "has not been tested for it" : *shown ? "has shown it" : "has not shown it";
    };
    const std::string of_part = place + 1 < places.size()
                                    ? fmt::format("the part {} as {}, and ", verb(outcome.in_part),
                                                  place_phrase(places[place + 1].stay))
                                    : "";
    const std::string of_slot =
        left.successor ? fmt::format("{} {} as {}", left.successor->device_id, verb(outcome.in_slot),
                                     place_phrase(left.stay))
                       : fmt::format("no other part has been seen as {}", place_phrase(left.stay));
    std::string_view conclusion = "It is not yet known whether the fault is the part's or the slot's";
    if (outcome.swap() == Swap::followed_part) {
        conclusion = "The fault followed the part";
    } else if (outcome.swap() == Swap::stayed_with_slot) {
        conclusion = "The fault stayed with the slot";
    } else if (outcome.in_part.value_or(false)) {
        conclusion = "Both the part and the slot have the fault";
    } else if (outcome.in_part && outcome.in_slot) {
        conclusion = "The fault has not come back in either place";
    } else if (outcome.in_slot && place + 1 == places.size()) {
        conclusion = "So far the fault has left with the part";
    }
    return fmt::format("{}: {}{}.", conclusion, of_part, of_slot);
}

std::optional<bool> has_shown(const Finding& fault, std::span<const Snapshot> snapshots,
                              const std::string& device) {
    std::optional<bool> shown;
    for (const Snapshot& snapshot : snapshots) {
        if (const std::optional<bool> shows = shows_fault(fault, snapshot, device)) shown = shows;
        if (fault.outcome != Outcome::ok && shown.value_or(false)) break;
    }
    return shown;
}

std::string place_phrase(const Stay& stay) {
    return (stay.device.empty() ? "a part" : device_phrase(stay.device)) + " of " + stay.node;
}

}  // namespace fleetvet::validator
