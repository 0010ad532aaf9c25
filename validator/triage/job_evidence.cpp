#include "validator/triage/job_evidence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "core/base/time.hpp"
#include "core/results/monitors.hpp"
#include "validator/triage/rank_comparison.hpp"

namespace fleetvet::validator {
namespace {

/// From a deviation, which is of a rate unless the unit is one of time.
std::optional<double> slowdown_of(std::optional<double> deviation, bool is_of_time) {
    if (!deviation || *deviation >= 0 || (!is_of_time && *deviation <= -1)) return std::nullopt;
    return is_of_time ? -*deviation : 1 / (1 + *deviation) - 1;
}

class EvidenceJoin {
public:
    EvidenceJoin(Triage& triage, const JobEvidence& evidence) : triage_(triage), evidence_(evidence) {
        for (const std::string& node : evidence.nodes) {
            const auto path = evidence.topology.paths.find(node);
            if (path == evidence.topology.paths.end() || path->second.empty()) continue;
            racks_[join(path->second, "/")].insert(node);
        }
    }

    void run() {
        name_unread();
        signs_ = find_node_signs(evidence_.readings);
        blame_switches();
        set_shared_aside();
        add_stored_findings();
        add_stored_fabric();
        blame_nodes();
        note_common_rack();
        std::ranges::stable_sort(triage_.suspects, std::greater{}, &Suspect::slowdown);
    }

private:
    static std::string hosts(const std::set<std::string>& nodes) {
        return printable(compress_hostlist({nodes.begin(), nodes.end()}));
    }

    void name_unread() {
        std::map<std::string, std::set<std::string>> by_cause;
        std::set<std::string> bare;
        for (const auto& [node, cause] : evidence_.unread) by_cause["not read: " + cause].insert(node);
        for (const auto& [node, records] : evidence_.readings) {
            if (records.empty()) bare.insert(node);
            bool is_whole = true;
            for (const Record& record : records) {
                if (record.outcome == Outcome::ok || record.outcome == Outcome::failed ||
                    record.metric == "link_up" ||
                    (record.outcome == Outcome::unsupported && !record.required))
                    continue;
                by_cause[fmt::format("{} not read: {}", record.benchmark, record.detail)].insert(node);
                is_whole = false;
                break;
            }
            (is_whole ? triage_.nodes_read : triage_.nodes_unread).push_back(node);
        }
        for (const auto& [node, cause] : evidence_.unread) triage_.nodes_unread.push_back(node);
        std::ranges::sort(triage_.nodes_read, NaturalLess{});
        std::ranges::sort(triage_.nodes_unread, NaturalLess{});
        for (const auto& [cause, nodes] : by_cause)
            triage_.doubts.push_back(hosts(nodes) + ": " + printable(cause));
        if (!bare.empty()) triage_.notes.push_back(hosts(bare) + ": no GPU or RDMA port to read.");
    }

    [[nodiscard]] std::map<std::string, std::set<std::string>> nodes_by_kind(bool only_network) const {
        std::map<std::string, std::set<std::string>> kinds;
        for (const NodeSign& sign : signs_) {
            if (sign.weight != NodeSign::Weight::remark && (sign.is_of_network || !only_network))
                kinds[sign.kind].insert(sign.node);
        }
        return kinds;
    }

    /// Takes those signs out, and returns one of them.
    NodeSign take_signs(const std::string& kind, const std::set<std::string>& nodes) {
        const auto is_one = [&](const NodeSign& sign) {
            return sign.kind == kind && nodes.contains(sign.node);
        };
        NodeSign first = *std::ranges::find_if(signs_, is_one);
        std::erase_if(signs_, is_one);
        return first;
    }

