#pragma once

// Results as a table with one row for each step, which `import` reads back with no options.

#include <string>
#include <string_view>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::formats {

/// A column for each role, then `step`. With its line ending.
[[nodiscard]] std::string csv_header();

/// pandas reads a column of times only if all are spelled alike.
enum class CsvTimes { seconds, microseconds };

/// A record with no values has one row, whose value is empty.
[[nodiscard]] std::string csv_rows(const Record& record, CsvTimes times = CsvTimes::microseconds);

/// A row of any table, of at least one cell, in which each text stays text. With its line ending.
[[nodiscard]] std::string csv_line(std::initializer_list<std::string_view> texts);

/// A text that a spreadsheet would run as a formula is written behind an apostrophe. This takes it off.
[[nodiscard]] std::string_view unguard_cell(std::string_view cell);

/// A list in a cell is "a;b" and versions are "a=1;b=2", with a backslash before a literal `;`, `=` or `\`.
[[nodiscard]] std::vector<std::string> unpack_list(std::string_view cell);
[[nodiscard]] Versions unpack_versions(std::string_view cell);

}  // namespace fleetvet::formats
