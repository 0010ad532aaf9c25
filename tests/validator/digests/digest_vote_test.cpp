#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/validator/staged_fleet.hpp"

namespace fleetvet::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;

using Edit = std::function<void(At, Record&)>;

/// Each device replays some work once a night, with the night's seed, and gives the digest "right".
std::vector<Record> replays(int nodes, int devices, int nights, const Edit& edit) {
    std::vector<Record> records;
    for (int number = 0; number < nodes * devices * nights; ++number) {
        const At at{number / devices % nodes, number % devices, number / devices / nodes};
        Record& record = records.emplace_back(Record{.node = fmt::format("n{}", at.node),
                                                     .time = night(at.night),
                                                     .benchmark = "replay",
                                                     .metric = "loss",
                                                     .device = fmt::format("gpu{}", at.device),
                                                     .unit = "count",
                                                     .better = Better::lower,
                                                     .values = {0},
                                                     .digest = "right",
                                                     .digest_of = fmt::format("seed={}", at.night)});
        edit(at, record);
    }
    return records;
}

/// All of the node's results once more, an hour later.
void rerun(std::vector<Record>& records, const std::string& node, const std::function<void(Record&)>& edit) {
    for (Record record : std::vector(records)) {
        if (record.node != node) continue;
        record.time += 1h;
        edit(record);
        records.push_back(std::move(record));
    }
}

/// Only what the vote decides.
std::string votes(const std::vector<Record>& records) {
    Judgement judgement = judged(records);
    std::erase_if(judgement.findings,
                  [](const FleetFinding& one) { return one.kind != FleetFinding::Kind::no_majority; });
    return outline(judgement);
}

Edit wrong_on(int node, int device = 0) {
    return [=](At at, Record& record) {
        if (at.node == node && at.device == device) record.digest = fmt::format("wrong{}", at.night);
    };
}

TEST(DigestVote, FlagsADeviceThatIsOutvotedAndConfirmsItByARerun) {
    std::vector<Record> records = replays(8, 4, 1, wrong_on(3, 2));
    EXPECT_EQ(votes(records), "suspect n3");
    EXPECT_EQ(judged(records).nodes[3].findings.at(0).message,
              "gpu2 replay loss gave other bits than 31 of the 32 devices that did the same work");
    rerun(records, "n3", [](Record&) {});
    EXPECT_EQ(votes(records), "defective n3");
    const NodeVerdict node = judged(records).nodes[3];
    EXPECT_EQ(node.findings.at(0).fault, FaultKind::corruption);
    EXPECT_EQ(node.findings.at(0).device, "gpu2");
    EXPECT_EQ(node.problems.at(0).action, Action::replace_part);
}

TEST(DigestVote, ConfirmsAcrossSeedsAndWithTooFewOthersInTheFirstRun) {
    EXPECT_EQ(votes(replays(8, 1, 2, wrong_on(3))), "defective n3");
    std::vector<Record> records = replays(8, 1, 1, wrong_on(3));
    records.push_back(records[3]);
    records.back().time -= 48h;
    EXPECT_EQ(votes(records), "defective n3");
}

TEST(DigestVote, KeepsADoubtAfterACleanRerunButOnlyForThatNight) {
    std::vector<Record> records = replays(8, 1, 1, wrong_on(3));
    rerun(records, "n3", [](Record& record) { record.digest = "right"; });
    EXPECT_EQ(votes(records), "suspect n3");
    EXPECT_EQ(votes(replays(
                  8, 1, 2,
                  [](At at, Record& record) { record.digest += at.node == 3 && at.night == 0 ? "?" : ""; })),
              "");
}

TEST(DigestVote, NoCleanRunMakesUpForTwoWrongOnesButANewPartDoes) {
    const auto twice = [](At at, Record& record) {
        record.device_id = record.node;
        if (at.node == 3 && (at.night == 0 || at.night == 2)) record.digest = "wrong";
    };
    EXPECT_EQ(votes(replays(8, 1, 5, twice)), "defective n3");
    EXPECT_EQ(votes(replays(8, 1, 5,
                            [&](At at, Record& record) {
                                twice(at, record);
                                if (at.node == 3 && at.night > 2) record.device_id = "spare";
                            })),
              "");
}

