// Input past each limit in docs/reference/limits.md, given to a program that has little memory.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/program.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::HasSubstr;

std::string repeated(std::string_view text, std::size_t count) {
    std::string all;
    all.reserve(text.size() * count);
    for (std::size_t i = 0; i < count; ++i) all += text;
    return all;
}

class Limits : public ::testing::Test {
protected:
    void expect_refusal(const std::vector<std::string>& arguments, const std::string& cause) const {
        // The data limit counts what is allocated, and not the address space that threads reserve.
        std::vector<std::string> command{"sh", "-c", "ulimit -d 700000 && ulimit -t 60 && exec \"$@\"", "sh",
                                         build_folder() / "bin/fleetvet"};
        command.insert(command.end(), arguments.begin(), arguments.end());
        const std::string home = files.folder();
        const Finished finished = Running(command, {{"XDG_STATE_HOME", home},
                                                    {"XDG_CONFIG_HOME", home},
                                                    {"FLEETVET_LOCK", files.path("lock")}})
                                      .wait();
        EXPECT_EQ(finished.status, 2);
        EXPECT_THAT(finished.err, HasSubstr(cause));
        EXPECT_LT(finished.err.size(), 2000U);
    }

    [[nodiscard]] std::string record_with(const std::string& members) const {
        return files.write(
            "r.jsonl", R"({"node":"n","benchmark":"b","metric":"m","better":"higher",)" + members + "}\n");
    }

    [[nodiscard]] std::string huge_file(const std::string& name) const {
        std::string path = files.write(name, "");
        std::filesystem::resize_file(path, std::uintmax_t{100} << 30);  // sparse
        return path;
    }

    Scratch files;
};

TEST_F(Limits, RefuseARecordWithTooManyValues) {
    expect_refusal({"import", record_with("\"values\":[" + repeated("1,", 4'000'000) + "1]")},
                   "at most 4000000 values");
}

TEST_F(Limits, RefuseARecordThatIsTooLong) {
    expect_refusal({"import", record_with("\"detail\":\"" + std::string(65 << 20, 'x') + '"')}, "over 64MiB");
}

TEST_F(Limits, RefuseJsonThatNestsTooDeep) {
    const std::string deep = repeated("[", 500'000) + repeated("]", 500'000);
    expect_refusal({"import", "--format", "records", record_with("\"x\":" + deep)}, "nests deeper than 1024");
    const std::string policy = R"({"format":"fleetvet-policy","version":1,"criteria":)" + deep + '}';
    expect_refusal({"check", "--policy", files.write("policy.json", policy)}, "nests deeper than 64");
}

TEST_F(Limits, RefuseTooManyValuesBeforeMemoryRunsOut) {
    expect_refusal({"check", "--policy", files.write("policy.json", '[' + repeated("0,", 30'000'000) + "0]")},
                   "over 20000000 values");
    for (const std::string& yaml : {"a: [" + repeated("a,", 3'000'000) + ']', repeated("- a\n", 3'000'000),
                                    repeated("a: b\n", 3'000'000)})
        expect_refusal({"list", "--config", files.write("site.yaml", yaml)}, "over 200000 values");
}

TEST_F(Limits, RefuseAHostListThatExpandsTooFar) {
    expect_refusal({"nightly", "--via", "ssh", "--nodes", "a[1-1000]b[1-1000]c[1-1000]"},
                   "over 1000000 names");
    expect_refusal({"nightly", "--via", "ssh", "--nodes", "a[1-999999]" + std::string(50'000, 'x')},
                   "over 255 characters");
    const std::string inventory = files.write("hosts.ini", "a[1:999999]" + std::string(50'000, 'x'));
    expect_refusal({"nightly", "--via", "ssh", "--inventory", inventory}, "over 255 characters");
}

TEST_F(Limits, RefuseYamlWhoseAliasesExpandTooFar) {
    const auto multiplied = [&](const std::string& text) {
        std::string yaml = "a0: &a0 " + text + '\n';
        for (int level = 1; level < 12; ++level)
            yaml += fmt::format("a{0}: &a{0} [{1}]\n", level, repeated(fmt::format("*a{}, ", level - 1), 9));
        return files.write("site.yaml", yaml);
    };
    expect_refusal({"list", "--config", multiplied("x")}, "over 200000 values");
    expect_refusal({"list", "--config", multiplied(std::string(1 << 20, 'x'))}, "aliases written out");
    expect_refusal({"list", "--config", files.write("loop.yaml", "a: &a [*a]\n")}, "nests deeper than 64");
}

TEST_F(Limits, RefuseASettingsFileThatIsTooLargeOrEndless) {
    expect_refusal({"list", "--config", "/dev/zero"}, "over 16MiB");
    expect_refusal({"list", "--config", huge_file("site.yaml")}, "over 16MiB");
}

TEST_F(Limits, RefuseAGzipFileThatGrowsTooMuch) {
    const std::string packed = files.path("bomb.csv.gz");
    // Members that follow each other unpack as one file: 300 of 1 MiB.
    const std::string make =
        R"sh(yes n1,b,100 | head -c 1048576 | gzip > "$0.1"; echo node,benchmark,value | gzip > "$0"
for i in $(seq 300); do cat "$0.1"; done >> "$0")sh";
    ASSERT_EQ(Running({"sh", "-c", make, packed}).wait().status, 0);
    expect_refusal({"import", packed}, "unpacks to over 256 MiB");
}

TEST_F(Limits, RefuseARuleThatIsTooDeepOrTooLong) {
    const std::string db = files.path("store.db");
    ASSERT_EQ(Operator()({"import", record_with("\"values\":[1]"), "--db", db}).status, 0);
    const auto judged_by = [&](const std::string& body) -> std::vector<std::string> {
        const std::string rule = "{function: value, metrics: [b/m], criteria: 'lambda x: " + body + "'}";
        return {"judge", "--db", db, "--rules",
                files.write("rules.yaml", "superbench: {rules: {r: " + rule + "}}")};
    };
    expect_refusal(judged_by(repeated("(", 4000) + 'x' + repeated(")", 4000)), "nests deeper than 100");
    expect_refusal(judged_by(repeated("x + ", 1'000'000) + 'x'), "over 10000 characters");
}

TEST_F(Limits, RefuseATopologyWithTooManyTiers) {
    std::string chain = "SwitchName=s0 Nodes=n[1-2]\n";
    for (int tier = 1; tier < 100'000; ++tier)
        chain += fmt::format("SwitchName=s{} Switches=s{}\n", tier, tier - 1);
    expect_refusal({"scan", "--dry-run", "--topology", files.write("topology.conf", chain)}, "16 tiers");
}

TEST_F(Limits, RefuseAReasonThatIsTooLong) {
    expect_refusal({"node", "retire", "n1", "--reason", std::string(4097, 'x')}, "over 4096 bytes");
}

}  // namespace
}  // namespace fleetvet::testing
