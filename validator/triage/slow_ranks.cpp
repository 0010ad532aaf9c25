#include "validator/triage/slow_ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/text.hpp"
#include "core/stats/medians.hpp"
#include "validator/triage/rank_comparison.hpp"

namespace fleetvet::validator {
namespace {

using GroupOps = std::span<const GroupOp* const>;

/// An operation with this share of the work is also compared by itself.
constexpr double main_op_share = 0.2;

/// Sums `time_of` over `ops`, for each member and step that has them all.
std::vector<StepValue> sum_of(GroupOps ops, auto time_of) {
    std::vector<StepValue> sums;
    for (const OpCell& cell : ops.front()->cells) sums.push_back({cell.member, cell.step, 0});
    for (const GroupOp* op : ops) {
        auto cell = op->cells.begin();
        std::size_t kept = 0;
        for (StepValue sum : sums) {
            const auto place = std::pair(sum.member, sum.step);
            while (cell != op->cells.end() && std::pair(cell->member, cell->step) < place) ++cell;
            if (cell == op->cells.end() || std::pair(cell->member, cell->step) != place) continue;
            sum.value += static_cast<float>(time_of(*op, *cell));
            sums[kept++] = sum;
        }
        sums.resize(kept);
    }
    return sums;
}

double whole_time(const GroupOp& /*op*/, const OpCell& cell) {
    return cell.total;
}

std::vector<StepValue> logarithms(std::vector<StepValue> values) {
    std::erase_if(values, [](const StepValue& value) { return value.value <= 0; });
    for (StepValue& value : values) value.value = std::log(value.value);
    return values;
}

class GroupTests {
public:
    GroupTests(const PeerGroup& group, const OpRoles& roles, const JobTimings& timings, double risk)
        : group_(group), roles_(roles), names_(timings.ops), risk_(risk) {
        // Where noise carries a time across its last digit, the rounding averages out.
        for (const GroupOp* op : roles.work) {
            if (op->noise < timings.resolution * std::sqrt(op->calls) / 2)
                found_.rounding += timings.resolution * op->calls / roles.work_time;
        }
    }

    void compare_work() {
        // Half of the risk is the whole work's, and the further tests share the rest.
        const RankComparison whole = compare(logarithms(sum_of(roles_.work, whole_time)), 0.5);
        take_scale(whole);
        found_.step_noise = whole.step_noise();
        found_.shared_noise = whole.shared_noise();
        found_.typical_lead = std::expm1(whole.typical_lead());
        const std::optional<RankComparison> fastest = compare_fastest_calls(whole);
        std::vector<std::pair<const GroupOp*, RankComparison>> parts;
        for (const GroupOp* const& op : roles_.work) {
            if (roles_.work.size() > 1 && op->typical >= main_op_share * roles_.work_time)
                parts.emplace_back(op, compare(logarithms(sum_of({&op, 1}, whole_time)), 0.04));
        }
        for (std::size_t i = 0; i < group_.ranks.size(); ++i) {
            const RankComparison::Member& member = whole.members()[i];
            const RankComparison::Member* best = fastest ? &fastest->members()[i] : nullptr;
            if (member.is_compared() && -member.excess > std::max(member.tolerance, clearly_faster))
                found_.faster.push_back(group_.ranks[i]);
            // Its whole time must bear the fastest calls out, as far as its noise lets it.
            if (best != nullptr && best->is_slow && member.excess > 0 &&
                std::abs(best->excess - member.excess) < member.tolerance) {
                add_steady(i, *best, "even in its fastest call of a step");
            } else if ((member.is_slow || member.has_spells) && makes_more_calls(i, member)) {
                found_.busier.push_back(group_.ranks[i]);
            } else if (member.is_slow) {
                SlowRank& slow = add_steady(i, member, "");
                if (best != nullptr && best->excess < member.excess / 4)
                    slow.evidence.emplace_back(
                        "its fastest calls keep pace, so it stalls, or is given longer inputs");
            } else if (member.has_spells) {
                add_spells(i, member);
            } else {
                for (const auto& [op, part] : parts) {
                    const RankComparison::Member& own = part.members()[i];
                    const double share = op->typical / roles_.work_time;
                    if (own.is_slow && std::expm1(own.excess) * share > min_rank_slowdown / 2 &&
                        member.excess > own.excess * share / 2 && !makes_more_calls(i, member))
                        add_in_op(i, *op, std::expm1(own.excess) * share, own);
                }
                if (member.may_have_spells && !slow_.contains(i) && !makes_more_calls(i, member))
                    found_.unsettled.push_back(group_.ranks[i]);
            }
        }
    }

