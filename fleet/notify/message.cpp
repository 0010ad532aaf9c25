#include "fleet/notify/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "fleet/nightly/night_status.hpp"
#include "fleet/notify/wording.hpp"
#include "platform/host.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::fleet {
namespace {

/// Slack splits a text of over 4,000 characters into several messages.
constexpr std::size_t max_text_bytes = 3800;

/// Room for a fault, its hold, two steps and the release.
constexpr std::size_t max_line_bytes = 900;

/// Of the changes that are given in full. nginx takes a body of 1 MiB unless it is told otherwise.
constexpr std::size_t max_changes_bytes = 768 << 10;

using Changes = std::vector<const NewsItem*>;

/// In the order of their first members.
template <typename KeyOf>
std::vector<Changes> grouped(const Changes& changes, KeyOf key_of) {
    std::map<std::invoke_result_t<KeyOf, const NewsItem&>, std::size_t> places;
    std::vector<Changes> groups;
    for (const NewsItem* change : changes) {
        const auto [place, is_new] = places.try_emplace(key_of(*change), groups.size());
        (is_new ? groups.emplace_back() : groups[place->second]).push_back(change);
    }
    return groups;
}

Changes pointers_to(std::span<const NewsItem> changes) {
    Changes pointers;
    for (const NewsItem& change : changes) pointers.push_back(&change);
    return pointers;
}

std::string verb_in(const NewsItem& change) {
    return (change.state == NewsItem::State::standing ? "from before, " : "") + change.verb;
}

std::vector<Changes> by_story(const Changes& changes) {
    return grouped(changes, [](const NewsItem& one) { return std::pair(verb_in(one), one.message); });
}

std::vector<std::string> nodes_in(const Changes& changes) {
    std::set<std::string> nodes;
    for (const NewsItem* change : changes) nodes.insert(change->node);
    nodes.erase("");
    return {nodes.begin(), nodes.end()};
}

std::string line_of(const Changes& story, std::string_view message) {
    const std::vector<std::string> nodes = nodes_in(story);
    return verb_in(*story[0]) + (nodes.empty() ? "" : ' ' + report::brief_hostlist(nodes)) +
           (message.empty() ? "" : ": ") + std::string(message);
}

/// Slack makes mentions and links only of what stands in angle brackets.
std::string slack_escaped(std::string_view text) {
    std::string escaped;
    for (const char c : text)
        escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
    return escaped;
}

/// Each verb gets up to `stories` lines, and one more that names the rest of its nodes.
std::vector<std::string> lines_within(const std::vector<Changes>& verbs, std::size_t stories) {
    std::vector<std::string> lines;
    for (const Changes& verb : verbs) {
        Changes rest;
        std::size_t told = 0;
        for (const Changes& story : by_story(verb)) {
            if (++told > stories) {
                rest.insert(rest.end(), story.begin(), story.end());
                continue;
            }
            const Action action = story[0]->action;
            lines.push_back(line_of(story, shortened(story[0]->message, max_line_bytes)) +
                            (action == Action::none ? "" : fmt::format(". Next: {}", to_string(action))));
        }
        if (!rest.empty())
            lines.push_back(line_of(rest, fmt::format("{} {}; see `fleetvet status` and `fleetvet judge`",
                                                      rest.size(), stories > 0 ? "more" : "in all")));
    }
    return lines;
}

std::string summary_of(const Message& message) {
    std::vector<std::string> footer;
    std::vector<std::string> totals;
    for (const auto& [verdict, count] : message.verdicts) {
        if (count > 0) totals.insert(totals.begin(), fmt::format("{} {}", count, to_string(verdict)));
    }
    if (message.night && !totals.empty())
        footer.push_back(
            fmt::format("{} {} {}.", night_title({.id = *message.night, .is_retest = message.is_retest}),
                        message.has_retests ? "and its retests leave" : "found", join(totals, ", ")));
    if (message.dropped > 0)
        footer.push_back(
            fmt::format("The outbox was full, and dropped {}.", counted(message.dropped, "earlier message")));

    const std::vector<NewsItem> changes = condensed(message.changes);
    const std::vector<Changes> verbs = grouped(pointers_to(changes), verb_in);
    const auto text_of = [&](std::vector<std::string> lines) {
        lines.insert(lines.begin(), title_of(message));
        lines.insert(lines.end(), footer.begin(), footer.end());
        return join(lines, "\n");
    };
    constexpr std::array<std::size_t, 6> stories_to_try{20, 10, 5, 2, 1, 0};
    for (const std::size_t stories : stories_to_try) {
        std::string text = text_of(lines_within(verbs, stories));
        if (slack_escaped(text).size() <= max_text_bytes) return text;
    }
    return text_of({"See `fleetvet status` and `fleetvet judge`."});
}

std::string_view state_word(NewsItem::State state) {
    constexpr std::array names{"new", "standing", "ended", "done"};
    return names.at(static_cast<std::size_t>(state));
}

}  // namespace

