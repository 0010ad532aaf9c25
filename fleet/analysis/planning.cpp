#include "fleet/analysis/planning.hpp"

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/analysis/risk.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/incidents.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/roster.hpp"
#include "history/planning/yields.hpp"
#include "history/results/latest_runs.hpp"
#include "history/results/results.hpp"
#include "history/results/telemetry.hpp"
#include "report/text/quarantine_text.hpp"
#include "selector/plan/job_plan.hpp"
#include "selector/plan/night_plan.hpp"
#include "selector/risk/event_history.hpp"

namespace fleetvet::fleet {
namespace {

using Dictionary = std::map<std::string, std::string>;

/// "driver from 550.1 to 570.2", for the first key that both have with different values.
std::optional<std::string> change_between(const Dictionary& before, const Dictionary& after) {
    if (&before == &after) return std::nullopt;
    for (const auto& [key, old_value] : before) {
        const auto now = after.find(key);
        if (now != after.end() && now->second != old_value)
            return fmt::format("{} from {} to {}", key, old_value, now->second);
    }
    return std::nullopt;
}

struct Change {
    Time time = unknown_time;
    std::string what;
};

/// The last time that a benchmark saw other software or parts than on its run before. Two benchmarks may
/// well differ from each other, as when one brings its own CUDA, and so may two devices, as in their
/// firmware.
Change last_change(history::Store& store, const std::string& node) {
    Change change;
    std::map<std::pair<std::string_view, std::string_view>, const Snapshot*> previous;
    const std::vector<Snapshot> past = past_snapshots(store, node, Time::max(), Steps::skip);
    for (const Snapshot& snapshot : past) {
        for (const auto& series : *snapshot.layout) {
            if (series->outcome != Outcome::ok) continue;
            const Snapshot* before = std::exchange(previous[{series->benchmark, series->device}], &snapshot);
            if (before == nullptr) continue;
            std::optional<std::string> what = change_between(before->versions, snapshot.versions);
            if (!what) what = change_between(before->parts, snapshot.parts);
            if (what) change = {snapshot.time, *what};
        }
    }
    return change;
}

class PlanInputsReader {
public:
    PlanInputsReader(history::Store& store, const PlanRequest& request, const Judgement& judgement, Time now)
        : store_(store),
          request_(request),
          judgement_(judgement),
          now_(now),
          runs_(latest_runs(store, now)),
          holds_(current_holds(store)) {
        for (const NodeVerdict& node : judgement.nodes) verdicts_[node.node] = &node;
        for (const FleetFinding& finding : judgement.findings) {
            if (finding.severity != Verdict::healthy) shared_faults_.push_back(&finding);
        }
    }

    PlanInputs survey(Duration horizon) {
        learn();
        selector::FleetRisk risk = risk_from_store(store_, now_, horizon, request_.nodes, judgement_);
        PlanInputs survey{
            .fit = risk.fit, .notes = {selector::describe(risk.fit)}, .warnings = std::move(risk.warnings)};
        std::map<std::string, const selector::NodeRisk*, NaturalLess> risks;
        for (const selector::NodeRisk& node : risk.nodes) risks[node.node] = &node;
        std::vector<std::string> names = request_.nodes;
        if (names.empty()) {
            for (const auto& node : risks) names.push_back(node.first);
        }
        if (names.empty())
            throw Error("the store {} knows no node yet; name them with --nodes", store_.path().string());
        std::set<std::string> named(request_.due.begin(), request_.due.end());
        leave_out_absent(names, named, survey);
        for (const FleetFinding* fault : shared_faults_) {
            survey.warnings.push_back(fmt::format("{} is {}: {}",
                                                  fault->part.empty() ? "the fleet" : fault->part,
                                                  to_string(fault->severity), fault->message));
        }
        for (const std::string& name : names) {
            selector::NodeState& node = survey.nodes.emplace_back(state_of(name));
            node.probability = risks.at(name)->probability;
            survey.pasts.push_back(risks.at(name)->past);
            require_after_incident(node, survey.pasts.back(), coverage_.all());
            if (named.erase(name) > 0)
                node.make_due(coverage_.all(), Why::named, "it was named with --due", now_);
        }
        if (!named.empty())
            throw Error("--due names {}, which is not among the nodes", quoted(*named.begin()));
        survey.notes.push_back(
            coverage_.defects == 0
                ? "What each benchmark finds is assumed, since the store has no defect yet."
                : fmt::format("What each benchmark finds is learned from {}, and from assumptions that count "
                              "as {:g} more.",
                              counted(coverage_.defects, "defect"), request_.prior.weight));
        survey.coverage = std::move(coverage_);
        return survey;
    }

private:
    void leave_out_absent(std::vector<std::string>& names, std::set<std::string>& due,
                          PlanInputs& survey) const {
        std::vector<std::string> absent;
        const Roster roster = load_roster(store_, now_);
        std::erase_if(names, [&](const std::string& name) {
            if (roster.service_of(name) == Service::active) return false;
            due.erase(absent.emplace_back(name));
            return true;
        });
        if (!absent.empty())
            survey.warnings.push_back("in maintenance or retired, and left out: " +
                                      compress_hostlist(absent));
    }

