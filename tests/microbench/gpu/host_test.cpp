// The parts of the GPU code that run on the host alone.

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "health/gpu_limits.hpp"
#include "microbench/gpu/runtime/kernels.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename Kernel>
void run_grid(const Kernel& kernel, std::size_t blocks) {
    for (std::size_t index = 0; index < blocks * microbench::block_threads; ++index)
        kernel({index, blocks * microbench::block_threads});
}

TEST(NarrowFloats, HaveTheBitsThatTheirStandardsGive) {
    EXPECT_EQ(microbench::Half::encode(1), 0x3c00);
    EXPECT_EQ(microbench::Half::encode(-2), 0xc000);
    EXPECT_EQ(microbench::Half::encode(65504), 0x7bff);
    EXPECT_EQ(microbench::Half::encode(1.0F / 3), 0x3555);
    EXPECT_EQ(microbench::Half::encode(0x1p-24F), 0x0001);
    EXPECT_EQ(microbench::Bfloat16::encode(1), 0x3f80);
    EXPECT_EQ(microbench::Bfloat16::encode(3.14159265F), 0x4049);
    EXPECT_EQ(microbench::Fp8::encode(1), 0x38);
    EXPECT_EQ(microbench::Fp8::encode(448), 0x7e);
    EXPECT_EQ(microbench::Fp8::encode(-0x1p-9F), 0x81);
}

template <typename Format>
void expect_exact_and_even(std::uint32_t largest_code) {
    for (std::uint32_t code = 0; code < largest_code; ++code) {
        const float value = Format::decode(code);
        const float next = Format::decode(code + 1);
        ASSERT_LT(value, next);
        ASSERT_EQ(Format::encode(value), code);
        ASSERT_EQ(Format::encode(-value), code | Format::sign);
        ASSERT_EQ(Format::encode(value + (next - value) / 2), code + code % 2);
    }
}

TEST(NarrowFloats, KeepEveryFiniteValueAndRoundTiesToEven) {
    expect_exact_and_even<microbench::Half>(0x7bff);
    expect_exact_and_even<microbench::Bfloat16>(0x7f7f);
    expect_exact_and_even<microbench::Fp8>(0x7e);
}

TEST(StreamKernel, WritesEachElementAndNoOtherWhateverTheGrid) {
    for (const std::size_t count : {1U, 255U, 257U, 512U, 1025U, 3000U}) {
        for (const std::size_t blocks : {1U, 2U, 7U}) {
            std::vector<microbench::Quad> a(count);
            for (std::size_t i = 0; i < count; ++i) a[i] = {static_cast<float>(i), 1, 2, 3};
            const std::vector<microbench::Quad> b(count, microbench::Quad{1, 2, 3, 4});
            std::vector<microbench::Quad> out(count + 600, microbench::Quad{-1, -1, -1, -1});
            run_grid(microbench::StreamKernel<microbench::StreamOperation::triad>{out.data(), a.data(),
                                                                                  b.data(), count},
                     blocks);
            for (std::size_t i = 0; i < out.size(); ++i) {
                const microbench::Quad wanted = i < count
                                                    ? microbench::Quad{static_cast<float>(i) + 3, 7, 11, 15}
                                                    : microbench::Quad{-1, -1, -1, -1};
                ASSERT_TRUE(out[i].x == wanted.x && out[i].y == wanted.y && out[i].z == wanted.z &&
                            out[i].w == wanted.w)
                    << i << " of " << count << " in " << blocks;
            }
        }
    }
}

TEST(PatternKernel, CountsAndLocatesFlippedBitsAndSwappedWords) {
    std::vector<microbench::Word> words(1000);
    microbench::PatternKernel kernel{words.data(), words.size(), 5000, 7, 0};
    run_grid(kernel, 2);
    words[700] ^= 0x10;
    words[300] ^= 0x01;
    microbench::Mismatches found;
    kernel.mismatches = &found;
    run_grid(kernel, 3);
    EXPECT_EQ(found.count, 2);
    EXPECT_EQ(found.first, 5300);
    EXPECT_EQ(found.bits, 0x11);

    std::swap(words[1], words[2]);
    found = {};
    run_grid(kernel, 1);
    EXPECT_EQ(found.count, 4);
}

