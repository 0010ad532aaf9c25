#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "formats/health/health_readers.hpp"
#include "formats/text/text_file.hpp"
#include "health/xid_records.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

/// As the kernel wrote it: without dmesg's colours, and the no-break spaces of a copy from a web page.
std::string plain_line(std::string_view line) {
    static const platform::Regex colour(R"(\x1b\[[0-9;]*m)");
    static const platform::Regex no_break_space(R"(\x{a0})");
    if (line.find_first_of("\x1b\xa0") == std::string_view::npos) return std::string(line);
    return no_break_space.replace_all(colour.replace_all(std::string(line), ""), " ");
}

/// Calls `visit` with each line and its number, until that returns false.
template <typename Visit>
void each_numbered_line(std::string_view text, Visit visit) {
    const char line_end = line_ending_of(text);
    for (std::size_t number = 1; !text.empty(); ++number) {
        const std::size_t end = std::min(text.find(line_end), text.size());
        if (!trim(text.substr(0, end)).empty() && !visit(plain_line(text.substr(0, end)), number)) return;
        text.remove_prefix(std::min(end + 1, text.size()));
    }
}

bool is_drivers(const health::KernelLine& line) {
    return !line.is_programs &&
           (line.message.starts_with("NVRM: ") || line.message.starts_with("nvidia-nvswitch") ||
            health::parse_amdgpu_message(line.message));
}

/// An Xid that was not understood must not pass for none, unless the line plainly quotes it.
bool hides_an_xid(const health::KernelLine& line) {
    static const platform::Regex quotation(R"(["'=][^"']*(?:NVRM: Xid|: SXid|amdgpu ))");
    return !line.is_programs && health::mentions_xid(line.message) && !quotation.is_in(line.message);
}

/// One node's part of a log.
struct HostLog {
    health::XidLog xids;
    Time time = unknown_time;  // of its last line that tells the year
    Duration years{};          // that have begun since its first line, where lines leave out the year

    bool add(health::KernelLine line) {
        constexpr std::chrono::days year{365};
        if (line.has_year) time = std::max(time, line.date);
        if (line.date != unknown_time && !line.has_year) {
            if (line.date + years + year / 2 < xids.date) years += year;
            line.date += years;
        }
        return xids.add(line);
    }
};

}  // namespace

bool looks_like_kernel_log(std::string_view text) {
    constexpr std::size_t lines_tried = 50;
    std::size_t lines = 0;
    std::size_t kernels = 0;
    bool has_drivers = false;
    each_numbered_line(text, [&](std::string_view line, std::size_t) {
        const bool names_driver = line.find("NVRM: ") != std::string_view::npos || health::mentions_xid(line);
        if (lines == lines_tried && !names_driver) return true;
        const health::KernelLine parsed = health::parse_kernel_line(line);
        has_drivers = is_drivers(parsed);
        if (lines < lines_tried && !line.starts_with(' ')) {  // kmsg indents the lines that go on
            ++lines;
            kernels += parsed.is_kernels || parsed.message.starts_with("Linux version ") ? 1U : 0U;
        }
        return !has_drivers;
    });
    return has_drivers || (kernels > 0 && 2 * kernels >= lines);
}

Reading read_kernel_log(std::string_view text, const std::string& file, const ImportOptions& options) {
    if (!looks_like_kernel_log(text))
        throw Error("{} contains no line of a kernel log, as dmesg, journalctl -k or /dev/kmsg give them",
                    file);
    constexpr std::size_t max_hosts = 100'000;
    Reading reading;
    std::map<std::string, HostLog, std::less<>> hosts;
    std::string last_host;
    each_numbered_line(text, [&](std::string_view text_line, std::size_t number) {
        const health::KernelLine line = health::parse_kernel_line(text_line);
        if (line.is_programs && !hosts.contains(line.host)) return true;
        if (!line.host.empty()) last_host = line.host;
        if (!hosts[last_host].add(line) && hides_an_xid(line))
            reading.add_bad_row(file, number, "this Xid is cut off, or has a prefix that no kernel log has");
        if (hosts.size() > max_hosts) throw Error("{} names over {} hosts", file, max_hosts);
        return true;
    });
    // Such as journalctl's heading.
    if (hosts.size() > 1 && hosts.contains("") && hosts[""].xids.standing.empty()) hosts.erase("");
    if (hosts.size() > 1 && options.fixed.contains(Role::node))
        throw Error("{} has the lines of {} hosts; leave out --set node", file, hosts.size());

    const std::string run = "log-" + digest_of(text, "").substr(0, 12);
    std::vector<Record> records;
    for (const auto& [host, log] : hosts) {
        for (Record& record : xid_records(log.xids, health::shipped_xid_table())) {
            record.node = host;
            record.benchmark = xid_monitor;
            record.time = log.time;
            record.run = run;
            records.push_back(std::move(record));
        }
    }
    reading.snapshots = health_snapshots(std::move(records), file, options);
    return reading;
}

}  // namespace fleetvet::formats
