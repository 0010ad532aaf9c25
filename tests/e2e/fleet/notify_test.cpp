// Real nights that tell a command. The webhooks are tested in tests/rigs/prometheus.

#include <csignal>

#include "core/base/text.hpp"
#include "tests/e2e/holding_site.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

/// The receiver fails while there is a file `down`.
class Notifying : public HoldingSite {
protected:
    Notifying() { notify(""); }

    void notify(const std::string& more, const std::string& sections = "") const {
        configure(R"(notify: {command: [sh, -c, '[ ! -e "$SITE/down" ] && cat >> "$SITE/inbox"'])" + more +
                  "}" + sections);
    }

    /// The titles of the messages since the last call.
    [[nodiscard]] std::string received() const {
        std::vector<std::string> titles;
        for (const std::string& line :
             split(platform::read_attribute(files.path("inbox")).value_or(""), '\n'))
            titles.push_back(
                nlohmann::json::parse(line).at("title").get<std::string>().substr(std::size("fleetvet:")));
        std::filesystem::remove(files.path("inbox"));
        return join(titles, " | ");
    }

    /// Returns once the night is in a benchmark of n1 that does not end.
    void await_stuck_night() const {
        site.wait_for_file("stuck");
        std::filesystem::remove(files.path("stuck"));
    }

    /// n1 fails until its reset, which then runs `after`.
    void break_until_reset(const std::string& after) const {
        site.stage(
            "n1",
            R"(echo '{"metric":"rate","device":"d","outcome":"failed","detail":"it hangs","action":"reset-gpu"}'; exit)");
        files.write("reset", "rm \"$SITE/stage.n1\"\n" + after);
        notify("", "\nremediate: {reset-gpu: [sh, " + files.path("reset") + "]}");
    }

    static constexpr const char* sticks =
        R"(rm "$SITE/stage.n1"; touch "$SITE/stuck"; while [ ! -e "$SITE/go" ]; do sleep 0.05; done)";
};

TEST_F(Notifying, ANightSendsOneMessageOnlyIfSomethingChangedAndItsSummaryLeadsWithThat) {
    site(nightly());
    EXPECT_EQ(received(), "");
    slow_down("n2");
    EXPECT_THAT(site(nightly()).out, AllOf(StartsWith("New:\ndefective  n2\n"), HasSubstr("\nheld n2\n")));
    EXPECT_EQ(received(), "1 node defective, 1 node held");
    slow_down("n2", "650");
    EXPECT_THAT(site(nightly()).out, StartsWith("No fault is new.\n\nKnown before:\ndefective  n2\n"));
    site({"node", "rename", "n2", "m2"});
    slow_down("m2");
    EXPECT_EQ(site.json(nightly("m2")).at("changes").size(), 0U);
    EXPECT_EQ(received(), "");
    site.stage("m2", "");
    EXPECT_EQ(site.json(nightly("m2")).at("changes").at(0).at("kind"), "release");
    EXPECT_EQ(received(), "1 node released");
    notify(", every_night: true");
    site(nightly("n1"));
    EXPECT_EQ(received(), "nothing has changed");
}

TEST_F(Notifying, AFailedDeliveryChangesNoExitStatusAndIsRetriedInOrder) {
    site(nightly());
    files.write("down", "");
    const Finished held = site({"node", "hold", "n3", "--reason", "fan"});
    EXPECT_EQ(held.status, 0);
    EXPECT_THAT(held.err, HasSubstr("the command was not notified: sh exited with status 1"));
    EXPECT_EQ(site({"release", "n3", "--force"}).status, 0);
    const Finished night = site(nightly());
    EXPECT_EQ(night.status, 0);
    EXPECT_THAT(night.out, HasSubstr("warning: the command was not notified"));
    EXPECT_THAT(site({"status"}).out, HasSubstr("Undelivered: 2 messages to the command"));
    EXPECT_THAT(site({"export", "--format", "prometheus"}).out,
                HasSubstr("\nfleetvet_undelivered_messages 2\n"));
    EXPECT_EQ(site({"notify"}).status, 3);
    EXPECT_EQ(site({"notify", "--test"}).status, 3);
    std::filesystem::remove(files.path("down"));
    EXPECT_EQ(site({"notify"}).out, "Sent 2 messages to the command.\n");
    EXPECT_EQ(received(), "1 node held | 1 node released");
    EXPECT_THAT(site({"status"}).out, Not(HasSubstr("Undelivered")));
}

