// From synthetic samples to findings: thinning, reduction and the fleet's comparison.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <limits>

#include "formats/telemetry/telemetry_table.hpp"
#include "health/telemetry/reduction.hpp"
#include "health/telemetry/thinning.hpp"
#include "tests/support/scratch.hpp"
#include "validator/telemetry_verdicts.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr Time start{std::chrono::seconds{1772323200}};  // 2026-03-01
constexpr double gap = std::numeric_limits<double>::quiet_NaN();
constexpr int hour = 60;
constexpr int day = 24 * hour;

using Shape = std::function<double(int minute)>;

Shape flat(double value) {
    return [=](int) { return value; };
}

Shape step(double before, int minute, double after) {
    return [=](int now) { return now < minute ? before : after; };
}

Shape between(int from, int to, double inside, double outside) {
    return [=](int now) { return now >= from && now < to ? inside : outside; };
}

Shape jittering(double value) {
    return [=](int minute) { return value + minute * 7 % 11; };
}

/// A node of four busy GPUs at 60 °C and about 300 W, sampled each minute.
class SampledNode {
public:
    explicit SampledNode(std::string name = "n1") : name_(std::move(name)) {
        for (const char* gpu : {"gpu0", "gpu1", "gpu2", "gpu3"}) {
            set(gpu, "temperature", flat(60)).set(gpu, "power", jittering(295));
            set(gpu, "sm_clock", flat(1400)).set(gpu, "utilization", flat(95)).set(gpu, "xid", flat(0));
        }
        set("", "boot_time", flat(1e9));
    }

    SampledNode& set(const std::string& device, const std::string& signal, Shape shape) {
        shapes_[{device, signal}] = std::move(shape);
        return *this;
    }

    /// Between these minutes its gauges are frozen, or give nothing.
    SampledNode& stop(const std::string& gpu, int from, int to, bool freezes) {
        for (const char* signal : {"temperature", "power", "sm_clock", "utilization"}) {
            set(gpu, signal, [=, shape = shapes_[{gpu, signal}]](int now) {
                return now < from || now >= to ? shape(now) : freezes ? shape(from) : gap;
            });
        }
        return *this;
    }

    [[nodiscard]] std::vector<TimeSeries> samples(int from, int to) const {
        std::vector<TimeSeries> all;
        for (const auto& [key, shape] : shapes_) {
            TimeSeries& series = all.emplace_back(TimeSeries{key.second, key.first});
            for (int minute = from; minute <= to; ++minute) {
                if (!std::isnan(shape(minute)))
                    series.points.push_back({start + minute * 1min, shape(minute)});
            }
        }
        return all;
    }

    [[nodiscard]] std::vector<TelemetryRecord> reduced(int minute) const {
        NodeTelemetry telemetry{name_};
        health::merge_telemetry(telemetry.series, samples(0, minute));
        return health::reduce_telemetry(telemetry, Time::max());
    }

private:
    std::string name_;
    std::map<std::pair<std::string, std::string>, Shape> shapes_;
};

Judgement judged(const std::vector<SampledNode>& nodes, int minute, std::vector<Record> results = {}) {
    std::vector<TelemetryRecord> records;
    for (const SampledNode& node : nodes)
        std::ranges::move(node.reduced(minute), std::back_inserter(records));
    const validator::FleetIndex index(to_snapshots(std::move(results)), {}, {.now = start + minute * 1min});
    return validator::judge_telemetry(std::move(records), index);
}

/// "n1 gpu2 xid defective, …"
std::string flags(const Judgement& judgement) {
    std::vector<std::string> all;
    for (const NodeVerdict& node : judgement.nodes) {
        for (const Finding& one : node.findings)
            all.push_back(
                fmt::format("{} {} {} {}", node.node, one.device, one.metric, to_string(one.severity)));
    }
    std::ranges::sort(all);
    return join(all, ", ");
}

std::string flags(const SampledNode& node, int minute) {
    return flags(judged({node}, minute));
}

std::vector<SampledNode> fleet_of(int nodes) {
    std::vector<SampledNode> fleet;
    for (int number = 0; number < nodes; ++number) {
        SampledNode& node = fleet.emplace_back(fmt::format("n{}", number));
        for (int gpu = 0; gpu < 4; ++gpu)
            node.set(fmt::format("gpu{}", gpu), "temperature", flat(56 + (number * 5 + gpu * 3) % 8));
    }
    return fleet;
}

