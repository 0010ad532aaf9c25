// Other tools' output.

#include "formats/tools/tools.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/text/text_file.hpp"
#include "tests/formats/reading.hpp"
#include "tests/formats/tools/tool_logs.hpp"
#include "tests/formats/tools/tool_results.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;

const std::vector<std::string>& whole_runs() {
    static const std::vector<std::string> all{nccl_log,  perftest_log, nvbandwidth_log, nvbandwidth_json,
                                              dcgm_json, fio_json,     fio_text,        dcgm_table,
                                              nccl_json, gpu_burn_log, hpl_log,         stream_log};
    return all;
}

TEST(Tools, NoRunThatIsCutAtAnyByteIsASuccess) {
    for (const std::string& text : whole_runs()) {
        EXPECT_EQ(Results(text).faults(), "");
        expect_no_cut_passes(text);
    }
}

TEST(Tools, ASecondRunThatIsCutOffIsSeen) {
    for (const std::string& text : whole_runs())
        EXPECT_NE(Results(text + text.substr(0, text.size() * 3 / 4)).faults(), "") << text;
}

TEST(Tools, LaunchersPrefixesColoursAndLineEndingsChangeNothing) {
    for (const std::string& text : whole_runs()) {
        const auto read = [](const std::string& log) { return Results(log, {"node=n", "run=r"}).records; };
        for (const char* prefix :
             {" 0: ", "[1,0]<stdout>:", "[job-9@1,0]<stdout>: ", "[0] ", "oak7: ", "2026-03-01T02:00:00.5Z ",
              "\x1b[32m", "\r", "[pod/job-k2/main] ", "[pod/job-k2/main] 2026-03-01T02:00:00.5Z ",
              "2026-03-01T02:00:00.5Z stdout F ",
              "Sun Mar  1 10:00:01 2026[1,0]<stdout>:", "Mar 01 10:00:01 oak7 bash[41]: ",
              "2026-03-01T02:00:00+0000 oak7 job[41]: ", "Mar 01 10:00:01 ", "[10:00:01] "})
            EXPECT_EQ(read(prefixed(prefix, text)), read(text)) << prefix << text;
    }
}

TEST(Tools, DamagedOutputIsReadOrRefusedAndNothingElse) {
    std::mt19937 random(1);
    for (const std::string& whole : whole_runs()) {
        for (int round = 0; round < 100; ++round) {
            std::string text = whole;
            for (int edit = 0; edit < 4; ++edit)
                text.replace(random() % text.size(), random() % 12,
                             whole.substr(random() % whole.size(), random() % 40));
            for (const formats::Tool* tool : formats::tools_in(whole)) {
                const std::vector<Record> records = formats::read_tool_output(*tool, text);
                ASSERT_FALSE(records.empty());
                for (const Record& r : records)
                    ASSERT_TRUE(r.outcome != Outcome::ok || !r.values.empty()) << text;
            }
        }
    }
}

TEST(Tools, EachHostOfAParallelShellIsANodeEvenIfTheToolIsMissingThere) {
    const Results results(
        prefixed("a1: ", dcgm_json) + "a3: bash: dcgmi: command not found\n" +
            "pdsh@head: a3: ssh exited with exit code 127\n" +
            prefixed("a2: ", with(dcgm_json, R"(1, "status": "Pass")", R"(1, "status": "Fail")")),
        {});
    std::string seen;
    for (const Record& r : results.records) {
        if (r.device != "gpu0") seen += fmt::format("{} {}; ", r.node, to_string(r.outcome));
    }
    EXPECT_EQ(seen, "a1 ok; a2 failed; a3 error; ");
}

TEST(Tools, AJobsLogGivesEveryToolInIt) {
    const Results results(
        nccl_log + with(dcgm_json, R"(1, "status": "Pass")", R"(1, "status": "Fail")") + nvbandwidth_log, {});
    EXPECT_EQ(results("allreduce_4gpu_4MiB_busbw"), 90);
    EXPECT_EQ(results("host_to_device_memcpy_ce", "gpu1"), 26);
    EXPECT_EQ(results.faults(), "failed pcie gpu1;");
    for (const Record& record : results.records) EXPECT_EQ(record.node, "oak7");
}

TEST(Tools, RecordsAndTablesThatQuoteAToolAreNotItsOutput) {
    EXPECT_EQ(formats::detect_format(
                  R"({"node":"a","benchmark":"b","outcome":"failed","detail":"verify: bad header 1"})", {}),
              "records");
    EXPECT_EQ(formats::detect_format("node,benchmark,value\na,RDMA_Write BW Test,1\n", {}), "csv");
}

