#include "validator/triage/stragglers.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "core/base/random.hpp"
#include "formats/timings/timings.hpp"
#include "tests/support/program.hpp"
#include "tests/support/scratch.hpp"
#include "tests/synthetic/job.hpp"
#include "validator/triage/op_names.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using validator::find_stragglers;

std::string stragglers_of(const JobTimings& timings) {
    return names_in(find_stragglers(timings));
}

/// Leaves the waiting as it was.
JobTimings with_steps_stretched(JobTimings timings, std::uint32_t rank,
                                const std::function<bool(std::uint32_t)>& is_slow) {
    for (JobTimings::Call& call : timings.calls) {
        if (call.rank == rank && call.op != 0 && is_slow(call.step)) call.duration *= 1.5F;
    }
    return timings;
}

TEST(Stragglers, TheSlowRankIsNamedAndNotThoseThatWaitForIt) {
    const Triage triage = find_stragglers(SyntheticJob{.slow = {{5, 1.1}, {9, 2}}}.timings());
    ASSERT_EQ(names_in(triage), "9 5");
    EXPECT_NEAR(triage.suspects[0].slowdown.value_or(0), 1, 0.03);
    EXPECT_NEAR(triage.suspects[1].slowdown.value_or(0), 0.1, 0.015);
    EXPECT_THAT(triage.suspects[0].evidence, Contains(HasSubstr("the others wait for it")));
    EXPECT_THAT(triage.doubts, IsEmpty());
}

TEST(Stragglers, CommunicationIsKnownByItsNameInAnySpelling) {
    using enum validator::OpKind;
    for (const char* op :
         {"AllReduce", "grads-reduce-scatter", "forward_recv", "MPI_Waitall", "ncclKernel_x", "gradSync"})
        EXPECT_EQ(validator::kind_by_name(op), waiting) << op;
    EXPECT_EQ(validator::kind_by_name("data_wait"), work);
    EXPECT_EQ(validator::kind_by_name("compile"), unknown);  // has "mpi" in it
    EXPECT_EQ(validator::kind_by_name("optimizer_step"), mostly_work);
    EXPECT_EQ(validator::kind_by_name("step_time"), whole_step);
}

TEST(Stragglers, WaitingIsFoundUnderAnyNameAndOfAnyLength) {
    for (const std::size_t ranks : {2U, 3U, 4U, 16U}) {
        for (const double transfer : {0.05, 5.0}) {
            const SyntheticJob job{
                .ranks = ranks, .steps = 60, .call_spread = 0.02, .transfer = transfer, .slow = {{1, 1.3}}};
            JobTimings timings = with_ops_renamed(job.timings());
            const Triage triage = find_stragglers(timings);
            if (transfer > 1 && ranks < 4 && triage.suspects.empty()) {
                EXPECT_THAT(triage.doubts, Contains(HasSubstr("which of the two is waiting")));
                continue;
            }
            EXPECT_EQ(names_in(triage), "1") << ranks << ' ' << transfer;
            EXPECT_THAT(triage.waiting_ops, ElementsAre("phase0"));
        }
    }
}

TEST(Stragglers, ABackwardPassThatIncludesTheWaitBlamesNoVictim) {
    for (const std::size_t ranks : {2U, 8U}) {
        JobTimings timings = SyntheticJob{.ranks = ranks, .slow = {{1, 1.3}}}.timings();
        for (JobTimings::Call& call : timings.calls) call.op = std::max(call.op, 1U);
        EXPECT_EQ(stragglers_of(with_calls_summed(timings)), "1") << ranks;
    }
}

TEST(Stragglers, TwoSlowRanksAmongFewAreNotTheStandard) {
    EXPECT_EQ(stragglers_of(SyntheticJob{.ranks = 2, .slow = {{0, 1.1}}}.timings()), "0");
    EXPECT_EQ(stragglers_of(SyntheticJob{.ranks = 3, .slow = {{0, 1.1}, {2, 2}}}.timings()), "2 0");
    EXPECT_EQ(stragglers_of(SyntheticJob{.ranks = 4, .slow = {{2, 1.1}, {3, 1.15}}}.timings()), "3 2");
}

TEST(Stragglers, ASlowRankThatHappensToLieInTheMiddleIsNotTheStandard) {
    const Triage triage = find_stragglers(
        SyntheticJob{.ranks = 8, .slow = {{0, 1.4}, {1, 1.1}, {3, 1.5}, {5, 1.6}, {6, 1.7}}}.timings());
    ASSERT_EQ(names_in(triage), "6 5 3 0 1");
    EXPECT_NEAR(triage.suspects[0].slowdown.value_or(0), 0.7, 0.05);
}

