#include "fleet/acceptance/round_tally.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/results/storage_target.hpp"
#include "fleet/acceptance/round_review.hpp"

namespace fleetvet::fleet {
namespace {

/// Noise gives a confirmed finding at some rate, so the number that it takes must grow with the rounds.
bool is_often(std::size_t count, std::size_t rounds) {
    return count >= 2 && 10 * count >= rounds;
}

}  // namespace

bool is_below_limit(const Finding& finding) {
    return finding.symptom == Symptom::floor || finding.against == Against::model;
}

void RoundTally::Recurrence::add(std::size_t round) {
    if (round == last) return;
    if (count++ == 0) first = round;
    in_a_row = round == last + 1 ? in_a_row + 1 : 1;
    most_in_a_row = std::max(most_in_a_row, in_a_row);
    last = round;
}

bool RoundTally::Recurrence::recurs(std::size_t rounds) const {
    constexpr std::size_t too_few_to_tell = 4;
    constexpr std::size_t longer_than_noise = 3;
    return rounds <= too_few_to_tell || is_often(count, rounds) || most_in_a_row >= longer_than_noise ||
           last == rounds;
}

std::string RoundTally::Recurrence::phrase(std::size_t rounds) const {
    if (count == 1) return fmt::format(" (in round {})", first);
    if (count == rounds && last == rounds)
        return rounds == 2 ? " (in both rounds)" : fmt::format(" (in all {} rounds)", rounds);
    return fmt::format(" (in {} rounds, from round {} to {})", count, first, last);
}

RoundTally::Kind RoundTally::kind_of(const Finding& finding) {
    const bool is_outcome = finding.symptom == Symptom::outcome || finding.outcome != Outcome::ok;
    if (is_outcome && finding.severity == Verdict::defective) return Kind::failure;
    if (finding.symptom == Symptom::outcome && finding.severity == Verdict::suspect) return Kind::hang;
    if (finding.severity == Verdict::inconclusive && (is_outcome || finding.symptom == Symptom::missing))
        return Kind::gap;
    if (is_below_limit(finding)) return Kind::below_limit;
    // Among too few nodes to convict one, even a gross gap to another is only suspect.
    constexpr double gross_deviation = -0.1;
    if (finding.severity == Verdict::suspect && finding.confirmed && finding.symptom == Symptom::slow &&
        finding.against == Against::fleet && finding.deviation.value_or(0) < gross_deviation)
        return Kind::doubt;
    return finding.severity == Verdict::defective ? Kind::defect
           : finding.severity == Verdict::suspect ? Kind::warning
                                                  : Kind::doubt;
}

void RoundTally::count(Node& node, Kind kind, const Finding& finding, std::size_t round) {
    const std::string subject =
        is_drift(finding) ? finding.benchmark + '/' + finding.metric : finding.benchmark;
    Entry<Finding>& entry = node.entries[{kind, subject, finding.device}];
    // Within a round they come worst first.
    if (entry.rounds.count == 0 ||
        (entry.rounds.last < round && finding.deviation < entry.example.deviation && finding.deviation))
        entry.example = finding;
    entry.rounds.add(round);
}

void RoundTally::add(const Judgement& round) {
    ++rounds_;
    std::map<std::string_view, std::set<const NodeVerdict*>> hanging;  // by benchmark
    for (const NodeVerdict& verdict : round.nodes) {
        for (const Finding& finding : verdict.findings) {
            if (finding.outcome == Outcome::timeout || finding.fault == FaultKind::crash)
                hanging[finding.benchmark].insert(&verdict);
        }
    }
    for (const NodeVerdict& verdict : round.nodes) {
        Node& node = nodes_[verdict.node];
        bool is_whole = true;
        for (const Finding& finding : verdict.findings) {
            Kind kind = kind_of(finding);
            // A hang is the node's own only while others finish, and while it waits for nothing that they
            // share.
            if (kind == Kind::hang && (2 * hanging[finding.benchmark].size() > round.nodes.size() ||
                                       is_storage_benchmark(finding.benchmark)))
                kind = Kind::doubt;
            count(node, kind, finding, rounds_);
            is_whole = is_whole && kind != Kind::gap && finding.severity != Verdict::defective;
        }
        ++node.rounds;
        node.whole_rounds += is_whole ? 1 : 0;
    }
    for (const FleetFinding& finding : round.findings) {
        if (finding.severity == Verdict::healthy && finding.kind != FleetFinding::Kind::below_reference)
            continue;
        // These two cover all of a cohort's benchmarks, and bear the name of whichever is worst this round.
        const bool is_of_cohort =
            finding.kind == FleetFinding::Kind::change || finding.kind == FleetFinding::Kind::split;
        Entry<FleetFinding>& entry =
            shared_[{finding.kind, finding.cohort, is_of_cohort ? "" : finding.benchmark, finding.part}];
        if (finding.severity >= entry.example.severity) entry.example = finding;
        entry.rounds.add(rounds_);
    }
}

void RoundTally::add_unfinished(const Judgement& round) {
    for (const NodeVerdict& verdict : round.nodes) {
        for (const Finding& finding : verdict.findings) {
            if (kind_of(finding) == Kind::failure)
                count(nodes_[verdict.node], Kind::failure, finding, rounds_ + 1);
        }
    }
}

std::pair<std::size_t, std::size_t> RoundTally::count_failed_and_missed() const {
    std::pair<std::size_t, std::size_t> counts;
    for (const auto& [name, node] : nodes_) {
        if (node.entries.empty()) continue;
        const Kind worst = std::get<Kind>(node.entries.begin()->first);
        counts.first += worst == Kind::failure ? 1 : 0;
        counts.second += worst == Kind::gap ? 1 : 0;
    }
    return counts;
}

RoundTally::NodeTotal RoundTally::total_of(const std::string& node) const {
    const auto own = nodes_.find(node);
    if (own == nodes_.end()) return {};
    NodeTotal total{.rounds = own->second.rounds, .whole_rounds = own->second.whole_rounds};
    for (const auto& [key, entry] : own->second.entries) {
        const Kind kind = std::get<Kind>(key);
        Finding finding = entry.example;
        finding.message += entry.rounds.phrase(rounds_);
        const bool counts = kind == Kind::failure || kind == Kind::gap ||
                            (kind == Kind::hang ? entry.rounds.count >= 2 : entry.rounds.recurs(rounds_));
        if (!counts) {
            total.remarks.push_back(std::move(finding.message));
            continue;
        }
        finding.severity = kind == Kind::gap || kind == Kind::doubt ? Verdict::inconclusive
                           : kind == Kind::warning                  ? Verdict::suspect
                                                                    : Verdict::defective;
        finding.confirmed = finding.confirmed || (finding.is_bad() && entry.rounds.count > 1);
        total.findings.push_back(std::move(finding));
    }
    // Defects that wander from device to device convict none, and each has cut a round short.
    const auto is_told = [](const Finding& one) { return one.severity != Verdict::suspect; };
    if (is_often(total.rounds - total.whole_rounds, rounds_) &&
        std::ranges::none_of(total.findings, is_told)) {
        total.findings.push_back(
            untested("", fmt::format("it passed only {} of the {} rounds, though no one defect recurred",
                                     total.whole_rounds, rounds_)));
    }
    return total;
}

std::vector<FleetFinding> RoundTally::shared_faults() const {
    std::vector<FleetFinding> faults;
    for (const auto& [key, entry] : shared_) {
        // A scan that could not be made names no benchmark, and is a gap.
        const bool is_gap = entry.example.is_of_network() && entry.example.benchmark.empty();
        if (is_gap || entry.rounds.recurs(rounds_))
            faults.emplace_back(entry.example).message += entry.rounds.phrase(rounds_);
    }
    return faults;
}

}  // namespace fleetvet::fleet