TEST(Tools, AnUnknownFormatGetsTheListOfKnownOnes) {
    for (const char* text :
         {"Dear all\n", "Dear all, hello\n", R"({"url":"a/b"})", "#!/bin/sh\nmpirun all_reduce_perf\n"})
        EXPECT_THAT(error_of([&] { read_text(text); }),
                    HasSubstr("csv, nvidia-smi, kernel-log, nccl-tests, perftest, "
                              "nvbandwidth, dcgm, fio"));
    EXPECT_THAT(error_of([] { (void)formats::read_results(nccl_log, "f", "fio", {}); }),
                HasSubstr("nothing that fio prints"));
    EXPECT_THAT(error_of([] {
                    read_text(with(with(with(with(nccl_log, "oak7", "localhost"), "oak7", "localhost"),
                                        "oak7", "localhost"),
                                   "oak7", "localhost"));
                }),
                HasSubstr("--set node=NAME"));
}

TEST(NcclTests, ARunGivesItsRowsItsHostAndItsVersion) {
    const Results results(nccl_log, {});
    EXPECT_EQ(results("allreduce_4gpu_2MiB_busbw"), 60);
    EXPECT_EQ(results("allreduce_4gpu_2MiB_inplace_time"), 49.93);
    EXPECT_EQ(results("allreduce_4gpu_1MiB_to_4MiB_average_busbw"), 61.5);
    EXPECT_EQ(results.records[0].node, "oak7");
    EXPECT_EQ(results.records[0].versions.at("nccl"), "2.21.5");
}

Results nccl_table(const std::string& header, const std::string& row, const std::string& above = "") {
    return Results(above + "# " + header + '\n' + row +
                   "\n# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n");
}

TEST(NcclTests, ColumnsAreFoundByTheirHeaders) {
    EXPECT_EQ(nccl_table("size count type redop busbw algbw time #wrong",
                         "1048576 262144 float sum 3 2 7 0")("allreduce_1MiB_busbw"),
              3);
    EXPECT_EQ(nccl_table("bytes N type op time algbw busbw res",
                         "1048576 524288 half max 0.25 2 3 0e+00")("allreduce_half_max_1MiB_time"),
              250);
    EXPECT_EQ(nccl_table("size count type redop root cputime algbw busbw #wrong esttime cputime algbw busbw "
                         "#wrong esttime timestamp",
                         "1048576 262144 float sum -1 7 2 3 0 9 8 4 6 0 9 2026-03-01 02:00:00")(
                  "allreduce_1MiB_inplace_busbw"),
              6);
    EXPECT_EQ(
        nccl_table("size count type redop root time algbw busbw #wrong",
                   "1048576 262144 float sum -1 7 2 3 0", "#    in-place\n")("allreduce_1MiB_inplace_busbw"),
        3);
}

TEST(NcclTests, TheCollectiveIsToldFromTheTableWhereItIsNotNamed) {
    const std::string header = "size count type redop root time algbw busbw #wrong time algbw busbw #wrong";
    const std::vector<std::pair<const char*, const char*>> cases{
        {"1048576 65536 float sum -1 7 4 3 0 7 4 3 0", "reducescatter"},
        {"1048576 65536 float none -1 7 4 3 0 7 4 3 0", "allgather"},
        {"1048576 65536 float none -1 7 4 3 0 7 4 3 N/A", "alltoall"},
        {"1048576 65536 float -1 7 4 3 N/A 7 4 3 N/A", "alltoall"},
        {"1048576 262144 float none 0 7 3 3 0 7 3 3 0", "broadcast"},
        {"1048576 262144 float sum 0 7 3 3 0 7 3 3 0", "reduce"},
        {"1048576 262144 float sum -1 7 3 3 0 7 3 3 N/A", "sendrecv"},
        {"1048576 262144 float sum -1 7 3 3 0 7 3 3 0", "allreduce"},
        {"1048576 65536 float none 0 7 4 3 0 7 4 3 0", "gather_or_scatter"}};
    for (const auto& [row, name] : cases)
        EXPECT_EQ(nccl_table(header, row)(std::string(name) + "_1MiB_busbw"), 3) << name;
    EXPECT_EQ(nccl_table(header, cases.back().first, "$ mpirun ./scatter_perf\n")("scatter_1MiB_busbw"), 3);
    EXPECT_EQ(nccl_table(header, cases[1].first,
                         "# Collective test starting: hypercube_perf_mpi\n")("hypercube_1MiB_busbw"),
              3);
}

