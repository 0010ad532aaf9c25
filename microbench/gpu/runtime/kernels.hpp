#pragma once

// Every kernel of ours. Each is a struct of arguments whose call operator is one thread's work, so
// that the same code runs on the host. Any number of whole blocks gives the same result.

#include <chrono>
#include <cmath>

#include "microbench/gpu/runtime/elements.hpp"

namespace fleetvet::microbench {

inline constexpr std::size_t block_threads = 256;

struct GridThread {
    std::size_t index;
    std::size_t count;  ///< In the whole grid.
};

/// The type of CUDA's 64-bit atomic operations.
using Word = unsigned long long;

/// What a check found. On the host, threads run one after another.
struct Mismatches {
    Word count = 0;
    Word first = ~Word{0};  ///< The lowest wrong index.
    Word bits = 0;          ///< Every bit that was wrong somewhere.

    FLEETVET_ANYWHERE void add(Word index, Word wrong_bits) {
#ifdef __CUDA_ARCH__
        atomicAdd(&count, Word{1});
        atomicMin(&first, index);
        atomicOr(&bits, wrong_bits);
#else
        ++count;
        first = index < first ? index : first;
        bits |= wrong_bits;
#endif
    }
};

/// Holds its stream until the host raises `*released` to `ticket`, so that the work behind it is all
/// queued before any of it starts. Gives up after `limit_ns`, and notes that in `*expired`.
struct GateKernel {
    const volatile unsigned* released;
    volatile unsigned* expired;
    unsigned ticket;
    Word limit_ns;

    FLEETVET_ANYWHERE static Word now_ns() {
#ifdef __CUDA_ARCH__
        Word now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        return now;
#else
        return static_cast<Word>(std::chrono::steady_clock::now().time_since_epoch() /
                                 std::chrono::nanoseconds{1});
#endif
    }

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        if (thread.index != 0) return;
        const Word start = now_ns();
        while (*released < ticket) {
            if (now_ns() - start < limit_ns) continue;
            *expired = ticket;
            return;
        }
    }
};

/// The least work that proves a launch ran.
struct TickKernel {
    Word* ticks;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        if (thread.index == 0) ++*ticks;
    }
};

/// The unit of the bandwidth kernels: one 16-byte load or store.
struct alignas(16) Quad {
    float x, y, z, w;
};

enum class StreamOperation : int { copy, scale, add, triad };

/// STREAM's four: out = a, out = 3a, out = a + b, out = a + 3b.
template <StreamOperation Operation>
struct StreamKernel {
    static constexpr bool reads_b = Operation == StreamOperation::add || Operation == StreamOperation::triad;
    static constexpr float a_factor = Operation == StreamOperation::scale ? 3 : 1;
    static constexpr float b_factor = Operation == StreamOperation::triad ? 3 : (reads_b ? 1 : 0);
    static constexpr std::size_t quads_per_thread = 2;

    Quad* out;
    const Quad* a;
    const Quad* b;
    std::size_t count;

    FLEETVET_ANYWHERE Quad compute(std::size_t i) const {
        const Quad p = a[i];
        if constexpr (reads_b) {
            const Quad q = b[i];
            return {p.x + b_factor * q.x, p.y + b_factor * q.y, p.z + b_factor * q.z, p.w + b_factor * q.w};
        } else if constexpr (Operation == StreamOperation::scale) {
            return {a_factor * p.x, a_factor * p.y, a_factor * p.z, a_factor * p.w};
        } else {
            return p;
        }
    }

    /// A block takes a contiguous tile. Both loads come before either store, since one load a
    /// thread keeps too few bytes in flight to fill the newest memory.
    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        const std::size_t lane = thread.index % block_threads;
        for (std::size_t i = (thread.index - lane) * quads_per_thread + lane; i < count;
             i += thread.count * quads_per_thread) {
            if (i + block_threads < count) {
                const Quad first = compute(i);
                const Quad second = compute(i + block_threads);
                out[i] = first;
                out[i + block_threads] = second;
            } else {
                out[i] = compute(i);
            }
        }
    }
};

using CopyKernel = StreamKernel<StreamOperation::copy>;

/// Writes a bit pattern, or with `mismatches` checks it. Word i is `mask`, or with a seed, a hash of
/// its number under `mask`, which also shows a write that went to another address.
struct PatternKernel {
    Word* words;
    std::size_t count;
    Word first_index;
    Word seed;
    Word mask;
    Mismatches* mismatches;
    bool inverts;     ///< A check leaves each word's complement in its place.
    bool descending;  ///< From the highest address down, a grid's width at a time.

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        for (std::size_t turn = thread.index; turn < count; turn += thread.count) {
            const std::size_t i = descending ? count - 1 - turn : turn;
            const Word expected = (seed == 0 ? 0 : scramble((seed << 48) + first_index + i)) ^ mask;
            if (mismatches == nullptr) {
                words[i] = expected;
                continue;
            }
            if (const Word wrong = words[i] ^ expected; wrong != 0) mismatches->add(first_index + i, wrong);
            if (inverts) words[i] = ~expected;
        }
    }
};

