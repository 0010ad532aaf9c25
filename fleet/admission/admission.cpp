#include "fleet/admission/admission.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "agent/inventory/cohort.hpp"
#include "agent/state/private_file.hpp"
#include "agent/suite/storage_targets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/admission/own_marks.hpp"
#include "fleet/admission/ports_in_use.hpp"
#include "fleet/admission/watch_failures.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "platform/paths.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/attribute/node_life.hpp"
#include "validator/detect/health_warnings.hpp"
#include "validator/drift/drift.hpp"
#include "validator/evidence/metric_name.hpp"
#include "validator/judge.hpp"
#include "validator/model/metric_state.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

using Parts = std::map<std::string, std::string>;

Finding gap(const std::string& benchmark, std::string message) {
    return {.severity = Verdict::inconclusive,
            .symptom = Symptom::missing,
            .benchmark = benchmark,
            .message = std::move(message)};
}

/// The speeds that most of the cohort's nodes gave in the benchmark, or this one before, and that it now
/// lacks.
std::vector<std::string> metrics_left_out(const Policy& policy, const validator::FleetIndex& fleet,
                                          const NodeVerdict& node, const std::string& benchmark) {
    std::map<std::string_view, std::size_t> given;
    for (const validator::FleetIndex::MetricGroup& column : fleet.columns()) {
        if (column.devices > 0 && column.blank.benchmark == benchmark)
            given[column.blank.metric] += column.devices;
    }
    std::vector<const Criterion*> criteria;
    std::size_t most_nodes = 0;
    for (const Criterion& one : policy.criteria.metrics) {
        if (one.cohort != node.cohort || one.benchmark != benchmark) continue;
        criteria.push_back(&one);
        most_nodes = std::max(most_nodes, one.nodes);
    }
    std::vector<std::string> metrics;
    for (const Criterion* one : criteria) {
        if (2 * one->nodes > most_nodes && validator::is_speed(*one, one->scale) &&
            !given.contains(one->metric))
            metrics.push_back(one->metric);
    }
    for (const Policy::Shortfall& one : policy.shortfalls) {
        if (one.node == node.node && one.benchmark == benchmark && given[one.metric] < one.usual &&
            std::ranges::count(metrics, one.metric) == 0)
            metrics.push_back(one.metric);
    }
    return metrics;
}

/// What the criteria show that the node's cohort has, and the node lacks: a benchmark, or some of its
/// metrics or devices.
void add_shortfalls(const Policy& policy, const validator::FleetIndex& fleet, const SuiteVersion& suite,
                    const std::set<std::string>& attempted, const agent::ExpectedPorts& ports,
                    NodeVerdict& node) {
    std::set<std::string> told;
    for (const Finding& finding : node.findings) told.insert(finding.benchmark);
    std::set<std::string> measured;
    for (const validator::FleetIndex::MetricGroup& column : fleet.columns()) {
        const Criterion* criterion = policy.criteria.find(column.blank);
        if (column.devices > 0) measured.insert(column.blank.benchmark);
        if (criterion == nullptr) continue;
        auto usual = static_cast<std::size_t>(
            std::lround(static_cast<double>(criterion->devices) / static_cast<double>(criterion->nodes)));
        // The criteria also count the counters of ports that are not in use.
        const std::size_t in_use = ports.names ? ports.names->size() : ports.count;
        if (criterion->benchmark == "rdma-health" && in_use > 0) usual = std::min(usual, in_use);
        if (column.devices >= usual || !told.insert(criterion->benchmark).second) continue;
        node.findings.push_back(gap(
            criterion->benchmark, fmt::format("{} {} has {} where the cohort has {}", criterion->benchmark,
                                              criterion->metric, counted(column.devices, "result"), usual)));
    }
    for (const std::string& benchmark : measured) {
        const auto own = suite.benchmarks.find(benchmark);
        const auto fleets = policy.learned_from.find(benchmark);
        if (own != suite.benchmarks.end() && fleets != policy.learned_from.end() &&
            own->second.definition != fleets->second)
            continue;
        const std::vector<std::string> metrics = metrics_left_out(policy, fleet, node, benchmark);
        if (metrics.empty() || !told.insert(benchmark).second) continue;
        node.findings.push_back(gap(benchmark, fmt::format("{} left out results of {} that are expected",
                                                           benchmark, validator::some_of(metrics))));
    }
    bool cohort_is_known = std::ranges::count(policy.past, node.node, &Record::node) > 0;
    for (const Criterion& criterion : policy.criteria.metrics) {
        if (criterion.cohort != node.cohort) continue;
        cohort_is_known = true;
        if (validator::reads_whole_log(criterion.benchmark))
            continue;  // it says for itself if it could not be read
        if (!attempted.contains(criterion.benchmark) || measured.contains(criterion.benchmark) ||
            !told.insert(criterion.benchmark).second)
            continue;
        node.findings.push_back(
            gap(criterion.benchmark, criterion.benchmark + " gave no result, though the cohort has it"));
    }
    // Its devices may agree with each other and all be slow.
    if (!cohort_is_known)
        node.findings.insert(
            node.findings.begin(),
            gap("", fmt::format("the policy has no criteria for the cohort {}", quoted(node.cohort))));
}

