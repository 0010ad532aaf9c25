// What a preflight runs, and which nodes it picks.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bit>

#include "core/base/random.hpp"
#include "selector/plan/node_pick.hpp"
#include "selector/plan/timed_plan.hpp"
#include "selector/scan/scan_schedule.hpp"

namespace fleetvet::selector {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

/// Each benchmark finds a kind of defect of its own, with that share.
Coverage disjoint(const std::vector<std::pair<double, Duration>>& benchmarks, bool timed) {
    Coverage coverage;
    for (const auto& [share, duration] : benchmarks) {
        coverage.kinds.push_back({share, std::vector<double>(benchmarks.size())});
        coverage.kinds.back().finds[coverage.benchmarks.size()] = 1;
        coverage.benchmarks.push_back({"b", duration, timed});
    }
    return coverage;
}

const std::vector<NodeState> one_node{{.probability = 0.01}};

TEST(TimedPlan, LeadsWithTheBestForItsTimeAndLeavesOutWhatIsKnownNotToFit) {
    const Coverage coverage = disjoint({{0.5, 100s}, {0.2, 10s}, {0.3, 5s}}, true);
    EXPECT_THAT(order_within(coverage, one_node, 20s), ElementsAre(2, 1));
    EXPECT_THAT(order_within(coverage, one_node, 115s), ElementsAre(2, 1, 0));
    EXPECT_THAT(order_within(coverage, one_node, 1s), ElementsAre(2)) << "the shortest is tried in any case";
}

TEST(TimedPlan, DoesNotLetACheapBenchmarkCrowdOutAFarBetterOne) {
    EXPECT_THAT(order_within(disjoint({{0.1, 1s}, {0.9, 10s}}, true), one_node, 10s), ElementsAre(1));
}

TEST(TimedPlan, LeavesItToTheClockWhereDurationsAreGuesses) {
    EXPECT_THAT(order_within(disjoint({{0.6, 2min}, {0.4, 1min}}, false), one_node, 10s), ElementsAre(1, 0));
}

TEST(TimedPlan, SpendsTheTimeOnWhatTheRiskyNodesCanRun) {
    const Coverage coverage = disjoint({{0.5, 10s}, {0.5, 10s}}, true);
    std::vector<NodeState> nodes{{.probability = 0.2, .unsupported = only_benchmark(0)},
                                 {.probability = 0.01, .unsupported = only_benchmark(1)}};
    EXPECT_THAT(order_within(coverage, nodes, 10s), ElementsAre(1));
    std::swap(nodes[0].probability, nodes[1].probability);
    EXPECT_THAT(order_within(coverage, nodes, 10s), ElementsAre(0));
}

TEST(Collective, GoesThroughEachSwitchOnce) {
    const std::vector<SwitchPath> paths{{"a", "1"}, {"b", "3"}, {"a", "2"}, {"b", "3"}, {"a", "1"}};
    EXPECT_THAT(plan_collective(SwitchTree(paths)).round(0), ElementsAre(ElementsAre(0, 4, 2, 1, 3)));
}

TEST(NodePick, TakesOneRackOverFasterNodesInTwoAndNoDoubtForEither) {
    const std::vector<SwitchPath> paths{{"r1"}, {"r1"}, {"r2"}, {"r2"}, {"r2"}};
    const SwitchTree tree(paths);
    std::vector<PickCandidate> hosts{{.penalty = -0.02}, {.penalty = -0.02}, {}, {}, {.penalty = -0.01}};
    EXPECT_THAT(pick_hosts(tree, hosts, {}, 2), ElementsAre(0, 1));
    EXPECT_THAT(pick_hosts(tree, hosts, {}, 3), ElementsAre(2, 3, 4));
    hosts[3].in_doubt = true;
    EXPECT_THAT(pick_hosts(tree, hosts, {}, 3), ElementsAre(0, 1, 4));
    EXPECT_THAT(pick_hosts(tree, hosts, {}, 9), ElementsAre(0, 1, 2, 3, 4));
}

TEST(NodePick, IsAsGoodAsTheBestOfAllSubsets) {
    Random random(3);
    for (int trial = 0; trial < 150; ++trial) {
        std::vector<SwitchPath> paths(9);
        std::vector<PickCandidate> hosts;
        for (SwitchPath& path : paths) {
            while (path.size() < 3 && random.below(6) > 0)
                path.push_back(fmt::format("s{}", random.below(2)));
            hosts.push_back({random.below(5) == 0, static_cast<double>(random.below(100))});
        }
        const SwitchTree tree(paths);
        const std::set<SwitchId> slow{static_cast<SwitchId>(random.below(tree.switches().size()))};
        const auto cost_of = [&](const Members& members) {
            std::tuple<std::size_t, std::size_t, double> cost;
            auto& [doubts, switches, penalty] = cost;
            for (const SwitchId id : tree.route(members).below) {
                doubts += slow.count(id);
                ++switches;
            }
            for (const HostId host : members) {
                doubts += hosts[host].in_doubt ? 1U : 0U;
                switches += paths[host].empty() ? 1U : 0U;
                penalty += hosts[host].penalty;
            }
            return cost;
        };
        const std::size_t count = 2 + random.below(7);
        const Members picked = pick_hosts(tree, hosts, slow, count);
        ASSERT_EQ(std::set(picked.begin(), picked.end()).size(), count);
        for (unsigned set = 0; set < 1U << paths.size(); ++set) {
            if (static_cast<std::size_t>(std::popcount(set)) != count) continue;
            Members members;
            for (HostId host = 0; host < paths.size(); ++host) {
                if ((set >> host & 1U) != 0) members.push_back(host);
            }
            ASSERT_LE(cost_of(picked), cost_of(members)) << "trial " << trial;
        }
    }
}

}  // namespace
}  // namespace fleetvet::selector
