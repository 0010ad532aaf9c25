#include "report/text/verdict_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/base/text.hpp"
#include "report/text/criteria_text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

constexpr std::size_t findings_in_summary = 3;
constexpr std::size_t reasons_in_summary = 12;

/// One for the findings that are one result against several references, the worst first.
std::vector<std::vector<const Finding*>> distinct_faults(const NodeVerdict& node, const Problem& problem,
                                                         const TextStyle& style) {
    std::map<std::tuple<std::string, Symptom>, std::size_t> places;
    std::vector<std::vector<const Finding*>> faults;
    for (const std::size_t index : problem.findings) {
        const Finding& one = node.findings[index];
        std::size_t place = faults.size();
        if (!style.everything && one.deviation && one.outcome == Outcome::ok &&
            one.symptom != Symptom::rule) {
            const bool is_of_level = one.symptom == Symptom::step || one.symptom == Symptom::decline ||
                                     one.symptom == Symptom::floor;
            place = places
                        .try_emplace({validator::subject_of(one), is_of_level ? Symptom::slow : one.symptom},
                                     place)
                        .first->second;
        }
        (place == faults.size() ? faults.emplace_back() : faults[place]).push_back(&one);
    }
    return faults;
}

std::string_view reference_in(const Finding& finding) {
    switch (finding.against) {
        case Against::history: return "its own past";
        case Against::model: return "its model";
        case Against::rule:
        case Against::health: return "its limit";
        default: return validator::reference_phrase(finding.against);
    }
}

/// Where the first of `marks` ends a clause of `message`, outside any brackets; or else its end.
std::size_t end_of_clause(std::string_view message, std::string_view marks) {
    int depth = 0;
    for (std::size_t i = 0; i + 1 < message.size(); ++i) {
        depth += message[i] == '(' ? 1 : message[i] == ')' && depth > 0 ? -1 : 0;
        if (depth == 0 && message[i + 1] == ' ' && marks.find(message[i]) != std::string_view::npos) return i;
    }
    return message.size();
}

std::string describe_fault(const std::vector<const Finding*>& findings) {
    const Finding& worst = *findings[0];
    std::vector<std::string> others;
    std::string since;
    for (const Finding* one : findings) {
        if (one->against == worst.against) continue;
        if (std::ranges::count(others, reference_in(*one)) == 0) others.emplace_back(reference_in(*one));
        if (one->against == Against::history && one->since)
            since = ", since " + format_time(std::chrono::floor<std::chrono::seconds>(*one->since));
    }
    std::string text = as_confirmed(worst.message, worst.confirmed);
    if (!others.empty())
        text.insert(end_of_clause(text, "."), "; also against " + join(others, " and ") + since);
    return text;
}

std::string format_problem(const NodeVerdict& node, const Problem& problem, const TextStyle& style) {
    std::vector<std::string> devices;
    std::ranges::transform(problem.devices, std::back_inserter(devices), validator::device_phrase);
    const std::string where = devices.empty() ? "" : join(devices, ", ") + ": ";
    std::string text = paragraph(where + problem.cause + ". Next: " + problem.next_step + '.', 2);
    if (style.everything || problem.parts.size() <= findings_in_summary) {
        for (const Problem::Part& part : problem.parts) text += paragraph(validator::part_phrase(part), 4);
    }
    const std::vector<std::vector<const Finding*>> faults = distinct_faults(node, problem, style);
    const std::size_t shown = style.everything ? faults.size() : std::min(faults.size(), findings_in_summary);
    for (std::size_t i = 0; i < shown; ++i) text += paragraph(describe_fault(faults[i]), 4);
    if (shown < faults.size())
        text += fmt::format("    and {} more (--all lists them)\n", faults.size() - shown);
    return text;
}

std::string heading(Verdict verdict, const std::string& nodes, const TextStyle& style) {
    return fmt::format("{}  {}\n", style.paint(to_string(verdict), verdict), nodes);
}

