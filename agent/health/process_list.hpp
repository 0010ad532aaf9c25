#pragma once

#include <filesystem>
#include <string_view>

namespace fleetvet::agent {

/// Whether /proc under `root` shows a process of that program.
[[nodiscard]] bool has_process(const std::filesystem::path& root, std::string_view program);

}  // namespace fleetvet::agent
