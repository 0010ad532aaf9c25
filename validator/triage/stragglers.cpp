#include "validator/triage/stragglers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/base/text.hpp"
#include "validator/triage/hidden_waits.hpp"
#include "validator/triage/rank_comparison.hpp"
#include "validator/triage/slow_ranks.hpp"
#include "validator/triage/unnamed_stages.hpp"

namespace fleetvet::validator {
namespace {

/// The chance of naming any rank of a sound job, which its ranks share.
constexpr double job_risk = 0.005;

/// Data that could hide a slowdown of this size clear nobody.
constexpr double max_hidden_slowdown = 0.2;

/// Work that differs by this much is worth balancing.
constexpr double uneven_from = 0.1;

/// Without their nodes, more ranks than this are taken to be more than one machine.
constexpr std::size_t ranks_of_a_node = 8;

class StragglerSearch {
public:
    explicit StragglerSearch(const JobTimings& timings) : timings_(timings) {
        for (const std::string& op : timings.ops) kinds_.push_back(kind_by_name(op));
        groups_ = find_peer_groups(timings, kinds_);
        std::vector<std::size_t> runners(kinds_.size());
        for (const PeerGroup& group : groups_) {
            for (const GroupOp& op : group.ops) ++runners[op.op];
        }
        for (const std::size_t count : runners) everywhere_.push_back(count == groups_.size());
    }

    Triage run() {
        set_waits_aside();
        split_unnamed_stages();
        triage_.ranks = timings_.ranks.size();
        triage_.steps = timings_.steps;
        triage_.groups = groups_.size();
        for (const PeerGroup& group : groups_) compare(group);
        drop_victims();
        name_suspects();
        describe_balance();
        state_limits();
        list_timed_nodes();
        return std::move(triage_);
    }

private:
    /// "rank 3", "ranks 0-7, 12".
    [[nodiscard]] std::string name_of(std::vector<std::uint32_t> ranks) const {
        constexpr std::size_t max_runs = 8;
        std::ranges::sort(ranks);
        const auto number = [&](std::size_t i) { return timings_.ranks[ranks[i]].number; };
        std::vector<std::string> runs;
        std::size_t next = 0;
        while (next < ranks.size() && runs.size() < max_runs) {
            const std::size_t first = next++;
            while (next < ranks.size() && number(next) == number(next - 1) + 1) ++next;
            runs.push_back(next - first == 1 ? std::to_string(number(first))
                                             : fmt::format("{}-{}", number(first), number(next - 1)));
        }
        return fmt::format("rank{} {}{}", ranks.size() == 1 ? "" : "s", join(runs, ", "),
                           next < ranks.size() ? fmt::format(" and {} more", ranks.size() - next) : "");
    }

    [[nodiscard]] std::string name_of(const PeerGroup& group) const {
        const std::string& stage = timings_.ranks[group.ranks.front()].stage;
        return stage.empty() ? name_of(group.ranks)
                             : fmt::format("stage {} ({})", printable(stage), name_of(group.ranks));
    }

    [[nodiscard]] std::set<std::string> nodes_of(const std::vector<std::uint32_t>& ranks) const {
        std::set<std::string> nodes;
        for (const std::uint32_t rank : ranks) nodes.insert(timings_.ranks[rank].node);
        nodes.erase("");
        return nodes;
    }

