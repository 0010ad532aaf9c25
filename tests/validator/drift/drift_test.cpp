#include "validator/drift/drift.hpp"

#include <gmock/gmock.h>

#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Records = std::vector<Record>;

At place_of(const Record& record) {
    return {.node = std::stoi(record.node.substr(1)),
            .device = std::stoi(record.device.substr(3)),
            .night = static_cast<int>((record.time - night(0)) / std::chrono::days{1})};
}

Records with(Records records, const std::function<Versions(At)>& versions) {
    for (Record& record : records) record.versions = versions(place_of(record));
    return records;
}

/// The driver is 570.1 where `is_new`, and 550.9 elsewhere.
Records drivers(const Stage& stage, const std::function<bool(At)>& is_new) {
    return with(stage.records(), [&](At at) { return Versions{{"driver", is_new(at) ? "570.1" : "550.9"}}; });
}

Records without(Records records, const std::function<bool(At)>& is_left_out) {
    std::erase_if(records, [&](const Record& one) { return is_left_out(place_of(one)); });
    return records;
}

Records joined(Records records, const std::string& benchmark, Records more) {
    for (Record& record : more) record.benchmark = benchmark;
    records.insert(records.end(), more.begin(), more.end());
    return records;
}

/// Each finding of drift, after its node's name.
std::vector<std::string> drift_in(const Judgement& judgement) {
    std::vector<std::string> told;
    for (const NodeVerdict& node : judgement.nodes) {
        for (const Finding& finding : node.findings) {
            if (is_drift(finding)) told.push_back(node.node + ' ' + finding.message);
        }
    }
    return told;
}

TEST(Drift, OneNodeThatDiffersIsSuspectEvenUnderStrictAndAfterWeeks) {
    const Judgement judgement = judged(
        drivers({.nodes = 512, .nights = 10}, [](At at) { return at.node != 7; }), {}, {.strict = true});
    EXPECT_EQ(outline(judgement), "suspect n7");
    EXPECT_THAT(drift_in(judgement), ElementsAre("n7 driver is '550.9', but '570.1' on 511 of 512 nodes"));
    EXPECT_EQ(judgement.nodes[7].problems.at(0).action, Action::fix_setting);
    EXPECT_EQ(verdict_for_service(judgement.nodes[7]), Verdict::healthy);
}

TEST(Drift, TakesFourNodesOfOneCohort) {
    const auto is_first = [](At at) { return at.node == 0; };
    EXPECT_THAT(drift_in(judged(drivers({.nodes = 3, .devices = 8}, is_first))), IsEmpty());
    EXPECT_EQ(drift_in(judged(drivers({.nodes = 4}, is_first))).size(), 1);
    Records records = drivers({}, is_first);
    records[0].cohort = "another";
    EXPECT_THAT(drift_in(judged(records)), IsEmpty());
}

TEST(Drift, DoesNotHideThatSomethingIsMissing) {
    const Judgement judgement = judged(without(drivers({.devices = 4}, [](At at) { return at.node == 7; }),
                                               [](At at) { return at.node == 7 && at.device == 0; }));
    EXPECT_EQ(outline(judgement), "inconclusive n7");
    EXPECT_EQ(judgement.nodes[7].findings.at(0).symptom, Symptom::missing);
    EXPECT_EQ(drift_in(judgement).size(), 1);
}

TEST(Drift, WhatIsEachNodesOwnOrUnreadIsNoDifference) {
    EXPECT_EQ(outline(judged(with(Stage{.nodes = 40}.records(),
                                  [](At at) {
                                      const std::string own = std::to_string(at.node);
                                      Versions versions{
                                          {"serial", own},
                                          {"rack", std::to_string(at.node / 5)},
                                          {"mount", at.node < 25 ? "none" : own},
                                          {"fleetvet", at.node == 1 ? "0.1" : "0.2"},
                                          {"env:CUDA_VISIBLE_DEVICES", at.node == 2 ? "0" : "0,1"},
                                          {"cmdline", at.node == 3 ? "ro root=/dev/sda iommu=pt slot=3 host3"
                                                                   : "root=UUID=1 iommu=pt ro slot=" + own +
                                                                         " host" + own}};
                                      if (at.node != 4) versions["acs"] = "off";
                                      if (at.node == 5) versions.erase("cmdline");
                                      return versions;
                                  }))),
              "");
}

