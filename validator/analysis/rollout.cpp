#include "validator/analysis/rollout.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>

namespace fleetvet::validator {
namespace {

using Runs = std::span<const Rollout::Run>;
constexpr Duration one_day = std::chrono::days{1};

/// The time of day in the middle of the longest pause, so that a night may span midnight.
Duration quietest_time(Runs runs) {
    std::set<Duration> times;
    for (const Rollout::Run& run : runs)
        times.insert(std::chrono::floor<std::chrono::minutes>(
            run.time - std::chrono::floor<std::chrono::days>(run.time)));
    Duration previous = *times.rbegin() - one_day;
    std::pair<Duration, Duration> longest{};
    for (const Duration time : times) {
        longest = std::max(longest, {time - previous, previous + (time - previous) / 2});
        previous = time;
    }
    return longest.second;
}

/// Whether most tracks have a run before `pause` and one from there on.
bool repeats(Runs runs, std::size_t pause) {
    std::map<std::int64_t, std::array<bool, 2>> tracks;
    for (std::size_t i = 0; i < runs.size(); ++i) tracks[runs[i].track][i < pause ? 0 : 1] = true;
    return 2 * std::ranges::count_if(tracks, [](const auto& one) { return one.second[0] && one.second[1]; }) >
           std::ssize(tracks);
}

/// Adds the start of each pass of the fleet in one day's runs.
void add_passes(Runs day, std::vector<Time>& starts) {
    for (std::vector pending{day}; !pending.empty();) {
        const Runs runs = pending.back();
        pending.pop_back();
        std::pair<Duration, std::size_t> pause{};
        for (std::size_t i = 1; i < runs.size(); ++i)
            pause = std::max(pause, {runs[i].time - runs[i - 1].time, i});
        if (pause.first > Duration::zero() && repeats(runs, pause.second)) {
            pending.push_back(runs.subspan(pause.second));
            pending.push_back(runs.first(pause.second));
        } else {
            starts.push_back(runs.front().time);
        }
    }
}

/// `runs` are in order of time, and there are some.
std::vector<Time> starts_of_nights(Runs runs) {
    const Duration quietest = quietest_time(runs);
    std::vector<Time> starts;
    while (!runs.empty()) {
        const Time end =
            std::chrono::floor<std::chrono::days>(runs.front().time - quietest) + quietest + one_day;
        const Runs day(runs.begin(), std::ranges::lower_bound(runs, end, {}, &Rollout::Run::time));
        add_passes(day, starts);
        runs = runs.subspan(day.size());
    }
    return starts;
}

}  // namespace

std::uint32_t Rollout::Schedule::index_of(Time time) const {
    return static_cast<std::uint32_t>(std::ranges::upper_bound(starts, time) - starts.begin() - 1);
}

std::optional<std::uint32_t> Rollout::Schedule::night_of(Time time) const {
    const std::uint32_t index = index_of(time);
    const auto found = std::ranges::lower_bound(chosen, index);
    if (found == chosen.end() || *found != index) return std::nullopt;
    return static_cast<std::uint32_t>(found - chosen.begin());
}

void Rollout::Schedule::choose(std::size_t most) {
    std::ranges::sort(runs, {}, &Run::time);
    starts = starts_of_nights(runs);
    // Where the fleet was always on one side or the other, there are no controls to read.
    const auto differ_in_a_night = [&](const Run& one, const Run& next) {
        return one.side != next.side && index_of(one.time) == index_of(next.time);
    };
    if (std::ranges::adjacent_find(runs, differ_in_a_night) == runs.end()) return;
    std::map<std::uint32_t, std::array<std::vector<std::uint32_t>, 2>> changed;
    for (const Run& run : runs) {
        if (run.side != Observation::neither) changed[run.node][run.side].push_back(index_of(run.time));
    }
    std::erase_if(changed, [](const auto& node) { return node.second[0].empty() || node.second[1].empty(); });
    std::set<std::uint32_t> nights;
    for (std::size_t side = 0; side < 2; ++side) {
        std::set<std::uint32_t> of_side;
        for (const auto& node : changed) of_side.insert(node.second[side].begin(), node.second[side].end());
        // With both ends, since the nights on which the sides overlap are those that have controls.
        const std::vector all(of_side.begin(), of_side.end());
        const std::size_t count = std::min(most, all.size());
        for (std::size_t i = 0; i < count; ++i)
            nights.insert(all[i * (all.size() - 1) / std::max<std::size_t>(count - 1, 1)]);
    }
    for (const auto& node : changed) {
        for (const std::vector<std::uint32_t>& own : node.second) {
            if (std::ranges::none_of(own, [&](std::uint32_t night) { return nights.contains(night); }))
                nights.insert(own[own.size() / 2]);
        }
    }
    chosen.assign(nights.begin(), nights.end());
}

void Rollout::add(const std::string& cohort, const Layout& layout, Run run) {
    const auto [known, added] = layouts_.try_emplace({&layout, cohort});
    for (std::size_t i = 0; added && i < layout.size(); ++i) {
        known->second[&schedules_[layout[i]->benchmark][cohort]] |= is_failure(layout[i]->outcome);
    }
    for (const auto& [schedule, failed] : known->second) {
        run.failed = failed;
        schedule->runs.push_back(run);
    }
}

void Rollout::choose_nights(std::size_t most) {
    for (auto& benchmark : schedules_) {
        for (auto& cohort : benchmark.second) cohort.second.choose(most);
    }
}

std::optional<std::uint32_t> Rollout::night_of(const std::string& cohort, const std::string& benchmark,
                                               Time time) const {
    return schedules_.at(benchmark).at(cohort).night_of(time);
}

bool Rollout::needs(const std::string& cohort, const Layout& layout, Time time) const {
    return std::ranges::any_of(layouts_.at({&layout, cohort}),
                               [&](const auto& entry) { return entry.first->night_of(time).has_value(); });
}

FailureCount Rollout::failures_of_controls(const std::string& benchmark) const {
    const auto cohorts = schedules_.find(benchmark);
    if (cohorts == schedules_.end()) return {};
    std::map<std::uint32_t, bool> fails;
    for (const auto& [cohort, schedule] : cohorts->second) {
        std::set<std::uint32_t> nights;
        for (const Run& run : schedule.runs) {
            if (run.side == 1 && run.failed) nights.insert(schedule.index_of(run.time));
        }
        for (const Run& run : schedule.runs) {
            if (run.side != 1 && nights.contains(schedule.index_of(run.time))) fails[run.node] |= run.failed;
        }
    }
    return {
        static_cast<std::size_t>(std::ranges::count_if(fails, [](const auto& node) { return node.second; })),
        fails.size()};
}

}  // namespace fleetvet::validator
