#pragma once

#include <filesystem>

#include "core/planning/scenario.hpp"

namespace fleetvet::formats {

inline constexpr std::size_t max_simulated_nodes = 100'000;
inline constexpr std::size_t max_seeds = 1000;
inline constexpr std::size_t max_first_seed = 60'000;  ///< Seeds have 16 bits.
inline constexpr std::chrono::days longest_simulation{1000};

/// Every key is required, so that the file states every assumption, but for those that
/// docs/how-it-works/simulator.md lists. The scenario is named after the file. Throws `Error` with file and
/// line.
[[nodiscard]] Scenario load_scenario(const std::filesystem::path& path);

}  // namespace fleetvet::formats
