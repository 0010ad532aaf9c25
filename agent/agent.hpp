#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/health/monitor.hpp"
#include "agent/health/port_wait.hpp"
#include "agent/inventory/inventory.hpp"
#include "agent/suite/profile.hpp"
#include "agent/suite/suite.hpp"
#include "core/results/record.hpp"

namespace fleetvet::agent {

/// Apart from `node`, an empty text or path stands for the default.
struct AgentSettings {
    std::string node;
    std::string cohort;             ///< By default derived from the inventory.
    std::vector<std::string> only;  ///< See `select_entries`.
    std::filesystem::path dir;      ///< Where storage benchmarks work.
    Profile profile;
    Duration lock_wait{};       ///< How long to wait for another run to leave the node.
    Time start = unknown_time;  ///< No benchmark begins before it.

    /// From the call on. The benchmark that is running then is stopped, and gives no record but its failures;
    /// later ones give none. The watches are still read.
    std::optional<Duration> time_limit;

    std::FILE* progress = stderr;  ///< Null shows none.

    std::filesystem::path root = platform::system_root();
    std::filesystem::path state_folder;
    std::vector<std::filesystem::path> lock_files;
    std::span<const HealthMonitor> monitors = agent::monitors();

    /// The run first waits so long for these to be active, or as `wait_after_boot` says if that is longer.
    ExpectedPorts ports;
    Duration port_wait{};

    /// How many GPUs a scheduler has set aside for this run, where only that keeps jobs off the node. If the
    /// node has more, every benchmark is `busy` and only the watches run.
    std::optional<std::size_t> reserved_gpus;

    /// For work whose results are compared by their digests, as FLEETVET_SEED. By default the day's, in UTC.
    std::optional<std::uint32_t> seed;
};

[[nodiscard]] std::filesystem::path state_folder_of(const AgentSettings& settings);

/// The seed of all the work that belongs to a moment. It has 31 bits, which any program can take.
[[nodiscard]] std::uint32_t seed_of(Time time);

/// Throws `Error` for a name or a folder that cannot be used.
void check_settings(const AgentSettings& settings);

/// Takes the records of one finished benchmark or watch; never none.
using RecordSink = std::function<void(std::vector<Record> records)>;

/// Measures this node under its lock, one benchmark at a time, each in a child process with a deadline.
///
/// Every record gets the node, the cohort, the versions, its benchmark's start as its time, and a
/// `run` that is new for each call and sorts by time. Whatever goes wrong with a benchmark becomes
/// one of its records, and a node that another run holds gives `busy` for each. The watches span
/// the run, unless `only` picks nothing but benchmarks of the host.
///
/// Returns true if a signal cut the run short: what was measured has then been delivered, and later
/// benchmarks have no record. Throws `Error` for bad settings, before anything runs.
[[nodiscard]] bool run_suite(const Suite& suite, const AgentSettings& settings, const RecordSink& deliver);

}  // namespace fleetvet::agent
