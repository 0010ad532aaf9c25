// Nights and `check` on nodes that have the ports mlx5_0 and mlx5_1 in use, and mlx5_2 with no cable.

#include <gmock/gmock.h>

#include "platform/files.hpp"
#include "tests/e2e/site.hpp"
#include "tests/microbench/network/fake_cards.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class DarkPorts : public ::testing::Test {
protected:
    DarkPorts() {
        for (const testing::FakeCards* machine : {&usual, &odd}) {
            for (const char* number : {"0", "1", "2"})
                machine->add_card(std::string("mlx5_") + number,
                                  fmt::format("pci0000:15/0000:1{}:00.0", number));
            set(*machine, "mlx5_2", "1: DOWN");
        }
        site.fleetvet.environment["FLEETVET_ROOT"] = usual.root();
        site.stage_connection("n5", "export FLEETVET_ROOT=" + odd.root().string());
        site.configure("check: {suite: brief.yaml, port_wait: 0s}");
    }

    static void set(const testing::FakeCards& machine, const std::string& card, const std::string& state) {
        platform::save_file(machine.root() / "sys/class/infiniband" / card / "ports/1/state", state);
    }

    /// Without a card, all of them, as when the driver is not loaded.
    static void take_out(const testing::FakeCards& machine, const std::string& card = "") {
        std::filesystem::remove_all(machine.root() / "sys/class/infiniband" / card);
    }

    /// Returns the verdicts that are not healthy, and leaves a new policy.
    std::string night() {
        report =
            site.json({"nightly", "--via", "ssh", "--nodes", "n[1-5]", "--suite", files.path("brief.yaml")});
        EXPECT_EQ(site({"export", "--format", "policy", "--out", policy}).status, 0);
        nlohmann::json flagged{{"nodes", nlohmann::json::array()}};
        for (const auto& node : report.at("nodes")) {
            if (node.at("verdict") != "healthy") flagged["nodes"].push_back(node);
        }
        return testing::verdicts_in(flagged);
    }

    [[nodiscard]] std::vector<std::string> check_command(const std::string& node) const {
        return {"check", "--policy", policy, "--node", node, "--suite", "brief"};
    }

    /// The exit status and the line, on the odd machine.
    std::string check(const std::string& node = "new") {
        site.fleetvet.environment["FLEETVET_ROOT"] = odd.root();
        const testing::Finished finished = site(check_command(node));
        site.fleetvet.environment["FLEETVET_ROOT"] = usual.root();
        return std::to_string(finished.status) + ' ' + finished.out;
    }

    testing::FakeCards usual;
    testing::FakeCards odd;  ///< n5's.
    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
    std::string policy = files.path("policy.json");
    nlohmann::json report;
};

TEST_F(DarkPorts, OneThatNoNodeUsesIsNoFaultAndHidesNoOther) {
    EXPECT_EQ(night(), "");
    EXPECT_THAT(report.at("findings").dump(),
                AllOf(HasSubstr("unused_port"), HasSubstr("the ports mlx5_2.")));
    EXPECT_THAT(check(), StartsWith("0 healthy"));
    set(odd, "mlx5_1", "1: DOWN");
    EXPECT_THAT(check(), AllOf(StartsWith("1 defective: mlx5_1 rdma-health link_up failed"),
                               Not(HasSubstr("mlx5_2"))));
    EXPECT_EQ(night(), "n5 defective");
}

TEST_F(DarkPorts, AScanLeavesOutTheRailThatNoNodeUses) {
    const std::string probe =
        files.write("probe.sh", R"sh(for word; do case $word in members=*|rank=*) eval "$word";; esac; done
[ -n "$members" ] || exit 0
peer=$(echo "$members" | cut -d, -f$((2 - rank)))
echo '{"metric":"bw","better":"higher","device":"mlx5_0","peer":"'$peer'","values":[50]}'
echo '{"device":"mlx5_2","outcome":"failed","fault":"link","detail":"mlx5_2 is down"}'
)sh");
    const std::string suite =
        files.write("pairs.yaml", "benchmarks: [{name: pairs, command: [sh, " + probe + "]}]");
    const auto scan = [&] {
        return testing::verdicts_in(site.json(
            {"scan", "--via", "ssh", "--nodes", "n[1-4]", "--suite", suite, "--benchmark", "pairs"}));
    };
    EXPECT_THAT(scan(), Not(HasSubstr("healthy"))) << "an empty store knows of no unused port";
    EXPECT_EQ(scan(), "n1 healthy, n2 healthy, n3 healthy, n4 healthy");
}

