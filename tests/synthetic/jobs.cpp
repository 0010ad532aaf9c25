#include "tests/synthetic/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/base/random.hpp"
#include "tests/synthetic/incidents.hpp"

namespace fleetvet::testing {
namespace {

using DrawnOutcome = FinishedJob::Outcome;

double days_in(Duration duration) {
    return std::chrono::duration<double>(duration).count() / 86400;
}

class JobDrawer {
public:
    JobDrawer(const JobSite& site, std::uint64_t seed) : site_(site), random_(seed) {
        for (std::size_t user = 0; user < site.users; ++user)
            users_.push_back({std::exp(random_.normal(1) - 0.5), random_.below(site.nodes)});
    }

    /// Jobs that come within a minute are one user's, as a sweep's are.
    void submit(const TraceJob& job) {
        if (job.submitted - last_submitted_ > std::chrono::minutes{1}) {
            user_ =
                static_cast<std::size_t>(static_cast<double>(site_.users) * std::pow(random_.uniform(), 2));
            last_submitted_ = job.submitted;
        }
        const std::size_t usable = site_.nodes - (site_.has_distractions ? debug_nodes : 0);
        const std::size_t size = std::min(
            usable, static_cast<std::size_t>(std::ceil(job.gpus / static_cast<double>(site_.gpus_a_node))));
        const std::size_t near = random_.uniform() < 0.5 ? users_[user_].home + random_.below(usable / 8 + 1)
                                                         : random_.below(usable);
        const Placed here{user_, std::min(near % usable / size * size, usable - size), size};

        double hazard = site_.hazard * users_[user_].factor * std::pow(job.gpus, 0.3) *
                        (1 + std::sqrt(days_in(job.duration)));
        double day = days_in(job.submitted);
        if (site_.has_distractions)
            hazard *= moods_.try_emplace({user_, static_cast<int>(day)}, std::exp(random_.normal(0.7) - 0.25))
                          .first->second;
        day = run(here, day, days_in(job.duration), hazard);
        while (site_.has_distractions && jobs_.back().outcome == DrawnOutcome::failed &&
               random_.uniform() < 0.4)
            day = run(here, day + random_.exponential(0.02), days_in(job.duration) / 10, 1);
    }

    void distract(double days) {
        const auto someone_somewhere = [&] {
            return Placed{random_.below(site_.users), random_.below(site_.nodes - debug_nodes), 1};
        };
        for (const double period_days :
             {0.001, 0.04, 1.0}) {  // a crash loop, a job each hour, and one each night
            const Placed loop = someone_somewhere();
            const double first = random_.uniform(0, days / 2);
            for (int i = 0; i < (period_days < 1 ? 500 : 30); ++i)
                run(loop, first + i * period_days, 0.0005, 50);
        }
        for (const double hazard : {50.0, 0.7, 0.7}) {  // an array that fails wholly, or by half
            const Placed array = someone_somewhere();
            const double first = random_.uniform(0, days);
            for (int i = 0; i < 300; ++i) run(array, first + i * 0.002, 0.01, hazard);
        }
        for (int i = 0; i < 1000; ++i) {
            run({random_.below(site_.users), site_.nodes - 1 - random_.below(debug_nodes), 1, "debug"},
                random_.uniform(0, days), 0.005, 1);
        }
        for (const std::size_t reach : {site_.nodes, site_.nodes, rack_nodes, rack_nodes, rack_nodes}) {
            const Time time = on_day(random_.uniform(0, days));
            const std::size_t rack = random_.below(site_.nodes) / reach;
            for (std::size_t i = 0; i < jobs_.size(); ++i) {
                if (jobs_[i].start >= time || jobs_[i].end <= time || first_nodes_[i] / reach != rack)
                    continue;
                jobs_[i].end = time + std::chrono::seconds{random_.below(300)};
                jobs_[i].outcome =
                    random_.uniform() < 0.5 ? DrawnOutcome::failed : DrawnOutcome::node_failure;
            }
        }
    }

