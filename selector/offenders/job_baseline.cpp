#include "selector/offenders/job_baseline.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

namespace fleetvet::selector {
namespace {

/// How many failures the belief that a factor is 1 is worth. Users and partitions differ manyfold, and the
/// fleet's hours hardly.
constexpr double fleet_prior = 0.5;
constexpr double user_prior = 1;
constexpr double partition_prior = 1;
constexpr double size_prior = 2;
constexpr double length_prior = 2;
constexpr double user_day_prior = 2;
constexpr double hours_prior = 10;

constexpr std::chrono::hours fleet_hours{6};

/// Times that a fit goes through the traits. The next fit goes on from there.
constexpr int sweeps_a_fit = 4;

/// A trial's part in the estimate of each of its factors.
struct TrialShare {
    double events = 0;
    double exposure = 0;
};

/// The likelihood is highest where events equal exposure. A failure adds a term to both, which does not move
/// that point, but keeps a step toward it from overshooting where most jobs fail.
TrialShare share_of(bool failed, double hazard, double added) {
    if (!failed) return {0, hazard};
    const double damping = hazard / (1 + hazard) / 2;
    return {hazard / std::expm1(hazard + added) + damping, damping};
}

/// In steps of four, from under four minutes.
std::uint64_t length_band(const JobIndex::Job& job) {
    const auto minutes = std::max<std::int64_t>(1, (job.end - job.start) / std::chrono::minutes{1});
    return (std::bit_width(static_cast<std::uint64_t>(minutes)) - 1) / 2;
}

}  // namespace

JobBaseline::JobBaseline(const JobIndex& index, std::span<const JobTrial> trials, FailureKind kind)
    : trials_(trials) {
    using Job = const JobIndex::Job&;
    const auto add = [&](double prior_events, auto key_of, bool only_rises = false) {
        Trait& trait = traits_.emplace_back(Trait{prior_events, only_rises});
        std::unordered_map<std::uint64_t, std::uint32_t> numbers;
        for (const JobTrial& trial : trials) {
            const auto key = static_cast<std::uint64_t>(key_of(*trial.job));
            const std::uint32_t level =
                only_rises
                    ? static_cast<std::uint32_t>(key)
                    : numbers.try_emplace(key, static_cast<std::uint32_t>(numbers.size())).first->second;
            trait.level_of.push_back(level);
            if (level >= trait.levels.size()) trait.levels.resize(level + 1);
        }
    };
    add(fleet_prior, [](Job) { return 0; });
    if (kind == FailureKind::any) {
        add(user_prior, [](Job job) { return job.user; });
        add(user_day_prior, [](Job job) {
            return std::uint64_t{job.user} << 32 |
                   static_cast<std::uint32_t>(job.end.time_since_epoch() / std::chrono::days{1});
        });
    }
    add(size_prior, [](Job job) { return std::bit_width(job.size); });
    add(partition_prior, [](Job job) { return job.partition; });
    // A failure cuts a job short. Were short jobs let be the riskier, a node that kills jobs at once would be
    // excused.
    add(length_prior, length_band, true);
    add(hours_prior, [](Job job) { return job.end.time_since_epoch() / fleet_hours; });
    // A bad week is too long to be an outage, and its hours are each too short to show all of it.
    add(hours_prior, [](Job job) { return job.end.time_since_epoch() / std::chrono::days{1}; });

    // Every node can fail. A user's program fails more often at scale, though not in proportion.
    double sum = 1;
    for (const JobTrial& trial : trials) {
        const auto nodes = static_cast<double>(index.nodes_of(*trial.job).size());
        sum += hazards_.emplace_back(kind == FailureKind::node_failure ? nodes : std::sqrt(nodes));
    }
    const auto failures = static_cast<double>(std::ranges::count(trials, true, &JobTrial::failed));
    for (double& hazard : hazards_) hazard *= (failures + 1) / sum;
}

void JobBaseline::refit(Trait& trait, std::span<const double> added) {
    std::vector<Level> levels(trait.levels.size());
    for (std::size_t i = 0; i < trials_.size(); ++i) {
        const std::uint32_t level = trait.level_of[i];
        const TrialShare share = share_of(trials_[i].failed, hazards_[i], added[i]);
        levels[level].events += share.events;
        levels[level].exposure += share.exposure / trait.levels[level].factor;
    }
    // Where the factor may only rise, a level that would fall is pooled with those before it.
    std::vector<std::size_t> pools;
    for (std::size_t last = 0; last < levels.size(); ++last) {
        Level pool = levels[last];
        std::size_t first = last;
        const auto factor = [&] {
            return (trait.prior_events + pool.events) / (trait.prior_events + pool.exposure);
        };
        for (; trait.only_rises && first > 0 && levels[first - 1].factor > factor(); pools.pop_back()) {
            pool.events += levels[first - 1].events;
            pool.exposure += levels[first - 1].exposure;
            first = pools.back();
        }
        pools.push_back(first);
        pool.factor = factor();
        for (std::size_t level = first; level <= last; ++level) levels[level] = pool;
    }
    for (std::size_t i = 0; i < trials_.size(); ++i)
        hazards_[i] *= levels[trait.level_of[i]].factor / trait.levels[trait.level_of[i]].factor;
    trait.levels = std::move(levels);
}

std::vector<double> JobBaseline::fit(std::span<const double> added) {
    for (int sweep = 0; sweep < sweeps_a_fit; ++sweep) {
        for (Trait& trait : traits_) refit(trait, added);
    }
    std::vector<double> hazards = hazards_;
    for (std::size_t i = 0; i < trials_.size(); ++i) {
        const TrialShare own = share_of(trials_[i].failed, hazards_[i], added[i]);
        for (const Trait& trait : traits_) {
            const Level& level = trait.levels[trait.level_of[i]];
            hazards[i] *= (trait.prior_events + std::max(0.0, level.events - own.events)) /
                          (trait.prior_events + std::max(0.0, level.exposure - own.exposure / level.factor)) /
                          level.factor;
        }
    }
    return hazards;
}

}  // namespace fleetvet::selector