TEST(NcclTests, ARowThatALogLineCutsIntoIsPutTogether) {
    std::string text = with(
        nccl_log, "-1    52.43  20.00",
        "-1oak7:311:390 [2] NCCL INFO Connected 4 rings\n10-1-1-7:3:4 [0] NCCL INFO 8 9\n    52.43  20.00");
    text = with(text, "0    49.93", "0oak7:311:390 [0] NCCL INFO comm 0x1 done\n    49.93");
    EXPECT_EQ(Results(text, {"run=r"}).records, Results(nccl_log, {"run=r"}).records);
}

TEST(NcclTests, WrongValuesAreAFailureAndLeaveNoMeasurement) {
    for (const std::string& text :
         {with(nccl_log, "93.00      0", "93.00  2e+06"), with(nccl_log, "0 OK", "3 FAILED")}) {
        EXPECT_EQ(Results(text).faults(), "failed allreduce_4gpu;");
        EXPECT_EQ(Results(text).count(Outcome::ok), 0U);
    }
    EXPECT_EQ(Results(nccl_log + "oak7: Test NCCL failure common.cu:9 'unhandled system error'\n").faults(),
              "error allreduce_4gpu;");
    EXPECT_EQ(Results(with(nccl_log, "52.43  40.00  60.00", "52.43")).faults(), "error allreduce_4gpu;");
    EXPECT_EQ(
        Results("+ srun all_gather_perf\nsrun: error: oak7: task 3: Exited with exit code 1\n").faults(),
        "error allgather;");
}

TEST(NcclTests, ARunOfSeveralNodesBelongsToTheirGroup) {
    const std::string text = with(nccl_log, "oak7 device  3", "oak8 device  0");
    std::string seen;
    for (const Record& r : Results(text, {}).records) {
        if (r.metric == "allreduce_2node_4gpu_4MiB_busbw")
            seen += fmt::format("{} of {}; ", r.node, join(r.group, "+"));
    }
    EXPECT_EQ(seen, "oak7 of oak7+oak8; oak8 of oak7+oak8; ");
    for (const Record& r : Results(with(text, "0 OK", "1 FAILED"), {}).records)
        EXPECT_EQ(r.outcome, r.group.empty() ? Outcome::error : Outcome::failed);
}

TEST(Perftest, BitsAndMebibytesBecomeGigabytes) {
    EXPECT_EQ(Results(perftest_log)("read_4qp_64KiB_bw", "mlx5_6"), 45);
    for (const char* unit : {"average[MB/sec]", "average[MiB/sec]"})
        EXPECT_DOUBLE_EQ(Results(with(perftest_log, "average[Gb/sec]", unit))("read_4qp_4KiB_bw", "mlx5_6"),
                         80 * 1.048576e-3);
}

TEST(Perftest, ASmallMessageIsJudgedByItsRate) {
    const Results results(with(perftest_log, " 4096 ", " 8 "));
    EXPECT_EQ(results("read_4qp_8B_rate", "mlx5_6"), 2.441406);
    EXPECT_EQ(results.count(Outcome::ok, "*_8B_*"), 1U);
}

TEST(Perftest, SettingsThatChangeTheResultAreInTheName) {
    const std::string text =
        "allocated GPU buffer address at 1\n" +
        with(with(perftest_log, "RDMA_Read BW", "Send Bidirectional BW"), ": RC", ": UD");
    EXPECT_EQ(Results(text)("send_bidirectional_ud_4qp_gpu_4KiB_bw", "mlx5_6"), 10);
}

TEST(Perftest, LatencyColumnsAreFoundByTheirHeaders) {
    EXPECT_EQ(
        Results("$ ib_send_lat peer\n #bytes #iterations t_avg[usec] tps average\n 8 900 1.5 333333\n---\n")(
            "send_8B_lat_average"),
        1.5);
    EXPECT_EQ(Results(" #bytes #iterations 99.9% percentile[usec] 99% percentile[usec] t_typical[usec]\n 2 9 "
                      "7 5 3\n---\n")("rdma_2B_lat_p99"),
              5);
}

