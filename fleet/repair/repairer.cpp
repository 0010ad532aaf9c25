#include "fleet/repair/repairer.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/controller/operations.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"
#include "history/ledger/roster.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;
using Stage = Repair::State;

/// How long an inspection vouches for a node. The job or pod that made it may take a moment to leave.
constexpr auto inspection_lasts = 30s;

constexpr Duration longest_repair_pause = 15s;

/// A node that still answers this long after a failed reboot command is not going down.
constexpr Duration time_to_go_down = 1min;

constexpr const char* controller_ended = "the controller ended before it did";

void record_step(history::Store& store, Repair& step, Stage state, std::string detail,
                 const RepairSettings& settings, std::vector<QuarantineAction>& log) {
    const Time now = platform::current_time();
    step.state = state;
    step.detail = std::move(detail);
    if (step.began == unknown_time) step.began = now;
    const std::optional<QuarantineAction> line = audit_line(step, settings, now);
    history::Transaction together(store, history::Transaction::Mode::write);
    save_repair(store, step);
    if (line) record_action(store, *line);
    together.commit();
    if (line) log.push_back(*line);
}

}  // namespace

std::vector<QuarantineAction> close_cut_short(history::Store& store, const RepairSettings& settings) {
    std::vector<QuarantineAction> log;
    for (Repair& step : repairs(store)) {
        if (!step.has_ended() && !(step.is(Action::reboot) && step.is_of_hold))
            record_step(store, step, Stage::cut_short, controller_ended, settings, log);
    }
    return log;
}

Repairer::Repairer(history::Store& store, Launcher& launcher, Quarantine& quarantine,
                   const QuarantineSettings& holding, const RunSpec& run_spec, const RepairJob& job,
                   std::vector<QuarantineAction>& log)
    : store_(store),
      launcher_(launcher),
      quarantine_(quarantine),
      holding_(holding),
      run_spec_(run_spec),
      job_(job),
      settings_(job.settings),
      log_(log) {}

void Repairer::note(Repair& step, Stage state, std::string detail) {
    if (state == Stage::deferred) {
        diagnoses_.at(step.node).was_put_off = true;
        for (const Repair& earlier : repairs(store_)) {
            if (earlier.node == step.node && earlier.state == state && earlier.is(step.action))
                step.began = earlier.began;
        }
    }
    record_step(store_, step, state, std::move(detail), settings_, log_);
    if (step.is_ticket) left_.insert(step.node);
    // One that was cut short may have worked. A retest tells.
    if ((state == Stage::done || state == Stage::cut_short) && !step.is_ticket && !left_.contains(step.node))
        mended_.push_back(step.node);
}

void Repairer::take(const Judgement& judgement, const RunEvidence& tonight) {
    for (const NodeVerdict& node : judgement.nodes) diagnoses_[node.node] = diagnosis_of(node, tonight);
}

/// By the store, which `Quarantine::reconcile` brings into line with the engine.
std::set<std::string> Repairer::held_by_us() {
    const Roster roster = load_roster(store_, platform::current_time());
    std::set<std::string> nodes;
    for (const auto& [node, hold] : current_holds(store_)) {
        if (!hold.is_manual() && hold.engine == holding_.engine && roster.service_of(node) == Service::active)
            nodes.insert(node);
    }
    for (const QuarantineAction& intent : open_intents(store_)) nodes.erase(intent.node);
    return nodes;
}

bool Repairer::is_own_host(const std::string& node, const std::string& boot) const {
    return job_.own_names.contains(node) ||
           job_.own_names.contains(to_lower(node.substr(0, node.find('.')))) ||
           (run_spec_.nodes_are_hosts && !boot.empty() && boot == job_.own_boot);
}

/// What the step becomes if it is not to be made, with the reason as its detail.
std::optional<Stage> Repairer::objection(Repair& step, std::span<const Repair> log) const {
    if (step.is_ticket) return std::nullopt;
    if (step.is(Action::reboot) && is_own_host(step.node, step.boot)) {
        step.detail = "the controller runs on this node";
        return Stage::refused;
    }
    const std::optional<std::string> limit =
        repair_limit(step.node, log, settings_, platform::current_time());
    step.detail = limit.value_or("");
    return limit ? std::optional(Stage::deferred) : std::nullopt;
}

