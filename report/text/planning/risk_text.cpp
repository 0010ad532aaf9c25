#include "report/text/planning/risk_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "report/text/terminal.hpp"
#include "selector/risk/covariates.hpp"

namespace fleetvet::report {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr const char* auc_legend =
    "AUC: how often a node that then had an incident was ranked above one that had none; 0.5 is chance.\n";

std::string percent(double share) {
    return fmt::format("{:.{}f}%", 100 * share, share < 0.001 ? 3 : share < 0.1 ? 2 : 1);
}

std::string moment(Time time) {
    return format_time(std::chrono::floor<std::chrono::seconds>(time));
}

std::string or_dash(const std::optional<double>& value) {
    return value ? fmt::format("{:.3f}", *value) : "-";
}

std::string marked(RiskModelKind kind, const RiskFit& chosen) {
    return std::string(to_string(kind)) + (kind == chosen.kind ? " *" : "");
}

std::optional<double> predicted_over_observed(const selector::CalibrationBin& bin) {
    return bin.observed > 0 ? std::optional(bin.predicted / static_cast<double>(bin.observed)) : std::nullopt;
}

/// The model of that kind that `fit` is or holds, or null.
const RiskFit* part_of(const RiskFit& fit, RiskModelKind kind) {
    if (fit.kind == kind) return &fit;
    const auto member = std::ranges::find(fit.members, kind, &RiskFit::kind);
    return member == fit.members.end() ? nullptr : &*member;
}

double weight_of(const RiskFit& fit, RiskModelKind kind) {
    const RiskFit* part = part_of(fit, kind);
    return part == nullptr ? 0 : part->share;
}

/// Cox's, by covariate; none if the fit has no Cox model.
std::vector<std::pair<std::string, double>> coefficients_of(const RiskFit& fit) {
    std::vector<std::pair<std::string, double>> named;
    const RiskFit* cox = part_of(fit, RiskModelKind::cox);
    if (cox == nullptr) return named;
    for (const std::string& name : selector::covariate_names(*cox))
        named.emplace_back(name, cox->weights.at(named.size()));
    return named;
}

JsonText bin_json(const selector::CalibrationBin& bin) {
    return JsonText()
        .add("forecasts", bin.forecasts)
        .add("predicted", bin.predicted)
        .add("observed", bin.observed);
}

}  // namespace

std::string format_risk_fit(const RiskFit& fit, std::int64_t version) {
    std::string text = paragraph(fmt::format("{} Stored as fit {}.", selector::describe(fit), version), 0);
    Rows trials{{"model", "AUC", "gain", "weight"}};
    for (const ModelTrial& trial : fit.trials) {
        trials.push_back({std::string(to_string(trial.kind)), or_dash(trial.auc),
                          fmt::format("{:+.1f}", trial.gain),
                          fmt::format("{:.0f}%", 100 * weight_of(fit, trial.kind))});
    }
    if (!fit.trials.empty()) {
        text += "\nIn the rolling backtest (the gain is in log-likelihood, over a constant rate):\n" +
                format_table(trials) + auc_legend;
    }
    Rows coefficients{{"covariate", "coefficient"}};
    for (const auto& [name, value] : coefficients_of(fit))
        coefficients.push_back({name, fmt::format("{:+.2f}", value)});
    return coefficients.size() > 1 ? text + '\n' + format_table(coefficients) : text;
}

JsonText risk_fit_json(const RiskFit& fit, std::int64_t version) {
    std::vector<JsonText> trials;
    for (const ModelTrial& trial : fit.trials)
        trials.emplace_back()
            .add("model", to_string(trial.kind))
            .add("gain", trial.gain)
            .add("auc", trial.auc)
            .add("weight", weight_of(fit, trial.kind));
    JsonText coefficients;
    for (const auto& [name, value] : coefficients_of(fit)) coefficients.add(name, value);
    return JsonText()
        .add("model", to_string(fit.kind))
        .add("prior", fit.from_prior)
        .add("version", version > 0 ? std::optional(version) : std::nullopt)
        .add("until", fit.until)
        .add("seed", fit.seed)
        .add("nodes", fit.nodes)
        .add("incidents", fit.incidents)
        .add("node_days", fit.node_days)
        .add("rate_per_day", fit.rate)
        .add("trials", trials)
        .add("coefficients", coefficients)
        .add("message", selector::describe(fit));
}

std::string format_fleet_risk(const selector::FleetRisk& risk, bool everything) {
    constexpr std::size_t max_listed = 20;
    if (risk.nodes.empty()) return "There is no node to give a risk for.\n";
    Rows rows{{"node", "risk", "why"}};
    double expected = 0;
    std::vector<std::string> down;
    for (const selector::NodeRisk& node : risk.nodes) {
        if (everything || (!node.past.down && rows.size() <= max_listed))
            rows.push_back({node.node, percent(node.probability), describe(node.reasons)});
        if (node.past.down) {
            down.push_back(node.node);
        } else {
            expected += node.probability;
        }
    }
    std::string text = fmt::format("The chance of an incident within {} of {}:\n",
                                   format_duration(risk.horizon), moment(risk.at)) +
                       format_table(rows);
    if (const std::size_t rest = risk.nodes.size() + 1 - rows.size(); rest > 0)
        text += fmt::format("... and {} more; --all lists them.\n", rest);
    return text + '\n' + (down.empty() ? "" : paragraph("Down: " + brief_hostlist(down), 0)) +
           paragraph(fmt::format("Of {} in service, {:.1f} can be expected to have one.",
                                 counted(risk.nodes.size() - down.size(), "node"), expected),
                     0) +
           paragraph(fmt::format("A node with a clean record has a risk of {}; a factor such as ×2 "
                                 "multiplies its rate of incidents.",
                                 percent(risk.clean_probability)),
                     0) +
           paragraph(selector::describe(risk.fit), 0);
}

