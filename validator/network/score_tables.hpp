#pragma once

#include <vector>

#include "validator/network/probe_scores.hpp"

namespace fleetvet::validator {

/// A sheet for each metric and rail, with the readings and failures that belong on it. Nothing is compared
/// yet.
[[nodiscard]] std::vector<ScoreTable> blank_tables(const Scan& scan);

}  // namespace fleetvet::validator
