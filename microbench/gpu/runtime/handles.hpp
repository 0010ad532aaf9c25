#pragma once

// Owners of the CUDA runtime's handles. Each is made on the calling thread's current device.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

namespace fleetvet::microbench {

/// A release can fail only on a GPU whose failure has been reported already, so its status is dropped.
template <auto Release>
struct Releaser {
    void operator()(auto* handle) const { static_cast<void>(Release(handle)); }
};

template <typename Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// It does not wait for the default stream. An urgent one gets free multiprocessors first.
[[nodiscard]] Stream make_stream(bool urgent = false);

/// Makes one stream wait for what another has queued so far.
class StreamJoin {
public:
    StreamJoin();
    void operator()(cudaStream_t waiting, cudaStream_t awaited) const;

private:
    Event event_;
};

/// Device memory, aligned to at least 256 bytes.
class DeviceBuffer {
public:
    DeviceBuffer() = default;
    explicit DeviceBuffer(std::size_t size_bytes);

    /// Empty if the memory is not to be had.
    [[nodiscard]] static DeviceBuffer if_available(std::size_t size_bytes);

    template <typename T = std::byte>
    [[nodiscard]] T* as() const {
        return static_cast<T*>(memory_.get());
    }
    [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }

private:
    Owned<void*, cudaFree> memory_;
    std::size_t size_bytes_ = 0;
};

/// Page-locked host memory that kernels can reach, on the calling thread's NUMA node.
class PinnedBuffer {
public:
    explicit PinnedBuffer(std::size_t size_bytes);

    template <typename T = std::byte>
    [[nodiscard]] T* as() const {
        return static_cast<T*>(memory_.get());
    }
    template <typename T = std::byte>
    [[nodiscard]] T* on_device() const {
        return static_cast<T*>(device_pointer_);
    }

private:
    Owned<void*, cudaFreeHost> memory_;
    void* device_pointer_ = nullptr;
};

/// `count` of either kind of buffer.
template <typename Buffer>
[[nodiscard]] std::vector<Buffer> make_buffers(std::size_t count, std::size_t size_bytes) {
    std::vector<Buffer> buffers;
    while (buffers.size() < count) buffers.emplace_back(size_bytes);
    return buffers;
}

/// What is free on the current device just now. No metric's size may depend on it.
[[nodiscard]] std::size_t free_device_bytes();

}  // namespace fleetvet::microbench
