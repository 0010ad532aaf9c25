#pragma once

// From a scan's results to the parts that are at fault. docs/how-it-works/network-blame.md gives the rules.

#include <string>
#include <vector>

#include "validator/network/set_cover.hpp"

namespace fleetvet::validator {

/// A fault, over all the metrics and rails that show it.
struct NetworkFault {
    std::vector<NetworkPart> parts;    ///< One, or those that cannot be told apart. Links come first.
    std::vector<ProbeScore> evidence;  ///< For each rail, a typical probe of the worst metric. Worst first.
    std::vector<std::string> rails;    ///< Those of `evidence`.
    std::size_t slow = 0;              ///< How many probes it explains, and how many went through it.
    std::size_t crossing = 0;
    bool needs_load = false;
    bool doubtful = false;  ///< A link that is fine with some partners, or hardly worse than its rack.

    /// A link was slow with two partners that are fine otherwise, and not only behind a bad switch. Any
    /// other part was slow in two rounds.
    bool confirmed = false;

    [[nodiscard]] std::size_t link_count() const;
};

/// Slow paths over one switch, whose ends and switches all do well otherwise.
struct UnexplainedPaths {
    SwitchId top = SwitchTree::root;
    std::vector<ProbeScore> evidence;  ///< The worst grade of each set of members. Worst first.
    bool confirmed = false;            ///< One of them was slow twice.
};

/// Why a host that is not blamed is not cleared either.
struct UnresolvedHost {
    enum class Reason {
        not_run,     ///< See the host's `trouble`.
        uncompared,  ///< Too few probes are like its own.
        masked,      ///< Each of its probes met some other fault.
        no_rail,     ///< Most of its cohort has a rail on which it has no result.
        all_fail,    ///< The benchmark fails for most hosts.
    };

    HostId host = 0;
    Reason reason = Reason::not_run;
    std::string rail;
};

struct Blame {
    std::vector<NetworkFault> faults;
    std::vector<UnexplainedPaths> strays;
    std::vector<UnresolvedHost> unsettled;   ///< In order of host, each once.
    std::vector<ProbeScore> slow_distances;  ///< See `ScoreTable`. One for each distance.
    std::string mass_failure;  ///< If most hosts fail with every partner: one such failure's words.
    RetestRequests doubts;
};

[[nodiscard]] Blame assign_blame(const Scan& scan, const JudgementSettings& settings);

}  // namespace fleetvet::validator
