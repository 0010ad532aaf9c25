#pragma once

#include <algorithm>
#include <string_view>

namespace fleetvet::inline core {

/// Up to `max_bytes` from the start of `text`, without a part of a character at the end.
[[nodiscard]] inline std::string_view leading_text(std::string_view text, std::size_t max_bytes) {
    std::size_t length = std::min(text.size(), max_bytes);
    while (length > 0 && length < text.size() && (static_cast<unsigned char>(text[length]) & 0xc0U) == 0x80U)
        --length;
    return text.substr(0, length);
}

}  // namespace fleetvet::inline core
