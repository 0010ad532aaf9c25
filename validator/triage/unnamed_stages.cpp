#include "validator/triage/unnamed_stages.hpp"

#include <algorithm>
#include <cmath>

#include "core/stats/medians.hpp"
#include "validator/triage/rank_comparison.hpp"

namespace fleetvet::validator {
namespace {

/// One value a member, cut in two.
struct Sides {
    std::vector<double> inside;
    std::vector<double> outside;
    double gap = 0;         ///< Between their medians.
    bool is_clear = false;  ///< Nearly all inside, and most outside, lie on their own side of the gap.
    bool is_level = false;  ///< Most inside are near their median.

    Sides(const std::vector<double>& values, const std::vector<bool>& members) {
        for (std::size_t i = 0; i < values.size(); ++i) (members[i] ? inside : outside).push_back(values[i]);
        const double base = lower_median(outside);
        gap = lower_median(inside) - base;
        const auto share = [&](const std::vector<double>& side, auto holds) {
            const auto count =
                std::ranges::count_if(side, [&](double value) { return holds((value - base) / gap); });
            return static_cast<double>(count) / static_cast<double>(side.size());
        };
        if (gap == 0) return;
        const auto is_across = [](double place) { return place > 0.5; };
        is_clear = share(inside, is_across) >= 0.75 &&
                   share(outside, is_across) < 0.25 + 0.5 / static_cast<double>(outside.size());
        is_level = share(inside, [](double place) { return std::abs(place - 1) < 0.5; }) > 0.5;
    }
};

std::vector<std::vector<bool>> stage_layouts(std::size_t size) {
    constexpr std::size_t max_stages = 64;
    std::vector<std::vector<bool>> layouts;
    const auto add = [&](auto holds) {
        std::vector<bool>& members = layouts.emplace_back(size);
        for (std::size_t i = 0; i < size; ++i) members[i] = holds(i);
    };
    for (std::size_t stages = 2; stages <= std::min(max_stages, size / 2); ++stages) {
        if (size % stages != 0) continue;
        const std::size_t block = size / stages;
        add([&](std::size_t i) { return i >= size - block; });
        add([&](std::size_t i) { return i < block; });
        // Two or three ranks are evenly spaced by chance.
        if (block < 4) continue;
        add([&](std::size_t i) { return i % stages == stages - 1; });
        add([&](std::size_t i) { return i % stages == 0; });
    }
    return layouts;
}

std::vector<double> logs_of(std::vector<double> times) {
    for (double& time : times) time = std::log(std::max(time, 1e-30));
    return times;
}

bool mix_differs(std::span<const GroupOp* const> work, const StagePattern& pattern) {
    if (work.size() < 2) return false;
    std::vector<const GroupOp*> largest(work.begin(), work.end());
    std::ranges::stable_sort(largest, std::greater{}, &GroupOp::typical);
    std::vector<double> mix = logs_of(largest[0]->levels);
    const std::vector<double> second = logs_of(largest[1]->levels);
    const auto is_longer = [&](const std::vector<double>& times) {
        const Sides of_op(times, pattern.members);
        return of_op.is_clear && of_op.gap > min_rank_slowdown / 2;
    };
    if (!is_longer(mix) || !is_longer(second)) return false;
    for (std::size_t i = 0; i < mix.size(); ++i) mix[i] -= second[i];
    const Sides sides(mix, pattern.members);
    // A device that was slowed on purpose stretched its two passes to within an eighth of each other.
    return sides.is_clear && std::abs(sides.gap) > std::max(min_rank_slowdown / 2, pattern.excess / 4);
}

}  // namespace

std::optional<StagePattern> find_stage_pattern(std::span<const GroupOp* const> work) {
    std::vector<double> times(work.front()->levels.size());
    for (const GroupOp* op : work) {
        for (std::size_t i = 0; i < times.size(); ++i) times[i] += op->levels[i];
    }
    double noise = 0;  // of one member's time, as a share of it
    double typical = 0;
    for (const GroupOp* op : work) {
        noise +=
            op->noise * std::sqrt(static_cast<double>(times.size()) / static_cast<double>(op->cells.size()));
        typical += op->typical;
    }
    noise /= typical;
    times = logs_of(std::move(times));
    std::optional<StagePattern> best;
    double best_score = 0;
    for (std::vector<bool>& members : stage_layouts(times.size())) {
        const Sides sides(times, members);
        if (!sides.is_clear || std::abs(sides.gap) < std::max(min_rank_slowdown * 0.75, 3 * noise)) continue;
        // The lighter half is the heavier half's mirror image, and one or two light ranks may be chance.
        if (sides.gap < 0 && (sides.inside.size() == sides.outside.size() || sides.inside.size() < 4))
            continue;
        StagePattern pattern{std::move(members), sides.gap};
        pattern.has_other_mix = sides.gap > 0 && mix_differs(work, pattern);
        if (!pattern.has_other_mix && !sides.is_level) continue;
        // One with another mix; or else the one that has the most members on its side of the gap, and the
        // fewest others.
        double score = pattern.has_other_mix ? static_cast<double>(times.size()) : 0;
        std::vector<double> outside = sides.outside;
        const double base = lower_median(outside);
        for (const double time : sides.inside) score += (time - base) / sides.gap > 0.5 ? 1 : -1;
        if (score <= best_score) continue;
        best_score = score;
        best = std::move(pattern);
    }
    return best;
}

}  // namespace fleetvet::validator
