#include "microbench/cudnn/model_graphs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "microbench/gpu/runtime/fault.hpp"

namespace fleetvet::microbench::cudnn {
namespace {

/// Before cuDNN 9.10, the engines expect a masked score to be finite.
constexpr std::size_t first_version_with_infinite_mask = 91000;

/// NVIDIA's own frontend refuses attention on these releases, for their bugs.
constexpr std::array versions_with_broken_attention{std::size_t{91000}, std::size_t{91001}};

/// Up to cuDNN 9.15, the backward pass needs a further mask unless the keys fill whole tiles.
constexpr std::size_t last_version_with_whole_tiles = 91500;
constexpr std::size_t tile_keys = 128;

constexpr cudnnDataType_t bf16 = CUDNN_DATA_BFLOAT16;

template <typename... Each>
Sizes sizes_of(Each... each) {
    return {static_cast<std::int64_t>(each)...};
}

class AttentionBuilder {
public:
    explicit AttentionBuilder(const AttentionShape& shape)
        : causal_(shape.causal),
          by_query_(Layout::packed(sizes_of(shape.batch, shape.heads, shape.queries, shape.head_size))),
          by_key_(Layout::packed(sizes_of(shape.batch, shape.heads, shape.keys, shape.head_size))),
          by_pair_(Layout::packed(sizes_of(shape.batch, shape.heads, shape.queries, shape.keys))),
          by_row_(Layout::packed(sizes_of(shape.batch, shape.heads, shape.queries, 1))),
          scale_(graph_.constant(1 / std::sqrt(static_cast<float>(shape.head_size)))) {}

    Graph forward(bool keeps_statistics) {
        const Tensor scores = masked(scaled_scores());
        const Tensor largest = graph_.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, graph_.between(by_row_));
        const Tensor powers =
            graph_.pointwise(CUDNN_POINTWISE_EXP, {graph_.pointwise(CUDNN_POINTWISE_SUB, {scores, largest})});
        const Tensor sums = graph_.reduce(CUDNN_REDUCE_TENSOR_ADD, powers, graph_.between(by_row_));
        graph_.pointwise(CUDNN_POINTWISE_ADD, {largest, graph_.pointwise(CUDNN_POINTWISE_LOG, {sums})},
                         keeps_statistics ? Graph::stored(id::statistics, CUDNN_DATA_FLOAT, by_row_)
                                          : graph_.between(by_row_));
        const Tensor weights =
            graph_.pointwise(CUDNN_POINTWISE_DIV, {powers, sums}, graph_.between(by_pair_, bf16));
        graph_.matmul(weights, Graph::stored(id::values, bf16, by_key_),
                      Graph::stored(id::output, bf16, by_query_));
        return graph_;
    }

    Graph backward() {
        const Tensor given = Graph::stored(id::output_gradient, bf16, by_query_);
        const Tensor terms =
            graph_.pointwise(CUDNN_POINTWISE_MUL, {given, Graph::stored(id::output, bf16, by_query_)});
        // The factor of 1 stands where dropout's would.
        const Tensor row_sums = graph_.pointwise(
            CUDNN_POINTWISE_MUL,
            {graph_.reduce(CUDNN_REDUCE_TENSOR_ADD, terms, graph_.between(by_row_)), graph_.constant(1)},
            Graph::stored(id::row_sums, CUDNN_DATA_FLOAT, by_row_));

        const Tensor logarithms = graph_.pointwise(
            CUDNN_POINTWISE_SUB, {scaled_scores(), Graph::stored(id::statistics, CUDNN_DATA_FLOAT, by_row_)});
        const Tensor weights = graph_.pointwise(CUDNN_POINTWISE_EXP, {masked(logarithms)});
        graph_.matmul(transposed(weights), given, Graph::stored(id::value_gradient, bf16, by_key_));

        Tensor gradient = graph_.matmul(given, Graph::stored(id::values, bf16, by_key_.transposed()),
                                        graph_.between(by_pair_));
        gradient = graph_.pointwise(CUDNN_POINTWISE_SUB, {gradient, row_sums});
        gradient = graph_.pointwise(CUDNN_POINTWISE_MUL, {gradient, weights});
        gradient = graph_.pointwise(CUDNN_POINTWISE_MUL, {gradient, scale_});
        graph_.matmul(transposed(gradient), queries_, Graph::stored(id::key_gradient, bf16, by_key_));
        const Tensor sums = graph_.matmul(gradient, graph_.reshape(keys_, graph_.between(by_key_)),
                                          Graph::stored(id::query_sums, CUDNN_DATA_FLOAT, by_query_));
        graph_.pointwise(CUDNN_POINTWISE_IDENTITY, {sums},
                         Graph::stored(id::query_gradient, bf16, by_query_));
        return graph_;
    }

private:
    Tensor scaled_scores() {
        return graph_.pointwise(CUDNN_POINTWISE_MUL,
                                {graph_.matmul(queries_, keys_, graph_.between(by_pair_)), scale_});
    }