TEST(FillKernel, LimitsTheSignsInEachLineWhicheverWayItIsStored) {
    for (const bool contiguous : {true, false}) {
        std::vector<float> values(std::size_t{16} * 48);
        const microbench::MatrixView matrix{values.data(), microbench::Element::f32, 16, 48, contiguous};
        run_grid(microbench::FillKernel{matrix, 1, 1, 4}, 1);
        for (std::size_t line = 0; line < 16; ++line) {
            float size = 0;
            for (std::size_t place = 0; place < 48; ++place)
                size += std::abs(values[matrix.offset(line, place)]);
            EXPECT_EQ(size, 12);
        }
    }
}

TEST(FillKernel, DrawsUniformValues) {
    std::vector<double> values(100'000);
    run_grid(microbench::FillKernel{{values.data(), microbench::Element::f64, 100, 1000, true}, 1, 1, 0}, 4);
    double sum = 0;
    double squares = 0;
    for (const double value : values) {
        ASSERT_LE(std::abs(value), 1);
        sum += value;
        squares += value * value;
    }
    EXPECT_NEAR(sum / 1e5, 0, 0.01);
    EXPECT_NEAR(squares / 1e5, 1.0 / 3, 0.01);
}

TEST(DigestKernel, DependsOnEveryBitAndItsPlaceButNotOnTheGrid) {
    const auto digest_of = [](const std::vector<microbench::Word>& words, std::size_t blocks) {
        microbench::Word digest = 0;
        run_grid(microbench::DigestKernel{words.data(), words.size(), &digest}, blocks);
        return digest;
    };
    std::vector<microbench::Word> words(600);
    words[0] = 1;
    const microbench::Word original = digest_of(words, 1);
    EXPECT_EQ(digest_of(words, 5), original);
    std::swap(words[0], words[599]);
    EXPECT_NE(digest_of(words, 1), original);
    std::swap(words[0], words[599]);
    words[400] = microbench::Word{1} << 63;
    EXPECT_NE(digest_of(words, 1), original);
}

Record total(const std::string& metric, double count) {
    return {.metric = metric, .device = "gpu0", .unit = "count", .better = Better::lower, .values = {count}};
}

Record between(const Record& before, const Record& after, Duration elapsed = 60s) {
    const std::vector<Record> records = health::gpu_health_between({before}, {after}, elapsed);
    EXPECT_EQ(records.size(), 1);
    return records.at(0);
}

TEST(GpuHealth, ReportsGrowthAndCountsFromZeroAfterAReset) {
    EXPECT_THAT(between(total("pcie_replays", 5000), total("pcie_replays", 5003)).values, ElementsAre(3));
    EXPECT_THAT(between(total("pcie_replays", 5000), total("pcie_replays", 2)).values, ElementsAre(2));
}

TEST(GpuHealth, CallsOnlyManyFastCorrectionsAStorm) {
    EXPECT_EQ(between(total("ecc_corrected", 0), total("ecc_corrected", 999)).outcome, Outcome::ok);
    EXPECT_EQ(between(total("ecc_corrected", 0), total("ecc_corrected", 1000)).outcome, Outcome::failed);
    EXPECT_EQ(between(total("ecc_corrected", 0), total("ecc_corrected", 1000), 1h).outcome, Outcome::ok);
    EXPECT_EQ(between(total("ecc_corrected", 1e6), total("ecc_corrected", 1e6)).outcome, Outcome::ok);
}

TEST(GpuHealth, DoesNotTakeALifetimeTotalForGrowth) {
    const Record record = between({.outcome = Outcome::timeout}, total("ecc_corrected", 1e6));
    EXPECT_EQ(record.outcome, Outcome::error);
    EXPECT_THAT(record.detail, HasSubstr("before the load"));
}

TEST(GpuHealth, KeepsAFailureThatTheSecondReadingLacks) {
    const Record failure{.metric = "ecc_uncorrected", .device = "gpu0", .outcome = Outcome::failed};
    const Record hung{.outcome = Outcome::timeout};
    EXPECT_EQ(between(failure, total("ecc_uncorrected", 0)), failure);
    EXPECT_THAT(health::gpu_health_between({failure}, {hung}, 60s), ElementsAre(hung, failure));
}

}  // namespace
}  // namespace fleetvet
