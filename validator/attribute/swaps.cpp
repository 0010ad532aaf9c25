#include "validator/attribute/swaps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "core/stats/ecdf.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

struct Sighting {
    const Snapshot* snapshot = nullptr;
    const std::string* device = nullptr;
};

/// Its siblings set the standard where it has some, since the whole fleet may have moved since.
bool is_as_slow(const Finding& finding, const Snapshot& snapshot, std::size_t index) {
    std::vector<double> siblings;
    for (std::size_t i = 0; i < snapshot.size(); ++i) {
        const Series& other = snapshot.series(i);
        if (i != index && other.outcome == Outcome::ok && other.benchmark == finding.benchmark &&
            other.metric == finding.metric && other.peer.empty())
            siblings.push_back(snapshot.medians[i]);
    }
    const double expected = finding.expected.value_or(0);
    const double usual = siblings.size() < 2 ? expected : median_of(siblings);
    const double loss = finding.observed.value_or(0) / expected - 1;
    return (snapshot.medians[index] / usual - 1) / loss > 0.5;
}

bool can_be_traced(const Finding& finding) {
    return finding.is_bad() && !finding.is_shared && is_slot(finding.device) && !finding.device_id.empty() &&
           finding.peer.empty();
}

/// The latest of `earlier` that shows the fault. A failure may come and go, so any of them tells of one; of a
/// slowness, only the last result does.
const Sighting* showing(const Finding& finding, std::vector<Sighting>& earlier) {
    std::ranges::sort(earlier,
                      [](const Sighting& a, const Sighting& b) { return b.snapshot->precedes(*a.snapshot); });
    for (const Sighting& one : earlier) {
        const std::optional<bool> shows = shows_fault(finding, *one.snapshot, *one.device);
        if (shows.value_or(false)) return &one;
        if (shows && finding.outcome == Outcome::ok) break;
    }
    return nullptr;
}

/// `of_part` are all the sightings of the finding's part.
bool explain_swap(const FleetIndex::Node& node, std::vector<Sighting> of_part, Finding& finding) {
    std::vector<Sighting> of_slot;
    bool is_from_here = false;  // unlike a mark that came with the part
    for (const Snapshot& snapshot : node.with_stale) {
        const std::string_view id = snapshot.part(finding.device);
        const bool is_other = !id.empty() && id != finding.device_id;
        is_from_here = is_from_here || (snapshot.time == finding.time && !is_other);
        if (is_other && snapshot.time < finding.time) of_slot.push_back({&snapshot, &finding.device});
    }
    std::set<std::string_view> nodes;
    for (const Sighting& one : of_part) {
        if (one.snapshot->time >= finding.time - std::chrono::hours{12}) nodes.insert(one.snapshot->node);
    }
    if (!is_from_here || nodes.size() > 2) return false;  // an id that is in many places names no part
    std::erase_if(of_part, [&](const Sighting& one) {
        return one.snapshot->time >= finding.time ||
               (one.snapshot->node == node.name && *one.device == finding.device);
    });
    const Sighting* elsewhere = showing(finding, of_part);
    const Sighting* before = showing(finding, of_slot);
    if ((elsewhere == nullptr) == (before == nullptr)) return false;
    finding.swap = elsewhere != nullptr ? Swap::followed_part : Swap::stayed_with_slot;
    finding.swapped_from = elsewhere != nullptr ? fmt::format("{} of {}", device_phrase(*elsewhere->device),
                                                              elsewhere->snapshot->node)
                                                : std::string(before->snapshot->part(finding.device));
    return true;
}

}  // namespace

std::optional<bool> shows_fault(const Finding& finding, const Snapshot& snapshot, const std::string& device) {
    const bool is_of_level = finding.is_of_speed() && finding.symptom != Symptom::stutter &&
                             finding.symptom != Symptom::sag && finding.expected.value_or(0) != 0;
    if (finding.outcome == Outcome::ok && !is_of_level) return std::nullopt;
    std::optional<bool> shows;
    for (std::size_t i = 0; i < snapshot.size(); ++i) {
        const Series& series = snapshot.series(i);
        if (series.device != device || !series.peer.empty()) continue;
        const bool is_measured = series.benchmark == finding.benchmark && series.outcome == Outcome::ok;
        if (is_of_level) {
            if (is_measured && series.metric == finding.metric) return is_as_slow(finding, snapshot, i);
            continue;
        }
        const FaultKind kind = snapshot.remark(i).fault;
        const bool is_alike = kind == FaultKind::none || finding.fault == FaultKind::none
                                  ? series.benchmark == finding.benchmark
                                  : kind == finding.fault;
        if (series.outcome == finding.outcome && is_alike) return true;
        if (is_measured) shows = false;
    }
    return shows;
}

void explain_swaps(const FleetIndex& fleet, std::span<NodeVerdict> nodes) {
    std::unordered_map<std::string, std::vector<Sighting>> sightings;
    for (const NodeVerdict& node : nodes) {
        for (const Finding& finding : node.findings) {
            if (can_be_traced(finding)) sightings[finding.device_id];
        }
    }
    if (sightings.empty()) return;
    for (const FleetIndex::Node& node : fleet.nodes()) {
        for (const Snapshot& snapshot : node.with_stale) {
            for (const auto& [device, id] : snapshot.parts) {
                const auto wanted = sightings.find(id);
                if (wanted != sightings.end() && is_slot(device))
                    wanted->second.push_back({&snapshot, &device});
            }
        }
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        bool is_explained = false;
        for (Finding& finding : nodes[i].findings) {
            if (can_be_traced(finding))
                is_explained |= explain_swap(fleet.nodes()[i], sightings.at(finding.device_id), finding);
        }
        if (is_explained) nodes[i].problems = diagnose(nodes[i].findings);
    }
}

}  // namespace fleetvet::validator
