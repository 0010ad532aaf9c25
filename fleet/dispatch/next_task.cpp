#include "fleet/dispatch/next_task.hpp"

#include <algorithm>
#include <map>

#include "agent/health/monitor.hpp"
#include "agent/suite/storage_targets.hpp"
#include "core/results/monitors.hpp"
#include "validator/attribute/diagnosis.hpp"

namespace fleetvet::fleet {
namespace {

using Names = std::vector<std::string>;

constexpr std::ptrdiff_t max_reruns = 2;
constexpr std::ptrdiff_t max_baseline_runs = 3;

bool has(const Names& names, const std::string& name) {
    return std::ranges::find(names, name) != names.end();
}

std::ptrdiff_t times_run(std::span<const Task> tasks, Task::Purpose purpose, const std::string& benchmark) {
    return std::ranges::count_if(
        tasks, [&](const Task& task) { return task.purpose == purpose && has(task.benchmarks, benchmark); });
}

bool any_finding(const NodeVerdict& verdict, const std::string& benchmark,
                 bool (*predicate)(const Finding&)) {
    // A scan's finding bears the name of a benchmark too, but only another scan can settle it.
    return std::ranges::any_of(verdict.findings, [&](const Finding& one) {
        return one.benchmark == benchmark && one.symptom != Symptom::link && predicate(one);
    });
}

/// A health watch's warning never holds a node, so a rerun has nothing to confirm.
bool is_in_doubt(const Finding& finding) {
    // Nor does it for a node that is built unlike its cohort.
    if (is_node_health(finding.benchmark) && finding.severity == Verdict::suspect) return false;
    return finding.outcome == Outcome::timeout || finding.fault == FaultKind::crash ||
           ((finding.is_bad() || finding.is_shared) && finding.outcome == Outcome::ok &&
            finding.against != Against::health);
}

Names with_load(const Names& chosen, const Names& measured) {
    return std::ranges::any_of(chosen, is_monitor) ? measured : chosen;
}

}  // namespace

Phases phases_of(const agent::Suite& suite, const Names& only) {
    std::map<std::pair<int, bool>, Names> by_number;
    for (const agent::SuiteEntry& entry : select_entries(suite, only))
        by_number[{entry.phase, !shared_targets_of(entry).empty()}].push_back(entry.name);
    if (by_number.empty()) by_number[{1, false}] = {};
    Phases phases;
    for (auto& [number, names] : by_number) {
        for (const agent::HealthMonitor& watch : agent::monitors()) {
            if (only.empty() || has(only, std::string(watch.name))) names.emplace_back(watch.name);
        }
        phases.push_back(std::move(names));
    }
    return phases;
}

Phases part_of(Phases phases, const Names& benchmarks) {
    for (Names& names : phases)
        std::erase_if(names,
                      [&](const std::string& name) { return !has(benchmarks, name) && !is_monitor(name); });
    std::erase_if(phases, [&](const Names& names) { return std::ranges::all_of(names, is_monitor); });
    return phases;
}

bool is_certain_defect(const Finding& finding) {
    return finding.severity == Verdict::defective && !finding.is_shared &&
           (finding.confirmed || finding.outcome == Outcome::failed);
}

Names worth_rerunning(const NodeVerdict& verdict, const Names& measured) {
    Names names = measured;
    std::erase_if(names, [&](const std::string& name) {
        return !has(verdict.dips, name) && !any_finding(verdict, name, is_in_doubt);
    });
    return with_load(names, measured);
}

Names measured_in(std::span<const Task> tasks) {
    Names measured;
    for (const Task& task : tasks) {
        for (const std::string& name : task.measured) {
            if (!has(measured, name)) measured.push_back(name);
        }
    }
    return measured;
}

std::optional<Task> next_task(const Phases& phases, std::span<const Task> tasks, const NodeVerdict& verdict,
                              bool others_pending) {
    const auto task_of = [&](Task::Purpose purpose, Names names) {
        return Task{.node = verdict.node, .purpose = purpose, .benchmarks = std::move(names)};
    };
    if (!tasks.empty() && tasks.back().state != Task::State::done) return std::nullopt;
    const Names measured = measured_in(tasks);
    const auto hard_failure = [](const Finding& one) {
        return one.outcome == Outcome::failed && is_certain_defect(one);
    };
    if (std::ranges::any_of(
            measured, [&](const std::string& name) { return any_finding(verdict, name, hard_failure); }))
        return std::nullopt;

    // Whatever is flagged is rerun once, even if an earlier night agrees; and once more if the rerun raised a
    // new doubt.
    Names reruns = worth_rerunning(verdict, measured);
    std::erase_if(reruns, [&](const std::string& name) {
        const bool new_doubt = any_finding(verdict, name, [](const Finding& one) {
            return one.severity == Verdict::defective && !one.confirmed;
        });
        return times_run(tasks, Task::Purpose::rerun, name) >= (new_doubt ? max_reruns : 1);
    });
    if (!reruns.empty()) return task_of(Task::Purpose::rerun, with_load(reruns, measured));
    if (std::ranges::any_of(
            measured, [&](const std::string& name) { return any_finding(verdict, name, is_certain_defect); }))
        return std::nullopt;

    const auto phases_done =
        static_cast<std::size_t>(std::ranges::count(tasks, Task::Purpose::phase, &Task::purpose));
    if (phases_done < phases.size()) return task_of(Task::Purpose::phase, phases[phases_done]);

    // The slower half of a split cohort has peers enough, and more runs would tell nothing.
    Names lonely = measured;
    std::erase_if(lonely, [&](const std::string& name) {
        return times_run(tasks, Task::Purpose::baseline, name) >= max_baseline_runs ||
               (!has(verdict.without_past, name) && !any_finding(verdict, name, [](const Finding& one) {
                   return one.symptom == Symptom::uncompared && one.against == Against::history;
               }));
    });
    if (others_pending || lonely.empty()) return std::nullopt;
    return task_of(Task::Purpose::baseline, with_load(lonely, measured));
}

void add_unfinished(NodeVerdict& verdict, const Task& task, std::string reason) {
    std::erase_if(verdict.findings, [&](const Finding& finding) {
        return !finding.is_bad() &&
               (finding.symptom != Symptom::outcome || !has(task.measured, finding.benchmark));
    });
    verdict.findings.push_back(
        {.severity = Verdict::inconclusive,
         .symptom = Symptom::missing,
         .against = Against::health,
         .outcome = task.state == Task::State::not_free ? Outcome::busy : Outcome::error,
         .message = std::move(reason)});
    validator::reconsider(verdict);
}

std::optional<Task> renewal_task(std::span<const Task> tasks, std::size_t inherited,
                                 const NodeVerdict& verdict, bool is_held) {
    Names names = measured_in(tasks.first(inherited));
    std::erase_if(names, [&](const std::string& name) {
        const auto asks_for_it = [&](const Task& task) { return has(task.benchmarks, name); };
        const bool decides = is_held ? verdict_for_service(verdict) == Verdict::healthy
                                     : any_finding(verdict, name, is_certain_defect);
        return !decides || std::ranges::any_of(tasks.subspan(inherited), asks_for_it);
    });
    if (names.empty()) return std::nullopt;
    return Task{.node = verdict.node,
                .purpose = Task::Purpose::rerun,
                .benchmarks = with_load(names, measured_in(tasks))};
}

}  // namespace fleetvet::fleet
