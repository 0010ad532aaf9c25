#include <array>

#include "microbench/network/benchmarks.hpp"
#include "microbench/worker/worker.hpp"

int main(int argc, char** argv) {
    using namespace fleetvet;
    constexpr std::array<WorkerBenchmark, 2> benchmarks{
        {{"tcp", run_tcp}, {"rdma-health", read_port_health}}};
    return worker_main(argc, argv, benchmarks);
}
