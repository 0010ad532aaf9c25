#pragma once

// Which nodes had which of two versions on which nights, and the nights on which they are compared.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/snapshot.hpp"
#include "core/stats/difference_in_differences.hpp"

namespace fleetvet::validator {

/// A new version can crash a benchmark or break its set-up as well as make it fail.
[[nodiscard]] inline bool is_failure(Outcome outcome) {
    return outcome == Outcome::failed || outcome == Outcome::timeout || outcome == Outcome::error;
}

/// Of the nodes that ran a benchmark, those that had a failure.
struct FailureCount {
    std::size_t failing = 0;
    std::size_t nodes = 0;
};

/// Is first shown every result without its values, and then says which are worth reading. Each benchmark of
/// each cohort has its own nights. A night is 24 hours from the time of day at which least is measured; one
/// in which most nodes ran twice is two.
class Rollout {
public:
    struct Run {
        Time time;
        std::int64_t track = 0;  ///< The same for results that repeat each other.
        std::uint32_t node = 0;
        std::uint8_t side = Observation::neither;
        bool failed = false;  ///< `add` fills it in.
    };

    /// `layout` must outlive the roll-out.
    void add(const std::string& cohort, const Layout& layout, Run run);

    /// Once, after the last `add`. Takes up to `most` nights spread over each side, and more where a node
    /// that changed would otherwise lose a side.
    void choose_nights(std::size_t most);

    /// Its number among the chosen nights, if it is on one.
    [[nodiscard]] std::optional<std::uint32_t> night_of(const std::string& cohort,
                                                        const std::string& benchmark, Time time) const;

    /// Whether a result that `add` was given is on a chosen night of any of its benchmarks.
    [[nodiscard]] bool needs(const std::string& cohort, const Layout& layout, Time time) const;

    /// Among the nodes that were not on the second side, on the nights when it failed there.
    [[nodiscard]] FailureCount failures_of_controls(const std::string& benchmark) const;

private:
    struct Schedule {
        std::vector<Run> runs;
        std::vector<Time> starts;           ///< Of every night.
        std::vector<std::uint32_t> chosen;  ///< Indexes into those, rising.

        [[nodiscard]] std::uint32_t index_of(Time time) const;
        [[nodiscard]] std::optional<std::uint32_t> night_of(Time time) const;
        void choose(std::size_t most);
    };

    std::map<std::string, std::map<std::string, Schedule>> schedules_;  ///< By benchmark and cohort.

    /// The schedules that a layout adds to, and whether it fails there.
    std::map<std::pair<const Layout*, std::string>, std::map<Schedule*, bool>> layouts_;
};

}  // namespace fleetvet::validator
