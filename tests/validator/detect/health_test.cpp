// What the GPU watches and a crashing GPU say about a node.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/validator/staged_fleet.hpp"
#include "validator/detect/health_warnings.hpp"

namespace fleetvet::testing {
namespace {

Record counted_on(int node, int on_night, const char* benchmark, const char* metric, double count) {
    return {.node = fmt::format("n{}", node),
            .time = night(on_night),
            .benchmark = benchmark,
            .metric = metric,
            .device = "gpu0",
            .unit = "count",
            .better = Better::lower,
            .values = {count}};
}

/// Twenty nodes that read 0 on two nights, but for n7, which `change` makes over.
std::vector<Record> watched_fleet(const char* benchmark, const char* metric,
                                  const std::function<void(Record&)>& change) {
    std::vector<Record> records;
    for (int node = 0; node < 20; ++node) {
        for (int on_night = 0; on_night < 2; ++on_night) {
            records.push_back(counted_on(node, on_night, benchmark, metric, 0));
            if (node == 7) change(records.back());
        }
    }
    return records;
}

TEST(HealthWatches, ACountThatItsNodeFoundWithinLimitsIsNotHeldAgainstTheFleet) {
    EXPECT_EQ(
        outline(judged(watched_fleet("gpu-health", "pcie_replays", [](Record& one) { one.values = {21}; }))),
        "");
}

TEST(HealthWatches, AWarningIsSuspectHoweverOftenItIsRead) {
    const auto warn = [](Record& one) {
        one.values = {500};
        one.fault = FaultKind::other;
    };
    std::vector<Record> records = watched_fleet("gpu-xid", "watch_xids", warn);
    EXPECT_EQ(outline(judged(records, {}, {.strict = true})), "suspect n7");
    records.push_back(counted_on(7, 2, "gpu-xid", "reset_xids", 0));
    EXPECT_EQ(outline(judged(records)), "");
}

TEST(HealthWatches, TheSameFatalLineReadAgainIsNotConfirmed) {
    const Judgement judgement =
        judged(watched_fleet("gpu-xid", "reset_xids", [](Record& one) { one.outcome = Outcome::failed; }));
    EXPECT_EQ(outline(judgement), "defective n7");
    EXPECT_FALSE(judgement.nodes[7].findings.at(0).confirmed);
}

TEST(HealthWatches, AnUnreadLogIsInconclusiveUnlessTheSiteAcceptsIt) {
    const auto unread = [](Record& one) {
        one = {
            .node = one.node, .time = one.time, .benchmark = one.benchmark, .outcome = Outcome::unsupported};
    };
    std::vector<Record> records = watched_fleet("gpu-xid", "reset_xids", unread);
    std::ranges::move(Stage{}.records(), std::back_inserter(records));
    EXPECT_EQ(outline(judged(records)), "inconclusive n7");
    EXPECT_EQ(outline(judged(records, {}, {.needs_kernel_log = false})), "");
    for (Record& record : records) {
        if (record.benchmark == "gpu-xid") unread(record);
    }
    EXPECT_EQ(outline(judged(records)), "inconclusive n[0-19]");
}

TEST(HealthWatches, NodesThatFailForDifferentReasonsDoNotExcuseEachOther) {
    std::vector<Record> records;
    for (const FaultKind fault : {FaultKind::firmware, FaultKind::link, FaultKind::power}) {
        records.push_back(counted_on(static_cast<int>(records.size()), 0, "gpu-xid", "reset_xids", 1));
        records.back().outcome = Outcome::failed;
        records.back().fault = fault;
    }
    EXPECT_EQ(outline(judged(records)), "defective n[0-2]");
    for (Record& record : records) record.fault = FaultKind::power;
    EXPECT_EQ(outline(judged(records)), "inconclusive n[0-2]; failing_test");
    for (Record& record : records) record.fault = FaultKind::memory;
    EXPECT_EQ(outline(judged(records)), "defective n[0-2]") << "no setting makes memory fail";
}

TEST(HealthWatches, ALogThatLacksItsStartClearsNoEarlierFault) {
    std::vector<Record> records{counted_on(0, 0, "gpu-xid", "reset_xids", 1),
                                counted_on(0, 1, "gpu-xid", "reset_xids", 0)};
    records[0].outcome = Outcome::failed;
    EXPECT_EQ(outline(judged(records)), "");
    records.push_back({.node = "n0",
                       .time = night(1),
                       .benchmark = "gpu-xid",
                       .metric = std::string(partial_log_metric),
                       .values = {1}});
    EXPECT_EQ(outline(judged(records)), "defective n0");
}

TEST(HealthWatches, ALoneNodeThatShowsFewerGpusThanBeforeIsNotHealthy) {
    const auto verdict_after = [](int nights) {
        const auto count = [](int on_night, double gpus) {
            return Record{.node = "n0",
                          .time = night(on_night),
                          .benchmark = "gpu-health",
                          .metric = "gpu_count",
                          .unit = "GPUs",
                          .better = Better::higher,
                          .values = {gpus}};
        };
        return judged({count(0, 8), count(nights, 7)}).nodes[0].verdict;
    };
    EXPECT_EQ(verdict_after(1), Verdict::inconclusive);
    EXPECT_EQ(verdict_after(31), Verdict::healthy);
}

/// A fleet of four GPUs a node, whose results `crashes` turns into crashes.
std::string after_crashes(int nights, const std::function<bool(const Record&)>& crashes) {
    std::vector<Record> records = Stage{.devices = 4, .nights = nights}.records();
    for (Record& record : records) {
        if (!crashes(record)) continue;
        record.values.clear();
        record.outcome = Outcome::error;
        record.detail = "cudaStreamSynchronize gave cudaErrorIllegalAddress";
    }
    return outline(judged(records));
}

TEST(Crashes, AGpuIsDefectiveOnceItCrashesAgainWhileItsSiblingsPass) {
    const auto one_gpu = [](const Record& one) { return one.node == "n7" && one.device == "gpu2"; };
    EXPECT_EQ(after_crashes(1, one_gpu), "inconclusive n7");
    EXPECT_EQ(after_crashes(2, one_gpu), "defective n7");
    EXPECT_EQ(after_crashes(3, [&](const Record& one) { return one_gpu(one) && one.time != night(1); }),
              "inconclusive n7");
    EXPECT_EQ(after_crashes(3, [&](const Record& one) { return one_gpu(one) && one.time != night(2); }), "");
}

TEST(Crashes, ThatAllGpusOrAllNodesShareAreOurOwn) {
    EXPECT_EQ(after_crashes(2, [](const Record& one) { return one.node == "n7"; }), "inconclusive n7");
    EXPECT_EQ(after_crashes(2, [](const Record& one) { return one.device == "gpu2"; }),
              "inconclusive n[0-19]; failing_test");
}

TEST(PartIds, ASerialAndAUuidAreNotTwoPartsAndASerialHidesNoSwap) {
    const auto after = [](const std::vector<std::pair<const char*, const char*>>& benchmarks_and_ids) {
        std::vector<Record> records;
        for (int on_night = 0; const auto& [benchmark, id] : benchmarks_and_ids) {
            records.push_back(counted_on(0, on_night++, benchmark, "errors", 0));
            records.back().device_id = id;
        }
        records[0].outcome = Outcome::failed;
        return judged(records).nodes[0].verdict;
    };
    EXPECT_EQ(after({{"dcgm", "7001"}, {"gpu-health", "GPU-a"}}), Verdict::defective);
    EXPECT_EQ(after({{"gpu-health", "GPU-a"}, {"dcgm", "7001"}}), Verdict::defective);
    EXPECT_NE(after({{"gpu-health", "GPU-a"}, {"dcgm", "7002"}, {"burn", "GPU-b"}}), Verdict::defective);
    EXPECT_NE(after({{"dcgm", "7001"}, {"burn", "7002"}}), Verdict::defective);
}

TEST(HealthWatches, ASitesBenchmarkIsNoneOfThemWhateverItsName) {
    std::vector<Record> records = Stage{}.records([](At at) { return at.node == 7 ? -1 : 1; });
    for (Record& record : records) {
        record.benchmark = "disk-health";
        record.unit = "GB/s";
    }
    EXPECT_EQ(outline(judged(records)), "inconclusive n7") << "a negative rate is a broken measurement";
}

TEST(HealthWatches, AWarningThatIsNotReadAgainEndsWithItsPartOrAPersonsWord) {
    std::vector<Record> records{counted_on(0, 0, "gpu-health", "nvlink_crc_errors", 900),
                                counted_on(0, 2, "gpu-health", "remap_pending", 0)};
    records[0].fault = FaultKind::link;
    for (Record& record : records) record.device_id = "GPU-a";
    const auto standing = [&](const Roster& roster) {
        return validator::standing_warnings(to_snapshots(records), roster).size();
    };
    EXPECT_EQ(standing({}), 1U);
    EXPECT_EQ(standing({.cleared = {{"n0", night(-1)}}}), 1U);
    EXPECT_EQ(standing({.cleared = {{"n0", night(1)}}}), 0U);
    records[1].device_id = "GPU-b";
    EXPECT_EQ(standing({}), 0U);
}

}  // namespace
}  // namespace fleetvet::testing
