#pragma once

// A buyer's spec: which line is for which result, and whether every line checks something.

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/verdicts/floor.hpp"
#include "fleet/controller/controller.hpp"

namespace fleetvet::fleet {

/// Whether a line, or a model's reference, is for `subject`: a series, or a line whose patterns are taken for
/// text.
[[nodiscard]] bool line_covers(const auto& line, const auto& subject) {
    return line.unit == subject.unit && matches_pattern(line.model, subject.model) &&
           matches_pattern(line.benchmark, subject.benchmark) && matches_pattern(line.metric, subject.metric);
}

/// All that a line can name: the benchmarks and the health watches, in alphabetical order.
[[nodiscard]] std::vector<std::string> benchmarks_run_by(const RunSpec& run_spec);

/// The first that is for the series. One that failed, or has no direction, has none.
[[nodiscard]] std::optional<std::size_t> spec_line_for(std::span<const Floor> spec, const Series& series,
                                                       const JudgementSettings& settings);

/// Equal for specs that set the same limits.
[[nodiscard]] std::string spec_signature(std::span<const Floor> spec);

/// Throws an `Error` that names each line for which the campaign has no benchmark, or that an earlier one
/// hides.
void check_spec_by_suite(std::span<const Floor> spec, const RunSpec& run_spec);

/// Likewise for each line that matches none of a round's results, which had these `layouts`. Nothing is known
/// of a line until each of its benchmarks has run to its end on some node.
void check_spec_by_results(std::span<const Floor> spec, const RunSpec& run_spec,
                           const std::set<std::shared_ptr<const Layout>>& layouts,
                           const validator::FleetIndex& fleet);

}  // namespace fleetvet::fleet
