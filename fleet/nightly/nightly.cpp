#include "fleet/nightly/nightly.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "fleet/analysis/risk.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "fleet/nightly/night_repairs.hpp"
#include "fleet/nightly/night_status.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/roster.hpp"
#include "history/ledger/suites.hpp"
#include "history/planning/plans.hpp"
#include "history/planning/yields.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {
namespace {

void mark_unfinished(NodeVerdict& verdict, const Task& task) {
    const char* what =
        task.purpose == Task::Purpose::phase ? "not validated tonight" : "not run again tonight";
    add_unfinished(verdict, task,
                   fmt::format("{}: {}", what,
                               task.state == Task::State::open ? "the job was interrupted" : task.detail));
}

Judgement judge_tonight(NightJudge& judge, const RunResults& measured) {
    history::Store& store = judge.view().store();
    Judgement judgement;
    if (has_results(store)) judgement = judge.everyone();
    if (measured.interrupted && judgement.criteria_version > criteria_in_force(store).version)
        judgement.criteria_version = 0;  // they are not stored
    std::map<std::string, NodeVerdict, NaturalLess> verdicts;
    for (NodeVerdict& verdict : judgement.nodes) verdicts[verdict.node] = std::move(verdict);
    judgement.nodes.clear();
    for (const auto& [node, tasks] : measured.tasks) {
        if (std::ranges::count(judgement.retired, node) == 0)
            verdicts.try_emplace(node, NodeVerdict{node, "", Verdict::inconclusive});
    }
    for (auto& [node, verdict] : verdicts) {
        const auto tasks = measured.tasks.find(node);
        if (tasks == measured.tasks.end()) continue;
        if (tasks->second.back().state != Task::State::done) {
            mark_unfinished(verdict, tasks->second.back());
        } else if (measured.interrupted) {  // it may have had more to do
            mark_unfinished(verdict, {.measured = measured_in(tasks->second)});
        }
        judgement.nodes.push_back(std::move(verdict));
    }
    return judgement;
}

RunEvidence evidence_of(Time start, const RunSpec& run_spec, const RunResults& measured) {
    RunEvidence tonight{start};
    for (const auto& [node, tasks] : measured.tasks) {
        tonight.measured[node] = measured_in(std::span(tasks).subspan(measured.inherited.at(node)));
        if (tasks.back().state == Task::State::done && run_spec.only.empty() &&
            !run_spec.parts.contains(node))
            tonight.completed.insert(node);
    }
    return tonight;
}

void add_state_of_fleet(FleetView& view, const Judgement& judgement, RunEvidence& tonight) {
    if (judgement.nodes.empty()) return;
    const std::map<std::string, Hold> holds = current_holds(view.store());
    tonight.fresh_nodes =
        static_cast<std::size_t>(std::ranges::count_if(view.index().nodes(), [&](const auto& node) {
            return !node.snapshots.empty() || holds.contains(node.name);
        }));
    for (const validator::FleetIndex::Node& node : view.index().nodes()) {
        const auto shows_parts = [&](const Snapshot& one) {
            return one.time >= tonight.started - max_clock_skew &&
                   std::ranges::any_of(*one.layout,
                                       [](const auto& series) { return series->outcome == Outcome::ok; });
        };
        if (std::ranges::any_of(node.snapshots, shows_parts)) tonight.inspected.insert(node.name);
    }
    std::optional<RetestReview> retests;
    for (const NodeVerdict& node : judgement.nodes) {
        if (verdict_for_service(node) != Verdict::healthy || !holds.contains(node.node)) continue;
        if (!retests) retests.emplace(view.index(), view.scans(), judgement, holds);
        // Its tasks show that they came after the hold, whatever the node's clock says.
        tonight.retests[node.node] = retests->review(node, holds.at(node.node).since - max_clock_skew);
    }
}

RunSpec without_absent(RunSpec run_spec, const Roster& roster, Launcher& launcher, NightReport& report) {
    std::vector<std::string> in_maintenance;
    std::erase_if(run_spec.nodes, [&](const std::string& node) {
        if (roster.service_of(node) == Service::maintenance) in_maintenance.push_back(node);
        return roster.service_of(node) != Service::active;
    });
    if (!in_maintenance.empty())
        report.warnings.push_back(compress_hostlist(in_maintenance) + ": skipped, for maintenance");
    if (run_spec.nodes.empty())
        report.warnings.emplace_back(
            "nothing was measured, since each of the nodes is in maintenance or retired");
    report.asleep = leave_asleep(launcher, run_spec.nodes);
    if (!report.asleep.empty())
        report.warnings.push_back(compress_hostlist(report.asleep) + ": " + asleep_warning);
    return run_spec;
}

/// Begins the night, unless it is the `resumed` one, and puts its suite in force.
Night open_night(history::Store& store, const NightlyJob& job, const RunSpec& asked,
                 const std::optional<Night>& resumed, Time start) {
    history::Transaction transaction(store, history::Transaction::Mode::write);
    const Night night = resumed ? *resumed : begin_night(store, job.signature, start, asked.nodes.size());
    if (job.is_retest) mark_as_retest(store, night.id);
    record_suite(store, night.id, version_of(asked.suite), asked.nodes, asked.only.empty());
    transaction.commit();
    return night;
}

RunSpec narrowed(RunSpec run_spec, const NightPlan& plan) {
    const std::vector<std::string> asked = std::exchange(run_spec.nodes, {});
    std::map<std::string_view, const NodePlan*> planned;
    for (const NodePlan& node : plan.nodes) planned[node.node] = &node;
    for (const std::string& node : asked) {
        const auto own = planned.find(node);  // one that has joined since the plan runs everything
        if (own != planned.end() && own->second->benchmarks.empty()) continue;
        if (own != planned.end() && !own->second->whole) run_spec.parts[node] = own->second->benchmarks;
        run_spec.nodes.push_back(node);
    }
    return run_spec;
}

void record_finds(history::Store& store, const Night& night, const Judgement& judgement,
                  const RunResults& measured) {
    for (const NodeVerdict& node : judgement.nodes) {
        const auto tasks = measured.tasks.find(node.node);
        if (tasks == measured.tasks.end()) continue;
        if (const auto defect = defect_in(node, measured_in(tasks->second), night.started - max_clock_skew))
            add_found_defect(store, night.id, *defect);
    }
}

/// The night's results are worth more than a clean-up or a look at the engine that fails.
bool attempt(NightReport& report, std::string_view consequence, const std::function<void()>& action) {
    try {
        action();
        return true;
    } catch (const Error& error) {
        report.warnings.push_back(fmt::format("{}: {}", consequence, error.what()));
        return false;
    }
}

void end_jobs(Launcher& launcher, NightReport& report) {
    attempt(report, "jobs may be left; end them with --clean-up", [&] { launcher.clean_up(); });
}

void add_actions(NightReport& report, std::vector<QuarantineAction> actions) {
    for (QuarantineAction& action : actions) {
        report.engine_failed = report.engine_failed || action.kind == QuarantineAction::Kind::failed;
        report.actions.push_back(std::move(action));
    }
}

NightReport measure_and_hold(NightJudge& judge, Launcher& launcher, const NightlyJob& job) {
    history::Store& store = judge.view().store();
    const Time start = platform::current_time();
    Quarantine quarantine(store, job.quarantine, job.engines, job.make_drainer);
    launcher.clean_up();

    NightReport report;
    const std::optional<Night> last = last_night(store);
    report.resumed = !job.fresh && last && last->finished == unknown_time &&
                     last->signature == job.signature && start - last->started < resumable_for &&
                     last->started - max_clock_skew <= start;
    attempt(report, "it is not known who was held when the night began",
            [&] { add_actions(report, quarantine.reconcile(start)); });
    attempt(report, "earlier holds were not brought up to date", [&] { quarantine.tidy_holds(); });
    const RunSpec asked = without_absent(job.run_spec, load_roster(store, start), launcher, report);
    // A resumed night keeps its plan: a new one would spend the budget twice.
    if (job.planning && report.resumed) report.plan = saved_night_plan(store, last->id);
    if (job.planning && !report.plan && !asked.nodes.empty()) {
        PlanRequest request = *job.planning;
        request.nodes = asked.nodes;
        report.plan = plan_night(store, request, judgement_to_plan_by(judge.view()), start);
    }
    if (asked.nodes.empty()) return report;
    const Night night = open_night(store, job, asked, report.resumed ? last : std::nullopt, start);
    report.night = night.id;
    report.is_retest = night.is_retest || job.is_retest;
    if (job.on_begin) job.on_begin();
    if (report.plan) {
        save_night_plan(store, night.id, *report.plan);
        report.warnings.insert(report.warnings.end(), report.plan->warnings.begin(),
                               report.plan->warnings.end());
    }
    const RunSpec run_spec = report.plan ? narrowed(asked, *report.plan) : asked;

    const MeasuredNight done = measure_night(judge, launcher, night, asked, run_spec, job.scan, report);
    const RunResults& measured = done.results;
    const std::vector<std::string>& scanned = done.scanned;
    if (!report.interrupted) {
        const bool has_acted = attempt(report, "no node was held or released", [&] {
            if (job.quarantine.act) add_actions(report, quarantine.settle(report.judgement));
            add_actions(report, quarantine.reconcile(platform::current_time()));
            RunEvidence& tonight = report.evidence = evidence_of(start, run_spec, measured);
            for (const std::string& node : scanned) {
                std::vector<std::string>& ran = tonight.measured[node];
                if (std::ranges::count(ran, job.scan->job.benchmark.name) == 0)
                    ran.push_back(job.scan->job.benchmark.name);
            }
            add_state_of_fleet(judge.view(), report.judgement, tonight);
            add_actions(report, quarantine.apply(report.judgement, tonight));
        });
        report.engine_failed = report.engine_failed || !has_acted;
        if (!has_acted) report.engine_error = report.warnings.back();
        record_defects(store, report.judgement, platform::current_time());
        record_finds(store, night, report.judgement, measured);
        finish_night(store, night.id, report.judgement, platform::current_time());
        attempt(report, "the risk model was not refitted",
                [&] { refresh_risk_fit(store, platform::current_time()); });
    }
    report.elapsed = platform::current_time() - start;
    return report;
}

}  // namespace