/// The sources of the node's health that its latest reading could not read, though most of its cohort could
/// or they have shown it defective.
void add_unread_sources(const Policy& policy, const std::vector<Record>& records, NodeVerdict& node) {
    std::map<std::string_view, std::size_t> readers;  // by metric
    std::size_t cohort_size = 0;
    for (const Criterion& one : policy.criteria.metrics) {
        if (one.cohort != node.cohort) continue;
        cohort_size = std::max(cohort_size, one.nodes);
        if (validator::is_node_health(one.benchmark)) readers[one.metric] = one.nodes;
    }
    std::map<std::string_view, const Record*> latest;
    for (const Record& record : records) {
        if (validator::is_node_health(record.benchmark)) latest[record.metric] = &record;
    }
    for (const auto& [metric, record] : latest) {
        const bool has_failed = policy.node_defects.contains({node.node, record->metric});
        if (record->outcome != Outcome::unsupported || (!has_failed && 2 * readers[metric] <= cohort_size))
            continue;
        node.findings.push_back(gap(
            record->benchmark,
            fmt::format("{} {} is not read here, though {}: {}", record->benchmark, metric,
                        has_failed ? "it has failed before" : "most of the cohort has it", record->detail)));
    }
}

/// Without its past, a node that has lost a part cannot be told from one that was built with less.
void confirm_lost_parts(const Policy& policy, NodeVerdict& node) {
    for (Finding& finding : node.findings) {
        if (!validator::is_node_health(finding.benchmark) || !finding.is_bad() || !finding.is_of_speed() ||
            !policy.node_defects.contains({node.node, finding.metric}))
            continue;
        finding.severity = Verdict::defective;
        finding.confirmed = true;
        finding.message += ", and the nights have seen the node with more";
    }
}

validator::EvidenceRules rules_of(const Policy& policy) {
    validator::EvidenceRules rules{.marks = policy.marks};
    const Time now = platform::current_time();
    std::ranges::copy_if(policy.waivers, std::back_inserter(rules.roster.waivers),
                         [&](const Waiver& waiver) { return waiver.until > now; });
    rules.is_positive = [&](const Criterion& names) {
        return validator::is_positive(policy.criteria.find(names));
    };
    return rules;
}

void add_drift_by_policy(NodeVerdict& node, const Policy& policy, const std::vector<Record>& records) {
    if (policy.consensus.empty()) return;
    const validator::FleetIndex alone(to_snapshots(records), policy.settings, rules_of(policy));
    std::ranges::move(drift_from(policy.consensus, alone), std::back_inserter(node.findings));
    validator::apply_waivers(node, alone.rules().roster.waivers);
    validator::reconsider(node);
}

std::filesystem::path state_folder_of(const agent::AgentSettings& agent) {
    return agent.state_folder.empty() ? platform::state_folder() : agent.state_folder;
}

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
    return judgement;
}

