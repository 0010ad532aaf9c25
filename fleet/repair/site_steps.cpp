#include "fleet/repair/site_steps.hpp"

#include <span>

#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "core/planning/night.hpp"
#include "fleet/launchers/client.hpp"

namespace fleetvet::fleet {
namespace {

std::string listed(std::span<const RepairTarget> targets, std::string RepairTarget::*member) {
    std::vector<std::string> values;
    for (const RepairTarget& target : targets) {
        if (!(target.*member).empty()) values.push_back(printable(target.*member));
    }
    return join(values, ",");
}

}  // namespace

CommandOutcome run_site_step(const Repair& step, const std::string& id, const RepairSettings& settings,
                             const CommandRunner& run) {
    constexpr std::size_t max_reason_bytes = 4000;
    constexpr std::size_t max_line_bytes = 200;
    const Words& command = step.is_ticket ? settings.ticket : settings.steps.at(step.action);
    const std::string why = step.is_ticket ? step.cause + "; " + step.detail : step.cause;
    std::vector<std::span<const RepairTarget>> calls{step.targets};
    if (step.is(Action::reset_gpu) && step.targets.size() > 1) {
        calls.clear();
        for (const RepairTarget& target : step.targets) calls.emplace_back(&target, 1);
    }
    CommandOutcome outcome;
    const auto keep = [&](std::string_view line) {
        if (!trim(line).empty()) outcome.last_line = printable(leading_text(trim(line), max_line_bytes));
    };
    try {
        for (const std::span<const RepairTarget> targets : calls) {
            platform::Process process = site_command(
                command,
                {{"node", step.node},
                 {"device", listed(targets, &RepairTarget::device)},
                 {"uuid", listed(targets, &RepairTarget::uuid)},
                 {"serial", listed(targets, &RepairTarget::serial)},
                 {"address", listed(targets, &RepairTarget::address)},
                 {"action", std::string(to_string(step.action))},
                 {"reason", std::string(hold_prefix) + printable(leading_text(why, max_reason_bytes))},
                 {"id", id}});
            process.timeout = settings.timeout;
            const platform::ProcessResult result = run(process, {.on_line = keep});
            outcome.has_run = outcome.has_run || result.ending != platform::Ending::not_started;
            if (!result.succeeded()) throw Error("{} {}", printable(command[0]), describe(result));
        }
    } catch (const Error& error) {
        outcome.failure = error.what();
    }
    return outcome;
}

}  // namespace fleetvet::fleet