    void learn() {
        std::vector<std::string> names;
        for (const agent::SuiteEntry& entry : select_entries(request_.suite, request_.only))
            names.push_back(entry.name);
        if (names.empty())
            throw Error("there is no benchmark to plan for; a health watch alone needs no plan");
        std::vector<FoundDefect> defects = found_defects(store_);
        // Imported results show defects that no night has seen.
        for (const auto& [node, verdict] : verdicts_) {
            if (verdict->verdict != Verdict::defective) continue;
            std::vector<std::string> ran;
            for (const auto& run : runs_[node]) ran.push_back(run.first);
            const std::optional<FoundDefect> defect = defect_in(*verdict, ran);
            if (defect && !is_known_defect(store_, *defect)) defects.push_back(*defect);
        }
        coverage_ = selector::learn_coverage(
            names, request_.prior, defects,
            benchmark_yields(store_, now_ - selector::learning_period, Time::max(), request_.suite.name));
        for (selector::Coverage::Benchmark& benchmark : coverage_.benchmarks)
            benchmark.duration += request_.suite.settle;
        coverage_.findable =
            selector::learn_findable(request_.settings, request_.prior, defects, misses(), now_);
    }

    /// When recent incidents struck nodes that had lately been measured, and not been taken out for it.
    [[nodiscard]] std::vector<Time> misses() const {
        std::vector<Time> times;
        for (const Incident& one : selector::merge_incidents(load_incident_log(store_, now_).incidents)) {
            const bool struck =
                one.source == Incident::Source::imported || one.source == Incident::Source::xid;
            if (struck && one.start > now_ - selector::learning_period &&
                was_measured(store_, one.node, one.start - request_.settings.lead, one.start))
                times.push_back(one.start);
        }
        return times;
    }

    selector::NodeState state_of(const std::string& name) {
        selector::NodeState node{.name = name,
                                 .last_run = std::vector(coverage_.benchmarks.size(), unknown_time)};
        const history::LatestRuns& runs = runs_[name];
        for (std::size_t i = 0; i < node.last_run.size(); ++i) {
            const auto run = runs.find(coverage_.benchmarks[i].name);
            if (run == runs.end()) continue;
            node.last_run[i] = run->second.time;
            if (run->second.unsupported) node.unsupported |= selector::only_benchmark(i);
        }
        if (runs.empty())
            node.make_due(coverage_.all(), Why::new_node, "it has never been measured", unknown_time);
        if (const auto hold = holds_.find(name); hold != holds_.end() && !hold->second.is_manual())
            node.make_due(coverage_.all(), Why::defect,
                          "it is held: " + report::action_detail({.reason = hold->second.reason}),
                          hold->second.since);
        require_after_change(node, runs);
        if (const auto verdict = verdicts_.find(name); verdict != verdicts_.end()) {
            for (const Finding& finding : verdict->second->findings) require_after(finding, node);
        }
        return node;
    }

    void require_after_change(selector::NodeState& node, const history::LatestRuns& runs) {
        Time outdated = Time::max();
        for (const selector::Coverage::Benchmark& benchmark : coverage_.benchmarks) {
            const auto own = runs.find(benchmark.name);
            if (own == runs.end()) continue;
            const history::LatestRun& run = own->second;
            for (const auto& [name, later] : runs) {
                if (later.time > run.time && (change_between(*run.versions, *later.versions) ||
                                              change_between(*run.parts, *later.parts)))
                    outdated = std::min(outdated, run.time);
            }
        }
        if (outdated == Time::max()) return;
        if (const Change change = last_change(store_, node.name); change.time > outdated)
            node.make_due(coverage_.all(), Why::upgraded, "it has changed: " + change.what, change.time);
    }

