#include "validator/completeness/unused_floors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/text.hpp"

namespace fleetvet::validator {
namespace {

/// The fields by which a floor finds its results.
using FloorKey = std::array<std::string, 4>;
constexpr std::array floor_key_names{"model", "benchmark", "metric", "unit"};

std::set<FloorKey> judged_results(const FleetIndex& fleet) {
    std::set<const Layout*> layouts;
    std::set<FloorKey> keys;
    for (const FleetIndex::Node& node : fleet.nodes()) {
        for (const Snapshot& snapshot : node.snapshots) {
            if (!layouts.insert(snapshot.layout.get()).second) continue;
            const std::span<const FleetIndex::Key> places = fleet.keys(snapshot);
            for (std::size_t i = 0; i < places.size(); ++i) {
                if (places[i].column == FleetIndex::none || !fleet.columns()[places[i].column].is_judged())
                    continue;
                const Series& of = snapshot.series(i);
                keys.insert({of.model, of.benchmark, of.metric, of.unit});
            }
        }
    }
    return keys;
}

bool field_matches(const FloorKey& floor, const FloorKey& result, std::size_t field) {
    const bool is_unit = field + 1 == floor.size();
    return is_unit ? floor.at(field) == result.at(field) : matches_pattern(floor.at(field), result.at(field));
}

/// How many fields differ, and then by how many letters.
std::pair<std::size_t, std::size_t> key_distance(const FloorKey& floor, const FloorKey& result) {
    std::pair<std::size_t, std::size_t> distance;
    for (std::size_t field = 0; field < floor.size(); ++field) {
        if (field_matches(floor, result, field)) continue;
        ++distance.first;
        distance.second += edit_distance(to_lower(floor.at(field)), to_lower(result.at(field)));
    }
    return distance;
}

std::optional<std::string> mismatch_of(const char* kind, const Floor& floor,
                                       const std::set<FloorKey>& results) {
    std::string message = fmt::format("the {} of {} {} for {} {} matches no result, so it checks nothing",
                                      kind, floor.limit, floor.unit, floor.benchmark, floor.metric);
    if (results.empty()) return message;
    const FloorKey key{floor.model, floor.benchmark, floor.metric, floor.unit};
    const FloorKey& nearest =
        *std::ranges::min_element(results, {}, [&](const FloorKey& one) { return key_distance(key, one); });
    std::vector<std::string> differences;
    for (std::size_t field = 0; field < key.size(); ++field) {
        if (field_matches(key, nearest, field)) continue;
        differences.push_back(fmt::format("the {} {}, not {}", floor_key_names.at(field),
                                          quoted(nearest.at(field)), quoted(key.at(field))));
    }
    if (differences.empty()) return std::nullopt;
    return fmt::format("{}. The nearest, {} {}, has {}", message, nearest[1], nearest[2],
                       join(differences, ", and "));
}

}  // namespace

std::vector<FleetFinding> unused_floors(const FleetIndex& fleet, std::span<const Floor> floors,
                                        std::span<const ModelReference> references) {
    std::vector<std::pair<const char*, Floor>> own;
    for (const Floor& one : floors) {
        if (one.is_sites) own.emplace_back("floor", one);
    }
    for (const ModelReference& one : references) {
        if (one.is_sites)
            own.emplace_back("reference", Floor{one.model, one.benchmark, one.metric, one.unit, one.value});
    }
    const std::set<FloorKey> results = own.empty() ? std::set<FloorKey>() : judged_results(fleet);
    if (results.empty()) return {};
    std::vector<FleetFinding> findings;
    for (const auto& [kind, floor] : own) {
        if (std::optional<std::string> message = mismatch_of(kind, floor, results))
            findings.push_back({.kind = FleetFinding::Kind::unused_floor, .message = std::move(*message)});
    }
    return findings;
}

std::optional<std::string> spec_line_mismatch(const FleetIndex& fleet, const Floor& line) {
    return mismatch_of("limit", line, judged_results(fleet));
}

}  // namespace fleetvet::validator
