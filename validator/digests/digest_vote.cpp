#include "validator/digests/digest_vote.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "validator/digests/digest_tally.hpp"
#include "validator/digests/stray_rate.hpp"
#include "validator/digests/undecided_votes.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
// Named, since `State` has members of its types.
namespace digests {

/// A device is confirmed only if chance would give a cohort no more than this many such devices.
constexpr double max_false_confirmations = 0.01;

/// One run on one node. Results with no time are told apart by the order of storing.
using RunId = std::pair<Time, std::int64_t>;

RunId run_of(const Snapshot& snapshot) {
    return {snapshot.time, snapshot.time == unknown_time ? snapshot.sequence : 0};
}

/// A piece of work, and the night or the half day in which it was done. A site may change its inputs and not
/// say so.
using Ballot = std::pair<std::uint64_t, Time>;

/// An earlier result that few nodes share.
struct RareResult {
    std::uint32_t node = 0;
    std::shared_ptr<const Series> series;
    RunId run;
    std::string part;
};

struct EarlierTally {
    DigestTally tally;
    std::map<std::string, std::vector<RareResult>> rare;  // by digest
};

/// Why no part is to blame for a result that is outvoted.
enum class Excuse { none, is_shared, is_of_another_round };

/// One device in one benchmark.
struct Voter {
    DigestResult latest;                 // one that is outvoted, if any is
    const DigestTally* tally = nullptr;  // that it is in; null if the device gives no digest any more
    bool is_outvoted = false;
    bool has_agreed = false;  // with a clear majority, in a latest result
    Excuse excuse = Excuse::none;
    std::set<RunId> wrong_runs;
    std::map<std::string, std::set<RunId>> wrong_runs_by_metric;

    void add_wrong(RunId run, const Series& series) {
        wrong_runs.insert(run);
        wrong_runs_by_metric[series.metric].insert(run);
    }
};

using Voters = std::map<std::pair<std::string, std::string>, Voter>;  // by benchmark and device

using TestId = std::pair<std::string, std::string>;  // a cohort and a benchmark

/// Calls `visit` with each run of `results` that has one `key`, after sorting them by it.
template <typename Key, typename Visit>
void for_each_group(std::vector<DigestResult>& results, Key key, Visit visit) {
    std::ranges::stable_sort(results, {}, key);
    for (auto first = results.begin(); first != results.end();) {
        const auto wanted = key(*first);
        const auto end =
            std::find_if(first, results.end(), [&](const DigestResult& one) { return key(one) != wanted; });
        visit(wanted, std::span<const DigestResult>(first, end));
        first = end;
    }
}

std::uint64_t work_of(const DigestResult& result) {
    return result.work;
}

std::vector<DigestResult> latest_digests(const FleetIndex& fleet, const FleetIndex::Node& node) {
    std::map<std::pair<const Snapshot*, std::uint32_t>, DigestResult> all;
    for (const Snapshot& snapshot : node.snapshots) {
        for (const DigestResult& one : digests_in(snapshot)) all[{&snapshot, one.index}] = one;
    }
    std::vector<DigestResult> latest;
    if (all.empty()) return latest;
    fleet.for_each_current(node, [&](const Snapshot& snapshot, std::uint32_t index, const FleetIndex::Key&) {
        if (const auto found = all.find({&snapshot, index}); found != all.end())
            latest.push_back(found->second);
    });
    return latest;
}

struct Count {
    const FleetIndex& fleet;
    std::vector<std::vector<DigestResult>> latest;  // by node, in order of work
    std::map<std::uint64_t, DigestTally> tallies;   // of those, by work
    std::mutex mutex;
    std::map<Ballot, EarlierTally> earlier;
    std::map<TestId, StrayRate> rates;  // with only their `runs`
    std::set<std::uint64_t> changing;   // see `find_changing_work`

    [[nodiscard]] Time round_of(Time time) const {
        using HalfDays = std::chrono::duration<std::int64_t, std::ratio<43200>>;
        const SuitesInForce::NightSpan* night = fleet.rules().suites.night_at(time);
        return night != nullptr ? night->started : Time(std::chrono::floor<HalfDays>(time));
    }

    /// Work on which the fleet has agreed in one way in one round, and in another way in another. Its inputs
    /// change, and `digest_of` does not say so.
    void find_changing_work() {
        std::map<std::uint64_t, const std::string*> first;
        for (const auto& [ballot, one] : earlier) {
            const std::string* majority = one.tally.majority();
            if (majority == nullptr || !one.tally.is_variant(*majority)) continue;
            if (*first.try_emplace(ballot.first, majority).first->second != *majority)
                changing.insert(ballot.first);
        }
    }

