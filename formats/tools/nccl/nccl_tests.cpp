// The tables of nccl-tests and rccl-tests, from 2017's layout on.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/nccl/nccl_run.hpp"
#include "formats/tools/tools.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

constexpr const char* nccl_program_pattern =
    R"(\b((?:all_reduce|all_gather|reduce_scatter|alltoallv?|broadcast|reduce|sendrecv|gather|scatter|hypercube)_perf))";

std::string_view host_of_rank(std::string_view line) {
    static const platform::Regex rank(R"(^# *Rank +\d+ .*?\bon +(\S+) +device )");
    return rank.group_in(line);
}

/// Puts rows together. NCCL's own log lines cut into them, since a row is printed as it is measured.
class NcclTable {
public:
    NcclTable() = default;

    NcclTable(std::span<const std::string_view> header, bool in_place_only) : in_place_only_(in_place_only) {
        static const std::map<std::string_view, std::string> aliases{
            {"bytes", "size"}, {"N", "count"}, {"op", "redop"}, {"res", "error"}, {"cputime", "time"}};
        for (const std::string_view word : header)
            columns_.push_back(aliases.contains(word) ? aliases.at(word) : to_lower(word));
        if (std::ranges::count(header, "bytes") > 0) us_per_time_unit_ = 1e3;  // that layout has no units
    }

    [[nodiscard]] bool has_header() const { return !columns_.empty(); }
    [[nodiscard]] bool is_whole() const { return !damaged_ && cells_.empty(); }

    void read_units(std::string_view line) {
        static const platform::Regex time(R"(\((ns|us|ms|s)\))");
        static const platform::Regex bandwidth(R"(\((\w+/s)\))");
        static const std::map<std::string_view, double> us_in{
            {"ns", 1e-3}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}};
        if (const std::string_view unit = time.group_in(line); !unit.empty())
            us_per_time_unit_ = us_in.at(unit);
        if (const std::string_view unit = bandwidth.group_in(line); !unit.empty()) bandwidth_unit = unit;
    }

    void read_cells(std::string_view line) {
        static const platform::Regex log_mark(R"((:\d+:\d+) \[\d+\] (?:\S+ )?NCCL |[NR]CCL version)");
        static const platform::Regex clock(R"(^\d\d:\d\d:\d\d)");
        static const platform::Regex cell_before_host(
            R"(^(-1|N/A|\de[-+]\d\d|0|\d+|sum|prod|max|min|avg|mulsum|none))");
        const auto mark = log_mark.find(line);
        if (mark) line = line.substr(0, static_cast<std::size_t>(mark->front().data() - line.data()));
        std::vector<std::string_view> words = words_of(line);
        std::erase_if(words, [](std::string_view word) { return clock.is_in(word); });  // of a timestamp
        if (mark && words.size() < 2) return;
        if (mark) words.back() = cell_before_host.group_in(words.back());
        if (mark && words.back().empty()) words.pop_back();
        if (words.empty() || !parse_number(words[0])) return;

        const bool starts_row = parse_integer(words[0]) && std::ranges::any_of(words, is_type);
        if (starts_row && !cells_.empty()) {
            damaged_ = true;
            cells_.clear();
        }
        if (!starts_row && cells_.empty() && words.size() != columns_.size()) return;
        for (const std::string_view word : words) {
            if (cells_.size() < columns_.size() && columns_[cells_.size()] == "redop" && parse_number(word))
                cells_.emplace_back();
            cells_.emplace_back(word);
        }
        if (cells_.size() < columns_.size()) return;
        damaged_ = cells_.size() > columns_.size() || !finish_row() || damaged_;
        cells_.clear();
    }

    std::vector<NcclRow> rows;
    std::string bandwidth_unit = "GB/s";

private:
    static bool is_type(std::string_view word) {
        static const platform::Regex type(R"(^(u?int\d*|char|half|b?float\d*|double|bf8\w*|fp?8\w*)$)");
        return !is_digit(word[0]) && type.is_in(word);
    }

    bool finish_row() {
        constexpr std::size_t max_rows = 1'000'000;
        if (rows.size() == max_rows) throw Error("a table has over {} rows", max_rows);
        NcclRow row;
        std::set<std::string_view> seen;
        for (std::size_t i = 0; i < columns_.size(); ++i) {
            const std::string& name = columns_[i];
            const std::optional<double> number = parse_number(cells_[i]);
            NcclRow::Placement& side =
                seen.insert(name).second && !in_place_only_ ? row.out_of_place : row.in_place;
            const bool is_measure = name == "time" || name == "algbw" || name == "busbw";
            if (is_measure && cells_[i] == "N/A") continue;
            if ((is_measure || name == "size") && (!number || *number < 0 || *number > 1e18)) return false;
            if (name == "size") row.size_bytes = static_cast<std::uint64_t>(*number);
            if (name == "count") row.count = number.value_or(0);
            if (name == "type") row.type = cells_[i];
            if (name == "redop") row.reduction = cells_[i];
            if (name == "root") row.root = parse_integer(cells_[i]).value_or(-1);
            if (name == "time") side.time_us = *number * us_per_time_unit_;
            if (name == "algbw") side.algbw = number;
            if (name == "busbw") side.busbw = number;
            if (name == "#wrong") side.wrong = number;
            if (name == "error" && number) side.wrong = 0;  // a rounding error, which the footer judges
        }
        rows.push_back(std::move(row));
        return true;
    }

    std::vector<std::string> columns_;
    std::vector<std::string> cells_;  // of the row that is not yet complete
    double us_per_time_unit_ = 1;
    bool in_place_only_ = false;
    bool damaged_ = false;
};

