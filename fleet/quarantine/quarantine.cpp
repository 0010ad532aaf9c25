#include "fleet/quarantine/quarantine.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/dispatch/engine_health.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"
#include "history/ledger/roster.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet {
namespace {

using Kind = QuarantineAction::Kind;

/// That of the hold for a fault which the node was in when a person held it too.
std::optional<std::string> reason_under_manual_hold(const std::vector<QuarantineAction>& log,
                                                    const std::string& node) {
    std::optional<std::string> reason;
    for (const QuarantineAction& action : log) {
        if (action.node != node) continue;
        if (action.kind == Kind::release || action.kind == Kind::forget) reason.reset();
        if ((action.kind == Kind::hold || action.kind == Kind::adopt) &&
            !action.reason.starts_with(manual_hold_prefix))
            reason = action.reason;
    }
    return reason;
}

Retest retest_of(history::Store& store, const std::map<std::string, Hold>& holds, const std::string& node,
                 const JudgeOptions& assessment) {
    constexpr const char* cure = "; retest it with `fleetvet nightly`, or give --force";
    Retest unmeasured{std::string("it has not been measured since it was held") + cure};
    if (!has_results(store)) return unmeasured;
    FleetView view(store, assessment.of_fleet());
    const Judgement judgement = view.judge(view.references(criteria_in_force(store)));
    const auto verdict = std::ranges::find(judgement.nodes, node, &NodeVerdict::node);
    if (std::ranges::count(judgement.retired, node) > 0) return {"it is retired"};
    if (verdict == judgement.nodes.end()) return unmeasured;
    Retest retest =
        RetestReview(view.index(), view.scans(), judgement, holds).review(*verdict, holds.at(node).since);
    const auto fails = [](const Finding& finding) { return finding.severity != Verdict::suspect; };
    const auto finding = std::ranges::find_if(verdict->findings, fails);
    if (finding != verdict->findings.end() && (!retest.obstacle || finding->time > holds.at(node).since))
        return {fmt::format("it is {}: {}", to_string(finding->severity), finding->message)};
    if (retest.obstacle) *retest.obstacle += cure;
    return retest;
}

bool rests_on_engine_alone(const std::string& node, const Judgement& judgement) {
    const auto verdict = std::ranges::find(judgement.nodes, node, &NodeVerdict::node);
    return verdict != judgement.nodes.end() && std::ranges::all_of(verdict->findings, [](const Finding& one) {
               return !is_certain_defect(one) || one.metric == unhealthy_gpus_metric;
           });
}

/// Calls off a hold or a retest's release that the engine's present word on the GPUs contradicts.
void check_with_engine(QuarantineAction& action, Drainer& drainer, const Judgement& judgement) {
    std::string obstacle;
    if (action.kind == Kind::release) obstacle = drainer.release_obstacle(action.node);
    if (action.kind == Kind::hold && rests_on_engine_alone(action.node, judgement) &&
        drainer.has_healthy_gpus(action.node))
        obstacle = "its GPUs are no longer marked unhealthy";
    if (!obstacle.empty()) action = {action.node, Kind::leave, obstacle, action.evidence, action.engine};
}

/// A reboot that is still to come would end the first job that the node is given.
void check_with_repairs(QuarantineAction& release, history::Store& store) {
    for (const Repair& step : repairs(store)) {
        if (step.node != release.node || step.is_ticket || step.has_ended()) continue;
        const Time now = platform::current_time();
        if (step.began - max_clock_skew > now || step.deadline <= now) continue;
        release.kind = Kind::leave;
        release.reason = fmt::format("its {} has not ended", step.name());
    }
}

}  // namespace

Quarantine::Quarantine(history::Store& store, QuarantineSettings settings, EngineSettings engines,
                       DrainerMaker make)
    : store_(store), settings_(std::move(settings)), engines_(std::move(engines)), make_(std::move(make)) {
    if (!settings_.engine.empty()) static_cast<void>(drainer(settings_.engine));
}

Drainer& Quarantine::drainer(const std::string& engine) {
    std::unique_ptr<Drainer>& made = drainers_[engine];
    if (!made) made = make_(engine, engines_);
    return *made;
}

/// While it is held, any intent in the store is a dead command's.
platform::FileLock Quarantine::lock() const {
    const std::string file = std::filesystem::canonical(store_.path()).string() + ".holds.lock";
    std::optional<platform::FileLock> taken = platform::FileLock::take({file}, std::chrono::minutes{3});
    if (!taken)
        throw EngineError("another command is still holding or releasing nodes; see who has {}", file);
    return std::move(*taken);
}

