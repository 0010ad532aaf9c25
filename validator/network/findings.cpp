#include "validator/network/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

using Kind = NetworkPart::Kind;

enum class Loopback { untried, fine, slow };

class Wording {
public:
    Wording(const Scan& scan, const JudgementSettings& settings)
        : scan_(scan), settings_(settings), tree_(scan.tree()) {
        found.hosts.resize(scan.hosts.size());
        for (const Probe& probe : scan.probes) {
            if (probe.members.size() == 1) loopbacks_.push_back(&probe);
        }
    }

    void add(const NetworkFault& fault) {
        if (fault.parts.size() == 1 && fault.link_count() == 1) return add_link(fault);
        found.fleet.push_back(fabric_finding(fault));
        for (const NetworkPart part : fault.parts) {
            if (part.kind != Kind::link) continue;
            // Of two ends, one is the healthy partner of the other.
            Finding finding = finding_of(fault.evidence[0], fault.rails[0]);
            finding.severity = fault.link_count() == 1 ? Verdict::suspect : Verdict::inconclusive;
            finding.message =
                fmt::format("{}, and it is ambiguous what is at fault: {}",
                            result_of(fault.evidence[0], fault.rails[0]), choice_of(fault.parts));
            found.hosts[part.id].push_back(std::move(finding));
        }
    }

    void add(const UnexplainedPaths& paths) {
        const ProbeScore& worst = paths.evidence[0];
        FleetFinding finding = fleet_finding(FleetFinding::Kind::network, worst, paths.confirmed);
        if (!paths.confirmed && !worst.failed) finding.severity = Verdict::suspect;
        finding.part = tree_[paths.top].name;
        std::vector<std::string> routes;
        std::set<HostId> ends;
        for (const ProbeScore& grade : paths.evidence) {
            const Members& members = scan_.probes[grade.probe].members;
            routes.push_back(members.size() == 2 ? join(scan_.names_of(members), " to ")
                                                 : "the group of " + scan_.hosts[members[0]].name);
            ends.insert(members.begin(), members.end());
            if (grade.failed && members.size() == 2) doubt_ends(grade, members);
        }
        finding.nodes = scan_.names_of({ends.begin(), ends.end()});
        const bool of_group = scan_.probes[worst.probe].members.size() > 2;
        finding.message =
            fmt::format("{} {}{} slow ({}), though {}. At worst {}. {}", counted(routes.size(), "path"),
                        finding.part.empty() ? "" : "over " + finding.part + ' ',
                        routes.size() == 1 ? "is" : "are", some_of(routes),
                        of_group ? "each half of the group passes" : "each end is fine with other partners",
                        result_of(worst, scan_.lanes[worst.lane].device),
                        tree_.switches().size() == 1 ? "With --topology a switch or an uplink might be named"
                                                     : "Check the links between them");
        found.fleet.push_back(std::move(finding));
    }

    void add(const UnresolvedHost& unsettled) {
        const ScanHost& host = scan_.hosts[unsettled.host];
        Finding finding{.severity = Verdict::inconclusive,
                        .symptom = Symptom::link,
                        .benchmark = scan_.benchmark,
                        .device = unsettled.rail,
                        .time = scan_.time};
        std::string why;
        switch (unsettled.reason) {
            case UnresolvedHost::Reason::not_run:
                finding.against = Against::health;
                finding.outcome = host.trouble == Outcome::ok ? Outcome::error : host.trouble;
                why = !host.detail.empty() ? host.detail
                      : scan_.complete     ? "it had no partner that could be run"
                                           : "the scan was interrupted";
                break;
            case UnresolvedHost::Reason::uncompared:
                why = "nothing compares with its results, which takes four like nodes at one distance";
                break;
            case UnresolvedHost::Reason::masked:
                why = "each of its probes met a fault of some other part";
                break;
            case UnresolvedHost::Reason::no_rail:
                why = "it has no result there, though its cohort has";
                break;
            case UnresolvedHost::Reason::all_fail: why = "the test fails for most nodes"; break;
        }
        finding.message = fmt::format("its {} link{} is not validated: {}", scan_.benchmark,
                                      unsettled.rail.empty() ? "" : " on " + unsettled.rail, why);
        found.hosts[unsettled.host].push_back(std::move(finding));
    }

    void add_slow_distance(const ProbeScore& typical) {
        FleetFinding finding = fleet_finding(FleetFinding::Kind::network, typical, false);
        finding.severity = Verdict::healthy;
        const SwitchTree::Route route = tree_.route(scan_.probes[typical.probe].members);
        finding.message = fmt::format(
            "{} {} is {} over {}, for all pairs alike. Unless the fabric is built so, that tier is at fault",
            scan_.benchmark, finding.metric, comparison_of(finding_of(typical, ""), "the nearest pairs"),
            counted(route.min_hops + route.max_hops, "uplink"));
        found.fleet.push_back(std::move(finding));
    }

