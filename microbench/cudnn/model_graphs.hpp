#pragma once

// The graphs of attention and convolution. cuDNN recognises flash attention by its exact operations, types
// and strides, so a rewriting that is equal in arithmetic may find no engine.

#include "microbench/cudnn/graph.hpp"
#include "microbench/cudnn/shapes.hpp"

namespace fleetvet::microbench::cudnn {

/// The ids of the tensors in memory.
namespace id {

// Attention's are packed by sequence, head and token, in BF16.
inline constexpr std::int64_t queries = 1;
inline constexpr std::int64_t keys = 2;
inline constexpr std::int64_t values = 3;
inline constexpr std::int64_t output = 4;
inline constexpr std::int64_t statistics = 5;  ///< In FP32, the logarithm of each softmax's denominator.
inline constexpr std::int64_t output_gradient = 6;
inline constexpr std::int64_t query_gradient = 7;
inline constexpr std::int64_t key_gradient = 8;
inline constexpr std::int64_t value_gradient = 9;
inline constexpr std::int64_t row_sums = 10;    ///< Scratch, like `statistics`.
inline constexpr std::int64_t query_sums = 11;  ///< Scratch, like `queries` but in FP32.

// Convolution's are NHWC. With `output`, each stands for its gradient too.
inline constexpr std::int64_t input = 12;
inline constexpr std::int64_t weights = 13;

}  // namespace id

/// Throws a `GpuFault` that is `unsupported` for a shape that this cuDNN takes and then computes wrongly.
[[nodiscard]] Graph attention_graph(const AttentionShape& shape, AttentionPass pass);

/// `element` is BF16 or FP16.
[[nodiscard]] Graph convolution_graph(const ConvolutionShape& shape, ConvolutionPass pass, Element element);

}  // namespace fleetvet::microbench::cudnn
