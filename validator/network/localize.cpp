#include "validator/network/localize.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "core/base/parallel.hpp"
#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

using Kind = NetworkPart::Kind;
using Parts = std::vector<NetworkPart>;
using Reason = UnresolvedHost::Reason;

constexpr std::size_t min_to_split = 4;

/// What one sheet shows of a host, from least to most.
enum class Showing { absent, uncompared, slow, behind_own_switch, passed };

class FaultLocalizer {
public:
    FaultLocalizer(const Scan& scan, const JudgementSettings& settings)
        : scan_(scan),
          traffic_(scan),
          score_tables_(score_scan(scan, traffic_, settings)),
          reasons_(scan.hosts.size()),
          involved_(scan.hosts.size()) {}

    [[nodiscard]] Blame run() {
        blame_.doubts.good.resize(scan_.hosts.size());
        if (!blame_the_test()) {
            std::vector<PathCover> covers(score_tables_.size());
            parallel_for(covers.size(), [&](std::size_t i) {
                covers[i] = cover_slow_paths(scan_, traffic_, score_tables_[i]);
            });
            for (std::size_t i = 0; i < covers.size(); ++i) review(score_tables_[i], covers[i]);
            find_absent();
            gather_faults();
            gather_strays();
            list_doubts();
        }
        for (const std::optional<UnresolvedHost>& reason : reasons_) {
            if (reason) blame_.unsettled.push_back(*reason);
        }
        return std::move(blame_);
    }

private:
    [[nodiscard]] const Probe& probe_of(const ProbeScore& grade) const { return scan_.probes[grade.probe]; }

    void unsettle(HostId host, Reason reason, const std::string& rail = {}) {
        if (!reasons_[host]) reasons_[host] = {host, reason, rail};
    }

    /// A firewall or a wrong setting looks like a fault of every part.
    bool blame_the_test() {
        std::set<HostId> failing;
        std::vector<bool> ran(scan_.hosts.size());
        std::string words;
        for (const ScoreTable& score_table : score_tables_) {
            for (const ProbeScore& grade : score_table.grades) {
                if (grade.failed && words.empty()) words = probe_of(grade).detail;
                for (const HostId member : probe_of(grade).members) {
                    if (grade.failed) failing.insert(member);
                    ran[member] = ran[member] || !grade.failed;
                }
            }
        }
        // One dead host fails its whole group, which says nothing of the others until it has been split.
        std::vector<bool> in_small_probe(scan_.hosts.size());
        for (const Probe& probe : scan_.probes) {
            for (const HostId member : probe.members)
                in_small_probe[member] = in_small_probe[member] || probe.members.size() < min_to_split;
        }
        std::erase_if(failing, [&](HostId host) { return ran[host] || !in_small_probe[host]; });
        if (std::ssize(failing) <= std::count(ran.begin(), ran.end(), true)) return false;
        blame_.mass_failure = words.empty() ? "no reason was given" : words;
        for (HostId host = 0; host < reasons_.size(); ++host)
            unsettle(host, ran[host] || failing.contains(host) ? Reason::all_fail : Reason::not_run);
        return true;
    }

    [[nodiscard]] std::vector<Showing> showings_on(const ScoreTable& score_table,
                                                   const PathCover& cover) const {
        std::vector<Showing> showings(scan_.hosts.size());
        const auto raise = [&](HostId host, Showing to) { showings[host] = std::max(showings[host], to); };
        for (const ProbeScore& grade : score_table.grades) {
            for (const HostId member : probe_of(grade).members)
                raise(member, grade.passes()    ? Showing::passed
                              : grade.is_slow() ? Showing::slow
                                                : Showing::uncompared);
        }
        for (const Explanation& fault : cover.faults) {
            for (const std::size_t i : fault.own) {
                if (score_table.grades[i].failed || fault.parts[0].kind == Kind::link) continue;
                for (const HostId member : probe_of(score_table.grades[i]).members) {
                    const auto is_above = [&](NetworkPart part) {
                        return traffic_.tree.is_under(member, part.id);
                    };
                    if (std::ranges::any_of(fault.parts, is_above)) raise(member, Showing::behind_own_switch);
                }
            }
        }
        return showings;
    }

