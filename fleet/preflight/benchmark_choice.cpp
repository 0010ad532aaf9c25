#include "fleet/preflight/benchmark_choice.hpp"

#include <algorithm>

#include "platform/host.hpp"
#include "selector/plan/timed_plan.hpp"

namespace fleetvet::fleet {
namespace {

const JobPolicy* job_policy_of(const PreflightJob& job) {
    return job.policy && job.policy->jobs ? &*job.policy->jobs : nullptr;
}

bool runs_as_at_night(const agent::SuiteEntry& entry, const agent::Suite& full) {
    const auto nights = std::ranges::find(full.entries, entry.name, &agent::SuiteEntry::name);
    return nights != full.entries.end() && nights->command == entry.command &&
           nights->parameters == entry.parameters;
}

/// The prior's, with what the policy has learned of the same benchmarks in its place.
selector::Coverage coverage_of(const PreflightJob& job, const std::vector<agent::SuiteEntry>& entries) {
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const agent::SuiteEntry& entry : entries) names.push_back(entry.name);
    selector::Coverage coverage = selector::learn_coverage(names, job.prior, {}, {});
    if (const JobPolicy* jobs = job_policy_of(job)) {
        const selector::Coverage& learned = jobs->coverage;
        const std::vector<double> assumed = coverage.kinds[0].finds;
        coverage.kinds.clear();
        for (const selector::Coverage::Kind& kind : learned.kinds)
            coverage.kinds.push_back({kind.share, assumed});
        for (std::size_t known = 0; known < learned.benchmarks.size(); ++known) {
            const auto i = static_cast<std::size_t>(std::ranges::find(names, learned.benchmarks[known].name) -
                                                    names.begin());
            if (i == names.size()) continue;
            coverage.benchmarks[i] = learned.benchmarks[known];
            coverage.benchmarks[i].timed =
                coverage.benchmarks[i].timed && runs_as_at_night(entries[i], job.policy.value().full);
            for (std::size_t kind = 0; kind < learned.kinds.size(); ++kind)
                coverage.kinds[kind].finds[i] = learned.kinds[kind].finds[known];
        }
    }
    for (std::size_t i = 0; i < entries.size(); ++i) {
        Duration& duration = coverage.benchmarks[i].duration;
        duration = std::max(std::min(duration, entries[i].timeout), Duration{1});
    }
    return coverage;
}

}  // namespace

std::vector<double> risks_of(const PreflightJob& job, const std::vector<std::string>& nodes) {
    const JobPolicy* jobs = job_policy_of(job);
    if (jobs == nullptr) return std::vector<double>(nodes.size());
    const Duration age = std::max(platform::current_time() - job.policy.value().created, Duration{});
    const auto risk_of = [&](const JobPolicy::Node& node) {
        return JobPolicy::probability(node, age, std::chrono::days{1});
    };
    double mean = 0;
    for (const auto& [name, node] : jobs->nodes)
        mean += risk_of(node) / static_cast<double>(jobs->nodes.size());
    std::vector<double> risks;
    risks.reserve(nodes.size());
    for (const std::string& name : nodes) {
        const auto listed = jobs->nodes.find(name);
        risks.push_back(listed == jobs->nodes.end() ? mean : risk_of(listed->second));
    }
    return risks;
}

std::map<std::string, Duration> usual_durations(const PreflightJob& job) {
    std::map<std::string, Duration> durations;
    const std::vector<agent::SuiteEntry> entries = select_entries(job.run_spec.suite, job.run_spec.only);
    if (entries.empty()) return durations;
    for (const selector::Coverage::Benchmark& one : coverage_of(job, entries).benchmarks) {
        if (one.timed) durations[one.name] = one.duration;
    }
    return durations;
}

agent::Suite suite_within(const PreflightJob& job, const std::vector<std::string>& nodes, Duration time) {
    agent::Suite suite = job.run_spec.suite;
    const std::vector<agent::SuiteEntry> entries = select_entries(suite, job.run_spec.only);
    suite.entries.clear();
    if (entries.empty()) return suite;

    const selector::Coverage coverage = coverage_of(job, entries);
    const JobPolicy* jobs = job_policy_of(job);
    const std::vector<double> risks = risks_of(job, nodes);
    std::vector<selector::NodeState> states;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        selector::NodeState& state = states.emplace_back(selector::NodeState{nodes[i], risks[i]});
        if (jobs != nullptr && jobs->nodes.contains(nodes[i]))
            state.unsupported = coverage.set_of(jobs->nodes.at(nodes[i]).unsupported);
    }
    for (const std::size_t i : order_within(coverage, states, time))
        suite.entries.emplace_back(entries[i]).phase = 1;
    return suite;
}

}  // namespace fleetvet::fleet
