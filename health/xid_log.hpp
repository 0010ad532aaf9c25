#pragma once

// Xids and SXids: the errors that NVIDIA's drivers for GPUs and NVSwitches write to the kernel log.
// amdgpu's errors count as Xids that have no number.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "health/amdgpu_log.hpp"
#include "health/kernel_log.hpp"

namespace fleetvet::health {

struct Xid {
    std::string address;   ///< With no function number: "0000:9b:00".
    std::string nvswitch;  ///< "nvswitch1" for an SXid; empty for a GPU's.
    int code = 0;
    std::string text;  ///< What follows the code.
    std::optional<Duration> since_boot;
    Time date = unknown_time;
    std::string message;  ///< The whole line, after its time.
    std::optional<AmdgpuMessage> amdgpu;
};

/// The recovery actions that Xid 154 goes from and to. Drivers differ in their names, but not in the numbers.
[[nodiscard]] std::optional<std::pair<int, int>> recovery_change(const Xid& xid);

/// Whether it asks for the recovery of the NVLink fabric between nodes, and not of the GPU.
[[nodiscard]] bool is_about_imex(const Xid& xid);

/// What one node's kernel log says that nothing later has cleared.
///
/// A boot, or loading the driver, clears all. One GPU's are cleared when its recovery action (Xid 154)
/// returns to none, or by the line "fleetvet: reset ADDRESS", since `nvidia-smi --gpu-reset` leaves no sure
/// mark. Of amdgpu's, a reset that succeeds clears one that failed, and nothing else. Only a message's start
/// is believed, since other messages quote text that users choose.
class XidLog {
public:
    struct Board {
        std::string uuid;
        std::string serial;
    };

    /// Returns whether the line is an Xid, an SXid or one of amdgpu's errors.
    bool add(const KernelLine& line);

    std::vector<Xid> standing;
    std::map<std::string, Board> boards;  ///< By address, where the driver names them.
    std::optional<Duration> uptime;       ///< At the log's end.
    Time date = unknown_time;             ///< Of the log's end.
    bool has_start = false;  ///< It shows a boot or the driver's loading, so nothing before it counts.

private:
    void keep(Xid xid);
    void keep(const AmdgpuMessage& message, const KernelLine& line);

    std::string last_named_;
    bool has_hung_job_ = false;  // which explains amdgpu's next reset
};

/// False for a line that can neither be one of the driver's, nor clear one. It is quick.
[[nodiscard]] bool may_concern_xids(std::string_view line);

/// For a log that this node wrote. It passes over lines that cannot be a GPU's, so it knows no end.
[[nodiscard]] XidLog read_xid_log(std::string_view text);

/// Whether the text has the mark of an Xid or an SXid, or an error of amdgpu's, anywhere.
[[nodiscard]] bool mentions_xid(std::string_view text);

}  // namespace fleetvet::health
