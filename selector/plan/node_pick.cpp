#include "selector/plan/node_pick.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace fleetvet::selector {
namespace {

struct PickCost {
    std::int32_t doubts = 0;
    std::int32_t switches = 0;
    double penalty = 0;

    auto operator<=>(const PickCost&) const = default;

    PickCost operator+(const PickCost& other) const {
        return {doubts + other.doubts, switches + other.switches, penalty + other.penalty};
    }
};

/// The best ways to take 0, 1, 2, ... hosts from under one switch: a knapsack over its branches.
struct Subtree {
    Members own_hosts;  ///< The best first.
    std::vector<PickCost> costs{PickCost{}};

    /// For each child and each count so far, how many of them are that child's.
    std::vector<std::vector<std::uint32_t>> shares;

    /// A job that lies wholly under the child does not need this switch, and is not counted here.
    void add_child(const Subtree& child, PickCost of_using_it, std::size_t count) {
        const std::size_t most = std::min(child.costs.size() - 1, count - 1);
        std::vector<PickCost> joined = costs;
        joined.resize(std::min(costs.size() + most, count + 1), {.doubts = INT32_MAX});
        std::vector<std::uint32_t>& share = shares.emplace_back(joined.size());
        for (std::uint32_t taken = 1; taken <= most; ++taken) {
            const PickCost of_child = child.costs[taken] + of_using_it;
            for (std::size_t before = 0; before < costs.size() && before + taken <= count; ++before) {
                if (const PickCost cost = costs[before] + of_child; cost < joined[before + taken]) {
                    joined[before + taken] = cost;
                    share[before + taken] = taken;
                }
            }
        }
        costs = std::move(joined);
    }
};

Members hosts_of_best(const SwitchTree& tree, const std::vector<Subtree>& subtrees, SwitchId top,
                      std::size_t count) {
    Members picked;
    for (std::vector<std::pair<SwitchId, std::size_t>> pending{{top, count}}; !pending.empty();) {
        auto [id, left] = pending.back();
        pending.pop_back();
        const Subtree& subtree = subtrees[id];
        for (std::size_t child = subtree.shares.size(); child-- > 0;) {
            const std::size_t taken = subtree.shares[child][left];
            if (taken > 0) pending.emplace_back(tree[id].switches[child], taken);
            left -= taken;
        }
        picked.insert(picked.end(), subtree.own_hosts.begin(),
                      subtree.own_hosts.begin() + static_cast<std::ptrdiff_t>(left));
    }
    return sorted(std::move(picked));
}

}  // namespace

Members pick_hosts(const SwitchTree& tree, std::span<const PickCandidate> hosts,
                   const std::set<SwitchId>& slow_uplinks, std::size_t count) {
    if (count >= tree.host_count()) return tree[SwitchTree::root].all_hosts;
    if (count == 0) return {};
    std::vector<Subtree> subtrees(tree.switches().size());
    std::optional<SwitchId> top;
    for (auto id = static_cast<SwitchId>(subtrees.size()); id-- > 0;) {
        const auto cost_of = [&](HostId host) {
            return PickCost{hosts[host].in_doubt ? 1 : 0, id == SwitchTree::root ? 1 : 0,
                            hosts[host].penalty};
        };
        Subtree& subtree = subtrees[id];
        subtree.own_hosts = tree[id].own_hosts;
        std::ranges::stable_sort(subtree.own_hosts, std::less{}, cost_of);
        subtree.own_hosts.resize(std::min(subtree.own_hosts.size(), count));
        for (const HostId host : subtree.own_hosts)
            subtree.costs.push_back(subtree.costs.back() + cost_of(host));
        for (const SwitchId child : tree[id].switches)
            subtree.add_child(subtrees[child], {slow_uplinks.contains(child) ? 1 : 0, 1}, count);
        if (subtree.costs.size() > count && (!top || !(subtrees[*top].costs[count] < subtree.costs[count])))
            top = id;
    }
    return hosts_of_best(tree, subtrees, top.value(), count);
}

}  // namespace fleetvet::selector
