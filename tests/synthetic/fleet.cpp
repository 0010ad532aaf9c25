#include "tests/synthetic/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "validator/learn.hpp"

namespace fleetvet::synthetic {
namespace {

struct Metric {
    const char* benchmark;
    Better better;
    double typical;
    double between_devices;  // in all; half of its variance is the node's
    double between_runs;
    double between_steps;
};

constexpr std::array<Metric, 6> metrics{{
    {"pagerank", Better::lower, 66000, 0.0009, 0.0005, 0.002},
    {"bert", Better::lower, 0.179, 0.004, 0.002, 0.005},
    {"stream", Better::higher, 44, 0.007, 0.007, 0.008},
    {"sgemm", Better::higher, 700, 0.017, 0.0013, 0.004},
    {"vm-memory", Better::higher, 75, 0.024, 0.014, 0.015},
    {"noisy", Better::higher, 3, 0.03, 0.04, 0.05},
}};
constexpr std::size_t sgemm = 3;
constexpr std::size_t noisy = 5;

struct Planted {
    Fault fault = Fault::slow;
    std::size_t metric = 0;
    std::size_t device = 0;
    std::size_t first_night = 0;
    double loss = 0;
    double start = 0;  // of a sag, as a share of the run; for a stutter, under a half means at random steps
};

Planted plant(Fault fault, const FleetSpec& spec, Random& random) {
    Planted planted{fault, random.below(noisy), random.below(spec.devices), random.below(spec.nights)};
    switch (fault) {
        case Fault::slow: planted.loss = random.uniform(0.08, 0.30); break;
        case Fault::tight:
            planted.metric = random.below(2);
            planted.loss = 0.03;
            break;
        case Fault::stutter:
            planted.loss = random.uniform(0.15, 0.40);
            planted.start = random.uniform();
            break;
        case Fault::sag:
            planted.loss = random.uniform(0.08, 0.25);
            planted.start = random.uniform(0.6, 0.75);
            break;
        case Fault::decline:
            planted.metric = sgemm;
            planted.loss = 0.03;
            planted.first_night = spec.nights - std::min(spec.nights, 3 + random.below(4));
            break;
        case Fault::noisy:
            planted.metric = noisy;
            planted.loss = 0.30;
            break;
    }
    return planted;
}

/// The share of its speed that the fault takes from one step.
double loss_at(const Planted& planted, const FleetSpec& spec, std::size_t night, std::size_t step,
               Random& random) {
    const auto ratio = [](std::size_t a, std::size_t b) {
        return static_cast<double>(a) / static_cast<double>(b);
    };
    if (night < planted.first_night) return 0;
    switch (planted.fault) {
        case Fault::stutter:
            return (planted.start < 0.5 ? random.below(10) : step % 10) == 3 ? planted.loss : 0;
        case Fault::sag:
            return planted.loss * std::clamp((ratio(step + 1, spec.steps) - planted.start) / 0.15, 0.0, 1.0);
        case Fault::decline:
            return planted.loss * ratio(night + 1 - planted.first_night, spec.nights - planted.first_night);
        default: return planted.loss;
    }
}

void add_node(Record record, double cohort_speed, const std::optional<Planted>& planted,
              const FleetSpec& spec, Random& random, SnapshotBuilder& builder) {
    const Time first_night = parse_time("2026-03-01T02:00:00Z") + std::chrono::seconds{random.below(7200)};
    for (std::size_t m = 0; m < metrics.size(); ++m) {
        const Metric& metric = metrics[m];
        record.benchmark = metric.benchmark;
        record.better = metric.better;
        record.metric = metric.better == Better::lower ? "time" : "rate";
        const double of_node = random.normal(metric.between_devices / std::numbers::sqrt2);
        for (std::size_t device = 0; device < spec.devices; ++device) {
            record.device = fmt::format("gpu{}", device);
            const double of_device = of_node + random.normal(metric.between_devices / std::numbers::sqrt2);
            const bool faulty = planted && planted->metric == m && planted->device == device;
            for (std::size_t night = 0; night < spec.nights; ++night) {
                record.time = first_night + std::chrono::days{night};
                const double of_run = of_device + random.normal(metric.between_runs);
                record.values.clear();
                for (std::size_t step = 0; step < spec.steps; ++step) {
                    double speed = cohort_speed * std::exp(of_run + random.normal(metric.between_steps));
                    if (random.uniform() < spec.hiccup_rate) speed *= 1 - random.uniform(0.05, 0.6);
                    if (faulty) speed *= 1 - loss_at(*planted, spec, night, step, random);
                    record.values.push_back(metric.better == Better::lower ? metric.typical / speed
                                                                           : metric.typical * speed);
                }
                builder.add(record);
            }
        }
    }
}

}  // namespace

std::string_view to_string(Fault fault) {
    constexpr std::array names{"slow", "tight", "stutter", "sag", "decline", "noisy"};
    return names.at(static_cast<std::size_t>(fault));
}

Fleet generate_fleet(const FleetSpec& spec) {
    Random random(spec.seed);
    SnapshotBuilder builder;
    Fleet fleet;
    for (std::size_t cohort = 0; cohort < spec.cohort_sizes.size(); ++cohort) {
        const double cohort_speed = std::pow(0.6, cohort);
        for (std::size_t i = 0; i < spec.cohort_sizes[cohort]; ++i) {
            const Record record{.node = fmt::format("c{}n{:04}", cohort, i),
                                .cohort = fmt::format("class{}", cohort)};
            std::optional<Planted> planted;
            if (random.uniform() < spec.faulty_share) {
                planted = plant(all_faults[fleet.faults.size() % all_faults.size()], spec, random);
                fleet.faults[record.node] = planted->fault;
            }
            add_node(record, cohort_speed, planted, spec, random, builder);
        }
    }
    fleet.snapshots = builder.finish();
    return fleet;
}

Judgement learn_and_judge(const std::vector<Snapshot>& snapshots, const JudgementSettings& settings,
                          References references) {
    std::map<std::string, std::vector<const Snapshot*>> by_node;
    for (const Snapshot& snapshot : snapshots) by_node[snapshot.node].push_back(&snapshot);
    references.past = [&](const std::string& node) {
        std::vector<Snapshot> past;
        for (const Snapshot* snapshot : by_node.at(node)) past.push_back(*snapshot);
        std::ranges::sort(past, &Snapshot::precedes);
        return past;
    };
    const FleetIndex fleet(snapshots, settings);
    if (references.criteria.version == 0) references.criteria = learn(fleet);
    return judge(fleet, references);
}

}  // namespace fleetvet::synthetic
