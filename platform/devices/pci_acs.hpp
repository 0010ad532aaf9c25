#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace fleetvet::platform {

/// Whether the bridges above a PCI device send its peer-to-peer traffic through the CPU, by Access Control
/// Services: "off", or as in "on at 2 of 3 bridges". `device` is its folder in sysfs. Nothing if it has no
/// bridge, or if one cannot be read, which takes CAP_SYS_ADMIN. It reads hardware, so it is for workers.
[[nodiscard]] std::optional<std::string> acs_above(const std::filesystem::path& device);

}  // namespace fleetvet::platform
