#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/results/record.hpp"

namespace fleetvet::inline core {

/// In a web page, records follow this tag, one to a line.
inline constexpr std::string_view records_element = R"(<pre id="fleetvet-records">)";

/// The record as one line of JSON, with no line ending. Empty fields are left out.
[[nodiscard]] std::string to_json_line(const Record& record);

/// Reads one JSON object. Throws `Error`, naming the key at fault. A record that names no node
/// or benchmark takes the one given here, and is refused if that is empty too.
[[nodiscard]] Record parse_record(std::string_view json, std::string_view default_node = {},
                                  std::string_view default_benchmark = {});

}  // namespace fleetvet::inline core
