// The recordings are of Slurm 22.05's sacct, for one set of jobs. They are also the fuzzer's seeds.

#include "formats/incidents/sacct.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "platform/files.hpp"
#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

using Lines = std::vector<std::string>;

std::string sacct_recording(const std::string& name) {
    return platform::read_file(source_folder() / "tests/fuzz/inputs/sacct" / ("seed-" + name));
}

/// Its jobs, and then its bad rows.
Lines sacct_lines(const std::string& text) {
    constexpr std::array outcomes{"completed", "stopped", "failed", "node-failure"};
    const formats::SacctReading reading = formats::read_sacct(text, "f");
    Lines lines;
    for (const FinishedJob& job : reading.jobs) {
        lines.push_back(fmt::format("{} {} {} {} {}s{}", job.id, job.user, job.nodes,
                                    outcomes.at(static_cast<std::size_t>(job.outcome)),
                                    (job.end - job.start) / std::chrono::seconds{1},
                                    job.failed_node.empty() ? "" : " of " + job.failed_node));
    }
    lines.insert(lines.end(), reading.notes.bad_rows.begin(), reading.notes.bad_rows.end());
    return lines;
}

TEST(Sacct, EveryLayoutOfTheRealToolGivesTheSameJobs) {
    const Lines expected{"1 root gpu-node-[001-002] completed 0s",
                         "2 root gpu-node-[001-003] failed 0s",
                         "4 root gpu-node-001,gpu-node-[002-003] failed 1s",
                         "3_1 root gpu-node-004 failed 0s",
                         "3_2 root gpu-node-004 failed 0s",
                         "3_3 root gpu-node-004 failed 0s",
                         "8 root gpu-node-[001-002] node-failure 4s",
                         "8 root gpu-node-[001-002] completed 0s",
                         "9 root gpu-node-003 stopped 3s",
                         "12 root gpu-node-003 stopped 61s",
                         "13 root gpu-node-001 completed 0s"};
    for (const std::string name : {"steps", "parsable", "fixed"}) {
        EXPECT_TRUE(formats::looks_like_sacct(sacct_recording(name))) << name;
        EXPECT_EQ(sacct_lines(sacct_recording(name)), expected) << name;
    }
    const formats::SacctReading reading = formats::read_sacct(sacct_recording("steps"), "f");
    EXPECT_EQ(reading.unfinished, 1);
    EXPECT_EQ(format_time(reading.jobs.at(0).end), "2026-12-31T17:00:31Z");
    EXPECT_THAT(sacct_lines(sacct_recording("raw")), ::testing::Contains("12 0 gpu-node-003 stopped 61s"));
}

TEST(Sacct, JobsThatNeverRanAreLeftOutAndElapsedStandsInForATime) {
    const std::string header = "JobID|User|State|Start|Elapsed|NodeList|FailedNode\n";
    EXPECT_EQ(sacct_lines(header +
                          "5_[1-9%2]|u|PENDING|Unknown|00:00:00|None assigned|\n"
                          "6|u|CANCELLED by 123|None|00:00:00|None assigned|\n" +
                          header +
                          "7|u|NODE_FAIL|2026-01-01T00:00:00|1-01:00:01|n[1-2]|n2\r\n"
                          "8|u|OUT_OF_MEMORY|2026-01-01T00:00:00|02:03|n1|\n"),
              (Lines{"7 u n[1-2] node-failure 90001s of n2", "8 u n1 stopped 123s"}));
}

TEST(Sacct, ASeparatorInATextIsReadOnlyIfThatCanBeDoneOneWay) {
    EXPECT_EQ(sacct_lines(
                  "JobID|JobName|State|User|Comment|End|NodeList\n1|a|FAILED|u|x|y|2026-01-01T00:00:00|n1\n"),
              Lines{"1 u n1 failed 0s"});
    EXPECT_THAT(
        sacct_lines(
            "JobID|JobName|User|Comment|State|End|NodeList\n1|a|b|c|d|FAILED|2026-01-01T00:00:00|n1\n"),
        ::testing::ElementsAre(::testing::HasSubstr("reads two ways")));
    EXPECT_EQ(
        sacct_lines(
            "JobID,User,State,End,NodeList\n1,u,FAILED,1767225600,n[1,3]\n2,u,FAILED,1767225600,\"a,b\"\n"),
        (Lines{"1 u n[1,3] failed 0s", "2 u a,b failed 0s"}));
}

TEST(Sacct, WhatIsCutShortOrMissingIsNamed) {
    using ::testing::HasSubstr;
    EXPECT_THAT(sacct_lines("JobID      State                 End NodeList \n"
                            "----- ---------- ------------------- -------- \n"
                            "1     OUT_OF_ME+ 2026-01-01T00:00:00       n1 \n"
                            "2         FAILED 2026-01-01T00:00:00 n1,n2,n+ \n"
                            "1234+     FAILED 2026-01-01T00:00:00       n1 \n"),
                ::testing::ElementsAre("1  n1 stopped 0s", HasSubstr("f:4: sacct cut 'n1,n2,n+' short"),
                                       HasSubstr("f:5: sacct cut")));
    EXPECT_THAT(sacct_lines("JobID|JobName|State|Start|End|NodeList\n"
                            "1|a|FAIL\n"
                            "2|a|LOST|2026-01-01T00:00:00|2026-01-01T00:00:00|n1\n"
                            "3|a|FAILED|2026-10-25T02:50:00|2026-10-25T02:10:00|n1\n"
                            "4|a|FAILED|2026-01-01T00:00:00|2026-01-01T00:00:00|n[1-"),
                ::testing::ElementsAre(HasSubstr("6 fields"), HasSubstr("'LOST'"), HasSubstr("TZ=UTC"),
                                       HasSubstr("bracket")));
    const std::string by_default = "JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n";
    EXPECT_TRUE(formats::looks_like_sacct(by_default));
    EXPECT_THAT(error_of([&] { sacct_lines(by_default); }), HasSubstr("lacks NodeList and End"));
    EXPECT_FALSE(formats::looks_like_sacct("job_id,state,nodelist,metric,value\n"));
    EXPECT_FALSE(formats::looks_like_sacct("Cluster|NodeName|TimeStart|TimeEnd|State|Reason|User\n"));
}

}  // namespace
}  // namespace fleetvet::testing