TEST(Perftest, TheOtherEndsCopyIsNoSecondStep) {
    EXPECT_EQ(Results(perftest_log + perftest_log).count(Outcome::ok, "*_4KiB_bw"), 1U);
    EXPECT_EQ(Results(perftest_log + with(perftest_log, "80.00", "72.00")).count(Outcome::ok, "*_4KiB_bw"),
              2U);
}

TEST(Perftest, ARunThatFollowsAtOnceCutsNothingOff) {
    EXPECT_EQ(Results(perftest_log + with(perftest_log, "mlx5_6", "mlx5_7")).faults(), "");
}

TEST(Perftest, ABadCompletionFailsAndNoConnectionIsAnError) {
    EXPECT_EQ(
        Results(with(perftest_log, "646\n---", "646\n Failed status 12: wr_id 0 syndrom 0x81")).faults(),
        "failed read_4qp_bw mlx5_6;");
    EXPECT_EQ(Results("Couldn't connect to peer:18515\n Unable to init the socket connection\n").faults(),
              "error;");
    const std::string cut = perftest_log.substr(0, perftest_log.size() - 4);
    EXPECT_EQ(Results(cut + with(perftest_log, "mlx5_6", "mlx5_7")).faults(), "error read_4qp_bw mlx5_6;");
}

TEST(Nvbandwidth, CellsBecomeDevicesAndPairs) {
    const Results results(nvbandwidth_log, {});
    EXPECT_EQ(results.records[0].node, "oak7");
    EXPECT_EQ(results("host_to_device_memcpy_ce", "gpu1"), 26);
    EXPECT_EQ(results("host_to_device_memcpy_ce_sum"), 77);
    EXPECT_EQ(results("device_to_device_bidirectional_memcpy_read_ce_total", "gpu1>gpu0"), 612);
    EXPECT_EQ(results.count(Outcome::ok, "*_read1"), 2U);
    for (const Record& r : results.records)
        EXPECT_EQ(r.better, r.metric.starts_with("host_device_lat") ? Better::lower : Better::higher);
}

TEST(Nvbandwidth, JsonGivesTheTotalOfATwoWayTestAndWhatWasWaived) {
    const Results results("WARNING: {{ noise\n" + nvbandwidth_json, {});
    EXPECT_EQ(results.records[0].node, "oak7");
    EXPECT_EQ(results("device_to_host_memcpy_sm", "gpu1"), 50);
    EXPECT_EQ(results("device_to_device_bidirectional_memcpy_write_ce_total", "gpu1>gpu0"), 8);
    EXPECT_EQ(results.count(Outcome::unsupported, "one_to_all_read_sm"), 1U);
}

TEST(Nvbandwidth, WrongDataFailsAndOtherTroubleIsAnError) {
    EXPECT_EQ(Results(" Invalid value when checking the pattern at <0x1>\n" + nvbandwidth_json).faults(),
              "failed;");
    EXPECT_EQ(Results(with(nvbandwidth_json, "Waived", "Running")).faults(), "error;");
    EXPECT_EQ(Results(R"({"nvbandwidth": {"error": "[CUDA_ERROR_NO_DEVICE] no device"}})").faults(),
              "error;");
    EXPECT_EQ(Results(with(nvbandwidth_log, "51.00     26.00", "51.00")).faults(), "error;");
}

TEST(NcclTests, ItsJsonHasTheNamesOfItsText) {
    const Results results(nccl_json, {});
    EXPECT_EQ(results("allgather_2gpu_2MiB_inplace_busbw"), 42);
    EXPECT_EQ(results.records[0].node, "oak7");
    EXPECT_EQ(results.records[0].versions.at("nccl"), "2.27.5");
    EXPECT_EQ(Results(with(nccl_json, R"("nwrong": 0)", R"("nwrong": 3)")).faults(),
              "failed allgather_2gpu;");
    EXPECT_EQ(Results(with(nccl_json, R"("config": {)", R"("config": {"ngpus": 2, "nthreads": 2, )"))(
                  "allgather_8gpu_2MiB_busbw"),
              40);
    EXPECT_EQ(Results(with(nccl_json, R"("unchecked")", "false")).faults(), "failed allgather_2gpu;");
}

TEST(Perftest, EachDirectionOfATwoWayRunIsNoFurtherStepAndANegativeFigureIsNone) {
    const std::string one_way = "\n Local results: \n---\n 65536  1000  181.00  180.00  0.3\n---\n";
    const Results both(perftest_log + one_way);
    EXPECT_EQ(both.faults(), "");
    EXPECT_EQ(both.count(Outcome::ok, "read_4qp_64KiB_bw"), 1U);
    const Results negative(with(perftest_log, "360.00", "-3.83"));
    EXPECT_EQ(negative.faults(), "error read_4qp_bw mlx5_6;");
    EXPECT_EQ(negative.count(Outcome::ok, "read_4qp_64KiB_bw"), 0U);
}

