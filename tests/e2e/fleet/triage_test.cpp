// `triage` on five nodes, each with two imaginary busy GPUs and a port.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "platform/files.hpp"
#include "tests/e2e/site.hpp"
#include "tests/microbench/network/fake_cards.hpp"
#include "tests/synthetic/job.hpp"

namespace fleetvet {
namespace {

using ::testing::HasSubstr;

class TriageCommand : public ::testing::Test {
protected:
    TriageCommand() {
        testing::Environment& environment = site.fleetvet.environment;
        environment["XDG_STATE_HOME"] = files.path("state");
        environment["LD_LIBRARY_PATH"] = testing::build_folder() / "tests/gpu_standin/lib";
        environment["PATH"] = (testing::build_folder() / "bin:").string() + environment["PATH"];
        for (std::size_t number = 0; number < nodes.size(); ++number) {
            const testing::FakeCards& node = nodes.at(number);
            node.add_card("mlx5_0", "pci0000:40/0000:40:00.0");
            node.add_gpu("0000:10:00.0");
            node.add_gpu("0000:18:00.0");
            node.files.write("proc/uptime", "1000.00 1.00\n");
            node.files.write("proc/sys/kernel/random/boot_id", "first\n");
            node.files.write("dev/kmsg", "6,1,0,-;Linux version 6.8\n");
            set_gpus(number, "busy=1");
            site.stage_connection(
                fmt::format("n{}", number),
                fmt::format("export FLEETVET_ROOT={} GPU_STANDIN=seed={}", node.root().string(), number + 1));
        }
    }

    void set_gpus(std::size_t node, const std::string& settings) const {
        nodes.at(node).files.write("standin.conf", "gpus=2\n" + settings + '\n');
    }

    nlohmann::json triage(int status, std::vector<std::string> more = {}) const {
        more.insert(more.begin(), {"triage", "--json", "--via", "ssh", "--nodes", "n[0-4]", "--for", "20ms"});
        const testing::Finished finished = site(std::move(more));
        EXPECT_EQ(finished.status, status) << finished.out << finished.err;
        return nlohmann::json::parse(finished.out);
    }

    /// Types it into a shell, with the site's environment.
    [[nodiscard]] testing::Finished paste(const nlohmann::json& suspect) const {
        return testing::Running({"sh", "-c", suspect.at("confirm").get<std::string>() + " --json"},
                                site.fleetvet.environment)
            .wait();
    }

    [[nodiscard]] std::map<std::string, std::string> state_files() const {
        std::map<std::string, std::string> found;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(files.path("state")))
            found[entry.path()] = entry.is_regular_file() ? platform::read_file(entry.path(), 1 << 26) : "";
        return found;
    }