Admission last_checks_admission(const agent::AgentSettings& agent, const AdmissionSettings& settings) {
    const auto void_because = [&](const std::string& why) {
        return unmeasured(agent.node, Verdict::inconclusive, why + "; run `fleetvet check`");
    };
    const std::optional<agent::LastCheck> last = agent::read_last_check(folder_of(agent));
    if (!last) return void_because("this node has no verdict");
    const Duration age = platform::current_time() - last->time;
    if (last->boot != agent::boot_mark(agent.root))
        return void_because("the node has rebooted since its last check");
    if (last->driver != agent::driver_mark(agent.root))
        return void_because("a driver has changed since the last check");
    if (age > settings.expires || age < -std::chrono::minutes{1})
        return void_because(fmt::format("the verdict of {} has expired", format_time(last->time)));
    return unmeasured(agent.node, last->verdict,
                      fmt::format("{} ({} ago)", last->reason, format_duration(std::max(age, Duration{}))));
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
    admission.judgement.nodes[0].findings = {gap("", reason)};
    Finding& finding = admission.judgement.nodes[0].findings[0];
    finding.severity = verdict;
    finding.symptom = verdict == Verdict::inconclusive ? Symptom::missing : Symptom::outcome;
    finding.confirmed = verdict == Verdict::defective;
    return admission;
}