TEST(Drift, AnArgumentOrAVariableThatIsLackingOrExtraIsOne) {
    const Judgement judgement = judged(with(Stage{}.records(), [](At at) {
        Versions versions{{"cmdline", at.node == 1   ? "ro"
                                      : at.node == 2 ? "ro iommu=pt nosmt"
                                                     : "iommu=pt ro"}};
        if (at.node != 3) versions["env:NCCL_IB_TC"] = "106";
        if (at.node == 4) versions["env:NCCL_P2P_DISABLE"] = "1";
        return versions;
    }));
    EXPECT_THAT(drift_in(judgement),
                ElementsAre("n1 kernel argument iommu is unset, but 'pt' on 19 of 20 nodes",
                            "n2 kernel argument nosmt is set with no value, but unset on 19 of 20 nodes",
                            "n3 NCCL_IB_TC is unset, but '106' on 19 of 20 nodes",
                            "n4 NCCL_P2P_DISABLE is '1', but unset on 19 of 20 nodes"));
}

TEST(Drift, ABenchmarkThatRecordsNoVariablesDoesNotUnsetThem) {
    Records host = with(Stage{}.records(), [](At) { return Versions{{"kernel", "6.8"}}; });
    host[3].time += std::chrono::hours{1};
    const auto variables = [](At) { return Versions{{"kernel", "6.8"}, {"env:NCCL_IB_TC", "106"}}; };
    EXPECT_EQ(outline(judged(joined(with(Stage{}.records(), variables), "cpu", host))), "");
}

TEST(Drift, ADevicesSettingIsHeldAgainstTheSameSlotAndNamesIt) {
    for (const std::string key : {"vbios", "firmware"}) {
        const Judgement judgement = judged(with(Stage{.devices = 4}.records(), [&](At at) {
            return Versions{{key, at.device == 0 ? "1" : at.node == 7 && at.device == 2 ? "1" : "2"}};
        }));
        EXPECT_THAT(drift_in(judgement),
                    ElementsAre("n7 gpu2 " + key + " is '1', but '2' on 19 of 20 nodes"));
        EXPECT_THAT(judgement.nodes[7].problems.at(0).devices, ElementsAre("gpu2"));
    }
}

TEST(Drift, APowerLimitIsASetting) {
    Records limits = Stage{.devices = 2}.records();
    for (Record& one : limits) {
        const double watts = one.node == "n7" && one.device == "gpu1" ? 450 : 700;
        std::tie(one.metric, one.unit, one.better) = std::tuple("power_limit", "W", Better::unknown);
        one.values = {watts};
    }
    EXPECT_THAT(drift_in(judged(joined(Stage{.devices = 2}.records(), "gemm", limits))),
                ElementsAre("n7 gpu1 power limit is '450 W', but '700 W' on 19 of 20 nodes"));
}

TEST(Drift, ABenchmarkThatHasNotRunSinceAnUpgradeHasNoSay) {
    const Records nightly = drivers({.nights = 3}, [](At at) { return at.night > 0; });
    const Records weekly = without(nightly, [](At at) { return at.node == 7 && at.night > 0; });
    EXPECT_EQ(outline(judged(joined(nightly, "weekly", weekly))), "");
}

TEST(Drift, BenchmarksThatBringTheirOwnLibraryVoteApart) {
    Records own = with(Stage{}.records(), [](At at) {
        return Versions{{"cuda", at.node == 9 ? "11" : "12.1"}};
    });
    own[3].time += std::chrono::hours{1};
    own[4].time -= std::chrono::hours{1};
    const Records usual = with(Stage{}.records(), [](At) { return Versions{{"cuda", "12.4"}}; });
    EXPECT_THAT(drift_in(judged(joined(usual, "train", own))),
                ElementsAre("n9 cuda in train is '11', but '12.1' on 19 of 20 nodes"));
}

