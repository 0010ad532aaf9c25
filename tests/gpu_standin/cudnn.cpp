// Stands in for libcudnn's backend API. tests/microbench/gpu/cudnn_test.cpp holds it against the real one.

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>

#include "tests/gpu_standin/cudnn_graph.hpp"
#include "tests/gpu_standin/runtime.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

using namespace fleetvet;
using namespace fleetvet::standin;

struct cudnnContext {
    int gpu;
    cudaStream_t stream = nullptr;
};

namespace {

// By number, since headers before cuDNN 9.8 lack them.
constexpr int device_descriptor = 38;
constexpr int device_as_json = 2702;
constexpr int device_of_heuristics = 204;
constexpr int device_of_plan = 407;

constexpr std::int64_t engine_workspace_bytes = 512;

struct AttributeRule {
    int owner;
    cudnnBackendAttributeType_t type;
    std::vector<int> required;
    std::vector<int> optional;
};

const std::vector<AttributeRule>& attribute_rules() {
    constexpr auto part = CUDNN_TYPE_BACKEND_DESCRIPTOR;
    static const std::vector<AttributeRule> rules{
        {CUDNN_BACKEND_TENSOR_DESCRIPTOR,
         CUDNN_TYPE_INT64,
         {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES,
          CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT}},
        {CUDNN_BACKEND_TENSOR_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, {CUDNN_ATTR_TENSOR_DATA_TYPE}},
        {CUDNN_BACKEND_TENSOR_DESCRIPTOR,
         CUDNN_TYPE_BOOLEAN,
         {},
         {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_ATTR_TENSOR_IS_BY_VALUE}},
        {CUDNN_BACKEND_POINTWISE_DESCRIPTOR, CUDNN_TYPE_POINTWISE_MODE, {CUDNN_ATTR_POINTWISE_MODE}},
        {CUDNN_BACKEND_POINTWISE_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, {CUDNN_ATTR_POINTWISE_MATH_PREC}},
        {CUDNN_BACKEND_POINTWISE_DESCRIPTOR, CUDNN_TYPE_INT64, {}, {CUDNN_ATTR_POINTWISE_AXIS}},
        {CUDNN_BACKEND_MATMUL_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, {CUDNN_ATTR_MATMUL_COMP_TYPE}},
        {CUDNN_BACKEND_REDUCTION_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, {CUDNN_ATTR_REDUCTION_COMP_TYPE}},
        {CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
         CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
         {CUDNN_ATTR_REDUCTION_OPERATOR}},
        {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, CUDNN_TYPE_DATA_TYPE, {CUDNN_ATTR_CONVOLUTION_COMP_TYPE}},
        {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
         CUDNN_TYPE_CONVOLUTION_MODE,
         {CUDNN_ATTR_CONVOLUTION_CONV_MODE}},
        {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
         CUDNN_TYPE_INT64,
         {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS,
          CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_ATTR_CONVOLUTION_DILATIONS,
          CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES}},
        {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
         part,
         {CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
          CUDNN_ATTR_OPERATION_POINTWISE_YDESC},
         {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_TDESC}},
        {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
         CUDNN_TYPE_FLOAT,
         {},
         {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2}},
        {CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
         part,
         {CUDNN_ATTR_OPERATION_MATMUL_DESC, CUDNN_ATTR_OPERATION_MATMUL_ADESC,
          CUDNN_ATTR_OPERATION_MATMUL_BDESC, CUDNN_ATTR_OPERATION_MATMUL_CDESC}},
        {CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
         part,
         {CUDNN_ATTR_OPERATION_REDUCTION_DESC, CUDNN_ATTR_OPERATION_REDUCTION_XDESC,
          CUDNN_ATTR_OPERATION_REDUCTION_YDESC}},
        {CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
         part,
         {CUDNN_ATTR_OPERATION_RESHAPE_XDESC, CUDNN_ATTR_OPERATION_RESHAPE_YDESC}},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
         part,
         {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
         CUDNN_TYPE_FLOAT,
         {},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA}},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
         part,
         {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY}},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
         CUDNN_TYPE_FLOAT,
         {},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA}},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
         part,
         {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY}},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
         CUDNN_TYPE_FLOAT,
         {},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}},
        {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, part, {CUDNN_ATTR_OPERATIONGRAPH_OPS}},
        {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_TYPE_HANDLE, {}, {CUDNN_ATTR_OPERATIONGRAPH_HANDLE}},
        {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
         part,
         {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH},
         {device_of_heuristics}},
        {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_TYPE_HEUR_MODE, {CUDNN_ATTR_ENGINEHEUR_MODE}},
        {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
         part,
         {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG},
         {device_of_plan}},
        {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_HANDLE, {}, {CUDNN_ATTR_EXECUTION_PLAN_HANDLE}},
        {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, CUDNN_TYPE_INT64, {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS}},
        {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
         CUDNN_TYPE_VOID_PTR,
         {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_ATTR_VARIANT_PACK_WORKSPACE}},
        {device_descriptor, CUDNN_TYPE_CHAR, {device_as_json}},
    };
    return rules;
}

