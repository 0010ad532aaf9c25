#include "microbench/cudnn/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "microbench/gpu/runtime/fault.hpp"

namespace fleetvet::microbench::cudnn {
namespace {

/// It is never closed, since it has exit handlers and libraries of its own.
Library open_library() {
    void* const opened = ::dlopen("libcudnn.so.9", RTLD_NOW);
    if (opened == nullptr)
        throw GpuFault(Outcome::unsupported,
                       "cuDNN 9 does not load ({}); install it, or add it to LD_LIBRARY_PATH", ::dlerror());
    const auto find = [&](const char* name) {
        void* const symbol = ::dlsym(opened, name);
        if (symbol == nullptr) throw GpuFault(Outcome::unsupported, "libcudnn.so.9 lacks {}", name);
        return symbol;
    };
#define FLEETVET_FIND(function) reinterpret_cast<decltype(&(function))>(find(#function))
    const Library cudnn{FLEETVET_FIND(cudnnGetVersion),
                        FLEETVET_FIND(cudnnGetCudartVersion),
                        FLEETVET_FIND(cudnnGetErrorString),
                        FLEETVET_FIND(cudnnGetLastErrorString),
                        FLEETVET_FIND(cudnnCreate),
                        FLEETVET_FIND(cudnnDestroy),
                        FLEETVET_FIND(cudnnSetStream),
                        FLEETVET_FIND(cudnnBackendCreateDescriptor),
                        FLEETVET_FIND(cudnnBackendDestroyDescriptor),
                        FLEETVET_FIND(cudnnBackendSetAttribute),
                        FLEETVET_FIND(cudnnBackendGetAttribute),
                        FLEETVET_FIND(cudnnBackendFinalize),
                        FLEETVET_FIND(cudnnBackendExecute)};
#undef FLEETVET_FIND
    // Without this, cuDNN would abort the process.
    if (const std::string lack = lack_of(cudnn, "cublasLt"); !lack.empty())
        throw GpuFault(Outcome::unsupported, "{}", lack);
    return cudnn;
}

}  // namespace

const Library& library() {
    static const Library opened = open_library();
    return opened;
}

std::string lack_of(const Library& cudnn, std::string_view name) {
    const std::size_t major = cudnn.cuda_version() / 1000;
    if (::dlopen(fmt::format("lib{}.so.{}", name, major).c_str(), RTLD_LAZY) != nullptr) return "";
    return fmt::format("this cuDNN needs lib{} of CUDA {}, which does not load ({})", name, major,
                       ::dlerror());
}

void check_status(cudnnStatus_t status, std::string_view call) {
    if (status == CUDNN_STATUS_SUCCESS) return;
    std::array<char, 300> reason{};
    library().last_error(reason.data(), reason.size() - 1);
    const int category = CUDNN_STATUS_CATEGORY(status);
    if (category == CUDNN_STATUS_EXECUTION_FAILED)
        check(cudaDeviceSynchronize(), call);  // tells the cause, if the GPU has failed
    throw GpuFault(category == CUDNN_STATUS_NOT_SUPPORTED ? Outcome::unsupported : Outcome::error,
                   "{} gave {}{}{}", call, library().status_name(status), reason.front() == '\0' ? "" : ": ",
                   reason.data());
}

Handle make_handle(cudaStream_t stream) {
    cudnnHandle_t made = nullptr;
    check_status(library().create(&made), "cudnnCreate");
    Handle handle(made, library().destroy);
    check_status(library().set_stream(made, stream), "cudnnSetStream");
    return handle;
}

Descriptor::Owner::Owner(cudnnBackendDescriptorType_t type) {
    check_status(library().create_descriptor(type, &descriptor), "cudnnBackendCreateDescriptor");
}

Descriptor::Owner::~Owner() {
    static_cast<void>(library().destroy_descriptor(descriptor));
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type)
    : type_(type), owned_(std::make_shared<Owner>(type)) {}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            std::size_t count, const void* values) {
    check_status(library().set_attribute(get(), name, type, static_cast<std::int64_t>(count), values),
                 fmt::format("cudnnBackendSetAttribute of attribute {}", static_cast<int>(name)));
    return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts) {
    std::vector<cudnnBackendDescriptor_t> descriptors;
    for (const Descriptor& part : parts) {
        descriptors.push_back(part.get());
        owned_->parts.push_back(part.owned_);
    }
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, descriptors.size(),
               static_cast<const void*>(descriptors.data()));
}

Descriptor& Descriptor::finalize() {
    check_status(library().finalize(get()),
                 fmt::format("cudnnBackendFinalize of type {}", static_cast<int>(type_)));
    return *this;
}

std::size_t Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                             std::size_t most, void* values) const {
    std::int64_t count = 0;
    check_status(library().get_attribute(get(), name, type, static_cast<std::int64_t>(most), &count, values),
                 fmt::format("cudnnBackendGetAttribute of attribute {}", static_cast<int>(name)));
    return std::min(most, static_cast<std::size_t>(count));
}

std::vector<Descriptor> Descriptor::parts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                          std::size_t most) const {
    std::vector<Descriptor> found;
    std::vector<cudnnBackendDescriptor_t> descriptors;
    while (found.size() < most) {
        Descriptor& part = found.emplace_back(type);
        part.owned_->parts.push_back(owned_);
        descriptors.push_back(part.get());
    }
    const std::size_t count =
        read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(descriptors.data()));
    found.erase(found.begin() + static_cast<std::ptrdiff_t>(count), found.end());
    return found;
}

}  // namespace fleetvet::microbench::cudnn
