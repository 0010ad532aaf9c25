// A node is taken by a job that only keeps it from all others, and each task is a step of that job. So a
// node queues once for all of tonight's tasks, and the agent's output comes back through srun.

#include <algorithm>
#include <mutex>
#include <set>

#include "agent/inventory/cpu_limit.hpp"
#include "core/base/error.hpp"
#include "fleet/launchers/registry.hpp"
#include "fleet/launchers/slurm/allocation.hpp"
#include "fleet/launchers/slurm/reservations.hpp"
#include "fleet/launchers/slurm/step_launcher.hpp"
#include "fleet/launchers/slurm/submission.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using State = QueueStatus::State;
using slurm::Route;

constexpr Duration shortest_pause = 1s;   // between two looks at the cluster
constexpr Duration longest_pause = 20s;   // and the shortest between two at its reservations
constexpr Duration submitting_time = 2s;  // in one poll, so that results are stored meanwhile

/// The same task outside any job, but with no more CPUs than its job would have.
Dispatch as_in_job(Dispatch dispatch, std::optional<std::int64_t> cpus) {
    if (!cpus) return dispatch;
    // env would take a program with = in its path for one more variable.
    const std::string script =
        fmt::format(R"(export {0}={1} SLURM_CPUS_ON_NODE={1}; exec "$@")", agent::cpu_limit_variable, *cpus);
    dispatch.command = concatenate({{"sh", "-c", script, "sh"}, dispatch.command});
    return dispatch;
}

/// What we have asked of Slurm for one node.
struct Claim {
    std::string job;           ///< Empty while there is none.
    std::size_t as_of = 0;     ///< Only a later look than this one tells where the claim stands.
    Time closes;               ///< The end of the window.
    bool may_preempt = false;  ///< The job must not be left pending behind another.
    bool capped = false;       ///< Its time limit is the partition's, and less than we wanted.
    bool granted = false;      ///< The job has been seen running.
    bool used = false;         ///< It has run an earlier task.

    std::optional<std::int64_t> cpus;  ///< Of the job; nothing for all.
};

class SlurmLauncher final : public Launcher {
public:
    explicit SlurmLauncher(const EngineSettings& settings)
        : settings_(settings.slurm),
          job_name_("fleetvet-" + settings.store_id),
          ssh_(ssh_launcher().make(settings)) {}

    [[nodiscard]] std::size_t default_fan_out() const override { return slurm::default_steps_at_once; }

    [[nodiscard]] std::size_t max_fan_out() override { return slurm::max_steps_at_once(config()); }

    /// A node that is down or someone else's is not among them, so that the report gives Slurm's reason.
    [[nodiscard]] std::set<std::string> asleep() override {
        std::set<std::string> names;
        if (settings_.wake) return names;
        for (const auto& [name, node] : slurm::read_all_nodes(config())) {
            if (node.asleep() && (!node.out_of_service() || node.drained_by_us())) names.insert(name);
        }
        return names;
    }

    void clean_up() override {
        for (const char* client : {"sbatch", "srun"}) require_program(client, "Slurm's clients");
        slurm::cancel_jobs(job_name_);
        claims_.clear();
        if (woken_.empty()) return;
        nodes_ = slurm::read_nodes();
        restore_reasons();
        woken_.clear();
    }

    void request(std::span<const Dispatch> dispatches) override {
        for (const Dispatch& dispatch : dispatches) {
            Claim& claim = claims_[dispatch.node];
            claim.as_of = looks_;
            claim.closes = platform::current_time() + dispatch.window_left;
            claim.used = claim.granted;
            pause_ = shortest_pause;
        }
    }

    std::vector<QueueStatus> poll(std::span<const Dispatch> dispatches) override {
        if (!dispatches.empty() && Clock::now() >= last_look_ + std::max(pause(), courtesy_)) look();
        submit_until_ = Clock::now() + submitting_time;
        std::vector<QueueStatus> turns;
        turns.reserve(dispatches.size());
        for (const Dispatch& dispatch : dispatches) turns.push_back(advance(dispatch));
        cancel_unwanted();
        return turns;
    }

    std::string run(const Dispatch& dispatch, const platform::ProcessListener& listener) override {
        const Route route = [&] {
            const std::scoped_lock lock(routes_mutex_);
            return routes_.at(dispatch.node);
        }();
        if (route.job.empty()) {
            const std::string trouble = ssh_->run(as_in_job(dispatch, route.cpus), listener);
            return trouble.empty() ? "" : "a drained node is retested over SSH, and " + trouble;
        }
        return steps_.run(route, dispatch, listener);
    }

