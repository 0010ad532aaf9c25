#pragma once

// What `accept` prints.

#include <string>
#include <utility>
#include <vector>

#include "core/verdicts/acceptance.hpp"
#include "report/json.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::report {

/// "64 nodes: 61 certified, 2 rejected, 1 not certified".
[[nodiscard]] std::string acceptance_totals(const Acceptance& acceptance);

/// Each reason with its nodes, in the order of the first node that has it.
[[nodiscard]] std::vector<std::pair<std::string, std::vector<std::string>>> nodes_by_reason(
    const Acceptance& acceptance, Disposition disposition);

[[nodiscard]] std::string format_acceptance(const Acceptance& acceptance, const TextStyle& style);

/// A judgement's keys, and more.
[[nodiscard]] JsonText acceptance_json(const Acceptance& acceptance);

}  // namespace fleetvet::report
