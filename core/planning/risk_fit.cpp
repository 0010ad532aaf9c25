#include "core/planning/risk_fit.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"

namespace fleetvet::inline core {
namespace {

constexpr std::array<std::string_view, 7> kind_names{"constant", "count",        "since-repair", "cox",
                                                     "cox-time", "recent-count", "blend"};

}  // namespace

std::string_view to_string(RiskModelKind kind) {
    return kind_names.at(static_cast<std::size_t>(kind));
}

RiskModelKind parse_risk_model_kind(std::string_view name) {
    for (const RiskModelKind kind : risk_model_kinds) {
        if (to_string(kind) == name) return kind;
    }
    throw Error("there is no risk model {}; {}", quoted(name),
                suggest(name, std::vector<std::string>(kind_names.begin(), kind_names.end() - 1)));
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RiskFit, seed, nodes, incidents, node_days, rate, shape, hazards,
                                   categories, uses_signs, weights)

namespace {

nlohmann::json model_to_json(const RiskFit& fit) {
    nlohmann::json object = fit;
    object["model"] = to_string(fit.kind);
    object["until"] = fit.until == unknown_time ? "0" : format_time(fit.until);
    object["prior"] = fit.from_prior;
    object["share"] = fit.share;
    object["trials"] = nlohmann::json::array();
    for (const ModelTrial& trial : fit.trials) {
        object["trials"].push_back({{"model", to_string(trial.kind)}, {"gain", trial.gain}});
        if (trial.auc) object["trials"].back()["auc"] = *trial.auc;
    }
    return object;
}

RiskFit model_from_json(const nlohmann::json& object) {
    auto fit = object.get<RiskFit>();
    const auto name = object.at("model").get<std::string>();
    fit.kind = name == to_string(RiskModelKind::blend) ? RiskModelKind::blend : parse_risk_model_kind(name);
    fit.until = parse_time(object.at("until").get<std::string>());
    fit.from_prior = object.at("prior");
    fit.share = object.value("share", 1.0);
    for (const auto& trial : object.at("trials")) {
        fit.trials.push_back(
            {parse_risk_model_kind(trial.at("model").get<std::string>()), trial.at("gain").get<double>()});
        if (trial.contains("auc")) fit.trials.back().auc = trial.at("auc").get<double>();
    }
    return fit;
}

}  // namespace

std::string to_json(const RiskFit& fit) {
    nlohmann::json object = model_to_json(fit);
    for (const RiskFit& member : fit.members) object["members"].push_back(model_to_json(member));
    return dump_json(object);
}

RiskFit parse_risk_fit(std::string_view json) {
    try {
        const auto object = nlohmann::json::parse(json);
        RiskFit fit = model_from_json(object);
        for (const auto& member : object.value("members", nlohmann::json::array()))
            fit.members.push_back(model_from_json(member));
        return fit;
    } catch (const nlohmann::json::exception& error) {
        throw Error("the fitted risk model cannot be read ({}); run `fleetvet risk fit` again", error.what());
    }
}

}  // namespace fleetvet::inline core
