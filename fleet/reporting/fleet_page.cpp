#include "fleet/reporting/fleet_page.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "fleet/analysis/filter.hpp"
#include "fleet/analysis/fleet_view.hpp"
#include "fleet/analysis/risk.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "fleet/reporting/finding_plots.hpp"
#include "fleet/reporting/standing.hpp"
#include "fleet/telemetry/store_telemetry.hpp"
#include "history/ledger/earlier_runs.hpp"
#include "history/ledger/holds.hpp"
#include "history/planning/plans.hpp"
#include "history/results/selection.hpp"
#include "history/results/telemetry.hpp"
#include "platform/host.hpp"
#include "report/html/html.hpp"
#include "validator/network/network_verdicts.hpp"

namespace fleetvet::fleet {
namespace {

constexpr std::size_t nights_shown = 29;

/// The store as it stood at `time`, judged as `judge --at` does.
RunVerdicts judged_at(const FleetView& view, const ReportSubject& subject, Time time, Time newest) {
    history::Store& store = view.store();
    JudgeOptions assessment = view.options();
    if (assessment.oldest != Time::min()) assessment.oldest -= newest - std::min(time, newest);
    assessment.until = time;
    RunVerdicts run{.time = time};
    if (history::Selection(store, {.until = time}).nodes().empty() && telemetry_sources(store).empty())
        return run;
    Judgement judgement = judge_store(store, assessment, criteria_for(store, assessment));
    judgement = narrow(store, std::move(judgement), subject.filter, assessment);
    for (NodeVerdict& node : judgement.nodes)
        run.nodes[node.node] = {node.verdict,
                                node.findings.empty() ? "" : std::move(node.findings[0].message)};
    return run;
}

std::vector<RunVerdicts> earlier_runs(const FleetView& view, const ReportSubject& subject, Time newest) {
    if (subject.previous) return {judged_at(view, subject, *subject.previous, newest)};
    // The night that brought the newest result finished after it. A night's verdicts are of all benchmarks.
    std::vector<RunVerdicts> runs;
    if (subject.filter.benchmarks.empty())
        runs = nights_before(view.store(), subject.night_started.value_or(newest), nights_shown);
    if (!runs.empty() || subject.night_started) return runs;
    const std::optional<Time> end = end_of_previous_run(view.store(), view.options().until);
    if (end) runs.push_back(judged_at(view, subject, *end, newest));
    return runs;
}

/// Of a part of the fleet, the pairs that have an end in it.
std::vector<NetworkMatrix> networks_shown(FleetView& view, const ReportSubject& subject) {
    std::vector<NetworkMatrix> matrices = validator::network_matrices(view.scans(), view.options().settings);
    std::set<std::string_view> shown;
    for (const NodeVerdict& node : subject.judgement.nodes) shown.insert(node.node);
    for (NetworkMatrix& matrix : matrices) {
        std::erase_if(matrix.pairs, [&](const NetworkMatrix::Pair& pair) {
            return !subject.filter.has_metric(matrix.benchmark, pair.metric) ||
                   (!shown.contains(matrix.nodes[pair.first].name) &&
                    !shown.contains(matrix.nodes[pair.second].name));
        });
    }
    std::erase_if(matrices, [](const NetworkMatrix& matrix) { return matrix.pairs.empty(); });
    return matrices;
}

}  // namespace

std::string report_of(FleetView& view, const ReportSubject& subject) {
    history::Store& store = view.store();
    history::Transaction one_moment(store, history::Transaction::Mode::read);
    const JudgeOptions& assessment = view.options();
    Time newest = view.index().newest();
    if (newest == unknown_time && !view.scans().empty()) newest = view.scans().back().time;
    report::ReportContent content{.judgement = subject.judgement,
                                  .fleet = view.index(),
                                  .references = subject.references,
                                  .filter = subject.filter,
                                  .source = store.path().filename(),
                                  .written = platform::current_time(),
                                  .notes = subject.notes,
                                  .runs = earlier_runs(view, subject, newest)};
    content.networks = networks_shown(view, subject);
    const Time sampled_until = std::min(assessment.until, view.index().rules().now + max_clock_skew);
    NodeTelemetry loaded;
    content.plots = [&](const std::string& node, const Finding& finding) {
        if (loaded.node != node || loaded.source != finding.benchmark)
            loaded = load_telemetry(store, {node, finding.benchmark}, sampled_until);
        return plots_of(finding, loaded, sampled_until);
    };
    const bool is_now = assessment.until == Time::max();
    for (const Incident& incident : load_incident_log(store, assessment.until).incidents)
        content.incidents.emplace(incident.node, incident);
    Outlook outlook = outlook_from_store(store, is_now ? content.written : assessment.until,
                                         std::chrono::days{1}, {}, content.judgement);
    content.risk = std::move(outlook.risk);
    content.offenders = std::move(outlook.offenders);
    if (is_now) {
        content.holds = current_holds(store);
        content.blocked = blocked_holds(store, content.written);
        content.repairs = repairs_of_holds(store);
        content.simulation = latest_comparison(store);
        try {
            content.plan = subject.plan();
        } catch (const Error& error) {
            content.notes.push_back(fmt::format("There is no plan for tonight: {}.", error.what()));
        }
    }
    std::string html = html_report(content);
    one_moment.commit();
    return html;
}

void check_report_path(const std::filesystem::path& path, const std::filesystem::path& store) {
    if (std::error_code ignored; std::filesystem::equivalent(path, store, ignored))
        throw Error("{} is the store itself; give the report another path", path.string());
}

}  // namespace fleetvet::fleet
