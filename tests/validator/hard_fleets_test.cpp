// Small and oddly shaped fleets. Each row is what one of the validator's special rules is for: its bound lies
// between the rates with that rule and without it. The rates are printed, for docs/how-it-works/figures.md.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>

#include "core/base/random.hpp"
#include "tests/synthetic/detection_score.hpp"
#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

/// A healthy device's level.
using Draw = std::function<double(Random&, int device)>;

/// One value's factor, given the loss of its device, which is 0 if that is healthy.
using Measure = std::function<double(Random&, At, double loss)>;

struct HardFleet {
    Stage stage;
    Draw level;
    double faulty_share = 0.1;  ///< The first device of these nodes loses 8 to 30%.
    Measure measure = [](Random&, At, double loss) { return 1 - loss; };
    bool is_rounded = false;  ///< To whole milliseconds, of 3 to 9.
};

struct Rates {
    demo::Tally found;
    demo::Tally false_alarms;
};

void score_one(const HardFleet& fleet, Random& random, Rates& rates) {
    std::vector<std::vector<double>> levels(static_cast<std::size_t>(fleet.stage.nodes));
    std::vector<double> losses;
    for (std::vector<double>& of_node : levels) {
        losses.push_back(random.uniform() < fleet.faulty_share ? random.uniform(0.08, 0.3) : 0);
        for (int device = 0; device < fleet.stage.devices; ++device)
            of_node.push_back(fleet.level(random, device));
    }
    std::vector<Record> records = fleet.stage.records([&](At at) {
        const auto node = static_cast<std::size_t>(at.node);
        return std::exp(levels[node][static_cast<std::size_t>(at.device)]) *
               fleet.measure(random, at, at.device == 0 ? losses[node] : 0);
    });
    const double milliseconds = random.uniform(2.5, 9);
    for (Record& record : records) {
        if (!fleet.is_rounded) break;
        record.unit = "ms";
        record.better = Better::lower;
        record.values = {std::round(milliseconds * 100 / record.values[0])};
    }
    const Judgement judgement = judged(std::move(records));
    for (std::size_t node = 0; node < losses.size(); ++node)
        (losses[node] > 0 ? rates.found : rates.false_alarms)
            .add(judgement.nodes[node].verdict >= Verdict::suspect);
}

Rates rates_of(HardFleet fleet) {
    constexpr int nodes = 3000;
    fleet.stage.between_nodes = 0;
    Random random(1);
    Rates rates;
    for (int done = 0; done < nodes; done += fleet.stage.nodes) score_one(fleet, random, rates);
    fmt::print("{} nodes of {}: {:.0f}% found, {:.2f}% of the healthy flagged\n", fleet.stage.nodes,
               fleet.stage.devices, rates.found.percent(), rates.false_alarms.percent());
    return rates;
}

double found(const HardFleet& fleet) {
    return rates_of(fleet).found.percent();
}
double false_alarms(const HardFleet& fleet) {
    return rates_of(fleet).false_alarms.percent();
}

Draw normal(double spread) {
    return [=](Random& random, int) { return random.normal(spread); };
}

double skewed(Random& random, int /*device*/) {
    return -random.exponential(0.015);
}

double sometimes_faster(Random& random, int /*device*/) {
    return random.normal(0.001) + (random.below(6) == 0 ? 0.03 : 0);
}

TEST(HardFleets, AHandfulOfDevicesStillShowsGrossFaults) {
    EXPECT_GT(found({{.nodes = 4}, normal(0.017)}), 50);
    EXPECT_GT(found({{.nodes = 12}, normal(0.017)}), 85);
}

TEST(HardFleets, ADozenDevicesNeedLessAllowanceThanFour) {
    EXPECT_GT(found({{.nodes = 12}, [](Random& random, int) { return random.uniform(-0.05, 0.05); }}), 62);
}

