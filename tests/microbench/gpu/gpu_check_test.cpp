// scripts/gpu-check, from its own bundle, over the stand-ins and with imitations of its two tools.

#include <gmock/gmock.h>

#include "platform/paths.hpp"
#include "platform/process.hpp"
#include "tests/microbench/gpu/standin_node.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(GpuCheck, RunsFromItsBundleAndReportsEveryMiss) {
    if (!platform::find_program("python3")) GTEST_SKIP() << "no Python";
    StandinNode node(1, "memory=8388608");
    const Scratch& files = node.system.files;
    const Finished bundled = Running({source_folder() / "scripts/gpu-check", "--build", build_folder(),
                                      "--bundle", files.path("bundle")})
                                 .wait();
    ASSERT_EQ(bundled.status, 0) << bundled.err;

    const auto program = [&](const std::string& name, const std::string& text) {
        std::string path = files.write("tools/" + name, "#!/bin/sh\n" + text);
        std::filesystem::permissions(path, std::filesystem::perms::owner_all);
        return path;
    };
    // Our figures are 5e-6 and 0.01.
    const std::string python = program("torch", R"(echo '{"metric": "bf16_256x256x256", "value": 5.05e-6}'
echo '{"metric": "copy_1MiB", "value": 0.0125}')");
    program("compute-sanitizer",
            R"([ "$2" = initcheck ] && echo '========= ERROR SUMMARY: 1 error' && exit "$4"
while [ ! -x "$1" ]; do shift; done
exec "$@")");
    node.environment["PATH"] = files.path("tools") + ':' + platform::environment_value("PATH").value_or("");
    node.environment["FLEETVET_LOCK"] = files.path("lock");

    const Finished checked =
        Running({files.path("bundle/scripts/gpu-check"), "--torch-python", python, "--out", files.path("out"),
                 "--set=gpu-integrity.launches=1", "--set=gpu-integrity.rounds=1",
                 "--set=gpu-stress.duration=1s", "--set=gpu-pulse.duration=1s",
                 "--set=gpu-pulse.periods=100ms", "--set=gpu-memory.retention=1ms"},
                node.environment)
            .wait();
    SCOPED_TRACE(checked.out + checked.err);
    EXPECT_EQ(checked.status, 1);
    EXPECT_THAT(checked.out, ContainsRegex("nccl +alltoall_1gpu_1MiB_algbw"));
    EXPECT_THAT(checked.out, ContainsRegex("bf16_256x256x256 +5e-06 +5e-06 +5.05e-06 +99.0% +100.0%"));
    EXPECT_THAT(checked.out, ContainsRegex("memcheck of gpu-gemm +clean"));
    EXPECT_THAT(checked.out, HasSubstr("NOT CHECKED: PyTorch has no triad_1MiB"));
    EXPECT_THAT(checked.out, HasSubstr("NOT CHECKED: train-step measured nothing"));
    EXPECT_THAT(
        checked.out,
        HasSubstr("\nFAILED: copy_1MiB is 80.0% of PyTorch's; the target is 98%\n"
                  "FAILED: initcheck of gpu-memory: ========= ERROR SUMMARY: 1 error\nFailed, after"));
    EXPECT_THAT(checked.out, Not(ContainsRegex("FAILED: (bf16|gpu-|node-health)")));
}

}  // namespace
}  // namespace fleetvet::testing
