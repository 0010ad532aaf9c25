#pragma once

// Which ranks do the same work.

#include <cstdint>
#include <span>
#include <vector>

#include "core/results/job_timings.hpp"
#include "validator/triage/op_names.hpp"

namespace fleetvet::validator {

/// The calls of one operation by one member in one step.
struct OpCell {
    std::uint32_t member = 0;
    std::uint32_t step = 0;  ///< Counted within the group.
    std::uint32_t calls = 0;
    float total = 0;
    float fastest = 0;
};

struct GroupOp {
    std::uint32_t op = 0;
    std::vector<OpCell> cells;   ///< By member, then step.
    std::vector<double> levels;  ///< Each member's median time a step; NaN if it never runs it.
    double typical = 0;          ///< The lower median of those.
    double calls = 0;            ///< In a typical step.
    double noise = 0;            ///< The standard deviation of a member's time against its peers'.
    bool is_regular = false;     ///< Every member runs it, in nearly every step.

    [[nodiscard]] std::span<const OpCell> cells_of(std::size_t member) const;
};

struct PeerGroup {
    std::vector<std::uint32_t> ranks;  ///< Its members, as places in `JobTimings::ranks`, in order.
    std::vector<GroupOp> ops;
    std::size_t steps = 0;
    bool is_stage = false;  ///< The table or the ranks' operations show that it is one stage.
};

/// Ranks are peers if they have the same stage and run the same operations. An operation that one rank alone
/// runs, or that is run only now and then, sets nobody apart. Without stages, a first and a last block of
/// ranks with operations of their own are a pipeline's ends, and give the size of the stages between.
[[nodiscard]] std::vector<PeerGroup> find_peer_groups(const JobTimings& timings,
                                                      std::span<const OpKind> kinds);

/// The members for which `chosen` equals `side`, as a group.
[[nodiscard]] PeerGroup part_of(const PeerGroup& group, const std::vector<bool>& chosen, bool side);

}  // namespace fleetvet::validator
