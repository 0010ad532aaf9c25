// The smallest faults that a judgement claims to show, held against faults of those sizes.

#include <gmock/gmock.h>

#include "core/base/random.hpp"
#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

constexpr int nodes = 400;
constexpr int every = 10;  // the nodes that get the fault

/// Devices differ by 1%, and runs by `noise`. The fault of `loss` is in the last `slow_nights` of 14.
Judgement with_fault(double noise, double loss, int slow_nights) {
    Random random(1);
    double of_device = 0;
    return judged(Stage{.nodes = nodes, .nights = 14, .between_nodes = 0}.records([&](At at) {
        if (at.night == 0) of_device = random.normal(0.01);
        const bool is_slow = at.node % every == 0 && at.night >= 14 - slow_nights;
        return std::exp(of_device + random.normal(noise)) * (is_slow ? 1 - loss : 1);
    }));
}

double share_found(const Judgement& judgement) {
    double found = 0;
    for (std::size_t node = 0; node < nodes; node += every)
        found += judgement.nodes[node].verdict >= Verdict::suspect ? 1 : 0;
    return found * every / nodes;
}

TEST(Sensitivity, AFaultOfTwoThirdsTheStatedSizeIsMostlyMissedAndOneHalfAsLargeAgainIsFound) {
    for (const double noise : {0.002, 0.02}) {
        const Sensitivity stated = with_fault(noise, 0, 0).sensitivity.at(0);
        for (const auto& [size, slow_nights] :
             {std::pair{stated.now, 1}, {stated.after_rerun, 2}, {stated.from_the_start, 14}}) {
            SCOPED_TRACE(::testing::Message() << noise << ", " << size << " for " << slow_nights);
            EXPECT_LT(share_found(with_fault(noise, size / 1.5, slow_nights)), 0.3);
            EXPECT_GT(share_found(with_fault(noise, size * 1.5, slow_nights)), 0.85);
        }
    }
}

TEST(Sensitivity, AMetricThatHidesFivePercentIsNamed) {
    EXPECT_EQ(outline(with_fault(0.002, 0, 0)), "");
    const Judgement blind = with_fault(0.04, 0, 0);
    EXPECT_TRUE(blind.sensitivity.at(0).is_blind());
    ASSERT_EQ(outline(blind), "noisy");
    EXPECT_THAT(blind.findings[0].message,
                ::testing::HasSubstr("blind to a fault of 5% in the fleet: gemm/rate"));
}

TEST(Sensitivity, WithNoPastARerunShowsNothingSmaller) {
    const auto records = Stage{}.records();
    const Sensitivity stated = judged(records).sensitivity.at(0);
    EXPECT_DOUBLE_EQ(stated.now, learned(records).metrics.at(0).tolerance);
    EXPECT_EQ(stated.after_rerun, stated.now);
}

}  // namespace
}  // namespace fleetvet::testing
