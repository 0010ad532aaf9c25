#pragma once

// The same work on every multiprocessor. Each block computes the same results from the same seed, and hashes
// every one, so blocks whose hashes differ prove a fault, whatever the right results are.
//
// Threads of a block cooperate here, which they cannot on the host. There the tensor cores, the shared memory
// and the reductions only pass on their inputs.

#include <cmath>

#include "microbench/gpu/runtime/kernels.hpp"

namespace fleetvet::microbench {

enum class ExecutionUnit : int {
    fp64,
    fp32,
    integer,
    special_functions,
    shared_memory,
    reduction,
    tensor_fp64,
    tensor_tf32,
    tensor_fp16,
    tensor_bf16,
    tensor_fp8,
    tensor_int8,
};

/// It must be zero before the launch.
struct BlockResult {
    Word digest;
    unsigned multiprocessor;
    unsigned lacks_unit;  ///< The code that the GPU runs was built for an architecture without it.
};

/// What the kernel asks of the multiprocessor that it runs on. A test gives it a faulty one.
struct ThisMultiprocessor {
    [[nodiscard]] FLEETVET_ANYWHERE static unsigned number() {
        unsigned number = 0;
#ifdef __CUDA_ARCH__
        asm volatile("mov.u32 %0, %%smid;" : "=r"(number));
#endif
        return number;
    }
    [[nodiscard]] FLEETVET_ANYWHERE static Word result(Word bits) {
        return bits;
    }
};

/// One thread's inputs, and the hash of its results.
template <typename Multiprocessor>
class IntegrityLane {
public:
    FLEETVET_ANYWHERE IntegrityLane(Multiprocessor& multiprocessor, unsigned lane, Word seed,
                                    unsigned exponents)
        : multiprocessor_(multiprocessor),
          lane_(lane),
          exponents_(exponents),
          state_(scramble(scramble(seed) + lane)) {}

    [[nodiscard]] FLEETVET_ANYWHERE Word digest() const { return digest_; }

    /// False if the unit is missing. All threads of a block must call it alike.
    FLEETVET_ANYWHERE bool exercise(ExecutionUnit unit) {
        switch (unit) {
            case ExecutionUnit::fp64:
                return arithmetic<double>({next_double(), next_double(), next_double()});
            case ExecutionUnit::fp32: return arithmetic<float>({next_float(), next_float(), next_float()});
            case ExecutionUnit::integer: return integers();
            case ExecutionUnit::special_functions: return special_functions();
            case ExecutionUnit::shared_memory: return shared_memory();
            case ExecutionUnit::reduction: return reduction();
            case ExecutionUnit::tensor_fp64: return tensor_fp64();
            default: return tensor(unit);
        }
    }

private:
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    static constexpr bool has_tensor_cores = false;  // of the shapes that are used here
#else
    static constexpr bool has_tensor_cores = true;
#endif

    /// Knuth's MMIX generator, with its strong high bits folded onto its weak low ones.
    FLEETVET_ANYWHERE Word next() {
        state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
        return state_ ^ (state_ >> 32);
    }

    /// As many finite numbers of a format as fill `Bits`, with random signs and fractions. Their exponents
    /// lie within ±`exponents_`, or ±`most` if that is less.
    template <typename Bits, int ExponentBits, int FractionBits>
    FLEETVET_ANYWHERE Bits next_numbers(unsigned most) {
        constexpr int width = 1 + ExponentBits + FractionBits;
        constexpr Bits each = ~Bits{0} / (~Bits{0} >> (8 * sizeof(Bits) - width));
        constexpr Bits bias = (Bits{1} << (ExponentBits - 1)) - 1;
        const Bits span = exponents_ < most ? exponents_ : most;
        const Bits random_bits = Bits{1} << (width - 1) | ((2 * span << FractionBits) - 1);
        return (static_cast<Bits>(next()) & random_bits * each) + ((bias - span) << FractionBits) * each;
    }
    FLEETVET_ANYWHERE double next_double() {
        return same_bits<double>(next_numbers<Word, 11, 52>(256));
    }
    FLEETVET_ANYWHERE float next_float(unsigned most = 32) {
        return same_bits<float>(next_numbers<unsigned, 8, 23>(most));
    }

