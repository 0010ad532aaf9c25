#include "validator/network/set_cover.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <queue>
#include <span>

#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

using Kind = NetworkPart::Kind;

/// A grade that was taken through a part.
struct Passage {
    std::size_t grade;
    std::uint32_t flows;  // on the part, if it is an uplink
};

/// What speaks for and against one part.
struct Case {
    std::ptrdiff_t score = 0;
    std::ptrdiff_t against = 0;
    std::vector<std::size_t> explains;  // in order; with those that other faults explain too
    bool needs_load = false;
};

/// A switch that is among the possible causes of several faults is the smallest set that explains them.
void merge_shared_doubts(std::vector<Explanation>& faults) {
    while (true) {
        std::map<NetworkPart, std::size_t> counts;
        for (const Explanation& fault : faults) {
            for (const NetworkPart part : fault.parts) counts[part] += part.kind == Kind::link ? 0 : 1;
        }
        const auto most =
            std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
        if (most == counts.end() || most->second < 2) return;
        const auto is_apart = [&](const Explanation& fault) {
            return std::ranges::count(fault.parts, most->first) == 0;
        };
        const auto sharing = std::ranges::stable_partition(faults, is_apart);
        Explanation& merged = sharing.front();
        for (const Explanation& fault : sharing.next()) {
            std::erase_if(merged.parts,
                          [&](NetworkPart part) { return std::ranges::count(fault.parts, part) == 0; });
            merged.own.insert(merged.own.end(), fault.own.begin(), fault.own.end());
            merged.crossing += fault.crossing;
            merged.needs_load = merged.needs_load && fault.needs_load;
        }
        std::ranges::sort(merged.own);
        faults.erase(sharing.begin() + 1, faults.end());
    }
}

class Covering {
public:
    Covering(const Scan& scan, const ScanTraffic& traffic, const ScoreTable& score_table)
        : scan_(scan), traffic_(traffic), grades_(score_table.grades), explainers_(grades_.size()) {
        for (std::size_t i = 0; i < grades_.size(); ++i) {
            if (grades_[i].is_slow()) for_each_part(i, [&](NetworkPart part, auto) { passages_[part]; });
        }
        for (std::size_t i = 0; i < grades_.size() && !passages_.empty(); ++i) {
            for_each_part(i, [&](NetworkPart part, std::uint32_t flows) {
                if (const auto found = passages_.find(part); found != passages_.end())
                    found->second.push_back({i, flows});
            });
        }
        for (auto& [part, passages] : passages_)
            std::ranges::stable_sort(passages, std::greater{}, &Passage::flows);
    }

    [[nodiscard]] PathCover run() {
        // A choice can clear the way for a part that was refused, and can make an earlier one needless.
        for (int pass = 0; pass < 4 && choose_greedily(); ++pass) reconsider();
        PathCover cover;
        for (const auto& [part, chosen] : chosen_) {
            Explanation fault = explanation_of(part, chosen);
            if (!fault.own.empty()) cover.faults.push_back(std::move(fault));
        }
        merge_shared_doubts(cover.faults);
        for (std::size_t i = 0; i < grades_.size(); ++i) {
            if (is_open(i)) cover.unexplained.push_back(i);
        }
        return cover;
    }

private:
    template <typename Visit>
    void for_each_part(std::size_t grade, Visit visit) const {
        const ScanTraffic::Path& path = traffic_.paths[grades_[grade].probe];
        for (const HostId member : scan_.probes[grades_[grade].probe].members)
            visit({Kind::link, member}, 1U);
        for (std::size_t hop = 0; hop < path.below.size(); ++hop) {
            visit({Kind::uplink, path.below[hop]}, path.flows[hop]);
            visit({Kind::network_switch, path.below[hop]}, 1U);
        }
        if (path.top != SwitchTree::root) visit({Kind::network_switch, path.top}, 1U);
    }

    [[nodiscard]] bool is_open(std::size_t i) const { return grades_[i].is_slow() && explainers_[i] == 0; }

    void count(const Case& chosen, int change) {
        for (const std::size_t i : chosen.explains) explainers_[i] += change;
    }

    /// Whether the grade shows that no part on its path costs as much as `severity`.
    [[nodiscard]] bool refutes(std::size_t i, double severity) const {
        const ProbeScore& grade = grades_[i];
        if (grade.failed) return false;
        if (!grade.compared) return severity >= ProbeScore::dead;
        if (explainers_[i] > 0) return grade.whole_loss() < severity / 1.5 - grade.tolerance;
        return grade.loss < grade.tolerance / 2 && grade.whole_loss() < severity - grade.tolerance;
    }

    /// Whether a fault would have slowed it, or else be lost in what its distance and load cost anyway.
    /// It is not lost where they cost no more than they did the slow ones, which was `usual_headroom`.
    [[nodiscard]] static bool would_show(const ProbeScore& grade, double severity, double usual_headroom) {
        return grade.headroom < std::max({severity - 2 * grade.tolerance, (severity - grade.tolerance) / 2,
                                          usual_headroom + grade.tolerance / 4});
    }

    struct Tally {
        std::ptrdiff_t support = 0;
        std::ptrdiff_t against = 0;
        std::ptrdiff_t telling = 0;  // those that a fault of this severity would have slowed
        double total = 0;            // of those, as shares of what was expected
        double tolerance = 0;
        bool all_ran = true;
    };

    [[nodiscard]] static bool stands(Kind kind, const Tally& tally) {
        const bool most_are_slow = 2 * tally.support > tally.telling;
        if (kind == Kind::link) return most_are_slow && tally.against == 0;
        if (kind == Kind::network_switch) return most_are_slow && 20 * tally.against <= tally.support;
        return most_are_slow && 3 * tally.against <= tally.support;
    }

