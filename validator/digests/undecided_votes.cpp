#include "validator/digests/undecided_votes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// So many devices could have held a vote, had they done the same work.
constexpr std::size_t min_unmet_devices = 4;

using CohortAndBenchmark = std::pair<std::string, std::string>;

std::vector<FleetFinding> split_votes(const FleetIndex& fleet, const DigestsByNode& latest,
                                      const TallyOf& tally_of) {
    std::map<CohortAndBenchmark, FleetFinding> findings;
    for (std::uint32_t node = 0; node < latest.size(); ++node) {
        for (const DigestResult& one : latest[node]) {
            const DigestTally& tally = tally_of(one);
            if (tally.digests() == 1 || tally.majority() != nullptr) continue;
            const Series& series = one.series();
            const auto [found, is_new] = findings.try_emplace({one.snapshot->cohort, series.benchmark});
            FleetFinding& finding = found->second;
            if (is_new) {
                finding = {.kind = FleetFinding::Kind::no_majority,
                           .cohort = one.snapshot->cohort,
                           .benchmark = series.benchmark,
                           .metric = series.metric};
                finding.message = fmt::format(
                    "in {}, {} gave {} for {} {}, and none has a clear majority, so nobody is blamed. If "
                    "the work differs between "
                    "devices, say how in `digest_of`; otherwise make it deterministic, or run it on more "
                    "devices",
                    cohort_phrase(finding.cohort), counted(tally.devices(), "device"),
                    counted(tally.digests(), "digest"), series.benchmark, series.metric);
            }
            const std::string metric = series.benchmark + '/' + series.metric;
            if (std::ranges::count(finding.metrics, metric) == 0) finding.metrics.push_back(metric);
            if (finding.nodes.empty() || finding.nodes.back() != fleet.nodes()[node].name)
                finding.nodes.push_back(fleet.nodes()[node].name);
        }
    }
    std::vector<FleetFinding> all;
    all.reserve(findings.size());
    for (auto& [test, finding] : findings) all.push_back(std::move(finding));
    return all;
}

/// Digests that nothing is compared with check nothing, and would otherwise look like a pass.
void add_unmet(const FleetIndex& fleet, const DigestsByNode& latest, const TallyOf& tally_of,
               std::vector<FleetFinding>& findings) {
    std::map<CohortAndBenchmark, std::set<std::pair<std::uint32_t, std::string>>> unmet;
    for (std::uint32_t node = 0; node < latest.size(); ++node) {
        for (const DigestResult& one : latest[node]) {
            if (tally_of(one).devices() == 1)
                unmet[{one.snapshot->cohort, one.series().benchmark}].emplace(node, one.series().device);
        }
    }
    for (const auto& [test, devices] : unmet) {
        if (devices.size() < min_unmet_devices) continue;
        FleetFinding finding{
            .kind = FleetFinding::Kind::no_majority, .cohort = test.first, .benchmark = test.second};
        finding.message = fmt::format(
            "in {}, {} each did other work in {} than any other, so no vote checks their bits. Keep "
            "`digest_of` and the versions the same on all of them",
            cohort_phrase(test.first), counted(devices.size(), "device"), test.second);
        for (const auto& [node, device] : devices) {
            if (finding.nodes.empty() || finding.nodes.back() != fleet.nodes()[node].name)
                finding.nodes.push_back(fleet.nodes()[node].name);
        }
        findings.push_back(std::move(finding));
    }
}

}  // namespace

std::vector<FleetFinding> undecided_votes(const FleetIndex& fleet, const DigestsByNode& latest,
                                          const TallyOf& tally_of) {
    std::vector<FleetFinding> findings = split_votes(fleet, latest, tally_of);
    add_unmet(fleet, latest, tally_of, findings);
    return findings;
}

}  // namespace fleetvet::validator
