#include "formats/tools/tool_run.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {

void ToolRun::add(Record record) {
    constexpr std::size_t max_records = 100'000;
    constexpr std::size_t longest_name = 400;
    if (record.metric.size() + record.device.size() > longest_name)
        throw Error("the name {} is longer than {} bytes", quoted(record.metric + record.device),
                    longest_name);
    record.time = time;
    const auto [found, added] =
        known_.try_emplace({record.metric, record.device, record.peer, record.outcome, time}, records.size());
    if (!added) {
        std::vector<double>& steps = records[found->second].values;
        steps.insert(steps.end(), record.values.begin(), record.values.end());
        return;
    }
    if (records.size() == max_records) throw Error("one run has over {} results", max_records);
    records.push_back(std::move(record));
}

void ToolRun::measure(std::string metric, std::string device, std::string_view unit, double value,
                      std::string peer) {
    if (const auto factor = gigabytes_per_second_in(unit)) {
        value *= *factor;
        unit = "GB/s";
    }
    if (!std::isfinite(value)) throw Error("the value of {} is too large", quoted(metric));
    const bool is_time = unit == "ns" || unit == "us" || unit == "cycles";
    const bool is_rate = unit.ends_with("/s") || unit == "IOPS";
    add({.metric = std::move(metric),
         .device = std::move(device),
         .unit = std::string(unit),
         .better = is_time   ? Better::lower
                   : is_rate ? Better::higher
                             : Better::unknown,
         .values = {value},
         .peer = std::move(peer)});
}

void ToolRun::pass(std::string test, std::string device) {
    add({.metric = std::move(test),
         .device = std::move(device),
         .unit = "count",
         .better = Better::lower,
         .values = {0}});
    end_test();
}

void ToolRun::fault(Outcome outcome, std::string_view detail, std::string test, std::string device,
                    FaultKind kind, Action action) {
    constexpr std::size_t longest = 400;
    std::string line(trim(detail).substr(0, longest));
    std::ranges::replace_if(
        line, [](char c) { return c == '\t' || c == '\n'; }, ' ');
    if (kind == FaultKind::none) kind = fault_in_message(line);
    add({.metric = std::move(test),
         .device = std::move(device),
         .outcome = outcome,
         .detail = printable(line),
         .fault = outcome != Outcome::failed ? FaultKind::none
                  : kind == FaultKind::none  ? FaultKind::other
                                             : kind,
         .action = action});
}

bool ToolRun::has(Outcome outcome) const {
    return std::ranges::count(records, outcome, &Record::outcome) > 0;
}

bool ToolRun::has_fault() const {
    return has(Outcome::failed) || has(Outcome::error) || has(Outcome::timeout);
}

Outcome outcome_of_cuda_complaint(std::string_view message) {
    // A crash may be a bug's, and counts only when it repeats.
    const FaultKind kind = fault_in_message(message);
    return kind == FaultKind::none || kind == FaultKind::crash ? Outcome::error : Outcome::failed;
}

bool tells_of_launch_failure(std::string_view text) {
    static const platform::Regex pattern(
        "not enough slots|mpirun (detected|noticed|was unable)|prterun (detected|noticed|was unable)|"
        "ORTE (was unable|has lost)|srun: error: .*(Exited with exit code|Killed|Segmentation|Aborted|Unable "
        "to)|"
        "DUE TO TIME LIMIT|_perf\\w*: (error while loading|command not found|No such file)");
    return pattern.is_in(text);
}

std::string snake_case(std::string_view words) {
    static const platform::Regex gap("[^a-z0-9]+");
    static const platform::Regex end("^_|_$");
    return end.replace_all(gap.replace_all(to_lower(words), "_"), "");
}

}  // namespace fleetvet::formats
