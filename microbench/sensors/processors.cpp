// The CPUs: machine checks, and time lost to heat.

#include <algorithm>
#include <map>
#include <sstream>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/sources.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::sensors {
namespace {

/// The most of any CPU in a row of /proc/interrupts. One event may interrupt many CPUs, so a sum says less.
std::optional<double> most_interrupts(std::string_view table, std::string_view row) {
    const std::size_t start = table.rfind(row);
    if (start == std::string_view::npos) return std::nullopt;
    table.remove_prefix(start + row.size());
    std::istringstream counts{std::string(table.substr(0, table.find('\n')))};
    std::optional<double> most;
    for (std::uint64_t count = 0; counts >> count;)
        most = std::max(most.value_or(0), static_cast<double>(count));
    return most;
}

}  // namespace

std::vector<Record> read_machine_checks(const Machine& machine) {
    const std::string table = platform::read_file(machine.root / "proc/interrupts");
    const auto exceptions = most_interrupts(table, "MCE:");
    if (!exceptions) throw Error("this kernel does not count them");
    std::vector records{total("machine_checks_since_boot", "a CPU", *exceptions),
                        total("machine_checks", "a CPU", *exceptions)};
    if (const auto corrected = most_interrupts(table, "THR:"))
        records.push_back(total("corrected_machine_checks", "a CPU", *corrected));
    return records;
}

std::vector<Record> read_throttling(const Machine& machine) {
    // The count of events is not read: a sound CPU under load has thousands, each a few milliseconds long.
    std::map<double, double> by_socket;
    for (const std::filesystem::path& cpu : entries_like(machine.root / "sys/devices/system/cpu", "cpu*")) {
        for (const char* file : {"package_throttle_total_time_ms", "core_throttle_total_time_ms"}) {
            const auto milliseconds = number_in(cpu / "thermal_throttle" / file);
            if (!milliseconds) break;
            double& most = by_socket[number_in(cpu / "topology/physical_package_id").value_or(0)];
            most = std::max(most, *milliseconds);
        }
    }
    if (by_socket.empty()) throw Error("the kernel does not time it on these CPUs");
    std::vector<Record> records;
    records.reserve(by_socket.size());
    for (const auto& [socket, milliseconds] : by_socket)
        records.push_back(
            total("cpu_throttle_time", fmt::format("socket {}", socket), milliseconds / 1000, "s"));
    return records;
}

}  // namespace fleetvet::microbench::sensors
