#include "agent/health/port_wait.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/health/rdma_health.hpp"
#include "core/base/text.hpp"
#include "platform/devices/rdma_ports.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::agent {
namespace {

/// The uptime by which any driver has loaded and any link has come up.
constexpr std::chrono::minutes end_of_boot{5};

/// A task of a night has a deadline, of which this must be a small part.
constexpr std::chrono::minutes longest_wait{2};

/// What is still awaited, in words. A card whose driver has yet to load has no record.
std::vector<std::string> awaited_among(const std::vector<Record>& health, const ExpectedPorts& expected) {
    std::set<std::string> awaited = expected.names.value_or(std::set<std::string>());
    std::size_t active = 0;
    for (const Record& record : health) {
        if (record.metric != "link_up") continue;
        if (record.outcome == Outcome::ok) {
            ++active;
            awaited.erase(record.device);
        } else if (!expected.names) {
            awaited.insert(record.device);
        }
    }
    if (expected.names || expected.count == 0) return {awaited.begin(), awaited.end()};
    if (active >= expected.count) return {};
    return {counted(expected.count - active, "more RDMA port")};
}

}  // namespace

Duration wait_after_boot(const std::filesystem::path& root) {
    const auto seconds = platform::number_in(root / "proc/uptime");
    if (!seconds) return {};
    const auto uptime = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(*seconds));
    return std::clamp<Duration>(end_of_boot - uptime, {}, longest_wait);
}

void await_ports(const std::filesystem::path& root, const platform::Variables& environment,
                 const ExpectedPorts& expected, Duration patience,
                 const std::function<void(std::string_view)>& tell) {
    constexpr std::chrono::milliseconds pause{500};
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (bool is_first = true; std::chrono::steady_clock::now() < deadline; is_first = false) {
        std::error_code none;
        const bool has_cards = !std::filesystem::is_empty(root / "sys/class/infiniband", none) && !none;
        const std::vector<std::string> awaited =
            awaited_among(has_cards ? read_rdma_ports(root, environment) : std::vector<Record>(), expected);
        if (awaited.empty()) return;
        if (is_first)
            tell(fmt::format("Waiting up to {} for {} to come up", format_duration(patience),
                             join(awaited, ", ")));
        if (!platform::sleep_unless_interrupted(std::min<Duration>(pause, patience))) return;
    }
}

}  // namespace fleetvet::agent
