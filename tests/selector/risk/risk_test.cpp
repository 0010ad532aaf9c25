// From an incident log to risks: what is known when, how the models are blended, and how it is scored.

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "core/base/random.hpp"
#include "selector/risk/backtest.hpp"
#include "selector/risk/blend_weights.hpp"
#include "selector/risk/health_signals.hpp"
#include "selector/risk/model_selection.hpp"
#include "selector/risk/risk_reasons.hpp"
#include "tests/support/scratch.hpp"
#include "tests/synthetic/incidents.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = RiskModelKind;

constexpr std::chrono::hours day{24};

Incident incident(const std::string& node, double start, double end, const std::string& category = "") {
    return {node, on_day(start), std::isinf(end) ? still_open : on_day(end), category};
}

IncidentLog log_of(std::size_t nodes, std::vector<Incident> incidents) {
    IncidentLog log = synthetic_incidents({.nodes = nodes, .days = 0}, 1);
    log.incidents = std::move(incidents);
    return log;
}

TEST(FleetPast, MakesOneOutageOfThoseThatOverlapTouchOrRepeat) {
    EXPECT_THAT(selector::merge_incidents({incident("a", 4, 5), incident("a", 1, 3, "GPU"),
                                           incident("a", 2, 4), incident("a", 7, 7), incident("a", 7, 7),
                                           incident("b", 2, INFINITY), incident("b", 8, 9)}),
                ElementsAre(incident("a", 1, 5, "GPU"), incident("a", 7, 7), incident("b", 2, INFINITY)));
}

TEST(FleetPast, CountsOnlyTimeInServiceAndGivesTheUnfailedTheirs) {
    const IncidentLog log = log_of(3, {incident("n0", 2, 5), incident("n0", 6, 6), incident("n1", 8, 30)});
    const RiskFit fit = fit_risk_model(Kind::constant, selector::fleet_past(log, on_day(10)));
    EXPECT_EQ(fit.incidents, 3);
    EXPECT_DOUBLE_EQ(fit.node_days, 7 + 8 + 10);
    EXPECT_DOUBLE_EQ(fit.rate, (3 + 2) / (25 + 400.0));

    const auto pasts = selector::node_pasts(log, on_day(10));
    EXPECT_EQ(pasts.at("n0").incidents, 2);
    EXPECT_EQ(pasts.at("n0").changed, on_day(6));
    EXPECT_DOUBLE_EQ(pasts.at("n0").last_up_days, 1);
    EXPECT_TRUE(pasts.at("n1").down);
    EXPECT_DOUBLE_EQ(pasts.at("n2").days_served(on_day(10)), 10);
}

TEST(FleetPast, AnIncidentBeforeTheWatchIsOnlyHistory) {
    const IncidentLog log = log_of(1, {incident("n0", -5, 2)});
    const RiskFit fit = fit_risk_model(Kind::constant, selector::fleet_past(log, on_day(10)));
    EXPECT_EQ(fit.incidents, 0);
    EXPECT_DOUBLE_EQ(fit.node_days, 8);
    EXPECT_EQ(selector::node_pasts(log, on_day(10)).at("n0").incidents, 1);
}

TEST(FleetPast, ALogThatStopsIsNotTakenForCalm) {
    const IncidentLog log = synthetic_incidents({.nodes = 200, .days = 100, .rate = 0.01}, 1);
    const selector::EventHistory stale = selector::fleet_past(log, on_day(700));
    EXPECT_NEAR(fit_risk_model(Kind::constant, stale).rate, 0.01, 0.002);
    EXPECT_THAT(log_warnings(stale), ElementsAre(HasSubstr("silent from 2025-04")));
    const IncidentLog sparse = log_of(10, {incident("n0", 10, 11), incident("n1", 100, 101)});
    EXPECT_THAT(selector::fleet_past(sparse, on_day(300)).silences, IsEmpty());
}

