#pragma once

// Number formats and seeded values, for the device and the host alike. The toolkit's own half and
// FP8 headers would triple the time to build.

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define FLEETVET_ANYWHERE __host__ __device__ __forceinline__
#else
#define FLEETVET_ANYWHERE inline
#endif

namespace fleetvet::microbench {

/// 64 well-mixed bits for each input: the SplitMix64 finaliser, which is one to one.
FLEETVET_ANYWHERE std::uint64_t scramble(std::uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

enum class Element : int { f64, f32, f16, bf16, e4m3, i8, i32 };

/// Every whole number up to this is exact in every format of results; bfloat16 sets the limit.
inline constexpr std::size_t exact_up_to = 256;

FLEETVET_ANYWHERE std::size_t size_bytes_of(Element element) {
    switch (element) {
        case Element::f64: return 8;
        case Element::f32:
        case Element::i32: return 4;
        case Element::f16:
        case Element::bf16: return 2;
        default: return 1;
    }
}

template <typename To, typename From>
FLEETVET_ANYWHERE To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/// A floating-point format narrower than `float`. Values must lie within its finite range.
template <int ExponentBits, int FractionBits>
struct NarrowFloat {
    static constexpr int dropped = 23 - FractionBits;
    static constexpr std::uint32_t sign = 1U << (ExponentBits + FractionBits);
    static constexpr std::uint32_t bias = (1U << (ExponentBits - 1)) - 1;
    static constexpr std::uint32_t rebias = (127 - bias) << 23;
    static constexpr std::uint32_t smallest_normal = (128 - bias) << 23;
    /// Added to a subnormal, this float leaves the subnormal's fraction in its own low bits.
    static constexpr std::uint32_t aligner = smallest_normal + (std::uint32_t{dropped} << 23);

    /// Rounds to the nearest, and ties to even.
    FLEETVET_ANYWHERE static std::uint32_t encode(float value) {
        const auto bits = same_bits<std::uint32_t>(value);
        const std::uint32_t size = bits & 0x7fffffff;
        const std::uint32_t negative = bits == size ? 0 : sign;
        if (size < smallest_normal) {
            return negative |
                   (same_bits<std::uint32_t>(same_bits<float>(size) + same_bits<float>(aligner)) - aligner);
        }
        return negative | ((size - rebias + (1U << (dropped - 1)) - 1 + ((size >> dropped) & 1)) >> dropped);
    }

    FLEETVET_ANYWHERE static float decode(std::uint32_t code) {
        const std::uint32_t size = code & (sign - 1);
        const float value = size >> FractionBits == 0
                                ? same_bits<float>(aligner + size) - same_bits<float>(aligner)
                                : same_bits<float>((size << dropped) + rebias);
        return code == size ? value : -value;
    }
};

using Half = NarrowFloat<5, 10>;
using Bfloat16 = NarrowFloat<8, 7>;
using Fp8 = NarrowFloat<4, 3>;
using Fp4 = NarrowFloat<2, 1>;

/// Formats in which a run of elements shares a scale: 32 of E4M3 and a power of two, or 16 of E2M1 and an
/// E4M3.
enum class BlockFormat : int { none, mxfp8, nvfp4 };

/// A matrix in a block format, as cuBLASLt reads it. Blocks run along the lines.
struct BlockMatrix {
    /// Scales are stored in tiles of so many lines and blocks. Those outside the matrix must be 0.
    static constexpr std::size_t tile_lines = 128;
    static constexpr std::size_t tile_blocks = 4;

    BlockFormat format;
    std::size_t lines;
    std::size_t length;
    std::uint8_t* elements;
    std::uint8_t* scales;

    FLEETVET_ANYWHERE std::size_t block_length() const { return format == BlockFormat::mxfp8 ? 32 : 16; }
    FLEETVET_ANYWHERE std::size_t blocks_per_line() const { return length / block_length(); }
    FLEETVET_ANYWHERE std::size_t element_bytes() const {
        return lines * length / (format == BlockFormat::mxfp8 ? 1 : 2);
    }
    FLEETVET_ANYWHERE std::size_t scale_bytes() const {
        return (lines + tile_lines - 1) / tile_lines * tiles_per_line() * tile_lines * tile_blocks;
    }

    /// Within a tile, lines that are 32 apart lie side by side.
    FLEETVET_ANYWHERE std::size_t scale_offset(std::size_t line, std::size_t block) const {
        const std::size_t tile = line / tile_lines * tiles_per_line() + block / tile_blocks;
        return tile * tile_lines * tile_blocks + line % 32 * 16 + line % tile_lines / 32 * 4 +
               block % tile_blocks;
    }

    FLEETVET_ANYWHERE std::size_t tiles_per_line() const {
        return (blocks_per_line() + tile_blocks - 1) / tile_blocks;
    }
};

FLEETVET_ANYWHERE double load_element(const void* data, Element element, std::size_t index) {
    switch (element) {
        case Element::f64: return static_cast<const double*>(data)[index];
        case Element::f32: return static_cast<const float*>(data)[index];
        case Element::f16: return Half::decode(static_cast<const std::uint16_t*>(data)[index]);
        case Element::bf16: return Bfloat16::decode(static_cast<const std::uint16_t*>(data)[index]);
        case Element::e4m3: return Fp8::decode(static_cast<const std::uint8_t*>(data)[index]);
        case Element::i8: return static_cast<const std::int8_t*>(data)[index];
        default: return static_cast<const std::int32_t*>(data)[index];
    }
}

template <typename Stored, typename Value>
FLEETVET_ANYWHERE void store_as(void* data, std::size_t index, Value value) {
    static_cast<Stored*>(data)[index] = static_cast<Stored>(value);
}

FLEETVET_ANYWHERE void store_element(void* data, Element element, std::size_t index, double value) {
    const auto single = static_cast<float>(value);
    switch (element) {
        case Element::f64: return store_as<double>(data, index, value);
        case Element::f32: return store_as<float>(data, index, single);
        case Element::f16: return store_as<std::uint16_t>(data, index, Half::encode(single));
        case Element::bf16: return store_as<std::uint16_t>(data, index, Bfloat16::encode(single));
        case Element::e4m3: return store_as<std::uint8_t>(data, index, Fp8::encode(single));
        case Element::i8: return store_as<std::int8_t>(data, index, value);
        default: return store_as<std::int32_t>(data, index, value);
    }
}

}  // namespace fleetvet::microbench
