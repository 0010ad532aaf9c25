#include "report/prometheus.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/text.hpp"
#include "report/finding_kind.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

using LabelSets = std::set<std::vector<std::string>>;

std::string label(std::string_view name, std::string_view value) {
    std::string text = std::string(name) + "=\"";
    for (const char c : printable(value))
        text += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
    return text + '"';
}

double seconds_of(Time time) {
    return std::chrono::duration<double>(time.time_since_epoch()).count();
}

/// Null for a node that the gauges do not show.
const NodeVerdict* verdict_on(const Judgement& judgement, const std::string& node) {
    const auto found = std::ranges::lower_bound(judgement.nodes, node, NaturalLess{}, &NodeVerdict::node);
    return found != judgement.nodes.end() && found->node == node ? &*found : nullptr;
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

    /// 1 for each, however often it was found: a series that is given twice would spoil the whole file.
    void add_each(const LabelSets& series) {
        for (const std::vector<std::string>& labels : series) add(1, labels);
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
    gauges.begin("node_repeat_offender", "1 for a node that is in more failed jobs than those jobs explain.");
    for (const auto& [name, node] : nodes) {
        if (!node->offender.empty()) gauges.add(1, {name, label("standing", node->offender)});
    }
    gauges.begin("node_repair_timestamp_seconds", "When the last step to repair each held node began.");
    for (const auto& [name, node] : nodes) {
        if (const std::optional<Repair>& step = node->repair)
            gauges.add(seconds_of(step->began),
                       {name, label("step", step->name()), label("state", to_string(step->state))});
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
    LabelSets faults;
    for (const FleetFinding& one : judgement.findings) {
        if (one.severity == Verdict::healthy) continue;
        faults.insert({label("kind", to_string(one.kind)),
                       label("part", one.part.empty() ? one.cohort : one.part),
                       label("verdict", to_string(one.severity))});
    }
    gauges.begin("shared_fault",
                 "1 for each uplink, switch, storage target or cohort that is at fault as a whole.");
    gauges.add_each(faults);
}

/// One series a node, so that a node with a hundred findings costs no more than another.
void add_problems(const Judgement& judgement, Gauges& gauges) {
    constexpr std::size_t longest_cause = 160;
    gauges.begin("node_problem", "1 for the leading finding of each node that is not healthy.");
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.verdict == Verdict::healthy || node.findings.empty()) continue;
        const Finding& leading = node.findings[0];
        const Problem problem =
            leading.is_bad() && !node.problems.empty() ? node.problems[0] : Problem{.action = Action::none};
        gauges.add(1, {label("node", node.node), label("kind", kind_of(leading)),
                       label("benchmark", leading.benchmark), label("action", to_string(problem.action)),
                       label("cause", problem.cause.substr(0, longest_cause))});
    }
    LabelSets parts;
    for (const NodeVerdict& node : judgement.nodes) {
        for (const Finding& one : node.findings) {
            if (one.marks_part)
                parts.insert({label("node", node.node), label("device", one.device),
                              label("part", one.device_id), label("fault", to_string(one.fault))});
        }
    }
    gauges.begin("node_marked_part", "1 for each marked part that is in a node.");
    gauges.add_each(parts);
    gauges.begin("node_speed_unverified",
                 "1 for a healthy node whose speed met no standard from outside it.");
    for (const NodeVerdict& node : judgement.nodes) {
        if (validator::unverified_speed(node)) gauges.add(1, {label("node", node.node)});
    }
}

/// Whether the verdict of a node that `shared` names is that fault's doing, and no fault of its own.
bool accounts_for(const FleetFinding& shared, const NodeVerdict& node) {
    if (shared.kind == FleetFinding::Kind::rack || shared.kind == FleetFinding::Kind::version)
        return node.explained;
    const auto is_of_it = [&](const Finding& one) {
        return is_drift(one) || one.benchmark == shared.benchmark ||
               std::ranges::any_of(shared.metrics, [&](const std::string& metric) {
                   return metric.starts_with(one.benchmark + '/');
               });
    };
    const bool leaves_doubt = shared.severity != Verdict::healthy ||
                              shared.kind == FleetFinding::Kind::split ||
                              shared.kind == FleetFinding::Kind::failing_test;
    return leaves_doubt && node.verdict == Verdict::inconclusive &&
           std::ranges::all_of(node.findings, is_of_it);
}

