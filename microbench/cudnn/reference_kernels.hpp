#pragma once

// What cuDNN's results should be, computed plainly and in double precision, and how far a healthy GPU may be
// from that. docs/how-it-works/measuring.md derives the bounds. These are kernels in the manner of
// microbench/gpu/runtime/kernels.hpp.

#include "microbench/cudnn/shapes.hpp"
#include "microbench/gpu/runtime/kernels.hpp"

namespace fleetvet::microbench {

struct alignas(8) Expected {
    float value;
    float bound;
};

/// The most that rounding to BF16 changes a value by, relative to it. FP16 changes it less.
inline constexpr double bf16_rounding = 0x1p-8;

/// A fused kernel rounds to BF16 at most three times on the way to a result: the weights, their sum, and the
/// result. All that it does in FP32 costs less than a fourth. This is twice that, relative to the sum of the
/// terms' sizes.
inline constexpr double attention_rounding = 8 * bf16_rounding;

/// Allows for values too small for their format.
inline constexpr double underflow = 0x1p-20;

FLEETVET_ANYWHERE double dot_product(const std::uint16_t* a, const std::uint16_t* b, std::size_t length) {
    double sum = 0;
    for (std::size_t i = 0; i < length; ++i) sum += Bfloat16::decode(a[i]) * Bfloat16::decode(b[i]);
    return sum;
}

/// The weight of each key for each query, and the softmax's statistics, for one sequence.
struct SoftmaxKernel {
    AttentionShape shape;
    const std::uint16_t* queries;
    const std::uint16_t* keys;
    Expected* weights;
    Expected* statistics;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        const std::size_t size = shape.head_size;
        const double scale = 1 / sqrt(static_cast<double>(size));
        for (std::size_t row = thread.index; row < shape.heads * shape.queries; row += thread.count) {
            const std::uint16_t* own_keys = keys + row / shape.queries * shape.keys * size;
            const std::size_t seen = shape.causal ? row % shape.queries + 1 : shape.keys;
            Expected* line = weights + row * shape.keys;
            double sum = 0;  // no score of our inputs is large enough to overflow it
            for (std::size_t key = 0; key < seen; ++key) {
                line[key].value = static_cast<float>(
                    scale * dot_product(queries + row * size, own_keys + key * size, size));
                sum += exp(static_cast<double>(line[key].value));
            }
            for (std::size_t key = 0; key < shape.keys; ++key) {
                const double weight = key < seen ? exp(static_cast<double>(line[key].value)) / sum : 0;
                line[key] = {static_cast<float>(weight), static_cast<float>(weight * attention_rounding)};
            }
            statistics[row] = {static_cast<float>(log(sum)), static_cast<float>(attention_rounding)};
        }
    }
};

/// Turns each of one sequence's `weights` into the gradient of its score.
struct ScoreGradientKernel {
    AttentionShape shape;
    const std::uint16_t* values;
    const std::uint16_t* output;
    const std::uint16_t* output_gradient;
    Expected* weights;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        const std::size_t size = shape.head_size;
        const double scale = 1 / sqrt(static_cast<double>(size));
        for (std::size_t row = thread.index; row < shape.heads * shape.queries; row += thread.count) {
            const std::uint16_t* given = output_gradient + row * size;
            const std::uint16_t* own_values = values + row / shape.queries * shape.keys * size;
            const double mean = dot_product(given, output + row * size, size);
            for (std::size_t key = 0; key < shape.keys; ++key) {
                Expected& weight = weights[row * shape.keys + key];
                const double own = dot_product(given, own_values + key * size, size);
                // The two may cancel, and so may the terms of each, for whose rounding the 1 stands.
                weight = {static_cast<float>(scale * weight.value * (own - mean)),
                          static_cast<float>(scale * weight.bound * (fabs(own) + fabs(mean) + 1))};
            }
        }
    }
};

/// For one sequence, `weights` times a vector for each key; or `by_key`, their transpose times one for each
/// query.
struct WeightedSumKernel {
    AttentionShape shape;
    const Expected* weights;
    const std::uint16_t* vectors;
    bool by_key;
    Expected* sums;

    FLEETVET_ANYWHERE std::size_t rows() const { return by_key ? shape.keys : shape.queries; }
    FLEETVET_ANYWHERE std::size_t terms() const { return by_key ? shape.queries : shape.keys; }
    FLEETVET_ANYWHERE std::size_t count() const { return shape.heads * rows() * shape.head_size; }

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        const std::size_t size = shape.head_size;
        for (std::size_t i = thread.index; i < count(); i += thread.count) {
            const std::size_t head = i / size / rows();
            const std::size_t row = i / size % rows();
            const Expected* line =
                weights + head * shape.queries * shape.keys + (by_key ? row : row * shape.keys);
            double sum = 0;
            double bound = underflow;
            for (std::size_t term = 0; term < terms(); ++term) {
                const Expected weight = line[by_key ? term * shape.keys : term];
                const double value = Bfloat16::decode(vectors[(head * terms() + term) * size + i % size]);
                sum += weight.value * value;
                bound += weight.bound * fabs(value);
            }
            sums[i] = {static_cast<float>(sum), static_cast<float>(bound)};
        }
    }
};

/// One pass of a convolution, from the two tensors that it reads.
struct ConvolutionKernel {
    ConvolutionShape shape;
    ConvolutionPass pass;
    Element element;
    const void* input;
    const void* weights;
    const void* output;
    bool exact;  ///< The inputs are such that nothing is rounded.
    Expected* results;