    /// For changing work, the tally of the result's own round, if that has a majority. Otherwise null.
    [[nodiscard]] const DigestTally* own_round(const DigestResult& result) const {
        if (!changing.contains(result.work)) return nullptr;
        const auto found = earlier.find({result.work, round_of(result.snapshot->time)});
        return found != earlier.end() && found->second.tally.majority() != nullptr ? &found->second.tally
                                                                                   : nullptr;
    }

    [[nodiscard]] const DigestTally& tally_of(const DigestResult& result) const {
        const DigestTally* own = own_round(result);
        return own != nullptr ? *own : tallies.at(result.work);
    }

    [[nodiscard]] bool is_vouched_for(std::uint32_t node, Time time) const {
        return fleet.rules().roster.has_cleared(fleet.nodes()[node].name, time);
    }

    void add_earlier(std::uint32_t node, EarlierTally& ballot, std::span<const DigestResult> results) const {
        ballot.tally.add(results);
        for (const DigestResult& one : results) {
            if (ballot.tally.is_variant(one.digest())) {
                ballot.rare.erase(one.digest());
            } else if (!is_shared_in_node(results, one.digest()) &&
                       !is_vouched_for(node, one.snapshot->time)) {
                ballot.rare[one.digest()].push_back({node, (*one.snapshot->layout)[one.index],
                                                     run_of(*one.snapshot),
                                                     std::string(one.snapshot->part(one.series().device))});
            }
        }
    }

    [[nodiscard]] Excuse excuse_for(std::uint32_t node, const DigestResult& outvoted) const {
        if (changing.contains(outvoted.work) && own_round(outvoted) == nullptr)
            return Excuse::is_of_another_round;
        const auto siblings = std::ranges::equal_range(latest[node], outvoted.work, {}, work_of);
        return tally_of(outvoted).is_variant(outvoted.digest()) ||
                       tally_of(outvoted).is_on_every_node(outvoted.digest()) ||
                       is_shared_in_node(siblings, outvoted.digest())
                   ? Excuse::is_shared
                   : Excuse::none;
    }

    [[nodiscard]] Voters voters_of(std::uint32_t node) const {
        Voters voters;
        for (const DigestResult& one : latest[node]) {
            const DigestTally& tally = tally_of(one);
            Voter& voter =
                voters.try_emplace({one.series().benchmark, one.series().device}, Voter{one, &tally})
                    .first->second;
            const std::string* majority = tally.majority();
            if (majority == nullptr) continue;
            if (*majority == one.digest()) {
                voter.has_agreed = true;
                continue;
            }
            const Excuse excuse = excuse_for(node, one);
            if (!voter.is_outvoted || (voter.excuse != Excuse::none && excuse == Excuse::none)) {
                voter.latest = one;
                voter.tally = &tally;
                voter.excuse = excuse;
            }
            voter.is_outvoted = true;
            if (excuse == Excuse::none) voter.add_wrong(run_of(*one.snapshot), one.series());
        }
        return voters;
    }

    /// A latest result of each of the node's devices that is the part of `result`, in the same benchmark.
    [[nodiscard]] std::map<std::string, DigestResult> slots_with(std::uint32_t node,
                                                                 const RareResult& result) const {
        std::map<std::string, DigestResult> slots;
        const auto has_part = [&](const Snapshot& snapshot) {
            return std::ranges::any_of(snapshot.parts,
                                       [&](const auto& one) { return one.second == result.part; });
        };
        if (!result.part.empty() && std::ranges::none_of(fleet.nodes()[node].snapshots, has_part))
            return slots;
        fleet.for_each_current(fleet.nodes()[node],
                               [&](const Snapshot& snapshot, std::uint32_t index, const FleetIndex::Key&) {
                                   const Series& series = snapshot.series(index);
                                   if (series.benchmark == result.series->benchmark && series.peer.empty() &&
                                       series.group.empty() && snapshot.part(series.device) == result.part)
                                       slots.try_emplace(series.device, DigestResult{&snapshot, index});
                               });
        return slots;
    }