TEST(HardFleets, ATightMetricMayHaveHeavyTails) {
    const auto student_3 = [](Random& random, int) {
        const double scale = std::hypot(random.normal(1), random.normal(1), random.normal(1)) / std::sqrt(3);
        return random.normal(0.002) / scale;
    };
    EXPECT_LT(false_alarms({{.nodes = 200, .devices = 8}, student_3}), 3.5);
}

TEST(HardFleets, ALongSlowTailIsNeitherFaultsNorASecondPopulation) {
    EXPECT_LT(false_alarms({{.nodes = 200, .devices = 8}, skewed}), 8);
}

TEST(HardFleets, TheDevicesOfAFewNodesAreFewWitnesses) {
    EXPECT_LT(false_alarms({{.nodes = 6, .devices = 8}, skewed}), 17);
}

TEST(HardFleets, AssortedFaultsAreNoPopulation) {
    EXPECT_GT(found({{.nodes = 30}, normal(0.003), 0.4}), 85);
}

TEST(HardFleets, TimesOfOneDigitAreRounded) {
    EXPECT_LT(false_alarms({.stage = {.nodes = 30, .devices = 8}, .level = normal(0.02), .is_rounded = true}),
              8);
}

TEST(HardFleets, FasterDevicesMakeNeitherTheirSiblingsNorTheirSlotSlow) {
    EXPECT_LT(false_alarms({{.nodes = 30, .devices = 8}, sometimes_faster}), 1);
    EXPECT_LT(false_alarms({{.nodes = 4, .devices = 8}, sometimes_faster}), 1);
}

TEST(HardFleets, OfTwoSiblingsEitherMayBeTheOddOne) {
    const auto slow_slot = [](Random& random, int device) { return random.normal(0.003) - 0.1 * device; };
    EXPECT_LT(false_alarms({{.nodes = 2, .devices = 2}, slow_slot}), 0.4);
}

TEST(HardFleets, ASteadyBeatTellsAStutterFromHiccups) {
    const auto with_hiccups = [](Random& random, At at, double loss) {
        return (1 + random.normal(0.002)) * (random.below(100) == 0 ? 0.8 : 1) *
               (at.step % 10 == 3 ? 1 - loss : 1);
    };
    EXPECT_GT(found({{.nodes = 30, .steps = 30}, normal(0.003), 0.1, with_hiccups}), 60);
}

TEST(HardFleets, StepsOfTwoSpeedsMakeNeitherSagsNorFalls) {
    for (const double slow_share : {0.1, 0.2, 0.4}) {
        const auto two_speeds = [=](Random& random, At, double loss) {
            return (1 + random.normal(0.004)) * (random.uniform() < slow_share ? 0.9 : 1) * (1 - loss);
        };
        const Rates rates =
            rates_of({{.nodes = 100, .nights = 4, .steps = 30}, normal(0.01), 0.1, two_speeds});
        EXPECT_LT(rates.false_alarms.percent(), 1) << slow_share;
        EXPECT_GT(rates.found.percent(), 90) << slow_share;
    }
}

TEST(HardFleets, SomeDevicesAreNoisyByNature) {
    const auto unequal_noise = [](Random& random, At at, double loss) {
        return (1 + random.normal(at.node % 10 == 0 ? 0.016 : 0.004)) * (at.night >= 12 ? 1 - loss : 1);
    };
    EXPECT_LT(false_alarms({{.nodes = 30, .nights = 14}, normal(0.003), 0.1, unequal_noise}), 0.6);
}

TEST(Siblings, AThirdOfANodesLinksMayBeSlowerByDesign) {
    const auto with_slow_links = [](int slow) {
        std::vector<Record> records =
            Stage{.nodes = 1, .devices = 12}.records([=](At at) { return at.device < slow ? 0.5 : 1; });
        for (Record& record : records) record.peer = "gpu12";
        return outline(judged(records));
    };
    EXPECT_EQ(with_slow_links(2), "defective n0; small_cohort");
    EXPECT_EQ(with_slow_links(4), "inconclusive n0; small_cohort");
}

}  // namespace
}  // namespace fleetvet::testing
