#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fleet/analysis/fleet_view.hpp"
#include "fleet/launchers/registry.hpp"
#include "fleet/quarantine/quarantine_plan.hpp"
#include "platform/file_lock.hpp"

namespace fleetvet::fleet {

using DrainerMaker = std::function<std::unique_ptr<Drainer>(std::string_view engine, const EngineSettings&)>;

/// Holds and releases nodes, keeping the store and the engine in step and every action in the audit log.
/// An action is stored as an intent before the engine is asked, and counts only once that has answered.
/// Each function throws `EngineError` if the engine cannot say whom it holds.
class Quarantine {
public:
    /// Throws `Error` for an engine that is unknown or not set up.
    Quarantine(history::Store& store, QuarantineSettings settings, EngineSettings engines,
               DrainerMaker make = make_drainer);

    /// Finds out what became of the intents that a killed command left. Where the engine cannot tell, the
    /// action is repeated; but a hold is undone instead if `tonight` finds its node healthy.
    std::vector<QuarantineAction> settle(const Judgement& tonight = {});

    /// Brings the store's holds and intents into line with the engine's, dating any hold that is new to it
    /// `time`. It changes nothing in the engine.
    std::vector<QuarantineAction> reconcile(Time time);

    /// As `Drainer::tidy_holds`, if it is to act.
    void tidy_holds();

    /// Gives our hold its own reason again, to which the engine has added.
    void restore_reason(const std::string& node);

    /// Plans what the night calls for, and does it if it is to act. An action that the engine refuses
    /// comes back as `failed`, and stops no other.
    std::vector<QuarantineAction> apply(const Judgement& judgement, const RunEvidence& tonight);

    /// Lets one node back in if it has passed since it was held, or if `force`. Otherwise the action is
    /// `leave`, with the reason. Throws `Error` if the node is not ours to release.
    QuarantineAction release(const std::string& node, const JudgeOptions& assessment, bool force);

    /// Holds nodes until a person lifts that, whatever the breaker says. With no engine it is only recorded.
    std::vector<QuarantineAction> hold_by_hand(const std::vector<std::string>& nodes,
                                               const std::string& note);

    /// Lifts the holds that `hold_by_hand` made on any of `nodes`.
    std::vector<QuarantineAction> lift_manual_holds(const std::vector<std::string>& nodes,
                                                    const std::string& note);

    /// Has the engine hold `to` in place of `from`, if that is held. The store is left to the caller. Returns
    /// why `from` could not be released, or nothing: the engine need not know that name any more.
    [[nodiscard]] std::string move_hold(const std::string& from, const std::string& to);

    [[nodiscard]] Drainer& drainer(const std::string& engine);
    [[nodiscard]] QuarantineState state();

    /// While it is kept, no other command holds or releases a node. The functions above take it themselves.
    [[nodiscard]] platform::FileLock lock() const;

private:
    std::vector<QuarantineAction> settle_by_asking(Time time);
    void carry_out(QuarantineAction& action, bool force = false);
    void perform(QuarantineAction& action);

    history::Store& store_;
    QuarantineSettings settings_;
    EngineSettings engines_;
    DrainerMaker make_;
    std::map<std::string, std::unique_ptr<Drainer>> drainers_;
    std::map<std::string, std::string> others_;
};

/// The nodes whose hold the breaker stopped in the fleet's last night or since, and that still await it.
[[nodiscard]] std::set<std::string> blocked_holds(history::Store& store, Time now);

}  // namespace fleetvet::fleet
