#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace fleetvet::formats {

/// Reads a file as `TextFile` does, but a few megabytes at a time, so that it may be of any length. Each
/// block but the last ends with a line. It stops when `take` returns false. Throws `Error`, or `NotText`.
void read_text_blocks(const std::string& path, const std::function<bool(std::string_view block)>& take);

/// The first few kilobytes of a regular file, likewise, for telling its format.
[[nodiscard]] std::string read_text_start(const std::string& path);

}  // namespace fleetvet::formats
