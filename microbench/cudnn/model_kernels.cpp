#include "microbench/cudnn/model_kernels.hpp"

#include <numeric>

#include "microbench/cudnn/checked_plan.hpp"
#include "microbench/cudnn/model_graphs.hpp"

namespace fleetvet::microbench {
namespace {

using cudnn::CheckedPlan;
namespace id = cudnn::id;

/// Attention's inputs repeat after so many heads, so that a small reference covers every result. No power of
/// two is a multiple of it, so a head that is read or written at another's place still shows.
constexpr std::size_t distinct_heads = 3;

/// Queries and keys within ±3 give scores that deviate by 3, as in a trained model. Flatter weights would
/// average the values away, and leave results smaller than their bounds.
constexpr double score_amplitude = 3;

constexpr std::size_t half_bytes = 2;

void require_room(const Gpu& gpu, std::size_t needed_bytes) {
    if (needed_bytes <= gpu.memory_bytes / 2) return;
    throw GpuFault(Outcome::unsupported, "it needs {} MiB, which is too much for this GPU",
                   needed_bytes >> 20);
}

void require_tensor_cores(const Gpu& gpu, Element element) {
    const int least = element == Element::bf16 ? 80 : 70;
    if (gpu.capability >= least) return;
    throw GpuFault(Outcome::unsupported, "it needs compute capability {:.1f}, and this GPU has {:.1f}",
                   least / 10.0, gpu.capability / 10.0);
}

/// Fills in a plan of attention: its inputs, and what should come of them.
class AttentionReference {
public:
    AttentionReference(GpuSession& session, CheckedPlan& plan, const AttentionShape& shape)
        : session_(session),
          plan_(plan),
          heads_(shape.batch * shape.heads),
          distinct_(distinct_part(shape)),
          weights_(distinct_.heads * shape.queries * shape.keys * sizeof(Expected)),
          queries_(random_input(id::queries, shape.queries, score_amplitude)),
          keys_(random_input(id::keys, shape.keys, score_amplitude)),
          values_(random_input(id::values, shape.keys, 1)) {}

    /// With one output, and without the engine's workspace.
    [[nodiscard]] static std::size_t size_bytes(const AttentionShape& shape, AttentionPass pass) {
        const std::size_t vectors = pass == AttentionPass::backward ? 7 * shape.queries + 4 * shape.keys
                                                                    : 2 * (shape.queries + shape.keys);
        const std::size_t expected =
            shape.queries * shape.keys + 2 * (shape.queries + shape.keys) * shape.head_size;
        return shape.batch * shape.heads * vectors * shape.head_size * half_bytes +
               distinct_part(shape).heads * expected * sizeof(Expected);
    }

    void expect_forward(bool keeps_statistics) {
        const DeviceBuffer unused(rows() * sizeof(Expected));
        softmax(keeps_statistics
                    ? plan_.add_result(id::statistics, Element::f32, heads_ * distinct_.queries, rows())
                    : unused.as<Expected>());
        expect_sums(id::output, values_, false);
        session_.synchronize();
    }

    /// The forward pass that it starts from is the reference's, so that the two are judged apart.
    void expect_backward() {
        const std::size_t size = distinct_.head_size;
        const std::size_t all_rows = heads_ * distinct_.queries;
        const DeviceBuffer statistics(rows() * sizeof(Expected));
        const DeviceBuffer sums(rows() * size * sizeof(Expected));
        softmax(statistics.as<Expected>());
        launch_sums(values_, false, sums.as<Expected>());
        static_cast<void>(repeated_input(id::statistics, Element::f32, all_rows, statistics));
        const auto* output =
            static_cast<std::uint16_t*>(repeated_input(id::output, Element::bf16, all_rows * size, sums));
        const std::uint16_t* given = random_input(id::output_gradient, distinct_.queries, 1);
        session_.poison(plan_.add_input(id::row_sums, all_rows * sizeof(float)), all_rows * sizeof(float));
        plan_.add_accumulator(id::query_sums, all_rows * size * sizeof(float));

        expect_sums(id::value_gradient, given, true);
        session_.launch(ScoreGradientKernel{distinct_, values_, output, given, weights_.as<Expected>()},
                        rows());
        expect_sums(id::key_gradient, queries_, true);
        expect_sums(id::query_gradient, keys_, false);
        session_.synchronize();
    }

private:
    static AttentionShape distinct_part(AttentionShape shape) {
        shape.heads = std::min(shape.batch * shape.heads, distinct_heads);
        shape.batch = 1;
        return shape;
    }

    [[nodiscard]] std::size_t rows() const { return distinct_.heads * distinct_.queries; }

    /// A vector for each of so many tokens, in each head.
    const std::uint16_t* random_input(std::int64_t which, std::size_t tokens, double amplitude) {
        const std::size_t per_head = tokens * distinct_.head_size;
        const std::size_t count = heads_ * per_head;
        auto* const data = plan_.add_input<std::uint16_t>(which, count * half_bytes);
        plan_.vary({data, Element::bf16, heads_, per_head, true}, amplitude);
        std::size_t filled = distinct_.heads * per_head;
        session_.launch(FillKernel{{data, Element::bf16, distinct_.heads, per_head, true},
                                   static_cast<Word>(which),
                                   amplitude,
                                   0},
                        std::min(filled, session_.full_grid()));
        for (; filled < count; filled *= 2)
            session_.copy(data + filled, data, std::min(filled, count - filled) * half_bytes);
        return data;
    }

