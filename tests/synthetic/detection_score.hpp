#pragma once

// How a detector does on realistic fleets, before and after one rerun of what it doubts.

#include <array>

#include "tests/synthetic/realistic_fleet.hpp"

namespace fleetvet::demo {

struct Tally {
    std::size_t hits = 0;
    std::size_t total = 0;

    void add(bool is_hit) {
        hits += is_hit ? 1 : 0;
        ++total;
    }
    [[nodiscard]] double percent() const {
        return total == 0 ? 0 : 100 * static_cast<double>(hits) / static_cast<double>(total);
    }
};

/// Of nodes.
struct DetectionScore {
    std::array<Tally, fault_sizes.size()> found;
    std::array<Tally, fault_sizes.size()> found_of_always;  ///< Among the faults that were always there.
    Tally false_alarms;
    Tally false_defects;

    void add(const std::optional<RealisticFleet::Fault>& fault, bool is_flagged, bool is_defective = false);
};

struct ScoreWithRerun {
    DetectionScore before;
    DetectionScore after;
    Tally healthy_rerun;
};

/// Fleetvet's, with default settings, on `fleets` fleets from the seed of `spec` on. A fault is found only by
/// a finding on its own benchmark. What is flagged or has dipped is rerun once.
[[nodiscard]] ScoreWithRerun score_validator(RealisticSpec spec, std::size_t fleets);

}  // namespace fleetvet::demo
