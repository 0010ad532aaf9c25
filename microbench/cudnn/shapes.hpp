#pragma once

#include <cstddef>

#include "microbench/gpu/runtime/elements.hpp"

namespace fleetvet::microbench {

/// softmax(Q·Kᵀ / √`head_size`)·V, for each head of each sequence.
struct AttentionShape {
    std::size_t batch = 0;
    std::size_t heads = 0;
    std::size_t queries = 0;
    std::size_t keys = 0;
    std::size_t head_size = 0;
    bool causal = false;  ///< A query sees no later key. There are then as many of each.
};

/// Only training keeps the softmax's statistics, from which the backward pass recomputes it.
enum class AttentionPass : int { inference, forward, backward };

/// Square images and filters, padded by half a filter.
struct ConvolutionShape {
    std::size_t batch = 0;
    std::size_t side = 0;
    std::size_t channels = 0;
    std::size_t filters = 0;
    std::size_t filter_side = 0;
    std::size_t stride = 0;

    FLEETVET_ANYWHERE std::size_t padding() const { return filter_side / 2; }
    FLEETVET_ANYWHERE std::size_t output_side() const {
        return (side + 2 * padding() - filter_side) / stride + 1;
    }
    FLEETVET_ANYWHERE std::size_t input_count() const { return batch * side * side * channels; }
    FLEETVET_ANYWHERE std::size_t weight_count() const {
        return filters * filter_side * filter_side * channels;
    }
    FLEETVET_ANYWHERE std::size_t output_count() const {
        return batch * output_side() * output_side() * filters;
    }
};

/// Each computes one of the output, the input and the weights, or its gradient, from the other two.
enum class ConvolutionPass : int { forward, input_gradient, weight_gradient };

}  // namespace fleetvet::microbench