std::size_t value_bytes(cudnnBackendAttributeType_t type) {
    if (type == CUDNN_TYPE_BOOLEAN || type == CUDNN_TYPE_CHAR) return 1;
    return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ? 8 : 4;
}

template <typename Value>
void keep(Described& descriptor, int attribute, const std::vector<Value>& values) {
    const auto* const first = reinterpret_cast<const char*>(values.data());
    descriptor.bytes[attribute].assign(first, first + values.size() * sizeof(Value));
}

std::vector<std::int64_t> sizes_of(const Described* tensor) {
    return tensor->values(CUDNN_ATTR_TENSOR_DIMENSIONS);
}

bool sizes_fit(const Described& operation) {
    if (operation.type != CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR && !is_convolution(operation))
        return true;
    const Ports ports = ports_of(operation);
    const auto a = sizes_of(ports.tensors[0]);
    const auto b = sizes_of(ports.tensors[1]);
    const auto c = sizes_of(ports.tensors[2]);
    if (!is_convolution(operation)) return a[3] == b[2] && a[2] == c[2] && b[3] == c[3];
    const auto side = [&](std::size_t axis) {
        const auto at = [&](int attribute) { return ports.settings->values(attribute).at(axis); };
        return (a[axis + 2] + at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS) +
                at(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS) - b[axis + 2]) /
                   at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) +
               1;
    };
    return a[1] == b[1] && c == std::vector{a[0], b[0], side(0), side(1)};
}

/// A letter for each operation.
std::string spelling_of(const std::vector<Described>& operations) {
    const std::map<int, char> letters{{CUDNN_POINTWISE_ADD, '+'},           {CUDNN_POINTWISE_SUB, '-'},
                                      {CUDNN_POINTWISE_MUL, '*'},           {CUDNN_POINTWISE_DIV, '/'},
                                      {CUDNN_POINTWISE_EXP, 'e'},           {CUDNN_POINTWISE_LOG, 'l'},
                                      {CUDNN_POINTWISE_GEN_INDEX, 'i'},     {CUDNN_POINTWISE_CMP_GE, '>'},
                                      {CUDNN_POINTWISE_BINARY_SELECT, '?'}, {CUDNN_POINTWISE_IDENTITY, '='}};
    std::string spelling;
    for (const Described& operation : operations) {
        if (operation.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) {
            const auto letter =
                letters.find(ports_of(operation).settings->value<int>(CUDNN_ATTR_POINTWISE_MODE));
            spelling += letter == letters.end() ? '.' : letter->second;
        }
        if (operation.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) spelling += 'M';
        if (operation.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) spelling += 'R';
        if (operation.type == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR) spelling += 'T';
        if (is_convolution(operation)) spelling += 'C';
    }
    return spelling;
}

/// It knows single convolutions, and flash attention with and without a causal mask.
bool has_engine(const std::vector<Described>& operations, int capability) {
    const std::set<std::string> attention{"M*R-eRl+/M", "M*ii>?R-eRl+/M",
                                          "*R*M*-eTMM-**TMTM=", "*R*M*-ii>?eTMM-**TMTM="};
    const std::string spelling = spelling_of(operations);
    const Described& first = *ports_of(operations.front()).tensors.front();
    if (spelling == "C")
        return capability >= (first.value<int>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_BFLOAT16 ? 80 : 70);
    const std::int64_t head_size = sizes_of(&first)[3];
    return attention.contains(spelling) && capability >= 80 && head_size % 8 == 0 &&
           first.values(CUDNN_ATTR_TENSOR_STRIDES)[3] == 1;
}

std::optional<int> capability_for(const Described& heuristics) {
    if (heuristics.has(device_of_heuristics)) {
        const std::vector<char>& json = heuristics.part(device_of_heuristics).bytes.at(device_as_json);
        const std::string text(json.begin(), json.end());
        return std::stoi(text.substr(text.find(':', text.find("deviceVer")) + 1)) / 10;
    }
    const Described& graph = heuristics.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    if (!graph.has(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)) return std::nullopt;
    return static_cast<int>(setting(
        "capability", static_cast<cudnnHandle_t>(graph.value<void*>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE))->gpu));
}

