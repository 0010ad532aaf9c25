#include "tests/synthetic/realistic_fleet.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace fleetvet::demo {
namespace {

constexpr std::size_t metric_count = 4;
constexpr std::size_t rack_size = 8;

/// The spreads are of the logarithm, in percent.
struct Benchmark {
    const char* name;
    Better better;
    double between_devices;  ///< In all; half of its variance is the node's.
    double between_runs;     ///< A third of its variance is the node's.
    double wander;           ///< Of a device, each night.
    double per_degree;
    bool is_skewed = false;
    double faster_share = 0;  ///< These devices are 3% ahead.
};

constexpr std::array<Benchmark, 6> all_benchmarks{{
    {"bert", Better::lower, 0.41, 0.16, 0.02, -0.02, true},
    {"copy", Better::higher, 0.25, 0.2, 0.01, 0},
    {"nccl", Better::higher, 0.5, 0.35, 0.03, 0},
    {"pagerank", Better::lower, 0.09, 0.08, 0.01, 0, false, 1.0 / 6},
    {"sgemm", Better::higher, 1.65, 0.05, 0.035, -0.087},
    {"stream", Better::higher, 0.88, 1.0, 0.02, 0},
}};

std::shared_ptr<const Layout> layout_of(const Benchmark& benchmark, std::size_t devices) {
    Layout layout;
    for (const char* metric : {"a", "b", "c", "d"}) {
        for (std::size_t device = 0; device < devices; ++device) {
            layout.push_back(std::make_shared<const Series>(Series{.benchmark = benchmark.name,
                                                                   .metric = metric,
                                                                   .device = "gpu" + std::to_string(device),
                                                                   .better = benchmark.better}));
        }
    }
    return std::make_shared<const Layout>(std::move(layout));
}

}  // namespace

RealisticFleet::RealisticFleet(const RealisticSpec& spec)
    : spec_(spec), random_(spec.seed), nodes_(spec.nodes) {
    for (const Benchmark& benchmark : all_benchmarks) layouts_.push_back(layout_of(benchmark, spec.devices));
    std::vector<double> rack_temperatures;  // by night
    std::size_t faults = random_.below(fault_sizes.size() * all_courses.size());
    for (std::size_t number = 0; number < spec.nodes; ++number) {
        if (number % rack_size == 0) {
            rack_temperatures.assign(spec.nights, random_.normal(3));
            for (double& degrees : rack_temperatures) degrees += spec.weather * random_.normal(1);
        }
        Node& node = nodes_[number];
        if (random_.uniform() < spec.faulty_share) node.fault = plant(faults++);
        for (std::size_t benchmark = 0; benchmark < all_benchmarks.size(); ++benchmark)
            node.devices.push_back(build_devices(benchmark));
        for (std::size_t night = 0; night < spec.nights; ++night) {
            node.temperature = rack_temperatures[night];
            for (std::size_t benchmark = 0; benchmark < all_benchmarks.size(); ++benchmark) {
                for (Device& device : node.devices[benchmark])
                    device.wander += spec.weather * random_.normal(all_benchmarks[benchmark].wander);
                measure(number, benchmark, night, {});
            }
        }
    }
}

std::vector<std::string> RealisticFleet::benchmarks() {
    std::vector<std::string> names;
    names.reserve(all_benchmarks.size());
    for (const Benchmark& benchmark : all_benchmarks) names.emplace_back(benchmark.name);
    return names;
}

void RealisticFleet::rerun(std::size_t node, const std::string& benchmark) {
    const auto* found = std::ranges::find(all_benchmarks, benchmark, &Benchmark::name);
    measure(node, static_cast<std::size_t>(found - all_benchmarks.begin()), spec_.nights - 1,
            std::chrono::hours{1});
}

double RealisticFleet::student() {
    const double dof = spec_.tail_dof;
    const double radius =
        std::sqrt(dof * (std::pow(1 - random_.uniform(), -2 / dof) - 1));  // Bailey's method
    // Real fleets' spreads were measured robustly. The divisor gives a sum of these the same robust spread.
    return radius * std::cos(random_.uniform(0, 2 * std::numbers::pi)) / (1 + 1.4 / dof);
}

