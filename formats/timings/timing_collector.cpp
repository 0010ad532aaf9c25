#include "formats/timings/timing_collector.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::formats {
namespace {

/// From each number that was given out on arrival to the place of its key among the sorted keys.
template <typename Key>
std::vector<std::uint32_t> sorted_places(const std::unordered_map<Key, std::uint32_t>& numbers) {
    std::vector<std::pair<Key, std::uint32_t>> sorted(numbers.begin(), numbers.end());
    std::ranges::sort(sorted);
    std::vector<std::uint32_t> places(sorted.size());
    for (std::uint32_t place = 0; place < sorted.size(); ++place) places[sorted[place].second] = place;
    return places;
}

template <typename Key>
std::uint32_t number_of(const Key& key, std::unordered_map<Key, std::uint32_t>& numbers) {
    return numbers.try_emplace(key, static_cast<std::uint32_t>(numbers.size())).first->second;
}

}  // namespace

void TimingCollector::add(const Call& call) {
    constexpr double max_duration = 1e18;  // thirty years, in nanoseconds
    constexpr std::size_t max_stages = 1000;
    if (std::isnan(call.duration) || call.duration < 0 || call.duration > max_duration)
        throw Error("the duration is {}, and must lie from 0 to 1e18", call.duration);
    if (call.rank < 0) throw Error("the rank is {}, and ranks count from 0", call.rank);
    const std::uint32_t rank = number_of(call.rank, ranks_);
    if (rank == timings_.ranks.size()) {
        timings_.ranks.push_back({.number = call.rank});
        stages_.emplace_back();
    }
    std::string& node = timings_.ranks[rank].node;
    if (node.empty()) node = call.node;
    if (!call.node.empty() && node != call.node)
        throw Error("rank {} is on {} and on {}; give one run of one job, with its global ranks", call.rank,
                    quoted(node), quoted(call.node));
    std::vector<std::string>& stages = stages_[rank];
    if (!call.stage.empty() && !std::ranges::binary_search(stages, call.stage))
        stages.emplace(std::ranges::lower_bound(stages, call.stage), call.stage);
    if (stages.size() > max_stages) throw Error("rank {} is in over 1,000 stages", call.rank);
    key_ = call.op;
    timings_.calls.push_back(
        {rank, number_of(call.step, steps_), number_of(key_, ops_), static_cast<float>(call.duration)});
    if (ops_.size() > max_timed_ops)
        throw Error("there are over 2,000 operations; give one name to the same work in every step and rank");
    if (ranks_.size() > max_timed_ranks || timings_.calls.size() > max_timed_calls)
        throw Error("timings may have 2 million ranks and 200 million rows");
}

JobTimings TimingCollector::finish() && {
    const std::vector<std::uint32_t> ranks = sorted_places(ranks_);
    const std::vector<std::uint32_t> steps = sorted_places(steps_);
    const std::vector<std::uint32_t> ops = sorted_places(ops_);
    for (JobTimings::Call& call : timings_.calls)
        call = {ranks[call.rank], steps[call.step], ops[call.op], call.duration};
    for (std::size_t i = 0; i < stages_.size(); ++i) timings_.ranks[i].stage = join(stages_[i], "+");
    std::ranges::sort(timings_.ranks, {}, &JobTimings::Rank::number);
    timings_.ops.resize(ops.size());
    for (const auto& [name, number] : ops_) timings_.ops[ops[number]] = name;
    timings_.steps = steps.size();
    return std::move(timings_);
}

}  // namespace fleetvet::formats
