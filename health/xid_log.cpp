#include "health/xid_log.hpp"

#include <algorithm>
#include <array>

#include "core/base/text.hpp"
#include "health/gpu_status.hpp"
#include "platform/devices/pci.hpp"
#include "platform/regex.hpp"

namespace fleetvet::health {
namespace {

constexpr int fallen_off_the_bus = 79;
constexpr int recovery_action_changed = 154;
constexpr auto imex_domain = static_cast<int>(RecoveryAction::recover_imex_domain);

std::optional<Xid> parse_xid(const KernelLine& line) {
    // A MIG GPU's address goes on with its instance: "PCI:0000:75:00 GPU-I:05".
    static const platform::Regex pattern(
        R"(^(?:NVRM: |nvidia-(nvswitch\d+): S)Xid \((?:PCI:)?([[:xdigit:]:.]+)[^)]*\): (\d{1,6}), *(.*)$)");
    const auto found = pattern.find(line.message);
    if (!found) return std::nullopt;
    return Xid{platform::pci_slot_of((*found)[2]),
               std::string((*found)[1]),
               static_cast<int>(parse_integer((*found)[3]).value_or(0)),
               std::string((*found)[4]),
               line.since_boot,
               line.date,
               std::string(line.message)};
}

}  // namespace

std::optional<std::pair<int, int>> recovery_change(const Xid& xid) {
    static const platform::Regex pattern(R"(changed from 0x(\w+) \([^()]*\) to 0x(\w+) \([^()]*\)$)");
    if (xid.code != recovery_action_changed || !xid.nvswitch.empty()) return std::nullopt;
    const auto found = pattern.find(xid.text);
    if (!found) return std::nullopt;
    const auto number = [](std::string_view digits) {
        return static_cast<int>(parse_integer(digits).value_or(-1));
    };
    return std::pair(number((*found)[1]), number((*found)[2]));
}

bool is_about_imex(const Xid& xid) {
    const auto change = recovery_change(xid);
    return change && change->second == imex_domain;
}

bool XidLog::add(const KernelLine& line) {
    static const platform::Regex named(R"(^NVRM: GPU at (?:PCI:)?([[:xdigit:]:.]+): (GPU-[[:xdigit:]-]+)$)");
    static const platform::Regex serial(R"(^NVRM: GPU Board Serial Number: (\w+)$)");
    static const platform::Regex off_the_bus(
        R"(^NVRM: GPU (?:at )?([[:xdigit:]:.]+\d):? (?:GPU )?has fallen off the bus)");
    constexpr std::string_view reset_mark = "fleetvet: reset ";
    if (line.since_boot) uptime = line.since_boot;
    if (line.date != unknown_time) date = line.date;
    if (line.is_programs) return false;
    const std::string_view message = line.message;
    // The kernel starts some lines with a process's name, so each mark must be longer than its 15 characters.
    static const platform::Regex fresh_start(
        R"(^(?:NVRM: loading NVIDIA|Linux version \d+\.\d+|-- Boot [[:xdigit:]]{32}|-- Reboot --$))");
    if (fresh_start.is_in(message)) {
        standing.clear();
        has_start = true;
        has_hung_job_ = false;
    } else if (message.starts_with(reset_mark)) {
        std::erase_if(standing, [slot = platform::pci_slot_of(message.substr(reset_mark.size()))](
                                    const Xid& xid) { return xid.address == slot; });
    } else if (std::optional<Xid> xid = parse_xid(line)) {
        keep(std::move(*xid));
        return true;
    } else if (const auto amdgpu = parse_amdgpu_message(message)) {
        keep(*amdgpu, line);
        return true;
    } else if (const auto fallen = off_the_bus.group_in(message); !fallen.empty()) {
        // The driver says this beside Xid 79, and sometimes alone.
        const Xid xid{.address = platform::pci_slot_of(fallen),
                      .code = fallen_off_the_bus,
                      .since_boot = line.since_boot,
                      .date = line.date,
                      .message = std::string(message)};
        if (std::ranges::none_of(
                standing, [&](const Xid& one) { return one.address == xid.address && one.code == xid.code; }))
            standing.push_back(xid);
    } else if (const auto found = named.find(message)) {
        last_named_ = platform::pci_slot_of((*found)[1]);
        boards[last_named_] = {std::string((*found)[2])};
    } else if (const auto number = serial.group_in(message); !number.empty() && !last_named_.empty()) {
        boards[last_named_].serial = number;
    }
    return false;
}

void XidLog::keep(Xid xid) {
    const auto change = recovery_change(xid);
    if (change && (change->second == 0 || change->first == imex_domain)) {
        // That the fabric has recovered says nothing of the GPU's own faults.
        std::erase_if(standing, [&](const Xid& earlier) {
            return earlier.address == xid.address && (change->first != imex_domain || is_about_imex(earlier));
        });
    }
    if (!change || change->second != 0) standing.push_back(std::move(xid));
}

void XidLog::keep(const AmdgpuMessage& message, const KernelLine& line) {
    using Step = AmdgpuMessage::Step;
    if (message.step == Step::job_hung) has_hung_job_ = true;
    if (message.step == Step::reset_succeeded) {
        has_hung_job_ = false;
        std::erase_if(standing, [&](const Xid& earlier) {
            return earlier.address == message.address && earlier.amdgpu &&
                   (earlier.amdgpu->step == Step::reset_failed || earlier.amdgpu->step == Step::job_hung);
        });
    }
    if (message.entry.kind < XidClass::watch || message.address.empty()) return;
    AmdgpuMessage kept = message;
    if (message.step == Step::reset_began && has_hung_job_)
        kept = {message.address, {XidClass::watch, "a reset that has not ended"}, Step::job_hung};
    standing.push_back({.address = message.address,
                        .since_boot = line.since_boot,
                        .date = line.date,
                        .message = std::string(line.message),
                        .amdgpu = std::move(kept)});
}

bool may_concern_xids(std::string_view line) {
    constexpr std::array marks{"NVRM: ", "SXid", "amdgpu", "fleetvet: ", "Linux version "};
    return std::ranges::any_of(marks,
                               [&](const char* mark) { return line.find(mark) != std::string_view::npos; });
}

XidLog read_xid_log(std::string_view text) {
    XidLog log;
    for (const std::string& line : split(text, '\n')) {
        if (may_concern_xids(line)) log.add(parse_kernel_line(line));
    }
    log.uptime.reset();
    log.date = unknown_time;
    return log;
}

bool mentions_xid(std::string_view text) {
    static const platform::Regex mark(R"(NVRM:\W{0,3}Xid|SXid\W{0,3}\()");
    return (text.find("Xid") != std::string_view::npos && mark.is_in(text)) || mentions_amdgpu_error(text);
}

}  // namespace fleetvet::health