TEST_F(DarkPorts, CheckAgreesWithNightsThatNeverSawThePort) {
    site.fleetvet.environment["NCCL_IB_HCA"] = "^mlx5_2";
    EXPECT_EQ(night(), "");
    site.fleetvet.environment.erase("NCCL_IB_HCA");
    EXPECT_THAT(check(), StartsWith("0 healthy"));
}

TEST_F(DarkPorts, ANodeThatHasLostAllItsCardsIsDefectiveUntilTheyAreBack) {
    EXPECT_EQ(night(), "");
    const std::filesystem::path cards = odd.root() / "sys/class/infiniband";
    std::filesystem::rename(cards, odd.root() / "aside");
    for (int nights = 0; nights < 3; ++nights) {
        EXPECT_THAT(check("n5"), StartsWith("1 defective: the RDMA port mlx5_0 is in use, but absent"));
        EXPECT_EQ(night(), "n5 defective");
    }
    EXPECT_THAT(report.dump(), AllOf(HasSubstr("an RDMA card is missing"), Not(HasSubstr("is down"))));
    std::filesystem::rename(odd.root() / "aside", cards);
    EXPECT_EQ(night(), "");
    EXPECT_THAT(check("n5"), StartsWith("0 healthy"));
}

TEST_F(DarkPorts, CardsThatAllNodesHaveLostCondemnNoneAndPassNoneUntilCleared) {
    EXPECT_EQ(night(), "");
    for (const testing::FakeCards* machine : {&usual, &odd}) take_out(*machine);
    EXPECT_EQ(night(), "n1 inconclusive, n2 inconclusive, n3 inconclusive, n4 inconclusive, n5 inconclusive");
    EXPECT_THAT(check("n5"), StartsWith("3 inconclusive"));
    ASSERT_EQ(site({"node", "clear", "n[1-5]", "--reason", "the cards were taken out"}).status, 0);
    (void)night();
    EXPECT_THAT(report.dump(), Not(HasSubstr("absent")));
}

TEST_F(DarkPorts, ANodeThatNeverHadACardIsNotCondemned) {
    take_out(odd);
    EXPECT_THAT(night(), Not(HasSubstr("defective")));
    EXPECT_THAT(check("n5"), StartsWith("3 inconclusive"));
}

TEST_F(DarkPorts, OneThatTheNightsLeaveOutIsNotJudgedAndStandsInForNoOther) {
    for (const testing::FakeCards* machine : {&usual, &odd}) {
        set(*machine, "mlx5_2", "4: ACTIVE");
        machine->set("mlx5_2", "ports/1/rate", "100 Gb/sec (4X EDR)");
    }
    site.fleetvet.environment["NCCL_IB_HCA"] = "^mlx5_2";
    EXPECT_EQ(night(), "");
    site.fleetvet.environment.erase("NCCL_IB_HCA");
    EXPECT_THAT(check(), StartsWith("0 healthy"));
    take_out(odd, "mlx5_1");
    EXPECT_THAT(check(), StartsWith("1 defective"));
    odd.add_card("mlx5_3", "pci0000:15/0000:13:00.0");
    EXPECT_THAT(check(), StartsWith("3 inconclusive: the RDMA port mlx5_1 is in use, but absent"));
}

TEST_F(DarkPorts, LeavingOneOutOnSomeNodesOrOnAllIsNoChange) {
    EXPECT_EQ(night(), "");
    site.stage_connection("n1", "export FLEETVET_RDMA_PORTS=^mlx5_2");
    site.stage_connection("n2", "export NCCL_IB_HCA==mlx5_0,mlx5_1");
    EXPECT_EQ(night(), "n2 suspect");  // only because the others lack that variable
    ASSERT_EQ(site({"node", "waive", "n2", "--setting", "NCCL_IB_HCA", "--reason", "meant"}).status, 0);
    site.fleetvet.environment["FLEETVET_RDMA_PORTS"] = "^mlx5_2";
    EXPECT_THAT(check(), StartsWith("0 healthy"));
    EXPECT_EQ(night(), "");
    EXPECT_THAT(report.at("findings").dump(), Not(HasSubstr("fleet-wide change")));
    site.fleetvet.environment["FLEETVET_RDMA_PORTS"] = "mlx5_0";
    EXPECT_THAT(check(),
                StartsWith("3 inconclusive: the RDMA port mlx5_1 is in use, but FLEETVET_RDMA_PORTS"));
}

TEST_F(DarkPorts, ALowerCountIsNoDefectOnANodeThatHasAllThePortsInUse) {
    // Just so does a result read whose count followed the choice of ports.
    take_out(odd, "mlx5_2");
    site.fleetvet.environment["NCCL_IB_HCA"] = "^mlx5_2";
    EXPECT_EQ(night(), "n5 inconclusive");
    EXPECT_THAT(check("n5"), StartsWith("3 inconclusive"));
}

