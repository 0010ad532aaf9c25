#include "validator/network/probe_scores.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>
#include <tuple>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/stats/medians.hpp"
#include "validator/index/threshold.hpp"
#include "validator/network/probe_tolerance.hpp"
#include "validator/network/score_tables.hpp"

namespace fleetvet::validator {
namespace {

using Numbers = std::vector<double>;
using Indexes = std::vector<std::size_t>;

constexpr std::size_t min_hosts = 4;

/// What makes probes comparable. Of two that differ only in distance, the nearer sorts first.
struct PathKind {
    std::string_view first_cohort;
    std::string_view last_cohort;
    std::size_t size = 0;
    std::uint32_t max_hops = 0;
    std::uint32_t min_hops = 0;
    bool unplaced = false;  // no switch above them is known

    auto operator<=>(const PathKind&) const = default;
};

struct Peers {
    Indexes all;                 // of grades
    Indexes witnesses;           // those that set the norm
    std::optional<double> lone;  // the level of a healthy probe that has its path to itself
    bool lone_was_seen = false;
    bool only_clears = false;  // the norm is borrowed from probes that may rightly be faster
};

class ProbeScorer {
public:
    ProbeScorer(const Scan& scan, const ScanTraffic& traffic, const Threshold& cut, ScoreTable& score_table)
        : scan_(scan), traffic_(traffic), cut_(cut), score_table_(score_table), grades_(score_table.grades) {}

    void run() {
        for (std::size_t i = 0; i < grades_.size(); ++i) {
            if (grades_[i].failed) continue;
            const RailMetric& lane = scan_.lanes[grades_[i].lane];
            if (kinds_.empty()) {
                scale_.better = lane.better;
                is_latency_ =
                    lane.better == Better::lower && to_lower(lane.metric).find("lat") != std::string::npos;
            }
            kinds_[kind_of(i)].all.push_back(i);
        }
        for (auto& [kind, peers] : kinds_) find_norm(peers);
        borrow_norms();
        if (scale_.better == Better::higher) share_uplinks();
        for (auto& [kind, peers] : kinds_) {
            for (const std::size_t i : peers.lone ? peers.all : Indexes()) {
                ProbeScore& grade = grades_[i];
                grade.compared = true;
                grade.expected = scale_.value(*peers.lone - grade.headroom);
                grade.loss = std::min(*peers.lone - grade.headroom - level(i), ProbeScore::dead);
            }
        }
        set_tolerances();
        tighten_by_totals();
        review_distances();
    }

private:
    [[nodiscard]] const Probe& probe(std::size_t i) const { return scan_.probes[grades_[i].probe]; }
    [[nodiscard]] const ScanTraffic::Path& path(std::size_t i) const {
        return traffic_.paths[grades_[i].probe];
    }
    [[nodiscard]] double level(std::size_t i) const { return scale_.level(grades_[i].value); }

    [[nodiscard]] Numbers levels(const Indexes& indexes) const {
        Numbers numbers;
        for (const std::size_t i : indexes) numbers.push_back(level(i));
        return numbers;
    }

    [[nodiscard]] PathKind kind_of(std::size_t i) const {
        const auto cohort = [&](HostId host) -> std::string_view { return scan_.hosts[host].cohort; };
        const auto [first, last] = std::ranges::minmax(probe(i).members, {}, cohort);
        return {cohort(first),    cohort(last),     probe(i).members.size(),
                path(i).max_hops, path(i).min_hops, path(i).top == SwitchTree::root && path(i).min_hops == 0};
    }

    /// A host that is in all of them would be compared with itself.
    [[nodiscard]] bool make_a_comparison(const Indexes& indexes) const {
        std::map<HostId, std::size_t> counts;
        for (const std::size_t i : indexes) {
            for (const HostId member : probe(i).members) ++counts[member];
        }
        return counts.size() >= min_hosts &&
               std::ranges::none_of(counts, [&](const auto& host) { return host.second == indexes.size(); });
    }

    /// The child of the probe's top switch that `host` is under, or else the host.
    [[nodiscard]] std::size_t branch_of(HostId host, SwitchId top) const {
        const SwitchTree& tree = traffic_.tree;
        SwitchId at = tree.rack_of(host);
        if (at == top) return tree.switches().size() + host;
        while (tree[at].parent != top) at = tree[at].parent;
        return at;
    }