void withhold_doubtful(NodeVerdict& node, const Policy& policy, const AdmissionSettings& settings) {
    const Duration age = platform::current_time() - policy.created;
    for (Finding& finding : node.findings) {
        if (finding.severity != Verdict::defective || finding.marks_part) continue;
        const bool outdated = age > settings.policy_expires &&
                              (finding.against == Against::fleet || finding.against == Against::history);
        const bool is_broken = blames_test(policy, node.cohort, finding.benchmark, finding.fault);
        if (is_certain_defect(finding) && !outdated && !is_broken) continue;
        finding.severity = Verdict::inconclusive;
        finding.message += is_broken  ? ", but the test is broken on most of the cohort"
                           : outdated ? fmt::format(", but the policy is {} old", format_duration(age))
                                      : ", but no rerun confirmed it";
    }
    validator::reconsider(node);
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
    if (agent.node.empty()) agent.node = platform::host_name();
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

Judgement judge_by_policy(const Policy& policy, const std::vector<Record>& records,
                          const SuiteVersion& suite) {
    std::set<std::string> attempted;
    std::set<std::tuple<std::string_view, std::string_view, std::string_view, std::string_view>> lines;
    for (const Record& record : records) {
        attempted.insert(record.benchmark);
        if (record.outcome == Outcome::ok)
            lines.emplace(record.benchmark, record.metric, record.device, record.peer);
    }
    const agent::ExpectedPorts ports = expected_ports(policy, records[0].node, records[0].cohort);
    std::vector<Record> all = without_unused_ports(records, ports);
    // With nothing else there would be no node to judge.
    if (all.empty()) all = records;
    std::ranges::copy_if(policy.past, std::back_inserter(all), [&](const Record& old) {
        return old.node == records[0].node && old.time < records[0].time &&
               lines.contains({old.benchmark, old.metric, old.device, old.peer});
    });
    const std::vector<Snapshot> snapshots = to_snapshots(std::move(all));
    const auto is_of_cohort = [&](const Criterion& one) { return one.cohort == records[0].cohort; };
    const validator::FleetIndex fleet(snapshots, policy.settings, rules_of(policy));
    Judgement judgement = judge(fleet, {policy.criteria,
                                        policy.floors,
                                        {},
                                        [&](const std::string&, Steps) { return std::vector(snapshots); },
                                        policy.references,
                                        std::ranges::any_of(policy.criteria.metrics, is_of_cohort)});
    // One node has nothing to say of a fleet.
    std::erase_if(judgement.findings,
                  [](const FleetFinding& one) { return one.kind != FleetFinding::Kind::unused_floor; });
    require_listed_ports(judgement.nodes[0], records, ports);
    add_shortfalls(policy, fleet, suite, attempted, ports, judgement.nodes[0]);
    add_unread_sources(policy, records, judgement.nodes[0]);
    confirm_lost_parts(policy, judgement.nodes[0]);
    withhold_dark_ports(judgement.nodes[0], records, ports);
    validator::reconsider(judgement.nodes[0]);
    return judgement;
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
    withhold_doubtful(node, policy, settings);
    // What is kept decides whether the next job waits for a check, which drift is no reason for.
    // A warning must not admit a node of which some went unmeasured.
    const bool hides_doubt = node.verdict == Verdict::suspect &&
                             std::ranges::count(node.findings, Verdict::inconclusive, &Finding::severity) > 0;
    now.verdict = hides_doubt ? Verdict::inconclusive : node.verdict;
    add_drift_by_policy(node, policy, records);
    now.reason = node.findings.empty() ? fmt::format("passed the {} suite", chosen->name)
                                       : printable(node.findings[0].message);
    if (const auto caveat = validator::unverified_speed(node)) now.reason += ": " + printable(*caveat);
    if (node.findings.empty() && !node.waived.empty())
        now.reason +=
            fmt::format(", with a {} that is waived: {}", is_drift(node.waived[0]) ? "setting" : "slowness",
                        printable(node.waived[0].waived_for));
    if (node.findings.size() > 1) now.reason += fmt::format(" (and {} more)", node.findings.size() - 1);
    now.parts = parts_in(records);
    if (unchanged) now.parts.insert(last->parts.begin(), last->parts.end());
    if (node.verdict == Verdict::defective || (node.verdict == Verdict::inconclusive && !unchanged))
        now.passed_as.clear();
    if (unchanged && !now.passed_as.empty()) now.passed_full = last->passed_full;
    if (chosen->name == policy.full.name && now.verdict == Verdict::healthy) now.passed_full = now.time;

    Admission admission{std::move(*judgement), now.reason, chosen->name, std::move(records)};
    admission.warnings = marks.warnings();
    for (const FleetFinding& finding : admission.judgement.findings)
        admission.warnings.push_back(finding.message);
    // A part of a suite does not vouch for the node, and a check that could not tell clears no defect.
    const bool clears_blindly =
        last && last->verdict == Verdict::defective && now.verdict == Verdict::inconclusive;
    if (clears_blindly || (!agent.only.empty() && now.verdict != Verdict::defective)) return admission;
    if (now.verdict == Verdict::healthy && admission.verdict() != Verdict::healthy)
        now.reason = fmt::format("passed the {} suite, though {}", chosen->name, now.reason);
    keep_verdict(agent, now, admission);
    // A suspect passes, unless some of it went unmeasured.
    const std::vector<Finding>& findings = admission.judgement.nodes[0].findings;
    if (std::ranges::count(findings, Verdict::suspect, &Finding::severity) == std::ssize(findings))
        clear_watched(agent, watched, admission);
    return admission;
}

std::optional<Admission> watched_admission(const agent::AgentSettings& agent,
                                           const AdmissionSettings& settings) {
    std::vector<agent::WatchFailure> failures =
        agent::read_watch_state(folder_of(agent), agent.root).failures;
    if (failures.empty()) return std::nullopt;
    const Time now = platform::current_time();
    std::ranges::stable_sort(failures, std::greater{}, [&](const agent::WatchFailure& one) {
        return std::pair(hold_advice(one, settings.shared_wait, now), one.last);
    });
    Admission admission{.judgement = {.nodes = {{agent.node}}},
                        .reason = printable(failures[0].message),
                        .hold = hold_advice(failures[0], settings.shared_wait, now)};
    if (failures.size() > 1) admission.reason += fmt::format(" (and {} more)", failures.size() - 1);
    admission.reason +=
        fmt::format(" ({} ago)", format_duration(std::max(now - failures[0].last, Duration{})));
    std::ranges::transform(failures, std::back_inserter(admission.judgement.nodes[0].findings), finding_of);
    validator::reconsider(admission.judgement.nodes[0]);
    return admission;
}

Admission cached_admission(const agent::AgentSettings& agent, const AdmissionSettings& settings) {
    agent::AgentSettings named = agent;
    if (named.node.empty()) named.node = platform::host_name();
    Admission checked = last_checks_admission(named, settings);
    if (checked.verdict() == Verdict::defective) return checked;
    if (std::optional<Admission> watched = watched_admission(named, settings)) return std::move(*watched);
    if (checked.verdict() == Verdict::inconclusive ||
        !agent::read_watch_state(folder_of(named), named.root).awaits_check)
        return checked;
    return unmeasured(named.node, Verdict::inconclusive,
                      "`fleetvet watch` has seen a failure since the last check; run `fleetvet check`");
}

}  // namespace fleetvet::fleet
