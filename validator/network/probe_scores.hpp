#pragma once

// The first step of blame: how each probe of a scan compares with those like it.

#include <string>
#include <vector>

#include "core/network/scan.hpp"
#include "core/verdicts/validator_options.hpp"
#include "validator/network/scan_traffic.hpp"

namespace fleetvet::validator {

/// One probe's result on one metric and rail. Losses are differences of levels: 0.01 is about 1%.
struct ProbeScore {
    /// The loss of a probe that failed or timed out.
    static constexpr double dead = 10;

    std::uint32_t probe = 0;
    std::uint32_t lane = 0;
    double value = 0;
    double expected = 0;
    double loss = 0;      ///< From what is expected. Positive is worse.
    double headroom = 0;  ///< How far that lies below the nearest pairs, by distance and shared uplinks.
    double tolerance = 0;
    bool failed = false;
    bool compared = false;

    [[nodiscard]] bool is_slow() const { return failed || (compared && loss > tolerance); }
    [[nodiscard]] bool passes() const { return compared && !is_slow(); }

    /// From the nearest pairs' speed. The worst part on its path costs at most this much.
    [[nodiscard]] double whole_loss() const { return loss + headroom; }

    /// As a finding gives it.
    [[nodiscard]] double deviation(const Scan& scan) const;
};

/// The grades of one metric on one rail, which are explained together.
struct ScoreTable {
    std::string device;
    std::vector<ProbeScore> grades;   ///< In order of probe.
    std::vector<Members> to_imitate;  ///< See `RetestRequests`.

    /// The grade of a typical probe at a distance where all are far slower than the nearest pairs. Its
    /// `expected` is what those reach.
    std::vector<ProbeScore> slow_distances;
};

/// Probes are compared only with those of the same size, cohorts and distance, and at least four hosts
/// make a comparison. A probe that shared uplinks is expected to get its share of what the uplinks of the
/// other switches of that tier carry in total.
[[nodiscard]] std::vector<ScoreTable> score_scan(const Scan& scan, const ScanTraffic& traffic,
                                                 const JudgementSettings& settings);

}  // namespace fleetvet::validator