    /// Most probes can be slow when few parts are bad, as with one pod of three. So each branch says how
    /// it does with its best partner, and the center is the peak nearest to what most of them say.
    [[nodiscard]] double center_of(const Indexes& indexes) const {
        std::vector<std::tuple<std::size_t, std::size_t, double>> cells;
        for (const std::size_t i : indexes) {
            const std::size_t a = branch_of(probe(i).members.front(), path(i).top);
            const std::size_t b = branch_of(probe(i).members.back(), path(i).top);
            cells.emplace_back(std::min(a, b), std::max(a, b), level(i));
        }
        std::ranges::sort(cells);
        std::map<std::size_t, double> best;
        for (std::size_t first = 0, end = 0; first < cells.size(); first = end) {
            const std::size_t a = std::get<0>(cells[first]);
            const std::size_t b = std::get<1>(cells[first]);
            while (end < cells.size() && std::get<0>(cells[end]) == a && std::get<1>(cells[end]) == b) ++end;
            const double typical = std::get<2>(cells[(first + end) / 2]);
            for (const std::size_t branch : {a, b}) {
                double& so_far = best.try_emplace(branch, typical).first->second;
                so_far = std::max(so_far, typical);
            }
        }
        Numbers said;
        for (const auto& [branch, typical] : best) said.push_back(typical);
        double center = upper_median(std::move(said));

        Numbers all = levels(indexes);
        const double reach = 2 * spread_of(all);
        std::ranges::sort(all);
        for (int step = 0; step < 16; ++step) {
            const auto low = std::ranges::lower_bound(all, center - reach);
            center = low[(std::ranges::upper_bound(all, center + reach) - low) / 2];
        }
        return center;
    }

    /// Retests are mostly of bad hosts, so they set the norm only where nothing else can.
    void find_norm(Peers& peers) {
        std::ranges::copy_if(peers.all, std::back_inserter(peers.witnesses), [&](std::size_t i) {
            return probe(i).purpose == Probe::Purpose::planned || probe(i).purpose == Probe::Purpose::control;
        });
        if (!make_a_comparison(peers.witnesses)) {
            score_table_.to_imitate.push_back(probe(peers.all[0]).members);
            peers.witnesses = peers.all;
            if (!make_a_comparison(peers.witnesses)) return;
        }
        Indexes alone;
        Indexes crowded;
        for (const std::size_t i : peers.witnesses) (path(i).crowded ? crowded : alone).push_back(i);
        peers.lone_was_seen = !alone.empty();
        peers.lone = center_of(alone.size() >= crowded.size() ? alone : crowded);
        if (alone.empty() || alone.size() >= crowded.size()) return;
        // A few lone probes are a noisy measure, and count only where sharing has a clear cost.
        const double lone = center_of(alone);
        const double chance = crowded.size() < many_probes ? 0 : 2 * spread_of(levels(crowded));
        if (lone > *peers.lone + std::min(chance, 0.1)) peers.lone = lone;
    }

    /// A farther pair is never the faster by right, so only its norm can convict.
    void borrow_norms() {
        std::vector<std::pair<PathKind, double>> lenders;
        for (const auto& [kind, peers] : kinds_) {
            if (peers.lone) lenders.emplace_back(kind, *peers.lone);
        }
        for (auto& [kind, peers] : kinds_) {
            if (peers.lone) continue;
            peers.witnesses.clear();
            peers.only_clears = true;
            for (const auto& [other, lone] : lenders) {
                const bool same_cohorts =
                    other.first_cohort == kind.first_cohort && other.last_cohort == kind.last_cohort;
                const bool one_cohort =
                    other.first_cohort == other.last_cohort &&
                    (other.first_cohort == kind.first_cohort || other.first_cohort == kind.last_cohort);
                if (other.size != kind.size || (!same_cohorts && !one_cohort)) continue;
                if (same_cohorts && other.min_hops >= kind.max_hops && !kind.unplaced) {
                    peers.lone = lone;
                    peers.only_clears = false;
                    break;
                }
                peers.lone = std::min(lone, peers.lone.value_or(lone));
            }
        }
    }

    struct Load {
        double best_total = 0;  // in the metric's unit, since a lone pair's speed differs by distance
        std::uint32_t max_flows = 0;
        SwitchId parent = SwitchTree::root;
    };

    /// The flows on one switch's uplinks in one round.
    struct Flows {
        Numbers shares;  // of a lone pair's speed
        double carried = 0;
        double wanted = 0;

        /// Where most run at full speed, the rest are held back by something else than these uplinks.
        [[nodiscard]] double total() const {
            constexpr double full_speed = 0.95;
            const double typical = std::min(upper_median(shares), 1.0);
            return typical < full_speed ? carried : std::max(carried, typical * wanted);
        }
    };

