#pragma once

// Emptying the outbox. A message leaves it only once its receiver has taken it, so a kill in between sends
// that message twice.

#include <string>
#include <vector>

#include "fleet/notify/settings.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::fleet {

struct DeliveryResult {
    std::string receiver;
    std::size_t sent = 0;
    std::string error;  ///< The last; empty if nothing failed.
};

enum class SetAside { skip, retry };

/// Sends each receiver its messages, oldest first, and stops at a failure. But it goes on past a message that
/// is refused, and sets that aside once a later one is taken. Alertmanager is told what stands even if no
/// message waits. It begins no delivery after six times the timeout.
[[nodiscard]] std::vector<DeliveryResult> deliver_outbox(history::Store& store,
                                                         const NotifySettings& settings,
                                                         SetAside set_aside = SetAside::skip);

/// Sends each receiver a message that is not stored.
[[nodiscard]] std::vector<DeliveryResult> send_test_message(const NotifySettings& settings);

}  // namespace fleetvet::fleet
