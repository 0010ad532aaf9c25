#include "agent/health/xid.hpp"

#include <fcntl.h>
#include <sys/klog.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>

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
/// from syslog(2), which takes no more than CAP_SYSLOG.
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

    void read_device() {
        std::array<char, 8192> block;  // a read gives one line, and refuses a buffer too small for it
        for (int reads = 0; reads < 1'000'000; ++reads) {  // a storm of messages must not keep us
            const ssize_t count = ::read(device_.get(), block.data(), block.size());
            if (count > 0) {
                text.append(block.data(), static_cast<std::size_t>(count));
            } else if (count == 0 || errno == EAGAIN) {
                return;
            } else if (errno != EINTR && errno != EPIPE) {  // EPIPE: the ring overwrote lines
                throw Error("cannot read the kernel log: {}", platform::last_system_error());
            }
        }
    }

    void read_ring() {
        // The size counts the messages alone, and each line also has its level and time.
        const int room = 4 * std::min(::klogctl(ring_size, nullptr, 0), 1 << 26);
        std::string ring(static_cast<std::size_t>(std::max(room, 0)), '\0');
        const int size = ::klogctl(read_all, ring.data(), room);
        if (size < 0) throw Error("cannot read the kernel log: {}", platform::last_system_error());
        ring.resize(static_cast<std::size_t>(size));
        // Both end with whole lines, so what the ring has lost since lies before its first line.
        text.resize(std::min(text.find(ring.substr(0, ring.find('\n') + 1)), text.size()));
        text += ring;
    }

    platform::FileDescriptor device_;
};

Duration read_uptime(const std::filesystem::path& root) {
    const std::string text = platform::read_attribute(root / "proc/uptime").value_or("");
    const std::chrono::duration<double> seconds{parse_number(text.substr(0, text.find(' '))).value_or(0)};
    return std::chrono::duration_cast<Duration>(seconds);
}

health::XidLog xids_in(std::string_view text, const WatchContext& context) {
    const std::filesystem::path memory = node_folder(context.state_folder, context.node) / "xids";
    return health::read_xid_log(with_overwritten_lines(text, memory, boot_mark(context.root)));
}

}  // namespace

health::XidLog read_xids(const WatchContext& context) {
    KernelLog log(context.root);
    if (log.problem) return {};
    log.read();
    return xids_in(log.text, context);
}

std::optional<std::string> kernel_log_problem(const std::filesystem::path& root) {
    return KernelLog(root).problem;
}

WatchEnd watch_xids(const WatchContext& context) {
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