TEST_F(DarkPorts, ARailThatHasDiedOnEveryNodeNeverBecomesNormal) {
    EXPECT_EQ(night(), "");
    for (const testing::FakeCards* machine : {&usual, &odd}) set(*machine, "mlx5_1", "1: DOWN");
    for (int nights = 0; nights < 4; ++nights)
        EXPECT_EQ(night(),
                  "n1 inconclusive, n2 inconclusive, n3 inconclusive, n4 inconclusive, n5 inconclusive");
    EXPECT_THAT(check(), StartsWith("3 inconclusive: mlx5_1"));
    ASSERT_EQ(site({"node", "clear", "n[1-5]", "--reason", "the rail was taken out"}).status, 0);
    (void)night();
    EXPECT_THAT(report.at("findings").dump(), HasSubstr("the ports mlx5_1, mlx5_2."));
}

TEST_F(DarkPorts, OneThatTheSiteNamesIsInUseThoughItNeverWorked) {
    site.fleetvet.environment["NCCL_IB_HCA"] = "mlx5_0,mlx5_1,mlx5_2";
    EXPECT_THAT(night(), StartsWith("n1 inconclusive, n2 inconclusive"));
    EXPECT_THAT(check(), StartsWith("3 inconclusive: mlx5_2"));
}

TEST_F(DarkPorts, ANodeThatAloneUsesOneAnswersForIt) {
    set(odd, "mlx5_2", "4: ACTIVE");
    EXPECT_EQ(night(), "");
    set(odd, "mlx5_2", "1: DOWN");
    EXPECT_THAT(check("n1"), StartsWith("0 healthy"));
    EXPECT_THAT(check("n5"), StartsWith("1 defective: mlx5_2"));
    EXPECT_EQ(night(), "n5 defective");
}

TEST_F(DarkPorts, AnOlderPolicyCondemnsOnlyANodeWithFewerActiveThanItsCohort) {
    EXPECT_EQ(night(), "");
    nlohmann::json older = nlohmann::json::parse(platform::read_file(policy));
    ASSERT_EQ(older.erase("ports_in_use") + older.erase("broken_tests"), 2);
    files.write("policy.json", older.dump());
    EXPECT_THAT(check(), AllOf(StartsWith("3 inconclusive: mlx5_2"), HasSubstr("does not say whether")));
    set(odd, "mlx5_1", "1: DOWN");
    EXPECT_THAT(check(), StartsWith("1 defective: mlx5_1"));
    take_out(odd);
    EXPECT_THAT(check(), StartsWith("3 inconclusive: rdma-health gave no result"));
}

TEST_F(DarkPorts, OneThatAwaitsTheSubnetManagerIsADefectOnlyBesideNodesThatAreActive) {
    EXPECT_EQ(night(), "");
    set(odd, "mlx5_1", "2: INIT");
    EXPECT_THAT(check("n5"), AllOf(StartsWith("3 inconclusive"), HasSubstr("no subnet manager")));
    EXPECT_THAT(site({"check", "--cached", "--node", "n5"}).out, StartsWith("inconclusive"));
    EXPECT_EQ(night(), "n5 defective");
    EXPECT_THAT(report.dump(), HasSubstr("the subnet manager does not activate its port"));
}

TEST_F(DarkPorts, CheckWaitsForThoseInUseAndNoLonger) {
    EXPECT_EQ(night(), "");
    site.configure("check: {port_wait: 1h}");
    set(usual, "mlx5_0", "1: DOWN");
    set(usual, "mlx5_1", "2: INIT");
    // The ports come up only once `check` has said that it waits.
    const std::string script = R"sh({ "$@" 2>&1 >&3 | while read -r line; do
        case $line in *"for mlx5_0, mlx5_1 to come up") for card in mlx5_0 mlx5_1; do
            echo '4: ACTIVE' > "$FLEETVET_ROOT/sys/class/infiniband/$card/ports/1/state"; done;; esac
    done; } 3>&1)sh";
    std::vector<std::string> command{"sh", "-c", script, "sh", testing::build_folder() / "bin/fleetvet"};
    for (std::string& word : check_command("new")) command.push_back(std::move(word));
    command.insert(command.end(), {"--config", files.path("site.yaml")});
    testing::Environment environment = site.fleetvet.environment;
    environment.insert({{"XDG_STATE_HOME", files.path("state")}, {"FLEETVET_LOCK", files.path("lock")}});
    EXPECT_THAT(testing::Running(command, environment).wait().out, StartsWith("healthy"));
}

}  // namespace
}  // namespace fleetvet
