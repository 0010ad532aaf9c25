// Suites' targets, manifests, listings and the mount table. Nothing here sends a request.

#include <gmock/gmock.h>

#include "agent/suite/storage_targets.hpp"
#include "core/base/text.hpp"
#include "microbench/storage/manifest.hpp"
#include "microbench/storage/s3/s3_volume.hpp"
#include "platform/devices/mounts.hpp"
#include "tests/microbench/storage/message_of.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet::microbench::storage {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::message_of;
using ::testing::Not;

class Targets : public ::testing::Test {
protected:
    agent::Suite suite(const std::string& targets, const std::string& benchmarks = "[storage-io]") const {
        return agent::load_suite(
            files.write("s.yaml", "targets: " + targets + "\nbenchmarks: " + benchmarks));
    }

    static std::string names_for(const agent::Suite& suite, const std::string& benchmark) {
        std::vector<std::string> names;
        for (const StorageTarget& target : targets_of(select_entries(suite, {benchmark}).at(0)))
            names.push_back(target.name);
        return join(names, ",");
    }

    testing::Scratch files;
};

TEST_F(Targets, EachBenchmarkTakesThoseThatSuitIt) {
    const agent::Suite all =
        suite("{a: near, b: {path: /b, cache: 1GiB, same_as: c}, c: 's3://c', d: {manifest: /d/list}}");
    EXPECT_EQ(names_for(all, "storage-io"), "a,b,c");
    EXPECT_EQ(names_for(all, "storage-dataset"), "a,b,c,d");
    EXPECT_EQ(names_for(all, "storage-cache"), "b");
    EXPECT_EQ(names_for(all, "storage-mirror"), "b");
    EXPECT_EQ(names_for(with_dir(all, "/x"), "storage-io"), "dir");
    EXPECT_EQ(names_for(with_dir(all, "/x"), "storage-cache"), "dir");
    EXPECT_EQ(targets_of(all.entries[0])[0].path, files.path("near"));
}

TEST_F(Targets, OnlySharedOnesLimitTheNodes) {
    const agent::Suite all =
        suite("{a: {path: /a, shared: false}, b: {path: /b, shared: yes, max_nodes: 2}, c: 's3://c'}");
    EXPECT_THAT(shared_targets_of(all.entries[0]), ElementsAre(std::pair("b", 2), std::pair("c", 8)));
}

TEST_F(Targets, ABenchmarkWithNoneIsLeftOutUnlessItIsRequired) {
    EXPECT_EQ(select_entries(suite("{}", "[cpu-gemm, storage-io]"), {}).size(), 1);
    EXPECT_EQ(select_entries(with_dir(suite("{}", "[cpu-gemm, storage-io]"), "/x"), {}).size(), 2);
    EXPECT_EQ(select_entries(suite("{}", "[cpu-gemm, {name: storage-io, required: true}]"), {}).size(), 2);
}

TEST_F(Targets, MistakesAreRefusedWithTheirLine) {
    for (const auto& [targets, message] : std::map<std::string, std::string>{
             {"{a b: /x}", "letters, digits"},
             {"{a: {shared: true}}", "needs a `path`"},
             {"{a: {path: /x, readonly: true}}", "did you mean 'read_only'"},
             {"{a: 'https://host/bucket'}", "goes under `endpoint`"},
             {"{a: ~/data}", "no shell"},
             {"{a: 's3://key:hunter2@bucket'}", "credentials come from"},
             {"{a: {path: 's3://b', endpoint: 'https://key:hunter2@host'}}", "takes no credentials"},
             {"{a: {path: 's3://b', endpoint: ''}}", "leave `endpoint` out"},
             {"{a: {path: /x, same_as: a}}", "no other target"},
             {"{a: /data/x/../tmp, b: {path: /data/, read_only: true}}", "lies inside 'b'"},
             {"{a: {path: /x, copy_of: b}, b: {path: /y, read_only: true}}", "written through 'b'"}}) {
        const std::string& text = targets;
        EXPECT_THAT(message_of([&] { suite(text); }),
                    AllOf(HasSubstr("s.yaml:1:"), HasSubstr(message), Not(HasSubstr("hunter2"))));
    }
    const std::string listing = "[{name: storage-io, params: {targets: [hot]}}]";
    EXPECT_THAT(message_of([&] { suite("{hut: /x}", listing); }), HasSubstr("did you mean 'hut'"));
    EXPECT_THAT(message_of([&] { suite("{hot: {path: /x, read_only: true}}", listing); }),
                HasSubstr("it is read-only"));
}