    void* repeated_input(std::int64_t which, Element element, std::size_t count,
                         const DeviceBuffer& expected) {
        void* const data = plan_.add_input(which, count * size_bytes_of(element));
        session_.launch(ExpectedKernel{data, element, count, expected.as<Expected>(),
                                       expected.size_bytes() / sizeof(Expected)},
                        std::min(count, session_.full_grid()));
        return data;
    }

    void softmax(Expected* statistics) {
        session_.launch(SoftmaxKernel{distinct_, queries_, keys_, weights_.as<Expected>(), statistics},
                        rows());
    }

    void launch_sums(const std::uint16_t* vectors, bool by_key, Expected* sums) {
        const WeightedSumKernel kernel{distinct_, weights_.as<Expected>(), vectors, by_key, sums};
        session_.launch(kernel, std::min(kernel.count(), session_.full_grid()));
    }

    void expect_sums(std::int64_t which, const std::uint16_t* vectors, bool by_key) {
        const std::size_t per_head = (by_key ? distinct_.keys : distinct_.queries) * distinct_.head_size;
        launch_sums(vectors, by_key,
                    plan_.add_result(which, Element::bf16, heads_ * per_head, distinct_.heads * per_head));
    }

    GpuSession& session_;
    CheckedPlan& plan_;
    std::size_t heads_;        ///< Of all sequences.
    AttentionShape distinct_;  ///< One sequence, of the heads that differ.
    DeviceBuffer weights_;
    const std::uint16_t* queries_;
    const std::uint16_t* keys_;
    const std::uint16_t* values_;
};

/// The two tensors that a pass of a convolution reads. Each result sums over one line of `summed`.
struct ConvolutionInputs {
    MatrixView summed;
    MatrixView other;
    std::int64_t summed_id;
    std::int64_t other_id;
    std::int64_t result_id;
};

ConvolutionInputs inputs_of(const ConvolutionShape& shape, ConvolutionPass pass, Element element) {
    const auto lines = [&](std::size_t count, std::size_t all, bool contiguous) {
        return MatrixView{nullptr, element, count, all / count, contiguous};
    };
    const MatrixView input = lines(shape.channels, shape.input_count(), false);
    const MatrixView output = lines(shape.filters, shape.output_count(), false);
    switch (pass) {
        case ConvolutionPass::forward:
            return {lines(shape.filters, shape.weight_count(), true), input, id::weights, id::input,
                    id::output};
        case ConvolutionPass::input_gradient:
            return {lines(shape.channels, shape.weight_count(), false), output, id::weights, id::output,
                    id::input};
        default: return {output, input, id::output, id::input, id::weights};
    }
}

}  // namespace

std::string cudnn_version() {
    const std::size_t version = cudnn::library().version();
    return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

ModelWork attention_work(GpuSession& session, const AttentionShape& shape, AttentionPass pass,
                         std::size_t outputs) {
    require_tensor_cores(session.gpu(), Element::bf16);
    require_room(session.gpu(), AttentionReference::size_bytes(shape, pass));
    const bool backward = pass == AttentionPass::backward;
    const auto plan = std::make_shared<CheckedPlan>(
        session, cudnn::attention_graph(shape, pass), cudnn::Determinism::optional,
        backward ? "attention's backward pass" : "attention's forward pass");
    if (backward) {
        AttentionReference(session, *plan, shape).expect_backward();
    } else {
        AttentionReference(session, *plan, shape).expect_forward(pass == AttentionPass::forward);
    }
    plan->make_outputs(outputs);
    plan->prove();
    return CheckedPlan::as_work(plan);
}

ModelWork convolution_work(GpuSession& session, const ConvolutionShape& shape, ConvolutionPass pass,
                           Element element, std::size_t outputs) {
    ConvolutionKernel reference{shape, pass, element};
    require_tensor_cores(session.gpu(), element);
    require_room(session.gpu(),
                 (shape.input_count() + shape.weight_count() + shape.output_count()) * half_bytes +
                     reference.count() * sizeof(Expected));
    const auto plan = std::make_shared<CheckedPlan>(session, cudnn::convolution_graph(shape, pass, element),
                                                    cudnn::Determinism::required, "the convolution");
    ConvolutionInputs inputs = inputs_of(shape, pass, element);
    const auto add = [&](std::int64_t which, MatrixView& matrix) {
        matrix.data = plan->add_input(which, matrix.lines * matrix.length * half_bytes);
        plan->vary(matrix, 1);
        (which == id::input     ? reference.input
         : which == id::weights ? reference.weights
                                : reference.output) = matrix.data;
    };
    add(inputs.summed_id, inputs.summed);
    add(inputs.other_id, inputs.other);
    reference.results = plan->add_result(inputs.result_id, element, reference.count(), reference.count());
    plan->make_outputs(outputs);

    const auto fill = [&](const MatrixView& matrix, Word seed, std::size_t sign_spacing) {
        session.launch(FillKernel{matrix, seed, 1, sign_spacing},
                       std::min(matrix.lines * matrix.length, session.full_grid()));
    };
    // A spacing that shared a factor with the number of pixels would meet the same few pixels in every image.
    std::size_t spacing = (inputs.summed.length + exact_up_to - 1) / exact_up_to;
    while (std::gcd(spacing, shape.output_count() / shape.filters) != 1) ++spacing;
    // First on 0 and ±1, so few that every sum is exact in any order, and then on the values that are timed.
    for (const bool exact : {true, false}) {
        fill(inputs.summed, 1, exact ? spacing : 0);
        fill(inputs.other, 2, exact ? 1 : 0);
        reference.exact = exact;
        session.launch(reference, std::min(reference.count(), session.full_grid()));
        plan->prove();
    }
    return CheckedPlan::as_work(plan);
}

}  // namespace fleetvet::microbench
