#pragma once

// How long each rank of a job took for each operation.

#include <cstdint>
#include <string>
#include <vector>

namespace fleetvet::inline core {

struct JobTimings {
    struct Rank {
        std::int64_t number = 0;
        std::string stage;  ///< Empty if it is not known, as is `node`.
        std::string node;
    };

    /// One call of an operation. A step may have several, as of micro-batches.
    struct Call {
        std::uint32_t rank = 0;  ///< A place in `ranks`.
        std::uint32_t step = 0;  ///< Counted from 0, in the order of time.
        std::uint32_t op = 0;    ///< A place in `ops`.
        float duration = 0;      ///< Not negative, and in one unit throughout.
    };

    std::vector<Rank> ranks;  ///< By number.
    std::vector<std::string> ops;
    std::size_t steps = 0;
    std::vector<Call> calls;     ///< In any order.
    double resolution = 0;       ///< The worth of the last digit that durations are written with, or 0.
    std::size_t world_size = 0;  ///< How many ranks the job has, or 0 if the source does not say.
};

}  // namespace fleetvet::inline core
