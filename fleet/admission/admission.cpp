#include "fleet/admission/admission.hpp"

#include <algorithm>

#include "agent/inventory/cohort.hpp"
#include "agent/state/private_file.hpp"
#include "agent/suite/storage_targets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/admission/own_marks.hpp"
#include "fleet/admission/policy_verdict.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "fleet/policy/ports_in_use.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/completeness/unmeasured_gpus.hpp"
#include "validator/digests/outvoted.hpp"
#include "validator/drift/drift.hpp"
#include "validator/judge.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

using Parts = std::map<std::string, std::string>;

Parts parts_in(const std::vector<Record>& records) {
    Parts parts;
    for (const Record& record : records) {
        if (!record.device_id.empty()) parts[record.device] = record.device_id;
    }
    return parts;
}

/// Runs a suite as the fleet job would, a task at a time. Returns nothing if it was interrupted.
std::optional<Judgement> examine(const Policy& policy, const agent::Suite& suite, agent::AgentSettings agent,
                                 std::vector<Record>& records) {
    const Phases phases = phases_of(with_dir(suite, agent.dir), agent.only);
    const SuiteVersion version = version_of(with_dir(suite, agent.dir));
    std::vector<Task> tasks;
    Judgement judgement{.nodes = {{agent.node}}};
    while (auto task = next_task(phases, tasks, judgement.nodes[0], true)) {
        agent.only = task->benchmarks;
        const bool cut_short = run_suite(suite, agent, [&](std::vector<Record> batch) {
            task->measured.push_back(batch[0].benchmark);
            std::ranges::move(batch, std::back_inserter(records));
        });
        agent.port_wait = {};
        if (cut_short || records.empty()) return std::nullopt;
        task->state = Task::State::done;
        tasks.push_back(std::move(*task));
        judgement = judge_by_policy(policy, records, version);
    }
    std::ranges::move(validator::outvoted_results(judgement.nodes[0], to_snapshots(records)),
                      std::back_inserter(records));
    return judgement;
}

/// After a check that has passed, and that began when `watch` had got so far.
void clear_watched(const agent::AgentSettings& agent, const agent::WatchState& at_start,
                   Admission& admission) {
    try {
        agent::clear_watch_failures(folder_of(agent), agent.root, at_start.readings);
    } catch (const Error& error) {
        admission.warnings.push_back(
            fmt::format("what `fleetvet watch` has seen is not cleared: {}", error.what()));
    }
}

}  // namespace

Admission unmeasured(const std::string& node, Verdict verdict, const std::string& reason) {
    Admission admission{.judgement = {.nodes = {{node, "", verdict}}}, .reason = reason};
    if (verdict == Verdict::healthy) return admission;
    Finding& finding = admission.judgement.nodes[0].findings.emplace_back();
    finding.severity = verdict;
    finding.symptom = verdict == Verdict::inconclusive ? Symptom::missing : Symptom::outcome;
    finding.confirmed = verdict == Verdict::defective;
    finding.message = reason;
    return admission;
}

std::string fingerprint(const agent::Inventory& inventory) {
    std::string text = fmt::format("{}|{}|{} cores|{} GiB", inventory.machine, inventory.cpu_model,
                                   inventory.cores, (inventory.memory_bytes + (1U << 29)) >> 30);
    for (const platform::PciGpu& gpu : inventory.gpus) text += '|' + gpu.address + '=' + gpu.part;
    for (const std::string& device : inventory.rdma_devices) text += '|' + device;
    for (const auto& [software, version] : inventory.versions) text += '|' + software + '=' + version;
    return text;
}

agent::AgentSettings as_in_policy(const Policy& policy, agent::AgentSettings agent) {
    const auto listed = policy.nodes.find(agent.node);
    if (agent.cohort.empty() && listed != policy.nodes.end()) agent.cohort = listed->second.cohort;
    const auto derived = [&] {
        return derive_cohort(agent::take_inventory(agent.root, agent::Processors::skip),
                             agent::cohort_file(state_folder_of(agent), agent.node))
            .name;
    };
    agent.ports = expected_ports(policy, agent.node, agent.cohort.empty() ? derived() : agent.cohort);
    return agent;
}

std::filesystem::path folder_of(const agent::AgentSettings& agent) {
    return agent::node_folder(state_folder_of(agent), agent.node);
}

std::optional<agent::LastCheck> trusted_last_check(const agent::AgentSettings& agent) {
    try {
        return agent::read_last_check(folder_of(agent));
    } catch (const Error&) {
        return std::nullopt;
    }
}

agent::WatchState trusted_watch_state(const agent::AgentSettings& agent) {
    try {
        return agent::read_watch_state(folder_of(agent), agent.root);
    } catch (const Error&) {
        return {};
    }
}

void keep_verdict(const agent::AgentSettings& agent, const agent::LastCheck& check, Admission& admission) {
    try {
        write_last_check(folder_of(agent), check);
    } catch (const std::exception& error) {
        admission.warnings.push_back(fmt::format("the verdict is not kept for --cached: {}", error.what()));
    }
}

Verdict verdict_for_admission(const NodeVerdict& node) {
    const Verdict verdict = verdict_for_service(node);
    const bool in_doubt = std::ranges::count(node.findings, Verdict::inconclusive, &Finding::severity) > 0;
    return in_doubt && verdict != Verdict::defective ? Verdict::inconclusive : verdict;
}