    void blame_switches() {
        if (racks_.size() < 2) return;
        for (const auto& [kind, nodes] : nodes_by_kind(true)) {
            for (const auto& [rack, members] : racks_) {
                std::set<std::string> shown;
                std::ranges::set_intersection(members, nodes, std::inserter(shown, shown.end()));
                const std::size_t elsewhere = nodes.size() - shown.size();
                if (shown.size() < 2 || 2 * shown.size() <= members.size() ||
                    2 * elsewhere >= evidence_.nodes.size() - members.size())
                    continue;
                const NodeSign sign = take_signs(kind, shown);
                const std::string name = evidence_.topology.paths.at(sign.node).back();
                const std::string line =
                    fmt::format("now, on {} and alike on {} more: {}", printable(sign.node), shown.size() - 1,
                                printable(sign.message));
                const std::vector<std::string> under(members.begin(), members.end());
                if (const auto known = std::ranges::find(triage_.suspects, under, &Suspect::nodes);
                    known != triage_.suspects.end()) {
                    known->evidence.push_back(line);
                    continue;
                }
                triage_.suspects.push_back(
                    {.part = name,
                     .nodes = under,
                     .slowdown = sign.slowdown,
                     .message = fmt::format(
                         "switch {}: the ports of {} of the job's {} under it have the same trouble",
                         printable(name), shown.size(), counted(members.size(), "node")),
                     .evidence = {line},
                     .is_of_network = true});
            }
        }
    }

    void set_shared_aside() {
        for (const auto& [kind, nodes] : nodes_by_kind(false)) {
            if (nodes.size() < 2 || 2 * nodes.size() <= evidence_.readings.size()) continue;
            const NodeSign sign = take_signs(kind, nodes);
            triage_.doubts.push_back(fmt::format(
                "Most nodes show the same trouble, so look for a cause that they share ({}). On {}: {}",
                hosts(nodes), printable(sign.node), printable(sign.message)));
        }
        for (NodeSign& sign : signs_) sign.message = "now: " + sign.message;
    }

    void add_stored_findings() {
        for (const NodeVerdict& node : evidence_.stored.nodes) {
            if (!evidence_.nodes.contains(node.node)) continue;
            for (const Finding& finding : node.findings) {
                if (!finding.is_bad()) continue;
                const bool is_of_time = finding.observed > finding.expected;
                const bool is_remark = finding.symptom == Symptom::drift || finding.is_shared;
                signs_.push_back(
                    {.node = node.node,
                     .weight = is_remark                            ? NodeSign::Weight::remark
                               : finding.outcome == Outcome::failed ? NodeSign::Weight::failure
                                                                    : NodeSign::Weight::slows,
                     .is_of_network =
                         finding.symptom == Symptom::link || finding.benchmark == rdma_health_monitor,
                     .slowdown =
                         finding.is_of_speed() ? slowdown_of(finding.deviation, is_of_time) : std::nullopt,
                     .message =
                         fmt::format("stored, {}{}: {}", to_string(finding.severity),
                                     finding.time == unknown_time ? "" : " at " + format_time(finding.time),
                                     finding.message),
                     .scanned_with = finding.symptom == Symptom::link ? finding.benchmark : ""});
            }
        }
    }

    void add_stored_fabric() {
        for (const FleetFinding& finding : evidence_.stored.findings) {
            if (finding.severity < Verdict::suspect) continue;
            std::set<std::string> under;
            for (const std::string& node : finding.nodes) {
                if (evidence_.nodes.contains(node)) under.insert(node);
            }
            if (finding.kind == FleetFinding::Kind::cable && finding.nodes.empty()) {
                // A cable between switches, which the job may or may not cross.
                if (evidence_.nodes.size() > 1 && racks_.size() != 1)
                    triage_.notes.push_back("In the store, of the fabric: " + printable(finding.message));
                continue;
            }
            // A job that lies wholly under a switch sends nothing through its uplinks.
            const bool is_unused =
                finding.kind == FleetFinding::Kind::uplink && under.size() == evidence_.nodes.size();
            if (under.empty() || is_unused) continue;
            const bool is_of_network = finding.is_of_network() || finding.kind == FleetFinding::Kind::cable;
            if (!is_of_network || finding.part.empty()) {
                triage_.notes.push_back(
                    fmt::format("In the store, of {}: {}", hosts(under), printable(finding.message)));
            } else if (evidence_.nodes.size() > 1) {
                triage_.suspects.push_back(
                    {.part = finding.part,
                     .nodes = {under.begin(), under.end()},
                     .slowdown =
                         slowdown_of(finding.deviation, finding.metric.find("latency") != std::string::npos),
                     .message = fmt::format("{}, which carries the job's traffic of {}",
                                            printable(finding.part), hosts(under)),
                     .evidence = {fmt::format("stored, {}: {}", to_string(finding.severity),
                                              printable(finding.message))},
                     .is_of_network = true,
                     .scanned_with = finding.benchmark});
            }
        }
    }

