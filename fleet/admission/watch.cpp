#include "fleet/admission/watch.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "agent/watch/passive_reading.hpp"
#include "agent/watch/samples.hpp"
#include "agent/watch/sightings.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/admission/policy_verdict.hpp"
#include "fleet/admission/watch_failures.hpp"
#include "fleet/policy/ports_in_use.hpp"
#include "platform/interrupt.hpp"
#include "platform/paths.hpp"
#include "validator/attribute/diagnosis.hpp"

namespace fleetvet::fleet {
namespace {

/// For a timer's reading that meets a hook's. One that takes longer hangs, and others must not queue behind
/// it.
constexpr std::chrono::seconds wait_for_other_watch{1};

/// A port that is active for the first time takes the place of one that is gone, since a new driver may have
/// renamed it.
void note_active_ports(const std::vector<Record>& records, std::set<std::string>& active) {
    std::set<std::string> gone = active;
    for (const Record& record : records) gone.erase(record.device);
    for (const Record& record : records) {
        if (record.metric != "link_up" || record.outcome != Outcome::ok) continue;
        if (active.insert(record.device).second && !gone.empty())
            active.erase(gone.extract(gone.begin()).value());
    }
}

/// Where the policy names no ports, one that has been active is in use, unless the node's setting leaves it
/// out. Any other has no cable, unless the cohort has more.
void name_active_ports(Policy& policy, agent::PassiveReading& reading, const agent::ExpectedPorts& expected,
                       std::set<std::string>& active) {
    if (expected.names) return;
    note_active_ports(reading.records, active);
    std::set<std::string> in_use = active;
    for (const Record& record : reading.records) {
        if (record.metric == "left_out") in_use.erase(record.device);
    }
    if (in_use.size() < expected.count) return;
    policy.ports_in_use = {.cohorts = {{reading.cohort, in_use}}};
    if (!in_use.empty()) return;
    std::erase_if(reading.records, [](const Record& one) {
        return one.benchmark == rdma_health_monitor && !one.device.empty();
    });
}

/// With no cohort to be compared with, a link is held against the best that it has shown.
void warn_of_fallen_links(const Policy& policy, agent::PassiveReading& reading,
                          std::map<std::string, double>& best_links) {
    if (std::ranges::count(policy.criteria.metrics, reading.cohort, &Criterion::cohort) > 0) return;
    for (Record& record : reading.records) {
        const bool is_of_port = record.metric == "link_rate";
        if (record.values.empty() || (!is_of_port && record.metric != "nvlinks_up")) continue;
        double& best = best_links[record.device + ' ' + record.metric];
        best = std::max(best, record.values[0]);
        if (record.values[0] >= best) continue;
        record.fault = FaultKind::link;
        record.action = is_of_port ? Action::check_cable : Action::run_diagnostics;
        record.detail =
            fmt::format("{} has fallen from {} to {} {}", record.device, best, record.values[0], record.unit);
    }
}

Judgement judge_reading(const Policy& policy, const agent::PassiveReading& reading,
                        const agent::AgentSettings& agent, const AdmissionSettings& settings) {
    if (reading.records.empty()) return {.nodes = {{agent.node, reading.cohort}}};
    Judgement judgement = judge_by_policy(policy, reading.records);
    NodeVerdict& node = judgement.nodes[0];
    // A reading claims nothing of speed, and so needs nothing to be compared with.
    std::erase_if(node.findings, [](const Finding& one) {
        return one.symptom == Symptom::uncompared || one.benchmark.empty();
    });
    const bool has_just_booted = agent::wait_after_boot(agent.root) > Duration::zero();
    for (Finding& finding : node.findings) {
        if (finding.severity != Verdict::defective) continue;
        if (policy.out_of_service.contains(agent.node)) {
            finding.message += ", but the node is in maintenance or retired";
        } else if (has_just_booted && may_be_shared(finding.benchmark, finding.fault)) {
            finding.message += ", but the node has just booted";
        } else {
            continue;
        }
        finding.severity = Verdict::inconclusive;
    }
    withhold_doubtful(node, policy, settings);
    judgement.findings.clear();
    return judgement;
}

/// What the policy has come to know since a failure was seen.
void drop_excused(agent::WatchState& state, const Policy& policy, const NodeVerdict& node) {
    const auto word = policy.cleared.find(node.node);
    std::erase_if(state.failures, [&](const agent::WatchFailure& one) {
        return policy.out_of_service.contains(node.node) ||
               blames_test(policy, node.cohort, one.benchmark, one.metric, one.fault) ||
               (word != policy.cleared.end() && one.last <= word->second);
    });
}

std::vector<Record> records_behind(const NodeVerdict& node, const std::vector<Record>& records) {
    std::vector<Record> bad;
    std::ranges::copy_if(records, std::back_inserter(bad), [&](const Record& record) {
        const auto is_its = [&](const Finding& one) {
            return one.is_bad() && one.benchmark == record.benchmark && one.metric == record.metric &&
                   one.device == record.device;
        };
        const bool warns = record.outcome == Outcome::ok && record.fault != FaultKind::none;
        return (warns || record.outcome == Outcome::failed) && std::ranges::any_of(node.findings, is_its);
    });
    return bad;
}

std::string summary_of(const NodeVerdict& node, const std::vector<Record>& records) {
    if (!node.findings.empty()) {
        const std::size_t more = node.findings.size() - 1;
        return printable(node.findings[0].message) + (more > 0 ? fmt::format(" (and {} more)", more) : "");
    }
    std::vector<std::string> monitors;
    for (const Record& record : records) {
        if (record.outcome == Outcome::ok && std::ranges::count(monitors, record.benchmark) == 0)
            monitors.push_back(record.benchmark);
    }
    if (monitors.empty()) return "this node has no GPU or RDMA port to read; speed not verified";
    return fmt::format("no fault found by {}; speed not verified", join(monitors, ", "));
}

/// As on a full disk. The last check's pass would otherwise go on admitting a node that has just failed.
void withdraw_pass(const agent::AgentSettings& agent, Admission& admission) {
    std::optional<agent::LastCheck> last = trusted_last_check(agent);
    if (!last || last->verdict == Verdict::defective) return;
    last->verdict = Verdict::inconclusive;
    last->reason = admission.reason;
    keep_verdict(agent, *last, admission);
}

}  // namespace

Admission watch_node(Policy policy, agent::AgentSettings agent, const AdmissionSettings& settings) {
    const platform::InterruptGuard guard;
    agent.state_folder = state_folder_of(agent);
    agent = as_in_policy(policy, std::move(agent));
    const std::filesystem::path folder = folder_of(agent);
    policy.marks.clear();  // they are no news of the node's, and a night or a check acts on them

    // With a state folder that cannot be used, the reading still answers for itself.
    Admission admission;
    const auto attempt = [&](std::string_view otherwise, const auto& step) {
        try {
            step();
            return true;
        } catch (const Error& error) {
            admission.warnings.push_back(fmt::format("{}: {}", otherwise, error.what()));
            return false;
        }
    };
    std::optional<platform::FileLock> lock;
    agent::WatchState state;
    const bool has_state = attempt("nothing is kept for `check --cached` or the store", [&] {
        lock = agent::lock_watch(folder, wait_for_other_watch);
        state = agent::read_watch_state(folder, agent.root);
    });
    if (has_state && !lock)
        return unmeasured(agent.node, Verdict::inconclusive, "an earlier reading of this node has not ended");

    agent::PassiveReading reading = read_passively(agent, state, settings.watch_timeout);
    if (platform::interrupted())
        return unmeasured(agent.node, Verdict::inconclusive, "the reading was interrupted");
    name_active_ports(policy, reading, agent.ports, state.active_ports);
    warn_of_fallen_links(policy, reading, state.best_links);
    if (policy.out_of_service.contains(agent.node)) state.gpus.clear();  // it may be giving one up
    state.gpus.merge(reading.gpus);
    admission.judgement = judge_reading(policy, reading, agent, settings);
    const NodeVerdict& node = admission.judgement.nodes[0];
    admission.reason = summary_of(node, reading.records);
    if (has_state) {
        admission.warnings = std::move(reading.warnings);
        drop_excused(state, policy, node);
        note_failures(state, node.findings, reading.records, reading.time);
        if (!attempt("the reading is not kept for `check --cached`",
                     [&] { write_watch_state(folder, agent.root, state); }) &&
            node.verdict == Verdict::defective)
            withdraw_pass(agent, admission);
        attempt("the reading is not kept for the store", [&] {
            if (policy.out_of_service.contains(agent.node)) return;
            agent::add_sightings(folder, records_behind(node, reading.records));
            agent::add_samples(folder, agent.root, reading.time,
                               without_unused_ports(std::move(reading.samples),
                                                    expected_ports(policy, agent.node, reading.cohort)));
        });
    }
    admission.records = std::move(reading.records);
    return admission;
}

}  // namespace fleetvet::fleet
