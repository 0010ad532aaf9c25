#include "validator/digests/outvoted.hpp"

#include <algorithm>

#include "validator/digests/digest_tally.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {

void add_outvoted(std::vector<Finding> outvoted, std::vector<Finding>& findings) {
    for (Finding& one : outvoted) {
        const auto mark = std::ranges::find_if(findings, [&](const Finding& other) {
            return other.marks_part && other.fault == FaultKind::corruption && other.device == one.device;
        });
        if (mark == findings.end()) {
            findings.push_back(std::move(one));
        } else {
            mark->confirmed = mark->confirmed || one.confirmed;
        }
    }
}

std::vector<Record> outvoted_results(const NodeVerdict& verdict, std::span<const Snapshot> snapshots) {
    std::vector<Record> failures;
    for (const Finding& finding : verdict.findings) {
        if (finding.symptom != Symptom::digest || !finding.marks_part) continue;
        const auto run = std::ranges::find_if(snapshots, [&](const Snapshot& one) {
            return one.time == finding.time &&
                   std::ranges::any_of(digests_in(one), [&](const DigestResult& result) {
                       return result.series().benchmark == finding.benchmark &&
                              result.series().device == finding.device;
                   });
        });
        if (run == snapshots.end()) continue;
        failures.push_back({.node = run->node,
                            .time = run->time,
                            .benchmark = finding.benchmark,
                            .metric = finding.metric,
                            .device = finding.device,
                            .cohort = run->cohort,
                            .outcome = Outcome::failed,
                            .detail = "it" + finding.message.substr(subject_of(finding).size()),
                            .run = run->run,
                            .device_id = std::string(run->part(finding.device)),
                            .versions = run->versions,
                            .fault = FaultKind::corruption});
    }
    return failures;
}

}  // namespace fleetvet::validator
