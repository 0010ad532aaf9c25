// What all commands share, as an operator meets it: the help, names, progress, and the words for a night.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "core/base/error.hpp"
#include "platform/file_lock.hpp"
#include "platform/files.hpp"
#include "tests/e2e/site.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Words = std::vector<std::string>;

/// A pseudo-terminal, and all that has been written to it.
class Screen {
public:
    Screen() {
        std::array<char, 64> name{};
        if (::grantpt(master_.get()) != 0 || ::unlockpt(master_.get()) != 0 ||
            ::ptsname_r(master_.get(), name.data(), name.size()) != 0)
            throw Error("cannot make a terminal: {}", platform::last_system_error());
        path = name.data();
        kept_open_ = platform::FileDescriptor(::open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    }

    /// Returns all that it has shown.
    const std::string& wait_for(std::string_view text) {
        constexpr int patience_ms = 60'000;
        for (int reads = 0; shown_.find(text) == std::string::npos; ++reads) {
            pollfd watched{master_.get(), POLLIN, 0};
            std::array<char, 4096> block{};
            const ssize_t size = reads < 500 && ::poll(&watched, 1, patience_ms) == 1
                                     ? ::read(master_.get(), block.data(), block.size())
                                     : 0;
            if (size <= 0) throw Error("the terminal never showed '{}', only: {}", text, shown_);
            shown_.append(block.data(), static_cast<std::size_t>(size));
        }
        return shown_;
    }

    std::string path;

private:
    platform::FileDescriptor master_{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
    platform::FileDescriptor kept_open_;
    std::string shown_;
};

class CommandLine : public ::testing::Test {
protected:
    static Words nightly(const std::string& nodes) {
        return {"nightly", "--via", "ssh", "--nodes", nodes, "--suite", "brief", "--report", "none"};
    }

    [[nodiscard]] Words with_suite(Words words) const {
        std::ranges::replace(words, std::string("brief"), files.path("brief.yaml"));
        return words;
    }

    /// The node's benchmarks wait until the file `go` is there.
    void stall(const std::string& node) const {
        site.stage(
            node,
            R"(touch "$SITE/stalled"; while [ -d "$SITE" ] && [ ! -e "$SITE/go" ]; do sleep 0.05; done)");
    }

    [[nodiscard]] Running start_on(const Screen& screen, const Words& arguments) const {
        Words command{"sh", "-c", R"(exec "$@" >"$0" 2>&1)", screen.path, build_folder() / "bin/fleetvet"};
        command.insert(command.end(), arguments.begin(), arguments.end());
        Environment environment = site.fleetvet.environment;
        environment.insert({{"TERM", "xterm"},
                            {"NO_COLOR", "1"},
                            {"XDG_STATE_HOME", files.path("state")},
                            {"XDG_CONFIG_HOME", files.path("config")},
                            {"FLEETVET_LOCK", files.path("node.lock")}});
        return Running(command, environment);
    }

    Site site;
    const Operator& fleetvet = site.fleetvet;
    const Scratch& files = site.fleetvet.files;
    const std::string table = "node,benchmark,metric,better,value\n-n1,a,rate,higher,1\nn2,a,rate,higher,1\n";
};

TEST_F(CommandLine, TheHelpAndTheManualGroupTheCommandsByJob) {
    EXPECT_THAT(fleetvet({"--help"}).out,
                AllOf(ContainsRegex("Validate a fleet:\n  nightly [^\n]*\n  accept "),
                      ContainsRegex("Protect a job:\n  check "), Not(HasSubstr("Subcommands"))));
    EXPECT_THAT(fleetvet({"manual"}).out, HasSubstr(".SH \"COMMANDS: Protect a job\"\n.SS check\n"));
    EXPECT_EQ(fleetvet({"--help", "judge"}).out, fleetvet({"judge", "--help"}).out);
}

TEST_F(CommandLine, AWrongArgumentIsNamedWithWhatToDo) {
    const std::vector<std::pair<Words, std::string>> cases{
        {{"judge", "--strct"}, "no option '--strct', but there is --strict"},
        {{"history", "-n1"}, "a name that starts with a dash goes after `--`"},
        {{"release", "n1", "n2"}, "'n2' is one argument too many"},
        {{"release", "--", "n1", "-n2"}, "'-n2' is one argument too many"},
        {{"--db", "x", "judge"}, "name the command first"},
        {{"judge", "--at"}, "--at needs a value (TIME)"},
        {{"judge", "--at", "1d", "--at", "2d"}, "--at is given more than once"}};
    for (const auto& [words, message] : cases) {
        const Finished refused = fleetvet(words);
        EXPECT_EQ(refused.status, 2) << message;
        EXPECT_THAT(refused.err, HasSubstr(message));
    }
}

TEST_F(CommandLine, ANameThatStartsWithADashWorksAfterTwo) {
    files.write("-r.csv", table);
    const Finished imported =
        Running({"sh", "-c", R"(cd "$1" && exec "$0" import --db state/fleetvet/fleetvet.db -- -r.csv)",
                 build_folder() / "bin/fleetvet", files.folder()},
                {{"XDG_CONFIG_HOME", files.path("config")}})
            .wait();
    ASSERT_EQ(imported.status, 0) << imported.err;
    EXPECT_THAT(fleetvet({"history", "n2", "--", "-n1"}).out,
                AllOf(HasSubstr("  -n1\n"), HasSubstr("  n2\n")));
    EXPECT_EQ(fleetvet({"evidence", "--out", files.path("e.html"), "--", "-n1"}).status, 0);
    EXPECT_THAT(fleetvet({"node", "hold", "--reason", "fan", "--", "-n1"}).out, HasSubstr("held -n1"));
    EXPECT_THAT(fleetvet({"release", "--force", "--", "-n1"}).out, HasSubstr("released -n1"));
    EXPECT_THAT(fleetvet({"node", "rename", "--", "-n1", "--json"}).out, HasSubstr("renamed to --json"));
    EXPECT_THAT(fleetvet({"list", "--", "--help"}).err, HasSubstr("no benchmark '--help'"));
}

TEST_F(CommandLine, SuchANameNeverReachesSshOrAHookAsAnOption) {
    site.configure(R"(quarantine: {hold: [touch, "{node}"], release: [rm, "{node}"]})");
    EXPECT_THAT(site(with_suite(nightly("-n1"))).out, HasSubstr("its name is not a host name"));
    const Finished held =
        fleetvet({"node", "hold", "--config", files.path("site.yaml"), "--reason", "fan", "--", "-n1"});
    EXPECT_EQ(held.status, 3);
    EXPECT_THAT(held.out, HasSubstr("the name '-n1' would be taken for an option"));
}

TEST_F(CommandLine, TheConfigsNodesCountUnderViaLocalButNotThoseOfAnotherLauncher) {
    const Words night = with_suite({"nightly", "--suite", "brief", "--report", "none"});
    site.configure("node: here\nnightly: {via: local, nodes: 'n[1-4]'}");
    EXPECT_EQ(verdicts_in(site.json(night)), "n1 healthy, n2 healthy, n3 healthy, n4 healthy");

    site.configure("node: here\nnightly: {via: ssh, nodes: 'n[1-4]'}");
    Words local = night;
    local.insert(local.end(), {"--via", "local"});
    const Finished alone = site(local);
    EXPECT_THAT(alone.out, HasSubstr("1 node: 1 healthy"));
    EXPECT_THAT(alone.err, HasSubstr("the config's `nodes` are for --via ssh"));
}

TEST_F(CommandLine, ARetestIsNotCalledANight) {
    site.configure(R"(notify: {every_night: true, command: [sh, -c, 'cat > "$SITE/told"']})");
    EXPECT_THAT(site(with_suite(nightly("n[1-6]"))).out, HasSubstr("\nNight 1 (brief suite) finished"));
    site.stage("n2", "value=700");
    EXPECT_THAT(site(with_suite(nightly("n2"))).out, HasSubstr("\nRetest 2 (brief suite) finished"));
    EXPECT_THAT(platform::read_file(files.path("told")), HasSubstr("Retest 2 found 1 defective."));
    EXPECT_THAT(site({"status"}).out, AllOf(HasSubstr("Night 1 began"), HasSubstr("Retest 2 began")));
}

TEST_F(CommandLine, StatusNamesADefectiveNodeInServiceUntilARetestClearsIt) {
    site.stage("n2", "value=700");
    site.stage("n3", "value=700");
    EXPECT_EQ(site(with_suite(nightly("n[1-9]"))).status, 1);
    EXPECT_THAT(site({"status"}).out, ContainsRegex("defective, but not held.*n2 .* below the fleet"));
    EXPECT_EQ(site.json({"status"}).at("defective_in_service").size(), 2);

    EXPECT_EQ(site(with_suite(nightly("n[4-9]"))).status, 0);
    EXPECT_EQ(site.json({"status"}).at("defective_in_service").size(), 2);

    EXPECT_EQ(site({"node", "maintenance", "n3", "--reason", "its fan"}).status, 0);
    EXPECT_EQ(site.json({"status"}).at("defective_in_service").at(0).at("node"), "n2");
    site.stage("n2", "");
    EXPECT_EQ(site(with_suite(nightly("n2"))).status, 0);
    EXPECT_THAT(site.json({"status"}).at("defective_in_service"), IsEmpty());
}

TEST_F(CommandLine, ASuiteTooLongForOneArgumentIsRefusedBeforeAnyNodeIsStarted) {
    const auto night_with = [&](std::size_t bytes) {
        const std::string record = R"({"metric":"m","unit":"GB/s","better":"higher","values":[9]})";
        const std::string suite = fmt::format(
            "{{settle: 0s, benchmarks: [{{name: long, command: [sh, -c, 'echo \"$0\"', '{}', {}]}}]}}",
            record, std::string(bytes, 'x'));
        return site(
            {"nightly", "--via", "ssh", "--nodes", "n[1-4]", "--suite", files.write("long.yaml", suite)});
    };
    EXPECT_THAT(night_with(93 << 10).out, HasSubstr("4 healthy"));
    const Finished refused = night_with(96 << 10);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("97 KiB to describe, and the limit is 95"));
}

TEST_F(CommandLine, StatusShowsHowFarARunningNightIsAndKnowsADeadOne) {
    stall("n3");
    Running night = site.start(with_suite(nightly("n[1-3]")));
    site.wait_for_file("stalled");
    nlohmann::json seen;
    for (int tries = 0; tries < 2000 && seen["progress"]["measured"] != 2; ++tries)
        seen = site.json({"status"}).at("night");
    EXPECT_EQ(seen["running"], true);
    EXPECT_EQ(seen["progress"]["nodes"], 3);
    EXPECT_EQ(seen["progress"]["pending"], 1);
    EXPECT_THAT(site({"status"}).out, ContainsRegex("is running after [^:]*: 2 of 3 nodes measured"));

    ::kill(night.pid(), SIGKILL);
    night.wait();
    files.write("go", "");
    const auto as_by_a_scan = platform::FileLock::take({files.path("state/fleetvet/fleetvet.db.lock")}, {});
    ASSERT_TRUE(as_by_a_scan);
    EXPECT_EQ(site.json({"status"})["night"]["running"], false);
    EXPECT_THAT(site({"status"}).out, HasSubstr("stopped before its end, with 2 of 3 nodes measured"));
}

TEST_F(CommandLine, WorkThatCannotTellHowFarItIsShowsThatItGoesOnAndLeavesNoTrace) {
    const std::string pipe = files.path("slow.csv");
    ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
    Screen screen;
    Running import = start_on(screen, {"import", pipe});
    screen.wait_for("  Importing\x1b[K");
    platform::write_all(platform::FileDescriptor(::open(pipe.c_str(), O_WRONLY | O_CLOEXEC)).get(), table,
                        pipe);
    EXPECT_EQ(import.wait().status, 0);
    EXPECT_THAT(screen.wait_for("nodes.\r\n"), HasSubstr("\r\x1b[KStored 2 results of 2 nodes.\r\n"));
}

TEST_F(CommandLine, NodesAndBenchmarksAreCountedOnATerminalAndNeverInALog) {
    for (const char* node : {"n2", "n3", "n4"}) stall(node);
    Screen fleet_screen;
    Screen node_screen;
    Words logged = with_suite(nightly("n3"));
    logged.insert(logged.end(), {"--db", files.path("other.db")});
    Running in_log = site.start(logged);
    Running night = start_on(fleet_screen, with_suite(nightly("n[1-2]")));
    Running run =
        start_on(node_screen, with_suite({"run", "--suite", "brief", "--node", "n4", "--no-store"}));
    fleet_screen.wait_for("1 of 2 nodes measured, 1 running");
    EXPECT_THAT(node_screen.wait_for("of at most"), HasSubstr("[1/1] first: "));
    files.write("go", "");
    night.wait();
    run.wait();
    EXPECT_EQ(in_log.wait().err, "");
}

}  // namespace
}  // namespace fleetvet::testing
