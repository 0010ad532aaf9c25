#include "fleet/notify/delivery.hpp"

#include <fmt/core.h>

#include "fleet/notify/hand_over.hpp"
#include "fleet/notify/message.hpp"
#include "history/ledger/nights.hpp"
#include "history/notify/announced.hpp"
#include "history/notify/outbox.hpp"
#include "platform/file_lock.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet {
namespace {

/// A long backlog for a slow receiver must not keep a command from ending.
constexpr int timeouts_per_receiver = 6;

DeliveryResult deliver_to(const std::string& receiver, history::Store& store, const NotifySettings& settings,
                          SetAside set_aside) {
    const auto deadline = std::chrono::steady_clock::now() + timeouts_per_receiver * settings.timeout;
    const AlertSource source{store_id(store), settings.name};
    std::vector<OutboxEntry> waiting = list_outbox(store);
    std::erase_if(waiting, [&](const OutboxEntry& entry) {
        return entry.receiver != receiver || (entry.is_set_aside && set_aside == SetAside::skip);
    });
    // Read after the outbox, so that it is no older than any of those messages.
    const std::vector<StandingFault> standing = standing_faults(store);
    DeliveryResult delivery{receiver};
    if (waiting.empty() && receiver == "webhook" && !standing.empty()) {
        if (const auto failure = hand_over({.receiver = receiver}, settings, standing, source))
            delivery.error = failure->error;
    }
    std::vector<OutboxEntry> refused;
    for (OutboxEntry& listed : waiting) {
        if (std::chrono::steady_clock::now() > deadline) {
            delivery.error = "it is too slow for all the messages that wait";
            break;
        }
        OutboxEntry entry = listed;
        if (!load_content(store, entry)) continue;
        if (const auto failure = hand_over(entry, settings, standing, source)) {
            ++listed.attempts;
            listed.error = delivery.error = failure->error;
            update_in_outbox(store, listed);
            if (!failure->is_refusal) break;
            refused.push_back(listed);
            continue;
        }
        remove_from_outbox(store, entry);
        if (entry.body.empty()) continue;  // it may have taken no request
        ++delivery.sent;
        for (OutboxEntry& earlier : std::exchange(refused, {})) {
            earlier.is_set_aside = true;
            update_in_outbox(store, earlier);
        }
    }
    return delivery;
}

}  // namespace

std::vector<DeliveryResult> deliver_outbox(history::Store& store, const NotifySettings& settings,
                                           SetAside set_aside) {
    std::vector<DeliveryResult> deliveries;
    if (settings.receivers().empty()) return deliveries;
    const std::string file = std::filesystem::canonical(store.path()).string() + ".notify.lock";
    const auto only_sender = platform::FileLock::take({file}, 2 * settings.timeout);
    for (const std::string& receiver : settings.receivers()) {
        deliveries.push_back(only_sender ? deliver_to(receiver, store, settings, set_aside)
                                         : DeliveryResult{receiver, 0, "another command is still sending"});
    }
    return deliveries;
}

std::vector<DeliveryResult> send_test_message(const NotifySettings& settings) {
    const Time now = platform::current_time();
    const NewsItem test{.kind = "test",
                        .state = NewsItem::State::done,
                        .verb = "a test",
                        .message = "messages from " + platform::host_name() + " arrive here",
                        .time = now};
    const Message message{.id = fmt::format("test-{:x}", now.time_since_epoch().count()),
                          .fleet = settings.name,
                          .time = now,
                          .changes = {test}};
    const AlertSource source{"", settings.name};
    std::vector<DeliveryResult> deliveries;
    for (const std::string& receiver : settings.receivers()) {
        const auto failure = hand_over({.receiver = receiver,
                                        .title = title_of(message),
                                        .body = plain_body(message),
                                        .alerts = passing_alerts({.changes = {test}}, source)},
                                       settings, {}, source);
        deliveries.push_back({receiver, failure ? 0U : 1U, failure ? failure->error : ""});
    }
    return deliveries;
}

}  // namespace fleetvet::fleet
