#include "microbench/gpu/gemm.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"

namespace fleetvet::microbench {
namespace {

/// With fast accumulation, the tensor cores of Ada and Hopper keep 13 bits of a running sum's fraction. In a
/// model of that, sums of 8192 products are off by 0.25%, as a root mean square.
constexpr double fast_accumulation_rounding = 0x1p-6;

constexpr std::array<Precision, 10> precisions{{
    {"fp64", Element::f64, Element::f64, CUBLAS_COMPUTE_64F, 0, 0x1p-36},
    {"fp32", Element::f32, Element::f32, CUBLAS_COMPUTE_32F, 0, 0x1p-14},
    {"tf32", Element::f32, Element::f32, CUBLAS_COMPUTE_32F_FAST_TF32, 80, 0x1p-8},
    {"fp16", Element::f16, Element::f16, CUBLAS_COMPUTE_32F, 0, 0x1p-9},
    {"bf16", Element::bf16, Element::bf16, CUBLAS_COMPUTE_32F, 80, 0x1p-8},
    {"fp8", Element::e4m3, Element::bf16, CUBLAS_COMPUTE_32F, 89, 0x1p-7},
    {"int8", Element::i8, Element::i32, CUBLAS_COMPUTE_32I, 75, 0},
    {"fp8-fast", Element::e4m3, Element::bf16, CUBLAS_COMPUTE_32F, 89, fast_accumulation_rounding, true},
    {"mxfp8", Element::bf16, Element::bf16, CUBLAS_COMPUTE_32F, 100, 0x1p-7, false, BlockFormat::mxfp8},
    {"nvfp4", Element::bf16, Element::bf16, CUBLAS_COMPUTE_32F, 100, 0x1p-7, false, BlockFormat::nvfp4},
}};

constexpr std::size_t largest_dimension = 1 << 17;

cudaDataType_t data_type(Element element) {
    constexpr std::array types{CUDA_R_64F,     CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF,
                               CUDA_R_8F_E4M3, CUDA_R_8I,  CUDA_R_32I};
    return types.at(static_cast<std::size_t>(element));
}

/// Block formats came with cuBLASLt 12.8.
constexpr std::size_t first_version_with_blocks = 120800;

/// A line of FP4 must be a multiple of 16 bytes, and one of MXFP8 whole blocks.
constexpr std::size_t block_depth_multiple = 32;

/// The type of alpha and beta.
Element scale_element(const Precision& precision) {
    return precision.output == Element::f64 || precision.output == Element::i32 ? precision.output
                                                                                : Element::f32;
}

void check_blas(cublasStatus_t status, std::string_view call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const bool lacking = status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH;
    if (!lacking) check(cudaDeviceSynchronize(), call);  // tells the cause, if the GPU has failed
    throw GpuFault(lacking ? Outcome::unsupported : Outcome::error, "{} gave {}", call,
                   cublasLtGetStatusName(status));
}

template <typename Value>
void describe(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t which, Value value) {
    check_blas(
        cublasLtMatmulDescSetAttribute(operation, which, static_cast<const void*>(&value), sizeof value),
        "cublasLtMatmulDescSetAttribute");
}

/// Returns the type of the inputs' elements.
cudaDataType_t describe_blocks([[maybe_unused]] cublasLtMatmulDesc_t operation,
                               [[maybe_unused]] const BlockMatrix& a, [[maybe_unused]] const BlockMatrix& b) {
#if CUBLAS_VER_MAJOR * 100 + CUBLAS_VER_MINOR >= 1208
    const bool is_fp8 = a.format == BlockFormat::mxfp8;
    const std::int32_t mode =
        is_fp8 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 : CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3;
    describe(operation, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode);
    describe(operation, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode);
    describe<const void*>(operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, a.scales);
    describe<const void*>(operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, b.scales);
    return is_fp8 ? CUDA_R_8F_E4M3 : CUDA_R_4F_E2M1;
#else
    throw GpuFault(Outcome::unsupported, "block formats need a build with CUDA 12.8 or later");
#endif
}

/// Of either sign, from 1 to 2, with few enough bits that their sums over whole numbers are exact.
std::vector<double> checksum_weights(std::size_t count) {
    std::vector<double> weights(count);
    for (std::size_t i = 0; i < count; ++i) {
        const std::uint64_t hash = scramble(i);
        weights[i] = (1 + static_cast<double>(hash % 256) / 256) * (hash >> 63 == 0 ? 1 : -1);
    }
    return weights;
}

}  // namespace

const Precision& precision_named(std::string_view name) {
    std::vector<std::string> names;
    for (const Precision& precision : precisions) {
        if (precision.name == name) return precision;
        names.emplace_back(precision.name);
    }
    throw Error("{} is not a precision; {}", quoted(name), suggest(name, names));
}

std::vector<std::size_t> parse_dimensions(std::string_view text) {
    std::vector<std::size_t> sizes;
    for (const std::string& piece : split(text, 'x')) {
        const auto size =
            static_cast<std::size_t>(std::max<std::int64_t>(parse_integer(piece).value_or(0), 0));
        if (size == 0 || size % 16 != 0 || size > largest_dimension) {
            throw Error("in {}, each size must be a multiple of 16, up to {}", quoted(text),
                        largest_dimension);
        }
        sizes.push_back(size);
    }
    return sizes;
}

GemmShape parse_gemm_shape(std::string_view text) {
    const std::vector<std::size_t> sizes = parse_dimensions(text);
    if (sizes.size() == 1) return {sizes[0], sizes[0], sizes[0]};
    if (sizes.size() != 3) throw Error("the shape {} is neither N nor MxNxK", quoted(text));
    return {sizes[0], sizes[1], sizes[2]};
}

GemmShape default_gemm_shape(const Gpu& gpu, const Precision& precision) {
    std::size_t side = precision.input == Element::f64 && !gpu.fast_fp64 ? 2048 : 8192;
    while (side > 16 && 3 * side * side * sizeof(double) > gpu.memory_bytes / 4) side /= 2;
    return {side, side, side};
}

std::string gemm_metric(const Precision& precision, const GemmShape& shape) {
    return fmt::format("{}_{}x{}x{}", precision.name, shape.m, shape.n, shape.k);
}

// 32 MiB is the workspace that NVIDIA recommends from Hopper on.
Blas::Blas(GpuSession& on) : session(on), workspace(on.gpu().fitting(32 << 20, 32)) {
    cublasLtHandle_t made = nullptr;
    check_blas(cublasLtCreate(&made), "cublasLtCreate");
    handle.reset(made);
}

Gemm::Gemm(Blas& blas, const Precision& precision, GemmShape shape, std::size_t outputs)
    : blas_(blas),
      precision_(precision),
      shape_(shape),
      output_bytes_(shape.m * shape.n * size_bytes_of(precision.output)),
      output_stride_((output_bytes_ + 255) / 256 * 256) {
    require_support();
    if (precision.blocks != BlockFormat::none) {
        allocate_blocks(a_, shape.m);
        allocate_blocks(b_, shape.n);
    }
    choose_algorithm();
    a_.values = DeviceBuffer(shape.m * shape.k * size_bytes_of(precision.input));
    b_.values = DeviceBuffer(shape.k * shape.n * size_bytes_of(precision.input));
    outputs_ = std::clamp<std::size_t>(blas.session.gpu().memory_bytes / 8 / output_stride_, 1, outputs);
    d_ = DeviceBuffer(output_stride_ * outputs_);
    blas.session.poison(d_.as(), d_.size_bytes());
    try {
        check_against_reference(true);
        check_against_reference(false);
    } catch (const WrongResult& wrong) {
        // These rest on a layout of scales, or on an accumulator whose width NVIDIA does not state.
        if (precision.fast_accumulation || precision.blocks != BlockFormat::none)
            throw unproven(wrong, "cuBLASLt");
        throw;
    }
    checked_digest_ = digest(1);
    blas.session.poison(d_.as(), output_bytes_);
}

void Gemm::require_support() const {
    const int capability = blas_.session.gpu().capability;
    if (capability < precision_.min_capability) {
        throw GpuFault(Outcome::unsupported, "{} needs compute capability {:.1f}, and this GPU has {:.1f}",
                       precision_.name, precision_.min_capability / 10.0, capability / 10.0);
    }
    if (precision_.blocks == BlockFormat::none) return;
    if (cublasLtGetVersion() < first_version_with_blocks)
        throw GpuFault(Outcome::unsupported, "{} needs cuBLASLt 12.8 or later", precision_.name);
    if (shape_.k % block_depth_multiple != 0) {
        throw GpuFault(Outcome::unsupported, "{} needs a K that is a multiple of {}", precision_.name,
                       block_depth_multiple);
    }
}

void Gemm::allocate_blocks(Input& input, std::size_t lines) {
    input.blocks = {precision_.blocks, lines, shape_.k};
    input.elements = DeviceBuffer(input.blocks.element_bytes());
    input.scales = DeviceBuffer(input.blocks.scale_bytes());
    input.blocks.elements = input.elements.as<std::uint8_t>();
    input.blocks.scales = input.scales.as<std::uint8_t>();
    check(cudaMemsetAsync(input.scales.as(), 0, input.scales.size_bytes(), blas_.session.stream()),
          "cudaMemsetAsync");
}

void Gemm::choose_algorithm() {
    cublasLtMatmulDesc_t operation = nullptr;
    check_blas(cublasLtMatmulDescCreate(&operation, precision_.compute, data_type(scale_element(precision_))),
               "cublasLtMatmulDescCreate");
    operation_.reset(operation);
    describe<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA,
                           shape_.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    describe<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB,
                           shape_.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (precision_.fast_accumulation) describe<std::int8_t>(operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1);
    const cudaDataType_t input = precision_.blocks == BlockFormat::none
                                     ? data_type(precision_.input)
                                     : describe_blocks(operation, a_.blocks, b_.blocks);

    // A layout describes the matrix as it is stored, before any transposing.
    const auto make_layout = [](cudaDataType_t type, std::size_t rows, std::size_t columns, bool transpose) {
        if (transpose) std::swap(rows, columns);
        cublasLtMatrixLayout_t layout = nullptr;
        check_blas(cublasLtMatrixLayoutCreate(&layout, type, rows, columns, static_cast<std::int64_t>(rows)),
                   "cublasLtMatrixLayoutCreate");
        return Layout(layout);
    };
    a_layout_ = make_layout(input, shape_.m, shape_.k, shape_.transpose_a);
    b_layout_ = make_layout(input, shape_.k, shape_.n, shape_.transpose_b);
    d_layout_ = make_layout(data_type(precision_.output), shape_.m, shape_.n, false);

    cublasLtMatmulPreference_t preference = nullptr;
    check_blas(cublasLtMatmulPreferenceCreate(&preference), "cublasLtMatmulPreferenceCreate");
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t which, auto value) {
        check_blas(cublasLtMatmulPreferenceSetAttribute(preference, which, &value, sizeof value),
                   "cublasLtMatmulPreferenceSetAttribute");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{blas_.workspace.size_bytes()});
    // The checks need partial sums that are kept in full precision and added in a fixed order.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    // The library's first choice: timing several would let equal GPUs end up with different kernels.
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    check_blas(cublasLtMatmulAlgoGetHeuristic(blas_.handle.get(), operation, a_layout_.get(), b_layout_.get(),
                                              d_layout_.get(), d_layout_.get(), preference, 1, &best, &found),
               "cublasLtMatmulAlgoGetHeuristic");
    if (found == 0 || best.state != CUBLAS_STATUS_SUCCESS) {
        throw GpuFault(Outcome::unsupported, "cuBLASLt has no algorithm for {} on this GPU",
                       gemm_metric(precision_, shape_));
    }
    algorithm_ = best.algo;
}