JsonText to_json(const selector::FleetRisk& risk) {
    std::vector<JsonText> nodes;
    for (const selector::NodeRisk& node : risk.nodes) {
        std::vector<JsonText> reasons;
        for (const selector::RiskReason& reason : node.reasons)
            reasons.emplace_back().add("message", reason.text).add("factor", reason.factor);
        nodes.emplace_back()
            .add("node", node.node)
            .add("probability", node.probability)
            .add("in_service", !node.past.down)
            .add("incidents", node.past.incidents)
            .add("reasons", reasons);
    }
    return JsonText()
        .add("nodes", nodes)
        .add("clean_probability", risk.clean_probability)
        .add("at", risk.at)
        .add("horizon_s", std::chrono::duration<double>(risk.horizon).count())
        .add("fit", risk_fit_json(risk.fit, risk.version))
        .add("warnings", risk.warnings);
}

std::string format_backtest(const selector::Backtest& backtest) {
    Rows rows{{"model", "AUC", "concordance", "Brier", "predicted", "calibration", "riskiest tenth"}};
    Rows bins{{"forecasts", "mean risk", "predicted", "observed"}};
    for (const auto& [kind, score] : backtest.models) {
        rows.push_back({marked(kind, backtest.chosen), or_dash(score.auc), or_dash(score.concordance),
                        fmt::format("{:.6f}", score.brier), fmt::format("{:.1f}", score.total.predicted),
                        or_dash(predicted_over_observed(score.total)),
                        score.riskiest_tenth ? percent(*score.riskiest_tenth) : "-"});
        if (kind != backtest.chosen.kind) continue;
        for (const selector::CalibrationBin& bin : score.calibration) {
            bins.push_back({std::to_string(bin.forecasts),
                            percent(bin.predicted / static_cast<double>(bin.forecasts)),
                            fmt::format("{:.1f}", bin.predicted), std::to_string(bin.observed)});
        }
    }
    Rows rules{{"simple rule", "AUC", "concordance", "riskiest tenth"}};
    for (const auto& [name, score] : backtest.rules) {
        rules.push_back({std::string(name), or_dash(score.auc), or_dash(score.concordance),
                         score.riskiest_tenth ? percent(*score.riskiest_tenth) : "-"});
    }
    const selector::CalibrationBin& total = backtest.models.front().score.total;
    return paragraph(
               fmt::format("Fitted up to {}, then asked every {} until {}: {}, of which {} met an incident.",
                           moment(backtest.chosen.until), format_duration(backtest.horizon),
                           moment(backtest.end), counted(total.forecasts, "forecast"), total.observed),
               0) +
           '\n' + format_table(rows) +
           "* is what `risk fit` gives from the earlier part alone. Calibration is predicted over "
           "observed.\n" +
           auc_legend +
           "Concordance: how often the riskier of two nodes failed first. Brier: the mean squared error of "
           "the risks.\n"
           "Riskiest tenth: the share of incidents that fell in that tenth of the forecasts.\n" +
           paragraph(selector::describe(backtest.chosen), 0) + '\n' + format_table(rules) +
           "\nThe model marked *, from its safest forecasts to its riskiest:\n" + format_table(bins);
}

JsonText to_json(const selector::Backtest& backtest) {
    std::vector<JsonText> models;
    for (const auto& [kind, score] : backtest.models) {
        std::vector<JsonText> bins;
        for (const selector::CalibrationBin& bin : score.calibration) bins.push_back(bin_json(bin));
        models.push_back(JsonText()
                             .add("model", to_string(kind))
                             .add("chosen", kind == backtest.chosen.kind)
                             .add("auc", score.auc)
                             .add("concordance", score.concordance)
                             .add("brier", score.brier)
                             .add("log_loss", score.log_loss)
                             .add("calibration", predicted_over_observed(score.total))
                             .add("riskiest_tenth", score.riskiest_tenth)
                             .add("total", bin_json(score.total))
                             .add("bins", bins));
    }
    std::vector<JsonText> rules;
    for (const auto& [name, score] : backtest.rules) {
        rules.emplace_back()
            .add("rule", name)
            .add("auc", score.auc)
            .add("concordance", score.concordance)
            .add("riskiest_tenth", score.riskiest_tenth);
    }
    return JsonText()
        .add("models", models)
        .add("rules", rules)
        .add("end", backtest.end)
        .add("horizon_s", std::chrono::duration<double>(backtest.horizon).count())
        .add("fit", risk_fit_json(backtest.chosen, 0));
}

}  // namespace fleetvet::report
