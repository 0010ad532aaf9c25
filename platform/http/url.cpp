#include "platform/http/url.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::platform {
namespace {

constexpr std::string_view after_scheme = "://";

}  // namespace

bool Url::is_loopback() const {
    const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
    return (is_address && host.starts_with("127.")) || host == "[::1]" || to_lower(host) == "localhost";
}

Url parse_url(std::string_view text) {
    const std::size_t colon = text.find(after_scheme);
    const std::string scheme = to_lower(text.substr(0, colon));
    if (colon == std::string_view::npos || (scheme != "http" && scheme != "https"))
        throw Error("expected a URL whose scheme is http or https");
    if (printable(text) != text || text.find(' ') != std::string_view::npos)
        throw Error("expected one URL, with no space or line break in it");
    text = text.substr(0, text.find('#'));
    const std::size_t start = colon + after_scheme.size();
    const std::size_t path = std::min(text.find_first_of("/?", start), text.size());
    const std::size_t query = std::min(text.find('?', path), text.size());
    std::string_view host = text.substr(start, path - start);
    host = host.substr(host.rfind('@') + 1);
    host = host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':'));
    if (host.empty()) throw Error("the URL has no host");
    return {text.substr(0, path), host, text.substr(path, query - path), text.substr(query)};
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
    std::string result;
    for (const char c : text) {
        if (is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || kept.find(c) != kept.npos) {
            result += c;
        } else {
            result += fmt::format("%{:02X}", static_cast<unsigned char>(c));
        }
    }
    return result;
}

std::string without_urls(std::string_view text) {
    std::vector<std::string> words = split(text, ' ');
    for (std::string& word : words) {
        const std::size_t colon = word.find(after_scheme);
        if (colon == std::string::npos) continue;
        const std::size_t end = std::max(word.find_last_not_of("'\":;,") + 1, colon + after_scheme.size());
        word = word.substr(0, colon) + "://..." + word.substr(end);
    }
    return join(words, " ");
}

}  // namespace fleetvet::platform
