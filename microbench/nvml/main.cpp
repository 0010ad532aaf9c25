// Prints one reading of every GPU's health. Its counters hold totals; the agent
// takes a reading before the load and one after it, and reports the growth. Before a repair, it tells
// which GPUs are in use.

#include <algorithm>
#include <array>

#include "microbench/nvml/status.hpp"
#include "microbench/worker/worker.hpp"

namespace fleetvet::microbench {
namespace {

void read_gpus(bool is_passive) {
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
        const health::GpuStatus status =
            read_status(*census.nvml, gpu, is_passive ? Inforom::skip : Inforom::validate);
        for (Record& record : gpu_status_records(status)) emit(std::move(record));
        if (!is_passive) continue;
        for (Record& record : gpu_load_records(status.subject, read_load(*census.nvml, gpu)))
            emit(std::move(record));
    }
}

void read_health(const Parameters& /*none*/) {
    read_gpus(false);
}

/// For `fleetvet watch`, with the gauges of load.
void read_beside_job(const Parameters& /*none*/) {
    read_gpus(true);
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
    const std::array<fleetvet::microbench::WorkerBenchmark, 3> benchmarks{
        {{"gpu-health", fleetvet::microbench::read_health},
         {"gpu-watch", fleetvet::microbench::read_beside_job},
         {"gpu-use", fleetvet::microbench::count_processes}}};
    return fleetvet::microbench::worker_main(argc, argv, benchmarks);
}
