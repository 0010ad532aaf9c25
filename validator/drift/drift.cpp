#include "validator/drift/drift.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/base/text.hpp"
#include "validator/drift/quorum.hpp"
#include "validator/drift/tally.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// "kernel argument iommu" for "cmdline:iommu", and "cuda in train-step".
std::string setting_phrase(const std::string& setting, const std::string& benchmark) {
    std::string name = setting.substr(setting.find(':') + 1);
    if (setting.starts_with("env:")) return name;
    if (matches_pattern("*cmdline:*", setting)) return "kernel argument " + name;
    if (setting == "power_limit") return "power limit";
    return benchmark.empty() ? setting : setting + " in " + benchmark;
}

std::string value_phrase(const std::string& value) {
    return value == unset_value ? "unset" : value.empty() ? "set with no value" : quoted(value);
}

Consensus consensus_in(const std::string& cohort, const Ballot& ballot, const std::optional<Tally>& tally) {
    Consensus agreed{cohort, ballot.setting, ballot.device, ballot.benchmark, {}, 0, ballot.votes.size()};
    if (!tally) return agreed;
    agreed.agree = tally->usual.size();
    agreed.values = {tally->usual[0]->value};
    for (const Tally::Minority& minority : tally->rollouts) agreed.values.push_back(minority.votes[0]->value);
    return agreed;
}

Finding drift_finding(const Ballot& ballot, const Vote& vote, const Consensus& agreed) {
    const std::string difference =
        fmt::format("{} is {}, but {} on {} of {} nodes", setting_phrase(ballot.setting, ballot.benchmark),
                    value_phrase(vote.value), value_phrase(agreed.values[0]), agreed.agree, agreed.nodes);
    return {.severity = Verdict::suspect,
            .symptom = Symptom::drift,
            .benchmark = std::string(drift_benchmark),
            .metric = ballot.setting,
            .device = ballot.device,
            .time = vote.snapshot->time,
            .message = ballot.device.empty() ? difference : device_phrase(ballot.device) + ' ' + difference,
            .action = Action::fix_setting,
            .device_id = std::string(vote.snapshot->part(ballot.device)),
            .setting = "its " + difference};
}

/// Takes the waived nodes out of the minorities, so that a canary does not make a roll-out of another node's
/// slip. Says whether there were any.
bool withdraw_waived(Ballot& ballot, const Tally& tally, const FleetIndex& fleet, const std::string& cohort) {
    const Consensus agreed = consensus_in(cohort, ballot, tally);
    std::set<std::uint32_t> waived;
    for (const Tally::Minority& minority : tally.rollouts) {
        for (const Vote* vote : minority.votes) {
            const std::string& name = fleet.nodes()[vote->node].name;
            if (std::ranges::any_of(fleet.rules().roster.waivers, [&](const Waiver& waiver) {
                    return waiver.node == name &&
                           waiver.covers({name, cohort}, drift_finding(ballot, *vote, agreed));
                }))
                waived.insert(vote->node);
        }
    }
    return std::erase_if(ballot.votes, [&](const Vote& vote) { return waived.contains(vote.node); }) > 0;
}

/// Gathers a cohort's minorities into one finding.
class RolloutReport {
public:
    RolloutReport(const FleetIndex& fleet, const std::string& cohort) : fleet_(fleet), cohort_(cohort) {}

    void add(const Ballot& ballot, const Consensus& agreed, const Tally::Minority& minority) {
        for (const Vote* vote : minority.votes) {
            Change& change = changes_[{ballot.setting, vote->value, agreed.values[0]}];
            change.nodes.insert(vote->node);
            change.voters = std::max(change.voters, agreed.nodes);
            change.is_ahead = minority.is_ahead;
        }
    }

