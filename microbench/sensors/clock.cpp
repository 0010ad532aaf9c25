#include "microbench/sensors/clock.hpp"

#include <sys/timex.h>

#include <algorithm>
#include <array>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/sources.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::sensors {

Record clock_record(Duration max_error, const std::filesystem::path& root) {
    // Where the kernel's bound stops growing. Its flag STA_UNSYNC is no guide: chrony leaves that set unless
    // it is also to keep the hardware clock.
    constexpr std::chrono::seconds unsynchronized{16};
    constexpr double settling_seconds = 900;
    constexpr std::array signs_of_daemon{"etc/chrony.conf", "etc/chrony/chrony.conf", "etc/ntp.conf",
                                         "etc/ntpsec/ntp.conf", "run/systemd/timesync"};
    const std::string uptime = platform::read_attribute(root / "proc/uptime").value_or("");
    const bool is_settling = parse_number(uptime.substr(0, uptime.find(' '))).value_or(0) < settling_seconds;
    std::vector<std::string> troubles;
    if (max_error >= unsynchronized && !is_settling) {
        const auto* const sign = std::ranges::find_if(signs_of_daemon, [&](const char* file) {
            std::error_code hidden;
            return std::filesystem::exists(root / file, hidden);
        });
        if (sign == signs_of_daemon.end())
            throw Error("it is not synchronized, and no time service is seen to be set up");
        troubles.emplace_back("a time service is set up, but the clock is not synchronized");
    }
    return warning("clock_unsynchronized", troubles, FaultKind::setup, Action::fix_setting);
}

std::vector<Record> read_clock(const Machine& machine) {
    if (!machine.is_live()) throw Error("{} is not a running system", quoted(machine.root.native()));
    timex state{};
    if (::adjtimex(&state) < 0) throw Error("the kernel does not tell: {}", platform::last_system_error());
    return {clock_record(std::chrono::microseconds{state.maxerror}, machine.root)};
}

}  // namespace fleetvet::microbench::sensors
