// Kernel logs in the forms that people save them in. The lines are written after the driver's formats.

#include <gmock/gmock.h>

#include "core/base/text.hpp"
#include "tests/health/troubles.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* uncontained =
    "NVRM: Xid (PCI:0000:9b:00): 95, pid=7, name=python, Uncontained: LTC TAG\n";
constexpr const char* needs_reset = "failed 0000:9b:00 reset_xids memory reset-gpu";

std::vector<std::string> troubles_of_log(const std::string& log) {
    return troubles_in(imported(log));
}

std::string xid(int code, const std::string& text = "words") {
    return fmt::format("[10.000000] NVRM: Xid (PCI:0000:9b:00): {}, {}\n", code, text);
}

TEST(KernelLog, ReadsAnXidBehindEveryPrefix) {
    for (const std::string prefix : {
             "",
             "[ 1234.567890] ",
             "<4>[ 1234.567890] ",
             "[ 1234.567890][  T123] ",
             "[ 1234.567890 <    0.000012>] ",
             "[Sun Feb 23 16:24:18 2025] ",
             "[So Mär 23 16:24:18 2025] ",
             "[Feb23 16:24] ",
             "[  +0.000012] ",
             "2025-01-21T02:21:33,498559+00:00 ",
             "kern  :warn  : 2025-01-21T02:21:33,498559+00:00 ",
             "kern  :warn  : [ 1234.567890] ",
             "4,982,1234567890,-;",
             "4,982,1234567890,-,caller=T123;",
             "Feb  3 16:24:18 gpu-7.example kernel: ",
             "Feb 23 16:24:18.123456 gpu7 kernel: [ 1234.567890] ",
             "2025-02-23T16:24:18+0100 gpu7 kernel: ",
             "2025-02-23T16:24:18.123456+01:00 gpu7 kernel: ",
             "Sun 2025-02-23 16:24:18 UTC gpu7 kernel: ",
             "[ 1234.567890] gpu7 kernel: ",
             "1740327858.123456 gpu7 kernel: ",
             "gpu7: [ 1234.567890] ",
         }) {
        EXPECT_THAT(troubles_of_log(prefix + uncontained), ElementsAre(needs_reset)) << prefix;
    }
}

TEST(KernelLog, DoesNotBelieveWhatAUserCanWrite) {
    const std::string start = "[1.000000] usb 1-1: new device\n[1.100000] usb 1-2: new device\n";
    EXPECT_THAT(troubles_of_log(start + "[2.000000] audit: name=\"" + uncontained), IsEmpty());
    EXPECT_THAT(troubles_of_log(start + "Feb 23 16:24:18 gpu7 logger[55]: " + uncontained), IsEmpty());
    EXPECT_THAT(troubles_of_log(xid(95) + "[11.000000] Linux version 6[55]: segfault at 0\n"),
                ElementsAre(needs_reset));
}

TEST(KernelLog, RefusesAnXidThatItCannotRead) {
    const std::string start = "[1.000000] usb 1-1: new device\n";
    EXPECT_THROW((void)imported(start + "[2.000000] NVRM: Xid (PCI:0000:9b:00): "), std::runtime_error);
    EXPECT_THROW((void)imported(start + "[2.000000] NVRM: Xid (PCI:0000:9b:00): 7"), std::runtime_error);
    EXPECT_THROW((void)imported(start + "pod/x | " + uncontained), std::runtime_error);
    EXPECT_THAT(error_of([] { (void)imported("2025-02-23T16:24:18Z INFO started\n"); }),
                HasSubstr("none of the known"));
}

TEST(KernelLog, ReadsWhatSyslogAndOldEditorsMakeOfIt) {
    const std::string line(trim(uncontained));
    EXPECT_THAT(troubles_of_log("Feb 23 16:24:18 gpu7 kernel: message repeated 5 times: [ " + line + "]\n"),
                ElementsAre(needs_reset));
    EXPECT_THAT(troubles_of_log("[1.000000] usb\r[2.000000] " + line + '\r'), ElementsAre(needs_reset));
    EXPECT_THAT(troubles_of_log("[1.000000] NVRM:\u00a0Xid\u00a0(PCI:0000:9b:00): 79, fallen\n"),
                ElementsAre("failed 0000:9b:00 reset_xids lost reboot"));
}

TEST(KernelLog, SeesAGpuFallOffTheBusWithNoXid) {
    EXPECT_THAT(troubles_of_log("[1.000000] NVRM: GPU 0000:9b:00.0: GPU has fallen off the bus.\n"),
                ElementsAre("failed 0000:9b:00 reset_xids lost reboot"));
}

TEST(KernelLog, NamesAMigGpuByItsAddress) {
    EXPECT_THAT(troubles_of_log("NVRM: Xid (PCI:0000:9b:00 GPU-I:05 GPU-CI:01): 95, Uncontained\n"),
                ElementsAre(needs_reset));
}

