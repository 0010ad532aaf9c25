#pragma once

#include <vector>

#include "microbench/gpu/runtime/session.hpp"

namespace fleetvet::microbench {

/// What NVML shows once a step, while the GPU works. A sensor that the GPU lacks stays empty.
class LoadSensors {
public:
    explicit LoadSensors(const Gpu& gpu) : gpu_(gpu) {}

    void sample();

    /// With `clock` unknown, the clock is context and is not judged.
    void report(GpuSession& session, Better clock = Better::higher) const;

private:
    [[nodiscard]] std::vector<double> steps_with(unsigned long long any, unsigned long long none = 0) const;
    [[nodiscard]] std::vector<double> reason_bits() const;

    const Gpu& gpu_;
    std::vector<double> clock_mhz_;
    std::vector<double> celsius_;
    std::vector<double> watts_;
    std::vector<double> limit_watts_;
    std::vector<unsigned long long> reasons_;
};

}  // namespace fleetvet::microbench
