// import, learn, judge, criteria and export, through the command line.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "tests/support/program.hpp"
#include "tests/synthetic/fleet.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Texts = std::vector<std::string>;

/// The import options of the public data sets, and of the fixtures that have their shape.
constexpr const char* by_gpu = "--map node=uuid --map value=perf --map time=ts";
constexpr const char* by_host = "--map node=cabinet+node --map device=device --map value=perf";

class Judging : public ::testing::Test {
protected:
    /// Imports durations, and learns.
    void prepare(const std::string& path, const std::string& options = "") const {
        Texts arguments = split("import --set benchmark=b --set better=lower " + options, ' ');
        std::erase(arguments, "");
        arguments.push_back(path);
        const Finished import = fleetvet(arguments);
        ASSERT_EQ(import.status, 0) << import.err;
        ASSERT_EQ(fleetvet({"learn"}).status, 0);
    }

    /// Twenty nodes that take about 100 on `day` of March, where n7 takes `of_n7` and is called `name`.
    [[nodiscard]] std::string night(int day, double of_n7, const std::string& name = "n7") const {
        std::string text = "node,time,value\n";
        for (int node = 0; node < 20; ++node) {
            text += fmt::format("{},2026-03-{:02},{}\n", node == 7 ? name : fmt::format("n{}", node), day,
                                node == 7 ? of_n7 : 100 + 0.11 * (node % 5 - 2));
        }
        return fleetvet.files.write(fmt::format("{}.csv", day), text);
    }

    /// A synthetic file in the shape of the public sets: 40 hosts of 4 GPUs, 3 runs each.
    [[nodiscard]] std::string gpu_runs(double spread, const std::function<double(int gpu)>& factor) const {
        Random random(1);
        std::string text = ",uuid,cabinet,node,device,ts,perf\n";
        for (int gpu = 0; gpu < 160; ++gpu) {
            const double own = 2400 * factor(gpu) * (1 + random.normal(spread));
            for (int run = 0; run < 3; ++run) {
                text += fmt::format("0,GPU-{},c1,{},{},{},{}\n", gpu, gpu / 4, gpu % 4,
                                    run == 0 && gpu % 9 == 0 ? -1 : 1591118862 + run * 86400 + gpu,
                                    own * (1 + random.normal(0.0005)));
            }
        }
        return fleetvet.files.write("runs.csv", text);
    }

    /// The nodes that are not healthy.
    [[nodiscard]] Texts flagged() const {
        const nlohmann::json verdicts = nlohmann::json::parse(fleetvet({"judge", "--json"}).out);
        Texts names;
        for (const auto& node : verdicts.at("nodes")) {
            if (node.at("verdict") != "healthy") names.push_back(node.at("node"));
        }
        return names;
    }

    Operator fleetvet;
};

TEST_F(Judging, RealLonghornSgemmGivesItsFourSlowGpus) {
    const auto path = public_data("fleet-results/sgemm-longhorn-agg.csv");
    if (!path) GTEST_SKIP() << "the public data sets are absent";
    prepare(*path, by_gpu);
    const Texts names = flagged();
    for (const char* slow : {"GPU-87570fdd", "GPU-01f6142b", "GPU-8bd5126e", "GPU-bf17fd1b"})
        EXPECT_THAT(join(names, " "), HasSubstr(slow));
    EXPECT_EQ(names.size(), 4U);
}

TEST_F(Judging, RealFronteraBertGivesItsTwoSlowNodes) {
    const auto path = public_data("fleet-results/frontera-bert-agg.csv");
    if (!path) GTEST_SKIP() << "the public data sets are absent";
    prepare(*path, by_host);
    EXPECT_EQ(flagged(), (Texts{"c198-21", "c198-62"}));
}

TEST_F(Judging, RealLonghornPageRankGivesNone) {
    const auto path = public_data("fleet-results/pagerank-longhorn-agg.csv");
    if (!path) GTEST_SKIP() << "the public data sets are absent";
    prepare(*path, by_gpu);
    EXPECT_EQ(flagged(), Texts{});
}

TEST_F(Judging, RealLonghornResNetHasNoDefectForOneBadRunAndIsCalledBlind) {
    const auto path = public_data("fleet-results/resnet-longhorn-agg.csv");
    if (!path) GTEST_SKIP() << "the public data sets are absent";
    prepare(*path, "--map node=cab-node --map device=device --map value=perf --map time=ts");
    const Finished judge = fleetvet({"judge"});
    EXPECT_THAT(judge.out, Not(HasSubstr("defective")));
    EXPECT_THAT(judge.out, HasSubstr("blind to a fault of 5%"));
}

