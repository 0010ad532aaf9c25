#include "selector/simulation/simulator.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <queue>
#include <unordered_map>
#include <utility>

#include "core/base/random.hpp"
#include "selector/simulation/job_progress.hpp"

namespace fleetvet::selector {
namespace {

constexpr std::uint64_t no_attempt = UINT64_MAX;
constexpr std::chrono::days night_to_night{1};

/// How long a night waits for a busy node, as `nightly` does by default.
constexpr std::chrono::hours night_window{6};

struct Event {
    enum class Kind { fault, slowdown, back, spare, validated, finished, arrival, night };

    Time time;
    std::uint64_t order = 0;  ///< Of events at one time.
    Kind kind = Kind::arrival;
    std::uint64_t subject = 0;  ///< A node, or a job's attempt.
    std::size_t fault = 0;      ///< Which of the node's.

    auto operator<=>(const Event&) const = default;
};

/// What a node is to run alone, if it comes free in time.
struct PendingVisit {
    BenchmarkSet set = 0;
    Time until;
};

/// A place in the cluster. It keeps its faults and its past, whichever machine stands there.
struct SimulatedNode {
    enum class State { idle, validating, working, out };

    State state = State::idle;
    Time since;
    Time validated_at;  ///< After it the node only waits for the job's others.
    Fault fault;
    PendingVisit visit;
    bool is_mended = true;      ///< When it next enters service. After a false alarm it comes back as it was.
    Time mended = Time::min();  ///< Slowdowns before that are gone.
    std::uint64_t attempt = no_attempt;
    BenchmarkSet running = 0;
    BenchmarkSet passed = 0;    ///< For this attempt.
    BenchmarkSet finding = 0;   ///< Those that show its coming fault,
    BenchmarkSet slow_in = 0;   ///< a slowdown,
    BenchmarkSet alarming = 0;  ///< and what is not there.
};

struct Job {
    std::size_t size = 0;
    Duration left{};  ///< From its last checkpoint.
    Duration restart{};
    std::vector<std::size_t> nodes;
    Time running_since;
    std::optional<JobProgress> progress;  ///< Once it runs.
    bool is_visit = false;                ///< It is one node's visit, with no work after it.
};

/// For each of so many benchmarks, the chance that gives them together the chance `of_all`.
double chance_of_each(double of_all, std::size_t benchmarks) {
    return 1 - std::pow(1 - of_all, 1 / static_cast<double>(benchmarks));
}

class Cluster {
public:
    Cluster(const Scenario& scenario, JobQueue queue, const FaultSource& faults, ValidationPolicy& policy,
            bool ideal)
        : scenario_(scenario),
          coverage_(scenario_coverage(scenario)),
          queue_(queue),
          faults_(faults),
          policy_(policy),
          ideal_(ideal),
          now_(faults.start()),
          nodes_(faults.nodes(), {.since = now_}),
          spares_(scenario.cluster.spares),
          noise_(faults.seed() << 32U),
          rerun_chance_(chance_of_each(scenario.validator.reruns, coverage_.benchmarks.size())),
          alarm_chance_(chance_of_each(scenario.validator.false_alarms, coverage_.benchmarks.size())) {}

    RunTotals run() {
        const Time end = now_ + scenario_.duration;
        for (std::size_t node = 0; node < nodes_.size(); ++node) {
            enter_service(node);
            for (const Slowdown& slowdown : slowdowns(node)) {
                if (slowdown.begins > now_) schedule(slowdown.begins, Event::Kind::slowdown, node);
            }
        }
        schedule(now_, Event::Kind::night);
        start_jobs();
        while (!events_.empty() && events_.top().time < end) {
            const Event event = events_.top();
            events_.pop();
            now_ = event.time;
            handle(event);
            start_jobs();
        }
        now_ = end;
        for (auto& [attempt, job] : jobs_) {
            if (job.progress) count_work(job, job.progress->done(now_));
        }
        for (SimulatedNode& node : nodes_) change(node, SimulatedNode::State::idle);
        return totals_;
    }

private:
    void schedule(Time time, Event::Kind kind, std::uint64_t subject = 0, std::size_t fault = 0) {
        events_.push({time, events_made_++, kind, subject, fault});
    }

