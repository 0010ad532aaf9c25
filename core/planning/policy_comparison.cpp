#include "core/planning/policy_comparison.hpp"

#include <limits>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"

namespace fleetvet::inline core {

void to_json(nlohmann::json& json, const Estimate& estimate) {
    json = {{"mean", estimate.mean}, {"low", estimate.low}, {"high", estimate.high}};
}

void from_json(const nlohmann::json& json, Estimate& estimate) {
    const auto number = [&](const char* key) {
        return json.at(key).is_null() ? std::numeric_limits<double>::infinity() : json.at(key).get<double>();
    };
    estimate = {number("mean"), number("low"), number("high")};
}

// With defaults, so that the stored result of an earlier release can be read.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PolicyOutcome, policy, threshold, incidents, preempted,
                                                hours_between_incidents, utilisation, validation_hours,
                                                user_gpu_hours, goodput, slowed, slow_found, false_alarms,
                                                gain, gain_share, time_share, protection, rule)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(NightReplay, nights, incidents, share, spent, selector,
                                                random, node_days, advantage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Advantage, over, goodput, incidents, validation_hours)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HeadlineRatio, name, ours, paper, is_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PolicyComparison, scenario, time, sources, nodes, days, seeds, policies,
                                   trade_off, ratios, replay, advantages)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, threshold, budget_node_hours, gain, validation_hours)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recommendation, scenario, time, sources, nodes, days, seeds, searched,
                                   confirmed, goodput_without, gain_if_none_slow, config)

std::string comparison_to_json(const PolicyComparison& comparison) {
    nlohmann::json json = comparison;
    json["caveat"] = paper_caveat;
    return dump_json(json);
}

PolicyComparison parse_comparison(std::string_view json) {
    try {
        nlohmann::json stored = nlohmann::json::parse(json);
        stored.emplace("advantages", nlohmann::json::array());
        return stored.get<PolicyComparison>();
    } catch (const nlohmann::json::exception& error) {
        throw Error("a simulation's result cannot be read ({}); run `fleetvet simulate` again", error.what());
    }
}

std::string recommendation_to_json(const Recommendation& recommendation) {
    nlohmann::json json = recommendation;
    const bool measurable = !recommendation.config.empty();
    json["measurable_gain"] = measurable;
    json["threshold"] = measurable ? json["confirmed"]["threshold"] : nlohmann::json();
    json["budget_node_hours"] = measurable ? json["confirmed"]["budget_node_hours"] : nlohmann::json();
    return dump_json(json);
}

}  // namespace fleetvet::inline core