    ScanFindings found;

private:
    /// That each passes with others does not show which of them, if either, is sound.
    void doubt_ends(const ProbeScore& failure, const Members& ends) {
        for (std::size_t side = 0; side < ends.size(); ++side) {
            Finding finding = finding_of(failure, scan_.lanes[failure.lane].device);
            finding.message =
                fmt::format("{} with {}, and the two have not passed together since",
                            result_of(failure, finding.device), scan_.hosts[ends[1 - side]].name);
            found.hosts[ends[side]].push_back(std::move(finding));
        }
    }

    [[nodiscard]] Verdict severity_of(const ProbeScore& grade, bool confirmed) const {
        if (grade.failed) return confirmed ? Verdict::defective : Verdict::inconclusive;
        const bool large = -std::expm1(-grade.loss) > 1 - settings_.alpha;
        return large || (settings_.strict && confirmed) ? Verdict::defective : Verdict::suspect;
    }

    /// Its outcome stays `ok` here, since a failure would hold the node by itself.
    [[nodiscard]] Finding finding_of(const ProbeScore& grade, const std::string& rail) const {
        const RailMetric& lane = scan_.lanes[grade.lane];
        Finding finding{.symptom = Symptom::link,
                        .against = grade.failed ? Against::health : Against::fleet,
                        .benchmark = scan_.benchmark,
                        .metric = lane.metric,
                        .device = rail,
                        .unit = lane.unit,
                        .time = std::max(scan_.time, scan_.probes[grade.probe].time)};
        const Scale scale{.better = lane.better};
        if (!grade.failed) set_levels(finding, scale, scale.level(grade.value), scale.level(grade.expected));
        return finding;
    }

    /// "mlx5_0 rdma write_bw is 40% below pairs at the same distance (30 against 50 GB/s)".
    [[nodiscard]] std::string result_of(const ProbeScore& grade, const std::string& rail) const {
        const Finding finding = finding_of(grade, rail);
        const Probe& probe = scan_.probes[grade.probe];
        if (!grade.failed) {
            return subject_of(finding) + " is " +
                   comparison_of(finding, probe.members.size() > 2 ? "groups of the same size"
                                                                   : "pairs at the same distance");
        }
        return fmt::format("{} {}{}", subject_of(finding),
                           scan_.lanes[grade.lane].outcome == Outcome::timeout ? "timed out" : "failed",
                           probe.detail.empty() ? "" : " (" + probe.detail + ')');
    }

    [[nodiscard]] std::string name_of(NetworkPart part) const {
        return part.kind == Kind::link ? scan_.hosts[part.id].name : tree_[part.id].name;
    }

    [[nodiscard]] std::string choice_of(const std::vector<NetworkPart>& parts) const {
        std::vector<std::string> links;
        std::vector<std::string> choices;
        for (const NetworkPart part : parts) {
            if (part.kind == Kind::link) links.push_back(name_of(part));
            if (part.kind == Kind::uplink) choices.push_back("the uplinks of " + name_of(part));
            if (part.kind == Kind::network_switch) choices.push_back("the switch " + name_of(part));
        }
        if (!links.empty()) {
            choices.insert(choices.begin(), links.size() > 2 ? "the link of one of " + some_of(links)
                                                             : "the link of " + join(links, " or of "));
        }
        return join(choices, ", or ");
    }

    /// A card that is slow by itself shows at least a good part of the loss that its link has.
    [[nodiscard]] Loopback loopback_of(HostId host, const std::string& rail, double link_loss) const {
        const auto own =
            std::ranges::find(loopbacks_, host, [](const Probe* one) { return one->members[0]; });
        if (own == loopbacks_.end()) return Loopback::untried;
        Loopback result = Loopback::untried;
        for (const LaneValue& reading : (*own)->readings) {
            const RailMetric& lane = scan_.lanes[reading.lane];
            if (lane.device != rail || lane.better != Better::higher) continue;
            std::vector<double> others;
            for (const Probe* other : loopbacks_) {
                const auto like = std::ranges::find(other->readings, reading.lane, &LaneValue::lane);
                if (other->purpose == Probe::Purpose::control && like != other->readings.end())
                    others.push_back(like->value);
            }
            if (others.empty()) continue;
            if (reading.value < median_of(others) * std::exp(-std::clamp(link_loss / 2, 0.05, 0.2)))
                return Loopback::slow;
            result = Loopback::fine;
        }
        return result;
    }

    void add_link(const NetworkFault& fault) {
        for (std::size_t i = 0; i < fault.rails.size(); ++i) {
            const ProbeScore& grade = fault.evidence[i];
            const Loopback loopback = loopback_of(fault.parts[0].id, fault.rails[i], grade.loss);
            Finding finding = finding_of(grade, fault.rails[i]);
            finding.confirmed = fault.confirmed;
            if (loopback != Loopback::untried)
                finding.category = loopback == Loopback::slow ? "card" : "cable";
            finding.severity = fault.doubtful ? Verdict::suspect : severity_of(grade, fault.confirmed);
            if (fault.confirmed) finding.outcome = scan_.lanes[grade.lane].outcome;
            finding.message = fmt::format("{} in {} of its {}{}", result_of(grade, fault.rails[i]),
                                          fault.slow, counted(fault.crossing, "probe"),
                                          loopback == Loopback::untried ? ""
                                          : loopback == Loopback::fine  ? "; its loopback is fine"
                                                                        : "; its loopback is slow too");
            found.hosts[fault.parts[0].id].push_back(std::move(finding));
        }
    }

