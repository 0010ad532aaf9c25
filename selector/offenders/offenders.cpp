#include "selector/offenders/offenders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/base/hostlist.hpp"
#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "selector/offenders/job_baseline.hpp"
#include "selector/offenders/node_evidence.hpp"

namespace fleetvet::selector {
namespace {

using OffenderStanding = Offender::Standing;

/// A node is blamed from these odds on.
constexpr double odds_to_blame = 9;

/// The prior odds are those of one more offender than has been found among all the nodes, but at most these.
/// So a larger fleet needs more evidence, and has no more false alarms.
constexpr double max_prior_odds = 0.02;

/// Weaker evidence mostly tells how few jobs a node ran, so such nodes are ranked by their excess of
/// failures.
constexpr double min_telling_log_odds = 2;

/// Each round fits the baseline anew, without the failures that the offenders so far explain.
constexpr int max_blame_rounds = 4;

/// A node is a rival if it would explain an offender's failures at least this well, in likelihood.
constexpr double min_rival_odds = 0.02;
constexpr std::size_t max_rivals_named = 8;

/// An account that ran this share of all nodes' days is the site's, and stands for many people.
constexpr double site_account_share = 0.8;

/// An offender's hazard of an incident is taken to rise as its jobs' failures do, within these bounds.
constexpr double min_offender_ratio = 2;
constexpr double max_offender_ratio = 10;

/// It goes by days on nodes, since one array can outnumber all other jobs.
std::optional<std::uint32_t> site_account(const JobIndex& index) {
    std::map<std::uint32_t, std::int64_t> days_of;
    std::int64_t days = 0;
    std::vector<std::pair<std::int64_t, std::vector<std::uint32_t>>> today(index.nodes.size());
    for (const JobIndex::Job& job : index.jobs) {
        auto& [day, users] = today[index.nodes_of(job)[0]];
        const std::int64_t its_day = job.end.time_since_epoch() / std::chrono::days{1};
        if (std::exchange(day, its_day) != its_day) users.clear();
        if (std::ranges::find(users, job.user) != users.end()) continue;
        users.push_back(job.user);
        ++days_of[job.user];
        ++days;
    }
    for (const auto& [user, own] : days_of) {
        if (static_cast<double>(own) >= site_account_share * static_cast<double>(days)) return user;
    }
    return std::nullopt;
}

/// Blames the nodes with the most evidence first. The failures that one explains then count little against
/// the nodes beside it.
class OffenderSearch {
public:
    OffenderSearch(const JobIndex& index, std::span<const JobTrial> trials, FailureKind kind,
                   std::optional<std::uint32_t> account)
        : index_(index),
          trials_(trials),
          kind_(kind),
          site_account_(account),
          trials_of_(index.nodes.size()),
          evidence_(index.nodes.size()),
          explained_(index.nodes.size()),
          added_(trials.size()) {
        for (std::uint32_t i = 0; i < trials.size(); ++i) {
            for (const std::uint32_t node : index.nodes_of(*trials[i].job)) trials_of_[node].push_back(i);
        }
        JobBaseline baseline(index, trials, kind);
        for (int round = 0; round < max_blame_rounds; ++round) {
            baseline_ = baseline.fit(added_);
            const std::set<std::uint32_t> before = blamed_;
            blame_anew();
            if (blamed_ == before) break;
        }
    }

    /// By the nodes' numbers.
    [[nodiscard]] std::vector<Offender> findings(const std::map<std::string, Time>& repairs) {
        std::vector<Offender> nodes(index_.nodes.size());
        parallel_for(nodes.size(), [&](std::size_t node) {
            const auto number = static_cast<std::uint32_t>(node);
            if (blamed_.contains(number)) return;
            const std::vector<NodeTrial> seen = seen_by(number);
            const double log_odds = blamed_.empty() ? evidence_[node].log_odds : weigh_node(seen).log_odds;
            nodes[node] = tally(number, {.log_odds = log_odds, .count = seen.size()});
        });
        for (const std::uint32_t node : blamed_) {
            add_hazard(node, -1);
            share_blame(node, repairs, nodes);
            add_hazard(node, 1);
        }
        return nodes;
    }

private:
    [[nodiscard]] double log_prior_odds() const {
        return std::log(std::min(max_prior_odds, static_cast<double>(blamed_.size() + 1) /
                                                     static_cast<double>(index_.nodes.size())));
    }