/// Each node's next step, or its reboot that has not ended.
std::vector<Repair> Repairer::plan(const QuarantineState& state, const std::set<std::string>& held) {
    std::map<std::string, std::vector<Repair>> so_far;
    for (Repair& step : repairs(store_)) {
        if (step.is_of_hold) so_far[step.node].push_back(std::move(step));
    }
    std::vector<Repair> steps;
    unreported_.clear();
    for (const std::string& node : held) {
        if (!diagnoses_.contains(node) || left_.contains(node)) continue;
        const std::vector<Repair>& own = so_far[node];
        const auto open = std::ranges::find(own, false, &Repair::has_ended);
        std::optional<Repair> next =
            open != own.end() ? *open
                              : next_repair(node, diagnoses_.at(node), own,
                                            flapping(node, state, holding_.limits), settings_, state.now);
        if (!next) continue;
        if (!next->is_ticket || !settings_.ticket.empty()) {
            steps.push_back(std::move(*next));
        } else if (!own.empty()) {
            unreported_[node] = next->detail;
        }
    }
    std::ranges::sort(steps, NaturalLess{}, &Repair::node);
    return steps;
}

void Repairer::show() {
    std::set<std::string> held = held_by_us();
    for (const QuarantineAction& action : log_) {
        if (action.kind == QuarantineAction::Kind::hold) held.insert(action.node);
        if (action.kind == QuarantineAction::Kind::release) held.erase(action.node);
    }
    const QuarantineState state = quarantine_.state();
    std::vector<Repair> log = repairs(store_, state.now - 24h);
    for (Repair& step : plan(state, held)) {
        if (!step.has_ended()) continue;
        step.state = objection(step, log).value_or(step.is_ticket ? Stage::done : Stage::begun);
        step.began = state.now;
        log.push_back(step);
        log_.push_back(audit_line(step, settings_, unknown_time).value());
    }
}

std::optional<std::vector<std::string>> Repairer::step() {
    std::vector<Repair> steps = plan(quarantine_.state(), held_by_us());
    if (steps.empty() || platform::interrupted()) return std::nullopt;
    const std::vector<Repair> log = repairs(store_, platform::current_time() - 24h);
    for (Repair& step : steps) {
        if (!step.has_ended()) {
            await_reboot(step);
        } else if (const std::optional<Stage> stage = objection(step, log)) {
            note(step, *stage, step.detail);
        } else {
            attempts_.push_back(
                {std::move(step), Clock::now() + std::min(settings_.wait, run_spec_.limits.window)});
        }
    }
    Duration pause = 500ms;
    while (!attempts_.empty() && !platform::interrupted()) {
        ask_engines();
        if (inspect()) ask_engines();  // an inspection can take minutes
        see_reboots_through();
        std::vector<Repair> begun = begin_ready();
        give_up_late();
        if (!begun.empty()) {
            make(std::move(begun));
            pause = 500ms;
        } else if (!attempts_.empty()) {
            platform::sleep_unless_interrupted(pause);
            pause = std::min(pause * 5 / 4, longest_repair_pause);
        }
    }
    attempts_.clear();
    const std::set<std::string> held = held_by_us();
    std::erase_if(mended_, [&](const std::string& node) { return !held.contains(node); });
    return std::exchange(mended_, {});
}

void Repairer::end_attempts(const std::function<bool(Attempt&)>& ends) {
    std::vector<Attempt> rest;
    for (Attempt& attempt : attempts_) {
        if (!ends(attempt)) rest.push_back(std::move(attempt));
    }
    attempts_ = std::move(rest);
}

/// Drops the nodes that are no longer ours, and finds out which of the rest are empty.
void Repairer::ask_engines() {
    std::ranges::move(quarantine_.reconcile(platform::current_time()), std::back_inserter(log_));
    const std::set<std::string> held = held_by_us();
    std::vector<std::string> nodes;
    end_attempts([&](Attempt& attempt) {
        Repair& step = attempt.step;
        attempt.obstacle.clear();
        if (held.contains(step.node)) {
            if (!step.is_ticket) nodes.push_back(step.node);
            return false;
        }
        left_.insert(step.node);
        if (!step.has_ended()) note(step, Stage::cut_short, "the node is no longer fleetvet's to repair");
        return true;
    });
    if (nodes.empty()) return;
    std::set<std::string> engines{holding_.engine};
    if (std::ranges::count(drainer_names(), job_.launcher) > 0) engines.insert(job_.launcher);
    std::map<std::string, std::string> obstacles;
    std::string failure;
    try {
        for (const std::string& engine : engines) {
            auto occupied = quarantine_.drainer(engine).occupied(nodes);
            has_scheduler_ = has_scheduler_ || occupied.has_value();
            if (occupied) obstacles.merge(*occupied);
        }
    } catch (const Error& error) {
        failure = fmt::format("it is not known to be empty: {}", error.what());
    }
    for (Attempt& attempt : attempts_) {
        if (!attempt.step.is_ticket)
            attempt.obstacle = failure.empty() ? obstacles[attempt.step.node] : failure;
    }
}