TEST(Drift, StaleResultsHaveNoVote) {
    const Records records = without(drivers({.nights = 41}, [](At at) { return at.night == 40; }),
                                    [](At at) { return at.night != (at.node < 5 ? 40 : 0); });
    const validator::FleetIndex fleet(to_snapshots(records), {},
                                      {.now = night(40), .max_age = std::chrono::days{30}});
    const validator::Drift drift = validator::find_drift(fleet, {});
    EXPECT_THAT(drift.by_node, ::testing::Each(IsEmpty()));
    EXPECT_THAT(drift.rollouts, IsEmpty());
}

TEST(Rollout, IsOneFindingForAllThatItChangesAndBlamesNobody) {
    const Judgement judgement =
        judged(with(Stage{.nodes = 100, .devices = 2, .nights = 2}.records(), [](At at) {
            const bool is_reached = at.night == 1 && at.node < 30;
            return Versions{{"kernel", is_reached ? "5.15" : "6.8"}, {"vbios", is_reached ? "2" : "1"}};
        }));
    ASSERT_EQ(outline(judgement), "rollout");
    using Change = FleetFinding::VersionChange;
    EXPECT_THAT(judgement.findings[0].versions,
                ElementsAre(Change{"kernel", "6.8", "5.15"}, Change{"vbios", "1", "2"}));
    EXPECT_EQ(judgement.findings[0].nodes.size(), 30);
    EXPECT_EQ(judgement.overall(), Verdict::healthy);
}

TEST(Rollout, HidesNoThirdValue) {
    EXPECT_EQ(outline(judged(
                  with(Stage{}.records(),
                       [](At at) {
                           return Versions{{"driver", at.node == 19 ? "470" : at.node < 10 ? "550" : "570"}};
                       }))),
              "suspect n19; rollout");
}

TEST(Rollout, ItsFirstAndLastBatchesAreExcusedForAWeek) {
    for (const bool are_first : {true, false}) {
        const auto is_new = [&](At at) { return at.night > 0 && (at.node < 4) == are_first; };
        EXPECT_EQ(outline(judged(drivers({.nodes = 100, .nights = 8}, is_new))), "rollout");
        EXPECT_EQ(outline(judged(drivers({.nodes = 100, .nights = 10}, is_new))), "suspect n[0-3]");
    }
}

TEST(Rollout, OneNodeOrASlipOnAFewIsNone) {
    const Stage stage{.nodes = 100, .nights = 2};
    EXPECT_EQ(outline(judged(drivers(stage, [](At at) { return at.night == 1 && at.node == 7; }))),
              "suspect n7");
    EXPECT_EQ(outline(judged(drivers(stage, [](At at) { return at.night == 1 && at.node != 7; }))),
              "suspect n7");
    EXPECT_EQ(
        outline(judged(with(
            stage.records(),
            [](At at) {
                return Versions{{"governor", at.night == 1 && at.node < 4 ? "powersave" : "performance"}};
            }))),
        "suspect n[0-3]");
}

TEST(Rollout, AWaivedCanaryDoesNotMakeOneOfAnotherNodesSlip) {
    validator::EvidenceRules rules;
    rules.roster.waivers = {{.node = "n0", .benchmark = "node-settings/driver"}};
    const validator::FleetIndex fleet(to_snapshots(drivers({.nodes = 16}, [](At at) { return at.node < 2; })),
                                      {}, rules);
    const validator::Drift drift = validator::find_drift(fleet, {});
    EXPECT_THAT(drift.rollouts, IsEmpty());
    EXPECT_EQ(drift.by_node[1].size(), 1);
}

