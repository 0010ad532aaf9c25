#include "core/verdicts/criteria_json.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"

namespace fleetvet::inline core {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Criterion, cohort, benchmark, metric, unit, nodes, devices, sample,
                                   hiccup_rate, hiccup_burst, counter_limit, offsets, best_level,
                                   best_version, tolerance, repeatability)

namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 3> scale_names{"ratio", "linear", "counter"};

constexpr std::array<std::pair<const char*, RobustFit Criterion::*>, 6> bands{
    {{"level", &Criterion::level},
     {"slower", &Criterion::slower},
     {"siblings", &Criterion::siblings},
     {"tail", &Criterion::tail},
     {"sag", &Criterion::sag},
     {"slow_share", &Criterion::slow_share}}};

Json write_criterion(const Criterion& criterion) {
    Json json = criterion;
    json["magnitude"] = criterion.scale.magnitude;
    json["better"] = to_string(criterion.scale.better);
    json["scale"] = scale_names.at(static_cast<std::size_t>(criterion.scale.kind));
    for (const auto& [key, member] : bands) {
        const RobustFit& band = criterion.*member;
        if (band != RobustFit{}) json[key] = {band.center, band.spread, band.count};
    }
    if (criterion.margin_ratio) json["margin_ratio"] = *criterion.margin_ratio;
    return json;
}

Criterion read_criterion(const Json& json) {
    auto criterion = json.get<Criterion>();
    criterion.scale.magnitude = json.at("magnitude");
    criterion.scale.better = parse_better(json.at("better").get<std::string>());
    const auto* scale = std::ranges::find(scale_names, json.at("scale").get<std::string>());
    criterion.scale.kind = static_cast<Scale::Kind>(scale - scale_names.begin());
    for (const auto& [key, member] : bands) {
        if (const auto band = json.find(key); band != json.end())
            criterion.*member = {band->at(0), band->at(1), band->at(2)};
    }
    if (json.contains("margin_ratio")) criterion.margin_ratio = json.at("margin_ratio").get<double>();
    if (scale == scale_names.end() || criterion.sample.empty() || criterion.scale.magnitude <= 0 ||
        criterion.level.count <= 0) {
        throw Error("the criterion for {} is incomplete", quoted(criterion.metric));
    }
    return criterion;
}

}  // namespace

std::string to_json(const Criteria& criteria) {
    Json json{{"version", criteria.version}, {"metrics", Json::array()}};
    if (criteria.accepted_at != unknown_time) json["accepted_at"] = format_time(criteria.accepted_at);
    for (const Criterion& criterion : criteria.metrics) json["metrics"].push_back(write_criterion(criterion));
    return dump_json(json);
}

Criteria parse_criteria(std::string_view text) {
    try {
        const Json json = Json::parse(text);
        Criteria criteria{json.at("version"), parse_time(json.value("accepted_at", "0"))};
        for (const Json& criterion : json.at("metrics"))
            criteria.metrics.push_back(read_criterion(criterion));
        std::ranges::sort(criteria.metrics, {}, &Criterion::identity);
        return criteria;
    } catch (const Json::exception& error) {
        throw Error("the criteria cannot be read: {}", error.what());
    }
}

}  // namespace fleetvet::inline core