std::string title_of(const Message& message) {
    std::vector<std::string> counts;
    std::size_t standing = 0;
    const std::vector<NewsItem> changes = condensed(message.changes);
    for (const Changes& group : grouped(pointers_to(changes), verb_in)) {
        const NewsItem& first = *group[0];
        if (first.state == NewsItem::State::standing) {
            standing += group.size();
        } else if (first.node.empty()) {
            counts.push_back(first.verb + (group.size() > 1 ? fmt::format(" ({})", group.size()) : ""));
        } else {
            counts.push_back(first.verb.ends_with(" on") || first.verb.ends_with(" for")
                                 ? first.verb + ' ' + counted(nodes_in(group).size(), "node")
                                 : counted(nodes_in(group).size(), "node") + ' ' + first.verb);
        }
    }
    if (standing > 0) counts.push_back(fmt::format("{} from before", standing));
    return fmt::format("fleetvet{}: {}", message.fleet.empty() ? "" : " on " + shortened(message.fleet, 100),
                       counts.empty() ? "nothing has changed" : join(counts, ", "));
}

report::JsonText change_json(const NewsItem& change) {
    const auto or_null = [](std::string_view text) {
        return text.empty() ? std::nullopt : std::optional(std::string(text));
    };
    report::JsonText json;
    json.add("kind", change.kind).add("state", state_word(change.state)).add("node", or_null(change.node));
    json.add("subject", or_null(change.subject)).add("message", shortened(change.message));
    return json.add("action", or_null(to_string(change.action))).add("time", change.time);
}

std::string plain_body(const Message& message) {
    std::vector<report::JsonText> changes;
    for (std::size_t size_bytes = 0;
         changes.size() < message.changes.size() && size_bytes < max_changes_bytes;)
        size_bytes += changes.emplace_back(change_json(message.changes[changes.size()])).text().size();
    std::vector<report::JsonText> more;
    for (const Changes& group : grouped(pointers_to(std::span(message.changes).subspan(changes.size())),
                                        [](const NewsItem& one) { return std::pair(one.kind, one.state); })) {
        more.emplace_back()
            .add("kind", group[0]->kind)
            .add("state", state_word(group[0]->state))
            .add("count", group.size())
            .add("nodes", compress_hostlist(nodes_in(group)));
    }
    const std::string summary = summary_of(message);
    report::JsonText json;
    json.add("id", message.id).add("fleet", message.fleet).add("host", platform::host_name());
    json.add("time", message.time).add("night", message.night).add("title", title_of(message));
    json.add("summary", summary).add("text", slack_escaped(summary));
    return json.add("changes", changes).add("more", more).add("dropped", message.dropped).line();
}

std::string slack_body(const std::string& plain) {
    report::JsonText json;
    json.add("text", nlohmann::json::parse(plain).at("text").get<std::string>());
    json.add("mrkdwn", false).add("parse", std::string_view("none")).add("link_names", false);
    return json.add("unfurl_links", false).add("unfurl_media", false).text();
}

std::vector<std::string> change_lines(const std::vector<NewsItem>& changes) {
    std::vector<std::string> lines;
    for (const Changes& story : by_story(pointers_to(changes)))
        lines.push_back(line_of(story, story[0]->message));
    return lines;
}

}  // namespace fleetvet::fleet
