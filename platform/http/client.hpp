#pragma once

// One HTTP request. libcurl is opened at the first call, so a command that makes none does not pay for
// loading it.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/time.hpp"

namespace fleetvet::platform {

struct HttpRequest {
    std::string url;                  ///< A user and a password in it are sent as basic authentication.
    std::optional<std::string> json;  ///< The body of a POST. Without one the request is a GET.
    std::string bearer_token;
    std::filesystem::path ca_file;  ///< Empty for the system's authorities.
    Duration timeout =
        std::chrono::seconds{30};  ///< For all of it, from the name's look-up to the last byte.

    /// Is given the answer's body piece by piece, unpacked, whatever the status. What it throws ends the
    /// request and reaches the caller. Without it the body is not read.
    std::function<void(std::string_view bytes)> on_body;
};

struct HttpResponse {
    long status = 0;
    Duration retry_after{};  ///< Zero if the server names none.
};

/// Verifies TLS, follows no redirect, and uses the environment's proxy except for loopback. Throws `Error` if
/// no answer comes, with a message that holds nothing of the URL or the token.
[[nodiscard]] HttpResponse send_request(const HttpRequest& request);

}  // namespace fleetvet::platform
