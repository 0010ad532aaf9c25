#pragma once

// How far a synchronous job has got, while its slowest member changes.

#include <algorithm>
#include <cmath>

#include "core/base/time.hpp"

namespace fleetvet::selector {

class JobProgress {
public:
    /// Work begins at `begins`, and takes longer by the share `slowdown`.
    JobProgress(Time begins, double slowdown) : begins_(begins), since_(begins), slowdown_(slowdown) {}

    [[nodiscard]] double slowdown() const { return slowdown_; }

    /// The work that is done by `time`, in the time that healthy nodes would have taken.
    [[nodiscard]] Duration done(Time time) const {
        const Duration spent = std::max(time - since_, Duration{});
        return done_ + spent - part_of(spent, slowdown_ / (1 + slowdown_));
    }

    /// The time that slowness has cost by then.
    [[nodiscard]] Duration delay(Time time) const {
        return std::max(time - begins_, Duration{}) - done(time);
    }

    [[nodiscard]] Time reaches(Duration work) const {
        const Duration left = std::max(work - done_, Duration{});
        return since_ + left + part_of(left, slowdown_);
    }

    void slow_to(double slowdown, Time time) {
        done_ = done(time);
        since_ = std::max(since_, time);
        slowdown_ = slowdown;
    }

private:
    [[nodiscard]] static Duration part_of(Duration whole, double share) {
        return Duration{std::llround(static_cast<double>(whole.count()) * share)};
    }

    Time begins_;
    Time since_;  ///< At the present pace.
    Duration done_{};
    double slowdown_;
};

}  // namespace fleetvet::selector
