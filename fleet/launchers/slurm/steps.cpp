#include "fleet/launchers/slurm/steps.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "fleet/launchers/slurm/allocation.hpp"

namespace fleetvet::fleet::slurm {
namespace {

using namespace std::chrono_literals;

/// Nodes stand idle while their steps wait for ports, so with none of ours running that has an end.
constexpr auto patience_for_ports = 2min;

/// A member of a scan must not come after its partners have stopped waiting for it.
constexpr auto patience_with_partners = 8s;

constexpr std::chrono::milliseconds longest_port_pause = 30s;

std::string carry_step(const Words& command, const Dispatch& dispatch,
                       const platform::ProcessListener& listener) {
    std::string cause;
    const auto cause_after = [&](std::string_view line) {
        // srun's own last words only repeat the status, where the step had any.
        if (!line.starts_with("srun: ")) {
            cause = line;
        } else if (line.find("all ports in range") != std::string_view::npos) {
            // This ends srun, which may otherwise keep the ports that it did get for half a minute.
            throw NotStarted("srun found no free port in SrunPortRange");
        }
        return cause;
    };
    return carry_agent(command, dispatch, listener,
                       {.unset = hidden_variables(), .cause_after = cause_after});
}

}  // namespace

std::size_t max_steps_at_once(const Config& config) {
    constexpr std::size_t ports_per_step = 4;  // that one srun listens on
    return std::max<std::size_t>(config.srun_ports.value_or(SIZE_MAX) / ports_per_step, 1);
}

std::string StepRunner::run(const Route& route, const Dispatch& dispatch,
                            const platform::ProcessListener& listener) {
    // With no --cpus-per-task, a step has all of its job's CPUs.
    const Words srun{"srun",      "--jobid=" + route.job, "--job-name=" + dispatch.task,
                     "--nodes=1", "--ntasks=1",           "--overlap",
                     "--mem=0",   "--cpu-bind=none",      "--mpi=none",
                     "--chdir=/", "--input=none",         export_option(route.cpus),
                     "--quiet"};
    Words place{"--nodelist=" + dispatch.node};
    if (!route.component.empty()) place.push_back("--het-group=" + route.component);
    const Words gpus = route.counts_gpus_in_all && route.gpus > 0
                           ? Words{fmt::format("--gpus={}", route.gpus)}
                           : gpu_options(route.gpus);
    platform::ProcessListener attentive = listener;
    attentive.on_line = [&](std::string_view line) {
        note_output(dispatch.node);
        if (listener.on_line) listener.on_line(line);
    };
    try {
        return carry_step(concatenate({srun, place, gpus, {"--"}, dispatch.command}), dispatch, attentive);
    } catch (const NotStarted& refusal) {
        if (plan_retry(dispatch)) throw;
        return fmt::format("{}; widen that, or run the controller where fewer others run srun",
                           refusal.what());
    }
}

bool StepRunner::lacks_ports(const std::string& node) const {
    const std::scoped_lock lock(mutex_);
    return shortages_.contains(node);
}

QueueStatus StepRunner::turn_of(const std::string& node) const {
    const std::scoped_lock lock(mutex_);
    const auto shortage = shortages_.find(node);
    if (shortage == shortages_.end() || Clock::now() >= shortage->second.next_try) return {};
    return {QueueStatus::State::waiting, "srun found no free port in SrunPortRange", true};
}

void StepRunner::note_output(const std::string& node) {
    const std::scoped_lock lock(mutex_);
    last_heard_ = Clock::now();
    shortages_.erase(node);
}

bool StepRunner::plan_retry(const Dispatch& dispatch) {
    const std::scoped_lock lock(mutex_);
    Shortage& shortage = shortages_[dispatch.node];
    const auto now = Clock::now();
    // Steps that start together may each get some ports and none enough, so their pauses differ.
    shortage.longest_pause = std::min(2 * shortage.longest_pause, longest_port_pause);
    shortage.next_try = now + shortage.longest_pause * std::uniform_int_distribution(0, 100)(random_) / 100;
    const auto end = dispatch.meets_others ? shortage.since + patience_with_partners
                                           : std::max(shortage.since, last_heard_) + patience_for_ports;
    shortage.next_try = std::min(shortage.next_try, end);
    if (now < end) return true;
    shortages_.erase(dispatch.node);
    return false;
}

}  // namespace fleetvet::fleet::slurm
