// Stands in for libcublasLt, with the rules that the manual gives for cublasLtMatmul.

#include <cublasLt.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "tests/gpu_standin/runtime.hpp"

using namespace fleetvet;
using namespace fleetvet::standin;

struct cublasLtContext {
    int gpu;
};

namespace {

struct Operation {
    cublasComputeType_t compute;
    cudaDataType_t scale;
    bool transpose_a = false;
    bool transpose_b = false;
    bool fast_accumulation = false;
    std::array<std::int32_t, 2> scale_modes{};  ///< Of A and B.
    std::array<const std::uint8_t*, 2> scales{};
    bool has_run = false;
};

// By number, since headers before CUDA 12.8 lack them.
constexpr int fp4_type = 33;
constexpr int a_scale_mode = 31;
constexpr int b_scale_mode = 32;
constexpr std::int32_t e4m3_for_16 = 1;
constexpr std::int32_t e8m0_for_32 = 2;
constexpr std::size_t first_version_with_blocks = 120800;
#if CUBLAS_VER_MAJOR * 100 + CUBLAS_VER_MINOR >= 1208
static_assert(fp4_type == CUDA_R_4F_E2M1 && a_scale_mode == CUBLASLT_MATMUL_DESC_A_SCALE_MODE &&
              b_scale_mode == CUBLASLT_MATMUL_DESC_B_SCALE_MODE &&
              e4m3_for_16 == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3 &&
              e8m0_for_32 == CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0);
#endif

/// A sum of products as Ada's tensor cores keep it: 16 at a time, they and the sum so far are cut to 13 bits
/// below the largest of them, and so is the new sum. Hopper takes 32 at a time, and so loses less.
template <typename Number>
Number narrow_sum(const Number* a, const Number* b, std::size_t count) {
    const auto cut = [](double value, double largest) {
        const double unit = largest == 0 ? 1 : std::ldexp(1, std::ilogb(largest) - 13);
        return std::trunc(value / unit) * unit;
    };
    double sum = 0;
    for (std::size_t first = 0; first < count; first += 16) {
        double largest = std::abs(sum);
        for (std::size_t i = first; i < first + 16; ++i)
            largest = std::max<double>(largest, std::abs(a[i] * b[i]));
        sum = cut(sum, largest);
        for (std::size_t i = first; i < first + 16; ++i) sum += cut(a[i] * b[i], largest);
        sum = cut(sum, std::abs(sum));
    }
    return static_cast<Number>(sum);
}

struct Layout {
    cudaDataType_t type;
    std::size_t rows;
    std::size_t columns;
    std::size_t leading;
};

struct Preference {
    std::uint64_t workspace_bytes = 0;
};

struct Combination {
    cublasComputeType_t compute;
    cudaDataType_t scale;
    int input;
    cudaDataType_t output;
    fleetvet::microbench::Element input_element, output_element;
    int capability;
    double speed;
    std::int32_t scale_mode = 0;
};

constexpr std::array<Combination, 9> combinations{{
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, fleetvet::microbench::Element::f64,
     fleetvet::microbench::Element::f64, 0, 0.125},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, fleetvet::microbench::Element::f32,
     fleetvet::microbench::Element::f32, 0, 0.25},
    {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, fleetvet::microbench::Element::f32,
     fleetvet::microbench::Element::f32, 80, 0.5},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F, fleetvet::microbench::Element::f16,
     fleetvet::microbench::Element::f16, 0, 1},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF, fleetvet::microbench::Element::bf16,
     fleetvet::microbench::Element::bf16, 80, 1},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8F_E4M3, CUDA_R_16BF, fleetvet::microbench::Element::e4m3,
     fleetvet::microbench::Element::bf16, 89, 2},
    {CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I, fleetvet::microbench::Element::i8,
     fleetvet::microbench::Element::i32, 75, 2},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8F_E4M3, CUDA_R_16BF, fleetvet::microbench::Element::e4m3,
     fleetvet::microbench::Element::bf16, 100, 2, e8m0_for_32},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, fp4_type, CUDA_R_16BF, fleetvet::microbench::Element::e4m3,
     fleetvet::microbench::Element::bf16, 100, 4, e4m3_for_16},
}};

constexpr std::uint64_t algorithm_mark = 0x5ca1ab1e;

template <typename Own, typename Handle>
Own& own(Handle handle) {
    return *reinterpret_cast<Own*>(handle);
}

template <typename Handle, typename Own>
cublasStatus_t create(Handle* handle, Own value) {
    *handle = reinterpret_cast<Handle>(opened(new Own(value)));
    return CUBLAS_STATUS_SUCCESS;
}