    void review(const ScoreTable& score_table, PathCover& cover) {
        drop_passing_dips(score_table, cover);
        const std::vector<Showing> showings = showings_on(score_table, cover);
        for (const Explanation& fault : cover.faults) {
            const bool is_doubtful = is_doubtful_link(score_table, cover, fault);
            add_fault(score_table, fault, !is_doubtful && is_confirmed(score_table, cover, fault, showings),
                      is_doubtful);
        }
        blame_intermittent_links(score_table, cover);
        for (const std::size_t i : cover.unexplained) {
            const ProbeScore& grade = score_table.grades[i];
            Stray& stray = strays_.try_emplace(sorted(probe_of(grade).members), Stray{grade}).first->second;
            stray.probes.insert(grade.probe);
            if (grade.loss > stray.worst.loss) stray.worst = grade;
        }

        std::vector<bool>& on_rail = rails_.try_emplace(score_table.device, scan_.hosts.size()).first->second;
        for (HostId host = 0; host < showings.size(); ++host) {
            if (showings[host] == Showing::absent) continue;
            on_rail[host] = true;
            if (showings[host] == Showing::uncompared) unsettle(host, Reason::uncompared, score_table.device);
            if (showings[host] == Showing::slow) unsettle(host, Reason::masked, score_table.device);
            if (showings[host] == Showing::behind_own_switch) behind_switch_.insert(host);
        }
        for (const ProbeScore& grade : score_table.grades) {
            if (!grade.passes() && probe_of(grade).members.size() >= min_to_split)
                to_split_.insert(probe_of(grade).members);
        }
        to_imitate_.insert(score_table.to_imitate.begin(), score_table.to_imitate.end());
        for (const ProbeScore& grade : score_table.slow_distances) {
            const auto hops = [&](const ProbeScore& one) { return traffic_.paths[one.probe].max_hops; };
            if (std::ranges::count(blame_.slow_distances, hops(grade), hops) == 0)
                blame_.slow_distances.push_back(grade);
        }
    }

    /// A path that no part explains, and that passed when it was tried again, met passing traffic.
    void drop_passing_dips(const ScoreTable& score_table, PathCover& cover) const {
        std::map<Members, std::size_t> last_pass;
        for (const std::size_t i : cover.unexplained)
            last_pass[sorted(probe_of(score_table.grades[i]).members)];
        for (std::size_t i = 0; i < score_table.grades.size() && !last_pass.empty(); ++i) {
            if (!score_table.grades[i].passes()) continue;
            const auto found = last_pass.find(sorted(probe_of(score_table.grades[i]).members));
            if (found != last_pass.end()) found->second = i;
        }
        std::erase_if(cover.unexplained, [&](std::size_t i) {
            return last_pass[sorted(probe_of(score_table.grades[i]).members)] > i;
        });
    }

    /// A switch that is slow by about the tolerance shows on only some of its hosts. So a link is to blame
    /// only if the rest of its rack does clearly better, and if it is itself clearly beyond the tolerance.
    [[nodiscard]] bool is_doubtful_link(const ScoreTable& score_table, const PathCover& cover,
                                        const Explanation& fault) const {
        if (fault.parts.size() > 1 || fault.parts[0].kind != Kind::link) return false;
        std::vector<double> losses;
        for (const std::size_t i : fault.own) losses.push_back(score_table.grades[i].loss);
        const double own_loss = median_of(losses);
        if (own_loss < 1.2 * score_table.grades[fault.own[0]].tolerance) return true;

        const SwitchTree& tree = traffic_.tree;
        const SwitchId rack = tree.rack_of(fault.parts[0].id);
        if (rack == SwitchTree::root) return false;
        std::set<HostId> blamed;
        for (const Explanation& other : cover.faults) {
            if (other.parts[0].kind == Kind::link) blamed.insert(other.parts[0].id);
        }
        const auto is_blamed = [&](HostId host) { return blamed.contains(host); };
        const auto is_in_rack = [&](HostId host) { return tree.rack_of(host) == rack; };
        losses.clear();
        for (const ProbeScore& grade : score_table.grades) {
            const Members& members = probe_of(grade).members;
            const bool tells = traffic_.paths[grade.probe].top == rack
                                   ? grade.compared
                                   : grade.passes() && grade.headroom < own_loss / 2;
            if (tells && std::ranges::any_of(members, is_in_rack) && std::ranges::none_of(members, is_blamed))
                losses.push_back(grade.loss);
        }
        return losses.empty() ? std::ranges::count_if(blamed, is_in_rack) > 1
                              : median_of(losses) > own_loss / 2;
    }