TEST(Risk, NothingAfterItsTimeReachesAFitOrAPrediction) {
    const Time cut = on_day(60);
    IncidentLog whole =
        synthetic_incidents({.nodes = 50, .days = 120, .rate = 0.03, .relapse = 0.3, .repair_days = 4}, 2);
    Random random(1);
    for (auto& [node, watch] : whole.nodes) {
        for (int sign = 1; sign < 6; ++sign)
            watch.signs.push_back({on_day(sign * 22), -random.exponential(2)});
    }
    IncidentLog known = whole;
    std::erase_if(known.incidents, [&](const Incident& one) { return one.start > cut; });
    for (Incident& one : known.incidents) one.end = one.end > cut ? still_open : one.end;
    for (auto& [node, watch] : known.nodes) watch.signs.resize(2);
    ASSERT_GT(std::ranges::count(known.incidents, still_open, &Incident::end), 1);
    whole.nodes["named-by-a-later-incident"] = {log_start, Time::max()};
    whole.incidents.push_back(incident("named-by-a-later-incident", 70, 71));

    EXPECT_EQ(selector::fit_risk(whole, cut), selector::fit_risk(known, cut));
    for (const Kind kind : risk_model_kinds) {
        const RiskFit fit = fit_risk_model(kind, selector::fleet_past(whole, cut));
        EXPECT_EQ(fit, fit_risk_model(kind, selector::fleet_past(known, cut)));
        const auto model = selector::make_risk_model(fit);
        const auto pasts = selector::node_pasts(whole, cut);
        for (const auto& [node, past] : selector::node_pasts(known, cut))
            EXPECT_EQ(model->probability(past, cut, day), model->probability(pasts.at(node), cut, day));
    }
    EXPECT_THAT(
        error_of([&] { static_cast<void>(selector::fleet_risk(whole, {.until = cut}, on_day(59), day)); }),
        HasSubstr("cannot be used"));
}

TEST(Risk, EveryModelGivesRisingProbabilitiesAndSurvivesJson) {
    const IncidentLog log = synthetic_incidents({.nodes = 60, .days = 100, .rate = 0.02, .relapse = 0.3}, 3);
    const Time at = on_day(100);
    for (const Kind kind : risk_model_kinds) {
        for (const IncidentLog& data : {log, IncidentLog{}, log_of(1, {incident("n0", 0, 0)})}) {
            const RiskFit fit = fit_risk_model(kind, selector::fleet_past(data, at));
            EXPECT_EQ(parse_risk_fit(to_json(fit)), fit);
            const auto model = selector::make_risk_model(fit);
            for (const auto& [node, past] : selector::node_pasts(log, at)) {
                EXPECT_EQ(model->probability(past, at, {}), 0);
                EXPECT_GT(model->probability(past, at, day), 0);
                EXPECT_LT(model->probability(past, at, day), model->probability(past, at, 7 * day));
                EXPECT_LE(model->probability(past, at, 36500 * day), 1);
            }
        }
    }
}

TEST(Risk, TheSeedDecidesTheNetwork) {
    const selector::EventHistory fleet =
        selector::fleet_past(synthetic_incidents({.nodes = 60, .rate = 0.02, .frailty = 1}, 4), on_day(150));
    EXPECT_EQ(fit_risk_model(Kind::cox_time, fleet, 7), fit_risk_model(Kind::cox_time, fleet, 7));
    EXPECT_NE(fit_risk_model(Kind::cox_time, fleet, 7).weights,
              fit_risk_model(Kind::cox_time, fleet, 8).weights);
}

TEST(Risk, RefusesAFitThatIsNotWhole) {
    for (const RiskFit& fit : {RiskFit{.kind = Kind::cox}, RiskFit{.rate = -1}, RiskFit{.kind = Kind::blend},
                               RiskFit{.kind = Kind::recent_count}})
        EXPECT_THAT(error_of([&] { static_cast<void>(selector::make_risk_model(fit)); }),
                    HasSubstr("risk fit"));
    EXPECT_THAT(error_of([] { static_cast<void>(parse_risk_fit("{\"model\":3}")); }), HasSubstr("risk fit"));
}

TEST(Risk, WithLittleHistoryItIsTheStatedPrior) {
    const RiskFit fit = selector::fit_risk({}, log_start);
    EXPECT_THAT(selector::describe(fit), AllOf(HasSubstr("prior"), HasSubstr("200 days")));
    // An exponential rate with a mean of 1/200 a day gives 1 / 201 for the first day.
    EXPECT_NEAR(
        selector::make_risk_model(fit)->probability(selector::NodeFeatures::fresh(log_start), log_start, day),
        1 / 201.0, 1e-12);

    IncidentLog log = log_of(50, {incident("n7", 3, 4)});
    EXPECT_EQ(selector::fleet_risk(log, selector::fit_risk(log, on_day(100)), on_day(100), day).nodes[0].node,
              "n7");
    EXPECT_LT(selector::fit_risk(log, on_day(100)).rate, prior_incidents_per_day);
    log.has_site_log = false;
    EXPECT_EQ(selector::fit_risk(log, on_day(100)).rate, prior_incidents_per_day);
}

