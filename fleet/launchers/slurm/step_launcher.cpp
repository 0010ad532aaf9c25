#include "fleet/launchers/slurm/step_launcher.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "core/base/error.hpp"
#include "fleet/launchers/slurm/config.hpp"
#include "platform/paths.hpp"

namespace fleetvet::fleet::slurm {
namespace {

class StepLauncher final : public Launcher {
public:
    explicit StepLauncher(RunningJob job) : job_(std::move(job)) {}

    [[nodiscard]] const RunningJob& job() const { return job_; }

    [[nodiscard]] std::size_t default_fan_out() const override { return default_steps_at_once; }

    [[nodiscard]] std::size_t max_fan_out() override {
        if (!max_steps_) max_steps_ = max_steps_at_once(read_config());
        return *max_steps_;
    }

    /// A step outlives an srun that had to be killed.
    void clean_up() override {
        require_program("srun", "Slurm's clients");
        const std::scoped_lock lock(mutex_);
        for (const auto& [job, names] : unended_) {
            if (!names.empty()) cancel_steps(job, names);
        }
        unended_.clear();
    }

    std::vector<QueueStatus> poll(std::span<const Dispatch> dispatches) override {
        std::vector<QueueStatus> turns;
        turns.reserve(dispatches.size());
        for (const Dispatch& dispatch : dispatches) {
            turns.push_back(job_.nodes.contains(dispatch.node)
                                ? steps_.turn_of(dispatch.node)
                                : QueueStatus{QueueStatus::State::refused, "it is not in job " + job_.id});
        }
        return turns;
    }

    std::string run(const Dispatch& dispatch, const platform::ProcessListener& listener) override {
        const Route& route = job_.nodes.at(dispatch.node).route;
        std::unique_lock lock(mutex_);
        unended_[route.job].insert(dispatch.task);
        lock.unlock();
        std::string trouble = steps_.run(route, dispatch, listener);
        lock.lock();
        if (trouble.empty()) unended_[route.job].erase(dispatch.task);
        return trouble;
    }

private:
    const RunningJob job_;
    StepRunner steps_;
    std::optional<std::size_t> max_steps_;
    std::mutex mutex_;
    std::map<std::string, std::set<std::string>> unended_;  ///< By job, the steps not seen to end well.
};

class InsideJobLauncher final : public Launcher {
public:
    InsideJobLauncher(RunningJob job, std::unique_ptr<Launcher> queueing)
        : steps_(std::move(job)),
          queueing_(std::move(queueing)),
          controllers_node_(platform::environment_value("SLURMD_NODENAME").value_or("")) {}

    [[nodiscard]] std::size_t default_fan_out() const override { return queueing_->default_fan_out(); }
    [[nodiscard]] std::size_t max_fan_out() override { return queueing_->max_fan_out(); }
    [[nodiscard]] std::set<std::string> asleep() override { return queueing_->asleep(); }

    void clean_up() override {
        queueing_->clean_up();
        steps_.clean_up();
    }

    void request(std::span<const Dispatch> dispatches) override { queueing_->request(others_of(dispatches)); }

    std::vector<QueueStatus> poll(std::span<const Dispatch> dispatches) override {
        const std::vector<QueueStatus> queued = queueing_->poll(others_of(dispatches));
        auto next = queued.begin();
        std::vector<QueueStatus> turns;
        turns.reserve(dispatches.size());
        for (const Dispatch& dispatch : dispatches)
            turns.push_back(is_in_job(dispatch) ? turn_in_job(dispatch) : *next++);
        return turns;
    }

    std::string run(const Dispatch& dispatch, const platform::ProcessListener& listener) override {
        return is_in_job(dispatch) ? steps_.run(dispatch, listener) : queueing_->run(dispatch, listener);
    }

    void release_allocation(std::span<const std::string> nodes) override {
        queueing_->release_allocation(nodes);
    }

private:
    [[nodiscard]] bool is_in_job(const Dispatch& dispatch) const {
        return steps_.job().nodes.contains(dispatch.node);
    }

    [[nodiscard]] std::vector<Dispatch> others_of(std::span<const Dispatch> dispatches) const {
        std::vector<Dispatch> others;
        std::ranges::copy_if(dispatches, std::back_inserter(others),
                             [&](const Dispatch& one) { return !is_in_job(one); });
        return others;
    }

    QueueStatus turn_in_job(const Dispatch& dispatch) {
        if (!dispatch.meets_others && dispatch.node == controllers_node_)
            return {QueueStatus::State::refused, "the controller's own job runs on it"};
        if (!dispatch.meets_others && !steps_.job().nodes.at(dispatch.node).is_whole())
            return {QueueStatus::State::refused, "the controller's own job has a part of it"};
        return steps_.poll({&dispatch, 1})[0];
    }

    StepLauncher steps_;
    std::unique_ptr<Launcher> queueing_;
    std::string controllers_node_;
};

}  // namespace

std::unique_ptr<Launcher> make_step_launcher(RunningJob job) {
    return std::make_unique<StepLauncher>(std::move(job));
}

std::unique_ptr<Launcher> with_steps_of(const std::string& id, std::unique_ptr<Launcher> queueing) {
    RunningJob job;
    try {
        job = read_running_job(id);
    } catch (const Error&) {
        return queueing;  // The variable has outlived its job, or is of another cluster.
    }
    return std::make_unique<InsideJobLauncher>(std::move(job), std::move(queueing));
}

}  // namespace fleetvet::fleet::slurm