    void compare_others(std::span<const OpKind> kinds) {
        for (const GroupOp* const& op : roles_.other) {
            const auto is_material = [&](double level) {
                return level - op->typical > min_rank_slowdown * roles_.work_time;
            };
            if (std::ranges::none_of(op->levels, is_material)) continue;
            const auto share = [&](const GroupOp&, const OpCell& cell) {
                return cell.total / roles_.work_time;
            };
            const RankComparison alone =
                compare(sum_of({&op, 1}, share), 0.1 / static_cast<double>(roles_.other.size()));
            for (std::size_t i = 0; i < group_.ranks.size(); ++i) {
                const RankComparison::Member& member = alone.members()[i];
                const double slowdown =
                    member.excess * static_cast<double>(member.steps) / static_cast<double>(group_.steps);
                if (!member.is_slow || slowdown < min_rank_slowdown || slow_.contains(i)) continue;
                SlowRank& slow = add_in_op(i, *op, slowdown, member);
                if (kinds[op->op] != OpKind::unknown) continue;
                slow.sign = SlowRank::Sign::unknown_op;
                slow.evidence.push_back(fmt::format("if {} is communication, it only waits for another rank",
                                                    quoted(names_[op->op])));
            }
        }
    }

    /// A rank that loses its time outside the operations shows only in that it waits less than the others.
    void compare_waiting() {
        const double base = roles_.work.empty() ? time_in(roles_.waiting) : roles_.work_time;
        if (base <= 0) return;
        const auto saved = [&](const GroupOp&, const OpCell& cell) { return -cell.total / base; };
        const RankComparison late = compare(sum_of(roles_.waiting, saved), roles_.work.empty() ? 1 : 0.1);
        if (roles_.work.empty()) take_scale(late);
        if (roles_.is_whole_step && found_.detectable && std::isfinite(late.tolerance()))
            found_.detectable = std::max(*found_.detectable, std::expm1(late.tolerance()));
        const auto& members = late.members();
        // Most ranks are not late: then it is the few that wait longer, for a rank that is not their peer.
        if (2 * static_cast<std::size_t>(std::ranges::count_if(members, &RankComparison::Member::is_slow)) >
            members.size())
            return;
        for (std::size_t i = 0; i < members.size(); ++i) {
            if (!members[i].is_slow || slow_.contains(i) ||
                std::ranges::binary_search(found_.busier, group_.ranks[i]))
                continue;
            // What longer work explains was judged there, against the spread of the work.
            const double longer = (time_in(roles_.work, i) - roles_.work_time) / base;
            if (members[i].excess - longer < members[i].tolerance || !is_short_in_most_waiting(i)) continue;
            SlowRank& slow =
                add(i, members[i].excess,
                    fmt::format("arrives last: it waits less than its {}, by {} of their {}", peers(),
                                rough_percent(members[i].excess), roles_.work.empty() ? "waiting" : "work"));
            slow.sign = SlowRank::Sign::late;
            slow.evidence = {steps_of(members[i], "last"),
                             "it loses the time outside the timed work, as on its CPU or in loading data"};
        }
    }

    GroupFindings finish() {
        if (!found_.detectable) found_.uncompared = group_.ranks;
        if (found_.detectable) found_.detectable = std::max(*found_.detectable, found_.rounding);
        for (auto& [member, slow] : slow_) found_.slow.push_back(std::move(slow));
        return std::move(found_);
    }

private:
    [[nodiscard]] RankComparison compare(std::vector<StepValue> values, double share_of_risk) const {
        return {std::move(values), group_.ranks.size(), risk_ * share_of_risk};
    }

    void take_scale(const RankComparison& comparison) {
        if (std::isfinite(comparison.tolerance())) found_.detectable = std::expm1(comparison.tolerance());
        for (std::size_t i = 0; i < group_.ranks.size(); ++i) {
            if (!comparison.members()[i].is_compared()) found_.uncompared.push_back(group_.ranks[i]);
        }
    }

