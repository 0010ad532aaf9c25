#pragma once

// cuDNN's backend API. The library is opened at run time, so that a node without it still runs the rest.

#include <cudnn.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace fleetvet::microbench::cudnn {

struct Library {
    decltype(&cudnnGetVersion) version;
    decltype(&cudnnGetCudartVersion) cuda_version;
    decltype(&cudnnGetErrorString) status_name;
    decltype(&cudnnGetLastErrorString) last_error;
    decltype(&cudnnCreate) create;
    decltype(&cudnnDestroy) destroy;
    decltype(&cudnnSetStream) set_stream;
    decltype(&cudnnBackendCreateDescriptor) create_descriptor;
    decltype(&cudnnBackendDestroyDescriptor) destroy_descriptor;
    decltype(&cudnnBackendSetAttribute) set_attribute;
    decltype(&cudnnBackendGetAttribute) get_attribute;
    decltype(&cudnnBackendFinalize) finalize;
    decltype(&cudnnBackendExecute) execute;
};

/// Throws a `GpuFault` that is `unsupported` if cuDNN 9 does not load.
[[nodiscard]] const Library& library();

/// Why one of the CUDA toolkit's libraries, such as "nvrtc", does not load in the release that cuDNN was
/// built for. Empty if it does.
[[nodiscard]] std::string lack_of(const Library& cudnn, std::string_view name);

/// Throws `GpuFault`, naming `call`: `unsupported` if cuDNN says so, and otherwise `error`.
void check_status(cudnnStatus_t status, std::string_view call);

using Handle = std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)>;

/// On the calling thread's current device.
[[nodiscard]] Handle make_handle(cudaStream_t stream);

/// A backend descriptor: made, given attributes, finalized, and then only read. Copies share it.
class Descriptor {
public:
    explicit Descriptor(cudnnBackendDescriptorType_t type);

    [[nodiscard]] cudnnBackendDescriptorType_t type() const { return type_; }
    [[nodiscard]] cudnnBackendDescriptor_t get() const { return owned_->descriptor; }

    template <typename Value>
    Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Value>& values) {
        return set(name, type_of<Value>(), values.size(), static_cast<const void*>(values.data()));
    }
    template <typename Value>
    Descriptor& set(cudnnBackendAttributeName_t name, Value value) {
        return set(name, type_of<Value>(), 1, static_cast<const void*>(&value));
    }

    /// These keep the parts alive, since cuDNN does not say which of them it copies.
    Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts);
    Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& part) {
        return set(name, std::vector{part});
    }

    Descriptor& finalize();

    /// Up to `most` values of an attribute.
    template <typename Value>
    [[nodiscard]] std::vector<Value> values(cudnnBackendAttributeName_t name, std::size_t most = 1) const {
        std::vector<Value> found(most);
        found.resize(read(name, type_of<Value>(), most, found.data()));
        return found;
    }

    /// Up to `most` descriptors of that type, which an attribute holds.
    [[nodiscard]] std::vector<Descriptor> parts(cudnnBackendAttributeName_t name,
                                                cudnnBackendDescriptorType_t type,
                                                std::size_t most = 1) const;

private:
    struct Owner {
        explicit Owner(cudnnBackendDescriptorType_t type);
        Owner(const Owner&) = delete;
        Owner& operator=(const Owner&) = delete;
        ~Owner();

        cudnnBackendDescriptor_t descriptor = nullptr;
        std::vector<std::shared_ptr<Owner>> parts;
    };

    template <typename Value>
    static constexpr cudnnBackendAttributeType_t type_of() {
        if constexpr (std::is_same_v<Value, std::int64_t>)
            return CUDNN_TYPE_INT64;
        else if constexpr (std::is_same_v<Value, bool>)
            return CUDNN_TYPE_BOOLEAN;
        else if constexpr (std::is_same_v<Value, char>)
            return CUDNN_TYPE_CHAR;
        else if constexpr (std::is_same_v<Value, float>)
            return CUDNN_TYPE_FLOAT;
        else if constexpr (std::is_same_v<Value, void*>)
            return CUDNN_TYPE_VOID_PTR;
        else if constexpr (std::is_same_v<Value, cudnnHandle_t>)
            return CUDNN_TYPE_HANDLE;
        else if constexpr (std::is_same_v<Value, cudnnDataType_t>)
            return CUDNN_TYPE_DATA_TYPE;
        else if constexpr (std::is_same_v<Value, cudnnPointwiseMode_t>)
            return CUDNN_TYPE_POINTWISE_MODE;
        else if constexpr (std::is_same_v<Value, cudnnReduceTensorOp_t>)
            return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE;
        else if constexpr (std::is_same_v<Value, cudnnConvolutionMode_t>)
            return CUDNN_TYPE_CONVOLUTION_MODE;
        else if constexpr (std::is_same_v<Value, cudnnBackendHeurMode_t>)
            return CUDNN_TYPE_HEUR_MODE;
        else if constexpr (std::is_same_v<Value, cudnnBackendKnobType_t>)
            return CUDNN_TYPE_KNOB_TYPE;
        else {
            static_assert(std::is_same_v<Value, cudnnBackendNumericalNote_t>);
            return CUDNN_TYPE_NUMERICAL_NOTE;
        }
    }

    Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::size_t count,
                    const void* values);
    [[nodiscard]] std::size_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                   std::size_t most, void* values) const;

    cudnnBackendDescriptorType_t type_;
    std::shared_ptr<Owner> owned_;
};

}  // namespace fleetvet::microbench::cudnn
