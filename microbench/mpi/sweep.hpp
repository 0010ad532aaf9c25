#pragma once

// The benchmark `mpi`. docs/reference/network-benchmarks.md gives its metrics and parameters.
//
// Each member is started by itself, and nodes may be unable to log in to each other. So there is no mpirun:
// each member starts its own rank, and serves it as Slurm would, through PMIx. Only MPI's addresses cross
// the rendezvous, and nothing that arrives from the network is ever run.

#include <string>
#include <vector>

#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {

struct MpiSweep {
    /// Throws `Error`.
    explicit MpiSweep(const Parameters& parameters);

    /// The arguments that give the same sweep again.
    [[nodiscard]] std::vector<std::string> arguments() const;

    std::vector<std::string> members;
    std::vector<std::string> operations;
    std::vector<std::size_t> sizes_bytes;
    StepBounds bounds;
    Duration stall_timeout;
};

}  // namespace fleetvet::microbench
