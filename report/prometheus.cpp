#include "report/prometheus.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/text.hpp"
#include "core/verdicts/drift.hpp"

namespace fleetvet::report {
namespace {

std::string label(std::string_view name, std::string_view value) {
    std::string text = std::string(name) + "=\"";
    for (const char c : printable(value))
        text += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
    return text + '"';
}

class Gauges {
public:
    void begin(std::string_view name, std::string_view help) {
        name_ = "fleetvet_" + std::string(name);
        text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
    }

    void add(double value, const std::vector<std::string>& labels = {}) {
        text_ += fmt::format("{}{} {}\n", name_, labels.empty() ? "" : '{' + join(labels, ",") + '}', value);
    }

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    std::string name_;
    std::string text_;
};

void add_node_details(const FleetStatus& status, Gauges& gauges) {
    std::vector<std::pair<std::string, const FleetStatus::Node*>> nodes;
    for (const NodeVerdict& node : status.judgement.nodes) {
        if (const auto details = status.nodes.find(node.node); details != status.nodes.end())
            nodes.emplace_back(label("node", node.node), &details->second);
    }
    gauges.begin("node_results_age_seconds",
                 "The age of the node's newest result when the gauges were written.");
    for (const auto& [name, node] : nodes) {
        if (node->age) gauges.add(std::round(std::chrono::duration<double>(*node->age).count()), {name});
    }
    gauges.begin("node_incident_risk_ratio", "The chance of an incident on the node within a day.");
    for (const auto& [name, node] : nodes) {
        if (node->risk) gauges.add(*node->risk, {name});
    }
    gauges.begin(
        "node_benchmark_deviation_ratio",
        "The deviation of the node's worst result in the benchmark, flagged or not; negative is worse.");
    for (const auto& [name, node] : nodes) {
        for (const auto& [benchmark, deviation] : node->deviations)
            gauges.add(deviation, {name, label("benchmark", benchmark)});
    }
}

void add_drifted_settings(const Judgement& judgement, Gauges& gauges) {
    gauges.begin("node_drift", "1 for each setting in which a node differs from its cohort.");
    for (const NodeVerdict& node : judgement.nodes) {
        std::set<std::string> settings;
        for (const Finding& finding : node.findings) {
            if (is_drift(finding)) settings.insert(label("setting", finding.metric));
        }
        for (const std::string& setting : settings) gauges.add(1, {label("node", node.node), setting});
    }
}

void add_shared_faults(const Judgement& judgement, Gauges& gauges) {
    std::set<std::vector<std::string>> faults;
    for (const FleetFinding& one : judgement.findings) {
        if (one.severity == Verdict::healthy) continue;
        faults.insert({label("kind", to_string(one.kind)),
                       label("part", one.part.empty() ? one.cohort : one.part),
                       label("verdict", to_string(one.severity))});
    }
    gauges.begin("shared_fault",
                 "1 for each uplink, switch, storage target or cohort that is at fault as a whole.");
    for (const std::vector<std::string>& labels : faults) gauges.add(1, labels);
}

}  // namespace

std::string format_prometheus(const FleetStatus& status) {
    const Judgement& judgement = status.judgement;
    Gauges gauges;
    gauges.begin("node_verdict", "1 for the node's present verdict, and 0 for the others.");
    for (const NodeVerdict& node : judgement.nodes) {
        for (const Verdict verdict :
             {Verdict::healthy, Verdict::inconclusive, Verdict::suspect, Verdict::defective}) {
            gauges.add(node.verdict == verdict ? 1 : 0,
                       {label("node", node.node), label("cohort", node.cohort),
                        label("verdict", to_string(verdict))});
        }
    }
    gauges.begin("node_worst_deviation_ratio",
                 "The deviation of the node's worst finding; negative is worse, and 0 is none.");
    std::set<std::string, NaturalLess> names;
    for (const NodeVerdict& node : judgement.nodes) {
        double worst = 0;
        for (const Finding& finding : node.findings) worst = std::min(worst, finding.deviation.value_or(0));
        gauges.add(worst, {label("node", node.node)});
        names.insert(node.node);
    }
    gauges.begin("node_held", "1 if fleetvet has taken the node out of service.");
    for (const auto& hold : status.holds) names.insert(hold.first);
    for (const std::string& name : names)
        gauges.add(status.holds.contains(name) ? 1 : 0, {label("node", name)});
    gauges.begin("node_maintenance", "1 for a node in maintenance. Other nodes have no such series.");
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.service == Service::maintenance) gauges.add(1, {label("node", node.node)});
    }
    add_drifted_settings(judgement, gauges);
    add_node_details(status, gauges);
    add_shared_faults(judgement, gauges);

    gauges.begin("fleet_findings", "Findings that belong to no one node, by kind.");
    for (int number = 0; number < FleetFinding::kind_count; ++number) {
        const auto kind = static_cast<FleetFinding::Kind>(number);
        gauges.add(static_cast<double>(std::ranges::count(judgement.findings, kind, &FleetFinding::kind)),
                   {label("kind", to_string(kind))});
    }
    gauges.begin("criteria_version", "The version of the criteria in force; 0 if there are none.");
    gauges.add(static_cast<double>(judgement.criteria_version));
    gauges.begin("undelivered_messages", "Notifications that their receiver has not taken.");
    gauges.add(static_cast<double>(status.undelivered_messages));
    if (!status.night) return gauges.text();
    gauges.begin("night_finished_timestamp_seconds", "When the fleet job last finished.");
    gauges.add(std::chrono::duration<double>(status.night->finished.time_since_epoch()).count());
    gauges.begin("night_blocked_holds", "Holds that the circuit breaker stopped in the last fleet job.");
    gauges.add(static_cast<double>(status.blocked_holds));
    return gauges.text();
}

}  // namespace fleetvet::report
