// Held nodes are reset, rebooted or reported, by the site's commands and by our own steps.

#include <fmt/core.h>

#include <csignal>
#include <fstream>

#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "platform/paths.hpp"
#include "tests/e2e/holding_site.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

/// A node fails while it has a file `fault.NODE`, which holds the keys that its record adds. A step removes
/// that if there is a file `cure.STEP`.
class Repairs : public HoldingSite {
protected:
    Repairs() {
        files.write("mend", R"sh(step=$1; shift
echo "$step $FLEETVET_NODE" >> "$SITE/steps"
printf '%s\n' "$@" > "$SITE/arguments.$step"
[ ! -e "$SITE/during.$step" ] || . "$SITE/during.$step"
[ ! -e "$SITE/cure.$step" ] || rm -f "$SITE/fault.$FLEETVET_NODE"
)sh");
        set_steps();
    }

    void set_steps(const std::string& more = "", const std::string& reset = "") const {
        const auto command = [&](const char* step) {
            return fmt::format(
                R"([sh, {}, {}, "{{node}}", "{{device}}", "{{uuid}}", "{{action}}", "x{{node}}", "{{reason}}"])",
                files.path("mend"), step);
        };
        configure(fmt::format("remediate:\n  reset-gpu: {}\n  reboot: {}\n  ticket: {}\n  wait: 0s\n{}",
                              reset.empty() ? command("reset") : reset, command("reboot"), command("ticket"),
                              more));
    }

    void break_node(const std::string& node, const std::string& keys = R"("action":"reset-gpu")") const {
        files.write("fault." + node, keys);
        site.stage(node, R"sh(if [ -e "$SITE/fault.$FLEETVET_NODE" ]; then
echo '{"metric":"rate","device":"d","device_id":"GPU-'$FLEETVET_NODE'","outcome":"failed","detail":"it hangs",'"$(cat "$SITE/fault.$FLEETVET_NODE")}"
exit; fi)sh");
    }

    static Arguments locally(const std::string& nodes = "n[1-3]") {
        return {"nightly", "--via", "local", "--nodes", nodes, "--suite", "brief", "--report", "none"};
    }

    [[nodiscard]] Arguments with_suite(Arguments arguments) const {
        std::ranges::replace(arguments, std::string("brief"), files.path("brief.yaml"));
        return arguments;
    }

    [[nodiscard]] nlohmann::json night(const Arguments& arguments = locally()) const {
        return site.json(with_suite(arguments));
    }

    [[nodiscard]] std::string steps() const {
        return join(split(platform::read_attribute(files.path("steps")).value_or(""), '\n'), ", ");
    }

    static std::string actions_in(const nlohmann::json& report) {
        std::vector<std::string> names;
        for (const auto& action : report.at("actions")) names.push_back(action.at("action"));
        return join(names, " ");
    }

    /// Makes n2 a machine with two of the stand-in's GPUs and a kernel log.
    void give_gpus(const std::string& settings = "") const {
        for (const char* address : {"0000:10:00.0", "0000:18:00.0"}) gpu_node.add_gpu(address);
        gpu_node.files.write("proc/uptime", "1000.00 1.00\n");
        gpu_node.files.write("proc/sys/kernel/random/boot_id", "first\n");
        site.stage_connection(
            "n2", fmt::format("export FLEETVET_ROOT={} LD_LIBRARY_PATH={} GPU_STANDIN='gpus=2 {}'",
                              gpu_node.root().string(), (build_folder() / "tests/gpu_standin/lib").string(),
                              settings));
    }

    void log_xid(int seconds) const {
        std::filesystem::create_directories(gpu_node.root() / "dev");
        std::ofstream(gpu_node.root() / "dev/kmsg", std::ios::app)
            << "4,2," << seconds << "000000,-;NVRM: Xid (PCI:0000:18:00): 119, Timeout\n";
    }

