#pragma once

// The changes as a person reads them: each fault once, and a node's repair on one line.

#include <set>
#include <string>
#include <vector>

#include "core/planning/news.hpp"

namespace fleetvet::fleet {

/// For text only: an item may stand for several. The reader learns of the defects of `described` elsewhere.
[[nodiscard]] std::vector<NewsItem> condensed(const std::vector<NewsItem>& changes,
                                              std::set<std::string> described = {});

/// Printable, and cut to about `max_bytes`.
[[nodiscard]] std::string shortened(std::string_view text, std::size_t max_bytes = 600);

}  // namespace fleetvet::fleet