    /// Long inputs lengthen some calls, and a slow device all of them. So where the work is uneven, a step's
    /// fastest call is the steadier measure.
    std::optional<RankComparison> compare_fastest_calls(const RankComparison& whole) {
        if (std::ranges::none_of(roles_.work, [](const GroupOp* op) { return op->calls > 1; }))
            return std::nullopt;
        const auto at_best = [](const GroupOp& op, const OpCell& cell) { return op.calls * cell.fastest; };
        RankComparison fastest = compare(logarithms(sum_of(roles_.work, at_best)), 0.1);
        if (fastest.step_noise() >= whole.step_noise() || !found_.detectable) return std::nullopt;
        found_.detectable = std::min(*found_.detectable, std::expm1(fastest.tolerance()));
        return fastest;
    }

    [[nodiscard]] bool makes_more_calls(std::size_t i, const RankComparison::Member& member) const {
        double time = 0;
        double at_peers_speed = 0;
        double cells = 1;
        for (const GroupOp* op : roles_.work) {
            std::vector<double> calls;
            for (const OpCell& cell : op->cells_of(i)) calls.push_back(cell.calls);
            cells = static_cast<double>(calls.size());
            double sum = 0;
            for (const double count : calls) sum += count;
            time += op->levels[i];
            at_peers_speed += op->typical * (member.is_slow ? lower_median(calls) : sum / cells) / op->calls;
        }
        if (at_peers_speed < roles_.work_time * (1 + min_rank_slowdown / 2)) return false;
        return !member.is_slow || std::abs(std::log(time / at_peers_speed)) < member.tolerance;
    }

    /// A rank that skips one wait among several may be in another that is not timed, as when it gathers the
    /// loss for the log.
    [[nodiscard]] bool is_short_in_most_waiting(std::size_t i) const {
        double shortened = 0;
        for (const GroupOp* op : roles_.waiting) {
            if (op->levels[i] < (1 - min_rank_slowdown) * op->typical) shortened += op->typical;
        }
        return 2 * shortened > time_in(roles_.waiting) + time_in(roles_.other);
    }

    static double time_in(GroupOps ops, std::optional<std::size_t> member = std::nullopt) {
        double time = 0;
        for (const GroupOp* op : ops) time += member ? op->levels[*member] : op->typical;
        return time;
    }

    [[nodiscard]] std::string peers() const {
        return group_.ranks.size() == 2 ? "peer" : counted(group_.ranks.size() - 1, "peer");
    }

    static std::string steps_of(const RankComparison::Member& member, std::string_view what = "slow") {
        return fmt::format("{} in {} of {}; chance and healthy devices explain up to {}", what,
                           member.slow_steps, counted(member.steps, "step"),
                           rough_percent(std::expm1(member.tolerance)));
    }

    SlowRank& add(std::size_t i, double slowdown, std::string claim) {
        return slow_[i] = {.rank = group_.ranks[i],
                           .slowdown = slowdown,
                           .lost = slowdown * roles_.work_time,
                           .claim = std::move(claim)};
    }

    SlowRank& add_steady(std::size_t i, const RankComparison::Member& member, std::string_view how) {
        const double slowdown = std::expm1(member.excess);
        SlowRank& slow = add(
            i, slowdown,
            fmt::format("takes {} longer than its {} for the same work", rough_percent(slowdown), peers()));
        slow.evidence.push_back(steps_of(member, how.empty() ? "slow" : fmt::format("slow, {},", how)));
        if (slowdown < 1.5 * found_.rounding)
            slow.evidence.emplace_back(
                "that is only the last digit of the durations, so it may be far less; record more digits");
        if (std::string ops = ops_of(i); !ops.empty()) slow.evidence.push_back(std::move(ops));
        const double saved = 1 - time_in(roles_.waiting, i) / time_in(roles_.waiting);
        if (saved * time_in(roles_.waiting) > slow.lost / 4)
            slow.evidence.push_back(fmt::format(
                "the others wait for it: it spends {} less time in communication", rough_percent(saved)));
        return slow;
    }

    void add_spells(std::size_t i, const RankComparison::Member& member) {
        const double then = std::expm1(member.spell_excess);
        SlowRank& slow =
            add(i, then * static_cast<double>(member.slow_steps) / static_cast<double>(member.steps),
                fmt::format("takes {} longer than its {} in {} of {}", rough_percent(then), peers(),
                            member.slow_steps, counted(member.steps, "step")));
        slow.evidence.push_back(fmt::format("that is {} over all steps; its peers have far fewer such steps",
                                            rough_percent(slow.slowdown)));
    }