    /// The reboot's script must make the file `rebooting`.
    void kill_during_reboot() {
        Running killed = site.start(with_suite(locally()));
        site.wait_for_file("rebooting");
        ::kill(killed.pid(), SIGKILL);
        killed.wait();
    }

    static Arguments of_n2() { return nightly("n2", {"--suite", "brief"}); }

    FakeNode gpu_node;
};

TEST_F(Repairs, AResetThatMendsIsFollowedByARetestAndAReleaseInOneNight) {
    break_node("n2");
    files.write("cure.reset", "");
    const Finished finished = site(with_suite(locally()));
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_THAT(finished.out,
                ::testing::ContainsRegex("repaired n2: .*it hangs; held; reset-gpu of d is done; released"));
    EXPECT_EQ(steps(), "reset n2");
    EXPECT_THAT(
        platform::read_file(files.path("arguments.reset")),
        AllOf(::testing::StartsWith("n2\nd\nGPU-n2\nreset-gpu\nx{node}\nfleetvet: "), HasSubstr("it hangs")));
    EXPECT_FALSE(is_held("n2"));
    EXPECT_EQ(actions_in(site.json({"status", "--audit"})), "hold repair repair-done release");
    const nlohmann::json status = site.json({"status"});
    EXPECT_EQ(status.at("night").at("defective"), 1);
    EXPECT_EQ(status.at("retest").at("healthy"), 1);
    EXPECT_EQ(status.at("repairs").at(0).at("devices").at(0).at("device_id"), "GPU-n2");
}

TEST_F(Repairs, WhatNoStepMendsEndsInOneTicketForTheHoldEvenUnderANewName) {
    break_node("n2");
    files.write("during.ticket", "echo OPS-17");
    const nlohmann::json report = night();
    EXPECT_EQ(actions_in(report), "hold repair repair-done repair repair-done ticket");
    EXPECT_THAT(
        report.at("actions").back().at("reason").get<std::string>(),
        AllOf(HasSubstr("GPU-n2"), HasSubstr("reset-gpu (done), reboot (done)"), HasSubstr("OPS-17")));
    ASSERT_EQ(site({"node", "rename", "n2", "n9"}).status, 0);
    break_node("n9");
    EXPECT_EQ(verdicts_in(night(locally("n9"))), "n9 defective");
    EXPECT_EQ(steps(), "reset n2, reboot n2, ticket n2");
    EXPECT_THAT(site({"status"}).out, ::testing::ContainsRegex("n9 .* done +ticket"));
}

TEST_F(Repairs, AFailedResetIsFollowedByARebootAndAFailedTicketIsTriedTheNextNight) {
    break_node("n2");
    files.write("during.reset", "echo no such GPU >&2; exit 6");
    files.write("during.ticket", "rm \"$SITE/during.ticket\"; exit 1");
    EXPECT_THAT(night().dump(), HasSubstr("status 6: no such GPU"));
    EXPECT_EQ(actions_in(night()), "ticket");
    EXPECT_EQ(steps(), "reset n2, reboot n2, ticket n2, ticket n2");
}

TEST_F(Repairs, AMarkedPartGoesStraightToTheTicket) {
    break_node("n2", R"("fault":"corruption","action":"reset-gpu")");
    EXPECT_THAT(night().dump(), HasSubstr("a part is marked"));
    EXPECT_EQ(steps(), "ticket n2");
}

TEST_F(Repairs, WithoutActItIsOnlyShown) {
    break_node("n2");
    site.configure("remediate: {reset-gpu: [touch, " + files.path("steps") + "]}\n");
    EXPECT_THAT(site(with_suite(locally())).out, HasSubstr("would repair n2: reset-gpu of d (GPU-n2)"));
    const nlohmann::json report = night();
    EXPECT_EQ(actions_in(report), "hold repair");
    EXPECT_EQ(report.at("actions").at(1).at("done"), false);
    EXPECT_FALSE(std::filesystem::exists(files.path("steps")));
    EXPECT_TRUE(site.json({"status"}).at("repairs").empty());
}

