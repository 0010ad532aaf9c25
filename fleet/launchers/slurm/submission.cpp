#include "fleet/launchers/slurm/submission.hpp"

#include <algorithm>
#include <tuple>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::fleet::slurm {
namespace {

using namespace std::chrono_literals;

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return text.find(phrase) != text.npos; });
}

std::int64_t minutes_in(Duration time) {
    return std::max<std::int64_t>(1, std::chrono::ceil<std::chrono::minutes>(time).count());
}

}  // namespace

bool may_preempt(const Node& node, const Partition& partition, const EngineSettings::Slurm& settings,
                 const Config& config) {
    if (config.preemption == Preemption::by_qos) {
        return std::ranges::none_of(settings.options, [](const std::string& option) {
            return option.starts_with("--qos") || option.starts_with("-q");
        });
    }
    return config.preemption == Preemption::by_partition &&
           std::ranges::any_of(node.partitions,
                               [&](const auto& other) { return other.tier < partition.tier; });
}

std::vector<Choice> harmless_choices(const Dispatch& dispatch, const Node& node,
                                     const EngineSettings::Slurm& settings, const Config& config,
                                     std::map<std::string, Capacity>& capacities) {
    const Words wanted = settings.partition.empty() ? Words{} : Words{settings.partition};
    std::vector<Choice> usable = choices_for(dispatch.node, node, wanted, config, capacities);
    const auto rank = [&](const Choice& choice) {
        return std::tuple(may_preempt(node, choice.partition, settings, config),
                          choice.allocation.cpus.has_value(),
                          choice.partition.max_time.value_or(dispatch.node_time) < dispatch.node_time);
    };
    std::ranges::stable_sort(usable, {}, rank);
    return usable;
}

std::string submit_job(const std::string& name, const Dispatch& dispatch, const Node& node,
                       const Choice& choice, const EngineSettings::Slurm& settings) {
    const Duration wanted = dispatch.node_time + 1min;
    const std::int64_t limit = minutes_in(std::min(wanted, choice.partition.max_time.value_or(wanted)));
    // The deadline removes what a dead controller leaves in the queue, once its window has closed.
    const Words defaults{
        fmt::format("--time={}", limit),
        fmt::format("--deadline=now+{}minutes", minutes_in(dispatch.window_left) + limit + 1),
        "--output=/dev/null", "--error=/dev/null", "--chdir=/"};
    const Words fixed{"--parsable", "--job-name=" + name, "--no-requeue"};
    // If the agent cannot start, the job stays long enough for srun to bring back why.
    const std::string script = fmt::format("#!/bin/sh\n{} || sleep 120\n", shell_line(dispatch.placeholder));
    // sbatch takes the last value that it is given.
    const Words lines = call(
        concatenate(
            {{"sbatch"}, defaults, sbatch_options(dispatch.node, node, choice, settings.options), fixed}),
        script);
    const std::string id = lines.empty() ? "" : lines.back().substr(0, lines.back().find(';'));
    if (!parse_integer(id)) throw Error("sbatch printed {} where a job's id should be", quoted(id));
    return id;
}

bool may_pass(std::string_view complaint) {
    return mentions(complaint,
                    {"submit limit", "temporarily", "timed out", "Unable to contact", "deadline, after"});
}

bool never_starts(std::string_view reason) {
    return mentions(reason, {"PartitionConfig", "PartitionTimeLimit", "PartitionNodeLimit", "BadConstraints",
                             "InvalidAccount", "InvalidQOS", "PerJob", "PerNode", "MaxMemPerLimit"});
}

}  // namespace fleetvet::fleet::slurm
