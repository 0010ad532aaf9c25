// How orders reach agents, and how results come back.

#include <gmock/gmock.h>

#include <algorithm>

#include "agent/remote/protocol.hpp"
#include "agent/remote/spool.hpp"
#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/results/record_json.hpp"
#include "fleet/dispatch/dispatcher.hpp"
#include "platform/host.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string hello(const std::string& host = "n1", std::string_view version = program_version(),
                  int protocol = agent::protocol_version) {
    return agent::to_line({agent::Message::Kind::hello, "", host, std::string(version), protocol});
}

std::string batch(const std::string& task, const std::string& benchmark, const std::string& node = "n1",
                  Duration offset = {}) {
    const Record record{node, platform::current_time() + offset, benchmark, "m", "", "", Better::higher, {1}};
    return to_json_line(record) + '\n' + agent::to_line({agent::Message::Kind::batch, task, benchmark});
}

std::string done(const std::string& task) {
    return agent::to_line({agent::Message::Kind::done, task});
}

TEST(Order, SurvivesAnyShellWithItsAwkwardTexts) {
    for (const std::string padding : {"", "x", "xx"}) {  // each remainder of base 64
        const agent::TaskRequest order{
            .node = "-n '$(x)' é" + padding,
            .suite = {.entries = {{"mine", {"/a b/c", "\"\n"}, {{"k", "v"}}, 5s, true, 2}}},
            .only = {"mine"}};
        const std::string text = encode_request(order);
        EXPECT_THAT(text, ::testing::MatchesRegex("[A-Za-z][A-Za-z0-9_-]*"));
        const agent::TaskRequest back = agent::decode_request(text);
        EXPECT_EQ(back.node, order.node);
        EXPECT_THAT(back.suite.entries.at(0).command, ElementsAre("/a b/c", "\"\n"));
        EXPECT_EQ(back.suite.entries[0].timeout, 5s);
        EXPECT_EQ(back.suite.entries[0].phase, 2);
    }
}

TEST(Order, NamesWhatThisNodeCannotDo) {
    // {"protocol":2,"version":"9.0"}
    EXPECT_THAT(
        testing::error_of([] { (void)agent::decode_request("eyJwcm90b2NvbCI6MiwidmVyc2lvbiI6IjkuMCJ9"); }),
        HasSubstr("the controller is fleetvet 9.0"));
    EXPECT_THAT(testing::error_of([] {
                    (void)agent::decode_request(agent::encode_request({.suite = {.entries = {{"future"}}}}));
                }),
                HasSubstr("no benchmark 'future'"));
    EXPECT_THAT(testing::error_of([] { (void)agent::decode_request("???"); }), HasSubstr("not a request"));
}

TEST(Spool, KeepsAllThatTheControllerHasNotAcknowledged) {
    const testing::Scratch files;
    const std::string first = batch("t1", "a") + done("t1");
    const std::string second = batch("t2", "a");
    agent::Spool(files.path("n/spool"), "").append(first + second + R"({"node":"n1","benchm)");
    EXPECT_EQ(agent::Spool(files.path("n/spool"), "t0").backlog(), first + second);
    agent::Spool spool(files.path("n/spool"), "t1");
    EXPECT_EQ(spool.backlog(), second);
    EXPECT_THAT(spool.measured("t2"), ElementsAre("a"));
    EXPECT_FALSE(spool.is_done("t2"));
    spool.append(done("t2"));
    EXPECT_TRUE(agent::Spool(files.path("n/spool"), "t1").is_done("t2"));
}

TEST(PrivateFile, ALinkOrAnOpenFolderIsNotTrusted) {
    namespace fs = std::filesystem;
    const testing::Scratch files;
    const std::string target = files.write("target", "precious");
    fs::create_directory(files.path("n"));
    fs::create_symlink(target, files.path("n/file"));
    EXPECT_THAT(testing::error_of([&] { agent::write_private_file(files.path("n/file"), "x"); }),
                HasSubstr("not trusted"));
    EXPECT_EQ(platform::read_file(target), "precious");
    fs::permissions(files.path("n"), fs::perms::all);
    EXPECT_THAT(testing::error_of([&] { (void)agent::read_private_file(files.path("n/other")); }),
                HasSubstr("not trusted"));
    EXPECT_EQ(agent::node_folder("/s", "../a.b"), "/s/nodes/%2e.%2fa.b");
}

