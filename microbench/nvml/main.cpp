// Prints one reading of every GPU's health. Its counters hold totals; the agent
// takes a reading before the load and one after it, and reports the growth. Before a repair, it tells
// which GPUs are in use.

#include <algorithm>
#include <array>

#include "microbench/nvml/status.hpp"
#include "microbench/worker/worker.hpp"

namespace fleetvet::microbench {
namespace {

void read_health(const Parameters& /*none*/) {
    using State = NodeGpu::State;
    const GpuEnumeration census = enumerate_gpus();
    if (!census.nvml) return emit(census.absence_record(census.driver_problem));
    const auto working = std::ranges::count_if(census.gpus, [](const NodeGpu& gpu) {
        return gpu.state == State::ready || gpu.state == State::hidden;
    });
    emit(health::gpu_count_record(static_cast<std::size_t>(working)));
    for (const NodeGpu& gpu : census.gpus) {
        if (gpu.state == State::broken || gpu.state == State::unusable) emit(gpu.problem_record());
    }
    for (const NodeGpu& gpu : census.gpus) {
        if (gpu.state != State::ready) continue;
        for (Record& record : gpu_status_records(read_status(*census.nvml, gpu))) emit(std::move(record));
    }
}

/// How many processes compute on each GPU. One that is out of order runs none.
void count_processes(const Parameters& /*none*/) {
    const GpuEnumeration census = enumerate_gpus();
    if (!census.nvml) return emit(census.absence_record(census.driver_problem));
    for (const NodeGpu& gpu : census.gpus) {
        nvml::Answer count;
        if (gpu.state == NodeGpu::State::ready) count = census.nvml->process_count(gpu.handle);
        Record record = gpu.record();
        record.metric = "processes";
        record.address = gpu.address;
        if (count || gpu.state == NodeGpu::State::broken) {
            record.values = {count ? count.value : 0};
        } else {
            record.outcome = Outcome::error;
            record.detail = "the driver does not tell what runs on " + gpu.name;
        }
        emit(std::move(record));
    }
}

}  // namespace
}  // namespace fleetvet::microbench

int main(int argc, char** argv) {
    const std::array<fleetvet::microbench::WorkerBenchmark, 2> benchmarks{
        {{"gpu-health", fleetvet::microbench::read_health},
         {"gpu-use", fleetvet::microbench::count_processes}}};
    return fleetvet::microbench::worker_main(argc, argv, benchmarks);
}