    static bool is_unfound(const SimulatedNode& node, std::size_t fault) {
        return node.fault.number == fault && node.finding == 0 && node.state != SimulatedNode::State::out;
    }

    void handle(const Event& event) {
        switch (event.kind) {
            case Event::Kind::fault:
                if (is_unfound(nodes_[event.subject], event.fault)) strike(event.subject);
                break;
            case Event::Kind::slowdown: slow_down(event.subject); break;
            case Event::Kind::night: begin_night(); break;
            case Event::Kind::back: come_back(event.subject); break;
            case Event::Kind::spare: ++spares_; break;
            case Event::Kind::validated: end_validation(event.subject); break;
            case Event::Kind::finished: finish(event.subject); break;
            case Event::Kind::arrival: awaits_arrival_ = false; break;
        }
    }

    void change(SimulatedNode& node, SimulatedNode::State state) {
        const Duration spent = now_ - node.since;
        if (node.state == SimulatedNode::State::validating) {
            const Duration busy = std::min(spent, node.validated_at - node.since);
            totals_.validating += busy;
            totals_.waiting += spent - busy;
        }
        if (node.state == SimulatedNode::State::idle) totals_.idle += spent;
        if (node.state == SimulatedNode::State::out) totals_.out += spent;
        node.state = state;
        node.since = now_;
    }

    void set_free(std::size_t node) {
        change(nodes_[node], SimulatedNode::State::idle);
        if (!begin_visit(node)) free_.push_back(node);
    }

    void come_back(std::size_t index) {
        SimulatedNode& node = nodes_[index];
        if (node.is_mended) node.mended = now_;
        policy_.put_back(index, now_);
        if (const BenchmarkSet set = policy_.choose_on_return(index, now_); set != 0)
            node.visit = {set, now_};
        enter_service(index);
    }

    void enter_service(std::size_t index) {
        SimulatedNode& node = nodes_[index];
        if (!ideal_ && (node.is_mended || node.fault.strikes <= now_)) {
            node.fault = faults_.next(index, now_, node.fault);
            schedule(node.fault.strikes, Event::Kind::fault, index, node.fault.number);
        }
        set_free(index);
    }

    [[nodiscard]] std::span<const Slowdown> slowdowns(std::size_t index) const {
        return ideal_ ? std::span<const Slowdown>{} : faults_.slowdowns(index);
    }

    /// The worst of those that the node has now, and all the benchmarks that show any.
    [[nodiscard]] Slowdown slowness_of(std::size_t index) const {
        Slowdown present;
        for (const Slowdown& one : slowdowns(index)) {
            if (one.begins <= nodes_[index].mended || one.begins > now_) continue;
            present.size = std::max(present.size, one.size);
            present.found_by |= one.found_by;
        }
        return present;
    }

    void slow_down(std::size_t index) {
        if (nodes_[index].state != SimulatedNode::State::working) return;
        const std::uint64_t attempt = nodes_[index].attempt;
        Job& job = jobs_.at(attempt);
        const double size = slowness_of(index).size;
        if (size <= job.progress->slowdown()) return;
        job.progress->slow_to(size, now_);
        schedule(job.progress->reaches(job.left), Event::Kind::finished, attempt);
    }

    void begin_night() {
        const std::vector<BenchmarkSet> sets = policy_.choose_night(now_);
        if (sets.empty()) return;
        schedule(now_ + night_to_night, Event::Kind::night);
        for (std::size_t node = 0; node < nodes_.size(); ++node)
            nodes_[node].visit = {sets[node], now_ + night_window};
        for (const std::size_t node : std::exchange(free_, {})) set_free(node);
    }

    bool begin_visit(std::size_t index) {
        const auto [set, until] = std::exchange(nodes_[index].visit, {});
        if (set == 0 || now_ > until) return false;
        const std::uint64_t attempt = attempts_++;
        begin_validation(attempt, jobs_[attempt] = {.size = 1, .nodes = {index}, .is_visit = true}, {set});
        return true;
    }