    /// The voter that has the part of `result` now, which is added if it gives no digest any more. Null if
    /// the part has gone, has moved under an id that several have, or has been vouched for where it is.
    [[nodiscard]] Voter* heir_of(const RareResult& result, std::vector<Voters>& voters) const {
        const auto voter_at = [&](std::uint32_t node, const DigestResult& now) {
            return &voters[node]
                        .try_emplace({now.series().benchmark, now.series().device}, Voter{now})
                        .first->second;
        };
        const std::string& device = result.series->device;
        const auto same = voters[result.node].find({result.series->benchmark, device});
        if (same != voters[result.node].end() && same->second.latest.snapshot->part(device) == result.part)
            return &same->second;
        if (const auto own = slots_with(result.node, result); own.contains(device))
            return voter_at(result.node, own.at(device));
        if (result.part.empty()) return nullptr;
        std::vector<std::pair<std::uint32_t, DigestResult>> places;
        for (std::uint32_t node = 0; node < voters.size() && places.size() < 2; ++node) {
            for (const auto& [slot, now] : slots_with(node, result)) places.emplace_back(node, now);
        }
        if (places.size() != 1 || is_vouched_for(places[0].first, result.run.first)) return nullptr;
        return voter_at(places[0].first, places[0].second);
    }

    void add_earlier_wrong_runs(std::vector<Voters>& voters) const {
        for (const auto& [ballot, one] : earlier) {
            const auto now = tallies.find(ballot.first);
            const bool meets_today = now != tallies.end() && !changing.contains(ballot.first);
            // A device that was measured with too few others meets today's majority, if it is outvoted today.
            const std::string* majority = one.tally.majority();
            const std::string* right = majority == nullptr && meets_today ? now->second.majority() : majority;
            if (right == nullptr) continue;
            for (const auto& [digest, results] : one.rare) {
                if (digest == *right || one.tally.is_on_every_node(digest) ||
                    (now != tallies.end() && now->second.is_variant(digest)))
                    continue;
                for (const RareResult& result : results) {
                    Voter* const voter = heir_of(result, voters);
                    if (voter != nullptr && (majority != nullptr || voter->is_outvoted))
                        voter->add_wrong(result.run, *result.series);
                }
            }
        }
    }

    [[nodiscard]] static std::string how_it_differs(const Voter& voter) {
        if (!voter.is_outvoted) {
            return fmt::format("gave other bits than devices that did the same work{}",
                               voter.has_agreed ? ", and then the right ones" : "");
        }
        const DigestTally& tally = *voter.tally;
        const std::string* majority = tally.majority();
        std::string text = fmt::format("gave other bits than {} of the {} devices that did the same work",
                                       tally.devices_with(*majority), tally.devices());
        if (voter.excuse == Excuse::is_of_another_round)
            text += ", but at another time, and the work's inputs change; say how in `digest_of`";
        if (voter.excuse != Excuse::is_shared) return text;
        if (tally.devices_with(voter.latest.digest()) == 1)
            return text + ", but no two devices of its node agree, so its software may not be deterministic";
        const std::size_t nodes = tally.nodes_with(voter.latest.digest());
        return fmt::format("{}, but the same as {}, so its software or its inputs may differ", text,
                           nodes <= 1 ? "its siblings" : counted(nodes - 1, "other node"));
    }

    /// Another tool may give each metric of one run a time of its own.
    [[nodiscard]] std::size_t times_wrong(const Voter& voter) const {
        if (voter.wrong_runs.size() < 2) return voter.wrong_runs.size();
        const Time first = voter.wrong_runs.begin()->first;
        const bool may_be_one_run = voter.wrong_runs.rbegin()->first - first < std::chrono::hours{1} &&
                                    fleet.rules().suites.night_at(first) == nullptr &&
                                    std::ranges::all_of(voter.wrong_runs_by_metric, [](const auto& one) {
                                        return one.second.size() == 1;
                                    });
        return may_be_one_run ? 1 : voter.wrong_runs.size();
    }

    [[nodiscard]] std::optional<Finding> finding_of(std::uint32_t node, const Voter& voter,
                                                    const StrayRate& rate) const {
        const Snapshot& snapshot = *voter.latest.snapshot;
        const std::size_t times = times_wrong(voter);
        const bool is_confirmed =
            times >= 2 && rate.expected_with(times, rate.source_of(node, voter.latest.series().device)) <=
                              max_false_confirmations;
        const bool is_recent = times > 0 && voter.wrong_runs.rbegin()->first >=
                                                fleet.rules().suites.start_of_round(snapshot.time);
        if (!voter.is_outvoted && !is_confirmed && !is_recent) return std::nullopt;
        Finding finding = finding_about(
            snapshot, voter.latest.index, Symptom::digest,
            voter.tally != nullptr && voter.tally->nodes() == 1 ? Against::siblings : Against::fleet);
        // Which of its metrics was wrong earlier is not kept.
        if (!voter.is_outvoted) finding.metric.clear();
        if (times > 0) finding.since = voter.wrong_runs.begin()->first;
        finding.message = subject_of(finding) + ' ' + how_it_differs(voter);
        if (times >= 2) finding.message += fmt::format("; it has been wrong in {}", counted(times, "run"));
        if (times >= 2 && !is_confirmed)
            finding.message += ", which may be chance, since other devices stray too";
        if (!is_confirmed) return finding;
        finding.severity = Verdict::defective;
        finding.outcome = Outcome::failed;
        finding.fault = FaultKind::corruption;
        finding.confirmed = true;
        finding.marks_part = true;
        return finding;
    }
};

}  // namespace digests

