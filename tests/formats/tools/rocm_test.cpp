// TransferBench and rccl-tests.

#include "tests/formats/tools/rocm_logs.hpp"
#include "tests/formats/tools/tool_results.hpp"
#include "tests/support/program.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet::testing {
namespace {

TEST(TransferBench, AMatrixGivesEachLinkAndEachGpusBestPathToTheHost) {
    const Results results(transferbench_p2p);
    EXPECT_EQ(results.faults(), "");
    EXPECT_EQ(results("p2p_gfx_256MiB_bw", "hip1>hip0"), 49);
    EXPECT_EQ(results("local_gfx_256MiB_bw", "hip1"), 1810);
    EXPECT_EQ(results.count(Outcome::ok, "local_first_gfx_256MiB_bw"), 1U) << "it has no siblings";
    EXPECT_EQ(results("d2h_gfx_256MiB_bw", "hip1"), 56);
    EXPECT_EQ(results("d2h_gfx_256MiB_bw", "hip0"), 55);
    EXPECT_EQ(results("p2p_bidir_gfx_256MiB_bw", "hip0>hip1"), 91.5);
    EXPECT_EQ(results.count(Outcome::ok, "*_bw"), 8U);
}

TEST(TransferBench, ATransferIsNamedByItsMemoriesItsExecutorAndItsCompany) {
    const Results results(transferbench_transfers);
    EXPECT_EQ(results.faults(), "");
    EXPECT_EQ(results("p2p_f_to_fpeer_by_gx8_64MiB_of2_bw", "hip2>hip3"), 47.1);
    EXPECT_EQ(results("copy_c0_to_g_by_dx1_64MiB_of2_bw", "hip1"), 52.5);
}

TEST(TransferBench, ANoBreakSpaceHidesNoMatrix) {
    EXPECT_EQ(Results(with(transferbench_p2p, "Unidirectional copy", "Unidirectional\u00a0copy"))
                  .count(Outcome::ok, "*_bw"),
              8U);
}

TEST(TransferBench, NoCutPasses) {
    expect_no_cut_passes(transferbench_p2p, 3);
    expect_no_cut_passes(transferbench_transfers, 3);
}

TEST(TransferBench, WrongDataFailsAndABrokenSetUpDoesNot) {
    const std::string start = transferbench_p2p.substr(0, transferbench_p2p.find("  GPU 01  ->"));
    const Results wrong(
        start + "Transfer 0: Unexpected mismatch at index 9 of destination 0: Expected 1 Actual: 2\n");
    EXPECT_EQ(wrong.faults(), "failed validation;");
    EXPECT_EQ(std::ranges::count(wrong.records, FaultKind::corruption, &Record::fault), 1);
    EXPECT_EQ(Results(start + "[ERROR] HIP Error: invalid resource handle\n").faults(), "error validation;");
}

TEST(TransferBench, ARunOnSeveralNodesIsRefused) {
    EXPECT_THAT(error_of([] {
                    Results(with(transferbench_transfers, "F2 -> G002:008 -> F3", "R0G2 -> R0G2:8 -> R1G3"));
                }),
                ::testing::HasSubstr("several nodes"));
}

TEST(RcclTests, ItsVersionsAreKept) {
    const Results results(rccl_log, {});
    EXPECT_EQ(results.faults(), "");
    EXPECT_EQ(results("allreduce_2gpu_1GiB_inplace_busbw"), 50);
    EXPECT_EQ(results.records.at(0).versions, (Versions{{"hip", "6.3.42131"},
                                                        {"rccl", "2.22.3"},
                                                        {"rccl-tests", "develop:0a1b2c3"},
                                                        {"rocm", "6.3.0.0"}}));
    EXPECT_EQ(Results("oak7: Test HIP failure /build/hipify/common.cu.cpp:1140 'no ROCm-capable device'\n")
                  .faults(),
              "error;");
}

TEST(RcclTests, ALoneGpuHasNoBusBandwidth) {
    const Results results(with(rccl_log, "#   Rank  1", "#"));
    EXPECT_EQ(results.count(Outcome::ok, "*busbw"), 0U);
    EXPECT_EQ(results.count(Outcome::ok, "*_time"), 1U) << "in place it does nothing";
}

}  // namespace
}  // namespace fleetvet::testing