double blend_share(const RiskFit& fit, Kind kind) {
    const auto member = std::ranges::find(fit.members, kind, &RiskFit::kind);
    return member == fit.members.end() ? 0 : member->share;
}

TEST(Blend, KeepsUpWithTheBestSimpleRuleWhicheverThatIs) {
    std::set<std::string_view> winners;
    for (const IncidentProcess& process :
         {IncidentProcess{.nodes = 150, .rate = 0.03, .frailty = 1, .repair_days = 0.2},
          IncidentProcess{.nodes = 150, .rate = 0.02, .relapse = 0.5, .repair_days = 0.2}}) {
        const selector::Backtest test =
            selector::backtest(synthetic_incidents(process, 1), on_day(60), on_day(120), day);
        const auto best = std::ranges::max(test.rules, {}, [](const auto& rule) { return rule.score.auc; });
        winners.insert(best.name);
        ASSERT_EQ(test.models.back().kind, Kind::blend);
        const selector::ForecastScore& blend = test.models.back().score;
        EXPECT_GE(blend.auc, *best.score.auc - 0.01);
        EXPECT_NEAR(blend.total.predicted / static_cast<double>(blend.total.observed), 1, 0.25);
    }
    EXPECT_EQ(winners.size(), 2);
}

TEST(Blend, LeavesTheSimpleRulesWhereNodesWearOutAndIsItsMembersMean) {
    const IncidentLog log = synthetic_incidents({.nodes = 80, .days = 100, .rate = 0.05, .weibull = 3}, 1);
    const Time at = on_day(100);
    const RiskFit fit = selector::fit_risk(log, at);
    EXPECT_LT(blend_share(fit, Kind::recent_count), 0.5);
    EXPECT_EQ(parse_risk_fit(to_json(fit)), fit);

    selector::NodeFeatures past = selector::node_pasts(log, at).at("n0");
    double mean = 0;
    double shares = 0;
    for (const RiskFit& member : fit.members) {
        mean += member.share * selector::make_risk_model(member)->cumulative_hazard(past, at, day);
        shares += member.share;
    }
    EXPECT_NEAR(shares, 1, 1e-12);
    past.hazard_ratio = 3;
    EXPECT_NEAR(selector::make_risk_model(fit)->cumulative_hazard(past, at, day), 3 * mean, 1e-12);
}

TEST(Blend, IsNotSwayedByOneRackThatWentDown) {
    const auto weight_of_cox = [](std::size_t days_of_failures) {
        constexpr auto cox = static_cast<std::size_t>(Kind::cox);
        selector::BacktestFold fold{.survivals = {{1, 1, 1, 1, 1, 1}}};
        for (std::size_t i = 0; i < 130; ++i) fold.failures.push_back({{1, 1, 1, 1, 1, 1}, i % 100});
        for (std::size_t i = 0; i < 30; ++i) {
            fold.failures.push_back({{1, 1, 1, 1, 1, 1}, i % days_of_failures});
            fold.failures.back().hazards[cox] = 2;
        }
        return selector::blend_weights(std::span(&fold, 1))[cox];
    };
    EXPECT_GT(weight_of_cox(30), 0.2);
    EXPECT_LT(weight_of_cox(1), 0.2);
}

TEST(RecentCount, HasTheHazardThatItsTermsAddUpTo) {
    const RiskFit fit{
        .kind = Kind::recent_count, .rate = 0.01, .weights = {0.01, 0.5, 1, 1, 1, 1e-9, 1e-9, 0.02}};
    selector::NodeFeatures past = selector::NodeFeatures::fresh(log_start);
    for (const double start : {9.0, 73.0}) {
        past.fail(on_day(start));
        past.repair(on_day(start + 1));
    }
    // 64 and 128 days after its repairs, and after 136 in service, which the prior lengthens by 50.
    const double faded = std::exp(-1) + std::exp(-2);
    EXPECT_NEAR(selector::make_risk_model(fit)->cumulative_hazard(past, on_day(138), 64 * day),
                0.01 * 64 + 0.5 * 2 * std::log(250.0 / 186) + 0.02 * faded * 64 * (1 - std::exp(-1)), 1e-8);
}

