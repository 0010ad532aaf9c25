#include "microbench/sensors/source.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <sstream>

#include "core/base/text.hpp"
#include "platform/files.hpp"
#include "platform/process.hpp"

namespace fleetvet::microbench::sensors {

namespace fs = std::filesystem;

bool Machine::is_live() const {
    struct statfs proc {};
    return ::statfs((root / "proc").c_str(), &proc) == 0 && proc.f_type == PROC_SUPER_MAGIC;
}

std::optional<fs::path> Machine::find_tool(const std::string& name) const {
    const std::vector<fs::path> places =
        is_live() ? std::vector<fs::path>{name, "/usr/sbin/" + name, "/usr/bin/" + name, "/sbin/" + name}
                  : std::vector{root / "usr/sbin" / name, root / "usr/bin" / name};
    for (const fs::path& place : places) {
        if (auto program = platform::find_program(place)) return program;
    }
    return std::nullopt;
}

ToolOutput run_tool(std::vector<std::string> arguments, Deadline deadline) {
    const std::string name = fs::path(arguments.at(0)).filename();
    const auto left = std::chrono::duration_cast<Duration>(deadline - std::chrono::steady_clock::now());
    ToolOutput output;
    const platform::ProcessResult result =
        platform::run_process({.arguments = std::move(arguments),
                               .environment = {{"LC_ALL", "C"}},
                               .timeout = std::max(left, Duration{1}),
                               .grace = std::chrono::milliseconds{200},
                               .max_output_bytes = std::size_t{1} << 20},
                              {.on_line = [&](std::string_view line) { output.text.append(line) += '\n'; }});
    if (result.ending == platform::Ending::timed_out) throw NoAnswer(name + " does not answer");
    if (!result.succeeded()) output.problem = name + ' ' + describe(result);
    return output;
}

std::optional<double> number_in(const fs::path& file) {
    return parse_number(platform::read_attribute(file).value_or(""));
}

std::optional<double> number_after(std::string_view key, std::string_view text) {
    std::istringstream words{std::string(text)};
    for (std::string word; words >> word;) {
        if (word == key && words >> word) return parse_number(word);
    }
    return std::nullopt;
}

std::vector<fs::path> entries_like(const fs::path& folder, std::string_view pattern) {
    std::vector<fs::path> entries;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
        if (matches_pattern(pattern, entry.path().filename().native())) entries.push_back(entry.path());
    }
    std::ranges::sort(entries, NaturalLess{}, &fs::path::native);
    return entries;
}

Record amount(std::string metric, std::string unit, double value, std::string detail) {
    return {.metric = std::move(metric),
            .unit = std::move(unit),
            .better = Better::higher,
            .values = {value},
            .detail = std::move(detail)};
}

Record unread(std::string metric, std::string why) {
    return {.metric = std::move(metric), .outcome = Outcome::unsupported, .detail = std::move(why)};
}

Record total(std::string metric, std::string device, double value, std::string unit) {
    return {.metric = std::move(metric),
            .device = std::move(device),
            .unit = std::move(unit),
            .better = Better::lower,
            .values = {value}};
}

Record warning(std::string metric, const std::vector<std::string>& troubles, FaultKind fault, Action action) {
    constexpr std::size_t max_told = 8;
    Record record = total(std::move(metric), "", static_cast<double>(troubles.size()));
    if (troubles.empty()) return record;
    std::vector<std::string> told = troubles;
    if (told.size() > max_told) {
        told.resize(max_told);
        told.push_back(fmt::format("and {} more", troubles.size() - max_told));
    }
    record.detail = printable(join(told, "; "));
    record.fault = fault;
    record.action = action;
    return record;
}

Record failure(std::string metric, const std::vector<std::string>& troubles, FaultKind fault, Action action) {
    Record record = warning(std::move(metric), troubles, fault, action);
    if (troubles.empty()) return record;
    record.outcome = Outcome::failed;
    record.values.clear();
    return record;
}

}  // namespace fleetvet::microbench::sensors
