// Runs a cuDNN graph one operation at a time, by its tensors' sizes and strides. It shares no arithmetic with
// the product's reference.

#include "tests/gpu_standin/cudnn_graph.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "microbench/gpu/runtime/elements.hpp"

namespace fleetvet::standin {
namespace {

using microbench::Element;
using Place = std::array<std::int64_t, 4>;

Element element_of(const Described& tensor) {
    switch (tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)) {
        case CUDNN_DATA_BFLOAT16: return Element::bf16;
        case CUDNN_DATA_HALF: return Element::f16;
        default: return Element::f32;
    }
}

float rounded(float value, Element element) {
    double stored = 0;  // room for any format
    store_element(&stored, element, 0, value);
    return static_cast<float>(load_element(&stored, element, 0));
}

/// A tensor's values, where its strides put them.
struct Values {
    explicit Values(const Described& tensor)
        : element(element_of(tensor)), data(extent_bytes(tensor) / size_bytes_of(element)) {
        std::ranges::copy(tensor.values(CUDNN_ATTR_TENSOR_DIMENSIONS), sizes.begin());
        std::ranges::copy(tensor.values(CUDNN_ATTR_TENSOR_STRIDES), strides.begin());
    }

    /// A dimension of size 1 is broadcast.
    float& operator[](const Place& place) {
        std::int64_t offset = 0;
        for (std::size_t i = 0; i < place.size(); ++i) offset += sizes[i] == 1 ? 0 : place[i] * strides[i];
        return data[static_cast<std::size_t>(offset)];
    }

    void for_each(const auto& visit) const {
        for (Place at{}; at[0] < sizes[0]; ++at[0])
            for (at[1] = 0; at[1] < sizes[1]; ++at[1])
                for (at[2] = 0; at[2] < sizes[2]; ++at[2])
                    for (at[3] = 0; at[3] < sizes[3]; ++at[3]) visit(at);
    }