template <typename Own, typename Handle>
cublasStatus_t destroy(Handle handle) {
    close_handle(&own<Own>(handle));
    return CUBLAS_STATUS_SUCCESS;
}

struct Problem {
    Operation& operation;
    const Layout &a, &b, &c, &d;
    const Combination* types = nullptr;

    [[nodiscard]] std::size_t k() const { return operation.transpose_a ? a.rows : a.columns; }

    [[nodiscard]] cublasStatus_t check(int gpu) {
        if ((operation.transpose_a ? a.columns : a.rows) != d.rows ||
            (operation.transpose_b ? b.columns : b.rows) != k() ||
            (operation.transpose_b ? b.rows : b.columns) != d.columns || c.rows != d.rows ||
            c.columns != d.columns) {
            return refuse(CUBLAS_STATUS_INVALID_VALUE, "the matrices' sizes do not fit together");
        }
        types = std::ranges::find_if(combinations, [&](const Combination& each) {
            return each.compute == operation.compute && each.scale == operation.scale &&
                   each.input == a.type && each.input == b.type && each.output == c.type &&
                   each.output == d.type && each.scale_mode == operation.scale_modes[0] &&
                   each.scale_mode == operation.scale_modes[1];
        });
        if (types == combinations.end())
            return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "no such combination of types");
        if (setting("capability", gpu) < types->capability) return CUBLAS_STATUS_NOT_SUPPORTED;
        if (operation.fast_accumulation && (a.type != CUDA_R_8F_E4M3 || types->scale_mode != 0))
            return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "fast accumulation is for FP8 with one scale");
        if (types->scale_mode != 0) {
            if (!operation.scales[0] || !operation.scales[1])
                return refuse(CUBLAS_STATUS_INVALID_VALUE, "a block format has no scales");
            if (k() % 32 != 0)
                return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "K is misaligned for a block format");
        }
        if (size_bytes_of(types->input_element) > 1) return CUBLAS_STATUS_SUCCESS;
        if (!operation.transpose_a || operation.transpose_b) {
            return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "FP8 and INT8 need A transposed and B not");
        }
        const std::size_t multiple = a.type == CUDA_R_8I ? 4 : 16;
        for (const std::size_t size : {a.leading, b.leading, d.leading, d.rows, k()}) {
            if (size % multiple != 0)
                return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "a dimension is misaligned for 8-bit types");
        }
        return CUBLAS_STATUS_SUCCESS;
    }

    [[nodiscard]] std::size_t block_length() const { return types->scale_mode == e8m0_for_32 ? 32 : 16; }

    /// Scales are padded to whole tiles of 128 by 4.
    [[nodiscard]] std::size_t padded_blocks() const { return (k() / block_length() + 3) / 4 * 4; }
    [[nodiscard]] std::size_t scale_bytes(const Layout& layout) const {
        return (layout.columns + 127) / 128 * 128 * padded_blocks();
    }

    /// After "1D Block Scaling Factors Layout" in the manual.
    [[nodiscard]] double scale_of(const std::uint8_t* scales, std::size_t outer, std::size_t place) const {
        const std::size_t inner = place / block_length();
        const std::uint8_t* tile = scales + (inner / 4 * 4 + outer / 128 * padded_blocks()) * 128;
        const std::uint8_t code = tile[outer % 32 * 16 + outer % 128 / 32 * 4 + inner % 4];
        return types->scale_mode == e8m0_for_32 ? std::ldexp(1, code - 127)
                                                : microbench::Fp8::decode(code & 0x7fU);
    }

    [[nodiscard]] double input_at(const void* data, std::size_t index) const {
        if (types->input != fp4_type) return load_element(data, types->input_element, index);
        constexpr std::array sizes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
        const unsigned code = static_cast<const std::uint8_t*>(data)[index / 2] >> (index % 2 * 4);
        return (code & 8) != 0 ? -sizes.at(code & 7) : sizes.at(code & 7);
    }

    /// Rows of op(A), or columns of op(B), each of length k.
    template <typename Number>
    [[nodiscard]] std::vector<Number> lines(const void* data, const std::uint8_t* scales,
                                            const Layout& layout, bool along_columns) const {
        std::vector<Number> values(layout.rows * layout.columns);
        for (std::size_t column = 0; column < layout.columns; ++column) {
            for (std::size_t row = 0; row < layout.rows; ++row) {
                double value = input_at(data, column * layout.leading + row);
                if (types->scale_mode != 0) value *= scale_of(scales, column, row);
                if (operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32) {
                    value = microbench::same_bits<float>(
                        microbench::same_bits<std::uint32_t>(static_cast<float>(value)) & ~0x1fffU);
                }
                values[along_columns ? column * k() + row : row * k() + column] = static_cast<Number>(value);
            }
        }
        return values;
    }

    /// `Number` is the accumulator, whose rounding the product's checks must allow for.
    template <typename Number>
    void multiply(const void* alpha, const void* a_data, const void* b_data, const void* beta,
                  const void* c_data, void* d_data) const {
        const std::vector<Number> rows = lines<Number>(a_data, operation.scales[0], a, operation.transpose_a);
        const std::vector<Number> columns =
            lines<Number>(b_data, operation.scales[1], b, !operation.transpose_b);
        const std::size_t depth = k();
        for (std::size_t column = 0; column < d.columns; ++column) {
            for (std::size_t row = 0; row < d.rows; ++row) {
                Number sum = 0;
                if (operation.fast_accumulation) {
                    sum = narrow_sum(&rows[row * depth], &columns[column * depth], depth);
                } else {
                    for (std::size_t i = 0; i < depth; ++i)
                        sum += rows[row * depth + i] * columns[column * depth + i];
                }
                double value = *static_cast<const Number*>(alpha) * sum;
                if (const Number factor = *static_cast<const Number*>(beta); factor != 0) {
                    value += factor * load_element(c_data, types->output_element, column * c.leading + row);
                }
                store_element(d_data, types->output_element, column * d.leading + row, value);
            }
        }
    }

    void apply_faults(int gpu, const void* a_data, void* d_data, cudaStream_t stream) const {
        const auto product = static_cast<double>(++usage(gpu).products);
        if (product == setting("flip_at", gpu)) *static_cast<unsigned char*>(d_data) ^= 1;
        if (product == setting("hang_at", gpu)) stream->hung = true;
        if (product == setting("lost_at", gpu)) remember(gpu, "lost");
        if (product == setting("lost_at", gpu) || product == setting("ecc_error_at", gpu) ||
            product == setting("crash_at", gpu))
            usage(gpu).dead = true;
        const double first = input_at(a_data, 0);
        const double wrong = setting("wrong_products", gpu);
        if (wrong == 1 || (wrong == 2 && first != std::round(first))) {
            const double value = load_element(d_data, types->output_element, 5);
            store_element(d_data, types->output_element, 5, value + (wrong == 1 ? 1 : 8));
        }
    }
};

}  // namespace

