#include "agent/watch/sightings.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/state/watch_state.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet::agent {
namespace {

class Sightings : public ::testing::Test {
protected:
    Sightings() { static_cast<void>(lock_watch(folder, {})); }

    static Record at(int minute, std::string device, Outcome outcome) {
        return {.node = "n1",
                .time = parse_time("2020-03-01T00:00:00Z") + std::chrono::minutes{minute},
                .benchmark = "gpu-health",
                .metric = "pcie_width",
                .device = std::move(device),
                .values = {4},
                .outcome = outcome,
                .fault = FaultKind::link};
    }

    [[nodiscard]] std::vector<Record> taken_by(const std::vector<Record>& reading) const {
        std::vector<Record> taken;
        hand_over_sightings(folder, reading, [&](const std::vector<Record>& records) { taken = records; });
        return taken;
    }

    testing::Scratch files;
    std::filesystem::path folder = files.path("n1");
};

TEST_F(Sightings, AStormOfWarningsPushesOutNoFailure) {
    add_sightings(folder, {at(0, "gpu0", Outcome::failed)});
    std::vector<Record> storm;
    for (int part = 1; part <= 200; ++part)
        storm.push_back(at(part, fmt::format("part{}", part), Outcome::ok));
    add_sightings(folder, storm);
    const std::vector<Record> taken = taken_by({at(300, "gpu0", Outcome::ok)});
    ASSERT_EQ(taken.size(), max_sightings);
    EXPECT_EQ(taken[0].device, "gpu0");
    EXPECT_EQ(taken[1].device, "part74");  // the newest 127 of 200
}

TEST_F(Sightings, NoneIsHandedOverThatCouldBeTheNodesLatestWord) {
    add_sightings(
        folder, {at(1, "gpu0", Outcome::failed), at(2, "gpu1", Outcome::ok), at(9, "gpu2", Outcome::failed)});
    Record hung = at(5, "", Outcome::timeout);
    hung.metric.clear();
    const auto only = [](const char* device) {
        return ::testing::ElementsAre(::testing::Field(&Record::device, device));
    };
    EXPECT_THAT(taken_by({hung}), only("gpu0"));
    EXPECT_THAT(taken_by({at(6, "gpu0", Outcome::ok)}), only("gpu1"));
    EXPECT_THAT(taken_by({at(10, "gpu0", Outcome::ok)}), only("gpu2"));
}

}  // namespace
}  // namespace fleetvet::agent
