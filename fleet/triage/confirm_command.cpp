#include "fleet/triage/confirm_command.hpp"

#include <algorithm>

#include "core/base/hostlist.hpp"
#include "fleet/launchers/client.hpp"

namespace fleetvet::fleet {
namespace {

/// With the suspect, enough for a majority, and for a scan to tell which end of a slow path is at fault.
constexpr std::size_t confirm_peers = 4;

}  // namespace

void add_confirm_commands(Triage& triage, const std::set<std::string>& nodes,
                          const std::vector<std::string>& options) {
    std::set<std::string> doubted(triage.nodes_unread.begin(), triage.nodes_unread.end());
    for (const Suspect& suspect : triage.suspects) {
        doubted.insert(suspect.node);
        doubted.insert(suspect.nodes.begin(), suspect.nodes.end());
    }
    std::vector<std::string> peers;
    for (const std::string& node : nodes) {
        if (peers.size() < confirm_peers && !doubted.contains(node) && is_host_name(node))
            peers.push_back(node);
    }
    for (Suspect& suspect : triage.suspects) {
        Words hosts = suspect.part.empty() ? std::vector{suspect.node} : suspect.nodes;
        if (!std::ranges::all_of(hosts, is_host_name)) {
            suspect.confirm = "fleetvet check";
            continue;
        }
        hosts.insert(hosts.end(), peers.begin(), peers.end());
        const std::string list = compress_hostlist(hosts);
        Words command{"fleetvet", "nightly",  "--nodes",
                      list,       "--budget", "none"};  // so that none is left out
        if (suspect.is_of_network && hosts.size() > 1) {
            command = {"fleetvet", "scan", "--nodes", list};
            if (!suspect.scanned_with.empty())
                command.insert(command.end(), {"--benchmark", suspect.scanned_with});
        }
        suspect.confirm = shell_line(concatenate({command, options}));
    }
}

}  // namespace fleetvet::fleet