/// One start of the program, while it is read.
struct Test : NcclRun {
    bool has_settings = false;
    NcclTable table;

    [[nodiscard]] bool has_begun() const {
        return !stated.empty() || has_settings || ranks > 0 || table.has_header();
    }

    [[nodiscard]] double mean_busbw() const {
        double sum = 0;
        double count = 0;
        for (const NcclRow& row : table.rows) {
            for (const auto& busbw : {row.out_of_place.busbw, row.in_place.busbw}) {
                sum += busbw.value_or(0);
                count += busbw ? 1 : 0;
            }
        }
        return sum / std::max(count, 1.0);
    }
};

class NcclReader {
public:
    void read(std::string_view line, bool whole) {
        if (!read_preamble(line) && !read_ending(line, whole) && whole && test_.table.has_header() &&
            !test_.counted_wrong) {
            if (line.starts_with('#')) {
                test_.table.read_units(line);
            } else {
                test_.table.read_cells(line);
            }
        }
    }

    [[nodiscard]] std::vector<ToolRun> finish() {
        end_test();
        return std::move(runs_);
    }

private:
    void end_test() {
        constexpr std::size_t max_tests = 100'000;
        if (runs_.size() == max_tests) throw Error("it has over {} runs", max_tests);
        test_.rows = std::move(test_.table.rows);
        test_.rows_are_whole = test_.table.is_whole();
        test_.bandwidth_unit = test_.table.bandwidth_unit;
        if (test_.has_begun() || test_.outcome != Outcome::ok) runs_.push_back(test_.finish(mentioned_));
        test_ = {};
        mentioned_ = std::exchange(mentioned_next_, "");
    }

    bool read_preamble(std::string_view line) {
        static const platform::Regex program(nccl_program_pattern);
        static const platform::Regex suite_version(R"(^# *nccl-tests version (\S+))");
        static const platform::Regex starting(R"(^# *Collective test starting: *(?:\S*/)?(\w+))");
        static const platform::Regex settings(R"(^# *nThreads?:? )");
        static const platform::Regex group(R"(\bGroup +(\d+) )");
        static const platform::Regex library(R"(NCCL version (\d+\.\d+\.\d+))");
        static const platform::Regex header(R"(^#.* (algbw|busbw) )");
        const bool in_table = test_.table.has_header();
        if (const auto version = library.group_in(line); !version.empty()) {
            test_.versions["nccl"] = version;
            return false;
        }
        static const platform::Regex rocm_part(
            R"(^#? *(RCCL|HIP|ROCm|rccl-tests:) [Vv]ersion *:? *(\w[\w.:]*))");
        if (const auto found = rocm_part.find(line)) {
            const std::string name = to_lower((*found)[1]);
            test_.versions[name.substr(0, name.find(':'))] = (*found)[2];
            return true;
        }
        if (const auto version = suite_version.group_in(line); !version.empty()) {
            if (test_.has_begun()) end_test();
            test_.versions["nccl-tests"] = version;
        } else if (const auto name = starting.group_in(line); !name.empty()) {
            if (test_.has_begun()) end_test();
            test_.stated = collective_of_program(name);
        } else if (settings.is_in(line)) {
            if (in_table || test_.has_settings) end_test();
            test_.has_settings = true;
        } else if (const auto host = host_of_rank(line); !host.empty()) {
            if (in_table) end_test();
            ++test_.ranks;
            test_.groups[std::string(group.group_in(line))].emplace(host);
            test_.hosts.emplace(host);
        } else if (line.starts_with('#') && line.ends_with("in-place")) {
            in_place_only_ = line.find("out-of-place") == std::string_view::npos;
        } else if (header.is_in(line)) {
            if (in_table) end_test();
            test_.table = NcclTable(words_of(line.substr(1)), std::exchange(in_place_only_, false));
        } else {
            if (const auto called = program.group_in(line); !called.empty() && !line.starts_with('#'))
                (in_table ? mentioned_next_ : mentioned_) = collective_of_program(called);
            return false;
        }
        return true;
    }