    [[nodiscard]] std::optional<FleetFinding> finding() const {
        constexpr std::size_t most_told = 4;
        if (changes_.empty()) return std::nullopt;
        FleetFinding finding{.kind = FleetFinding::Kind::rollout, .cohort = cohort_};
        std::set<std::uint32_t> nodes;
        std::vector<std::string> told;
        for (const auto& [key, change] : changes_) {
            const auto& [setting, theirs, usual] = key;
            finding.versions.push_back(
                {setting, change.is_ahead ? usual : theirs, change.is_ahead ? theirs : usual});
            nodes.insert(change.nodes.begin(), change.nodes.end());
            if (told.size() == most_told) continue;
            told.push_back(fmt::format("{} is {} {} on {} of {} nodes, against {}",
                                       setting_phrase(setting, ""), change.is_ahead ? "already" : "still",
                                       value_phrase(theirs), change.nodes.size(), change.voters,
                                       value_phrase(usual)));
        }
        if (changes_.size() > most_told)
            told.push_back(fmt::format("and {} more", changes_.size() - most_told));
        for (const std::uint32_t node : nodes) finding.nodes.push_back(fleet_.nodes()[node].name);
        finding.message = fmt::format(
            "a roll-out seems to be in progress in {}: {}. That alone counts against no node; those that "
            "differ are {}",
            cohort_phrase(cohort_), join(told, "; "), some_of(finding.nodes));
        return finding;
    }

private:
    struct Change {
        std::set<std::uint32_t> nodes;
        std::size_t voters = 0;
        bool is_ahead = false;
    };

    const FleetIndex& fleet_;
    const std::string& cohort_;

    /// By the setting, the minority's value and the usual one.
    std::map<std::tuple<std::string, std::string, std::string>, Change> changes_;
};

/// The entry for the ballot's setting, or else for all of its kind.
const Consensus* consensus_on(const Ballot& ballot, const std::vector<const Consensus*>& agreed) {
    const Consensus* of_kind = nullptr;
    for (const Consensus* one : agreed) {
        if (one->device != ballot.device || one->benchmark != ballot.benchmark) continue;
        if (one->setting == ballot.setting) return one;
        if (one->setting.ends_with(":*") && matches_pattern(one->setting, ballot.setting)) of_kind = one;
    }
    return of_kind;
}

}  // namespace

Drift find_drift(const FleetIndex& fleet, const PastSource& past) {
    Drift drift{.by_node = std::vector<std::vector<Finding>>(fleet.nodes().size())};
    for (std::uint32_t id = 0; id < fleet.cohorts().size(); ++id) {
        const FleetIndex::Cohort& cohort = fleet.cohorts()[id];
        if (cohort.nodes.size() < min_voters) continue;
        VoteCounter teller(fleet, past);
        RolloutReport report(fleet, cohort.name);
        for (Ballot& ballot : ballots_of(fleet, id, BallotChoice::contested)) {
            std::optional<Tally> tally = teller.count(ballot);
            while (tally && withdraw_waived(ballot, *tally, fleet, cohort.name)) tally = teller.count(ballot);
            if (!tally) continue;
            const Consensus agreed = consensus_in(cohort.name, ballot, tally);
            for (const Vote* vote : tally->drifted)
                drift.by_node[vote->node].push_back(drift_finding(ballot, *vote, agreed));
            for (const Tally::Minority& minority : tally->rollouts) report.add(ballot, agreed, minority);
        }
        if (auto finding = report.finding()) drift.rollouts.push_back(std::move(*finding));
    }
    return drift;
}

std::vector<Consensus> find_consensus(const FleetIndex& fleet, const PastSource& past) {
    std::vector<Consensus> agreed;
    for (std::uint32_t id = 0; id < fleet.cohorts().size(); ++id) {
        VoteCounter teller(fleet, past);
        for (const Ballot& ballot : ballots_of(fleet, id, BallotChoice::for_policy)) {
            if (ballot.votes.size() >= min_voters)
                agreed.push_back(consensus_in(fleet.cohorts()[id].name, ballot, teller.count(ballot)));
        }
    }
    return agreed;
}

std::vector<Finding> drift_from(std::span<const Consensus> agreed, const FleetIndex& alone) {
    const std::uint32_t cohort = alone.nodes().at(0).cohort;
    std::vector<const Consensus*> of_cohort;
    std::vector<std::string> settings;
    for (const Consensus& one : agreed) {
        if (one.cohort != alone.cohorts()[cohort].name) continue;
        of_cohort.push_back(&one);
        settings.push_back(one.setting);
    }
    std::vector<Finding> findings;
    for (const Ballot& ballot : ballots_of(alone, cohort, BallotChoice::for_policy, settings)) {
        const Consensus* usual = consensus_on(ballot, of_cohort);
        if (usual == nullptr || usual->values.empty()) continue;
        for (const Vote& vote : ballot.votes) {
            if (std::ranges::count(usual->values, vote.value) == 0)
                findings.push_back(drift_finding(ballot, vote, *usual));
        }
    }
    return findings;
}

}  // namespace fleetvet::validator
