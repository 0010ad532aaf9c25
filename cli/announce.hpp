#pragma once

// How commands tell the site's receivers. Nothing here throws, or has a say in an exit status.

#include <string>
#include <vector>

#include "cli/session.hpp"
#include "fleet/notify/collect.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {

struct Announced {
    std::vector<NewsItem> changes;
    std::vector<std::string> warnings;
    bool is_known = true;  ///< False if the changes could not be collected.
};

/// Collects the news, and delivers if there is some. The controller also retries what waits.
[[nodiscard]] Announced announce(const Session& session, history::Store& store,
                                 const fleet::Collector& collector);

/// For a command that is no night. It does nothing without a receiver, or in a store that it may not write,
/// and warns on standard error.
void announce_aside(const Session& session, history::Store& store, const fleet::Collector& collector);

/// After any command, whatever became of it: the actions that it has logged are told.
void announce_own_actions(Session& session);

/// A line for each receiver that has messages waiting.
[[nodiscard]] std::string format_outbox(const std::vector<OutboxEntry>& outbox);
[[nodiscard]] std::vector<report::JsonText> outbox_json(const std::vector<OutboxEntry>& outbox);

}  // namespace fleetvet::cli