    [[nodiscard]] bool is_enough(double log_odds) const {
        return log_odds + log_prior_odds() >= std::log(odds_to_blame);
    }

    [[nodiscard]] std::vector<NodeTrial> seen_by(std::uint32_t node) const {
        std::vector<NodeTrial> seen;
        seen.reserve(trials_of_[node].size());
        for (const std::uint32_t i : trials_of_[node]) {
            const JobIndex::Job& job = *trials_[i].job;
            const double of_others = std::max(0.0, added_[i]);
            seen.push_back({job.end, baseline_[i] + of_others, trials_[i].failed, std::nullopt, of_others});
            if (kind_ == FailureKind::any && job.user != site_account_) seen.back().user = job.user;
        }
        return seen;
    }

    void add_hazard(std::uint32_t node, double sign) {
        const NodeEvidence& evidence = evidence_[node];
        for (const std::uint32_t i : std::span(trials_of_[node]).subspan(evidence.first, evidence.count))
            added_[i] += sign * explained_[node];
    }

    /// Weighs the node beside all others that are blamed.
    void reconsider(std::uint32_t node) {
        if (blamed_.erase(node) > 0) add_hazard(node, -1);
        const std::vector<NodeTrial> seen = seen_by(node);
        evidence_[node] = weigh_node(seen);
        if (!is_enough(evidence_[node].log_odds)) return;
        explained_[node] = explained_hazard(seen, evidence_[node]);
        blamed_.insert(node);
        add_hazard(node, 1);
    }

    void blame_anew() {
        blamed_.clear();
        std::ranges::fill(added_, 0);
        parallel_for(evidence_.size(), [&](std::size_t node) {
            evidence_[node] = weigh_node(seen_by(static_cast<std::uint32_t>(node)));
        });
        std::vector<std::uint32_t> order(evidence_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater{},
                                 [&](std::uint32_t node) { return evidence_[node].log_odds; });
        for (const std::uint32_t node : order) {
            if (!is_enough(evidence_[node].log_odds)) break;
            reconsider(node);
        }
        // A node between two offenders may have come before either.
        for (const std::uint32_t node : order) {
            if (blamed_.contains(node)) reconsider(node);
        }
    }

    [[nodiscard]] Offender tally(std::uint32_t node, const NodeEvidence& evidence) const {
        Offender found{.node = index_.nodes[node],
                       .probability = 1 / (1 + std::exp(-evidence.log_odds - log_prior_odds())),
                       .log_odds = evidence.log_odds,
                       .jobs = evidence.count,
                       .by_node_failures = kind_ == FailureKind::node_failure};
        std::set<std::uint32_t> users;
        for (const std::uint32_t i : std::span(trials_of_[node]).subspan(evidence.first, evidence.count)) {
            found.to = trials_[i].job->end;
            if (found.from == unknown_time) found.from = found.to;
            found.expected -= std::expm1(-baseline_[i] - std::max(0.0, added_[i]));
            if (!trials_[i].failed) continue;
            ++found.failed;
            users.insert(trials_[i].job->user);
        }
        found.users = users.size();
        return found;
    }

    struct Candidate {
        std::uint32_t node = 0;
        NodeEvidence evidence;
    };