TEST_F(Repairs, NothingIsDoneUnderTheBreakerOrPastALimitOrToAPersonsHold) {
    break_node("n2");
    set_steps("  max_per_node: 1\n");
    EXPECT_THAT(night().dump(), HasSubstr("reboot for d (GPU-n2) is put off: it has had 1 step in 24 hours"));
    set_steps();
    break_node("n3");
    EXPECT_THAT(night(locally("n[1-7]")).dump(), HasSubstr("nothing is repaired while the circuit breaker"));
    files.write("cure.reboot", "");
    std::filesystem::remove(files.path("fault.n3"));
    ASSERT_EQ(site({"node", "hold", "n2", "--reason", "mine"}).status, 0);
    EXPECT_EQ(actions_in(night(locally("n[1-7]"))), "");
    EXPECT_EQ(steps(), "reset n2");
}

TEST_F(Repairs, TheStepsOfSeveralNodesRunTogetherUpToTheFleetsLimit) {
    for (const char* node : {"n1", "n2", "n3"}) break_node(node);
    set_steps("  max_per_day: 2\n  timeout: 20s\n");
    files.write("cure.reset", "");
    files.write("during.reset", R"sh(until [ "$(wc -l < "$SITE/steps")" -ge 2 ]; do sleep 0.05; done)sh");
    Arguments arguments = locally("n[1-8]");
    arguments.insert(arguments.end(), {"--max-holds", "3"});
    EXPECT_THAT(night(arguments).dump(), AllOf(HasSubstr("max_per_day"), Not(HasSubstr("repair-failed"))));
    EXPECT_EQ(std::tuple(is_held("n1"), is_held("n2"), is_held("n3")), std::tuple(false, false, true));
}

TEST_F(Repairs, NodesThatFailTheirRetestTogetherOnOneDeviceGoOnUpTheLadder) {
    for (const char* node : {"n1", "n2", "n3"})
        site.stage(node,
                   R"sh(echo '{"metric":"ecc","device":"d","outcome":"failed","action":"reset-gpu"}')sh");
    Arguments arguments = locally("n[1-8]");
    arguments.insert(arguments.end(), {"--max-holds", "3"});
    EXPECT_THAT(verdicts_in(night(arguments)), Not(HasSubstr("inconclusive")));
    EXPECT_THAT(steps(), AllOf(HasSubstr("ticket n1"), HasSubstr("ticket n2"), HasSubstr("ticket n3")));
}

TEST_F(Repairs, TheControllersOwnHostIsNotRebootedUnderItsNameOrAnother) {
    break_node(platform::host_name(), R"("action":"reboot")");
    EXPECT_THAT(night(locally(platform::host_name())).dump(), HasSubstr("the controller runs on this node"));
    break_node("n2", R"("action":"reboot")");
    site.machine.files.write("proc/sys/kernel/random/boot_id",
                             platform::read_file("/proc/sys/kernel/random/boot_id"));
    EXPECT_THAT(night(nightly("n2", {"--suite", "brief", "--max-holds", "2"})).dump(),
                HasSubstr("the controller runs on this node"));
    EXPECT_EQ(steps(), "ticket " + platform::host_name() + ", ticket n2");
}