void Gemm::queue(std::size_t output) {
    const auto multiply = [&](auto alpha) {
        const decltype(alpha) beta = 0;
        std::byte* d = d_.as() + output * output_stride_;
        check_blas(cublasLtMatmul(blas_.handle.get(), operation_.get(), &alpha, a_.data(), a_layout_.get(),
                                  b_.data(), b_layout_.get(), &beta, d, d_layout_.get(), d, d_layout_.get(),
                                  &algorithm_, blas_.workspace.as(), blas_.workspace.size_bytes(),
                                  blas_.session.stream()),
                   "cublasLtMatmul");
    };
    switch (scale_element(precision_)) {
        case Element::f64: return multiply(1.0);
        case Element::i32: return multiply(std::int32_t{1});
        default: return multiply(1.0F);
    }
}

std::pair<MatrixView, MatrixView> Gemm::input_views() const {
    return {{a_.values.as(), precision_.input, shape_.k, shape_.m, !shape_.transpose_a},
            {b_.values.as(), precision_.input, shape_.n, shape_.k, !shape_.transpose_b}};
}

void Gemm::multiply_new_inputs(Word seed, double range, bool whole_numbers) {
    GpuSession& session = blas_.session;
    const auto [a, b] = input_views();
    const double amplitude = precision_.input == Element::i8 ? 127 : range;
    const std::size_t b_spacing = (shape_.k + exact_up_to - 1) / exact_up_to;
    session.launch(FillKernel{a, seed, amplitude, whole_numbers ? 1U : 0U},
                   std::min(a.lines * a.length, session.full_grid()));
    session.launch(FillKernel{b, seed + 1, amplitude, whole_numbers ? b_spacing : 0},
                   std::min(b.lines * b.length, session.full_grid()));
    for (const Input* input : {&a_, &b_}) {
        if (precision_.blocks == BlockFormat::none) break;
        session.launch(QuantizeKernel{input->values.as<std::uint16_t>(), input->blocks, whole_numbers},
                       std::min(input->blocks.lines * input->blocks.blocks_per_line(), session.full_grid()));
    }
    session.poison(d_.as(), output_bytes_);
    queue();
}

