#include "fleet/controller/controller.hpp"

#include <algorithm>
#include <set>

#include "agent/agent.hpp"
#include "agent/suite/storage_targets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/controller/proxy_records.hpp"
#include "fleet/telemetry/store_telemetry.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"
#include "history/planning/yields.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "validator/digests/outvoted.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// For starting, the node's lock and the health watches.
constexpr auto time_around_a_task = 4min;

/// A retest repeats the fleet's last work, since its few nodes may be too few for a vote.
std::uint32_t seed_for(history::Store& store, const Night& night) {
    const std::optional<Night> last = last_night(store);
    const bool is_retest = last && last->id == night.id && last->is_retest;
    return agent::seed_of(is_retest ? last_fleet_night(store, history::Nights::any).value_or(night).started
                                    : night.started);
}

class Controller {
public:
    Controller(NightJudge& judge, Launcher& launcher, const Night& night, const RunSpec& run_spec,
               Pacer& pacer)
        : store_(judge.view().store()),
          launcher_(launcher),
          night_(night),
          run_spec_(run_spec),
          pacer_(pacer),
          judge_(judge),
          phases_(phases_of(run_spec.suite, run_spec.only)),
          entries_(select_entries(run_spec.suite, run_spec.only)),
          store_id_(run_spec.spool.empty() ? store_id(store_) : run_spec.spool),
          cohorts_(known_nodes(store_)),
          holds_(current_holds(store_)),
          reset_gpus_(reset_gpus(store_)),
          hosts_(run_spec.nodes.begin(), run_spec.nodes.end()),
          dispatcher_(launcher, limits_through(launcher, run_spec),
                      {night.started, run_spec.nodes_are_hosts ? &hosts_ : nullptr}, run_spec.show) {
        for (const agent::SuiteEntry& entry : entries_) claims_[entry.name] = shared_targets_of(entry);
    }

    RunResults run() {
        begin();
        while (!platform::interrupted() || dispatcher_.running() > 0) {
            if (!platform::interrupted() && is_wave_due()) decide();
            if (open_ == 0 && undecided_.empty()) return std::move(measured_);
            keep(dispatcher_.step());
            if (run_spec_.on_progress) {
                run_spec_.on_progress({hosts_.size(), hosts_.size() - open_, dispatcher_.running(),
                                       dispatcher_.waiting(), lost_});
            }
        }
        measured_.interrupted = true;
        return std::move(measured_);
    }

private:
    [[nodiscard]] Phases phases_on(const std::string& node) const {
        const auto part = run_spec_.parts.find(node);
        return part == run_spec_.parts.end() ? phases_ : part_of(phases_, part->second);
    }

    void begin() {
        history::Transaction transaction(store_, history::Transaction::Mode::write);
        for (Task& task : tasks_of_night(store_, night_.id)) {
            if (hosts_.contains(task.node)) measured_.tasks[task.node].push_back(std::move(task));
        }
        for (const std::string& node : run_spec_.nodes) {
            const std::vector<Task>& tasks = measured_.tasks[node];
            measured_.inherited[node] = tasks.size();
            if (tasks.empty()) {
                open({.node = node, .benchmarks = phases_on(node)[0]});
            } else if (tasks.back().state == Task::State::open) {
                dispatch(tasks);
            } else {
                await_decision(tasks.back());
            }
        }
        transaction.commit();
    }

    void open(Task task) {
        save_task(store_, night_.id, task);
        std::vector<Task>& tasks = measured_.tasks[task.node];
        tasks.push_back(std::move(task));
        dispatch(tasks);
    }

    void dispatch(const std::vector<Task>& tasks) {
        const Task& task = tasks.back();
        agent::TaskRequest request{.store = store_id_,
                                   .node = task.node,
                                   .task = history::task_name(night_, task.id),
                                   .stored = last_done_task(store_, task.node),
                                   .suite = {.settle = run_spec_.suite.settle},
                                   .only = task.remaining(),
                                   .cohort = run_spec_.cohort,
                                   .profile = run_spec_.profile,
                                   .dir = run_spec_.dir,
                                   .timeout = time_around_a_task,
                                   .heartbeat = heartbeat_for(run_spec_),
                                   .show_progress = static_cast<bool>(run_spec_.show),
                                   .gpus = reset_gpus_[task.node],
                                   .takes_samples = true,
                                   .seed = seed_};
        Duration node_time = time_around_a_task * static_cast<int>(phases_.size() + 1);
        Dispatcher::Claims claims;
        for (const agent::SuiteEntry& entry : entries_) {
            node_time += entry.timeout + run_spec_.suite.settle;
            if (std::ranges::count(request.only, entry.name) == 0) continue;
            request.suite.entries.push_back(entry);
            claims.insert(claims_[entry.name].begin(), claims_[entry.name].end());
            request.timeout += entry.timeout + run_spec_.suite.settle;
        }
        pacer_.amend(request);
        if (run_spec_.show) announce(tasks);
        dispatcher_.submit(dispatch_of(request, run_spec_, node_time), tasks.size() > 1, std::move(claims));
        ++open_;
    }

