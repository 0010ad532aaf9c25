/* benchmark:
summary: Checked flash attention through cuDNN, forward and backward
hardware: gpu
optional: true
timeout: 10m
parameters:
  shapes: {kind: list, summary: "batch, heads, sequence and head size, as in b4h32s2048d128"}
  masks: {kind: list, summary: what a query sees, choices: [causal, full]}
  passes: {kind: list, summary: what is computed, choices: [forward, backward]}
shares: [pace, steps, seed, gpus]
*/

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/cudnn/benchmark.hpp"
#include "microbench/cudnn/model_kernels.hpp"

namespace fleetvet::microbench {
namespace {

/// What cuDNN's engines take on every GPU, and what the reference's bounds allow for.
constexpr std::size_t head_size_multiple = 8;
constexpr std::size_t largest_head_size = 128;

AttentionShape parse_attention_shape(const std::string& text) {
    const std::vector<std::size_t> sizes = parse_lettered_sizes(text, "bhsd");
    if (sizes[2] < 2 || sizes[3] % head_size_multiple != 0 || sizes[3] > largest_head_size) {
        throw Error("in {}, s must be 2 or more, and d a multiple of {} up to {}", quoted(text),
                    head_size_multiple, largest_head_size);
    }
    return {sizes[0], sizes[1], sizes[2], sizes[2], sizes[3]};
}

/// Counted as FlashAttention's authors do: two products forward and five backward, and half of each under a
/// mask.
double operations_of(const AttentionShape& shape, AttentionPass pass) {
    const double product = 2 * static_cast<double>(shape.batch * shape.heads * shape.head_size) *
                           static_cast<double>(shape.queries * shape.keys);
    return product * (pass == AttentionPass::backward ? 5 : 2) / (shape.causal ? 2 : 1);
}

}  // namespace

void run_gpu_attention(const Parameters& parameters) {
    using namespace std::chrono_literals;
    const Pace pace = Pace::from(parameters, {{20, 200, 2s}, 20ms, 500ms});
    const auto passes = parameters.choices("passes", "forward,backward", {"forward", "backward"});
    const WorkSeed seed = WorkSeed::from(parameters);
    std::vector<AttentionShape> shapes;
    for (const std::string& text : parameters.list("shapes", "b4h32s2048d128,b16h16s512d64")) {
        for (const std::string& mask : parameters.choices("masks", "causal,full", {"causal", "full"}))
            shapes.emplace_back(parse_attention_shape(text)).causal = mask == "causal";
    }
    run_with_cudnn(parameters, [=](GpuSession& session) {
        for (const AttentionShape& shape : shapes) {
            for (const AttentionPass pass : {AttentionPass::forward, AttentionPass::backward}) {
                const char* const name = pass == AttentionPass::forward ? "forward" : "backward";
                if (!passes.contains(name)) continue;
                const std::string metric =
                    fmt::format("bf16_b{}h{}s{}d{}_{}_{}", shape.batch, shape.heads, shape.keys,
                                shape.head_size, shape.causal ? "causal" : "full", name);
                session.measure(metric, "TFLOP/s", Better::higher, [&] {
                    return measure_model_work(session, pace, seed, operations_of(shape, pass),
                                              attention_work(session, shape, pass, CheckedWork::max_outputs));
                });
            }
        }
    });
}

}  // namespace fleetvet::microbench
