#pragma once

// How a difference in configuration counts. docs/how-it-works/drift.md says how one is found.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::inline core {

/// The `benchmark` of a finding of drift, whose `metric` is the setting. A waiver of a setting has this
/// name too, with "/SETTING" after it unless it is of all.
inline constexpr std::string_view drift_benchmark = "node-settings";

/// The pattern of the settings that a waiver's `benchmark` stands for. Empty for a waiver of a slowness.
[[nodiscard]] std::string_view waived_setting(std::string_view benchmark);

/// Whether `pattern` names the setting. "cmdline:iommu" also answers to "cmdline" and to "iommu".
[[nodiscard]] bool names_setting(std::string_view pattern, std::string_view setting);

/// What a cohort agrees on, for a node that judges itself.
struct Consensus {
    std::string cohort;
    std::string setting;    ///< "cmdline:*" stands for every argument that has no entry.
    std::string device;     ///< Empty for the node as a whole.
    std::string benchmark;  ///< Empty unless each benchmark brings its own version.

    /// The usual one first, and then those of a roll-out. None if the cohort does not agree.
    std::vector<std::string> values;
    std::size_t agree = 0;  ///< The nodes that have the first.
    std::size_t nodes = 0;  ///< Those that report the setting.
};

}  // namespace fleetvet::inline core
