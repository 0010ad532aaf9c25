#include "tests/synthetic/incidents.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/random.hpp"

namespace fleetvet::testing {

Time on_day(double day) {
    return log_start + std::chrono::seconds{std::llround(day * 86400)};
}

IncidentLog synthetic_incidents(const IncidentProcess& process, std::uint64_t seed) {
    constexpr std::array categories{"GPU", "GPU", "network", "memory", "other"};
    Random random(seed);
    IncidentLog log;
    for (std::size_t index = 0; index < process.nodes; ++index) {
        const std::string node = 'n' + std::to_string(index);
        log.nodes[node] = {log_start, log_start};
        double rate =
            process.rate * std::exp(random.normal(process.frailty) - process.frailty * process.frailty / 2);
        rate *= (random.uniform() < process.lemons ? 10 : 1) / (1 + 9 * process.lemons);
        const auto uptime = [&] {
            return std::pow(random.exponential(1), 1 / process.weibull) / rate /
                   std::tgamma(1 + 1 / process.weibull);
        };
        for (double day = uptime(); day < process.days;) {
            const double end = day + random.exponential(process.repair_days);
            log.incidents.push_back(
                {node, on_day(day), on_day(end), categories[random.below(categories.size())]});
            double lasts = uptime();
            if (random.uniform() < process.relapse)
                lasts = std::min(lasts, random.exponential(process.relapse_days));
            day = end + lasts;
        }
    }
    return log;
}

}  // namespace fleetvet::testing