    void release_allocation(std::span<const std::string> nodes) override {
        for (const std::string& node : nodes) {
            const auto claim = claims_.find(node);
            if (claim == claims_.end()) continue;
            drop_job(claim->second);
            claims_.erase(claim);
        }
        cancel_unwanted();
    }

private:
    const slurm::Config& config() {
        if (!config_) config_ = slurm::read_config();
        return *config_;
    }

    /// A job that waits for a node that is powering down must be cancelled before it can wake the node.
    Duration pause() {
        if (settings_.wake || pending_ == 0) return pause_;
        return std::max(config().before_a_job_wakes_nodes(pause_), shortest_pause);
    }

    [[nodiscard]] Words own_reservations() const {
        return split(slurm::option_value(settings_.options, "--reservation").value_or(""), ',');
    }

    /// One squeue and one sinfo. They come more rarely while nothing happens, and when slurmctld is slow.
    void look() {
        const auto start = Clock::now();
        auto jobs = slurm::read_jobs(job_name_);
        nodes_ = slurm::read_all_nodes(config());
        if (start >= reservations_due_) {
            reservations_ = slurm::read_reservations();
            reservations_due_ = start + longest_pause;
        }
        restore_reasons();
        jobs_ = std::move(jobs);
        ++looks_;
        pending_ = static_cast<std::size_t>(
            std::ranges::count_if(jobs_, [](const auto& job) { return job.second.state == "PENDING"; }));
        full_queue_.clear();
        find_strays();
        last_look_ = Clock::now();
        pause_ = std::min(pause_ * 5 / 4, longest_pause);
        courtesy_ = std::min(std::chrono::duration_cast<Duration>(last_look_ - start) * 10, longest_pause);
    }

    /// Slurm forgets why a node is drained as it powers the node up, and the drain would then be no one's.
    void restore_reasons() {
        for (const auto& [name, reason] : woken_) {
            const auto node = nodes_.find(name);
            if (node == nodes_.end() || !node->second.is("drain") || !node->second.reason.empty()) continue;
            slurm::drain(name, reason);
            node->second.reason = reason;
        }
    }

    /// An sbatch that timed out may still have made its job, and an scancel may have failed.
    void find_strays() {
        std::set<std::string_view> wanted;
        for (const auto& [node, claim] : claims_) wanted.insert(claim.job);
        for (const auto& [id, job] : jobs_) {
            if (!wanted.contains(id)) unwanted_.push_back(id);
        }
    }

    void drop_job(Claim& claim) {
        if (!claim.job.empty()) unwanted_.push_back(claim.job);
        claim = {.as_of = looks_, .closes = claim.closes};
    }

    void cancel_unwanted() {
        if (unwanted_.empty()) return;
        try {
            slurm::cancel_jobs(job_name_, std::exchange(unwanted_, {}));
        } catch (const Error&) {
            pause_ = shortest_pause;  // the next look finds them as strays
        }
    }

    QueueStatus advance(const Dispatch& dispatch) {
        Claim& claim = claims_[dispatch.node];
        if (claim.as_of >= looks_) return {State::waiting, "Slurm has not been asked yet"};
        QueueStatus turn = decide(dispatch, claim);
        if (turn.state != State::waiting && turn.state != State::granted) drop_job(claim);
        return turn;
    }