    /// `node` and those that could take its place, the likeliest first. Its hazard must have been taken out.
    [[nodiscard]] std::vector<Candidate> candidates_for(std::uint32_t node) const {
        const NodeEvidence& own = evidence_[node];
        std::map<std::uint32_t, std::size_t> shared;
        for (const std::uint32_t i : std::span(trials_of_[node]).subspan(own.first, own.count)) {
            if (!trials_[i].failed) continue;
            for (const std::uint32_t other : index_.nodes_of(*trials_[i].job)) ++shared[other];
        }
        std::vector<Candidate> candidates{{node, own}};
        for (const auto& [other, failures] : shared) {
            if (blamed_.contains(other) || 2 * failures < shared.at(node)) continue;
            NodeEvidence evidence = weigh_node(seen_by(other));
            evidence.log_odds =
                std::min(evidence.log_odds, own.log_odds + evidence.log_likelihood - own.log_likelihood);
            if (evidence.log_odds - own.log_odds >= std::log(min_rival_odds))
                candidates.push_back({other, evidence});
        }
        std::ranges::stable_sort(candidates, std::greater{},
                                 [](const Candidate& one) { return one.evidence.log_odds; });
        return candidates;
    }

    void share_blame(std::uint32_t node, const std::map<std::string, Time>& repairs,
                     std::vector<Offender>& nodes) const {
        std::vector<Candidate> candidates = candidates_for(node);
        const double best = candidates[0].evidence.log_odds;
        double all_odds = 0;
        for (const Candidate& one : candidates) all_odds += std::exp(one.evidence.log_odds - best);
        if (1 >= odds_to_blame * (all_odds - 1)) candidates.resize(1);
        for (const auto& [number, evidence] : candidates) {
            Offender found = tally(number, evidence);
            const auto repair = repairs.find(found.node);
            if (repair != repairs.end() && repair->second >= found.from) found.repaired = repair->second;
            const double still = chance_still_offending(seen_by(number), evidence, found.repaired);
            found.probability =
                still * std::exp(evidence.log_odds - best) / (all_odds + std::exp(-best - log_prior_odds()));
            found.standing = still < 0.5             ? OffenderStanding::recovered
                             : candidates.size() > 1 ? OffenderStanding::ambiguous
                                                     : OffenderStanding::offender;
            found.rival_count = candidates.size() - 1;
            for (std::size_t i = 0; i < candidates.size() && found.rivals.size() < max_rivals_named; ++i) {
                if (candidates[i].node != number) found.rivals.push_back(index_.nodes[candidates[i].node]);
            }
            if (found.standing < nodes[number].standing) nodes[number] = std::move(found);
        }
    }