TEST(Fio, AGroupOfUnlikeJobsIsNotNamedAfterTheLast) {
    EXPECT_GT(Results(fio_json)("scan_read_128KiB_qd16_2jobs_read_bw", "nvme3n1"), 0);
    EXPECT_GT(Results(with(fio_json, "128k", "4k"))("scan_group_2jobs_read_bw", "nvme3n1"), 0);
}

TEST(Fio, CopiesOfAJobAreAddedUpAndTextHasTheSameNames) {
    const Results json(fio_json);
    const std::string job = "scan_read_128KiB_qd16_2jobs_read";
    EXPECT_DOUBLE_EQ(json(job + "_bw", "nvme3n1"), 1.536);
    EXPECT_EQ(json(job + "_iops", "nvme3n1"), 11718.75);
    EXPECT_EQ(json(job + "_lat_p99", "nvme3n1"), 5000);
    EXPECT_EQ(json.count(Outcome::ok, "*write*"), 0U);
    EXPECT_EQ(json.records[0].time, parse_time("2026-03-01T02:00:00Z"));
    EXPECT_NEAR(Results(fio_text)(job + "_bw"), 1.536, 0.001);
    EXPECT_EQ(Results(fio_text)(job + "_lat_average"), 3000);
}

TEST(Fio, AnErrorOfTheDeviceFailsAndAnyOtherIsAnError) {
    const std::string job = " scan_read_128KiB_qd16_2jobs nvme3n1;";
    EXPECT_EQ(Results(with(fio_json, R"("error": 0)", R"("error": 5)")).faults(), "failed" + job);
    EXPECT_EQ(Results(with(fio_json, R"("error": 0)", R"("error": 28)")).faults(), "error" + job);
    for (const auto& [complaint, faults] : {std::pair("verify: bad header offset 8, wanted 0\n", "failed;"),
                                            std::pair("fio: terminating on signal 15\n", "error;")}) {
        EXPECT_EQ(Results(complaint + fio_json).faults(), faults);
        EXPECT_EQ(Results(complaint + fio_json).count(Outcome::ok), 0U);
    }
}

class PublicLogs : public ::testing::Test {
protected:
    void SetUp() override {
        if (!public_data("tool-outputs/SOURCE.txt")) GTEST_SKIP() << "the public data sets are not here";
    }

    static std::string text_of(const std::string& name) {
        return std::string(formats::TextFile(*public_data("tool-outputs/" + name)).text());
    }
};