std::string format_flagged(const Judgement& judgement, const TextStyle& style,
                           const std::function<bool(const NodeVerdict&)>& is_wanted) {
    std::vector<const NodeVerdict*> flagged;
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.verdict >= Verdict::suspect && node.service == Service::active && is_wanted(node))
            flagged.push_back(&node);
    }
    std::ranges::stable_sort(flagged, {}, [](const NodeVerdict* node) {
        return std::pair(-static_cast<int>(node->verdict), node->findings[0].deviation.value_or(-HUGE_VAL));
    });
    std::string text;
    for (const NodeVerdict* node : flagged) text += format_node(*node, style);
    return text;
}

bool names_flagged_nodes(const FleetFinding& finding) {
    return finding.kind == FleetFinding::Kind::rack || finding.kind == FleetFinding::Kind::version;
}

/// Nodes that share a cause need not share a verdict, so each verdict has its own heading.
std::string format_common_cause(const FleetFinding& finding, const Judgement& judgement,
                                const TextStyle& style) {
    const std::set<std::string> members(finding.nodes.begin(), finding.nodes.end());
    std::map<Verdict, std::vector<std::string>, std::greater<>> nodes_by_verdict;
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.verdict >= Verdict::suspect && members.contains(node.node))
            nodes_by_verdict[node.verdict].push_back(node.node);
    }
    if (nodes_by_verdict.empty()) return paragraph("note: " + finding.message + '.', 0);
    std::string text;
    for (const auto& [verdict, nodes] : nodes_by_verdict)
        text += heading(verdict, brief_hostlist(nodes), style);
    return text + paragraph(finding.message, 2);
}

std::string format_shared(const Judgement& judgement, const TextStyle& style,
                          const std::function<bool(const FleetFinding&)>& is_wanted) {
    std::string text;
    for (const FleetFinding& finding : judgement.findings) {
        if (!is_wanted(finding)) continue;
        if (finding.severity != Verdict::healthy) {
            text += heading(finding.severity, printable(place_of(finding)), style) +
                    paragraph(as_confirmed(finding.message, finding.confirmed), 2);
        }
        if (names_flagged_nodes(finding)) text += format_common_cause(finding, judgement, style);
    }
    return text;
}

/// Nodes that are inconclusive for the same reasons are listed together.
std::string format_inconclusive(const Judgement& judgement, const TextStyle& style) {
    std::map<std::vector<std::string>, std::vector<std::string>> nodes_by_reasons;
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.verdict != Verdict::inconclusive || node.service != Service::active) continue;
        std::vector<std::string> reasons;
        for (const Finding& finding : node.findings) reasons.push_back(finding.message);
        nodes_by_reasons[reasons].push_back(node.node);
    }
    std::string text;
    std::size_t groups = 0;
    std::vector<std::string> rest;
    for (const auto& [reasons, nodes] : nodes_by_reasons) {
        if (!style.everything && ++groups > reasons_in_summary) {
            rest.insert(rest.end(), nodes.begin(), nodes.end());
            continue;
        }
        text += heading(Verdict::inconclusive, brief_hostlist(nodes), style);
        const std::size_t shown =
            style.everything ? reasons.size() : std::min(reasons.size(), findings_in_summary);
        for (std::size_t i = 0; i < shown; ++i) text += paragraph(reasons[i], 2);
        if (shown < reasons.size())
            text += fmt::format("  and {} more (--all lists them)\n", reasons.size() - shown);
    }
    if (!rest.empty())
        text += heading(Verdict::inconclusive, brief_hostlist(rest), style) +
                "  for other reasons (--all lists them)\n";
    return text;
}

