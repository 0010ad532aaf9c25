#include "fleet/preflight/policy_overlay.hpp"

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "core/results/monitors.hpp"
#include "fleet/admission/policy_verdict.hpp"
#include "fleet/admission/watch_failures.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "platform/host.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/roster/waivers.hpp"

namespace fleetvet::fleet {
namespace {

/// A command of the site's is taken to.
bool depends_on_cpus(const std::string& benchmark, const agent::Suite& suite) {
    if (is_monitor(benchmark)) return false;
    const auto entry = std::ranges::find(suite.entries, benchmark, &agent::SuiteEntry::name);
    const agent::CatalogueEntry* ours = agent::find_benchmark(benchmark);
    return ours == nullptr || ours->hardware == agent::Hardware::host ||
           (entry != suite.entries.end() && !entry->command.empty());
}

/// A node that a part failed in is trusted again only once it is seen to have another.
void doubt_unseen_parts(const Policy& policy, const std::vector<Record>& records, NodeVerdict& node) {
    if (std::ranges::any_of(records, [](const Record& one) { return !one.device_id.empty(); })) return;
    for (const PartMark& mark : policy.marks) {
        if (mark.fault.node != node.node || mark.fault.device_id.empty()) continue;
        node.findings.push_back(
            {.severity = Verdict::inconclusive,
             .symptom = Symptom::missing,
             .against = Against::health,
             .device = mark.fault.device,
             .message = "the policy has a marked part in it, which was not seen to be gone",
             .device_id = mark.fault.device_id,
             .marks_part = true});
    }
}

bool is_bad_besides(const Finding& finding, const std::vector<Finding>& known) {
    const auto is_same = [&](const Finding& other) {
        return other.is_bad() && other.benchmark == finding.benchmark && other.metric == finding.metric &&
               other.device == finding.device;
    };
    return finding.is_bad() && std::ranges::none_of(known, is_same);
}

/// Some failures show only among peers, as a wrong result that is outvoted, or to the controller.
bool may_escape_policy(const Finding& finding) {
    return finding.outcome == Outcome::failed || finding.fault != FaultKind::none ||
           finding.symptom == Symptom::digest;
}

bool is_speed_record(const Record& record) {
    return record.outcome == Outcome::ok && record.better != Better::unknown && is_performance_metric(record);
}

}  // namespace

PolicyOverlay::PolicyOverlay(const PreflightJob& job)
    : job_(job), policy_(job.policy ? &*job.policy : nullptr) {
    if (policy_ == nullptr) return;
    suite_ = version_of(job.run_spec.suite);
    is_outdated_ = platform::current_time() - policy_->created > job.policy_expires;
    if (is_outdated_) return;
    for (const Criterion& one : policy_->criteria.metrics) {
        by_criteria_.emplace(one.cohort, one.benchmark, "");
        by_criteria_.emplace(one.cohort, one.benchmark, one.metric);
    }
    for (const Record& one : policy_->past) {
        by_past_.emplace(one.node, one.benchmark, "");
        by_past_.emplace(one.node, one.benchmark, one.metric);
    }
}

std::string PolicyOverlay::objection_to(const std::string& node) const {
    if (policy_ == nullptr) return "";
    if (policy_->out_of_service.contains(node)) return "the policy has it as in maintenance or retired";
    const auto listed = policy_->nodes.find(node);
    return listed != policy_->nodes.end() && listed->second.held ? "the policy has it as held" : "";
}

std::string PolicyOverlay::cohort_of(const std::string& node) const {
    return policy_ != nullptr && policy_->nodes.contains(node) ? policy_->nodes.at(node).cohort : "";
}

PolicyOverlay::Opinion PolicyOverlay::ask_policy(std::vector<Record> records) {
    const std::string node = records[0].node;
    // The agent changes the cohort that it was given only where it has fewer CPUs than the nights.
    const bool has_fewer_cpus =
        job_.run_spec.cohort.empty() && !cohort_of(node).empty() && records[0].cohort != cohort_of(node);
    const std::string cohort = has_fewer_cpus ? cohort_of(node) : records[0].cohort;
    Opinion opinion{records.size()};
    for (Record& record : records) {
        record.cohort = cohort;
        const std::string& benchmark = record.benchmark;
        const auto has_standard = [&](std::string_view metric) {
            return by_criteria_.contains({cohort, benchmark, metric}) ||
                   by_past_.contains({node, benchmark, metric});
        };
        const bool is_comparable = !job_.with_some_gpus.contains(node) &&
                                   !(has_fewer_cpus && depends_on_cpus(benchmark, job_.run_spec.suite));
        if (is_comparable && has_standard("")) {
            opinion.covered.insert(benchmark);
            if (!is_speed_record(record) || has_standard(record.metric)) continue;
            opinion.new_metrics[benchmark].insert(record.metric);
            uncovered_["a part of " + benchmark].insert(node);
        } else if (record.outcome == Outcome::ok && !is_monitor(benchmark)) {
            uncovered_[benchmark].insert(node);
        }
    }
    opinion.verdict = std::move(judge_by_policy(*policy_, records, suite_).nodes.at(0));
    doubt_unseen_parts(*policy_, records, opinion.verdict);
    return opinion;
}

void PolicyOverlay::apply(NodeVerdict& verdict, const std::vector<Record>& records) {
    if (policy_ == nullptr || records.empty()) return;
    Opinion& opinion = opinions_[verdict.node];
    if (opinion.records != records.size()) opinion = ask_policy(records);
    const NodeVerdict& theirs = opinion.verdict;
    const auto is_covered = [&](const std::string& benchmark) { return opinion.covered.contains(benchmark); };
    const auto is_wholly_covered = [&](const std::string& benchmark) {
        return is_covered(benchmark) && !opinion.new_metrics.contains(benchmark);
    };
    const auto is_of_new_metric = [&](const Finding& one) {
        const auto metrics = opinion.new_metrics.find(one.benchmark);
        return metrics != opinion.new_metrics.end() &&
               (one.metric.empty() || metrics->second.contains(one.metric));
    };

    // A job's environment differs from the nights', so its settings are compared only among its own nodes.
    std::erase_if(verdict.findings, [&](const Finding& one) {
        if (!is_covered(one.benchmark) || is_drift(one)) return false;
        if (one.symptom == Symptom::uncompared) return !is_of_new_metric(one);
        return !((may_escape_policy(one) || is_of_new_metric(one)) && is_bad_besides(one, theirs.findings));
    });
    std::vector<Waiver> waivers = policy_->waivers;
    std::erase_if(waivers, [](const Waiver& one) { return one.until <= platform::current_time(); });
    validator::apply_waivers(verdict, waivers);
    std::ranges::copy_if(theirs.findings, std::back_inserter(verdict.findings), [&](const Finding& one) {
        if (lacks_standard(one) && is_of_new_metric(one)) return false;
        return is_covered(one.benchmark) || one.marks_part;
    });
    std::ranges::copy_if(theirs.waived, std::back_inserter(verdict.waived),
                         [&](const Finding& one) { return is_covered(one.benchmark); });
    for (Finding& finding : verdict.findings) {
        if (!finding.is_bad() || !excuses(verdict, finding)) continue;
        finding.severity = Verdict::inconclusive;
        finding.message += ", but the test is broken on most of the cohort";
    }
    for (const auto list : {&NodeVerdict::dips, &NodeVerdict::unverified, &NodeVerdict::without_past}) {
        std::erase_if(verdict.*list, is_wholly_covered);
        if (list == &NodeVerdict::without_past) continue;
        for (const std::string& benchmark : theirs.*list) {
            if (is_covered(benchmark) && std::ranges::count(verdict.*list, benchmark) == 0)
                (verdict.*list).push_back(benchmark);
        }
    }
    if (!opinion.covered.empty()) {
        std::set<Basis> basis(verdict.basis.begin(), verdict.basis.end());
        basis.insert(theirs.basis.begin(), theirs.basis.end());
        verdict.basis.assign(basis.begin(), basis.end());
        verdict.explained = false;
    }
    validator::reconsider(verdict);
}

void PolicyOverlay::apply(Judgement& judgement) const {
    judgement.criteria_version = policy_ == nullptr || is_outdated_ ? 0 : policy_->criteria.version;
    const auto is_decided = [&](const auto& one) {
        return by_criteria_.contains({one.cohort, one.benchmark, one.metric});
    };
    std::erase_if(judgement.sensitivity, is_decided);
    std::erase_if(judgement.findings, [&](const FleetFinding& one) {
        return is_decided(one) && one.kind != FleetFinding::Kind::storage &&
               one.kind != FleetFinding::Kind::no_majority;
    });
}

bool PolicyOverlay::excuses(const NodeVerdict& node, const Finding& finding) const {
    return policy_ != nullptr && !finding.marks_part &&
           blames_test(*policy_, node.cohort, finding.benchmark, finding.metric, finding.fault);
}

}  // namespace fleetvet::fleet
