#include "core/planning/night.hpp"

#include <algorithm>
#include <array>

namespace fleetvet::inline core {

std::vector<std::string> Task::remaining() const {
    std::vector<std::string> names = benchmarks;
    std::erase_if(names, [&](const std::string& name) { return std::ranges::count(measured, name) > 0; });
    return names;
}

std::string_view to_string(QuarantineAction::Kind kind) {
    constexpr std::array names{"hold",   "release",     "leave",         "blocked",         "adopt", "forget",
                               "failed", "waive",       "maintenance",   "retire",          "clear", "rename",
                               "repair", "repair-done", "repair-failed", "repair-deferred", "ticket"};
    return names.at(static_cast<std::size_t>(kind));
}

}  // namespace fleetvet::inline core
