// Who is blamed for failed jobs, and above all who is not.

#include "selector/offenders/offenders.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "formats/incidents/job_trace.hpp"
#include "platform/files.hpp"
#include "tests/support/program.hpp"
#include "tests/synthetic/incidents.hpp"
#include "tests/synthetic/jobs.hpp"

namespace fleetvet::testing {
namespace {

using Ended = FinishedJob::Outcome;
using Findings = std::vector<std::string>;

/// "n3 offender", for each node that is not unproven.
Findings findings_in(const selector::OffenderRanking& ranking) {
    Findings found;
    for (const selector::Offender& node : ranking.nodes) {
        if (node.standing != selector::Offender::Standing::unproven)
            found.push_back(fmt::format("{} {}", node.node, to_string(node.standing)));
    }
    return found;
}

/// Sound nodes n0 to n23 with 60 days of jobs by 12 users, to which a test adds its own.
class Offenders : public ::testing::Test {
protected:
    FinishedJob& run(int user, const std::string& nodes, double day, Ended outcome,
                     const std::string& partition = "gpu") {
        return jobs.emplace_back(FinishedJob{std::to_string(jobs.size()), fmt::format("user{}", user),
                                             partition, nodes, "", on_day(day - 0.001), on_day(day),
                                             outcome});
    }

    /// One a day by each user in turn.
    void run_daily(const std::string& nodes, int first_day, int last_day, Ended outcome, double hour = 12) {
        for (int day = first_day; day < last_day; ++day) run(day % 12, nodes, day + hour / 24, outcome);
    }

    [[nodiscard]] Findings findings(const std::map<std::string, Time>& repairs = {},
                                    const Roster& roster = {}) const {
        return findings_in(selector::rank_offenders(jobs, repairs, roster));
    }

