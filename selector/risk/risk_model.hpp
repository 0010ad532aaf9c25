#pragma once

// The chance that a node has an incident. docs/how-it-works/risk.md describes the models.
//
//     const RiskFit fit = fit_risk(log, now);                  // selector/risk/model_selection.hpp
//     const auto model = make_risk_model(fit);
//     for (const auto& [node, past] : node_pasts(log, now))    // or keep each `NodeFeatures` up to date
//         model->probability(past, now, 24h);

#include <memory>

#include "core/planning/risk_fit.hpp"
#include "selector/risk/event_history.hpp"

namespace fleetvet::selector {

/// Never changes, so any number of threads may ask it. An answer takes a few microseconds at most.
class RiskModel {
public:
    virtual ~RiskModel() = default;

    /// −log of the chance that the node lasts from `at` through `horizon`. It adds up over nodes. A node
    /// that is down is taken as if it came back at `at`.
    [[nodiscard]] double cumulative_hazard(const NodeFeatures& past, Time at, Duration horizon) const;

    /// The chance that it does not last.
    [[nodiscard]] double probability(const NodeFeatures& past, Time at, Duration horizon) const;

protected:
    [[nodiscard]] static double hazard_of_member(const RiskModel& member, const NodeFeatures& past, Time at,
                                                 double days) {
        return member.hazard_over(past, at, days);
    }

private:
    /// The same of a node in service.
    [[nodiscard]] virtual double hazard_over(const NodeFeatures& past, Time at, double days) const = 0;
};

/// Throws `Error` if the parameters are not those of the fit's kind.
[[nodiscard]] std::unique_ptr<RiskModel> make_risk_model(const RiskFit& fit);

/// Fits one of `risk_model_kinds`, on however little. The same past and seed give the same fit.
[[nodiscard]] RiskFit fit_risk_model(RiskModelKind kind, const EventHistory& fleet, std::uint64_t seed = 1);

}  // namespace fleetvet::selector
