#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/base/text.hpp"
#include "report/html/page_json.hpp"
#include "report/html/page_sections.hpp"
#include "report/text/terminal.hpp"
#include "validator/detect/marked_parts.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

constexpr std::size_t max_state_rows = 500;
constexpr std::size_t longest_state_text = 250;

std::string state_text(std::string_view text) {
    return shown(text, longest_state_text);
}

/// Those of one command are one row. The first to end comes first.
std::vector<JsonText> waiver_rows(const ReportContent& content) {
    std::map<std::tuple<std::int64_t, std::string, std::string>, std::set<std::size_t>> alike;
    for (const Waiver& one : content.fleet.rules().roster.waivers) {
        if (const auto index = node_index(content.judgement, one.node))
            alike[{unix_seconds(one.until), validator::terms_of(one), one.reason}].insert(*index);
    }
    std::vector<JsonText> rows;
    for (const auto& [words, nodes] : alike) {
        const auto& [until, terms, reason] = words;
        std::vector<std::string> indexes;
        for (const std::size_t index : nodes) indexes.push_back(std::to_string(index));
        JsonText& row = rows.emplace_back();
        row.add("until", until).add("terms", state_text(terms)).add("reason", state_text(reason));
        row.add_json("nodes", json_array(indexes));
    }
    return rows;
}

/// The retired, and those that are held or in maintenance with no results.
std::vector<JsonText> unjudged_rows(const ReportContent& content) {
    std::map<std::tuple<std::string_view, std::int64_t, std::string>, std::vector<std::string>> alike;
    const auto add = [&](const std::string& node, std::string_view state, Time since, std::string reason) {
        if (content.filter.has_node(node) && content.filter.cohorts.empty() &&
            !node_index(content.judgement, node))
            alike[{state, unix_seconds(since), std::move(reason)}].push_back(node);
    };
    for (const auto& [node, absence] : content.fleet.rules().roster.absent)
        add(node, to_string(absence.state), absence.since, absence.reason);
    for (const auto& [node, hold] : content.holds) add(node, "held", hold.since, hold_reason(hold));
    std::vector<JsonText> rows;
    for (const auto& [words, nodes] : alike) {
        const auto& [state, since, reason] = words;
        JsonText& row = rows.emplace_back();
        row.add("names", state_text(brief_hostlist(nodes))).add("count", nodes.size());
        row.add("state", state).add("since", since).add("reason", state_text(reason));
    }
    return rows;
}

JsonText mark_row(const std::string& id, const std::string& serial, Time time, const std::string& message) {
    JsonText row;
    row.add("id", state_text(id)).add("serial", state_text(serial));
    return row.add("time", unix_seconds(time)).add("message", state_text(message));
}

/// Those that are in a node, and then those that have been taken out.
std::vector<JsonText> mark_rows(const ReportContent& content) {
    std::vector<JsonText> rows;
    std::set<std::string_view> in_nodes;
    for (std::size_t node = 0; node < content.judgement.nodes.size(); ++node) {
        std::set<std::string_view> slots;
        for (const Finding& one : content.judgement.nodes[node].findings) {
            if (!one.marks_part || !slots.insert(one.device).second) continue;
            in_nodes.insert(one.device_id);
            rows.push_back(mark_row(one.device_id, one.serial, one.time, one.message)
                               .add("node", node)
                               .add("device", state_text(one.device)));
        }
    }
    // A part of the fleet cannot tell that a GPU is nowhere.
    const ResultFilter& filter = content.filter;
    if (!filter.nodes.empty() || !filter.benchmarks.empty() || !filter.cohorts.empty()) return rows;
    for (const PartMark& mark : content.fleet.rules().marks) {
        const Record& fault = mark.fault;
        if (fault.device_id.empty() || !in_nodes.insert(fault.device_id).second) continue;
        rows.push_back(mark_row(fault.device_id, fault.serial, fault.time,
                                "it " + validator::mark_phrase(mark) + ", last in " + fault.node));
    }
    return rows;
}

}  // namespace

std::string hold_reason(const Hold& hold) {
    const std::string_view prefix = hold.is_manual() ? manual_hold_prefix : hold_prefix;
    return hold.reason.substr(hold.reason.starts_with(prefix) ? prefix.size() : 0);
}

JsonText states_page_json(const ReportContent& content) {
    JsonText json;
    std::size_t left_out = 0;
    const auto add = [&](std::string_view key, std::vector<JsonText> rows) {
        left_out += rows.size() - std::min(rows.size(), max_state_rows);
        rows.resize(std::min(rows.size(), max_state_rows));
        json.add(key, rows);
    };
    add("waivers", waiver_rows(content));
    add("unjudged", unjudged_rows(content));
    add("marks", mark_rows(content));
    return json.add("leftOut", left_out);
}

}  // namespace fleetvet::report