    [[nodiscard]] std::vector<Load> uplink_loads() const {
        std::map<std::pair<std::uint32_t, SwitchId>, Flows> rounds;
        std::vector<Load> loads(traffic_.tree.switches().size());
        for (const auto& [kind, peers] : kinds_) {
            for (const std::size_t i : peers.lone ? peers.all : Indexes()) {
                const double lone = scale_.value(*peers.lone);
                const double share = std::exp(std::min(level(i) - *peers.lone, 1.0));
                for (std::size_t hop = 0; hop < path(i).below.size(); ++hop) {
                    if (path(i).flows[hop] < 2) continue;
                    const SwitchId id = path(i).below[hop];
                    Flows& flows = rounds[{probe(i).round, id}];
                    flows.shares.push_back(share);
                    flows.carried += share * lone;
                    flows.wanted += lone;
                    loads[id].max_flows = std::max(loads[id].max_flows, path(i).flows[hop]);
                    loads[id].parent = traffic_.tree[id].parent;
                }
            }
        }
        for (const auto& [at, flows] : rounds)
            loads[at.second].best_total = std::max(loads[at.second].best_total, flows.total());
        return loads;
    }

    /// What the uplinks of a tier carry is learned from its most loaded half: a small rack cannot show it.
    /// Where racks are too few for that, they are held to what the site says of its design.
    void share_uplinks() {
        constexpr std::size_t min_switches = 3;
        const SwitchTree& tree = traffic_.tree;
        const std::vector<Load> loads = uplink_loads();
        const auto tier_of = [&](SwitchId id) { return tree[id].switches.empty() ? 0 : tree[id].depth; };
        std::map<std::uint32_t, std::vector<Load>> tiers;
        for (SwitchId id = 0; id < loads.size(); ++id) {
            if (loads[id].max_flows > 0) tiers[tier_of(id)].push_back(loads[id]);
        }
        std::map<std::uint32_t, double> capacities;
        for (auto& [tier, all] : tiers) {
            if (tier == 0 && all.size() < min_switches) continue;
            std::ranges::sort(all, std::greater{}, &Load::max_flows);
            const std::size_t half = std::min(all.size(), std::max(min_switches, all.size() / 2));
            std::map<SwitchId, Numbers> by_parent;  // which, if it is slow, holds all of its own back
            for (const Load& load : all) {
                if (load.max_flows >= all[half - 1].max_flows)
                    by_parent[load.parent].push_back(load.best_total);
            }
            Numbers totals;
            for (const auto& [parent, own] : by_parent) totals.push_back(upper_median(own));
            capacities[tier] = upper_median(std::move(totals));
        }
        for (const auto& [kind, peers] : kinds_) {
            for (const std::size_t i : peers.lone ? peers.all : Indexes()) {
                for (std::size_t hop = 0; hop < path(i).below.size(); ++hop) {
                    const double flows = path(i).flows[hop];
                    const auto capacity = capacities.find(tier_of(path(i).below[hop]));
                    // Both in lone pairs' worth, of which an uplink carries at least one.
                    const double room = capacity != capacities.end()
                                            ? capacity->second / scale_.value(*peers.lone)
                                            : flows / scan_.oversubscription;
                    grades_[i].headroom =
                        std::max(grades_[i].headroom, std::log(flows / std::max(room, 1.0)));
                }
            }
        }
    }

    [[nodiscard]] ProbeTolerance tolerances() const { return {cut_, scale_, is_latency_}; }

    /// Probes that are too few to show their own spread take that of the whole sheet.
    void set_tolerances() {
        std::map<std::pair<PathKind, bool>, Numbers> losses;
        Numbers all;
        for (const auto& [kind, peers] : kinds_) {
            for (const std::size_t i : peers.witnesses) {
                losses[{kind, path(i).crowded}].push_back(grades_[i].loss);
                all.push_back(grades_[i].loss);
            }
        }
        Numbers gaps;
        for (const auto& [key, some] : losses) add_gaps(some, gaps);
        usual_tolerance_ = all.size() < many_probes ? tolerances().for_spread(spread_in(gaps), all.size())
                                                    : tolerances().of_losses(all);
        for (const auto& [kind, peers] : kinds_) {
            for (const bool crowded : {false, true}) {
                const Numbers& own = losses[{kind, crowded}];
                const double tolerance =
                    own.size() < many_probes ? usual_tolerance_ : tolerances().of_losses(own);
                for (const std::size_t i : peers.all) {
                    if (path(i).crowded != crowded) continue;
                    grades_[i].tolerance = tolerance;
                    if (peers.only_clears && grades_[i].is_slow()) grades_[i].compared = false;
                }
            }
        }
    }

