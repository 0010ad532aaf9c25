#include "report/text/planning/plan_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "selector/plan/node_state.hpp"

namespace fleetvet::report {
namespace {

using Rows = std::vector<std::vector<std::string>>;

double in_hours(Duration duration) {
    return 24 * selector::in_days(duration);
}

std::string node_hours(Duration duration) {
    const double hours = in_hours(duration);
    return fmt::format("{:.{}f} node-hours", hours, hours < 0.1 ? 3 : hours < 10 ? 2 : 1);
}

std::string day_of(Time time) {
    return format_time(time).substr(0, 10);
}

std::string what_runs(const NodePlan& node) {
    return node.whole ? "the whole suite" : node.benchmarks.empty() ? "nothing" : join(node.benchmarks, ", ");
}

std::vector<std::string> nodes_where(const Plan& plan, bool (*predicate)(const NodePlan&)) {
    std::vector<std::string> names;
    for (const NodePlan& node : plan.nodes) {
        if (predicate(node)) names.push_back(node.node);
    }
    return names;
}

bool is_skipped(const NodePlan& node) {
    return node.benchmarks.empty();
}

bool is_partial(const NodePlan& node) {
    return !node.whole && !is_skipped(node);
}

std::string node_table(const Plan& plan) {
    Rows rows{{"node", "risk", "runs", "takes", "next due", "why"}};
    for (const NodePlan& node : plan.nodes) {
        rows.push_back({node.node, selector::format_chance(node.probability), what_runs(node),
                        is_skipped(node) ? "" : format_duration(node.cost), day_of(node.next_due),
                        node.reason});
    }
    return format_table(rows);
}

std::string node_groups(const Plan& plan) {
    std::map<Why, std::vector<const NodePlan*>> groups;
    for (const NodePlan& node : plan.nodes) groups[node.why].push_back(&node);
    std::string text;
    for (const auto& [why, nodes] : groups) {
        std::vector<std::string> names;
        for (const NodePlan* node : nodes) names.push_back(node->node);
        const NodePlan& riskiest = **std::ranges::max_element(nodes, {}, &NodePlan::probability);
        const Time due = (*std::ranges::min_element(nodes, {}, &NodePlan::next_due))->next_due;
        text += paragraph(
            fmt::format("{}, {}: {}", to_string(why), counted(nodes.size(), "node"), brief_hostlist(names)),
            0);
        text += paragraph(fmt::format("For example, {} runs {}: {}. Next due in this group: by {}.",
                                      riskiest.node, what_runs(riskiest), riskiest.reason, day_of(due)),
                          4);
    }
    return text + "--all lists every node.\n";
}

std::string format_details(const Plan& plan, const TextStyle& style) {
    constexpr std::size_t max_listed = 20;
    Rows rows{{"benchmark", "share of defects it finds", "takes", "nodes"}};
    for (const BenchmarkPlan& one : plan.benchmarks) {
        rows.push_back({one.benchmark, selector::format_chance(one.coverage),
                        format_duration(one.duration) + (one.timed ? "" : " (assumed)"),
                        std::to_string(one.nodes)});
    }
    std::string text =
        '\n' + (style.everything || plan.nodes.size() <= max_listed ? node_table(plan) : node_groups(plan));
    text += '\n' + format_table(rows) + '\n';
    for (const std::string& note : plan.notes) text += paragraph(note, 0);
    for (const std::string& warning : plan.warnings) text += paragraph("warning: " + warning, 0);
    return text;
}

std::string spending(const NightPlan& plan) {
    const std::size_t skipped = nodes_where(plan, is_skipped).size();
    const std::size_t partial = nodes_where(plan, is_partial).size();
    return fmt::format("{} with the whole suite, {} with a part of it and {} skipped, for {} {}",
                       counted(plan.nodes.size() - skipped - partial, "node"), partial, skipped,
                       node_hours(plan.cost),
                       plan.budget ? "of a budget of " + node_hours(*plan.budget) : "with no budget");
}

JsonText& add_plan(JsonText& json, const Plan& plan) {
    std::vector<JsonText> nodes;
    for (const NodePlan& node : plan.nodes) {
        nodes.emplace_back()
            .add("node", node.node)
            .add("probability", node.probability)
            .add("benchmarks", node.benchmarks)
            .add("whole", node.whole)
            .add("node_hours", in_hours(node.cost))
            .add("why", to_string(node.why))
            .add("reason", node.reason)
            .add("last_measured", node.last_measured)
            .add("next_due", node.next_due);
    }
    std::vector<JsonText> benchmarks;
    for (const BenchmarkPlan& one : plan.benchmarks) {
        benchmarks.emplace_back()
            .add("benchmark", one.benchmark)
            .add("coverage", one.coverage)
            .add("seconds", 3600 * in_hours(one.duration))
            .add("timed", one.timed)
            .add("nodes", one.nodes);
    }
    return json.add("time", plan.time)
        .add("node_hours", in_hours(plan.cost))
        .add("full_node_hours", in_hours(plan.full_cost))
        .add("nodes", nodes)
        .add("benchmarks", benchmarks)
        .add("known_defects", plan.known_defects)
        .add("notes", plan.notes)
        .add("warnings", plan.warnings);
}

}  // namespace

std::string format_plan(const NightPlan& plan, const TextStyle& style) {
    std::string text = paragraph(fmt::format("Tonight: {}.", spending(plan)), 0);
    if (plan.cost < plan.full_cost && plan.findable_defects > 0) {
        text += paragraph(
            fmt::format("That should find {} of what the whole suite on every node would, in {} of its time.",
                        selector::format_chance(plan.expected_defects / plan.findable_defects),
                        selector::format_chance(in_hours(plan.cost) / in_hours(plan.full_cost))),
            0);
    }
    return text + format_details(plan, style);
}

std::string format_plan(const JobPlan& plan, const TextStyle& style) {
    std::string text =
        fmt::format("A job of {} on {} has a {} risk of an incident, and the threshold is {}.\n",
                    format_duration(plan.duration), counted(plan.nodes.size(), "node"),
                    selector::format_chance(plan.probability), selector::format_chance(plan.threshold));
    const bool any_due =
        std::ranges::any_of(plan.nodes, [](const NodePlan& node) { return node.why <= Why::overdue; });
    const bool any_more = std::ranges::any_of(plan.nodes, [&](const NodePlan& node) {
        return node.why > Why::overdue && !node.whole && node.benchmarks.size() > plan.chosen.size();
    });
    const std::string what = plan.chosen.empty()
                                 ? "what is due"
                                 : join(plan.chosen, ", ") + (any_due ? ", and what is due" : "") +
                                       (any_more ? ", and more on some nodes" : "");
    const std::string effect = fmt::format("takes {} and leaves a risk of {}", node_hours(plan.cost),
                                           selector::format_chance(plan.remaining));
    if (plan.decision == JobDecision::skip) {
        text += "Skip validation.\n";
    } else if (plan.decision == JobDecision::validate) {
        text +=
            paragraph(fmt::format("Run {}. That {}.{}", what, effect,
                                  plan.chosen.empty() ? ""
                                  : plan.exact        ? " No choice is cheaper."
                                               : " It is the choice that lowers the risk most for its time."),
                      0);
    } else {
        text += paragraph(
            fmt::format("No benchmarks can bring it under. The best use of the time is to run {}. That {}.",
                        what, effect),
            0);
    }
    return text + format_details(plan, style);
}

std::string format_skipped(const NightPlan& plan) {
    std::string text = paragraph(fmt::format("The plan was {}.", spending(plan)), 0);
    if (const std::vector<std::string> names = nodes_where(plan, is_partial); !names.empty())
        text += paragraph(
            "Measured in part, and for the rest judged on earlier results: " + brief_hostlist(names), 2);
    if (const std::vector<std::string> names = nodes_where(plan, is_skipped); !names.empty())
        text += paragraph("Skipped, so neither measured nor judged tonight: " + brief_hostlist(names), 2);
    return text;
}

JsonText to_json(const NightPlan& plan) {
    JsonText json;
    json.add("budget_node_hours", plan.budget ? std::optional(in_hours(*plan.budget)) : std::nullopt)
        .add("expected_defects", plan.expected_defects)
        .add("findable_defects", plan.findable_defects)
        .add("skipped", nodes_where(plan, is_skipped))
        .add("partial", nodes_where(plan, is_partial));
    return add_plan(json, plan);
}

JsonText to_json(const JobPlan& plan) {
    JsonText json;
    json.add("decision", to_string(plan.decision))
        .add("hours", in_hours(plan.duration))
        .add("threshold", plan.threshold)
        .add("probability", plan.probability)
        .add("remaining", plan.remaining)
        .add("findable", plan.findable)
        .add("chosen", plan.chosen)
        .add("exact", plan.exact);
    return add_plan(json, plan);
}

}  // namespace fleetvet::report
