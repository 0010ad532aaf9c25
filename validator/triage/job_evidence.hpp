#pragma once

// Joins all that is known of a job's nodes into one list of suspects.

#include <map>
#include <set>
#include <string>

#include "core/network/topology.hpp"
#include "core/verdicts/triage.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/triage/node_signs.hpp"

namespace fleetvet::validator {

struct JobEvidence {
    std::set<std::string> nodes;
    NodeReadings readings;
    std::map<std::string, std::string> unread;  ///< The nodes that gave no reading, and why.
    Judgement stored;
    Topology topology;
};

/// Adds to what the timings have found, if there were any. What most nodes show blames none of them, and what
/// the ports under one switch show blames the switch. A node whose ranks keep pace is named only for a
/// failure or for its network, which the timings cannot see.
void add_job_evidence(Triage& triage, const JobEvidence& evidence);

}  // namespace fleetvet::validator
