#include "tests/synthetic/incidents.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/random.hpp"

namespace fleetvet::testing {

Time on_day(double day) {
    return log_start + std::chrono::seconds{std::llround(day * 86400)};
}

IncidentLog synthetic_incidents(const IncidentProcess& process, std::uint64_t seed) {
    Random random(seed);
    IncidentLog log;
    for (std::size_t index = 0; index < process.nodes; ++index) {
        const std::string node = 'n' + std::to_string(index);
        log.nodes[node] = {log_start, log_start};
        std::ranges::move(demo::draw_incidents(process, node, log_start, random),
                          std::back_inserter(log.incidents));
    }
    return log;
}

std::vector<LogKind> log_kinds() {
    const IncidentProcess frail{.frailty = 1};
    const IncidentProcess clustered{.rate = 0.003, .relapse = 0.35};
    const IncidentProcess both{.rate = 0.003, .frailty = 1, .relapse = 0.25};
    return {
        {"Memoryless", {}},
        {"Frail nodes", frail},
        {"Slightly frail nodes", {.frailty = 0.6}},
        {"One lemon in twenty", {.lemons = 0.05}},
        {"Clustered after repair", clustered},
        {"Clustered over a month", {.rate = 0.003, .relapse = 0.4, .relapse_days = 30}},
        {"Frail and clustered", both},
        {"Frail, slightly clustered", {.frailty = 0.8, .relapse = 0.1, .relapse_days = 7}},
        {"Slightly frail, flapping", {.rate = 0.01, .frailty = 0.5, .relapse = 0.15, .relapse_days = 0.5}},
        {"Wearing out", {.rate = 0.01, .weibull = 2}},
        {"Frail, wearing out", {.rate = 0.01, .frailty = 0.7, .weibull = 1.5}},
        {.name = "Frail, with bursts", .process = frail, .bursts = 8},
        {.name = "Clustered, with bursts", .process = clustered, .bursts = 8},
        {"Frail, then other nodes frail", frail, frail, 120},
        {"Clustered, then frail", clustered, frail, 120},
        {"Frail, then clustered", frail, clustered, 120},
        {"Clustered, then frail after the fit", clustered, frail, 180},
        {.name = "Frail and clustered, ever more often", .process = both, .trend = 1.5},
        {.name = "Frail and clustered, ever less often", .process = both, .trend = 0.7},
        {.name = "Frail and clustered, a growing fleet", .process = both, .late_share = 0.6},
        {.name = "Frail and clustered, sound nodes unnamed", .process = both, .names_sound_nodes = false},
        {"Small and dense", {.nodes = 32, .rate = 0.05, .frailty = 0.5, .relapse = 0.1, .repair_days = 0.2}},
        {"Small and sparse", {.nodes = 100, .rate = 0.0015, .frailty = 1, .relapse = 0.25}},
        {"Large, slightly frail and clustered", {.nodes = 2000, .frailty = 0.6, .relapse = 0.1}},
    };
}

IncidentLog synthetic_log(const LogKind& kind, std::uint64_t seed) {
    constexpr std::size_t rack_nodes = 32;
    const double days = kind.process.days;
    IncidentLog log = synthetic_incidents(kind.process, seed);
    Random random(~seed);
    if (kind.later) {
        std::erase_if(log.incidents,
                      [&](const Incident& one) { return one.start > on_day(kind.change_day); });
        for (const auto& [node, watch] : log.nodes) {
            std::ranges::move(demo::draw_incidents(*kind.later, node, on_day(kind.change_day), random),
                              std::back_inserter(log.incidents));
        }
    }
    for (Incident& one : log.incidents) {
        const double share = std::chrono::duration<double>(one.start - log_start).count() / 86400 / days;
        const Duration moved = on_day(days * std::pow(share, 1 / kind.trend)) - one.start;
        one.start += moved;
        one.end += moved;
    }
    for (std::size_t burst = 0; burst < kind.bursts; ++burst) {
        const double day = random.uniform(0, days);
        const std::size_t first = random.below(kind.process.nodes / rack_nodes) * rack_nodes;
        for (std::size_t index = first; index < first + rack_nodes; ++index)
            log.incidents.push_back({'n' + std::to_string(index), on_day(day), on_day(day + 0.2), "network"});
    }
    for (auto& [node, watch] : log.nodes) {
        if (random.uniform() < kind.late_share) watch.known = watch.since = on_day(random.uniform(0, days));
        if (!kind.names_sound_nodes) watch.known = Time::max();
    }
    std::erase_if(log.incidents,
                  [&](const Incident& one) { return one.start < log.nodes.at(one.node).since; });
    return log;
}

}  // namespace fleetvet::testing
