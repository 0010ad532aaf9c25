#include "selector/risk/risk_model.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>

#include "core/base/error.hpp"
#include "selector/risk/covariates.hpp"
#include "selector/survival/additive_hazard.hpp"
#include "selector/survival/cox.hpp"
#include "selector/survival/cox_time.hpp"
#include "selector/survival/smooth_hazard.hpp"

namespace fleetvet::selector {
namespace {

constexpr double prior_incidents = 2;  // the prior weighs as much as a history of this many
constexpr double cox_ridge = 8;

class ConstantRate final : public RiskModel {
public:
    explicit ConstantRate(const RiskFit& fit) : rate_(fit.rate) {}

private:
    [[nodiscard]] double hazard_over(const NodeFeatures& /*past*/, Time /*at*/, double days) const override {
        return rate_ * days;
    }

    double rate_;
};

/// Each node has a constant rate of its own, drawn from a gamma distribution, which its count then narrows.
class RateByCount final : public RiskModel {
public:
    explicit RateByCount(const RiskFit& fit) : rate_(fit.rate), shape_(fit.shape) {}

private:
    [[nodiscard]] double hazard_over(const NodeFeatures& past, Time at, double days) const override {
        return (shape_ + static_cast<double>(past.incidents)) *
               std::log1p(days / (shape_ / rate_ + past.days_served(at)));
    }

    double rate_;
    double shape_;
};

/// What recent-count adds up: a rate that all nodes have, the node's own rate so far, and its faded
/// incidents.
using HazardTerms = std::array<double, 2 + fading_days.size()>;

/// Added to a node's service, so that one early incident does not make a high rate.
double days_for_half_an_incident(double rate) {
    return 0.5 / rate;
}

HazardTerms terms_at(const NodeFeatures& past, Time at, double rate) {
    HazardTerms terms{
        1, static_cast<double>(past.incidents) / (past.days_served(at) + days_for_half_an_incident(rate))};
    const double age = std::max(0.0, in_days(at - past.changed));
    for (std::size_t i = 0; i < fading_days.size(); ++i)
        terms[2 + i] = past.recent[i] * std::exp(-age / fading_days[i]);
    return terms;
}

/// Their integrals over `days` from `at`, if no incident comes.
HazardTerms terms_over(const NodeFeatures& past, Time at, double days, double rate) {
    if (past.incidents == 0) return {days};
    HazardTerms terms = terms_at(past, at, rate);
    terms[0] = days;
    terms[1] = static_cast<double>(past.incidents) *
               std::log1p(days / (past.days_served(at) + days_for_half_an_incident(rate)));
    for (std::size_t i = 0; i < fading_days.size(); ++i)
        terms[2 + i] *= -fading_days[i] * std::expm1(-days / fading_days[i]);
    return terms;
}

/// Every incident adds to the hazard, partly for a while and partly for good (a Hawkes process).
class RateByRecentCount final : public RiskModel {
public:
    explicit RateByRecentCount(const RiskFit& fit) : rate_(fit.rate), weights_(fit.weights) {}

private:
    [[nodiscard]] double hazard_over(const NodeFeatures& past, Time at, double days) const override {
        const HazardTerms terms = terms_over(past, at, days, rate_);
        return std::inner_product(terms.begin(), terms.end(), weights_.begin(), 0.0);
    }

