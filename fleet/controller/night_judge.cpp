#include "fleet/controller/night_judge.hpp"

#include <algorithm>

#include "history/ledger/criteria_versions.hpp"

namespace fleetvet::fleet {

void NightJudge::fit() {
    history::Store& store = view_.store();
    if (fitted_at_ == store.revision()) return;
    of_own_results_.reset();
    reported_since_fit_.clear();
    const bool is_of_delivery = view_.options().delivery.has_value();
    if (is_of_delivery) {
        learned_ = validator::learn(view_.index());
        learned_.version = 0;
    } else if (!is_stored_) {
        learned_ = newest_criteria(store);
        is_new_ = learned_.version == 0 || view_.has_fresh_results();
        if (is_new_) learned_ = validator::learn(view_.index(), learned_);
    }
    const bool pinned =
        !is_of_delivery && std::ranges::any_of(list_criteria(store), &history::CriteriaVersion::pinned);
    references_ = view_.references(pinned ? criteria_in_force(store) : learned_);
    fitted_at_ = store.revision();
}

bool NightJudge::is_fit_outdated() {
    const validator::FleetIndex& fleet = view_.index();
    const auto has_changed = [&](const validator::FleetIndex::Cohort& cohort) {
        const auto changed = std::ranges::count_if(cohort.nodes, [&](std::uint32_t node) {
            return reported_since_fit_.contains(fleet.nodes()[node].name);
        });
        return changed > 0 && 10 * changed >= std::ssize(cohort.nodes);
    };
    const auto is_new = [&](const validator::FleetIndex::MetricGroup& column) {
        return column.is_judged() && column.is_fleet() && learned_.find(column.blank) == nullptr;
    };
    return !fitted_at_ || std::ranges::any_of(fleet.cohorts(), has_changed) ||
           std::ranges::any_of(fleet.columns(), is_new);
}

std::vector<NodeVerdict> NightJudge::wave(const std::set<std::string>& reported) {
    history::Transaction reading(view_.store(), history::Transaction::Mode::read);
    reported_since_fit_.insert(reported.begin(), reported.end());
    if (is_fit_outdated()) fit();
    std::vector<NodeVerdict> verdicts = view_.judge_nodes(references_, reported);
    reading.commit();
    return verdicts;
}

Judgement NightJudge::everyone() {
    history::Transaction reading(view_.store(), history::Transaction::Mode::read);
    fit();
    if (!of_own_results_) of_own_results_ = view_.judge_own_results(references_);
    Judgement judgement = view_.with_network(*of_own_results_);
    reading.commit();
    return judgement;
}

void NightJudge::store_criteria() {
    history::Transaction transaction(view_.store(), history::Transaction::Mode::write);
    fit();
    if (is_new_ && view_.store_criteria(learned_)) fitted_at_.reset();
    is_stored_ = true;
    transaction.commit();
}

}  // namespace fleetvet::fleet
