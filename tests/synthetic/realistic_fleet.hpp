#pragma once

// A seeded synthetic fleet with the noise of real ones. docs/how-it-works/figures.md says where each figure
// comes from.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/random.hpp"
#include "core/results/snapshot.hpp"

namespace fleetvet::demo {

inline constexpr std::array fault_sizes{0.01, 0.02, 0.03, 0.05, 0.10};

/// How a fault goes over the nights. Each has its full size on the last.
enum class Course { step, drift, intermittent, always };
inline constexpr std::array all_courses{Course::step, Course::drift, Course::intermittent, Course::always};

struct RealisticSpec {
    enum class Reach { device, metric, node };

    std::uint64_t seed = 1;
    std::size_t nodes = 128;
    std::size_t devices = 8;
    std::size_t nights = 14;
    double faulty_share = 0.2;
    Reach reach = Reach::device;  ///< A fault slows one device's benchmark, one metric of it, or all devices.

    double tail_dof = 4;              ///< Of Student's t, which the noise from run to run follows.
    double node_dip_rate = 0.004;     ///< The share of a node's runs of a benchmark in which all devices dip.
    double device_dip_rate = 0.0005;  ///< The same for one device alone.
    double noise_disparity = 0.3;     ///< The spread of the logarithm of a device's own noise.
    double weather = 1;  ///< Multiplies the slow wander and the effect of the rack's temperature.
    double metric_correlation = 0.75;
};

/// Six benchmarks of four metrics each, measured every night. Nodes are called n0, n1...
class RealisticFleet {
public:
    struct Fault {
        std::size_t size = 0;  ///< An index into `fault_sizes`.
        Course course = Course::step;
        std::size_t benchmark = 0;
        std::size_t device = 0;
        std::vector<double> loss_by_night;
    };

    explicit RealisticFleet(const RealisticSpec& spec);

    /// In order of node and time, and then the reruns.
    [[nodiscard]] const std::vector<Snapshot>& snapshots() const { return snapshots_; }
    [[nodiscard]] const std::optional<Fault>& fault_of(std::size_t node) const { return nodes_[node].fault; }
    [[nodiscard]] static std::vector<std::string> benchmarks();

    /// Measures once more on the last night. The temperature and the wander are that night's, the rest of the
    /// noise is new.
    void rerun(std::size_t node, const std::string& benchmark);

private:
    struct Device {
        std::vector<double> levels;  ///< By metric, without faults and the noise of a run.
        double noisiness = 1;
        double wander = 0;
    };
    struct Node {
        std::vector<std::vector<Device>> devices;  ///< By benchmark.
        double temperature = 0;
        std::optional<Fault> fault;
    };

    [[nodiscard]] double student();
    [[nodiscard]] std::vector<double> correlated(double spread, bool heavy_tailed);
    [[nodiscard]] Fault plant(std::size_t number);
    [[nodiscard]] std::vector<Device> build_devices(std::size_t benchmark);
    void measure(std::size_t node, std::size_t benchmark, std::size_t night, Duration delay);

    RealisticSpec spec_;
    Random random_;
    std::vector<std::shared_ptr<const Layout>> layouts_;  ///< By benchmark.
    std::vector<Node> nodes_;
    std::vector<Snapshot> snapshots_;
};

}  // namespace fleetvet::demo
