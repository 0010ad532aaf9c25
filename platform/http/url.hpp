#pragma once

// A URL may be a secret, in its path, its query, its user or its host. No message here repeats any of it.

#include <string>
#include <string_view>

namespace fleetvet::platform {

/// Views into the text that was parsed.
struct Url {
    std::string_view origin;  ///< All that comes before the path.
    std::string_view host;    ///< Without the user and the port. An IPv6 address keeps its brackets.
    std::string_view path;
    std::string_view query;  ///< With its question mark.

    [[nodiscard]] bool is_loopback() const;
};

/// Throws `Error` for anything but an http or https URL.
[[nodiscard]] Url parse_url(std::string_view text);

/// Escapes all but ASCII letters, digits and the characters of `kept`.
[[nodiscard]] std::string percent_encoded(std::string_view text, std::string_view kept = "_");

/// `text` with each URL cut down to its scheme. For messages that may quote one.
[[nodiscard]] std::string without_urls(std::string_view text);

}  // namespace fleetvet::platform
