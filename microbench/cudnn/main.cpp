#include "microbench/cudnn/benchmark_table.hpp"
#include "microbench/gpu/runtime/executor.hpp"

int main(int argc, char** argv) {
    using namespace fleetvet::microbench;
    return gpu_worker_main(argc, argv, benchmark_table());
}
