#include "validator/triage/peer_groups.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <tuple>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/stats/medians.hpp"
#include "validator/triage/rank_comparison.hpp"

namespace fleetvet::validator {
namespace {

/// An operation is regular if it is in this share of the steps. Logs lose some rows.
constexpr double regular_share = 0.6;

struct RankCalls {
    std::vector<JobTimings::Call> calls;  ///< By operation, then step.
    std::size_t steps = 0;
    std::vector<std::pair<std::uint32_t, std::size_t>> steps_of_op;
};

std::vector<RankCalls> calls_by_rank(const JobTimings& timings) {
    std::vector<RankCalls> ranks(timings.ranks.size());
    std::vector<std::size_t> counts(ranks.size());
    for (const JobTimings::Call& call : timings.calls) ++counts[call.rank];
    for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i].calls.reserve(counts[i]);
    for (const JobTimings::Call& call : timings.calls) ranks[call.rank].calls.push_back(call);
    parallel_for(ranks.size(), [&](std::size_t i) {
        RankCalls& rank = ranks[i];
        std::ranges::sort(rank.calls, [](const auto& a, const auto& b) {
            return a.op != b.op ? a.op < b.op : a.step != b.step ? a.step < b.step : a.duration < b.duration;
        });
        std::vector<std::uint32_t> steps;
        for (const JobTimings::Call& call : rank.calls) {
            if (rank.steps_of_op.empty() || rank.steps_of_op.back().first != call.op)
                rank.steps_of_op.emplace_back(call.op, 0);
            else if (steps.back() == call.step)
                continue;
            ++rank.steps_of_op.back().second;
            steps.push_back(call.step);
        }
        std::ranges::sort(steps);
        rank.steps = static_cast<std::size_t>(std::unique(steps.begin(), steps.end()) - steps.begin());
    });
    return ranks;
}

/// Whether each operation tells one kind of work from another.
std::vector<bool> telling_ops(const std::vector<RankCalls>& ranks, std::size_t ops) {
    std::vector<double> runners(ops);
    std::vector<double> shares(ops);
    for (const RankCalls& rank : ranks) {
        for (const auto& [op, steps] : rank.steps_of_op) {
            ++runners[op];
            shares[op] += static_cast<double>(steps) / static_cast<double>(rank.steps);
        }
    }
    std::vector<bool> telling(ops);
    for (std::size_t op = 0; op < ops; ++op) {
        // Of two ranks, each may be a stage.
        telling[op] = (runners[op] > 1 || ranks.size() == 2) && shares[op] >= regular_share * runners[op];
    }
    return telling;
}

void summarise(GroupOp& op, std::size_t members, std::size_t steps, double member_steps) {
    op.levels.assign(members, std::numeric_limits<double>::quiet_NaN());
    std::vector<double> levels;
    std::vector<double> scratch;
    for (auto cell = op.cells.begin(); cell != op.cells.end();) {
        const std::uint32_t member = cell->member;
        for (scratch.clear(); cell != op.cells.end() && cell->member == member; ++cell)
            scratch.push_back(cell->total);
        levels.push_back(op.levels[member] = lower_median(scratch));
    }
    op.is_regular =
        levels.size() == members && static_cast<double>(op.cells.size()) >= regular_share * member_steps;
    op.typical = lower_median(levels);
    scratch.clear();
    for (const OpCell& cell : op.cells) scratch.push_back(cell.calls);
    op.calls = lower_median(scratch);

    // Against the member before it in the same step, so that what a step does to all cancels.
    std::vector<double> before(steps, std::numeric_limits<double>::quiet_NaN());
    scratch.clear();
    for (const OpCell& cell : op.cells) {
        const double rest = cell.total - op.levels[cell.member];
        if (!std::isnan(before[cell.step])) scratch.push_back(std::abs(rest - before[cell.step]));
        before[cell.step] = rest;
    }
    op.noise = lower_median(scratch) / (0.6745 * std::numbers::sqrt2);
}

void summarise(PeerGroup& group) {
    std::vector<std::size_t> most(group.ranks.size());
    for (const GroupOp& op : group.ops) {
        std::size_t run = 0;
        for (std::size_t i = 0; i < op.cells.size(); ++i) {
            run = i > 0 && op.cells[i].member == op.cells[i - 1].member ? run + 1 : 1;
            most[op.cells[i].member] = std::max(most[op.cells[i].member], run);
        }
    }
    double member_steps = 0;
    for (const std::size_t steps : most) member_steps += static_cast<double>(steps);
    parallel_for(group.ops.size(), [&](std::size_t i) {
        summarise(group.ops[i], group.ranks.size(), group.steps, member_steps);
    });
}

/// `local_steps` is room for one number a step, all 0, and is left so.
void fill_group(PeerGroup& group, std::vector<RankCalls>& ranks, std::vector<std::uint32_t>& local_steps) {
    std::map<std::uint32_t, std::vector<OpCell>> cells;
    std::vector<std::uint32_t> steps;
    for (std::uint32_t member = 0; member < group.ranks.size(); ++member) {
        const std::vector<JobTimings::Call> calls = std::move(ranks[group.ranks[member]].calls);
        std::vector<OpCell>* of_op = nullptr;
        for (std::size_t i = 0; i < calls.size(); ++i) {
            const JobTimings::Call& call = calls[i];
            const bool is_new_op = i == 0 || call.op != calls[i - 1].op;
            if (is_new_op) of_op = &cells[call.op];
            if (is_new_op || call.step != calls[i - 1].step)
                of_op->push_back({member, call.step, 0, 0, call.duration});
            ++of_op->back().calls;
            of_op->back().total += call.duration;
            if (std::exchange(local_steps[call.step], 1) == 0) steps.push_back(call.step);
        }
    }
    std::ranges::sort(steps);
    for (std::uint32_t i = 0; i < steps.size(); ++i) local_steps[steps[i]] = i;
    for (auto& [op, of_op] : cells) {
        for (OpCell& cell : of_op) cell.step = local_steps[cell.step];
        group.ops.push_back({.op = op, .cells = std::move(of_op)});
    }
    for (const std::uint32_t step : steps) local_steps[step] = 0;
    group.steps = steps.size();
    summarise(group);
}

/// `groups` are in the order of their first ranks.
void cut_into_stages(std::vector<PeerGroup>& groups) {
    const std::size_t size = groups.front().ranks.size();
    const auto is_whole_stages = [&](const PeerGroup& group) {
        return group.ranks.back() - group.ranks.front() + 1 == group.ranks.size() &&
               group.ranks.size() % size == 0;
    };
    if (groups.size() < 2 || groups.back().ranks.size() != size ||
        !std::ranges::all_of(groups, is_whole_stages))
        return;
    std::vector<PeerGroup> stages;
    for (const PeerGroup& group : groups) {
        for (const std::uint32_t rank : group.ranks) {
            if (rank % size == 0) stages.push_back({.is_stage = true});
            stages.back().ranks.push_back(rank);
        }
    }
    groups = std::move(stages);
}

}  // namespace