    double rate_;
    std::vector<double> weights_;
};

std::vector<double> fit_recent_count(const EventHistory& fleet, double rate) {
    // Before the log is seen, a fifth of a node's rate so far carries on, and an incident brings a twentieth
    // of another at each pace. That belief is weak: it only keeps a term from vanishing, and so from tying
    // nodes.
    constexpr double own_rate_prior = 0.2;
    constexpr double relapses_prior = 0.05;
    constexpr double prior_worth = 0.3;
    HazardTerms prior{rate, own_rate_prior};
    for (std::size_t i = 0; i < fading_days.size(); ++i) prior[2 + i] = relapses_prior / fading_days[i];

    std::vector<double> at_incidents;
    HazardTerms exposures{};
    for_each_spell(fleet, [&](const AtRiskInterval& spell, const NodeFeatures& past) {
        // A node that only its first incident names was sure to have one, so its time until then tells
        // nothing.
        const Time known = fleet.nodes[spell.node].known;
        const Time from = std::max(spell.period.from, known);
        const Time to = spell.period.to;
        if (to <= known) return;
        std::ranges::transform(exposures, terms_over(past, from, in_days(to - from), rate), exposures.begin(),
                               std::plus{});
        if (spell.failed) std::ranges::copy(terms_at(past, to, rate), std::back_inserter(at_incidents));
    });
    return fit_additive_hazard(at_incidents, exposures, prior, prior_worth);
}

/// The weighted mean of its members' hazards, so it is as well calibrated as they are.
class BlendedHazard final : public RiskModel {
public:
    explicit BlendedHazard(const RiskFit& fit) {
        for (const RiskFit& member : fit.members)
            members_.emplace_back(member.share, make_risk_model(member));
    }

private:
    [[nodiscard]] double hazard_over(const NodeFeatures& past, Time at, double days) const override {
        double sum = 0;
        for (const auto& [share, model] : members_) sum += share * hazard_of_member(*model, past, at, days);
        return sum;
    }

    std::vector<std::pair<double, std::unique_ptr<RiskModel>>> members_;
};

bool is_banded(RiskModelKind kind) {
    return kind == RiskModelKind::since_repair || kind == RiskModelKind::cox ||
           kind == RiskModelKind::cox_time;
}

double network_time(double age) {
    return std::log(std::clamp(age, 0.02, 2048.0));
}

/// The log relative risk in a band of time since repair: 0, Cox's or Cox-Time's.
double log_risk(const RiskFit& fit, std::size_t band, std::span<const double> covariates) {
    constexpr double most = 10;
    double value = 0;
    if (fit.kind == RiskModelKind::cox) {
        value = std::inner_product(covariates.begin(), covariates.end(), fit.weights.begin(), 0.0);
    } else if (fit.kind == RiskModelKind::cox_time) {
        const double middle = age_bands()[band] * 1.19;  // half a step of √2
        value = cox_time_log_risk(fit.weights, network_time(middle), covariates);
    }
    return std::clamp(value, -most, most);
}

/// A baseline hazard by time since repair, times a relative risk.
class BandedHazard final : public RiskModel {
public:
    explicit BandedHazard(RiskFit fit) : fit_(std::move(fit)) {}

private:
    [[nodiscard]] double hazard_over(const NodeFeatures& past, Time at, double days) const override {
        const Covariates covariates(past, fit_);
        const double age = age_of(past, at);
        double sum = 0;
        // From the start of the last band, so that rounding never tells two nodes that never failed apart.
        const double start = std::min(age, age_bands().back());
        for_each_band(age_bands(), start, start + days, [&](std::size_t band, double length) {
            sum += length * fit_.hazards[band] * std::exp(log_risk(fit_, band, covariates.values()));
        });
        return sum;
    }

