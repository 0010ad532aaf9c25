#include "fleet/preflight/node_tests.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/preflight/benchmark_choice.hpp"
#include "history/ledger/nights.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"
#include "validator/attribute/diagnosis.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;
using Benchmarks = std::vector<std::string>;

/// How the time until `end` is shared out.
class TaskTimes {
public:
    TaskTimes(Moment end, std::size_t nodes, std::size_t fan_out)
        : end_(end),
          margin_(std::clamp<Duration>(until(end) / 10, 300ms, 10s)),
          turns_(static_cast<int>((std::max<std::size_t>(nodes, 1) + fan_out - 1) / fan_out)) {}

    /// In which benchmarks can still run. The rest is for starting an agent, and for its last health reading.
    [[nodiscard]] Duration left() const { return std::max(until(end_) - margin_, Duration{}); }

    /// For a node's first run of so many benchmarks. A third is kept for reruns, unless there is only the one
    /// benchmark, without which nothing is known. Nodes that must take turns share it.
    [[nodiscard]] Duration for_first_run(std::size_t benchmarks) const {
        constexpr auto shortest_turn = 2s;  // in less, starting a worker takes it all
        const Duration all = benchmarks > 1 ? left() * 2 / 3 : left();
        return std::max(all / turns_, std::min<Duration>(all, shortest_turn));
    }

    /// Whether every node could run for so long in what is left.
    [[nodiscard]] bool allows_all(Duration time) const { return time * turns_ <= left(); }

private:
    static Duration until(Moment end) {
        return std::chrono::duration_cast<Duration>(end - platform::Deadline::Clock::now());
    }

    Moment end_;
    Duration margin_;
    int turns_;
};

class PreflightPacer final : public Pacer {
public:
    PreflightPacer(const PreflightJob& job, const RunSpec& run_spec, const TaskTimes& times,
                   PolicyOverlay& overlay, NodeTests& tests)
        : usual_(usual_durations(job)),
          run_spec_(run_spec),
          times_(times),
          overlay_(overlay),
          tests_(tests),
          patience_(times.left() / 10) {}

    [[nodiscard]] Duration patience() const override { return patience_; }

    [[nodiscard]] bool has_deadline() const override { return true; }

    void amend(agent::TaskRequest& request) override {
        Progress& node = nodes_[request.node];
        const Duration limit =
            std::min(times_.left(), std::max(times_.for_first_run(request.suite.entries.size()),
                                             2 * expected_time(request.node, request.only)));
        if (++node.tasks == 1) node.first_limit = limit;
        request.time_limit = limit;
        request.timeout = limit + std::max<Duration>(limit / 2, 3s);
        request.heartbeat = hurried_heartbeat;
        request.start_barrier = agent::StartBarrier{};
        request.takes_samples = false;
        if (request.cohort.empty()) request.cohort = overlay_.cohort_of(request.node);
    }

    void take(const ResultBatch& arrival) override {
        std::vector<Record>& records = tests_.records[arrival.node];
        records.insert(records.end(), arrival.records.begin(), arrival.records.end());
        const std::string& benchmark = arrival.records[0].benchmark;
        const auto has_run = [](const Record& one) {
            return one.outcome != Outcome::unsupported && one.outcome != Outcome::busy;
        };
        if (!arrival.of_this_task || is_monitor(benchmark)) return;
        const bool was_run = std::ranges::any_of(arrival.records, has_run);
        seen_[benchmark] |= was_run;
        if (!was_run) return;
        Progress& node = nodes_[arrival.node];
        node.took[benchmark] = arrival.took;
        // An error may come at once, and says nothing of how long a run takes.
        if (std::ranges::count(arrival.records, Outcome::ok, &Record::outcome) == 0) return;
        finishers_[benchmark].insert(arrival.node);
        if (node.tasks == 1 || 2 * finishers_[benchmark].size() > run_spec_.nodes.size())
            due_.insert(benchmark);
    }

    std::optional<Task> next(const Phases& phases, std::span<const Task> tasks, const NodeVerdict& by_peers,
                             bool others_pending) override {
        NodeVerdict verdict = by_peers;
        overlay_.apply(verdict, tests_.records[verdict.node]);
        std::optional<Task> task = next_task(phases, tasks, verdict, others_pending);
        if (!task || task->purpose == Task::Purpose::baseline) {
            if (auto rest = unfinished_part(phases, tasks, verdict)) task = std::move(rest);
        }
        if (!task || times_.left() == Duration::zero()) return std::nullopt;
        // A run that is cut short would count against the node, so none begins that is likely to be.
        const Duration needed = expected_time(verdict.node, task->benchmarks);
        const bool fits = task->purpose == Task::Purpose::baseline ? times_.allows_all(2 * needed + 1s)
                                                                   : needed * 5 / 4 <= times_.left();
        if (!fits) return std::nullopt;
        for (const std::string& name : phases[0]) {
            if (is_monitor(name) && std::ranges::count(task->benchmarks, name) == 0)
                task->benchmarks.push_back(name);
        }
        return task;
    }

