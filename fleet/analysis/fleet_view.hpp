#pragma once

// The validator, fed from the store.

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/network/scan.hpp"
#include "core/network/topology.hpp"
#include "core/verdicts/floor.hpp"
#include "core/verdicts/model_reference.hpp"
#include "core/verdicts/validator_options.hpp"
#include "history/sqlite/store.hpp"
#include "validator/judge.hpp"
#include "validator/learn.hpp"
#include "validator/network/cables.hpp"

namespace fleetvet::fleet {

/// The nodes that are being accepted.
struct Delivery {
    std::set<std::string> nodes;
    Time started = unknown_time;
};

/// Which results count, and what they are held against besides the store's own content.
struct JudgeOptions {
    JudgementSettings settings;
    Time oldest = Time::min();  ///< What is older is left out, whatever `settings.max_age` is.
    Time until = Time::max();
    std::vector<Floor> floors;
    Topology topology;
    std::set<std::string> panel;  ///< If not empty, the store is taken to have no other nodes.
    std::vector<ModelReference> references;
    bool ages_from_now = false;  ///< Even in a store with no nights, which is otherwise taken for an archive.

    /// Then no other node sets a standard or gets a verdict, and a node's past begins when it started. A part
    /// that was marked elsewhere or before is still marked.
    std::optional<Delivery> delivery;

    /// Likewise leaves out the nodes that have not joined the fleet; see `history::nodes_not_joined`.
    bool is_of_fleet = false;

    /// For whatever sets the fleet's standards, or decides about a node's service.
    [[nodiscard]] JudgeOptions of_fleet() const {
        JudgeOptions options = *this;
        options.is_of_fleet = true;
        return options;
    }
};

struct Learned {
    Criteria criteria;
    std::vector<FleetFinding> findings;
};

/// The fleet's latest results, loaded once for all that a command does. Every call first catches up with the
/// store, reading only what is new, and so ends the life of what earlier calls returned by reference. Inside
/// a read `Transaction` nothing is new. Every call throws `Error` if the store has no results.
class FleetView {
public:
    FleetView(history::Store& store, JudgeOptions options) : store_(store), options_(std::move(options)) {}

    [[nodiscard]] history::Store& store() const { return store_; }
    [[nodiscard]] const JudgeOptions& options() const { return options_; }

    /// Without the results between nodes, which are blamed as scans are.
    [[nodiscard]] const validator::FleetIndex& index();

    /// False if all is stale or broken, so that criteria learned now would only forget the fleet.
    [[nodiscard]] bool has_fresh_results();

    /// The stored scans that still count, and those that other results between nodes make up. Oldest first.
    [[nodiscard]] const std::vector<Scan>& scans();

    /// What nodes are held against. Given no criteria, they are learned for this once, as version 0.
    [[nodiscard]] validator::References references(std::optional<Criteria> criteria);

    /// The verdicts on the nodes' own results, to which `with_network` adds those on the scans and the
    /// telemetry.
    [[nodiscard]] Judgement judge_own_results(const validator::References& references);

    /// What a scan before the last night left open makes no node inconclusive. The fabric's cables are named.
    [[nodiscard]] Judgement with_network(Judgement judgement);

    [[nodiscard]] Judgement judge(const validator::References& references);

    /// Only the findings of the telemetry; see `validator::judge_telemetry`.
    [[nodiscard]] const Judgement& judge_telemetry();

    /// What `judge` says of these nodes without their telemetry, for less work; see `validator::judge_nodes`.
    [[nodiscard]] std::vector<NodeVerdict> judge_nodes(const validator::References& references,
                                                       const std::set<std::string>& nodes);

    /// Stores criteria that were learned from this view. Returns whether the results will be read anew, since
    /// the criteria before them had a say in which values can be true.
    bool store_criteria(const Criteria& criteria);

    /// Learns and stores the next version of the criteria.
    [[nodiscard]] Learned learn(validator::Lowering lowering = validator::Lowering::report);

private:
    void catch_up();
    [[nodiscard]] const std::vector<validator::Cable>& cables();
    void add_scans(Judgement& judgement);

    history::Store& store_;
    JudgeOptions options_;
    std::optional<history::Store::Revision> revision_;
    std::optional<validator::FleetIndex> index_;
    std::optional<Criteria> screened_by_;
    std::vector<Scan> scans_;
    std::set<std::string> outsiders_;
    std::optional<std::vector<validator::Cable>> cables_;  // read only when they are wanted
    std::optional<Judgement> of_telemetry_;                // likewise
    std::mutex one_reader_;
};

/// Each device's latest result of those that count, as it was reported, between nodes too. Throws `Error` if
/// there is none.
[[nodiscard]] validator::FleetIndex index_store(history::Store& store, const JudgeOptions& assessment);

/// The cables of the surveys that have been imported, with the faults that are fresh.
[[nodiscard]] std::vector<validator::Cable> stored_cables(history::Store& store,
                                                          const JudgeOptions& assessment);

/// The marks that a view would have, without loading the fleet's results. Call it inside a `Transaction`.
[[nodiscard]] std::vector<PartMark> stored_marks(history::Store& store, const JudgeOptions& assessment);

/// For a caller that needs nothing more of the view.
[[nodiscard]] Judgement judge_store(history::Store& store, const JudgeOptions& assessment,
                                    std::optional<Criteria> criteria);

/// The criteria in force; or, for a moment in the past, the newest of those that had been learned by then, if
/// any.
[[nodiscard]] std::optional<Criteria> criteria_for(history::Store& store, const JudgeOptions& assessment);

/// The same for a question that is to be answered even where `learn` has never run.
[[nodiscard]] std::optional<Criteria> criteria_or_none(history::Store& store, const JudgeOptions& assessment);

}  // namespace fleetvet::fleet
