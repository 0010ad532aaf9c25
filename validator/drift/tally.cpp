#include "validator/drift/tally.hpp"

#include <algorithm>
#include <ranges>

#include "core/base/text.hpp"
#include "validator/drift/quorum.hpp"
#include "validator/evidence/shared_fault.hpp"

namespace fleetvet::validator {
namespace {

using Votes = std::vector<const Vote*>;

/// The old value, the new, and one from the roll-out before. More are each a rack's or a group's own.
constexpr std::size_t max_populations = 3;

/// A roll-out that has reached no node for so long has ended, and those that it left out have drifted.
constexpr std::chrono::days rollout_pause{7};

/// Of a group, so many nodes speak for its past.
constexpr std::size_t pasts_of_group = 15;

/// The largest first.
std::vector<Votes> groups_by_value(const Ballot& ballot) {
    std::map<std::string_view, Votes> by_value;
    for (const Vote& vote : ballot.votes) by_value[vote.value].push_back(&vote);
    std::vector<Votes> groups;
    groups.reserve(by_value.size());
    for (auto& [value, votes] : by_value) groups.push_back(std::move(votes));
    std::ranges::stable_sort(groups, std::greater{}, &Votes::size);
    return groups;
}

/// Versions go up on purpose. A governor, a limit or a module that changes on a few nodes has slipped.
bool is_upgrade(const std::string& from, const std::string& to) {
    return from.find('.') != std::string::npos && to.find('.') != std::string::npos && natural_less(from, to);
}

Time time_of_vote(const Vote* vote) {
    return vote->snapshot->time;
}

}  // namespace

std::vector<VoteCounter::Arrival> VoteCounter::arrivals_of(const Ballot& ballot, const Votes& votes) {
    const std::size_t count = std::min(votes.size(), pasts_of_group);
    std::vector<Arrival> arrivals;
    for (std::size_t i = 0; i < count; ++i) {
        const Vote& vote = *votes[i * (votes.size() - 1) / std::max<std::size_t>(count - 1, 1)];
        const auto [past, is_new] = pasts_.try_emplace(vote.node);
        if (is_new && past_) past->second = past_(fleet_.nodes()[vote.node].name, Steps::skip);
        Arrival arrival{.first = time_of_vote(&vote), .known_since = time_of_vote(&vote)};
        for (const Snapshot& earlier : std::views::reverse(past->second)) {
            if (earlier.time >= time_of_vote(&vote)) continue;
            const std::optional<std::string> value = ballot.value_in(earlier);
            if (!value) continue;
            arrival.known_since = earlier.time;
            if (arrival.from) continue;
            (*value == vote.value ? arrival.first : arrival.last_before) = earlier.time;
            if (*value != vote.value) arrival.from = value;
        }
        arrivals.push_back(std::move(arrival));
    }
    return arrivals;
}

/// Whether the node was last measured when the others had its value too, or before anything was known of
/// theirs. Then nothing shows that it ever differed.
bool VoteCounter::predates(const Vote& vote, const std::vector<Arrival>& usual, Time oldest) const {
    const SuitesInForce& suites = fleet_.rules().suites;
    const Time time = time_of_vote(&vote);
    std::size_t had_it = 0;
    for (const Arrival& one : usual) {
        oldest = std::min(oldest, one.known_since);
        if (one.from == vote.value && (time <= one.last_before || time < suites.start_of_round(one.first)))
            ++had_it;
    }
    return 2 * had_it > usual.size() || time < suites.start_of_round(oldest);
}

void VoteCounter::place_strays(const Ballot& ballot, Votes strays, Tally& tally) {
    const std::string& value = strays[0]->value;
    const std::string& usual_value = tally.usual[0]->value;
    const Time lately = time_of_vote(std::ranges::max(tally.usual, {}, time_of_vote)) - rollout_pause;
    const auto came_lately = [&](const std::vector<Arrival>& arrivals, const std::string& from) {
        return std::ranges::any_of(
            arrivals, [&](const Arrival& one) { return one.from == from && one.first >= lately; });
    };
    const bool is_batch = strays.size() >= min_sharing_nodes;

    // The first nodes of a roll-out: a batch on a newer version, or most of those measured so far.
    const Time since =
        fleet_.rules().suites.start_of_round(time_of_vote(std::ranges::min(strays, {}, time_of_vote)));
    const auto measured_since = static_cast<std::size_t>(
        std::ranges::count_if(tally.usual, [&](const Vote* one) { return time_of_vote(one) >= since; }));
    const bool leads = strays.size() > std::max<std::size_t>(measured_since, 1);
    if ((leads || (is_batch && is_upgrade(usual_value, value))) &&
        came_lately(arrivals_of(ballot, strays), usual_value))
        return tally.rollouts.push_back({std::move(strays), true});

    // Its last nodes: a batch that it may yet reach, or those that have not been measured since it began.
    const std::vector<Arrival> usual = arrivals_of(ballot, tally.usual);
    if (is_batch && came_lately(usual, value)) return tally.rollouts.push_back({std::move(strays)});
    const Time oldest = time_of_vote(std::ranges::min(tally.usual, {}, time_of_vote));
    Votes behind;
    for (const Vote* vote : strays) (predates(*vote, usual, oldest) ? behind : tally.drifted).push_back(vote);
    if (!behind.empty()) tally.rollouts.push_back({std::move(behind)});
}

std::optional<Tally> VoteCounter::count(const Ballot& ballot) {
    const std::size_t voters = ballot.votes.size();
    if (voters < min_voters) return std::nullopt;
    std::vector<Votes> groups = groups_by_value(ballot);
    const auto is_population = [&](const Votes& group) { return group.size() > max_strays(voters); };
    const auto populations = static_cast<std::size_t>(std::ranges::count_if(groups, is_population));
    std::size_t strays = 0;
    for (std::size_t i = populations; i < groups.size(); ++i) strays += groups[i].size();
    if (populations > max_populations || !leaves_agreement(strays, voters)) return std::nullopt;

    Tally tally{.usual = std::move(groups[0])};
    const std::string& usual_value = tally.usual[0]->value;
    for (std::size_t i = 1; i < groups.size(); ++i) {
        if (i >= populations) {
            place_strays(ballot, std::move(groups[i]), tally);
            continue;
        }
        const std::string& value = groups[i][0]->value;
        const auto ahead = std::ranges::count(arrivals_of(ballot, groups[i]), usual_value, &Arrival::from);
        const auto behind = std::ranges::count(arrivals_of(ballot, tally.usual), value, &Arrival::from);
        tally.rollouts.push_back(
            {std::move(groups[i]), ahead != behind ? ahead > behind : natural_less(usual_value, value)});
    }
    return tally;
}

}  // namespace fleetvet::validator
