// Changes of version against their controls, on synthetic fleets.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>

#include "core/base/random.hpp"
#include "core/stats/difference_in_differences.hpp"
#include "validator/analysis/nightly_values.hpp"
#include "validator/analysis/rollout.hpp"

namespace fleetvet {
namespace {

/// A node's version on a night. 0 and 1 are the sides.
using Plan = std::function<int(int node, int night)>;

Plan canaries(int count, int from_night) {
    return [=](int node, int night) { return node < count && night >= from_night ? 1 : 0; };
}

Observation seen(double value, int night, int version) {
    return {value, static_cast<std::uint32_t>(night), static_cast<std::uint16_t>(version),
            static_cast<std::uint8_t>(version)};
}

/// 64 nodes of different levels over 20 nights. All lose 5 from night 15, and version 1 adds `effect`.
std::vector<UnitHistory> fleet(const Plan& plan, double effect = 0) {
    std::vector<UnitHistory> nodes(64);
    for (int node = 0; node < 64; ++node) {
        for (int night = 0; night < 20; ++night) {
            const int version = plan(node, night);
            nodes[static_cast<std::size_t>(node)].push_back(
                seen(100 + node - (night >= 15 ? 5 : 0) + (version == 1 ? effect : 0), night, version));
        }
    }
    return nodes;
}

const std::map<std::string, Plan> plans{
    {"4 of 64", canaries(4, 15)},
    {"60 of 64", canaries(60, 15)},
    {"one night", canaries(32, 19)},
    {"staggered to the last node", [](int node, int night) { return night >= 10 + node / 8 ? 1 : 0; }},
    {"rolled back", [](int node, int night) { return node < 8 && night >= 15 && night < 17 ? 1 : 0; }},
    {"controls on other versions",
     [](int node, int night) { return node < 60 ? night / 15 : 1 + node % 2; }}};

TEST(Controls, LeaveTheVersionsOwnEffectHoweverItWasRolledOut) {
    for (const auto& [name, plan] : plans) {
        EXPECT_EQ(difference_in_differences(fleet(plan)).value().difference.estimate, 0) << name;
        EXPECT_NEAR(difference_in_differences(fleet(plan, -2)).value().difference.estimate, -2, 1e-9) << name;
    }
}

TEST(Controls, GiveWelchsIntervalWhenAllChangeOnOneNight) {
    // Gains of 1, 2, 3 against 0, 1, -1: both variances are 1, and t is 2.776 for 4 degrees of freedom.
    std::vector<UnitHistory> nodes;
    for (const double gain : {1, 2, 3}) nodes.push_back({seen(10, 0, 0), seen(10 + gain, 1, 1)});
    for (const double gain : {0, 1, -1}) nodes.push_back({seen(20, 0, 0), seen(20 + gain, 1, 0)});
    const ControlledDifference result = difference_in_differences(nodes).value();
    EXPECT_NEAR(result.difference.uncertainty->high, 2 + 2.776 * std::sqrt(2.0 / 3), 1e-3);
    EXPECT_EQ(result.controls, 3U);
}

TEST(Controls, AreNotSwungByOneThatBreaksDipsOrStopsReporting) {
    std::vector<UnitHistory> nodes = fleet(canaries(58, 15));
    for (std::size_t night = 15; night < 20; ++night) nodes[61][night].value -= 50;
    nodes[62][17].value -= 20;
    nodes[63].resize(12);
    const ControlledDifference result = difference_in_differences(nodes).value();
    EXPECT_NEAR(result.difference.estimate, 0, 1e-9);
    EXPECT_NEAR(result.controls_change, -5, 1e-9);
    EXPECT_EQ(result.controls, 4U);
}

TEST(Controls, DoNotHideALossThatComesLateOrNowAndThen) {
    std::vector<UnitHistory> nodes = fleet(canaries(2, 15));
    nodes[0][19].value -= 30;
    nodes[1][17].value -= 30;
    EXPECT_NEAR(difference_in_differences(nodes).value().difference.estimate, -30.0 / 5, 1e-9);
}

TEST(Controls, MustBeThreeThatKeptTheirVersionAcrossTheChange) {
    EXPECT_TRUE(difference_in_differences(fleet(canaries(61, 15))));
    EXPECT_FALSE(difference_in_differences(fleet(canaries(62, 15))));
    EXPECT_FALSE(
        difference_in_differences(fleet([](int node, int night) { return night / 15 * (1 + node % 2); })));
}

TEST(Controls, RarelyLetAHarmlessVersionBeBlamedOnANoisyFleet) {
    constexpr int trials = 300;
    Random random(11);
    for (const auto& [name, plan] : plans) {
        int blamed = 0;
        for (int trial = 0; trial < trials; ++trial) {
            std::vector<UnitHistory> nodes = fleet(plan);
            for (UnitHistory& node : nodes) {
                for (Observation& one : node) one.value += random.normal(0.5) + std::sin(trial * one.period);
                std::erase_if(
                    node, [&](const Observation& one) { return one.period < 10 && random.below(5) == 0; });
            }
            if (difference_in_differences(nodes).value().difference.uncertainty->high < 0) ++blamed;
        }
        EXPECT_LE(blamed, 16) << name;  // 2.5% of the trials, and three standard errors
    }
}

TEST(NightlyValues, DoNotRiseWhenASlowDeviceGoesMissing) {
    const UnitHistory nights = validator::nightly_values(
        {{seen(100, 0, 0), seen(100, 1, 0), seen(100, 2, 0)}, {seen(50, 0, 0), seen(50, 1, 0)}});
    ASSERT_EQ(nights.size(), 2U);
    EXPECT_EQ(nights[1].value, 75);
}

class Nights : public ::testing::Test {
protected:
    static Time at(int hour) { return Time{std::chrono::days{20'000}} + std::chrono::hours{hour}; }
    void add(std::uint32_t node, int hour, int side) {
        rollout.add("", layout, {at(hour), node, node, static_cast<std::uint8_t>(side)});
    }
    [[nodiscard]] std::optional<std::uint32_t> night(int hour) const {
        return rollout.night_of("", "b", at(hour));
    }

    Layout layout{std::make_shared<const Series>(Series{.benchmark = "b"})};
    validator::Rollout rollout;
};

TEST_F(Nights, SpanMidnightAndKeepTheOnlyOneOfASide) {
    for (int day = 0; day < 100; ++day) {
        add(0, 24 * day + 22, day == 42 ? 1 : 0);
        add(1, 24 * day + 28, 0);
    }
    rollout.choose_nights(2);
    EXPECT_EQ(night(24 * 42 + 22), 1U);
    EXPECT_EQ(night(24 * 42 + 28), 1U);
    EXPECT_FALSE(night(24 * 43 + 22));
}

TEST_F(Nights, AreTwoInADayWhenTheFleetRanTwice) {
    for (std::uint32_t node = 0; node < 4; ++node) {
        add(node, 9, 0);
        add(node, 14, node == 0 ? 1 : 0);
    }
    rollout.choose_nights(15);
    EXPECT_EQ(night(9), 0U);
    EXPECT_EQ(night(14), 1U);
}

}  // namespace
}  // namespace fleetvet
