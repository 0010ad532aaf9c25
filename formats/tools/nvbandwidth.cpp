// nvbandwidth's matrices, as text or with --json.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/tools.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

struct Matrix {
    std::string test;
    std::string description;  // "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)"
    std::vector<std::vector<std::optional<double>>> rows;

    [[nodiscard]] std::string unit() const {
        static const platform::Regex last_brackets(R"(\((\w+/s|[nu]s)\)\s*$)");
        const std::string_view stated = last_brackets.group_in(description);
        return std::string(!stated.empty()                             ? stated
                           : test.find("latency") == std::string::npos ? "GB/s"
                                                                       : "ns");
    }

    /// A two-way test prints each direction, and then their total.
    [[nodiscard]] std::string metric() const {
        static const platform::Regex part(R"( ((?:Read|Write)[12]|Total) bandwidth)");
        const std::string_view found = part.group_in(description);
        return found.empty() ? test : test + '_' + to_lower(found);
    }

    /// A pair that was not measured, such as a GPU and itself, has N/A or 0.
    void for_each_cell(const auto& visit) const {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            for (std::size_t column = 0; column < rows[row].size(); ++column) {
                if (rows[row][column].value_or(0) > 0) visit(row, column, *rows[row][column]);
            }
        }
    }

    void add_to(ToolRun& run) const {
        const bool rows_are_cpus = description.find("CPU(row)") != std::string::npos;
        const char* const kind = test.starts_with("multinode") ? "rank" : "gpu";
        const std::string name = metric();
        const std::string its_unit = unit();
        for_each_cell([&](std::size_t row, std::size_t column, double value) {
            std::string device = fmt::format("{}{}", kind, column);
            std::string peer;
            if (rows.size() > 1) peer = fmt::format("{}{}", rows_are_cpus ? "cpu" : kind, row);
            if (rows.size() > 1 && !rows_are_cpus) std::swap(device, peer);
            if (rows[row].size() == 1 && !rows_are_cpus) peer.clear();
            run.measure(name, device, its_unit, value, peer);
        });
    }
};

/// Under MPI, the tests that are not called multinode run on the first rank's node.
class Runs {
public:
    [[nodiscard]] ToolRun& of(std::string_view test) {
        return test.starts_with("multinode") ? joint_ : local;
    }

    void add_host(std::string_view host) {
        if (host.empty() || host == "localhost" || !hosts_.emplace(host).second) return;
        if (local.nodes.empty()) local.nodes.emplace_back(host);
    }

    /// Takes the lines that list the processes, and passes over others.
    void add_rank(std::string_view line) {
        static const platform::Regex process(R"(^Process +(\d+) \(([^)]+)\): device (\d+))");
        const auto found = process.find(line);
        if (!found) return;
        add_host((*found)[2]);
        if (const auto rank = parse_integer((*found)[1]); rank && (*found)[2] != "localhost")
            ranks_[static_cast<std::size_t>(*rank)] = {std::string((*found)[2]),
                                                       fmt::format("gpu{}", (*found)[3])};
    }

    /// A slow GPU slows a cell of every other's row and column, and a slow node up to half of them. So each
    /// GPU is given the upper quartiles of its own, on its own node, and their `sum` is left out.
    void add(const Matrix& matrix, std::optional<double> sum, const std::string& sum_name) {
        std::map<std::size_t, std::vector<double>> rows;
        std::map<std::size_t, std::vector<double>> columns;
        matrix.for_each_cell([&](std::size_t row, std::size_t column, double value) {
            if (matrix.rows.size() > 1) rows[row].push_back(value);
            columns[column].push_back(value);
        });
        const auto is_placed = [&](const auto& entry) { return ranks_.contains(entry.first); };
        const bool is_of_all = columns.size() < 2 && rows.size() < 2;
        if (ToolRun& run = of(matrix.test); &run == &local || is_of_all ||
                                            !std::ranges::all_of(rows, is_placed) ||
                                            !std::ranges::all_of(columns, is_placed)) {
            matrix.add_to(run);
            if (sum) run.measure(sum_name + "_sum", "", matrix.unit(), *sum);
            return run.end_test();
        }
        const double best_share = matrix.unit().ends_with("/s") ? 0.75 : 0.25;
        const auto add_quartiles = [&](auto& by_rank, const std::string& metric) {
            for (auto& [rank, values] : by_rank) {
                std::ranges::sort(values);
                const auto& [host, device] = ranks_.at(rank);
                by_host_[host].measure(metric, device, matrix.unit(), sorted_quantile(values, best_share));
                by_host_[host].end_test();
            }
        };
        add_quartiles(rows, matrix.metric() + "_row");
        add_quartiles(columns, matrix.metric() + (rows.empty() ? "" : "_column"));
    }

