#pragma once

// The messages that wait for their receivers.

#include <vector>

#include "core/planning/news.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

void add_to_outbox(Store& store, const OutboxEntry& entry);

/// Oldest first, and without `body` and `alerts`, which may be large.
[[nodiscard]] std::vector<OutboxEntry> list_outbox(Store& store);

/// Fills those two in. False if the entry has gone.
[[nodiscard]] bool load_content(Store& store, OutboxEntry& entry);

/// Saves its `attempts`, `error` and `is_set_aside`.
void update_in_outbox(Store& store, const OutboxEntry& entry);

void remove_from_outbox(Store& store, const OutboxEntry& entry);

}  // namespace fleetvet::history