    void blame_nodes() {
        constexpr std::size_t max_evidence = 6;
        std::ranges::stable_sort(signs_, std::greater{},
                                 [](const NodeSign& sign) { return std::pair(sign.weight, sign.slowdown); });
        std::map<std::string_view, std::vector<const NodeSign*>, NaturalLess> by_node;
        for (const NodeSign& sign : signs_) by_node[sign.node].push_back(&sign);
        std::map<std::string, std::vector<std::size_t>, std::less<>> named;
        for (std::size_t i = 0; i < triage_.suspects.size(); ++i)
            named[triage_.suspects[i].node].push_back(i);

        for (const auto& [node, signs] : by_node) {
            std::vector<std::string> lines;
            for (const NodeSign* sign : signs) {
                if (lines.size() < max_evidence) lines.push_back(printable(sign->message));
            }
            if (signs.size() > lines.size())
                lines.push_back(fmt::format("and {} more", signs.size() - lines.size()));
            if (const auto known = named.find(node); known != named.end()) {
                for (const std::size_t i : known->second)
                    std::ranges::copy(lines, std::back_inserter(triage_.suspects[i].evidence));
                continue;
            }
            const bool keeps_pace = std::ranges::binary_search(triage_.nodes_timed, node);
            const auto counts = [&](const NodeSign* sign) {
                // Noisy timings would not show a slowdown of that size.
                const bool is_unseen =
                    sign->slowdown >= min_rank_slowdown && sign->slowdown < triage_.detectable;
                return sign->weight == NodeSign::Weight::failure ||
                       (sign->weight == NodeSign::Weight::slows &&
                        (!keeps_pace || is_unseen || sign->is_of_network));
            };
            const auto first = std::ranges::find_if(signs, counts);
            if (first == signs.end()) {
                triage_.notes.push_back(fmt::format(
                    "{}{} ({})", printable(node),
                    keeps_pace ? " keeps pace" : " has nothing that slows a job by itself", lines.front()));
                continue;
            }
            Suspect suspect{.node = std::string(node),
                            .message = fmt::format("{} ({})", printable(node), printable((*first)->message)),
                            .evidence = std::move(lines),
                            .is_of_network = (*first)->is_of_network,
                            .scanned_with = (*first)->scanned_with};
            for (const NodeSign* sign : signs) {
                if (counts(sign)) suspect.slowdown = std::max(suspect.slowdown, sign->slowdown);
            }
            triage_.suspects.push_back(std::move(suspect));
        }
    }

    void note_common_rack() {
        std::set<std::string> named;
        for (const Suspect& suspect : triage_.suspects) named.insert(suspect.node);
        named.erase("");
        for (const auto& [rack, members] : racks_) {
            if (racks_.size() > 1 && named.size() > 1 && 2 * named.size() > members.size() &&
                std::ranges::includes(members, named))
                triage_.notes.push_back(
                    fmt::format("All of the suspects are under the switch {}: look at that rack's cooling, "
                                "power and network.",
                                printable(rack)));
        }
    }

    Triage& triage_;
    const JobEvidence& evidence_;
    std::map<std::string, std::set<std::string>> racks_;  ///< The job's nodes, by the path of their switch.
    std::vector<NodeSign> signs_;
};

}  // namespace

void add_job_evidence(Triage& triage, const JobEvidence& evidence) {
    EvidenceJoin(triage, evidence).run();
}

}  // namespace fleetvet::validator
