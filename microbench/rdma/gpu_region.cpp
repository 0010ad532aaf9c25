#include <dlfcn.h>

#include <cerrno>
#include <type_traits>

#include "microbench/rdma/cuda_driver.hpp"
#include "microbench/rdma/region.hpp"
#include "microbench/worker/fault.hpp"
#include "platform/devices/pci.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench {
namespace {

namespace cuda = cuda_driver;

/// A dma-buf covers whole pages, and CUDA aligns an allocation of this size to it.
constexpr std::size_t gpu_page_bytes = std::size_t{2} << 20;
constexpr cuda::Status not_found = 500;

/// Never closed, since the driver's threads outlive its use.
void* driver() {
    static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
    return library;
}

template <typename... Arguments>
cuda::Status attempt(cuda::Function<Arguments...> function, std::type_identity_t<Arguments>... arguments) {
    const auto entry = reinterpret_cast<cuda::Status (*)(Arguments...)>(::dlsym(driver(), function.name));
    return entry != nullptr ? entry(arguments...) : not_found;
}

std::string name_of(cuda::Status status) {
    const char* name = nullptr;
    return attempt(cuda::error_name, status, &name) == 0 ? name : fmt::format("error {}", status);
}

/// A sick GPU is an `error` here: the GPU's own benchmarks lay that blame, on the right device.
template <typename... Arguments>
void call(cuda::Function<Arguments...> function, std::type_identity_t<Arguments>... arguments) {
    const cuda::Status status = attempt(function, arguments...);
    if (status == 0) return;
    const bool taken = status == cuda::out_of_memory || status == cuda::device_unavailable;
    const bool hidden = status == cuda::no_device || status == cuda::invalid_device;
    throw Fault(taken    ? Outcome::busy
                : hidden ? Outcome::unsupported
                         : Outcome::error,
                "{} failed on the card's GPU: {}", function.name, name_of(status));
}

/// A GPU's primary context, held.
class GpuContext {
public:
    explicit GpuContext(const std::string& address) {
        if (driver() == nullptr)
            throw Fault(Outcome::unsupported, "GPUDirect needs libcuda.so.1, which is absent");
        call(cuda::init, 0);
        call(cuda::device_at, &device, address.c_str());
        call(cuda::retain_context, &context, device);
    }
    GpuContext(const GpuContext&) = delete;
    GpuContext& operator=(const GpuContext&) = delete;

    ~GpuContext() {
        // Nothing is left to do about a failure here.
        if (memory != 0 && attempt(cuda::set_context, context) == 0) attempt(cuda::free_memory, memory);
        attempt(cuda::release_context, device);
    }

    cuda::Device device = 0;
    cuda::Context context = nullptr;
    cuda::Pointer memory = 0;  ///< Freed with the context.
};

class GpuRegion final : public Region {
public:
    GpuRegion(const Card& card, const Neighbours& neighbours, std::size_t half_bytes)
        : Region(half_bytes), gpu_(neighbours.gpu_address) {
        const std::size_t size_bytes =
            (2 * half_bytes + gpu_page_bytes - 1) / gpu_page_bytes * gpu_page_bytes;
        call(cuda::set_context, gpu_.context);
        call(cuda::allocate, &gpu_.memory, size_bytes);
        address_ = gpu_.memory;
        // So that a copy has reached the memory when it returns, as GPUDirect's manual asks.
        const unsigned yes = 1;
        call(cuda::set_pointer_attribute, &yes, cuda::pointer_sync_memops, gpu_.memory);

        const std::string no_dma_buf = pin_dma_buf(card, size_bytes);
        route_ = neighbours.gpu + (registration_ ? " through dma-buf" : " through peermem");
        if (registration_ || pin(card, size_bytes)) return;
        const int code = errno;
        if (code == ENOMEM && platform::memlock_limit_bytes()) fail_verbs("ibv_reg_mr", code);
        const std::string refusal = platform::last_system_error();
        std::error_code ignored;
        const bool loaded =
            std::filesystem::exists(platform::system_root() / "sys/module/nvidia_peermem", ignored);
        throw Fault(Outcome::unsupported, "no GPUDirect to {}. dma-buf: {}. peermem: {}", neighbours.gpu,
                    no_dma_buf,
                    loaded ? "ibv_reg_mr failed: " + refusal : "not loaded; `modprobe nvidia_peermem`");
    }

    ~GpuRegion() override { registration_.reset(); }

    void write_source(std::string_view bytes) override {
        call(cuda::set_context, gpu_.context);
        call(cuda::copy_in, source(), bytes.data(), bytes.size());
        call(cuda::synchronize);
    }

    [[nodiscard]] std::string read_sink(std::size_t size_bytes) const override {
        std::string bytes(size_bytes, '\0');
        call(cuda::set_context, gpu_.context);
        call(cuda::copy_out, bytes.data(), sink(), size_bytes);
        return bytes;
    }

private:
    /// Returns why not, if it fails.
    std::string pin_dma_buf(const Card& card, std::size_t size_bytes) {
        int supported = 0;
        if (attempt(cuda::device_attribute, &supported, cuda::attribute_dma_buf_supported, gpu_.device) !=
                0 ||
            supported == 0) {
            return "the driver lacks it; it needs NVIDIA's open kernel modules, 515 or later";
        }
        int fd = -1;
        if (const auto status =
                attempt(cuda::handle_for_range, &fd, gpu_.memory, size_bytes, cuda::handle_dma_buf_fd, 0)) {
            return fmt::format("{} failed: {}", cuda::handle_for_range.name, name_of(status));
        }
        const platform::FileDescriptor dma_buf(fd);  // the registration keeps a reference of its own
        registration_.reset(::ibv_reg_dmabuf_mr(card.domain.get(), 0, size_bytes, address_, fd, access));
        return registration_ ? "" : "the card's driver refused it: " + platform::last_system_error();
    }

    GpuContext gpu_;
};

}  // namespace

std::unique_ptr<Region> gpu_region(const Card& card, const Neighbours& neighbours, std::size_t half_bytes) {
    if (neighbours.gpu.empty()) throw Fault(Outcome::unsupported, "there is no NVIDIA GPU for GPUDirect");
    return std::make_unique<GpuRegion>(card, neighbours, half_bytes);
}

}  // namespace fleetvet::microbench
