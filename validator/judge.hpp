#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/network/topology.hpp"
#include "core/verdicts/criteria.hpp"
#include "core/verdicts/floor.hpp"
#include "core/verdicts/model_reference.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"
#include "validator/model/device_series.hpp"

namespace fleetvet::validator {

/// What the fleet is held against besides itself. Any part may be empty.
struct References {
    Criteria criteria;
    std::vector<Floor> floors;
    Topology topology;
    PastSource past;
    std::vector<ModelReference> models;

    /// For a node on its own, which must not pass on its siblings: a speed needs a criterion or a floor, and
    /// nothing else needs any standard.
    bool needs_criteria = false;
};

/// The verdict on every node, as docs/how-it-works/verdicts.md describes. It does not depend on the order of
/// the input or the number of threads.
[[nodiscard]] Judgement judge(const FleetIndex& fleet, const References& references);

/// The verdicts that `judge` gives those of `nodes` that have results, except that none is `explained` or has
/// drift, which decides nothing about what runs next. It scores only them and a panel of each cohort, unless
/// the panel shows a fault that many may share.
[[nodiscard]] std::vector<NodeVerdict> judge_nodes(const FleetIndex& fleet, const References& references,
                                                   const std::set<std::string>& nodes);

}  // namespace fleetvet::validator