/// For a convolution, the best two are engines whose results would not pass the checks.
cudnnStatus_t suggest_engines(Described& heuristics) {
    const std::optional<int> capability = capability_for(heuristics);
    if (!capability) return refuse(CUDNN_STATUS_BAD_PARAM, "nothing tells the heuristics which device");
    const Described& graph = heuristics.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    const std::vector<Described>& operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    std::vector<Described>& results = heuristics.parts[CUDNN_ATTR_ENGINEHEUR_RESULTS];
    if (!has_engine(operations, *capability)) return CUDNN_STATUS_SUCCESS;
    for (const auto note : {CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                            CUDNN_NUMERICAL_NOTE_TENSOR_CORE}) {
        if (!is_convolution(operations.front()) && note != CUDNN_NUMERICAL_NOTE_TENSOR_CORE) continue;
        Described engine{
            CUDNN_BACKEND_ENGINE_DESCRIPTOR, true, {}, {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph}}}};
        keep(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, std::vector{note});
        keep(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, std::vector{std::int64_t{std::ssize(results)}});
        Described knob{CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, true};
        keep(knob, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, std::vector{CUDNN_KNOB_TYPE_TILE_SIZE});
        keep(knob, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE,
             std::vector{static_cast<std::int64_t>(setting("cudnn_tile", current_gpu()))});
        results.push_back(
            {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
             true,
             {},
             {{CUDNN_ATTR_ENGINECFG_ENGINE, {engine}}, {CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, {knob}}}});
    }
    return CUDNN_STATUS_SUCCESS;
}

Described& described(cudnnBackendDescriptor_t descriptor) {
    return *static_cast<Described*>(descriptor);
}

bool are_tensors_reachable(const std::vector<Described>& operations,
                           const std::map<std::int64_t, void*>& addresses, int gpu) {
    for (const Described& operation : operations) {
        for (const Described* tensor : ports_of(operation).tensors) {
            const auto address = addresses.find(tensor->value(CUDNN_ATTR_TENSOR_UNIQUE_ID));
            if (tensor->is_true(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) continue;
            if (address == addresses.end()) return refuse(false, "a tensor has no address");
            if (tensor->is_true(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
                if (owner_of(address->second, 1).value_or(pinned_host) != pinned_host)
                    return refuse(false, "a value is on the device");
            } else if (!is_reachable(
                           gpu, address->second, extent_bytes(*tensor),
                           static_cast<std::size_t>(tensor->value(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)))) {
                return false;
            }
        }
    }
    return true;
}

/// The backward pass of attention ends by rounding sums that it made with atomic additions.
const Described* accumulator_of(const std::vector<Described>& operations) {
    return spelling_of(operations).ends_with('=') ? ports_of(operations.back()).tensors.front() : nullptr;
}

/// Spoils the last element of the graph's last result.
void apply_cudnn_faults(const std::vector<Described>& operations,
                        const std::map<std::int64_t, void*>& addresses, int gpu, bool is_sound) {
    thread_local long launches = 0;
    const Ports ports = ports_of(operations.back());
    const Described& result = *ports.tensors[ports.written];
    std::uint16_t& last = static_cast<std::uint16_t*>(
        addresses.at(result.value(CUDNN_ATTR_TENSOR_UNIQUE_ID)))[extent_bytes(result) / 2 - 1];
    const double flip_at = setting("cudnn_flip_at", gpu);
    if (static_cast<double>(++launches) == flip_at || flip_at < 0)
        last ^= static_cast<std::uint16_t>(1 << static_cast<int>(setting("cudnn_flip_bit", gpu)));
    if (accumulator_of(operations) != nullptr && launches % 2 == 0)
        last ^= 1;  // as another order of additions may
    if (!is_sound) last = 0xffff;
}

}  // namespace

std::size_t cudnnGetVersion() {
    return static_cast<std::size_t>(setting("cudnn_version"));
}

std::size_t cudnnGetCudartVersion() {
    return is_set("cudnn_cudart") ? static_cast<std::size_t>(setting("cudnn_cudart")) : CUDART_VERSION;
}

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) {
    return "an error from the stand-in";
}