    void set_waits_aside() {
        const HiddenWaits hidden = find_hidden_waits(groups_, kinds_);
        std::vector<std::string> names;
        for (const std::uint32_t op : hidden.ops) {
            kinds_[op] = OpKind::waiting;
            names.push_back(quoted(timings_.ops[op]));
        }
        if (!names.empty())
            triage_.notes.push_back(
                fmt::format("Taken for waiting, since ranks that are long elsewhere are short there: {}.",
                            join(names, ", ")));
        for (std::size_t op = 0; op < kinds_.size(); ++op) {
            if (kinds_[op] == OpKind::waiting) triage_.waiting_ops.push_back(timings_.ops[op]);
        }
        std::set<std::uint32_t> undecided;
        for (const auto& [first, second] : hidden.undecided) {
            undecided.insert({first, second});
            triage_.doubts.push_back(
                fmt::format("Some ranks are long in {} and the others in {}, and the data do not show which "
                            "of the two is "
                            "waiting. Put 'comm' in the name of the one that is.",
                            quoted(timings_.ops[first]), quoted(timings_.ops[second])));
        }
        for (PeerGroup& group : groups_)
            std::erase_if(group.ops, [&](const GroupOp& op) { return undecided.contains(op.op); });
    }

    void split_unnamed_stages() {
        // A first stage, a last one, and a rank of each node that has a further job.
        constexpr int max_splits = 4;
        int splits = 0;
        for (std::size_t i = 0; i < groups_.size() && splits < max_splits;) {
            const std::optional<std::vector<bool>> stage = unnamed_stage_in(groups_[i]);
            if (!stage) {
                ++i;
                continue;
            }
            PeerGroup inside = part_of(groups_[i], *stage, true);
            inside.is_stage = true;
            groups_[i] = part_of(groups_[i], *stage, false);
            groups_.push_back(std::move(inside));
            ++splits;
        }
    }

    std::optional<std::vector<bool>> unnamed_stage_in(const PeerGroup& group) {
        const OpRoles roles = roles_in(group, kinds_, everywhere_);
        if (group.is_stage || roles.work.empty()) return std::nullopt;
        std::optional<StagePattern> pattern = find_stage_pattern(roles.work);
        if (!pattern) return std::nullopt;
        std::vector<std::uint32_t> ranks;
        for (std::size_t i = 0; i < group.ranks.size(); ++i) {
            if (pattern->members[i]) ranks.push_back(group.ranks[i]);
        }
        const std::size_t nodes = nodes_of(ranks).size();
        const bool is_block = ranks.back() - ranks.front() + 1 == ranks.size();
        const bool may_be_one_node =
            nodes == 1 || (nodes == 0 && is_block && ranks.size() <= ranks_of_a_node);
        if (pattern->excess > 0 && may_be_one_node && !pattern->has_other_mix) {
            like_a_stage_.insert(ranks.begin(), ranks.end());
            return std::nullopt;
        }
        if (pattern->excess > std::log1p(min_rank_slowdown) && (nodes == 1 || !pattern->has_other_mix))
            triage_.doubts.push_back(fmt::format(
                "The work of {} takes {} longer than the others'. They lie as a pipeline stage does, so they "
                "may have more to do, or all be slow. A column 'stage' would tell.",
                name_of(ranks), rough_percent(std::expm1(pattern->excess))));
        else if (pattern->excess < -clearly_faster && 4 * ranks.size() >= group.ranks.size())
            std::ranges::copy(ranks, std::back_inserter(outpacing_));
        else
            triage_.notes.push_back(fmt::format("Taken for a stage with other work: {}.", name_of(ranks)));
        return std::move(pattern->members);
    }