TEST(DigestVote, WrongRunsFollowThePart) {
    // The parts of n3 and n5 change places before the night `swapped`.
    const auto wrong_twice = [](int swapped) {
        return [=](At at, Record& record) {
            const bool has_moved = at.night >= swapped && (at.node == 3 || at.node == 5);
            record.device_id = fmt::format("GPU-{}", has_moved ? 8 - at.node : at.node);
            if (record.device_id == "GPU-3" && at.night < 2) record.digest = "wrong";
        };
    };
    EXPECT_EQ(votes(replays(8, 1, 2, wrong_twice(1))), "defective n5");
    EXPECT_EQ(votes(replays(8, 1, 3, wrong_twice(2))), "defective n5");
    EXPECT_EQ(votes(replays(8, 1, 3,
                            [](At at, Record& record) {
                                record.device_id = at.node == 3 && at.night == 2 ? "spare" : "unknown";
                                if (at.night < 2) wrong_on(3)(at, record);
                            })),
              "");
}

TEST(DigestVote, ADeviceDoesNotEscapeByGivingNoDigest) {
    const std::vector<Record> records = replays(8, 1, 3, [](At at, Record& record) {
        wrong_on(3)(at, record);
        if (at.node == 3 && at.night == 2) record.digest.clear();
    });
    EXPECT_EQ(votes(records), "defective n3");
    EXPECT_THAT(judged(records).nodes[3].findings.at(0).message, Not(HasSubstr("the right ones")));
}

TEST(DigestVote, SaysWhenNoDevicesDidTheSameWork) {
    EXPECT_EQ(votes(replays(8, 1, 1, [](At, Record& record) { record.digest_of = record.node; })),
              "no_majority");
    EXPECT_EQ(
        votes(replays(8, 1, 1, [](At at, Record& record) { record.digest_of += at.node == 3 ? "?" : ""; })),
        "");
}

TEST(DigestVote, InputsThatChangeUndeclaredCondemnNobodyWhoRanAtAnotherTime) {
    const auto with_last_nights = [](const std::function<bool(const Record&)>& runs) {
        std::vector<Record> records = replays(8, 1, 4, [](At at, Record& record) {
            record.digest_of.clear();
            record.digest = std::to_string(at.night);
        });
        std::erase_if(records, [&](const Record& one) { return one.time >= night(2) && !runs(one); });
        return records;
    };
    EXPECT_EQ(votes(with_last_nights([](const Record& one) { return one.node != "n3"; })), "");
    EXPECT_EQ(votes(with_last_nights([](const Record& one) { return one.node == "n3"; })), "suspect n3");
}

TEST(DigestVote, SiblingsThatStrayTooExcuseADeviceOfALoneNode) {
    const auto strays = [](At at, Record& record) {
        if (at.night == at.device || (at.device == 0 && at.night == 9)) record.digest = "stray";
    };
    EXPECT_EQ(votes(replays(1, 8, 12, strays)), "");
    EXPECT_EQ(votes(replays(1, 8, 12,
                            [&](At at, Record& record) {
                                strays(at, record);
                                wrong_on(0, 5)(at, record);
                            })),
              "defective n0");
}

TEST(DigestVote, SiblingsVoteOnALoneNode) {
    const std::vector<Record> records = replays(1, 4, 2, wrong_on(0, 1));
    EXPECT_EQ(votes(records), "defective n0");
    EXPECT_EQ(judged(records).nodes[0].findings.at(0).against, Against::siblings);
    EXPECT_EQ(votes(replays(1, 3, 2, wrong_on(0, 1))), "no_majority");
}

TEST(DigestVote, BlamesNobodyWithoutAClearMajority) {
    EXPECT_EQ(votes(replays(8, 1, 3,
                            [](At at, Record& record) {
                                record.digest = at.node < 5 ? "a" : at.node < 7 ? "b" : "c";
                            })),
              "no_majority");
    EXPECT_EQ(
        votes(replays(8, 4, 3, [](At at, Record& record) { record.digest = std::to_string(at.device); })),
        "no_majority");
}