void add_explained_nodes(const Judgement& judgement, Gauges& gauges) {
    gauges.begin("node_explained", "1 for a node whose verdict a finding of the fleet accounts for.");
    std::set<const NodeVerdict*> explained;
    for (const FleetFinding& shared : judgement.findings) {
        const std::string& part = shared.part.empty() ? shared.rack : shared.part;
        for (const std::string& name : shared.nodes) {
            const NodeVerdict* node = verdict_on(judgement, name);
            if (node != nullptr && accounts_for(shared, *node) && explained.insert(node).second)
                gauges.add(1, {label("node", name), label("kind", to_string(shared.kind)),
                               label("part", part.empty() ? shared.cohort : part)});
        }
    }
}

void add_holds_and_waivers(const FleetStatus& status, Gauges& gauges) {
    const auto is_shown = [&](const std::string& node) {
        return verdict_on(status.judgement, node) != nullptr;
    };
    gauges.begin("node_held_timestamp_seconds", "When the hold of each held node began.");
    for (const auto& [node, hold] : status.holds)
        gauges.add(seconds_of(hold.since),
                   {label("node", node), label("holder", hold.is_manual() ? "hand" : "fleetvet")});
    gauges.begin("node_hold_blocked", "1 for a node whose hold the circuit breaker has stopped.");
    for (const std::string& node : status.blocked) {
        if (is_shown(node)) gauges.add(1, {label("node", node)});
    }
    std::map<std::vector<std::string>, Time> ends;
    for (const Waiver& one : status.waivers) {
        if (!is_shown(one.node)) continue;
        Time& end = ends.try_emplace({label("node", one.node), label("benchmark", one.benchmark)}, one.until)
                        .first->second;
        end = std::min(end, one.until);
    }
    gauges.begin("node_waiver_end_timestamp_seconds", "When the node's first waiver of the benchmark ends.");
    for (const auto& [labels, end] : ends) gauges.add(seconds_of(end), labels);
}

/// Those of fleetvet's own work, which no verdict shows.
void add_own_faults(const FleetStatus& status, Gauges& gauges) {
    const auto stands = [&](std::string_view kind) {
        return std::ranges::count(status.faults, kind, &StandingFault::kind) > 0 ? 1 : 0;
    };
    gauges.begin("night_failed", "1 from a night that stopped short or reached no node, until one finishes.");
    gauges.add(stands("night"));
    gauges.begin("engine_down", "1 while the engine that holds nodes does not answer.");
    gauges.add(stands("engine"));
    LabelSets refused;
    for (const StandingFault& fault : status.faults) {
        if (fault.kind == "failed" && verdict_on(status.judgement, fault.node) != nullptr)
            refused.insert(std::vector{label("node", fault.node)});
    }
    gauges.begin("node_action_failed", "1 for a node that the engine has failed to hold or to release.");
    gauges.add_each(refused);
}

}  // namespace

std::string format_prometheus(const FleetStatus& status) {
    const Judgement& judgement = status.judgement;
    Gauges gauges;
    gauges.begin("node_verdict", "1 for the node's present verdict, and 0 for the others.");
    for (const NodeVerdict& node : judgement.nodes) {
        for (const Verdict verdict : all_verdicts) {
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
    add_problems(judgement, gauges);
    add_explained_nodes(judgement, gauges);
    add_holds_and_waivers(status, gauges);
    add_shared_faults(judgement, gauges);
    add_own_faults(status, gauges);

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
    gauges.begin("night_finished_timestamp_seconds", "When the last night finished.");
    gauges.add(seconds_of(status.night->finished));
    gauges.begin("night_blocked_holds", "Holds that the circuit breaker stopped in the last night.");
    gauges.add(static_cast<double>(status.blocked.size()));
    return gauges.text();
}

}  // namespace fleetvet::report
