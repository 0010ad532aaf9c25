#include "agent/benchmarks/collect.hpp"

#include <algorithm>
#include <optional>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "formats/tools/tools.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::agent {
namespace {

/// Far above any real benchmark, and low enough that a runaway one cannot fill the memory or the store.
constexpr std::size_t max_records = 20'000;

/// Gathers the records among a program's lines, and the first thing wrong with them.
class RecordLines {
public:
    explicit RecordLines(const std::string& benchmark) : benchmark_(benchmark) {}

    void take(std::string_view line) {
        ++lines_;
        line = trim(line);
        if (!line.starts_with('{')) return;
        if (++candidates_ > max_records) {
            if (!fault) fault = fmt::format("printed over {} records", max_records);
            return;
        }
        try {
            Record record = in_stored_units(parse_record(line, "this node", benchmark_));
            // A program that is being stopped may take that for a failure.
            if (record.outcome != Outcome::failed || !platform::interrupted())
                records.push_back(std::move(record));
        } catch (const Error& error) {
            if (!fault)
                fault = fmt::format("printed a bad record on line {}: {}", lines_, printable(error.what()));
        }
    }

    std::vector<Record> records;
    std::optional<std::string> fault;

private:
    static Record in_stored_units(Record record) {
        if (const auto factor = gigabytes_per_second_in(record.unit)) {
            for (double& value : record.values) value *= *factor;
            record.unit = "GB/s";
        }
        return record;
    }

    const std::string& benchmark_;
    std::size_t lines_ = 0;
    std::size_t candidates_ = 0;
};

/// Programs commonly exit with a failing status after they have said what failed.
bool exit_is_explained(const platform::ProcessResult& result, const std::vector<Record>& records) {
    return result.ending == platform::Ending::exited &&
           std::ranges::any_of(records, [](const Record& record) {
               return record.outcome == Outcome::failed || record.outcome == Outcome::error;
           });
}

Record fault_record(const std::string& benchmark, const platform::Process& process,
                    const platform::ProcessResult& result, const std::string& fault) {
    const std::string program = std::filesystem::path(process.arguments[0]).filename();
    return {.benchmark = benchmark,
            .outcome = result.ending == platform::Ending::timed_out ? Outcome::timeout : Outcome::error,
            .detail = fmt::format("{} {}", printable(program), fault)};
}

}  // namespace

std::vector<Record> collect_records(const std::string& benchmark, const platform::Process& process,
                                    const std::function<void(Duration)>& on_tick) {
    RecordLines lines(benchmark);
    const platform::ProcessResult result = run_process(
        process, {.on_line = [&](std::string_view line) { lines.take(line); }, .on_tick = on_tick});
    std::vector<Record> records = std::move(lines.records);
    if (result.ending == platform::Ending::interrupted && records.empty()) return records;

    std::optional<std::string> fault = lines.fault;
    if (!result.succeeded() && !exit_is_explained(result, records)) {
        fault = describe(result);
    } else if (!fault && records.empty()) {
        fault = "printed no record, and " + describe(result);
    }
    if (fault) records.push_back(fault_record(benchmark, process, result, *fault));
    return records;
}

std::vector<Record> collect_tool_output(const std::string& benchmark, const std::string& format,
                                        const platform::Process& process,
                                        const std::function<void(Duration)>& on_tick) {
    const formats::Tool* tool = formats::find_tool(format);
    if (tool == nullptr) {
        return {{.benchmark = benchmark,
                 .outcome = Outcome::error,
                 .detail = fmt::format("this node's fleetvet has no format {}; upgrade it", quoted(format))}};
    }
    // Kept apart, so that a warning cannot land in the middle of a table or of JSON.
    std::string output;
    std::string complaints;
    const platform::ProcessResult result = run_process(
        process, {.on_line = [&](std::string_view line) { output.append(line) += '\n'; },
                  .on_error_line = [&](std::string_view line) { complaints.append(line) += '\n'; },
                  .on_tick = on_tick});
    if (result.ending == platform::Ending::interrupted) return {};
    std::vector<Record> records = formats::read_tool_output(*tool, output + complaints);
    for (Record& record : records) record.benchmark = benchmark;
    if (result.ending != platform::Ending::exited) {
        // How it ended says more than that its output is cut off.
        std::erase_if(records, [](const Record& record) { return record.outcome == Outcome::error; });
    }
    if (!result.succeeded() && !exit_is_explained(result, records))
        records.push_back(fault_record(benchmark, process, result, describe(result)));
    return records;
}

}  // namespace fleetvet::agent
