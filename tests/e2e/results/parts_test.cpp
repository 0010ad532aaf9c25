// Marks, swaps and evidence, on synthetic results.

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "tests/e2e/holding_site.hpp"

namespace fleetvet::testing {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

const Json wrong_result{{"outcome", "failed"}, {"fault", "corruption"}, {"detail", "wrong <b>sum</b>"}};
const Json fallen{{"outcome", "failed"}, {"fault", "lost"}, {"action", "reboot"}};
const Json slow_result{{"values", {80}}};

/// Eight nodes of four GPUs, which measure gemm once a day. gpu1 of n2 begins as GPU-n2-1, serial 21.
class Parts : public ::testing::Test {
protected:
    using Changes = std::map<std::string, Json>;  // by "n2/gpu1", "n2" or ""

    [[nodiscard]] std::string today() const {
        return fmt::format("2026-{:02}-{:02}T02:00:00Z", 1 + days / 28, 1 + days % 28);
    }

    void pass_day(const Changes& changes = {}, const std::string& only = "") {
        ++days;
        std::string lines;
        for (int node = 1; node <= 8; ++node) {
            const std::string name = fmt::format("n{}", node);
            for (int gpu = 0; gpu < 4 && (only.empty() || only == name); ++gpu) {
                const std::string slot = fmt::format("{}/gpu{}", name, gpu);
                const std::string id =
                    moved.contains(slot) ? moved[slot] : fmt::format("GPU-{}-{}", name, gpu);
                Json record{{"node", name},
                            {"time", today()},
                            {"benchmark", "gemm"},
                            {"metric", "rate"},
                            {"device", fmt::format("gpu{}", gpu)},
                            {"device_id", id},
                            {"better", "higher"},
                            {"serial", id.substr(5, 1) + id.back()},
                            {"values", {100 + 0.05 * (node + gpu)}}};
                for (const std::string& key : {std::string(), name, slot}) {
                    if (changes.contains(key)) record.update(changes.at(key));
                }
                if (record.contains("outcome")) record.erase("values");
                lines += record.dump() + '\n';
            }
        }
        take(lines);
    }

    void take(const std::string& text, const std::vector<std::string>& options = {}) const {
        std::vector<std::string> arguments{"import", fleetvet.files.write("day", text)};
        arguments.insert(arguments.end(), options.begin(), options.end());
        const Finished import = fleetvet(arguments);
        ASSERT_EQ(import.status, 0) << import.err;
    }

    void swap_with_n5() { moved = {{"n2/gpu1", "GPU-n5-3"}, {"n5/gpu3", "GPU-n2-1"}}; }

    [[nodiscard]] Json ask(std::vector<std::string> arguments) const {
        arguments.emplace_back("--json");
        const Finished answer = fleetvet(arguments);
        return answer.out.empty() ? Json(answer.err) : Json::parse(answer.out);
    }

    [[nodiscard]] Json verdicts() const {
        fleetvet({"learn"});
        return ask({"judge"}).at("nodes");
    }

    /// "n2 replace-part".
    [[nodiscard]] std::string defective() const {
        std::vector<std::string> nodes;
        for (const Json& node : verdicts()) {
            if (node["verdict"] == "defective")
                nodes.push_back(node.value("node", "") + ' ' + node["problems"][0].value("action", ""));
        }
        return join(nodes, ", ");
    }

