#include "validator/triage/hidden_waits.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/stats/medians.hpp"
#include "validator/triage/rank_comparison.hpp"

namespace fleetvet::validator {
namespace {

/// Whether `gap`, between two members' medians, is beyond chance even for the extreme of a large group.
bool is_clear_gap(double gap, const GroupOp& op, const PeerGroup& group) {
    constexpr double median_error = 1.25;
    const auto members = static_cast<double>(group.ranks.size());
    const double steps = static_cast<double>(op.cells.size()) / members;
    const double deviations = 2 + std::sqrt(2 * std::log(members));
    return gap > deviations * median_error * op.noise * std::sqrt(2 / steps);
}

/// The fastest of some healthy devices waits the longest, and that must not pass for slowness.
bool stands_apart(double gap, const GroupOp& op) {
    constexpr double median_deviations = 6;  // four standard ones
    std::vector<double> deviations;
    deviations.reserve(op.levels.size());
    for (const double level : op.levels) deviations.push_back(std::abs(level - op.typical));
    return gap > median_deviations * lower_median(deviations);
}

struct Correlation {
    double fisher_z = 0;
    double variance = 1;
};

/// Of one member's times for two operations, over its steps.
Correlation correlation_of(const GroupOp& first, const GroupOp& second, std::size_t member) {
    const std::span<const OpCell> others = second.cells_of(member);
    // Clipped, or one warm-up step would be the whole of it.
    const auto rest = [&](const GroupOp& op, const OpCell& cell) {
        return std::clamp(cell.total - op.levels[member], -4 * op.noise, 4 * op.noise);
    };
    double count = 0;
    double xx = 0;
    double yy = 0;
    double xy = 0;
    for (const OpCell& cell : first.cells_of(member)) {
        const auto other = std::ranges::lower_bound(others, cell.step, {}, &OpCell::step);
        if (other == others.end() || other->step != cell.step) continue;
        const double x = rest(first, cell);
        const double y = rest(second, *other);
        ++count;
        xx += x * x;
        yy += y * y;
        xy += x * y;
    }
    if (count <= 3) return {};
    constexpr double max_correlation = 0.99;
    const double r = xx * yy > 0 ? xy / std::sqrt(xx * yy) : 0;
    return {std::atanh(std::clamp(r, -max_correlation, max_correlation)), 1 / (count - 3)};
}

/// Member `odd` is longer than `usual` in `longer`, and shorter in `shorter`.
struct TradeOff {
    const GroupOp& longer;
    const GroupOp& shorter;
    std::size_t odd;
    std::size_t usual;
};

std::optional<std::uint32_t> waiting_side(const TradeOff& trade, std::span<const OpKind> kinds) {
    const auto& [longer, shorter, odd, usual] = trade;
    const double halfway = (longer.levels[odd] + longer.levels[usual]) / 2;
    const auto like_odd = static_cast<std::size_t>(
        std::ranges::count_if(longer.levels, [&](double level) { return level > halfway; }));
    if (4 * like_odd <= longer.levels.size() && kinds[shorter.op] != OpKind::work) return shorter.op;
    if (kinds[longer.op] != kinds[shorter.op])
        return kinds[longer.op] < kinds[shorter.op] ? longer.op : shorter.op;
    if (kinds[longer.op] == OpKind::work) return std::nullopt;

    // A victim that takes longer over its work waits that much less. The straggler has no such slack.
    const Correlation of_odd = correlation_of(longer, shorter, odd);
    const Correlation of_usual = correlation_of(longer, shorter, usual);
    const double z = (of_odd.fisher_z - of_usual.fisher_z) / std::sqrt(of_odd.variance + of_usual.variance);
    if (std::abs(z) > 3) return z > 0 ? shorter.op : longer.op;

    // Waiting can shrink to nearly nothing, and work cannot.
    const double longer_factor = std::log(longer.levels[odd] / longer.levels[usual]);
    const double shorter_factor = std::log(shorter.levels[usual] / shorter.levels[odd]);
    const auto is_far_larger = [](double factor, double other) {
        return factor > std::max(3 * other, std::log(1.5));
    };
    if (is_far_larger(shorter_factor, longer_factor)) return shorter.op;
    if (is_far_larger(longer_factor, shorter_factor) && 2 * like_odd >= longer.levels.size())
        return longer.op;
    return std::nullopt;
}

}  // namespace

HiddenWaits find_hidden_waits(std::span<const PeerGroup> groups, std::span<const OpKind> kinds) {
    HiddenWaits found;
    const auto may_be_work = [&](const GroupOp& op) { return op.is_regular && kinds[op.op] <= OpKind::work; };
    for (const PeerGroup& group : groups) {
        double all = 0;
        for (const GroupOp& op : group.ops) all += may_be_work(op) ? op.typical : 0;
        for (const GroupOp& longer : group.ops) {
            if (!may_be_work(longer)) continue;
            const auto& levels = longer.levels;
            const auto odd = static_cast<std::size_t>(std::ranges::max_element(levels) - levels.begin());
            const auto usual =
                static_cast<std::size_t>(std::ranges::find(levels, longer.typical) - levels.begin());
            const double gap = levels[odd] - levels[usual];
            if (gap <= min_rank_slowdown / 4 * all || !is_clear_gap(gap, longer, group) ||
                !stands_apart(gap, longer))
                continue;
            for (const GroupOp& shorter : group.ops) {
                if (!may_be_work(shorter)) continue;
                // The waiting may be spread over a few operations.
                const double saved = shorter.levels[usual] - shorter.levels[odd];
                if (saved < gap / 3 || !is_clear_gap(saved, shorter, group)) continue;
                if (const auto op = waiting_side({longer, shorter, odd, usual}, kinds))
                    found.ops.insert(*op);
                else if (kinds[longer.op] != OpKind::work)
                    found.undecided.insert(std::minmax(longer.op, shorter.op));
            }
        }
    }
    std::erase_if(found.undecided, [&](const auto& pair) {
        return found.ops.contains(pair.first) || found.ops.contains(pair.second);
    });
    return found;
}

}  // namespace fleetvet::validator