    QueueStatus decide(const Dispatch& dispatch, Claim& claim) {
        const auto found = nodes_.find(dispatch.node);
        if (found == nodes_.end()) return {State::refused, "Slurm has no node of that name in any partition"};
        const slurm::Node& node = found->second;
        if (node.out_of_service() && !node.drained_by_us())
            return {State::refused, "it is " + node.describe()};

        const auto job = jobs_.find(claim.job);
        if (job != jobs_.end() && job->second.state == "RUNNING") {
            const bool ends_soon = job->second.time_left.value_or(dispatch.timeout) < dispatch.timeout;
            if (claim.capped && claim.used && ends_soon) {
                return {State::lost, "its job has too little time left"};
            }
            claim.granted = true;
            if (QueueStatus turn = steps_.turn_of(dispatch.node); turn.state != State::granted) return turn;
            return grant(dispatch, {claim.job, node.gpus, claim.cpus});
        }
        const slurm::Job* queued = job == jobs_.end() ? nullptr : &job->second;
        if (node.asleep() && !settings_.wake)
            return {State::not_free,
                    "it was powered down before its turn, and is left asleep without --wake"};
        if (node.hidden) return {State::refused, std::string(slurm::hidden_node_advice)};
        if (node.drained_by_us()) return retest(dispatch, node, claim);
        // A job ends when it has been idle for long, as it is while its step waits for ports.
        if (queued == nullptr && steps_.lacks_ports(dispatch.node))
            claim = {.as_of = claim.as_of, .closes = claim.closes};
        if (queued == nullptr && !claim.job.empty())
            return {State::lost,
                    fmt::format("job {} ended before its time; slurmd's log tells why", claim.job)};
        if (const auto why = reserved(dispatch.node, node, claim, queued)) return {State::not_free, *why};
        return queued == nullptr ? submit(dispatch, node, claim) : follow(*queued, node, claim);
    }

    /// The turn of a node that we have drained. No job starts on it, or wakes it.
    QueueStatus retest(const Dispatch& dispatch, const slurm::Node& node, Claim& claim) {
        if (!claim.job.empty()) drop_job(claim);
        if (in_others_maintenance(dispatch.node, node, own_reservations(), platform::current_time(),
                                  reservations_)) {
            if (const auto why = reserved(dispatch.node, node, claim, nullptr))
                return {State::not_free, *why};
        } else if (node.is("powered_down") && woken_.emplace(dispatch.node, node.reason).second) {
            try {
                slurm::call({"scontrol", "update", "NodeName=" + dispatch.node, "State=POWER_UP"});
            } catch (const Error& error) {
                return {State::refused, fmt::format("it could not be woken: {}", error.what())};
            }
        } else if (node.at_rest() && !node.asleep() && !node.is("powering_up")) {
            return grant_retest(dispatch, node);
        }
        return {State::waiting, "it is " + node.describe()};
    }

    /// With more CPUs than its job had, a slow node would pass.
    QueueStatus grant_retest(const Dispatch& dispatch, const slurm::Node& node) {
        const auto limits_cpus = [&](const slurm::Partition& partition) {
            const auto limits = config().limits.find(partition.name);
            return limits != config().limits.end() &&
                   (limits->second.cpus_per_node || limits->second.cpus_per_socket);
        };
        if (std::ranges::none_of(node.partitions, limits_cpus)) return grant(dispatch, {});
        try {
            return grant(dispatch, {.cpus = choices(dispatch, node)[0].allocation.cpus});
        } catch (const EngineError&) {
            throw;
        } catch (const Error& error) {
            return {State::refused,
                    fmt::format("it is not known how many CPUs its retest should have: {}", error.what())};
        }
    }

    /// Which reservation keeps the node from us until the window has closed, if one does.
    std::optional<std::string> reserved(const std::string& name, const slurm::Node& node, const Claim& claim,
                                        const slurm::Job* job) {
        if (job != nullptr && job->state != "PENDING") return std::nullopt;
        const slurm::StartWindow window{.node = name,
                                        .earliest = platform::current_time(),
                                        .latest = claim.closes,
                                        .time_limit = job == nullptr ? 1min : job->time_left.value_or(1min),
                                        .reservations = own_reservations()};
        if (const slurm::Reservation* obstacle = obstacle_to(window, reservations_)) {
            const bool is_ours = std::ranges::count(window.reservations, obstacle->name) > 0;
            if (is_ours)
                return fmt::format("our reservation {} does not have it within the window",
                                   quoted(obstacle->name));
            return fmt::format("the reservation {} leaves no time for its job within the window",
                               quoted(obstacle->name));
        }
        const bool turned_away = job != nullptr && job->reason.starts_with("ReqNodeNotAvail");
        const auto has_it = [&](const slurm::Reservation& one) { return one.nodes.contains(name); };
        if (config().hides_reservations && turned_away && (node.is("reserved") || node.is("maintenance")) &&
            std::ranges::none_of(reservations_, has_it))
            return "it is in a reservation that this user may not see";
        return std::nullopt;
    }

    QueueStatus grant(const Dispatch& dispatch, Route route) {
        const std::scoped_lock lock(routes_mutex_);
        routes_[dispatch.node] = std::move(route);
        return {};
    }

