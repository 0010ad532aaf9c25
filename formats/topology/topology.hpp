#pragma once

// The readers of topologies; docs/reference/scan.md describes the formats. Each throws `Error` with file and
// line, and keeps to the limits in formats/topology/switch_graph.hpp.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/network/topology.hpp"

namespace fleetvet::formats {

/// Gives the text of a file that another includes. Without one, an Include is refused.
using FileReader = std::function<std::string(const std::filesystem::path&)>;

/// Reads a file, or standard input for "-", and those that it includes.
[[nodiscard]] Topology load_topology(const std::string& path);

/// Detects the format: one of those below, or the table of formats/topology/topology_csv.hpp.
[[nodiscard]] Topology read_topology(std::string_view text, const std::string& file,
                                     const FileReader& read_file = {});

/// Slurm's topology.conf, or what `scontrol show topology` prints. A block, a ring or a torus is taken for
/// a rack.
[[nodiscard]] Topology read_slurm_topology(std::string_view text, const std::string& file,
                                           const FileReader& read_file = {});

/// The file that a trimmed line of Slurm's configuration includes, if it does.
[[nodiscard]] std::optional<std::string_view> slurm_include_of(std::string_view line);

/// Slurm's topology.yaml. A host is placed by the cluster's default topology, or else by the first that has
/// it.
[[nodiscard]] Topology read_slurm_topology_yaml(std::string_view text, const std::string& file);

/// The output of `ibnetdiscover`, with or without --ports. A host is known by the first word of its cards'
/// descriptions, so a card that still has its maker's is left out.
[[nodiscard]] Topology read_ibnetdiscover(std::string_view text, const std::string& file);

}  // namespace fleetvet::formats
