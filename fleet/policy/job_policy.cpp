#include "fleet/policy/job_policy.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "history/ledger/acceptances.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/roster.hpp"

namespace fleetvet::fleet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobPolicy::Node, hazards, unsupported, due, defective)

namespace {

using Json = nlohmann::json;

constexpr std::size_t hazard_points = 11;  // up to 43 days
constexpr double max_seconds = 1e10;
constexpr std::chrono::hours one_hour{1};

double seconds_of(Duration duration) {
    return std::chrono::duration<double>(duration).count();
}

/// Straight between the points, and on along the last stretch.
double hazard_until(const JobPolicy::Node& node, Duration time) {
    const double hours = seconds_of(time) / 3600;
    double from = 0;
    double to = 1;
    std::size_t point = 0;
    for (; point + 1 < node.hazards.size() && hours > to; ++point) from = std::exchange(to, 2 * to);
    const double before = point == 0 ? 0 : node.hazards[point - 1];
    return before + (node.hazards[point] - before) * (hours - from) / (to - from);
}

double share_in(const Json& json) {
    const double share = json.get<double>();
    if (share < 0 || share > 1) throw Error("a share must lie from 0 to 1, and one is {}", share);
    return share;
}

Duration duration_in(const Json& json, double least_seconds = 1e-6) {
    const double seconds = json.get<double>();
    if (seconds < least_seconds || seconds > max_seconds) throw Error("{} s cannot be a duration", seconds);
    return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

Json time_json(Time time) {
    return time == unknown_time ? Json() : Json(format_time(time));
}

Time time_in(const Json& json) {
    return json.is_null() ? unknown_time : parse_time(json.get<std::string>());
}

selector::Coverage read_coverage(const Json& json) {
    constexpr std::size_t max_kinds = 1000;
    selector::Coverage coverage;
    for (const Json& one : json.at("benchmarks"))
        coverage.benchmarks.push_back(
            {one.at("name"), duration_in(one.at("seconds")), one.value("timed", false)});
    for (const Json& one : json.at("kinds")) {
        selector::Coverage::Kind& kind =
            coverage.kinds.emplace_back(selector::Coverage::Kind{share_in(one.at("share"))});
        for (const Json& finds : one.at("finds")) kind.finds.push_back(share_in(finds));
        if (kind.finds.size() != coverage.benchmarks.size())
            throw Error("its coverage does not fit its benchmarks");
    }
    if (coverage.benchmarks.empty() || coverage.benchmarks.size() > selector::max_benchmarks ||
        coverage.kinds.size() > max_kinds || std::abs(selector::Uncovered(coverage).total() - 1) > 1e-6)
        throw Error("its coverage needs 1 to 64 benchmarks, and up to 1000 kinds whose shares add up to 1");
    return coverage;
}

void read_worth(const Json& json, JobPolicy& policy) {
    policy.coverage.findable = share_in(json.at("findable"));
    policy.settings.lead = duration_in(json.at("lead_seconds"));
    policy.settings.overhead = duration_in(json.at("overhead_seconds"), 0);
    policy.settings.incident_loss = duration_in(json.at("incident_loss_seconds"), 0);
    policy.settings.slow_every = duration_in(json.at("slow_every_seconds"));
    policy.settings.slowdown = share_in(json.at("slowdown"));
}

}  // namespace

double JobPolicy::probability(const Node& node, Duration age, Duration duration) {
    return selector::probability_of(hazard_until(node, age + duration) - hazard_until(node, age));
}

JobPolicy make_job_policy(history::Store& store, PlanRequest request, Time now) {
    const Roster roster = load_roster(store, now);
    const std::set<std::string> delivered = nodes_not_joined(store);
    for (const auto& [node, cohort] : known_nodes(store)) {
        if (roster.service_of(node) == Service::active && !delivered.contains(node))
            request.nodes.push_back(node);
    }
    FleetView view(store, request.assessment.of_fleet());
    PlanInputs survey = survey_fleet(store, request, judgement_to_plan_by(view), now, std::chrono::days{1});
    const std::unique_ptr<selector::RiskModel> model = selector::make_risk_model(survey.fit);
    JobPolicy policy{request.settings, std::move(survey.coverage)};
    for (std::size_t i = 0; i < survey.nodes.size(); ++i) {
        const selector::NodeState& state = survey.nodes[i];
        JobPolicy::Node& node = policy.nodes[state.name];
        node = {.measured = std::ranges::min(state.last_run),
                .unsupported = policy.coverage.names_of(state.unsupported),
                .due = state.reason,
                .due_since = state.due_since,
                .defective = state.why == Why::defect};
        if (node.measured != unknown_time && std::ranges::max(state.last_run) - node.measured >= one_hour) {
            for (const Time last : state.last_run)
                node.hours_later.push_back(static_cast<std::uint32_t>((last - node.measured) / one_hour));
        }
        for (std::chrono::hours time{1}; node.hazards.size() < hazard_points; time *= 2) {
            // Four digits halve the file.
            const double hazard = model->cumulative_hazard(survey.pasts[i], now, time);
            node.hazards.push_back(parse_number(fmt::format("{:.4g}", hazard)).value());
        }
    }
    return policy;
}

std::string job_policy_to_json(const JobPolicy& policy) {
    const PlanSettings& settings = policy.settings;
    Json json{{"threshold", settings.threshold},
              {"max_age_seconds", seconds_of(settings.max_age)},
              {"worth",
               {{"findable", policy.coverage.findable},
                {"lead_seconds", seconds_of(settings.lead)},
                {"overhead_seconds", seconds_of(settings.overhead)},
                {"incident_loss_seconds", seconds_of(settings.incident_loss)},
                {"slow_every_seconds", seconds_of(settings.slow_every)},
                {"slowdown", settings.slowdown}}},
              {"nodes", Json::object()}};
    for (const selector::Coverage::Benchmark& one : policy.coverage.benchmarks)
        json["benchmarks"].push_back(
            {{"name", one.name}, {"seconds", seconds_of(one.duration)}, {"timed", one.timed}});
    for (const selector::Coverage::Kind& kind : policy.coverage.kinds)
        json["kinds"].push_back({{"share", kind.share}, {"finds", kind.finds}});
    for (const auto& [name, node] : policy.nodes) {
        Json& one = json["nodes"][name] = node;
        one["measured"] = time_json(node.measured);
        one["due_since"] = time_json(node.due_since);
        if (!node.hours_later.empty()) one["hours_later"] = node.hours_later;
    }
    return dump_json(json);
}

JobPolicy parse_job_policy(std::string_view text) {
    const Json json = Json::parse(text);
    JobPolicy policy{
        {.threshold = share_in(json.at("threshold")), .max_age = duration_in(json.at("max_age_seconds"))},
        read_coverage(json)};
    if (json.contains("worth")) read_worth(json.at("worth"), policy);
    for (const auto& entry : json.at("nodes").items()) {
        const Json& one = entry.value();
        auto node = one.get<JobPolicy::Node>();
        node.measured = time_in(one.at("measured"));
        node.due_since = time_in(one.at("due_since"));
        node.hours_later = one.value("hours_later", node.hours_later);
        if (!node.hours_later.empty() && (node.hours_later.size() != policy.coverage.benchmarks.size() ||
                                          std::ranges::max(node.hours_later) > max_seconds / 3600))
            throw Error("the times of {} do not fit the benchmarks", quoted(entry.key()));
        if (node.hazards.size() != hazard_points || node.hazards[0] < 0 ||
            !std::ranges::is_sorted(node.hazards))
            throw Error("the hazards of {} are not {} rising numbers", quoted(entry.key()), hazard_points);
        policy.nodes[entry.key()] = std::move(node);
    }
    return policy;
}

}  // namespace fleetvet::fleet
