// Full disks, damaged stores, and files that another user has planted.

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "platform/files.hpp"
#include "tests/e2e/stocked_site.hpp"

namespace fleetvet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

/// A policy for the site's suite, and `check` on a node of its own.
class Checked : public StockedSite {
protected:
    void write_policy() const {
        site.configure("check: {suite: brief.yaml}");
        ASSERT_EQ(
            site({"nightly", "--via", "ssh", "--nodes", "n[1-6]", "--db", files.path("fleet.db")}).status, 0);
        ASSERT_EQ(site({"export", "--format", "policy", "--out", files.path("policy"), "--db",
                        files.path("fleet.db")})
                      .status,
                  0);
    }

    Finished check() const { return site({"check", "--policy", files.path("policy"), "--node", "new"}); }
    Finished cached() const { return site({"check", "--cached", "--node", "new"}); }
};

/// The store is on a small file system that only this process and its children can see.
class FullDisk : public Checked {
protected:
    void SetUp() override {
        fs::create_directory(disk);
        if (::unshare(CLONE_NEWNS) != 0 ||
            ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
            ::mount("tmpfs", disk.c_str(), "tmpfs", 0, "size=8m,mode=755") != 0)
            GTEST_SKIP() << "mounting a small disk takes root: " << platform::last_system_error();
        store = disk / "store.db";
    }

    void TearDown() override { ::umount2(disk.c_str(), MNT_DETACH); }

