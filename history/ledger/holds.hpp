#pragma once

// Who is held, and the audit log of quarantine.

#include <map>
#include <string>
#include <vector>

#include "core/planning/night.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

[[nodiscard]] std::map<std::string, Hold> current_holds(Store& store);

/// Appends to the audit log and, in the same step, adds the hold or removes it as the action's kind says.
void record_action(Store& store, const QuarantineAction& action);

/// A hold that a clock dated ahead could not be followed by any retest, so it is dated `now` instead.
void redate_future_holds(Store& store, Time now);

/// An *intent* is a hold or a release that the engine is about to be asked for. A node has at most one.
void add_intent(Store& store, const QuarantineAction& action);
[[nodiscard]] std::vector<QuarantineAction> open_intents(Store& store);

/// Removes the node's intent and records `outcome`, in one step.
void settle_intent(Store& store, const QuarantineAction& outcome);

/// Oldest first.
[[nodiscard]] std::vector<QuarantineAction> audit_log(Store& store, Time since = unknown_time);

/// For a reader that keeps its place, whatever the clock does: the actions after one that was once the last.
[[nodiscard]] std::int64_t last_action_id(Store& store);
[[nodiscard]] std::vector<QuarantineAction> audit_log_after(Store& store, std::int64_t id);

/// Each node's last action up to that one.
[[nodiscard]] std::vector<QuarantineAction> last_actions(Store& store, std::int64_t id);

}  // namespace fleetvet::history
