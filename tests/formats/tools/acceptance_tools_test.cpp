// gpu-burn, HPL, the OSU micro-benchmarks and STREAM.

#include "tests/formats/tools/tool_logs.hpp"
#include "tests/formats/tools/tool_results.hpp"

namespace fleetvet::testing {
namespace {

TEST(GpuBurn, EachReportOfAGpuCountsOnceAndItsFirstNotAtAll) {
    const Results results(gpu_burn_log);
    EXPECT_EQ(results("fp64_flops", "gpu0"), 50);
    EXPECT_EQ(results("fp64_flops", "gpu1"), 45);
    EXPECT_EQ(results.count(Outcome::ok, "fp64_flops"), 2U);
}

TEST(GpuBurn, ErrorsFailTheirGpuAndADeadProcessIsNoPass) {
    EXPECT_EQ(Results(with(gpu_burn_log, "GPU 1: OK", "GPU 1: FAULTY")).faults(), "failed burn gpu1;");
    EXPECT_EQ(Results(with(gpu_burn_log, "errors: 0 - 0", "errors: 7  (WARNING!)- 0")).faults(),
              "failed burn gpu0;");
    EXPECT_EQ(Results(with(gpu_burn_log, "errors: 0 - 0", "errors: 0 - 0  (DIED!)")).faults(),
              "error burn gpu1;");
}

TEST(GpuBurn, TheCountOfAProcessThatDiedIsNoWrongResult) {
    const std::string died = with(gpu_burn_log, "errors: 0 - 0   temps: 60 C - 61",
                                  "errors: 0 - 164168  (DIED!)  temps: 60 C - 61");
    EXPECT_EQ(Results(with(died, "GPU 1: OK", "GPU 1: FAULTY")).faults(), "error burn gpu1;");
}

TEST(GpuBurn, AGpuThatStopsReportingHasHung) {
    const auto stopping_at = [](int last) {
        std::string log;
        for (int round = 1; round <= 20; ++round)
            log += fmt::format(
                "\r{}.0%  proc'd: {} (900 Gflop/s) - {} (900 Gflop/s)   errors: 0 - 0   temps: ", 5 * round,
                round, std::min(round, last));
        return log + "\nGPU 0: OK\nGPU 1: OK\n";
    };
    EXPECT_EQ(Results(stopping_at(5)).faults(), "timeout burn gpu1;");
    EXPECT_EQ(Results(stopping_at(18)).faults(), "");
    EXPECT_EQ(Results(prefixed("a1: ", stopping_at(20)), {})("gemm_flops", "gpu1"), 0.9);
}

TEST(Stream, OfRunsAppendedToOneLogTheLastIsTheNewest) {
    const formats::Reading reading = read_text(
        stream_log + with(stream_log, "240000.0", "230000.0") + with(stream_log, "240000.0", "120000.0"), {},
        {"node=n"});
    std::vector<double> triads;
    for (const Record& record : records_in(reading)) {
        if (record.metric.starts_with("triad")) triads.push_back(record.values.at(0));
    }
    EXPECT_THAT(triads, ::testing::Pointwise(::testing::DoubleEq(), {240.0, 230.0, 120.0}));
    EXPECT_EQ(reading.snapshots.size(), 3U);
}

TEST(Stream, APassSettlesNoFailureInTheSameLog) {
    const Results results(with(stream_log, "Solution Validates", "Failed Validation") + stream_log);
    const auto failure = std::ranges::find(results.records, Outcome::failed, &Record::outcome);
    ASSERT_NE(failure, results.records.end());
    EXPECT_EQ(failure->run, results.records.back().run);
}

TEST(Hpl, AProblemIsNamedByItsSizesAndFailsByItsResidual) {
    EXPECT_EQ(Results(hpl_log)("wc0_n200704_nb1024_2x4_flops"), 300);
    const Results wrong(with(hpl_log, "PASSED", "FAILED"));
    EXPECT_EQ(wrong.faults(), "failed wc0_n200704_nb1024_2x4;");
    EXPECT_EQ(wrong.count(Outcome::ok), 0U);
}

TEST(Osu, EachTableGivesItsFirstFigure) {
    const Results results(osu_log);
    EXPECT_EQ(results.faults(), "");
    EXPECT_DOUBLE_EQ(results("bi_directional_bandwidth_cuda_d2h_4MiB"), 48);
    EXPECT_EQ(results("allreduce_latency_float_8B"), 5.25);
    EXPECT_EQ(results("barrier_latency"), 3.5);
}

TEST(Osu, RunsThatDifferOnlyInTheirCommandOrTheirPairsAreKeptApart) {
    const std::string table = "# OSU MPI-CUDA Bandwidth Test v7.5\n# Size  Bandwidth (MB/s)\n1  0.23\n4096  ";
    const Results results("+ srun osu_bw -d cuda D D\n" + table + "9000.00\n+ srun osu_bw H D\n" + table +
                          "2000.00\n");
    EXPECT_DOUBLE_EQ(results("bandwidth_cuda_d2d_4KiB"), 9);
    EXPECT_DOUBLE_EQ(results("bandwidth_cuda_h2d_4KiB"), 2);
    EXPECT_EQ(results.count(Outcome::ok, "*_1B"), 0U);

    const std::string title = "# OSU MPI Multiple Bandwidth / Message Rate Test v7.1\n";
    const Results rates(
        title + title +
        "# [ pairs: 4 ] [ window size: 64 ]\n# Size  MB/s  Messages/s\n4096  8000.00  1953125.00\n");
    EXPECT_EQ(rates.faults(), "");
    EXPECT_DOUBLE_EQ(rates("multiple_bandwidth_message_rate_4pairs_4KiB"), 8);
}

TEST(Osu, WrongDataFailsAndHalfARowIsAnError) {
    EXPECT_EQ(Results(with(osu_log, "Pass", "Fail")).faults(),
              "failed bi_directional_bandwidth_cuda_d2h_run;");
    EXPECT_EQ(Results(osu_log.substr(0, osu_log.find("000.00              Pass\n\n"))).faults(),
              "error bi_directional_bandwidth_cuda_d2h_run;");
}

TEST(Stream, ItsRatesAreNamedByTheArrayAndTheThreads) {
    EXPECT_DOUBLE_EQ(Results(stream_log)("triad_n80000000_t48_bw"), 240);
    EXPECT_EQ(Results(with(stream_log, "Solution Validates:", "Failed Validation on array a[],")).faults(),
              "failed validation;");
}

TEST(GpuBurn, ACrashIsAnErrorAsInOurOwnWorkersAndBadMemoryAFailure) {
    const auto after = [](const std::string& error) {
        return Results(gpu_burn_log + ("Failure during compute: Error in \"Sync\": " + error + '\n'));
    };
    EXPECT_EQ(after("hardware stack error").faults(), "error;");
    EXPECT_EQ(after("uncorrectable ECC error encountered").fault_kind(), FaultKind::memory);
}

}  // namespace
}  // namespace fleetvet::testing
