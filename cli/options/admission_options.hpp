#pragma once

// What `check` and `watch` have in common.

#include <string>

#include "cli/command.hpp"
#include "fleet/admission/admission.hpp"

namespace fleetvet::cli {

inline constexpr const char* default_policy = "/etc/fleetvet/policy.json";

/// The option's file, or else the config's, or else the default if that exists. Empty if there is none.
[[nodiscard]] std::string policy_path(const Config& config, const std::string& option);

/// A suspect stays in service, but not if some of it went unmeasured.
[[nodiscard]] ExitStatus status_of(const fleet::Admission& admission, bool admits_inconclusive);

}  // namespace fleetvet::cli
