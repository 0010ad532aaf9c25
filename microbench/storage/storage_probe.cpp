#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/storage/data_set.hpp"
#include "microbench/storage/target_session.hpp"
#include "microbench/storage/workload/io_engine.hpp"
#include "platform/devices/mounts.hpp"

namespace fleetvet::microbench::storage {
namespace {

/// Twice the most that a benchmark keeps at once by default.
constexpr std::uint64_t enough_free_bytes = gibibyte;

void warn(TargetSession& visit, std::string advice) {
    visit.report({.outcome = Outcome::unsupported, .detail = std::move(advice)});
}

void describe(TargetSession& visit, std::string_view state) {
    visit.report("probe", "", Better::unknown, {1},
                 fmt::format("{} ({}) {}", printable(visit.target.path), visit.kind(), state));
    if (visit.throttled_requests() > 0)
        warn(visit,
             "the service throttles even a few requests, and what it throttles is not judged; see what else "
             "loads this prefix");
}

void advise_on_folder(TargetSession& visit, const DataSet& page) {
    if (visit.is_shared() && !platform::mount_of(visit.target.path).is_remote())
        warn(visit, "the suite calls it shared, but it lies on a local disk; check that it is mounted");
    if (!page.evict(1))
        warn(visit, "it lies in memory, so no disk is measured; name a folder on the disk that jobs use");
    if (const std::string why = direct_refusal(page.volume->location() + page.items[0].name); !why.empty()) {
        warn(visit,
             fmt::format("O_DIRECT is refused ({}), so storage-io gives _buffered metrics; see whether "
                         "the mount has an option for direct I/O",
                         why));
    }
    if (const std::string why = uring_refusal(); !why.empty()) {
        warn(visit, fmt::format("io_uring is refused ({}), so storage-io gives _threads metrics; allow it in "
                                "the container's seccomp profile, or in kernel.io_uring_disabled",
                                why));
    }
}

}  // namespace

/// For `doctor`: an `ok` record says what the target is, and each `unsupported` one is a warning.
void run_storage_probe(TargetSession& visit) {
    if (visit.target.read_only) {
        const DataSet set = find_data_set(visit, 100, 4);
        set.read_all({{Piece{.size_bytes = 1}}}, 1);
        return describe(visit, "can be read");
    }
    const Workspace workspace = visit.make_workspace(visit.target, page_bytes);
    const DataSet page = write_data_set(workspace, "probe", 1, page_bytes, 1);
    page.read_all(cut(page.items, page_bytes), 1);
    const std::string refusal = workspace.files().rehearse_save(Workspace::file_name("save", 0));
    const std::optional<std::uint64_t> free = workspace.files().free_bytes();
    describe(visit, free ? fmt::format("can be written, and has {:.1f} GiB free",
                                       static_cast<double>(*free) / gibibyte)
                         : "can be written");
    if (!refusal.empty()) warn(visit, refusal);
    if (free && *free < enough_free_bytes)
        warn(visit, "the default sizes need 1 GiB free; free some space, or lower the sizes in a suite");
    if (!is_s3(visit.target.path)) advise_on_folder(visit, page);
}

}  // namespace fleetvet::microbench::storage
