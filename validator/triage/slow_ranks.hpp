#pragma once

// The slow ranks of one group of peers.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "validator/triage/peer_groups.hpp"

namespace fleetvet::validator {

/// A group's operations, by the part that they play in the comparison.
struct OpRoles {
    std::vector<const GroupOp*> work;   ///< Regular and steady. Their sum is the rank's work.
    std::vector<const GroupOp*> other;  ///< Irregular, noisy, or run by only some stages: each is held alone.
    std::vector<const GroupOp*> waiting;
    double work_time = 0;        ///< Of a typical member in a typical step.
    bool is_whole_step = false;  ///< No work is timed apart, so `work` has the waiting in it.
};

/// `everywhere` says of each operation whether every group runs it.
[[nodiscard]] OpRoles roles_in(const PeerGroup& group, std::span<const OpKind> kinds,
                               const std::vector<bool>& everywhere);

struct SlowRank {
    /// From the surest sign to the least. The last two could be the doing of a rank that shows the first.
    enum class Sign { work, unknown_op, late };

    std::uint32_t rank = 0;  ///< A place in `JobTimings::ranks`.
    Sign sign = Sign::work;
    double slowdown = 0;
    double lost = 0;    ///< The time that it loses a step.
    std::string claim;  ///< Follows its name in a sentence.
    std::vector<std::string> evidence;
};

struct GroupFindings {
    std::vector<SlowRank> slow;
    std::vector<std::uint32_t> busier;      ///< Ranks that make more calls, each at their peers' speed.
    std::vector<std::uint32_t> faster;      ///< Ranks whose work takes clearly less than the standard.
    std::vector<std::uint32_t> unsettled;   ///< Ranks that are slow in too few steps to be named or cleared.
    std::vector<std::uint32_t> uncompared;  ///< Ranks with no peer, or too few steps in common with one.
    std::optional<double> detectable;
    double rounding = 0;  ///< The share of the work by which rounding alone can part two members.
    double step_noise = 0;
    double shared_noise = 0;
    double typical_lead = 0;  ///< How much longer the slowest rank of a step works, whichever that is.
};

/// `risk` is the chance of naming a given sound rank.
[[nodiscard]] GroupFindings find_slow_ranks(const PeerGroup& group, const OpRoles& roles,
                                            const JobTimings& timings, std::span<const OpKind> kinds,
                                            double risk);

/// "4.2%", "137%".
[[nodiscard]] std::string rough_percent(double fraction);

}  // namespace fleetvet::validator
