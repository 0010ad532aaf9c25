#include <algorithm>

#include "cli/commands.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/text.hpp"
#include "fleet/analysis/filter.hpp"
#include "history/ledger/nights.hpp"
#include "history/planning/yields.hpp"
#include "history/results/selection.hpp"
#include "report/text/planning/statistics_text.hpp"

namespace fleetvet::cli {
namespace {

std::vector<report::OutcomeCounts> count_outcomes(history::Selection& selection) {
    std::map<const Layout*, std::size_t> snapshots;
    for (const std::string& node : selection.nodes()) {
        for (const history::Selection::Tally& tally : selection.tally(node))
            snapshots[tally.series] += tally.snapshots;
    }
    std::map<std::string, std::map<Outcome, std::size_t>, NaturalLess> results;
    for (const auto& [layout, count] : snapshots) {
        for (const auto& series : *layout) results[series->benchmark][series->outcome] += count;
    }
    std::vector<report::OutcomeCounts> counts;
    for (const auto& [benchmark, by_outcome] : results) counts.push_back({benchmark, by_outcome});
    return counts;
}

report::FleetStatistics statistics_of(history::Selection& selection, const JudgementSettings& settings) {
    std::vector<Snapshot> latest;
    for (const std::string& node : selection.nodes())
        std::ranges::move(selection.newest(node, 1), std::back_inserter(latest));
    return {metric_statistics(validator::FleetIndex(std::move(latest), settings, {.screens_values = false})),
            count_outcomes(selection)};
}

report::BenchmarkWorth worth_of(history::Store& store, history::Selection& selection,
                                const ResultFilter& filter, fleet::JudgeOptions assessment) {
    std::map<std::string, report::BenchmarkWorth::Row, NaturalLess> rows;
    for (const report::OutcomeCounts& counts : count_outcomes(selection)) rows[counts.benchmark];
    for (const BenchmarkYield& yield : benchmark_yields(store, filter.since, filter.until))
        rows[yield.benchmark].nights = {.runs = yield.runs, .time = yield.time};

    report::BenchmarkWorth worth{.of_all_nodes = filter.nodes.empty() && filter.cohorts.empty()};
    std::map<std::string, std::string> cohorts = known_nodes(store);
    const auto is_shown = [&](const std::string& benchmark) { return filter.has_metric(benchmark, ""); };
    for (FoundDefect& defect : found_defects(store, filter.since, filter.until)) {
        if (!filter.has_node(defect.node) || !filter.has_cohort(cohorts[defect.node])) continue;
        for (const std::string& benchmark : defect.found_by) {
            ++rows[benchmark].nights.defects;
            if (defect.found_by.size() == 1) ++rows[benchmark].nights.sole_defects;
        }
        if (std::ranges::any_of(defect.found_by, is_shown)) worth.defects.push_back(std::move(defect));
    }

    // Every benchmark's findings are kept, or each would seem to be the only one.
    apply_period(filter, assessment);
    const Judgement judgement =
        narrow(store, judge_store(store, assessment, criteria_or_none(store, assessment)),
               {.nodes = filter.nodes, .cohorts = filter.cohorts}, assessment);
    for (const NodeVerdict& node : judgement.nodes) {
        std::set<std::string> finders;
        for (const Finding& finding : node.findings) {
            if (finding.severity == Verdict::defective) finders.insert(finding.benchmark);
        }
        for (const std::string& benchmark : finders) {
            ++rows[benchmark].defective_now;
            if (finders.size() == 1) ++rows[benchmark].sole_now;
        }
    }
    for (auto& [benchmark, row] : rows) {
        row.nights.benchmark = benchmark;
        if (is_shown(benchmark)) worth.rows.push_back(row);
    }
    std::ranges::stable_sort(worth.rows, std::greater{}, [](const report::BenchmarkWorth::Row& row) {
        return std::pair(row.nights.defects, row.defective_now);
    });
    return worth;
}

struct Stats {
    bool defects = false;
    bool all = false;
    FilterOptions filters;

    void declare(Options& options) {
        options.flag("--defects", defects, "Show which benchmarks found which defects, and at what cost");
        options.flag("--all", all, "With --defects: list every defect");
        filters.declare(options);
    }

    ExitStatus run(Session& session) const {
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const ResultFilter filter = filters.resolve(store);
        history::Transaction one_moment(store, history::Transaction::Mode::read);
        history::Selection selection(store, filter);
        if (selection.nodes().empty()) fail_no_results(store, filter);
        std::string text;
        if (defects) {
            const report::BenchmarkWorth worth =
                worth_of(store, selection, filter, VerdictOptions().assessment(session));
            text = session.json() ? report::to_json(worth).line() : format_worth(worth, all);
        } else {
            const report::FleetStatistics statistics = statistics_of(selection, session.config().judgement);
            text = session.json() ? report::to_json(statistics).line() : format_statistics(statistics);
        }
        one_moment.commit();
        print_result(text);
        return ExitStatus::success;
    }
};

}  // namespace

Command stats_command() {
    return make_command<Stats>("stats",
                               "Show each metric's statistics, or what each benchmark has found and cost",
                               "fleetvet stats --cohort 'h100*' --benchmark gpu-gemm");
}

}  // namespace fleetvet::cli