    void leave_room(std::size_t room_bytes) const {
        free_the_disk();
        struct statvfs status {};
        ASSERT_EQ(::statvfs(disk.c_str(), &status), 0);
        const platform::FileDescriptor ballast(
            ::open((disk / "ballast").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        ASSERT_EQ(::posix_fallocate(ballast.get(), 0,
                                    static_cast<off_t>(status.f_bavail * status.f_frsize - room_bytes)),
                  0);
    }

    void free_the_disk() const { fs::remove(disk / "ballast"); }

    fs::path disk = files.path("disk");
};

TEST_F(FullDisk, AWriteSaysSoAndChangesNothingWhileReadingGoesOn) {
    run({"import", day_file(0), day_file(1), day_file(2)});
    const std::string before = platform::read_file(store);
    const std::vector<Arguments> writes{
        {"import", day_file(3), day_file(4)}, {"learn"}, {"prune", "--until", "1d", "--delete", "--apply"}};
    for (int round = 0; round < rounds(); ++round) {
        // The import alone takes 190 kB, and any change a page of 16 kB in the journal.
        leave_room(round == 0 ? 0 : random.below(190'000));
        for (const Arguments& write : std::span(writes).first(round == 0 ? writes.size() : 1)) {
            const Finished refused = run(write);
            EXPECT_EQ(refused.status, 2) << write[0];
            EXPECT_THAT(refused.err, AllOf(HasSubstr("nothing was changed"), HasSubstr("free space")))
                << write[0];
            ASSERT_EQ(sound_results(), 3 * results_a_day);
            ASSERT_TRUE(platform::read_file(store) == before) << write[0];
        }
    }
    free_the_disk();
    EXPECT_EQ(run(writes[0]).status, 0);
    EXPECT_EQ(sound_results(), 5 * results_a_day);
}

TEST_F(FullDisk, AnExportLeavesTheOldFile) {
    run({"import", day_file(0)});
    const std::string out = files.write("disk/results.csv", "old");
    leave_room(20'000);
    EXPECT_THAT(run({"export", "--format", "csv", "--out", out}).err, HasSubstr("No space left"));
    EXPECT_EQ(platform::read_file(out), "old");
}

TEST_F(FullDisk, ANightThatRanOutOfRoomResumesWithEachResultOnce) {
    for (int round = 0; round < (rounds() + 1) / 2 && !HasFailure(); ++round) {
        SCOPED_TRACE(round);
        fs::remove(store);
        run({"import", files.write("one.csv", "node,benchmark,metric,value\nother,b,m,1\n")});
        const Arguments night = stage_night();
        leave_room(40'000 + random.below(200'000));
        const Finished first = run(night);
        free_the_disk();
        if (first.status != 1) {
            EXPECT_THAT(first.err, HasSubstr("free space"));
            EXPECT_EQ(run(night).status, 1);
        }
        expect_one_whole_night();
    }
}

TEST_F(FullDisk, ANodeThatCannotSpoolIsStillMeasured) {
    site.fleetvet.environment["XDG_STATE_HOME"] = disk;
    store = files.path("store.db");
    leave_room(0);
    EXPECT_THAT(run(stage_night()).out, HasSubstr("results are not spooled"));
    expect_one_whole_night();
}

TEST_F(FullDisk, AnOldPassDoesNotAdmitANodeWhoseFailureCouldNotBeKept) {
    write_policy();
    site.fleetvet.environment["XDG_STATE_HOME"] = disk;
    check();
    ASSERT_EQ(cached().status, 0);
    leave_room(0);
    site.stage("new", "value=700");
    EXPECT_EQ(check().status, 1);
    EXPECT_EQ(cached().status, 3);
}

class Damage : public StockedSite {
protected:
    Damage() {
        run({"import", day_file(0), day_file(1), day_file(2)});
        run({"learn"});
        sound = platform::read_file(store);
    }

    void expect_refusals(const std::string& damaged, const std::vector<Arguments>& commands) const {
        files.write("store.db", damaged);
        for (const Arguments& command : commands) {
            const Finished finished = run(command);
            EXPECT_EQ(finished.status, 2) << command[0];
            EXPECT_THAT(finished.err, AllOf(HasSubstr(store), HasSubstr("left as it is"))) << command[0];
            ASSERT_TRUE(platform::read_file(store) == damaged) << command[0];
        }
    }

    std::string sound;
};

TEST_F(Damage, AStoreThatIsCutShortOrHasLostItsHeadIsRefusedByEveryCommand) {
    const std::vector<Arguments> commands{{"import", day_file(3)},
                                          {"learn"},
                                          {"judge"},
                                          {"history", "s1"},
                                          {"export"},
                                          {"run"},
                                          stage_night(),
                                          {"prune", "--until", "1d", "--delete", "--apply"}};
    expect_refusals(sound.substr(0, sound.size() / 2), commands);
    expect_refusals(sound.substr(0, sound.size() - 4096), commands);
    expect_refusals(std::string(sound).replace(0, 512, 512, '\0'), commands);
}

TEST_F(Damage, AValueThatChangedOnTheDiskIsNeverJudged) {
    run({"import", files.write("one.csv", "node,benchmark,metric,better,value\nx,b,m1,higher,123.456\n")});
    std::string damaged = platform::read_file(store);
    const double value = 123.456;
    damaged.at(damaged.rfind(std::string_view(reinterpret_cast<const char*>(&value), sizeof value)) + 6) ^=
        0x10;
    expect_refusals(damaged, {{"judge"}, {"learn"}, {"export"}, {"status", "--verify"}});
}

TEST_F(Damage, ALostBlockIsReportedOrHeldNothing) {
    constexpr std::size_t block = 4096;
    const std::string records = run({"export"}).out;
    for (int round = 0; round < 2 * rounds(); ++round) {
        SCOPED_TRACE(round);
        std::string damaged = sound;
        while (damaged == sound)
            damaged.replace(random.below(sound.size() / block) * block, block, block, '\0');
        files.write("store.db", damaged);
        const Finished exported = run({"export"});
        EXPECT_TRUE(exported.status == 2 || exported.out == records) << exported.status;
        if (run({"status", "--verify"}).status == 0) {
            EXPECT_EQ(exported.status, 0) << exported.err;
        } else {
            expect_refusals(damaged, {{"status", "--verify"}});
        }
    }
}

/// SQLite keeps a page's first rows at its end, and takes zeros there for rows.
TEST_F(Damage, APageThatHasLostItsEndHidesNoResult) {
    constexpr std::size_t page = 16384;
    constexpr std::size_t block = 4096;
    const std::string records = run({"export"}).out;
    for (std::size_t end = page; end <= sound.size(); end += page) {
        files.write("store.db", std::string(sound).replace(end - block, block, block, '\0'));
        const Finished exported = run({"export"});
        EXPECT_TRUE(exported.status == 2 || exported.out == records) << end;
    }
}

/// Root makes what the user `nobody` would have made.
class Planting : public Checked {
protected:
    void SetUp() override {
        if (::lchown(files.write("probe", "").c_str(), nobody, nobody) != 0)
            GTEST_SKIP() << "giving a file to another user takes root: " << platform::last_system_error();
        write_policy();
        ASSERT_EQ(check().status, 0);
        ASSERT_EQ(cached().status, 0);
    }

    static void give_away(const fs::path& path, uid_t user = nobody, gid_t group = nobody) {
        ASSERT_EQ(::lchown(path.c_str(), user, group), 0) << path;
    }

    void expect_distrust() const {
        EXPECT_THAT(cached().err, HasSubstr("not trusted"));
        const Finished measured = check();
        EXPECT_THAT(measured.out, StartsWith("healthy: passed the whole suite"));
        EXPECT_THAT(measured.err, HasSubstr("not trusted"));
    }

    static constexpr uid_t nobody = 65534;
    fs::path nodes_folder = files.path("state/fleetvet/nodes");
};

TEST_F(Planting, AVerdictIsNotBelievedIfAnotherUserOwnsItOrAnyFolderAboveIt) {
    for (fs::path path = nodes_folder / "new/last-check.json"; path != files.folder();
         path = path.parent_path()) {
        SCOPED_TRACE(path);
        give_away(path);
        expect_distrust();
        give_away(path, 0, nobody);
        fs::permissions(path, fs::perms::group_write, fs::perm_options::add);
        EXPECT_THAT(cached().err, HasSubstr("not trusted"));
        give_away(path, 0, 0);
    }
    EXPECT_EQ(cached().status, 0);
}

TEST_F(Planting, AnotherUsersLinkRedirectsNothingThoughRootsOwnIsFollowed) {
    const fs::path elsewhere = files.path("elsewhere");
    fs::rename(nodes_folder, elsewhere);
    fs::create_symlink(elsewhere, nodes_folder);
    EXPECT_EQ(cached().status, 0);
    give_away(nodes_folder);
    fs::remove_all(elsewhere);
    fs::create_directory(elsewhere);
    expect_distrust();
    EXPECT_THAT(run(stage_night()).out, HasSubstr("results are not spooled"));
    EXPECT_TRUE(fs::is_empty(elsewhere));
}

TEST_F(Planting, APlantedCohortDoesNotMakeGpusSeemToHaveVanished) {
    const fs::path memory = nodes_folder / "new/cohort";
    const auto cohort = [&] { return site({"run", "--node", "new", "--no-store", "--json"}).out; };
    files.write(memory.string(), platform::read_file(memory) + "planted-gpu\n");
    EXPECT_THAT(cohort(), HasSubstr("planted-gpu"));
    give_away(memory);
    EXPECT_THAT(cohort(), AllOf(HasSubstr("cohort"), ::testing::Not(HasSubstr("planted-gpu"))));
}

TEST_F(Planting, EvenWithNoUmaskOthersCanWriteNothingAndCannotHoldTheSpoolsLock) {
    fs::remove_all(files.path("state"));
    const mode_t mask = ::umask(0);
    check();
    run(stage_night());
    ::umask(mask);
    int locks = 0;
    for (const auto& entry : fs::recursive_directory_iterator(files.path("state"))) {
        const bool is_lock = entry.path().extension() == ".lock";
        const fs::perms forbidden = is_lock ? fs::perms::group_all | fs::perms::others_all
                                            : fs::perms::group_write | fs::perms::others_write;
        EXPECT_EQ(entry.status().permissions() & forbidden, fs::perms::none) << entry.path();
        locks += is_lock ? 1 : 0;
    }
    EXPECT_EQ(locks, 6);
}

TEST_F(Planting, TheNodeLockIsNotTakenThroughALinkOfEitherKind) {
    const std::string target = files.write("precious", "text");
    const std::string lock = files.path("node.lock");
    fs::remove(lock);
    fs::create_hard_link(target, lock);
    EXPECT_THAT(check().err, HasSubstr("hard link"));
    fs::remove(lock);
    fs::create_symlink(files.path("absent"), lock);
    EXPECT_THAT(check().err, HasSubstr("symbolic link"));
    EXPECT_FALSE(fs::exists(files.path("absent")));
}

}  // namespace
}  // namespace fleetvet::testing