TEST(Risk, AFitOfAnEarlierReleaseStillLoads) {
    const RiskFit fit = parse_risk_fit(
        R"({"categories":[],"hazards":[],"incidents":30,"model":"count","node_days":3000.0,"nodes":10,"prior":false,)"
        R"("rate":0.01,"seed":1,"shape":1.0,"trials":[{"gain":2.5,"model":"count"}],"until":"2025-01-01T00:00:00Z",)"
        R"("uses_signs":false,"weights":[]})");
    EXPECT_THAT(fit.trials, ElementsAre(ModelTrial{Kind::count, 2.5}));
    EXPECT_NEAR(
        selector::make_risk_model(fit)->probability(selector::NodeFeatures::fresh(log_start), log_start, day),
        1 / 101.0, 1e-12);
}

TEST(Risk, LearnsThatABadMarginComesBeforeAnIncidentAndSaysSo) {
    IncidentLog log = synthetic_incidents({.nodes = 100, .days = 60, .rate = 0.02}, 5);
    for (const Incident& one : selector::merge_incidents(log.incidents)) {
        std::vector<HealthSignal>& signs = log.nodes[one.node].signs;
        if (!signs.empty() && signs.back().time > one.start - 3 * day) continue;
        signs.insert(signs.end(), {{one.start - 3 * day, -8, 0, "gpu3 gemm"}, {one.end}});
    }
    const RiskFit fit = selector::fit_risk(log, on_day(60));
    EXPECT_GT(blend_share(fit, Kind::cox) + blend_share(fit, Kind::cox_time), 0.2);
    log.nodes["sick"] = {log_start, log_start, {{on_day(70), -8, 0, "gpu3 gemm"}}};
    const selector::NodeRisk riskiest = selector::fleet_risk(log, fit, on_day(70), day).nodes[0];
    EXPECT_EQ(riskiest.node, "sick");
    EXPECT_THAT(riskiest.reasons[0].text, HasSubstr("gpu3 gemm is 8.0 standard deviations worse"));
    EXPECT_GT(riskiest.reasons[0].factor, 5);
}

TEST(Risk, ReasonsMultiplyToTheNodesHazard) {
    const IncidentLog log = synthetic_incidents({.nodes = 100, .rate = 0.01, .relapse = 0.5}, 6);
    const Time at = on_day(100);
    const auto model = selector::make_risk_model(fit_risk_model(Kind::cox, selector::fleet_past(log, at)));
    selector::NodeFeatures past = selector::NodeFeatures::fresh(log_start);
    past.fail(on_day(98), "GPU");
    past.repair(on_day(99.75));
    const selector::NodeRisk risk = explain_risk(*model, "n", past, at, day);
    EXPECT_THAT(describe(risk.reasons),
                AllOf(HasSubstr("repaired 6 h ago (GPU): ×"), HasSubstr("1 incident in 98")));
    EXPECT_NEAR(risk.reasons[0].factor * risk.reasons[1].factor,
                model->cumulative_hazard(past, at, day) /
                    model->cumulative_hazard(selector::NodeFeatures::fresh(log_start), at, day),
                1e-9);
}

TEST(Risk, AFewSecondsOfServiceAreNoRecord) {
    const IncidentLog log = synthetic_incidents({.nodes = 100, .rate = 0.01}, 6);
    const Time at = on_day(100);
    const auto model = selector::make_risk_model(fit_risk_model(Kind::count, selector::fleet_past(log, at)));
    selector::NodeFeatures past = selector::NodeFeatures::fresh(at - std::chrono::seconds{8});
    EXPECT_EQ(explain_risk(*model, "n", past, at, day).reasons.at(0).text, "no history yet");
    past.fail(at - std::chrono::seconds{4}, "");
    EXPECT_THAT(describe(explain_risk(*model, "n", past, at, day).reasons),
                HasSubstr("down for under an hour"));
}

TEST(Risk, EveryNodesReasonsLeadFromOneCleanRecordAndCountOnlyWhatTheModelDoes) {
    IncidentLog log = synthetic_incidents({.nodes = 60, .days = 100, .rate = 0.02, .frailty = 1}, 7);
    log.nodes["once"] = log.nodes["often"] = {log_start, log_start};
    log.nodes["new"] = {on_day(90), on_day(90)};
    log.incidents.push_back(incident("once", 70, 70.1));
    for (int i = 0; i < 14; ++i) log.incidents.push_back(incident("often", 70 - 5 * i, 70.1 - 5 * i));
    const Time at = on_day(100);
    const auto reasons = [&](const RiskFit& fit) {
        const selector::FleetRisk risk = selector::fleet_risk(log, fit, at, day, {{"n1", {"hot", 3}}});
        std::map<std::string, selector::RiskReason> on_record;
        for (const selector::NodeRisk& node : risk.nodes) {
            double hazard = -std::log1p(-risk.clean_probability);
            for (const selector::RiskReason& reason : node.reasons) {
                hazard *= reason.factor;
                if (!reason.text.starts_with("repaired")) on_record[node.node] = reason;
            }
            EXPECT_NEAR(-std::expm1(-hazard), node.probability, 1e-12) << node.node;
        }
        return on_record;
    };
    for (const RiskFit& fit :
         {selector::fit_risk(log, at), fit_risk_model(Kind::count, selector::fleet_past(log, at))}) {
        const auto on_record = reasons(fit);
        EXPECT_THAT(on_record.at("often").text, HasSubstr("14 incidents"));
        EXPECT_GT(on_record.at("often").factor, 3 * on_record.at("once").factor);
    }
    EXPECT_EQ(reasons(fit_risk_model(Kind::since_repair, selector::fleet_past(log, at))).at("often").text,
              "has failed before");
}