std::span<const OpCell> GroupOp::cells_of(std::size_t member) const {
    return std::ranges::equal_range(cells, member, {},
                                    [](const OpCell& cell) -> std::size_t { return cell.member; });
}

std::vector<PeerGroup> find_peer_groups(const JobTimings& timings, std::span<const OpKind> kinds) {
    std::vector<RankCalls> ranks = calls_by_rank(timings);
    const std::vector<bool> telling = telling_ops(ranks, timings.ops.size());
    std::vector<PeerGroup> groups;
    std::map<std::pair<std::string_view, std::vector<std::uint32_t>>, std::size_t> places;
    for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) {
        const std::string& stage = timings.ranks[rank].stage;
        std::vector<std::uint32_t> ops;
        for (const auto& [op, steps] : ranks[rank].steps_of_op) {
            if (telling[op] && (stage.empty() || kinds[op] != OpKind::waiting)) ops.push_back(op);
        }
        const auto [place, is_new] = places.try_emplace({stage, std::move(ops)}, groups.size());
        if (is_new) groups.push_back({.is_stage = !stage.empty()});
        groups[place->second].ranks.push_back(rank);
    }
    if (!groups.empty() && std::ranges::none_of(groups, &PeerGroup::is_stage)) cut_into_stages(groups);
    std::vector<std::uint32_t> local_steps(timings.steps);
    for (PeerGroup& group : groups) fill_group(group, ranks, local_steps);
    return groups;
}

PeerGroup part_of(const PeerGroup& group, const std::vector<bool>& chosen, bool side) {
    PeerGroup part{.steps = group.steps};
    std::vector<std::uint32_t> places(chosen.size());
    for (std::size_t member = 0; member < chosen.size(); ++member) {
        places[member] = static_cast<std::uint32_t>(part.ranks.size());
        if (chosen[member] == side) part.ranks.push_back(group.ranks[member]);
    }
    for (const GroupOp& op : group.ops) {
        GroupOp kept{.op = op.op};
        for (OpCell cell : op.cells) {
            if (chosen[cell.member] != side) continue;
            cell.member = places[cell.member];
            kept.cells.push_back(cell);
        }
        if (!kept.cells.empty()) part.ops.push_back(std::move(kept));
    }
    summarise(part);
    return part;
}

}  // namespace fleetvet::validator