    /// The turn of a job that does not run.
    static QueueStatus follow(const slurm::Job& job, const slurm::Node& node, const Claim& claim) {
        if (job.state != "PENDING")
            return {State::waiting, "its job is " + to_lower(job.state), job.state == "CONFIGURING"};
        if (slurm::never_starts(job.reason))
            return {State::refused, "its job cannot start: " + printable(job.reason)};
        // The job may have started between squeue and sinfo, and then it is what makes the node busy.
        if (claim.may_preempt && !node.at_rest() && job.reason != "None") {
            return {State::lost, "another job took it first"};
        }
        return {State::waiting,
                fmt::format("it is {}, and its job is pending ({})", node.describe(), printable(job.reason))};
    }

    [[nodiscard]] std::vector<slurm::Choice> choices(const Dispatch& dispatch, const slurm::Node& node) {
        return slurm::harmless_choices(dispatch, node, settings_, config(), capacities_);
    }

    QueueStatus submit(const Dispatch& dispatch, const slurm::Node& node, Claim& claim) {
        if (!full_queue_.empty()) return {State::waiting, full_queue_};
        if (!node.at_rest() && pending_ >= config().max_job_count / 10) {
            return {State::waiting, "it is in use, and our jobs have filled their tenth of Slurm's queue"};
        }
        if (Clock::now() >= submit_until_ || platform::interrupted())
            return {State::waiting, "its job is not submitted yet"};
        std::vector<slurm::Choice> usable;
        try {
            usable = choices(dispatch, node);
        } catch (const EngineError&) {
            throw;
        } catch (const Error& error) {
            return {State::refused, error.what()};
        }
        QueueStatus turn{State::refused};
        for (const slurm::Choice& choice : usable) {
            const slurm::Partition& partition = choice.partition;
            claim.may_preempt = slurm::may_preempt(node, partition, settings_, config());
            if (claim.may_preempt && !node.at_rest()) {
                return {State::waiting, "it is in use, and a job of ours might preempt the one that runs"};
            }
            if (claim.may_preempt && Clock::now() > last_look_ + shortest_pause) {
                pause_ = shortest_pause;
                return {State::waiting, "it may no longer be idle"};
            }
            try {
                claim.job = slurm::submit_job(job_name_, dispatch, node, choice, settings_);
                ++pending_;
                claim.cpus = choice.allocation.cpus;
                claim.as_of = looks_;
                claim.capped = partition.max_time.value_or(dispatch.node_time) < dispatch.node_time;
                pause_ = shortest_pause;
                return {State::waiting, "its job is submitted"};
            } catch (const Error& error) {
                turn.reason = error.what();
                if (slurm::may_pass(turn.reason)) return {State::waiting, full_queue_ = turn.reason};
            }
        }
        return turn;
    }

    EngineSettings::Slurm settings_;
    std::string job_name_;
    std::unique_ptr<Launcher> ssh_;
    slurm::StepRunner steps_;

    std::optional<slurm::Config> config_;
    std::map<std::string, slurm::Capacity> capacities_;
    std::vector<slurm::Reservation> reservations_;
    Clock::time_point reservations_due_;
    slurm::Nodes nodes_;
    std::map<std::string, slurm::Job> jobs_;
    std::size_t looks_ = 0;
    std::size_t pending_ = 0;  ///< Our jobs at the last look, and those submitted since.
    Clock::time_point last_look_;
    Clock::time_point submit_until_;
    Duration pause_ = shortest_pause;
    Duration courtesy_{};
    std::string full_queue_;  ///< Why nothing more is submitted until the next look.

    std::map<std::string, Claim> claims_;
    Words unwanted_;
    std::map<std::string, std::string>
        woken_;  ///< The drained nodes that we have powered up, with their reasons.

    std::mutex routes_mutex_;
    std::map<std::string, Route> routes_;
};

}  // namespace

LauncherKind slurm_launcher() {
    const auto make = [](const EngineSettings& settings) -> std::unique_ptr<Launcher> {
        std::unique_ptr<Launcher> queueing = std::make_unique<SlurmLauncher>(settings);
        const std::optional<std::string> own_job = slurm::own_job_id();
        return own_job ? slurm::with_steps_of(*own_job, std::move(queueing)) : std::move(queueing);
    };
    return {.name = "slurm", .make = make, .all_nodes = slurm_nodes};
}

}  // namespace fleetvet::fleet
