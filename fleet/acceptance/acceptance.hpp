#pragma once

// The burn-in of a delivery: nights in a row that learn nothing and hold nobody, and one verdict over them
// all.

#include <functional>
#include <optional>
#include <string>

#include "core/verdicts/acceptance.hpp"
#include "fleet/nightly/night_scan.hpp"

namespace fleetvet::fleet {

struct AcceptanceProgress {
    std::size_t round = 0;
    Duration elapsed{};
    NightProgress nodes;     ///< While the round is measured.
    std::size_t failed = 0;  ///< Once it has ended: the nodes that have had a hard failure so far.
    std::size_t missed = 0;  ///< Likewise the others that have missed something.
};

struct AcceptanceJob {
    RunSpec run_spec;
    std::optional<NightScan> scan;
    std::string why_no_scan;  ///< For the certificate, if there is none.
    JudgeOptions assessment;
    std::vector<Floor> spec;

    /// It ends with the round that has reached both.
    std::size_t rounds = 1;
    Duration duration{};

    std::string signature;  ///< An unfinished acceptance that has the same, and the same spec, is resumed.
    bool fresh = false;     ///< Never resume.

    /// Each is optional.
    std::function<void(const AcceptanceProgress&)> on_progress;
    std::function<void(const AcceptanceProgress&)> on_round;
    std::function<void(const AcceptanceProgress&)> on_resume;

    /// Is given the outcome, unless it was interrupted. Until this has returned, the acceptance is
    /// unfinished.
    std::function<void(const Acceptance&)> publish;
};

/// The caller holds the store's controller lock. Throws `Error` for a line of the spec that checks nothing,
/// at the latest when the first round has been measured; the acceptance can then be resumed with another
/// spec.
[[nodiscard]] Acceptance run_acceptance(history::Store& store, Launcher& launcher, const AcceptanceJob& job);

}  // namespace fleetvet::fleet