TEST_F(Judging, CriteriaAndJudgeGiveTheSameSmallestFaults) {
    prepare(gpu_runs(0.017, [](int) { return 1; }), by_gpu);
    const auto stated = [&](const Texts& command) {
        return nlohmann::json::parse(fleetvet(command).out).at("sensitivity");
    };
    const nlohmann::json metrics = stated({"judge", "--json"});
    EXPECT_EQ(stated({"criteria", "1", "--json"}), metrics);
    // Runs differ by 0.05%, and devices by 1.7%, of which it takes 3.4 or more.
    EXPECT_LT(metrics.at(0).at("after_rerun"), 0.01);
    EXPECT_GT(metrics.at(0).at("from_the_start"), 0.05);
    EXPECT_THAT(fleetvet({"criteria", "1"}).out, HasSubstr("after a rerun"));
    EXPECT_THAT(fleetvet({"judge"}).out, HasSubstr("after a rerun"));
}

TEST_F(Judging, AWideFleetGivesItsSlowGpus) {
    prepare(gpu_runs(0.017, [](int gpu) { return gpu == 3 ? 1.21 : gpu == 90 ? 1.12 : 1; }), by_gpu);
    EXPECT_EQ(flagged(), (Texts{"GPU-3", "GPU-90"}));
}

TEST_F(Judging, HostsWhoseGpusAreAllSlowAreFound) {
    prepare(gpu_runs(0.004, [](int gpu) { return gpu / 4 == 5 || gpu / 4 == 21 ? 1.057 : 1; }), by_host);
    EXPECT_EQ(flagged(), (Texts{"c1-5", "c1-21"}));
}

TEST_F(Judging, ATightFleetsSmallOutliersAreLeftAlone) {
    prepare(gpu_runs(0.0009, [](int gpu) { return gpu == 3 ? 1.006 : 1; }), by_gpu);
    EXPECT_EQ(flagged(), Texts{});
}

TEST_F(Judging, TheOutputLeadsWithTheNodeThatNeedsAttention) {
    prepare(night(1, 125));
    const Finished judge = fleetvet({"judge"});
    EXPECT_EQ(judge.status, 1);
    EXPECT_TRUE(judge.out.starts_with("defective  n7\n")) << judge.out;
    EXPECT_THAT(judge.out, HasSubstr("25% above the fleet (125 against 100)"));
    EXPECT_THAT(judge.out, HasSubstr("20 nodes: 1 defective, 19 healthy (criteria version 1)"));
    const auto finding = nlohmann::json::parse(fleetvet({"judge", "--json"}).out)["nodes"][7]["findings"][0];
    EXPECT_EQ(finding.at("against"), "fleet");
    EXPECT_NEAR(finding.at("deviation").get<double>(), -0.25, 1e-9);
    EXPECT_NEAR(finding.at("similarity").get<double>(), 0.8, 1e-9);
}

TEST_F(Judging, TheExitStatusFollowsTheVerdicts) {
    EXPECT_EQ(fleetvet({"judge"}).status, 2);
    prepare(night(1, 103));
    EXPECT_EQ(fleetvet({"judge", "--strict"}).status, 0);
    prepare(night(2, 103));
    EXPECT_EQ(fleetvet({"judge"}).status, 0);
    EXPECT_EQ(fleetvet({"judge", "--strict"}).status, 1);
    EXPECT_EQ(fleetvet({"judge", "--at", "2026-03-09", "--max-age", "2d"}).status, 3);
}

TEST_F(Judging, ThePastIsJudgedAsItWasThen) {
    prepare(night(1, 125));
    prepare(night(2, 100));
    EXPECT_EQ(fleetvet({"judge"}).status, 0);
    EXPECT_EQ(fleetvet({"judge", "--at", "2026-03-01T12:00:00Z"}).status, 1);
}

TEST_F(Judging, AVerdictNamesThePinnedVersion) {
    prepare(night(1, 100));
    ASSERT_EQ(fleetvet({"criteria", "--pin", "1"}).status, 0);
    EXPECT_THAT(fleetvet({"learn"}).err, HasSubstr("version 1 is pinned"));
    EXPECT_THAT(fleetvet({"judge"}).out, HasSubstr("criteria version 1"));
    EXPECT_THAT(fleetvet({"judge", "--criteria", "2"}).out, HasSubstr("criteria version 2"));
    EXPECT_EQ(fleetvet({"criteria", "1", "2"}).out, "No criterion differs.\n");
    ASSERT_EQ(fleetvet({"criteria", "--unpin"}).status, 0);
    EXPECT_THAT(fleetvet({"judge"}).out, HasSubstr("criteria version 2"));
}

