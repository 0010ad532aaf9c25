#include "report/text/planning/simulation_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::report {
namespace {

using Rows = std::vector<std::vector<std::string>>;

/// "12.0 (11.1 to 12.9)". A `sign` of "+" shows that of a difference.
std::string figure(const Estimate& estimate, int decimals, double scale = 1, std::string_view unit = "",
                   std::string_view sign = "") {
    if (std::isnan(estimate.mean)) return "undefined";
    if (std::isinf(estimate.mean)) return "unbounded";
    const auto number = [&](double value) {
        return fmt::format("{}{:.{}f}", value > 0 ? sign : "", scale * value, decimals);
    };
    std::string mean = number(estimate.mean) + std::string(unit);
    if (!std::isfinite(estimate.low) || estimate.high - estimate.low < 1e-6 * std::abs(estimate.mean) ||
        estimate.high == estimate.low)
        return mean;
    return std::isfinite(estimate.high)
               ? fmt::format("{} ({} to {})", mean, number(estimate.low), number(estimate.high))
               : fmt::format("{} (over {})", mean, number(estimate.low));
}

std::string share_figure(const Estimate& estimate, int decimals = 0) {
    return figure(estimate, decimals, 100, "%");
}

/// A difference in goodput, in percentage points.
std::string points(const Estimate& estimate) {
    return figure(estimate, 2, 100, "", "+");
}

/// The same as "12.0 ±0.9", for a table.
std::string brief_figure(const Estimate& estimate, int decimals, double scale = 1) {
    if (std::isnan(estimate.mean)) return "undefined";
    std::string mean = fmt::format("{:.{}f}", scale * estimate.mean, decimals);
    if (!std::isfinite(estimate.high) || estimate.high == estimate.mean) return mean;
    return fmt::format("{} ±{:.{}f}", mean, scale * (estimate.high - estimate.mean), decimals);
}

const PolicyOutcome& outcome_of(const PolicyComparison& comparison, std::string_view policy) {
    return *std::ranges::find(comparison.policies, policy, &PolicyOutcome::policy);
}

std::string threshold_text(double threshold) {
    return fmt::format("{:g}%", 100 * threshold);
}

std::string setting_text(const SimulationSetting& setting) {
    std::string text = paragraph(
        fmt::format("Scenario {}: {} for {:g} days, {}.", setting.scenario, counted(setting.nodes, "node"),
                    setting.days,
                    setting.seeds > 1 ? fmt::format("as means of {} seeds with 95% intervals", setting.seeds)
                                      : "with one seed, and so no intervals"),
        0);
    for (const std::string& source : setting.sources) text += paragraph(source, 0);
    return text + '\n';
}

std::string policy_tables(std::vector<PolicyOutcome> policies) {
    std::ranges::stable_partition(policies, [](const PolicyOutcome& one) { return one.policy != "ideal"; });
    Rows time{{"policy", "goodput %", "lost to slow nodes %", "utilisation %", "validation hours",
               "user GPU hours"}};
    Rows events{
        {"policy", "incidents", "node-hours between them", "pre-empted", "slow nodes found", "false alarms"}};
    for (const PolicyOutcome& one : policies) {
        time.push_back({one.policy, brief_figure(one.goodput, 2, 100), brief_figure(one.slowed, 2, 100),
                        brief_figure(one.utilisation, 2, 100), brief_figure(one.validation_hours, 0),
                        brief_figure(one.user_gpu_hours, 0)});
        events.push_back({one.policy, brief_figure(one.incidents, 1), figure(one.hours_between_incidents, 0),
                          brief_figure(one.preempted, 1), brief_figure(one.slow_found, 1),
                          brief_figure(one.false_alarms, 1)});
    }
    return format_table(time) + '\n' + format_table(events) +
           paragraph(
               "Goodput is the share of the busy node time that gave work which was kept. Before a job, full "
               "runs every "
               "benchmark (the full set), selector what `plan --for` would choose, and none nothing; in "
               "ideal no node fails.",
               0) +
           '\n';
}

std::string selector_summary(const PolicyComparison& comparison) {
    const PolicyOutcome& selector = outcome_of(comparison, "selector");
    const std::string full_gain = points(outcome_of(comparison, "full").gain);
    return paragraph(
        fmt::format(
            "At a threshold of {}, the selector changes goodput by {} points, for {} of the full set's "
            "validation time. "
            "The full set changes it by {}, {}. Its share of the full set's protection from incidents is {}.",
            threshold_text(selector.threshold), points(selector.gain), share_figure(selector.time_share, 1),
            full_gain,
            std::isnan(selector.gain_share.mean)
                ? "which is no measurable gain, so the selector's share of that gain is undefined"
                : fmt::format("so the selector has {} of that gain", share_figure(selector.gain_share)),
            share_figure(selector.protection)),
        0);
}

std::string advantage_table(const PolicyComparison& comparison) {
    Rows rows{{"the selector minus", "goodput, points", "incidents", "validation hours"}};
    for (const Advantage& one : comparison.advantages)
        rows.push_back({one.over, points(one.goodput), figure(one.incidents, 1, 1, "", "+"),
                        figure(one.validation_hours, 0, 1, "", "+")});
    return format_table(rows) +
           paragraph(
               fmt::format(
                   "Tuned within the selector's validation time, size runs {}, and age runs {}. The row of "
                   "equal-risk is what the risk model adds by itself.",
                   outcome_of(comparison, "size").rule, outcome_of(comparison, "age").rule),
               0);
}

std::string trade_off_table(const PolicyComparison& comparison) {
    Rows rows{{"threshold", "goodput %", "incidents", "of the full set's time", "of its gain",
               "of its protection"}};
    for (const PolicyOutcome& one : comparison.trade_off) {
        rows.push_back({threshold_text(one.threshold), brief_figure(one.goodput, 2, 100),
                        brief_figure(one.incidents, 1), share_figure(one.time_share, 1),
                        share_figure(one.gain_share), share_figure(one.protection)});
    }
    return format_table(rows);
}

std::string ratio_table(const PolicyComparison& comparison) {
    Rows rows{{"the selector's", "here", "in the paper"}};
    for (const HeadlineRatio& ratio : comparison.ratios) {
        const double scale = ratio.is_share ? 100 : 1;
        const std::string_view unit = ratio.is_share ? "%" : " ×";
        rows.push_back({ratio.name, figure(ratio.ours, ratio.is_share ? 2 : 3, scale, unit),
                        fmt::format("{:.2f}{}", scale * ratio.paper, unit)});
    }
    return format_table(rows);
}

}  // namespace