    void compare(const PeerGroup& group) {
        const OpRoles roles = roles_in(group, kinds_, everywhere_);
        GroupFindings found = find_slow_ranks(group, roles, timings_, kinds_,
                                              job_risk / static_cast<double>(timings_.ranks.size()));
        std::ranges::move(found.slow, std::back_inserter(slow_));
        std::ranges::copy(found.busier, std::back_inserter(busier_));
        std::ranges::copy(found.unsettled, std::back_inserter(unsettled_));
        std::ranges::copy(
            found.faster,
            std::back_inserter(4 * found.faster.size() > group.ranks.size() ? outpacing_ : lighter_));
        std::ranges::copy(found.uncompared, std::back_inserter(uncompared_));
        if (found.detectable)
            triage_.detectable = std::max(triage_.detectable.value_or(0), *found.detectable);
        is_blurred_by_rounding_ |= found.rounding > max_hidden_slowdown;
        if (roles.work_time > 0) work_times_.emplace_back(roles.work_time, &group);
        // In a large job the slowest rank is well ahead even where the noise is only the devices'.
        if (found.step_noise >= min_rank_slowdown) lead_ = std::max(lead_, found.typical_lead);
        if (roles.is_whole_step && roles.waiting.empty())
            in_lockstep_ = in_lockstep_.value_or(false) || found.step_noise < found.shared_noise / 2;

        if (timings_.steps < min_rank_steps && roles.work_time > 0) note_longest(group, roles);

        for (const GroupOp* op : roles.other) {
            const auto runs = [](double level) { return !std::isnan(level); };
            if (group.ranks.size() < 2 || std::ranges::count_if(op->levels, runs) != 1 ||
                roles.work_time <= 0)
                continue;
            const double share = op->typical / roles.work_time * static_cast<double>(op->cells.size()) /
                                 static_cast<double>(group.steps);
            if (share >= min_rank_slowdown && op->cells.size() >= min_rank_steps)
                triage_.uneven.push_back(fmt::format("Only {} runs {}, which adds {} to its work.",
                                                     name_of({group.ranks[op->cells.front().member]}),
                                                     quoted(timings_.ops[op->op]), rough_percent(share)));
        }
    }

    void note_longest(const PeerGroup& group, const OpRoles& roles) {
        std::vector<double> times(group.ranks.size());
        for (const GroupOp* op : roles.work)
            std::ranges::transform(times, op->levels, times.begin(), std::plus{});
        const auto longest = std::ranges::max_element(times);
        if (const double excess = *longest / roles.work_time - 1; excess >= uneven_from)
            triage_.notes.push_back(
                fmt::format("In that step, {} took {} longer than its peers.",
                            name_of({group.ranks[static_cast<std::size_t>(longest - times.begin())]}),
                            rough_percent(excess)));
    }

    /// A straggler shifts the waiting of ranks in other stages by up to what it loses itself.
    void drop_victims() {
        for (const SlowRank::Sign sign : {SlowRank::Sign::unknown_op, SlowRank::Sign::late}) {
            double explained = 0;
            for (const SlowRank& slow : slow_)
                explained = std::max(explained, slow.sign < sign ? slow.lost : 0);
            // A send and a receive may each count the same wait.
            std::erase_if(
                slow_, [&](const SlowRank& slow) { return slow.sign == sign && slow.lost < 3 * explained; });
        }
    }

    void name_suspects() {
        std::map<std::string_view, std::size_t> ranks_on;
        for (const JobTimings::Rank& rank : timings_.ranks) ++ranks_on[rank.node];
        std::ranges::sort(slow_, {},
                          [](const SlowRank& slow) { return std::pair(-slow.slowdown, slow.rank); });
        std::map<std::string_view, std::vector<const SlowRank*>> slow_on;
        for (const SlowRank& slow : slow_) slow_on[timings_.ranks[slow.rank].node].push_back(&slow);

        for (const auto& [node, slow] : slow_on) {
            const bool is_whole = !node.empty() && slow.size() > 1 && 2 * slow.size() > ranks_on[node];
            const SlowRank& middle = *slow[slow.size() / 2];
            if (is_whole) triage_.suspects.push_back(node_suspect(slow, middle, ranks_on[node]));
            for (const SlowRank* one : slow) {
                // One that is far worse than the rest of its node has a fault of its own.
                if (is_whole && one->slowdown < 2 * middle.slowdown) continue;
                Suspect suspect = suspect_like(*one);
                suspect.rank = timings_.ranks[one->rank].number;
                suspect.message = fmt::format("rank {}{} {}", *suspect.rank,
                                              node.empty() ? "" : " on " + printable(node), one->claim);
                triage_.suspects.push_back(std::move(suspect));
            }
        }
        std::ranges::stable_sort(triage_.suspects, std::greater{}, &Suspect::slowdown);
    }

