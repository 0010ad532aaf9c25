#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "agent/inventory/inventory.hpp"
#include "platform/process.hpp"

namespace fleetvet::agent {

/// How a site runs its GPU jobs, so that benchmarks run the same way. docs/reference/suites.md gives the
/// file's format.
struct Profile {
    std::string name;  ///< Empty for none.
    std::string description;
    platform::Variables environment;  ///< For variables that are not set already.
    std::map<std::size_t, std::vector<std::size_t>> device_orders;  ///< By tensor-parallel degree.
    std::size_t tensor_parallel = 0;  ///< The degree in whose order the benchmarks run; 0 for none.
};

/// Reads a shipped profile by name, or any by path; an empty name gives none. Throws `Error` with file and
/// line.
[[nodiscard]] Profile load_profile(const std::string& name_or_path);

/// The settings that the platform made: our environment, and under it NCCL's own files, which a
/// variable added by us would override.
[[nodiscard]] platform::Variables platform_settings(const std::filesystem::path& root);

/// What to add to `platform`. Whatever that sets is kept, even
/// if it is empty. A device order is left out where it would hide a GPU of the node.
[[nodiscard]] platform::Variables profile_additions(const Profile& profile,
                                                    const platform::Variables& platform,
                                                    const Inventory& inventory);

/// The settings in force that can change a GPU result, as "env:NAME", to be kept with the versions.
[[nodiscard]] Versions recorded_settings(const Profile& profile, const platform::Variables& platform,
                                         const Inventory& inventory);

}  // namespace fleetvet::agent
