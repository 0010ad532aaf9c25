#include "validator/evidence/shared_fault.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace fleetvet::validator {

bool may_be_of_surroundings(std::string_view metric) {
    constexpr std::array metrics{"clock_unsynchronized", "fan_faults",   "full_shared_mounts",
                                 "full_system_disks",    "hung_mounts",  "hwmon_fan_alarms",
                                 "hwmon_power_alarms",   "narrow_links", "power_faults",
                                 "silent_sources",       "too_few_fans", "too_little_power"};
    return std::ranges::count(metrics, metric) > 0;
}

std::optional<SharedFault> find_shared_fault(std::span<const Witness> witnesses,
                                             const SuitesInForce& suites) {
    // A result can be dated a little before its night, by a node's clock.
    const auto in_round = [&](Time time) {
        const SuitesInForce::NightSpan* night = suites.night_at(time);
        return night == nullptr ? time : std::max(time, night->started);
    };
    std::vector<Time> onsets;
    std::vector<Time> sound;
    std::set<Time> starts;
    for (const Witness& one : witnesses) {
        (one.onset ? onsets : sound).push_back(in_round(one.onset.value_or(one.measured)));
        if (one.onset) starts.insert(suites.start_of_round(onsets.back()));
    }
    std::ranges::sort(onsets);
    std::ranges::sort(sound);
    for (const Time start : starts) {
        const auto count = [&](const std::vector<Time>& times) {
            return static_cast<std::size_t>(times.end() - std::ranges::lower_bound(times, start));
        };
        const bool are_two_alone = count(onsets) == 2 && count(sound) == 0 && !sound.empty();
        if (!are_two_alone && (count(onsets) < min_sharing_nodes || count(onsets) <= count(sound))) continue;
        SharedFault shared{.of = count(onsets) + count(sound), .since = Time::max()};
        for (const Witness& one : witnesses) {
            if (!one.onset || in_round(one.measured) < start) continue;
            if (in_round(*one.onset) < start) {
                shared.earlier_nodes.push_back(one.node);
                continue;
            }
            shared.nodes.push_back(one.node);
            shared.since = std::min(shared.since, *one.onset);
        }
        return shared;
    }
    return std::nullopt;
}

}  // namespace fleetvet::validator
