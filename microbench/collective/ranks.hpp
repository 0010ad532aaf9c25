#pragma once

#include <nccl.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "microbench/collective/world.hpp"
#include "microbench/gpu/runtime/session.hpp"

namespace fleetvet::microbench {

/// The GPUs of one collective benchmark, a thread for each in every process, and what those threads share.
class Ranks {
public:
    Ranks(World world, Duration timeout) : world_(std::move(world)), timeout_(timeout) {}

    /// Meets the other processes. If any lacks one of its GPUs, or there are fewer than `least` in
    /// all, it prints why and returns false: a smaller group would compare with nothing.
    [[nodiscard]] bool assemble(const GpuSurvey& survey, const std::string& node, std::size_t least);

    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::size_t rank_of(const Gpu& gpu) const;
    [[nodiscard]] bool spans_processes() const { return world_.size > 1; }
    [[nodiscard]] const ncclUniqueId& id() const { return id_; }

    /// The GPU with the least memory, by which all ranks must size their work. Only that is filled in.
    [[nodiscard]] Gpu smallest() const { return {.memory_bytes = min_memory_bytes_}; }

    /// For metric names: "8gpu", or across nodes "4node_32gpu".
    [[nodiscard]] std::string label() const;

    /// Calls `done` until it is true. Throws `GpuFault` at the deadline, or once any rank here has failed.
    void await(std::string_view what, const std::function<bool()>& done) const;

    /// Waits for every rank to give a value, and returns the largest.
    [[nodiscard]] double largest(double value);
    void meet() { static_cast<void>(largest(0)); }

    /// Prints a result that every rank holds, once for each node.
    void report(const Gpu& from, Record result) const;

    /// Prints this process's first fault, and releases the ranks that wait. Safe from any thread.
    void fail(Record fault);
    [[nodiscard]] bool failed() const { return failed_; }

private:
    [[nodiscard]] bool has_own_agent() const { return !world_.members.empty(); }

    /// Calls for the deadline that `await` keeps.
    [[nodiscard]] std::function<void()> patience_for(std::string_view what) const;

    template <typename Value>
    [[nodiscard]] std::vector<Value> all_gather(const Value& mine) const;

    void print(Record record) const;

    World world_;
    Duration timeout_;
    std::vector<Gpu> local_;
    std::string node_;
    std::vector<std::string> nodes_;
    Versions versions_;
    std::size_t first_rank_ = 0;
    std::size_t count_ = 0;
    std::size_t min_memory_bytes_ = 0;
    ncclUniqueId id_{};

    std::atomic<bool> failed_ = false;
    std::mutex meeting_;
    std::size_t arrived_ = 0;
    double largest_so_far_ = 0;
    double agreed_ = 0;
    std::atomic<std::size_t> meetings_ = 0;
};

/// Runs `work` on every GPU of this process, as one rank each. Returns false if it ended in a fault.
/// `libraries` are those that the work uses beside CUDA's and NCCL.
bool run_ranks(const Parameters& parameters, const World& world, std::size_t min_gpus,
               const std::function<void(GpuSession&, Ranks&)>& work, const Versions& libraries = {});

}  // namespace fleetvet::microbench
