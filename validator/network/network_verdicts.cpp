#include "validator/network/network_verdicts.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/base/text.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/network/findings.hpp"

namespace fleetvet::validator {
namespace {

using Names = std::set<std::string_view>;

/// The hosts of the scans that have been seen so far, going from the newest back.
struct Newer {
    Names listed;
    Names measured;

    void add(const Scan& scan) {
        std::vector<bool> has_reading(scan.hosts.size());
        for (const Probe& probe : scan.probes) {
            for (const HostId member : probe.members)
                has_reading[member] = has_reading[member] || !probe.readings.empty();
        }
        for (std::size_t i = 0; i < scan.hosts.size(); ++i) {
            listed.insert(scan.hosts[i].name);
            if (has_reading[i]) measured.insert(scan.hosts[i].name);
        }
    }

    /// A scan within one rack says nothing of its uplinks.
    [[nodiscard]] bool has_retried(const FleetFinding& finding) const {
        if (finding.nodes.empty()) return !measured.empty();
        const auto again = static_cast<std::size_t>(std::ranges::count_if(
            finding.nodes, [&](const std::string& node) { return measured.contains(node); }));
        const bool of_one_uplink =
            finding.kind == FleetFinding::Kind::uplink && finding.part.find(" or ") == std::string::npos;
        return 2 * again > finding.nodes.size() && (!of_one_uplink || measured.size() > again);
    }
};

void add_findings(NodeVerdict& node, std::vector<Finding> findings) {
    if (findings.empty()) return;
    for (Finding& finding : findings) {
        node.explained = node.explained && !finding.is_bad();
        node.findings.push_back(std::move(finding));
    }
    reconsider(node);
}

class MatrixDraft {
public:
    void add_older(const Scan& scan, const JudgementSettings& settings) {
        const ScanTraffic traffic(scan);
        for (const ScoreTable& score_table : score_scan(scan, traffic, settings)) {
            for (const ProbeScore& grade : score_table.grades) {
                const Members& members = scan.probes[grade.probe].members;
                const auto is_stale = [&](HostId one) {
                    return newer_.measured.contains(scan.hosts[one].name);
                };
                if (members.size() == 2 && !std::ranges::all_of(members, is_stale)) add(scan, grade);
            }
        }
        for (const ScanHost& host : scan.hosts) racks_.try_emplace(host.name, join(host.path, "/"));
        time_ = std::max(time_, scan.time);
        newer_.add(scan);
    }

    [[nodiscard]] NetworkMatrix finish(const std::string& benchmark) const {
        NetworkMatrix matrix{benchmark, time_};
        for (const auto& [name, rack] : racks_) matrix.nodes.push_back({std::string(name), rack});
        std::ranges::stable_sort(matrix.nodes, NaturalLess{}, &NetworkMatrix::Node::rack);
        std::map<std::string_view, std::uint32_t> places;
        for (const NetworkMatrix::Node& node : matrix.nodes)
            places.emplace(node.name, static_cast<std::uint32_t>(places.size()));
        for (const auto& [ends, worst] : pairs_) {
            const auto& [scan, grade] = worst;
            const RailMetric& lane = scan->lanes[grade.lane];
            const auto [first, second] = std::minmax(places.at(ends.first), places.at(ends.second));
            const auto only_if = [](bool known, double value) {
                return known ? std::optional(value) : std::nullopt;
            };
            matrix.pairs.push_back(
                {first, second, lane.metric, lane.device, lane.unit, only_if(!grade.failed, grade.value),
                 only_if(grade.compared, grade.expected),
                 only_if(grade.failed || grade.compared, grade.deviation(*scan)), grade.is_slow()});
        }
        return matrix;
    }

private:
    void add(const Scan& scan, const ProbeScore& grade) {
        const Members& members = scan.probes[grade.probe].members;
        const auto [first, second] = std::minmax(scan.hosts[members[0]].name, scan.hosts[members[1]].name);
        ProbeScore& worst = pairs_.try_emplace({first, second}, &scan, grade).first->second.second;
        const auto badness = [](const ProbeScore& one) {
            return std::tuple(one.is_slow(), one.failed, one.compared,
                              one.loss / std::max(one.tolerance, 1e-9));
        };
        if (badness(grade) > badness(worst)) worst = grade;
    }

    Newer newer_;
    Time time_ = unknown_time;
    std::map<std::string_view, std::string, NaturalLess> racks_;
    std::map<std::pair<std::string_view, std::string_view>, std::pair<const Scan*, ProbeScore>> pairs_;
};

}  // namespace

void add_network_verdicts(Judgement& judgement, std::span<const Scan> scans,
                          const JudgementSettings& settings, Time doubts_since, Time fresh_since) {
    if (scans.empty()) return;
    std::map<std::string, std::size_t> places;
    const std::size_t judged_otherwise = judgement.nodes.size();
    for (const NodeVerdict& node : judgement.nodes) places.emplace(node.node, places.size());
    std::map<std::string_view, Newer> newer_by_benchmark;
    for (const Scan& scan : std::views::reverse(scans)) {
        ScanFindings found = findings_of(scan, assign_blame(scan, settings), settings);
        Newer& newer = newer_by_benchmark[scan.benchmark];
        const bool is_stale = scan.time != unknown_time && scan.time < fresh_since;
        const bool keeps_doubts = scan.time >= doubts_since && !is_stale;
        for (std::size_t i = 0; i < scan.hosts.size(); ++i) {
            const ScanHost& host = scan.hosts[i];
            if (newer.measured.contains(host.name)) continue;
            const std::size_t place = places.try_emplace(host.name, places.size()).first->second;
            if (place == judgement.nodes.size()) judgement.nodes.push_back({host.name, host.cohort});
            std::erase_if(found.hosts[i], [&](const Finding& finding) {
                // A node with no such card is no worse for it, if it has been judged on what it has.
                const bool lapses = !keeps_doubts || finding.outcome == Outcome::unsupported;
                return !finding.is_bad() &&
                       (newer.listed.contains(host.name) || (lapses && place < judged_otherwise));
            });
            if (is_stale && place >= judged_otherwise && !newer.listed.contains(host.name) &&
                found.hosts[i].empty()) {
                found.hosts[i].push_back({.severity = Verdict::inconclusive,
                                          .symptom = Symptom::missing,
                                          .benchmark = scan.benchmark,
                                          .message = "its latest " + scan.benchmark + " scan is too old"});
            }
            add_findings(judgement.nodes[place], std::move(found.hosts[i]));
        }
        for (FleetFinding& finding : found.fleet) {
            if (!newer.has_retried(finding) && (keeps_doubts || finding.severity >= Verdict::suspect))
                judgement.findings.push_back(std::move(finding));
        }
        newer.add(scan);
    }
    if (places.size() > judged_otherwise)
        std::ranges::sort(judgement.nodes, NaturalLess{}, &NodeVerdict::node);
}

std::vector<NetworkMatrix> network_matrices(std::span<const Scan> scans, const JudgementSettings& settings) {
    std::map<std::string, MatrixDraft> drafts;
    for (const Scan& scan : std::views::reverse(scans)) drafts[scan.benchmark].add_older(scan, settings);
    std::vector<NetworkMatrix> matrices;
    for (const auto& [benchmark, draft] : drafts) matrices.push_back(draft.finish(benchmark));
    std::erase_if(matrices, [](const NetworkMatrix& matrix) { return matrix.pairs.empty(); });
    return matrices;
}

}  // namespace fleetvet::validator
