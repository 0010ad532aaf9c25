#pragma once

// The ledger of the fleet job, from which a killed controller resumes.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/planning/night.hpp"
#include "core/verdicts/verdict.hpp"
#include "history/ledger/findings.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// 12 hexadecimal digits, drawn when the store was made.
[[nodiscard]] std::string store_id(Store& store);

/// The file that a controller keeps locked while it runs.
[[nodiscard]] std::filesystem::path controller_lock_file(const Store& store);

/// Every node that has results, with the cohort of its newest.
[[nodiscard]] std::map<std::string, std::string> known_nodes(Store& store);

/// The rounds of an acceptance are kept as nights, but none is the last night in any of these senses.
[[nodiscard]] std::optional<Night> last_night(Store& store);
[[nodiscard]] std::optional<Night> last_finished_night(Store& store);

/// Oldest first.
[[nodiscard]] std::vector<Night> nights_after(Store& store, std::int64_t id);

/// The last that was no retest.
enum class Nights { any, finished };
[[nodiscard]] std::optional<Night> last_fleet_night(Store& store, Nights which);

/// It is a retest if its `nodes` are at most half of the fleet's last night's, and at most three or a tenth.
[[nodiscard]] Night begin_night(Store& store, const std::string& signature, Time now, std::size_t nodes = 0);

/// Makes it one whatever its size.
void mark_as_retest(Store& store, std::int64_t night);

/// Keeps the night's verdicts and findings, and marks it finished.
void finish_night(Store& store, std::int64_t night, const Judgement& judgement, Time now);

/// The last night, unless the store has changed since it finished.
[[nodiscard]] std::optional<Night> current_night(Store& store);

/// Oldest first. Only the last can be unfinished.
[[nodiscard]] std::vector<Night> rounds_of(Store& store, std::int64_t acceptance);

/// Whether both nodes finished a task in the same night.
[[nodiscard]] bool shared_a_night(Store& store, const std::string& a, const std::string& b);

/// Adds the task and sets its id, or updates it if it has one.
void save_task(Store& store, std::int64_t night, Task& task);

/// Oldest first.
[[nodiscard]] std::vector<Task> tasks_of_night(Store& store, std::int64_t night);

/// The name by which a node's spool knows a task. Stores restored from one backup give different ones.
[[nodiscard]] std::string task_name(const Night& night, std::int64_t task);

/// The name of the node's newest task that is done, on any night; empty if there is none.
[[nodiscard]] std::string last_done_task(Store& store, const std::string& node);

}  // namespace fleetvet::history
