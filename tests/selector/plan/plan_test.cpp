// Coverage, and the plans for a job and for a night.

#include <gmock/gmock.h>

#include <cmath>

#include "core/base/random.hpp"
#include "formats/config/coverage_prior.hpp"
#include "selector/plan/job_plan.hpp"
#include "selector/plan/night_plan.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Names = std::vector<std::string>;

const Time now = parse_time("2026-03-01T02:00:00Z");
constexpr std::chrono::days one_day{1};

/// With no prior, so that only the defects count.
selector::Coverage from_defects(const Names& names, const std::vector<Names>& finders,
                                const std::vector<BenchmarkYield>& yields = {}) {
    std::vector<FoundDefect> defects;
    for (const Names& found_by : finders) defects.push_back({.found_by = found_by, .ran = names});
    return selector::learn_coverage(names, {.unknown = {.duration = 1min}}, defects, yields);
}

/// a finds half in a minute, b half in ten minutes, and c a fifth in two minutes, each on its own.
selector::Coverage three() {
    return selector::learn_coverage({"a", "b", "c"},
                                    {{{"a", 0.5, 1min}, {"b", 0.5, 10min}, {"c", 0.2, 2min}}}, {}, {});
}

selector::NodeState measured(const std::string& name, double probability, Duration ago = one_day) {
    return {name, probability, std::vector<Time>(3, now - ago)};
}

std::vector<selector::NodeState> fleet_of(std::size_t count, double probability = 0.004,
                                          Duration ago = one_day) {
    std::vector<selector::NodeState> nodes;
    while (nodes.size() < count)
        nodes.push_back(measured('n' + std::to_string(nodes.size()), probability, ago));
    return nodes;
}

TEST(Coverage, IsTheUnionOfThePastDefectsThatWereFound) {
    // Of ten, a found {1, 2} and b found {2, 3, 4}.
    std::vector<Names> finders{{"a"}, {"a", "b"}, {"b"}, {"b"}};
    finders.resize(10, {"c"});
    const selector::Coverage coverage = from_defects({"a", "b", "c"}, finders);
    EXPECT_NEAR(coverage.of(coverage.set_of({"a", "b"})), 0.4, 1e-12);
    EXPECT_NEAR(coverage.of(coverage.set_of({"b"})), 0.3, 1e-12);
    EXPECT_NEAR(coverage.of(coverage.all()), 1, 1e-12);
}

TEST(Coverage, StartsFromTheShippedPriorAndCopesWithBenchmarksThatItLacks) {
    const selector::Coverage coverage = selector::learn_coverage({"rdma", "gpu-copy", "ours", "gpu-burn"},
                                                                 formats::load_coverage_prior(), {}, {});
    EXPECT_NEAR(coverage.of(0b0001), 6.04 / 10.36, 1e-12);
    EXPECT_NEAR(coverage.of(0b0011), 1 - (1 - 6.04 / 10.36) * (1 - 2.03 / 10.36), 1e-12);
    EXPECT_NEAR(coverage.of(0b0100), 0.63 / 10.36, 1e-12);
    EXPECT_NEAR(coverage.of(0b1000), 0.63 / 10.36, 1e-12);
    EXPECT_EQ(coverage.cost(0b0100), 2min);
}

TEST(Coverage, MovesFromThePriorToTheSitesOwnDefectsAndDurations) {
    const std::vector<FoundDefect> defects(30, {.found_by = {"b"}, .ran = {"a", "b"}});
    const std::vector<BenchmarkYield> yields{{"a", 100, 300s}, {"b", 100, 700s}};
    const selector::Coverage coverage =
        selector::learn_coverage({"a", "b"}, {{{"a", 0.8, 1h}, {"b", 0.2, 1h}}, {}, 10}, defects, yields);
    EXPECT_NEAR(coverage.of(0b01), 0.8 * 10 / 40, 1e-12);
    EXPECT_NEAR(coverage.of(0b10), (0.2 * 10 + 30) / 40, 1e-12);
    EXPECT_EQ(coverage.cost(0b01), 3s);
}