TEST(Signs, HoldANodeAgainstWhatItsPeersHadShownByThen) {
    selector::HealthSignalExtractor reader;
    IncidentLog log;
    const auto night = [&](double when, double fleet, double of_n0, double errors) {
        std::vector<Record> records;
        for (int node = 0; node < 9; ++node) {
            const std::string name = 'n' + std::to_string(node);
            records.push_back({name,
                               on_day(when),
                               "gemm",
                               "time",
                               "gpu0",
                               "s",
                               Better::lower,
                               {node == 0 ? of_n0 : fleet}});
            records.push_back({name,
                               on_day(when),
                               "health",
                               "ecc",
                               "gpu0",
                               "count",
                               Better::lower,
                               {node == 1 ? errors : 2}});
        }
        for (const Snapshot& snapshot : to_snapshots(records)) reader.add(snapshot);
        reader.settle(on_day(when), log);
    };
    night(1, 100, 100, 2);
    night(2, 100, 100 * std::exp(0.05), 7);
    night(3, 200, 200, 2);  // a change of the whole fleet marks no node
    const std::vector<HealthSignal>& slow = log.nodes["n0"].signs;
    ASSERT_EQ(slow.size(), 3);
    EXPECT_NEAR(slow[1].margin, -10, 1e-3);  // 5% in units of the least spread, 0.5%
    EXPECT_EQ(slow[1].worst, "gpu0 gemm time");
    EXPECT_EQ(slow[2].margin, 0);
    EXPECT_EQ(log.nodes["n1"].signs.at(1).errors, 5);
    EXPECT_THAT(log.nodes["n2"].signs, ElementsAre(HealthSignal{on_day(1)}));
}

TEST(Backtest, ScoresAsArithmeticDoes) {
    const selector::ForecastScore score = selector::score_forecasts({{0.1, false, log_start, Time::max()},
                                                                     {0.4, false, log_start, on_day(5)},
                                                                     {0.4, true, log_start, on_day(0.5)},
                                                                     {0.8, true, log_start, on_day(0.7)}});
    EXPECT_DOUBLE_EQ(*score.auc, 3.5 / 4);
    EXPECT_DOUBLE_EQ(*score.concordance, (0 + 0.5 + 1 + 1 + 1 + 1) / 6);
    EXPECT_DOUBLE_EQ(score.brier, (0.01 + 0.16 + 0.36 + 0.04) / 4);
    EXPECT_NEAR(*score.riskiest_tenth, 0.4 / 2, 1e-12);
    EXPECT_DOUBLE_EQ(score.total.predicted, 1.7);
    ASSERT_EQ(score.calibration.size(), 2);
    EXPECT_EQ(score.calibration[0].forecasts, 3);
    EXPECT_FALSE(selector::score_forecasts({{0.1, false}}).auc);
}

TEST(Backtest, AsksOnlyOfNodesInServiceAndGivesAConstantNoCredit) {
    const IncidentLog log = log_of(2, {incident("n0", 11.5, 14.5), incident("n1", 17.2, 17.2)});
    const selector::ForecastScore constant =
        selector::backtest(log, on_day(10), on_day(20), day).models[0].score;
    EXPECT_EQ(constant.total.forecasts, 2 * 10 - 3);
    EXPECT_EQ(constant.total.observed, 2);
    EXPECT_EQ(constant.auc, 0.5);
    EXPECT_NEAR(*constant.riskiest_tenth, 0.1, 1e-12);
    EXPECT_THAT(error_of([&] { static_cast<void>(selector::backtest(log, on_day(20), on_day(20), day)); }),
                HasSubstr("nothing to score"));
}

}  // namespace
}  // namespace fleetvet::testing