    struct Sum {
        double value = 0;
        double squares = 0;
        std::size_t terms = 0;
    };

    FLEETVET_ANYWHERE std::size_t count() const {
        if (pass == ConvolutionPass::forward) return shape.output_count();
        return pass == ConvolutionPass::input_gradient ? shape.input_count() : shape.weight_count();
    }

    /// Adds `terms` products, each of an element of `a` and of `b`.
    FLEETVET_ANYWHERE void add(Sum& sum, std::size_t terms, const void* a, std::size_t a_first,
                               std::size_t a_step, const void* b, std::size_t b_first,
                               std::size_t b_step) const {
        for (std::size_t i = 0; i < terms; ++i) {
            const double term = load_element(a, element, a_first + i * a_step) *
                                load_element(b, element, b_first + i * b_step);
            sum.value += term;
            sum.squares += term * term;
        }
        sum.terms += terms;
    }

    /// Where in the input a filter's `tap` lies for an output at `place`. In the padding, it is `side` or
    /// more.
    FLEETVET_ANYWHERE std::size_t source(std::size_t place, std::size_t tap) const {
        return place * shape.stride + tap - shape.padding();
    }

    /// The reverse of `source`, and `output_side` or more if there is no such output.
    FLEETVET_ANYWHERE std::size_t target(std::size_t place, std::size_t tap) const {
        const std::size_t padded = place + shape.padding();
        return padded < tap || (padded - tap) % shape.stride != 0 ? shape.output_side()
                                                                  : (padded - tap) / shape.stride;
    }

    FLEETVET_ANYWHERE Sum output_at(std::size_t i) const {
        const std::size_t side = shape.output_side();
        const std::size_t pixel = i / shape.filters;
        const std::size_t taps = shape.filter_side * shape.filter_side;
        Sum sum;
        for (std::size_t tap = 0; tap < taps; ++tap) {
            const std::size_t y = source(pixel / side % side, tap / shape.filter_side);
            const std::size_t x = source(pixel % side, tap % shape.filter_side);
            if (y >= shape.side || x >= shape.side) continue;
            add(sum, shape.channels, input,
                ((pixel / side / side * shape.side + y) * shape.side + x) * shape.channels, 1, weights,
                (i % shape.filters * taps + tap) * shape.channels, 1);
        }
        return sum;
    }

    FLEETVET_ANYWHERE Sum input_gradient_at(std::size_t i) const {
        const std::size_t side = shape.output_side();
        const std::size_t pixel = i / shape.channels;
        const std::size_t taps = shape.filter_side * shape.filter_side;
        Sum sum;
        for (std::size_t tap = 0; tap < taps; ++tap) {
            const std::size_t y = target(pixel / shape.side % shape.side, tap / shape.filter_side);
            const std::size_t x = target(pixel % shape.side, tap % shape.filter_side);
            if (y >= side || x >= side) continue;
            add(sum, shape.filters, output,
                ((pixel / shape.side / shape.side * side + y) * side + x) * shape.filters, 1, weights,
                tap * shape.channels + i % shape.channels, taps * shape.channels);
        }
        return sum;
    }

    FLEETVET_ANYWHERE Sum weight_gradient_at(std::size_t i) const {
        const std::size_t side = shape.output_side();
        const std::size_t tap = i / shape.channels;
        const std::size_t filter = tap / shape.filter_side / shape.filter_side;
        Sum sum;
        for (std::size_t pixel = 0; pixel < side * side; ++pixel) {
            const std::size_t y = source(pixel / side, tap / shape.filter_side % shape.filter_side);
            const std::size_t x = source(pixel % side, tap % shape.filter_side);
            if (y >= shape.side || x >= shape.side) continue;
            add(sum, shape.batch, output, pixel * shape.filters + filter, side * side * shape.filters, input,
                (y * shape.side + x) * shape.channels + i % shape.channels,
                shape.side * shape.side * shape.channels);
        }
        return sum;
    }

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        // Tensor cores may cut off 2⁻²³ of the running sum with every term. The terms' signs are random, so
        // that sum stays on average within four times the root of their squares.
        constexpr double cut_per_term = 4 * 0x1p-23;
        for (std::size_t i = thread.index; i < count(); i += thread.count) {
            const Sum sum = pass == ConvolutionPass::forward          ? output_at(i)
                            : pass == ConvolutionPass::input_gradient ? input_gradient_at(i)
                                                                      : weight_gradient_at(i);
            const double root = sqrt(sum.squares);
            const double bound = 4 * bf16_rounding * (fabs(sum.value) + root) +
                                 cut_per_term * static_cast<double>(sum.terms) * root + underflow;
            results[i] = {static_cast<float>(sum.value), exact ? 0 : static_cast<float>(bound)};
        }
    }
};

/// Writes expected values, which repeat after `period`, or with `mismatches` checks that each is within its
/// bound.
struct ExpectedKernel {
    void* data;
    Element element;
    std::size_t count;
    const Expected* expected;
    std::size_t period;
    Mismatches* mismatches;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        for (std::size_t i = thread.index; i < count; i += thread.count) {
            const Expected right = expected[i % period];
            if (mismatches == nullptr) {
                store_element(data, element, i, right.value);
                continue;
            }
            const auto found = static_cast<float>(load_element(data, element, i));
            if (fabsf(found - right.value) <= right.bound) continue;  // which no NaN is
            mismatches->add(i, same_bits<unsigned>(found) ^ same_bits<unsigned>(right.value));
        }
    }
};

}  // namespace fleetvet::microbench
