// A site's own workload, replayed for its digests.

#include <set>

#include "core/base/text.hpp"
#include "tests/e2e/holding_site.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::SizeIs;

/// Each node has four GPUs. Its file `bad.NODE` is shell code that may set the `digest` of its gpu2, and that
/// `part`.
class Replay : public HoldingSite {
protected:
    Replay() {
        const std::string script = files.write("replay.sh", R"sh(echo "$FLEETVET_SEED" >> "$SITE/seeds"
echo replay >> "$SITE/runs.$FLEETVET_NODE"
for gpu in 0 1 2 3; do
    digest=of-$FLEETVET_SEED part=GPU-$FLEETVET_NODE-$gpu
    [ $gpu != 2 ] || [ ! -e "$SITE/bad.$FLEETVET_NODE" ] || . "$SITE/bad.$FLEETVET_NODE"
    echo "{\"metric\":\"loss\",\"device\":\"gpu$gpu\",\"device_id\":\"$part\",\"digest\":\"$digest\",\"digest_of\":{\"seed\":$FLEETVET_SEED}}"
done
)sh");
        files.write("whole.yaml",
                    "settle: 0s\nbenchmarks:\n  - {name: replay, command: [sh, " + script + "]}\n");
    }
};

TEST_F(Replay, ANightHoldsTheNodeUntilItsPartIsReplaced) {
    files.write("bad.n3", "digest=wrong\n");
    const nlohmann::json report = site.json(nightly());
    EXPECT_EQ(verdicts_in(report),
              "n1 healthy, n2 healthy, n3 defective, n4 healthy, n5 healthy, n6 healthy");
    const nlohmann::json& findings = report["nodes"][2]["findings"];
    ASSERT_THAT(findings, SizeIs(1)) << findings;
    EXPECT_EQ(findings[0]["fault"], "corruption");
    EXPECT_EQ(findings[0]["device"], "gpu2");
    EXPECT_EQ(findings[0]["confirmed"], true);
    EXPECT_EQ(site.runs_on("n3"), "replay replay");
    EXPECT_EQ(site.runs_on("n4"), "replay");
    EXPECT_TRUE(is_held("n3"));
    EXPECT_THAT(site({"history", "GPU-n3-2"}).out, HasSubstr("Marked"));

    files.write("bad.n3", "");
    EXPECT_EQ(site(nightly()).status, 1);
    EXPECT_TRUE(is_held("n3"));
    files.write("bad.n3", "part=GPU-spare\n");
    EXPECT_EQ(site(nightly()).status, 0);
    EXPECT_FALSE(is_held("n3"));

    const std::vector<std::string> seeds = split(*platform::read_attribute(files.path("seeds")), '\n');
    EXPECT_THAT(std::set(seeds.begin(), seeds.begin() + 7), SizeIs(1));
    EXPECT_THAT(std::set(seeds.begin(), seeds.end()), SizeIs(3));
}

TEST_F(Replay, OneWrongResultHoldsNobodyAndAWordEndsAMark) {
    files.write("bad.n3", "digest=wrong; rm \"$SITE/bad.n3\"\n");
    files.write("bad.n5", "digest=other\n");
    EXPECT_EQ(verdicts_in(site.json(nightly())),
              "n1 healthy, n2 healthy, n3 suspect, n4 healthy, n5 defective, n6 healthy");
    EXPECT_FALSE(is_held("n3"));
    files.write("bad.n5", "");
    EXPECT_EQ(site({"node", "clear", "n5", "--reason", "a bad input file"}).status, 0);
    EXPECT_EQ(site.json(nightly())["nodes"][4]["verdict"], "healthy");
    EXPECT_FALSE(is_held("n5"));
}

TEST_F(Replay, ARetestOfOneNodeMeetsTheFleetsDigests) {
    ASSERT_EQ(site(nightly()).status, 0);
    files.write("bad.n3", "digest=wrong; rm \"$SITE/bad.n3\"\n");
    site(nightly("n3"));
    const std::vector<std::string> seeds = split(*platform::read_attribute(files.path("seeds")), '\n');
    EXPECT_THAT(std::set(seeds.begin(), seeds.end()), SizeIs(1));
    EXPECT_THAT(verdicts_in(site.json({"judge"})), HasSubstr("n2 healthy, n3 suspect"));
}

TEST_F(Replay, ACheckVotesAmongSiblingsAndRemembers) {
    ASSERT_EQ(site(nightly()).status, 0);
    EXPECT_EQ(check("n2").status, 0);
    files.write("bad.n2", "digest=wrong\n");
    const Finished failed = check("n2");
    EXPECT_EQ(failed.status, 1);
    EXPECT_THAT(failed.out, HasSubstr("gave other bits than 3 of the 4 devices"));
    files.write("bad.n2", "");
    EXPECT_EQ(check("n2").status, 1);
}

TEST_F(Replay, DigestsSurviveAnExportAndAnImport) {
    files.write("bad.n3", "digest=wrong; rm \"$SITE/bad.n3\"\n");
    site(nightly());
    const std::string records = files.write("records.jsonl", site({"export", "--format", "records"}).out);
    const std::string other = files.path("other.db");
    ASSERT_EQ(site({"import", records, "--db", other}).status, 0);
    site({"learn", "--db", other});
    EXPECT_THAT(verdicts_in(site.json({"judge", "--db", other})), HasSubstr("n2 healthy, n3 suspect"));
}

}  // namespace
}  // namespace fleetvet::testing