TEST(Stragglers, AFastMinorityLeavesTheRestInDoubtAndOneFastRankIsUnevenWork) {
    const Triage several =
        find_stragglers(SyntheticJob{.ranks = 8, .slow = {{1, 0.7}, {4, 0.7}, {6, 0.7}}}.timings());
    EXPECT_EQ(names_in(several), "");
    EXPECT_THAT(several.doubts, ElementsAre(HasSubstr("ranks 1, 4, 6")));
    const Triage one = find_stragglers(SyntheticJob{.ranks = 8, .slow = {{4, 0.7}}}.timings());
    EXPECT_THAT(one.doubts, IsEmpty());
    EXPECT_THAT(one.uneven, ElementsAre(HasSubstr("rank 4")));
}

TEST(Stragglers, OneFastNodeThatLiesLikeAStageLeavesTheRestInDoubt) {
    for (const std::size_t ranks : {24U, 32U}) {
        SyntheticJob job{.ranks = ranks, .ranks_per_node = 8};
        for (std::size_t rank = 8; rank < ranks; ++rank) job.slow[rank] = 1.3;
        EXPECT_THAT(find_stragglers(without_stages(job.timings())).doubts, Contains(HasSubstr("ranks 0-7")));
    }
}

TEST(Stragglers, ADifferenceInTheLastDigitIsCalledSoAndTooFewDigitsClearNobody) {
    const auto triage_of = [](const char* usual, const char* of_rank_3) {
        std::string table = "rank,step,op,duration\n";
        for (int row = 0; row < 80; ++row)
            table += fmt::format("{},{},compute,{}\n", row % 8, row / 8, row % 8 == 3 ? of_rank_3 : usual);
        const Scratch files;
        return find_stragglers(formats::read_timings({files.write("timings.csv", table)}).timings);
    };
    const auto blames_rounding = Contains(HasSubstr("only the last digit"));
    EXPECT_THAT(triage_of("0.6", "0.7").suspects.at(0).evidence, blames_rounding);
    EXPECT_THAT(triage_of("0.600", "0.700").suspects.at(0).evidence, ::testing::Not(blames_rounding));
    EXPECT_THAT(triage_of("0.6", "0.9").suspects.at(0).evidence, ::testing::Not(blames_rounding));
    EXPECT_THAT(triage_of("1", "1").doubts, ElementsAre(HasSubstr("more digits")));
    EXPECT_THAT(triage_of("1.00", "1.00").doubts, IsEmpty());
}

TEST(Stragglers, ALastStageOnOneNodeIsNotBlamedForItsOutputLayer) {
    const Triage triage = find_stragglers(
        without_stages(SyntheticJob{.ranks = 32, .stages = 4, .ranks_per_node = 8}.timings()));
    EXPECT_EQ(names_in(triage), "");
    EXPECT_THAT(triage.doubts, ElementsAre(HasSubstr("ranks 24-31")));
}

TEST(Stragglers, AHeavierStageIsUnevenWorkWithOrWithoutItsColumn) {
    SyntheticJob job{.ranks = 32, .stages = 4};
    for (const JobTimings& timings : {job.timings(), without_stages(job.timings())}) {
        const Triage triage = find_stragglers(timings);
        EXPECT_EQ(names_in(triage), "");
        EXPECT_THAT(triage.uneven, ElementsAre(HasSubstr("ranks 24-31")));
        EXPECT_THAT(triage.doubts, IsEmpty());
    }
    job.slow = {{3, 1.2}, {30, 1.1}};
    EXPECT_EQ(stragglers_of(without_stages(job.timings())), "3 30");
}

TEST(Stragglers, ManyNodesThatLieLikeAStageAndAreSlowAlikeAreLeftInDoubt) {
    SyntheticJob job{.ranks = 64, .ranks_per_node = 8};
    for (std::size_t rank = 48; rank < 64; ++rank) job.slow[rank] = 1.3;
    const Triage triage = find_stragglers(job.timings());
    EXPECT_EQ(names_in(triage), "");
    EXPECT_THAT(triage.doubts, ElementsAre(HasSubstr("ranks 48-63")));
}

TEST(Stragglers, ANodeThatIsSlowAsAWholeIsOneSuspect) {
    for (const std::size_t ranks : {16U, 64U}) {
        SyntheticJob job{.ranks = ranks, .ranks_per_node = 8};
        for (std::size_t rank = 8; rank < 16; ++rank) job.slow[rank] = 1.1;
        const Triage triage = find_stragglers(job.timings());
        ASSERT_EQ(names_in(triage), "n1");
        EXPECT_EQ(triage.suspects[0].ranks.size(), 8);
        job.slow[9] = 2;
        EXPECT_EQ(stragglers_of(job.timings()), "9 n1");
    }
}

