// gpu-burn's lines of progress, which have every GPU's rate and errors, and its closing list.

#include <fmt/core.h>

#include <map>
#include <set>
#include <utility>

#include "core/base/text.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/tools.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

class GpuBurnReader {
public:
    void read(std::string_view line, bool whole) {
        static const platform::Regex start(
            R"(^Initialized device (\d+) .*using (FLOATS|DOUBLES)(, using Tensor Cores)?)");
        static const platform::Regex progress(R"(([0-9.]+)% +proc'd: (.*)errors: (.*)temps:)");
        static const platform::Regex verdict(R"(^GPU (\d+): (OK|FAULTY)$)");
        static const platform::Regex complaint(
            R"(^(Couldn't init a GPU test|Failure during compute|No clients are alive|No CUDA devices))");
        if (const auto found = start.find(line)) {
            if (has_list_) end_run();
            devices_.emplace((*found)[1]);
            precision_ = fmt::format("{}{}", (*found)[2] == "FLOATS" ? "fp32" : "fp64",
                                     (*found)[3].empty() ? "" : "_tensor");
        } else if (const auto parts = progress.find(line); parts && whole) {
            if (has_list_) end_run();
            percent_ = parse_number((*parts)[1]).value_or(0);
            read_progress((*parts)[2], (*parts)[3]);
        } else if (const auto said = verdict.find(line)) {
            Gpu& gpu = gpus_[parse_integer((*said)[1]).value_or(0)];
            gpu.is_listed = has_list_ = true;
            gpu.is_faulty |= (*said)[2] == "FAULTY" && !gpu.has_died;
        } else if (complaint.is_in(line)) {
            run_.fault(outcome_of_cuda_complaint(line), line);
        }
    }

    [[nodiscard]] ToolRun finish() {
        end_run();
        return std::move(run_);
    }

private:
    struct Gpu {
        std::string_view rounds;
        std::vector<double> rates;
        double reported_percent = 0;  // of the run, at its last report
        double longest_round_percent = 0;
        bool is_faulty = false;
        bool has_died = false;
        bool is_listed = false;
    };

    /// A line is printed whenever any GPU reports, and repeats the others' last figures.
    void read_progress(std::string_view rates, std::string_view errors) {
        static const platform::Regex rate(R"(^[ -]*(-?\d+) \(([0-9.]+) Gflop/s\))");
        static const platform::Regex count(R"(^[ -]*(\d+) *(\(DIED!\))?(?: *\(WARNING!\))?)");
        for (std::int64_t i = 0; const auto found = rate.find(rates); ++i) {
            Gpu& gpu = gpus_[i];
            const double value = parse_number((*found)[2]).value_or(0);
            if (std::exchange(gpu.rounds, (*found)[1]) != (*found)[1] && value > 0) {
                gpu.rates.push_back(value / 1000);
                gpu.longest_round_percent = std::max(
                    gpu.longest_round_percent, percent_ - std::exchange(gpu.reported_percent, percent_));
            }
            rates.remove_prefix(found->front().size());
        }
        for (std::int64_t i = 0; const auto found = count.find(errors); ++i) {
            gpus_[i].has_died |= !(*found)[2].empty();
            gpus_[i].is_faulty |=
                (*found)[1] != "0" && !gpus_[i].has_died;  // a dead process's count is garbage
            errors.remove_prefix(found->front().size());
        }
    }

    void end_run() {
        constexpr std::size_t max_steps = 200;
        // gpu-burn repeats a hung GPU's last rate, and calls it OK. Short rounds vary, hence the floor.
        constexpr double hung_rounds = 3;
        constexpr double min_hung_percent = 10;
        for (const auto& [index, gpu] : gpus_) {
            // With -i, the one GPU is listed as the first.
            const bool is_chosen = gpus_.size() == 1 && devices_.size() == 1;
            const std::string device = "gpu" + (is_chosen ? *devices_.begin() : std::to_string(index));
            if (gpu.is_faulty) {
                run_.fault(Outcome::failed, "it computed wrong results", "burn", device,
                           FaultKind::corruption);
            } else if (gpu.has_died || gpu.rates.empty()) {
                run_.fault(Outcome::error, gpu.has_died ? "its process died" : "it finished no round", "burn",
                           device);
            } else if (percent_ - gpu.reported_percent >
                       std::max(min_hung_percent, hung_rounds * gpu.longest_round_percent)) {
                run_.fault(Outcome::timeout,
                           fmt::format("it finished no round after {:.0f}% of the run", gpu.reported_percent),
                           "burn", device);
            } else if (!gpu.is_listed) {
                run_.fault(Outcome::error, "the output ends before the list of GPUs, so it may be cut off",
                           "burn", device);
            } else {
                // The first rate includes the start.
                for (std::size_t i = 1; i < gpu.rates.size(); i += 1 + gpu.rates.size() / max_steps)
                    run_.measure(precision_ + "_flops", device, "TFLOP/s", gpu.rates[i]);
                run_.pass("burn", device);
            }
        }
        gpus_.clear();
        devices_.clear();
        has_list_ = false;
    }

    ToolRun run_;
    std::map<std::int64_t, Gpu> gpus_;
    std::set<std::string> devices_;
    std::string precision_ = "gemm";
    double percent_ = 0;
    bool has_list_ = false;
};

}  // namespace

bool gpu_burn_printed(std::string_view text) {
    static const platform::Regex own_line(
        R"(proc'd: \d+ \(\d+ Gflop/s\)|Initialized device \d+ with \d+ MB of memory|Couldn't init a GPU test)");
    return own_line.is_in(text);
}

std::vector<ToolRun> read_gpu_burn(std::string_view text) {
    GpuBurnReader reader;
    for_each_line(text, [&](std::string_view line, bool whole) { reader.read(line, whole); });
    return {reader.finish()};
}

}  // namespace fleetvet::formats
