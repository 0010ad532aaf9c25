#pragma once

#include <string_view>

namespace fleetvet::agent {

/// Carries out an encoded request, answering on standard output. Each benchmark's records are spooled before
/// they are sent, so one that ends after the controller has gone is not lost, and is not run again.
/// Returns whether the task is done. Throws `Error` only if the controller cannot be written to.
bool serve_request(std::string_view encoded);

}  // namespace fleetvet::agent