/// Has the agents look at the nodes that no engine objects to. Returns whether any did.
bool Repairer::inspect() {
    const auto is_free = [](const Attempt& one) {
        return one.found && one.found->in_use.empty() && one.step.has_ended();
    };
    const auto is_recent = [](const Attempt& one) { return Clock::now() - one.inspected < inspection_lasts; };
    if (!inspect_those([&](const Attempt& one) { return !is_free(one) || !is_recent(one); })) return false;
    // A node that is slow to answer has kept the others waiting.
    inspect_those([&](const Attempt& one) { return is_free(one) && !is_recent(one); });
    return true;
}

bool Repairer::inspect_those(const std::function<bool(const Attempt&)>& is_due) {
    std::map<std::string, std::vector<RepairTarget>> nodes;
    for (Attempt& attempt : attempts_) {
        if (attempt.step.is_ticket || !is_due(attempt)) continue;
        attempt.found.reset();
        if (attempt.obstacle.empty()) nodes.try_emplace(attempt.step.node);
    }
    std::map<std::string, OperationResult> results = run_operation(
        launcher_, run_spec_, store_id(store_), agent::Operation::inspect, nodes, settings_.timeout);
    for (Attempt& attempt : attempts_) {
        if (!results.contains(attempt.step.node)) continue;
        OperationResult& result = results.at(attempt.step.node);
        attempt.found = std::move(result.found);
        attempt.trouble = attempt.found ? attempt.found->in_use : result.trouble;
        attempt.inspected = result.found_at;
        if (result.is_too_old) attempt.gives_up = Clock::now();
    }
    return !nodes.empty();
}

void Repairer::await_reboot(const Repair& step) {
    const Duration left = std::clamp(step.deadline - platform::current_time(), {}, settings_.reboot_wait);
    attempts_.push_back({step, Clock::now() + left});
}

/// `ssh NODE reboot` fails as the node drops its connection, and a slow command may time out after it has
/// worked. So the boot id has the last word.
void Repairer::doubt_reboot(Repair& step, const std::string& failure) {
    conclude(step, "", failure);
    attempts_.back().failure = failure;
}

/// Names that stand for this machine share its boot, and some systems name none.
bool Repairer::shows_boots(const Repair& step) const {
    return run_spec_.nodes_are_hosts && !step.boot.empty();
}

void Repairer::see_reboots_through() {
    end_attempts([&](Attempt& attempt) {
        Repair& step = attempt.step;
        if (step.has_ended() || !attempt.found || !attempt.obstacle.empty()) return false;
        if (shows_boots(step) && attempt.found->boot == step.boot) {
            attempt.trouble = "it still runs the boot that it had";
            const Time asked = step.deadline - settings_.reboot_wait;
            if (!attempt.failure.empty() && platform::current_time() - asked >= time_to_go_down)
                attempt.gives_up = Clock::now();
            return false;
        }
        if (!shows_boots(step) && step.state == Stage::begun) {
            note(step, Stage::cut_short, controller_ended);
            return true;
        }
        note(step, Stage::done, shows_boots(step) ? "the node is back with a new boot" : step.detail);
        if (settings_.is_built_in(Action::reboot)) quarantine_.restore_reason(step.node);
        return true;
    });
}