    SlowRank& add_in_op(std::size_t i, const GroupOp& op, double slowdown,
                        const RankComparison::Member& member) {
        SlowRank& slow = add(i, slowdown,
                             fmt::format("takes longer than its {} in {}, by {} of their work", peers(),
                                         quoted(names_[op.op]), rough_percent(slowdown)));
        slow.evidence = {steps_of(member), times_of(op, i)};
        return slow;
    }

    [[nodiscard]] std::string times_of(const GroupOp& op, std::size_t i) const {
        return fmt::format("{} takes {:.4g} a step against {:.4g}", quoted(names_[op.op]), op.levels[i],
                           op.typical);
    }

    /// Where it loses the most.
    [[nodiscard]] std::string ops_of(std::size_t i) const {
        constexpr std::size_t max_shown = 2;
        const auto lost = [&](const GroupOp* op) { return op->levels[i] - op->typical; };
        std::vector<const GroupOp*> ops = roles_.work;
        std::ranges::stable_sort(ops, std::greater{}, lost);
        std::vector<std::string> texts;
        for (const GroupOp* op : ops) {
            if (texts.size() < max_shown && lost(op) > 0) texts.push_back(times_of(*op, i));
        }
        return join(texts, ", and ");
    }

    const PeerGroup& group_;
    const OpRoles& roles_;
    std::span<const std::string> names_;
    double risk_;
    std::map<std::size_t, SlowRank> slow_;
    GroupFindings found_;
};

}  // namespace

std::string rough_percent(double fraction) {
    return fmt::format("{:.{}f}%", 100 * fraction, std::abs(fraction) < 0.0995 ? 1 : 0);
}

OpRoles roles_in(const PeerGroup& group, std::span<const OpKind> kinds, const std::vector<bool>& everywhere) {
    // A pipeline's ends each lack one direction of sending and of receiving.
    const auto may_be_work = [&](const GroupOp& op) {
        return op.is_regular && op.typical > 0 && kinds[op.op] <= OpKind::work &&
               (kinds[op.op] != OpKind::unknown || everywhere[op.op]);
    };
    const GroupOp* largest = nullptr;
    for (const GroupOp& op : group.ops) {
        if (may_be_work(op) && (largest == nullptr || op.typical > largest->typical)) largest = &op;
    }
    // One that is far noisier than the largest would blur the sum. And no device is twice as fast as its
    // peers.
    const auto least_share = [](const GroupOp& op) { return std::ranges::min(op.levels) / op.typical; };
    const auto is_steady = [&](const GroupOp& op) {
        return op.noise / op.typical <= 2 * largest->noise / largest->typical + min_rank_slowdown / 8 &&
               least_share(op) >= least_share(*largest) / 2;
    };
    OpRoles roles;
    for (const GroupOp& op : group.ops) {
        if (may_be_work(op) && is_steady(op))
            roles.work.push_back(&op);
        else if (kinds[op.op] <= OpKind::work)
            roles.other.push_back(&op);
        else if (kinds[op.op] == OpKind::waiting && op.is_regular)
            roles.waiting.push_back(&op);
    }
    // Failing that, whatever it does in every step and is not known to be waiting.
    for (const OpKind kind : {OpKind::unknown, OpKind::whole_step}) {
        if (!roles.work.empty()) break;
        for (const GroupOp& op : group.ops) {
            if (kinds[op.op] != kind || !op.is_regular || op.typical <= 0) continue;
            roles.work.push_back(&op);
            std::erase(roles.other, &op);
            roles.is_whole_step = kind == OpKind::whole_step;
        }
    }
    for (const GroupOp* op : roles.work) roles.work_time += op->typical;
    return roles;
}

GroupFindings find_slow_ranks(const PeerGroup& group, const OpRoles& roles, const JobTimings& timings,
                              std::span<const OpKind> kinds, double risk) {
    GroupTests tests(group, roles, timings, risk);
    if (!roles.work.empty()) {
        tests.compare_work();
        tests.compare_others(kinds);
    }
    if (!roles.waiting.empty()) tests.compare_waiting();
    return tests.finish();
}

}  // namespace fleetvet::validator