TEST_F(PublicLogs, EachGivesThePublishedValue) {
    struct Case {
        const char* file;
        const char* metric;
        const char* place;
        double value;
        const char* faults = "";
    };
    constexpr double mebi = 1.048576e-3;
    constexpr double kibi = 1.024e-6;
    const std::vector<Case> cases{
        {"nccl/new_allgather_b200.log", "allgather_2node_16gpu_8GiB_busbw", "", 260.03},
        {"nccl/new_allgather_b200.log", "allgather_2node_16gpu_1KiB_to_8GiB_average_busbw", "", 59.3638},
        {"nccl/new_ib.log", "allreduce_8GiB_busbw", "", 187.22},
        {"nccl/new_slow_ipoib.log", "allreduce_8B_to_8GiB_average_busbw", "", 1.38997},
        {"nccl/new_srun_prefix_no_footer.log", "allreduce_16GiB_busbw", "", 487.09, "error allreduce;"},
        {"nccl/old_allreduce.log", "allreduce_8gpu_8GiB_busbw", "", 235.26},
        {"nccl/old_alltoall.log", "alltoall_8gpu_8GiB_busbw", "", 224.31},
        {"nccl/old_mpi_prefix_info_noise.log", "allreduce_2node_16gpu_4GiB_busbw", "", 43.81},
        {"nccl/failed_run.log", "", "", -1, "error allreduce;"},
        {"perftest/write_bw_Gbps_all_sizes.log", "write_8MiB_bw", "", 196.55 / 8},
        {"perftest/read_lat.log", "read_2B_lat_typical", "", 5.49},
        {"perftest/read_lat.log", "read_2B_lat_p99", "", 5.74},
        {"perftest/write_bw_Gbps_cuda.log", "write_gpu_8MiB_bw", "mlx5_3", 140.40 / 8},
        {"perftest/write_bw_MBps_8M.log", "write_8MiB_bw", "ib0", 24056.72 * mebi},
        {"perftest/write_bw_MBps_all_sizes.log", "write_8MiB_bw", "ib0", 23240.68 * mebi},
        {"perftest/write_bw_failed.log", "write_64KiB_bw", "mlx5_3", 381.41 / 8, "failed write_bw mlx5_3;"},
        {"nvbandwidth/full.json", "host_to_device_memcpy_ce_sum", "", 12.39636},
        {"nvbandwidth/json_after_warning.txt", "host_to_device_memcpy_ce_sum", "", 12.39636},
        {"nvbandwidth/text_8gpu_matrix.log", "device_to_device_memcpy_write_ce", "gpu6>gpu0", 274.89,
         "error;"},
        {"nvbandwidth/text_8gpu_matrix.log", "device_to_device_memcpy_write_ce", "gpu0>gpu0", -1, "error;"},
        {"nvbandwidth/text_superbench.log", "host_to_device_memcpy_ce", "gpu0>cpu0", 369.36},
        {"nvbandwidth/text_superbench.log", "host_to_device_memcpy_ce_sum", "", 1985.60},
        {"dcgm/pre4_fail_warn.json", "environment_variables", "", 1, "failed persistence_mode;"},
        {"dcgm/pre4_r1.json", "inforom", "", 0},
        {"dcgm/pre4_r3.json", "diagnostic_flops", "gpu0", 11.10302},
        {"dcgm/v3_after_warning.txt", "software", "gpu7", 0},
        {"dcgm/pre4_per_gpu_fail.json", "sm_stress", "gpu1", 0,
         "failed sm_stress gpu0;failed sm_stress gpu2;failed sm_stress gpu3;"},
        {"dcgm/v4_fail_minimal.json", "", "", -1, "failed software gpu0;"},
        {"fio/pkb_old.json", "sequential_write_write_bw", "", 68118 * kibi},
        {"fio/readwrite.json", "disk_fill_rw_256KiB_qd64_write_bw", "", 65691 * kibi},
        {"fio/superbench.json", "rand_read_write_randrw_4KiB_qd64_4jobs_read_bw", "nvme0n1", 340570 * kibi},
        {"fio/error.txt", "", "", -1, "failed;"},
        {"fio/verify_error.txt", "", "", -1, "failed;"}};
    for (const Case& one : cases) {
        const Results results(text_of(one.file));
        EXPECT_NEAR(results(one.metric, one.place), one.value, 1e-5) << one.file;
        EXPECT_EQ(results.faults(), one.faults) << one.file;
    }
    EXPECT_EQ(Results(text_of("nccl/old_allreduce.log")).count(Outcome::ok, "*B_time"), 34U);
    EXPECT_EQ(Results(text_of("perftest/write_bw_MBps_all_sizes.log")).count(Outcome::ok, "write_*B_*"), 23U);
    EXPECT_EQ(Results(text_of("dcgm/pre4_per_gpu_fail.json")).count(Outcome::unsupported), 17U);
}

TEST_F(PublicLogs, NoneThatIsCutIsASuccess) {
    for (const char* name : {"nccl/new_ib.log", "nccl/old_alltoall.log", "perftest/write_bw_Gbps_cuda.log",
                             "perftest/write_bw_MBps_all_sizes.log", "nvbandwidth/text_superbench.log"})
        expect_no_cut_passes(text_of(name), 37);
}

TEST(Tools, EachReaderNamesTheKindOfItsWrongData) {
    for (const std::string& log :
         {with(gpu_burn_log, "GPU 1: OK", "GPU 1: FAULTY"), with(nccl_log, ": 0 OK", ": 2 FAILED"),
          with(nccl_json, R"("nwrong": 0)", R"("nwrong": 3)"),
          " Invalid value when checking the pattern at <0x1>\n" + nvbandwidth_json})
        EXPECT_EQ(Results(log).fault_kind(), FaultKind::corruption) << log;
    for (const char* line :
         {"verify: bad header offset 8, wanted 0\n", "fio: got pattern 'aa', wanted 'bb'\n"})
        EXPECT_EQ(Results(line + fio_json).fault_kind(), FaultKind::storage) << line;
}

}  // namespace
}  // namespace fleetvet::testing
