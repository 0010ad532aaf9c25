#pragma once

// Two readings of a part's health, one before the load and one after it.

#include <string>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::health {

[[nodiscard]] inline bool is_count(const Record& record) {
    return record.unit == "count";
}

/// The state afterwards, with each counter's growth in place of its total. A failure of the first reading
/// stands, even if the second missed it or hung, or a reloaded driver forgot it.
[[nodiscard]] std::vector<Record> growth_between(const std::vector<Record>& before, std::vector<Record> after,
                                                 bool (*is_total)(const Record&) = is_count);

/// Puts each failure of `earlier` in place of the record of its device and metric.
void keep_failures(const std::vector<Record>& earlier, std::vector<Record>& records);

/// The record of the same device and metric, or null.
[[nodiscard]] const Record* find_same(const std::vector<Record>& records, const Record& wanted);

/// Turns a measurement into an outcome.
void end_with(Record& record, Outcome outcome, std::string detail);

}  // namespace fleetvet::health