QuarantineState Quarantine::state() {
    QuarantineState state{platform::current_time(), 0, current_holds(store_), others_};
    const Roster roster = load_roster(store_, state.now);
    for (const auto& [node, cohort] : known_nodes(store_))
        state.fleet_size += roster.service_of(node) == Service::retired ? 0U : 1U;
    Time oldest = state.now;
    for (const auto& [node, hold] : state.ours) {
        oldest = std::min(oldest, hold.since);
        if (roster.service_of(node) == Service::retired) state.retired.insert(node);
    }
    state.log = audit_log(store_, oldest - flap_period);
    // What a clock that was ahead has dated would otherwise count until that time has come.
    std::erase_if(state.log,
                  [&](const QuarantineAction& one) { return one.time - max_clock_skew > state.now; });
    return state;
}

std::vector<QuarantineAction> Quarantine::settle_by_asking(Time time) {
    std::vector<QuarantineAction> outcomes;
    for (QuarantineAction& intent : open_intents(store_)) {
        if (!drainer(intent.engine).knows_holds()) continue;
        const std::map<std::string, EngineHold> actual = drainer(intent.engine).holds();
        const bool is_held = actual.contains(intent.node) && actual.at(intent.node).ours;
        if (is_held != (intent.kind == Kind::hold)) {
            intent = {intent.node,
                      Kind::leave,
                      fmt::format("its {} was cut short, and never made", to_string(intent.kind)),
                      intent.evidence,
                      intent.engine,
                      time};
        }
        settle_intent(store_, intent);
        outcomes.push_back(std::move(intent));
    }
    return outcomes;
}

std::vector<QuarantineAction> Quarantine::settle(const Judgement& tonight) {
    if (open_intents(store_).empty()) return {};
    const platform::FileLock only_ours = lock();
    std::vector<QuarantineAction> outcomes = settle_by_asking(platform::current_time());
    for (QuarantineAction& intent : open_intents(store_)) {
        const auto node = std::ranges::find(tonight.nodes, intent.node, &NodeVerdict::node);
        const bool is_hold = intent.kind == Kind::hold && !intent.reason.starts_with(manual_hold_prefix);
        if (node != tonight.nodes.end() && is_hold && verdict_for_service(*node) == Verdict::healthy &&
            node->unverified.empty()) {
            intent = {intent.node, Kind::release, "its hold was cut short, and it has passed since",
                      intent.evidence, intent.engine};
        } else if (node != tonight.nodes.end() && intent.kind == Kind::release &&
                   verdict_for_service(*node) != Verdict::healthy) {
            const Hold hold = current_holds(store_)[intent.node];
            intent = {intent.node,   Kind::hold,
                      hold.reason,   "its release was cut short, and it has not passed since",
                      intent.engine, unknown_time,
                      hold.causes};
        }
        perform(intent);
        outcomes.push_back(std::move(intent));
    }
    return outcomes;
}

std::vector<QuarantineAction> Quarantine::reconcile(Time time) {
    const std::string& engine = settings_.engine;
    if (engine.empty()) return {};
    const platform::FileLock only_ours = lock();
    redate_future_holds(store_, time);
    std::vector<QuarantineAction> actions = settle_by_asking(time);
    if (!drainer(engine).knows_holds()) return actions;
    const std::map<std::string, EngineHold> actual = drainer(engine).holds();
    const std::map<std::string, Hold> recorded = current_holds(store_);
    const auto note = [&](QuarantineAction action) {
        record_action(store_, actions.emplace_back(std::move(action)));
    };
    others_.clear();
    for (const auto& [node, hold] : actual) {
        // A hold whose reason the engine has lost is ours if the store says so.
        const auto record = recorded.find(node);
        if (hold.reason.empty() && record != recorded.end() && record->second.engine == engine) {
            if (settings_.act) drainer(engine).hold(node, record->second.reason);
        } else if (!hold.ours) {
            others_[node] = hold.reason.empty() ? "no reason is given" : hold.reason;
        }
        if (hold.ours && !recorded.contains(node))
            note({node, Kind::adopt, hold.reason, "the scheduler shows it", engine, time});
    }
    std::optional<std::set<std::string>> hidden;
    for (const auto& [node, hold] : recorded) {
        if (hold.engine != engine || (actual.contains(node) && !others_.contains(node))) continue;
        if (!hidden) hidden = drainer(engine).hidden();
        if (hidden->contains(node)) continue;
        const std::string reason = others_.contains(node) ? "someone else has taken it over: " + others_[node]
                                                          : "someone else has put it back";
        note({node, Kind::forget, reason, "it was held for " + hold.reason, engine, time});
    }
    return actions;
}

