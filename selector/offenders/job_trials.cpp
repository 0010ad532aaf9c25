#include "selector/offenders/job_trials.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "core/base/hostlist.hpp"

namespace fleetvet::selector {
namespace {

using JobOutcome = FinishedJob::Outcome;

/// An outage is such a stretch, in which jobs fail on at least so many nodes, and on far more than usual.
constexpr std::chrono::minutes outage_length{10};
constexpr std::size_t min_outage_nodes = 5;

/// A user who tries again, or an array's next task, fails again within this.
constexpr std::chrono::hours retry_time{6};

/// The jobs that one crash of their node takes down end within this. Slurm waits five minutes for a silent
/// node.
constexpr std::chrono::minutes crash_time{10};

std::uint32_t number_in(std::unordered_map<std::string, std::uint32_t>& numbers, const std::string& name) {
    return numbers.try_emplace(name, static_cast<std::uint32_t>(numbers.size())).first->second;
}

/// Expands each host list once for each time between two renamings.
class NodeSetTable {
public:
    NodeSetTable(JobIndex& index, const Roster& roster) : index_(index), roster_(roster) {}

    std::uint32_t set_of(const std::string& list, Time time) {
        const auto era = std::ranges::lower_bound(roster_.renamings, time, {}, &Roster::Renaming::time);
        const auto [found, is_new] = sets_[era - roster_.renamings.begin()].try_emplace(
            list, static_cast<std::uint32_t>(index_.sets.size()));
        if (!is_new) return found->second;
        std::vector<std::uint32_t>& set = index_.sets.emplace_back();
        for (std::string& then : expand_hostlist(list)) {
            std::string name = roster_.present_name(std::move(then), time);
            set.push_back(number_in(nodes_, name));
            if (set.back() == index_.nodes.size()) index_.nodes.push_back(std::move(name));
        }
        std::ranges::sort(set);
        set.erase(std::unique(set.begin(), set.end()), set.end());
        return found->second;
    }

private:
    JobIndex& index_;
    const Roster& roster_;
    std::map<std::ptrdiff_t, std::unordered_map<std::string, std::uint32_t>> sets_;
    std::unordered_map<std::string, std::uint32_t> nodes_;
};

/// With the stretches on either side, into which they may reach. Each failed job stands for one node, so that
/// neither a large job nor a bad node makes an outage.
std::set<std::int64_t> outage_stretches(const JobIndex& index, std::span<const JobTrial> trials) {
    if (trials.empty()) return {};
    std::map<std::int64_t, std::set<std::uint32_t>> hit;
    for (const JobTrial& trial : trials) {
        if (trial.failed)
            hit[trial.job->end.time_since_epoch() / outage_length].insert(index.nodes_of(*trial.job)[0]);
    }
    std::set<std::int64_t> busy;
    for (const JobTrial& trial : trials)
        busy.insert(busy.end(), trial.job->end.time_since_epoch() / outage_length);
    double usual = 0;
    for (const auto& [stretch, nodes] : hit)
        usual += static_cast<double>(nodes.size()) / static_cast<double>(busy.size());
    // The busiest hours have a few times the mean, and chance adds to that.
    const double most = 3 * usual + 4 * std::sqrt(3 * usual);
    std::set<std::int64_t> outages;
    for (const auto& [stretch, nodes] : hit) {
        if (nodes.size() >= min_outage_nodes && static_cast<double>(nodes.size()) > most)
            outages.insert({stretch - 1, stretch, stretch + 1});
    }
    return outages;
}

/// Tells the jobs whose outcome follows from an earlier failure. They are left out whether they fail or not,
/// which keeps the share of failures among the rest fair.
class RepeatFinder {
public:
    RepeatFinder(const JobIndex& index, FailureKind kind)
        : index_(index), kind_(kind), last_failure_(index.nodes.size(), unknown_time) {}

    /// Trials must come in order.
    bool is_repeat(const JobTrial& trial) {
        const JobIndex::Job& job = *trial.job;
        std::size_t retried = 0;
        bool shares_crash = false;
        for (const std::uint32_t node : index_.nodes_of(job)) {
            shares_crash = shares_crash ||
                           (job.start < last_failure_[node] && job.end - last_failure_[node] <= crash_time);
            if (trial.failed) last_failure_[node] = job.end;
            if (kind_ == FailureKind::node_failure) continue;
            const std::uint64_t key = std::uint64_t{job.user} << 32 | node;
            if (const auto failure = unmended_.find(key); failure != unmended_.end()) {
                if (job.end - failure->second <= retry_time) ++retried;
                unmended_.erase(failure);
            }
            if (trial.failed) unmended_.emplace(key, job.end);
        }
        return shares_crash || 2 * retried > index_.nodes_of(job).size();
    }

private:
    const JobIndex& index_;
    FailureKind kind_;
    std::vector<Time> last_failure_;
    std::unordered_map<std::uint64_t, Time>
        unmended_;  ///< By user and node, if the user's last job there failed.
};

}  // namespace

JobIndex index_jobs(std::span<const FinishedJob> jobs, const Roster& roster) {
    std::vector<const FinishedJob*> in_order;
    for (const FinishedJob& job : jobs) in_order.push_back(&job);
    if (!std::ranges::is_sorted(jobs, {}, &FinishedJob::end))
        std::ranges::stable_sort(in_order, {}, &FinishedJob::end);

    JobIndex index;
    NodeSetTable table(index, roster);
    std::unordered_map<std::string, std::uint32_t> users;
    std::unordered_map<std::string, std::uint32_t> partitions;
    index.left_out = jobs.size();
    for (std::size_t places = 0; index.left_out > 0 && places < max_job_places;) {
        const FinishedJob& job = *in_order[--index.left_out];
        const std::uint32_t all = table.set_of(job.nodes, job.start);
        const auto size = static_cast<std::uint32_t>(index.sets[all].size());
        const std::uint32_t set = job.failed_node.empty() ? all : table.set_of(job.failed_node, job.start);
        if (size == 0 || index.sets[set].empty()) continue;
        index.jobs.push_back({job.start, job.end, job.outcome, number_in(users, job.user),
                              number_in(partitions, job.partition), size, set});
        places += size;
    }
    std::ranges::reverse(index.jobs);
    return index;
}

JobTrials trials_of(const JobIndex& index, FailureKind kind) {
    const JobOutcome least = kind == FailureKind::any ? JobOutcome::failed : JobOutcome::node_failure;
    std::vector<JobTrial> all;
    for (const JobIndex::Job& job : index.jobs) {
        // A job that was stopped has not shown whether it would have failed, but its nodes did stay up.
        if (kind == FailureKind::node_failure || job.outcome != JobOutcome::stopped)
            all.push_back({&job, job.outcome >= least});
    }
    const std::set<std::int64_t> outages = outage_stretches(index, all);
    RepeatFinder finder(index, kind);
    JobTrials kept;
    for (const JobTrial& trial : all) {
        const bool is_repeat = finder.is_repeat(trial);
        if (outages.contains(trial.job->end.time_since_epoch() / outage_length)) {
            ++kept.in_outages;
        } else if (is_repeat) {
            ++kept.repeats;
        } else {
            kept.trials.push_back(trial);
        }
    }
    return kept;
}

}  // namespace fleetvet::selector