    [[nodiscard]] bool is_confirmed(const ScoreTable& score_table, const PathCover& cover,
                                    const Explanation& fault, const std::vector<Showing>& showings) const {
        if (fault.parts.size() > 1 || fault.parts[0].kind != Kind::link) {
            const std::uint32_t round = probe_of(score_table.grades[fault.own[0]]).round;
            return round == 0 ? fault.own.size() > 1
                              : probe_of(score_table.grades[fault.own.back()]).round != round;
        }
        const HostId host = fault.parts[0].id;
        const auto hides_it = [&](const Explanation& other) {
            const NetworkPart part = other.parts.back();
            return part.kind == Kind::network_switch && traffic_.tree.rack_of(host) == part.id;
        };
        if (std::ranges::any_of(cover.faults, hides_it)) return false;
        std::set<Members> partners;
        for (const std::size_t i : fault.own) {
            const Members& members = probe_of(score_table.grades[i]).members;
            const auto is_sound = [&](HostId one) { return one == host || showings[one] == Showing::passed; };
            if (std::ranges::all_of(members, is_sound)) partners.insert(sorted(members));
        }
        return partners.size() > 1;
    }

    /// Stray paths that fan out from one host are its own, though it passes at times or in one direction.
    void blame_intermittent_links(const ScoreTable& score_table, PathCover& cover) {
        constexpr std::size_t min_partners = 3;
        std::map<HostId, std::set<HostId>> partners;
        std::map<HostId, std::vector<std::size_t>> strays;
        for (const std::size_t i : cover.unexplained) {
            const Members& members = probe_of(score_table.grades[i]).members;
            for (std::size_t side = 0; side < 2 && members.size() == 2; ++side) {
                partners[members[side]].insert(members[1 - side]);
                strays[members[side]].push_back(i);
            }
        }
        std::vector<std::size_t> probes(scan_.hosts.size());
        for (const ProbeScore& grade : score_table.grades) {
            for (const HostId member : probe_of(grade).members) ++probes[member];
        }
        std::set<std::size_t> taken;
        for (const auto& [host, others] : partners) {
            const auto is_quiet = [&](HostId other) { return partners.at(other).size() < min_partners; };
            const std::vector<std::size_t>& own = strays[host];
            if (others.size() < min_partners || 4 * own.size() < probes[host] ||
                !std::ranges::all_of(others, is_quiet))
                continue;
            add_fault(score_table, {{{Kind::link, host}}, own, probes[host]}, false, true);
            taken.insert(own.begin(), own.end());
        }
        std::erase_if(cover.unexplained, [&](std::size_t i) { return taken.contains(i); });
    }

    void add_fault(const ScoreTable& score_table, const Explanation& fault, bool confirmed, bool doubtful) {
        std::vector<std::size_t> own = fault.own;
        std::ranges::stable_sort(own, {}, [&](std::size_t i) { return score_table.grades[i].loss; });
        sightings_[fault.parts].push_back({fault.parts,
                                           {score_table.grades[own[(own.size() - 1) / 2]]},
                                           {score_table.device},
                                           own.size(),
                                           fault.crossing,
                                           fault.needs_load,
                                           doubtful,
                                           confirmed});
        const bool wants_a_try = fault.parts.size() > 1 || !confirmed || !fault.tried_alone;
        for (const NetworkPart part : fault.parts) {
            if (part.kind != Kind::link && wants_a_try) to_cross_.insert(part.id);
        }
    }

    void find_absent() {
        std::vector<bool> present(scan_.hosts.size());
        std::map<std::string_view, std::size_t> cohort_sizes;
        for (HostId host = 0; host < present.size(); ++host) {
            present[host] =
                std::ranges::any_of(rails_, [&](const auto& rail) -> bool { return rail.second[host]; });
            if (present[host]) ++cohort_sizes[scan_.hosts[host].cohort];
            if (!present[host] || scan_.hosts[host].trouble != Outcome::ok)
                reasons_[host] = {host, Reason::not_run};
        }
        for (const auto& [rail, on_it] : rails_) {
            std::map<std::string_view, std::size_t> counts;
            for (HostId host = 0; host < on_it.size(); ++host)
                counts[scan_.hosts[host].cohort] += on_it[host] ? 1U : 0U;
            for (HostId host = 0; host < on_it.size(); ++host) {
                const std::string& cohort = scan_.hosts[host].cohort;
                if (!on_it[host] && 2 * counts[cohort] > cohort_sizes[cohort])
                    unsettle(host, Reason::no_rail, rail);
            }
        }
    }

