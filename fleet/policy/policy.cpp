#include "fleet/policy/policy.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "agent/remote/protocol.hpp"
#include "core/base/error.hpp"
#include "core/base/json_limits.hpp"
#include "core/base/json_text.hpp"
#include "core/base/version.hpp"
#include "core/results/record_json.hpp"
#include "core/verdicts/criteria_json.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "fleet/policy/fleet_state.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/holds.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"

namespace fleetvet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Floor, model, benchmark, metric, unit, limit, source)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelReference, model, benchmark, metric, unit, value, source, power_watts,
                                   pcie_generation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JudgementSettings, alpha, min_deviation, strict)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Consensus, cohort, setting, device, benchmark, values, agree, nodes)

}  // namespace fleetvet

namespace fleetvet::fleet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Policy::Node, cohort, held)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Policy::Shortfall, node, benchmark, metric, usual)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Policy::PortsInUse, cohorts, nodes)

namespace {

using Json = nlohmann::json;

constexpr const char* format_name = "fleetvet-policy";
constexpr int format_version = 1;

void add_past(history::Store& store, const std::string& node, std::vector<Record>& past) {
    for (const Snapshot& snapshot : past_snapshots(store, node, platform::current_time(), Steps::skip)) {
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            if (snapshot.series(i).outcome != Outcome::ok) continue;
            past.push_back(snapshot.record(i));
            past.back().values = {snapshot.medians[i]};
            past.back().versions.clear();
            past.back().digest.clear();  // the policy has the marks that they led to
            past.back().digest_of.clear();
        }
    }
}

Json waiver_json(const Waiver& waiver) {
    Json json{{"node", waiver.node},     {"cohort", waiver.cohort},   {"benchmark", waiver.benchmark},
              {"device", waiver.device}, {"down_to", waiver.down_to}, {"reason", waiver.reason}};
    if (waiver.until != Time::max()) json["until"] = format_time(waiver.until);
    return json;
}

Waiver read_waiver(const Json& json) {
    return {json.at("node"),
            json.at("benchmark"),
            json.at("device"),
            json.at("down_to"),
            json.contains("until") ? parse_time(json["until"].get<std::string>()) : Time::max(),
            json.at("reason"),
            json.at("cohort")};
}

Policy read_policy(const Json& json) {
    const Json& settings = json.at("settings");
    Policy policy{.created = parse_time(json.at("created").get<std::string>()),
                  .settings = settings.get<JudgementSettings>(),
                  .criteria = parse_criteria(json.at("criteria").dump()),
                  .full = agent::suite_from_json(json.at("suites").at("full").dump()),
                  .routine = agent::suite_from_json(json.at("suites").at("routine").dump())};
    const auto is_share = [](double value) { return value > 0 && value < 1; };
    if (!is_share(policy.settings.alpha) || !is_share(policy.settings.min_deviation))
        throw Error("alpha and min_deviation must lie between 0 and 1");
    for (const Json& one : settings.at("directions")) {
        policy.settings.directions.push_back(
            {one.at("pattern"), parse_better(one.at("better").get<std::string>())});
    }
    policy.settings.needs_kernel_log = settings.value("needs_kernel_log", true);
    json.at("floors").get_to(policy.floors);
    json.value("references", Json::array()).get_to(policy.references);
    if (std::ranges::any_of(policy.references, [](const ModelReference& one) { return one.value <= 0; }))
        throw Error("a reference must be above 0");
    json.at("nodes").get_to(policy.nodes);
    for (const Json& record : json.value("past", Json::array()))
        policy.past.push_back(parse_record(record.dump()));
    for (const Json& waiver : json.value("waivers", Json::array()))
        policy.waivers.push_back(read_waiver(waiver));
    for (const Json& mark : json.value("marks", Json::array()))
        policy.marks.push_back(
            {parse_record(mark.at("fault").dump()), mark.at("times"), mark.at("followed")});
    for (const auto& [node, time] : json.value("cleared", std::map<std::string, std::string>()))
        policy.cleared[node] = parse_time(time);
    json.value("out_of_service", Json::array()).get_to(policy.out_of_service);
    json.value("broken_tests", Json::array()).get_to(policy.broken_tests);
    json.value("node_defects", Json::array()).get_to(policy.node_defects);
    json.value("shortfalls", Json::array()).get_to(policy.shortfalls);
    json.value("consensus", Json::array()).get_to(policy.consensus);
    if (json.contains("learned_from")) {
        json["learned_from"].get_to(policy.learned_from);
    } else {
        for (const auto& [name, one] : version_of(policy.full).benchmarks)
            policy.learned_from[name] = one.definition;
    }
    if (json.contains("ports_in_use")) json["ports_in_use"].get_to(policy.ports_in_use);
    if (json.contains("jobs")) policy.jobs = parse_job_policy(json["jobs"].dump());
    return policy;
}

