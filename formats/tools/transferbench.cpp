// AMD's TransferBench: the matrices of its preset p2p, and the lines of single transfers that a2a and
// configuration files print. It numbers GPUs as HIP does, so they are named "hipN".

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/tools.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

/// It checks the data of every transfer, and stops at the first that is wrong.
constexpr const char* transfers_test = "validation";

std::string hip_name(std::string_view number) {
    return fmt::format("hip{}", parse_integer(number).value_or(0));
}

std::string size_suffix(std::string_view bytes) {
    const std::int64_t size = parse_integer(bytes).value_or(0);
    return size > 0 ? '_' + format_size(static_cast<std::uint64_t>(size)) : "";
}

/// A matrix of p2p, with a row and a column for each NUMA node and each GPU.
class CopyMatrix {
public:
    /// `method` goes into each metric's name.
    CopyMatrix(bool both_ways, std::string method) : both_ways_(both_ways), method_(std::move(method)) {}

    void read(std::string_view line, ToolRun& run) {
        static const platform::Regex row(R"(^([CG]PU) +(\d{1,4}) +(->|<->) (.*))");
        if (line.starts_with("SRC")) return read_header(line);
        const auto found = row.find(line);
        if (!found || ((*found)[3] == "<->") != both_ways_) return;
        const std::vector<std::string_view> cells = words_of((*found)[4]);
        const auto is_cell = [](std::string_view cell) {
            return cell == "N/A" || parse_number(cell).value_or(-1) >= 0;
        };
        if (cells.size() != columns_.size() || !std::ranges::all_of(cells, is_cell)) return;
        ++rows_;
        // CPU threads copy from the host, at a speed that is theirs and differs by 15% between sound GPUs.
        if ((*found)[1] == "CPU") return;
        const std::string source = hip_name((*found)[2]);
        std::optional<double> to_host;  // to the nearest NUMA node
        for (std::size_t i = 0; i < cells.size(); ++i) {
            const auto value = parse_number(cells[i]);
            if (!value) continue;
            if (columns_[i].empty()) {
                to_host = std::max(to_host, value);
            } else if (columns_[i] == source) {
                // It is timed first, and is 13% slower than the rest in AMD's own example of a sound MI300X.
                run.measure(metric(source == "hip0" ? "local_first" : "local"), source, "GB/s", *value);
            } else {
                run.measure(metric(both_ways_ ? "p2p_bidir" : "p2p"), source, "GB/s", *value, columns_[i]);
            }
        }
        if (to_host && !both_ways_) run.measure(metric("d2h"), source, "GB/s", *to_host);
    }

    [[nodiscard]] bool is_whole() const { return !columns_.empty() && rows_ == columns_.size(); }

private:
    [[nodiscard]] std::string metric(std::string_view path) const {
        return fmt::format("{}_{}_bw", path, method_);
    }

    void read_header(std::string_view line) {
        const std::vector<std::string_view> words = words_of(line);
        columns_.clear();
        for (std::size_t i = 1; i + 1 < words.size(); i += 2)
            columns_.push_back(words[i] == "GPU" ? hip_name(words[i + 1]) : "");
    }

    bool both_ways_;
    std::string method_;
    std::vector<std::string> columns_;  // a NUMA node has no name
    std::size_t rows_ = 0;
};

/// From a line's "G0 -> G000:004 -> G1": the memory that is read, who copies with how many units, and the
/// memory that is written. The first two GPUs become the device and its peer, and the rest the metric.
Record transfer_of(std::string_view source, std::string_view executor, std::string_view units,
                   std::string_view target) {
    static const platform::Regex part(R"(^([A-Z])(\d{0,4}))");
    Record transfer;
    const auto name_of = [&](std::string_view parts, std::string_view gpu_letters) {
        std::string name;
        while (const auto found = part.find(parts)) {
            parts.remove_prefix(found->front().size());
            const std::string_view number = (*found)[2];
            name += to_lower((*found)[1]);
            if (number.empty()) continue;
            const std::string gpu =
                gpu_letters.find((*found)[1]) == std::string_view::npos ? "" : hip_name(number);
            if (transfer.device.empty()) transfer.device = gpu;
            if (transfer.peer.empty() && gpu != transfer.device) transfer.peer = gpu;
            if (gpu.empty() || (gpu != transfer.device && gpu != transfer.peer)) {
                name += std::to_string(parse_integer(number).value_or(0));
            } else if (gpu == transfer.peer) {
                name += "peer";
            }
        }
        return name;
    };
    const std::string by = name_of(executor, "GD");
    const std::string from = name_of(source, "GFM");
    const std::string to = name_of(target, "GFM");
    transfer.metric = fmt::format("{}_{}_to_{}_by_{}x{}", transfer.peer.empty() ? "copy" : "p2p", from, to,
                                  by, parse_integer(units).value_or(0));
    return transfer;
}

