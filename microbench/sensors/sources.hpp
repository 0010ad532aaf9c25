#pragma once

// The table of `node-health`'s sources. docs/reference/node-health.md lists their records.

#include <span>
#include <string_view>
#include <vector>

#include "microbench/sensors/source.hpp"

namespace fleetvet::microbench::sensors {

struct Source {
    using Function = std::vector<Record>(const Machine&);
    std::string_view name;
    Function* read;
    std::string_view metric;  ///< One that it always gives. That is `unsupported` where it cannot be read.
    bool is_fast = false;     ///< It runs no tool, and asks no server, BMC or sensor bus.
    bool has_counters = false;
    Duration patience = std::chrono::seconds{10};
};

Source::Function read_memory, read_dimms, read_edac;
Source::Function read_machine_checks, read_throttling;
Source::Function read_links, read_aer;
Source::Function read_hwmon, read_ipmi;
Source::Function read_nvme_states, read_smart_logs;
Source::Function read_disks, read_shared_mounts;
Source::Function read_clock;

/// Takes names of sources, and "all", "fast" or "counters". Throws `Error` for any other.
[[nodiscard]] std::vector<Source> choose_sources(std::span<const std::string> names);

struct SourceReading {
    std::string_view source;
    std::vector<Record> records;
    bool is_silent = false;  ///< It did not answer in time.
};

/// Reads them all at once, and gives each its patience or `limit`, whichever is less. A thread that is stuck
/// is left behind.
[[nodiscard]] std::vector<SourceReading> read_sources(std::span<const Source> sources,
                                                      const std::filesystem::path& root, Duration limit);

/// Their records, and a warning of those that were silent.
[[nodiscard]] std::vector<Record> records_of(const std::vector<SourceReading>& readings);

}  // namespace fleetvet::microbench::sensors
