#pragma once

// The second step of blame: the fewest parts that explain the slow probes of one sheet.

#include <vector>

#include "validator/network/probe_scores.hpp"

namespace fleetvet::validator {

struct NetworkPart {
    enum class Kind {
        link,  ///< A host's card with its cable.
        uplink,
        network_switch,
    };

    Kind kind = Kind::link;
    std::uint32_t id = 0;  ///< Of the host, or of the switch.

    auto operator<=>(const NetworkPart&) const = default;
};

/// One fault. Its grades are indexes into the sheet's.
struct Explanation {
    std::vector<NetworkPart> parts;  ///< In order. Several if the results cannot tell them apart.
    std::vector<std::size_t> own;    ///< The slow grades that no other fault explains; never none.
    std::size_t crossing = 0;        ///< How many grades were taken through it.
    bool needs_load = false;         ///< Of an uplink: one pair alone gets through at full speed.
    bool tried_alone = false;        ///< Of an uplink: some pair had it to itself.
};

struct PathCover {
    std::vector<Explanation> faults;
    std::vector<std::size_t> unexplained;  ///< Slow grades, each of whose parts is fine in other probes.
};

/// A greedy set cover, in which a probe that passes speaks against every part on its path. A probe is as
/// slow as the worst of those, so one that is far slower than a fault makes it needs another.
[[nodiscard]] PathCover cover_slow_paths(const Scan& scan, const ScanTraffic& traffic,
                                         const ScoreTable& score_table);

}  // namespace fleetvet::validator
