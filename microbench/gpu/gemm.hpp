#pragma once

#include <cublasLt.h>

#include <span>
#include <string>
#include <string_view>

#include "microbench/gpu/runtime/session.hpp"
#include "microbench/gpu/runtime/work_seed.hpp"

namespace fleetvet::microbench {

struct Precision {
    std::string_view name;
    Element input;  ///< With `blocks`, the format in which the checks see the inputs.
    Element output;
    cublasComputeType_t compute;
    int min_capability;
    double rounding;  ///< Bounds the typical error of one result, relative to a typical result.
    bool fast_accumulation = false;
    BlockFormat blocks = BlockFormat::none;

    [[nodiscard]] std::string_view unit() const { return input == Element::i8 ? "TOP/s" : "TFLOP/s"; }
};

/// Throws `Error`, with the valid names.
[[nodiscard]] const Precision& precision_named(std::string_view name);

/// D (m×n) = A (m×k) · B (k×n), in column-major order. Each size is a multiple of 16.
struct GemmShape {
    std::size_t m = 0;
    std::size_t n = 0;
    std::size_t k = 0;
    bool transpose_a = true;  ///< FP8, FP4 and INT8 have kernels only for these two defaults.
    bool transpose_b = false;

    [[nodiscard]] double operations() const {
        return 2.0 * static_cast<double>(m * n) * static_cast<double>(k);
    }
};

/// Reads sizes such as "1024x4096". Throws `Error` unless each is a multiple of 16.
[[nodiscard]] std::vector<std::size_t> parse_dimensions(std::string_view text);

/// Reads "MxNxK", or "N" for a cube. Throws `Error`.
[[nodiscard]] GemmShape parse_gemm_shape(std::string_view text);

/// The largest cube up to 8192 that suits the GPU's memory and, for FP64, its speed.
[[nodiscard]] GemmShape default_gemm_shape(const Gpu& gpu, const Precision& precision);

/// "bf16_8192x8192x8192".
[[nodiscard]] std::string gemm_metric(const Precision& precision, const GemmShape& shape);

/// cuBLASLt on a session's stream.
struct Blas {
    explicit Blas(GpuSession& on);

    GpuSession& session;
    Owned<cublasLtHandle_t, cublasLtDestroy> handle;
    DeviceBuffer workspace;
};

/// A matrix product on seeded random inputs, which proves its own results. docs/how-it-works/measuring.md
/// says how.
class Gemm {
public:
    /// Chooses the algorithm, runs it and checks it. Throws `WrongResult`, or a `GpuFault` that is
    /// `unsupported`. There are up to `outputs` result matrices, as memory allows.
    Gemm(Blas& blas, const Precision& precision, GemmShape shape, std::size_t outputs = 1);

    [[nodiscard]] std::size_t outputs() const { return outputs_; }

    /// Queues the product into one of the result matrices.
    void queue(std::size_t output = 0);

    /// Throws `WrongResult` unless the first `count` results equal the checked one, bit for bit. It leaves
    /// them wrong, so that a product that writes nothing fails the next time.
    void verify(std::size_t count = 1);

    /// The seconds that `count` products take, each verified afterwards.
    [[nodiscard]] double time(std::size_t count, const std::function<void()>& meanwhile = {});

    /// Multiplies inputs of the seed, in a range that it picks, and gives the session the result's digest.
    /// Time the product first, since its speed depends on the inputs.
    void give_digest(WorkSeed seed);

private:
    using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

    /// A or B. In a block format, the product reads `blocks`, and `values` are what those stand for.
    struct Input {
        DeviceBuffer values;
        DeviceBuffer elements;
        DeviceBuffer scales;
        BlockMatrix blocks{};

        [[nodiscard]] const void* data() const {
            return blocks.elements != nullptr ? blocks.elements : values.as<void>();
        }
    };

    void require_support() const;
    void allocate_blocks(Input& input, std::size_t lines);
    void choose_algorithm();
    [[nodiscard]] std::pair<MatrixView, MatrixView> input_views() const;
    void multiply_new_inputs(Word seed, double range, bool whole_numbers);
    void check_against_reference(bool whole_numbers);
    [[nodiscard]] Word digest(std::size_t count);

    Blas& blas_;
    const Precision& precision_;
    GemmShape shape_;
    std::size_t output_bytes_;
    std::size_t output_stride_;
    std::size_t outputs_ = 1;
    Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
    Layout a_layout_;
    Layout b_layout_;
    Layout d_layout_;
    cublasLtMatmulAlgo_t algorithm_{};
    Input a_;
    Input b_;
    DeviceBuffer d_;
    Word checked_digest_ = 0;
};

}  // namespace fleetvet::microbench
