#include "cli/announce.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "fleet/notify/delivery.hpp"
#include "history/notify/announced.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::cli {

Announced announce(const Session& session, history::Store& store, const fleet::Collector& collector) {
    const fleet::NotifySettings& settings = session.config().notify;
    Announced announced{.is_known = false};
    try {
        fleet::Collected collected = collect_news(store, settings, collector);
        announced = {std::move(collected.changes)};
        if (!collected.is_queued && collector.role != fleet::Collector::Role::controller) return announced;
        for (const fleet::DeliveryResult& one : deliver_outbox(store, settings)) {
            if (one.error.empty()) continue;
            announced.warnings.push_back(
                fmt::format("the {} was not notified: {}. The next night or `fleetvet notify` tries again",
                            one.receiver, one.error));
        }
    } catch (const std::exception& error) {
        announced.warnings.push_back(fmt::format("what is new was not announced: {}", error.what()));
    }
    return announced;
}

void announce_aside(const Session& session, history::Store& store, const fleet::Collector& collector) {
    if (session.config().notify.receivers().empty() || ::access(store.path().c_str(), W_OK) != 0) return;
    for (const std::string& warning : announce(session, store, collector).warnings) print_warning(warning);
}

void announce_own_actions(Session& session) {
    if (history::Store* store = session.opened_store(); store != nullptr && has_written(*store))
        announce_aside(session, *store, {fleet::Collector::Role::actor});
}

std::string format_outbox(const std::vector<OutboxEntry>& outbox) {
    std::map<std::pair<std::string, bool>, std::vector<const OutboxEntry*>> groups;
    for (const OutboxEntry& entry : outbox) groups[{entry.receiver, entry.is_set_aside}].push_back(&entry);
    std::string text;
    for (const auto& [group, entries] : groups) {
        const OutboxEntry& oldest = *entries[0];
        text += report::paragraph(
            fmt::format("Undelivered: {} to the {}, since {}{}{}. {}.", counted(entries.size(), "message"),
                        oldest.receiver, format_time(std::chrono::floor<std::chrono::seconds>(oldest.time)),
                        oldest.error.empty() ? "" : ": ", oldest.error,
                        oldest.is_set_aside
                            ? "It has taken later ones, so only `fleetvet notify --flush` tries again"
                            : "The next night or `fleetvet notify` tries again"),
            0);
    }
    return text;
}

std::vector<report::JsonText> outbox_json(const std::vector<OutboxEntry>& outbox) {
    std::vector<report::JsonText> objects;
    for (const OutboxEntry& entry : outbox) {
        objects.emplace_back()
            .add("receiver", entry.receiver)
            .add("time", entry.time)
            .add("title", entry.title)
            .add("attempts", entry.attempts)
            .add("error", entry.error)
            .add("set_aside", entry.is_set_aside);
    }
    return objects;
}

}  // namespace fleetvet::cli