void Quarantine::tidy_holds() {
    if (!settings_.act || settings_.engine.empty()) return;
    const platform::FileLock only_ours = lock();
    drainer(settings_.engine).tidy_holds();
}

void Quarantine::restore_reason(const std::string& node) {
    const platform::FileLock only_ours = lock();
    const std::map<std::string, Hold> holds = current_holds(store_);
    if (!holds.contains(node)) return;
    Drainer& engine = drainer(holds.at(node).engine);
    if (const auto actual = engine.holds(); actual.contains(node) && actual.at(node).ours)
        engine.hold(node, holds.at(node).reason);
}

void Quarantine::perform(QuarantineAction& action) {
    action.time = platform::current_time();
    const bool holds = action.kind == Kind::hold;
    if ((!holds && action.kind != Kind::release) || action.engine.empty())
        return record_action(store_, action);
    const std::vector<QuarantineAction> unsettled = open_intents(store_);
    add_intent(store_, action);
    try {
        if (holds) drainer(action.engine).hold(action.node, action.reason);
        if (!holds) drainer(action.engine).release(action.node);
    } catch (const Error& error) {
        action.reason = fmt::format("it could not be {}: {}", holds ? "held" : "released", error.what());
        action.kind = Kind::failed;
    }
    history::Transaction one_step(store_, history::Transaction::Mode::write);
    settle_intent(store_, action);
    // A failure tells nothing of what an action that was cut short has done.
    const auto earlier = std::ranges::find(unsettled, action.node, &QuarantineAction::node);
    if (action.kind == Kind::failed && earlier != unsettled.end()) add_intent(store_, *earlier);
    one_step.commit();
}

void Quarantine::carry_out(QuarantineAction& action, bool force) {
    if (action.engine.empty() && action.kind != Kind::release) action.engine = settings_.engine;
    const std::optional<platform::FileLock> only_ours = settings_.act ? std::optional(lock()) : std::nullopt;
    if (action.kind == Kind::release && !force) check_with_repairs(action, store_);
    if (settings_.act) perform(action);
}

std::vector<QuarantineAction> Quarantine::apply(const Judgement& judgement, const RunEvidence& tonight) {
    std::vector<QuarantineAction> actions = plan_quarantine(judgement, tonight, state(), settings_.limits);
    for (QuarantineAction& action : actions) {
        const std::string engine = action.kind == Kind::release ? action.engine : settings_.engine;
        try {
            if (!engine.empty() && (action.kind == Kind::hold || action.kind == Kind::release))
                check_with_engine(action, drainer(engine), judgement);
        } catch (const Error& error) {
            action = {action.node, Kind::failed,
                      fmt::format("it could not be {}: {}", action.kind == Kind::hold ? "held" : "released",
                                  error.what()),
                      action.evidence, engine};
        }
        carry_out(action);
    }
    return actions;
}

QuarantineAction Quarantine::release(const std::string& node, const JudgeOptions& assessment, bool force) {
    if (settings_.act) settle();
    if (const auto holds = current_holds(store_); holds.contains(node))
        settings_.engine = holds.at(node).engine;
    reconcile(platform::current_time());
    const QuarantineState now = state();
    if (others_.contains(node))
        throw Error("{} is held by someone else ({}), and is left as it is", quoted(node), others_[node]);
    if (!now.ours.contains(node))
        throw Error("{} is not held by fleetvet; `fleetvet status` lists the nodes that are", quoted(node));
    const Hold& hold = now.ours.at(node);
    QuarantineAction action{node, Kind::release, force ? "by force" : "it passed its retest",
                            fmt::format("{}; it was held for {}", by_hand, hold.reason), hold.engine};
    Retest retest;
    if (!force) retest.obstacle = flapping(node, now, settings_.limits);
    if (!force && hold.is_manual()) retest.obstacle = "a person holds it, so it takes `fleetvet node clear`";
    if (!force && !retest.obstacle) retest = retest_of(store_, now.ours, node, assessment);
    if (!retest.remark.empty()) action.evidence += "; " + retest.remark;
    if (retest.obstacle) action = {node, Kind::leave, *retest.obstacle, action.evidence, hold.engine};
    if (!force && !hold.engine.empty()) check_with_engine(action, drainer(hold.engine), {});
    carry_out(action, force);
    return action;
}