Admission check_node(const Policy& policy, const std::optional<agent::Suite>& suite,
                     agent::AgentSettings agent, const AdmissionSettings& settings) {
    const platform::InterruptGuard guard;
    agent = as_in_policy(policy, std::move(agent));
    agent.port_wait = settings.port_wait;
    const auto listed = policy.nodes.find(agent.node);
    const std::optional<agent::LastCheck> last = trusted_last_check(agent);
    agent::LastCheck now{platform::current_time(),
                         Verdict::inconclusive,
                         "",
                         agent::boot_mark(agent.root),
                         agent::driver_mark(agent.root),
                         fingerprint(agent::take_inventory(agent.root))};
    const bool held =
        listed != policy.nodes.end() && listed->second.held && (!last || last->time < policy.created);
    const agent::WatchState watched = trusted_watch_state(agent);
    const bool unchanged = last && last->passed_as == now.passed_as && !held && !watched.awaits_check;

    OwnMarks marks(policy, agent.node, folder_of(agent));
    std::vector<Record> records;
    const agent::Suite* chosen = suite ? &*suite : unchanged ? &policy.routine : &policy.full;
    std::optional<Judgement> judgement = examine(marks.policy(), *chosen, agent, records);
    // A part that was swapped for its like shows only once it has been measured.
    if (judgement && chosen == &policy.routine && !std::ranges::includes(last->parts, parts_in(records))) {
        agent.port_wait = {};
        judgement = examine(marks.policy(), *(chosen = &policy.full), agent, records);
    }
    marks.keep(records);
    if (!judgement)
        return unmeasured(agent.node, Verdict::inconclusive,
                          platform::interrupted() ? "the check was interrupted" : "nothing was measured");

    NodeVerdict& node = judgement->nodes[0];
    // A part of a suite adds to the last check, which has measured the GPUs if it passed.
    if (!agent.only.empty() && unchanged && last->verdict == Verdict::healthy)
        std::erase_if(node.findings, validator::is_of_unmeasured_gpus);
    withhold_doubtful(node, policy, settings);
    // What is kept decides whether the next job waits for a check, which drift is no reason for.
    now.verdict = verdict_for_admission(node);
    add_drift_by_policy(node, policy, records);
    const std::string passed = agent.only.empty() ? fmt::format("passed the {} suite", chosen->name)
                                                  : "passed " + printable(join(agent.only, ", "));
    now.reason = node.findings.empty() ? passed : printable(node.findings[0].message);
    if (const auto caveat = validator::unverified_speed(node)) now.reason += ": " + printable(*caveat);
    if (node.findings.empty() && !node.waived.empty())
        now.reason +=
            fmt::format(", with a {} that is waived: {}", is_drift(node.waived[0]) ? "setting" : "slowness",
                        printable(node.waived[0].waived_for));
    if (node.findings.size() > 1)
        now.reason += fmt::format(" (and {})", counted(node.findings.size() - 1, "more finding"));
    for (const Finding& finding : node.findings) {
        if (finding.severity == Verdict::defective && !finding.benchmark.empty())
            now.failed.insert(finding.benchmark);
    }
    now.parts = parts_in(records);
    if (unchanged) now.parts.insert(last->parts.begin(), last->parts.end());
    const bool passed_full = chosen->name == policy.full.name && now.verdict != Verdict::inconclusive;
    if (now.verdict == Verdict::defective || (!unchanged && !passed_full)) now.passed_as.clear();
    if (unchanged && !now.passed_as.empty()) now.passed_full = last->passed_full;
    if (chosen->name == policy.full.name && now.verdict == Verdict::healthy) now.passed_full = now.time;

    Admission admission{std::move(*judgement), now.reason, chosen->name, std::move(records)};
    admission.warnings = marks.warnings();
    for (const FleetFinding& finding : admission.judgement.findings)
        admission.warnings.push_back(finding.message);
    // A part of a suite does not vouch for the node. Nor is a defect cleared by a check that could not tell,
    // or by a smaller suite that lacks what failed.
    const auto was_run = [&](const std::string& benchmark) {
        return chosen->name == policy.full.name ||
               std::ranges::count(admission.records, benchmark, &Record::benchmark) > 0;
    };
    const bool clears_blindly =
        last && last->verdict == Verdict::defective &&
        (now.verdict == Verdict::inconclusive || !std::ranges::all_of(last->failed, was_run));
    if (now.verdict != Verdict::defective && (clears_blindly || !agent.only.empty())) {
        admission.leaves_defect = last && last->verdict == Verdict::defective;
        if (admission.leaves_defect)
            admission.warnings.push_back("the defect of an earlier check stands: " + last->reason);
        return admission;
    }
    if (now.verdict == Verdict::healthy && admission.verdict() != Verdict::healthy)
        now.reason = fmt::format("{}, though {}", passed, now.reason);
    keep_verdict(agent, now, admission);
    if (now.verdict != Verdict::defective && now.verdict != Verdict::inconclusive)
        clear_watched(agent, watched, admission);
    return admission;
}

}  // namespace fleetvet::fleet
