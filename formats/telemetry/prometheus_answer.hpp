#pragma once

// The JSON in which Prometheus' HTTP API answers.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/telemetry.hpp"

namespace fleetvet::formats {

struct PrometheusSeries {
    std::map<std::string, std::string, std::less<>> labels;
    std::vector<Point> points;  ///< NaN for a value that is not finite.

    /// Empty if it has none of that name.
    [[nodiscard]] std::string_view label(std::string_view name) const;
};

struct PrometheusAnswer {
    std::string error_type;
    std::string error;                  ///< Not empty if the query failed.
    std::vector<std::string> warnings;  ///< With any, data may be missing.
    std::vector<PrometheusSeries> series;
    std::vector<std::string> names;  ///< What a question for a label's values gives.
};

/// Takes a matrix, a list of names, or an error. Throws `Error` for anything else, and quotes none of it.
[[nodiscard]] PrometheusAnswer parse_prometheus_answer(std::string_view json);

}  // namespace fleetvet::formats
