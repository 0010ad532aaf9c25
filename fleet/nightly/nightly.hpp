#pragma once

// The fleet job: measure, store, learn, judge, quarantine, repair.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fleet/analysis/planning.hpp"
#include "fleet/controller/controller.hpp"
#include "fleet/nightly/night_scan.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "fleet/repair/repairer.hpp"

namespace fleetvet::fleet {

struct NightlyJob {
    RunSpec run_spec;
    QuarantineSettings quarantine;
    EngineSettings engines;
    std::optional<NightScan> scan;
    std::string signature;  ///< An unfinished night of the last 20 hours that has the same is resumed.
    bool fresh = false;     ///< Never resume.

    /// With one, the nodes run only what its budget allows.
    std::optional<PlanRequest> planning;

    DrainerMaker make_drainer = fleet::make_drainer;
    RepairJob repair;
    bool is_retest = false;  ///< However many nodes it has.

    std::function<void()> on_begin;  ///< Optional. Called once the night is in the store.
};

struct NightReport {
    std::int64_t night = 0;
    bool is_retest = false;
    bool resumed = false;
    bool interrupted = false;  ///< Then nothing was learned or acted on, and the night can be resumed.
    Duration elapsed{};
    Judgement judgement;  ///< Of tonight's nodes only. One that did not finish is never healthy.
    std::vector<QuarantineAction> actions;
    std::vector<std::string> warnings;
    std::vector<std::string> asleep;  ///< Powered down and left so. They are not in the judgement.
    std::optional<NightPlan> plan;    ///< The nodes that it skipped are not in the judgement.
    bool engine_failed = false;       ///< What holds nodes could not be asked, or refused an action.
    std::string engine_error;         ///< Why it could not be asked.
    RunEvidence evidence;

    /// How many retests followed its repairs. `judgement` has the last verdict of each
    /// node.
    std::size_t retests = 0;

    /// What the exit status tells.
    [[nodiscard]] Verdict overall() const;
};

struct MeasuredNight {
    RunResults results;
    std::vector<std::string> scanned;
};

/// The part of a night that acts on nothing: it measures `run_spec`, scans the fit nodes of `asked`, and puts
/// the judgement, the warnings and any interruption in `report`. The caller holds an `InterruptGuard`.
MeasuredNight measure_night(NightJudge& judge, Launcher& launcher, const Night& night, const RunSpec& asked,
                            const RunSpec& run_spec, const std::optional<NightScan>& scan,
                            NightReport& report);

/// The caller holds the store's controller lock.
[[nodiscard]] NightReport run_night(NightJudge& judge, Launcher& launcher, const NightlyJob& job);

}  // namespace fleetvet::fleet
