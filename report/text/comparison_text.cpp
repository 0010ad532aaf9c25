#include "report/text/comparison_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

std::string signed_percent(double share) {
    const double percent = 100 * share;
    return fmt::format("{:+.{}f}%", percent,
                       std::abs(percent) < 0.995   ? 2
                       : std::abs(percent) < 99.95 ? 1
                                                   : 0);
}

std::string reading_of(const validator::MetricComparison& contrast) {
    if (!contrast.change.uncertainty) return "too few nodes";
    if (!contrast.clear) return "not clearly different";
    const std::optional<double> deviation = contrast.deviation();
    return !deviation ? "changed" : *deviation < 0 ? "worse" : "better";
}

/// In a long list, the large but uncertain changes of noisy metrics would crowd out the real ones.
std::vector<const validator::MetricComparison*> shown_of(
    const std::vector<validator::MetricComparison>& metrics, const TextStyle& style) {
    constexpr std::size_t rows_in_summary = 30;
    std::vector<const validator::MetricComparison*> shown;
    for (const validator::MetricComparison& one : metrics) shown.push_back(&one);
    if (style.everything || shown.size() <= rows_in_summary) return shown;
    if (std::ranges::any_of(metrics, &validator::MetricComparison::clear))
        std::erase_if(shown, std::not_fn(&validator::MetricComparison::clear));
    shown.resize(std::min(shown.size(), rows_in_summary));
    return shown;
}

bool is_controlled(const validator::MetricComparison& one) {
    return one.controls_change.has_value();
}

std::string format_metrics(const std::vector<validator::MetricComparison>& metrics, const TextStyle& style) {
    if (metrics.empty()) return "The two have no metric in common.\n";
    std::vector<std::vector<std::string>> rows{{"cohort", "metric", "a", "b", "unit", "change",
                                                "95% interval", "effect size", "nodes", "controls", "b is"}};
    const std::vector<const validator::MetricComparison*> shown = shown_of(metrics, style);
    for (const validator::MetricComparison* one : shown) {
        const auto& [estimate, interval, effect_size] = one->change;
        rows.push_back(
            {one->name.cohort, one->name.benchmark + '/' + one->name.metric,
             validator::format_value(one->means[0]), validator::format_value(one->means[1]), one->name.unit,
             signed_percent(estimate),
             interval ? signed_percent(interval->low) + " to " + signed_percent(interval->high) : "-",
             effect_size ? fmt::format("{:+.1f}", *effect_size) : "-",
             one->paired ? fmt::format("{} paired", one->nodes[0])
                         : fmt::format("{} and {}", one->nodes[0], one->nodes[1]),
             one->controls_change
                 ? fmt::format("{} moved {}", one->controls, signed_percent(*one->controls_change))
                 : "-",
             reading_of(*one)});
    }
    if (std::ranges::none_of(metrics, is_controlled)) {
        for (std::vector<std::string>& row : rows) row.erase(row.end() - 2);
    }
    if (std::ranges::all_of(metrics,
                            [](const validator::MetricComparison& one) { return one.name.cohort.empty(); })) {
        for (std::vector<std::string>& row : rows) row.erase(row.begin());
    }
    std::string text = format_table(rows);
    if (shown.size() < metrics.size())
        text += fmt::format("and {} more (--all lists them)\n", metrics.size() - shown.size());
    text += "The effect size is the change in standard deviations between nodes (Hedges' g).\n";
    return text + fmt::format("\n{} of {} changed beyond chance.\n",
                              std::ranges::count(metrics, true, &validator::MetricComparison::clear),
                              counted(metrics.size(), "metric"));
}

/// With its cohort, if several are compared.
std::string name_of(const validator::MetricName& name, const validator::Comparison& comparison) {
    const bool several = comparison.second_cohorts.size() > 1 && !name.cohort.empty();
    return name.benchmark + '/' + name.metric + (several ? " (" + name.cohort + ')' : "");
}

std::string format_controls(const validator::Comparison& comparison) {
    if (!comparison.of_versions || comparison.metrics.empty()) return "";
    std::vector<std::string> without;
    for (const validator::MetricComparison& one : comparison.metrics) {
        if (!is_controlled(one)) without.push_back(name_of(one.name, comparison));
    }
    const bool none = without.size() == comparison.metrics.size();
    std::string text;
    if (!none)
        text = "Each change is net of the controls: nodes that kept their version over the same nights.\n";
    if (without.empty()) return text;
    return text +
           paragraph(
               fmt::format("note: too few controls{}, so a change of the whole fleet cannot be told from "
                           "the version's. It takes {} nodes that keep their version while others change.",
                           none ? "" : " for " + validator::some_of(without), min_controls),
               0);
}