class Receiving : public ::testing::Test {
protected:
    void hear(const std::string& text) {
        for (const std::string& line : split(text, '\n')) receiver.take_line(line);
    }

    std::set<std::string> hosts{"n1", "n2"};
    std::vector<std::string> heard;
    fleet::Receiver receiver{
        "n1", "t2", {platform::current_time(), &hosts}, [this](const fleet::ResultBatch& arrival) {
            heard.push_back(arrival.records.empty() ? arrival.warning
                                                    : fmt::format("{} {}", arrival.records.size(),
                                                                  arrival.of_this_task ? "new" : "old"));
        }};
};

TEST_F(Receiving, TakesWholeBatchesAmidNoiseAndRestarts) {
    hear("Welcome!\n{motd}\n" + hello() + batch("t1", "a", "n1", -24h) + done("t1") + "{\"node\":\"n\n" +
         hello() + "chatter\n" + batch("t2", "a"));
    EXPECT_FALSE(receiver.is_done());
    hear(done("t2"));
    EXPECT_TRUE(receiver.is_done());
    EXPECT_THAT(heard, ElementsAre("1 old", "1 new"));
}

TEST_F(Receiving, ANodeCannotReportUnderAnothersName) {
    hear(hello() + batch("t2", "a", "n2") + done("t2"));
    EXPECT_THAT(receiver.problem(), HasSubstr("under the name 'n2'"));
    EXPECT_THAT(heard, IsEmpty());
    EXPECT_FALSE(receiver.is_done());
}

TEST_F(Receiving, AnotherNodeCannotAnswerInItsPlace) {
    hear(hello("n2") + batch("t2", "a"));
    EXPECT_THAT(receiver.problem(), HasSubstr("the machine that answered is 'n2'"));
}

TEST_F(Receiving, AnotherVersionIsNamedAndAnotherProtocolRefused) {
    hear(hello("alias", "0.0.1"));
    EXPECT_THAT(heard, ElementsAre(HasSubstr("version mismatch: it has fleetvet 0.0.1")));
    EXPECT_THAT(receiver.problem(), IsEmpty());
    hear(hello("n1", "9.0", agent::protocol_version + 1));
    EXPECT_THAT(receiver.problem(), HasSubstr("cannot work together"));
}

TEST_F(Receiving, AWrongClockFailsTheTaskButAnOldMistakeDoesNot) {
    hear(hello() + batch("t1", "a", "n1", 100h));
    EXPECT_THAT(heard, ElementsAre(HasSubstr("dropped, since its clock is ahead")));
    hear(batch("t2", "a", "n1", -1h));
    EXPECT_THAT(receiver.problem(), HasSubstr("its clock is behind"));
}

/// An engine in which each node's name says how it behaves.
class ScriptedLauncher final : public fleet::Launcher {
public:
    [[nodiscard]] std::size_t default_fan_out() const override { return 1; }
    void clean_up() override {}
    void request(std::span<const fleet::Dispatch> dispatches) override { requests += dispatches.size(); }

    std::vector<fleet::QueueStatus> poll(std::span<const fleet::Dispatch> dispatches) override {
        const std::map<std::string, fleet::QueueStatus> turns{
            {"busy", {fleet::QueueStatus::State::waiting, "job 7"}},
            {"down", {fleet::QueueStatus::State::refused, "it is down"}},
            {"reserved", {fleet::QueueStatus::State::not_free, "it is reserved"}},
            {"dropped", {fleet::QueueStatus::State::lost}}};
        std::vector<fleet::QueueStatus> answers;
        for (const fleet::Dispatch& dispatch : dispatches)
            answers.push_back(turns.contains(dispatch.node) ? turns.at(dispatch.node) : fleet::QueueStatus{});
        return answers;
    }

    std::string run(const fleet::Dispatch& dispatch, const platform::ProcessListener& listener) override {
        if (dispatch.node == "starved" || (dispatch.node == "late" && ++tries == 1))
            throw fleet::NotStarted("no port");
        const int now_running = ++running;
        for (int seen = max_running;
             now_running > seen && !max_running.compare_exchange_weak(seen, now_running);)
            continue;
        listener.on_line(hello(dispatch.node));
        for (; dispatch.node == "hung"; std::this_thread::sleep_for(5ms)) listener.on_tick({});
        std::this_thread::sleep_for(5ms);
        --running;
        listener.on_line(done(dispatch.task));
        return "";
    }

    std::size_t requests = 0;
    std::atomic<int> tries = 0;
    std::atomic<int> running = 0;
    std::atomic<int> max_running = 0;
};

