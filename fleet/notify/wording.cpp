#include "fleet/notify/wording.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "core/planning/night.hpp"

namespace fleetvet::fleet {
namespace {

/// Of each part of a line, so that a long error leaves room for how it all ended.
constexpr std::size_t max_clause_bytes = 240;

using ItemsOfNode = std::vector<NewsItem*>;

bool is_repair_step(const NewsItem* item) {
    return item->kind.starts_with("repair") || item->kind == "ticket";
}

bool is_defect_end(const NewsItem* item) {
    return item->kind == "defect" && item->state == NewsItem::State::ended;
}

bool is_hold_for_fault(const NewsItem& item) {
    return item.kind == "hold" && !(std::string(hold_prefix) + item.message).starts_with(manual_hold_prefix);
}

/// "reset-gpu of gpu1 (GPU-5f1c, serial 7) is done: why" without what is in brackets before the colon.
std::string without_part_ids(std::string step) {
    for (std::size_t open = step.find(" ("); open < step.find(": "); open = step.find(" (")) {
        const std::size_t close = step.find(')', open);
        if (close == std::string::npos) break;
        step.erase(open, close + 1 - open);
    }
    return step;
}

/// Empty if a later step says as much: a step's end implies its beginning, and a ticket lists what was tried.
std::string clause_of(const NewsItem& item, std::span<NewsItem* const> later) {
    if (item.kind == "defect") return item.message;
    if (item.kind == "hold") return item.message.empty() ? item.verb : item.verb + " for: " + item.message;
    if (item.kind == "release") return item.verb + ": " + item.message;
    if (item.kind == "ticket") return item.message;
    if (item.kind == "repair")
        return std::ranges::any_of(later, is_repair_step) ? ""
                                                          : without_part_ids(item.message) + " has begun";
    if (item.kind == "repair-done" && std::ranges::count(later, "ticket", &NewsItem::kind) > 0) return "";
    return without_part_ids(item.message);
}

/// The last item tells of them all, and the others lose their verbs.
void join_items(const ItemsOfNode& items) {
    std::vector<std::string> clauses;
    for (std::size_t i = 0; i < items.size(); ++i) {
        const std::string clause = clause_of(*items[i], std::span(items).subspan(i + 1));
        if (!clause.empty()) clauses.push_back(shortened(clause, max_clause_bytes));
        if (i + 1 < items.size()) items[i]->verb.clear();
    }
    items.back()->message = join(clauses, "; ");
}

void condense_node(ItemsOfNode items) {
    const auto ended = std::ranges::find_if(items, is_defect_end);
    NewsItem* last_action = nullptr;
    for (NewsItem* item : items) last_action = item->state == NewsItem::State::done ? item : last_action;
    const bool is_back = ended != items.end() && last_action != nullptr && last_action->kind == "release";
    if (is_back) (*ended)->verb.clear();
    if (std::ranges::none_of(items, is_repair_step)) return;

    // The advice is out of date once it has been taken.
    if (std::ranges::count(items, "repair", &NewsItem::kind) > 0) {
        for (NewsItem* item : items) item->action = Action::none;
    }
    std::erase_if(items, [&](const NewsItem* item) {
        const bool leads_to_it = (item->kind == "defect" && item->state == NewsItem::State::began) ||
                                 (item->kind == "hold" && item->state == NewsItem::State::done);
        const bool is_of_repair = is_repair_step(item) || (is_back && (leads_to_it || item == last_action));
        return !is_of_repair;
    });
    join_items(items);
    if (is_back) last_action->verb = "repaired";
}

}  // namespace

std::vector<NewsItem> condensed(const std::vector<NewsItem>& changes, std::set<std::string> described) {
    std::vector<NewsItem> items = changes;
    std::map<std::string, ItemsOfNode> nodes;
    for (NewsItem& item : items) {
        if (item.kind == "defect" && !is_defect_end(&item)) described.insert(item.node);
        nodes[item.node].push_back(&item);
    }
    for (NewsItem& item : items) {
        if (is_hold_for_fault(item) && described.contains(item.node)) item.message.clear();
    }
    for (auto& [node, own] : nodes) condense_node(std::move(own));
    std::erase_if(items, [](const NewsItem& item) { return item.verb.empty(); });
    return items;
}

std::string shortened(std::string_view text, std::size_t max_bytes) {
    std::string whole = printable(text);
    if (whole.size() <= max_bytes) return whole;
    return std::string(leading_text(whole, max_bytes)) + "...";
}

}  // namespace fleetvet::fleet