    void require_after(const Finding& finding, selector::NodeState& node) const {
        if (is_drift(finding)) return;  // no benchmark settles it
        // The slower half of a split cohort stays so however often it is measured.
        if (finding.symptom == Symptom::uncompared && finding.against != Against::history) return;
        // So does a node that is built unlike its cohort.
        if (is_node_health(finding.benchmark) && finding.severity == Verdict::suspect &&
            finding.against != Against::health)
            return;
        if (finding.severity == Verdict::defective) {
            node.make_due(coverage_.all(), Why::defect, "it is defective: " + finding.message, finding.time);
        } else if (is_telemetry(finding.benchmark)) {
            // The first of its benchmarks that the suite has, and else all. One run answers for all the
            // samples before it.
            selector::BenchmarkSet matching = 0;
            for (const std::string& name : finding.retest_with) {
                if (matching == 0) matching = coverage_.set_of({name}) & ~node.unsupported;
            }
            node.make_due((matching == 0 ? coverage_.all() : matching) & node.not_run_since(finding.time),
                          Why::doubt, "it is suspect: " + finding.message, finding.time);
        } else if (finding.severity != Verdict::healthy) {
            const bool of_all = finding.benchmark.empty() || is_monitor(finding.benchmark);
            node.make_due(of_all ? coverage_.all() : coverage_.set_of({finding.benchmark}), Why::doubt,
                          fmt::format("it is {}: {}", to_string(finding.severity), finding.message),
                          finding.time);
        }
    }

    history::Store& store_;
    const PlanRequest& request_;
    const Judgement& judgement_;
    Time now_;
    std::map<std::string, history::LatestRuns> runs_;
    std::map<std::string, Hold> holds_;
    std::map<std::string, const NodeVerdict*> verdicts_;
    std::vector<const FleetFinding*> shared_faults_;
    selector::Coverage coverage_;
};

void add_remarks(Plan& plan, const PlanInputs& survey) {
    plan.notes = survey.notes;
    plan.warnings.insert(plan.warnings.end(), survey.warnings.begin(), survey.warnings.end());
}

}  // namespace

Judgement judgement_to_plan_by(FleetView& view) {
    if (!has_results(view.store()) && telemetry_sources(view.store()).empty()) return {};
    return view.judge(view.references(criteria_or_none(view.store(), view.options())));
}

PlanInputs survey_fleet(history::Store& store, const PlanRequest& request, const Judgement& judgement,
                        Time now, Duration horizon) {
    return PlanInputsReader(store, request, judgement, now).survey(horizon);
}

NightPlan plan_night(history::Store& store, const PlanRequest& request, Time now) {
    FleetView view(store, request.assessment);
    return plan_night(store, request, judgement_to_plan_by(view), now);
}

NightPlan plan_night(history::Store& store, const PlanRequest& request, const Judgement& judgement,
                     Time now) {
    const PlanInputs survey = survey_fleet(store, request, judgement, now, std::chrono::days{1});
    const auto seed = static_cast<std::uint64_t>(last_finished_night(store).value_or(Night{}).id);
    NightPlan plan = plan_night(survey.coverage, survey.nodes, request.settings, now, seed);
    add_remarks(plan, survey);
    return plan;
}

JobPlan plan_job(history::Store& store, const PlanRequest& request, Duration duration, Time now) {
    FleetView view(store, request.assessment);
    const PlanInputs survey = survey_fleet(store, request, judgement_to_plan_by(view), now, duration);
    JobPlan plan = plan_job(survey.coverage, survey.nodes, duration, request.settings, now);
    add_remarks(plan, survey);
    if (plan.findable < 1) {
        plan.notes.push_back(fmt::format("Benchmarks are taken to foresee at most {} of incidents, {}.",
                                         selector::format_chance(plan.findable),
                                         request.settings.findable
                                             ? "as plan.findable says"
                                             : "since others have struck nodes that had lately passed"));
    }
    return plan;
}

std::optional<FoundDefect> defect_in(const NodeVerdict& node, std::vector<std::string> ran, Time since) {
    FoundDefect defect{.node = node.node, .ran = std::move(ran)};
    for (const Finding& finding : node.findings) {
        if (finding.severity != Verdict::defective || finding.time < since ||
            std::ranges::count(defect.ran, finding.benchmark) == 0)
            continue;
        // A hard failure ends a node's night, so what else it shows has had no rerun to confirm it.
        if (std::ranges::count(defect.found_by, finding.benchmark) == 0)
            defect.found_by.push_back(finding.benchmark);
        if (!is_certain_defect(finding) || !defect.message.empty()) continue;
        defect.time = finding.time;
        defect.message = finding.message;
    }
    return defect.message.empty() ? std::nullopt : std::optional(defect);
}

}  // namespace fleetvet::fleet
