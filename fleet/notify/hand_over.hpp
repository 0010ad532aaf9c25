#pragma once

// Handing one message to the webhook or to the command.

#include <optional>
#include <string>
#include <vector>

#include "core/planning/news.hpp"
#include "fleet/notify/alerts.hpp"
#include "fleet/notify/settings.hpp"

namespace fleetvet::fleet {

/// Reads its file, if it has one. Throws `Error` if it is given but empty.
[[nodiscard]] std::string secret_text(const Secret& secret);

struct DeliveryFailure {
    std::string error;        ///< It holds nothing of the URL or the token.
    bool is_refusal = false;  ///< The receiver has turned this message down, and may take another.
};

/// Where a webhook's requests go, and in which form. The form is taken from the URL only for Slack's own
/// hosts and for Alertmanager's own path. Throws `Error` if the URL cannot be had, or is none.
struct WebhookTarget {
    std::string url;
    WebhookFormat format = WebhookFormat::json;
};
[[nodiscard]] WebhookTarget webhook_target(const NotifySettings& settings);

/// Sends `entry` to its receiver; and to Alertmanager, all that is `standing` with it.
[[nodiscard]] std::optional<DeliveryFailure> hand_over(const OutboxEntry& entry,
                                                       const NotifySettings& settings,
                                                       const std::vector<StandingFault>& standing,
                                                       const AlertSource& source);

}  // namespace fleetvet::fleet
