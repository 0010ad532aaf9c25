// `fleetvet node`, as an operator uses it.

#include "history/ledger/holds.hpp"
#include "platform/host.hpp"
#include "tests/e2e/holding_site.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class NodeLife : public HoldingSite {
protected:
    NodeLife() { site(nightly()); }
};

TEST_F(NodeLife, AWaiverCoversItsSlownessUpToItsLimitInNightsAndChecks) {
    slow_down("n2", "900");
    ASSERT_EQ(site({"node", "waive", "n2", "--benchmark", "second", "--down-to", "12%", "--reason",
                    "a part is due"})
                  .status,
              0);
    const auto report = site.json(nightly());
    EXPECT_EQ(report["nodes"][1]["verdict"], "healthy");
    EXPECT_EQ(report["nodes"][1]["waived"][0]["waived_for"], "a part is due");
    EXPECT_FALSE(is_held("n2"));
    EXPECT_EQ(check("n2").status, 0);
    EXPECT_THAT(site({"status"}).out, HasSubstr("second up to 12% slow: a part is due"));
    EXPECT_THAT(site({"status", "--audit"}).out, HasSubstr("waive n2: a part is due"));
    EXPECT_THAT(site({"report", "--out", "-"}).out, HasSubstr("second may be up to 12% slow"));
    slow_down("n2", "850");
    EXPECT_EQ(check("n2").status, 1);
    EXPECT_EQ(site(nightly()).status, 1);
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(NodeLife, AWaiverEndsAndCoversNoOtherBenchmarkOrFailure) {
    slow_down("n2", "900");
    site(nightly("n[1-6]"));
    site({"node", "waive", "n2", "--benchmark", "first", "--down-to", "50%", "--reason", "r"});
    EXPECT_EQ(site({"judge"}).status, 1);
    site(
        {"node", "waive", "n2", "--benchmark", "second", "--down-to", "50%", "--for", "1d", "--reason", "r"});
    EXPECT_EQ(site({"judge"}).status, 0);
    EXPECT_EQ(site({"judge", "--at", format_time(platform::current_time() + std::chrono::days{2})}).status,
              1);
    EXPECT_EQ(site({"node", "clear", "n2", "--benchmark", "second"}).status, 0);
    EXPECT_EQ(site({"judge"}).status, 1);
}

TEST_F(NodeLife, NightsSkipANodeInMaintenanceAndItDoesNotCountUntilItIsCleared) {
    slow_down("n2");
    site(nightly());
    const std::string runs = site.runs_on("n2");
    site({"node", "maintenance", "n2", "--reason", "fans"});
    EXPECT_EQ(site(nightly()).status, 0);
    EXPECT_EQ(site(nightly("n2")).status, 0);
    EXPECT_EQ(site.runs_on("n2"), runs);
    EXPECT_EQ(site({"judge"}).status, 0);
    EXPECT_EQ(site.json({"judge"})["nodes"][1]["state"], "maintenance");
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out, HasSubstr("node_maintenance{node=\"n2\"} 1"));
    site({"node", "clear", "n2"});
    EXPECT_EQ(site({"judge"}).status, 1);
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(NodeLife, ADeliveryThatHasNotJoinedSetsNoStandardForTheFleet) {
    site(nightly());
    for (int i = 1; i <= 9; ++i) site.stage("d" + std::to_string(i), "value=1200");
    ASSERT_EQ(
        site({"accept", "--via", "ssh", "--nodes", "d[1-9]", "--rounds", "1", "--out", files.path("lot")})
            .status,
        0);
    site({"node", "retire", "n6", "--reason", "old"});
    EXPECT_EQ(check("n1").status, 0);
    site({"learn"});
    EXPECT_EQ(check("n1").status, 0);
}

TEST_F(NodeLife, ClearingAHoldByHandDoesNotLiftTheHoldOfAHookUnderIt) {
    site(nightly());
    const std::string reason = "fleetvet: gpu0 fell off the bus";
    {
        history::Store store(files.path("state/fleetvet/fleetvet.db"), history::Store::IfMissing::refuse);
        record_action(store,
                      {"n1", QuarantineAction::Kind::adopt, reason, "", "command", platform::current_time()});
    }
    site({"node", "hold", "n1", "--reason", "to look at it"});
    site({"node", "clear", "n1"});
    EXPECT_EQ(platform::read_attribute(files.path("held.n1")), reason);
}

TEST_F(NodeLife, RetiredNodesLeaveTheCriteriaTheRiskModelAndTheBreakersShare) {
    slow_down("n1");
    site(nightly());
    site({"node", "retire", "n[1-6]", "--reason", "sold"});
    for (const char* node : {"m1", "m2", "m3", "m4"}) site.stage(node, "value=600");
    EXPECT_EQ(site(nightly("n[1-6],m[1-4]")).status, 0);
    EXPECT_EQ(verdicts_in(site.json({"judge"})), "m1 healthy, m2 healthy, m3 healthy, m4 healthy");
    EXPECT_THAT(site({"risk", "show", "--json"}).out, AllOf(HasSubstr("\"m1\""), Not(HasSubstr("\"n1\""))));
    site.stage("m2", "value=300");
    site(nightly("m[1-4]"));
    EXPECT_TRUE(is_held("m2"));
    EXPECT_TRUE(is_held("n1"));
    EXPECT_THAT(site({"export", "--nodes", "n1"}).out, HasSubstr("\"n1\""));
}

TEST_F(NodeLife, NoRetestLiftsAPersonsHoldAndItLeavesTheBreakerAlone) {
    site({"node", "hold", "n[1-2]", "--reason", "smells of smoke"});
    EXPECT_THAT(platform::read_file(files.path("held.n1")), HasSubstr("smells of smoke"));
    slow_down("n3");
    site(nightly());
    EXPECT_TRUE(is_held("n1") && is_held("n2") && is_held("n3"));
    EXPECT_EQ(site({"release", "n1"}).status, 1);
    site({"node", "hold", "n3", "--reason", "this too"});
    site({"node", "clear", "n[1-3]"});
    EXPECT_FALSE(is_held("n1") || is_held("n2"));
    EXPECT_THAT(platform::read_file(files.path("held.n3")), HasSubstr("second rate is 30% below"));
}

TEST_F(NodeLife, AFaultThatShowedDuringAPersonsHoldOutlastsIt) {
    site({"node", "hold", "n2", "--reason", "fans"});
    slow_down("n2");
    site(nightly());
    site({"node", "clear", "n2"});
    EXPECT_TRUE(is_held("n2"));
    site.stage("n2", "");
    site(nightly());
    EXPECT_FALSE(is_held("n2"));
}

TEST_F(NodeLife, ANewNameTakesOverThePastAndTheHold) {
    slow_down("n2");
    site(nightly());
    EXPECT_THAT(site({"node", "rename", "n2", "n3"}).err, HasSubstr("two machines"));
    ASSERT_EQ(site({"node", "rename", "n2", "m2"}).status, 0);
    EXPECT_TRUE(is_held("m2") && !is_held("n2"));
    EXPECT_THAT(verdicts_in(site.json({"judge"})), AllOf(HasSubstr("m2 defective"), Not(HasSubstr("n2"))));
    EXPECT_EQ(site(nightly("m2")).status, 0);
    EXPECT_FALSE(is_held("m2"));
}

TEST_F(NodeLife, ARenameSaysThatTheOldNameCouldNotBeReleased) {
    slow_down("n2");
    site(nightly());
    site.configure("quarantine: {hold: ['true'], release: ['false']}");
    EXPECT_THAT(site({"node", "rename", "n2", "m2"}).out, HasSubstr("may still be held"));
}

TEST_F(NodeLife, HistoryShowsWhatIsWaivedAndAnUnknownDeviceIsNamed) {
    slow_down("n2", "900");
    site(nightly());
    Arguments waive{"node",      "waive", "n2",       "--benchmark",  "second",
                    "--down-to", "12%",   "--reason", "a part is due"};
    EXPECT_EQ(site(waive).err, "");
    EXPECT_THAT(site({"history", "n2"}).out, HasSubstr("waived: "));
    waive.insert(waive.end(), {"--device", "17"});
    EXPECT_THAT(site(waive).err, HasSubstr("no result there is of a device '17'"));
}

TEST_F(NodeLife, BadUsageChangesNothing) {
    const std::vector<std::pair<Arguments, std::string>> cases{
        {{"node", "retier", "n1"}, "did you mean 'retire'"},
        {{"node", "retire", "n1"}, "--reason"},
        {{"node", "retire", "--reason", "r"}, "host list"},
        {{"node", "waive", "n1", "--reason", "r", "--benchmark", "first"}, "--down-to"},
        {{"node", "waive", "n1", "--reason", "r", "--benchmark", "first", "--down-to", "0.12"}, "in percent"},
        {{"node", "waive", "n1", "--reason", "r", "--benchmark", "frist", "--down-to", "9%"},
         "did you mean 'first'"},
        {{"node", "rename", "n1", "m[1-2]"}, "one node at a time"},
        {{"node", "rename", "n9", "m9"}, "no results of 'n9'"}};
    for (const auto& [arguments, message] : cases) {
        const Finished finished = site(arguments);
        EXPECT_EQ(finished.status, 2) << message;
        EXPECT_THAT(finished.err, HasSubstr(message));
    }
    EXPECT_TRUE(site.json({"status", "--audit"})["actions"].empty());
}

}  // namespace
}  // namespace fleetvet::testing
