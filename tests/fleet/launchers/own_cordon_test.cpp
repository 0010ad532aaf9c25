#include "fleet/launchers/kubernetes/own_cordon.hpp"

#include <gmock/gmock.h>

#include "core/planning/night.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

class OwnCordon : public ::testing::Test {
protected:
    void announce(std::size_t first, std::size_t count, Announced failure) {
        for (std::size_t i = first; i < first + count; ++i) nodes[i].failure = failure;
    }

    [[nodiscard]] std::string obstacle(HoldAdvice advice) const {
        return cordon_obstacle(nodes, advice, limits, now).value_or("");
    }

    std::vector<Node> nodes = std::vector<Node>(100, {.ready = true});
    QuarantineLimits limits;
    Time now = parse_time("2020-03-01T00:00:00Z");
};

TEST_F(OwnCordon, ADeadSwitchHoldsNoneOfItsNodesAndKeepsNoLostGpuInService) {
    announce(0, 5, Announced::may_be_shared);
    EXPECT_EQ(obstacle(HoldAdvice::unless_shared), "");
    announce(0, 32, Announced::may_be_shared);
    EXPECT_EQ(obstacle(HoldAdvice::unless_shared),
              "circuit breaker: 32 holds in 24 hours would pass the limit of 10");
    announce(50, 1, Announced::own);
    EXPECT_EQ(obstacle(HoldAdvice::now), "");
}

TEST_F(OwnCordon, AFaultOfMostNodesHoldsNoneWhateverTheLimits) {
    limits = {.max_holds = 100, .max_share = 1};
    announce(0, 50, Announced::may_be_shared);
    EXPECT_EQ(obstacle(HoldAdvice::unless_shared), "");
    announce(50, 1, Announced::may_be_shared);
    EXPECT_EQ(obstacle(HoldAdvice::unless_shared), "51 of 100 nodes have such a failure");
}

TEST_F(OwnCordon, OurHoldsCountAndNotThoseOfPeopleOrTheWordOfADeadNode) {
    announce(0, 20, Announced::own);
    for (std::size_t i = 1; i < 20; ++i) nodes[i].ready = false;
    for (std::size_t i = 20; i < 25; ++i) nodes[i].our_cordon = now - std::chrono::days{2};
    EXPECT_EQ(obstacle(HoldAdvice::now), "circuit breaker: 6 of 100 nodes held would pass the limit of 5%");
    nodes[20].hold_reason = std::string(manual_hold_prefix) + "mine";
    EXPECT_EQ(obstacle(HoldAdvice::now), "");
}

}  // namespace
}  // namespace fleetvet::fleet::kubernetes
