#include "agent/health/xid.hpp"

#include <fcntl.h>
#include <sys/klog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <utility>

#include "agent/health/gpu_health.hpp"
#include "agent/health/xid_memory.hpp"
#include "agent/state/last_check.hpp"
#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "health/xid_records.hpp"
#include "platform/files.hpp"

namespace fleetvet::agent {
namespace {

/// This boot's log, from /dev/kmsg. Only a privileged container has that device, so without it the log comes
/// from syslog(2), which takes no more than CAP_SYSLOG. A ring can have tens of megabytes, so only the
/// driver's lines are kept, and the first of all, which tells how far back the ring reaches.
class KernelLog {
public:
    explicit KernelLog(const std::filesystem::path& root)
        : device_(::open((root / "dev/kmsg").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
        if (device_) return;
        const std::string cause = platform::last_system_error();
        // The call knows only the kernel that we run on, which need not be that of another root.
        if (root == "/" && ::klogctl(ring_size, nullptr, 0) > 0) return;
        problem = fmt::format("cannot read {}: {}; run as root or with CAP_SYSLOG to see Xids",
                              (root / "dev/kmsg").string(), cause);
    }

    /// Adds what the log has gained since the last call.
    void read() { device_ ? read_device() : read_ring(); }

    std::string text;
    std::optional<std::string> problem;

private:
    static constexpr int read_all = 3;
    static constexpr int ring_size = 10;

    void keep(std::string_view lines) {
        while (!lines.empty()) {
            const std::string_view line = lines.substr(0, lines.find('\n'));
            if (text.empty() || health::may_concern_xids(line)) text.append(line) += '\n';
            lines.remove_prefix(std::min(line.size() + 1, lines.size()));
        }
    }

    void read_device() {
        std::array<char, 8192> block;  // a read gives one line, and refuses a buffer too small for it
        for (int reads = 0; reads < 1'000'000; ++reads) {  // a storm of messages must not keep us
            const ssize_t count = ::read(device_.get(), block.data(), block.size());
            if (count > 0) {
                unfinished_.append(block.data(), static_cast<std::size_t>(count));
                const std::size_t whole = unfinished_.rfind('\n') + 1;
                keep(std::string_view(unfinished_).substr(0, whole));
                unfinished_.erase(0, whole);
            } else if (count == 0 || errno == EAGAIN) {
                return keep(std::exchange(unfinished_, {}));
            } else if (errno != EINTR && errno != EPIPE) {  // EPIPE: the ring overwrote lines
                throw Error("cannot read the kernel log: {}", platform::last_system_error());
            }
        }
    }

    void read_ring() {
        // The size counts the messages alone, and each line also has its level and time.
        const int room = 4 * std::min(::klogctl(ring_size, nullptr, 0), 1 << 26);
        // Pages that the log does not fill take no memory.
        const auto buffer = std::make_unique_for_overwrite<char[]>(
            static_cast<std::size_t>(std::max(room, 0)));  // NOLINT(*-avoid-c-arrays)
        const int size = ::klogctl(read_all, buffer.get(), room);
        if (size < 0) throw Error("cannot read the kernel log: {}", platform::last_system_error());
        const std::string_view ring(buffer.get(), static_cast<std::size_t>(size));
        if (ring.empty()) return;
        // What the ring has lost since lies before its first line.
        const auto start = health::parse_kernel_line(ring.substr(0, ring.find('\n'))).since_boot;
        for (const std::string& line : split(std::exchange(text, {}), '\n')) {
            if (const auto time = health::parse_kernel_line(line).since_boot; time && time < start)
                text += line + '\n';
        }
        keep(ring);
    }

    platform::FileDescriptor device_;
    std::string unfinished_;
};

/// amdgpu also drives displays, whose troubles are not the node's. An Instinct may have left the bus.
bool is_of_radeon(const health::Xid& xid, const MonitorContext& context) {
    if (!xid.amdgpu) return false;
    if (context.inventory.gpu_vendor != &amd_vendor) return true;
    const auto is_its = [&](const platform::PciGpu& gpu) {
        return platform::pci_slot_of(gpu.address) == xid.address;
    };
    std::error_code absent;
    return std::ranges::none_of(context.inventory.gpus, is_its) &&
           std::filesystem::exists(context.root / "sys/bus/pci/devices" / (xid.address + ".0"), absent);
}

health::XidLog xids_in(std::string_view text, const MonitorContext& context) {
    const std::filesystem::path memory = node_folder(context.state_folder, context.node) / "xids";
    health::XidLog log = health::read_xid_log(
        with_overwritten_lines(text, memory, boot_mark(context.root), !context.is_guest));
    std::erase_if(log.standing, [&](const health::Xid& xid) { return is_of_radeon(xid, context); });
    return log;
}

}  // namespace

Duration read_uptime(const std::filesystem::path& root) {
    const std::string text = platform::read_attribute(root / "proc/uptime").value_or("");
    const std::chrono::duration<double> seconds{parse_number(text.substr(0, text.find(' '))).value_or(0)};
    return std::chrono::duration_cast<Duration>(seconds);
}

health::XidLog read_xids(const MonitorContext& context) {
    KernelLog log(context.root);
    if (log.problem) return {};
    log.read();
    return xids_in(log.text, context);
}

std::optional<std::string> kernel_log_problem(const std::filesystem::path& root) {
    return KernelLog(root).problem;
}

WatchEnd watch_xids(const MonitorContext& context) {
    const auto log = std::make_shared<KernelLog>(context.root);
    if (log->problem) {
        const Record unreadable{.outcome = Outcome::unsupported, .detail = *log->problem, .required = true};
        return [records = std::vector(may_have_gpus(context) ? 1 : 0, unreadable)] { return records; };
    }
    log->read();  // now as well, since the load may push earlier lines out of the ring
    return [&context, log] {
        log->read();
        health::XidLog xids = xids_in(log->text, context);
        clear_reset_xids(xids, node_folder(context.state_folder, context.node), boot_mark(context.root));
        xids.uptime = read_uptime(context.root);
        return xid_records(xids, health::shipped_xid_table(), context.inventory.gpus);
    };
}

}  // namespace fleetvet::agent