std::string members_of(const std::string& text, const std::string& base = "/data") {
    const Manifest manifest = parse_manifest(text, "m", base);
    return manifest.root + ' ' + join(manifest.names, "|");
}

TEST(Manifests, ComeAsLinesOrInSageMakersTwoForms) {
    EXPECT_EQ(members_of("\xef\xbb\xbf# train\r\n./a b.jpg \r\n\r\n\"c,d\"\r\n/other/e"),
              "/ data/a b.jpg|data/c,d|other/e");
    EXPECT_EQ(members_of("x\ny", "s3://b/set"), "s3://b/ set/x|set/y");
    EXPECT_EQ(members_of(R"([{"prefix": "s3://b/p/"}, "x", "deep/y"])"), "s3://b/ p/x|p/deep/y");
    EXPECT_EQ(members_of(R"({"source-ref": "s3://b/x", "label": {"boxes": [[1]]}})"), "s3://b/ x");
}

TEST(Manifests, FaultsNameTheirPlace) {
    const auto fault_in = [](const std::string& text) { return message_of([&] { members_of(text); }); };
    EXPECT_THAT(fault_in("s3://a/x\n\ns3://b/y"), HasSubstr("m: line 3: it is not in the bucket"));
    EXPECT_THAT(fault_in("{\"source\": 1}"), HasSubstr("m: line 1: expected a JSON object"));
    EXPECT_THAT(fault_in("[\"a\", 7]"), HasSubstr("m: entry 2"));
    EXPECT_THAT(fault_in(std::string(10'000, '[')), HasSubstr("not valid JSON"));
    EXPECT_THAT(fault_in("# nothing\n"), HasSubstr("lists no file"));
}

TEST(S3Listing, GivesObjectsFoldersAndTheNextToken) {
    const S3Page page = parse_s3_page(
        "<ListBucketResult><Contents><Key>a&amp;b</Key><Size>5000000000</Size></Contents>"
        "<CommonPrefixes><Prefix>p/</Prefix></CommonPrefixes><IsTruncated>true</IsTruncated>"
        "<NextContinuationToken>t=</NextContinuationToken></ListBucketResult>");
    EXPECT_EQ(page.objects.at(0).name, "a&b");
    EXPECT_EQ(page.objects.at(0).size_bytes, 5'000'000'000);
    EXPECT_THAT(page.folders, ElementsAre("p/"));
    EXPECT_EQ(page.next, "t=");
    EXPECT_THAT(message_of([] { static_cast<void>(parse_s3_page("<html/>")); }), HasSubstr("speaks S3"));
}

TEST(Mounts, TellRemoteOnesFromLocalOnes) {
    const std::vector<platform::Mount> mounts = platform::parse_mounts(
        "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
        "31 20 0:40 / /mnt/hot\\040tier rw - nfs4 filer:/x rw\nnonsense\n");
    ASSERT_EQ(mounts.size(), 2);
    EXPECT_FALSE(mounts[0].is_remote());
    EXPECT_EQ(mounts[1].point, "/mnt/hot tier");
    EXPECT_TRUE(mounts[1].is_remote());
}

TEST(Mounts, AreFoundThroughLinks) {
    const testing::Scratch files;
    std::filesystem::create_symlink("/proc", files.path("link"));
    std::filesystem::create_symlink("loop", files.path("loop"));
    EXPECT_EQ(platform::mount_of(files.path("link/absent")).type, "proc");
    EXPECT_EQ(platform::mount_of(files.path("loop/x")).point, platform::mount_of(files.folder()).point);
}

}  // namespace
}  // namespace fleetvet::microbench::storage