TEST(Coverage, DoesNotCountAgainstABenchmarkTheDefectsThatItHadNoChanceAt) {
    const std::vector<FoundDefect> defects(90, {.found_by = {"a"}, .ran = {"a"}});
    const selector::Coverage coverage =
        selector::learn_coverage({"a", "b"}, {{{"a", 0.5, 1h}, {"b", 0.3, 1h}}, {}, 10}, defects, {});
    EXPECT_NEAR(coverage.of(0b10), 0.3, 1e-12);
}

TEST(Coverage, WeighsUpWhatASeldomRunBenchmarkFound) {
    std::vector<Names> finders(5, {"a"});
    finders.push_back({"b"});
    const selector::Coverage coverage = from_defects({"a", "b"}, finders, {{"a", 500, 1h}, {"b", 100, 1h}});
    EXPECT_NEAR(coverage.of(0b10), 0.5, 1e-12);  // one in a hundred runs, like the other
}

TEST(Coverage, RefusesTooManyBenchmarksAndABadPrior) {
    EXPECT_THAT(testing::error_of([] { static_cast<void>(selector::learn_coverage(Names(65), {}, {}, {})); }),
                HasSubstr("64"));
    EXPECT_EQ(selector::learn_coverage(Names(64), {}, {}, {}).all(), UINT64_MAX);
    const testing::Scratch files;
    const std::string path = files.write(
        "prior.yaml",
        "defective: 10\nweight: 5\nunknown: {percent: 1, duration: 1m}\nbenchmarks:\n  a: {percent: 11}\n");
    EXPECT_THAT(testing::error_of([&] { static_cast<void>(formats::load_coverage_prior(path)); }),
                HasSubstr("prior.yaml:5: percent: expected a number from 0 to 10"));
}

TEST(Chooser, IsOptimalAndTheGreedyChoiceComesClose) {
    constexpr int cases = 150;
    Random random(7);
    int optimal = 0;
    double worst = 1;
    for (int trial = 0; trial < cases; ++trial) {
        // The oracle counts defects by itself.
        const Names names{"a", "b", "c", "d", "e", "f", "g", "h"};
        std::vector<BenchmarkYield> yields;
        for (const std::string& name : names)
            yields.push_back({name, 1, std::chrono::seconds{10 + random.below(290)}});
        std::vector<selector::BenchmarkSet> defects(20);
        std::vector<Names> finders(defects.size());
        for (std::size_t d = 0; d < defects.size(); ++d) {
            defects[d] =
                selector::only_benchmark(random.below(8)) | selector::only_benchmark(random.below(8));
            for (std::size_t i = 0; i < names.size(); ++i) {
                if (selector::has_benchmark(defects[d], i)) finders[d].push_back(names[i]);
            }
        }
        const selector::Coverage coverage = from_defects(names, finders, yields);
        const auto found = [&](selector::BenchmarkSet set) {
            return std::ranges::count_if(defects, [&](selector::BenchmarkSet by) { return (by & set) != 0; });
        };
        const auto wanted = static_cast<std::ptrdiff_t>(1 + random.below(20));
        Duration least = Duration::max();
        for (selector::BenchmarkSet set = 0; set < 256; ++set) {
            if (found(set) >= wanted) least = std::min(least, coverage.cost(set));
        }
        const selector::BenchmarkSet exact =
            selector::Chooser(coverage).cheapest(static_cast<double>(wanted) / 20);
        const selector::BenchmarkSet greedy =
            greedy_choice(coverage, coverage.all(), static_cast<double>(wanted) / 20);
        ASSERT_GE(found(exact), wanted);
        ASSERT_GE(found(greedy), wanted);
        ASSERT_EQ(coverage.cost(exact), least);
        optimal += coverage.cost(greedy) == least ? 1 : 0;
        worst = std::max(worst, coverage.cost(greedy) / std::chrono::duration<double>(least));
    }
    EXPECT_GT(optimal, cases * 3 / 4);
    EXPECT_LT(worst, 1.5);
}

TEST(Chooser, IsGreedyBeyondSixteenBenchmarks) {
    Names names;
    std::vector<Names> finders;
    while (names.size() < 40) finders.push_back({names.emplace_back(std::to_string(names.size()))});
    const selector::Chooser chooser(from_defects(names, finders));
    EXPECT_FALSE(chooser.is_exact());
    EXPECT_EQ(chooser.coverage().cost(chooser.cheapest(0.5)), 20min);
    EXPECT_EQ(chooser.cheapest(2), chooser.coverage().all());
    EXPECT_EQ(chooser.cheapest(0), 0U);
}