    std::array<testing::FakeCards, 5> nodes;
    testing::Site site;
    const testing::Scratch& files = site.fleetvet.files;
};

TEST_F(TriageCommand, ItNamesWhatIsAmissNowAndLeavesNoTrace) {
    EXPECT_EQ(triage(0).at("read").size(), 5);
    EXPECT_FALSE(std::filesystem::exists(files.path("state")));
    site.fleetvet.environment["FLEETVET_ROOT"] = nodes[3].root();
    ASSERT_EQ(site({"watch", "--node", "n3"}).status, 0);
    const auto before = state_files();

    set_gpus(1, "busy=1\ngpu1.sm_clock=500");
    nodes[2].set("mlx5_0", "ports/1/rate", "100 Gb/sec (4X EDR)");
    nodes[3].files.write("dev/kmsg",
                         "6,1,0,-;Linux\n4,2,900000000,-;NVRM: Xid (PCI:0000:18:00): 48, pid=7, DBE\n");
    const nlohmann::json suspects = triage(1).at("suspects");
    ASSERT_EQ(suspects.size(), 3) << suspects;
    EXPECT_EQ(suspects[0].at("node"), "n2");
    EXPECT_EQ(suspects[0].at("slowdown"), 3);
    EXPECT_THAT(suspects[0].at("confirm"), HasSubstr("fleetvet scan --nodes 'n[0,2,4]'"));
    EXPECT_THAT(suspects[1].at("message"), HasSubstr("gpu1 runs at 500 MHz"));
    EXPECT_EQ(suspects[1].at("slowdown"), 1);
    EXPECT_THAT(suspects[2].at("message"), HasSubstr("Xid 48"));
    EXPECT_EQ(state_files(), before);
    EXPECT_EQ(site.runs_on("n1"), "");
}

TEST_F(TriageCommand, ANodeThatCannotBeReadIsNamedAndNotCleared) {
    site.stage_connection("n4", "echo 'No route to host' >&2; exit 255");
    const nlohmann::json report = triage(3);
    EXPECT_EQ(report.at("unread"), nlohmann::json::array({"n4"}));
    EXPECT_THAT(report.at("doubts").dump(), HasSubstr("No route to host"));
}

TEST_F(TriageCommand, ItsCommandConfirmsTheSlowRankAndTheNextTriageHasThatFinding) {
    const std::string table = files.write(
        "it's.csv",
        testing::to_table(
            testing::SyntheticJob{.ranks = 10, .ranks_per_node = 2, .slow = {{5, 1.3}}}.timings()));
    const std::string db = files.path("a $store.db");
    const nlohmann::json suspect = triage(1, {"--timings", table, "--db", db}).at("suspects").at(0);
    EXPECT_EQ(suspect.at("rank"), 5);
    EXPECT_EQ(suspect.at("node"), "n2");
    EXPECT_FALSE(std::filesystem::exists(db));

    for (std::size_t node = 0; node < nodes.size(); ++node) set_gpus(node, "busy=0");
    site.configure("scan: {nightly: none}\n");
    site.stage("n2", "value=500");
    const testing::Finished confirmed = paste(suspect);
    ASSERT_EQ(confirmed.status, 1) << confirmed.out << confirmed.err;
    EXPECT_EQ(testing::verdicts_in(nlohmann::json::parse(confirmed.out)),
              "n0 healthy, n1 healthy, n2 defective, n3 healthy, n4 healthy")
        << confirmed.out;

    const std::string stored = platform::read_file(db, 1 << 26);
    const nlohmann::json again = triage(1, {"--db", db}).at("suspects").at(0);
    EXPECT_THAT(again.at("message"), HasSubstr("n2 (stored, defective"));
    EXPECT_NEAR(again.at("slowdown").get<double>(), 1, 1e-6);
    EXPECT_EQ(platform::read_file(db, 1 << 26), stored);

    JobTimings timings =
        testing::SyntheticJob{.ranks = 10, .ranks_per_node = 2, .slow = {{5, 1.3}}}.timings();
    for (JobTimings::Rank& rank : timings.ranks) rank.node += ".example.org";
    const nlohmann::json joined =
        site.json({"triage", "--db", db, "--timings", files.write("full.csv", testing::to_table(timings))})
            .at("suspects")
            .at(0);
    EXPECT_EQ(joined.at("node"), "n2");
    EXPECT_THAT(joined.at("evidence").dump(), HasSubstr("stored, defective"));
}

TEST_F(TriageCommand, ItReadsTheStoreWhileANightRunsAndLeavesThatNightsGpusAlone) {
    for (std::size_t node = 0; node < nodes.size(); ++node) set_gpus(node, "busy=0");
    site.stage("n2", "value=500");
    ASSERT_EQ(site({"nightly", "--via", "ssh", "--nodes", "n[0-4]", "--scan", "none"}).status, 1);
    site.stage("n0", R"(touch "$SITE/began"; until [ -e "$SITE/go" ]; do sleep 0.05; done)");
    testing::Running night = site.start({"nightly", "--via", "ssh", "--nodes", "n0", "--scan", "none"});
    site.wait_for_file("began");
    const nlohmann::json report = triage(1);
    files.write("go", "");
    EXPECT_EQ(report.at("suspects").at(0).at("node"), "n2");
    EXPECT_EQ(report.at("unread"), nlohmann::json::array({"n0"})) << report;
    EXPECT_NE(night.wait().status, 2);
}

TEST_F(TriageCommand, TheAnswerIsInWordsAndBadUsageSaysWhatToGive) {
    const std::string table =
        files.write("t.csv", testing::to_table(testing::SyntheticJob{.stages = 2}.timings()));
    const testing::Finished uneven = site({"triage", "--timings", table});
    EXPECT_EQ(uneven.status, 0);
    EXPECT_THAT(uneven.out, ::testing::StartsWith("No node stands out; the work is uneven."));
    const testing::Finished bare = site({"triage"});
    EXPECT_EQ(bare.status, 2);
    EXPECT_THAT(bare.err, HasSubstr("--job ID, --nodes SET or --timings FILE"));
}

}  // namespace
}  // namespace fleetvet