Verdict NightReport::overall() const {
    const Verdict of_nodes = judgement.overall();
    const bool all_asleep = night == 0 && !asleep.empty();
    return (engine_failed || all_asleep) && of_nodes != Verdict::defective ? Verdict::inconclusive : of_nodes;
}

MeasuredNight measure_night(NightJudge& judge, Launcher& launcher, const Night& night, const RunSpec& asked,
                            const RunSpec& run_spec, const std::optional<NightScan>& scan,
                            NightReport& report) {
    history::Store& store = judge.view().store();
    RunResults measured;
    try {
        measured = measure_fleet(judge, launcher, night, run_spec);
    } catch (...) {
        end_jobs(launcher, report);
        throw;
    }
    end_jobs(launcher, report);
    std::vector<std::string> scanned;
    std::string scan_failure;
    if (scan && !measured.interrupted) {
        try {
            scanned = scan_tonight(judge, launcher, asked, *scan, measured);
        } catch (const Error& error) {
            scan_failure = error.what();
        }
    }
    for (const auto& [warning, nodes] : measured.warnings)
        report.warnings.push_back(compress_hostlist(nodes) + ": " + warning);

    report.interrupted = measured.interrupted;
    history::Transaction one_moment(store, history::Transaction::Mode::write);
    if (!report.interrupted && has_results(store)) judge.store_criteria();
    report.judgement = judge_tonight(judge, measured);
    one_moment.commit();
    if (!scan_failure.empty()) {
        report.judgement.findings.push_back({.kind = FleetFinding::Kind::network,
                                             .message = "the network was not scanned: " + scan_failure,
                                             .severity = Verdict::inconclusive});
    }
    return {std::move(measured), std::move(scanned)};
}

NightReport run_night(NightJudge& judge, Launcher& launcher, const NightlyJob& job) {
    const platform::InterruptGuard guard;
    std::vector<QuarantineAction> closed;
    if (job.quarantine.act) closed = close_cut_short(judge.view().store(), job.repair.settings);
    NightReport report = measure_and_hold(judge, launcher, job);
    report.actions.insert(report.actions.begin(), closed.begin(), closed.end());
    if (!job.repair.settings.is_on() || report.interrupted || report.night == 0) return report;
    const Time start = platform::current_time();
    const auto retest = [&](const NightlyJob& of_mended) {
        NightJudge afresh(judge.view());
        return measure_and_hold(afresh, launcher, of_mended);
    };
    if (!attempt(report, "the repairs have stopped",
                 [&] { repair_held_nodes(judge.view().store(), launcher, job, retest, report); })) {
        report.engine_failed = true;
        report.engine_error = report.warnings.back();
    }
    if (job.quarantine.act) end_jobs(launcher, report);
    report.elapsed += platform::current_time() - start;
    return report;
}

}  // namespace fleetvet::fleet