TEST(JobPlan, SkipsChoosesTheCheapestOrSaysThatNoneCan) {
    const auto plan_for = [](std::size_t nodes) { return plan_job(three(), fleet_of(nodes), 12h, {}, now); };
    EXPECT_EQ(plan_for(2).decision, JobDecision::skip);
    EXPECT_NEAR(plan_for(2).probability, 1 - 0.996 * 0.996, 1e-12);
    EXPECT_EQ(plan_for(2).cost, 0s);
    EXPECT_THAT(plan_for(4).chosen, ElementsAre("a"));
    EXPECT_NEAR(plan_for(4).remaining, 1 - std::pow(0.996, 4 * 0.5), 1e-12);
    EXPECT_EQ(plan_for(4).cost, 4 * 90s);
    EXPECT_THAT(plan_for(6).chosen, ElementsAre("a", "c"));
    EXPECT_THAT(plan_for(9).chosen, ElementsAre("a", "b"));
    EXPECT_EQ(plan_for(12).decision, JobDecision::validate);
    EXPECT_EQ(plan_for(13).decision, JobDecision::out_of_reach);
    EXPECT_THAT(plan_for(13).chosen, ElementsAre("a"));
    EXPECT_NEAR(plan_for(13).remaining, 1 - std::pow(0.996, 13 * 0.5), 1e-12);
}

/// Out of reach, with nothing to lose but to slow nodes: one in 100 days, by 10%.
constexpr PlanSettings slow_only{
    .threshold = 1e-6, .incident_loss = 0s, .slow_every = 100 * one_day, .slowdown = 0.1};

TEST(JobPlan, OutOfReachRunsWhatSavesMoreThanItTakes) {
    const auto chosen = [](Duration duration, Duration ago) {
        return plan_job(three(), fleet_of(10, 0.004, ago), duration, slow_only, now).chosen;
    };
    // After a, c finds a tenth in 2 minutes. With a chance of 1% of being slow, that saves
    // 0.01 × 0.1 × 10% × 10 nodes of the job's length, which is 2 minutes from 33.5 hours on.
    EXPECT_THAT(chosen(33h, one_day), ElementsAre("a"));
    EXPECT_THAT(chosen(34h, one_day), ElementsAre("a", "c"));
    // After both, b finds a fifth in 10 minutes: from 83.8 hours on.
    EXPECT_THAT(chosen(83h, one_day), ElementsAre("a", "c"));
    EXPECT_THAT(chosen(85h, one_day), ElementsAre("a", "b", "c"));
    EXPECT_THAT(chosen(85h, 1h), ElementsAre("a"));
}

TEST(JobPlan, OneOldResultIsRenewedOnlyIfThatIsWorthAllTheNodesWait) {
    std::vector<selector::NodeState> nodes = fleet_of(10, 0.004, 0s);
    nodes[4].last_run[2] = now - one_day;
    EXPECT_THAT(plan_job(three(), nodes, 330h, slow_only, now).nodes[4].benchmarks, ElementsAre("a"));
    const JobPlan longer = plan_job(three(), nodes, 340h, slow_only, now);
    EXPECT_THAT(longer.nodes[4].benchmarks, ElementsAre("a", "c"));
    EXPECT_THAT(longer.chosen, ElementsAre("a"));
    // A node that plans for itself takes the others to be like it.
    EXPECT_THAT(plan_job(three(), {&nodes[4], 1}, 34h, slow_only, now, 10).chosen, ElementsAre("a", "c"));
}

TEST(JobPlan, EvenAHugeJobLeavesOutWhatAddsLittle) {
    const selector::Coverage coverage = selector::learn_coverage(
        {"a", "b", "c"}, {{{"a", 0.5, 1min}, {"b", 0.5, 1min}, {"c", 0.02, 1min}}}, {}, {});
    EXPECT_THAT(plan_job(coverage, fleet_of(1000), 7 * one_day, {}, now).chosen, ElementsAre("a", "b"));
}