std::size_t cublasLtGetVersion() {
    return is_set("cublaslt_version") ? static_cast<std::size_t>(setting("cublaslt_version"))
                                      : CUBLAS_VERSION;
}

const char* cublasLtGetStatusName(cublasStatus_t status) {
    return status == CUBLAS_STATUS_NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED"
                                                 : "an error from the stand-in";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
    return create(handle, cublasLtContext{current_gpu()});
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    return destroy<cublasLtContext>(handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
    return create(operation, Operation{compute, scale});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
    return destroy<Operation>(operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              std::size_t size_bytes) {
    const auto take = [&]<typename Given>(auto& field, Given given) {
        if (size_bytes != sizeof given)
            return refuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute has the wrong size");
        std::memcpy(static_cast<void*>(&given), value, sizeof given);
        field = given;
        return CUBLAS_STATUS_SUCCESS;
    };
    auto& described = own<Operation>(operation);
    const int which = attribute;
    if (which == CUBLASLT_MATMUL_DESC_TRANSA) return take(described.transpose_a, std::int32_t{});
    if (which == CUBLASLT_MATMUL_DESC_TRANSB) return take(described.transpose_b, std::int32_t{});
    if (which == CUBLASLT_MATMUL_DESC_FAST_ACCUM) return take(described.fast_accumulation, std::int8_t{});
    if (which == CUBLASLT_MATMUL_DESC_A_SCALE_POINTER) return take(described.scales[0], described.scales[0]);
    if (which == CUBLASLT_MATMUL_DESC_B_SCALE_POINTER) return take(described.scales[1], described.scales[1]);
    if ((which == a_scale_mode || which == b_scale_mode) && cublasLtGetVersion() >= first_version_with_blocks)
        return take(described.scale_modes.at(which == a_scale_mode ? 0 : 1), std::int32_t{});
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute is unknown");
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns, std::int64_t leading) {
    if (leading < static_cast<std::int64_t>(rows))
        return refuse(CUBLAS_STATUS_INVALID_VALUE, "columns overlap");
    return create(layout, Layout{type, rows, columns, static_cast<std::size_t>(leading)});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
    return destroy<Layout>(layout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
    return create(preference, Preference{});
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
    return destroy<Preference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, std::size_t size_bytes) {
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES && size_bytes == sizeof(std::uint64_t)) {
        own<Preference>(preference).workspace_bytes = *static_cast<const std::uint64_t*>(value);
    } else if (attribute != CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK ||
               size_bytes != sizeof(std::uint32_t)) {
        return refuse(CUBLAS_STATUS_INVALID_VALUE, "a preference is unknown or has the wrong size");
    }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
    *found = 0;
    if (wanted < 1) return refuse(CUBLAS_STATUS_INVALID_VALUE, "no algorithm is asked for");
    Problem problem{own<Operation>(operation), own<Layout>(a), own<Layout>(b), own<Layout>(c),
                    own<Layout>(d)};
    if (const cublasStatus_t status = problem.check(handle->gpu)) return status;
    const std::uint64_t workspace_bytes = own<Preference>(preference).workspace_bytes;
    results[0] = {.algo = {{algorithm_mark, workspace_bytes}},
                  .workspaceSize = workspace_bytes,
                  .state = CUBLAS_STATUS_SUCCESS};
    *found = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a, const void* b_data,
                              cublasLtMatrixLayout_t b, const void* beta, const void* c_data,
                              cublasLtMatrixLayout_t c, void* d_data, cublasLtMatrixLayout_t d,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
    const int gpu = handle->gpu;
    if (gpu != current_gpu()) return refuse(CUBLAS_STATUS_EXECUTION_FAILED, "the handle is another device's");
    if (accept_work(stream) != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
    Problem problem{own<Operation>(operation), own<Layout>(a), own<Layout>(b), own<Layout>(c),
                    own<Layout>(d)};
    if (const cublasStatus_t status = problem.check(gpu)) return status;
    if (algorithm != nullptr &&
        (algorithm->data[0] != algorithm_mark || algorithm->data[1] > workspace_bytes)) {
        return refuse(CUBLAS_STATUS_INVALID_VALUE, "the algorithm is unknown or lacks its workspace");
    }
    if (owner_of(alpha, 1).value_or(pinned_host) != pinned_host) {
        return refuse(CUBLAS_STATUS_INVALID_VALUE,
                      "alpha is on the device, and the pointer mode is the host's");
    }
    // A preference assumes 256-byte alignment unless it is told otherwise.
    const auto holds = [&](const void* data, const Layout& layout, fleetvet::microbench::Element element) {
        const std::size_t count = layout.leading * layout.columns;
        return is_reachable(gpu, data,
                            int{layout.type} == fp4_type ? count / 2 : count * size_bytes_of(element), 256);
    };
    const Combination& types = *problem.types;
    if (!holds(a_data, problem.a, types.input_element) || !holds(b_data, problem.b, types.input_element) ||
        !holds(c_data, problem.c, types.output_element) || !holds(d_data, problem.d, types.output_element) ||
        (workspace_bytes > 0 && !is_reachable(gpu, workspace, workspace_bytes, 256))) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (types.scale_mode != 0 &&
        (!is_reachable(gpu, problem.operation.scales[0], problem.scale_bytes(problem.a), 16) ||
         !is_reachable(gpu, problem.operation.scales[1], problem.scale_bytes(problem.b), 16))) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (!std::exchange(problem.operation.has_run, true) && is_behind_gate()) {
        return refuse(CUBLAS_STATUS_EXECUTION_FAILED,
                      "loading a product's kernel waits for the gate before it");
    }

    if (static_cast<double>(usage(gpu).products + 1) != setting("idle_product_at", gpu)) {
        switch (types.scale) {
            case CUDA_R_64F: problem.multiply<double>(alpha, a_data, b_data, beta, c_data, d_data); break;
            case CUDA_R_32I:
                problem.multiply<std::int32_t>(alpha, a_data, b_data, beta, c_data, d_data);
                break;
            default: problem.multiply<float>(alpha, a_data, b_data, beta, c_data, d_data);
        }
    }
    problem.apply_faults(gpu, a_data, d_data, stream);
    const auto stutter_every = static_cast<long>(setting("stutter_every", gpu));
    const bool stutters = stutter_every != 0 && usage(gpu).products % stutter_every == 0;
    const double speed = types.speed * (problem.operation.fast_accumulation ? 1.25 : 1) *
                         setting("gemm_speed", gpu) * (is_overheated(gpu) ? 0.7 : 1) * (stutters ? 0.1 : 1);
    const double seconds = 2.0 * static_cast<double>(problem.d.rows * problem.d.columns * problem.k()) /
                           (rate("gemm", gpu) * speed);
    usage(gpu).gemm_seconds += seconds;
    advance(stream, seconds);
    return CUBLAS_STATUS_SUCCESS;
}
