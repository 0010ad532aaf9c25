// The simulator against closed forms, and its readers.

#include "selector/simulation/simulator.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "formats/config/scenario.hpp"
#include "formats/incidents/job_trace.hpp"
#include "platform/files.hpp"
#include "selector/simulation/compare_policies.hpp"
#include "selector/simulation/estimate.hpp"
#include "selector/simulation/job_progress.hpp"
#include "selector/simulation/recommend.hpp"
#include "tests/support/program.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::filesystem::path shipped(const std::string& name) {
    return testing::source_folder() / "configs/scenarios" / (name + ".yaml");
}

/// Nodes that fail at a constant rate, once in 100 hours, and take 25 to repair. The full set takes an hour.
Scenario memoryless() {
    return {
        .duration = days{200},
        .cluster = {.nodes = 100, .repair = 25h, .swap_after_validation = 25h, .swap_after_incident = 25h},
        .jobs = {.checkpoint = 1s},
        .incidents = {.first_mean = 100h, .scale = 100h},
        .validation = {.benchmarks = {{"a", 0.5, 20min}, {"b", 0.5, 40min}}},
        .period = 24h,
        .selector = {.settings = {.overhead = 0s}, .model = RiskModelKind::constant}};
}

selector::RunTotals run(const Scenario& scenario, const TraceJob& job, double validated_share = 0,
                        bool ideal = false) {
    return simulate(scenario, selector::JobQueue(scenario, {&job, 1}, 1), selector::FaultSource(scenario, 1),
                    *selector::random_policy(scenario, validated_share, 1), ideal);
}

double share(Duration part, const Scenario& scenario) {
    return selector::in_days(part) / selector::in_days(scenario.duration) /
           static_cast<double>(scenario.cluster.nodes);
}

/// 20 nodes, of which the first has an incident at each of these hours.
IncidentLog log_of(const std::vector<int>& hours) {
    const Time since = parse_time("2026-01-01");
    IncidentLog log;
    for (int node = 10; node < 30; ++node) log.nodes[std::to_string(node)] = {since, since};
    for (const int hour : hours) log.incidents.push_back({"10", since + hour * 1h, since + hour * 1h + 1min});
    return log;
}

// The tolerances below are about three standard errors, for some 4,000 incidents.

TEST(Simulator, AvailabilityIsTheMeanTimeUpOverTheMeanCycle) {
    const Scenario scenario = memoryless();
    const selector::RunTotals totals = run(scenario, {.duration = 50h});
    EXPECT_NEAR(share(totals.useful, scenario), 100.0 / 125, 0.008);
    EXPECT_NEAR(24 * selector::in_days(totals.useful) / static_cast<double>(totals.incidents), 100, 5);
    EXPECT_EQ(totals.idle, 0s);
}

TEST(Simulator, CheckpointsAndRestartsCostWhatDalysFormulaSays) {
    Scenario scenario = memoryless();
    scenario.jobs = {.checkpoint = 10h, .restart = 2h};
    const selector::RunTotals totals = run(scenario, {.duration = 200h, .gpus = 4 * 8});
    // A job of four nodes fails every M = 25 h, and needs M e^(R/M) (e^(c/M) − 1) for each c of work.
    EXPECT_NEAR(selector::in_days(totals.useful) / selector::in_days(totals.useful + totals.lost),
                10 / (25 * std::exp(2.0 / 25) * std::expm1(10.0 / 25)), 0.012);
}

