// Nights and `check` on six servers, of which n6 is the odd one.

#include <gmock/gmock.h>

#include "tests/e2e/site.hpp"
#include "tests/microbench/sensors/fake_server.hpp"

namespace fleetvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Servers : public ::testing::Test {
protected:
    Servers() {
        site.stage_connection("n6", "export FLEETVET_ROOT=" + odd.root().string());
        site.configure("check: {suite: brief.yaml}");
    }

    /// Returns the verdicts that are not healthy, and leaves a new policy.
    std::string night() { return night_on(usual.root()); }

    std::string night_on(const std::string& root) {
        site.fleetvet.environment["FLEETVET_ROOT"] = root;
        report =
            site.json({"nightly", "--via", "ssh", "--nodes", "n[1-6]", "--suite", files.path("brief.yaml")});
        EXPECT_EQ(site({"export", "--format", "policy", "--out", policy}).status, 0);
        nlohmann::json flagged{{"nodes", nlohmann::json::array()}};
        for (const auto& node : report.at("nodes")) {
            if (node.at("verdict") != "healthy") flagged["nodes"].push_back(node);
        }
        return testing::verdicts_in(flagged);
    }

    [[nodiscard]] std::string of_odd(const char* key) const {
        return report.at("nodes").at(5).at(key).dump();
    }

    /// The exit status and the line.
    std::string check_odd() {
        site.fleetvet.environment["FLEETVET_ROOT"] = odd.root();
        const testing::Finished finished =
            site({"check", "--policy", policy, "--node", "n6", "--suite", "brief"});
        return std::to_string(finished.status) + ' ' + finished.out;
    }

    testing::FakeServer usual;
    testing::FakeServer odd;
    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
    std::string policy = files.path("policy.json");
    nlohmann::json report;
};

TEST_F(Servers, OneThatLosesPartsIsDefectiveUntilItHasThemBack) {
    EXPECT_EQ(night(), "");
    EXPECT_THAT(report.at("findings").dump(), Not(HasSubstr("node-health")));
    EXPECT_THAT(check_odd(), StartsWith("0 healthy"));
    odd.set_dimms(3);
    odd.set_card_lanes(8);
    odd.put(
        "bmc/Fan",
        "FAN1 | 41h | ok | 29.1 | 9100 RPM\nFAN2 | 42h | lcr | 29.2 | 0 RPM\nFAN4 | 44h | ok | 29.4 | 0 RPM");
    EXPECT_EQ(night(), "n6 defective");
    EXPECT_THAT(of_odd("findings"),
                AllOf(HasSubstr("empty: DIMM_D"), HasSubstr("0000:18:00.0 has 8 of its 16 lanes")));
    EXPECT_THAT(of_odd("problems"), AllOf(HasSubstr("less host memory"), HasSubstr("has lost lanes"),
                                          HasSubstr("check-cooling"), Not(HasSubstr("GPU"))));
    EXPECT_THAT(check_odd(), AllOf(StartsWith("1 defective"), HasSubstr("have seen the node with more")));
    EXPECT_EQ(night(), "n6 defective");
    odd.set_dimms(4);
    odd.set_card_lanes(16);
    odd.put("bmc/Fan", odd.fan_list);
    EXPECT_THAT(check_odd(), StartsWith("0 healthy"));
    EXPECT_EQ(night(), "");
}

TEST_F(Servers, OneThatWasBuiltWithLessIsOnlySuspectAndIsNotRerun) {
    odd.set_dimms(2);
    odd.set_card_lanes(8);
    for (int nights = 0; nights < 2; ++nights) EXPECT_EQ(night(), "n6 suspect");
    EXPECT_EQ(site.runs_on("n6"), site.runs_on("n1"));
    EXPECT_EQ(site({"judge", "--strict"}).status, 0);
    EXPECT_THAT(check_odd(), StartsWith("0 suspect"));
}

TEST_F(Servers, AnUncorrectableErrorIsADefectThatMarksNoPart) {
    odd.set_memory_errors(0, 1);
    EXPECT_EQ(night(), "n6 defective");
    EXPECT_THAT(of_odd("problems"), HasSubstr("a DIMM is failing"));
    EXPECT_THAT(check_odd(), StartsWith("1 defective"));
    odd.set_memory_errors(0, 0);
    EXPECT_EQ(night(), "");
}

TEST_F(Servers, AFailedDriveThatCanNoLongerBeReadIsNotReadmitted) {
    odd.put("sys/class/nvme/nvme2/state", "live");
    odd.put("dev/nvme2", R"({"critical_warning": 8, "percent_used": 3, "media_errors": 0})");
    EXPECT_EQ(night(), "n6 defective");
    EXPECT_THAT(check_odd(), StartsWith("1 defective"));
    odd.remove("dev/nvme2");
    EXPECT_THAT(site({"check", "--policy", policy, "--node", "n6", "--suite", "brief", "--json"}).out,
                HasSubstr("nvme_failures is not read here, though it has failed before"));
    EXPECT_THAT(check_odd(), StartsWith("3 "));
    EXPECT_EQ(site({"check", "--cached", "--node", "n6"}).status, 1);
    EXPECT_EQ(night(), "n6 defective");
}

TEST_F(Servers, AMissingSourceCountsOnlyIfMostOfTheCohortHasIt) {
    odd.remove("usr/bin/ipmitool");
    EXPECT_EQ(night(), "n6 inconclusive");
    EXPECT_THAT(of_odd("findings"), HasSubstr("ipmitool is not installed"));
    EXPECT_THAT(check_odd(), AllOf(StartsWith("3 inconclusive"), HasSubstr("ipmitool is not installed")));
    usual.remove("usr/bin/ipmitool");
    EXPECT_EQ(night(), "");
    EXPECT_THAT(check_odd(), StartsWith("0 healthy"));
}

TEST_F(Servers, AWarningThatMostShareIsTheFleetsAndHidesNoOther) {
    const std::string empty_header = "FAN1 | 41h | ok | 29.1 | 9100 RPM\nFAN9 | 49h | lnr | 29.9 | 0 RPM";
    usual.put("bmc/Fan", empty_header);
    odd.put("bmc/Fan", empty_header);
    EXPECT_EQ(night(), "");
    EXPECT_THAT(report.at("findings").dump(), HasSubstr("FAN9 is past its critical limit, on 6 nodes"));
    odd.set_memory_errors(0, 1);
    EXPECT_THAT(check_odd(), StartsWith("1 defective"));
    odd.set_memory_errors(0, 0);
    odd.put("bmc/Fan", empty_header + "\nFAN2 | 42h | lnc | 29.2 | 700 RPM");
    EXPECT_EQ(night(), "n6 suspect");
    EXPECT_THAT(of_odd("findings"), AllOf(HasSubstr("FAN2"), Not(HasSubstr("FAN9"))));
}

TEST_F(Servers, APolicyThatKnowsNothingOfItAdmitsTheNode) {
    site.stage_connection("n6", "");
    EXPECT_EQ(night_on(site.machine.root()), "");
    EXPECT_THAT(check_odd(), StartsWith("0 healthy"));
}

}  // namespace
}  // namespace fleetvet