    /// Each step is one to one, so a wrong bit always changes the hash.
    FLEETVET_ANYWHERE void keep(Word bits) {
        digest_ = (digest_ ^ multiprocessor_.result(bits)) * 0x9e3779b97f4a7c15;
        digest_ = digest_ << 23 | digest_ >> 41;
    }
    FLEETVET_ANYWHERE void keep(unsigned bits) {
        keep(Word{bits});
    }
    FLEETVET_ANYWHERE void keep(double value) {
        keep(same_bits<Word>(value));
    }
    FLEETVET_ANYWHERE void keep(float value) {
        keep(same_bits<unsigned>(value));
    }

    /// The inputs come in braces, where every compiler draws them in the same order.
    template <typename Real>
    FLEETVET_ANYWHERE bool arithmetic(const Real (&in)[3]) {
        const Real a = in[0];
        const Real b = in[1];
        const Real c = in[2];
        keep(std::fma(a, b, c));
        keep(a + b);
        keep(b * c);
        keep(a / c);
        return true;
    }

    FLEETVET_ANYWHERE bool integers() {
        const Word wide = next();
        const auto a = static_cast<unsigned>(next());
        const auto b = static_cast<unsigned>(next());
        keep(wide * a + b);
        keep(a + b);
        keep((a << (b & 31)) ^ (b >> (a & 31)));
        keep((a & b) | (a < b ? a : b));
        keep(a / (b >> 12 | 1));
        return true;
    }

    FLEETVET_ANYWHERE bool special_functions() {
        const float x = next_float(4);
        const float positive = std::fabs(next_float());
#ifdef __CUDA_ARCH__
        const float results[] = {__expf(x),         __sinf(x),        __cosf(x),
                                 __log2f(positive), rsqrtf(positive), __fdividef(1, positive)};
#else
        const float results[] = {
            std::exp(x), std::sin(x), std::cos(x), std::log2(positive), 1 / std::sqrt(positive),
            1 / positive};
#endif
        for (const float result : results) keep(result);
        return true;
    }

    /// Each thread reads what another wrote, in one row of the block's 32 KiB after another.
    FLEETVET_ANYWHERE bool shared_memory() {
        Word value = next();
#ifdef __CUDA_ARCH__
        constexpr unsigned rows = 16;
        __shared__ Word words[rows][block_threads];
        Word* const row = words[turn_ % rows];
        row[lane_] = value;
        // A row is written again only many barriers later, so one for each turn is enough.
        __syncthreads();
        value = row[(lane_ + 1 + turn_ % (block_threads - 1)) % block_threads];
#endif
        ++turn_;
        keep(value);
        return true;
    }

    /// Floats are summed across a warp in a fixed order, and integers across the block in any.
    FLEETVET_ANYWHERE bool reduction() {
        float sum = next_float();
        auto total = static_cast<unsigned>(next());
#ifdef __CUDA_ARCH__
        for (int distance = 16; distance > 0; distance /= 2)
            sum += __shfl_xor_sync(0xffffffff, sum, distance);
        __shared__ unsigned of_block;
        if (lane_ == 0) of_block = 0;
        __syncthreads();
        atomicAdd(&of_block, total);
        __syncthreads();
        total = of_block;
        __syncthreads();
#endif
        keep(sum);
        keep(total);
        return true;
    }

    // Which element of a matrix a register holds does not matter to the tensor cores' tests, as every one is
    // random.

