#pragma once

// Alertmanager's form. It keeps state, not messages: an alert fires until its `endsAt`, and is forgotten at a
// restart. So every request repeats all that stands at that moment, and a stored message adds only what does
// not: the faults that ended, and the actions. In whatever order messages arrive, no alert is left wrong.

#include <string>
#include <vector>

#include "fleet/notify/fault_tracker.hpp"

namespace fleetvet::fleet {

/// The labels that tell this fleet's alerts from another's. An empty one is left out.
struct AlertSource {
    std::string store;
    std::string fleet;
};

/// What the outbox keeps of `news`.
[[nodiscard]] std::string passing_alerts(const News& news, const AlertSource& source);

/// The requests for /api/v2/alerts: as few as keep each within a web server's usual limit, and none if there
/// is no alert. `passing` may be empty.
[[nodiscard]] std::vector<std::string> alert_bodies(const std::string& passing,
                                                    const std::vector<StandingFault>& standing,
                                                    const AlertSource& source, Time now);

}  // namespace fleetvet::fleet