TEST(Stragglers, UnevenLengthsBlameNobodyAndHideNobody) {
    SyntheticJob job{.ranks = 32, .steps = 30, .micro_batches = 8, .length_spread = 0.5};
    const Triage triage = find_stragglers(job.timings());
    EXPECT_EQ(names_in(triage), "");
    EXPECT_THAT(triage.uneven, ElementsAre(HasSubstr("changes from step to step")));
    job.slow = {{7, 1.1}};
    EXPECT_EQ(stragglers_of(job.timings()), "7");
}

TEST(Stragglers, AWarmUpOrOnePauseIsNoSlowness) {
    const JobTimings timings = SyntheticJob{}.timings();
    EXPECT_EQ(stragglers_of(with_steps_stretched(timings, 3, [](auto step) { return step < 4; })), "");
    EXPECT_EQ(stragglers_of(with_steps_stretched(timings, 3, [](auto step) { return step == 17; })), "");
}

TEST(Stragglers, ARankThatHasJustBecomeSlowOrIsSlowEveryFewStepsIsNamed) {
    const JobTimings timings = SyntheticJob{.steps = 40}.timings();
    const Triage late =
        find_stragglers(with_steps_stretched(timings, 3, [](auto step) { return step >= 32; }));
    ASSERT_EQ(names_in(late), "3");
    EXPECT_NEAR(late.suspects[0].slowdown.value_or(0), 0.5 * 8 / 40, 0.01);
    EXPECT_EQ(stragglers_of(with_steps_stretched(timings, 3, [](auto step) { return step % 4 == 0; })), "3");
}

TEST(Stragglers, ARankThatIsSlowInTheLastThreeOfTenStepsIsNotCleared) {
    const Triage triage = find_stragglers(with_steps_stretched(
        SyntheticJob{.ranks = 8, .steps = 10}.timings(), 3, [](auto step) { return step >= 7; }));
    EXPECT_EQ(names_in(triage), "");
    EXPECT_THAT(triage.doubts, ElementsAre(HasSubstr("pauses: rank 3")));
}

TEST(Stragglers, BesideCommunicationAWholeStepIsTheMeasureOfTheLoss) {
    JobTimings timings = SyntheticJob{.slow = {{1, 1.2}}}.timings();
    timings.ops = {"all_reduce", "step"};
    for (JobTimings::Call& call : timings.calls) call.op = std::min(call.op, 1U);
    const Triage apart = find_stragglers(with_calls_summed(timings));
    ASSERT_EQ(names_in(apart), "1");
    EXPECT_NEAR(apart.suspects[0].slowdown.value_or(0), 0.2, 0.025);

    for (const JobTimings::Call& call : std::vector(timings.calls)) {
        if (call.op == 0) timings.calls.push_back({call.rank, call.step, 1, call.duration});
    }
    const Triage within = find_stragglers(with_calls_summed(timings));
    ASSERT_EQ(names_in(within), "1");
    EXPECT_NEAR(within.suspects[0].slowdown.value_or(0), 0.2 / 1.4, 0.025);
    EXPECT_THAT(within.doubts, IsEmpty());
}

TEST(Stragglers, WholeStepsAloneVouchForNoNode) {
    JobTimings timings = with_only_ops(SyntheticJob{.ranks_per_node = 4}.timings(), "forward");
    EXPECT_EQ(find_stragglers(timings).nodes_timed.size(), 4);
    timings.ops.back() = "step";
    EXPECT_THAT(find_stragglers(timings).nodes_timed, IsEmpty());
}

TEST(Stragglers, AHoleAmongTheRanksIsADoubtAndEveryNthRankIsNone) {
    JobTimings timings = SyntheticJob{.ranks = 8}.timings();
    for (JobTimings::Rank& rank : timings.ranks) rank.number *= 4;
    EXPECT_THAT(find_stragglers(timings).doubts, IsEmpty());
    timings.ranks.back().number += 4;
    EXPECT_THAT(find_stragglers(timings).doubts, ElementsAre("The timings lack rank 28."));
}

