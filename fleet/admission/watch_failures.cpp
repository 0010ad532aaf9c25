#include "fleet/admission/watch_failures.hpp"

#include <algorithm>

#include "agent/watch/counters.hpp"
#include "agent/watch/sightings.hpp"
#include "core/results/monitors.hpp"
#include "health/gpu_limits.hpp"
#include "validator/detect/outcomes.hpp"

namespace fleetvet::fleet {
namespace {

bool is_about(const agent::WatchFailure& failure, const Finding& finding) {
    return failure.benchmark == finding.benchmark && failure.metric == finding.metric &&
           failure.device == finding.device;
}

}  // namespace

bool may_be_shared(std::string_view monitor, FaultKind fault) {
    return monitor == rdma_health_monitor || (!reads_whole_log(monitor) && health::can_pass(fault));
}

bool blames_test(const Policy& policy, const std::string& cohort, const std::string& benchmark,
                 std::string_view metric, FaultKind fault) {
    return !validator::is_fault_of_part(benchmark, metric, fault) &&
           policy.broken_tests.contains({cohort, benchmark});
}

void note_failures(agent::WatchState& state, const std::vector<Finding>& findings,
                   const std::vector<Record>& records, Time now) {
    for (agent::WatchFailure& failure : state.failures) {
        // A source that is kept from us cannot show that a fault has gone. But a lasting fault is confirmed
        // only by readings, so one that may pass waits for the next.
        const bool is_whole = agent::is_whole_reading(records, failure.benchmark);
        if (is_whole || may_be_shared(failure.benchmark, failure.fault)) failure.is_current = false;
        failure.has_ended |= is_whole && std::ranges::none_of(findings, [&](const Finding& one) {
                                 return one.severity == Verdict::defective && is_about(failure, one);
                             });
    }
    if (std::ranges::count(findings, Verdict::defective, &Finding::severity) == 0) return;
    ++state.readings;
    state.awaits_check = true;
    for (const Finding& finding : findings) {
        if (finding.severity != Verdict::defective) continue;
        agent::WatchFailure seen{finding.benchmark,
                                 finding.metric,
                                 finding.device,
                                 finding.message,
                                 finding.fault,
                                 finding.action,
                                 now,
                                 now,
                                 state.readings};
        const auto known = std::ranges::find_if(
            state.failures, [&](const agent::WatchFailure& one) { return is_about(one, finding); });
        if (known == state.failures.end()) {
            state.failures.push_back(std::move(seen));
            continue;
        }
        if (!known->has_ended && now >= known->last && now - known->last <= agent::max_watch_gap)
            seen.since = known->since;
        *known = std::move(seen);
    }
}

HoldAdvice hold_advice(const agent::WatchFailure& failure, Duration shared_wait, Time now) {
    if (!may_be_shared(failure.benchmark, failure.fault))
        return failure.is_current ? HoldAdvice::now : HoldAdvice::no;
    if (failure.is_current && failure.last - failure.since >= shared_wait) return HoldAdvice::unless_shared;
    // If it comes back, the first node to see that must find the others announced.
    return std::chrono::abs(now - failure.last) <= agent::max_watch_gap ? HoldAdvice::announce
                                                                        : HoldAdvice::no;
}

Finding finding_of(const agent::WatchFailure& failure) {
    return {.severity = Verdict::defective,
            .symptom = Symptom::outcome,
            .against = Against::health,
            .benchmark = failure.benchmark,
            .metric = failure.metric,
            .device = failure.device,
            .outcome = Outcome::failed,
            .time = failure.last,
            .since = failure.since,
            .confirmed = failure.last > failure.since,
            .message = failure.message,
            .fault = failure.fault,
            .action = failure.action};
}

}  // namespace fleetvet::fleet
