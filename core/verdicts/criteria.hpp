#pragma once

// What the validator learns. Values are compared as *levels*, on which higher is always better and a
// difference of 0.01 is about 1%.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::inline core {

/// How a metric's values become levels.
struct Scale {
    enum class Kind {
        ratio,    ///< The logarithm: rates and times.
        linear,   ///< A multiple of `magnitude`: quantities that can be zero or negative.
        counter,  ///< Events that a healthy device rarely has. Judged by `Criterion::counter_limit`.
    };

    Kind kind = Kind::ratio;
    Better better = Better::higher;
    double magnitude = 1;

    [[nodiscard]] double level(double value) const;
    [[nodiscard]] double value(double level) const;

    /// How far the value at `level` is from the one at `reference`, as a share of it. Negative is worse.
    [[nodiscard]] double deviation(double level, double reference) const;

    bool operator==(const Scale&) const = default;
};

/// Where healthy devices lie on some level.
struct RobustFit {
    double center = 0;
    double spread = 0;  ///< A robust standard deviation.
    double count = 0;   ///< How many independent devices it rests on; 0 if it is not known at all.

    bool operator==(const RobustFit&) const = default;
};

/// What healthy looks like for one metric in one cohort.
struct Criterion {
    std::string cohort;
    std::string benchmark;
    std::string metric;
    std::string unit;
    Scale scale;
    std::size_t nodes = 0;
    std::size_t devices = 0;

    std::vector<double> sample;  ///< The most typical device's steps, sorted and thinned.
    RobustFit level;             ///< Of the devices' medians.
    RobustFit slower;            ///< The slower half of a cohort that is split in two.
    RobustFit siblings;          ///< Of a device's median, less that of the node's other devices.
    RobustFit tail;              ///< Of a sample's slow steps, less its median.
    RobustFit sag;               ///< Of a sample's last quarter, less its first half.
    RobustFit slow_share;        ///< Of the share of a sample's steps that lie in the slow end of `sample`.
    double hiccup_rate = 0;      ///< The share of healthy devices' steps that lie beyond `tail`.
    double hiccup_burst = 1;     ///< The variance of their number in a sample over its mean.
    double counter_limit = 0;    ///< The highest healthy count.

    /// The level that a place in the node ("gpu0", "gpu0>gpu1") has by design, less the center.
    std::map<std::string, double> offsets;

    /// The highest center since the criteria were last accepted, and the version that had it.
    double best_level = 0;
    std::int64_t best_version = 0;

    double tolerance = 0;                ///< For people: the deviation at which a finding began when learned.
    double repeatability = 1;            ///< The mean similarity of two healthy samples.
    std::optional<double> margin_ratio;  ///< The nearest flagged distance over the farthest healthy one.

    [[nodiscard]] bool is_split() const { return slower.count > 0; }
    [[nodiscard]] auto identity() const { return std::tie(cohort, benchmark, metric, unit, scale.better); }

    bool operator==(const Criterion&) const = default;
};

/// One version of the criteria.
struct Criteria {
    std::int64_t version = 0;         ///< From 1; 0 for criteria that are not stored.
    Time accepted_at = unknown_time;  ///< Changes of the fleet up to this time are no longer reported.
    std::vector<Criterion> metrics;   ///< In order of `identity`.

    /// The one with the identity of `like`, or null.
    [[nodiscard]] const Criterion* find(const Criterion& like) const;

    bool operator==(const Criteria&) const = default;
};

}  // namespace fleetvet::inline core
