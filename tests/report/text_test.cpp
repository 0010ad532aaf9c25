// The words of a verdict. All verdicts here are made up.

#include <gmock/gmock.h>

#include "report/text/criteria_text.hpp"
#include "report/text/quarantine_text.hpp"
#include "report/text/verdict_text.hpp"

namespace fleetvet::report {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(VerdictText, ConfirmedFollowsWhatWasSeenAndNeverTheAdvice) {
    const Judgement judgement{
        .findings = {{.kind = FleetFinding::Kind::uplink,
                      .message = "the uplinks are slow (1.5 against 3; ok). Look for one",
                      .part = "r2",
                      .severity = Verdict::defective,
                      .confirmed = true}}};
    EXPECT_THAT(
        format_judgement(judgement, {}),
        StartsWith("defective  r2\n  the uplinks are slow (1.5 against 3; ok), confirmed. Look for one\n"));
    EXPECT_EQ(as_confirmed("it is slow; its loopback is fine", true),
              "it is slow, confirmed; its loopback is fine");
    EXPECT_EQ(as_confirmed("it is slow", false), "it is slow");
    EXPECT_THAT(format_spared({}, judgement), StartsWith("no hold for r2: only nodes are held"));
}

TEST(VerdictText, NodesThatShareACauseAreEachUnderTheirOwnVerdict) {
    Judgement judgement{
        .findings = {
            {.kind = FleetFinding::Kind::rack, .nodes = {"n1", "n2", "n3"}, .message = "rack r1 is slow"}}};
    for (const char* name : {"n1", "n2", "n3"}) judgement.nodes.push_back({name, "", Verdict::suspect});
    judgement.nodes[1].verdict = Verdict::defective;
    for (NodeVerdict& node : judgement.nodes) node.explained = true;
    EXPECT_THAT(format_judgement(judgement, {}),
                StartsWith("defective  n2\nsuspect  n[1,3]\n  rack r1 is slow\n"));
}

TEST(VerdictText, AFaultOfNoOnePartIsHeadedByWhereItIs) {
    EXPECT_EQ(place_of({.kind = FleetFinding::Kind::change, .cohort = "h100"}), "the cohort 'h100'");
    EXPECT_EQ(place_of({.kind = FleetFinding::Kind::network}), "the network");
}

TEST(CriteriaText, ExplainsItsColumns) {
    for (const std::string& text : {format_quality({}), format_criteria({})}) {
        for (const char* term : {"\nTolerance: ", "\nRepeatability: ", "\nMargin ratio: "})
            EXPECT_THAT(text, HasSubstr(term));
    }
}

}  // namespace
}  // namespace fleetvet::report
