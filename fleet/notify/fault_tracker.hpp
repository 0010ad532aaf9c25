#pragma once

// Telling what is new from what stands. Pure: no store, clock or network.

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "core/planning/news.hpp"
#include "core/planning/night.hpp"

namespace fleetvet::fleet {

struct News {
    std::vector<NewsItem> changes;        ///< The most pressing kinds first.
    std::vector<StandingFault> standing;  ///< All that stands after them.
    std::vector<StandingFault> ended;     ///< Also those that another has replaced, which is no change.
};

/// Is given what stood at the last announcement, and then what has happened since, oldest first. A fault ends
/// only on evidence: a night that says nothing of it leaves it standing.
class FaultTracker {
public:
    /// `held` are the nodes that are held now.
    FaultTracker(const std::vector<StandingFault>& standing, std::set<std::string> held, Time now);

    /// Of a node's last action before those that are read.
    void recall_action(const QuarantineAction& action);

    /// Any kind that it has no rule for is news, unless it repeats the node's last action.
    void read_action(const QuarantineAction& action);

    void read_night(const Night& night, const Judgement& judgement, const std::vector<Task>& tasks);

    /// `cause` is one word. A night that fails for the cause of the last one is no news.
    void night_failed(const std::string& cause, const std::string& message);
    void night_recovered(const Night& night);

    /// Whether what holds nodes could be asked tonight; `error` is empty if so.
    void read_engine(const std::string& error);

    void retire(const std::string& node);

    /// If `is_sent`, what stands and was never sent is among the changes.
    [[nodiscard]] News finish(bool is_sent) &&;

private:
    using Key = std::tuple<std::string, std::string, std::string>;  // node, kind, subject

    /// Stores the fault, keeping what identifies an earlier one. Returns whether it is news.
    bool raise(StandingFault fault);
    void announce(const StandingFault& fault, const std::string& message);

    /// Ends the node's faults of a kind. With no `message` that is no change.
    void end(const std::string& node, const std::string& kind, const std::string& message);
    void end(const Key& key, const std::string& message);

    void read_verdict(const NodeVerdict& node);
    void read_fleet(const std::vector<FleetFinding>& findings, bool is_complete);

    std::map<Key, StandingFault> faults_;
    std::set<Key> announced_;
    std::map<std::string, std::string> last_actions_;  ///< By node.
    std::set<std::string> held_;
    Time now_;
    News news_;
};

/// What identifies a fault of the fleet from night to night, such as "uplink pod1/rack3".
[[nodiscard]] std::string fault_subject(const FleetFinding& finding);

}  // namespace fleetvet::fleet
