// For AMD GPUs, what fleetvet-nvml is for NVIDIA's: one reading of their health, or of who uses them. It
// needs no part of ROCm.

#include <array>

#include "microbench/amdgpu/sysfs.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/devices/pci.hpp"

int main(int argc, char** argv) {
    using namespace fleetvet;
    using namespace fleetvet::microbench;
    const auto printing = [](auto read) {
        return [read](const Parameters& /*none*/) {
            for (Record& record : read(platform::system_root())) emit(std::move(record));
        };
    };
    const std::array<WorkerBenchmark, 3> benchmarks{
        {{"gpu-health", printing([](const auto& root) { return amdgpu::read_health(root, false); })},
         {"gpu-watch", printing([](const auto& root) { return amdgpu::read_health(root, true); })},
         {"gpu-use", printing(amdgpu::count_processes)}}};
    return worker_main(argc, argv, benchmarks);
}