TEST(Simulator, ANodeWaitsForItsRepairOnlyWhileTheSpareIsAway) {
    Scenario scenario = memoryless();
    scenario.cluster = {.nodes = 1, .spares = 1, .repair = 25h, .swap_after_incident = 1s};
    scenario.duration = days{20'000};
    // The spare is away for 25 h after each swap. A fault in that time, with the chance q, waits for its own
    // repair, by the end of which the spare is back.
    const double q = -std::expm1(-25.0 / 100);
    EXPECT_NEAR(share(run(scenario, {.duration = 500h}).out, scenario), 25 * q / (100 * (1 + q) + 25 * q),
                0.004);
}

TEST(Simulator, WithNoFaultsValidationCostsExactlyItsTime) {
    const Scenario scenario = memoryless();
    EXPECT_EQ(share(run(scenario, {.duration = 23h}, 0, true).useful, scenario), 1);
    EXPECT_EQ(run(scenario, {.duration = 23h}, 1, true).validating, 100 * 200 * 1h);
    EXPECT_NEAR(share(run(scenario, {.duration = 23h}, 0.25, true).validating, scenario), 0.25 / 23.25,
                0.0005);
}

TEST(Simulator, APeriodicPolicyValidatesOnceAPeriod) {
    Scenario scenario = memoryless();
    scenario.duration = days{25};
    const selector::FaultSource faults(scenario, 1);
    const TraceJob job{.duration = 4h};
    // 24 h of jobs and an hour of validation, 24 times in 25 days.
    const selector::RunTotals totals = simulate(scenario, selector::JobQueue(scenario, {&job, 1}, 1), faults,
                                                *selector::periodic_policy(scenario, faults.start()), true);
    EXPECT_NEAR(share(totals.validating, scenario), 1.0 / 25, 0.002);
}

TEST(Simulator, ArrivalsOfferTheLoadThatIsAskedFor) {
    Scenario scenario = memoryless();
    scenario.jobs.load = 0.3;
    EXPECT_NEAR(share(run(scenario, {.duration = 10h, .gpus = 9}, 0, true).useful, scenario), 0.3, 0.001);
}

TEST(Simulator, TheFullSetPreemptsAllUnderThePapersPremiseAndOtherwiseItsShare) {
    Scenario scenario = memoryless();
    const selector::RunTotals all = run(scenario, {.duration = 20h}, 1);
    EXPECT_EQ(all.incidents, 0U);
    EXPECT_GT(all.preempted, 3000U);

    scenario.validation = {0.5, 5h, {{"a", 1, 1s}}};
    const selector::RunTotals some = run(scenario, {.duration = 20h}, 1);
    // A job is stopped by a fault in its 20 h, which is found if it is findable and in the first 5.
    EXPECT_NEAR(static_cast<double>(some.preempted) / static_cast<double>(some.preempted + some.incidents),
                0.5 * std::expm1(-0.05) / std::expm1(-0.2), 0.03);
}

/// Nodes that never fail, and in a century do not turn slow unless a test says so.
Scenario unfailing() {
    Scenario scenario = memoryless();
    scenario.incidents = {.first_mean = days{1'000'000}, .scale = days{1'000'000}};
    scenario.cluster.swap_after_validation = 1h;
    scenario.cluster.spares = 1000;
    return scenario;
}

TEST(JobProgress, GoesAtEachPaceForAsLongAsItHolds) {
    const Time start = parse_time("2026-01-01");
    selector::JobProgress progress(start, 0.25);
    EXPECT_EQ(progress.reaches(8h), start + 10h);
    progress.slow_to(1, start + 5h);
    EXPECT_EQ(progress.done(start + 7h), 5h);
    EXPECT_EQ(progress.delay(start + 7h), 2h);
    EXPECT_EQ(progress.reaches(8h), start + 13h);
}

TEST(Simulator, AJobRunsAtItsSlowestMembersPace) {
    Scenario scenario = unfailing();
    scenario.cluster.nodes = 4000;
    scenario.duration = days{10};
    scenario.slow = {days{40}, {1}};
    scenario.selector.settings.max_age = 0s;
    // A job of n nodes is at full pace for the share (1 − e^−x) / x of the time, with x = n × 10 / 40, and
    // else at half.
    for (const double nodes : {1.0, 8.0}) {
        const double x = nodes / 4;
        EXPECT_NEAR(run(scenario, {.duration = days{50}, .gpus = 8 * nodes}).goodput(),
                    0.5 - 0.5 * std::expm1(-x) / x, 0.02);
    }
}

TEST(Simulator, FindsSlowdownsAtTheValidatorsRateForTheirSize) {
    Scenario scenario = unfailing();
    scenario.cluster.nodes = 4000;
    scenario.duration = 2h;
    scenario.selector.settings.max_age = days{100};
    scenario.validator.finds = {{0.02, 0.2}, {0.06, 1}};
    for (const auto& [size, chance] : {std::pair(0.01, 0.1), {0.04, 0.6}, {0.5, 1}}) {
        scenario.slow = {days{100}, {size}};
        // Those that are found come at the rate c, over an age that is uniform from 0 to 1.
        EXPECT_NEAR(static_cast<double>(run(scenario, {.duration = 9h}, 1).slow_found) / 4000,
                    1 + std::expm1(-chance) / chance, 0.02);
    }
}

TEST(Simulator, RerunsAndFalseAlarmsComeAtTheirRatesAndKeepAJobWaiting) {
    Scenario scenario = unfailing();
    scenario.validator = {.reruns = 0.36, .false_alarms = 0.1};
    const selector::RunTotals alone = run(scenario, {.duration = 50h}, 1);
    const auto visits = static_cast<double>(alone.node_starts + alone.false_alarms);
    EXPECT_NEAR(static_cast<double>(alone.false_alarms) / visits, 0.1, 0.01);
    EXPECT_NEAR(24 * selector::in_days(alone.out), static_cast<double>(alone.false_alarms), 5);
    // Each of the two benchmarks runs again one time in five.
    EXPECT_NEAR(24 * selector::in_days(alone.validating) / visits, 1.2, 0.015);
    EXPECT_EQ(alone.waiting, 0s);

    scenario.validator.false_alarms = 0;
    const selector::RunTotals pairs = run(scenario, {.duration = 50h, .gpus = 16}, 1);
    // The longer of two reruns of 0, 20, 40 or 60 minutes: 20 × (3 − 0.64² − 0.8² − 0.96²) minutes.
    EXPECT_NEAR(24 * 60 * selector::in_days(pairs.waiting) / static_cast<double>(pairs.node_starts),
                20.58 - 12, 0.6);
}

TEST(Simulator, NightsSpendTheirBudgetOnNodesThatComeFree) {
    Scenario scenario = unfailing();
    scenario.duration = days{10};
    scenario.selector.settings = {.threshold = 0.9, .budget = 20h, .max_age = days{1000}, .overhead = 0s};
    const selector::FaultSource faults(scenario, 1);
    const auto model = selector::make_risk_model({});
    const auto hours = [&](const TraceJob& job) {
        const auto policy =
            selector_policy(scenario, scenario.selector.settings, *model, faults.pasts(), faults.start());
        return 24 * selector::in_days(
                        simulate(scenario, selector::JobQueue(scenario, {&job, 1}, 1), faults, *policy)
                            .validating);
    };
    EXPECT_NEAR(hours({.duration = 5h}), 10 * 20, 4);
    EXPECT_NEAR(hours({.duration = days{20}}), 0, 1);
}

TEST(Simulator, ARepairedNodeKeepsItsNextJobWaitingUnlessItIsCheckedOnReturn) {
    Scenario scenario = memoryless();
    scenario.duration = days{20};
    scenario.validation.findable = 0;
    scenario.selector.settings = {.threshold = 0.9, .max_age = days{1000}, .overhead = 0s};
    const selector::FaultSource faults(scenario, 1);
    const auto model = selector::make_risk_model({});
    const TraceJob job{.duration = 5h, .gpus = 16};
    for (const bool on_return : {false, true}) {
        scenario.selector.checks_on_return = on_return;
        const selector::RunTotals totals = simulate(
            scenario, selector::JobQueue(scenario, {&job, 1}, 1), faults,
            *selector_policy(scenario, scenario.selector.settings, *model, faults.pasts(), faults.start()));
        EXPECT_GT(totals.validating, 300h);
        EXPECT_EQ(totals.waiting > 0s, !on_return);
    }
}

TEST(Simulator, ConservesNodeHoursUnderEveryPolicy) {
    for (const char* name : {"paper", "cautious"}) {
        Scenario scenario = formats::load_scenario(shipped(name));
        scenario.cluster.nodes = 70;
        scenario.cluster.spares = 2;
        scenario.duration = days{12};
        scenario.incidents = {days{10}, 100h, 0.6, 100h};
        scenario.validation.benchmarks.resize(4);
        scenario.slow.every = days{20};
        scenario.selector.settings.budget = 2h;
        const std::vector<TraceJob> jobs = selector::synthetic_jobs(scenario.jobs);
        const selector::FaultSource faults(scenario, 5);
        const auto model = selector::make_risk_model({});
        for (const auto& policy :
             {selector::random_policy(scenario, 0, 1), selector::random_policy(scenario, 0.5, 1),
              selector::random_policy(scenario, 1, 1), selector::periodic_policy(scenario, faults.start()),
              selector_policy(scenario, scenario.selector.settings, *model, faults.pasts(),
                              faults.start())}) {
            const selector::RunTotals run =
                simulate(scenario, selector::JobQueue(scenario, jobs, 5), faults, *policy);
            EXPECT_EQ(run.useful + run.lost + run.slowed + run.validating + run.waiting + run.out + run.idle,
                      70 * scenario.duration);
            EXPECT_GT(run.incidents + run.preempted, 30U);
        }
    }
}

TEST(Simulator, ReplaysEachIncidentOnce) {
    Scenario scenario = memoryless();
    scenario.cluster = {.nodes = 20, .repair = 2h, .swap_after_validation = 2h, .swap_after_incident = 2h};
    scenario.incidents.history = 10h;
    scenario.duration = 200h;
    // The first is history, and the one at 51 comes while the node is out.
    const selector::EventHistory past =
        selector::fleet_past(log_of({5, 50, 51, 120}), parse_time("2026-02-01"));
    const selector::FaultSource faults(scenario, 1, past);
    const TraceJob job{.duration = 500h};
    const auto totals = [&](double validated) {
        return simulate(scenario, selector::JobQueue(scenario, {&job, 1}, 1), faults,
                        *selector::random_policy(scenario, validated, 1));
    };
    EXPECT_EQ(totals(0).incidents, 2U);
    EXPECT_EQ(totals(0).out, 4h);
    EXPECT_EQ(totals(1).incidents, 0U);
    EXPECT_EQ(totals(1).preempted, 3U);
    EXPECT_EQ(faults.pasts()[0].incidents, 1U);
}

TEST(Simulator, TheSelectorActsAlikeWhateverIsStillToCome) {
    Scenario scenario = memoryless();
    scenario.incidents.history = 100h;
    scenario.duration = 100h;
    scenario.validation.lead = 5h;
    scenario.selector.model = RiskModelKind::count;
    scenario.selector.settings.threshold = 0.002;
    const TraceJob job{.duration = 10h};
    const auto selector = [&](const std::vector<int>& hours) {
        const IncidentLog log = log_of(hours);
        const PolicyOutcome outcome = selector::compare_policies(scenario, {&job, 1}, &log).policies[4];
        return std::pair(outcome.validation_hours.mean, outcome.user_gpu_hours.mean);
    };
    EXPECT_GT(selector({20, 70, 150, 300}).first, 0);
    EXPECT_EQ(selector({20, 70, 150, 300}), selector({20, 70, 150, 206, 210, 220, 230, 240, 250, 300}));
}

TEST(Comparison, GivesRandomChoiceTheSelectorsCostAndTradesTimeForIncidents) {
    Scenario scenario = memoryless();
    scenario.cluster.nodes = 40;
    scenario.duration = days{40};
    scenario.seeds = 3;
    scenario.incidents = {days{100}, 1000h, 1, 1000h};
    scenario.selector.thresholds = {0.001, 0.03, 0.9};
    scenario.selector.settings.threshold = 0.03;
    const std::vector<TraceJob> jobs{{.duration = 5h}, {.duration = 5h}, {.duration = 100h}};
    const PolicyComparison result = selector::compare_policies(scenario, jobs);
    const PolicyOutcome& at_random = result.policies[3];
    const PolicyOutcome& selector = result.policies[4];
    EXPECT_NEAR(at_random.validation_hours.mean / selector.validation_hours.mean, 1, 0.12);
    EXPECT_LT(selector.incidents.mean, at_random.incidents.mean / 2);
    EXPECT_GT(result.trade_off[0].validation_hours.low, result.trade_off[1].validation_hours.high);
    EXPECT_LT(result.trade_off[1].incidents.high, result.trade_off[2].incidents.low);
    EXPECT_NEAR(result.ratios[2].ours.mean,
                1 - selector.validation_hours.mean / result.policies[1].validation_hours.mean, 1e-9);
    EXPECT_TRUE(std::isinf(result.policies[5].hours_between_incidents.mean));
    EXPECT_EQ(comparison_to_json(parse_comparison(comparison_to_json(result))),
              comparison_to_json(selector::compare_policies(scenario, jobs)));
}

/// Each node turns slow once in 60 days, and then its job takes half as long again.
Scenario often_slow() {
    Scenario scenario = unfailing();
    scenario.cluster.nodes = 48;
    scenario.duration = days{15};
    scenario.seeds = 4;
    scenario.validation.benchmarks = {{"a", 0.9, 5min}, {"b", 0.1, 25min}};
    scenario.slow = {days{60}, {0.5}};
    scenario.selector = {.settings = {.threshold = 1e-9, .slow_every = days{60}, .slowdown = 0.5},
                         .model = RiskModelKind::constant,
                         .knows_coverage = true,
                         .prior_weight = 10};
    return scenario;
}

const std::vector<TraceJob> mixed_jobs{
    {.duration = 30h, .gpus = 128}, {.duration = 20h, .gpus = 32}, {.duration = 9h}};

TEST(Comparison, GivesTheBaselinesTheSelectorsTimeAndPairsTheDifferences) {
    Scenario scenario = often_slow();
    scenario.validation.benchmarks.resize(1);
    scenario.selector.settings.threshold = 0.05;  // which only the largest jobs are over
    const PolicyComparison result = selector::compare_policies(scenario, mixed_jobs);
    const PolicyOutcome& selector = result.policies[4];
    for (const PolicyOutcome& baseline : {result.policies[6], result.policies[7]}) {
        EXPECT_NEAR(baseline.validation_hours.mean / selector.validation_hours.mean, 1, 0.1) << baseline.rule;
        EXPECT_GT(baseline.gain.low, 0) << baseline.rule;
        const auto paired = std::ranges::find(result.advantages, baseline.policy, &Advantage::over);
        EXPECT_NEAR(paired->goodput.mean, selector.goodput.mean - baseline.goodput.mean, 1e-12);
    }
    EXPECT_NEAR(selector.gain_share.mean, selector.gain.mean / result.policies[1].gain.mean, 1e-12);
    // Its model is the constant one already.
    EXPECT_EQ(result.advantages.back().over, "equal-risk");
    EXPECT_EQ(result.advantages.back().goodput.high, 0);
}

TEST(Comparison, HasNoShareOfAGainThatIsALoss) {
    Scenario scenario = often_slow();
    scenario.slow = {};
    const PolicyComparison result = selector::compare_policies(scenario, mixed_jobs);
    EXPECT_LT(result.policies[1].gain.high, 0);
    EXPECT_TRUE(std::isnan(result.policies[4].gain_share.mean));
}

TEST(Comparison, OfTheLastReleaseIsStillRead) {
    const PolicyComparison old = parse_comparison(
        platform::read_file(testing::source_folder() / "tests/fuzz/inputs/stored-json/seed-simulation"));
    EXPECT_GT(old.policies.at(0).utilisation.mean, 0);
    EXPECT_TRUE(std::isnan(old.policies[0].goodput.mean));
}

TEST(Recommendation, IsConfirmedOnOtherSeedsThanChoseIt) {
    Scenario scenario = often_slow();
    const Recommendation advice = selector::recommend(scenario, mixed_jobs);
    EXPECT_THAT(advice.config, HasSubstr("slowdown: 0.5"));
    EXPECT_LE(advice.gain_if_none_slow.high, 0);
    scenario.first_seed = 5;
    scenario.selector.settings.threshold = advice.confirmed.threshold;
    scenario.selector.settings.budget = std::chrono::round<Duration>(1h * advice.confirmed.budget_node_hours);
    EXPECT_EQ(advice.confirmed.gain.mean,
              selector::compare_policies(scenario, mixed_jobs).policies[4].gain.mean);
    for (const Candidate& searched : advice.searched)
        EXPECT_NE(searched.gain.mean, advice.confirmed.gain.mean);
}

TEST(Comparison, NightsFindANodeThatKeepsFailingWhereRandomChoiceFindsATenth) {
    Scenario scenario = memoryless();
    scenario.incidents.history = days{50};
    scenario.duration = days{1};
    scenario.seeds = 4;
    scenario.selector = {
        .settings = {.max_age = days{100}}, .model = RiskModelKind::count, .night_share = 0.1};
    std::vector<int> hours;
    for (int day = 0; day < 250; day += 2) hours.push_back(24 * day + 12);
    const IncidentLog log = log_of(hours);
    const TraceJob job{.duration = 10h};
    const NightReplay replay = selector::compare_policies(scenario, {&job, 1}, &log).replay;
    EXPECT_EQ(replay.incidents, 100U);
    EXPECT_NEAR(replay.spent, 0.1, 0.001);
    EXPECT_GT(replay.selector.mean, 80);
    EXPECT_NEAR(replay.random.mean, 10, 4.5);
}

TEST(Estimate, HasStudentsInterval) {
    // t is 2.7764451052 for 4 degrees of freedom and 2.093 for 19.
    EXPECT_NEAR(selector::estimate_mean(std::vector{11.0, 12.0, 13.0, 14.0, 15.0}).high,
                13 + 2.7764451052 * std::sqrt(2.5 / 5), 1e-9);
    std::vector<double> twenty(20, 9);
    std::fill_n(twenty.begin(), 10, 11);
    EXPECT_NEAR(selector::estimate_mean(twenty).low, 10 - 2.093 / std::sqrt(19), 1e-3);
    EXPECT_TRUE(std::isnan(selector::estimate_mean(std::vector{1.0}).high));
    EXPECT_NEAR(selector::estimate_ratio(std::vector{2.0, 20.0}, std::vector{1.0, 10.0}).high, 2, 1e-12);
}

TEST(Estimate, OfAShareIsFiellersOrUndefined) {
    const std::vector part{1.0, 4.0, 2.0, 5.0, 3.0};
    const std::vector whole{4.0, 9.0, 7.0, 6.0, 5.0};
    const Estimate share = selector::estimate_share(part, whole);
    // At either end, part − share × whole is just told from 0.
    const auto rest = [&](double r) {
        std::vector<double> values = part;
        for (std::size_t i = 0; i < values.size(); ++i) values[i] -= r * whole[i];
        return selector::estimate_difference(values);
    };
    EXPECT_NEAR(rest(share.low).low, 0, 1e-9);
    EXPECT_NEAR(rest(share.high).high, 0, 1e-9);
    EXPECT_TRUE(std::isnan(selector::estimate_share(part, std::vector{-4.0, 9.0, 1.0, -2.0, 3.0}).mean));
    EXPECT_TRUE(std::isnan(selector::estimate_share(part, std::vector(5, -1.0)).mean));
}

TEST(Scenario, OfTheLastReleaseHasNoSlowNodesAndNoFalseAlarms) {
    const Scenario old = formats::load_scenario(testing::source_folder() /
                                                "tests/fuzz/inputs/settings/seed-released-scenario");
    EXPECT_TRUE(old.slow.sizes.empty());
    EXPECT_EQ(old.validator.reruns, 0);
    EXPECT_EQ(old.selector.settings.slowdown, 0);
}

TEST(JobTrace, IsReadAsSpreadsheetsSaveIt) {
    EXPECT_THAT(
        formats::read_job_trace(
            "Our jobs\r\n\r\nid;Num GPU;Duration;submission_time\r\na;8;1,5;20\r\nb;0;9;1\r\nc;1;60;10\r\n",
            "f"),
        ElementsAre(TraceJob{10s, 60s, 1}, TraceJob{20s, 1500ms, 8}));
}

TEST(JobTrace, NamesWhatIsWrong) {
    const auto error = [](const std::string& text) {
        return testing::error_of([&] { static_cast<void>(formats::read_job_trace(text, "jobs.csv")); });
    };
    const std::string header = "submission_time,duration,num_gpu\n";
    EXPECT_THAT(error("a,b\n1,2\n"), HasSubstr("needs the columns submission_time"));
    EXPECT_THAT(error(header), HasSubstr("has no job"));
    EXPECT_THAT(error(header + "1,2,3\n1,-2,3\n"), HasSubstr("jobs.csv:3: duration is '-2'"));
    EXPECT_THAT(error(header + "1,2\n"), HasSubstr("jobs.csv:2: it has no num_gpu"));
}

TEST(Scenario, MustStateEveryAssumptionWithinBounds) {
    const testing::Scratch files;
    const auto error = [&](const std::string& from, const std::string& to) {
        std::string text = platform::read_file(shipped("cautious"));
        const std::string path = files.write("ours.yaml", text.replace(text.find(from), from.size(), to));
        return testing::error_of([&] { static_cast<void>(formats::load_scenario(path)); });
    };
    EXPECT_THAT(error("findable: 0.4", "findable: 40"), HasSubstr("expected a number from 0 to 1"));
    EXPECT_THAT(error("restart: 15m", ""), HasSubstr("restart"));
    EXPECT_THAT(error("spares:", "spare:"), HasSubstr("did you mean 'spares'"));
    EXPECT_THAT(error("false_alarms: 0.003", "false_alarms: 0.3"), HasSubstr("from 0 to 0.094"));
    EXPECT_THAT(error("{1: 44,", "{slow: 44,"), HasSubstr("no slowdown in percent"));
    EXPECT_THAT(error("slow_every: 240d", ""), HasSubstr("slow_every"));
    EXPECT_THAT(error("model: auto", "model: oracle"), HasSubstr("ours.yaml:"));
}

}  // namespace
}  // namespace fleetvet
