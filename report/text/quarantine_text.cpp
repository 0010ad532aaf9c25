#include "report/text/quarantine_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/verdicts/drift.hpp"
#include "report/text/terminal.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

using Kind = QuarantineAction::Kind;

std::string_view verb_of(const QuarantineAction& action) {
    const bool done = action.time != unknown_time;
    switch (action.kind) {
        case Kind::hold: return done ? "held" : "would hold";
        case Kind::release: return done ? "released" : "would release";
        case Kind::leave: return "left";
        case Kind::blocked: return done ? "NOT held" : "would not hold";
        case Kind::adopt: return "found held";
        case Kind::forget: return "no longer holding";
        case Kind::waive: return "waived";
        case Kind::maintenance: return "in maintenance";
        case Kind::retire: return "retired";
        case Kind::clear: return "cleared";
        case Kind::rename: return "renamed to";
        case Kind::repair: return done ? "repairing" : "would repair";
        case Kind::repair_done: return "step done on";
        case Kind::repair_deferred: return done ? "not yet repairing" : "would not yet repair";
        case Kind::repair_failed: return done ? "NOT repaired" : "would not repair";
        case Kind::ticket: return done ? "ticket for" : "would open a ticket for";
        case Kind::failed: break;
    }
    return "FAILED on";
}

}  // namespace

std::string format_actions(const std::vector<QuarantineAction>& actions) {
    // What was found out from the engine comes before what followed from it.
    const auto rank = [](Kind kind) {
        return kind == Kind::adopt || kind == Kind::forget ? -1 : static_cast<int>(kind);
    };
    // The steps of a repair keep their order, with what came before and after each.
    std::map<std::string_view, int> turns;
    std::map<std::tuple<std::pair<int, int>, std::string_view, std::string>, std::vector<std::string>>
        stories;
    for (const QuarantineAction& action : actions) {
        // A person knows the reason that they have just given, but not what has followed from it.
        const bool tells_effect =
            action.kind == Kind::waive || action.kind == Kind::clear || action.kind == Kind::rename;
        const int is_repair = action.kind >= Kind::repair && action.kind <= Kind::ticket ? 1 : 0;
        const int turn = (turns[action.node] += 2 * is_repair) - is_repair;
        stories[{{turn, rank(action.kind)},
                 verb_of(action),
                 tells_effect ? action.evidence : action_detail(action)}]
            .push_back(action.node);
    }
    std::string text;
    for (const auto& [story, nodes] : stories) {
        const auto& [place, verb, detail] = story;
        text += paragraph(fmt::format("{} {}{}{}{}", verb, brief_hostlist(nodes),
                                      place.second == rank(Kind::leave) ? " unchanged" : "",
                                      detail.empty() ? "" : ": ", detail),
                          0);
    }
    return text;
}

std::string format_spared(const std::vector<QuarantineAction>& spared, const Judgement& judgement) {
    std::map<std::string, std::vector<std::string>> nodes_by_reason;
    for (const QuarantineAction& one : spared) nodes_by_reason[one.reason].push_back(one.node);
    std::string text;
    for (const auto& [reason, nodes] : nodes_by_reason)
        text += paragraph(fmt::format("no hold for {}: {}", brief_hostlist(nodes), reason), 0);
    std::vector<std::string> parts;
    for (const FleetFinding& finding : judgement.findings) {
        if (finding.severity == Verdict::defective && !finding.part.empty() &&
            std::ranges::count(parts, finding.part) == 0)
            parts.push_back(finding.part);
    }
    if (parts.empty()) return text;
    return text +
           paragraph(
               fmt::format(
                   "no hold for {}: only nodes are held, and none for the fault of a part that it shares",
                   validator::some_of(parts)),
               0);
}

std::string_view action_verb(const QuarantineAction& action) {
    return verb_of(action);
}

std::string action_detail(const QuarantineAction& action) {
    const std::string& reason = action.reason;
    if (reason.starts_with(hold_prefix)) return reason.substr(hold_prefix.size());
    const std::size_t colon = reason.find(": ");
    return action.kind == Kind::ticket && colon != std::string::npos ? reason.substr(colon + 2) : reason;
}

void NodeList::keep_only(const std::vector<std::string>& nodes) {
    const auto is_other = [&](const std::string& node) { return std::ranges::count(nodes, node) == 0; };
    std::erase_if(roster.absent, [&](const auto& one) { return is_other(one.first); });
    std::erase_if(roster.waivers, [&](const Waiver& one) { return is_other(one.node); });
    std::erase_if(holds, [&](const auto& one) { return is_other(one.first); });
}

std::string format_node_list(const NodeList& list) {
    const auto day = [](Time time) { return format_time(std::chrono::floor<std::chrono::seconds>(time)); };
    std::map<std::vector<std::string>, std::vector<std::string>> alike;
    for (const auto& [node, absence] : list.roster.absent)
        alike[{std::string(to_string(absence.state)), "since " + day(absence.since), absence.reason}]
            .push_back(node);
    for (const auto& [node, hold] : list.holds)
        alike[{"held", "since " + day(hold.since), hold.reason}].push_back(node);
    for (const Waiver& one : list.roster.waivers) {
        const std::string terms =
            waived_setting(one.benchmark).empty()
                ? fmt::format("{}{}{} up to {:g}% slow", one.device, one.device.empty() ? "" : " ",
                              one.benchmark, 100 * one.down_to)
                : validator::terms_of(one);
        alike[{"waived", "until " + day(one.until), terms + ": " + one.reason}].push_back(one.node);
    }
    std::vector<std::vector<std::string>> rows{{"nodes", "state", "when", "reason"}};
    for (const auto& [cells, nodes] : alike)
        rows.push_back({brief_hostlist(nodes), cells[0], cells[1], cells[2]});
    return alike.empty() ? "" : format_table(rows);
}

std::vector<JsonText> node_list_json(const NodeList& list) {
    std::vector<JsonText> objects;
    const auto add = [&](const std::string& node, std::string_view state,
                         const std::string& reason) -> JsonText& {
        return objects.emplace_back().add("node", node).add("state", state).add("reason", reason);
    };
    for (const auto& [node, absence] : list.roster.absent)
        add(node, to_string(absence.state), absence.reason).add("since", absence.since);
    for (const auto& [node, hold] : list.holds)
        add(node, "held", hold.reason).add("since", hold.since).add("manual", hold.is_manual());
    for (const Waiver& one : list.roster.waivers) {
        add(one.node, "waived", one.reason)
            .add("until", one.until)
            .add("benchmark", one.benchmark)
            .add("device", one.device)
            .add("down_to", one.down_to);
        if (const std::string_view setting = waived_setting(one.benchmark); !setting.empty())
            objects.back().add("setting", setting);
    }
    return objects;
}

std::vector<JsonText> actions_json(const std::vector<QuarantineAction>& actions) {
    std::vector<JsonText> objects;
    for (const QuarantineAction& action : actions) {
        const bool done = action.time != unknown_time && action.kind != Kind::failed &&
                          action.kind != Kind::blocked && action.kind != Kind::leave &&
                          action.kind != Kind::repair_failed && action.kind != Kind::repair_deferred;
        objects.emplace_back()
            .add("node", action.node)
            .add("action", to_string(action.kind))
            .add("done", done)
            .add("time", action.time);
        objects.back()
            .add("engine", action.engine)
            .add("reason", action.reason)
            .add("evidence", action.evidence);
    }
    return objects;
}

}  // namespace fleetvet::report
