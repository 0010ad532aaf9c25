#include "core/results/settings.hpp"

#include <gtest/gtest.h>

namespace fleetvet {
namespace {

TEST(CommandLine, KeepsWhatAllNodesShouldShareInOneOrder) {
    EXPECT_EQ(normal_command_line("BOOT_IMAGE=/vmlinuz-6.8 root=UUID=3e6be9de-8139 ro iommu=pt console=ttyS0 "
                                  "ip=10.0.0.7::10.0.0.1 systemd.hostname=n7 console=tty0 intel-iommu=on\n"),
              "console=tty0,ttyS0 intel_iommu=on iommu=pt ro");
}

TEST(CommandLine, QuotesKeepSpacesAndWhatIsForInitIsLeftOut) {
    const std::string line = normal_command_line(R"(acpi_osi="Windows 2015" "quiet" -- single)");
    EXPECT_EQ(line, R"(acpi_osi="Windows 2015" quiet)");
    EXPECT_EQ(normal_command_line(line), line);
    EXPECT_EQ(normal_command_line(R"(= =x "unclosed quote)"), "");
}

TEST(CommandLine, ACountOfHugePagesStaysWithItsSize) {
    const std::string line = normal_command_line("hugepagesz=1G hugepages=512 hugepagesz=2M hugepages=4");
    EXPECT_EQ(line, "hugepages.1G=512 hugepages.2M=4 hugepagesz=1G,2M");
    EXPECT_EQ(normal_command_line(line), line);
}

TEST(CommandLine, HoldsNoSecret) {
    EXPECT_EQ(
        normal_command_line("rootpw=hunter2 k3s.token=abc join=f3a9c1d07b5e4a62 f3a9c1d07b5e4a62 "
                            "config=https://u:p@host/x iommu.passthrough=1 arm-smmu.disable_bypass=0"),
        "arm_smmu.disable_bypass=0 config=(hidden) iommu.passthrough=1 join=(hidden) k3s.token=(hidden) "
        "rootpw=(hidden)");
}

TEST(Secrets, AreToldFromNcclsOwnSettings) {
    EXPECT_EQ(without_secret("NCCL_PLUGIN_API_KEY", "abc"), "(hidden)");
    EXPECT_EQ(without_secret("NCCL_PROFILER_DB", "me:word@db"), "(hidden)");
    EXPECT_EQ(without_secret("NCCL_IB_PKEY", "0x7fff"), "0x7fff");
    EXPECT_EQ(without_secret("NCCL_IB_HCA", "=mlx5_0:1,mlx5_10:1"), "=mlx5_0:1,mlx5_10:1");
}

}  // namespace
}  // namespace fleetvet
