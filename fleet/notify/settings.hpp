#pragma once

// What a site can set about notifications; docs/reference/notify.md gives the keys.

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/time.hpp"

namespace fleetvet::fleet {

/// A file is read only when a message is sent, so one config serves machines that lack it.
struct Secret {
    std::string value;
    std::filesystem::path file;
    std::string variable;  ///< The one that `value` came from, or should have.

    [[nodiscard]] bool is_given() const { return !value.empty() || !file.empty() || !variable.empty(); }
};

enum class WebhookFormat { automatic, json, slack, alertmanager };

struct NotifySettings {
    Secret webhook;
    Secret token;
    WebhookFormat format = WebhookFormat::automatic;
    std::filesystem::path ca_file;
    std::vector<std::string> command;
    std::string name;  ///< Of the fleet, for a receiver that hears from several.
    bool every_night = false;
    Duration timeout = std::chrono::seconds{10};  ///< Of one delivery.

    /// Those of "webhook" and "command" that are set up.
    [[nodiscard]] std::vector<std::string> receivers() const {
        std::vector<std::string> names;
        if (webhook.is_given()) names.emplace_back("webhook");
        if (!command.empty()) names.emplace_back("command");
        return names;
    }
};

}  // namespace fleetvet::fleet
