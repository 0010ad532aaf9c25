#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace fleetvet::validator::digests {

/// How often the devices of one cohort have been outvoted in one benchmark, and then agreed again.
struct StrayRate {
    /// One node whose results differ now and then may have a fault. Two suggest that the work is not
    /// deterministic.
    static constexpr std::size_t min_sources_of_strays = 2;

    using Source = std::pair<std::uint32_t, std::string>;

    std::set<std::uint32_t> nodes;
    std::size_t devices = 0;
    std::size_t runs = 0;
    std::map<Source, std::size_t> strays;

    /// A node; or a device, where there are too few nodes to speak for each other.
    [[nodiscard]] Source source_of(std::uint32_t node, const std::string& device) const {
        return {node, nodes.size() > min_sources_of_strays ? "" : device};
    }

    /// How many of the devices would be outvoted so many times by chance, at the rate of the sources other
    /// than `own`.
    [[nodiscard]] double expected_with(std::size_t times, const Source& own) const {
        if (strays.size() - strays.count(own) < min_sources_of_strays) return 0;
        double others = 0;
        for (const auto& [other, count] : strays) others += other == own ? 0 : static_cast<double>(count);
        const auto trials = static_cast<double>(std::max(runs, devices));
        // The binomial's leading term. A device that was outvoted has had its reruns, however few the others
        // had.
        const double each = std::max(trials / static_cast<double>(devices), static_cast<double>(times + 1));
        auto expected = static_cast<double>(devices);
        for (std::size_t k = 0; k < times; ++k)
            expected *= (each - static_cast<double>(k)) / static_cast<double>(k + 1) * others / trials;
        return expected;
    }
};

}  // namespace fleetvet::validator::digests