std::string failure_phrase(const validator::FailureContrast& one) {
    std::string text =
        fmt::format("{} failed or timed out on {} of {} in a, and on {} of {} in b", one.benchmark,
                    one.failing[0], counted(one.nodes[0], "node"), one.failing[1], one.nodes[1]);
    if (one.controls.nodes == 0) return text;
    return text + fmt::format(" ({} of {} on those nights)", one.controls.failing,
                              counted(one.controls.nodes, "control"));
}

/// Rounded up, so that "no regression beyond" it stays true.
std::string format_bound(double share) {
    return fmt::format("{:g}%", std::abs(std::ceil(share * 1e4 - 1e-6)) / 100);
}

std::string format_regressions(const validator::Comparison& comparison,
                               const validator::RegressionCheck& check, const TextStyle& style) {
    constexpr std::size_t lines_in_summary = 10;
    const std::size_t shown =
        style.everything ? check.worse.size() : std::min(check.worse.size(), lines_in_summary);
    std::string text;
    for (const validator::MetricComparison* one : std::span(check.worse).first(shown)) {
        text +=
            paragraph(fmt::format("Regression{}: {} is {} worse{}.",
                                  check.limit ? fmt::format(" beyond {:g}%", 100 * *check.limit) : "",
                                  name_of(one->name, comparison),
                                  signed_percent(std::abs(one->change.estimate)).substr(1),
                                  comparison.of_versions && !is_controlled(*one) ? ", with no controls" : ""),
                      0);
    }
    if (shown < check.worse.size())
        text += fmt::format("and {} more (--all lists them)\n", check.worse.size() - shown);
    for (const validator::FailureContrast* one : check.failing)
        text += paragraph(fmt::format("Regression: {} fails on more nodes in b.", one->benchmark), 0);
    return text;
}

std::string format_doubts(const validator::Comparison& comparison, const validator::RegressionCheck& check) {
    std::string text;
    const auto add = [&](const auto& items, const std::string& doubt, const auto& name) {
        std::vector<std::string> names(items.size());
        std::ranges::transform(items, names.begin(), name);
        if (!names.empty())
            text += paragraph("Cannot tell: " + doubt + ' ' + validator::some_of(names) + '.', 0);
    };
    const auto metric = [&](const validator::MetricComparison* one) {
        return name_of(one->name, comparison);
    };
    if (!check.worst_loss && check.too_few_nodes.empty())
        text = "Cannot tell: the sides share no metric that has a direction.\n";
    add(check.too_few_nodes, "too few nodes give", metric);
    add(check.missing, "some or all devices of b do not give",
        [&](const validator::MetricName* name) { return name_of(*name, comparison); });
    add(check.new_failures, "b has new failures, which may have another cause, of",
        [](const validator::FailureContrast* one) { return one->benchmark; });
    add(check.too_wide,
        fmt::format("a regression beyond {:g}% is neither shown nor ruled out for",
                    100 * check.limit.value_or(0)),
        metric);
    return text;
}

std::string format_answer(const validator::Comparison& comparison, const validator::RegressionCheck& check,
                          const TextStyle& style) {
    using Answer = validator::RegressionCheck::Answer;
    if (check.answer() == Answer::regression) return format_regressions(comparison, check, style);
    if (!check.worst_loss) return format_doubts(comparison, check);
    const std::string bound = format_bound(*check.worst_loss);
    if (check.answer() == Answer::no_regression) return "No regression beyond " + bound + ".\n";
    return "The intervals allow a loss of up to " + bound + ".\n" + format_doubts(comparison, check);
}

JsonText answer_json(const validator::RegressionCheck& check) {
    constexpr std::array answers{"no-regression", "regression", "cannot-tell"};
    std::vector<JsonText> regressions;
    std::vector<JsonText> doubts;
    const auto add = [](std::vector<JsonText>& list, JsonText json, std::string_view reason) {
        list.push_back(json.add("reason", reason));
    };
    for (const auto* one : check.worse) add(regressions, to_json(one->name), "worse");
    for (const auto* one : check.failing)
        add(regressions, JsonText().add("benchmark", one->benchmark), "failures");
    for (const auto* one : check.too_wide) add(doubts, to_json(one->name), "wide-interval");
    for (const auto* one : check.too_few_nodes) add(doubts, to_json(one->name), "too-few-nodes");
    for (const auto* name : check.missing) add(doubts, to_json(*name), "missing");
    for (const auto* one : check.new_failures)
        add(doubts, JsonText().add("benchmark", one->benchmark), "failures");
    if (!check.worst_loss && check.too_few_nodes.empty()) add(doubts, {}, "no-metric");
    JsonText json;
    json.add("verdict", std::string_view(answers.at(static_cast<std::size_t>(check.answer()))));
    json.add("limit", check.limit).add("worst_loss", check.worst_loss);
    return json.add("regressions", regressions).add("cannot_tell", doubts);
}

}  // namespace