class TransferBenchReader {
public:
    void read(std::string_view line, bool whole) {
        static const platform::Regex version(R"(^TransferBench v(\d[\w.]*))");
        static const platform::Regex all_modes(R"(^P2P_MODE += +0 )");
        static const platform::Regex bytes(R"(^Bytes Per Direction +(\d+))");
        static const platform::Regex title(
            R"(^(Uni|Bi)directional copy peak bandwidth GB/s \[(Local|Remote) read.*Executor: (\w+))");
        static const platform::Regex test(R"(^Test \d+:)");
        if (const auto number = version.group_in(line); !number.empty()) {
            end_run();
            run_.versions["transferbench"] = number;
        } else if (line.find("Unexpected mismatch at") != std::string_view::npos ||
                   line.find("Unexpected output mismatch") != std::string_view::npos) {
            run_.fault(Outcome::failed, line, transfers_test, "", FaultKind::corruption);
        } else if (line.starts_with("[ERROR]")) {
            if (!run_.has_fault()) run_.fault(outcome_of_cuda_complaint(line), line, transfers_test);
        } else if (all_modes.is_in(line)) {
            awaits_both_ways_ = true;
        } else if (const auto size = bytes.group_in(line); !size.empty()) {
            size_ = size_suffix(size);
        } else if (const auto found = title.find(line)) {
            end_part();
            const bool both_ways = (*found)[1] == "Bi";
            awaits_both_ways_ = awaits_both_ways_ && !both_ways;
            matrix_.emplace(both_ways,
                            to_lower((*found)[3]) + ((*found)[2] == "Remote" ? "_read" : "") + size_);
        } else if (test.is_in(line)) {
            end_part();
            is_in_test_ = true;
        } else if (line.starts_with("Aggregate (CPU)")) {
            end_test();
        } else if (whole && !read_transfer(line) && matrix_) {
            matrix_->read(line, run_);
        }
    }

    [[nodiscard]] std::vector<ToolRun> finish() {
        end_run();
        return std::move(runs_);
    }

private:
    bool read_transfer(std::string_view line) {
        static const platform::Regex start(R"(^\W*Transfer +\d+ [^:]* GB/s )");
        static const platform::Regex row(
            R"( ([\d.]+) GB/s .* (\d+) bytes \W*((?:[A-Z]\d*)+) +-> +([A-Z]\d+)(?:\.\d+)?:(\d+) +-> +((?:[A-Z]\d*)+))");
        static const platform::Regex of_rank(R"(-> +R\d+[A-Z])");
        constexpr std::size_t max_transfers = 100'000;
        if (!start.is_in(line)) return false;
        if (of_rank.is_in(line)) throw Error("TransferBench ran on several nodes; only a run on one is read");
        if (transfers_.size() == max_transfers) throw Error("a test has over {} transfers", max_transfers);
        is_in_test_ = true;
        const auto found = row.find(line);
        const auto value = found ? parse_number((*found)[1]) : std::nullopt;
        if (!found || !value) {
            // A network card's transfer has a form of its own, and perftest measures those.
            is_damaged_ = is_damaged_ || line.find("-> I") == std::string_view::npos;
            return true;
        }
        Record& transfer =
            transfers_.emplace_back(transfer_of((*found)[3], (*found)[4], (*found)[5], (*found)[6]));
        transfer.metric += size_suffix((*found)[2]);
        transfer.values = {*value};
        return true;
    }

    /// Transfers that run together share the links, so their number is in the name.
    void end_test() {
        for (const Record& one : transfers_) {
            run_.measure(fmt::format("{}_of{}_bw", one.metric, transfers_.size()), one.device, "GB/s",
                         one.values[0], one.peer);
        }
        transfers_.clear();
        is_in_test_ = false;
    }

    void end_part() {
        if (is_in_test_ || (matrix_ && !matrix_->is_whole())) is_damaged_ = true;
        matrix_.reset();
        transfers_.clear();
        is_in_test_ = false;
    }

    void end_run() {
        constexpr std::size_t max_runs = 100'000;
        if (runs_.size() == max_runs) throw Error("it has over {} runs", max_runs);
        end_part();
        if (!run_.has_fault() && (is_damaged_ || awaits_both_ways_)) {
            run_.fault(Outcome::error, "rows of its results are missing or broken, so it may be cut off",
                       transfers_test);
        } else if (!run_.has_fault() && !run_.records.empty()) {
            run_.pass(transfers_test);
        }
        if (!run_.records.empty()) runs_.push_back(std::move(run_));
        run_ = {};
        size_.clear();
        is_damaged_ = awaits_both_ways_ = false;
    }

    std::vector<ToolRun> runs_;
    ToolRun run_;
    std::string size_;
    std::optional<CopyMatrix> matrix_;
    std::vector<Record> transfers_;  // of the test that has not yet ended
    bool is_in_test_ = false;
    bool is_damaged_ = false;
    bool awaits_both_ways_ = false;
};

}  // namespace

bool transferbench_printed(std::string_view text) {
    static const platform::Regex own_line(
        R"(TransferBench\Wv\d+\.\d|directional copy peak bandwidth GB/s \[|Executor: +[A-Z]{3} +\d+ .* GB/s \(sum\))");
    return own_line.is_in(text);
}

std::vector<ToolRun> read_transferbench(std::string_view text) {
    TransferBenchReader reader;
    for_each_line(text, [&](std::string_view line, bool whole) {
        static const platform::Regex other_space(R"([\t\x{a0}])");
        std::string spaced = other_space.replace_all(std::string(line), " ");
        // OUTPUT_TO_CSV only puts commas between the same cells.
        if (!line.starts_with('[')) std::ranges::replace(spaced, ',', ' ');
        reader.read(spaced, whole);
    });
    return reader.finish();
}

}  // namespace fleetvet::formats
