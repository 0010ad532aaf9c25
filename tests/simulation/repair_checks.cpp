#include "tests/simulation/repair_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "history/ledger/repairs.hpp"
#include "tests/simulation/cluster.hpp"

namespace fleetvet::life {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t steps_per_node = 2;
constexpr std::size_t steps_per_day = 3;
constexpr int controller_serial = 1;

std::string boot_of(const Node& node) {
    return fmt::format("{}-{}", node.serial, node.boots);
}

}  // namespace

fleet::RepairJob RepairChecks::job() {
    if (!cluster_.world.has_repairs) return {};
    using Command = std::vector<std::string>;
    const auto command = [&](const char* step) {
        return cluster_.can_be_asked ? Command() : Command{step, "{node}"};
    };
    const auto run = [this](const platform::Process& process, const platform::ProcessListener&) {
        const std::lock_guard lock(world_mutex);
        const Command& words = process.arguments;
        if (words[0] == "ticket") {
            open_ticket(words[1]);
        } else {
            mend(words[1], parse_action(words[0]));
        }
        return platform::ProcessResult();
    };
    return {.settings = {.steps = {{Action::reset_gpu, command("reset-gpu")},
                                   {Action::reboot, command("reboot")}},
                         .ticket = {"ticket", "{node}"},
                         .max_per_node = steps_per_node,
                         .max_per_day = steps_per_day,
                         .wait = {},
                         .timeout = 1min,
                         .reboot_wait = {}},
            .own_boot = boot_of({.serial = controller_serial}),
            .run = run};
}

Inspection RepairChecks::do_operation(const agent::TaskRequest& request) {
    World& world = cluster_.world;
    const Node& node = world.nodes.at(request.node);
    // A suspended job shows only to the scheduler.
    const bool is_in_use = node.is_busy || (node.has_job && !cluster_.can_be_asked);
    Inspection found{.boot = boot_of(node), .in_use = is_in_use ? "a process is running" : ""};
    if (request.operation == agent::Operation::reset_gpus) {
        if (!is_in_use) mend(request.node, Action::reset_gpu);
    } else if (cluster_.can_be_asked && world.repair_random.uniform() < 0.1) {
        cluster_.drained[request.node] = {false, "an admin's"};
        world.tell("an admin takes over " + request.node + " while it is inspected");
    }
    return found;
}

void RepairChecks::check_stored(const std::string& name, std::string_view step) {
    history::Store reader(store, history::Store::IfMissing::refuse);
    const auto is_it = [&](const Repair& one) {
        return one.node == name && one.name() == step && one.state == Repair::State::begun;
    };
    if (std::ranges::none_of(repairs(reader), is_it))
        cluster_.world.fail(fmt::format("{} had a {} that was not stored first", name, step));

    const Node& node = cluster_.world.nodes.at(name);
    cluster_.world.tell(fmt::format("fleetvet makes a {} for {}", step, name));
    if (!cluster_.holds(name) || node.is_held_by_hand || !node.is_asked())
        cluster_.world.fail(fmt::format("{} had a {}, though it is not fleetvet's to repair", name, step));
    last_command_ = cluster_.command;
    if (kills_after_step) cluster_.kill_soon();
}

void RepairChecks::check_limits(const std::string& name) {
    World& world = cluster_.world;
    if (world.controller_clock_error != 0s) return;
    while (!recent_.empty() && recent_.front().first < world.now - 23h) recent_.pop_front();
    const int serial = recent_.emplace_back(world.now, world.nodes.at(name).serial).second;
    if (recent_.size() > steps_per_day ||
        std::ranges::count(recent_, serial, &std::pair<Time, int>::second) > std::ptrdiff_t{steps_per_node})
        world.fail(name + " was repaired past the limits");
}

void RepairChecks::mend(const std::string& name, Action step) {
    World& world = cluster_.world;
    Node& node = world.nodes.at(name);
    check_stored(name, to_string(step));
    check_limits(name);
    if (node.has_job || node.is_busy) world.fail(name + " was reset or rebooted under a job");
    if (step == Action::reboot && node.serial == controller_serial)
        world.fail(name + " was rebooted, though the controller runs on it");
    if (node.tickets > 0 && !node.may_repeat_ticket) world.fail(name + " was touched after its ticket");
    if (!node.fault && world.trouble == Trouble::none) world.fail(name + " was repaired, though it is sound");
    if (node.fault && node.fault->type == FaultType::wrong_result && node.fault->shown_in != 0)
        world.fail(name + " was reset or rebooted for a marked part");
    if (step == Action::reboot && ++node.boots % 5 == node.serial % 5) {
        node.is_silent = true;
        world.tell(name + " does not come back");
    }
    if (node.fault && node.fault->cure != Action::none && step >= node.fault->cure) {
        node.fault.reset();
        node.nights_since_repair = 0;
        world.tell(name + " is mended by it");
    }
}

void RepairChecks::open_ticket(const std::string& name) {
    check_stored(name, "ticket");
    Node& node = cluster_.world.nodes.at(name);
    if (node.tickets++ > 0 && !node.may_repeat_ticket)
        cluster_.world.fail(name + " had two tickets for one hold");
    node.may_repeat_ticket = false;
    node.ticket_command = cluster_.command;
}

void RepairChecks::check_night(const fleet::NightReport& report) {
    using Line = QuarantineAction::Kind;
    World& world = cluster_.world;
    if (!world.has_repairs || cluster_.is_down) return;
    const auto has_line = [&](const std::string& node, Line kind, std::string_view words = "") {
        return std::ranges::any_of(report.actions, [&](const QuarantineAction& one) {
            return (node.empty() || one.node == node) && one.kind == kind &&
                   one.reason.find(words) != words.npos;
        });
    };
    if (has_line("", Line::blocked)) {
        if (last_command_ == cluster_.command - 1) world.fail("a node was repaired under the breaker");
        return;
    }
    const auto tells_of_breaker = [](const std::string& one) { return one.find("breaker") != one.npos; };
    if (world.trouble != Trouble::none || report.resumed || report.plan ||
        std::ranges::any_of(report.warnings, tells_of_breaker))
        return;
    for (const NodeVerdict& verdict : report.judgement.nodes) {
        const Node& node = world.nodes.at(verdict.node);
        const bool awaits_step = node.fault && node.fault->type == FaultType::stuck_gpu &&
                                 verdict.verdict == Verdict::defective && cluster_.holds(verdict.node) &&
                                 !node.is_held_by_hand && !node.has_job && !node.is_busy && !node.is_silent;
        const auto is_its_own = [&](const Finding& one) {
            return one.action == Action::reset_gpu && !one.is_shared && one.time >= report.evidence.started;
        };
        if (awaits_step && std::ranges::any_of(verdict.findings, is_its_own) && node.tickets == 0 &&
            !has_line(verdict.node, Line::repair_deferred, "in 24 hours"))
            world.fail(verdict.node + " is held and empty, but was neither mended nor reported");
    }
}

}  // namespace fleetvet::life