    std::vector<FinishedJob> jobs = synthetic_jobs(drawn_trace(1500, 1), {.nodes = 24, .users = 12}, 1);
};

TEST_F(Offenders, ANodeOnWhichEveryonesJobsFailIsOne) {
    EXPECT_EQ(findings(), Findings{});
    run_daily("bad", 40, 60, Ended::failed);
    const selector::OffenderRanking ranking = selector::rank_offenders(jobs);
    EXPECT_EQ(findings_in(ranking), Findings{"bad offender"});
    EXPECT_THAT(
        describe(ranking.nodes[0]),
        ::testing::StartsWith("20 of its 20 jobs failed from 2025-02-10 to 2025-03-01 (12 users), where"));
    EXPECT_GE(hazard_ratio(ranking.nodes[0]), 2);
    EXPECT_EQ(hazard_ratio(ranking.nodes[1]), 1);
}

TEST_F(Offenders, OneUsersCrashLoopArrayOrNightlyJobBlamesNoNode) {
    for (int i = 0; i < 2000; ++i) run(0, "n1", 20 + i * 0.002, Ended::failed);
    for (int i = 0; i < 500; ++i) run(1, "n2", 50 + i * 0.002, i % 2 == 0 ? Ended::failed : Ended::completed);
    for (int day = 0; day < 60; ++day) {
        run(2, "n3", day + 0.1, Ended::failed);
        run(3, "private", day + 0.2, Ended::failed);
    }
    EXPECT_EQ(findings(), Findings{});
}

TEST_F(Offenders, AUserWhoseJobsFailEverywhereOrADebugPartitionBlamesNoNode) {
    for (int i = 0; i < 200; ++i) {
        run(20 + i % 4, i % 3 == 0 ? fmt::format("n{}", i % 24) : "n4", i * 0.3, Ended::failed);
        run(i % 12, fmt::format("debug{}", i % 7 % 2), i * 0.3 + 0.1,
            i % 5 == 0 ? Ended::completed : Ended::failed, "debug");
    }
    EXPECT_EQ(findings(), Findings{});
}

TEST_F(Offenders, JobsThatWereStoppedCountForNothing) {
    run_daily("n5", 0, 60, Ended::stopped);
    EXPECT_EQ(findings(), Findings{});
}

TEST_F(Offenders, AnOutageOrOneCrashIsNoRepeatedOffence) {
    for (int outage = 0; outage < 6; ++outage) {
        for (int node = 0; node < 12; ++node)
            run((node + outage) % 12, fmt::format("n{}", node), 54.001 + outage, Ended::node_failure);
    }
    for (int user = 0; user < 8; ++user) run(user, "n20", 59.5, Ended::node_failure);
    const selector::OffenderRanking ranking = selector::rank_offenders(jobs);
    EXPECT_EQ(findings_in(ranking), Findings{});
    EXPECT_GE(ranking.in_outages, 72);
}

TEST_F(Offenders, ANeighbourIsAmbiguousUntilItRunsWithoutTheOffender) {
    run_daily("a,b", 20, 60, Ended::failed);
    const selector::OffenderRanking ranking = selector::rank_offenders(jobs);
    EXPECT_EQ(findings_in(ranking), (Findings{"a ambiguous", "b ambiguous"}));
    EXPECT_NEAR(ranking.nodes[0].probability, 0.5, 0.02);
    EXPECT_THAT(describe(ranking.nodes[0]), ::testing::HasSubstr("the cause may be b"));

    run_daily("a", 30, 40, Ended::completed, 23);
    EXPECT_EQ(findings(), Findings{"b offender"});
    EXPECT_EQ(findings({}, {.absent = {{"b", {Service::retired}}}}), Findings{});
}

TEST_F(Offenders, ANodeBetweenTwoOffendersIsNone) {
    run_daily("left,middle", 0, 60, Ended::failed, 2);
    run_daily("middle,right", 3, 60, Ended::failed, 9);
    run_daily("left", 20, 50, Ended::failed, 16);
    run_daily("right", 20, 50, Ended::failed, 17);
    run_daily("middle", 30, 40, Ended::completed, 20);
    EXPECT_THAT(findings(), ::testing::UnorderedElementsAre("left offender", "right offender"));
}

TEST_F(Offenders, ANodeThatEndsEveryJobLeavesNoBlameForItsUsualNeighbour) {
    for (int i = 0; i < 1200; ++i)
        run(i % 12, i % 3 == 0 && i % 24 < 12 ? "hole" : "hole,next", i * 0.05, Ended::failed);
    EXPECT_EQ(findings(), Findings{"hole offender"});
}

TEST_F(Offenders, OneDoesNotHideAnotherThatSharesMostOfItsJobs) {
    for (int i = 0; i < 300; ++i) {
        const bool together = i % 5 < 3;
        const std::string alone = i % 5 == 3 ? "a" : "b";
        const bool fails = (i / 5 + i / 60) % 4 < (together ? 3 : 2);
        run(i % 12, together ? "a,b" : alone, i * 0.2, fails ? Ended::failed : Ended::completed);
        for (int other = 0; other < 6; ++other) {
            run((i + other) % 12, fmt::format("n[{}-{}]", 4 * other, 4 * other + i % 2),
                i * 0.2 + 0.02 * other, Ended::completed);
        }
    }
    EXPECT_THAT(findings(), ::testing::UnorderedElementsAre("a offender", "b offender"));
}

TEST_F(Offenders, AFewNodeFailuresAreEnoughAndSlurmsWordSettlesWhose) {
    for (int day = 10; day < 60; day += 8)
        run(0, "n[6-7]", day + 0.5, Ended::node_failure).failed_node = "n7";
    EXPECT_EQ(findings(), Findings{"n7 offender"});
}

TEST_F(Offenders, OneThatWasRepairedOrRunsCleanHasRecoveredUnlessItFailsOn) {
    run_daily("bad", 0, 20, Ended::failed);
    EXPECT_EQ(findings({{"bad", on_day(21)}}), Findings{"bad recovered"});
    EXPECT_EQ(findings({{"bad", on_day(10)}}), Findings{"bad offender"});
    run_daily("bad", 25, 60, Ended::completed);
    EXPECT_EQ(findings(), Findings{"bad recovered"});
}

TEST_F(Offenders, ANameThatWasGivenUpDoesNotPassItsRecordOn) {
    run_daily("old", 0, 30, Ended::failed);
    run_daily("old", 31, 60, Ended::completed);
    EXPECT_EQ(findings({}, {.renamings = {{"old", "new", on_day(30.5)}}}), Findings{"new offender"});
}

TEST_F(Offenders, AreFoundWhereOneAccountRunsEverythingButWithAWarning) {
    run_daily("bad", 30, 60, Ended::failed);
    for (FinishedJob& job : jobs) job.user = "service";
    const selector::OffenderRanking ranking = selector::rank_offenders(jobs);
    EXPECT_EQ(findings_in(ranking), Findings{"bad offender"});
    EXPECT_THAT(ranking.warnings, ::testing::ElementsAre(::testing::HasSubstr("one user")));
}

TEST_F(Offenders, NobodyStandsOutIfAllJobsFailOrNoneDoes) {
    for (const Ended outcome : {Ended::failed, Ended::completed, Ended::stopped}) {
        for (FinishedJob& job : jobs) job.outcome = outcome;
        const selector::OffenderRanking ranking = selector::rank_offenders(jobs);
        EXPECT_EQ(findings_in(ranking), Findings{});
        EXPECT_LT(ranking.nodes.at(0).probability, 0.5);
    }
}

TEST(PlantedOffenders, AreFoundOnARealTraceAmongDistractions) {
    const auto path = public_data("jobs/cluster04.csv");
    if (!path) GTEST_SKIP() << "the job traces are not here";
    const JobSite site{.offenders = {{5, 0.3}, {17, 0.5}, {40, 0.9}}, .has_distractions = true};
    Findings found = findings_in(selector::rank_offenders(
        synthetic_jobs(formats::read_job_trace(platform::read_file(*path), *path), site, 1)));
    std::erase_if(found, [](const std::string& one) { return one.ends_with("recovered"); });
    EXPECT_EQ(found, (Findings{"n40 offender", "n17 offender", "n5 offender"}));
}

}  // namespace
}  // namespace fleetvet::testing
