#include "microbench/gpu/runtime/handles.hpp"

#include "core/base/text.hpp"
#include "microbench/gpu/runtime/fault.hpp"

namespace fleetvet::microbench {

Stream make_stream(bool urgent) {
    int ordinary = 0;
    int highest = 0;
    check(cudaDeviceGetStreamPriorityRange(&ordinary, &highest), "cudaDeviceGetStreamPriorityRange");
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? highest : ordinary),
          "cudaStreamCreateWithPriority");
    return Stream(stream);
}

StreamJoin::StreamJoin() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
    event_.reset(event);
}

void StreamJoin::operator()(cudaStream_t waiting, cudaStream_t awaited) const {
    check(cudaEventRecord(event_.get(), awaited), "cudaEventRecord");
    check(cudaStreamWaitEvent(waiting, event_.get(), 0), "cudaStreamWaitEvent");
}

DeviceBuffer::DeviceBuffer(std::size_t size_bytes) : DeviceBuffer(if_available(size_bytes)) {
    if (!memory_) check(cudaErrorMemoryAllocation, "cudaMalloc of " + format_size(size_bytes));
}

DeviceBuffer DeviceBuffer::if_available(std::size_t size_bytes) {
    DeviceBuffer buffer;
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, size_bytes);
    if (status == cudaErrorMemoryAllocation) {
        static_cast<void>(cudaGetLastError());  // or a library would take it for its own
        return buffer;
    }
    check(status, "cudaMalloc");
    buffer.memory_.reset(memory);
    buffer.size_bytes_ = size_bytes;
    return buffer;
}

PinnedBuffer::PinnedBuffer(std::size_t size_bytes) {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, size_bytes, cudaHostAllocMapped), "cudaHostAlloc");
    memory_.reset(memory);
    check(cudaHostGetDevicePointer(&device_pointer_, memory, 0), "cudaHostGetDevicePointer");
}

std::size_t free_device_bytes() {
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
    return free_bytes;
}

}  // namespace fleetvet::microbench
