#include "selector/scan/scan_schedule.hpp"

#include <algorithm>
#include <array>

#include "core/base/random.hpp"

namespace fleetvet::selector {
namespace {

constexpr HostId nobody = UINT32_MAX;

/// The circle method: one seat stays and the others turn. With an odd count, the one that stays is empty.
Round circle_round(std::size_t hosts, std::size_t index) {
    const std::size_t turning = hosts % 2 == 0 ? hosts - 1 : hosts;
    Round round;
    const auto meet = [&](std::size_t a, std::size_t b) {
        round.push_back({static_cast<HostId>(std::min(a, b)), static_cast<HostId>(std::max(a, b))});
    };
    if (turning < hosts) meet(index, turning);
    for (std::size_t step = 1; 2 * step < turning; ++step)
        meet((index + step) % turning, (index + turning - step) % turning);
    return round;
}

/// Pairs the hosts under one switch across its branches. Partners are scattered, so that a bad branch
/// slows all of its own pairs and only a few of any other's.
class Crossing {
public:
    /// The second `pass` leaves other hosts idle than the first.
    Crossing(std::vector<Members> branches, std::size_t pass, Random& random) {
        std::size_t total = 0;
        for (const Members& branch : branches) total += branch.size();
        Members& largest = *std::ranges::max_element(branches, {}, &Members::size);
        const bool lopsided = 2 * largest.size() > total;
        Members& spare = lopsided ? largest : branches[pass];
        if (pass > 0) std::ranges::reverse(spare);
        spare.resize(spare.size() - (lopsided ? 2 * largest.size() - total : total % 2));

        std::vector<Seat> seats;
        for (std::size_t branch = 0; branch < branches.size(); ++branch) {
            for (const HostId host : branches[branch]) seats.push_back({host, branch});
        }
        random.shuffle(seats);
        for (std::size_t i = 0; i < seats.size(); i += 2) pairs_.push_back({seats[i], seats[i + 1]});
        part_neighbours(branches.size());
    }

    /// Breaks up the pairs that `partners` has, where a neighbour in the list can trade.
    void avoid(const Members& partners) {
        const auto is_new = [&](const Seat& a, const Seat& b) {
            return a.branch != b.branch && partners[a.host] != b.host;
        };
        for (std::size_t i = 0; i < pairs_.size(); ++i) {
            Pair& pair = pairs_[i];
            for (std::size_t step = 1; step < std::min<std::size_t>(pairs_.size(), 16); ++step) {
                Pair& other = pairs_[(i + step) % pairs_.size()];
                for (std::size_t side = 0; side < 2 && !is_new(pair[0], pair[1]); ++side) {
                    if (is_new(pair[0], other[side]) && is_new(pair[1], other[1 - side]))
                        std::swap(pair[1], other[side]);
                }
            }
        }
    }

    void add_to(Round& round, Members& partners) const {
        for (const auto& [a, b] : pairs_) {
            round.push_back({std::min(a.host, b.host), std::max(a.host, b.host)});
            partners[a.host] = b.host;
            partners[b.host] = a.host;
        }
    }

private:
    struct Seat {
        HostId host;
        std::size_t branch;
    };
    using Pair = std::array<Seat, 2>;

    /// No branch has over half of the seats, so for each pair within one there is a pair without it.
    void part_neighbours(std::size_t branch_count) {
        std::vector<std::vector<std::size_t>> within(branch_count);
        for (std::size_t i = 0; i < pairs_.size(); ++i) {
            if (pairs_[i][0].branch == pairs_[i][1].branch) within[pairs_[i][0].branch].push_back(i);
        }
        for (std::size_t branch = 0; branch < branch_count; ++branch) {
            std::size_t other = within[branch].empty() ? 0 : within[branch][0];
            for (const std::size_t i : within[branch]) {
                if (pairs_[i][0].branch != pairs_[i][1].branch) continue;
                while (pairs_[other][0].branch == branch || pairs_[other][1].branch == branch)
                    other = (other + 1) % pairs_.size();
                std::swap(pairs_[i][1], pairs_[other][0]);
            }
        }
    }

