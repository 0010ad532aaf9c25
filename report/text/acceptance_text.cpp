#include "report/text/acceptance_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "report/text/verdict_text.hpp"

namespace fleetvet::report {
namespace {

constexpr std::size_t rejects_in_summary = 20;

std::string format_delivery_faults(const Acceptance& acceptance, const TextStyle& style) {
    std::string text;
    for (const FleetFinding& finding : acceptance.judgement.findings) {
        if (finding.severity == Verdict::healthy) continue;
        text += fmt::format("{}  {}\n", style.paint(to_string(finding.severity), finding.severity),
                            printable(finding.part.empty() ? "the delivery" : finding.part)) +
                paragraph(finding.message, 2);
    }
    return text;
}

/// Those that have findings of their own.
std::string format_rejected(const Acceptance& acceptance, const TextStyle& style) {
    std::string text;
    std::size_t shown = 0;
    std::vector<std::string> rest;
    for (const NodeVerdict& node : acceptance.judgement.nodes) {
        if (node.findings.empty() || node.findings[0].severity != Verdict::defective) continue;
        if (style.everything || ++shown <= rejects_in_summary) {
            text += format_node(node, style);
        } else {
            rest.push_back(node.node);
        }
    }
    if (rest.empty()) return text;
    return text + fmt::format("{}  {}\n  --all lists their findings\n",
                              style.paint("defective", Verdict::defective), brief_hostlist(rest));
}

std::string format_uncertified(const Acceptance& acceptance, const TextStyle& style) {
    std::string text;
    std::size_t shown = 0;
    for (const auto& [reason, nodes] : nodes_by_reason(acceptance, Disposition::untested)) {
        if (!style.everything && ++shown > rejects_in_summary)
            return text + "and more that are inconclusive (--all lists them)\n";
        text += fmt::format("{}  {}\n", style.paint("inconclusive", Verdict::inconclusive),
                            brief_hostlist(nodes)) +
                paragraph(reason, 2);
    }
    return text;
}

std::string format_remarks(const Acceptance& acceptance, const TextStyle& style) {
    std::string text;
    std::vector<std::string> nodes;
    for (std::size_t i = 0; i < acceptance.nodes.size(); ++i) {
        const DeliveredNode& node = acceptance.nodes[i];
        const NodeVerdict& verdict = acceptance.judgement.nodes[i];
        if (node.disposition != Disposition::certified || (node.remarks.empty() && verdict.findings.empty()))
            continue;
        nodes.push_back(node.node);
        if (!style.everything) continue;
        text += format_node(verdict, style);
        for (const std::string& remark : node.remarks) text += paragraph("remark: " + remark, 2);
    }
    if (nodes.empty() || style.everything) return text;
    return paragraph("certified with remarks (--all lists them): " + brief_hostlist(nodes), 0);
}

std::string format_caveats(const Acceptance& acceptance) {
    std::vector<FleetFinding> notes = acceptance.judgement.findings;
    std::erase_if(notes, [](const FleetFinding& one) { return one.severity != Verdict::healthy; });
    std::string text = format_fleet_findings(notes);
    for (const auto& [what, nodes] : acceptance.not_tested)
        text += paragraph(
            fmt::format("not tested{}: {}", nodes.empty() ? "" : " on " + brief_hostlist(nodes), what), 0);
    for (const std::string& warning : acceptance.warnings) text += paragraph("warning: " + warning, 0);
    return text + (acceptance.is_synthetic ? "The results are synthetic.\n" : "");
}

}  // namespace

std::string acceptance_totals(const Acceptance& acceptance) {
    std::string text = fmt::format("{}: {} certified", counted(acceptance.nodes.size(), "node"),
                                   acceptance.names_of(Disposition::certified).size());
    if (const std::size_t count = acceptance.names_of(Disposition::rejected).size())
        text += fmt::format(", {} rejected", count);
    if (const std::size_t count = acceptance.names_of(Disposition::untested).size())
        text += fmt::format(", {} not certified", count);
    return text;
}

std::vector<std::pair<std::string, std::vector<std::string>>> nodes_by_reason(const Acceptance& acceptance,
                                                                              Disposition disposition) {
    std::vector<std::pair<std::string, std::vector<std::string>>> groups;
    std::map<std::string_view, std::size_t> places;
    for (const DeliveredNode& node : acceptance.nodes) {
        if (node.disposition != disposition) continue;
        const auto [place, is_new] = places.try_emplace(node.reason, groups.size());
        if (is_new) groups.emplace_back().first = node.reason;
        groups[place->second].second.push_back(node.node);
    }
    return groups;
}

std::string format_acceptance(const Acceptance& acceptance, const TextStyle& style) {
    std::string text;
    for (const std::string& section :
         {format_delivery_faults(acceptance, style) + format_rejected(acceptance, style),
          format_uncertified(acceptance, style),
          format_remarks(acceptance, style) + format_caveats(acceptance)}) {
        if (!section.empty()) text += section + '\n';
    }
    return text + fmt::format("{}\nAcceptance {} ({} suite{}) {} after {} and {}.{}\n",
                              acceptance_totals(acceptance), acceptance.id, printable(acceptance.suite),
                              acceptance.resumed ? ", resumed" : "",
                              acceptance.interrupted ? "was interrupted" : "finished",
                              counted(acceptance.rounds, "round"), format_duration(acceptance.elapsed),
                              acceptance.interrupted ? " The same command resumes it." : "");
}

JsonText acceptance_json(const Acceptance& acceptance) {
    const auto seconds = [](Duration time) { return std::chrono::duration<double>(time).count(); };
    std::vector<JsonText> burn_in;
    for (const DeliveredNode& node : acceptance.nodes) {
        burn_in.emplace_back()
            .add("node", node.node)
            .add("reason", node.reason)
            .add("load_seconds", seconds(node.load))
            .add("rounds_passed", node.whole_rounds)
            .add("scans", node.scans)
            .add("remarks", node.remarks);
    }
    std::vector<JsonText> not_tested;
    for (const auto& [what, nodes] : acceptance.not_tested)
        not_tested.emplace_back().add("what", what).add("nodes", nodes);
    JsonText json = to_json(acceptance.judgement);
    json.add("acceptance", acceptance.id)
        .add("resumed", acceptance.resumed)
        .add("interrupted", acceptance.interrupted);
    json.add("rounds", acceptance.rounds)
        .add("seconds", seconds(acceptance.elapsed))
        .add("synthetic", acceptance.is_synthetic);
    json.add("certified", acceptance.names_of(Disposition::certified));
    json.add("rejected", acceptance.names_of(Disposition::rejected));
    json.add("uncertified", acceptance.names_of(Disposition::untested));
    return json.add("burn_in", burn_in).add("not_tested", not_tested).add("warnings", acceptance.warnings);
}

}  // namespace fleetvet::report