    std::vector<FinishedJob> jobs() && { return std::move(jobs_); }

private:
    static constexpr std::size_t debug_nodes = 2;
    static constexpr std::size_t rack_nodes = 16;

    struct User {
        double factor = 1;
        std::size_t home = 0;
    };

    struct Placed {
        std::size_t user = 0;
        std::size_t first = 0;
        std::size_t size = 1;
        const char* partition = "gpu";
    };

    /// Returns the day on which it ends.
    double run(const Placed& placed, double day, double days, double hazard) {
        constexpr double node_failure_chance = 0.001;
        DrawnOutcome outcome =
            random_.uniform() < 0.2 && hazard < 10 ? DrawnOutcome::stopped : DrawnOutcome::completed;
        double share_run = 1;
        const auto may_end = [&](double chance, DrawnOutcome as) {
            const double point = random_.uniform();
            if (random_.uniform() >= chance || point >= share_run) return;
            share_run = point;
            outcome = as;
        };
        may_end(-std::expm1(-hazard), DrawnOutcome::failed);
        may_end(node_failure_chance * static_cast<double>(placed.size), DrawnOutcome::node_failure);
        for (const PlantedOffender& offender : site_.offenders) {
            if (offender.node >= placed.first && offender.node < placed.first + placed.size &&
                day >= offender.from_day && day < offender.to_day)
                may_end(offender.share, offender.outcome);
        }
        const double end = day + days * share_run;
        jobs_.push_back({.id = std::to_string(jobs_.size() + 1),
                         .user = fmt::format("user{}", placed.user),
                         .partition = placed.partition,
                         .nodes = placed.size == 1
                                      ? fmt::format("n{}", placed.first)
                                      : fmt::format("n[{}-{}]", placed.first, placed.first + placed.size - 1),
                         .start = on_day(day),
                         .end = on_day(end),
                         .outcome = outcome});
        first_nodes_.push_back(placed.first);
        return end;
    }

    const JobSite& site_;
    Random random_;
    std::vector<User> users_;
    std::map<std::pair<std::size_t, int>, double> moods_;  ///< By user and day.
    std::size_t user_ = 0;
    Duration last_submitted_{};
    std::vector<FinishedJob> jobs_;
    std::vector<std::size_t> first_nodes_;
};

}  // namespace

std::vector<FinishedJob> synthetic_jobs(std::span<const TraceJob> trace, const JobSite& site,
                                        std::uint64_t seed) {
    JobDrawer drawer(site, seed);
    for (const TraceJob& job : trace) drawer.submit(job);
    if (site.has_distractions) drawer.distract(days_in(trace.back().submitted));
    return std::move(drawer).jobs();
}

std::vector<TraceJob> drawn_trace(std::size_t jobs, std::uint64_t seed) {
    constexpr std::array sizes{1, 1, 1, 1, 2, 4, 8, 8, 16, 64};
    Random random(seed);
    std::vector<TraceJob> trace;
    for (std::size_t i = 0; i < jobs; ++i) {
        trace.push_back({on_day(random.uniform(0, 60)) - log_start,
                         on_day(0.04 * std::exp(random.normal(1.2))) - log_start,
                         static_cast<double>(sizes[random.below(sizes.size())])});
    }
    std::ranges::sort(trace, {}, &TraceJob::submitted);
    return trace;
}

std::string sacct_text(std::span<const FinishedJob> jobs) {
    constexpr std::array states{"COMPLETED", "CANCELLED by 1000", "FAILED", "NODE_FAIL"};
    const auto zoneless = [](Time time) { return format_time(time).substr(0, 19); };
    std::string text = "JobID|User|Partition|State|Start|End|NodeList\n";
    for (const FinishedJob& job : jobs) {
        text += fmt::format("{}|{}|{}|{}|{}|{}|{}\n", job.id, job.user, job.partition,
                            states.at(static_cast<std::size_t>(job.outcome)), zoneless(job.start),
                            zoneless(job.end), job.nodes);
    }
    return text;
}

}  // namespace fleetvet::testing