void Gemm::give_digest(WorkSeed seed) {
    multiply_new_inputs(seed.first_input(), precision_.blocks == BlockFormat::none ? seed.range() : 1, false);
    checked_digest_ = digest(1);
    Word algorithm = blas_.session.gpu().multiprocessors;  // it may split the sums among them
    for (const std::uint64_t word : algorithm_.data) algorithm = scramble(algorithm ^ word);
    blas_.session.set_digest(checked_digest_, fmt::format("{} algorithm={:08x} {}", seed.description(),
                                                          algorithm >> 32, program_version()));
}

/// For weights w, the sums wᵀD must equal (wᵀA)B, which our own kernels compute in double precision.
void Gemm::check_against_reference(bool whole_numbers) {
    GpuSession& session = blas_.session;
    const std::size_t m = shape_.m;
    const std::size_t n = shape_.n;
    const std::size_t k = shape_.k;
    const auto [a, b] = input_views();
    const MatrixView d{d_.as(), precision_.output, n, m, true};
    multiply_new_inputs(1, 1, whole_numbers);

    const std::vector<double> weights = checksum_weights(m);
    const DeviceBuffer vectors((m + k + 2 * n) * sizeof(double));
    auto* const w = vectors.as<double>();
    double* const wa = w + m;
    double* const both = wa + k;
    session.copy(w, weights.data(), m * sizeof(double));
    session.launch(LineSumsKernel{a, w, wa}, k);
    session.launch(LineSumsKernel{b, wa, both}, n);
    session.launch(LineSumsKernel{d, w, both + n}, n);
    std::vector<double> sums(2 * n);
    session.copy(sums.data(), both, sums.size() * sizeof(double));

    // Rounding errors add up as a random walk. A result's deviation is √k / 3, and a weight is below 2.
    // The accumulator's own error grows with k, and `rounding` allows for 8192.
    const double depth = std::max(1.0, static_cast<double>(k) / 8192);
    const double walk = precision_.rounding * depth * 2 * std::sqrt(static_cast<double>(m * k)) / 3;
    const double tolerance = whole_numbers ? 0 : 8 * walk;
    for (std::size_t column = 0; column < n; ++column) {
        if (std::abs(sums[n + column] - sums[column]) <= tolerance) continue;
        throw WrongResult(fmt::format("in {} on {} inputs, column {} has the checksum {} and should have {}",
                                      gemm_metric(precision_, shape_), whole_numbers ? "whole" : "random",
                                      column, sums[n + column], sums[column]));
    }
}

Word Gemm::digest(std::size_t count) {
    return blas_.session.hash_outputs(d_.as(), output_bytes_, output_stride_, count);
}

void Gemm::verify(std::size_t count) {
    if (digest(count) != checked_digest_ * count)
        throw WrongResult(
            fmt::format("{} gave different bits for the same inputs", gemm_metric(precision_, shape_)));
    blas_.session.poison(d_.as(), count * output_stride_);
}

double Gemm::time(std::size_t count, const std::function<void()>& meanwhile) {
    return blas_.session.time(
        [&] {
            for (std::size_t output = 0; output < count; ++output) queue(output);
        },
        [&] { verify(count); }, meanwhile);
}

}  // namespace fleetvet::microbench