TEST(TelemetryLoad, HalfOfANodesGpusMayBeHot) {
    SampledNode node;
    node.set("gpu2", "temperature", step(60, day, 83)).set("gpu3", "temperature", step(60, day, 93));
    EXPECT_EQ(flags(node, day), "");
    EXPECT_EQ(flags(node, day + 4 * hour),
              "n1 gpu2 temperature_over_siblings suspect, n1 gpu3 temperature_over_siblings suspect");
    EXPECT_THAT(judged({node}, 2 * day).nodes[0].findings[0].message, HasSubstr("°C above its siblings"));
}

TEST(TelemetryLoad, WhatTheJobDecidesFlagsNothing) {
    SampledNode heavier;
    heavier.set("gpu0", "power", jittering(690)).set("gpu0", "temperature", flat(85));
    heavier.set("gpu0", "sm_clock", flat(1000));
    EXPECT_EQ(flags(heavier, day), "");
    SampledNode idle;
    idle.set("gpu0", "utilization", flat(0)).set("gpu0", "sm_clock", flat(210));
    idle.set("gpu0", "temperature", flat(90)).set("gpu0", "throttle_reasons", flat(0x20));
    EXPECT_EQ(flags(idle, day), "");
    EXPECT_EQ(flags(SampledNode().set("gpu0", "throttle_reasons", flat(0x4)), day), "");
}

TEST(TelemetryLoad, AGpuThatIsHotterOnLessPowerIsSuspectUnlessItsLoadComesInBursts) {
    SampledNode node;
    node.set("gpu0", "temperature", flat(89)).set("gpu0", "power", jittering(170));
    EXPECT_EQ(flags(node, day), "n1 gpu0 temperature_over_siblings suspect");
    node.set("gpu0", "power", [](int now) { return now % 15 < 5 ? 700 : 120 + now % 7; });
    EXPECT_EQ(flags(node, day), "");
}

TEST(TelemetryLoad, AFrozenGaugeIsNoSample) {
    SampledNode node;
    for (const char* gpu : {"gpu1", "gpu2", "gpu3"}) node.set(gpu, "temperature", step(60, 2 * hour, 35));
    node.stop("gpu0", hour, 9 * day, true);
    EXPECT_EQ(flags(node, day), "");
}

TEST(TelemetryLoad, ALowClockAndThrottlingAreSuspect) {
    EXPECT_EQ(
        flags(SampledNode().set("gpu1", "sm_clock", flat(1050)).set("gpu1", "power", jittering(200)), hour),
        "n1 gpu1 sm_clock_under_siblings suspect");
    const auto throttled = [](int of_an_hour) {
        return SampledNode().set("gpu1", "throttle_reasons",
                                 [=](int now) { return now % hour < of_an_hour ? 0x40 : 0; });
    };
    EXPECT_EQ(flags(throttled(20), day), "n1 gpu1 throttled suspect");
    EXPECT_EQ(flags(throttled(5), day), "");
}

TEST(TelemetryFleet, FindsANodeThatIsHotOrSlowThroughout) {
    std::vector<SampledNode> fleet = fleet_of(12);
    for (const char* gpu : {"gpu0", "gpu1", "gpu2", "gpu3"}) {
        fleet[3].set(gpu, "temperature", flat(88));
        fleet[5].set(gpu, "sm_clock", flat(400));
        fleet[7].set(gpu, "temperature", flat(70));
    }
    std::string flagged;
    for (const NodeVerdict& node : judged(fleet, hour).nodes) {
        if (node.findings.empty()) continue;
        flagged += fmt::format("{} {} {};", node.node, node.findings.size(), node.findings[0].metric);
        for (const Finding& finding : node.findings) EXPECT_EQ(finding.severity, Verdict::suspect);
    }
    EXPECT_EQ(flagged, "n3 4 temperature_at_300w;n5 4 sm_clock_under_load;");
}

TEST(TelemetryFleet, APlaceThatIsHotOnEveryNodeIsNoNodesFault) {
    std::vector<SampledNode> fleet = fleet_of(12);
    for (SampledNode& node : fleet) node.set("gpu3", "temperature", flat(80));
    fleet[4].set("gpu3", "temperature", flat(104));
    const Judgement judgement = judged(fleet, hour);
    EXPECT_EQ(flags(judgement), "n4 gpu3 temperature_over_siblings suspect");
    ASSERT_EQ(judgement.findings.size(), 1);
    EXPECT_EQ(judgement.findings[0].nodes.size(), 11);
}

