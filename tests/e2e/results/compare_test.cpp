// `compare` as the gate of a roll-out, on synthetic fleets.

#include <gmock/gmock.h>

#include <functional>

#include "core/results/record_json.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

class Gate : public ::testing::Test {
protected:
    /// Changes the record of a node on the last night.
    using Edit = std::function<void(Record&, int node)>;

    /// Sixteen nodes run `copy` and `gemm` for thirty nights, between 21:00 and 04:30. The first `changed`
    /// have driver 2 on the last night.
    void load(int changed, const Edit& last_night) const {
        std::string lines;
        for (int night = 0; night < 30; ++night) {
            for (int node = 0; node < 16; ++node) {
                for (const std::string benchmark : {"copy", "gemm"}) {
                    Record record{.node = 'n' + std::to_string(node),
                                  .time = parse_time("2026-03-01T21:00:00Z") + std::chrono::days{night} +
                                          std::chrono::minutes{30 * node},
                                  .benchmark = benchmark,
                                  .metric = benchmark == "copy" ? "time" : "rate",
                                  .better = benchmark == "copy" ? Better::lower : Better::higher,
                                  .values = {100.0 + node},
                                  .versions = {{"driver", night == 29 && node < changed ? "2" : "1"}}};
                    if (night == 29) last_night(record, node);
                    lines += to_json_line(record) + '\n';
                }
            }
        }
        ASSERT_EQ(site({"import", site.fleetvet.files.write("input", lines)}).status, 0);
    }

    static Edit scaled(std::string benchmark, double fleet, double first_four) {
        return [=, benchmark = std::move(benchmark)](Record& record, int node) {
            if (record.benchmark == benchmark) record.values[0] *= fleet * (node < 4 ? first_four : 1);
        };
    }

    static Edit gemm_ends(Outcome outcome, int nodes) {
        return [=](Record& record, int node) {
            if (record.benchmark == "gemm" && node < nodes) record.outcome = outcome;
        };
    }

    void expect(const std::string& limit, int status, const std::string& text) const {
        const testing::Finished finished =
            site({"compare", "driver=1", "driver=2", "--fail-if-worse", limit});
        EXPECT_EQ(finished.status, status) << finished.out;
        EXPECT_THAT(finished.out + finished.err, HasSubstr(text));
    }

    testing::Site site;
};

TEST_F(Gate, PassesAHarmlessDriverOnANightWhenTheWholeFleetFell) {
    load(4, scaled("gemm", 0.95, 1));
    expect("1%", 0, "12 moved -5.0%");
    EXPECT_THAT(site({"compare", "driver=1", "driver=2", "--nodes", "n[0-3]"}).out,
                EndsWith("No regression beyond 0%.\n"));
}

TEST_F(Gate, FindsARegressionOnANightWhenTheWholeFleetRose) {
    load(4, scaled("gemm", 1.05, 0.97));
    expect("1%", 1, "Regression beyond 1%: gemm/rate is 3.0% worse.");
    expect("4%", 0, "No regression beyond 3%.");
    EXPECT_EQ(site({"compare", "driver=1", "driver=2"}).status, 0);
    const nlohmann::json json = site.json({"compare", "driver=1", "driver=2"});
    EXPECT_EQ(json["answer"]["verdict"], "regression");
    EXPECT_NEAR(json["metrics"][0]["controls"]["change"].get<double>(), 0.05, 1e-9);
    EXPECT_NEAR(json["metrics"][0]["b"]["mean"].get<double>() / json["metrics"][0]["a"]["mean"].get<double>(),
                1.05 * 0.97, 1e-9);
}

TEST_F(Gate, TakesALongerTimeForALoss) {
    load(4, scaled("copy", 1, 1.02));
    expect("1%", 1, "copy/time is 2.0% worse");
}

TEST_F(Gate, SaysThatItHasNoControlsWhenAllNodesChangedAtOnce) {
    load(16, [](Record& record, int) { record.values[0] *= 0.95; });
    expect("1%", 1, "a change of the whole fleet cannot be told");
}

TEST_F(Gate, CannotTellFromAnIntervalThatSpansTheLimit) {
    load(4, [](Record& record, int node) { record.values[0] *= node == 0 ? 0.9 : 1; });
    expect("1%", 3, "neither shown nor ruled out");
}

TEST_F(Gate, CannotTellFromOneNode) {
    load(1, scaled("gemm", 1, 1));
    expect("1%", 3, "too few nodes give");
}

TEST_F(Gate, CannotTellOfAMetricThatIsGone) {
    load(4, gemm_ends(Outcome::unsupported, 4));
    expect("1%", 3, "do not give gemm/rate");
}

TEST_F(Gate, CannotTellOfAMetricThatSomeNodesHaveLost) {
    load(8, gemm_ends(Outcome::unsupported, 3));
    expect("1%", 3, "do not give gemm/rate");
}

TEST_F(Gate, CannotTellWhenTheCanariesHaveLostAGpuSinceTheirFirstNight) {
    const auto add_night = [&](int night, const char* driver, int gpus, Outcome of_last) {
        std::string lines;
        for (int node = 0; node < 4; ++node) {
            for (int gpu = 0; gpu < gpus; ++gpu) {
                lines += to_json_line({.node = 'n' + std::to_string(node),
                                       .time = parse_time("2026-03-01T21:00:00Z") + std::chrono::days{night},
                                       .benchmark = "gemm",
                                       .metric = "rate",
                                       .device = "gpu" + std::to_string(gpu),
                                       .better = Better::higher,
                                       .values = {100.0 + node},
                                       .outcome = gpu + 1 == gpus ? of_last : Outcome::ok,
                                       .versions = {{"driver", driver}}}) +
                         '\n';
            }
        }
        ASSERT_EQ(site({"import", site.fleetvet.files.write("input", lines)}).status, 0);
    };
    add_night(0, "1", 4, Outcome::ok);
    add_night(1, "2", 4, Outcome::ok);
    add_night(2, "2", 4, Outcome::busy);
    expect("1%", 0, "No regression");
    add_night(3, "2", 3, Outcome::ok);
    expect("1%", 3, "do not give gemm/rate");
    add_night(4, "2", 4, Outcome::ok);
    expect("1%", 0, "No regression");
}

TEST_F(Gate, FailsADriverUnderWhichABenchmarkFails) {
    load(4, gemm_ends(Outcome::failed, 4));  // by chance, once in 20-choose-4 times
    expect("1%", 1, "gemm fails on more nodes");
}

TEST_F(Gate, FailsADriverUnderWhichABenchmarkCrashes) {
    load(8, gemm_ends(Outcome::error, 5));
    expect("1%", 1, "gemm fails on more nodes");
}

TEST_F(Gate, CannotTellFromOneNewFailure) {
    load(4, gemm_ends(Outcome::failed, 1));
    expect("1%", 3, "new failures");
}

TEST_F(Gate, DoesNotBlameTheDriverForFailuresThatTheControlsShare) {
    load(12, gemm_ends(Outcome::timeout, 16));
    expect("1%", 3, "new failures");
}

TEST_F(Gate, RefusesALimitThatIsNoPercentage) {
    for (const std::string limit : {"0.01", "-1%", ""}) expect(limit, 2, "in percent");
}

}  // namespace
}  // namespace fleetvet
