#include "fleet/nightly/night_repairs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {
namespace {

/// A night of its own, so that the rules of any release apply, and the defect's verdict stays on record.
NightlyJob retest_of(std::vector<std::string> nodes, NightlyJob job) {
    std::ranges::sort(nodes, NaturalLess{});
    job.run_spec.nodes = std::move(nodes);
    job.run_spec.only.clear();
    job.scan.reset();
    job.planning.reset();
    job.signature = "a retest after repairs";
    job.fresh = job.is_retest = true;
    return job;
}

void add_retest(NightReport& report, NightReport retest) {
    report.engine_failed = report.engine_failed || retest.engine_failed;
    if (report.engine_error.empty()) report.engine_error = retest.engine_error;
    for (std::string& warning : retest.warnings) {
        if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(std::move(warning));
    }
    if (!retest.interrupted && retest.night != 0) {
        ++report.retests;
        for (NodeVerdict& node : retest.judgement.nodes) {
            // Whatever kept the node held before, the retest has the last word.
            std::erase_if(report.actions, [&](const QuarantineAction& one) {
                return one.kind == QuarantineAction::Kind::leave && one.node == node.node;
            });
            const auto before = std::ranges::find(report.judgement.nodes, node.node, &NodeVerdict::node);
            if (before != report.judgement.nodes.end()) *before = std::move(node);
        }
    }
    std::ranges::move(retest.actions, std::back_inserter(report.actions));
}

/// Warns if it does.
bool breaker_stops_repairs(history::Store& store, NightReport& report) {
    if (std::ranges::count(report.actions, QuarantineAction::Kind::blocked, &QuarantineAction::kind) == 0 &&
        blocked_holds(store, platform::current_time()).empty())
        return false;
    report.warnings.emplace_back("nothing is repaired while the circuit breaker stops holds");
    return true;
}

}  // namespace

void repair_held_nodes(history::Store& store, Launcher& launcher, const NightlyJob& job,
                       const Retester& retest, NightReport& report) {
    if (breaker_stops_repairs(store, report)) return;
    Quarantine quarantine(store, job.quarantine, job.engines, job.make_drainer);
    Repairer repairer(store, launcher, quarantine, job.quarantine, job.run_spec, job.repair, report.actions);
    repairer.take(report.judgement, report.evidence);
    if (!job.quarantine.act) return repairer.show();
    while (std::optional<std::vector<std::string>> mended = repairer.step()) {
        if (mended->empty() || platform::interrupted()) continue;
        NightReport again = retest(retest_of(std::move(*mended), job));
        repairer.take(again.judgement, again.evidence);
        add_retest(report, std::move(again));
        if (breaker_stops_repairs(store, report)) break;
    }
    for (const auto& [node, why] : repairer.unreported())
        report.warnings.push_back(fmt::format("{} needs a person, and no `ticket` is set: {}", node, why));
    if (platform::interrupted())
        report.warnings.emplace_back("the repairs were interrupted; the next night or retest carries on");
}

}  // namespace fleetvet::fleet