std::vector<fleet::Dispatcher::End> dispatch_all(fleet::Launcher& launcher, fleet::DispatchLimits limits,
                                                 const std::string& nodes) {
    fleet::Dispatcher dispatcher(launcher, limits, {}, {});
    const std::vector<std::string> names = split(nodes, ' ');
    for (const std::string& node : names) dispatcher.submit({node, "t"}, false);
    std::vector<fleet::Dispatcher::End> ends;
    while (ends.size() < names.size()) std::ranges::move(dispatcher.step().ends, std::back_inserter(ends));
    std::ranges::sort(ends, {}, &fleet::Dispatcher::End::node);
    return ends;
}

TEST(Dispatching, NeverRunsMoreThanItsFanOut) {
    ScriptedLauncher launcher;
    const auto ends = dispatch_all(launcher, {3, 1h, 1h}, "a b c d e f g h i j k l");
    EXPECT_EQ(std::ranges::count(ends, Task::State::done, &fleet::Dispatcher::End::state), 12);
    EXPECT_LE(launcher.max_running, 3);
}

TEST(Dispatching, EachKindOfTroubleEndsItsOwnNodeWithItsReason) {
    ScriptedLauncher launcher;
    const auto ends = dispatch_all(launcher, {8, 1h, 100ms}, "hung down dropped fine");
    EXPECT_EQ(ends[0].detail, "it is down");
    EXPECT_EQ(ends[1].detail, "the scheduler kept dropping its job");
    EXPECT_EQ(ends[2].state, Task::State::done);
    EXPECT_EQ(ends[3].detail, "it was cut off: it said nothing for 100 ms");
    EXPECT_EQ(launcher.requests, 6);  // the dropped one three times
}

TEST(Dispatching, AnAgentThatDidNotStartIsTriedAgainWithinTheWindow) {
    ScriptedLauncher launcher;
    const auto ends = dispatch_all(launcher, {8, 1h, 1h}, "late reserved");
    EXPECT_EQ(ends[0].state, Task::State::done);
    EXPECT_EQ(launcher.tries, 2);
    EXPECT_EQ(ends[1].state, Task::State::not_free);
    EXPECT_EQ(dispatch_all(launcher, {8, 300ms, 1h}, "starved")[0].state, Task::State::not_free);
}

/// Grants two turns at once. The second lapses while the first runs, until it is requested again.
class LapsingLauncher final : public fleet::Launcher {
public:
    [[nodiscard]] std::size_t default_fan_out() const override { return 1; }
    void clean_up() override {}
    void request(std::span<const fleet::Dispatch> dispatches) override { requests_ += dispatches.size(); }

    std::vector<fleet::QueueStatus> poll(std::span<const fleet::Dispatch> dispatches) override {
        if (requests_ < 2) return {{fleet::QueueStatus::State::waiting}};
        if (requests_ > 2 || dispatches.size() == 2)
            return std::vector<fleet::QueueStatus>(dispatches.size());
        told_ = true;
        return {{fleet::QueueStatus::State::lost}};
    }

    std::string run(const fleet::Dispatch& dispatch, const platform::ProcessListener& listener) override {
        if (dispatch.node == "second" && requests_ == 2) return "its job has ended";
        for (; !told_; std::this_thread::sleep_for(5ms)) listener.on_tick({});
        listener.on_line(hello(dispatch.node));
        listener.on_line(done(dispatch.task));
        return "";
    }

private:
    std::atomic<std::size_t> requests_ = 0;
    std::atomic<bool> told_ = false;
};

TEST(Dispatching, ATurnThatLapsesBeforeItCanStartIsRequestedAgain) {
    LapsingLauncher launcher;
    const auto ends = dispatch_all(launcher, {1, 1h, 30s, 0s}, "first second");
    EXPECT_EQ(ends[0].state, Task::State::done) << ends[0].detail;
    EXPECT_EQ(ends[1].state, Task::State::done) << ends[1].detail;
}

TEST(Dispatching, ANodeThatNeverComesFreeEndsWithTheWindow) {
    ScriptedLauncher launcher;
    const auto ends = dispatch_all(launcher, {8, 1s, 1h}, "busy");
    EXPECT_EQ(ends[0].state, Task::State::not_free);
    EXPECT_THAT(ends[0].detail, HasSubstr("within the window of 1 s"));
}

}  // namespace
}  // namespace fleetvet
