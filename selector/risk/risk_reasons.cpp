#include "selector/risk/risk_reasons.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::selector {
namespace {

constexpr std::chrono::days long_ago{60};

std::string span_text(Duration duration) {
    const double days = in_days(duration);
    return days < 2 ? format_duration(duration) : fmt::format("{:.0f} days", days);
}

std::string day_text(Time time) {
    return format_time(time).substr(0, 10);
}

std::string bracketed(const std::string& category) {
    return category.empty() ? "" : " (" + category + ')';
}

bool matters(double factor) {
    return std::abs(std::log(factor)) > 0.05;
}

}  // namespace

// The node is made ordinary one fact at a time, and each fact's factor is how far the hazard then falls.
NodeRisk explain_risk(const RiskModel& model, std::string node, NodeFeatures past, Time at,
                      Duration horizon) {
    NodeRisk risk{std::move(node), model.probability(past, at, horizon), {}, past};
    double hazard = model.cumulative_hazard(past, at, horizon);
    const auto factor = [&] {
        const double before = std::exchange(hazard, model.cumulative_hazard(past, at, horizon));
        return hazard > 0 ? before / hazard : 1;
    };
    const HealthSignal& sign = risk.past.sign;
    past.sign.errors = 0;
    if (const double by = factor(); matters(by))
        risk.reasons.push_back(
            {fmt::format("{:.0f} more on its error counters than its peers", sign.errors), by});
    past.sign.margin = 0;
    if (const double by = factor(); matters(by))
        risk.reasons.push_back(
            {fmt::format("{} is {:.1f} σ worse than its peers", sign.worst, -sign.margin), by});

    const double served = past.days_served(at);
    const std::string service = span_text(std::chrono::seconds{std::llround(served * 86400)});
    if (past.incidents == 0) {
        risk.reasons.push_back({served > 0 ? fmt::format("no incident in {}", service) : "no history"});
    } else {
        const std::string text =
            past.down ? fmt::format("down for {}{}, and taken as if it came back now",
                                    span_text(at - past.changed), bracketed(past.last_category))
                      : fmt::format("repaired {} ago{}", span_text(at - past.changed),
                                    bracketed(past.last_category));
        past.repair(at);
        past.changed = std::min<Time>(past.changed, at - long_ago);
        risk.reasons.push_back({text, factor()});
        past = NodeFeatures::fresh(at);
        past.days_counted = served;
        risk.reasons.push_back(
            {fmt::format("{} in {} of service", counted(risk.past.incidents, "incident"), service),
             factor()});
    }
    std::ranges::stable_sort(risk.reasons, std::greater{}, &RiskReason::factor);
    return risk;
}

std::string describe(const std::vector<RiskReason>& reasons) {
    std::vector<std::string> texts;
    for (const RiskReason& reason : reasons) {
        texts.push_back(matters(reason.factor) ? fmt::format("{}: ×{:.{}f}", reason.text, reason.factor,
                                                             reason.factor < 1 ? 2 : 1)
                                               : reason.text);
    }
    return join(texts, "; ");
}

std::string describe(const RiskFit& fit) {
    const std::string history =
        fmt::format("{} in {:.0f} node-days", counted(fit.incidents, "incident"), fit.node_days);
    if (!fit.from_prior) {
        return fmt::format("The {} model, fitted to {} of {} up to {}.", to_string(fit.kind), history,
                           counted(fit.nodes, "node"), day_text(fit.until));
    }
    std::string text = fmt::format(
        "There is too little history to choose a model ({}), so this is the prior: one incident a node in "
        "{:.0f} days, and more for a node that has had some.",
        history, 1 / prior_incidents_per_day);
    if (matters(fit.rate / prior_incidents_per_day))
        text += fmt::format(" That history moves it to one in {:.3g} days.", 1 / fit.rate);
    return text;
}

std::vector<std::string> log_warnings(const EventHistory& fleet) {
    std::vector<std::string> warnings;
    if (!fleet.has_site_log) {
        warnings.emplace_back(
            "no incident log has been imported, so crashes between validations are unknown; add one with "
            "`fleetvet import --format incidents`");
    }
    for (const Period& silence : fleet.silences) {
        warnings.push_back(fmt::format(
            "the incident log is silent from {} to {}, which is taken as a gap in the log and not as calm; "
            "import the incidents of that time",
            day_text(silence.from), day_text(silence.to)));
    }
    return warnings;
}

FleetRisk fleet_risk(const IncidentLog& log, const RiskFit& fit, Time at, Duration horizon,
                     const std::map<std::string, std::string>& doubts) {
    if (fit.until > at) {
        throw Error("a risk model fitted up to {} cannot be used at {}", format_time(fit.until),
                    format_time(at));
    }
    const auto model = make_risk_model(fit);
    FleetRisk risk{.fit = fit, .at = at, .horizon = horizon, .warnings = log_warnings(fleet_past(log, at))};
    std::size_t incidents = 0;
    for (auto& [node, past] : node_pasts(log, at)) {
        incidents += past.incidents;
        NodeRisk& own = risk.nodes.emplace_back(explain_risk(*model, node, std::move(past), at, horizon));
        if (const auto doubt = doubts.find(node); doubt != doubts.end()) {
            own.probability = 1 - std::pow(1 - own.probability, telemetry_hazard_ratio);
            own.reasons.insert(own.reasons.begin(), {doubt->second, telemetry_hazard_ratio});
        }
    }
    if (fit.until < at && incidents > 2 * fit.incidents + 20) {
        risk.warnings.push_back(
            fmt::format("the model was fitted to {} of the {} known by now; run `fleetvet risk fit`",
                        fit.incidents, counted(incidents, "incident")));
    }
    std::ranges::sort(risk.nodes, [](const NodeRisk& a, const NodeRisk& b) {
        return a.probability != b.probability ? a.probability > b.probability : natural_less(a.node, b.node);
    });
    return risk;
}

}  // namespace fleetvet::selector
