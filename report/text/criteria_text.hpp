#pragma once

#include <span>
#include <string>

#include "validator/learn.hpp"

namespace fleetvet::report {

[[nodiscard]] std::string format_sensitivity(std::span<const Sensitivity> metrics);
[[nodiscard]] std::string format_quality(std::span<const validator::BenchmarkQuality> benchmarks);
[[nodiscard]] std::string format_criteria(const Criteria& criteria);
[[nodiscard]] std::string format_changes(std::span<const validator::CriterionChange> changes);

}  // namespace fleetvet::report