    bool read_ending(std::string_view line, bool whole) {
        static const platform::Regex wrong(
            R"((?:Out of bounds values|Bitwise mismatches) *: *(\d+) +(OK|FAILED))");
        static const platform::Regex average(R"(Avg bus bandwidth *: *(\S+) *(\w*))");
        static const platform::Regex failure(
            R"(Test (NCCL|CUDA|HIP|MPI) failure|: Test failure|(Test timeout))");
        if (const auto count = wrong.find(line)) {
            test_.counted_wrong = true;
            if ((*count)[1] != "0" || (*count)[2] != "OK")
                test_.complain(Outcome::failed, line, FaultKind::corruption);
        } else if (const auto found = average.find(line)) {
            const std::optional<double> value = parse_number((*found)[1]);
            const double rounding = 0.006;  // of the rows, which have two decimals
            if (value && (whole || std::abs(*value - test_.mean_busbw()) < rounding)) test_.average = value;
            if ((*found)[2].starts_with('F')) test_.complain(Outcome::failed, line);
        } else if (const auto said = failure.find(line)) {
            test_.complain((*said)[2].empty() ? outcome_of_cuda_complaint(line) : Outcome::timeout, line);
            test_.lost_its_peers |=
                !(*said)[2].empty() || line.find("there was a network error") != std::string_view::npos;
        } else if (line.find(" CANCELLED AT ") != std::string_view::npos) {
            test_.complain(Outcome::error, line);
            test_.was_stopped = true;
        } else if (tells_of_launch_failure(line)) {
            test_.complain(Outcome::error, line);
        } else {
            return false;
        }
        return true;
    }

    std::vector<ToolRun> runs_;
    Test test_;
    bool in_place_only_ = false;
    std::string mentioned_;  // the collective of a command line above the test
    std::string mentioned_next_;
};

/// Copies of a program that was built without MPI each run alone, as rank 0, and their lines mix.
ToolRun mixed_runs(std::string_view text) {
    std::set<std::string, NaturalLess> hosts;
    for_each_line(text, [&](std::string_view line, bool) { hosts.emplace(host_of_rank(line)); });
    ToolRun run;
    std::ranges::copy_if(hosts, std::back_inserter(run.nodes),
                         [](const std::string& host) { return !host.empty() && host != "localhost"; });
    run.fault(
        Outcome::error,
        "several copies ran side by side, each as rank 0, and their lines are mixed. To measure between "
        "them, build nccl-tests with MPI=1; to read each alone, label the lines, as srun -l does");
    return run;
}

/// The stretches of `text` in which two or more runs had begun, and all of them ended.
std::vector<std::string_view> overlaps_in(std::string_view text) {
    static const platform::Regex first_rank(R"(^# *Rank +0 .* device )");
    std::vector<std::string_view> overlaps;
    const char* start = text.data();
    std::size_t open = 0;
    bool overlap = false;
    for_each_line(text, [&](std::string_view line, bool) {
        if (first_rank.is_in(line)) overlap = ++open > 1 || overlap;
        if (open == 0 || line.find("Avg bus bandwidth") == std::string_view::npos) return;
        if (--open > 0) return;
        const char* const end = std::min(line.data() + line.size() + 1, text.data() + text.size());
        if (std::exchange(overlap, false)) overlaps.emplace_back(start, end);
        start = end;
    });
    return overlaps;
}

}  // namespace

bool nccl_tests_printed(std::string_view text) {
    static const platform::Regex own_line(
        R"(# *nThreads?:? +\d+ +nGpus|# nccl-tests version \d|# Collective test starting: \w+_perf|)"
        R"("out_of_place"\s*:\s*\{|"nccl_version"\s*:\s*\d+\s*,\s*"config"|)"
        R"(#.* (algbw +busbw|busbw +algbw) |Test (NCCL|CUDA|HIP) failure [\w/.-]+\.c(u|pp|u\.cpp):\d|rccl-tests: Version )");
    static const platform::Regex program(nccl_program_pattern);
    return own_line.is_in(text) || (program.is_in(text) && tells_of_launch_failure(text));
}

std::vector<ToolRun> read_nccl_tests(std::string_view text) {
    std::vector<ToolRun> runs;
    const auto read_plain = [&](std::string_view part) {
        NcclReader reader;
        for_each_line(part, [&](std::string_view line, bool whole) { reader.read(line, whole); });
        std::ranges::move(reader.finish(), std::back_inserter(runs));
    };
    std::string_view rest = text;
    for (const std::string_view overlap : overlaps_in(text)) {
        const auto before = static_cast<std::size_t>(overlap.data() - rest.data());
        read_plain(rest.substr(0, before));
        runs.push_back(mixed_runs(overlap));
        rest.remove_prefix(before + overlap.size());
    }
    read_plain(rest);
    if (!runs.empty()) return runs;
    const LoggedJson json = find_json(text);
    for (const JsonValue& document : json.documents) {
        if (auto run = read_nccl_json(document)) runs.push_back(std::move(*run));
    }
    if (!json.damage.empty()) runs.emplace_back().fault(Outcome::error, json.damage);
    return runs;
}

}  // namespace fleetvet::formats