/// Stores, as begun, the steps that nothing stands in the way of. From then on no retest releases their
/// nodes.
std::vector<Repair> Repairer::begin_ready() {
    std::vector<Repair> begun;
    if (platform::interrupted()) return begun;
    const platform::FileLock no_releases = quarantine_.lock();
    const std::set<std::string> held = held_by_us();
    end_attempts([&](Attempt& attempt) {
        Repair& step = attempt.step;
        if (!step.has_ended() || !held.contains(step.node)) return false;
        if (!step.is_ticket) {
            if (!attempt.obstacle.empty() || !attempt.found || !attempt.found->in_use.empty()) return false;
            step.boot = attempt.found->boot;
            fill_targets(step, attempt.found->gpus);
            if (!has_scheduler_ && diagnoses_.at(step.node).was_busy) {
                note(step, Stage::deferred, "a benchmark has found it in use");
                return true;
            }
        }
        const Time now = platform::current_time();
        if (const std::optional<Stage> stage = objection(step, repairs(store_, now - 24h))) {
            note(step, *stage, step.detail);
            return true;
        }
        step.deadline =
            now + (step.is(Action::reboot)
                       ? settings_.timeout + settings_.reboot_wait
                       : settings_.timeout * std::max<std::ptrdiff_t>(std::ssize(step.targets), 1));
        note(step, Stage::begun, step.detail);
        begun.push_back(step);
        return true;
    });
    return begun;
}

void Repairer::give_up_late() {
    if (platform::interrupted()) return;
    end_attempts([&](Attempt& attempt) {
        if (Clock::now() < attempt.gives_up) return false;
        Repair& step = attempt.step;
        const std::string& why = attempt.obstacle.empty() ? attempt.trouble : attempt.obstacle;
        if (step.has_ended()) {
            note(step, Stage::deferred, why);
        } else if (step.state == Stage::begun && attempt.found) {
            note(step, Stage::cut_short, fmt::format("{}, and {}", controller_ended, why));
        } else if (!attempt.failure.empty()) {
            note(step, Stage::failed, fmt::format("{}, and {}", attempt.failure, why));
        } else {
            note(step, Stage::failed, "the node is not back in time: " + why);
        }
        return true;
    });
}

void Repairer::conclude(Repair& step, const std::string& failure, const std::string& remark) {
    if (!failure.empty()) return note(step, Stage::failed, failure);
    if (step.is_ticket) return note(step, Stage::done, step.detail + (remark.empty() ? "" : "; " + remark));
    if (!step.is(Action::reboot)) return note(step, Stage::done, remark);
    step.deadline = platform::current_time() + settings_.reboot_wait;
    note(step, Stage::rebooting, remark);
    await_reboot(step);
}

void Repairer::make(std::vector<Repair> steps) {
    const std::string store = store_id(store_);
    std::map<std::string, Hold> holds = current_holds(store_);
    std::vector<std::pair<Repair*, std::future<CommandOutcome>>> commands;
    std::map<std::string, std::vector<RepairTarget>> resets;
    for (Repair& step : steps) {
        if (step.is_ticket || !settings_.is_built_in(step.action)) {
            const std::string id =
                fmt::format("{}-{}-{}", store, step.node, holds[step.node].since.time_since_epoch() / 1s);
            commands.emplace_back(&step, std::async(std::launch::async, run_site_step, step, id,
                                                    std::cref(settings_), std::cref(job_.run)));
        } else if (step.is(Action::reset_gpu)) {
            resets[step.node] = step.targets;
        } else {
            std::string failure;
            try {
                quarantine_.drainer(holding_.engine).reboot(step.node);
            } catch (const Error& error) {
                failure = error.what();
            }
            conclude(step, failure);
        }
    }

    const std::map<std::string, OperationResult> results =
        run_operation(launcher_, run_spec_, store, agent::Operation::reset_gpus, resets, settings_.timeout);
    for (Repair& step : steps) {
        if (!results.contains(step.node)) continue;
        const OperationResult& result = results.at(step.node);
        if (result.found && result.found->in_use.empty()) {
            fill_targets(step, result.found->gpus);
            conclude(step, result.found->failure);
        } else {
            note(step, Stage::cut_short, result.found ? result.found->in_use : result.trouble);
        }
    }

    while (!commands.empty()) {
        commands.front().second.wait_for(100ms);
        const auto ended = std::ranges::find_if(
            commands, [](const auto& one) { return one.second.wait_for(0s) == std::future_status::ready; });
        if (ended == commands.end()) continue;
        const CommandOutcome outcome = ended->second.get();
        Repair& step = *ended->first;
        if (!outcome.failure.empty() && outcome.has_run && step.is(Action::reboot) && shows_boots(step)) {
            doubt_reboot(step, outcome.failure);
        } else {
            conclude(step, outcome.failure, outcome.last_line);
        }
        commands.erase(ended);
    }
}

}  // namespace fleetvet::fleet
