#include "platform/devices/mounts.hpp"

#include <algorithm>
#include <array>
#include <deque>

#include "core/base/text.hpp"
#include "platform/files.hpp"

namespace fleetvet::platform {
namespace {

namespace fs = std::filesystem;

/// The kernel writes a space in a path as \040.
std::string unescaped(std::string_view field) {
    std::string text;
    for (std::size_t i = 0; i < field.size(); ++i) {
        if (field[i] == '\\' && i + 3 < field.size()) {
            text +=
                static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 + field[i + 3] - '0');
            i += 3;
        } else {
            text += field[i];
        }
    }
    return text;
}

/// A later mount on the same point hides an earlier one.
Mount innermost(const std::vector<Mount>& mounts, const fs::path& path) {
    Mount found{"", "unknown"};
    for (const Mount& mount : mounts) {
        if (mount.point.size() >= found.point.size() && lies_in(path.native(), mount.point)) found = mount;
    }
    return found;
}

}  // namespace

bool Mount::is_remote() const {
    constexpr std::array remote{"9p",    "afs",   "autofs", "beegfs", "ceph",     "cifs",
                                "fuse",  "gfs2",  "gpfs",   "lustre", "nfs",      "nfs4",
                                "ocfs2", "panfs", "pvfs2",  "smb3",   "virtiofs", "wekafs"};
    if (type == "fuse.fuse-overlayfs" || type == "fuse.mergerfs") return false;
    return type.starts_with("fuse.") || std::ranges::count(remote, type) > 0;
}

std::vector<Mount> parse_mounts(std::string_view mountinfo) {
    std::vector<Mount> mounts;
    for (const std::string& line : split(mountinfo, '\n')) {
        const std::vector<std::string> fields = split(line, ' ');
        const auto dash = std::ranges::find(fields, "-");
        if (dash - fields.begin() < 6 || fields.end() - dash < 2) continue;
        const auto forbids_writing = [](const std::string& options) {
            return std::ranges::any_of(split(options, ','), [](const std::string& option) {
                return option == "ro" || option == "emergency_ro";
            });
        };
        const bool is_read_only = forbids_writing(fields[5]);
        mounts.push_back({unescaped(fields[4]), dash[1], fields[2], is_read_only,
                          !is_read_only && fields.end() - dash >= 4 && forbids_writing(dash[3])});
    }
    return mounts;
}

Mount mount_of(const fs::path& path) {
    const std::vector<Mount> mounts = parse_mounts(read_file("/proc/self/mountinfo"));
    const fs::path absolute = fs::absolute(path);
    std::deque<fs::path> ahead(absolute.begin(), absolute.end());
    fs::path reached;
    for (int links_left = 40; !ahead.empty();) {
        const fs::path next = (reached / ahead.front()).lexically_normal();
        ahead.pop_front();
        std::error_code ignored;
        const fs::path link =
            links_left > 0 && !innermost(mounts, next).is_remote() ? fs::read_symlink(next, ignored) : "";
        if (link.empty()) {
            reached = next;
        } else {
            ahead.insert(ahead.begin(), link.begin(), link.end());
            --links_left;
        }
    }
    return innermost(mounts, reached);
}

bool is_shared(const StorageTarget& target) {
    return target.shared ? *target.shared : is_s3(target.path) || mount_of(target.path).is_remote();
}

}  // namespace fleetvet::platform
