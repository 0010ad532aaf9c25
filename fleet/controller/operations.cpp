#include "fleet/controller/operations.hpp"

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {
namespace {

/// The nodes are empty, so this only has to outlast the start of a job or a pod.
constexpr std::chrono::minutes operation_window{5};

/// For starting, and for a driver that is slow to say what runs.
constexpr std::chrono::minutes time_around_an_operation{3};

/// For starting, and for the two sources that may each hang once.
constexpr std::chrono::minutes time_around_a_reading{1};

void take_report(const std::string& report, OperationResult& result) {
    try {
        result.found = parse_inspection(report);
        result.found_at = std::chrono::steady_clock::now();
    } catch (const Error& error) {
        result.trouble = error.what();
    }
}

}  // namespace

std::map<std::string, OperationResult> run_operation(
    Launcher& launcher, const RunSpec& run_spec, const std::string& store_id, agent::Operation operation,
    const std::map<std::string, std::vector<RepairTarget>>& nodes, Duration timeout) {
    std::map<std::string, OperationResult> results;
    if (nodes.empty()) return results;
    const Time now = platform::current_time();
    const std::set<std::string> hosts(run_spec.nodes.begin(), run_spec.nodes.end());
    DispatchLimits limits = limits_through(launcher, run_spec);
    limits.window = std::min<Duration>(limits.window, operation_window);
    Dispatcher dispatcher(launcher, limits, {now, run_spec.nodes_are_hosts ? &hosts : nullptr}, {});
    std::vector<std::string> names;
    for (const auto& [node, gpus] : nodes) {
        const std::string task = fmt::format("{:x}-chore-{}", now.time_since_epoch().count(), names.size());
        names.push_back(node);
        const agent::TaskRequest request{.store = store_id,
                                         .node = node,
                                         .task = task,
                                         .cohort = run_spec.cohort,
                                         .profile = run_spec.profile,
                                         .timeout = timeout,
                                         .heartbeat = heartbeat_for(run_spec),
                                         .operation = operation,
                                         .gpus = gpus};
        const Duration in_all = operation == agent::Operation::read
                                    ? time_around_a_reading + timeout
                                    : time_around_an_operation + timeout * std::ssize(gpus);
        Dispatch dispatch = dispatch_of(request, run_spec, in_all);
        dispatch.timeout = in_all;
        dispatcher.submit(std::move(dispatch), false);
    }
    std::map<std::string, std::string> warnings;
    std::map<std::string, std::vector<Record>> records;
    for (std::size_t open = nodes.size();
         open > 0 && (!platform::interrupted() || dispatcher.running() > 0);) {
        Dispatcher::News news = dispatcher.step();
        for (ResultBatch& arrival : news.arrivals) {
            if (!arrival.records.empty()) records[arrival.node] = std::move(arrival.records);
            if (!arrival.report.empty() && operation == agent::Operation::read)
                results[arrival.node].reading = std::move(records[arrival.node]);
            else if (!arrival.report.empty())
                take_report(arrival.report, results[arrival.node]);
            if (!arrival.warning.empty()) warnings.try_emplace(arrival.node, " (" + arrival.warning + ')');
        }
        for (const Dispatcher::End& end : news.ends) {
            --open;
            if (end.state == Task::State::open) continue;
            OperationResult& result = results[end.node];
            if (result.found || result.reading || !result.trouble.empty()) continue;
            result.is_too_old = end.state == Task::State::done;
            result.trouble = result.is_too_old
                                 ? fmt::format("its fleetvet is too old for {}; upgrade it{}",
                                               operation == agent::Operation::read ? "triage" : "repairs",
                                               warnings[end.node])
                                 : end.detail;
        }
    }
    launcher.release_allocation(names);
    return results;
}

}  // namespace fleetvet::fleet
