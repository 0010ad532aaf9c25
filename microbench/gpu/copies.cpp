#include "microbench/gpu/copies.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace fleetvet::microbench {

std::string Payload::metric(std::string_view route, Mover mover) const {
    return fmt::format("{}_{}_{}", route, mover == Mover::kernel ? "sm" : "ce", format_size(size_bytes));
}

PatternKernel Payload::pattern_at(void* memory) const {
    return {.words = static_cast<Word*>(memory), .count = size_bytes / sizeof(Word), .seed = seed};
}

void Payload::fill(GpuSession& session, void* source) const {
    const PatternKernel kernel = pattern_at(source);
    session.launch(kernel, std::min(kernel.count, session.full_grid()));
}

void Payload::spoil(GpuSession& session, std::span<void* const> targets) const {
    for (void* target : targets) {
        PatternKernel kernel = pattern_at(target);
        kernel.mask = ~kernel.mask;
        session.launch(kernel, std::min(kernel.count, session.full_grid()));
    }
}

void Payload::queue(const Gpu& gpu, Mover mover, void* to, const void* from, cudaStream_t stream) const {
    if (mover == Mover::copy_engine) {
        return check(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream), "cudaMemcpyAsync");
    }
    // A quarter of the GPU's threads fills any link, and leaves room for the opposite direction.
    const CopyKernel kernel{static_cast<Quad*>(to), static_cast<const Quad*>(from), nullptr,
                            size_bytes / sizeof(Quad)};
    check(launch_kernel(kernel, std::min(kernel.count, gpu.multiprocessors * 512), stream),
          "launching a kernel");
}

void Payload::verify(GpuSession& session, std::span<void* const> targets, std::string_view what) const {
    std::vector<PatternKernel> checks;
    for (void* target : targets) checks.emplace_back(pattern_at(target)).inverts = true;
    session.verify(checks, what);
}

std::vector<void*> addresses_of(const std::vector<DeviceBuffer>& buffers) {
    std::vector<void*> addresses(buffers.size());
    std::ranges::transform(buffers, addresses.begin(), &DeviceBuffer::as<void>);
    return addresses;
}

bool are_peers(const Gpu& one, const Gpu& other) {
    const auto reaches = [](const Gpu& from, const Gpu& to) {
        int value = 0;
        check(cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrAccessSupported, from.ordinal, to.ordinal),
              "cudaDeviceGetP2PAttribute");
        return value != 0;
    };
    return reaches(one, other) && reaches(other, one);
}

bool are_on_nvlink(const Gpu& one, const Gpu& other) {
    int value = 0;
    return cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrNativeAtomicSupported, one.ordinal,
                                     other.ordinal) == cudaSuccess &&
           value != 0;
}

}  // namespace fleetvet::microbench
