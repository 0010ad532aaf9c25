#include "core/base/text.hpp"
#include "microbench/collective/benchmark_table.hpp"
#include "microbench/gpu/runtime/executor.hpp"
#include "microbench/network/rendezvous.hpp"

namespace fleetvet::microbench {
namespace {

/// On this node alone, or with `members` on all of those. NCCL's unique id then crosses the rendezvous.
void alone_or_as_member(const CollectiveBenchmark& benchmark, const Parameters& parameters) {
    const std::optional<Membership> membership = Membership::from(parameters);
    if (!membership) return static_cast<void>(benchmark.run(parameters, {}));
    as_member(*membership, false, [&](Rendezvous met) {
        // Shared, since a thread that hangs in the driver outlives this call.
        const auto rendezvous = std::make_shared<Rendezvous>(std::move(met));
        const auto all_gather = [rendezvous, patience = stall_timeout(parameters)](
                                    std::string_view mine, const std::function<void()>& keep_waiting) {
            return join(rendezvous->all_gather(mine, Deadline(patience, keep_waiting)), "");
        };
        benchmark.run(parameters,
                      {membership->rank, membership->members.size(), all_gather, membership->members});
    });
}

}  // namespace
}  // namespace fleetvet::microbench

int main(int argc, char** argv) {
    using namespace fleetvet::microbench;
    return gpu_worker_main(argc, argv, started_by(alone_or_as_member, benchmark_table()));
}
