// SIGKILL at seeded moments, and readers beside a writer. Whatever the moment, the same must hold.

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <thread>

#include "core/base/text.hpp"
#include "platform/files.hpp"
#include "tests/e2e/stocked_site.hpp"

namespace fleetvet::testing {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using ::testing::AnyOf;
using ::testing::HasSubstr;

class Killing : public StockedSite {
protected:
    /// Runs it to its end, and notes how long that takes.
    Finished rehearse(const Arguments& arguments) {
        const auto begun = Clock::now();
        Finished finished = run(arguments);
        usual = Clock::now() - begun;
        EXPECT_NE(finished.status, 2) << finished.err;
        return finished;
    }

    /// SQLite's writer locks byte 120 of the log's index.
    [[nodiscard]] bool is_writing() const {
        const platform::FileDescriptor index(::open((store + "-shm").c_str(), O_RDONLY | O_CLOEXEC));
        struct flock lock {
            .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 120, .l_len = 1
        };
        return index && ::fcntl(index.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    }

    /// A transaction is a small part of a command's time, so every other kill waits for one to begin.
    Finished kill_at_random(const Arguments& arguments) {
        Running running = start(arguments);
        const auto end = Clock::now() + usual;
        if (++kills % 2 == 0) {
            std::this_thread::sleep_for(usual * random.uniform(0.1, 1));
        } else {
            std::this_thread::sleep_for(usual * random.uniform(0, 0.5));
            while (!is_writing() && Clock::now() < end) std::this_thread::sleep_for(Seconds{1e-4});
            std::this_thread::sleep_for(Seconds{random.exponential(1e-3)});
        }
        if (is_writing()) ++hits_in_transaction;
        ::kill(running.pid(), SIGKILL);
        Finished finished = running.wait();
        if (finished.status == 128 + SIGKILL) ++hits;
        return finished;
    }

    void TearDown() override {
        if (kills > 0)
            fmt::print("{} of {} kills hit, {} in a transaction\n", hits, kills, hits_in_transaction);
    }

    Seconds usual{};
    int kills = 0;
    int hits = 0;
    int hits_in_transaction = 0;
};

TEST_F(Killing, AnImportIsWholeOrAbsentAndTheSameCommandCompletesIt) {
    for (int round = 0; round < rounds(); ++round) {
        if (round % 10 == 0) {
            fs::remove(store);
            rehearse({"import", day_file(0), day_file(1)});
        }
        const int before = sound_results();
        const int after = before + 2 * results_a_day;
        const Arguments import{"import", day_file(2 * (round % 10) + 2), day_file(2 * (round % 10) + 3)};
        const bool acknowledged = !kill_at_random(import).out.empty();
        ASSERT_THAT(sound_results(), AnyOf(acknowledged ? after : before, after)) << round;
        ASSERT_EQ(run(import).status, 0);
        ASSERT_EQ(sound_results(), after) << round;
    }
}

TEST_F(Killing, TheFirstImportLeavesNoStoreThatTheNextCannotUse) {
    const Arguments import{"import", day_file(0)};
    rehearse(import);
    for (int round = 0; round < rounds(); ++round) {
        fs::remove(store);
        kill_at_random(import);
        ASSERT_EQ(run(import).status, 0) << round;
        ASSERT_EQ(sound_results(), results_a_day) << round;
    }
}

TEST_F(Killing, TheLearnerAddsAWholeVersionOrNone) {
    run({"import", day_file(0)});
    rehearse({"learn"});
    const auto judged = [&] { return site.json({"judge", "--db", store}); };
    const auto verdicts = judged()["nodes"];
    for (int round = 0, version = 1; round < rounds(); ++round) {
        const bool acknowledged = !kill_at_random({"learn"}).out.empty();
        const auto judgement = judged();
        ASSERT_THAT(judgement["criteria_version"].get<int>(),
                    AnyOf(acknowledged ? version + 1 : version, version + 1));
        ASSERT_EQ(judgement["nodes"], verdicts) << round;
        version = judgement["criteria_version"];
    }
    EXPECT_EQ(sound_results(), results_a_day);
}

TEST_F(Killing, PruningRemovesAllThatItShouldOrNothing) {
    run({"import", day_file(0), day_file(1), day_file(2), day_file(3), day_file(4)});
    const std::string whole = platform::read_file(store);
    const Arguments prune{"prune", "--until", "1d", "--delete", "--apply", "--shrink"};
    rehearse(prune);
    for (int round = 0; round < rounds(); ++round) {
        files.write("store.db", whole);
        const bool acknowledged = !kill_at_random(prune).out.empty();
        ASSERT_THAT(sound_results() / results_a_day, AnyOf(acknowledged ? 2 : 5, 2)) << round;
    }
}

TEST_F(Killing, AnExportLeavesTheOldFileOrTheNewAndNothingElse) {
    run({"import", day_file(0), day_file(1)});
    const std::string out = files.write("out/results.csv", "");
    const Arguments command{"export", "--format", "csv", "--out", out};
    rehearse(command);
    const std::string whole = platform::read_file(out);
    for (int round = 0; round < rounds(); ++round) {
        files.write("out/results.csv", "old");
        kill_at_random(command);
        for (const auto& entry : fs::directory_iterator(files.path("out"))) {
            const std::string text = platform::read_file(entry.path());
            ASSERT_TRUE(text == "old" || text == whole) << entry.path() << " has " << text.size() << " bytes";
        }
    }
}

TEST_F(Killing, ARunHasStoredAllThatItPrinted) {
    const Arguments command{"run", "--json", "--wait", "60s"};
    rehearse(command);
    for (int round = 0; round < rounds(); ++round) {
        const std::string printed = kill_at_random(command).out;
        const std::string stored = run({"export"}).out;
        for (const std::string& line : split(printed, '\n')) ASSERT_THAT(stored, HasSubstr(line)) << round;
    }
    EXPECT_GE(sound_results(), 3);
}

TEST_F(Killing, TheControllerEndsItsNightWithEachResultOnceAndTheDefectHeld) {
    rehearse(stage_night());
    for (int round = 0; round < rounds() && !HasFailure(); ++round) {
        SCOPED_TRACE(round);
        fs::remove(store);
        const Arguments night = stage_night();
        kill_at_random(night);
        const std::string status = run({"status"}).out;
        if (status.find("and found") == std::string::npos) {
            const Finished resumed = run(night);
            ASSERT_EQ(resumed.status, 1) << resumed.err;
        }
        expect_one_whole_night();
    }
}

TEST_F(Killing, AHoldThatWasRecordedAndNotMadeIsMadeOnResuming) {
    const Arguments night = stage_night();
    site.configure(R"(quarantine:
  hold: [sh, -c, 'if [ -e "$SITE/paused" ]; then : > "$SITE/held.$FLEETVET_NODE"; else : > "$SITE/paused"; sleep 60; fi']
  release: ['true']
)");
    Running first = start(night);
    site.wait_for_file("paused");
    ::kill(first.pid(), SIGKILL);
    first.wait();
    ASSERT_FALSE(fs::exists(files.path("held.n2")));
    EXPECT_EQ(run(night).status, 1);
    expect_one_whole_night();
}

TEST_F(Killing, WhatAnAgentSentArrivesOnceThoughItWasKilledAndNobodyHeard) {
    const Arguments night{"nightly", "--via", "ssh", "--nodes", "n[1-4]", "--only", "first,second"};
    site.stage("n1", "sleep 0.02");
    rehearse(night);
    for (int round = 0; round < rounds(); ++round) {
        site.stage_connection("n1",
                              fmt::format(R"(timeout -s KILL {:.4f} sh -c "$3" >> "$SITE/sent"; exit 255)",
                                          (usual * random.uniform(0.05, 0.7)).count()));
        ASSERT_EQ(run(night).status, 3) << round;
    }
    site.stage_connection("n1", "");
    ASSERT_EQ(run(night).status, 0);
    const std::vector<std::string> stored = split(run({"export", "--nodes", "n1"}).out, '\n');
    for (const std::string& line : split(platform::read_file(files.path("sent")), '\n')) {
        if (line.find("\"values\"") == std::string::npos) continue;
        EXPECT_EQ(std::ranges::count(stored, line), 1) << line;
    }
    EXPECT_GT(sound_results(), 0);
}

using Sharing = StockedSite;

TEST_F(Sharing, ReadersSeeOnlyWholeImportsWhileTwoWritersTakeTurns) {
    run({"import", day_file(0)});
    const int imports = std::min(rounds(), 30);
    std::vector<std::string> days;
    for (int day = 1; day <= 2 * imports; ++day) days.push_back(day_file(day));
    const auto write = [&](std::size_t first) {
        for (std::size_t day = first; day < days.size(); day += 2) {
            EXPECT_EQ(run({"import", days[day]}).status, 0);
            EXPECT_EQ(run({"learn"}).status, 0);
        }
    };
    std::array writers{std::async(std::launch::async, write, 0), std::async(std::launch::async, write, 1)};
    const auto is_done = [](const auto& writer) {
        return writer.wait_for(Seconds{}) == std::future_status::ready;
    };
    int seen = 0;
    do {
        const int counted = site.json({"stats", "--db", store})["benchmarks"][0]["ok"];
        EXPECT_EQ(counted % results_a_day, 0);
        EXPECT_GE(counted, seen);
        seen = counted;
        const Finished exported = run({"export"});
        EXPECT_EQ(exported.status, 0) << exported.err;
        EXPECT_EQ(std::ranges::count(exported.out, '\n') % results_a_day, 0);
        EXPECT_EQ(run({"judge"}).err, "");
        EXPECT_EQ(run({"history", "s1"}).status, 0);
    } while (!std::ranges::all_of(writers, is_done));
    EXPECT_EQ(sound_results(), (2 * imports + 1) * results_a_day);
}

}  // namespace
}  // namespace fleetvet::testing
