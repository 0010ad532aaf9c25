#pragma once

// Outcomes other than `ok`.

#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/detect/presence.hpp"
#include "validator/detect/unused_ports.hpp"
#include "validator/model/device_series.hpp"

namespace fleetvet::validator {

struct OutcomeFindings {
    std::vector<std::vector<Finding>> by_node;
    std::vector<FleetFinding> fleet;
    PortUse ports;
};

/// An outcome stands until the same thing is measured successfully, or its part is replaced. One that
/// most of the nodes measured with it share blames the test, and leaves them inconclusive. `past`, which may
/// be empty, tells since when each has failed. That an unused port is dark is no finding.
[[nodiscard]] OutcomeFindings judge_outcomes(const FleetIndex& fleet,
                                             const BenchmarkPresence& benchmark_presence,
                                             const PastSource& past = {});

/// Such a failure is never laid to the test, however many nodes have it: no test and no setting makes the
/// driver remap a row or lose a GPU, or makes a DIMM or a drive fail.
[[nodiscard]] bool is_fault_of_part(std::string_view benchmark, std::string_view metric, FaultKind fault);

}  // namespace fleetvet::validator
