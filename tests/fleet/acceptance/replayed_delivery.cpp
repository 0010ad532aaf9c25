#include "tests/fleet/acceptance/replayed_delivery.hpp"

#include <fmt/core.h>

#include "agent/remote/protocol.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/results/record_json.hpp"
#include "core/results/synthetic_run.hpp"
#include "platform/host.hpp"

namespace fleetvet::testing {

using namespace std::chrono_literals;

void ReplayedDelivery::Run::scale(double factor) {
    for (std::size_t gpu = 0; gpu < records.size(); ++gpu) scale(factor, gpu);
}

void ReplayedDelivery::Run::end_with(Outcome outcome, std::size_t gpu, FaultKind fault) {
    Record& record = records.at(gpu);
    record.outcome = outcome;
    record.fault = fault;
    record.values.clear();
}

ReplayedDelivery::ReplayedDelivery(std::size_t nodes, std::size_t gpus, std::uint64_t seed) {
    job.run_spec = {.suite = {.name = "replayed",
                              .entries = {{.name = "gemm", .command = {"gemm"}, .timeout = 1h},
                                          {.name = "burn", .command = {"burn"}, .timeout = 1h, .phase = 2}}},
                    .limits = {.fan_out = 256, .window = 1h, .silence = 1h}};
    job.why_no_scan = "the nodes are replayed";
    for (std::size_t i = 1; i <= nodes; ++i) {
        Node node{Random(seed << 32U | i)};
        while (node.levels.size() < gpus) node.levels.push_back(700 * (1 + node.random.normal(0.005)));
        nodes_.emplace(job.run_spec.nodes.emplace_back(fmt::format("n{}", i)), std::move(node));
    }
}

std::string ReplayedDelivery::run(const fleet::Dispatch& dispatch,
                                  const platform::ProcessListener& listener) {
    using Kind = agent::Message::Kind;
    const agent::TaskRequest order = agent::decode_request(dispatch.command.at(2));
    const auto say = [&](const agent::Message& message) { listener.on_line(trim(agent::to_line(message))); };
    const std::lock_guard lock(mutex_);
    Node& node = nodes_.at(order.node);
    say({Kind::hello, "", order.node, std::string(program_version())});
    for (const agent::SuiteEntry& entry : order.suite.entries) {
        std::vector<Record> records;
        const Time now = platform::current_time();
        for (const double level : node.levels) {
            const std::size_t gpu = records.size();
            records.push_back({.node = order.node,
                               .time = now,
                               .benchmark = entry.name,
                               .metric = "rate",
                               .device = fmt::format("gpu{}", gpu),
                               .unit = "TFLOP/s",
                               .better = Better::higher,
                               .values = {level * (1 + node.random.normal(0.003))},
                               .run = fmt::format("{}-{}", synthetic_run, order.task),
                               .device_id = fmt::format("GPU-{}-{}", order.node, gpu),
                               .model = "Synthetic GPU",
                               .serial = fmt::format("S{}{}", order.node, gpu)});
        }
        Run run{order.node, entry.name, round_, ++node.attempts[entry.name], node.random, records};
        if (alter) alter(run);
        if (run.is_cut_off) return "the connection was reset";
        for (const Record& record : records) listener.on_line(to_json_line(record));
        say({.kind = Kind::batch, .task = order.task, .text = entry.name, .took = 10min});
    }
    say({Kind::done, order.task});
    return "";
}

Acceptance ReplayedDelivery::accept(history::Store& store, std::size_t rounds) {
    job.rounds = rounds;
    job.on_resume = [&](const fleet::AcceptanceProgress& progress) { round_ = progress.round + 1; };
    job.on_round = [&](const fleet::AcceptanceProgress& progress) {
        round_ = progress.round + 1;
        for (auto& [name, node] : nodes_) node.attempts.clear();
        if (on_round) on_round(progress.round);
    };
    round_ = 1;
    return run_acceptance(store, *this, job);
}

}  // namespace fleetvet::testing
