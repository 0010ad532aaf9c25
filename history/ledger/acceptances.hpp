#pragma once

// The ledger of `accept`, from which a killed one resumes. Its rounds are nights; see nights.hpp.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/planning/night.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

struct AcceptanceRow {
    std::int64_t id = 0;
    std::string signature;  ///< Equal for those that were asked for the same work.
    std::string spec;       ///< Equal for the same limits.
    Time started = unknown_time;
    Time last_active = unknown_time;
    Time finished = unknown_time;
    Duration elapsed{};                ///< For how long a controller has been measuring.
    std::int64_t snapshot_before = 0;  ///< The sequence of the last one that was stored before it began.
    std::int64_t snapshot_read = 0;    ///< Of the last one that a finished round has seen.
};

/// The newest that has this signature.
[[nodiscard]] std::optional<AcceptanceRow> last_acceptance(Store& store, const std::string& signature);

/// Adds it and sets its id, or updates it if it has one.
void save_acceptance(Store& store, AcceptanceRow& acceptance);

/// Call it before the nodes are measured. Those that it has already stay as they are.
void add_accepted_nodes(Store& store, std::int64_t acceptance, const std::vector<std::string>& nodes);

[[nodiscard]] Night begin_round(Store& store, std::int64_t acceptance, Time now, std::size_t nodes);

/// What a node has been through.
struct Exposure {
    Duration load{};  ///< How long its benchmarks have run.
    std::size_t scans = 0;
    std::size_t reboots = 0;  ///< Only `note_boot` adds to them.
};

void add_exposure(Store& store, std::int64_t acceptance, const std::string& node, Exposure more);

/// Counts a reboot if the node last ran a benchmark in another boot.
void note_boot(Store& store, std::int64_t acceptance, const std::string& node, const std::string& boot);

[[nodiscard]] std::map<std::string, Exposure> exposures(Store& store, std::int64_t acceptance);

struct EarlierFailure {
    std::int64_t acceptance = 0;
    std::string device_id;
    std::string message;
};

/// By node, the hard failures in the acceptances before this one: the first of each part.
[[nodiscard]] std::map<std::string, std::vector<EarlierFailure>> earlier_failures(Store& store,
                                                                                  std::int64_t acceptance);

struct BurnIn {
    Time ended = unknown_time;  ///< With its last round so far.
    std::size_t rounds = 0;
    std::size_t defective = 0;  ///< Rounds that found the node so.
};

/// Those that the node has been through, oldest first.
[[nodiscard]] std::vector<BurnIn> burn_ins_of(Store& store, const std::string& node);

/// The nodes that an acceptance brought into the store, and that no night has measured. None in a store that
/// has had no night, and so has no fleet to join.
[[nodiscard]] std::set<std::string> nodes_not_joined(Store& store);

}  // namespace fleetvet::history
