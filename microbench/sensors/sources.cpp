#include "microbench/sensors/sources.hpp"

#include <algorithm>
#include <array>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::microbench::sensors {
namespace {

constexpr auto source_table = std::to_array<Source>({
    {"memory", read_memory, "memory_size", true},
    {"smbios", read_dimms, "dimms", true},
    {"edac", read_edac, "edac_corrected", true, true},
    {"machine-checks", read_machine_checks, "machine_checks_since_boot", true, true},
    {"throttling", read_throttling, "cpu_throttle_time", true, true},
    {"pcie-links", read_links, "narrow_links", true},
    {"pcie-aer", read_aer, "aer_corrected", true, true},
    {"hwmon", read_hwmon, "hwmon_fan_alarms"},
    // A BMC lists its sensors a few bytes at a time.
    {"ipmi", read_ipmi, "fan_faults", false, false, std::chrono::seconds{30}},
    {"nvme", read_nvme_states, "nvme_dead", true},
    {"nvme-smart", read_smart_logs, "nvme_warnings", false, true},
    {"disks", read_disks, "disk_faults", true},
    {"shared-mounts", read_shared_mounts, "hung_mounts"},
    {"clock", read_clock, "clock_unsynchronized", true},
});

bool is_chosen_by(std::string_view name, const Source& source) {
    return name == source.name || name == "all" || (name == "fast" && source.is_fast) ||
           (name == "counters" && source.has_counters);
}

}  // namespace

std::vector<Source> choose_sources(std::span<const std::string> names) {
    std::vector<std::string> known{"all", "fast", "counters"};
    std::vector<Source> chosen;
    for (const Source& source : source_table) {
        known.emplace_back(source.name);
        if (std::ranges::any_of(names, [&](const std::string& name) { return is_chosen_by(name, source); }))
            chosen.push_back(source);
    }
    for (const std::string& name : names) {
        if (std::ranges::count(known, name) == 0)
            throw Error("there is no source {}; {}", quoted(name), suggest(name, known));
    }
    return chosen;
}

std::vector<SourceReading> read_sources(std::span<const Source> sources, const std::filesystem::path& root,
                                        Duration limit) {
    const Deadline start = std::chrono::steady_clock::now();
    const auto allowed = [&](const Source& source) { return std::min(source.patience, limit); };
    std::vector<std::future<std::vector<Record>>> pending;
    for (const Source& source : sources) {
        // A source that waits for several parts needs time to say which of them was silent.
        const Machine machine{root, start + allowed(source) * 3 / 4};
        pending.push_back(start_detached([read = source.read, machine] { return read(machine); }));
    }
    std::vector<SourceReading> readings;
    for (std::size_t i = 0; const Source& source : sources) {
        SourceReading& reading = readings.emplace_back(SourceReading{source.name});
        auto& result = pending[i++];
        try {
            if (result.wait_until(start + allowed(source)) != std::future_status::ready)
                throw NoAnswer("it does not answer");
            reading.records = result.get();
        } catch (const std::exception& error) {
            // Not a `timeout` or an `error`, which would count where no node of the cohort can read it.
            reading.is_silent = dynamic_cast<const NoAnswer*>(&error) != nullptr;
            reading.records = {unread(std::string(source.metric),
                                      fmt::format("{}: {}", source.name, printable(error.what())))};
        }
    }
    return readings;
}

std::vector<Record> records_of(const std::vector<SourceReading>& readings) {
    std::vector<Record> records;
    std::vector<std::string> silent;
    for (const SourceReading& reading : readings) {
        records.insert(records.end(), reading.records.begin(), reading.records.end());
        if (reading.is_silent) silent.push_back(reading.records[0].detail);
    }
    if (!silent.empty())
        records.push_back(warning("silent_sources", silent, FaultKind::other, Action::run_diagnostics));
    return records;
}

}  // namespace fleetvet::microbench::sensors