    /// Whether the time was enough for it: a node has finished it at the first try, or most have since.
    [[nodiscard]] bool is_due(const std::string& benchmark) const { return due_.contains(benchmark); }

    /// The benchmark that the node's first run ended in, if it had far more time than it has needed since, or
    /// than the nights need. That is a hang, though no other node may be there to show it.
    [[nodiscard]] std::string hung_in(std::span<const Task> tasks) const {
        constexpr int times_as_long = 3;
        constexpr auto for_starting = 2s;
        const Task& first = tasks.front();
        const auto running = std::ranges::find_if(first.benchmarks, [&](const std::string& name) {
            return !is_monitor(name) && std::ranges::count(first.measured, name) == 0;
        });
        const auto node = nodes_.find(first.node);
        if (running == first.benchmarks.end() || node == nodes_.end()) return "";
        const std::map<std::string, Duration>& known =
            node->second.took.contains(*running) ? node->second.took : usual_;
        if (!known.contains(*running)) return "";
        const Duration had = node->second.first_limit - expected_time(first.node, first.measured);
        return had > times_as_long * known.at(*running) + run_spec_.suite.settle + for_starting ? *running
                                                                                                : "";
    }

    /// Those of which a node has given a record, each with whether it could run on one.
    [[nodiscard]] const std::map<std::string, bool>& seen() const { return seen_; }

private:
    struct Progress {
        std::size_t tasks = 0;
        Duration first_limit{};
        std::map<std::string, Duration> took;
        std::set<std::string> retried;
    };

    /// Of those that the node has run before.
    [[nodiscard]] Duration expected_time(const std::string& node, const Benchmarks& names) const {
        Duration sum{};
        const auto known = nodes_.find(node);
        if (known == nodes_.end()) return sum;
        for (const auto& [name, took] : known->second.took) {
            if (std::ranges::count(names, name) > 0) sum += took + run_spec_.suite.settle;
        }
        return sum;
    }

    /// One more try at what the node's time ran out on. The benchmark that was running then gets it only if
    /// others have finished that one, or if it would now have twice the time. So one that is too long for all
    /// does not keep the rest from running.
    std::optional<Task> unfinished_part(const Phases& phases, std::span<const Task> tasks,
                                        const NodeVerdict& verdict) {
        if (std::ranges::any_of(verdict.findings, is_certain_defect)) return std::nullopt;
        const Benchmarks measured = measured_in(tasks);
        std::set<std::string>& retried = nodes_[verdict.node].retried;
        const Duration had = nodes_[verdict.node].first_limit - expected_time(verdict.node, measured);
        const bool has_more_time = times_.for_first_run(2) > 2 * had;
        Task task{.node = verdict.node};
        for (const Benchmarks& phase : phases) {
            bool was_running = true;
            for (const std::string& name : phase) {
                if (is_monitor(name) || std::ranges::count(measured, name) > 0) continue;
                const bool is_too_long = std::exchange(was_running, false) && !is_due(name) && !has_more_time;
                if (!is_too_long && retried.insert(name).second) task.benchmarks.push_back(name);
            }
        }
        return task.benchmarks.empty() ? std::nullopt : std::optional(std::move(task));
    }

    std::map<std::string, Duration> usual_;
    const RunSpec& run_spec_;
    const TaskTimes& times_;
    PolicyOverlay& overlay_;
    NodeTests& tests_;
    Duration patience_;
    std::map<std::string, Progress> nodes_;
    std::map<std::string, std::set<std::string>> finishers_;
    std::set<std::string> due_;
    std::map<std::string, bool> seen_;
};

/// Those that are due, and that the node's last try at them did not finish.
Benchmarks overdue_in(std::span<const Task> tasks, const PreflightPacer& pacer) {
    std::set<std::string> overdue;
    for (const Task& task : tasks) {
        for (const std::string& name : task.benchmarks) {
            if (pacer.is_due(name)) overdue.insert(name);
        }
        for (const std::string& name : task.measured) overdue.erase(name);
    }
    return {overdue.begin(), overdue.end()};
}