std::vector<QuarantineAction> Quarantine::hold_by_hand(const std::vector<std::string>& nodes,
                                                       const std::string& note) {
    settle();
    reconcile(platform::current_time());
    std::map<std::string, Hold> holds = current_holds(store_);
    std::vector<QuarantineAction> actions;
    for (const std::string& node : nodes) {
        QuarantineAction& action =
            actions.emplace_back(QuarantineAction{node, Kind::hold, hold_reason(manual_hold_prefix, note),
                                                  std::string(by_hand), holds[node].engine});
        action.causes = holds[node].causes;
        if (others_.contains(node))
            action = {node, Kind::leave, "someone else holds it: " + others_[node], action.evidence};
        carry_out(action);
    }
    return actions;
}

std::vector<QuarantineAction> Quarantine::lift_manual_holds(const std::vector<std::string>& nodes,
                                                            const std::string& note) {
    settle();
    std::vector<QuarantineAction> actions;
    for (const auto& [node, hold] : current_holds(store_)) {
        if (!hold.is_manual() || std::ranges::count(nodes, node) == 0 || hold.engine == settings_.engine)
            continue;
        settings_.engine = hold.engine;
        std::ranges::move(reconcile(platform::current_time()), std::back_inserter(actions));
    }
    const std::vector<QuarantineAction> log = audit_log(store_);
    for (const auto& [node, hold] : current_holds(store_)) {
        if (!hold.is_manual() || std::ranges::count(nodes, node) == 0) continue;
        QuarantineAction action{node, Kind::release, note,
                                fmt::format("{}; it was held for {}", by_hand, hold.reason), hold.engine};
        // It may have been held for a fault before, or shown one since. Only a retest or force lifts that.
        const std::vector<history::NightVerdict> verdicts = verdicts_of_node(store_, node, Time::max());
        const std::optional<std::string> earlier = reason_under_manual_hold(log, node);
        if (earlier || !hold.causes.empty() ||
            (!verdicts.empty() && verdicts.back().verdict == Verdict::defective)) {
            std::vector<std::string> benchmarks;
            for (const HoldCause& cause : hold.causes) benchmarks.push_back(cause.benchmark);
            action.kind = Kind::hold;
            action.reason = earlier
                                ? *earlier
                                : hold_reason(hold_prefix, "it awaits a retest of " +
                                                               (benchmarks.empty() ? verdicts.back().reason
                                                                                   : join(benchmarks, ", ")));
            action.causes = hold.causes;
        }
        carry_out(actions.emplace_back(std::move(action)));
    }
    return actions;
}

std::string Quarantine::move_hold(const std::string& from, const std::string& to) {
    settle();
    const std::map<std::string, Hold> holds = current_holds(store_);
    const auto hold = holds.find(from);
    if (hold == holds.end() || hold->second.engine.empty()) return "";
    Drainer& engine = drainer(hold->second.engine);
    try {
        engine.hold(to, hold->second.reason);
    } catch (const Error& error) {
        throw EngineError("{} is held, and {} cannot be held in its place: {}", quoted(from), quoted(to),
                          error.what());
    }
    try {
        if (!engine.knows_holds() || engine.holds().contains(from)) engine.release(from);
    } catch (const Error& error) {
        return error.what();
    }
    return "";
}

std::set<std::string> blocked_holds(history::Store& store, Time now) {
    const std::optional<Night> night = last_fleet_night(store, history::Nights::finished);
    std::map<std::string, Time> blocked;
    for (const QuarantineAction& action : audit_log(store, night ? night->started : Time::max())) {
        if (action.kind == Kind::blocked && action.time - max_clock_skew <= now)
            blocked[action.node] = action.time;
        if (action.kind == Kind::hold || action.kind == Kind::adopt || action.kind == Kind::retire)
            blocked.erase(action.node);
    }
    std::set<std::string> nodes;
    for (const auto& [node, time] : blocked) {
        const std::vector<history::NightVerdict> verdicts = verdicts_of_node(store, node, Time::max());
        const auto has_passed = [&](const history::NightVerdict& last) {
            return last.verdict == Verdict::healthy || last.is_advisory;
        };
        if (verdicts.empty() || verdicts.back().started <= time || !has_passed(verdicts.back()))
            nodes.insert(node);
    }
    return nodes;
}

}  // namespace fleetvet::fleet
