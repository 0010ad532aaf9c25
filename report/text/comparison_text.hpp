#pragma once

#include <array>
#include <string>

#include "report/json.hpp"
#include "report/text/terminal.hpp"
#include "validator/analysis/regression.hpp"

namespace fleetvet::report {

/// `labels` say what the two sides are.
[[nodiscard]] std::string format_comparison(const validator::Comparison& comparison,
                                            const validator::RegressionCheck& check,
                                            const std::array<std::string, 2>& labels, const TextStyle& style);
[[nodiscard]] JsonText to_json(const validator::Comparison& comparison,
                               const validator::RegressionCheck& check,
                               const std::array<std::string, 2>& labels);

[[nodiscard]] JsonText to_json(const validator::MetricName& name);

}  // namespace fleetvet::report
