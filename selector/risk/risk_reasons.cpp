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
    if (duration < std::chrono::hours{1}) return "under an hour";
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

NodeFeatures clean_record(Time at, double days) {
    NodeFeatures past = NodeFeatures::fresh(at);
    past.days_counted = days;
    return past;
}

/// Whether one incident more would change the node's hazard. To some models a node has failed or has not.
bool counts_incidents(const RiskModel& model, NodeFeatures past, Time at, Duration horizon) {
    const double hazard = model.cumulative_hazard(past, at, horizon);
    ++past.incidents;
    return model.cumulative_hazard(past, at, horizon) != hazard;
}

std::string model_text(const RiskFit& fit) {
    if (fit.kind != RiskModelKind::blend) return fmt::format("The {} model", to_string(fit.kind));
    if (fit.members.size() == 1) return model_text(fit.members[0]);
    std::vector<std::string> shares;
    for (const RiskFit& member : fit.members)
        shares.push_back(fmt::format("{:.0f}% {}", 100 * member.share, to_string(member.kind)));
    return fmt::format("The blend of models ({})", join(shares, ", "));
}

}  // namespace

// The node is made ordinary one fact at a time, and each fact's factor is how far the hazard then falls.
NodeRisk explain_risk(const RiskModel& model, std::string node, NodeFeatures past, Time at, Duration horizon,
                      std::optional<double> clean_days) {
    NodeRisk risk{std::move(node), model.probability(past, at, horizon), {}, past};
    double hazard = model.cumulative_hazard(past, at, horizon);
    const auto factor = [&] {
        const double before = std::exchange(hazard, model.cumulative_hazard(past, at, horizon));
        return hazard > 0 ? before / hazard : 1;
    };
    const HealthSignal& sign = risk.past.sign;
    past.sign.errors = 0;
    if (const double by = factor(); by != 1)
        risk.reasons.push_back(
            {fmt::format("{:.0f} more on its error counters than its peers", sign.errors), by});
    past.sign.margin = 0;
    if (const double by = factor(); by != 1)
        risk.reasons.push_back(
            {fmt::format("{} is {:.1f} standard deviations worse than its peers", sign.worst, -sign.margin),
             by});

    const double served = past.days_served(at);
    const std::string service = span_text(std::chrono::seconds{std::llround(served * 86400)});
    std::string record = served >= 1 ? fmt::format("no incident in {}", service) : "no history yet";
    double by_earlier_incidents = 1;
    if (past.incidents > 0) {
        const std::string text =
            past.down ? fmt::format("down for {}{}, and taken as if it came back now",
                                    span_text(at - past.changed), bracketed(past.last_category))
                      : fmt::format("repaired {} ago{}", span_text(at - past.changed),
                                    bracketed(past.last_category));
        past.repair(at);
        record = counts_incidents(model, past, at, horizon)
                     ? fmt::format("{} in {} of service", counted(past.incidents, "incident"), service)
                     : "has failed before";
        past.incidents = 1;
        past.categories = {{past.last_category, 1}};
        past.recent.fill(1);
        by_earlier_incidents = factor();
        past.changed = std::min<Time>(past.changed, at - long_ago);
        risk.reasons.push_back({text, factor()});
    }
    past = clean_record(at, clean_days.value_or(served));
    risk.reasons.push_back({record, by_earlier_incidents * factor()});
    std::ranges::stable_sort(risk.reasons, std::greater{}, &RiskReason::factor);
    return risk;
}

std::string describe(const std::vector<RiskReason>& reasons) {
    std::vector<std::string> texts;
    for (const RiskReason& reason : reasons) {
        texts.push_back(matters(reason.factor) ? fmt::format("{}: ×{:.{}f}", reason.text, reason.factor,
                                                             reason.factor < 2 ? 2 : 1)
                                               : reason.text);
    }
    return join(texts, "; ");
}

std::string describe(const RiskFit& fit) {
    const std::string history =
        fmt::format("{} in {:.0f} node-days", counted(fit.incidents, "incident"), fit.node_days);
    if (!fit.from_prior) {
        return fmt::format("{}, fitted to {} of {} up to {}.", model_text(fit), history,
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
                     const Doubts& doubts) {
    if (fit.until > at) {
        throw Error("a risk model fitted up to {} cannot be used at {}", format_time(fit.until),
                    format_time(at));
    }
    const auto model = make_risk_model(fit);
    FleetRisk risk{.fit = fit, .at = at, .horizon = horizon, .warnings = log_warnings(fleet_past(log, at))};
    std::size_t incidents = 0;
    std::map<std::string, NodeFeatures> pasts = node_pasts(log, at);
    double longest_days = 0;
    for (const auto& [node, past] : pasts) longest_days = std::max(longest_days, past.days_served(at));
    risk.clean_probability = model->probability(clean_record(at, longest_days), at, horizon);
    for (auto& [node, past] : pasts) {
        incidents += past.incidents;
        NodeRisk& own =
            risk.nodes.emplace_back(explain_risk(*model, node, std::move(past), at, horizon, longest_days));
        for (auto [doubt, last] = doubts.equal_range(node); doubt != last; ++doubt) {
            own.past.hazard_ratio *= doubt->second.factor;
            own.probability = model->probability(own.past, at, horizon);
            own.reasons.insert(own.reasons.begin(), doubt->second);
        }
        std::ranges::stable_sort(own.reasons, std::greater{}, &RiskReason::factor);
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
