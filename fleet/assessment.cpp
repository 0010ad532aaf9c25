#include "fleet/assessment.hpp"

#include <mutex>

#include "core/error.hpp"
#include "history/criteria_versions.hpp"
#include "history/results.hpp"
#include "platform/host.hpp"
#include "validator/judge.hpp"

namespace fleetvet {

FleetIndex index_store(Store& store, const Assessment& assessment) {
    std::vector<Snapshot> latest = latest_snapshots(store, assessment.until, assessment.panel);
    if (latest.empty()) {
        throw Error("the store {} has no results{}; add some with `fleetvet import` or `fleetvet run`",
                    store.path().string(),
                    assessment.until == Time::max() ? "" : " up to " + format_time(assessment.until));
    }
    return {std::move(latest), assessment.settings, assessment.oldest};
}

Learned learn_from_store(Store& store, const Assessment& assessment, Lowering lowering) {
    Transaction transaction(store, Transaction::Mode::write);
    const FleetIndex fleet = index_store(store, assessment);
    Learned learned{learn(fleet, newest_criteria(store), lowering)};
    learned.findings = review(fleet, learned.criteria);
    // Never dated before a result that they know, whatever the clocks say, or `judge --at` would see ahead.
    add_criteria(store, learned.criteria, std::max(current_time(), fleet.newest()));
    transaction.commit();
    return learned;
}

Judgement judge_store(Store& store, const Assessment& assessment, std::optional<Criteria> criteria) {
    Transaction reading(store, Transaction::Mode::read);
    const FleetIndex fleet = index_store(store, assessment);
    if (!criteria) {
        criteria = learn(fleet);
        criteria->version = 0;
    }
    std::mutex one_reader;
    const auto past = [&](const std::string& node) {
        const std::lock_guard lock(one_reader);
        return past_snapshots(store, node, assessment.until);
    };
    Judgement judgement = judge(fleet, {std::move(*criteria), assessment.floors, assessment.topology, past});
    reading.commit();
    return judgement;
}

}  // namespace fleetvet
