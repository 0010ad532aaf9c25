#include "validator/detect/bimodal.hpp"

#include <algorithm>
#include <cmath>

#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

constexpr std::size_t min_steps = 10;

}  // namespace

bool is_bimodal_artifact(const MetricState& state, const Candidate& candidate) {
    const Criterion* criterion = state.criterion;
    const std::span<const double> steps = candidate.sample.steps();
    if (!candidate.is_of_level() || criterion == nullptr ||
        std::min(criterion->sample.size(), steps.size()) < min_steps)
        return false;
    const Scale& scale = criterion->scale;
    // The two speeds have one gap between them, which is most of the spread of the usual steps.
    const std::size_t skipped = criterion->sample.size() / 5;
    const auto usual = std::span(criterion->sample).subspan(skipped, criterion->sample.size() - 2 * skipped);
    const auto apart = [&](double a, double b) { return std::abs(scale.level(a) - scale.level(b)); };
    double gap = 0;
    for (std::size_t i = 1; i < usual.size(); ++i) gap = std::max(gap, apart(usual[i - 1], usual[i]));
    if (2 * gap <= apart(usual.front(), usual.back()) || gap < candidate.tolerance) return false;
    const double fast = scale.level(Ecdf(steps).quantile(scale.better == Better::lower ? 0.15 : 0.85));
    return fast >= scale.level(candidate.sample.median) - candidate.gap - candidate.tolerance;
}

}  // namespace fleetvet::validator