    [[nodiscard]] FleetFinding fleet_finding(FleetFinding::Kind kind, const ProbeScore& grade,
                                             bool confirmed) const {
        FleetFinding finding{.kind = kind,
                             .benchmark = scan_.benchmark,
                             .metric = scan_.lanes[grade.lane].metric,
                             .deviation = grade.deviation(scan_),
                             .severity = severity_of(grade, confirmed),
                             .confirmed = confirmed};
        finding.metrics = {finding.benchmark + '/' + finding.metric};
        return finding;
    }

    [[nodiscard]] FleetFinding fabric_finding(const NetworkFault& fault) const {
        const ProbeScore& grade = fault.evidence[0];
        const Kind first = fault.parts[0].kind;
        const bool one_kind = first != Kind::link && first == fault.parts.back().kind;
        FleetFinding finding = fleet_finding(!one_kind               ? FleetFinding::Kind::network
                                             : first == Kind::uplink ? FleetFinding::Kind::uplink
                                                                     : FleetFinding::Kind::network_switch,
                                             grade, fault.confirmed);
        if (fault.link_count() > 1) finding.severity = Verdict::inconclusive;
        std::vector<std::string> names;
        std::set<HostId> hosts;
        for (const NetworkPart part : fault.parts) {
            if (std::ranges::count(names, name_of(part)) == 0) names.push_back(name_of(part));
            if (part.kind == Kind::link) hosts.insert(part.id);
            if (fault.link_count() == 0)
                hosts.insert(tree_[part.id].all_hosts.begin(), tree_[part.id].all_hosts.end());
        }
        finding.part = names.size() > 4 ? some_of(names) : join(names, " or ");
        finding.nodes = scan_.names_of({hosts.begin(), hosts.end()});

        const std::string result = fmt::format(
            "{} in {} of {}{}", result_of(grade, fault.rails[0]), fault.slow,
            counted(fault.crossing, "probe"),
            fault.rails.size() > 1 ? fmt::format(", and likewise on {} rails in all", fault.rails.size())
                                   : "");
        const std::string load = fault.needs_load ? " under load, though one pair alone gets through" : "";
        if (fault.parts.size() > 1) {
            finding.message = fmt::format("{}{}, and it is ambiguous what is at fault: {}", result, load,
                                          choice_of(fault.parts));
        } else {
            finding.message =
                fmt::format("{} {} {}{}: {}", choice_of(fault.parts), first == Kind::uplink ? "are" : "is",
                            grade.failed ? "down" : "slow", load, result);
        }
        if (!one_kind) return finding;
        finding.message += first == Kind::uplink
                               ? ". Look for an uplink that is down or has errors"
                               : ". It can hide faults of its nodes, so scan again after its repair";
        const auto racks = std::ranges::count_if(tree_.switches(), [](const SwitchTree::Switch& one) {
            return one.switches.empty() && one.own_hosts.size() > 1;
        });
        if (fault.needs_load && racks < 3)
            finding.message += "; if the rack is built so, set `oversubscription` under `scan` in the config";
        return finding;
    }

    const Scan& scan_;
    const JudgementSettings& settings_;
    SwitchTree tree_;
    std::vector<const Probe*> loopbacks_;
};

}  // namespace

ScanFindings findings_of(const Scan& scan, const Blame& blame, const JudgementSettings& settings) {
    Wording wording(scan, settings);
    for (const NetworkFault& fault : blame.faults) wording.add(fault);
    for (const UnexplainedPaths& paths : blame.strays) wording.add(paths);
    for (const UnresolvedHost& unsettled : blame.unsettled) wording.add(unsettled);
    for (const ProbeScore& typical : blame.slow_distances) wording.add_slow_distance(typical);
    const auto add_doubt = [&](FleetFinding::Kind kind, std::string message) {
        FleetFinding finding{.kind = kind, .benchmark = scan.benchmark, .message = std::move(message)};
        finding.severity = Verdict::inconclusive;
        for (const ScanHost& host : scan.hosts) finding.nodes.push_back(host.name);
        wording.found.fleet.push_back(std::move(finding));
    };
    if (!blame.mass_failure.empty()) {
        add_doubt(
            FleetFinding::Kind::failing_test,
            fmt::format("{} fails between most nodes, so the test, a firewall or a shared setting is the "
                        "likely cause and no part is blamed: {}",
                        scan.benchmark, blame.mass_failure));
    }
    if (!scan.complete) {
        add_doubt(FleetFinding::Kind::network,
                  fmt::format("the {} scan was interrupted, so some paths were not tried", scan.benchmark));
    }
    return std::move(wording.found);
}

}  // namespace fleetvet::validator
