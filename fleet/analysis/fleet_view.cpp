#include "fleet/analysis/fleet_view.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "fleet/analysis/marks.hpp"
#include "fleet/telemetry/store_telemetry.hpp"
#include "history/ledger/acceptances.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/roster.hpp"
#include "history/ledger/suites.hpp"
#include "history/results/fabric.hpp"
#include "history/results/results.hpp"
#include "history/results/scans.hpp"
#include "history/results/telemetry.hpp"
#include "platform/host.hpp"
#include "validator/network/cable_findings.hpp"
#include "validator/network/network_verdicts.hpp"
#include "validator/network/pair_records.hpp"
#include "validator/roster/waivers.hpp"
#include "validator/telemetry_verdicts.hpp"

namespace fleetvet::fleet {
namespace {

using Transaction = history::Transaction;

[[noreturn]] void fail_empty(const history::Store& store, const JudgeOptions& assessment) {
    throw Error("the store {} has no results{}; add some with `fleetvet nightly`, `run` or `import`",
                store.path().string(),
                assessment.until == Time::max() ? "" : " up to " + format_time(assessment.until));
}

/// The latest time that a result can truly have.
Time latest_real_time(const validator::EvidenceRules& rules) {
    return rules.now + max_clock_skew;
}

validator::EvidenceRules rules_for(history::Store& store, const JudgeOptions& assessment) {
    const Time today = platform::current_time();
    validator::EvidenceRules rules{.now = assessment.until == Time::max() ? today : assessment.until,
                                   .max_age = assessment.settings.max_age,
                                   .since = assessment.oldest};
    rules.suites = suites_in_force(store, rules.fresh_since(rules.now),
                                   std::min(assessment.until, latest_real_time(rules)));
    rules.is_archive = rules.suites.nights.empty() && !assessment.ages_from_now;
    rules.roster = load_roster(store, today, assessment.until);
    return rules;
}

std::vector<PartMark> marks_under(const validator::EvidenceRules& rules, history::Store& store,
                                  const JudgeOptions& assessment) {
    return find_marks(store, rules, std::min(assessment.until, latest_real_time(rules)));
}

/// Takes the nodes that the judgement is not about for retired, and returns those that are not really.
std::set<std::string> leave_out_others(history::Store& store, const JudgeOptions& assessment,
                                       Roster& roster) {
    std::set<std::string> others;
    if (assessment.is_of_fleet) others = nodes_not_joined(store);
    if (assessment.delivery) {
        for (const auto& [node, cohort] : known_nodes(store)) {
            if (!assessment.delivery->nodes.contains(node)) others.insert(node);
        }
    }
    std::erase_if(others, [&](const auto& node) { return roster.service_of(node) == Service::retired; });
    for (const std::string& node : others) roster.absent[node] = {Service::retired};
    return others;
}

/// A scan keeps the topology that it ran with, if it had one.
std::vector<Scan> scans_in_force(history::Store& store, const validator::PairRecords& pairs,
                                 const JudgeOptions& assessment, validator::EvidenceRules& rules) {
    std::vector<Scan> scans;
    if (assessment.panel.empty()) scans = standing_scans(store, assessment.oldest, assessment.until);
    std::erase_if(scans, [&](const Scan& scan) { return rules.is_future(scan.time); });
    for (Scan& scan : scans) {
        if (std::ranges::all_of(scan.hosts, [](const ScanHost& host) { return host.path.empty(); }))
            scan.place_hosts(assessment.topology);
    }
    for (Scan& scan : pairs.scans(assessment.topology, rules)) {
        rules.between_nodes.insert(scan.benchmark);
        scans.push_back(std::move(scan));
    }
    std::ranges::stable_sort(scans, {}, &Scan::time);
    return scans;
}

}  // namespace

void FleetView::catch_up() {
    Transaction reading(store_, Transaction::Mode::read);
    if (const history::Store::Revision now = store_.revision(); revision_ != now) {
        revision_.reset();
        std::vector<Snapshot> latest = index_ ? std::move(*index_).release() : std::vector<Snapshot>();
        index_.reset();
        validator::EvidenceRules rules = rules_for(store_, options_);
        outsiders_ = leave_out_others(store_, options_, rules.roster);
        latest = latest_snapshots(store_, options_.until, options_.panel, std::move(latest),
                                  latest_real_time(rules));
        const validator::PairRecords pairs(latest, options_.topology, options_.settings);
        scans_ = scans_in_force(store_, pairs, options_, rules);
        rules.marks = marks_under(rules, store_, options_);
        cables_.reset();
        of_telemetry_.reset();
        if (latest.empty() && scans_.empty() && cable_findings(cables()).empty() &&
            telemetry_sources(store_).empty())
            fail_empty(store_, options_);
        // Criteria are read only if some value is in doubt.
        screened_by_.reset();
        rules.is_positive = [this](const Criterion& names) {
            if (!screened_by_) screened_by_ = criteria_for(store_, options_).value_or(Criteria{});
            return validator::is_positive(screened_by_->find(names));
        };
        index_.emplace(std::move(latest), options_.settings, std::move(rules));
        revision_ = now;
    }
    reading.commit();
}

const validator::FleetIndex& FleetView::index() {
    catch_up();
    return index_.value();
}

bool FleetView::has_fresh_results() {
    return std::ranges::any_of(index().columns(), [](const auto& column) { return column.devices > 0; });
}

const std::vector<Scan>& FleetView::scans() {
    catch_up();
    return scans_;
}

validator::References FleetView::references(std::optional<Criteria> criteria) {
    if (!criteria) {
        criteria = validator::learn(index());
        criteria->version = 0;
    }
    const auto past = [this](const std::string& node, Steps steps) {
        const Time until = std::min(options_.until, latest_real_time(index_->rules()));
        const std::lock_guard lock(one_reader_);
        std::vector<Snapshot> snapshots = past_snapshots(store_, node, until, steps);
        if (options_.delivery)
            std::erase_if(snapshots, [&](const auto& one) { return one.time < options_.delivery->started; });
        return snapshots;
    };
    return {std::move(*criteria), options_.floors, options_.topology, past, options_.references};
}

Judgement FleetView::judge_own_results(const validator::References& references) {
    Transaction reading(store_, Transaction::Mode::read);
    Judgement judgement = validator::judge(index(), references);
    reading.commit();
    return judgement;
}

const std::vector<validator::Cable>& FleetView::cables() {
    if (!cables_) cables_ = stored_cables(store_, options_);
    return *cables_;
}

void FleetView::add_scans(Judgement& judgement) {
    // A few nodes alone cannot tell which end of a slow pair is at fault.
    if (!options_.panel.empty() || scans().empty()) return;
    const validator::EvidenceRules& rules = index().rules();
    const auto& nights = rules.suites.nights;
    const Time fresh_since = rules.fresh_since(scans_.back().time);
    validator::add_network_verdicts(judgement, scans_, options_.settings,
                                    nights.empty() ? Time::min() : nights.back().started, fresh_since);
    apply_roster(judgement, index());
}

const Judgement& FleetView::judge_telemetry() {
    const validator::FleetIndex& results = index();
    if (!of_telemetry_) {
        const Time until = std::min(options_.until, latest_real_time(results.rules()));
        of_telemetry_ = validator::judge_telemetry(reduce_stored_telemetry(store_, until), results);
    }
    return *of_telemetry_;
}

Judgement FleetView::with_network(Judgement judgement) {
    add_scans(judgement);
    if (options_.panel.empty() && !options_.delivery && !judge_telemetry().nodes.empty()) {
        validator::add_telemetry_verdicts(judgement, judge_telemetry());
        apply_roster(judgement, index());
    }
    std::erase_if(judgement.retired, [&](const std::string& node) { return outsiders_.contains(node); });
    if (!options_.panel.empty() || cables().empty()) return judgement;
    name_cables(judgement, cables());
    std::ranges::move(cable_findings(cables()), std::back_inserter(judgement.findings));
    return judgement;
}

Judgement FleetView::judge(const validator::References& references) {
    Transaction reading(store_, Transaction::Mode::read);
    Judgement judgement = with_network(judge_own_results(references));
    reading.commit();
    return judgement;
}

std::vector<NodeVerdict> FleetView::judge_nodes(const validator::References& references,
                                                const std::set<std::string>& nodes) {
    Transaction reading(store_, Transaction::Mode::read);
    Judgement judgement{.nodes = validator::judge_nodes(index(), references, nodes)};
    add_scans(judgement);
    if (options_.panel.empty() && validator::blames_network(judgement)) name_cables(judgement, cables());
    reading.commit();
    std::erase_if(judgement.nodes, [&](const NodeVerdict& node) { return !nodes.contains(node.node); });
    return std::move(judgement.nodes);
}

bool FleetView::store_criteria(const Criteria& criteria) {
    // Never dated before a result that they know, whatever the clocks say, or `judge --at` would see ahead.
    add_criteria(store_, criteria, std::max(platform::current_time(), index().newest()));
    if (!screened_by_) return false;
    revision_.reset();
    index_.reset();
    return true;
}

Learned FleetView::learn(validator::Lowering lowering) {
    Transaction transaction(store_, Transaction::Mode::write);
    const auto is_stale = [](const auto& node) { return node.snapshots.empty(); };
    if (!index().nodes().empty() && std::ranges::all_of(index().nodes(), is_stale)) {
        throw Error(
            "no result is fresh enough to learn from; measure the fleet again, or give --max-age none if "
            "old results will do");
    }
    Learned learned{validator::learn(index(), newest_criteria(store_), lowering)};
    learned.findings = review(index(), learned.criteria);
    store_criteria(learned.criteria);
    transaction.commit();
    return learned;
}

validator::FleetIndex index_store(history::Store& store, const JudgeOptions& assessment) {
    validator::EvidenceRules rules = rules_for(store, assessment);
    std::vector<Snapshot> latest =
        latest_snapshots(store, assessment.until, assessment.panel, {}, latest_real_time(rules));
    if (latest.empty()) fail_empty(store, assessment);
    rules.screens_values = false;
    return {std::move(latest), assessment.settings, std::move(rules)};
}

std::vector<validator::Cable> stored_cables(history::Store& store, const JudgeOptions& assessment) {
    const FabricHistory fabric =
        fabric_history(store, std::min(assessment.until, platform::current_time() + max_clock_skew));
    if (fabric.is_empty()) return {};
    const Time newest = std::max(fabric.links.empty() ? unknown_time : fabric.links.back().seen,
                                 fabric.sweeps.empty() ? unknown_time : fabric.sweeps.back().time);
    return validator::find_cables(fabric, rules_for(store, assessment).fresh_since(newest));
}

std::vector<PartMark> stored_marks(history::Store& store, const JudgeOptions& assessment) {
    return marks_under(rules_for(store, assessment), store, assessment);
}

Judgement judge_store(history::Store& store, const JudgeOptions& assessment,
                      std::optional<Criteria> criteria) {
    Transaction reading(store, Transaction::Mode::read);
    FleetView view(store, assessment);
    Judgement judgement = view.judge(view.references(std::move(criteria)));
    reading.commit();
    return judgement;
}

std::optional<Criteria> criteria_for(history::Store& store, const JudgeOptions& assessment) {
    if (assessment.until == Time::max()) return criteria_in_force(store);
    return criteria_as_of(store, assessment.until);
}

std::optional<Criteria> criteria_or_none(history::Store& store, const JudgeOptions& assessment) {
    std::optional<Criteria> criteria = criteria_for(store, assessment);
    return criteria && criteria->version == 0 ? std::nullopt : std::move(criteria);
}

}  // namespace fleetvet::fleet
