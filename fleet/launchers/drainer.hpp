#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/error.hpp"
#include "core/planning/night.hpp"

namespace fleetvet::fleet {

/// Why a node is out of service.
struct EngineHold {
    bool ours = false;
    std::string reason;
};

/// Takes nodes out of service and puts them back. Each function throws `Error` with the engine's own words.
class Drainer {
public:
    virtual ~Drainer() = default;

    /// Whether the engine can say who holds a node. If not, the store's record is all there is.
    [[nodiscard]] virtual bool knows_holds() const { return true; }

    /// Every node that is out of service now.
    [[nodiscard]] virtual std::map<std::string, EngineHold> holds() = 0;

    /// The nodes of which the engine does not say at present whether they are held.
    [[nodiscard]] virtual std::set<std::string> hidden() { return {}; }

    /// `reason` is one printable line that starts with `hold_prefix`. Running jobs are left to finish.
    /// Both look again at the last moment, and refuse to touch someone else's hold.
    virtual void hold(const std::string& node, const std::string& reason) = 0;
    virtual void release(const std::string& node) = 0;

    /// For an engine that watches the GPUs itself. Hours can pass between a node's run and its hold or
    /// release, so both ask anew. The first is false also if the engine has no word on them.
    [[nodiscard]] virtual bool has_healthy_gpus(const std::string& /*node*/) { return false; }

    /// Why a retest that has passed should not release the node, or nothing.
    [[nodiscard]] virtual std::string release_obstacle(const std::string& /*node*/) { return {}; }

    /// Gives the holds of an earlier version today's form, and removes what is left of those that others
    /// have lifted. No node goes out of service by it, and none comes back.
    virtual void tidy_holds() {}

    /// Those of `nodes` that must not be reset or rebooted now, each with why: a job or a pod is on it, it is
    /// rebooting, or someone else has a claim on it. Nothing if the engine does not know what runs where.
    [[nodiscard]] virtual std::optional<std::map<std::string, std::string>> occupied(
        const std::vector<std::string>& /*nodes*/) {
        return std::nullopt;
    }

    /// Has the engine reboot a node that we hold, and returns at once. The hold outlasts the reboot.
    virtual void reboot(const std::string& /*node*/) { throw Error("only Slurm has a reboot of its own"); }
};

}  // namespace fleetvet::fleet