struct DigestVote::State : digests::Count {};

DigestVote::DigestVote(const FleetIndex& fleet) : state_(new State{{fleet}}) {
    state_->latest.resize(fleet.nodes().size());
    parallel_for(fleet.nodes().size(), [&](std::size_t node) {
        state_->latest[node] = digests::latest_digests(fleet, fleet.nodes()[node]);
    });
    for (std::vector<DigestResult>& own : state_->latest) {
        digests::for_each_group(own, digests::work_of,
                                [&](std::uint64_t work, std::span<const DigestResult> results) {
                                    state_->tallies[work].add(results);
                                });
    }
}

DigestVote::~DigestVote() = default;

void DigestVote::add_past(std::uint32_t node, std::span<const Snapshot> past) {
    State& state = *state_;
    // A node that has measured nothing twice has no past, and its votes still count beside the others'.
    if (past.empty()) past = state.fleet.nodes()[node].snapshots;
    std::map<Time, std::vector<DigestResult>> by_round;
    std::map<digests::TestId, std::size_t> runs;
    for (const Snapshot& snapshot : past) {
        if (snapshot.time < state.fleet.rules().since && snapshot.time != unknown_time) continue;
        const std::vector<DigestResult> results = digests_in(snapshot);
        if (results.empty()) continue;
        std::vector<DigestResult>& of_round = by_round[state.round_of(snapshot.time)];
        of_round.insert(of_round.end(), results.begin(), results.end());
        std::set<std::pair<std::string_view, std::string_view>> voters;
        for (const DigestResult& one : results) voters.emplace(one.series().benchmark, one.series().device);
        for (const auto& [benchmark, device] : voters) ++runs[{snapshot.cohort, std::string(benchmark)}];
    }
    if (by_round.empty()) return;
    const std::lock_guard lock(state.mutex);
    for (const auto& [test, count] : runs) state.rates[test].runs += count;
    for (auto& round : by_round) {
        digests::for_each_group(round.second, digests::work_of,
                                [&](std::uint64_t work, std::span<const DigestResult> results) {
                                    state.add_earlier(node, state.earlier[{work, round.first}], results);
                                });
    }
}

DigestFindings DigestVote::conclude() {
    state_->find_changing_work();
    const State& state = *state_;
    std::vector<digests::Voters> voters(state.latest.size());
    parallel_for(voters.size(),
                 [&](std::size_t node) { voters[node] = state.voters_of(static_cast<std::uint32_t>(node)); });
    state.add_earlier_wrong_runs(voters);

    std::map<digests::TestId, digests::StrayRate> rates = state.rates;
    const auto rate_of = [&](const digests::Voter& voter) -> digests::StrayRate& {
        return rates[{voter.latest.snapshot->cohort, voter.latest.series().benchmark}];
    };
    for (std::uint32_t node = 0; node < voters.size(); ++node) {
        for (const auto& [name, voter] : voters[node]) {
            digests::StrayRate& rate = rate_of(voter);
            ++rate.devices;
            rate.nodes.insert(node);
        }
    }
    for (std::uint32_t node = 0; node < voters.size(); ++node) {
        for (const auto& [name, voter] : voters[node]) {
            if (voter.is_outvoted || voter.wrong_runs.empty()) continue;
            digests::StrayRate& rate = rate_of(voter);
            rate.strays[rate.source_of(node, voter.latest.series().device)] += voter.wrong_runs.size();
        }
    }
    DigestFindings findings{
        std::vector<std::vector<Finding>>(voters.size()),
        undecided_votes(state.fleet, state.latest,
                        [&](const DigestResult& one) -> const DigestTally& { return state.tally_of(one); })};
    for (std::uint32_t node = 0; node < voters.size(); ++node) {
        for (const auto& [name, voter] : voters[node]) {
            if (!voter.is_outvoted && voter.wrong_runs.empty()) continue;
            if (auto finding = state.finding_of(node, voter, rate_of(voter)))
                findings.by_node[node].push_back(std::move(*finding));
        }
    }
    return findings;
}

}  // namespace fleetvet::validator
