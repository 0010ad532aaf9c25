#pragma once

#include <string>
#include <vector>

#include "core/planning/incident.hpp"
#include "core/results/result_filter.hpp"
#include "fleet/analysis/fleet_view.hpp"
#include "validator/analysis/node_history.hpp"

namespace fleetvet::fleet {

/// "hold via slurm: …", as a history tells a line of the audit log.
[[nodiscard]] std::string describe(const QuarantineAction& action);

/// Tells nodes' histories from the store as it was at the end of the filter's period.
///
/// Where no night gave a verdict, as with imported results, the validator is replayed at past moments on the
/// node and a panel of its cohort, and each change of verdict is narrowed to one pass by halving. The work is
/// bounded whatever the fleet's size, but for one judgement of the whole fleet that all the nodes share.
class NodeHistoryReader {
public:
    /// With no `criteria`, they are learned for this once.
    NodeHistoryReader(history::Store& store, ResultFilter filter, JudgeOptions assessment,
                      std::optional<Criteria> criteria);

    /// Those that the filter lets through, in natural order.
    [[nodiscard]] const std::vector<NodeVerdict>& nodes() const { return shown_; }

    /// `node` is one of `nodes`.
    [[nodiscard]] validator::NodeHistory tell(const NodeVerdict& node);

private:
    [[nodiscard]] std::set<std::string> panel_for(const NodeVerdict& node) const;
    void add_ledger(validator::NodeHistory& history) const;

    history::Store& store_;
    ResultFilter filter_;
    JudgeOptions assessment_;
    std::map<std::string, std::vector<std::string>> cohorts_;
    std::vector<NodeVerdict> shown_;
    std::vector<Incident> incidents_;
    std::vector<QuarantineAction> audit_;
};

}  // namespace fleetvet::fleet
