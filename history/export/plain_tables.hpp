#pragma once

// The store's content as plain SQLite tables, for other programs to query. docs/reference/import.md lists
// them.

#include <functional>
#include <string_view>

#include "core/results/result_filter.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// Calls its argument with each record.
using RecordSource = std::function<void(const std::function<void(const Record&)>&)>;

/// Gives `write` the bytes of a database, which has a row of `results` for each of `records`, and the rows of
/// the ledger that `filter` lets through. It is built in the folder for temporary files.
void write_plain_tables(Store& store, const ResultFilter& filter, const RecordSource& records,
                        const std::function<void(std::string_view)>& write);

}  // namespace fleetvet::history