/// Drops the rest as it is parsed, so that it never takes memory.
Json::parser_callback_t keys_for(const std::string& node) {
    return [&node, part = std::string()](int depth, Json::parse_event_t event, const Json& key) mutable {
        if (event != Json::parse_event_t::key) return true;
        if (depth == 1) part = key;
        return part != "past" && part != "jobs" && (part != "nodes" || depth != 2 || key == node);
    };
}

}  // namespace

Policy make_policy(history::Store& store, const JudgeOptions& assessment, agent::Suite full,
                   agent::Suite routine) {
    constexpr std::size_t enough_for_criteria = 4;
    history::Transaction reading(store, history::Transaction::Mode::read);
    Policy policy{platform::current_time(), assessment.settings, criteria_in_force(store),
                  assessment.floors,        std::move(full),     std::move(routine)};
    policy.references = assessment.references;
    if (policy.criteria.version == 0)
        throw Error("a policy needs criteria; run `fleetvet learn` or `fleetvet nightly` first");
    const std::map<std::string, Hold> holds = current_holds(store);
    FleetView view(store, assessment.of_fleet());
    const validator::FleetIndex& fleet = view.index();
    std::map<std::string, std::size_t> cohort_sizes;
    for (const validator::FleetIndex::Node& node : fleet.nodes()) {
        const std::string& cohort = fleet.cohorts()[node.cohort].name;
        policy.nodes[node.name] = {cohort, holds.contains(node.name)};
        if (!node.snapshots.empty()) ++cohort_sizes[cohort];
    }
    add_fleet_state(view, policy);
    for (const auto& [name, node] : policy.nodes) {
        if (cohort_sizes[node.cohort] < enough_for_criteria) add_past(store, name, policy.past);
    }
    reading.commit();
    return policy;
}

std::string policy_to_json(const Policy& policy) {
    const JudgementSettings& settings = policy.settings;
    Json json{{"format", format_name},
              {"version", format_version},
              {"fleetvet", program_version()},
              {"created", format_time(policy.created)},
              {"settings", settings},
              {"criteria", Json::parse(to_json(policy.criteria))},
              {"floors", policy.floors},
              {"references", policy.references},
              {"suites",
               {{"full", Json::parse(suite_to_json(policy.full))},
                {"routine", Json::parse(suite_to_json(policy.routine))}}},
              {"nodes", policy.nodes},
              {"learned_from", policy.learned_from},
              {"broken_tests", policy.broken_tests},
              {"out_of_service", policy.out_of_service},
              {"node_defects", policy.node_defects},
              {"shortfalls", policy.shortfalls},
              {"consensus", policy.consensus},
              {"ports_in_use", policy.ports_in_use},
              {"waivers", Json::array()},
              {"past", Json::array()}};
    for (const Waiver& waiver : policy.waivers) json["waivers"].push_back(waiver_json(waiver));
    for (const auto& [fault, times, is_followed] : policy.marks) {
        json["marks"].push_back(
            {{"fault", Json::parse(to_json_line(fault))}, {"times", times}, {"followed", is_followed}});
    }
    for (const auto& [node, time] : policy.cleared) json["cleared"][node] = format_time(time);
    json["settings"]["needs_kernel_log"] = settings.needs_kernel_log;
    json["settings"]["directions"] = Json::array();
    for (const Direction& one : settings.directions)
        json["settings"]["directions"].push_back(
            {{"pattern", one.pattern}, {"better", to_string(one.better)}});
    for (const Record& record : policy.past) json["past"].push_back(Json::parse(to_json_line(record)));
    if (policy.jobs) json["jobs"] = Json::parse(job_policy_to_json(*policy.jobs));
    return dump_json(json) + '\n';
}

Policy parse_policy(std::string_view text, const std::string& file, const std::string& only_node) {
    constexpr std::string_view cure = "write one with `fleetvet export --format policy`";
    check_json_limits(text, file);
    const Json json = Json::parse(text, only_node.empty() ? nullptr : keys_for(only_node), false);
    if (json.is_discarded()) throw Error("{} is no policy, or is cut short; {}", file, cure);
    if (!json.is_object() || !json.contains("format") || json["format"] != format_name)
        throw Error("{} is no policy; {}", file, cure);
    if (json.contains("version") && json["version"].is_number() && json["version"] > format_version) {
        throw Error("{} is a policy of format {}, and this fleetvet ({}) reads up to {}; upgrade it", file,
                    json["version"].dump(), program_version(), format_version);
    }
    try {
        return read_policy(json);
    } catch (const std::exception& error) {
        throw Error("the policy {} cannot be used: {}", file, error.what());
    }
}

}  // namespace fleetvet::fleet
