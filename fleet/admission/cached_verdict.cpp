#include "fleet/admission/cached_verdict.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/admission/watch_failures.hpp"
#include "platform/host.hpp"
#include "validator/attribute/diagnosis.hpp"

namespace fleetvet::fleet {
namespace {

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

std::optional<Admission> admission_by_failures(const std::string& node,
                                               std::vector<agent::WatchFailure> failures,
                                               const AdmissionSettings& settings) {
    if (failures.empty()) return std::nullopt;
    const Time now = platform::current_time();
    std::ranges::stable_sort(failures, std::greater{}, [&](const agent::WatchFailure& one) {
        return std::pair(hold_advice(one, settings.shared_wait, now), one.last);
    });
    Admission admission{.judgement = {.nodes = {{node}}},
                        .reason = printable(failures[0].message),
                        .hold = hold_advice(failures[0], settings.shared_wait, now)};
    if (failures.size() > 1) admission.reason += fmt::format(" (and {} more)", failures.size() - 1);
    admission.reason +=
        fmt::format(" ({} ago)", format_duration(std::max(now - failures[0].last, Duration{})));
    std::ranges::transform(failures, std::back_inserter(admission.judgement.nodes[0].findings), finding_of);
    validator::reconsider(admission.judgement.nodes[0]);
    return admission;
}

}  // namespace

std::optional<Admission> watched_admission(const agent::AgentSettings& agent,
                                           const AdmissionSettings& settings) {
    return admission_by_failures(agent.node, agent::read_watch_state(folder_of(agent), agent.root).failures,
                                 settings);
}

Admission cached_admission(const agent::AgentSettings& agent, const AdmissionSettings& settings) {
    Admission checked = last_checks_admission(agent, settings);
    if (checked.verdict() == Verdict::defective) return checked;
    const agent::WatchState state = agent::read_watch_state(folder_of(agent), agent.root);
    if (auto watched = admission_by_failures(agent.node, state.failures, settings))
        return std::move(*watched);
    if (checked.verdict() == Verdict::inconclusive || !state.awaits_check) return checked;
    return unmeasured(agent.node, Verdict::inconclusive,
                      "`fleetvet watch` has seen a failure since the last check; run `fleetvet check`");
}

}  // namespace fleetvet::fleet
