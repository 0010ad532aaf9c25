// Stands in for libcudart: devices, memory and errors.

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <vector>

#include "tests/gpu_standin/runtime.hpp"

namespace fleetvet::standin {
namespace {

struct Allocation {
    std::size_t size_bytes;
    int owner;
};

std::mutex mutex;
std::map<const std::byte*, Allocation> allocations;
std::set<std::pair<int, int>> peer_access;
thread_local int current_ordinal = 0;

/// Unless it is asked for the bus's order, CUDA has one of its own: here, the reverse.
std::vector<int> find_visible() {
    const char* order = std::getenv("CUDA_DEVICE_ORDER");
    const bool bus_order = order != nullptr && std::string_view(order) == "PCI_BUS_ID";
    std::vector<int> all;
    for (int gpu = 0; gpu < gpu_count(); ++gpu) {
        if (!is_set("hidden", gpu)) all.insert(bus_order ? all.end() : all.begin(), gpu);
    }
    const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
    if (chosen == nullptr) return all;
    std::vector<int> visible;
    std::istringstream items(chosen);
    for (std::string item; std::getline(items, item, ',');) {
        for (std::size_t place = 0; place < all.size(); ++place) {
            if (item == std::to_string(place) || item == uuid(all[place])) visible.push_back(all[place]);
        }
    }
    return visible;
}

const std::vector<int>& visible() {
    static const std::vector<int> gpus = find_visible();
    return gpus;
}

bool is_ordinal(int ordinal) {
    if (ordinal >= 0 && static_cast<std::size_t>(ordinal) < visible().size()) return true;
    return refuse(false, "there is no device " + std::to_string(ordinal));
}

int gpu_at(int ordinal) {
    return visible().at(static_cast<std::size_t>(ordinal));
}

/// With `mutex` held.
std::size_t free_bytes(int gpu) {
    auto left = static_cast<std::size_t>(setting("memory", gpu) - setting("memory_taken", gpu));
    for (const auto& [start, allocation] : allocations)
        left -= allocation.owner == gpu ? allocation.size_bytes : 0;
    return left;
}

cudaError_t allocate(void** out, std::size_t size_bytes, int owner) {
    if (const cudaError_t error = sticky_error(current_gpu())) return error;
    if (is_behind_gate())
        return refuse(cudaErrorNotPermitted, "an allocation behind a gate can wait for ever");
    const std::lock_guard lock(mutex);
    if (owner != pinned_host && size_bytes > free_bytes(owner)) return cudaErrorMemoryAllocation;
    *out = std::aligned_alloc(256, (size_bytes + 255) / 256 * 256);
    if (*out == nullptr) return cudaErrorMemoryAllocation;
    std::memset(*out, 0xcd, size_bytes);
    allocations[static_cast<std::byte*>(*out)] = {size_bytes, owner};
    count_handles(+1);
    return cudaSuccess;
}

cudaError_t release(void* memory, bool pinned) {
    const std::lock_guard lock(mutex);
    const auto found = allocations.find(static_cast<std::byte*>(memory));
    if (found == allocations.end() || (found->second.owner == pinned_host) != pinned) {
        return refuse(cudaErrorInvalidValue, "this memory was not allocated by the matching call");
    }
    allocations.erase(found);
    std::free(memory);
    count_handles(-1);
    return cudaSuccess;
}

}  // namespace

int current_gpu() {
    return gpu_at(current_ordinal);
}

cudaError_t sticky_error(int gpu) {
    if (!usage(gpu).dead) return cudaSuccess;
    if (is_set("crash_at", gpu)) return cudaErrorIllegalAddress;
    return is_set("ecc_error_at", gpu) ? cudaErrorECCUncorrectable : cudaErrorLaunchFailure;
}

std::optional<int> owner_of(const void* start, std::size_t size_bytes) {
    const auto* first = static_cast<const std::byte*>(start);
    const std::lock_guard lock(mutex);
    auto found = allocations.upper_bound(first);
    if (found == allocations.begin()) return std::nullopt;
    --found;
    if (first + size_bytes > found->first + found->second.size_bytes) return std::nullopt;
    return found->second.owner;
}

bool has_peer_access(int from, int to) {
    const std::lock_guard lock(mutex);
    return peer_access.contains({from, to});
}

bool is_reachable(int gpu, const void* start, std::size_t size_bytes, std::size_t alignment) {
    const std::optional<int> owner = owner_of(start, size_bytes);
    if (!owner) return refuse(false, "a pointer is to pageable host memory, or runs past its allocation");
    if (reinterpret_cast<std::uintptr_t>(start) % alignment != 0)
        return refuse(false, "a pointer is misaligned");
    if (*owner == gpu || *owner == pinned_host || has_peer_access(gpu, *owner)) return true;
    return refuse(false, "a pointer is to another GPU's memory, without peer access");
}

}  // namespace fleetvet::standin