/// Why the node does not count as measured, if its time is the reason.
std::string lateness_of(std::span<const Task> tasks, const PreflightPacer& pacer, const RunSpec& run_spec,
                        const std::vector<Record>& records) {
    const Task& last = tasks.back();
    if (last.state == Task::State::open) {
        if (platform::signalled()) return "the preflight was interrupted";
        return records.empty() ? "it did not answer in time" : "it did not finish in time";
    }
    if (last.state != Task::State::done) return "not tested: " + last.detail;
    const Benchmarks measured = measured_in(tasks);
    const auto has_finished = [&](const std::string& name) { return std::ranges::count(measured, name) > 0; };
    if (const Benchmarks overdue = overdue_in(tasks, pacer); !overdue.empty()) {
        return fmt::format("it did not finish {} in time, though {}", join(overdue, ", "),
                           std::ranges::all_of(overdue, has_finished) ? "it had before" : "other nodes did");
    }
    if (const std::string hung = pacer.hung_in(tasks); !hung.empty() && !has_finished(hung))
        return fmt::format("it did not finish {} in several times what the nights take", hung);
    const auto is_of_a_run = [](const Record& one) {
        return !is_monitor(one.benchmark) && one.outcome != Outcome::unsupported;
    };
    if (run_spec.suite.entries.empty() || std::ranges::any_of(records, is_of_a_run)) return "";
    const auto is_unsupported = [&](const agent::SuiteEntry& entry) {
        return std::ranges::count(records, entry.name, &Record::benchmark) > 0;
    };
    return std::ranges::all_of(run_spec.suite.entries, is_unsupported)
               ? "none of the benchmarks can run on it"
               : "no benchmark finished in time; give --within more";
}

}  // namespace

NodeTests test_nodes(history::Store& store, Launcher& launcher, const PreflightJob& job, RunSpec run_spec,
                     PolicyOverlay& overlay, Moment end) {
    const TaskTimes times(end, run_spec.nodes.size(), run_spec.limits.fan_out);
    run_spec.suite = suite_within(job, run_spec.nodes, times.for_first_run(run_spec.suite.entries.size()));
    if (!run_spec.suite.entries.empty()) run_spec.only.clear();
    run_spec.limits.window = times.left();
    NodeTests tests;
    PreflightPacer pacer(job, run_spec, times, overlay, tests);

    FleetView view(store, job.assessment);
    NightJudge judge(view);
    const Night night = begin_night(store, "preflight", platform::current_time());
    RunResults measured = [&] {
        const platform::Deadline deadline(end);
        return measure_fleet(judge, launcher, night, run_spec, pacer);
    }();
    tests.warnings = std::move(measured.warnings);
    if (has_results(store)) tests.judgement = judge.everyone();
    overlay.apply(tests.judgement);

    std::map<std::string, NodeVerdict> verdicts;
    for (NodeVerdict& verdict : std::exchange(tests.judgement.nodes, {}))
        verdicts[verdict.node] = std::move(verdict);
    for (const auto& [node, tasks] : measured.tasks) {
        NodeVerdict& verdict = verdicts.try_emplace(node, NodeVerdict{node}).first->second;
        const std::vector<Record>& records = tests.records[node];
        overlay.apply(verdict, records);
        // Few nodes may have got to the end of the list, and the rest are no worse for that.
        std::erase_if(verdict.findings, [&](const Finding& one) {
            return one.symptom == Symptom::missing && !pacer.is_due(one.benchmark) &&
                   std::ranges::count(run_spec.suite.entries, one.benchmark, &agent::SuiteEntry::name) > 0 &&
                   std::ranges::count(records, one.benchmark, &Record::benchmark) == 0;
        });
        validator::reconsider(verdict);
        if (std::string reason = lateness_of(tasks, pacer, run_spec, records); !reason.empty()) {
            add_unfinished(verdict, {.measured = measured_in(tasks), .state = tasks.back().state},
                           std::move(reason));
        } else if (const std::string hung = pacer.hung_in(tasks); !hung.empty()) {
            tests.stalled.insert(node);
            tests.warnings[fmt::format("it finished {} only at the second try", hung)].push_back(node);
        }
        if (tasks.back().state == Task::State::done) tests.answering.insert(node);
        tests.judgement.nodes.push_back(std::move(verdict));
    }
    for (const agent::SuiteEntry& entry : run_spec.suite.entries) {
        const auto seen = pacer.seen().find(entry.name);
        if (seen != pacer.seen().end() && seen->second) tests.benchmarks.push_back(entry.name);
    }
    for (const agent::SuiteEntry& entry : select_entries(job.run_spec.suite, job.run_spec.only)) {
        if (!pacer.seen().contains(entry.name)) tests.left_out.push_back(entry.name);
    }
    return tests;
}

}  // namespace fleetvet::fleet