std::vector<double> RealisticFleet::correlated(double spread, bool heavy_tailed) {
    const auto draw = [&] { return spread * (heavy_tailed ? student() : random_.normal(1)); };
    std::vector<double> values(metric_count, std::sqrt(spec_.metric_correlation) * draw());
    for (double& value : values) value += std::sqrt(1 - spec_.metric_correlation) * draw();
    return values;
}

RealisticFleet::Fault RealisticFleet::plant(std::size_t number) {
    Fault fault{number % fault_sizes.size(), all_courses[number / fault_sizes.size() % all_courses.size()],
                random_.below(all_benchmarks.size()), random_.below(spec_.devices)};
    const std::size_t age = 1 + random_.below(std::max<std::size_t>(spec_.nights / 2, 1));  // in nights
    for (std::size_t left = spec_.nights; left-- > 0;) {
        double share = 1;
        if (fault.course == Course::step) share = left < age ? 1 : 0;
        if (fault.course == Course::drift)
            share = std::max(0.0, 1 - static_cast<double>(left) / static_cast<double>(age + 2));
        if (fault.course == Course::intermittent && left > 0)
            share = left < age + 2 && random_.below(2) == 0 ? 1 : 0;
        fault.loss_by_night.push_back(share * fault_sizes[fault.size]);
    }
    return fault;
}

std::vector<RealisticFleet::Device> RealisticFleet::build_devices(std::size_t benchmark) {
    const Benchmark& of = all_benchmarks[benchmark];
    const double spread = of.between_devices / std::numbers::sqrt2;
    const std::vector<double> of_node = correlated(spread, false);
    std::vector<Device> devices(spec_.devices);
    for (Device& device : devices) {
        device = {correlated(of.is_skewed ? spread / 2 : spread, false),
                  std::exp(random_.normal(spec_.noise_disparity))};
        const double lag = of.is_skewed ? random_.exponential(0.6 * spread) : 0;
        const double lead = random_.uniform() < of.faster_share ? 3 : 0;
        for (std::size_t metric = 0; metric < metric_count; ++metric)
            device.levels[metric] += of_node[metric] - lag + lead;
    }
    return devices;
}

void RealisticFleet::measure(std::size_t node, std::size_t benchmark, std::size_t night, Duration delay) {
    const Benchmark& of = all_benchmarks[benchmark];
    const Node& state = nodes_[node];
    const auto dip = [&](double rate) { return random_.uniform() < rate ? 2 + random_.exponential(3) : 0; };
    const std::vector<double> of_run = correlated(of.between_runs * std::sqrt(1.0 / 3), true);
    const double shared = of.per_degree * state.temperature - dip(spec_.node_dip_rate);
    Snapshot snapshot{.node = 'n' + std::to_string(node),
                      .time = parse_time("2026-03-01T02:00:00Z") + std::chrono::days{night} + delay +
                              std::chrono::minutes{benchmark} + std::chrono::seconds{node},
                      .layout = layouts_[benchmark],
                      .medians = std::vector<double>(metric_count * spec_.devices)};
    const std::optional<Fault>& fault = state.fault;
    for (std::size_t number = 0; number < spec_.devices; ++number) {
        const Device& device = state.devices[benchmark][number];
        const std::vector<double> own =
            correlated(device.noisiness * of.between_runs * std::sqrt(2.0 / 3), true);
        const double now = shared + device.wander - dip(spec_.device_dip_rate);
        const bool is_struck = fault && fault->benchmark == benchmark &&
                               (fault->device == number || spec_.reach == RealisticSpec::Reach::node);
        for (std::size_t metric = 0; metric < metric_count; ++metric) {
            double speed = std::exp((device.levels[metric] + now + of_run[metric] + own[metric]) / 100);
            if (is_struck && (metric == 0 || spec_.reach != RealisticSpec::Reach::metric))
                speed *= 1 - fault->loss_by_night[night];
            snapshot.medians[metric * spec_.devices + number] =
                of.better == Better::higher ? 100 * speed : 100 / speed;
        }
    }
    snapshots_.push_back(std::move(snapshot));
}

}  // namespace fleetvet::demo
