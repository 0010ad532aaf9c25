#pragma once

// Judging through a night, as its results come in.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::fleet {

/// It judges by the pinned criteria, or else by those that the night would store if it ended now. A
/// delivery is judged by criteria that are learned from it alone, and never stored.
class NightJudge {
public:
    explicit NightJudge(FleetView& view) : view_(view) {}

    [[nodiscard]] FleetView& view() const { return view_; }

    /// The verdicts of nodes that have just reported. Criteria are fitted anew only once a tenth of a cohort
    /// has reported since the last fit, or when a metric has none.
    [[nodiscard]] std::vector<NodeVerdict> wave(const std::set<std::string>& reported);

    /// The verdict of every node, by criteria that know every result. The fleet is judged again only if its
    /// results have changed.
    [[nodiscard]] Judgement everyone();

    /// Stores the next version of the criteria, unless there was nothing to learn from. No other is learned
    /// afterwards.
    void store_criteria();

    /// Those of the last judgement.
    [[nodiscard]] const validator::References& references() const { return references_; }

private:
    void fit();
    [[nodiscard]] bool is_fit_outdated();

    FleetView& view_;
    Criteria learned_;
    bool is_new_ = false;
    bool is_stored_ = false;
    validator::References references_;
    std::optional<history::Store::Revision> fitted_at_;
    std::set<std::string> reported_since_fit_;
    std::optional<Judgement> of_own_results_;  // by the last fit
};

}  // namespace fleetvet::fleet