TEST(DigestVote, OtherWorkNeverMeets) {
    for (const Edit& other : std::vector<Edit>{[](At, Record& record) { record.digest_of = "other"; },
                                               [](At, Record& record) { record.digest_of = ""; },
                                               [](At, Record& record) { record.cohort = "other"; },
                                               [](At, Record& record) { record.versions["cudnn"] = "9"; }}) {
        const Judgement judgement = judged(replays(9, 1, 2, [&](At at, Record& record) {
            if (at.node != 3) return;
            record.digest = "other";
            other(at, record);
        }));
        EXPECT_EQ(std::ranges::count(judgement.nodes[3].findings, Symptom::digest, &Finding::symptom), 0);
    }
}

TEST(DigestVote, AChangeOfInputsThatIsNotDeclaredBlamesOnlyWhoDiffersAfterIt) {
    EXPECT_EQ(votes(replays(8, 1, 6,
                            [](At at, Record& record) {
                                record.digest_of.clear();
                                record.digest =
                                    at.node == 3 && at.night == 5 ? "wrong" : std::to_string(at.night);
                            })),
              "suspect n3");
}

TEST(DigestVote, NeverConfirmsBitsThatAWholeNodeOrSeveralNodesShare) {
    const auto other_on = [](int nodes) {
        return [=](At at, Record& record) { record.digest = at.node < nodes ? "other" : "right"; };
    };
    EXPECT_EQ(votes(replays(8, 4, 4, other_on(1))), "suspect n0");
    EXPECT_EQ(votes(replays(20, 1, 4, other_on(3))), "suspect n[0-2]");
    EXPECT_EQ(votes(replays(20, 1, 4, other_on(2))), "defective n[0-1]");
}

TEST(DigestVote, NeverConfirmsWhatBothOfTwoNodesGiveOrANodeWhoseDevicesAllDiffer) {
    const auto first_rank = [](At at, Record& record) { record.digest = at.device == 0 ? "other" : "right"; };
    EXPECT_EQ(votes(replays(2, 8, 4, first_rank)), "suspect n[0-1]");
    const auto at_random = [](At at, Record& record) {
        if (at.node == 3) record.digest = fmt::format("{}-{}", at.night, at.device);
    };
    EXPECT_EQ(votes(replays(8, 4, 4, at_random)), "suspect n3");
}

TEST(DigestVote, NeverConfirmsBitsThatHalfOfANodeShares) {
    EXPECT_EQ(votes(replays(8, 8, 3,
                            [](At at, Record& record) {
                                record.digest = at.node == 0 && at.device < 4 ? "other" : "right";
                            })),
              "suspect n0");
}

TEST(DigestVote, TwoMetricsOfOneImportedRunAreNoRerun) {
    std::vector<Record> records = replays(8, 1, 1, wrong_on(3));
    for (Record record : std::vector(records)) {
        record.metric = "logits";
        record.time += 1min;
        records.push_back(std::move(record));
    }
    EXPECT_THAT(votes(records), Not(HasSubstr("defective")));
}

TEST(DigestVote, WorkThatStraysByChanceDrainsNobodyAndStillShowsAConstantFault) {
    for (const double rate : {0.003, 0.02, 0.1}) {
        std::mt19937 random(1);
        const auto strays = [&](At, Record& record) {
            if (std::bernoulli_distribution(rate)(random)) record.digest = std::to_string(random());
        };
        EXPECT_THAT(votes(replays(40, 4, 12, strays)), Not(HasSubstr("defective"))) << rate;
        EXPECT_THAT(votes(replays(40, 4, 12,
                                  [&](At at, Record& record) {
                                      strays(at, record);
                                      wrong_on(7)(at, record);
                                  })),
                    HasSubstr("defective n7"))
            << rate;
    }
}

}  // namespace
}  // namespace fleetvet::testing