    const JobIndex& index_;
    std::span<const JobTrial> trials_;
    FailureKind kind_;
    std::optional<std::uint32_t> site_account_;
    std::vector<std::vector<std::uint32_t>> trials_of_;  ///< By node.
    std::vector<NodeEvidence> evidence_;                 ///< By node.
    std::vector<double> explained_;                      ///< By blamed node: the hazard that it adds.
    std::set<std::uint32_t> blamed_;
    std::vector<double> baseline_;  ///< By trial.
    std::vector<double> added_;     ///< By trial: the hazard of the blamed nodes in it.
};

/// Of two findings for each node, keeps the worse. A doubt between nodes is over once either finding names
/// one.
std::vector<Offender> worse_of(std::vector<Offender> by_any, std::vector<Offender> by_node_failures) {
    std::set<std::string> named;
    for (const std::vector<Offender>* findings : {&by_any, &by_node_failures}) {
        for (const Offender& one : *findings) {
            if (one.standing == OffenderStanding::offender) named.insert(one.node);
        }
    }
    const auto settle = [&](Offender& one) {
        if (one.standing != OffenderStanding::ambiguous ||
            std::ranges::none_of(one.rivals, [&](const std::string& rival) { return named.contains(rival); }))
            return;
        one.standing = OffenderStanding::unproven;
        one.probability = 0;
    };
    for (std::size_t node = 0; node < by_node_failures.size(); ++node) {
        Offender& one = by_any[node];
        Offender& other = by_node_failures[node];
        settle(one);
        settle(other);
        if (other.standing < one.standing ||
            (other.standing == one.standing && other.log_odds > std::max(one.log_odds, min_telling_log_odds)))
            one = std::move(other);
    }
    return by_any;
}

std::string date_of(Time time) {
    return format_time(time).substr(0, 10);
}

}  // namespace

std::string_view to_string(Offender::Standing standing) {
    constexpr std::array<std::string_view, 4> names{"offender", "ambiguous", "recovered", "unproven"};
    return names.at(static_cast<std::size_t>(standing));
}

std::string describe(const Offender& offender) {
    if (offender.jobs == 0) return "none of its jobs counts";
    std::string text = fmt::format(
        "{} of its {} {} from {} to {}{}, where {:.{}f} would be expected", offender.failed,
        counted(offender.jobs, "job"), offender.by_node_failures ? "ended in a node failure" : "failed",
        date_of(offender.from), date_of(offender.to),
        offender.failed > 0 ? fmt::format(" ({})", counted(offender.users, "user")) : "", offender.expected,
        offender.expected < 1 ? 2 : 1);
    if (!offender.rivals.empty()) {
        const std::size_t unnamed = offender.rival_count - offender.rivals.size();
        text +=
            fmt::format(", but the cause may be {}{}, in the same jobs", compress_hostlist(offender.rivals),
                        unnamed > 0 ? fmt::format(" or {} more", unnamed) : "");
    }
    if (offender.standing != OffenderStanding::recovered) return text;
    return text + (offender.repaired == unknown_time ? "; its latest jobs ran as others do"
                                                     : "; it was repaired on " + date_of(offender.repaired));
}

double hazard_ratio(const Offender& offender) {
    if (!offender.raises_risk()) return 1;
    const double excess = static_cast<double>(offender.failed) / offender.expected;
    return 1 + offender.probability * (std::clamp(excess, min_offender_ratio, max_offender_ratio) - 1);
}

OffenderRanking rank_offenders(std::span<const FinishedJob> jobs, const std::map<std::string, Time>& repairs,
                               const Roster& roster) {
    const JobIndex index = index_jobs(jobs, roster);
    if (index.jobs.empty()) return {};
    OffenderRanking ranking{
        .from = index.jobs.front().end, .to = index.jobs.back().end, .jobs = index.jobs.size()};
    bool has_node_failures = false;
    for (const JobIndex::Job& job : index.jobs) {
        if (job.outcome >= FinishedJob::Outcome::failed) ++ranking.failed;
        if (job.outcome == FinishedJob::Outcome::stopped) ++ranking.stopped;
        has_node_failures = has_node_failures || job.outcome == FinishedJob::Outcome::node_failure;
    }
    const std::optional<std::uint32_t> account = site_account(index);
    if (index.left_out > 0) {
        ranking.warnings.push_back(
            fmt::format("the jobs' sizes add up to over {} nodes, so the oldest {} were left out",
                        max_job_places, index.left_out));
    }
    if (account && ranking.failed > 0) {
        ranking.warnings.emplace_back(
            "nearly all jobs are of one user, or name none, so a broken job that keeps to one node cannot be "
            "told from a broken node");
    }
    if (ranking.failed > 0 && ranking.failed + ranking.stopped == ranking.jobs)
        ranking.warnings.emplace_back("no job completed; import all jobs, and not only those that failed");

    const auto search = [&](const JobTrials& of, FailureKind kind) {
        return OffenderSearch(index, of.trials, kind, account).findings(repairs);
    };
    const JobTrials of_any = trials_of(index, FailureKind::any);
    ranking.in_outages = of_any.in_outages;
    ranking.repeats = of_any.repeats;
    ranking.nodes = worse_of(
        search(of_any, FailureKind::any),
        has_node_failures ? search(trials_of(index, FailureKind::node_failure), FailureKind::node_failure)
                          : std::vector<Offender>());
    std::erase_if(ranking.nodes,
                  [&](const Offender& one) { return roster.service_of(one.node) == Service::retired; });
    std::ranges::sort(ranking.nodes, [](const Offender& a, const Offender& b) {
        if (a.standing != b.standing) return a.standing < b.standing;
        const auto weight = [](const Offender& one) {
            return std::pair(std::max(one.log_odds, min_telling_log_odds),
                             (static_cast<double>(one.failed) - one.expected) / std::sqrt(one.expected + 1));
        };
        return weight(a) != weight(b) ? weight(a) > weight(b) : natural_less(a.node, b.node);
    });
    return ranking;
}

}  // namespace fleetvet::selector
