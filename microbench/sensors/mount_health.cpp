#include "microbench/sensors/mount_health.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/sources.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::sensors {
namespace {

using platform::Mount;

/// Both the share and the amount must be small: 1% of a large disk is room enough, as is most of a small one.
bool has_less_than(double bytes, const MountUsage& usage) {
    return usage.free_bytes < std::min(bytes, 0.01 * (usage.used_bytes + usage.free_bytes));
}

bool is_nearly_full(const MountUsage& usage) {
    return has_less_than(0x1p30, usage);
}

/// A filesystem stops taking files some megabytes short of nothing.
bool is_full(const MountUsage& usage) {
    return has_less_than(16 * 0x1p20, usage);
}

bool lacks_inodes(const MountUsage& usage) {
    return usage.inodes > 0 && usage.free_inodes == 0;
}

/// Others, such as a refusal, say nothing of the mount.
bool is_broken(const MountUsage& usage) {
    constexpr std::array errors{EIO, ESTALE, ENOTCONN, ETIMEDOUT, EHOSTDOWN, ESHUTDOWN, ECONNABORTED};
    return std::ranges::count(errors, usage.error) > 0;
}

/// Images, overlays and what lives in memory are full by design, or by a job's own doing.
bool is_writable_disk(const Mount& mount) {
    constexpr std::array types{"btrfs", "ext2", "ext3", "ext4", "f2fs", "xfs", "zfs"};
    return std::ranges::count(types, mount.type) > 0 && !mount.is_read_only && !lies_in(mount.point, "/boot");
}

/// Asking an automounter would make it mount.
bool is_served(const Mount& mount) {
    return mount.is_remote() && mount.type != "autofs" && !lies_in(mount.point, "/run/user");
}

/// No job starts without these.
bool is_vital(const Mount& mount) {
    return mount.point == "/" || mount.point == "/tmp" || mount.point == "/var";
}

struct ProbedMount {
    Mount mount;
    std::optional<MountUsage> usage;  ///< Nothing if it hangs.

    /// Why it cannot be used at all, or nothing.
    [[nodiscard]] std::string outage() const {
        if (!usage) return fmt::format("{} ({}) does not answer", mount.point, mount.type);
        if (!is_broken(*usage)) return "";
        return fmt::format("{} ({}) is broken: {}", mount.point, mount.type,
                           std::generic_category().message(usage->error));
    }
};

/// Each filesystem is asked once, at its most telling place, however often it is mounted.
std::vector<ProbedMount> probe_all(const std::vector<Mount>& mounts, bool (*is_wanted)(const Mount&),
                                   const MountProbe& probe, Deadline deadline) {
    std::map<std::string, const Mount*> visible;
    for (const Mount& mount : mounts) visible[mount.point] = &mount;
    std::map<std::string, const Mount*> by_device;
    const auto rank = [](const Mount* mount) { return std::pair(!is_vital(*mount), mount->point.size()); };
    for (const auto& [point, mount] : visible) {
        if (!is_wanted(*mount)) continue;
        const Mount*& best = by_device[mount->device];
        if (best == nullptr || rank(mount) < rank(best)) best = mount;
    }
    std::vector<ProbedMount> probed;
    std::vector<std::future<MountUsage>> pending;
    for (const auto& [point, mount] : visible) {
        if (by_device[mount->device] != mount) continue;
        probed.push_back({*mount});
        pending.push_back(start_detached([probe, own = *mount] { return probe(own); }));
    }
    for (std::size_t i = 0; i < probed.size(); ++i) {
        if (pending[i].wait_until(deadline) == std::future_status::ready) probed[i].usage = pending[i].get();
    }
    return probed;
}

MountUsage usage_under(const std::filesystem::path& root, const Mount& mount) {
    const std::filesystem::path path = root / std::filesystem::path(mount.point).relative_path();
    if (root != "/") {
        // What lies there may be a mere folder of this system's, and not the node's mount.
        struct stat place {};
        if (::stat(path.c_str(), &place) != 0) return {errno};
        if (fmt::format("{}:{}", major(place.st_dev), minor(place.st_dev)) != mount.device) return {ENOENT};
    }
    struct statvfs facts {};
    if (::statvfs(path.c_str(), &facts) != 0) return {errno};
    const auto bytes = [&](fsblkcnt_t blocks) {
        return static_cast<double>(blocks) * static_cast<double>(facts.f_frsize);
    };
    return {0, bytes(facts.f_blocks) - bytes(facts.f_bfree), bytes(facts.f_bavail),
            static_cast<double>(facts.f_files), static_cast<double>(facts.f_ffree)};
}

/// Under another root, `self` is this container and process 1 is the node.
std::vector<Mount> mounts_of(const Machine& machine) {
    const auto of_node =
        machine.root == "/" ? std::nullopt : platform::read_attribute(machine.root / "proc/1/mountinfo");
    return platform::parse_mounts(of_node ? *of_node
                                          : platform::read_file(machine.root / "proc/self/mountinfo"));
}

MountProbe probe_under(const Machine& machine) {
    return [root = machine.root](const Mount& mount) { return usage_under(root, mount); };
}

}  // namespace

std::vector<Record> disk_records(const std::vector<Mount>& mounts, const MountProbe& probe,
                                 Deadline deadline) {
    std::vector<std::string> faults;
    std::vector<std::string> crowded;
    std::vector<std::string> full;
    bool has_disk = false;
    for (const ProbedMount& one : probe_all(mounts, is_writable_disk, probe, deadline)) {
        const std::string& point = one.mount.point;
        const std::string outage = one.outage();
        if (!outage.empty()) faults.push_back(outage);
        has_disk = has_disk || !outage.empty();
        if (!one.usage || one.usage->error != 0) continue;
        has_disk = true;
        if (one.mount.is_frozen)
            faults.push_back(point + " is mounted for writing, but has become read-only");
        if (is_full(*one.usage) || lacks_inodes(*one.usage)) {
            (is_vital(one.mount) ? full : crowded)
                .push_back(point + (is_full(*one.usage) ? " is full" : " has no inode left"));
        } else if (is_nearly_full(*one.usage)) {
            crowded.push_back(point + " is nearly full");
        }
    }
    if (!has_disk) throw Error("no disk is mounted for writing");
    return {warning("disk_faults", faults, FaultKind::storage, Action::check_storage),
            warning("full_disks", crowded, FaultKind::storage, Action::check_storage),
            failure("full_system_disks", full, FaultKind::storage, Action::check_storage)};
}

std::vector<Record> shared_mount_records(const std::vector<Mount>& mounts, const MountProbe& probe,
                                         Deadline deadline) {
    std::vector<std::string> hung;
    std::vector<std::string> full;
    for (const ProbedMount& one : probe_all(mounts, is_served, probe, deadline)) {
        if (std::string outage = one.outage(); !outage.empty()) hung.push_back(std::move(outage));
        // A FUSE daemon makes up its figures.
        if (one.usage && !one.mount.is_read_only && !one.mount.type.starts_with("fuse") &&
            is_nearly_full(*one.usage))
            full.push_back(one.mount.point + " is full, or nearly");
    }
    return {warning("hung_mounts", hung, FaultKind::storage, Action::check_storage),
            warning("full_shared_mounts", full, FaultKind::storage, Action::check_storage)};
}

std::vector<Record> read_disks(const Machine& machine) {
    return disk_records(mounts_of(machine), probe_under(machine), machine.deadline);
}

std::vector<Record> read_shared_mounts(const Machine& machine) {
    return shared_mount_records(mounts_of(machine), probe_under(machine), machine.deadline);
}

}  // namespace fleetvet::microbench::sensors
