#include "core/planning/night.hpp"

#include <array>

namespace fleetvet::inline core {

std::string_view to_string(QuarantineAction::Kind kind) {
    constexpr std::array names{"hold",   "release",     "leave",         "blocked",         "adopt", "forget",
                               "failed", "waive",       "maintenance",   "retire",          "clear", "rename",
                               "repair", "repair-done", "repair-failed", "repair-deferred", "ticket"};
    return names.at(static_cast<std::size_t>(kind));
}

}  // namespace fleetvet::inline core
