// The part of `FleetIndex` that keeps an older run from vouching for what the latest left out.

#include <algorithm>

#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {
namespace {

enum class Validity { vouches, left_out, no_longer_expected };

/// Of the results of `benchmark` in `older` that none of `newer`, which are newest first, has again.
/// `is_repeated` says that one of them has some other result of `older` again.
Validity fate_of(const Snapshot& older, std::span<const Snapshot* const> newer, bool is_repeated,
                 const std::string& benchmark, const EvidenceRules& rules) {
    const SuiteVersion::Benchmark* then = rules.suites.run_at(older.time, benchmark);
    const NodeSuites* suites = rules.suites.of(older.node);
    Validity fate = Validity::vouches;
    for (const Snapshot* later : newer) {
        if (same_attempt(*later, older)) continue;
        const SuiteVersion::Benchmark* now = rules.suites.run_at(later->time, benchmark);
        // Other tools' files may each hold another part of one benchmark. A night runs all of it.
        if (then == nullptr || now == nullptr) {
            if (!is_repeated) continue;
        } else if (then->definition != now->definition && !then->definition.empty()) {
            if (suites == nullptr || !suites->has(benchmark, then->definition))
                fate = Validity::no_longer_expected;
            continue;
        } else if (!is_repeated && (later->run == older.run || later->run.empty())) {
            continue;
        }
        const bool is_meant =
            later->cohort != older.cohort || rules.roster.has_cleared(older.node, older.time);
        return is_meant || fate == Validity::no_longer_expected ? Validity::no_longer_expected
                                                                : Validity::left_out;
    }
    return fate;
}

}  // namespace

void FleetIndex::find_left_out(Node& node) {
    struct Tally {
        bool is_repeated = false;
        std::vector<std::uint32_t> unrepeated;
    };
    std::vector<const Snapshot*> first_with(line_count());
    std::map<std::uint32_t, std::vector<const Snapshot*>> newer;  // by benchmark
    for (const Snapshot& snapshot : node.snapshots) {
        std::map<std::uint32_t, Tally> tallies;
        const std::span<const Key> all = keys(snapshot);
        Tally* tally = nullptr;
        for (std::uint32_t index = 0, benchmark = none; index < all.size(); ++index) {
            if (all[index].column == none) continue;
            if (const std::uint32_t its = columns_[all[index].column].benchmark; its != benchmark)
                tally = &tallies[benchmark = its];
            const Snapshot*& first = first_with[all[index].line];
            if (first == nullptr) {
                first = &snapshot;
                if (&snapshot != node.snapshots.data()) tally->unrepeated.push_back(index);
            } else if (!tally->is_repeated) {
                tally->is_repeated = !same_attempt(*first, snapshot);
            }
        }
        for (const auto& [benchmark, found] : tallies) {
            std::vector<const Snapshot*>& runs = newer[benchmark];
            const Validity fate = found.unrepeated.empty() || runs.empty()
                                      ? Validity::vouches
                                      : fate_of(snapshot, runs, found.is_repeated,
                                                snapshot.series(found.unrepeated[0]).benchmark, rules_);
            runs.push_back(&snapshot);
            if (fate == Validity::vouches) continue;
            for (const std::uint32_t index : found.unrepeated) {
                node.void_lines.push_back(all[index].line);
                if (fate == Validity::left_out) node.left_out.emplace_back(all[index], &snapshot);
            }
        }
    }
    std::ranges::stable_sort(node.left_out, {}, [](const auto& one) { return one.first.column; });
}

}  // namespace fleetvet::validator