TEST_F(Repairs, AStepThatAKillCutShortCountsAndNoReleaseOvertakesAReboot) {
    break_node("n2", R"("action":"reboot")");
    set_steps("  max_per_node: 1\n");
    files.write("during.reboot", "touch \"$SITE/rebooting\"; exec sleep 60");
    kill_during_reboot();
    EXPECT_EQ(site.json({"status"}).at("repairs").at(0).at("state"), "begun");

    site.stage("n2", "");
    configure("");
    EXPECT_THAT(night().dump(), HasSubstr("its reboot has not ended"));
    EXPECT_EQ(site({"release", "n2"}).status, 1);

    break_node("n2", R"("action":"reboot")");
    set_steps("  max_per_node: 1\n");
    EXPECT_EQ(actions_in(night()), "repair-failed repair-deferred");
    EXPECT_EQ(steps(), "reboot n2");
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(Repairs, ANodeThatDoesNotComeBackFromItsRebootIsReported) {
    give_gpus();
    break_node("n2", R"("action":"reboot")");
    set_steps("  reboot_wait: 1ms\n");
    files.write("cure.reboot", "");
    EXPECT_THAT(night(of_n2()).dump(), HasSubstr("not back in time: it still runs the boot that it had"));
    EXPECT_EQ(steps(), "reboot n2, ticket n2");
    EXPECT_TRUE(is_held("n2"));
}

TEST_F(Repairs, TheBootIdDecidesWhetherARebootCommandThatFailsHasWorked) {
    give_gpus();
    gpu_node.files.write("dev/kmsg", "6,1,1000000,-;Linux version 6.1\n");
    break_node("n2", R"("action":"reboot")");
    set_steps("  reboot_wait: 1ms\n");
    files.write("during.reboot", "exit 255");
    EXPECT_THAT(night(of_n2()).dump(), HasSubstr("status 255, and it still runs the boot that it had"));
    ASSERT_EQ(site({"release", "n2", "--force"}).status, 0);
    files.write("during.reboot", fmt::format("rm \"$SITE/fault.n2\"; echo second > {}; exit 255",
                                             gpu_node.files.path("proc/sys/kernel/random/boot_id")));
    EXPECT_EQ(actions_in(night(of_n2())), "hold repair repair-done release");
}

TEST_F(Repairs, ANodeThatIsBackFromARebootThatAKillCutShortIsNotAlsoSaidToBeLeft) {
    break_node("n2", R"("action":"reboot")");
    files.write("during.reboot", R"(rm "$SITE/fault.n2"; touch "$SITE/rebooting"; exec sleep 60)");
    kill_during_reboot();
    EXPECT_EQ(actions_in(night()), "repair-failed release");
}

TEST_F(Repairs, ALadderThatEndsWithNoTicketCommandSaysSo) {
    break_node("n2");
    configure("remediate: {reset-gpu: [echo]}\n");
    EXPECT_THAT(
        night().at("warnings").dump(),
        HasSubstr("n2 needs a person, and no `ticket` is set: no step has mended it; tried: reset-gpu"));
}

TEST_F(Repairs, AStepThatIsPutOffAgainKeepsItsDate) {
    break_node("n2");
    set_steps("  max_per_node: 1\n");
    const auto put_off_since = [&] {
        EXPECT_THAT(actions_in(night()), ::testing::EndsWith("repair-deferred"));
        return site.json({"status"}).at("repairs").back().at("began");
    };
    const nlohmann::json first = put_off_since();
    EXPECT_EQ(put_off_since(), first);
}

TEST_F(Repairs, ACommandThatWouldRebootTheControllerIsRefused) {
    // `status` reads the config, and runs none of these.
    const auto complaint_of = [&](const char* command) {
        configure(fmt::format("remediate: {{reboot: {}}}\n", command));
        return site({"status"}).err;
    };
    for (const char* own : {"[/sbin/reboot]", "[sudo, -n, systemctl, reboot]", "[shutdown, -r, now]"})
        EXPECT_THAT(complaint_of(own), HasSubstr("runs on the controller")) << own;
    for (const char* other : {"[/opt/site/reboot]", R"([systemctl, -H, "{node}", reboot])", "[sudo]"})
        EXPECT_THAT(complaint_of(other), Not(HasSubstr("runs on the controller"))) << other;
}

TEST_F(Repairs, OurResetWaitsForFreeGpusAndClearsEarlierXidsButNoLaterOne) {
    std::filesystem::permissions(files.write("bin/nvidia-smi", "#!/bin/sh\necho \"$*\" >> \"$SITE/steps\"\n"),
                                 std::filesystem::perms::owner_all);
    set_steps("", "agent");
    give_gpus("gpu0.busy=1");
    log_xid(500);
    EXPECT_THAT(night(of_n2()).dump(), HasSubstr("is put off: a process is running on gpu0"));
    EXPECT_EQ(steps(), "");

    give_gpus();
    const nlohmann::json report = night(of_n2());
    EXPECT_EQ(actions_in(report), "repair repair-done release");
    EXPECT_THAT(report.at("actions").at(0).at("reason").get<std::string>(),
                HasSubstr("reset-gpu of gpu1 (GPU-"));
    EXPECT_EQ(steps(), "--gpu-reset -i 0000:18:00.0");
    EXPECT_EQ(verdicts_in(night(of_n2())), "n2 healthy");

    configure("");
    log_xid(500);
    EXPECT_EQ(verdicts_in(night(of_n2())), "n2 defective");
}

TEST_F(Repairs, TheSitesResetClearsXidsOnlyIfItSucceedsAndNotOneThatComesWithIt) {
    give_gpus();
    log_xid(500);
    const std::string log = gpu_node.root() / "dev/kmsg";
    const auto reset_by = [&](const std::string& script) {
        configure(fmt::format("remediate: {{reset-gpu: [sh, -c, '{}', sh, \"{{address}}\"]}}\n", script));
        site(with_suite(of_n2()));
        std::string after = verdicts_in(night(of_n2()));
        site({"release", "n2", "--force"});
        return after;
    };
    EXPECT_EQ(reset_by("exit 1"), "n2 defective");
    EXPECT_EQ(reset_by(fmt::format("tail -1 {0} | sed s/500/600/ > {0}.new; cat {0}.new >> {0}", log)),
              "n2 defective");
    EXPECT_EQ(reset_by("[ $1 = 0000:18:00.0 ]"), "n2 healthy");
    gpu_node.files.write("proc/sys/kernel/random/boot_id", "second\n");
    configure("");
    EXPECT_EQ(verdicts_in(night(of_n2())), "n2 defective");
}

TEST_F(Repairs, AnAgentThatKnowsNoOperationsIsNamedAndItsNodeIsLeftAlone) {
    break_node("n2");
    // As version 0.1 does with an order that has no benchmark.
    site.stage_connection("n2", R"sh(order=$(printf %s "${3##* }" | tr _- /+ | base64 -d 2>/dev/null)
case $order in *'"chore"'*)
echo '{"fleetvet":"hello","text":"n2","version":"0.0.9","protocol":1}'
echo '{"fleetvet":"done","task":"'"$(printf %s "$order" | sed 's/.*"task":"\([^"]*\)".*/\1/')"'"}'
exit;; esac)sh");
    EXPECT_THAT(night(of_n2()).dump(), AllOf(HasSubstr("too old for repairs"), HasSubstr("fleetvet 0.0.9")));
    EXPECT_EQ(steps(), "");
}

TEST_F(Repairs, ABadConfigIsRefusedWithItsCause) {
    for (const auto& [text, cause] : {std::pair("{reset_gpu: [x]}", "did you mean 'reset-gpu'"),
                                      {"{reboot: /sbin/reboot}", "expected `slurm`, or a command as a list"},
                                      {"{ticket: []}", "expected a command as a list"},
                                      {"{ticket: [x, {node}]}", "put each placeholder in quotes"},
                                      {"{reboot: slurm}", "needs Slurm to hold the nodes"}}) {
        configure(fmt::format("remediate: {}\n", text));
        const Finished finished = site(with_suite(locally()));
        EXPECT_EQ(finished.status, 2) << text;
        EXPECT_THAT(finished.err, HasSubstr(cause));
    }
}

}  // namespace
}  // namespace fleetvet::testing