std::string format_simulation(const PolicyComparison& comparison) {
    std::string text = setting_text(comparison) + policy_tables(comparison.policies) +
                       selector_summary(comparison) + '\n' + advantage_table(comparison);
    if (!comparison.trade_off.empty()) text += '\n' + trade_off_table(comparison);
    text += '\n' + ratio_table(comparison) + paragraph(paper_caveat, 0);
    const NightReplay& replay = comparison.replay;
    if (replay.nights == 0) return text;
    return text + '\n' +
           paragraph(fmt::format(
                         "Over the log's last {}, with whole suites on {} of the node-days, the nightly plan "
                         "pre-empts {} of {}, and random choice {}. Their ratio is {}.",
                         counted(replay.nights, "night"), share_figure(replay.node_days, 1),
                         figure(replay.selector, 1), counted(replay.incidents, "incident"),
                         figure(replay.random, 1), figure(replay.advantage, 2)),
                     0);
}

std::string format_recommendation(const Recommendation& recommendation) {
    Rows rows{{"threshold", "node-hours a night", "gain in goodput, points", "validation hours"}};
    for (const Candidate& one : recommendation.searched) {
        rows.push_back({threshold_text(one.threshold), fmt::format("{}", one.budget_node_hours),
                        points(one.gain), brief_figure(one.validation_hours, 0)});
    }
    const Candidate& best = recommendation.confirmed;
    std::string text = setting_text(recommendation) + format_table(rows) + '\n';
    text += paragraph(
        fmt::format("The best is a threshold of {} with {} node-hours a night. On {} other seeds it changes "
                    "goodput by {} "
                    "points, from {} with no validation. If no node ever turns slow, the change is {}.",
                    threshold_text(best.threshold), best.budget_node_hours, recommendation.seeds,
                    points(best.gain), share_figure(recommendation.goodput_without, 2),
                    points(recommendation.gain_if_none_slow)),
        0);
    if (recommendation.config.empty())
        return text + "\nThere is no measurable gain, so no setting is recommended.\n";
    text += fmt::format("\nRecommended, for the config file:\n  {}\n", recommendation.config);
    // Only the threshold and the budget have options, and the gain may rest on the other keys.
    if (std::ranges::count(recommendation.config, ',') > 1) return text;
    return text + fmt::format(
                      "Or as options:\n  fleetvet nightly --budget {}\n"
                      "  fleetvet plan --threshold {} --for DURATION --nodes SET\n",
                      best.budget_node_hours, best.threshold);
}

}  // namespace fleetvet::report
