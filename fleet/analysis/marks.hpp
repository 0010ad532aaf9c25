#pragma once

// Which parts are marked. Marks are worked out from the stored results and what people have said, so they
// hold for any moment of the past too.

#include <vector>

#include "history/results/parts.hpp"
#include "validator/evidence/evidence.hpp"

namespace fleetvet::fleet {

/// One fall off the bus, however long it stood and however many readings saw it.
struct Fall {
    /// For each GPU that fell, the last result that shows it.
    std::vector<Record> gpus;
    Time onset = unknown_time;
    bool is_of_node = false;  ///< Several GPUs fell together.
};

/// The falls among `faults`, which are oldest first. A GPU falls anew only once it has been seen to be back.
[[nodiscard]] std::vector<Fall> falls_in(const std::vector<history::StoredFault>& faults,
                                         history::PartIndex& index);

/// A part is in one place at a time, so an id that many have at once is no part's name.
[[nodiscard]] bool names_one_part(const std::string& device_id, history::PartIndex& index,
                                  const SuitesInForce& suites);

/// The marks that stand at the moment of `rules`.
[[nodiscard]] std::vector<PartMark> find_marks(history::Store& store, const validator::EvidenceRules& rules,
                                               Time until);

}  // namespace fleetvet::fleet