    /// Flows share an uplink unevenly, which widens their tolerance, but their total is steady. So where most
    /// of a switch's are short by more than their mean can be, that is the tolerance of each. Where only
    /// their total is, and most are slow by a lone probe's standard, that standard is.
    void tighten_by_totals() {
        Numbers lone;
        std::map<SwitchId, Indexes> sharing;
        for (std::size_t i = 0; i < grades_.size(); ++i) {
            if (!grades_[i].compared) continue;
            if (!path(i).crowded) lone.push_back(grades_[i].loss);
            for (std::size_t hop = 0; hop < path(i).below.size(); ++hop) {
                if (path(i).flows[hop] > 1) sharing[path(i).below[hop]].push_back(i);
            }
        }
        if (lone.size() < 2) return;
        const double of_lone = tolerances().for_spread(spread_of(lone), lone.size());
        const double least = 1.5 * of_lone;
        std::map<std::size_t, double> tightened;
        for (const auto& [id, flows] : sharing) {
            Numbers gains;
            Numbers own;
            double total = 0;
            for (const std::size_t i : flows) {
                total += std::exp(-grades_[i].loss);
                gains.push_back(-grades_[i].loss);
                own.push_back(grades_[i].tolerance);
            }
            const double of_mean =
                upper_median(own) * std::sqrt(std::numbers::pi / 2 / static_cast<double>(flows.size()));
            const double tolerance = std::max(least, of_mean);
            const double usual_loss = -upper_median(gains);
            const bool total_is_short = -std::log(total / static_cast<double>(flows.size())) > tolerance;
            if (usual_loss <= tolerance && (!total_is_short || usual_loss <= of_lone)) continue;
            for (const std::size_t i : flows) tightened[i] = usual_loss > tolerance ? tolerance : of_lone;
        }
        // The lone probes must be sharp enough to speak against the other parts on those paths.
        for (std::size_t i = 0; i < grades_.size() && !tightened.empty(); ++i) {
            if (grades_[i].passes() && !path(i).crowded && grades_[i].loss < least) tightened[i] = least;
        }
        for (const auto& [i, tolerance] : tightened)
            grades_[i].tolerance = std::min(grades_[i].tolerance, tolerance);
    }

    /// A distance that is slow as a whole may be so from the load, which lone pairs will show.
    void review_distances() {
        const std::pair<const PathKind, Peers>* nearest = nullptr;
        for (const auto& entry : kinds_) {
            const auto& [kind, peers] = entry;
            if (peers.witnesses.empty() || scale_.better != Better::higher) continue;
            if (nearest == nullptr ||
                std::tie(nearest->first.first_cohort, nearest->first.last_cohort, nearest->first.size) !=
                    std::tie(kind.first_cohort, kind.last_cohort, kind.size))
                nearest = &entry;
            const double fall = *nearest->second.lone - *peers.lone;
            for (const std::size_t i : peers.all) grades_[i].headroom += std::max(fall, 0.0);
            const bool unknown = nearest == &entry || fall > usual_tolerance_ / 2;
            if (!peers.lone_was_seen && unknown)
                score_table_.to_imitate.push_back(probe(peers.all[0]).members);
            if (fall < std::max(usual_tolerance_, std::numbers::ln2 / 2)) continue;
            ProbeScore& typical = score_table_.slow_distances.emplace_back(grades_[peers.all[0]]);
            typical.value = scale_.value(*peers.lone);
            typical.expected = scale_.value(*nearest->second.lone);
            typical.loss = fall;
        }
    }

    const Scan& scan_;
    const ScanTraffic& traffic_;
    const Threshold& cut_;
    ScoreTable& score_table_;
    std::vector<ProbeScore>& grades_;
    Scale scale_;
    bool is_latency_ = false;
    double usual_tolerance_ = 0;
    std::map<PathKind, Peers> kinds_;
};

}  // namespace

double ProbeScore::deviation(const Scan& scan) const {
    return failed ? -1 : Scale{.better = scan.lanes[lane].better}.deviation(0, loss);
}

std::vector<ScoreTable> score_scan(const Scan& scan, const ScanTraffic& traffic,
                                   const JudgementSettings& settings) {
    std::vector<ScoreTable> score_tables = blank_tables(scan);
    // A part is blamed for most of its probes, not for the worst, so more probes need no wider cut.
    constexpr double tests_per_sheet = 4;
    const Threshold cut(tests_per_sheet * static_cast<double>(score_tables.size()), settings.min_deviation);
    parallel_for(score_tables.size(),
                 [&](std::size_t i) { ProbeScorer(scan, traffic, cut, score_tables[i]).run(); });
    return score_tables;
}

}  // namespace fleetvet::validator
