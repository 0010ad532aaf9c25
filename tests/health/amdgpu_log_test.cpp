// amdgpu's messages. The lines are written after the formats of Linux 6.12.

#include <gmock/gmock.h>

#include <map>

#include "core/base/text.hpp"
#include "tests/health/troubles.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string troubles_after(const std::vector<std::string>& messages) {
    std::string log;
    for (const std::string& message : messages)
        log += "[   10.000000] amdgpu 0000:15:00.0: " + message + '\n';
    return join(troubles_in(imported(log)), "; ");
}

TEST(AmdgpuLog, EachFaultHasItsKindAndItsAction) {
    const std::string fails = "failed 0000:15:00 reset_xids ";
    const std::string warns = "ok 0000:15:00 watch_xids ";
    for (const auto& [message, expected] : std::map<std::string, std::string>{
             {"amdgpu: device lost from bus!", fails + "lost reboot"},
             {"{3}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!", fails + "other reboot"},
             {"{3}socket: 2, die: 1, 4 new uncorrectable hardware errors detected in umc block",
              fails + "memory reboot"},
             {"amdgpu: socket: 0, die: 1 2 uncorrectable hardware errors detected in xgmi_wafl block",
              fails + "link reboot"},
             {"amdgpu: 1 uncorrectable hardware errors detected in gfx block", fails + "other reboot"},
             {"amdgpu: Saved bad pages 128 reaches threshold value 128", fails + "memory replace-part"},
             {"RAS records:300 exceed threshold:256", fails + "memory replace-part"},
             {"amdgpu: ERROR: GPU over temperature range(SW CTF) detected!", fails + "thermal check-cooling"},
             {"amdgpu: GPU reset(2) failed", fails + "other reboot"},
             {"amdgpu: GPU reset end with ret = -62", fails + "other reboot"},
             {"amdgpu: RAS records:240 exceeds 90% of threshold:256", warns + "memory run-diagnostics"},
             {"socket: 0, die: 0, 1 new deferred hardware errors detected in umc block",
              warns + "memory run-diagnostics"},
             {"amdgpu: poison is consumed by client 10, kick off gpu reset flow",
              warns + "memory run-diagnostics"},
             {"amdgpu: WARN: GPU is throttled, expect performance decrease. PPT and HBM.",
              warns + "thermal check-cooling"},
             {"amdgpu: ring sdma0.1 timeout, signaled seq=4, emitted seq=6", warns + "other run-diagnostics"},
             {"amdgpu: GPU reset begin!", warns + "other run-diagnostics"},
             {"amdgpu: WARN: GPU is throttled, expect performance decrease. PPT.", ""},
             {"amdgpu: 0 uncorrectable hardware errors detected in umc block", ""},
             {"socket: 0, die: 0, 0 uncorrectable hardware errors detected in total in umc block", ""},
             {"socket: 0, die: 0, 9 new correctable hardware errors detected in umc block", ""},
             {"amdgpu: GPU reset begin!. Source:  5", ""},
         })
        EXPECT_EQ(troubles_after({message}), expected) << message;
}

TEST(AmdgpuLog, WhatAProgramCausesCountsForNothingUnlessTheResetFails) {
    std::vector<std::string> log{
        "amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:40 vmid:3 pasid:32771)",
        "amdgpu:  for process device lost from bus pid 7 thread python pid 7)",
        "amdgpu: qcm fence wait loop timeout expired", "amdgpu: GPU reset begin!"};
    EXPECT_EQ(troubles_after(log), "ok 0000:15:00 watch_xids other run-diagnostics") << "it has not ended";
    log.emplace_back("amdgpu: ASIC reset failed with error, -62 for drm dev, 0000:15:00.0");
    EXPECT_THAT(troubles_after(log), ::testing::StartsWith("failed 0000:15:00 reset_xids other reboot"));
    log.emplace_back("amdgpu: GPU reset(2) succeeded!");
    EXPECT_EQ(troubles_after(log), "");
    log.emplace_back("amdgpu: GPU reset begin!");
    EXPECT_EQ(troubles_after(log), "ok 0000:15:00 watch_xids other run-diagnostics");
}

TEST(AmdgpuLog, AnMi300sHungQueueExplainsItsReset) {
    EXPECT_EQ(troubles_after({"amdgpu: XCC 0: Queue preemption failed for queue with doorbell_id: 80004000",
                              "amdgpu: GPU reset begin!", "amdgpu: GPU reset(1) succeeded!"}),
              "");
}

TEST(AmdgpuLog, OnlyABootClearsAnUncorrectableError) {
    const std::string log =
        "[10.000000] amdgpu 0000:15:00.0: 1 uncorrectable hardware errors detected in umc block\n"
        "[20.000000] amdgpu 0000:15:00.0: amdgpu: GPU reset(1) succeeded!\n";
    EXPECT_THAT(troubles_in(imported(log)), ElementsAre("failed 0000:15:00 reset_xids memory reboot"));
    EXPECT_THAT(troubles_in(imported(log + "[0.000000] Linux version 6.8.0\n")), IsEmpty());
}

TEST(AmdgpuLog, AnErrorBehindAnUnknownPrefixIsRefusedAndNotPassed) {
    EXPECT_ANY_THROW((void)imported("[1.000000] eth0: up\n@@ amdgpu 0000:15:00.0: device lost from bus!\n"));
}

TEST(AmdgpuLog, ColoursAndNoBreakSpacesHideNoError) {
    for (const char* line :
         {"\x1b[32m[10.000000] \x1b[0m\x1b[33mamdgpu 0000:15:00.0: \x1b[0m\x1b[31mdevice lost from bus!\n",
          "[10.000000] amdgpu\u00a00000:15:00.0: device lost\u00a0from bus!\n"})
        EXPECT_THAT(troubles_in(imported(line)), ElementsAre("failed 0000:15:00 reset_xids lost reboot"));
}

}  // namespace
}  // namespace fleetvet::testing