    RiskFit fit_;
};

struct Service {
    std::size_t incidents = 0;
    double days = 0;
};

/// The shape that makes the nodes' counts likeliest, under a weak prior that nodes differ somewhat.
double fit_shape(const std::vector<Service>& nodes, double rate) {
    double best = 1;
    double best_posterior = -std::numeric_limits<double>::infinity();
    for (int step = -24; step <= 48; ++step) {
        const double log_shape = step / 8.0;
        const double shape = std::exp(log_shape);
        double posterior = -(log_shape - 1) * (log_shape - 1) / 4;
        for (const Service& node : nodes) {
            posterior -= (shape + static_cast<double>(node.incidents)) * std::log1p(rate * node.days / shape);
            for (std::size_t k = 1; k < node.incidents; ++k)
                posterior += std::log1p(static_cast<double>(k) / shape);
        }
        if (posterior > best_posterior) {
            best_posterior = posterior;
            best = shape;
        }
    }
    return best;
}

void fit_banded(const EventHistory& fleet, RiskFit& fit) {
    if (fit.kind != RiskModelKind::since_repair) {
        fit.categories = frequent_categories(fleet);
        fit.uses_signs =
            std::ranges::any_of(fleet.nodes, [](const NodeEvents& node) { return !node.signs.empty(); });
    }
    const SurvivalData data = survival_data(fleet, fit);
    if (fit.kind == RiskModelKind::cox) fit.weights = fit_cox(data, cox_ridge).coefficients;
    if (fit.kind == RiskModelKind::cox_time) {
        const int epochs = fit.incidents > 2000 ? 30 : 100;  // a long log's epochs are long too
        fit.weights = fit_cox_time(
            data, {.seed = fit.seed, .max_epochs = epochs, .patience = 10, .time_input = network_time});
    }
    const auto relative = [&](std::size_t band, std::span<const double> covariates) {
        return log_risk(fit, band, covariates);
    };
    fit.hazards = smooth_hazard(breslow_tallies(data, age_bands(), relative), fit.rate);
}

bool is_sound(const RiskFit& fit) {
    const auto positive = [](double value) { return std::isfinite(value) && value > 0; };
    if (!positive(fit.rate) || !positive(fit.shape) || fit.categories.size() > max_categories) return false;
    if (fit.kind == RiskModelKind::blend)
        return !fit.members.empty() && std::ranges::all_of(fit.members, positive, &RiskFit::share);
    if (fit.kind == RiskModelKind::recent_count)
        return fit.weights.size() == HazardTerms{}.size() && std::ranges::all_of(fit.weights, positive);
    if (!is_banded(fit.kind)) return true;
    const std::size_t width = covariate_names(fit).size();
    const std::size_t weights = fit.kind == RiskModelKind::cox        ? width
                                : fit.kind == RiskModelKind::cox_time ? cox_time_size(width)
                                                                      : 0;
    return fit.hazards.size() == age_bands().size() && std::ranges::all_of(fit.hazards, positive) &&
           fit.weights.size() == weights &&
           std::ranges::all_of(fit.weights, [](double weight) { return std::abs(weight) < 1e50; });
}

}  // namespace

double RiskModel::cumulative_hazard(const NodeFeatures& past, Time at, Duration horizon) const {
    const double days = std::max(0.0, in_days(horizon));
    if (!past.down) return past.hazard_ratio * hazard_over(past, at, days);
    NodeFeatures back = past;
    back.repair(at);
    return past.hazard_ratio * hazard_over(back, at, days);
}

double RiskModel::probability(const NodeFeatures& past, Time at, Duration horizon) const {
    return -std::expm1(-cumulative_hazard(past, at, horizon));
}

std::unique_ptr<RiskModel> make_risk_model(const RiskFit& fit) {
    if (!is_sound(fit)) {
        throw Error("the fitted risk model is not a whole {} model; run `fleetvet risk fit` again",
                    to_string(fit.kind));
    }
    if (fit.kind == RiskModelKind::constant) return std::make_unique<ConstantRate>(fit);
    if (fit.kind == RiskModelKind::count) return std::make_unique<RateByCount>(fit);
    if (fit.kind == RiskModelKind::recent_count) return std::make_unique<RateByRecentCount>(fit);
    if (fit.kind == RiskModelKind::blend) return std::make_unique<BlendedHazard>(fit);
    return std::make_unique<BandedHazard>(fit);
}

RiskFit fit_risk_model(RiskModelKind kind, const EventHistory& fleet, std::uint64_t seed) {
    RiskFit fit{
        .kind = kind, .until = fleet.until, .seed = seed, .from_prior = false, .nodes = fleet.nodes.size()};
    std::vector<Service> service(fleet.nodes.size());
    for_each_spell(fleet, [&](const AtRiskInterval& spell, const NodeFeatures& /*past*/) {
        service[spell.node].days += in_days(spell.period.to - spell.period.from);
        if (spell.failed) ++service[spell.node].incidents;
    });
    for (const Service& node : service) {
        fit.incidents += node.incidents;
        fit.node_days += node.days;
    }
    fit.rate = (static_cast<double>(fit.incidents) + prior_incidents) /
               (fit.node_days + prior_incidents / prior_incidents_per_day);
    if (kind == RiskModelKind::count) fit.shape = fit_shape(service, fit.rate);
    if (kind == RiskModelKind::recent_count) fit.weights = fit_recent_count(fleet, fit.rate);
    if (is_banded(kind)) fit_banded(fleet, fit);
    return fit;
}

}  // namespace fleetvet::selector
