#pragma once

// Reading the news from the stored nights and the audit log, and putting its message into the outbox. Both
// are one transaction, so no kill loses a change or has it collected twice.

#include <optional>
#include <string>
#include <vector>

#include "core/planning/news.hpp"
#include "fleet/notify/settings.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::fleet {

/// Of each receiver. Beyond it the oldest message is dropped, and the newest says so.
inline constexpr std::size_t outbox_capacity = 100;

/// Who collects, and what it knows that the store does not.
struct Collector {
    enum class Role {
        bystander,   ///< While a night runs, it leaves everything to that night's message.
        actor,       ///< It may have acted itself, which is told at once.
        controller,  ///< It holds the controller's lock, so an unfinished night is not running.
    };

    Role role = Role::bystander;
    std::string failure_cause;  ///< Of its own night, in one word; empty if that has not failed.
    std::string failure;
    std::optional<std::string> engine_error;  ///< Empty if the engine answered; nothing if none was asked.
};

struct Collected {
    std::vector<NewsItem> changes;
    bool is_queued = false;
};

/// With no receiver it only remembers, so that the next summary knows what is new.
[[nodiscard]] Collected collect_news(history::Store& store, const NotifySettings& settings,
                                     const Collector& collector);

}  // namespace fleetvet::fleet