using namespace fleetvet::standin;

cudaError_t cudaRuntimeGetVersion(int* version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    if (is_set("no_driver")) return cudaErrorInsufficientDriver;
    if (is_set("system_not_ready")) return cudaErrorSystemNotReady;
    for (const int gpu : visible()) {
        if (is_lost(gpu)) return cudaErrorUnknown;
    }
    *count = static_cast<int>(visible().size());
    return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
    if (!is_ordinal(ordinal)) return cudaErrorInvalidDevice;
    const int gpu = gpu_at(ordinal);
    *properties = {};
    model(gpu).copy(properties->name, sizeof properties->name - 1);
    std::memcpy(properties->uuid.bytes, uuid_bytes(gpu).data(), sizeof properties->uuid.bytes);
    if (is_set("mig", gpu)) properties->uuid.bytes[0] ^= 1;
    properties->pciDomainID = static_cast<int>(setting("pci_domain", gpu));
    properties->pciBusID = static_cast<int>(pci_bus(gpu));
    properties->major = static_cast<int>(setting("capability", gpu)) / 10;
    properties->minor = static_cast<int>(setting("capability", gpu)) % 10;
    properties->multiProcessorCount = static_cast<int>(setting("multiprocessors"));
    properties->totalGlobalMem = static_cast<std::size_t>(setting("memory", gpu));
    properties->l2CacheSize = 4096;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
    if (!is_ordinal(ordinal)) return cudaErrorInvalidDevice;
    if (attribute != cudaDevAttrSingleToDoublePrecisionPerfRatio)
        return refuse(cudaErrorInvalidValue, "unknown attribute");
    *value = 2;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) {
    if (!is_ordinal(ordinal)) return cudaErrorInvalidDevice;
    if (is_set("busy", gpu_at(ordinal))) complain("a context is made on a GPU that another process uses");
    current_ordinal = ordinal;
    usage(current_gpu()).has_context = true;
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
    return sticky_error(current_gpu());
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int from, int to) {
    if (!is_ordinal(from) || !is_ordinal(to) || from == to)
        return refuse(cudaErrorInvalidDevice, "no such pair");
    *value =
        is_set("peer_access") && (attribute == cudaDevP2PAttrAccessSupported || is_set("nvlinks")) ? 1 : 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    if (!is_ordinal(peer) || peer == current_ordinal || flags != 0 || !is_set("peer_access")) {
        return refuse(cudaErrorInvalidDevice, "this peer cannot be enabled");
    }
    const std::lock_guard lock(mutex);
    if (peer_access.insert({current_gpu(), gpu_at(peer)}).second) return cudaSuccess;
    return refuse(cudaErrorPeerAccessAlreadyEnabled, "peer access is enabled twice");
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
    const std::lock_guard lock(mutex);
    if (is_ordinal(peer) && peer_access.erase({current_gpu(), gpu_at(peer)}) == 1) return cudaSuccess;
    return refuse(cudaErrorPeerAccessNotEnabled, "peer access is not enabled");
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
    const std::lock_guard lock(mutex);
    *free = free_bytes(current_gpu());
    *total = static_cast<std::size_t>(setting("memory", current_gpu()));
    return sticky_error(current_gpu());
}

cudaError_t cudaMalloc(void** out, std::size_t size_bytes) {
    return allocate(out, size_bytes, current_gpu());
}

cudaError_t cudaHostAlloc(void** out, std::size_t size_bytes, unsigned /*flags*/) {
    return allocate(out, size_bytes, pinned_host);
}

cudaError_t cudaHostGetDevicePointer(void** out, void* host, unsigned flags) {
    if (owner_of(host, 1) != pinned_host || flags != 0)
        return refuse(cudaErrorInvalidValue, "this memory is not pinned");
    *out = host;
    return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
    return release(memory, false);
}

cudaError_t cudaFreeHost(void* memory) {
    return release(memory, true);
}

cudaError_t cudaGetLastError() {
    return sticky_error(current_gpu());
}

const char* cudaGetErrorName(cudaError_t error) {
    switch (error) {
        case cudaErrorInsufficientDriver: return "cudaErrorInsufficientDriver";
        case cudaErrorMemoryAllocation: return "cudaErrorMemoryAllocation";
        case cudaErrorECCUncorrectable: return "cudaErrorECCUncorrectable";
        case cudaErrorLaunchFailure: return "cudaErrorLaunchFailure";
        case cudaErrorIllegalAddress: return "cudaErrorIllegalAddress";
        case cudaErrorSystemNotReady: return "cudaErrorSystemNotReady";
        case cudaErrorNoDevice: return "cudaErrorNoDevice";
        default: return "cudaErrorUnknown";
    }
}

const char* cudaGetErrorString(cudaError_t /*error*/) {
    return "from the stand-in";
}
