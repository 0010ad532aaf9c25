#pragma once

// The policy file: all that a node needs to judge itself with no access to the fleet's store.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "agent/suite/suite.hpp"
#include "core/verdicts/criteria.hpp"
#include "core/verdicts/drift.hpp"
#include "fleet/analysis/fleet_view.hpp"
#include "fleet/policy/job_policy.hpp"

namespace fleetvet::fleet {

struct Policy {
    struct Node {
        std::string cohort;
        bool held = false;
    };

    Time created = unknown_time;
    JudgementSettings settings;
    Criteria criteria;
    std::vector<Floor> floors;
    agent::Suite full;     ///< For a node that is new, repaired or upgraded.
    agent::Suite routine;  ///< For any other.
    std::map<std::string, Node> nodes;

    /// The earlier results of nodes whose cohort is too small for criteria, as medians.
    std::vector<Record> past;

    std::optional<JobPolicy> jobs;  ///< Without it, `check --for` never skips.
    std::vector<ModelReference> references;

    /// People's, and one for each metric on which a whole cohort has fallen: no node is to blame for that.
    std::vector<Waiver> waivers;

    /// Cohorts, each with a benchmark that is broken on most of its nodes, and so condemns none.
    std::set<std::pair<std::string, std::string>> broken_tests;

    /// Results that a node used to give and has stopped giving, which the criteria no longer show.
    struct Shortfall {
        std::string node;
        std::string benchmark;
        std::string metric;
        std::size_t usual = 0;
    };
    std::vector<Shortfall> shortfalls;

    /// By benchmark, the definition that the criteria were learned from, where that is known.
    std::map<std::string, std::string> learned_from;

    /// The RDMA ports that the nights count, so that any other may be dark. A node uses its cohort's, and
    /// perhaps some of its own. Of a cohort that is not here nothing is known, as in older policies.
    struct PortsInUse {
        std::map<std::string, std::set<std::string>> cohorts;
        std::map<std::string, std::set<std::string>> nodes;
    };
    PortsInUse ports_in_use;

    std::vector<PartMark> marks;
    std::map<std::string, Time> cleared;   ///< When a person last vouched for a node.
    std::set<std::string> out_of_service;  ///< The nodes that are in maintenance or retired.

    std::vector<Consensus> consensus;

    /// Nodes, each with a metric of `node-health` for which the nights have it as defective.
    std::set<std::pair<std::string, std::string>> node_defects;
};

/// With the criteria in force. Throws `Error` if none have been learned.
[[nodiscard]] Policy make_policy(history::Store& store, const JudgeOptions& assessment, agent::Suite full,
                                 agent::Suite routine);

/// docs/reference/formats.md describes the file.
[[nodiscard]] std::string policy_to_json(const Policy& policy);

/// Throws `Error`, naming `file`, for what is no policy, is damaged, or is of a newer format. With
/// `only_node`, it leaves out what grows with the fleet: the past, the risks and the other nodes.
[[nodiscard]] Policy parse_policy(std::string_view text, const std::string& file,
                                  const std::string& only_node = {});

}  // namespace fleetvet::fleet
