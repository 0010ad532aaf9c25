#include "agent/watch/samples.hpp"

#include <gmock/gmock.h>

#include "agent/state/watch_state.hpp"
#include "core/results/telemetry.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet::agent {
namespace {

TEST(Samples, AreThinnedBoundedAndHandedOverOnce) {
    const testing::Scratch files;
    const std::filesystem::path folder = files.path("n1");
    files.write("proc/stat", "cpu 1 2 3\nbtime 1583000000\n");
    const Time start = parse_time("2020-03-01T00:00:00Z");
    {
        const auto lock = lock_watch(folder, {});
        // The first comes from a clock that is ahead, and the second is four days and a minute before the
        // last.
        for (const int minute : {99'999, 5, 5'760, 5'761, 5'764, 5'766}) {
            add_samples(folder, files.folder(), start + std::chrono::minutes{minute},
                        {{.metric = "temperature",
                          .device = "gpu0",
                          .values = {minute % 100 * 1.0},
                          .device_id = "GPU-1"},
                         {.metric = "remap_pending", .device = "gpu0", .values = {0}},
                         {.metric = "pcie_width", .device = "gpu0", .values = {16}}});
        }
    }
    std::vector<TimeSeries> taken;
    const auto take = [&](const std::string& bytes) {
        std::ranges::move(decode_series(bytes), std::back_inserter(taken));
    };
    hand_over_samples(folder, take);
    hand_over_samples(folder, take);
    const Time fifth_day = start + std::chrono::days{4};
    const Time later = fifth_day + std::chrono::minutes{6};
    EXPECT_THAT(taken, ::testing::ElementsAre(
                           TimeSeries{.signal = "boot_time",
                                      .points = {{fifth_day, 1583000000}, {later, 1583000000}}},
                           TimeSeries{"temperature", "gpu0", "GPU-1", "", {{fifth_day, 60}, {later, 66}}}));
}

}  // namespace
}  // namespace fleetvet::agent
