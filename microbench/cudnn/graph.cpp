#include "microbench/cudnn/graph.hpp"

#include <algorithm>
#include <array>

#include "microbench/gpu/runtime/fault.hpp"

namespace fleetvet::microbench::cudnn {
namespace {

/// What the tensor cores' kernels ask of an address.
constexpr std::int64_t alignment_bytes = 16;

/// The heuristics list the best first, and one that is far down would measure little of use.
constexpr std::size_t max_engines_tried = 32;

/// Engines with these notes round in ways that the reference's bounds do not allow for.
constexpr std::array inexact_notes{CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
                                   CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                                   CUDNN_NUMERICAL_NOTE_FFT,
                                   CUDNN_NUMERICAL_NOTE_WINOGRAD,
                                   CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4,
                                   CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6,
                                   CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13};

enum class Place { device, kernel, host };

Tensor make_tensor(std::int64_t id, cudnnDataType_t type, const Layout& layout, Place place) {
    Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT,
             place == Place::host ? std::int64_t{alignof(float)} : alignment_bytes)
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, place == Place::kernel)
        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, place == Place::host)
        .finalize();
    return {id, layout, tensor};
}

Descriptor pointwise_function(cudnnPointwiseMode_t mode, cudnnDataType_t arithmetic) {
    return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, arithmetic);
}

std::map<int, std::int64_t> knobs_of(const Descriptor& configuration) {
    std::map<int, std::int64_t> knobs;
    for (const Descriptor& knob :
         configuration.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                             CUDNN_KNOB_TYPE_COUNTS)) {
        knobs[knob.values<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE).at(0)] =
            knob.values<std::int64_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE).at(0);
    }
    return knobs;
}

}  // namespace

Layout Layout::packed(const Sizes& sizes) {
    return {sizes, {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3], 1}};
}

Layout Layout::channels_last(const Sizes& sizes) {
    return {sizes, {sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]}};
}

Layout Layout::transposed() const {
    return {{sizes[0], sizes[1], sizes[3], sizes[2]}, {strides[0], strides[1], strides[3], strides[2]}};
}

Tensor Graph::stored(std::int64_t id, cudnnDataType_t type, const Layout& layout) {
    return make_tensor(id, type, layout, Place::device);
}

Tensor Graph::between(const Layout& layout, cudnnDataType_t type) {
    return make_tensor(next_id_++, type, layout, Place::kernel);
}

Tensor Graph::constant(float value) {
    constants_[next_id_] = value;
    return make_tensor(next_id_++, CUDNN_DATA_FLOAT, Layout::packed({1, 1, 1, 1}), Place::host);
}

Tensor Graph::matmul(const Tensor& a, const Tensor& b, const Tensor& output) {
    Descriptor product(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    product.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT).finalize();
    add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
            .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
            .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, output.descriptor)
            .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, product));
    return output;
}

Tensor Graph::reduce(cudnnReduceTensorOp_t how, const Tensor& input, const Tensor& output) {
    Descriptor reduction(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    reduction.set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_REDUCTION_OPERATOR, how)
        .finalize();
    add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, input.descriptor)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, output.descriptor));
    return output;
}

Tensor Graph::reshape(const Tensor& input, const Tensor& output) {
    add(Descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, input.descriptor)
            .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, output.descriptor));
    return output;
}

Tensor Graph::pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& inputs, const Tensor& output,
                        cudnnDataType_t arithmetic) {
    return add_pointwise(pointwise_function(mode, arithmetic), inputs, output);
}

Tensor Graph::pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& inputs) {
    return pointwise(mode, inputs, between(inputs.front().layout));
}

Tensor Graph::index(const Tensor& input, std::int64_t axis) {
    return add_pointwise(
        pointwise_function(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_FLOAT).set(CUDNN_ATTR_POINTWISE_AXIS, axis),
        {input}, between(input.layout, CUDNN_DATA_INT32));
}

Tensor Graph::add_pointwise(Descriptor function, const std::vector<Tensor>& inputs, const Tensor& output) {
    constexpr std::array ports{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize());
    for (std::size_t i = 0; i < inputs.size(); ++i) operation.set(ports.at(i), inputs[i].descriptor);
    add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output.descriptor)
            .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0F)
            .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1.0F));
    return output;
}

Target target_of(cudnnHandle_t handle) {
    return [handle](Descriptor& descriptor) {
// Later releases prefer a description of the device, which the earlier ones do not take.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        if (descriptor.type() == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
            descriptor.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle);
        if (descriptor.type() == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
            descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle);
#pragma GCC diagnostic pop
    };
}

Plan::Plan(const Graph& graph, const Target& target, Determinism determinism)
    : constants_(graph.constants()) {
    Descriptor operations(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    target(operations.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph.operations()));
    operations.finalize();
    std::string refusal = "none of its suggestions will do";
    const auto succeeds = [&](const std::function<bool()>& attempt) {
        try {
            return attempt();
        } catch (const GpuFault& fault) {
            if (fault.outcome() != Outcome::unsupported) throw;
            refusal = fault.what();
            return false;
        }
    };
    const auto adopt_from = [&](cudnnBackendHeurMode_t mode) {
        Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
        target(heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations)
                   .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode));
        return std::ranges::any_of(
            heuristics.finalize().parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                        max_engines_tried),
            [&](const Descriptor& each) {
                return succeeds([&] { return adopt(each, target, determinism); });
            });
    };
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
        if (succeeds([&] { return adopt_from(mode); })) return;
    }
    // Attention's engines compile their kernels, and without the compiler they only decline.
    const std::string lack = lack_of(library(), "nvrtc");
    throw GpuFault(Outcome::unsupported, "cuDNN has no engine for it on this GPU; {}",
                   lack.empty() ? refusal : lack);
}

bool Plan::adopt(const Descriptor& configuration, const Target& target, Determinism determinism) {
    const Descriptor engine =
        configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
    const auto notes = engine.values<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                  CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    deterministic_ = std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) == 0;
    if (std::ranges::find_first_of(notes, inexact_notes) != notes.end()) return false;
    if (!deterministic_ && determinism == Determinism::required) return false;
    engine_ = fmt::format("engine={}", engine.values<std::int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX).at(0));
    for (const auto& [type, value] : knobs_of(configuration)) engine_ += fmt::format(" {}:{}", type, value);
    plan_ = Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    target(plan_.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration));
    plan_.finalize();
    return true;
}

std::size_t Plan::workspace_bytes() const {
    return static_cast<std::size_t>(
        plan_.values<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE).at(0));
}

Descriptor Plan::arguments(Addresses addresses, void* workspace) {
    for (auto& [id, value] : constants_) addresses[id] = &value;
    std::vector<std::int64_t> ids;
    std::vector<void*> pointers;
    for (const auto& [id, address] : addresses) {
        ids.push_back(id);
        pointers.push_back(address);
    }
    return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers)
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
        .finalize();
}

void Plan::queue(cudnnHandle_t handle, const Descriptor& arguments) const {
    check_status(library().execute(handle, plan_.get(), arguments.get()), "cudnnBackendExecute");
}

}  // namespace fleetvet::microbench::cudnn
