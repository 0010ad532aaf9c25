#pragma once

// The sizes of one transformer layer, which the training and the decoding of `train-step` share.

#include <array>
#include <string>

#include "microbench/cudnn/shapes.hpp"
#include "microbench/gpu/gemm.hpp"

namespace fleetvet::microbench {

/// One weight matrix, as one GPU holds it.
struct Projection {
    std::size_t in;
    std::size_t out;
    bool split_by_input;  ///< When sharded, each GPU then has a partial sum of the output.
};

struct Model {
    std::string name;
    std::size_t hidden = 0;
    std::size_t feed_forward = 0;
    std::size_t head_size = 0;
    std::size_t sequence = 0;  ///< How many tokens attend to each other.
    bool causal = true;        ///< Otherwise it is an encoder, and does not decode.
    bool gated = false;        ///< The first feed-forward matrix is two, side by side.

    /// Attention's input and output, then the feed-forward pair, cut in `shards` as Megatron-LM does.
    [[nodiscard]] std::array<Projection, 4> projections(std::size_t shards) const;

    /// Of a batch of `tokens`. Its sequences are shortened until it has a whole number of them.
    [[nodiscard]] AttentionShape attention(std::size_t tokens, std::size_t shards) const;
};

/// Throws `Error`, with the valid names.
[[nodiscard]] Model model_named(const std::string& name);

/// BF16, where the GPU has it.
[[nodiscard]] const Precision& model_precision(const Gpu& gpu);

}  // namespace fleetvet::microbench