    void complain(std::string_view message) {
        if (message.find("Invalid value when checking") != std::string_view::npos)
            return local.fault(Outcome::failed, message, "", "", FaultKind::corruption);
        local.fault(outcome_of_cuda_complaint(message), message);
    }

    [[nodiscard]] std::vector<ToolRun> finish() {
        joint_.nodes.assign(hosts_.begin(), hosts_.end());
        joint_.versions = local.versions;
        if ((!joint_.records.empty() || !by_host_.empty()) && local.has_fault())
            joint_.fault(Outcome::error, "the run that these nodes made together did not end well");
        std::vector<ToolRun> runs{std::move(local), joint_};
        for (auto& [host, run] : by_host_) {
            run.nodes = {host};
            run.versions = joint_.versions;
            runs.push_back(std::move(run));
        }
        return runs;
    }

    ToolRun local;

private:
    ToolRun joint_;
    std::map<std::string, ToolRun> by_host_;
    std::map<std::size_t, std::pair<std::string, std::string>> ranks_;  // their hosts and devices
    std::set<std::string, NaturalLess> hosts_;
};

void read_json_test(const JsonValue& test, Runs& runs) {
    Matrix matrix{test["name"].text(), test["bandwidth_description"].text()};
    ToolRun& run = runs.of(matrix.test);
    const std::string status = test["status"].text();
    if (!test["error"].is_null()) return runs.complain(matrix.test + ": " + test["error"].text());
    if (status == "Waived") return run.fault(Outcome::unsupported, "waived", matrix.test);
    if (status != "Passed" || test["bandwidth_matrix"].items().empty())
        return runs.complain(fmt::format("{} has no result; its status is {}", matrix.test, quoted(status)));
    for (const JsonValue& cells : test["bandwidth_matrix"].items()) {
        auto& row = matrix.rows.emplace_back();
        for (const JsonValue& cell : cells.items()) row.push_back(cell.number());
    }
    // Both directions and their total stand under one another, and only the last keeps its description.
    const std::size_t width = matrix.rows[0].size();
    if (matrix.metric() != matrix.test && matrix.rows.size() == 3 * width)
        matrix.rows.erase(matrix.rows.begin(), matrix.rows.end() - static_cast<std::ptrdiff_t>(width));
    runs.add(matrix, test["sum"].number(), matrix.metric());
}

void read_json(const JsonValue& root, Runs& runs) {
    static const platform::Regex host(R"(^Process +\d+ \(([^)]+)\)|: \(([^)]+)\)$)");
    if (const std::string version = root["version"].text(); !version.empty())
        runs.local.versions["nvbandwidth"] = version;
    if (const std::string driver = root["Driver Version"].text(); !driver.empty())
        runs.local.versions["nvidia-driver"] = driver;
    runs.add_host(root["Hostname"].text());
    for (const JsonValue& device : root["GPU Device list"].items()) {
        const std::string text = device.text();
        runs.add_rank(text);
        if (const auto found = host.find(text)) runs.add_host(std::max((*found)[1], (*found)[2]));
    }
    for (const JsonValue& test : root["testcases"].items()) read_json_test(test, runs);
    if (!root["error"].is_null()) runs.complain(root["error"].text());
}

class NvbandwidthTextReader {
public:
    explicit NvbandwidthTextReader(Runs& runs) : runs_(runs) {}

    void read(std::string_view line, bool whole) {
        static const platform::Regex running(R"(^Running (?:benchmark )?(\w+_\w+)\.$)");
        static const platform::Regex sum(R"(^SUM (\w+) +(\S+)$)");
        static const platform::Regex description(R"(\((row|column)\)|\((GB/s|ns)\)$)");
        static const platform::Regex complaint(
            R"(^(ERROR|Error:|ASSERT|Not Found|\[(CUDA_|NVML_|cuda)\w+\])|Invalid value when checking)");
        if (line.starts_with("NOTE: The reported results")) {
            awaits_closing_note_ = false;
        } else if (complaint.is_in(line)) {
            runs_.complain(line);
        } else if (!whole) {
            cut_ = cut_ || line.starts_with('R') || line.starts_with('S') || line.starts_with("memcpy") ||
                   line.starts_with("nvb");
        } else if (const auto test = running.group_in(line); !test.empty()) {
            end_matrix();
            matrix_ = {std::string(test)};
            awaits_sum_ = true;
        } else if (const auto total = sum.find(line); total && parse_number((*total)[2])) {
            const std::string name((*total)[1]);
            if (!name.starts_with(matrix_.test) || matrix_.test.empty()) matrix_ = {name};
            end_matrix(parse_number((*total)[2]), name);
        } else if (line.starts_with("Waiv")) {
            if (awaits_sum_ && matrix_.rows.empty()) {
                runs_.of(matrix_.test).fault(Outcome::unsupported, "waived", matrix_.test);
                awaits_sum_ = false;
            }
        } else if (!matrix_.test.empty() && description.is_in(line)) {
            if (!matrix_.rows.empty()) end_matrix();
            matrix_.description = line;
            awaits_sum_ = in_matrix_ = true;
            width_ = 0;
        } else if (in_matrix_ && is_digit(line[0])) {
            read_row(words_of(line));
        } else {
            read_preamble(line);
        }
        previous_ = line;
    }

