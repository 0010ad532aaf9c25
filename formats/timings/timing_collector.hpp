#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/results/job_timings.hpp"

namespace fleetvet::formats {

inline constexpr std::size_t max_timed_calls = 200'000'000;
inline constexpr std::size_t max_timed_ranks = 2'000'000;
inline constexpr std::size_t max_timed_ops = 2'000;

/// Gathers calls from any number of files. The order in which they come leaves no trace in the result.
class TimingCollector {
public:
    struct Call {
        std::int64_t rank = 0;
        std::int64_t step = 0;
        std::string_view op;
        double duration = 0;
        std::string_view stage;  ///< May be empty, as may `node`.
        std::string_view node;
    };

    /// Throws `Error` for a duration that cannot be, for a rank on a second node, and past a limit.
    void add(const Call& call);

    /// Ranks that run several stages, as in an interleaved pipeline, are peers if they run the same ones.
    [[nodiscard]] JobTimings finish() &&;

private:
    JobTimings timings_;
    std::vector<std::vector<std::string>> stages_;  ///< Of each rank, sorted.
    std::unordered_map<std::int64_t, std::uint32_t> ranks_;
    std::unordered_map<std::int64_t, std::uint32_t> steps_;
    std::unordered_map<std::string, std::uint32_t> ops_;
    std::string key_;
};

}  // namespace fleetvet::formats