TEST_F(Notifying, AKilledNightIsToldByTheNextCommandButARunningOneIsNot) {
    site.stage("n1", sticks);
    Running night = site.start(nightly());
    await_stuck_night();
    site({"status"});
    site({"node", "hold", "n3", "--reason", "fan"});
    EXPECT_EQ(received(), "1 node held");
    EXPECT_EQ(site(nightly()).status, 2);
    ::kill(night.pid(), SIGKILL);
    night.wait();
    files.write("go", "");
    EXPECT_EQ(received(), "");
    site({"status"});
    site({"status"});
    EXPECT_EQ(received(), "the night FAILED");
    site(nightly());
    EXPECT_EQ(received(), "nights work again");
}

TEST_F(Notifying, ANightThatThrowsOrIsInterruptedIsToldAsSuchAndOnlyOnce) {
    for (const char* expected : {"the night FAILED", ""}) {
        EXPECT_EQ(site(nightly("n1", {"--suite", files.path("gone.yaml")})).status, 2);
        EXPECT_EQ(received(), expected);
    }
    site.stage("n1", sticks);
    Running night = site.start(nightly("n1"));
    await_stuck_night();
    ::kill(night.pid(), SIGTERM);
    night.wait();
    files.write("go", "");
    site({"status"});
    EXPECT_THAT(platform::read_file(files.path("inbox")),
                AllOf(HasSubstr("interrupted"), Not(HasSubstr("killed"))));
}

TEST_F(Notifying, ARepairIsOneMessageEvenIfAPersonActsMeanwhile) {
    break_until_reset(R"(touch "$SITE/stuck"; while [ ! -e "$SITE/go" ]; do sleep 0.05; done)");
    Running night = site.start(nightly("n[1-2]"));
    await_stuck_night();
    site({"node", "maintenance", "n2", "--reason", "fan"});
    files.write("go", "");
    night.wait();
    EXPECT_THAT(platform::read_file(files.path("inbox")),
                HasSubstr("Night 1 and its retests leave 2 healthy."));
    EXPECT_EQ(received(), "1 node repaired");
}

TEST_F(Notifying, ASignalDuringRepairsIsToldAsWhatItWas) {
    for (const auto& [signal, words] :
         {std::pair(SIGKILL, "never finished"), std::pair(SIGTERM, "were interrupted")}) {
        break_until_reset(R"(touch "$SITE/stuck"; while [ ! -e "$SITE/go" ]; do sleep 0.05; done)");
        Running night = site.start(nightly("n1"));
        await_stuck_night();
        ::kill(night.pid(), signal);
        if (signal == SIGTERM) files.write("go", "");
        night.wait();
        site({"notify"});
        EXPECT_THAT(platform::read_file(files.path("inbox")),
                    ::testing::ContainsRegex(std::string("the repairs after night [0-9] ") + words));
    }
}

TEST_F(Notifying, AUrlWithAQueryNeedsNoQuotesBetweenBracesOrBrackets) {
    site.configure(R"(notify: {command: [sh, -c, 'echo "$0" > "$SITE/url"', http://localhost/a?b=c&d=?]})");
    EXPECT_EQ(site({"notify", "--test"}).status, 0);
    EXPECT_EQ(platform::read_file(files.path("url")), "http://localhost/a?b=c&d=?\n");
}

TEST_F(Notifying, AUrlInTheWrongPlaceOfTheConfigIsNotRepeated) {
    for (const char* line :
         {"notify: http://localhost/SECRET", "notify: {webhook: localhost/SECRET}",
          "notify: {webhook: ['http://localhost/SECRET']}", "notify: {webhook:http://localhost/SECRET}",
          "notify: {webhook_file: 'http://localhost/SECRET'}",
          "notify: {command: 'post http://u:SECRET@localhost'}"}) {
        site.configure(line);
        const Finished finished = site({"notify", "--test"});
        EXPECT_EQ(finished.status, 2) << line;
        EXPECT_THAT(finished.err, AllOf(HasSubstr("site.yaml:2"), Not(HasSubstr("SECRET"))));
    }
}

}  // namespace
}  // namespace fleetvet::testing