    /// Routes are fixed, so a lost uplink may slow some flows and spare the rest. The total tells.
    [[nodiscard]] static bool total_is_short(const Tally& tally) {
        return tally.all_ran && tally.support >= 3 &&
               -std::log(tally.total / static_cast<double>(tally.telling)) > tally.tolerance;
    }

    /// The case against a part, given the faults that are counted. An uplink answers only for the passages
    /// from some load upwards: that which fits best.
    [[nodiscard]] std::optional<Case> weigh(NetworkPart part) const {
        const std::vector<Passage>& passages = passages_.at(part);
        std::vector<double> losses;
        std::vector<double> headrooms;
        for (const Passage& passage : passages) {
            if (!is_open(passage.grade)) continue;
            losses.push_back(grades_[passage.grade].whole_loss());
            headrooms.push_back(grades_[passage.grade].headroom);
        }
        if (losses.empty()) return std::nullopt;
        const double severity = median_of(losses);
        const double usual_headroom = median_of(headrooms);
        const auto explains = [&](const Passage& passage) {
            const ProbeScore& grade = grades_[passage.grade];
            return grade.is_slow() &&
                   (part.kind == Kind::link || (passage.flows > 1 && !grade.failed) ||
                    grade.whole_loss() <= severity + std::max(grade.tolerance, severity / 2));
        };

        std::optional<Case> best;
        std::size_t best_count = 0;
        Tally tally;
        for (std::size_t count = 1; count <= passages.size(); ++count) {
            const Passage& passage = passages[count - 1];
            const ProbeScore& grade = grades_[passage.grade];
            const bool supports = is_open(passage.grade) && explains(passage);
            tally.support += supports ? 1 : 0;
            tally.against += refutes(passage.grade, severity) ? 1 : 0;
            if (supports || (grade.passes() && would_show(grade, severity, usual_headroom))) {
                ++tally.telling;
                tally.total += std::exp(-grade.loss);
                tally.tolerance = std::max(tally.tolerance, grade.tolerance);
                tally.all_ran = tally.all_ran && !grade.failed;
            }
            const bool is_all = count == passages.size();
            if (!is_all && (passages[count].flows == passage.flows || tally.support < 2)) continue;
            const bool fits = stands(part.kind, tally) || (passage.flows > 1 && total_is_short(tally));
            if (!fits) continue;
            const std::ptrdiff_t score = std::max<std::ptrdiff_t>(1, tally.support - 2 * tally.against);
            if (best && score < best->score) continue;
            best = {score, tally.against, {}, !is_all};
            best_count = count;
        }
        for (const Passage& passage : std::span(passages).first(best_count)) {
            if (explains(passage)) best->explains.push_back(passage.grade);
        }
        if (best) std::ranges::sort(best->explains);
        return best;
    }

    /// Scores mostly fall as others are chosen, so only the leader's is worked out anew. On a tie the
    /// smaller part wins, and the rest become its alternatives.
    bool choose_greedily() {
        using Entry = std::pair<std::ptrdiff_t, NetworkPart>;  // the score, negated
        std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
        for (const auto& [part, passages] : passages_) {
            if (const auto found = chosen_.contains(part) ? std::nullopt : weigh(part))
                queue.emplace(-found->score, part);
        }
        const std::size_t before = chosen_.size();
        while (!queue.empty()) {
            const Entry leader = queue.top();
            queue.pop();
            std::optional<Case> now = weigh(leader.second);
            if (!now) continue;
            if (now->score < -leader.first) {
                queue.emplace(-now->score, leader.second);
                continue;
            }
            count(*now, 1);
            chosen_[leader.second] = std::move(*now);
        }
        return chosen_.size() > before;
    }

    /// Each part must stand on what the others leave unexplained. The weakest answers first.
    void reconsider() {
        std::vector<std::pair<std::ptrdiff_t, NetworkPart>> order;
        for (const auto& [part, chosen] : chosen_) order.emplace_back(chosen.score, part);
        std::ranges::sort(order);
        for (const auto& [score, part] : order) {
            count(chosen_[part], -1);
            chosen_.erase(part);
            if (std::optional<Case> now = weigh(part)) count(chosen_[part] = std::move(*now), 1);
        }
    }

    [[nodiscard]] Explanation explanation_of(NetworkPart part, const Case& chosen) {
        const std::vector<Passage>& passages = passages_.at(part);
        Explanation fault{
            {part}, chosen.explains, passages.size(), chosen.needs_load, passages.back().flows == 1};
        std::erase_if(fault.own, [&](std::size_t i) { return explainers_[i] > 1; });
        if (fault.own.empty()) return fault;
        count(chosen, -1);
        for_each_part(fault.own[0], [&](NetworkPart other, auto) {
            const auto rival = chosen_.contains(other) ? std::nullopt : weigh(other);
            if (rival && rival->against <= chosen.against &&
                std::ranges::includes(rival->explains, fault.own))
                fault.parts.push_back(other);
        });
        count(chosen, 1);
        std::ranges::sort(fault.parts);
        return fault;
    }

    const Scan& scan_;
    const ScanTraffic& traffic_;
    const std::vector<ProbeScore>& grades_;
    std::vector<int> explainers_;                           // by grade: how many chosen parts explain it
    std::map<NetworkPart, std::vector<Passage>> passages_;  // of the parts on slow paths; most flows first
    std::map<NetworkPart, Case> chosen_;
};

}  // namespace

PathCover cover_slow_paths(const Scan& scan, const ScanTraffic& traffic, const ScoreTable& score_table) {
    return Covering(scan, traffic, score_table).run();
}

}  // namespace fleetvet::validator