std::string format_comparison(const validator::Comparison& comparison,
                              const validator::RegressionCheck& check,
                              const std::array<std::string, 2>& labels, const TextStyle& style) {
    std::string text;
    std::string notes;
    for (std::size_t side = 0; side < 2; ++side) {
        text += fmt::format("{}: {} ({})\n", "ab"[side], printable(labels[side]),
                            counted(comparison.nodes[side], "node"));
        std::vector<std::string> names;
        for (const validator::MetricName& name : comparison.alone[side])
            names.push_back(name.benchmark + '/' + name.metric);
        if (!names.empty())
            notes +=
                paragraph(fmt::format("note: only {} has {}.", "ab"[side], validator::some_of(names)), 0);
    }
    std::vector<std::string> undirected;
    for (const validator::MetricComparison& one : comparison.metrics) {
        if (one.clear && !one.deviation()) undirected.push_back(name_of(one.name, comparison));
    }
    if (!undirected.empty())
        notes += paragraph(fmt::format("note: the answer leaves out the change in {}, since it is not known "
                                       "which way is better; say so under `directions` in the config.",
                                       validator::some_of(undirected)),
                           0);
    for (const validator::FailureContrast& one : comparison.failures)
        notes += paragraph("note: " + failure_phrase(one) + '.', 0);
    return text + '\n' + format_metrics(comparison.metrics, style) + format_controls(comparison) + notes +
           '\n' + format_answer(comparison, check, style);
}

JsonText to_json(const validator::MetricName& name) {
    JsonText json;
    json.add("cohort", name.cohort).add("benchmark", name.benchmark).add("metric", name.metric);
    return json.add("unit", name.unit).add("better", to_string(name.better));
}

JsonText to_json(const validator::Comparison& comparison, const validator::RegressionCheck& check,
                 const std::array<std::string, 2>& labels) {
    constexpr std::array keys{"a", "b"};
    std::vector<JsonText> metrics;
    for (const validator::MetricComparison& one : comparison.metrics) {
        JsonText& json = metrics.emplace_back(to_json(one.name));
        for (std::size_t side = 0; side < 2; ++side)
            json.add(keys[side], JsonText().add("mean", one.means[side]).add("nodes", one.nodes[side]));
        const auto interval = one.change.uncertainty.value_or(Difference::Uncertainty{NAN, NAN, NAN});
        json.add("change", one.change.estimate).add("low", interval.low).add("high", interval.high);
        json.add("deviation", one.deviation()).add("effect_size", one.change.effect_size);
        json.add("p_value", interval.p_value).add("clear", one.clear).add("paired", one.paired);
        if (one.paired) json.add("nodes_down", one.nodes_down).add("nodes_up", one.nodes_up);
        if (one.controls_change)
            json.add("controls", JsonText().add("nodes", one.controls).add("change", one.controls_change));
    }
    std::vector<JsonText> failures;
    for (const validator::FailureContrast& one : comparison.failures) {
        JsonText& json = failures.emplace_back().add("benchmark", one.benchmark);
        for (std::size_t side = 0; side < 2; ++side)
            json.add(keys[side], JsonText().add("failing", one.failing[side]).add("nodes", one.nodes[side]));
        if (one.controls.nodes > 0)
            json.add("controls",
                     JsonText().add("failing", one.controls.failing).add("nodes", one.controls.nodes));
    }
    JsonText json;
    for (std::size_t side = 0; side < 2; ++side) {
        JsonText about;
        about.add("side", labels[side]).add("nodes", comparison.nodes[side]);
        std::vector<JsonText> alone;
        for (const validator::MetricName& name : comparison.alone[side]) alone.push_back(to_json(name));
        json.add(keys[side], about.add("alone", alone));
    }
    return json.add("metrics", metrics).add("failures", failures).add("answer", answer_json(check));
}

}  // namespace fleetvet::report