TEST(JobPlan, NodesThatWouldWaitRenewTheirOldResults) {
    std::vector<selector::NodeState> nodes = fleet_of(3, 0.0001, 20 * one_day);
    nodes[0].last_run[2] = now - 31 * one_day;
    nodes[1].last_run[2] = now - 25 * one_day;
    nodes[2].last_run = std::vector<Time>(3, now - one_day);
    const JobPlan plan = plan_job(three(), nodes, 1h, {}, now);
    EXPECT_THAT(plan.nodes[1].benchmarks, ElementsAre("c"));
    EXPECT_EQ(plan.nodes[1].why, Why::rotation);
    EXPECT_THAT(plan.nodes[1].reason, HasSubstr("c last ran 25 days ago"));
    EXPECT_THAT(plan.nodes[2].benchmarks, IsEmpty());
}

TEST(JobPlan, PromisesNoMoreThanBenchmarksHaveForeseen) {
    const std::vector<FoundDefect> defects{{.time = now - 100 * one_day}, {.time = now}, {.time = now}};
    const std::vector<Time> misses(12, now - one_day);
    selector::Coverage coverage = three();
    coverage.findable = selector::learn_findable({}, {.weight = 10}, defects, misses, now);
    EXPECT_EQ(coverage.findable, 0.5);
    EXPECT_EQ(selector::learn_findable({}, {}, {}, {}, now), 1);
    EXPECT_EQ(selector::learn_findable({.findable = 0.3}, {}, defects, misses, now), 0.3);
    const JobPlan plan = plan_job(coverage, fleet_of(3), 1h, {}, now);
    EXPECT_EQ(plan.decision, JobDecision::validate);
    EXPECT_NEAR(plan.remaining, 1 - std::pow(0.996, 3 * 0.75), 1e-12);
    EXPECT_EQ(plan_job(coverage, fleet_of(5), 1h, {}, now).decision, JobDecision::out_of_reach);
}

TEST(JobPlan, RunsWhatIsDueHoweverLowTheRiskAndSparesTheOtherNodes) {
    std::vector<selector::NodeState> nodes = fleet_of(3, 0.0001);
    selector::NodeFeatures past = selector::NodeFeatures::fresh(now - 100 * one_day);
    past.fail(now - 5h);
    past.repair(now - 1h);
    nodes[0].probability = 0.03;
    require_after_incident(nodes[0], past, three().all());
    nodes[1].last_run[2] = now - 31 * one_day;
    const JobPlan plan = plan_job(three(), nodes, 1h, {}, now);
    EXPECT_EQ(plan.decision, JobDecision::validate);
    EXPECT_TRUE(plan.nodes[0].whole);
    EXPECT_THAT(plan.nodes[0].reason, HasSubstr("came back from an incident at 2026-03-01T01:00:00Z"));
    EXPECT_THAT(plan.nodes[1].benchmarks, ElementsAre("c"));
    EXPECT_EQ(plan.nodes[1].why, Why::overdue);
    EXPECT_THAT(plan.nodes[2].benchmarks, IsEmpty());
    EXPECT_EQ(plan.nodes[2].next_due, now + 29 * one_day);
}

TEST(JobPlan, CountsOnNoBenchmarkThatANodeCannotRun) {
    std::vector<selector::NodeState> nodes = fleet_of(4);
    nodes[3].unsupported = 0b001;
    EXPECT_THAT(plan_job(three(), nodes, 12h, {}, now).chosen, ElementsAre("b"));
}

TEST(NightPlan, GoesDeepestWhereTheRiskIs) {
    std::vector<selector::NodeState> nodes = fleet_of(100);
    nodes[42].probability = 0.5;
    const NightPlan plan =
        plan_night(three(), nodes, {.budget = 30min, .max_age = 36500 * one_day, .random_share = 0}, now, 1);
    EXPECT_TRUE(plan.nodes[42].whole);
    EXPECT_EQ(plan.nodes[42].why, Why::risk);
    EXPECT_LE(plan.cost, 30min);
    EXPECT_GT(plan.cost, 28min);
    EXPECT_THAT(plan.nodes[1].benchmarks, ElementsAre("a"));
    EXPECT_THAT(plan.nodes[99].benchmarks, IsEmpty());
}

