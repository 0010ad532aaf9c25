#pragma once

// What has been announced so far. The caller holds a write transaction from a load to its save.

#include <vector>

#include "core/planning/news.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// How far the ledgers have been read, by their ids.
struct NewsMarks {
    std::int64_t action = 0;
    std::int64_t night = 0;         ///< The last finished one.
    std::int64_t failed_night = 0;  ///< The last that is known to have stopped short.
};

[[nodiscard]] NewsMarks news_marks(Store& store);

/// Oldest first. After a rename, two may have one identity.
[[nodiscard]] std::vector<StandingFault> standing_faults(Store& store);

void save_announced(Store& store, const NewsMarks& marks, const std::vector<StandingFault>& faults);

/// Whether this very `Store` has changed anything.
[[nodiscard]] bool has_written(Store& store);

}  // namespace fleetvet::history
