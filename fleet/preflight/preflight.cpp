#include "fleet/preflight/preflight.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "fleet/preflight/fitness.hpp"
#include "history/results/scans.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;

/// When each part of the work must be over.
struct Timetable {
    Moment nodes;
    Moment network;
    Moment clean_up;
};

/// The last part of the limit is for stopping clients, ending what they leave with the engine, and judging.
Timetable timetable_for(const PreflightJob& job, std::size_t nodes) {
    constexpr auto judging_a_node = 1ms;
    const Duration reserve = std::min<Duration>(
        std::clamp<Duration>(job.within / 10, 1s, 6s) + judging_a_node * static_cast<std::int64_t>(nodes),
        job.within * 2 / 3);
    const Moment end = job.started + job.within;
    const Moment now = platform::Deadline::Clock::now();
    const Moment last = end - reserve;
    return {may_test_network(job, nodes) && now < last ? now + (last - now) * 3 / 5 : last, last,
            end - reserve / 2};
}

RunSpec campaign_of(const PreflightJob& job, const PolicyOverlay& overlay, Launcher& launcher) {
    // A client may take a while to connect when all start at once. After that, agents speak all the time.
    constexpr auto shortest_silence = 15s;
    RunSpec run_spec = job.run_spec;
    std::erase_if(run_spec.nodes,
                  [&](const std::string& node) { return !overlay.objection_to(node).empty(); });
    run_spec.spool = "preflight";  // one name, so that runs leave no lock file each on the nodes
    DispatchLimits& limits = run_spec.limits;
    limits.fan_out = std::min(limits.fan_out, launcher.max_fan_out());
    limits.silence = std::min(limits.silence, std::max<Duration>(job.within / 4, shortest_silence));
    return run_spec;
}

void end_leftovers(Launcher& launcher, PreflightReport& report) {
    try {
        launcher.clean_up();
    } catch (const Error& error) {
        report.warnings.push_back(
            fmt::format("agents may be left until their own time limit: {}", error.what()));
    }
}

void add_untried(const PreflightJob& job, const PolicyOverlay& overlay, Judgement& judgement) {
    for (const std::string& node : job.run_spec.nodes) {
        const std::string objection = overlay.objection_to(node);
        if (!objection.empty())
            add_unfinished(judgement.nodes.emplace_back(NodeVerdict{node, overlay.cohort_of(node)}),
                           {.state = Task::State::not_free}, "not tested: " + objection);
    }
    std::ranges::sort(judgement.nodes, NaturalLess{}, &NodeVerdict::node);
}

void add_remarks(const PreflightJob& job, const PolicyOverlay& overlay, const NodeTests& tests,
                 PreflightReport& report) {
    for (const auto& [warning, nodes] : tests.warnings)
        report.warnings.push_back(compress_hostlist(nodes) + ": " + warning);
    report.benchmarks = tests.benchmarks;
    report.left_out = tests.left_out;
    if (overlay.is_outdated()) {
        report.warnings.push_back(
            fmt::format("the policy is {} old, so the nodes are judged by each other",
                        format_duration(platform::current_time() - job.policy.value().created)));
        return;
    }
    std::map<std::set<std::string>, std::vector<std::string>> by_nodes;
    for (const auto& [benchmark, nodes] : overlay.uncovered()) by_nodes[nodes].push_back(benchmark);
    for (const auto& [nodes, benchmarks] : by_nodes) {
        report.warnings.push_back(fmt::format(
            "{}: judged by each other on {}, for which the policy has no standard that suits them",
            compress_hostlist({nodes.begin(), nodes.end()}), join(benchmarks, ", ")));
    }
}

}  // namespace

PreflightReport run_preflight(history::Store& store, Launcher& launcher, const PreflightJob& job) {
    const platform::InterruptGuard guard;
    const Timetable times = timetable_for(job, job.run_spec.nodes.size());
    const platform::Deadline deadline(times.clean_up);
    PolicyOverlay overlay(job);
    const RunSpec run_spec = campaign_of(job, overlay, launcher);
    PreflightReport report;
    NodeTests tests;
    try {
        launcher.clean_up();
        tests = test_nodes(store, launcher, job, run_spec, overlay, times.nodes);
    } catch (...) {
        end_leftovers(launcher, report);
        throw;
    }
    end_leftovers(launcher, report);
    report.fit = fit_by_themselves(tests, overlay);

    NetworkTests network;
    if (!platform::signalled())
        network = test_network(store, launcher, job, run_spec, report.fit, tests, times.network);
    report.interrupted = platform::signalled();
    std::set<std::string> unfit = network.unfit;
    for (const NodeVerdict& node : tests.judgement.nodes) {
        if (report.interrupted || node.verdict >= Verdict::suspect) unfit.insert(node.node);
    }
    std::erase_if(report.fit, [&](const std::string& node) { return unfit.contains(node); });

    add_remarks(job, overlay, tests, report);
    report.network = network.summaries;
    report.warnings.insert(report.warnings.end(), network.warnings.begin(), network.warnings.end());
    report.picked = pick_nodes(job, report.fit, job.pick.value_or(SIZE_MAX), tests, network, report.warnings);
    report.judgement = std::move(tests.judgement);
    add_untried(job, overlay, report.judgement);
    if (job.on_record) {
        for (const auto& [node, records] : tests.records) std::ranges::for_each(records, job.on_record);
        for_each_scan_record(store, {}, job.on_record);
    }
    return report;
}

}  // namespace fleetvet::fleet