TEST(TelemetryFleet, AnExporterThatStopsEverywhereBlamesNoNodeButFallsAlwaysCount) {
    std::vector<SampledNode> silent = fleet_of(4);
    std::vector<SampledNode> fallen = fleet_of(4);
    for (std::size_t i = 0; i < 3; ++i) {
        for (const char* gpu : {"gpu0", "gpu1", "gpu2", "gpu3"}) silent[i].stop(gpu, hour, day, false);
        fallen[i].set("gpu0", "xid", step(0, hour, 79));
    }
    EXPECT_EQ(flags(judged(silent, 4 * hour)), "");
    EXPECT_EQ(flags(judged(fallen, hour)),
              "n0 gpu0 xid defective, n1 gpu0 xid defective, n2 gpu0 xid defective");
}

TEST(TelemetryXids, AFallStandsFromItsFirstSampleUntilTheGaugeClearsAndTheGpuReports) {
    constexpr int fall = hour + 3;
    for (const bool freezes : {true, false}) {
        SampledNode node;
        node.set("gpu2", "xid", between(fall, 4 * day, 79, 0)).stop("gpu2", fall, 4 * day + hour, freezes);
        EXPECT_EQ(flags(node, fall - 1), "");
        for (const int minute : {fall, 3 * day, 4 * day + 30})
            EXPECT_EQ(flags(node, minute), "n1 gpu2 xid defective");
        EXPECT_EQ(flags(node, 4 * day + 2 * hour), "");
    }
}

TEST(TelemetryXids, LatchedOnesAndAnApplicationsFlagNothing) {
    for (const int xid : {13, 48, 63, 79})
        EXPECT_EQ(flags(SampledNode().set("gpu0", "xid", flat(xid)), hour), "") << xid;
    for (const int xid : {13, 31, 43, 45})
        EXPECT_EQ(flags(SampledNode().set("gpu0", "xid", step(0, 20, xid)), hour), "") << xid;
    EXPECT_EQ(flags(SampledNode().set("gpu0", "xid", flat(79)).stop("gpu0", 0, day, true), hour),
              "n1 gpu0 xid defective");
}

TEST(TelemetryXids, ALaterXidHidesNoGraverOneAndTimeEndsThoseOfAGpuThatAnswers) {
    SampledNode node;
    node.set("gpu0", "xid", [](int now) { return now < hour ? 0 : now < hour + 2 ? 48 : 45; });
    node.set("gpu1", "xid", step(13, hour, 63));
    EXPECT_EQ(flags(node, day), "n1 gpu0 xid defective, n1 gpu1 xid suspect");
    EXPECT_EQ(flags(node, 2 * day), "n1 gpu0 xid defective");
    EXPECT_EQ(flags(node, 3 * day), "");
}

TEST(TelemetryXids, TimeEndsNoneOfAGpuThatHangsAndALatchedFallMayHappenAgain) {
    EXPECT_EQ(flags(SampledNode().set("gpu0", "xid", step(0, hour, 119)).stop("gpu0", hour, 9 * day, true),
                    3 * day),
              "n1 gpu0 xid defective");
    SampledNode latched;
    latched.set("gpu0", "xid", flat(79)).stop("gpu0", day, 9 * day, true);
    EXPECT_EQ(flags(latched, day), "");
    EXPECT_EQ(flags(latched, day + 2 * hour), "n1 gpu0 xid defective");
    SampledNode idle;
    idle.set("gpu0", "xid", flat(79)).set("gpu0", "utilization", flat(0)).set("gpu0", "power", flat(55));
    EXPECT_EQ(flags(idle, hour), "");
    EXPECT_EQ(flags(SampledNode().set("gpu0", "xid", step(gap, hour, 95)), 2 * hour), "");
}

TEST(TelemetryXids, AnExporterMayGiveNoSampleInPlaceOfZero) {
    SampledNode node;
    for (const char* gpu : {"gpu1", "gpu2", "gpu3"}) node.set(gpu, "xid", flat(gap));
    node.set("gpu0", "xid", between(hour, 3 * hour, 119, gap));
    EXPECT_EQ(flags(node, hour), "n1 gpu0 xid defective");
    EXPECT_EQ(flags(node, 5 * hour), "");
}

TEST(TelemetryXids, TheAgentsLaterReadingHasTheLastWord) {
    const SampledNode node = SampledNode().set("gpu0", "xid", step(0, hour, 48));
    const auto after_reading_at = [&](int minute) {
        return flags(judged({node}, 3 * hour,
                            {{.node = "n1",
                              .time = start + minute * 1min,
                              .benchmark = "gpu-xid",
                              .metric = "reset_xids",
                              .device = "gpu0",
                              .values = {0}}}));
    };
    EXPECT_EQ(after_reading_at(hour - 1), "n1 gpu0 xid defective");
    EXPECT_EQ(after_reading_at(2 * hour), "");
}

