#include <algorithm>

#include "core/base/error.hpp"
#include "fleet/launchers/registry.hpp"
#include "fleet/launchers/slurm/allocation.hpp"
#include "fleet/launchers/slurm/config.hpp"
#include "fleet/launchers/slurm/reservations.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet {
namespace {

/// Slurm keeps one reason for a node, so one that is in service with a reason, as before a planned reboot,
/// is someone's too. Ours is only left over: a request to power a node down ends its drain, and not the
/// reason.
bool is_held(const slurm::Node& node) {
    return node.out_of_service() || (!node.reason.empty() && !node.reason.starts_with(hold_prefix));
}

/// Slurm takes no drain without a reason, but erases the reason as it powers the node up.
bool has_lost_reason(const slurm::Node& node) {
    return node.is("drain") && node.reason.empty();
}

/// The node as it is now. Throws `Error` unless it is ours to change.
slurm::Node look_again(const std::string& name) {
    const slurm::Nodes nodes = slurm::read_all_nodes(slurm::read_config());
    const auto found = nodes.find(name);
    if (found == nodes.end()) throw Error("Slurm has no node {}", quoted(name));
    const slurm::Node& node = found->second;
    if (node.hidden) throw Error("{}", slurm::hidden_node_advice);
    if (is_held(node) && !node.drained_by_us() && !has_lost_reason(node)) {
        throw Error("{} is {}, which is not fleetvet's doing", name, node.describe());
    }
    return node;
}

class SlurmDrainer final : public Drainer {
public:
    explicit SlurmDrainer(const EngineSettings& settings)
        : own_reservations_(
              split(slurm::option_value(settings.slurm.options, "--reservation").value_or(""), ',')) {}

    std::map<std::string, EngineHold> holds() override {
        std::map<std::string, EngineHold> held;
        for (const auto& [name, node] : slurm::read_nodes()) {
            if (!is_held(node)) continue;
            held[name] = {node.drained_by_us(),
                          node.reason.empty() && !has_lost_reason(node) ? node.describe() : node.reason};
        }
        return held;
    }

    std::set<std::string> hidden() override {
        std::set<std::string> names;
        for (const auto& [name, node] : slurm::read_all_nodes(slurm::read_config())) {
            if (node.hidden) names.insert(name);
        }
        return names;
    }

    void hold(const std::string& node, const std::string& reason) override {
        look_again(node);
        slurm::drain(node, reason);
    }

    void release(const std::string& node) override {
        const slurm::Node now = look_again(node);
        if (!now.drained_by_us() && !has_lost_reason(now)) return;
        // RESUME would also cancel a reboot, but only it brings back a node that was off for its repair.
        slurm::call(
            {"scontrol", "update", "NodeName=" + node, now.is("down") ? "State=RESUME" : "State=UNDRAIN"});
    }

    std::optional<std::map<std::string, std::string>> occupied(const Words& names) override {
        const slurm::Nodes nodes = slurm::read_all_nodes(slurm::read_config());
        const std::vector<slurm::Reservation> reservations = slurm::read_reservations();
        Words known;
        std::ranges::copy_if(names, std::back_inserter(known), [&](const auto& name) {
            return nodes.contains(name) && !nodes.at(name).hidden;
        });
        // A node whose job is suspended shows as idle.
        const std::map<std::string, std::string> jobs = slurm::read_jobs_on(known);
        std::map<std::string, std::string> why;
        for (const std::string& name : names) {
            const auto node = nodes.find(name);
            if (node == nodes.end()) {
                why[name] = "Slurm has no node of that name";
            } else if (jobs.contains(name)) {
                why[name] = jobs.at(name);
            } else if (node->second.hidden || node->second.asleep() || !node->second.at_rest() ||
                       (is_held(node->second) && !node->second.drained_by_us())) {
                why[name] = "it is " + node->second.describe();
            } else if (in_others_maintenance(name, node->second, own_reservations_, platform::current_time(),
                                             reservations)) {
                why[name] = "it is in someone else's maintenance reservation";
            }
        }
        return why;
    }

    /// With ASAP or a nextstate, Slurm would end the drain. Without, it only adds to the reason.
    void reboot(const std::string& node) override {
        if (!look_again(node).drained_by_us()) throw Error("{} is no longer drained by fleetvet", node);
        slurm::call({"scontrol", "reboot", node});
    }

private:
    Words own_reservations_;
};

}  // namespace

std::unique_ptr<Drainer> slurm_drainer(const EngineSettings& settings) {
    return std::make_unique<SlurmDrainer>(settings);
}

}  // namespace fleetvet::fleet
