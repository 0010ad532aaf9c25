#include "cli/options/night_options.hpp"

#include <algorithm>
#include <memory>

#include "agent/remote/protocol.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::cli {

void NightOptions::declare_night(Options& options) {
    declare_launch(options);
    agent.declare(options);
    options.text("--fan-out", "N", fan_out, "How many nodes to measure at once");
    options.text("--window", "DURATION", window, "Start no node later than this (default: 6h)");
    options.text("--scan", "auto|quick|full|groups|none", scan,
                 "Then scan the network (default: quick, where the nodes have RDMA cards)");
}

fleet::RunSpec NightOptions::night_campaign(const Config& config, const fleet::EngineSettings& engines,
                                            const fleet::Launcher& launcher) const {
    fleet::RunSpec work = run_spec(agent, config, engines);
    work.limits.fan_out = !fan_out.empty() ? static_cast<std::size_t>(parse_positive(fan_out, "--fan-out"))
                                           : config.nightly.fan_out.value_or(launcher.default_fan_out());
    work.limits.window = window.empty() ? config.nightly.window : parse_duration(window);
    return work;
}

std::string NightOptions::signature_of(const fleet::RunSpec& work) const {
    return join({via, nodes.signature(), suite_to_json(work.suite), join(work.only, ","), work.cohort,
                 work.profile, work.dir},
                "\n");
}

std::optional<fleet::NightScan> NightOptions::night_scan(const Config& config, const fleet::RunSpec& work,
                                                         bool is_on_budget) const {
    const std::string& mode = scan_mode(config);
    const bool asked_for = mode != "auto";
    if (mode == "none" || (!asked_for && (!work.nodes_are_hosts || !work.only.empty()))) return std::nullopt;
    const std::vector<std::string> modes{"auto", "quick", "full", "groups", "none"};
    if (std::ranges::count(modes, to_lower(mode)) == 0)
        throw Error("--scan takes {}; not {}", join(modes, ", "), quoted(mode));
    fleet::ScanJob job{.mode = asked_for ? parse_scan_mode(mode) : ScanMode::quick, .settings = config.scan};
    if (!asked_for && !job.settings.benchmark.empty() && job.settings.benchmark != "rdma") {
        job.settings.benchmark = "rdma";
        job.settings.parameters.clear();
    }
    job.benchmark = scan_benchmark(job.mode, job.settings, work.suite);
    show_rounds(job);
    return fleet::NightScan{std::move(job), asked_for, is_on_budget};
}

std::string progress_text(const fleet::NightProgress& progress) {
    std::string text =
        fmt::format("{} of {} measured", progress.finished - progress.lost, counted(progress.nodes, "node"));
    if (progress.running > 0) text += fmt::format(", {} running", progress.running);
    if (progress.waiting > 0) text += fmt::format(", {} waiting", progress.waiting);
    if (progress.lost > 0) text += fmt::format(", {} given up", progress.lost);
    return text;
}

void show_rounds(fleet::ScanJob& job) {
    job.on_round = [ticker = std::make_shared<Ticker>("Scanning the network", Ticker::Log::yes)](
                       std::string_view round) { ticker->say(round); };
}

}  // namespace fleetvet::cli