TEST(TelemetryStates, AFailedRemapStandsAsLongAsItsGauge) {
    const SampledNode node = SampledNode().set("gpu3", "remap_failed", step(1, 3 * day, 0));
    EXPECT_EQ(flags(node, 3 * day - 1), "n1 gpu3 remap_failed defective");
    EXPECT_EQ(flags(node, 3 * day + 1), "");
}

TEST(TelemetryStates, AGpuThatStopsReportingIsSuspectAndAGapOfTheWholeNodeIsNot) {
    EXPECT_EQ(flags(SampledNode().stop("gpu1", hour, day, false), hour + 5), "");
    EXPECT_EQ(flags(SampledNode().stop("gpu1", hour, day, false), 2 * hour), "n1 gpu1 silent suspect");
    SampledNode all;
    for (const char* gpu : {"gpu0", "gpu1", "gpu2", "gpu3"}) all.stop(gpu, hour, day, false);
    EXPECT_EQ(flags(all, hour + 40), "");
    EXPECT_THAT(flags(all, 3 * hour), HasSubstr("gpu3 silent suspect"));
    EXPECT_EQ(flags(all, day + 1), "");
}

TEST(TelemetryCounters, OnlyGrowthCounts) {
    const auto with = [](Shape shape, int minute) {
        return flags(SampledNode().set("gpu0", "pcie_replays", std::move(shape)), minute);
    };
    EXPECT_EQ(with(flat(1e6), day), "");
    EXPECT_EQ(with(step(1e6, hour, 3), day), "");
    EXPECT_EQ(with(between(hour, hour + 1, 0, 1e6), day), "");
    EXPECT_EQ(with([](int now) { return 10 * now; }, day), "");
    const Shape burst = [](int now) { return 100 * std::clamp(now - hour, 0, 20); };
    EXPECT_EQ(with(burst, 20 * hour), "n1 gpu0 pcie_replays suspect");
    EXPECT_EQ(with(burst, 2 * day), "");
}

TEST(TelemetryPorts, OnlyAPortThatWasInUseCanBeDownOrSlow) {
    SampledNode node;
    node.set("mlx5_0", "link_state", flat(1)).set("mlx5_0", "link_symbol_errors", [](int now) {
        return 99 * now;
    });
    node.set("mlx5_1", "link_state", step(4, hour, 1)).set("mlx5_1", "link_rate", step(400, hour, 10));
    node.set("mlx5_2", "link_state", flat(4)).set("mlx5_2", "link_rate", step(400, hour, 100));
    node.set("mlx5_3", "link_state", between(hour, hour + 5, 1, 4))
        .set("mlx5_3", "link_downs", step(7, hour, 8));
    EXPECT_EQ(flags(node, hour + 4), "");
    EXPECT_EQ(flags(node, 2 * hour), "n1 mlx5_1 link_state suspect, n1 mlx5_2 link_rate suspect");
}

TEST(TelemetryThinning, PiecesInAnyOrderGiveTheSameFindingsAndAgainChangeNothing) {
    SampledNode node;
    node.set("gpu0", "xid", between(63, 64, 48, 13)).set("gpu1", "temperature", flat(90));
    node.set("gpu2", "pcie_replays", [](int now) { return now % 100 * 50; });
    NodeTelemetry pieces{"n1"};
    for (const int from : {200, 0, 100})
        health::merge_telemetry(pieces.series, node.samples(from, from + 117));
    const validator::FleetIndex none({}, {}, {.now = start + 317min});
    EXPECT_EQ(
        flags(validator::judge_telemetry(health::reduce_telemetry(pieces, Time::max()), none)),
        "n1 gpu0 xid defective, n1 gpu1 temperature_over_siblings suspect, n1 gpu2 pcie_replays suspect");
    std::vector<TimeSeries> again = pieces.series;
    health::merge_telemetry(again, node.samples(0, 317));
    EXPECT_EQ(again, pieces.series);
    EXPECT_EQ(decode_series(encode_series(again)), again);
}

