#pragma once

#include <optional>

#include "microbench/gpu/gemm.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {

/// The matrix product that loads a GPU: the parameters `precision` and `shape`, or else what suits the GPU.
class LoadProduct {
public:
    explicit LoadProduct(const Parameters& parameters) {
        if (const std::string name = parameters.text("precision", ""); !name.empty())
            precision_ = &precision_named(name);
        if (const std::string sizes = parameters.text("shape", ""); !sizes.empty())
            shape_ = parse_gemm_shape(sizes);
    }

    [[nodiscard]] const Precision& precision(const Gpu& gpu) const {
        return precision_ != nullptr ? *precision_ : precision_named(gpu.capability >= 80 ? "bf16" : "fp16");
    }
    [[nodiscard]] GemmShape shape(const Gpu& gpu) const {
        return shape_.value_or(default_gemm_shape(gpu, precision(gpu)));
    }

private:
    const Precision* precision_ = nullptr;
    std::optional<GemmShape> shape_;
};

}  // namespace fleetvet::microbench
