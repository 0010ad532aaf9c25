#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "microbench/cudnn/library.hpp"

namespace fleetvet::microbench::cudnn {

using Sizes = std::vector<std::int64_t>;

/// The sizes of a tensor's four dimensions, and the distances between elements along them.
struct Layout {
    Sizes sizes;
    Sizes strides;

    /// With the last dimension contiguous.
    [[nodiscard]] static Layout packed(const Sizes& sizes);

    /// Batch, channels, height and width, stored as NHWC.
    [[nodiscard]] static Layout channels_last(const Sizes& sizes);

    /// The same memory, with the last two dimensions exchanged.
    [[nodiscard]] Layout transposed() const;
};

struct Tensor {
    std::int64_t id;
    Layout layout;
    Descriptor descriptor;
};

/// Where the tensors lie in the device's memory, by their ids.
using Addresses = std::map<std::int64_t, void*>;

/// Operations on tensors. Each takes its output, and returns it.
class Graph {
public:
    /// A tensor in the device's memory. `id` is from 1 to 99.
    [[nodiscard]] static Tensor stored(std::int64_t id, cudnnDataType_t type, const Layout& layout);

    /// One that exists only within the fused kernel.
    [[nodiscard]] Tensor between(const Layout& layout, cudnnDataType_t type = CUDNN_DATA_FLOAT);
    [[nodiscard]] Tensor constant(float value);

    Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& output);
    Tensor reduce(cudnnReduceTensorOp_t how, const Tensor& input, const Tensor& output);
    Tensor reshape(const Tensor& input, const Tensor& output);
    Tensor pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& inputs, const Tensor& output,
                     cudnnDataType_t arithmetic = CUDNN_DATA_FLOAT);

    /// Into an FP32 tensor like the first input.
    [[nodiscard]] Tensor pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& inputs);

    /// Each element's place along `axis`.
    [[nodiscard]] Tensor index(const Tensor& input, std::int64_t axis);

    /// Finalizes an operation, and adds it.
    void add(Descriptor operation) { operations_.push_back(operation.finalize()); }

    [[nodiscard]] const std::vector<Descriptor>& operations() const { return operations_; }
    [[nodiscard]] const std::map<std::int64_t, float>& constants() const { return constants_; }

private:
    Tensor add_pointwise(Descriptor function, const std::vector<Tensor>& inputs, const Tensor& output);

    std::int64_t next_id_ = 100;
    std::vector<Descriptor> operations_;
    std::map<std::int64_t, float> constants_;
};

/// Tells an operation graph, a query of the heuristics or a plan which GPU it is for.
using Target = std::function<void(Descriptor&)>;
[[nodiscard]] Target target_of(cudnnHandle_t handle);

enum class Determinism { required, optional };

/// A graph with the engine that runs it: cuDNN's first choice among those that compute directly and sum in
/// FP32. Timing several would let equal GPUs end up with different kernels.
class Plan {
public:
    /// Throws a `GpuFault` that is `unsupported` if there is no such engine.
    Plan(const Graph& graph, const Target& target, Determinism determinism);

    [[nodiscard]] std::size_t workspace_bytes() const;

    /// Whether cuDNN promises the same bits from every launch.
    [[nodiscard]] bool is_deterministic() const { return deterministic_; }

    /// The engine and its settings, which decide the order of the sums: "engine=56 2:8 13:1".
    [[nodiscard]] const std::string& engine() const { return engine_; }

    /// What `queue` takes. It points into this plan.
    [[nodiscard]] Descriptor arguments(Addresses addresses, void* workspace);
    void queue(cudnnHandle_t handle, const Descriptor& arguments) const;

private:
    [[nodiscard]] bool adopt(const Descriptor& configuration, const Target& target, Determinism determinism);

    std::map<std::int64_t, float> constants_;
    Descriptor plan_{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
    bool deterministic_ = false;
    std::string engine_;
};

}  // namespace fleetvet::microbench::cudnn