    Operator fleetvet;
    std::map<std::string, std::string> moved;
    int days = 0;
};

TEST_F(Parts, AWrongResultOutlastsCleanRunsOtherFailuresAndPruningAndGoesWithItsPart) {
    pass_day({{"n2/gpu1", wrong_result}});
    for (int day = 0; day < 3; ++day) pass_day({{"n2/gpu1", {{"outcome", "failed"}, {"fault", "thermal"}}}});
    for (int day = 0; day < 3; ++day) pass_day();
    fleetvet({"prune", "--delete", "--until", "2026-12-01", "--apply"});
    EXPECT_EQ(defective(), "n2 replace-part");
    swap_with_n5();
    pass_day();
    EXPECT_EQ(defective(), "n5 replace-part");
    EXPECT_EQ(verdicts()[4]["findings"][0]["message"],
              "gpu3 is the part that gave a wrong result in gemm, as gpu1 of n2");
    fleetvet({"node", "retire", "n2", "--reason", "old"});
    EXPECT_EQ(defective(), "n5 replace-part");
    fleetvet({"node", "clear", "n5"});
    EXPECT_EQ(defective(), "");
}

TEST_F(Parts, AFailedRemapMarksAndAPendingOneDoesNot) {
    pass_day({{"n2/gpu1", {{"outcome", "failed"}, {"fault", "memory"}, {"action", "replace-part"}}},
              {"n3/gpu1", {{"outcome", "failed"}, {"fault", "memory"}, {"action", "reset-gpu"}}}});
    pass_day();
    EXPECT_EQ(defective(), "n2 replace-part");
}

TEST_F(Parts, OnlyASecondFallMarksHoweverLongTheFirstStood) {
    for (int day = 0; day < 3; ++day) pass_day({{"n2/gpu1", fallen}});
    EXPECT_EQ(defective(), "n2 reboot");
    pass_day();
    EXPECT_EQ(defective(), "");
    Json nameless = fallen;  // a lost GPU may not tell its UUID
    nameless["device_id"] = "";
    pass_day({{"n2/gpu1", nameless}});
    EXPECT_EQ(defective(), "n2 replace-part");
    for (int day = 0; day < 4; ++day) pass_day();
    fleetvet({"prune", "--delete", "--until", "2026-12-01", "--apply"});
    EXPECT_EQ(defective(), "n2 replace-part");
    moved = {{"n2/gpu1", "GPU-n9-9"}};
    pass_day();
    EXPECT_EQ(defective(), "");
}

TEST_F(Parts, GpusThatFallTogetherAreNotMarkedAndTheNodeIsBlamed) {
    pass_day({{"n2/gpu1", fallen}});
    for (int fall = 0; fall < 2; ++fall) {
        pass_day();
        pass_day({{"n2/gpu1", fallen}, {"n2/gpu2", fallen}});
    }
    EXPECT_THAT(verdicts()[1]["problems"][0].value("cause", ""), HasSubstr("the fault is the node's"));
    pass_day();
    EXPECT_EQ(defective(), "");
    EXPECT_THAT(
        fleetvet({"history", "GPU-n2-1"}).out,
        AllOf(HasSubstr("fell off the bus, alone"), HasSubstr("with other GPUs"), Not(HasSubstr("Marked"))));
}

TEST_F(Parts, ALogThatRepeatsAFallIsOneFallUntilACleanBoot) {
    const Json address{{"address", "0000:9b:00.0"}};
    const auto log = [&](const std::string& lines) {
        take(fmt::format("[    0.000000] Linux version 6.1.0\n{}[ {}00.000000] eth0: up\n", lines, days),
             {"--set", "node=n2", "--set", "time=" + today()});
    };
    const std::string fall = "[   50.000000] NVRM: Xid (PCI:0000:9b:00): 79, GPU has fallen off the bus.\n";
    const std::vector<std::string> logs{fall, fall, "", fall, ""};
    for (std::size_t day = 0; day < logs.size(); ++day) {
        pass_day({{"n2/gpu1", address}});
        log(logs[day]);
        EXPECT_EQ(ask({"history", "GPU-n2-1"}).at("part").at("marked"), day >= 3) << day;
    }
    EXPECT_EQ(verdicts()[1]["problems"][0]["parts"][0]["device_id"], "GPU-n2-1");
    const std::string page = fleetvet.files.path("case.html");
    fleetvet({"evidence", "GPU-n2-1", "--out", page});
    EXPECT_THAT(platform::read_file(page),
                HasSubstr("<pre>[50.000000] NVRM: Xid (PCI:0000:9b:00): 79, GPU has"));
}

TEST_F(Parts, ABrokenTestMarksNothingEvenOnceItIsStaleAndHidesNoLaterFault) {
    pass_day();
    pass_day({{"", wrong_result}});
    pass_day({{"", wrong_result}}, "n4");
    pass_day();
    EXPECT_EQ(defective(), "");
    days += 60;
    swap_with_n5();
    pass_day({{"n7/gpu0", wrong_result}});
    pass_day();
    EXPECT_EQ(defective(), "n7 replace-part");
}

TEST_F(Parts, AWordOnANodeDoesNotClearAPartThatHadBeenTakenOut) {
    pass_day({{"n2/gpu1", wrong_result}});
    fleetvet({"node", "clear", "n2"});
    swap_with_n5();
    pass_day({{"", {{"time", format_time(platform::current_time() + std::chrono::seconds{1})}}}});
    EXPECT_EQ(defective(), "n5 replace-part");
}

TEST_F(Parts, AWordOnANodeDoesNotClearAPartThatHadBeenReplacedEvenIfItComesBack) {
    const auto soon = [](int seconds) {
        return Changes{
            {"", {{"time", format_time(platform::current_time() + std::chrono::seconds{seconds})}}}};
    };
    pass_day({{"n2/gpu1", wrong_result}});
    fleetvet({"node", "clear", "n2"});
    moved = {{"n2/gpu1", "GPU-n9-9"}};
    pass_day(soon(1));
    EXPECT_EQ(ask({"history", "GPU-n2-1"}).at("part").at("marked"), true);
    moved.clear();
    pass_day(soon(2));
    EXPECT_EQ(defective(), "n2 replace-part");
}

TEST_F(Parts, AnIdThatEveryNodeHasMarksOnlyWhereItFailed) {
    Json wrong = wrong_result;
    wrong["device_id"] = "0";
    pass_day({{"", {{"device_id", "0"}}}, {"n2/gpu1", wrong}});
    pass_day({{"", {{"device_id", "0"}}}});
    EXPECT_EQ(defective(), "n2 replace-part");
    EXPECT_THAT(fleetvet({"history", "0"}).err, HasSubstr("names no one part"));
}

TEST_F(Parts, OneBadPartThatIsTriedInThreeNodesIsNoBrokenTest) {
    pass_day();
    for (const std::string node : {"n2", "n3", "n4"}) {
        moved = {{"n2/gpu1", "GPU-n9-9"}};
        moved[node + "/gpu1"] = "GPU-n2-1";
        pass_day({{node + "/gpu1", wrong_result}}, node);
        EXPECT_THAT(defective(), HasSubstr(node + " replace-part"));
    }
    EXPECT_THAT(fleetvet({"judge"}).out, Not(HasSubstr("no node is blamed")));
    pass_day({}, "n4");
    EXPECT_THAT(defective(), HasSubstr("n4 replace-part"));
}

TEST_F(Parts, TwoWrongResultsInRetestsAreNotUndoneByACleanOne) {
    pass_day();
    pass_day({{"n2/gpu1", wrong_result}}, "n2");
    pass_day({{"n3/gpu1", wrong_result}}, "n3");
    pass_day({}, "n2");
    EXPECT_EQ(defective(), "n2 replace-part, n3 replace-part");
}

TEST_F(Parts, AMarkFollowsAPartThatMovesTwiceInAnHourOrUnderOneDate) {
    for (const bool is_one_date : {false, true}) {
        const std::string id = is_one_date ? "GPU-n8-8" : "GPU-n9-9";
        const std::string slot = is_one_date ? "/gpu2" : "/gpu1";
        int minute = 10;
        for (const std::string node : {"n2", "n3", "n4"}) {
            moved = {{node + slot, id}};
            const Json time{
                {"time", is_one_date ? "2026-03-02" : fmt::format("2026-03-01T02:{}:00Z", ++minute)},
                {"run", node}};
            pass_day({{"", time}, {"n2" + slot, node == "n2" ? wrong_result : time}});
            EXPECT_EQ(defective(), node + " replace-part") << id;
        }
    }
}

TEST_F(Parts, AMarkFollowsAPartWhoseSlotWasLeftEmpty) {
    pass_day();
    pass_day({{"n2/gpu1", wrong_result}});
    moved = {{"n5/gpu3", "GPU-n2-1"}};
    pass_day({{"n2/gpu1", {{"device", "gpu7"}, {"device_id", ""}}}});
    EXPECT_THAT(defective(), HasSubstr("n5 replace-part"));
    EXPECT_EQ(ask({"history", "GPU-n2-1"}).at("part")["places"][0]["last_seen"], "2026-01-03T02:00:00Z");
}

TEST_F(Parts, UndatedFallsAreToldApartByTheOrderOfTheirImports) {
    for (const bool has_fallen : {true, true, false, true, false}) {
        const Json undated{{"time", "0"}, {"run", std::to_string(days)}};
        pass_day({{"", undated}, {"n2/gpu1", has_fallen ? fallen : undated}});
        EXPECT_EQ(ask({"history", "GPU-n2-1"}).at("part").at("marked"), days >= 4) << days;
    }
}

TEST_F(Parts, LogsOfTwoBootsAreTwoFallsAndCountFromBeforeAnyInventory) {
    for (const int uptime : {90000, 90000, 4000}) {
        ++days;
        take(fmt::format("[{0}.0] NVRM: GPU at PCI:0000:9b:00: GPU-ab-1\n"
                         "[{0}.1] NVRM: Xid (PCI:0000:9b:00): 79, GPU has fallen off the bus.\n",
                         uptime),
             {"--set", "node=n2", "--set", "time=" + today()});
        EXPECT_EQ(ask({"history", "GPU-ab-1"}).at("part").at("marked"), days == 3) << days;
    }
    moved = {{"n2/gpu1", "GPU-ab-1"}};
    pass_day();
    EXPECT_THAT(fleetvet({"history", "GPU-ab-1"}).out, HasSubstr("fell off the bus, alone"));
    const std::string page = fleetvet.files.path("case.html");
    fleetvet({"evidence", "GPU-ab-1", "--out", page});
    EXPECT_THAT(platform::read_file(page), HasSubstr("[90000.100000] NVRM: Xid"));
}

TEST_F(Parts, EndingMaintenanceEndsNoMarkAndAWordNamesTheMarkThatItEnds) {
    pass_day({{"n2/gpu1", wrong_result}});
    pass_day();
    fleetvet({"node", "maintenance", "n[1-4]", "--reason", "fans"});
    EXPECT_THAT(fleetvet({"node", "clear", "n[1-4]"}).out, HasSubstr("the mark on GPU-n2-1 stands"));
    EXPECT_EQ(defective(), "n2 replace-part");
    EXPECT_THAT(fleetvet({"node", "clear", "n2"}).out, HasSubstr("ends the mark on GPU-n2-1"));
    EXPECT_EQ(defective(), "");
}

TEST_F(Parts, EvidenceShowsAFailureOnlyWhereItHappened) {
    pass_day({{"n2/gpu1", wrong_result}});
    swap_with_n5();
    pass_day();
    EXPECT_EQ(ask({"evidence", "GPU-n2-1", "--out", fleetvet.files.path("case.html")}).at("failing_results"),
              1);
}

TEST_F(Parts, ASlownessThatFollowsThePartIsToldAndItsHistoryHasBothPlaces) {
    pass_day();
    pass_day({{"n2/gpu1", slow_result}});
    swap_with_n5();
    pass_day({{"n5/gpu3", slow_result}});
    EXPECT_EQ(defective(), "n5 replace-part");
    EXPECT_EQ(verdicts()[4]["problems"][0]["swap"], "followed-part");
    const Json part = ask({"history", "21"}).at("part");
    EXPECT_EQ(part, ask({"history", "N2-1"}).at("part"));
    ASSERT_EQ(part["places"].size(), 2);
    EXPECT_EQ(part["node"], "n5");
    EXPECT_EQ(part["places"][0]["last_seen"], "2026-01-03T02:00:00Z");
    EXPECT_EQ(
        part["places"][0]["swap"]["message"],
        "The fault followed the part: the part has shown it as gpu3 of n5, and GPU-n5-3 has not shown it as "
        "gpu1 of n2.");
}

TEST_F(Parts, AFaultThatStaysWithTheSlotIsToldAndOneThatHasNotReturnedIsLeftOpen) {
    pass_day({{"n2/gpu1", slow_result}});
    swap_with_n5();
    pass_day();
    EXPECT_THAT(fleetvet({"history", "GPU-n2-1"}).out, HasSubstr("has not come back in either place"));
    pass_day({{"n2/gpu1", slow_result}});
    EXPECT_EQ(defective(), "n2 reseat");
    EXPECT_EQ(verdicts()[1]["problems"][0]["swap"], "stayed-with-slot");
    EXPECT_EQ(ask({"history", "GPU-n2-1"}).at("part")["places"][0]["swap"]["result"], "stayed-with-slot");
}

TEST_F(Parts, EvidenceHasTheCaseAsTextAndRecordsThatGiveTheSameVerdictElsewhere) {
    for (int day = 0; day < 3; ++day) pass_day();
    pass_day({{"n2/gpu1", wrong_result}});
    pass_day({{"n2/gpu2", slow_result}});
    const std::string file = fleetvet.files.path("case.html");
    EXPECT_EQ(ask({"evidence", "n2", "--out", file}).at("failing_results"), 2);
    const std::string page = platform::read_file(file);
    EXPECT_THAT(page,
                AllOf(HasSubstr("GPU-n2-1, serial 21"), HasSubstr("7 of 7 pass"), HasSubstr("passed 3 times"),
                      HasSubstr(">80<"), HasSubstr(">100.2<"), Not(HasSubstr("<b>")), Not(HasSubstr("n5"))));
    const Operator vendor;
    EXPECT_EQ(vendor({"import", file}).status, 0);
    vendor({"learn"});
    EXPECT_THAT(vendor({"judge"}).out,
                AllOf(HasSubstr("wrong <b>sum</b>"), HasSubstr("20% below the fleet")));
    EXPECT_THAT(vendor({"import", vendor.files.write("cut.html", page.substr(0, page.size() - 200))}).err,
                HasSubstr("cut off"));
    EXPECT_THAT(fleetvet({"evidence", "n22", "--out", file}).err, HasSubstr("no node, UUID or serial 'n22'"));
}

class MarkedNodes : public HoldingSite {
protected:
    void fit(const std::string& node, const std::string& part, const std::string& more = "") const {
        site.stage(node, "part=" + part + '\n' + more);
    }
};

TEST_F(MarkedNodes, TheEvidenceForANodeThatABurnInRejectedDoesNotOpenByCallingItHealthy) {
    const std::string spec =
        files.write("spec.yaml", "floors: [{benchmark: first, metric: rate, limit: 1100}]");
    ASSERT_EQ(site({"accept", "--via", "ssh", "--nodes", "n[1-4]", "--rounds", "2", "--spec", spec, "--out",
                    files.path("lot")})
                  .status,
              1);
    site({"evidence", "n2", "--out", files.path("case.html")});
    EXPECT_THAT(platform::read_file(files.path("case.html")),
                AllOf(HasSubstr("n2 has had 1 failing result"), HasSubstr("against 1100"),
                      HasSubstr("a burn-in of 2 rounds"), Not(HasSubstr("healthy"))));
}

TEST_F(MarkedNodes, AMarkKeepsItsNodeHeldAndThenHoldsTheNextAndFailsItsCheck) {
    for (int node = 1; node <= 6; ++node) fit(fmt::format("n{}", node), fmt::format("P{}", node));
    site(nightly());
    fit("n2", "P2", R"([ $benchmark != second ] ||
        { echo '{"metric":"rate","device":"d","device_id":"P2","outcome":"failed","fault":"corruption"}'; exit; })");
    site(nightly());
    const std::string page = files.path("case.html");
    site({"evidence", "P2", "--out", page});
    EXPECT_THAT(platform::read_file(page),
                AllOf(HasSubstr("hold via command"), HasSubstr("bench.sh"), HasSubstr("repeat.yaml")));
    fit("n2", "P2");
    site(nightly());
    EXPECT_TRUE(is_held("n2"));
    EXPECT_EQ(site({"release", "n2"}).status, 1);
    fit("n2", "P5");
    fit("n5", "P2");
    EXPECT_THAT(check("n5").out, HasSubstr("defective: d is the part that gave a wrong result"));
    EXPECT_EQ(check("n3").status, 0);
    site(nightly());
    EXPECT_FALSE(is_held("n2"));
    EXPECT_TRUE(is_held("n5"));
    site({"release", "n5", "--force"});
    EXPECT_EQ(site(nightly()).status, 0);
}

TEST_F(MarkedNodes, AWrongResultInACheckOutlastsCleanChecksAndReachesTheNextNight) {
    for (int node = 1; node <= 6; ++node) fit(fmt::format("n{}", node), fmt::format("P{}", node));
    site(nightly());
    for (const std::string node : {"n2", "n3"}) {
        const std::string part = 'P' + node.substr(1);
        fit(node, part, R"([ $benchmark != second ] ||
            { echo '{"metric":"rate","device":"d","device_id":"'$part'","outcome":"failed","fault":"corruption"}'; exit; })");
        EXPECT_EQ(check(node).status, 1);
        fit(node, part);
        EXPECT_THAT(check(node).out, HasSubstr("defective: d gave a wrong result in second"));
    }
    site({"node", "clear", "n3"});
    EXPECT_EQ(check("n3").status, 0);
    site(nightly());
    EXPECT_TRUE(is_held("n2"));
    EXPECT_FALSE(is_held("n3"));
    fit("n2", "P9");
    EXPECT_EQ(check("n2").status, 0);
}

TEST_F(Parts, AResultThatKnowsAGpuByItsSerialIsOfThePartInThatSlot) {
    const auto diagnose = [&](const Json& outcome) {
        ++days;
        Json record{{"node", "n2"},       {"time", today()},  {"benchmark", "dcgm"},
                    {"metric", "memory"}, {"device", "gpu1"}, {"device_id", "1650124000034"}};
        record.update(outcome);
        take(record.dump());
    };
    const Json passed{{"unit", "count"}, {"better", "lower"}, {"values", {0}}};
    pass_day();
    diagnose(wrong_result);
    pass_day();
    diagnose(passed);
    EXPECT_EQ(defective(), "n2 replace-part");
    swap_with_n5();
    pass_day();
    EXPECT_EQ(defective(), "n5 replace-part");
    moved.clear();
    pass_day();
    diagnose(passed);
    EXPECT_EQ(defective(), "n2 replace-part");
    EXPECT_EQ(fleetvet({"node", "clear", "n2"}).status, 0);
    EXPECT_EQ(defective(), "");
}

}  // namespace
}  // namespace fleetvet::testing
