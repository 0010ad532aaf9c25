#include "fleet/triage/confirm_command.hpp"

#include <algorithm>
#include <set>

#include "core/base/hostlist.hpp"
#include "fleet/launchers/client.hpp"

namespace fleetvet::fleet {
namespace {

/// With the suspect, enough for a majority, and for a scan to tell which end of a slow path is at fault.
constexpr std::size_t confirm_peers = 4;

}  // namespace

void add_confirm_commands(Triage& triage, const ConfirmSettings& settings) {
    std::set<std::string> doubted(triage.nodes_unread.begin(), triage.nodes_unread.end());
    for (const Suspect& suspect : triage.suspects) {
        doubted.insert(suspect.node);
        doubted.insert(suspect.nodes.begin(), suspect.nodes.end());
    }
    std::vector<std::string> peers;
    for (const std::string& node : settings.nodes) {
        if (peers.size() < confirm_peers && !doubted.contains(node) && is_host_name(node)) peers.push_back(node);
    }
    for (Suspect& suspect : triage.suspects) {
        std::vector<std::string> nodes = suspect.part.empty() ? std::vector{suspect.node} : suspect.nodes;
        if (!std::ranges::all_of(nodes, is_host_name)) {
            suspect.confirm = "fleetvet check";
            continue;
        }
        nodes.insert(nodes.end(), peers.begin(), peers.end());
        const bool scans = suspect.is_of_network && nodes.size() > 1;
        suspect.confirm = shell_line(concatenate(
            {{"fleetvet", scans ? "scan" : "nightly"}, settings.site, settings.launch,
             {"--nodes", compress_hostlist(nodes)}, scans ? settings.topology_option : Words{}}));
    }
}

}  // namespace fleetvet::fleet