    [[nodiscard]] Suspect suspect_like(const SlowRank& slow) const {
        Suspect suspect{
            .node = timings_.ranks[slow.rank].node, .slowdown = slow.slowdown, .evidence = slow.evidence};
        if (like_a_stage_.contains(slow.rank))
            suspect.evidence.emplace_back(
                "the slow ranks lie as a pipeline stage does; if they are one, add a column 'stage'");
        return suspect;
    }

    [[nodiscard]] Suspect node_suspect(const std::vector<const SlowRank*>& slow, const SlowRank& middle,
                                       std::size_t all) const {
        Suspect suspect = suspect_like(middle);
        std::vector<std::uint32_t> ranks;
        for (const SlowRank* one : slow) {
            ranks.push_back(one->rank);
            suspect.ranks.push_back(timings_.ranks[one->rank].number);
        }
        std::ranges::sort(suspect.ranks);
        suspect.message = fmt::format("{} is slow in {} of its {} ranks: a typical one {}",
                                      printable(suspect.node), slow.size(), all, middle.claim);
        suspect.evidence.insert(
            suspect.evidence.begin(),
            fmt::format("{}: from {} to {} slower", name_of(ranks), rough_percent(slow.back()->slowdown),
                        rough_percent(slow.front()->slowdown)));
        return suspect;
    }

    void describe_balance() {
        if (work_times_.size() > 1) {
            std::ranges::stable_sort(work_times_, {}, [](const auto& entry) { return entry.first; });
            const auto& [most, group] = work_times_.back();
            const double excess = most / work_times_[(work_times_.size() - 1) / 2].first - 1;
            if (excess >= uneven_from) {
                triage_.uneven.push_back(
                    fmt::format("The work of {} takes {} longer than that of a typical stage.",
                                name_of(*group), rough_percent(excess)));
                if (const std::set<std::string> nodes = nodes_of(group->ranks); nodes.size() == 1)
                    triage_.notes.push_back(
                        fmt::format("That stage runs wholly on {}, so a slow node would look the same.",
                                    printable(*nodes.begin())));
            }
        }
        if (lead_ >= uneven_from)
            triage_.uneven.push_back(
                fmt::format("In a typical step one rank works {} longer than its peers, and which one "
                            "changes from step to "
                            "step, as with sequences of uneven length.",
                            rough_percent(lead_)));
        if (!busier_.empty())
            triage_.uneven.push_back(
                fmt::format("More calls a step, each at the usual speed, are made by {}.", name_of(busier_)));
        if (!lighter_.empty())
            triage_.uneven.push_back(
                fmt::format("The work of {} takes clearly less time than the others'.", name_of(lighter_)));
    }

    void state_missing_ranks() {
        const auto& ranks = timings_.ranks;
        if (timings_.world_size > ranks.size()) {
            triage_.doubts.push_back(
                fmt::format("The job has {} ranks, and only {} of them are in the timings.",
                            timings_.world_size, ranks.size()));
        } else if (ranks.size() > 2) {
            // A table may hold every nth rank, or another sample. Only a few holes are ranks that were lost.
            std::int64_t stride = 0;
            for (const JobTimings::Rank& rank : ranks)
                stride = std::gcd(stride, rank.number - ranks[0].number);
            const std::int64_t holes =
                (ranks.back().number - ranks[0].number) / stride - (std::ssize(ranks) - 1);
            const auto before = std::ranges::adjacent_find(
                ranks, [&](const auto& low, const auto& high) { return high.number - low.number > stride; });
            if (holes > 0 && holes <= std::ssize(ranks) / 3)
                triage_.doubts.push_back(
                    fmt::format("The timings lack rank {}{}.", before->number + stride,
                                holes > 1 ? fmt::format(" and {} more", holes - 1) : ""));
        }
        std::vector<std::size_t> reached(ranks.size());
        for (const JobTimings::Call& call : timings_.calls)
            reached[call.rank] = std::max(reached[call.rank], std::size_t{call.step} + 1);
        std::vector<std::uint32_t> silent;
        for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) {
            if (3 * reached[rank] <= 2 * timings_.steps) silent.push_back(rank);
        }
        if (!silent.empty())
            triage_.doubts.push_back(fmt::format(
                "The timings of {} stop with a third of the steps or more still to come.", name_of(silent)));
    }

