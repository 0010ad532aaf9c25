#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/agent.hpp"

namespace fleetvet::agent {

/// One thing that a node has or lacks.
struct Check {
    enum class Status {
        ok,
        absent,   ///< The node has no such part, and nothing is wrong with that.
        warning,  ///< A run works, but sees less or measures something else than it should.
        problem,  ///< A run cannot vouch for this node.
    };

    std::string topic;
    Status status = Status::ok;
    std::string finding;
    std::string cure;
};

[[nodiscard]] std::string_view to_string(Check::Status status);

/// Whether a run with these settings can measure all of this node. It puts no load on the node.
[[nodiscard]] std::vector<Check> examine_node(const AgentSettings& settings);

/// Whether each storage target of a run answers, has room, and takes the fast path. On a writable one it
/// makes and removes a folder with a small file.
[[nodiscard]] std::vector<Check> examine_storage(const Suite& suite);

/// Which sources of `node-health` can be read, and why not the others.
[[nodiscard]] std::vector<Check> examine_sensors(const std::filesystem::path& root);

/// The RDMA ports that count under `environment`, and what would keep `rdma` from using them.
[[nodiscard]] std::vector<Check> examine_rdma(const std::filesystem::path& root,
                                              const platform::Variables& environment);

/// The settings in force that harm GPU jobs or their measurement, and where the platform's differ from
/// the profile's. One that the profile itself asks for is the site's choice, and is not questioned.
[[nodiscard]] std::vector<Check> examine_settings(const Profile& profile, const platform::Variables& platform,
                                                  const Inventory& inventory);

}  // namespace fleetvet::agent