    void take_out(std::size_t index, Duration swap, bool is_mended = true) {
        SimulatedNode& node = nodes_[index];
        change(node, SimulatedNode::State::out);
        node.is_mended = is_mended;
        node.finding = 0;
        node.attempt = no_attempt;
        policy_.taken_out(index, now_);
        const Duration repair = scenario_.cluster.repair;
        const bool swapped = spares_ > 0 && swap < repair;
        if (swapped) {
            --spares_;
            schedule(now_ + repair, Event::Kind::spare);
        }
        schedule(now_ + (swapped ? swap : repair), Event::Kind::back, index);
    }

    /// First come, first served, with no backfill. A job that was broken off goes before any new one.
    void start_jobs() {
        for (;;) {
            if (waiting_.empty() && !admit_job()) return;
            const std::uint64_t attempt = waiting_.front();
            Job& job = jobs_.at(attempt);
            if (free_.size() < job.size) return;
            waiting_.pop_front();
            job.nodes.assign(free_.end() - static_cast<std::ptrdiff_t>(job.size), free_.end());
            free_.resize(free_.size() - job.size);
            begin_validation(attempt, job, policy_.choose({now_, job.nodes, job.left, attempt}));
        }
    }

    bool admit_job() {
        const JobQueue::Job next = queue_.front();
        if (const Time arrives = faults_.start() + next.arrives; arrives > now_) {
            if (!std::exchange(awaits_arrival_, true)) schedule(arrives, Event::Kind::arrival);
            return false;
        }
        queue_.pop();
        add_attempt({next.nodes, next.work});
        return true;
    }

    void add_attempt(Job job) {
        totals_.node_starts += job.size;
        waiting_.push_front(attempts_);
        jobs_.emplace(attempts_++, std::move(job));
    }

    void begin_validation(std::uint64_t attempt, const Job& job, const std::vector<BenchmarkSet>& sets) {
        Time ready = now_;
        for (std::size_t i = 0; i < job.size; ++i) {
            SimulatedNode& node = nodes_[job.nodes[i]];
            change(node, SimulatedNode::State::validating);
            if (std::exchange(node.attempt, attempt) != attempt) node.passed = 0;
            node.running = sets[i] & ~node.passed;
            node.validated_at = now_ + time_of(node.running);
            ready = std::max(ready, node.validated_at);
        }
        const std::optional<Duration>& lead = scenario_.validation.lead;
        const Time job_ends = ready + (job.is_visit ? night_to_night : job.restart + job.left);
        for (const std::size_t index : job.nodes) {
            SimulatedNode& node = nodes_[index];
            const bool shows = node.fault.strikes <= (lead ? node.validated_at + *lead : job_ends);
            node.finding = shows ? node.running & node.fault.found_by : 0;
            node.slow_in = node.running & slowness_of(index).found_by;
            node.validated_at += time_of(draw_reruns(node));
            ready = std::max(ready, node.validated_at);
        }
        schedule(ready, Event::Kind::validated, attempt);
    }

    [[nodiscard]] Duration time_of(BenchmarkSet set) const {
        return set == 0 ? Duration{} : scenario_.selector.settings.overhead + coverage_.cost(set);
    }

    /// Whatever looks bad runs again. Of what looks so by chance, a little still does then.
    BenchmarkSet draw_reruns(SimulatedNode& node) {
        node.alarming = 0;
        if (rerun_chance_ == 0) return 0;
        BenchmarkSet again = node.finding | node.slow_in;
        for (std::size_t i = 0; i < coverage_.benchmarks.size(); ++i) {
            if (!has_benchmark(node.running, i)) continue;
            const double luck = noise_.uniform();
            if (luck < rerun_chance_) again |= only_benchmark(i);
            if (luck < alarm_chance_) node.alarming |= only_benchmark(i);
        }
        return again;
    }