    Tensor masked(const Tensor& scores) {
        if (!causal_) return scores;
        const Tensor is_seen =
            graph_.pointwise(CUDNN_POINTWISE_CMP_GE, {graph_.index(scores, 2), graph_.index(scores, 3)},
                             graph_.between(by_pair_, CUDNN_DATA_BOOLEAN), CUDNN_DATA_BOOLEAN);
        const float unseen = library().version() < first_version_with_infinite_mask
                                 ? std::numeric_limits<float>::lowest()
                                 : -std::numeric_limits<float>::infinity();
        return graph_.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph_.constant(unseen), is_seen});
    }

    Tensor transposed(const Tensor& by_pair) {
        return graph_.reshape(by_pair, graph_.between(by_pair_.transposed(), bf16));
    }

    Graph graph_;
    bool causal_;
    Layout by_query_;
    Layout by_key_;
    Layout by_pair_;
    Layout by_row_;
    Tensor scale_;
    Tensor queries_ = Graph::stored(id::queries, bf16, by_query_);
    Tensor keys_ = Graph::stored(id::keys, bf16, by_key_.transposed());
};

/// Each pass is an operation of its own type, with its own names for the same attributes.
struct ConvolutionNames {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t input, weights, output, settings, alpha, beta;
};

constexpr std::array<ConvolutionNames, 3> convolution_names{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

}  // namespace

Graph attention_graph(const AttentionShape& shape, AttentionPass pass) {
    if (std::ranges::count(versions_with_broken_attention, library().version()) > 0)
        throw GpuFault(Outcome::unsupported,
                       "attention has known bugs in cuDNN 9.10.0 and 9.10.1; install 9.10.2 or later");
    if (pass != AttentionPass::backward)
        return AttentionBuilder(shape).forward(pass == AttentionPass::forward);
    if (shape.keys % tile_keys != 0 && library().version() <= last_version_with_whole_tiles) {
        throw GpuFault(Outcome::unsupported,
                       "up to cuDNN 9.15, the sequence's length must be a multiple of {}", tile_keys);
    }
    return AttentionBuilder(shape).backward();
}

Graph convolution_graph(const ConvolutionShape& shape, ConvolutionPass pass, Element element) {
    const auto both_ways = [](std::size_t size) { return sizes_of(size, size); };
    Descriptor settings(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    settings.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::int64_t{2})
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both_ways(shape.padding()))
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both_ways(shape.padding()))
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, both_ways(1))
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both_ways(shape.stride))
        .finalize();
    const auto tensor = [&](std::int64_t which, std::size_t count, std::size_t channels, std::size_t side) {
        return Graph::stored(which, element == Element::bf16 ? bf16 : CUDNN_DATA_HALF,
                             Layout::channels_last(sizes_of(count, channels, side, side)))
            .descriptor;
    };
    const ConvolutionNames& names = convolution_names.at(static_cast<std::size_t>(pass));
    Graph graph;
    graph.add(Descriptor(names.type)
                  .set(names.input, tensor(id::input, shape.batch, shape.channels, shape.side))
                  .set(names.weights, tensor(id::weights, shape.filters, shape.channels, shape.filter_side))
                  .set(names.output, tensor(id::output, shape.batch, shape.filters, shape.output_side()))
                  .set(names.settings, settings)
                  .set(names.alpha, 1.0F)
                  .set(names.beta, 0.0F));
    return graph;
}

}  // namespace fleetvet::microbench::cudnn
