#include <array>

#include "microbench/network/benchmarks.hpp"
#include "microbench/worker/worker.hpp"

int main(int argc, char** argv) {
    using namespace fleetvet;
    constexpr std::array<WorkerBenchmark, 1> benchmarks{{{"tcp", run_tcp}}};
    return worker_main(argc, argv, benchmarks);
}