TEST_F(Judging, ANameCannotSteerTheTerminalNorBreakTheJson) {
    const std::string name = "n\x1b[2J\\7";
    prepare(night(1, 125, name));
    EXPECT_THAT(fleetvet({"judge", "--all"}).out, Not(HasSubstr("\x1b")));
    EXPECT_EQ(flagged(), Texts{name});
}

TEST_F(Judging, TheOutputIsTheSameOnOneCoreAsOnAll) {
    cpu_set_t all;
    ASSERT_EQ(::sched_getaffinity(0, sizeof all, &all), 0);
    if (CPU_COUNT(&all) < 2) GTEST_SKIP() << "there is only one core";
    Texts files{"import"};
    Random random(1);
    for (int run = 0; run < 3; ++run) {
        std::string text;
        for (int node = 0; node < 300; ++node) {
            text += fmt::format(R"({{"node":"n{}")", node);
            for (int i = 0; i < 80; ++i) {
                text += fmt::format(R"(,"b/m{}_bw:{}":{})", i / 4, i % 4,
                                    (random.below(500) == 0 ? 70 : 100) + random.normal(1));
            }
            text += "}\n";
        }
        files.push_back(fleetvet.files.write(fmt::format("{}.jsonl", run), text));
    }
    const auto pipeline = [&] {
        const Operator fresh;
        std::string out = fresh(files).out;
        out += fresh({"learn", "--json"}).out;
        return out + fresh({"judge", "--json"}).out;
    };
    const std::string on_all = pipeline();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
    const std::string on_one = pipeline();
    ASSERT_EQ(::sched_setaffinity(0, sizeof all, &all), 0);
    EXPECT_THAT(on_all, HasSubstr("defective"));
    EXPECT_TRUE(on_one == on_all);
}

class Importing : public Judging {
protected:
    [[nodiscard]] std::string table(const std::string& node, const std::string& more_rows = "") const {
        return fleetvet.files.write(node + ".csv",
                                    "node,benchmark,better,value\n" + node + ",b,lower,1\n" + more_rows);
    }

    [[nodiscard]] long stored() const { return std::ranges::count(fleetvet({"export"}).out, '\n'); }
};

TEST_F(Importing, AFileIsStoredOnceAndAGrownOneAddsWhatIsNew) {
    EXPECT_EQ(fleetvet({"import", table("a")}).out, "Stored 1 result of 1 node.\n");
    EXPECT_THAT(fleetvet({"import", table("a")}).out, HasSubstr("1 already in the store"));
    EXPECT_EQ(fleetvet({"import", table("a", "b,b,lower,2\n")}).status, 0);
    EXPECT_EQ(stored(), 2);
}

TEST_F(Importing, OneBadRowStoresNoneOfTheFilesUnlessItIsSkipped) {
    const Finished refused = fleetvet({"import", table("a"), table("b", "c,b,lower,NaN\n")});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("b.csv:3: column 4 (value)"));
    EXPECT_EQ(stored(), 0);
    EXPECT_EQ(fleetvet({"import", "--skip-bad", table("a"), table("b", "c,b,lower,NaN\n")}).status, 0);
    EXPECT_EQ(stored(), 2);
}

TEST_F(Importing, AKilledImportLeavesNothingAndCanBeRepeated) {
    ASSERT_EQ(fleetvet({"import", table("a")}).status, 0);
    const std::string pipe = fleetvet.files.path("pipe");
    ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
    Running import = fleetvet.start({"import", table("b"), pipe});
    const std::ofstream writer(
        pipe);  // opens once the import has written its first file and reads the second
    ASSERT_EQ(::kill(import.pid(), SIGKILL), 0);
    EXPECT_EQ(import.wait().status, 128 + SIGKILL);
    EXPECT_EQ(stored(), 1);
    EXPECT_EQ(fleetvet({"import", table("b")}).status, 0);
    EXPECT_EQ(stored(), 2);
}

TEST_F(Importing, AnExportInEitherFormatMakesAnEqualStore) {
    prepare(night(1, 125, "=1+1"));
    prepare(night(2, 0.1));
    const std::string expected = fleetvet({"export"}).out;
    ASSERT_EQ(stored(), 40);
    for (const char* format : {"records", "csv"}) {
        const Operator other;
        const std::string path = other.files.path("export");
        ASSERT_EQ(fleetvet({"export", "--format", format, "--out", path}).status, 0);
        ASSERT_EQ(other({"import", path}).status, 0);
        EXPECT_EQ(other({"export"}).out, expected) << format;
    }
}

}  // namespace
}  // namespace fleetvet::testing
