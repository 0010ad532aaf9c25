#include "microbench/gpu/memory_patterns.hpp"

#include <algorithm>

namespace fleetvet::microbench {
namespace {

constexpr Word all_ones = ~Word{0};

/// In pieces, since free memory need not be contiguous.
std::vector<DeviceBuffer> take_free_memory(const Gpu& gpu, double share) {
    const std::size_t piece_bytes = gpu.fitting(256 << 20, 32);
    const auto wanted_bytes = static_cast<std::size_t>(share * static_cast<double>(free_device_bytes()));
    const std::size_t wanted = std::max<std::size_t>(wanted_bytes / piece_bytes, 1);
    std::vector<DeviceBuffer> pieces;
    while (pieces.size() < wanted) {
        DeviceBuffer piece = DeviceBuffer::if_available(piece_bytes);
        if (piece.size_bytes() == 0) break;
        pieces.push_back(std::move(piece));
    }
    if (pieces.size() * 2 < wanted) {
        throw GpuFault(Outcome::busy, "something else took the free memory of {}", gpu.identity.name);
    }
    return pieces;
}

PatternKernel pattern_of(Word seed, Word mask) {
    return {.seed = seed, .mask = mask};
}

}  // namespace

MemoryTest::MemoryTest(GpuSession& session, double share)
    : session_(session), pieces_(take_free_memory(session.gpu(), share)) {}

std::vector<PatternKernel> MemoryTest::everywhere(PatternKernel pattern) const {
    std::vector<PatternKernel> kernels;
    for (const DeviceBuffer& piece : pieces_) {
        pattern.words = piece.as<Word>();
        pattern.count = piece.size_bytes() / sizeof(Word);
        pattern.first_index = kernels.size() * pattern.count;
        kernels.push_back(pattern);
    }
    if (pattern.descending) std::ranges::reverse(kernels);
    return kernels;
}

void MemoryTest::write(const PatternKernel& pattern) {
    for (const PatternKernel& kernel : everywhere(pattern))
        session_.launch(kernel, std::min(kernel.count, session_.full_grid()));
    session_.synchronize();
}

void MemoryTest::test_patterns(Word pass) {
    for (const PatternKernel& pattern :
         {pattern_of(0, 0), pattern_of(0, all_ones), pattern_of(0, all_ones / 3),
          pattern_of(0, all_ones / 3 * 2), pattern_of(pass, 0), pattern_of(pass, all_ones)}) {
        write(pattern);
        session_.verify(everywhere(pattern), "device memory");
    }
}

void MemoryTest::test_moving_inversions(Word pass) {
    std::vector<PatternKernel> patterns{pattern_of(0, 0), pattern_of(0, all_ones), pattern_of(pass, 0)};
    // One bit of each byte, in each of its places.
    for (unsigned bit = 0; bit < 8; ++bit) patterns.push_back(pattern_of(0, all_ones / 0xff << bit));
    constexpr std::string_view what = "device memory, under moving inversions,";
    for (const PatternKernel& pattern : patterns) {
        write(pattern);
        PatternKernel up = pattern;
        up.inverts = true;
        session_.verify(everywhere(up), what);
        PatternKernel down = up;
        down.mask = ~up.mask;
        down.descending = true;
        session_.verify(everywhere(down), what);
        session_.verify(everywhere(pattern), what);
    }
}

void MemoryTest::test_retention(Duration wait) {
    for (const PatternKernel& pattern : {pattern_of(1, 0), pattern_of(1, all_ones)}) {
        write(pattern);
        session_.progress().rest_until(std::chrono::steady_clock::now() + wait);
        session_.verify(everywhere(pattern),
                        fmt::format("device memory, after lying for {},", format_duration(wait)));
    }
}

}  // namespace fleetvet::microbench
