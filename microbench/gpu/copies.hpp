#pragma once

// Checked copies between a GPU and its host or its peers.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "microbench/gpu/runtime/session.hpp"

namespace fleetvet::microbench {

enum class Mover { copy_engine, kernel };

/// What the copies of one route carry. Every address here must be one that the session's GPU can reach.
struct Payload {
    std::size_t size_bytes;
    Word seed;  ///< Each route has its own, so that stale data never passes.

    /// "h2d_ce_256MiB".
    [[nodiscard]] std::string metric(std::string_view route, Mover mover) const;
    [[nodiscard]] double gigabytes() const { return static_cast<double>(size_bytes) / 1e9; }

    [[nodiscard]] PatternKernel pattern_at(void* memory) const;
    void fill(GpuSession& session, void* source) const;

    /// Makes every bit of the targets wrong.
    void spoil(GpuSession& session, std::span<void* const> targets) const;

    void queue(const Gpu& gpu, Mover mover, void* to, const void* from, cudaStream_t stream) const;

    /// Throws `WrongResult` unless each target holds the payload, and spoils them again.
    void verify(GpuSession& session, std::span<void* const> targets, std::string_view what) const;
};

[[nodiscard]] std::vector<void*> addresses_of(const std::vector<DeviceBuffer>& buffers);

/// Whether each can be given access to the other's memory.
[[nodiscard]] bool are_peers(const Gpu& one, const Gpu& other);

/// CUDA shows an NVLink as native atomics. False if either has failed, and so cannot answer.
[[nodiscard]] bool are_on_nvlink(const Gpu& one, const Gpu& other);

/// Lets one GPU reach another's memory. It does not outlast its pair's turn: a GPU may have only eight
/// peers, and every allocation is mapped into all of them.
class PeerAccess {
public:
    /// Leaves `from` as the current device, as the destructor does.
    PeerAccess(const Gpu& from, const Gpu& to) : from_(from.ordinal), to_(to.ordinal) {
        check(cudaSetDevice(from_), "cudaSetDevice");
        check(cudaDeviceEnablePeerAccess(to_, 0), "cudaDeviceEnablePeerAccess");
    }
    PeerAccess(const PeerAccess&) = delete;
    PeerAccess& operator=(const PeerAccess&) = delete;
    ~PeerAccess() {
        if (cudaSetDevice(from_) == cudaSuccess) static_cast<void>(cudaDeviceDisablePeerAccess(to_));
    }

private:
    int from_;
    int to_;
};

}  // namespace fleetvet::microbench
