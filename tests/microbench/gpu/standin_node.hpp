#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/results/record.hpp"
#include "tests/agent/fake_node.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {

/// What a program printed. Lookups fail the test unless exactly one record matches.
struct Printed {
    std::vector<Record> records;

    [[nodiscard]] const Record& of(std::string_view metric, std::string_view device = "",
                                   std::string_view peer = "") const;

    /// Expects an `ok` record whose every step is `value`, to within the rounding of an event's time.
    void expect_steps(double value, std::string_view metric, std::string_view device = "",
                      std::string_view peer = "") const;

    /// "failed gpu3 bf16_64x64x64: ..." for each record that is not `ok`.
    [[nodiscard]] std::vector<std::string> problems() const;

    /// The devices that have an `ok` record of the metric, in order of name.
    [[nodiscard]] std::vector<std::string> devices_with(std::string_view metric) const;
};

/// Fails the test if a stand-in refused a call.
[[nodiscard]] Printed records_in(const Finished& finished);

/// A node whose GPUs are the stand-ins', and which shows them on its PCI bus, half on each NUMA node.
class StandinNode {
public:
    /// tests/gpu_standin/node.cpp lists the `settings`.
    explicit StandinNode(int gpus, const std::string& settings = "");

    /// Runs "gpu gpu-gemm shapes=32": the worker, then its arguments.
    [[nodiscard]] Printed worker(const std::string& command) const;

    /// Runs the real `fleetvet run` with a suite that has these benchmarks, in YAML.
    [[nodiscard]] Printed run(const std::string& benchmarks,
                              const std::vector<std::string>& options = {}) const;

    /// Makes the GPU's configuration space read as that of a device that does not answer.
    void take_off_bus(int gpu) const;

    /// Makes the library of that file name fail to load.
    void break_library(const std::string& name);

    [[nodiscard]] static std::string address_of(int gpu);

    FakeNode system;
    Environment environment;
};

}  // namespace fleetvet::testing