    void state_limits() {
        if (timings_.steps < min_rank_steps)
            triage_.doubts.emplace_back("One step cannot tell a slow rank from a pause. Record ten or more.");
        else if (!uncompared_.empty())
            triage_.doubts.push_back(fmt::format(
                "Not compared, for want of {} steps in common with a rank that does the same work: {}.",
                min_rank_steps, name_of(uncompared_)));
        state_missing_ranks();
        if (!unsettled_.empty())
            triage_.doubts.push_back(
                fmt::format("Slow in several steps, but too few to tell from pauses: {}. Record more steps.",
                            name_of(unsettled_)));
        if (!outpacing_.empty())
            triage_.doubts.push_back(fmt::format(
                "The work of {} takes clearly less time than the others'. They may have less to do, or the "
                "others may all be slow.{}",
                name_of(outpacing_),
                timings_.ranks[outpacing_[0]].stage.empty() ? " A column 'stage' would tell." : ""));
        if (is_blurred_by_rounding_)
            triage_.doubts.emplace_back(
                "The durations are rounded so coarsely that a slow rank could go unseen. Record more "
                "digits.");
        else if (triage_.detectable.value_or(0) > max_hidden_slowdown)
            triage_.doubts.push_back(fmt::format(
                "The times vary so much that a rank could be {} slower unseen. Record more steps.",
                rough_percent(*triage_.detectable)));
        if (in_lockstep_)
            (*in_lockstep_ ? triage_.doubts : triage_.notes)
                .emplace_back(
                    "Only whole steps are timed. They include the wait for the slowest rank, which "
                    "hides it: time the work apart from the communication.");
    }

    void list_timed_nodes() {
        if (!triage_.doubts.empty() || in_lockstep_.has_value()) return;
        std::vector<std::uint32_t> ranks(timings_.ranks.size());
        std::iota(ranks.begin(), ranks.end(), 0);
        std::set<std::string> nodes = nodes_of(ranks);
        // A node that is a whole group has only been compared with itself.
        for (const PeerGroup& group : groups_) {
            if (const std::set<std::string> own = nodes_of(group.ranks); own.size() == 1)
                nodes.erase(*own.begin());
        }
        triage_.nodes_timed.assign(nodes.begin(), nodes.end());
    }

    const JobTimings& timings_;
    std::vector<OpKind> kinds_;
    std::vector<bool> everywhere_;
    std::vector<PeerGroup> groups_;
    std::set<std::uint32_t> like_a_stage_;
    std::vector<SlowRank> slow_;
    std::vector<std::uint32_t> busier_;
    std::vector<std::uint32_t> lighter_;    ///< Faster than their peers, and at most a quarter of them.
    std::vector<std::uint32_t> outpacing_;  ///< Faster, and so many that they may be the only sound ones.
    std::vector<std::uint32_t> unsettled_;
    std::vector<std::uint32_t> uncompared_;
    std::vector<std::pair<double, const PeerGroup*>> work_times_;
    double lead_ = 0;
    bool is_blurred_by_rounding_ = false;
    std::optional<bool> in_lockstep_;  ///< Set if only whole steps are timed.
    Triage triage_;
};

}  // namespace

Triage find_stragglers(const JobTimings& timings) {
    return StragglerSearch(timings).run();
}

}  // namespace fleetvet::validator