    void announce(const std::vector<Task>& tasks) const {
        const Task& task = tasks.back();
        const auto count = std::ranges::count(tasks, task.purpose, &Task::purpose);
        if (task.purpose == Task::Purpose::rerun) run_spec_.show(task.node + ": rerunning what was flagged");
        if (task.purpose == Task::Purpose::baseline) {
            run_spec_.show(
                fmt::format("{}: nothing to compare with yet, so run {} builds up a past of its own",
                            task.node, count + 1));
        }
    }

    /// Results and the note that they are in go into the store in one step.
    void keep(Dispatcher::News news) {
        if (news.arrivals.empty() && news.ends.empty()) return;
        history::Transaction transaction(store_, history::Transaction::Mode::write);
        SnapshotBuilder results;
        for (ResultBatch& arrival : news.arrivals) {
            if (!arrival.warning.empty()) measured_.warnings[arrival.warning].push_back(arrival.node);
            if (!arrival.samples.empty())
                store_telemetry(store_,
                                {arrival.node, std::string(watched_telemetry), std::move(arrival.samples)});
            if (arrival.records.empty()) continue;
            pacer_.take(arrival);
            cohorts_[arrival.node] = arrival.records[0].cohort;
            Task& task = measured_.tasks[arrival.node].back();
            if (arrival.of_this_task &&
                std::ranges::count(task.measured, arrival.records[0].benchmark) == 0) {
                task.measured.push_back(arrival.records[0].benchmark);
                save_task(store_, night_.id, task);
                note_duration(arrival);
                if (arrival.records[0].benchmark == gpu_health_monitor)
                    proxy_.add_engine_health(arrival.records[0], arrival.records, results);
            }
            for (Record& record : arrival.records) results.add(std::move(record));
        }
        std::vector<std::string> lost;
        for (const Dispatcher::End& end : news.ends) {
            Task& task = measured_.tasks[end.node].back();
            if (end.state == Task::State::open) continue;
            task.state = end.state;
            task.detail = end.detail;
            proxy_.complete(task, stamp_of(task), results);
            save_task(store_, night_.id, task);
            --open_;
            await_decision(task);
            if (task.state != Task::State::done) lost.push_back(task.node);
        }
        add_snapshots(store_, results.finish());
        transaction.commit();
        release_allocation(lost);
    }

    /// A benchmark that found nothing to measure, or hung, says nothing of how long it takes.
    void note_duration(const ResultBatch& arrival) {
        const auto entry =
            std::ranges::find(entries_, arrival.records[0].benchmark, &agent::SuiteEntry::name);
        const auto has = [&](Outcome outcome) {
            return std::ranges::count(arrival.records, outcome, &Record::outcome) > 0;
        };
        if (entry == entries_.end() || arrival.took <= Duration::zero() || has(Outcome::timeout) ||
            !(has(Outcome::ok) || has(Outcome::failed)))
            return;
        add_benchmark_run(store_, night_.id, run_spec_.suite.name, entry->name,
                          std::min(arrival.took, entry->timeout));
        if (run_spec_.on_load)
            run_spec_.on_load(arrival.node, std::min(arrival.took, entry->timeout), arrival.boot);
    }

    /// The start of a record that the controller makes about a task.
    [[nodiscard]] Record stamp_of(const Task& task) const {
        return {.node = task.node,
                .time = platform::current_time(),
                .cohort = cohorts_.contains(task.node) ? cohorts_.at(task.node) : run_spec_.cohort,
                .run = "night-" + history::task_name(night_, task.id)};
    }

    void await_decision(const Task& task) {
        if (task.state != Task::State::done) ++lost_;
        if (undecided_.empty()) first_undecided_ = Clock::now();
        undecided_.insert(task.node);
    }

    [[nodiscard]] bool is_wave_due() const {
        if (undecided_.empty()) return false;
        const auto waited = Clock::now() - first_undecided_;
        const bool only_queues_left =
            dispatcher_.running() + dispatcher_.queued() == 0 && waited > 3s + 10 * last_wave_;
        return open_ == 0 || only_queues_left ||
               waited > std::max<Clock::duration>(pacer_.patience(), 10 * last_wave_);
    }

    void decide() {
        const auto start = Clock::now();
        if (pacer_.has_deadline()) {
            go_on(has_results(store_) ? judge_.everyone().nodes : std::vector<NodeVerdict>(), hosts_);
        } else {
            if (open_ > 0 || 2 * undecided_.size() < hosts_.size())
                go_on(judge_.wave(undecided_), undecided_);
            // A node that reported early may stand out from the fleet as it is in the end.
            if (open_ == 0) {
                const Judgement judgement = judge_.everyone();
                go_on(judgement.nodes, hosts_);
                if (open_ == 0) keep_wrong_results(judgement);
            }
        }
        last_wave_ = Clock::now() - start;
    }