TEST(TelemetryThinning, ASeriesThatLosesItsUuidIsStillOfThatGpu) {
    std::vector<TimeSeries> series{{"xid", "gpu0", "GPU-a", "", {{start, 95}}}};
    health::merge_telemetry(series, {{"xid", "gpu0", "", "", {{start + 1h, 95}}}});
    EXPECT_EQ(series,
              (std::vector<TimeSeries>{{"xid", "gpu0", "GPU-a", "", {{start, 95}, {start + 1h, 95}}}}));
}

TEST(TelemetryBlocks, EveryDamagedByteIsNoticed) {
    const std::vector<TimeSeries> series = SampledNode().samples(0, 5);
    const std::string bytes = encode_series(series);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        std::string damaged = bytes;
        damaged[i] = static_cast<char>(~damaged[i]);
        EXPECT_THAT(testing::error_of([&] { (void)decode_series(damaged); }), HasSubstr("damaged")) << i;
    }
}

/// "n1 gpu0 power 600=1.5 …;", with seconds from the start.
std::string table(std::string_view text, std::size_t max_held = 100) {
    formats::SampleBuffer buffer(max_held);
    formats::TelemetryTable reader(buffer, "t.csv", {});
    reader.read(text);
    std::string read = join(reader.notes.bad_rows, "\n");
    buffer.drain([&](NodeTelemetry node) {
        std::vector<TimeSeries> merged;
        health::merge_telemetry(merged, std::move(node.series));
        for (const TimeSeries& series : merged) {
            read += fmt::format("{} {} {}", node.node, series.device, series.signal);
            for (const Point& point : series.points)
                read += fmt::format(" {}={}", (point.time - start) / 1s, point.value);
            read += ';';
        }
    });
    return read;
}

TEST(TelemetryTables, ReadAsPeopleSaveThemWhetherOrNotTheySpill) {
    const std::string expected = "n1 gpu2 power 0=301.5 600=1250.3;n2 mlx5_0:2 link_rate 0=200;";
    const std::string clean =
        "time,node,metric,value,gpu,device,port\n"
        "2026-03-01 00:10:00,n1,DCGM_FI_DEV_POWER_USAGE,1250.3,2.0,nvidia2,\n"
        "2026-03-01 00:00:00,n2,node_infiniband_rate_bytes_per_second,2.5e10,,mlx5_0,2\n"
        "2026-03-01 00:20:00,n1,DCGM_FI_DEV_POWER_USAGE,NaN,2,,\n"
        "2026-03-01 00:30:00,n1,DCGM_FI_DEV_POWER_USAGE,140737488355328,2,,\n"
        "2026-03-01 00:00:00,n1,something_else,words,,,\n"
        "2026-03-01 00:00:00,n1,DCGM_FI_DEV_POWER_USAGE,301.5,,nvidia2,\n";
    EXPECT_EQ(table(clean), expected);
    EXPECT_EQ(table(clean, 1), expected);
    EXPECT_EQ(
        table("Export of March\r\n\r\nInstance;Time (UTC);Metric;Value;GPU;Device;Port\r\n"
              "n1:9400;01.03.2026 00:00;DCGM_FI_DEV_POWER_USAGE;301,5;gpu2;;\r\n"
              "n1:9400;01.03.2026 00:10;DCGM_FI_DEV_POWER_USAGE;1.250,3;gpu2;;\r\n"
              "n2:9100;01.03.2026 00:00;node_infiniband_rate_bytes_per_second;25000000000;;mlx5_0;2\r\n"),
        expected);
}

TEST(TelemetryTables, BadRowsAndHeadersAreNamed) {
    const std::string header = "time,node,metric,value,gpu\n";
    EXPECT_THAT(table(header + "1772323200,n1,DCGM_FI_DEV_GPU_TEMP,60,\n"),
                HasSubstr("t.csv:2: a GPU's series needs its index"));
    EXPECT_THAT(table(header + "1772323200,n1,DCGM_FI_DEV_GPU_TEMP,hot,0\n"),
                HasSubstr("'hot' is not a number"));
    EXPECT_THAT(table(header + "Total,,,60,\n"), HasSubstr("it names no metric"));
    EXPECT_THAT(table(header + "0,n1,DCGM_FI_DEV_GPU_TEMP,60,0\n"), HasSubstr("needs a time"));
    EXPECT_THAT(table(header + "1772323200,n1,DCGM_FI_DEV_XID_ERRORS,7"), HasSubstr("it has 4 fields"));
    EXPECT_THAT(testing::error_of([] { table("time,box,metric,value\n"); }), HasSubstr("--map node=COLUMN"));
}

}  // namespace
}  // namespace fleetvet