/// Nodes that lack the same proof are listed together.
std::string format_unverified(const Judgement& judgement, const TextStyle& style) {
    std::map<std::string, std::vector<std::string>> nodes_by_caveat;
    for (const NodeVerdict& node : judgement.nodes) {
        if (const auto caveat = validator::unverified_speed(node))
            nodes_by_caveat[*caveat].push_back(node.node);
    }
    std::string text;
    for (const auto& [caveat, nodes] : nodes_by_caveat)
        text += heading(Verdict::healthy, brief_hostlist(nodes), style) + paragraph(caveat, 2);
    return text;
}

/// Only a few nodes' are shown unasked, as on a first day.
std::string format_references(const Judgement& judgement, const TextStyle& style) {
    constexpr std::ptrdiff_t nodes_in_summary = 3;
    const auto has_some = [](const NodeVerdict& node) { return !node.references.empty(); };
    if (!style.everything && std::ranges::count_if(judgement.nodes, has_some) > nodes_in_summary) return "";
    std::string text;
    for (const NodeVerdict& node : judgement.nodes) {
        if (has_some(node))
            text += printable(node.node) + ", its weakest results against healthy GPUs of its model:\n";
        for (const ReferenceResult& one : node.references) {
            text += printable(fmt::format("  {:>3.0f}%  {} {}{}{}: {}", std::floor(100 * one.share()),
                                          one.benchmark, one.metric, one.device.empty() ? "" : " on ",
                                          one.device, validator::figures_of(one))) +
                    '\n';
        }
    }
    return text;
}

std::string format_healthy(const Judgement& judgement, const TextStyle& style) {
    std::vector<std::string> dipped;
    std::string text;
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.verdict != Verdict::healthy) continue;
        if (!node.dips.empty()) dipped.push_back(node.node);
        if (style.everything && !validator::unverified_speed(node))
            text += heading(Verdict::healthy, printable(node.node), style);
    }
    if (dipped.empty()) return text;
    return text + paragraph(fmt::format("note: {} dipped in the latest run only, as healthy nodes can. Run "
                                        "again to be sure; a repeat will be flagged: {}",
                                        counted(dipped.size(), "node"), brief_hostlist(dipped)),
                            0);
}

std::string format_excused(const Judgement& judgement, const TextStyle& style) {
    std::vector<std::string> in_maintenance;
    std::string text;
    std::size_t waived = 0;
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.service == Service::maintenance) in_maintenance.push_back(node.node);
        if (node.waived.empty() || (++waived > reasons_in_summary && !style.everything)) continue;
        text += paragraph(
            fmt::format("waived: {} {} ({})", node.node, node.waived[0].message, node.waived[0].waived_for),
            0);
    }
    if (waived > reasons_in_summary && !style.everything)
        text += fmt::format("and {} more with waivers (--all lists them)\n", waived - reasons_in_summary);
    if (!in_maintenance.empty())
        text += paragraph(
            "in maintenance, and not counted in the exit status: " + brief_hostlist(in_maintenance), 0);
    if (!judgement.retired.empty() && (style.everything || judgement.nodes.empty()))
        text += paragraph("retired: " + brief_hostlist(judgement.retired), 0);
    return text;
}

/// Every metric's on request, and otherwise the range.
std::string format_smallest_faults(const Judgement& judgement, const TextStyle& style) {
    if (judgement.sensitivity.empty()) return "";
    if (style.everything) return format_sensitivity(judgement.sensitivity);
    const auto range = [&](double Sensitivity::*member) {
        const auto [low, high] = std::ranges::minmax(judgement.sensitivity, {}, member);
        const std::string from = validator::format_percent(low.*member);
        const std::string to = validator::format_percent(high.*member);
        return from == to ? from : from + " to " + to;
    };
    return paragraph(
        fmt::format(
            "The smallest fault that shows is {} in one run, and {} after a rerun (--all lists each metric).",
            range(&Sensitivity::now), range(&Sensitivity::after_rerun)),
        0);
}

