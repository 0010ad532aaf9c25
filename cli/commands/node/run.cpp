#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/commands.hpp"
#include "cli/options/agent_options.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/record_json.hpp"
#include "core/stats/ecdf.hpp"
#include "history/results/results.hpp"
#include "validator/completeness/unmeasured_gpus.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::cli {
namespace {

std::string describe_values(const Record& record) {
    const Ecdf steps(record.values);
    const double median = steps.median();
    std::string text = fmt::format("{:>8} {:<8}", validator::format_value(median), record.unit);
    if (record.values.size() > 1 && median != 0) {
        const double spread = (steps.quantile(0.84) - steps.quantile(0.16)) / 2 / std::abs(median);
        text += fmt::format(" ±{:.1f}% over {} steps", 100 * spread, record.values.size());
    }
    return text;
}

std::size_t metric_width(const std::vector<Record>& records) {
    std::size_t width = 28;
    for (const Record& record : records) width = std::clamp<std::size_t>(record.metric.size(), width, 64);
    return width;
}

std::string text_line(const Record& record, std::size_t width) {
    std::string result =
        record.outcome == Outcome::ok ? describe_values(record) : std::string(to_string(record.outcome));
    if (!record.detail.empty()) result += (record.outcome == Outcome::ok ? " " : ": ") + record.detail;
    const std::string device = record.peer.empty() ? record.device : record.device + '>' + record.peer;
    return printable(
        trim(fmt::format("{:<12} {:<{}} {:<10} {}", record.benchmark, record.metric, width, device, result)));
}

bool leaves_doubt(const Record& record, const JudgementSettings& settings) {
    if (record.outcome == Outcome::unsupported && reads_whole_log(record.benchmark))
        return settings.needs_kernel_log;
    return record.outcome == Outcome::unsupported ? record.required : record.outcome != Outcome::ok;
}

struct Run {
    AgentOptions agent;
    bool no_store = false;

    void declare(Options& options) {
        agent.declare(options);
        options.flag("--no-store", no_store, "Only print the records");
    }

    ExitStatus run(Session& session) const {
        const agent::Suite suite = agent.load(session.config());
        const agent::AgentSettings settings = agent.settings(session.config());
        history::Store* store = no_store ? nullptr : &session.store(history::Store::IfMissing::create);
        bool failed = false;
        bool doubt = false;
        bool measured = false;
        std::vector<Record> all;
        const bool cut_short = run_suite(suite, settings, [&](std::vector<Record> records) {
            std::string text;
            const std::size_t width = metric_width(records);
            for (const Record& record : records) {
                text += (session.json() ? to_json_line(record) : text_line(record, width)) + '\n';
                failed = failed || record.outcome == Outcome::failed;
                measured = measured || record.outcome == Outcome::ok;
                doubt = doubt || leaves_doubt(record, session.config().judgement);
            }
            all.insert(all.end(), records.begin(), records.end());
            if (store != nullptr) add_records(*store, std::move(records));
            print_result(text);
        });
        session.apply_retention();
        if (const auto gap = validator::unmeasured_gpus(to_snapshots(std::move(all)))) {
            print_note("This node is inconclusive: " + gap->message + '.');
            doubt = true;
        }
        if (cut_short) print_note("Interrupted; what was measured is kept.");
        if (!measured && !failed && !doubt && !cut_short)
            print_note("Nothing was measured: this node has none of the parts asked for.");
        if (failed) return ExitStatus::defective;
        return doubt || cut_short ? ExitStatus::inconclusive : ExitStatus::success;
    }
};

}  // namespace

Command run_command() {
    return make_command<Run>("run", "Measure this node",
                             "fleetvet run --suite quick --only cpu-gemm,cpu-memory");
}

}  // namespace fleetvet::cli