void cudnnGetLastErrorString(char* message, std::size_t /*size*/) {
    *message = '\0';
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
    *handle = opened(new cudnnContext{current_gpu()});
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    close_handle(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
    *descriptor = opened(new Described{type});
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    close_handle(&described(descriptor));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, std::int64_t count,
                                       const void* values) {
    Described& own = described(descriptor);
    if (own.finalized) return refuse(CUDNN_STATUS_BAD_PARAM, "a finalized descriptor is changed");
    if (std::ranges::none_of(attribute_rules(), [&](const AttributeRule& rule) {
            return rule.owner == own.type && rule.type == type &&
                   std::ranges::count(rule.required, name) + std::ranges::count(rule.optional, name) > 0;
        })) {
        return refuse(CUDNN_STATUS_BAD_PARAM, "an attribute is unknown or has the wrong type");
    }
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        const auto* const first = static_cast<const char*>(values);
        own.bytes[name].assign(first, first + static_cast<std::size_t>(count) * value_bytes(type));
        return CUDNN_STATUS_SUCCESS;
    }
    own.parts[name].clear();
    for (std::int64_t i = 0; i < count; ++i) {
        const Described& part = described(static_cast<const cudnnBackendDescriptor_t*>(values)[i]);
        if (!part.finalized) return refuse(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "a part is not finalized");
        own.parts[name].push_back(part);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
    Described& own = described(descriptor);
    for (const AttributeRule& rule : attribute_rules()) {
        if (rule.owner == own.type &&
            !std::ranges::all_of(rule.required, [&](int name) { return own.has(name); }))
            return refuse(CUDNN_STATUS_BAD_PARAM, "an attribute is missing");
    }
    if (!sizes_fit(own)) return refuse(CUDNN_STATUS_BAD_PARAM, "the tensors' sizes do not fit together");
    own.finalized = true;
    if (own.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        keep(own, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, std::vector{engine_workspace_bytes});
    return own.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ? suggest_engines(own) : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, std::int64_t most,
                                       std::int64_t* count, void* values) {
    const Described& own = described(descriptor);
    if (!own.finalized || !own.has(name) ||
        own.parts.contains(name) != (type == CUDNN_TYPE_BACKEND_DESCRIPTOR))
        return refuse(CUDNN_STATUS_BAD_PARAM, "an attribute cannot be read");
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        const std::vector<char>& bytes = own.bytes.at(name);
        *count = std::min(most, static_cast<std::int64_t>(bytes.size() / value_bytes(type)));
        std::memcpy(values, bytes.data(), static_cast<std::size_t>(*count) * value_bytes(type));
        return CUDNN_STATUS_SUCCESS;
    }
    *count = 0;
    for (const Described& part : own.parts.at(name)) {
        if (*count == most) break;
        Described& target = described(static_cast<cudnnBackendDescriptor_t*>(values)[(*count)++]);
        if (target.type != part.type)
            return refuse(CUDNN_STATUS_BAD_PARAM, "a part is read into another type");
        target = part;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t execution_plan,
                                  cudnnBackendDescriptor_t variant_pack) {
    const int gpu = handle->gpu;
    Described& plan = described(execution_plan);
    const Described& arguments = described(variant_pack);
    if (gpu != current_gpu() || handle->stream == nullptr || !plan.finalized || !arguments.finalized)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the handle or a descriptor is not ready for this device");
    if (accept_work(handle->stream) != cudaSuccess) return CUDNN_STATUS_EXECUTION_FAILED;
    const Described& engine =
        plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).part(CUDNN_ATTR_ENGINECFG_ENGINE);
    const auto& operations =
        engine.part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH).parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    std::map<std::int64_t, void*> addresses;
    const auto pointers = arguments.values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (const std::int64_t id : arguments.values(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)) {
        if (!addresses.emplace(id, pointers.at(addresses.size())).second)
            return refuse(CUDNN_STATUS_BAD_PARAM, "an id is given twice");
    }
    if (!are_tensors_reachable(operations, addresses, gpu) ||
        !is_reachable(gpu, arguments.value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE), engine_workspace_bytes,
                      16))
        return CUDNN_STATUS_BAD_PARAM;
    constexpr int has_run = -1;
    if (plan.bytes.try_emplace(has_run).second && is_behind_gate())
        return refuse(CUDNN_STATUS_EXECUTION_FAILED,
                      "loading an engine's kernel waits for the gate before it");

    bool is_sound = engine.value<int>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) == CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    if (const Described* sums = accumulator_of(operations); sums != nullptr && cudnnGetVersion() < 90600)
        is_sound = *static_cast<const float*>(addresses.at(sums->value(CUDNN_ATTR_TENSOR_UNIQUE_ID))) ==
                   0;  // it adds to what is there
    const double arithmetic = run_graph(operations, addresses);
    apply_cudnn_faults(operations, addresses, gpu, is_sound);
    advance(handle->stream, arithmetic / (rate("gemm", gpu) * setting("gemm_speed", gpu)));
    return CUDNN_STATUS_SUCCESS;
}
