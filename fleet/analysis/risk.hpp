#pragma once

// The risk models, fed from the store.

#include <map>
#include <string>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "history/ledger/incidents.hpp"
#include "selector/offenders/offenders.hpp"
#include "selector/risk/risk_reasons.hpp"

namespace fleetvet::fleet {

/// The incident log as of `until`, with signs from the results of the half year before `fitted_at` and on.
[[nodiscard]] IncidentLog training_log(history::Store& store, Time until,
                                       std::optional<Time> fitted_at = std::nullopt);

/// The stored fit that may be used at `at`; or else, with version 0, one made now and not stored.
/// A stored prior is passed over, since there may be more history by now.
[[nodiscard]] history::StoredRiskFit usable_risk_fit(history::Store& store, Time at);

/// From the jobs that had ended by `at`: since `since`, or else in the `offender_window`. `log` has the
/// repairs.
[[nodiscard]] selector::OffenderRanking offenders_from_store(history::Store& store, const IncidentLog& log,
                                                             Time at,
                                                             std::optional<Time> since = std::nullopt);

/// The risk of every node that the store knows, and of `more_nodes`, from only what was known at `at`.
/// An empty store gives the prior. What `judgement` has found in a node's telemetry raises its risk, and
/// so does being a repeat offender.
[[nodiscard]] selector::FleetRisk risk_from_store(history::Store& store, Time at, Duration horizon,
                                                  const std::vector<std::string>& more_nodes = {},
                                                  const Judgement& judgement = {});

struct Outlook {
    selector::FleetRisk risk;
    std::map<std::string, selector::Offender> offenders;  ///< Those that raise it, by node.
};

/// The same risk, for a caller that shows the repeat offenders too.
[[nodiscard]] Outlook outlook_from_store(history::Store& store, Time at, Duration horizon,
                                         const std::vector<std::string>& more_nodes,
                                         const Judgement& judgement);

/// Fits and stores a model if there is history enough, and no stored fit is from the last week. A kind and a
/// seed that the operator chose are kept.
void refresh_risk_fit(history::Store& store, Time now);

/// Opens an incident for each node with a certain defect, and ends that of each node that has none left.
void record_defects(history::Store& store, const Judgement& judgement, Time now);

}  // namespace fleetvet::fleet