    Element element;
    std::vector<float> data;
    Place sizes{};
    Place strides{};
};

float apply_pointwise(cudnnPointwiseMode_t mode, const std::array<float, 3>& in) {
    switch (mode) {
        case CUDNN_POINTWISE_ADD: return in[0] + in[1];
        case CUDNN_POINTWISE_SUB: return in[0] - in[1];
        case CUDNN_POINTWISE_MUL: return in[0] * in[1];
        case CUDNN_POINTWISE_DIV: return in[0] / in[1];
        case CUDNN_POINTWISE_EXP: return std::exp(in[0]);
        case CUDNN_POINTWISE_LOG: return std::log(in[0]);
        case CUDNN_POINTWISE_CMP_GE: return in[0] >= in[1] ? 1 : 0;
        case CUDNN_POINTWISE_BINARY_SELECT: return in[2] != 0 ? in[0] : in[1];
        default: return in[0];
    }
}

void run_pointwise(const Described& settings, const std::vector<Values*>& tensors) {
    const auto mode = settings.value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    const bool indexes = mode == CUDNN_POINTWISE_GEN_INDEX;
    const auto axis = static_cast<std::size_t>(indexes ? settings.value(CUDNN_ATTR_POINTWISE_AXIS) : 0);
    tensors.back()->for_each([&](const Place& at) {
        std::array<float, 3> in{};
        for (std::size_t i = 0; i + 1 < tensors.size(); ++i) in.at(i) = (*tensors[i])[at];
        (*tensors.back())[at] = indexes ? static_cast<float>(at.at(axis)) : apply_pointwise(mode, in);
    });
}

void run_reduction(const Described& settings, Values& in, Values& out) {
    const bool adds =
        settings.value<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_ADD;
    if (!adds) std::ranges::fill(out.data, -INFINITY);
    in.for_each([&](const Place& at) { out[at] = adds ? out[at] + in[at] : std::max(out[at], in[at]); });
}

/// Whatever their tensors' types, the tensor cores take 16 bits.
double run_matmul(Values a, Values b, Values& out) {
    for (Values* input : {&a, &b})
        for (float& value : input->data) value = rounded(value, Element::bf16);
    out.for_each([&](const Place& at) {
        float sum = 0;
        for (std::int64_t i = 0; i < a.sizes[3]; ++i)
            sum += a[{at[0], at[1], at[2], i}] * b[{at[0], at[1], i, at[3]}];
        out[at] = sum;
    });
    return 2 * static_cast<double>(out.data.size()) * static_cast<double>(a.sizes[3]);
}

/// Each product of an input and a weight belongs to one output. A pass adds the product of two of them to the
/// third.
double run_convolution(const Described& settings, const std::vector<Values*>& tensors, std::size_t written) {
    Values& input = *tensors[0];
    Values& weights = *tensors[1];
    Values& output = *tensors[2];
    const auto strides = settings.values(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    const auto padding = settings.values(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    output.for_each([&](const Place& out) {
        for (std::int64_t tap = 0; tap < weights.sizes[2] * weights.sizes[3]; ++tap) {
            const std::int64_t down = tap / weights.sizes[3];
            const std::int64_t across = tap % weights.sizes[3];
            const std::int64_t y = out[2] * strides[0] + down - padding[0];
            const std::int64_t x = out[3] * strides[1] + across - padding[1];
            if (y < 0 || x < 0 || y >= input.sizes[2] || x >= input.sizes[3]) continue;
            for (std::int64_t channel = 0; channel < input.sizes[1]; ++channel) {
                const std::array three{&input[{out[0], channel, y, x}],
                                       &weights[{out[1], channel, down, across}], &output[out]};
                *three[written] += *three[(written + 1) % 3] * *three[(written + 2) % 3];
            }
        }
    });
    return 2 * static_cast<double>(output.data.size() * weights.data.size()) /
           static_cast<double>(weights.sizes[0]);
}

/// Returns its arithmetic on the tensor cores.
double run_operation(const Described& operation, const Ports& ports, const std::vector<Values*>& tensors) {
    switch (operation.type) {
        case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: run_pointwise(*ports.settings, tensors); return 0;
        case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
            run_reduction(*ports.settings, *tensors[0], *tensors[1]);
            return 0;
        case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: tensors[1]->data = tensors[0]->data; return 0;
        case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
            return run_matmul(*tensors[0], *tensors[1], *tensors[2]);
        default: return run_convolution(*ports.settings, tensors, ports.written);
    }
}

}  // namespace

bool is_convolution(const Described& operation) {
    return operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR ||
           operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR ||
           operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;
}

Ports ports_of(const Described& operation) {
    const auto ports = [&](int settings, std::initializer_list<int> attributes, int written) {
        Ports found{.settings = settings < 0 ? nullptr : &operation.part(settings)};
        for (const int attribute : attributes) {
            if (attribute == written) found.written = found.tensors.size();
            if (operation.has(attribute)) found.tensors.push_back(&operation.part(attribute));
        }
        return found;
    };
    switch (operation.type) {
        case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
            return ports(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                          CUDNN_ATTR_OPERATION_POINTWISE_TDESC, CUDNN_ATTR_OPERATION_POINTWISE_YDESC},
                         CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
        case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
            return ports(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
                         {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, CUDNN_ATTR_OPERATION_REDUCTION_YDESC},
                         CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
        case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
            return ports(-1, {CUDNN_ATTR_OPERATION_RESHAPE_XDESC, CUDNN_ATTR_OPERATION_RESHAPE_YDESC},
                         CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
        case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
            return ports(CUDNN_ATTR_OPERATION_MATMUL_DESC,
                         {CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC,
                          CUDNN_ATTR_OPERATION_MATMUL_CDESC},
                         CUDNN_ATTR_OPERATION_MATMUL_CDESC);
        case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
            return ports(
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                 CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
        case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
            return ports(
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                 CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX);
        default:
            return ports(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                         {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW);
    }
}

std::size_t extent_bytes(const Described& tensor) {
    const auto sizes = tensor.values(CUDNN_ATTR_TENSOR_DIMENSIONS);
    const auto strides = tensor.values(CUDNN_ATTR_TENSOR_STRIDES);
    std::int64_t last = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) last += (sizes[i] - 1) * strides[i];
    return static_cast<std::size_t>(last + 1) * size_bytes_of(element_of(tensor));
}

double run_graph(const std::vector<Described>& operations, const std::map<std::int64_t, void*>& addresses) {
    std::map<std::int64_t, Values> by_id;
    double arithmetic = 0;
    bool is_masked = false;
    for (const Described& operation : operations) {
        const Ports ports = ports_of(operation);
        std::vector<Values*> tensors;
        for (const Described* tensor : ports.tensors) {
            const auto [entry, is_new] =
                by_id.try_emplace(tensor->value(CUDNN_ATTR_TENSOR_UNIQUE_ID), *tensor);
            Values& values = entry->second;
            const bool is_input = is_new && tensors.size() != ports.written;
            for (std::size_t i = 0; is_input && i < values.data.size(); ++i)
                values.data[i] =
                    static_cast<float>(load_element(addresses.at(entry->first), values.element, i));
            tensors.push_back(&values);
        }
        arithmetic += run_operation(operation, ports, tensors);
        is_masked = is_masked || operation.has(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);

        Values& result = *tensors[ports.written];
        const auto address = addresses.find(ports.tensors[ports.written]->value(CUDNN_ATTR_TENSOR_UNIQUE_ID));
        for (std::size_t i = 0; i < result.data.size(); ++i) {
            result.data[i] = rounded(result.data[i], result.element);
            if (address != addresses.end()) store_element(address->second, result.element, i, result.data[i]);
        }
    }
    return is_masked ? arithmetic / 2 : arithmetic;
}

}  // namespace fleetvet::standin
