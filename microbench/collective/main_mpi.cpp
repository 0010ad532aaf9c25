// The collective benchmarks across nodes. Start one process on each, with mpirun or srun. MPI only
// introduces the processes and shares their timings; the data travels by NCCL.

#include <deque>

#include "core/base/error.hpp"
#include "microbench/collective/benchmark_table.hpp"
#include "microbench/gpu/runtime/executor.hpp"
#include "microbench/mpi/check.hpp"

namespace fleetvet::microbench {
namespace {

std::string all_gather(std::size_t processes, std::string_view mine,
                       const std::function<void()>& keep_waiting) {
    // A collective that is given up cannot be cancelled, so its buffers must outlive this call.
    static std::deque<std::string> in_flight;
    const std::string& sent = in_flight.emplace_back(mine);
    std::string& received = in_flight.emplace_back(mine.size() * processes, '\0');
    const int size_bytes = static_cast<int>(mine.size());
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Iallgather(sent.data(), size_bytes, MPI_BYTE, received.data(), size_bytes, MPI_BYTE,
                             MPI_COMM_WORLD, &request),
              "MPI_Iallgather");
    for (int done = 0;; keep_waiting()) {
        check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
        if (done != 0) break;
    }
    std::string all = std::move(received);
    in_flight.resize(in_flight.size() - 2);
    return all;
}

void under_mpi(const CollectiveBenchmark& benchmark, const Parameters& parameters) {
    int threading = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading), "MPI_Init_thread");
    if (threading < MPI_THREAD_SERIALIZED) throw Error("this MPI lacks MPI_THREAD_SERIALIZED");
    check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    int index = 0;
    int size = 0;
    check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &index), "MPI_Comm_rank");
    check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &size), "MPI_Comm_size");
    const auto processes = static_cast<std::size_t>(size);
    const World world{static_cast<std::size_t>(index), processes, std::bind_front(all_gather, processes)};
    // After a fault MPI_Finalize could wait for ever. Leaving without it makes the launcher end the others.
    if (benchmark.run(parameters, world)) check_mpi(MPI_Finalize(), "MPI_Finalize");
}

}  // namespace
}  // namespace fleetvet::microbench

int main(int argc, char** argv) {
    using namespace fleetvet::microbench;
    return gpu_worker_main(argc, argv, started_by(under_mpi, benchmark_table()));
}
