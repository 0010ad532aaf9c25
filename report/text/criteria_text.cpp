#include "report/text/criteria_text.hpp"

#include <fmt/core.h>

#include "report/text/terminal.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string cohort_cell(const std::string& cohort) {
    return cohort.empty() ? "-" : cohort;
}

std::string margin_cell(const std::optional<double>& margin) {
    return margin ? fmt::format("{:.2f}", *margin) : "-";
}

constexpr const char* criteria_legend =
    "Tolerance: a device that is worse than its cohort by more than this is flagged.\n"
    "Repeatability: how alike two healthy runs are; 100% is the same.\n"
    "Margin ratio: how far off the nearest flagged device is, over the farthest healthy one. Near 1, there "
    "is no\n"
    "  clear gap between them; - means that none is flagged.\n";

std::string value_cell(const Criterion* criterion) {
    if (criterion == nullptr) return "-";
    const std::string value = validator::format_value(criterion->scale.value(criterion->level.center));
    return criterion->unit.empty() ? value : value + ' ' + criterion->unit;
}

std::string tolerance_cell(const Criterion* criterion) {
    if (criterion == nullptr) return "-";
    return criterion->scale.kind == Scale::Kind::counter
               ? "up to " + validator::format_value(criterion->counter_limit)
               : validator::format_percent(criterion->tolerance);
}

}  // namespace

std::string format_quality(std::span<const validator::BenchmarkQuality> benchmarks) {
    Rows rows{{"cohort", "benchmark", "metrics", "devices", "tolerance", "repeatability", "margin ratio"}};
    for (const validator::BenchmarkQuality& one : benchmarks) {
        rows.push_back({cohort_cell(one.cohort), one.benchmark, std::to_string(one.metrics),
                        std::to_string(one.devices), validator::format_percent(one.tolerance),
                        fmt::format("{:.2f}%", 100 * one.repeatability), margin_cell(one.margin_ratio),
                        one.too_noisy ? "too noisy" : ""});
    }
    return format_table(rows) + '\n' + criteria_legend;
}

std::string format_criteria(const Criteria& criteria) {
    Rows rows{{"cohort", "benchmark", "metric", "better", "criterion", "tolerance", "devices",
               "repeatability", "margin ratio"}};
    for (const Criterion& one : criteria.metrics) {
        rows.push_back({cohort_cell(one.cohort), one.benchmark, one.metric,
                        std::string(to_string(one.scale.better)), value_cell(&one), tolerance_cell(&one),
                        std::to_string(one.devices), fmt::format("{:.2f}%", 100 * one.repeatability),
                        margin_cell(one.margin_ratio), one.is_split() ? "split" : ""});
    }
    return format_table(rows) + '\n' + criteria_legend;
}

std::string format_sensitivity(std::span<const Sensitivity> metrics) {
    Rows rows{{"cohort", "benchmark", "metric", "in one run", "after a rerun", "if it was always there"}};
    for (const Sensitivity& one : metrics) {
        rows.push_back({cohort_cell(one.cohort), one.benchmark, one.metric,
                        validator::format_percent(one.now), validator::format_percent(one.after_rerun),
                        validator::format_percent(one.from_the_start),
                        one.is_blind() ? fmt::format("blind to {:.0f}%", 100 * Sensitivity::wanted) : ""});
    }
    return "The smallest fault that each metric shows:\n" + format_table(rows);
}

std::string format_changes(std::span<const validator::CriterionChange> changes) {
    if (changes.empty()) return "No criterion differs.\n";
    Rows rows{{"cohort", "benchmark", "metric", "before", "after", "change", "tolerance before",
               "tolerance after"}};
    for (const auto& [before, after, deviation] : changes) {
        const Criterion& names = after != nullptr ? *after : *before;
        const std::string change = before == nullptr  ? "added"
                                   : after == nullptr ? "removed"
                                                      : validator::format_percent(deviation) +
                                                            (deviation < 0 ? " worse" : " better");
        rows.push_back({cohort_cell(names.cohort), names.benchmark, names.metric, value_cell(before),
                        value_cell(after), change, tolerance_cell(before), tolerance_cell(after)});
    }
    return format_table(rows);
}

}  // namespace fleetvet::report