    void end_validation(std::uint64_t attempt) {
        Job& job = jobs_.at(attempt);
        for (const std::size_t index : job.nodes) judge(index);
        std::erase_if(job.nodes, [&](std::size_t index) { return nodes_[index].attempt != attempt; });
        if (job.is_visit || job.nodes.size() < job.size) {
            // The nodes that passed lie on top, so the job takes them again, and does not test them again.
            for (const std::size_t index : job.nodes) set_free(index);
            if (job.is_visit) {
                jobs_.erase(attempt);
            } else {
                waiting_.push_front(attempt);
            }
            return;
        }
        double slowest = 0;
        for (const std::size_t index : job.nodes) {
            change(nodes_[index], SimulatedNode::State::working);
            slowest = std::max(slowest, slowness_of(index).size);
        }
        job.running_since = now_;
        job.progress.emplace(now_ + job.restart, slowest);
        schedule(job.progress->reaches(job.left), Event::Kind::finished, attempt);
    }

    void judge(std::size_t index) {
        SimulatedNode& node = nodes_[index];
        const BenchmarkSet truly = node.finding | node.slow_in;
        if (node.running != 0) policy_.validated(index, now_, node.running, truly | node.alarming);
        node.passed |= node.running;
        if ((truly | node.alarming) == 0) return;
        ++(node.finding != 0 ? totals_.preempted : truly != 0 ? totals_.slow_found : totals_.false_alarms);
        take_out(index, scenario_.cluster.swap_after_validation, truly != 0);
    }

    void count_work(const Job& job, Duration kept) {
        const auto size = static_cast<std::int64_t>(job.size);
        const Duration spent = now_ - job.running_since;
        const Duration delay = std::min(job.progress->delay(now_), spent - kept);  // but for rounding
        totals_.useful += kept * size;
        totals_.slowed += delay * size;
        totals_.lost += (spent - kept - delay) * size;
    }

    void finish(std::uint64_t attempt) {
        const auto running = jobs_.find(attempt);
        // An incident may have ended it, or a slowdown have put its end off.
        if (running == jobs_.end() || running->second.progress->reaches(running->second.left) > now_) return;
        const Job job = std::move(jobs_.extract(running).mapped());
        count_work(job, job.left);
        for (const std::size_t index : job.nodes) set_free(index);
    }

    void strike(std::size_t index) {
        const SimulatedNode& node = nodes_[index];
        if (node.state == SimulatedNode::State::working) ++totals_.incidents;
        if (node.state == SimulatedNode::State::idle) std::erase(free_, index);
        if (node.state == SimulatedNode::State::validating) std::erase(jobs_.at(node.attempt).nodes, index);
        if (node.state == SimulatedNode::State::working) {
            const Job job = std::move(jobs_.extract(node.attempt).mapped());
            const Duration kept =
                job.progress->done(now_) / scenario_.jobs.checkpoint * scenario_.jobs.checkpoint;
            count_work(job, kept);
            for (const std::size_t other : job.nodes) {
                if (other != index) set_free(other);
            }
            add_attempt({job.size, job.left - kept, scenario_.jobs.restart});
        }
        take_out(index, scenario_.cluster.swap_after_incident);
    }

    const Scenario& scenario_;
    Coverage coverage_;
    JobQueue queue_;
    const FaultSource& faults_;
    ValidationPolicy& policy_;
    bool ideal_;
    Time now_;
    std::vector<SimulatedNode> nodes_;
    std::size_t spares_;
    std::vector<std::size_t> free_;
    std::unordered_map<std::uint64_t, Job> jobs_;  ///< By attempt: a restart is a new one.
    std::deque<std::uint64_t> waiting_;
    std::uint64_t attempts_ = 0;
    std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
    std::uint64_t events_made_ = 0;
    bool awaits_arrival_ = false;
    Random noise_;
    double rerun_chance_;  ///< For each benchmark that runs.
    double alarm_chance_;
    RunTotals totals_;
};

}  // namespace

double RunTotals::share_of_busy(Duration part) const {
    return in_days(part) / in_days(useful + lost + slowed + validating + waiting + out);
}

RunTotals simulate(const Scenario& scenario, JobQueue queue, const FaultSource& faults,
                   ValidationPolicy& policy, bool ideal) {
    return Cluster(scenario, queue, faults, policy, ideal).run();
}

}  // namespace fleetvet::selector
