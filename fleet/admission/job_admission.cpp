#include "fleet/admission/job_admission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/state/passed_benchmarks.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/admission/policy_verdict.hpp"
#include "fleet/dispatch/receiver.hpp"
#include "platform/host.hpp"
#include "selector/plan/job_plan.hpp"

namespace fleetvet::fleet {
namespace {

/// A policy knows of no incident since its making. This allows for one missed export.
constexpr std::chrono::hours policy_skips_for{50};

/// Why risk cannot decide.
struct Obstacle {
    std::string reason;
    bool needs_full_suite = false;
};

std::optional<Obstacle> obstacle_in_policy(const Policy& policy, const std::string& name,
                                           const std::optional<agent::LastCheck>& last, Time now) {
    if (const auto listed = policy.nodes.find(name); listed != policy.nodes.end() && listed->second.held)
        return Obstacle{"the policy has it as held", true};
    if (!policy.jobs) return Obstacle{"the policy has no risks"};
    const auto listed = policy.jobs->nodes.find(name);
    if (listed == policy.jobs->nodes.end()) return Obstacle{"the policy does not know this node"};
    const JobPolicy::Node& node = listed->second;
    const Time passed = last ? last->passed_full : unknown_time;
    if (node.defective || (!node.due.empty() && passed <= node.due_since))
        return Obstacle{"by the policy, " + node.due, true};
    if (now - std::max(node.measured, passed) > policy.jobs->settings.max_age)
        return Obstacle{"it has had no full suite for " + format_duration(policy.jobs->settings.max_age),
                        true};
    if (now < policy.created - max_clock_skew) return Obstacle{"the policy is dated in the future"};
    if (now - policy.created > policy_skips_for)
        return Obstacle{fmt::format("the policy is {} old", format_duration(now - policy.created))};
    return std::nullopt;
}

std::optional<Obstacle> obstacle_on_node(const std::optional<agent::LastCheck>& last,
                                         const agent::AgentSettings& agent) {
    if (!last) return Obstacle{"it has never been checked"};
    if (last->verdict != Verdict::healthy)
        return Obstacle{fmt::format("its last check was {}", to_string(last->verdict))};
    if (trusted_watch_state(agent).awaits_check) return Obstacle{"`fleetvet watch` has seen a failure"};
    if (last->passed_as != fingerprint(agent::take_inventory(agent.root)) ||
        last->driver != agent::driver_mark(agent.root))
        return Obstacle{"it has changed since its last check"};
    if (last->boot != agent::boot_mark(agent.root)) return Obstacle{"it has rebooted since its last check"};
    return std::nullopt;
}

/// The watches take no load, and show what has broken since the last check, such as a fatal Xid.
std::optional<Obstacle> obstacle_in_health(const Policy& policy, agent::AgentSettings agent,
                                           std::vector<Record>& records) {
    for (const agent::HealthMonitor& watch : agent.monitors) agent.only.emplace_back(watch.name);
    if (agent.only.empty()) return std::nullopt;
    agent = as_in_policy(policy, std::move(agent));
    const auto keep = [&](std::vector<Record> batch) {
        std::ranges::move(batch, std::back_inserter(records));
    };
    if (run_suite(policy.full, agent, keep)) return Obstacle{"reading its health was interrupted"};
    if (records.empty()) return std::nullopt;
    const Judgement judgement = judge_by_policy(policy, records);
    for (const Finding& finding : judgement.nodes[0].findings) {
        if (finding.symptom != Symptom::uncompared && !finding.benchmark.empty())
            return Obstacle{finding.message, finding.is_bad()};
    }
    return std::nullopt;
}

/// A doubt must outlast this check, or the next short job would skip past it.
void keep_doubt(Admission& admission, agent::LastCheck last, const agent::AgentSettings& agent) {
    last.verdict = verdict_for_admission(admission.judgement.nodes.at(0));
    if (last.verdict == Verdict::healthy || last.verdict == Verdict::defective) return;
    last.reason = admission.reason;
    last.passed_as.clear();
    keep_verdict(agent, last, admission);
}

/// When each benchmark last ran here, for the fleet job or for a check.
std::vector<Time> last_runs(const JobPolicy& jobs, const JobPolicy::Node& listed, Time passed_full,
                            const agent::PassedBenchmarks& passed, Time now) {
    std::vector<Time> times;
    for (std::size_t i = 0; i < jobs.coverage.benchmarks.size(); ++i) {
        const std::chrono::hours later{listed.hours_later.empty() ? 0 : listed.hours_later[i]};
        Time& time = times.emplace_back(std::max<Time>(listed.measured + later, passed_full));
        const auto own = passed.find(jobs.coverage.benchmarks[i].name);
        if (own != passed.end() && own->second <= now) time = std::max(time, own->second);
    }
    return times;
}

void keep_passes(Admission& admission, const agent::PassedBenchmarks& passed,
                 const agent::AgentSettings& agent) {
    try {
        agent::write_passed_benchmarks(folder_of(agent), passed);
    } catch (const Error& error) {
        admission.warnings.push_back(
            fmt::format("the next check will not know what has passed: {}", error.what()));
    }
}

}  // namespace

JobAdmission check_for_job(const Policy& policy, const ComingJob& job, agent::AgentSettings agent,
                           const AdmissionSettings& settings) {
    const auto check_after = [&](const Obstacle& obstacle) {
        Admission admission = check_node(
            policy, obstacle.needs_full_suite ? std::optional(policy.full) : std::nullopt, agent, settings);
        admission.reason += fmt::format(" (not skipped: {})", obstacle.reason);
        return JobAdmission{std::move(admission)};
    };
    const Time now = platform::current_time();
    const std::optional<agent::LastCheck> last = trusted_last_check(agent);
    if (const auto obstacle = obstacle_in_policy(policy, agent.node, last, now))
        return check_after(*obstacle);
    if (const auto obstacle = obstacle_on_node(last, agent)) return check_after(*obstacle);

    const JobPolicy& jobs = *policy.jobs;
    const JobPolicy::Node& listed = jobs.nodes.at(agent.node);
    agent::PassedBenchmarks passed = agent::read_passed_benchmarks(folder_of(agent));
    const selector::NodeState node{.probability = JobPolicy::probability(
                                       listed, std::max(now - policy.created, Duration{}), job.duration),
                                   .last_run = last_runs(jobs, listed, last->passed_full, passed, now),
                                   .unsupported = jobs.coverage.set_of(listed.unsupported)};
    PlanSettings own_part = jobs.settings;
    const double threshold = own_part.threshold =
        selector::probability_of(selector::hazard_of(own_part.threshold) / static_cast<double>(job.nodes));
    const JobPlan plan = plan_job(jobs.coverage, {&node, 1}, job.duration, own_part, now, job.nodes);
    const std::string risk =
        fmt::format("the risk of an incident within {} is {}", format_duration(job.duration),
                    selector::format_chance(plan.probability));
    JobAdmission result{.skipped = plan.decision == JobDecision::skip,
                        .probability = plan.probability,
                        .chosen = plan.chosen};
    if (result.skipped) {
        if (const auto obstacle = obstacle_in_health(policy, agent, result.admission.records))
            return check_after(*obstacle);
        result.admission.judgement.nodes = {{agent.node}};
        result.admission.reason = fmt::format(
            "no benchmark ran, since {}, under the threshold of {}; the last check was healthy, {} ago", risk,
            selector::format_chance(threshold), format_duration(std::max(now - last->time, Duration{})));
        return result;
    }
    if (plan.chosen.empty()) return check_after({risk + ", and no benchmark is known to lower it"});

    if (!plan.nodes[0].whole) {
        agent.only = plan.chosen;
        for (const agent::HealthMonitor& watch : agent.monitors) agent.only.emplace_back(watch.name);
    }
    Admission& admission = result.admission = check_node(policy, policy.full, agent, settings);
    if (!plan.nodes[0].whole) {
        keep_doubt(admission, *last, agent);
        if (admission.verdict() == Verdict::healthy) {
            admission.reason = fmt::format("passed {}, and skipped the rest of the {} suite",
                                           join(plan.chosen, ", "), policy.full.name);
            for (const std::string& benchmark : plan.chosen) passed[benchmark] = now;
            keep_passes(admission, passed, agent);
        }
    }
    admission.reason += fmt::format(
        " ({}; passing leaves {}, {} the threshold of {})", risk, selector::format_chance(plan.remaining),
        plan.decision == JobDecision::validate ? "under" : "and nothing can reach",
        selector::format_chance(threshold));
    return result;
}

}  // namespace fleetvet::fleet
