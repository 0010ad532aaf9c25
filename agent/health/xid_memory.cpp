#include "agent/health/xid_memory.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::agent {
namespace {

/// The file has the boot's id, and then the lines. One that cannot be trusted counts as empty.
std::string lines_before(Duration start, const std::filesystem::path& file, const std::string& boot) {
    std::vector<std::string> lines;
    try {
        lines = split(read_private_file(file).value_or(""), '\n');
    } catch (const Error&) {
        return "";
    }
    if (lines.empty() || lines[0] != boot) return "";
    std::string text;
    for (const std::string& line : lines) {
        if (health::parse_kernel_line(line).since_boot.value_or(start) < start) text += line + '\n';
    }
    return text;
}

/// One line for each part and kind of error that still stands, so that a storm cannot grow the file.
void remember_lines(std::string_view log, const std::filesystem::path& file, const std::string& boot) {
    const health::XidLog xids = health::read_xid_log(log);
    std::set<std::tuple<std::string, int, bool, std::string>> seen;
    std::string lines;
    for (const auto& xid : std::views::reverse(xids.standing)) {
        const bool is_fatal = xid.text.find("Fatal") != std::string::npos;
        if (!xid.since_boot ||
            !seen.emplace(xid.address, xid.code, is_fatal, xid.amdgpu ? xid.amdgpu->entry.meaning : "")
                 .second)
            continue;
        const std::string source = xid.nvswitch.empty() ? "NVRM: " : "nvidia-" + xid.nvswitch + ": S";
        const std::string message =
            xid.amdgpu ? xid.message
                       : fmt::format("{}Xid (PCI:{}): {}, {}", source, xid.address, xid.code, xid.text);
        lines.insert(0, fmt::format("4,0,{},-;{}\n", xid.since_boot->count(), message));
    }
    std::error_code ignored;
    if (lines.empty() && !std::filesystem::exists(file, ignored)) return;
    try {
        write_private_file(file, boot + '\n' + lines);
    } catch (const Error&) {
        return;  // `doctor` reports a state folder that cannot be written
    }
}

constexpr const char* resets_file = "resets.json";

/// A file that cannot be trusted clears nothing.
std::vector<RepairTarget> remembered_resets(const std::filesystem::path& folder) {
    try {
        return parse_targets(read_private_file(folder / resets_file).value_or("[]"));
    } catch (const Error&) {
        return {};
    }
}

}  // namespace

void remember_resets(const std::filesystem::path& folder, const std::vector<RepairTarget>& gpus) {
    write_private_file(folder / resets_file, to_json_text(gpus));
}

void clear_reset_xids(health::XidLog& log, const std::filesystem::path& folder, const std::string& boot) {
    for (const RepairTarget& gpu : remembered_resets(folder)) {
        const std::string slot = platform::pci_slot_of(gpu.address);
        const auto is_last = [&](const health::Xid& xid) {
            return xid.address == slot && xid.since_boot == gpu.last_xid;
        };
        // Where the node does not name its boot, only the Xid itself shows that this is the same one.
        if (gpu.boot != boot || (boot.empty() && std::ranges::none_of(log.standing, is_last))) continue;
        std::size_t seen = 0;
        std::erase_if(log.standing, [&](const health::Xid& xid) {
            if (is_last(xid)) return seen++ < gpu.xids_at_last;
            return xid.address == slot && xid.since_boot && *xid.since_boot < gpu.last_xid;
        });
    }
}

std::string with_overwritten_lines(std::string_view log, const std::filesystem::path& file,
                                   const std::string& boot, bool remembers) {
    const auto start = health::parse_kernel_line(log.substr(0, log.find('\n'))).since_boot;
    if (boot.empty() || !start) return std::string(log);
    std::string whole = lines_before(*start, file, boot).append(log);
    if (remembers) remember_lines(whole, file, boot);
    return whole;
}

}  // namespace fleetvet::agent
