#pragma once

// The message of a set of changes, as plain JSON and in Slack's form. docs/reference/notify.md describes
// both.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/planning/news.hpp"
#include "report/json.hpp"

namespace fleetvet::fleet {

struct Message {
    std::string id;
    std::string fleet;
    Time time = unknown_time;
    std::optional<std::int64_t> night;        ///< The one that it tells of, without the retests after it.
    std::map<Verdict, std::size_t> verdicts;  ///< Of that night, as its retests have left them.
    bool is_retest = false;                   ///< That night is one itself.
    bool has_retests = false;
    std::vector<NewsItem> changes;
    std::size_t dropped = 0;  ///< Earlier messages for which the outbox had no more room.
};

/// One line: "fleetvet: 2 defective, 2 held".
[[nodiscard]] std::string title_of(const Message& message);

/// However many the changes, its text suits a chat and its size a web server's usual limit.
[[nodiscard]] std::string plain_body(const Message& message);

/// From a `plain_body`.
[[nodiscard]] std::string slack_body(const std::string& plain);

/// "held n[1-2]: REASON". Changes with the same story share a line.
[[nodiscard]] std::vector<std::string> change_lines(const std::vector<NewsItem>& changes);

[[nodiscard]] report::JsonText change_json(const NewsItem& change);

}  // namespace fleetvet::fleet
