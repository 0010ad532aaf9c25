#include "formats/timings/timings.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "core/base/text.hpp"
#include "formats/sources.hpp"
#include "formats/text/json_objects.hpp"
#include "formats/text/text_blocks.hpp"
#include "formats/text/text_file.hpp"
#include "formats/timings/timing_table.hpp"
#include "formats/timings/torch_trace.hpp"

namespace fleetvet::formats {
namespace {

struct NamedTrace {
    std::string file;
    TorchTrace trace;
};

/// Ranks that run the same layers launch as many kernels in every step. A few more, as for a rank or a step
/// that logs, are no other work. It does nothing where the counts move with the input.
void name_stages_by_launches(std::vector<NamedTrace>& traces) {
    const auto is_same_work = [](std::size_t a, std::size_t b) {
        constexpr double few = 0.01;
        return static_cast<double>(std::max(a, b)) <= static_cast<double>(std::min(a, b)) * (1 + few);
    };
    std::map<std::size_t, std::vector<TorchTrace*>> by_count;
    for (auto& [file, trace] : traces) {
        std::vector<std::size_t> counts;
        for (const TorchTrace::Step& step : trace.steps) counts.push_back(step.launches);
        std::ranges::sort(counts);
        const std::size_t usual = counts[(counts.size() - 1) / 2];
        const auto alike =
            std::ranges::count_if(counts, [&](std::size_t count) { return is_same_work(count, usual); });
        if (!trace.stage.empty() || 2 * alike < std::ssize(counts)) return;
        by_count[usual].push_back(&trace);
    }
    std::map<std::size_t, std::vector<TorchTrace*>> stages;
    std::size_t last = 0;
    for (const auto& [count, members] : by_count) {
        const bool is_new = stages.empty() || !is_same_work(count, last);
        last = count;
        std::ranges::copy(members, std::back_inserter(is_new ? stages[count] : stages.rbegin()->second));
    }
    if (stages.size() < 2) return;
    for (const auto& [count, members] : stages) {
        for (TorchTrace* trace : members) trace->stage = fmt::format("of {} launches", count);
    }
}

/// Returns the size of the job.
std::size_t collect_traces(std::vector<NamedTrace>& traces, TimingCollector& collector) {
    name_stages_by_launches(traces);
    std::size_t world_size = 0;
    std::map<std::pair<std::int64_t, std::int64_t>, const std::string*> seen;
    for (const auto& [file, trace] : traces) {
        world_size = std::max(world_size, trace.world_size);
        for (const TorchTrace::Step& step : trace.steps) {
            if (const auto [first, is_new] = seen.try_emplace({trace.rank, step.number}, &file); !is_new)
                throw Error("{} and {} both have step {} of rank {}; give the traces of one run",
                            *first->second, file, step.number, trace.rank);
            try {
                for (const auto& [op, time] : {std::pair{"compute", step.compute_ms},
                                               {"communication", step.communication_ms},
                                               {"data loading", step.loading_ms}})
                    collector.add({trace.rank, step.number, op, time, trace.stage, trace.host});
            } catch (const Error& error) {
                throw Error("{}: {}", file, error.what());
            }
        }
    }
    return world_size;
}

class TimingFiles {
public:
    void read(const Source& source) {
        const std::string name = source_name(source.path);
        TimingTable table(collector_, name);
        try {
            if (std::error_code absent; !std::filesystem::is_regular_file(source.path, absent)) {
                const TextFile once(source.path);  // a pipe cannot be looked at first
                if (looks_like_json(once.text())) return take_trace(once.text(), source);
                table.read(once.text());
            } else if (const std::string start = read_text_start(source.path); looks_like_json(start)) {
                return take_trace(TextFile(source.path).text(), source);
            } else if (!source.found || TimingTable::suits(start)) {
                read_text_blocks(source.path, [&](std::string_view block) {
                    table.read(block);
                    return true;
                });
            }
        } catch (const NotText&) {
            if (!source.found) throw;
        }
        table_rows_ += table.good_rows;
        decimals_ = std::max(decimals_, table.decimals);
        if (table.gaps > 0)
            warnings_.push_back(
                fmt::format("{}: left out {} with no duration", name, counted(table.gaps, "row")));
        if (table.ends_mid_row) warnings_.push_back(name + ": left out its last row, which is cut short");
    }

    TimingsReading finish(const std::string& what) && {
        if (traces_.empty() && table_rows_ == 0)
            throw Error(
                "{} has no timings: neither rows of rank, step, op and duration, nor a PyTorch profiler "
                "trace",
                what);
        if (!traces_.empty() && table_rows_ > 0)
            throw Error("{} has both tables and traces, which time other things; give one kind", what);
        const std::size_t world_size = collect_traces(traces_, collector_);
        TimingsReading reading{std::move(collector_).finish(), std::move(warnings_)};
        reading.timings.world_size = world_size;
        if (table_rows_ > 0) reading.timings.resolution = std::pow(10.0, -static_cast<double>(decimals_));
        return reading;
    }

private:
    void take_trace(std::string_view json, const Source& source) {
        const std::string name = source_name(source.path);
        if (source.found && json.find("\"traceEvents\"") == std::string_view::npos) return;
        std::optional<TorchTrace> trace = read_torch_trace(json, name);
        if (trace) traces_.push_back({name, std::move(*trace)});
        if (!trace && !source.found)
            throw Error("{} is JSON, but no profiler trace: it has no traceEvents", name);
    }

    TimingCollector collector_;
    std::vector<NamedTrace> traces_;
    std::size_t table_rows_ = 0;
    std::size_t decimals_ = 0;
    std::vector<std::string> warnings_;
};

}  // namespace

TimingsReading read_timings(const std::vector<std::string>& paths) {
    TimingFiles files;
    for (const Source& source : find_sources(paths)) {
        if (!source.is_folder) files.read(source);
    }
    return std::move(files).finish(paths.size() == 1 ? source_name(paths[0]) : "what was given");
}

}  // namespace fleetvet::formats
