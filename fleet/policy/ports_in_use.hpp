#pragma once

// One node cannot tell a port that has lost its link from one that never had a cable. The policy tells it.

#include <string>
#include <vector>

#include "agent/health/port_wait.hpp"
#include "fleet/policy/policy.hpp"

namespace fleetvet::fleet {

[[nodiscard]] Policy::PortsInUse find_ports_in_use(const validator::FleetIndex& fleet);

/// An older policy has no names, but its criteria show how many ports a node of the cohort has active.
[[nodiscard]] agent::ExpectedPorts expected_ports(const Policy& policy, const std::string& node,
                                                  const std::string& cohort);

/// `records`, which are of one node, without those of the ports that it does not use.
[[nodiscard]] std::vector<Record> without_unused_ports(std::vector<Record> records,
                                                       const agent::ExpectedPorts& expected);

/// Where the ports have been read, adds a finding for each that is in use and was not among them.
void require_listed_ports(NodeVerdict& node, const std::vector<Record>& records,
                          const agent::ExpectedPorts& expected);

/// Where the ports in use are not known by name, a dark one is a defect only on a node that has too few
/// active.
void withhold_dark_ports(NodeVerdict& node, const std::vector<Record>& records,
                         const agent::ExpectedPorts& expected);

}  // namespace fleetvet::fleet