    void finish() {
        end_matrix();
        if (cut_ || awaits_closing_note_)
            runs_.local.fault(Outcome::error,
                              "the output ends before the run's closing lines, so it may be cut off");
    }

private:
    void read_preamble(std::string_view line) {
        static const platform::Regex version(R"(^nvbandwidth Version: (\S+))");
        static const platform::Regex without_closing_note(R"(^v?0\.[0-5]\b)");
        static const platform::Regex driver(R"(^Driver Version: (\S+))");
        static const platform::Regex host_name(R"(^[A-Za-z0-9][\w.-]*$)");
        if (const auto own = version.group_in(line); !own.empty()) {
            cut_ = cut_ || awaits_closing_note_;
            awaits_closing_note_ = !without_closing_note.is_in(own);
            runs_.local.versions["nvbandwidth"] = own;
        } else if (line.starts_with("NOTE: This tool reports")) {
            awaits_closing_note_ = false;  // it opens with its note instead
        } else if (const auto found = driver.group_in(line); !found.empty()) {
            runs_.local.versions["nvidia-driver"] = found;
        } else if (line.starts_with("Device 0: ") && host_name.is_in(previous_)) {
            runs_.add_host(previous_);
        } else {
            runs_.add_rank(line);
        }
    }

    void read_row(const std::vector<std::string_view>& words) {
        constexpr std::size_t max_rows = 1024;
        if (width_ == 0) {
            width_ = words.size();  // the columns' numbers
            return;
        }
        if (words.size() != width_ + 1 || parse_integer(words[0]) != std::ssize(matrix_.rows))
            return runs_.complain(fmt::format("a row of {} is missing or broken", matrix_.test));
        if (matrix_.rows.size() == max_rows) throw Error("a matrix has over {} rows", max_rows);
        auto& row = matrix_.rows.emplace_back();
        for (std::size_t i = 1; i < words.size(); ++i) row.push_back(parse_number(words[i]));
    }

    void end_matrix(std::optional<double> sum = {}, const std::string& sum_name = {}) {
        // The first row of a square, taken alone, would pass for one value a GPU.
        const bool of_pairs = matrix_.description.find("GPU(row)") != std::string::npos;
        if (sum || !of_pairs || matrix_.rows.size() > 1) runs_.add(matrix_, sum, sum_name);
        matrix_.rows.clear();
        cut_ = cut_ || (awaits_sum_ && !sum);
        awaits_sum_ = in_matrix_ = false;
    }

    Runs& runs_;
    Matrix matrix_;
    std::string_view previous_;
    std::size_t width_ = 0;
    bool in_matrix_ = false;
    bool awaits_sum_ = false;
    bool awaits_closing_note_ = false;
    bool cut_ = false;
};

}  // namespace

bool nvbandwidth_printed(std::string_view text) {
    static const platform::Regex own_line(
        R"("nvbandwidth"\s*:\s*(\S+: +)?\{|nvbandwidth Version: v?\d|Running \w+_(ce|sm)\.|SUM \w+_(ce|sm)\w* +\d)");
    return own_line.is_in(text);
}

std::vector<ToolRun> read_nvbandwidth(std::string_view text) {
    const LoggedJson json = find_json(text);
    Runs runs;
    for (const JsonValue& document : json.documents) read_json(document["nvbandwidth"], runs);
    NvbandwidthTextReader reader(runs);
    for_each_line(json.other_text, [&](std::string_view line, bool whole) { reader.read(line, whole); });
    reader.finish();
    if (!json.damage.empty()) runs.local.fault(Outcome::error, json.damage);
    return runs.finish();
}

}  // namespace fleetvet::formats