TEST(NightPlan, ComesCloseToTheBestOfAllPlans) {
    const selector::Coverage coverage = three();
    Random random(3);
    for (int trial = 0; trial < 10; ++trial) {
        std::vector<selector::NodeState> nodes = fleet_of(4);
        for (selector::NodeState& node : nodes) node.probability = random.uniform(0.001, 0.05);
        const PlanSettings settings{.budget = std::chrono::minutes{5 + random.below(40)},
                                    .max_age = 36500 * one_day,
                                    .random_share = 0};
        double best = 0;
        for (selector::BenchmarkSet sets = 0; sets < 4096; ++sets) {
            double defects = 0;
            Duration cost{};
            for (std::size_t n = 0; n < nodes.size(); ++n) {
                const selector::BenchmarkSet set = (sets >> (3 * n)) & 0b111U;
                defects -= std::log(1 - nodes[n].probability) * coverage.of(set);
                cost += set == 0 ? 0s : 30s + coverage.cost(set);
            }
            if (cost <= *settings.budget) best = std::max(best, defects);
        }
        const double planned = plan_night(coverage, nodes, settings, now, 1).expected_defects;
        EXPECT_LE(planned, best + 1e-12);
        EXPECT_GT(planned, 0.9 * best);
    }
}

TEST(NightPlan, RunsWhatIsDueEvenOverTheBudgetAndSaysSo) {
    std::vector<selector::NodeState> nodes = fleet_of(3);
    nodes[1].make_due(three().all(), Why::upgraded, "a new driver", now);
    const NightPlan plan = plan_night(three(), nodes, {.budget = 2min}, now, 1);
    EXPECT_TRUE(plan.nodes[1].whole);
    EXPECT_EQ(plan.nodes[1].reason, "a new driver");
    EXPECT_EQ(plan.cost, 13min + 30s);
    EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("runs although the budget is 2 min")));
}

TEST(NightPlan, WithNoBudgetOrAnAmpleOneRunsEverything) {
    for (const std::optional<Duration> budget : {std::optional<Duration>(), std::optional<Duration>(100h)}) {
        const NightPlan plan = plan_night(three(), fleet_of(5, 0), {.budget = budget}, now, 1);
        EXPECT_EQ(std::ranges::count(plan.nodes, true, &NodePlan::whole), 5);
        EXPECT_EQ(plan.cost, plan.full_cost);
    }
}

TEST(NightPlan, LetsNoResultPassTheAgeLimitAndNoNightTheBudget) {
    // All were measured in one night, and a few would take all of the budget if risk alone decided.
    std::vector<selector::NodeState> nodes = fleet_of(60, 1e-6);
    for (std::size_t n = 0; n < 10; ++n) nodes[n].probability = 0.2;
    const selector::Coverage coverage = three();
    const PlanSettings settings{.budget = 2h, .max_age = 10 * one_day};
    for (std::uint64_t night = 0; night < 40; ++night) {
        const Time time = now + night * one_day;
        const NightPlan plan = plan_night(coverage, nodes, settings, time, night);
        ASSERT_LE(plan.cost, 2h) << night;
        for (std::size_t n = 0; n < nodes.size(); ++n) {
            ASSERT_EQ(nodes[n].not_run_since(time - settings.max_age), 0U) << night;
            for (std::size_t i = 0; i < 3; ++i) {
                if (selector::has_benchmark(coverage.set_of(plan.nodes[n].benchmarks), i))
                    nodes[n].last_run[i] = time;
            }
            ASSERT_EQ(plan.nodes[n].next_due, std::ranges::min(nodes[n].last_run) + settings.max_age);
        }
    }
}

TEST(NightPlan, SpendsTheRandomShareOnWholeSuitesEvenIfItIsUnderOneNodes) {
    const std::vector<selector::NodeState> nodes = fleet_of(20);
    const PlanSettings settings{.budget = 4 * (13min + 30s), .random_share = 0.1};
    std::ptrdiff_t drawn = 0;
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
        const NightPlan plan = plan_night(three(), nodes, settings, now, seed);
        drawn += std::ranges::count_if(
            plan.nodes, [](const NodePlan& node) { return node.why == Why::random && node.whole; });
    }
    EXPECT_NEAR(static_cast<double>(drawn), 0.4 * 300, 3 * std::sqrt(300 * 0.4 * 0.6));
}

}  // namespace
}  // namespace fleetvet