/// All that follows the `faults`.
std::string format_after(const std::string& faults, const Judgement& judgement, const TextStyle& style) {
    std::vector<FleetFinding> notes = judgement.findings;
    std::erase_if(notes, [](const FleetFinding& one) { return one.severity != Verdict::healthy; });
    std::string text;
    for (const std::string& section :
         {faults, format_inconclusive(judgement, style), format_unverified(judgement, style),
          format_references(judgement, style),
          format_healthy(judgement, style) + format_excused(judgement, style) + format_fleet_findings(notes),
          format_smallest_faults(judgement, style)}) {
        if (!section.empty()) text += section + '\n';
    }
    std::vector<std::string> totals;
    for (const Verdict verdict :
         {Verdict::defective, Verdict::suspect, Verdict::inconclusive, Verdict::healthy}) {
        if (const std::size_t count = judgement.count(verdict))
            totals.push_back(style.paint(fmt::format("{} {}", count, to_string(verdict)), verdict));
    }
    text += counted(judgement.nodes.size(), "node") + (totals.empty() ? "" : ": ") + join(totals, ", ");
    if (judgement.criteria_version > 0)
        text += fmt::format(" (criteria version {})", judgement.criteria_version);
    return text + '\n';
}

}  // namespace

std::string place_of(const FleetFinding& finding) {
    if (!finding.part.empty()) return finding.part;
    const bool is_of_fabric = finding.is_of_network() || finding.kind == FleetFinding::Kind::cable;
    return is_of_fabric ? "the network" : validator::cohort_phrase(finding.cohort);
}

std::string as_confirmed(std::string message, bool is_confirmed) {
    if (is_confirmed) message.insert(end_of_clause(message, ".;"), ", confirmed");
    return message;
}

std::string format_node(const NodeVerdict& node, const TextStyle& style) {
    std::string text = heading(node.verdict, printable(node.node), style);
    for (const Problem& problem : node.problems) text += format_problem(node, problem, style);
    for (const Finding& finding : node.findings) {
        if (!finding.is_bad() && (style.everything || node.verdict == Verdict::inconclusive))
            text += paragraph(finding.message, 2);
    }
    return text;
}

std::string format_fleet_findings(std::span<const FleetFinding> findings) {
    std::string text;
    for (const FleetFinding& finding : findings) {
        const bool warns =
            finding.kind == FleetFinding::Kind::unused_floor || finding.severity != Verdict::healthy;
        if (!names_flagged_nodes(finding))
            text += paragraph((warns ? "warning: " : "note: ") + finding.message + '.', 0);
    }
    return text;
}

std::string format_judgement(const Judgement& judgement, const TextStyle& style) {
    return format_after(
        format_shared(judgement, style, [](const FleetFinding&) { return true; }) +
            format_flagged(judgement, style,
                           [&](const NodeVerdict& node) { return style.everything || !node.explained; }),
        judgement, style);
}

std::string format_judgement(const Judgement& judgement, const TextStyle& style, const Novelty& novelty) {
    // A new node is shown even if a known fault of the fleet explains it, since nothing else would say so.
    std::set<std::string> unmentioned = novelty.nodes;
    for (const FleetFinding& finding : judgement.findings) {
        if (!novelty.is_new(finding)) continue;
        for (const std::string& node : finding.nodes) unmentioned.erase(node);
    }
    const auto faults = [&](bool are_new) {
        const auto has_node = [&](const NodeVerdict& node) {
            return novelty.nodes.contains(node.node) == are_new &&
                   (style.everything || !node.explained || unmentioned.contains(node.node));
        };
        return format_shared(judgement, style,
                             [&](const FleetFinding& one) { return novelty.is_new(one) == are_new; }) +
               format_flagged(judgement, style, has_node);
    };
    const std::string fresh = faults(true) + novelty.changes;
    const std::string known = faults(false);
    std::string text = !fresh.empty() ? "New:\n" + fresh : known.empty() ? "" : "No fault is new.\n";
    if (!known.empty()) text += "\nKnown before:\n" + known;
    return format_after(text, judgement, style);
}

}  // namespace fleetvet::report