TEST(KernelLog, AdvisesByTheXid) {
    EXPECT_THAT(troubles_of_log(xid(79)), ElementsAre("failed 0000:9b:00 reset_xids lost reboot"));
    EXPECT_THAT(troubles_of_log(xid(48) + xid(64)),
                ElementsAre("failed 0000:9b:00 reset_xids memory replace-part"));
    for (const int fatal_link : {167, 173})
        EXPECT_THAT(troubles_of_log(xid(fatal_link)),
                    ElementsAre("failed 0000:9b:00 reset_xids link reboot"));
    EXPECT_THAT(
        troubles_of_log(xid(154, "GPU recovery action changed from 0x0 (None) to 0x2 (OS Reboot)") + xid(95)),
        ElementsAre("failed 0000:9b:00 reset_xids memory reboot"));
}

TEST(KernelLog, NoNumberOfHarmlessOrUnknownXidsIsAFailure) {
    std::string harmless;
    std::string unknown;
    for (int line = 0; line < 500; ++line) {
        harmless += xid(83) + xid(141) + xid(145, "RLW_RXPIPE Nonfatal XC0 i0 Link 13");
        unknown += xid(999);
    }
    EXPECT_THAT(troubles_of_log(harmless), IsEmpty());
    EXPECT_THAT(troubles_of_log(unknown), ElementsAre("ok 0000:9b:00 watch_xids other run-diagnostics"));
}

TEST(KernelLog, TheImexDomainIsNotTheGpu) {
    const std::string broken =
        xid(154, "GPU recovery action changed from 0x0 (None) to 0x5 (Recover IMEX Domain)");
    const std::string mended =
        xid(154, "GPU recovery action changed from 0x5 (Recover IMEX Domain) to 0x0 (None)");
    EXPECT_THAT(troubles_of_log(broken), ElementsAre("ok  imex_xids setup restart-fabric"));
    EXPECT_THAT(troubles_of_log(xid(95) + broken + mended), ElementsAre(needs_reset));
}

TEST(KernelLog, ASwitchFailsOnlyWhenItsDriverSaysFatal) {
    const std::string start = "[5.000000] nvidia-nvswitch2: SXid (PCI:0000:07:00.0): ";
    EXPECT_THAT(troubles_of_log(start + "20034, Fatal, Link 37 LTSSM Fault Up\n"),
                ElementsAre("failed nvswitch2 fatal_sxids link reboot"));
    EXPECT_THAT(troubles_of_log(start + "20001, Non-fatal, Link 3 TX Replay Error\n"), IsEmpty());
    EXPECT_THAT(troubles_of_log(start + "12028, Non-fatal, Link 61 egress error\n"),
                ElementsAre("ok nvswitch2 watch_sxids link run-diagnostics"));
}

TEST(KernelLog, OnlyTheLastBootCounts) {
    const std::string fault = std::string("Feb 23 16:24:18 gpu7 kernel: ") + uncontained;
    for (const char* cure : {"-- Boot 0123456789abcdef0123456789abcdef --\n",
                             "Feb 23 17:00:00 gpu7 kernel: Linux version 6.8.0\n",
                             "Feb 23 17:00:00 gpu7 fleetvet: reset 0000:9b:00\n"}) {
        EXPECT_THAT(troubles_of_log(fault + cure), IsEmpty()) << cure;
    }
}

TEST(KernelLog, AnOldFaultThatNothingClearedIsStillAWarning) {
    const std::string fault = std::string("Dec 31 23:00:00 gpu7 kernel: ") + uncontained;
    EXPECT_THAT(troubles_of_log(fault + "Jan  2 22:00:00 gpu7 kernel: usb\n"), ElementsAre(needs_reset));
    EXPECT_THAT(troubles_of_log(fault + "Jan  4 01:00:00 gpu7 kernel: usb\n"),
                ElementsAre("ok 0000:9b:00 watch_xids memory reset-gpu"));
}

TEST(KernelLog, ASyslogOfManyHostsGivesEachItsOwnRecords) {
    const std::string log =
        std::string("-- Logs begin at Sun 2025-02-23. --\n2025-02-23T16:24:18Z a kernel: ") + uncontained +
        "2025-02-23T16:25:00Z b kernel: Linux version 6.8.0\n";
    const std::vector<Record> records = imported(log, {});
    ASSERT_EQ(records.size(), 3U);
    EXPECT_EQ(records[0].node + ' ' + format_time(records[0].time), "a 2025-02-23T16:24:18Z");
    EXPECT_EQ(records[0].metric, partial_log_metric);
    EXPECT_EQ(records[1].outcome, Outcome::failed);
    EXPECT_EQ(records[2].node + ' ' + std::string(to_string(records[2].outcome)), "b ok");
    EXPECT_THAT(error_of([&] { (void)imported(log); }), HasSubstr("2 hosts"));
}

}  // namespace
}  // namespace fleetvet::testing
