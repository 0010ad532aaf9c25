#pragma once

// Attention and convolution on seeded inputs, as work that checks its own results. This needs none of cuDNN's
// headers.
//
// Each function chooses the engine, runs it and checks it. It throws a `GpuFault` that is `unsupported` where
// the build, the node or the GPU lacks something, and an `error` if the first results are wrong. The work
// holds the memory, and refers to the session. It has up to `outputs` outputs, as memory allows.

#include "microbench/cudnn/shapes.hpp"
#include "microbench/gpu/runtime/session.hpp"
#include "microbench/gpu/runtime/work_seed.hpp"

namespace fleetvet::microbench {

struct ModelWork : CheckedWork {
    /// Runs it on inputs of the seed and gives the session the result's digest, unless its bits may vary. The
    /// work cannot be verified afterwards.
    std::function<void(WorkSeed)> give_digest;
};

/// Such as "9.19.0". Throws a `GpuFault` that is `unsupported` if there is no cuDNN.
[[nodiscard]] std::string cudnn_version();

/// Fused flash attention, in BF16.
[[nodiscard]] ModelWork attention_work(GpuSession& session, const AttentionShape& shape, AttentionPass pass,
                                       std::size_t outputs);

/// `element` is BF16 or FP16.
[[nodiscard]] ModelWork convolution_work(GpuSession& session, const ConvolutionShape& shape,
                                         ConvolutionPass pass, Element element, std::size_t outputs);

}  // namespace fleetvet::microbench
