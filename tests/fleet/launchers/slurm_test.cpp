// The arithmetic of the Slurm launcher. tests/rigs/hosts has it meet Slurm.

#include <gmock/gmock.h>

#include "fleet/launchers/slurm/allocation.hpp"
#include "fleet/launchers/slurm/reservations.hpp"
#include "fleet/launchers/slurm/running_job.hpp"

namespace fleetvet::fleet::slurm {
namespace {

using namespace std::chrono_literals;

TEST(SlurmNode, IsAsleepUnlessSomethingIsBringingItBack) {
    for (const char* state : {"idle+cloud+powered_down", "idle+powering_down", "mixed+power_down",
                              "idle+cloud+drain+powered_down", "down+cloud+not_responding+powered_down"})
        EXPECT_TRUE(Node{split(state, '+')}.asleep()) << state;
    for (const char* state : {"idle+cloud", "down", "mixed+cloud+powered_down",
                              "idle+powered_down+powering_up", "mixed+cloud+not_responding+powering_up"})
        EXPECT_FALSE(Node{split(state, '+')}.asleep()) << state;
}

TEST(SlurmAllocation, IsTheMostThatEveryLimitAllowsInWholeCores) {
    using Amounts = std::pair<std::int64_t, std::int64_t>;  // 0 for all
    const auto within = [](const Limits& limits) {
        const Allocation got =
            largest_allocation({.cpus = 64, .cpus_per_core = 2, .sockets = 2, .memory_mib = 6400}, limits);
        return Amounts(got.cpus.value_or(0), got.memory_mib.value_or(0));
    };
    EXPECT_EQ(within({.mib_per_cpu = 100, .cpus_per_node = 64}), Amounts(0, 0));
    EXPECT_EQ(within({.mib_per_node = 9000}), Amounts(0, 0));
    EXPECT_EQ(within({.mib_per_node = 3000}), Amounts(0, 3000));
    EXPECT_EQ(within({.mib_per_cpu = 100, .cpus_per_node = 15}), Amounts(14, 1400));
    EXPECT_EQ(within({.cpus_per_node = 15, .counts_threads = true}), Amounts(15, 0));
    EXPECT_EQ(within({.cpus_per_node = 60, .cpus_per_socket = 9}), Amounts(16, 0));
}

// These lines are of Slurm 22.05, without those that are not read.
TEST(SlurmRunningJob, HasOfEachNodeWhatScontrolSays) {
    RunningJob job = parse_running_job(
        "3", {"JobId=3 JobName=a HetJobId=9", "   JobState=RUNNING Reason=None Dependency=(null)",
              "   NumNodes=4 NumCPUs=18", "   JOB_GRES=gpu:h100:9",
              "     Nodes=n1 CPU_IDs=0-3,6-7 Mem=600 GRES=gpu:h100:3(IDX:0,2-3)",
              "     Nodes=n[2-3] CPU_IDs=0-1 Mem=200 GRES=",
              "     Nodes=n4 CPU_IDs=0-7 Mem=800 GRES=gpu:h100:4(IDX:0-3)"});
    EXPECT_EQ(job.nodes.at("n1").route.cpus, 6);
    std::vector<Entity> nodes;
    for (const std::string& name : job.node_names())
        nodes.push_back(parse_entity("NodeName=" + name + " CPUEfctv=8 CPUTot=10 Gres=gpu:h100:4"));
    compare_with_nodes(job, nodes);

    std::vector<std::tuple<std::int64_t, std::int64_t, bool>> shares;
    for (const auto& [name, share] : job.nodes)
        shares.emplace_back(share.route.cpus.value_or(0), share.route.gpus, share.is_whole());
    EXPECT_EQ(shares, (decltype(shares){{2, 3, false}, {2, 0, false}, {2, 0, false}, {0, 4, true}}));
    EXPECT_EQ(job.nodes.at("n1").route.job, "3");
}

TEST(SlurmRunningJob, IsOneTaskOfAnArrayAndAllOfAHeterogeneousJob) {
    const std::vector<std::string> array{
        "JobId=5 ArrayJobId=5 ArrayTaskId=4 JobName=a", "   JobState=PENDING",
        "JobId=8 ArrayJobId=5 ArrayTaskId=3 JobName=a", "   JobState=RUNNING", "     Nodes=n2 CPU_IDs=0"};
    EXPECT_EQ(parse_running_job("5_3", array).nodes.at("n2").route.job, "8");
    EXPECT_THROW((void)parse_running_job("5", array), Error);

    const RunningJob mixed =
        parse_running_job("6", {"JobId=6 HetJobId=6 HetJobOffset=0 JobName=a", "   JobState=RUNNING",
                                "     Nodes=n1 CPU_IDs=0", "JobId=7 HetJobId=6 HetJobOffset=1 JobName=a",
                                "   JobState=RUNNING", "     Nodes=n[2-3] CPU_IDs=0-3"});
    EXPECT_THAT(mixed.node_names(), ::testing::ElementsAre("n1", "n2", "n3"));
    EXPECT_EQ(mixed.nodes.at("n3").route.job, "6");
    EXPECT_EQ(mixed.nodes.at("n3").route.component, "1");
}

TEST(SlurmConfig, CutsAPauseInWhichANodeCouldPowerDownUnseen) {
    EXPECT_EQ(Config{}.before_a_job_wakes_nodes(20s), 20s);
    EXPECT_EQ(Config{.suspend_timeout = 12s}.before_a_job_wakes_nodes(20s), 4s);
    EXPECT_EQ(Config{.suspend_timeout = 120s}.before_a_job_wakes_nodes(20s), 20s);
}

TEST(SlurmOptions, AreReadInEachSpellingAndTheLastCounts) {
    EXPECT_EQ(option_value({"--partition=a", "--partition", "b", "--partitions=c"}, "--partition"), "b");
    EXPECT_EQ(option_value({"-plow"}, "-p"), "low");
    EXPECT_EQ(option_value({"--mem-bind=local", "--mem"}, "--mem"), std::nullopt);
}

TEST(SlurmReservations, MaintenanceIsOthersUnlessOnlyOursExplainsIt) {
    const Time now{1000h};
    const Reservation ours{
        .name = "ops", .start = now - 1h, .end = now + 1h, .nodes = {"n1"}, .maintenance = true};
    Reservation theirs = ours;
    theirs.name = "upgrade";
    const Node flagged{{"idle", "drain", "maintenance"}};
    EXPECT_FALSE(in_others_maintenance("n1", flagged, {"ops"}, now, {ours}));
    EXPECT_TRUE(in_others_maintenance("n1", flagged, {"ops"}, now, {ours, theirs}));
    EXPECT_TRUE(in_others_maintenance("n1", flagged, {"ops"}, now, {}));
    EXPECT_TRUE(in_others_maintenance("n1", Node{}, {"ops"}, now, {theirs}));
    EXPECT_FALSE(in_others_maintenance("n1", Node{}, {"ops"}, now - 2h, {theirs}));
}

TEST(SlurmReservations, StandInTheWayOnlyIfTheyLeaveNoGapWithinTheWindow) {
    const Time now{1000h};
    const auto reserved = [&](const char* name, Duration start, Duration end) {
        return Reservation{name, now + start, now + end, {"n1"}};
    };
    StartWindow job{.node = "n1", .earliest = now, .latest = now + 6h, .time_limit = 1h};
    const auto obstacle = [&](const std::vector<Reservation>& all) {
        const Reservation* found = obstacle_to(job, all);
        return found == nullptr ? "" : found->name;
    };
    EXPECT_EQ(obstacle({reserved("a", -1h, 7h)}), "a");
    EXPECT_EQ(obstacle({reserved("a", -1h, 5h)}), "");
    EXPECT_EQ(obstacle({reserved("a", 59min, 7h)}), "a");
    EXPECT_EQ(obstacle({reserved("a", 1h, 7h)}), "");
    EXPECT_EQ(obstacle({reserved("a", -1h, 2h), reserved("b", 150min, 7h)}), "b");
    EXPECT_EQ(obstacle({reserved("a", -1h, 2h), reserved("b", 3h, 7h)}), "");

    Reservation magnet = reserved("m", -1h, 7h);
    magnet.attracts_us = true;
    EXPECT_EQ(obstacle({magnet}), "");

    job.reservations = {"a"};
    EXPECT_EQ(obstacle({reserved("a", -1h, 7h)}), "");
    EXPECT_EQ(obstacle({reserved("a", 7h, 9h)}), "a");
}

}  // namespace
}  // namespace fleetvet::fleet::slurm