    /// What one sheet pins down, another need not leave open; and a switch's uplinks are slow with it.
    [[nodiscard]] bool is_superseded(const Parts& parts) const {
        return std::ranges::any_of(parts, [&](NetworkPart part) {
            const auto alone = sightings_.find({part});
            return (parts.size() > 1 && alone != sightings_.end() && alone->second[0].confirmed) ||
                   (part.kind == Kind::uplink && sightings_.contains({{Kind::network_switch, part.id}}));
        });
    }

    void gather_faults() {
        for (auto& [parts, sightings] : sightings_) {
            std::ranges::stable_sort(sightings, std::greater{}, [](const NetworkFault& one) {
                return std::tuple(one.confirmed, !one.doubtful, one.evidence[0].loss);
            });
        }
        for (const auto& [parts, sightings] : sightings_) {
            if (is_superseded(parts)) continue;
            NetworkFault& fault = blame_.faults.emplace_back(sightings[0]);
            for (const NetworkFault& other : sightings) {
                if (other.confirmed != fault.confirmed || std::ranges::count(fault.rails, other.rails[0]) > 0)
                    continue;
                fault.rails.push_back(other.rails[0]);
                fault.evidence.push_back(other.evidence[0]);
            }
            for (const NetworkPart part : parts) {
                if (part.kind != Kind::link) continue;
                involved_[part.id] = true;
                reasons_[part.id].reset();
                const bool settled = fault.confirmed && parts.size() == 1;
                (settled ? blame_.doubts.accused : blame_.doubts.open).push_back(part.id);
            }
        }
    }

    /// Among thousands of paths a few are slow by chance, so one sighting counts only if it is plain.
    void gather_strays() {
        std::map<SwitchId, UnexplainedPaths> by_top;
        for (const auto& [members, stray] : strays_) {
            const bool repeated = stray.probes.size() > 1;
            if (!repeated) blame_.doubts.to_repeat.push_back(members);
            if (!repeated && stray.worst.loss < 2 * stray.worst.tolerance) continue;
            UnexplainedPaths& paths = by_top[traffic_.paths[stray.worst.probe].top];
            paths.evidence.push_back(stray.worst);
            paths.confirmed = paths.confirmed || repeated;
        }
        for (auto& [top, paths] : by_top) {
            paths.top = top;
            std::ranges::stable_sort(paths.evidence, std::greater{}, &ProbeScore::loss);
            blame_.strays.push_back(std::move(paths));
        }
    }

    void list_doubts() {
        RetestRequests& doubts = blame_.doubts;
        for (HostId host = 0; host < reasons_.size(); ++host) {
            doubts.good[host] = !reasons_[host] && !involved_[host] && !behind_switch_.contains(host);
            if (reasons_[host]) doubts.open.push_back(host);
        }
        // A few bad hosts can slow every group of a rack, as its switch would.
        if (scan_.mode == ScanMode::groups)
            doubts.accused.insert(doubts.accused.end(), behind_switch_.begin(), behind_switch_.end());
        doubts.to_split.assign(to_split_.begin(), to_split_.end());
        doubts.to_imitate.assign(to_imitate_.begin(), to_imitate_.end());
        doubts.to_cross.assign(to_cross_.begin(), to_cross_.end());
    }

    struct Stray {
        ProbeScore worst;
        std::set<std::uint32_t> probes;
    };

    const Scan& scan_;
    ScanTraffic traffic_;
    std::vector<ScoreTable> score_tables_;
    Blame blame_;
    std::vector<std::optional<UnresolvedHost>> reasons_;    // by host
    std::vector<bool> involved_;                            // by host: its link is among some fault's parts
    std::map<std::string, std::vector<bool>> rails_;        // by host: it has a grade there
    std::map<Parts, std::vector<NetworkFault>> sightings_;  // one from each sheet that shows the fault
    std::map<Members, Stray> strays_;
    std::set<HostId> behind_switch_;
    std::set<Members> to_split_;
    std::set<Members> to_imitate_;
    std::set<SwitchId> to_cross_;
};

}  // namespace

std::size_t NetworkFault::link_count() const {
    return static_cast<std::size_t>(std::ranges::count(parts, Kind::link, &NetworkPart::kind));
}

Blame assign_blame(const Scan& scan, const JudgementSettings& settings) {
    return FaultLocalizer(scan, settings).run();
}

}  // namespace fleetvet::validator