/// Writes p·u(i) + q·v(i), or with `mismatches` checks it. u (1 to 32) and v (1 or 2) are whole, so
/// sums and multiples of such series are exact in any order, and are such series themselves.
struct SeriesKernel {
    float* values;
    std::size_t count;
    Word first_index;
    float p;
    float q;
    Mismatches* mismatches;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        for (std::size_t i = thread.index; i < count; i += thread.count) {
            const auto hash = static_cast<unsigned>(scramble(first_index + i));
            const float expected =
                p * static_cast<float>(1 + hash % 32) + q * static_cast<float>(1 + (hash >> 31));
            if (mismatches == nullptr) {
                values[i] = expected;
            } else if (const unsigned wrong = same_bits<unsigned>(values[i]) ^ same_bits<unsigned>(expected);
                       wrong != 0) {
                mismatches->add(first_index + i, wrong);
            }
        }
    }
};

/// A matrix seen as `lines` lines of `length` elements, whichever way it is stored.
struct MatrixView {
    void* data;
    Element element;
    std::size_t lines;
    std::size_t length;
    bool contiguous_lines;

    FLEETVET_ANYWHERE std::size_t offset(std::size_t line, std::size_t place) const {
        return contiguous_lines ? line * length + place : place * lines + line;
    }
};

/// Fills a matrix from a seed. With `sign_spacing` 0 the values are uniform in ±`amplitude`;
/// otherwise every `sign_spacing`th element of a line is +1 or -1, and the rest are 0.
struct FillKernel {
    MatrixView matrix;
    Word seed;
    double amplitude;
    std::size_t sign_spacing;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        for (std::size_t i = thread.index; i < matrix.lines * matrix.length; i += thread.count) {
            const std::uint64_t hash = scramble((seed << 48) + i);
            double value = amplitude * (static_cast<double>(hash >> 11) * 0x1p-52 - 1);
            if (sign_spacing != 0) {
                const std::size_t run = matrix.contiguous_lines ? matrix.length : matrix.lines;
                value = (i / run + i % run) % sign_spacing != 0 ? 0 : (value < 0 ? -1 : 1);
            }
            store_element(matrix.data, matrix.element, i, value);
        }
    }
};

/// Puts bfloat16 `values` into a block format, and leaves in their place what the blocks stand for, which
/// bfloat16 holds exactly. `whole` values, 0 and ±1, stay as they are, under scales of ½, 1 and 2 at random.
struct QuantizeKernel {
    std::uint16_t* values;
    BlockMatrix blocks;
    bool whole;

    /// Stores the scale that brings the block's largest value near the top of the elements' range.
    FLEETVET_ANYWHERE float choose_scale(std::size_t block, float top) const {
        float largest = 0;
        for (std::size_t i = 0; i < blocks.block_length(); ++i) {
            const float size = Bfloat16::decode(values[block * blocks.block_length() + i] & 0x7fffU);
            largest = size > largest ? size : largest;
        }
        const float wanted = whole ? static_cast<float>(1U << (scramble(block) % 3)) / 2 : largest / top;
        std::uint8_t& code = blocks.scales[blocks.scale_offset(block / blocks.blocks_per_line(),
                                                               block % blocks.blocks_per_line())];
        if (blocks.format == BlockFormat::mxfp8) {
            const std::uint32_t exponent = (same_bits<std::uint32_t>(wanted) + 0x7fffff) >> 23;
            code = static_cast<std::uint8_t>(exponent == 0 ? 127 : exponent);
            return same_bits<float>(std::uint32_t{code} << 23);
        }
        constexpr float smallest_normal = 0x1p-6F;
        constexpr float largest_finite = 448;
        code = static_cast<std::uint8_t>(Fp8::encode(fminf(fmaxf(wanted, smallest_normal), largest_finite)));
        return Fp8::decode(code);
    }

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        const bool is_fp8 = blocks.format == BlockFormat::mxfp8;
        const float top = is_fp8 ? 448 : 6;
        for (std::size_t block = thread.index; block < blocks.lines * blocks.blocks_per_line();
             block += thread.count) {
            const float scale = choose_scale(block, top);
            for (std::size_t i = block * blocks.block_length(); i < (block + 1) * blocks.block_length();
                 ++i) {
                const float scaled = fminf(fmaxf(Bfloat16::decode(values[i]) / scale, -top), top);
                const std::uint32_t code = is_fp8 ? Fp8::encode(scaled) : Fp4::encode(scaled);
                std::uint8_t& byte = blocks.elements[is_fp8 ? i : i / 2];
                byte = static_cast<std::uint8_t>(is_fp8 || i % 2 == 0 ? code : byte | (code << 4));
                values[i] = static_cast<std::uint16_t>(
                    Bfloat16::encode(scale * (is_fp8 ? Fp8::decode(code) : Fp4::decode(code))));
            }
        }
    }
};

/// sums[line] = Σ weights[place] · matrix(line, place), in double precision.
struct LineSumsKernel {
    MatrixView matrix;
    const double* weights;
    double* sums;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        for (std::size_t line = thread.index; line < matrix.lines; line += thread.count) {
            double sum = 0;
            for (std::size_t place = 0; place < matrix.length; ++place) {
                sum += weights[place] * load_element(matrix.data, matrix.element, matrix.offset(line, place));
            }
            sums[line] = sum;
        }
    }
};

/// Adds a hash of the words to `*digest`. A change to any one word changes it.
struct DigestKernel {
    const Word* words;
    std::size_t count;
    Word* digest;

    FLEETVET_ANYWHERE void operator()(GridThread thread) const {
        if (thread.index >= count) return;
        Word sum = 0;
        for (std::size_t i = thread.index; i < count; i += thread.count) {
            sum += scramble(words[i] + i * 0x9e3779b97f4a7c15);
        }
#ifdef __CUDA_ARCH__
        atomicAdd(digest, sum);
#else
        *digest += sum;
#endif
    }
};

}  // namespace fleetvet::microbench
