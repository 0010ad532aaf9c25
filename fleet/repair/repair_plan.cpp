#include "fleet/repair/repair_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"

namespace fleetvet::fleet {
namespace {

using RepairState = Repair::State;

/// So that a controller that dies at the same step each night still gets to the ticket.
constexpr std::ptrdiff_t max_cut_short = 2;

/// A node that has had no clear verdict by the next night is a person's business.
constexpr std::chrono::hours longest_doubt{20};

/// Longer than most jobs may run. A process that hangs on a broken GPU never ends.
constexpr std::chrono::days longest_put_off{7};

bool was_tried(Action action, std::span<const Repair> steps) {
    std::ptrdiff_t cut_short = 0;
    for (const Repair& step : steps) {
        if (step.is(action) && (step.state != RepairState::cut_short || ++cut_short == max_cut_short))
            return true;
    }
    return false;
}

/// The mildest step that is left for the fault.
Action step_for(const Diagnosis::Fault& fault, std::span<const Repair> steps,
                const RepairSettings& settings) {
    const auto is_left = [&](Action action) {
        return settings.steps.contains(action) && !was_tried(action, steps);
    };
    if (fault.action != Action::reset_gpu) return is_left(fault.action) ? fault.action : Action::none;
    const bool can_reset = !fault.targets.empty() || !settings.is_built_in(Action::reset_gpu);
    const auto has_rebooted = [](const Repair& step) {
        return step.is(Action::reboot) && step.state == RepairState::done;
    };
    if (is_left(Action::reset_gpu) && can_reset && std::ranges::none_of(steps, has_rebooted))
        return Action::reset_gpu;
    return is_left(Action::reboot) ? Action::reboot : Action::none;
}

void add_fault(const Diagnosis::Fault& fault, Repair& step) {
    step.cause += (step.cause.empty() ? "" : "; ") + fault.cause;
    for (const RepairTarget& target : fault.targets) {
        if (std::ranges::count(step.targets, target.device, &RepairTarget::device) == 0)
            step.targets.push_back(target);
    }
}

std::string story_of(std::span<const Repair> steps) {
    std::vector<std::string> told;
    for (const Repair& step : steps) {
        if (!step.is_ticket) told.push_back(fmt::format("{} ({})", step.name(), to_string(step.state)));
    }
    return told.empty() ? "" : "; tried: " + join(told, ", ");
}

/// Why a node that shows no new defect needs a person, if it does.
std::optional<std::string> reason_to_give_up(const Diagnosis& diagnosis, const Repair& last,
                                             const std::optional<std::string>& flapping, Time now) {
    if (diagnosis.verdict == Verdict::healthy) return flapping;
    const bool may_pass = diagnosis.was_busy || now - last.began < longest_doubt;
    if (may_pass && last.state != RepairState::failed && !last.is_ticket) return std::nullopt;
    return fmt::format("it is {}{}{}", to_string(diagnosis.verdict), diagnosis.finding.empty() ? "" : ": ",
                       diagnosis.finding);
}

}  // namespace

Diagnosis diagnosis_of(const NodeVerdict& node, const RunEvidence& tonight) {
    // A defect ends a node's night early, so a later phase may still stand as it was days ago.
    const auto is_busy_tonight = [&](const Finding& one) {
        return one.outcome == Outcome::busy &&
               (one.time == unknown_time || one.time >= tonight.started - max_clock_skew);
    };
    Diagnosis diagnosis{.verdict = verdict_for_service(node),
                        .finding = node.findings.empty() ? "" : node.findings[0].message,
                        .was_busy = std::ranges::any_of(node.findings, is_busy_tonight)};
    const std::vector<const Finding*> defects = defects_of(node, tonight);
    for (const Problem& problem : node.problems) {
        Diagnosis::Fault fault{.action = problem.action};
        for (const std::size_t index : problem.findings) {
            const Finding& finding = node.findings.at(index);
            fault.marks_part = fault.marks_part || finding.marks_part;
            if (std::ranges::count(defects, &finding) == 0) continue;
            if (fault.cause.empty()) fault.cause = finding.message;
            diagnosis.evidence = std::max(diagnosis.evidence, finding.time);
        }
        if (fault.cause.empty()) continue;
        for (const std::string& device : problem.devices) {
            RepairTarget& target = fault.targets.emplace_back(RepairTarget{device});
            const auto part = std::ranges::find(problem.parts, device, &Problem::Part::device);
            if (part != problem.parts.end()) target = {device, part->device_id, part->serial};
        }
        diagnosis.faults.push_back(std::move(fault));
    }
    return diagnosis;
}

void fill_targets(Repair& step, const std::vector<RepairTarget>& known) {
    for (RepairTarget& target : step.targets) {
        // A benchmark may number the GPUs as CUDA does, which need not be the driver's order.
        auto gpu =
            target.uuid.empty() ? known.end() : std::ranges::find(known, target.uuid, &RepairTarget::uuid);
        if (gpu == known.end()) gpu = std::ranges::find(known, target.device, &RepairTarget::device);
        if (gpu == known.end()) continue;
        const RepairTarget judged = std::exchange(target, *gpu);
        target.device = judged.device;
        if (target.uuid.empty()) target.uuid = judged.uuid;
        if (target.serial.empty()) target.serial = judged.serial;
    }
}

std::optional<Repair> next_repair(const std::string& node, const Diagnosis& diagnosis,
                                  std::span<const Repair> so_far, const std::optional<std::string>& flapping,
                                  const RepairSettings& settings, Time now) {
    std::vector<Repair> steps;
    for (const Repair& step : so_far) {
        if (!step.has_ended() || (step.is_ticket && step.state == RepairState::done)) return std::nullopt;
        if (step.state != RepairState::deferred) steps.push_back(step);
    }
    Repair next{.node = node, .evidence = diagnosis.evidence};
    const auto ticket = [&](const std::string& why) {
        next.is_ticket = true;
        next.detail = why + story_of(steps);
        for (const Repair& step : steps) {
            // A GPU that has been swapped since is not the one that the earlier step knew.
            const auto is_swapped = [&](const RepairTarget& then) {
                const auto present = std::ranges::find(next.targets, then.device, &RepairTarget::device);
                return present != next.targets.end() && !present->uuid.empty() && present->uuid != then.uuid;
            };
            if (std::ranges::none_of(step.targets, is_swapped)) fill_targets(next, step.targets);
        }
        return std::optional(next);
    };

    // A step that has waited too long gets one more try, if the node can be measured at all.
    const bool is_stalled =
        diagnosis.was_put_off || (diagnosis.faults.empty() && diagnosis.verdict == Verdict::inconclusive);
    const auto put_off = std::ranges::find(so_far, RepairState::deferred, &Repair::state);
    const bool has_ticket_failed = std::ranges::any_of(steps, &Repair::is_ticket);
    if (is_stalled && put_off != so_far.end() &&
        (has_ticket_failed || now - put_off->began >= longest_put_off)) {
        next.action = put_off->action;
        add_fault({put_off->action, put_off->cause, put_off->targets}, next);
        return ticket(fmt::format("its {} keeps being put off: {}", put_off->name(), put_off->detail));
    }
    if (diagnosis.was_put_off) return std::nullopt;

    const bool is_answered = !steps.empty() && steps.back().state == RepairState::done &&
                             steps.back().evidence == diagnosis.evidence;
    if (diagnosis.faults.empty() || is_answered) {
        if (steps.empty()) return std::nullopt;
        const Repair& last = steps.back();
        const std::optional<std::string> why = reason_to_give_up(diagnosis, last, flapping, now);
        next.action = last.action;
        add_fault({last.action, last.cause, last.targets}, next);
        return why ? ticket(*why) : std::nullopt;
    }

    const bool is_marked = std::ranges::any_of(diagnosis.faults, &Diagnosis::Fault::marks_part);
    const auto step_of = [&](const Diagnosis::Fault& fault) {
        if (is_marked && fault.action != Action::replace_part) return Action::none;
        return step_for(fault, steps, settings);
    };
    for (const Diagnosis::Fault& fault : diagnosis.faults)
        next.action = std::max(next.action, step_of(fault));
    for (const Diagnosis::Fault& fault : diagnosis.faults) {
        if (next.action == Action::none || step_of(fault) == next.action) add_fault(fault, next);
    }
    if (next.action != Action::none) return next;
    next.action = std::ranges::max(diagnosis.faults, {}, &Diagnosis::Fault::action).action;
    if (is_marked) return ticket("a part is marked, which no reset or reboot mends");
    if (!story_of(steps).empty()) return ticket("no step has mended it");
    return ticket(
        fmt::format("the next step is {}, for which `remediate` has no command", to_string(next.action)));
}

std::optional<std::string> repair_limit(const std::string& node, std::span<const Repair> log,
                                        const RepairSettings& settings, Time now) {
    std::size_t of_fleet = 0;
    std::size_t of_node = 0;
    for (const Repair& step : log) {
        // What a clock that was ahead has dated would otherwise count until that time has come.
        if (step.is_ticket || step.state == RepairState::deferred || step.state == RepairState::refused ||
            step.began <= now - std::chrono::hours{24} || step.began - max_clock_skew > now)
            continue;
        ++of_fleet;
        of_node += step.node == node ? 1U : 0U;
    }
    if (of_node >= settings.max_per_node)
        return fmt::format("it has had {} in 24 hours, the most that `max_per_node` allows",
                           counted(of_node, "step"));
    if (of_fleet >= settings.max_per_day)
        return fmt::format("the fleet has had {} in 24 hours, the most that `max_per_day` allows",
                           counted(of_fleet, "step"));
    return std::nullopt;
}

std::optional<QuarantineAction> audit_line(const Repair& step, const RepairSettings& settings, Time time) {
    using Line = QuarantineAction::Kind;
    const char* means = step.is_ticket || !settings.is_built_in(step.action) ? "command"
                        : step.action == Action::reboot                      ? "slurm"
                                                                             : "agent";
    const auto line = [&](Line kind, std::string_view outcome) {
        std::string reason = step.describe() + std::string(outcome);
        if (!step.detail.empty()) reason += ": " + step.detail;
        return QuarantineAction{step.node, kind, reason, step.cause, means, time};
    };
    switch (step.state) {
        case RepairState::deferred: return line(Line::repair_deferred, " is put off");
        case RepairState::refused: return line(Line::repair_failed, " is not made");
        case RepairState::begun: return step.is_ticket ? std::nullopt : std::optional(line(Line::repair, ""));
        case RepairState::rebooting: break;
        case RepairState::done:
            return step.is_ticket ? line(Line::ticket, "") : line(Line::repair_done, " is done");
        case RepairState::failed: return line(Line::repair_failed, " has failed");
        case RepairState::cut_short: return line(Line::repair_failed, " was cut short");
    }
    return std::nullopt;
}

}  // namespace fleetvet::fleet
