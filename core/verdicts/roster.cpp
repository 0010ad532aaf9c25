#include "core/verdicts/roster.hpp"

#include "core/results/result_filter.hpp"
#include "core/verdicts/drift.hpp"

namespace fleetvet::inline core {

bool Waiver::covers(const NodeVerdict& of, const Finding& finding) const {
    constexpr double rounding_error = 1e-9;
    if ((node.empty() ? cohort != of.cohort : node != of.node) ||
        (!device.empty() && device != finding.device && device != finding.peer))
        return false;
    if (is_drift(finding)) return names_setting(waived_setting(benchmark), finding.metric);
    return finding.is_of_speed() && finding.deviation >= -down_to - rounding_error &&
           ResultFilter{.benchmarks = {benchmark}}.has_metric(finding.benchmark, finding.metric);
}

Service Roster::service_of(const std::string& node) const {
    const auto found = absent.find(node);
    return found == absent.end() ? Service::active : found->second.state;
}

std::string Roster::present_name(std::string name, Time time) const {
    for (const Renaming& one : renamings) {
        if (one.from == name && time <= one.time) name = one.to;
    }
    return name;
}

bool Roster::has_cleared(const std::string& node, Time time) const {
    const auto found = cleared.find(node);
    return found != cleared.end() && time <= found->second;
}

}  // namespace fleetvet::inline core