TEST(Rollout, ANightThatHasMeasuredOnlyAPartBlamesNobody) {
    const Records upgraded = drivers({.nodes = 100, .nights = 2}, [](At at) { return at.night == 1; });
    for (const int so_far : {2, 10, 50, 99}) {
        EXPECT_EQ(
            outline(judged(without(upgraded, [&](At at) { return at.night == 1 && at.node >= so_far; }))),
            "rollout")
            << so_far;
    }
}

/// The problems of n7, whose gpu1 is 20% slow in `benchmark`, and whose `device` has another `key`.
std::vector<Problem> problems_with(const std::string& key, int device,
                                   const std::string& benchmark = "gemm") {
    const Records slow =
        Stage{.devices = 2}.records([](At at) { return at.node == 7 && at.device == 1 ? 0.8 : 1; });
    const Judgement judgement = judged(joined(
        {}, benchmark, with(slow, [&](At at) {
            return Versions{{key, at.node == 7 && (device < 0 || at.device == device) ? "odd" : "usual"}};
        })));
    EXPECT_EQ(outline(judgement), "defective n7");
    EXPECT_TRUE(judgement.nodes[7].findings.at(0).is_of_speed());
    return judgement.nodes[7].problems;
}

TEST(DriftBesideASlowResult, IsItsLikelyCause) {
    for (const auto& [key, device] : {std::pair{"ecc", 1}, {"governor", -1}}) {
        const std::vector<Problem> problems = problems_with(key, device);
        ASSERT_EQ(problems.size(), 1);
        EXPECT_THAT(problems[0].cause,
                    AllOf(HasSubstr("likely cause"), HasSubstr(std::string("its ") + key + " is 'odd'")));
        EXPECT_EQ(problems[0].action, Action::fix_setting);
    }
}

TEST(DriftBesideASlowResult, IsNoCauseOfWhatItCannotSlow) {
    for (const std::vector<Problem>& problems :
         {problems_with("ecc", 0), problems_with("env:NCCL_ALGO", -1), problems_with("persistence", 1),
          problems_with("nvidia-driver", -1, "storage-io")}) {
        ASSERT_EQ(problems.size(), 2);
        EXPECT_THAT(problems[0].cause, Not(HasSubstr("odd")));
    }
}

TEST(DriftBesideAFailure, LeavesItsCure) {
    Records records = drivers({}, [](At at) { return at.node == 7; });
    records[7].outcome = Outcome::failed;
    records[7].values.clear();
    const Judgement judgement = judged(records);
    ASSERT_EQ(judgement.nodes[7].problems.size(), 2);
    EXPECT_EQ(judgement.nodes[7].problems[0].action, Action::run_diagnostics);
}

TEST(Consensus, LetsANodeJudgeItselfAndAllowsBothSidesOfARollout) {
    const auto usual = [](At at) {
        return Versions{{"driver", at.node < 8 ? "570" : "550"},
                        {"serial", std::to_string(at.node)},
                        {"cmdline", "iommu=pt"}};
    };
    const std::vector<Consensus> agreed = validator::find_consensus(
        validator::FleetIndex(to_snapshots(with(Stage{}.records(), usual)), {}), {});
    const auto settings_off = [&](const Versions& own) {
        const validator::FleetIndex alone(
            to_snapshots(with(Stage{.nodes = 1}.records(), [&](At) { return own; })), {});
        std::vector<std::string> names;
        for (const Finding& finding : validator::drift_from(agreed, alone)) names.push_back(finding.metric);
        return names;
    };
    EXPECT_THAT(settings_off({{"driver", "570"}, {"serial", "99"}, {"governor", "new to the policy"}}),
                IsEmpty());
    EXPECT_THAT(settings_off({{"driver", "470"}, {"cmdline", "nosmt"}, {"env:NCCL_ALGO", "Tree"}}),
                ElementsAre("cmdline:iommu", "cmdline:nosmt", "driver"));
}

}  // namespace
}  // namespace fleetvet::testing
