#include "fleet/launchers/hold_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/text.hpp"

namespace fleetvet::fleet {

std::optional<std::string> QuarantineLimits::refusal(std::size_t wanted, std::size_t today, std::size_t held,
                                                     std::size_t fleet_size) const {
    if (today + wanted > max_holds)
        return fmt::format("{} in 24 hours would pass the limit of {}", counted(today + wanted, "hold"),
                           max_holds);
    const auto most = std::max<std::size_t>(
        1, static_cast<std::size_t>(max_share * static_cast<double>(fleet_size) + 1e-9));
    if (held + wanted <= most) return std::nullopt;
    return fmt::format("{} of {} held would pass the limit of {:g}%", held + wanted,
                       counted(fleet_size, "node"), 100 * max_share);
}

std::string_view to_string(HoldAdvice advice) {
    constexpr std::array<std::string_view, 4> names{"no", "announce", "unless-shared", "now"};
    return names.at(static_cast<std::size_t>(advice));
}

}  // namespace fleetvet::fleet
