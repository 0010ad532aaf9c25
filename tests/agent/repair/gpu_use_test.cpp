#include "agent/repair/gpu_use.hpp"

#include <gtest/gtest.h>

#include "tests/support/scratch.hpp"

namespace fleetvet::agent {
namespace {

TEST(GpuUse, WhereTheDriverDoesNotAnswerAnOpenDeviceCountsUnlessADaemonOfTheDriversHasIt) {
    const testing::Scratch root;
    const auto start = [&](const std::string& pid, const std::string& name, const std::string& file) {
        root.write("proc/" + pid + "/comm", name + '\n');
        std::filesystem::create_directory(root.path("proc/" + pid + "/fd"));
        std::filesystem::create_symlink(file, root.path("proc/" + pid + "/fd/3"));
    };
    const std::vector<Record> hung{{.outcome = Outcome::timeout}};
    EXPECT_NE(gpus_in_use(hung, true, root.folder()), "") << "no process can be seen";
    start("7", "nvidia-persiste", "/dev/nvidia0");
    start("8", "nvidia-smi", "/dev/nvidiactl");
    EXPECT_EQ(gpus_in_use(hung, true, root.folder()), "");
    start("9", "python", "/dev/nvidia1");
    EXPECT_EQ(gpus_in_use(hung, true, root.folder()), "process 9 (python) has /dev/nvidia1 open");
    EXPECT_EQ(gpus_in_use({{.device = "gpu0", .values = {0}}}, true, root.folder()), "");
}

}  // namespace
}  // namespace fleetvet::agent
