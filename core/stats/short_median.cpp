#include "core/stats/short_median.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace fleetvet::inline core {
namespace {

/// The pairs of places that are put in order, one after the other.
struct Network {
    std::array<std::pair<std::size_t, std::size_t>, max_short_median * max_short_median / 4> pairs{};
    std::size_t size = 0;
};

/// Batcher's odd-even merge sort.
constexpr Network network_for(std::size_t count) {
    Network network;
    for (std::size_t run = 1; run < count; run *= 2) {
        for (std::size_t gap = run; gap > 0; gap /= 2) {
            for (std::size_t low = gap % run; low + gap < count; ++low) {
                const bool starts_pair = (low - gap % run) / gap % 2 == 0;
                if (starts_pair && low / (2 * run) == (low + gap) / (2 * run))
                    network.pairs[network.size++] = {low, low + gap};
            }
        }
    }
    return network;
}

template <std::size_t Count>
double median_by_network(const double* values) {
    static constexpr Network network = network_for(Count);
    std::array<double, Count> sorted{};
    std::copy_n(values, Count, sorted.begin());
    // Unrolled, the values stay in registers, and what the middle does not depend on is dropped.
#pragma GCC unroll 256
    for (std::size_t i = 0; i != network.size; ++i) {
        const double low = sorted[network.pairs[i].first];
        const double high = sorted[network.pairs[i].second];
        sorted[network.pairs[i].first] = std::min(low, high);
        sorted[network.pairs[i].second] = std::max(low, high);
    }
    return Count % 2 == 1 ? sorted[Count / 2] : std::midpoint(sorted[(Count - 1) / 2], sorted[Count / 2]);
}

template <std::size_t... Indexes>
constexpr auto medians_by_count(std::index_sequence<Indexes...> /*from_zero*/) {
    return std::array{&median_by_network<Indexes + 1>...};
}

}  // namespace

double short_median(std::span<const double> values) {
    static constexpr auto medians = medians_by_count(std::make_index_sequence<max_short_median>());
    return medians[values.size() - 1](values.data());
}

}  // namespace fleetvet::inline core