    /// Once every vote is in. As failures of their own they mark their parts for good.
    void keep_wrong_results(const Judgement& judgement) {
        const validator::FleetIndex& fleet = judge_.view().index();
        std::vector<Record> wrong;
        for (const NodeVerdict& verdict : judgement.nodes) {
            const validator::FleetIndex::Node* node = fleet.find_node(verdict.node);
            if (node != nullptr && hosts_.contains(verdict.node))
                std::ranges::move(validator::outvoted_results(verdict, node->snapshots),
                                  std::back_inserter(wrong));
        }
        if (!wrong.empty()) add_records(store_, std::move(wrong));
    }

    /// Gives each of `nodes` its next task, if it has one.
    void go_on(const std::vector<NodeVerdict>& judged, const std::set<std::string>& nodes) {
        std::map<std::string_view, const NodeVerdict*> verdicts;
        for (const NodeVerdict& verdict : judged) verdicts[verdict.node] = &verdict;
        const auto is_first_open = [](const auto& node) {
            return node.second.size() == 1 && node.second[0].state == Task::State::open;
        };
        // A node whose fleet was mostly out of reach has one all the same, and must not pass on its own past.
        const bool others_pending =
            std::ranges::any_of(measured_.tasks, is_first_open) || 2 * lost_ > hosts_.size();
        history::Transaction transaction(store_, history::Transaction::Mode::write);
        std::vector<std::string> finished;
        for (const std::string& node : nodes) {
            const std::vector<Task>& tasks = measured_.tasks[node];
            if (tasks.back().state != Task::State::done) continue;
            const NodeVerdict unseen{node};
            const NodeVerdict& verdict = verdicts.contains(node) ? *verdicts[node] : unseen;
            std::optional<Task> task = pacer_.next(phases_on(node), tasks, verdict, others_pending);
            if (!task) task = renewal_task(tasks, measured_.inherited[node], verdict, holds_.contains(node));
            if (task) {
                open(std::move(*task));
            } else if (undecided_.contains(node)) {
                finished.push_back(node);
            }
        }
        transaction.commit();
        undecided_.clear();
        release_allocation(finished);
    }

    void release_allocation(const std::vector<std::string>& nodes) {
        try {
            if (!nodes.empty()) launcher_.release_allocation(nodes);
        } catch (const Error& error) {
            std::vector<std::string>& about =
                measured_.warnings[fmt::format("its job could not be ended at once: {}", error.what())];
            about.insert(about.end(), nodes.begin(), nodes.end());
        }
    }

    history::Store& store_;
    Launcher& launcher_;
    const Night& night_;
    std::uint32_t seed_ = seed_for(store_, night_);
    const RunSpec& run_spec_;
    Pacer& pacer_;
    NightJudge& judge_;
    Phases phases_;
    std::vector<agent::SuiteEntry> entries_;
    std::map<std::string, Dispatcher::Claims> claims_;  // by benchmark
    std::string store_id_;
    std::map<std::string, std::string> cohorts_;
    std::map<std::string, Hold> holds_;
    std::map<std::string, std::vector<RepairTarget>> reset_gpus_;
    std::set<std::string> hosts_;
    ProxyRecords proxy_{
        launcher_, hosts_,
        has_results(store_) ? validator::PortUse(judge_.view().index()) : validator::PortUse()};
    RunResults measured_;
    std::size_t open_ = 0;
    std::size_t lost_ = 0;
    std::set<std::string> undecided_;
    Clock::time_point first_undecided_;
    Clock::duration last_wave_{};
    Dispatcher dispatcher_;
};

}  // namespace

std::vector<std::string> leave_asleep(Launcher& launcher, std::vector<std::string>& nodes) {
    const std::set<std::string> asleep = launcher.asleep();
    std::vector<std::string> left;
    std::ranges::copy_if(nodes, std::back_inserter(left),
                         [&](const auto& node) { return asleep.contains(node); });
    std::erase_if(nodes, [&](const std::string& node) { return asleep.contains(node); });
    return left;
}

RunResults measure_fleet(NightJudge& judge, Launcher& launcher, const Night& night, const RunSpec& run_spec) {
    Pacer of_night;
    return measure_fleet(judge, launcher, night, run_spec, of_night);
}

RunResults measure_fleet(NightJudge& judge, Launcher& launcher, const Night& night, const RunSpec& run_spec,
                         Pacer& pacer) {
    return Controller(judge, launcher, night, run_spec, pacer).run();
}

}  // namespace fleetvet::fleet