    FLEETVET_ANYWHERE bool tensor_fp64() {
        [[maybe_unused]] const double a = next_double();
        [[maybe_unused]] const double b = next_double();
        double c[] = {next_double(), next_double()};
#if __CUDA_ARCH__ >= 800
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+d"(c[0]), "+d"(c[1])
                     : "d"(a), "d"(b));
#endif
        for (const double result : c) keep(result);
        return has_tensor_cores;
    }

    FLEETVET_ANYWHERE unsigned next_operand(ExecutionUnit unit) {
        switch (unit) {
            case ExecutionUnit::tensor_tf32: return next_numbers<unsigned, 8, 23>(32);
            case ExecutionUnit::tensor_fp16: return next_numbers<unsigned, 5, 10>(8);
            case ExecutionUnit::tensor_bf16: return next_numbers<unsigned, 8, 7>(32);
            case ExecutionUnit::tensor_fp8: return next_numbers<unsigned, 4, 3>(4);
            default: return static_cast<unsigned>(next());
        }
    }

    FLEETVET_ANYWHERE bool tensor(ExecutionUnit unit) {
        [[maybe_unused]] unsigned in[6];
        for (unsigned& operand : in) operand = next_operand(unit);
        // Small, so that they do not swallow the products.
        unsigned c[4];
        for (unsigned& sum : c) sum = next_numbers<unsigned, 8, 23>(1);
#if __CUDA_ARCH__ >= 800
#define FLEETVET_MMA(form)                                                                                   \
    asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])                                            \
                 : "r"(in[0]), "r"(in[1]), "r"(in[2]), "r"(in[3]), "r"(in[4]), "r"(in[5]))
        switch (unit) {
            case ExecutionUnit::tensor_tf32: FLEETVET_MMA("m16n8k8.row.col.f32.tf32.tf32.f32"); break;
            case ExecutionUnit::tensor_fp16: FLEETVET_MMA("m16n8k16.row.col.f32.f16.f16.f32"); break;
            case ExecutionUnit::tensor_bf16: FLEETVET_MMA("m16n8k16.row.col.f32.bf16.bf16.f32"); break;
            case ExecutionUnit::tensor_int8: FLEETVET_MMA("m16n8k32.row.col.s32.s8.s8.s32"); break;
#if __CUDA_ARCH__ >= 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
            case ExecutionUnit::tensor_fp8: FLEETVET_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32"); break;
#endif
            default: return false;
        }
#undef FLEETVET_MMA
#endif
        for (const unsigned result : c) keep(result);
        return has_tensor_cores;
    }

    Multiprocessor& multiprocessor_;
    unsigned lane_;
    unsigned exponents_;
    unsigned turn_ = 0;
    Word state_;
    Word digest_ = 0;
};

/// Launch it with `blocks` whole blocks.
struct IntegrityKernel {
    ExecutionUnit unit;
    Word seed;
    unsigned exponents;  ///< A power of two. Inputs lie between 2 to the minus and the plus of it, as their
                         ///< format allows.
    unsigned rounds;
    BlockResult* results;
    std::size_t blocks;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const { run_on(ThisMultiprocessor{}, thread); }

    template <typename Multiprocessor>
    FLEETVET_ANYWHERE void run_on(Multiprocessor multiprocessor, GridThread thread) const {
        const auto lane_number = static_cast<unsigned>(thread.index % block_threads);
        IntegrityLane<Multiprocessor> lane(multiprocessor, lane_number, seed, exponents);
        bool has_unit = true;
        for (unsigned round = 0; round < rounds && has_unit; ++round) has_unit = lane.exercise(unit);
        BlockResult& result = results[thread.index / block_threads];
#ifdef __CUDA_ARCH__
        atomicAdd(&result.digest, lane.digest());
#else
        result.digest += lane.digest();
#endif
        if (lane_number != 0) return;
        result.multiprocessor = multiprocessor.number();
        result.lacks_unit = has_unit ? 0 : 1;
    }
};

}  // namespace fleetvet::microbench
