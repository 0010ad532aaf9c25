#pragma once

// The answer that a comparison gives: is its second side worse than its first?

#include <optional>
#include <vector>

#include "validator/analysis/comparison.hpp"

namespace fleetvet::validator {

/// Points into the comparison. Only metrics that have a direction count.
struct RegressionCheck {
    enum class Answer { no_regression, regression, cannot_tell };

    std::optional<double> limit;  ///< The loss that is allowed, as a share.

    std::vector<const MetricComparison*> worse;   ///< By more than the limit, beyond chance.
    std::vector<const FailureContrast*> failing;  ///< On more nodes, beyond chance.

    // What cannot be told.
    std::vector<const MetricComparison*> too_wide;  ///< The interval reaches past the limit.
    std::vector<const MetricComparison*> too_few_nodes;
    std::vector<const MetricName*>
        missing;  ///< The second side has its cohort, and gives it on fewer devices or none.
    std::vector<const FailureContrast*> new_failures;

    /// The largest loss in any interval, as a share; 0 if there are only gains. Nothing without an interval.
    std::optional<double> worst_loss;

    [[nodiscard]] Answer answer() const;
};

/// Without a `limit`, every `clear` loss is a regression and no interval is too wide.
[[nodiscard]] RegressionCheck check_regressions(const Comparison& comparison, std::optional<double> limit);

}  // namespace fleetvet::validator