TEST(Stragglers, ARankThatLosesItsTimeOutsideTheWorkArrivesLast) {
    JobTimings timings = SyntheticJob{}.timings();
    for (JobTimings::Call& call : timings.calls) call.duration += call.op == 0 && call.rank != 6 ? 0.3F : 0;
    const Triage triage = find_stragglers(timings);
    ASSERT_EQ(names_in(triage), "6");
    EXPECT_NEAR(triage.suspects[0].slowdown.value_or(0), 0.3, 0.02);
    EXPECT_EQ(stragglers_of(with_only_ops(timings, "all_reduce")), "6");
}

TEST(Stragglers, TheRankThatWaitsLongestIsNoSuspect) {
    JobTimings timings = SyntheticJob{.ranks = 3}.timings();
    stretch(timings, 1, 4, "all_reduce");
    EXPECT_EQ(stragglers_of(timings), "");
}

TEST(Stragglers, MoreCallsAtTheUsualSpeedAreUnevenWork) {
    JobTimings timings = SyntheticJob{.micro_batches = 2}.timings();
    for (const JobTimings::Call& call : std::vector(timings.calls)) {
        if (call.rank == 2 && call.op != 0) timings.calls.push_back(call);
    }
    const Triage triage = find_stragglers(timings);
    EXPECT_EQ(names_in(triage), "");
    EXPECT_THAT(triage.uneven, ElementsAre(HasSubstr("rank 2")));
}

TEST(Stragglers, LostRowsHideNobodyAndARankThatStopsIsADoubt) {
    JobTimings timings = SyntheticJob{.slow = {{4, 1.1}}}.timings();
    Random random(3);
    std::erase_if(timings.calls, [&](const auto& call) {
        return random.uniform() < 0.1 || (call.rank == 8 && call.step > 9);
    });
    const Triage triage = find_stragglers(timings);
    EXPECT_EQ(names_in(triage), "4");
    EXPECT_THAT(triage.doubts, ElementsAre(HasSubstr("rank 8 stop")));
}

TEST(Stragglers, DataThatCannotTellSaySo) {
    const auto doubts_of = [](const JobTimings& timings) { return find_stragglers(timings).doubts; };
    EXPECT_THAT(doubts_of(SyntheticJob{.steps = 1, .slow = {{1, 2}}}.timings()),
                ElementsAre(HasSubstr("One step")));
    EXPECT_THAT(doubts_of(SyntheticJob{.ranks = 4, .stages = 4}.timings()),
                ElementsAre(HasSubstr("ranks 0-3")));
    EXPECT_THAT(doubts_of(SyntheticJob{.steps = 4, .call_spread = 0.3}.timings()),
                ElementsAre(HasSubstr("slower unseen")));
    JobTimings timings = SyntheticJob{.call_spread = 0.03, .slow = {{1, 2}}}.timings();
    for (JobTimings::Call& call : timings.calls) call.op = 0;
    timings.ops = {"step"};
    EXPECT_THAT(doubts_of(with_calls_summed(timings)), ElementsAre(HasSubstr("Only whole steps")));
}

TEST(Stragglers, AmongManyRanksPausesThatCoincideBlameNobody) {
    // About six of these ranks pause in three of the five steps.
    const SyntheticJob job{.ranks = 5000, .steps = 5, .pause_chance = 0.05, .slow = {{4321, 5}}};
    EXPECT_EQ(stragglers_of(job.timings()), "4321");
}

class RealStragglers : public ::testing::TestWithParam<std::tuple<const char*, const char*, std::size_t>> {};

TEST_P(RealStragglers, NameWhomTheirAuthorsSlowedAndWhomWeDo) {
    const auto& [name, slowed, planted] = GetParam();
    const auto path = public_data(std::string("stragglers/trace-") + name + ".csv.gz");
    if (!path) GTEST_SKIP() << "the public data sets are not here";
    JobTimings timings = formats::read_timings({*path}).timings;
    EXPECT_EQ(stragglers_of(timings), slowed);
    EXPECT_EQ(stragglers_of(with_ops_renamed(without_stages(timings))), slowed);
    stretch(timings, planted, 1.1, "compute");
    const std::string both =
        (*slowed == 0 ? "" : slowed + std::string(" ")) + std::to_string(timings.ranks[planted].number);
    EXPECT_EQ(stragglers_of(timings), both);
    EXPECT_EQ(stragglers_of(with_ops_renamed(without_stages(timings))), both);
}

INSTANTIATE_TEST_SUITE_P(Traces, RealStragglers,
                         ::testing::Values(std::tuple("AR", "0", 1), std::tuple("SE", "", 24),
                                           std::tuple("ST", "", 1)),
                         [](const auto& test) { return std::string(get<0>(test.param)); });

}  // namespace
}  // namespace fleetvet::testing