    std::vector<Pair> pairs_;
};

std::vector<Round> quick_rounds(const SwitchTree& tree) {
    std::vector<Round> rounds;
    std::vector<std::size_t> tiers(tree.switches().size());  // that branch, from each switch down
    Members partners(tree.host_count(), nobody);
    Random random(1);
    for (auto id = static_cast<SwitchId>(tiers.size()); id-- > 0;) {
        for (const SwitchId child : tree[id].switches) tiers[id] = std::max(tiers[id], tiers[child]);
        const std::vector<Members> branches = tree.branches(id);
        if (branches.size() < 2) continue;
        const std::size_t first = 2 * tiers[id]++;
        rounds.resize(std::max(rounds.size(), first + 2));
        for (std::size_t pass = 0; pass < 2; ++pass) {
            Crossing crossing(branches, pass, random);
            crossing.avoid(partners);
            crossing.add_to(rounds[first + pass], partners);
        }
    }
    for (Round& round : rounds) std::ranges::sort(round);
    return rounds;
}

/// Cuts `hosts` into groups of at most `most`, as even as can be.
void add_groups(const Members& hosts, std::size_t most, Round& round) {
    const std::size_t count = (hosts.size() + most - 1) / most;
    const auto at = [&](std::size_t i) {
        return hosts.begin() + static_cast<std::ptrdiff_t>(i * hosts.size() / count);
    };
    for (std::size_t i = 0; i < count; ++i) round.emplace_back(at(i), at(i + 1));
}

Round group_round(const SwitchTree& tree) {
    constexpr std::size_t largest_rack = 72;
    constexpr std::size_t made_up_size = 8;
    Round round;
    std::vector<Members> loose(tree.switches().size());  // hosts that are alone in their racks rise
    for (auto id = static_cast<SwitchId>(loose.size()); id-- > 0;) {
        Members& hosts = loose[id];
        const bool is_rack = id != SwitchTree::root && hosts.empty();
        hosts.insert(hosts.end(), tree[id].own_hosts.begin(), tree[id].own_hosts.end());
        if (hosts.size() > 1) {
            std::ranges::sort(hosts);
            add_groups(hosts, is_rack ? largest_rack : made_up_size, round);
        } else if (!hosts.empty() && id != SwitchTree::root) {
            loose[tree[id].parent].push_back(hosts[0]);
        } else if (!hosts.empty()) {
            const auto distance = [&](const Members& group) {
                return std::pair(tree.route({group[0], hosts[0]}).max_hops, group.size());
            };
            std::ranges::min_element(round, {}, distance)->push_back(hosts[0]);
        }
    }
    std::ranges::sort(round);
    return round;
}

}  // namespace

ScanSchedule plan_scan(ScanMode mode, const SwitchTree& tree) {
    const std::size_t hosts = tree.host_count();
    if (hosts < 2) return {};
    if (mode == ScanMode::full)
        return {hosts - 1 + hosts % 2, [hosts](std::size_t index) { return circle_round(hosts, index); }};
    std::vector<Round> rounds =
        mode == ScanMode::quick ? quick_rounds(tree) : std::vector<Round>(1, group_round(tree));
    const std::size_t count = rounds.size();
    return {count, [rounds = std::move(rounds)](std::size_t index) { return rounds[index]; }};
}

ScanSchedule plan_collective(const SwitchTree& tree) {
    if (tree.host_count() < 2) return {};
    Members all;
    for (std::vector<SwitchId> pending{SwitchTree::root}; !pending.empty();) {
        const SwitchTree::Switch& next = tree[pending.back()];
        pending.pop_back();
        all.insert(all.end(), next.own_hosts.begin(), next.own_hosts.end());
        pending.insert(pending.end(), next.switches.rbegin(), next.switches.rend());
    }
    return {1, [all = std::move(all)](std::size_t) { return Round{all}; }};
}

}  // namespace fleetvet::selector
