#include "validator/judge.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/storage_target.hpp"
#include "validator/attribute/attribution.hpp"
#include "validator/attribute/cohort_findings.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/attribute/node_faults.hpp"
#include "validator/attribute/shared_storage.hpp"
#include "validator/attribute/shared_warnings.hpp"
#include "validator/attribute/swaps.hpp"
#include "validator/completeness/basis.hpp"
#include "validator/completeness/completeness.hpp"
#include "validator/completeness/stale_defects.hpp"
#include "validator/completeness/unmeasured_gpus.hpp"
#include "validator/completeness/unused_floors.hpp"
#include "validator/detect/bimodal.hpp"
#include "validator/detect/boards.hpp"
#include "validator/detect/doubts.hpp"
#include "validator/detect/outcomes.hpp"
#include "validator/detect/small_fleet.hpp"
#include "validator/detect/vs_history.hpp"
#include "validator/detect/vs_peers.hpp"
#include "validator/digests/digest_vote.hpp"
#include "validator/digests/outvoted.hpp"
#include "validator/drift/drift.hpp"
#include "validator/model/contrasts.hpp"
#include "validator/model/criterion_fit.hpp"
#include "validator/roster/renamed_nodes.hpp"
#include "validator/roster/waivers.hpp"

namespace fleetvet::validator {
namespace {

/// How many nodes of a cohort speak for its past. More would cost memory and add little precision.
constexpr std::size_t panel_size = 128;

bool is_worse(const Finding& a, const Finding& b) {
    if (a.severity != b.severity) return a.severity > b.severity;
    if (a.marks_part != b.marks_part) return a.marks_part;
    if (a.deviation.has_value() != b.deviation.has_value()) return !a.deviation;  // a hard failure leads
    if (a.against != b.against) return a.against < b.against;
    return a.deviation != b.deviation ? a.deviation < b.deviation : natural_less(a.message, b.message);
}

/// Findings are large and a node may have thousands, so each is moved only once.
void sort_worst_first(std::vector<Finding>& findings) {
    std::vector<Finding*> order;
    order.reserve(findings.size());
    for (Finding& finding : findings) order.push_back(&finding);
    std::ranges::stable_sort(order, [](const Finding* a, const Finding* b) { return is_worse(*a, *b); });
    std::vector<Finding> sorted;
    sorted.reserve(findings.size());
    for (Finding* finding : order) sorted.push_back(std::move(*finding));
    findings = std::move(sorted);
}

/// By node. Multiples of the golden ratio spread the panel evenly, and fall in with no rack's period.
std::vector<bool> panel_of(const FleetIndex& fleet) {
    std::vector<bool> in_panel(fleet.nodes().size());
    for (const FleetIndex::Cohort& cohort : fleet.cohorts()) {
        const double share = static_cast<double>(panel_size) / static_cast<double>(cohort.nodes.size());
        for (std::size_t i = 0; i < cohort.nodes.size(); ++i)
            in_panel[cohort.nodes[i]] = std::fmod(static_cast<double>(i) * std::numbers::phi, 1.0) < share;
    }
    return in_panel;
}

/// Whether only the steps of the result before can confirm it.
bool is_in_steps(const Candidate& one) {
    const Symptom symptom = one.finding.symptom;
    return symptom == Symptom::count || symptom == Symptom::stutter || symptom == Symptom::sag;
}

void require_criterion(const Criterion& names, std::uint32_t column, std::span<const Sample> samples,
                       PeerComparison& comparison) {
    if (comparison.state.criterion != nullptr) return;
    comparison.uncompared.clear();
    const bool has_floor = std::ranges::count(comparison.without_fleet, Basis::model, &NodeBasis::basis) > 0;
    if (is_speed(names, comparison.state.scale) && !has_floor)
        comparison.uncompared.push_back({samples[0].node, column, NoReference::Reason::not_in_policy});
}

/// The stages of one judgement, in the order in which they run.
class JudgePipeline {
public:
    /// `wanted` says, by node, whose verdicts are. Those of the panel are made too.
    JudgePipeline(const FleetIndex& fleet, const References& references, const std::vector<bool>& wanted)
        : fleet_(fleet),
          references_(references),
          benchmark_presence_(fleet),
          in_panel_(panel_of(fleet)),
          scored_(wanted),
          states_(fleet.columns().size()),
          timelines_(fleet.columns().size()),
          cases_(fleet.nodes().size()),
          shortfalls_(fleet.nodes().size()),
          verdicts_(fleet.nodes().size()),
          basis_(fleet),
          digests_(fleet) {
        for (std::size_t node = 0; node < scored_.size(); ++node)
            scored_[node] = wanted[node] || in_panel_[node];
    }

    void compare_columns() {
        std::vector<PeerComparison> comparisons(states_.size());
        std::vector<std::vector<MissingResults>> shortfalls(states_.size());
        std::vector<std::optional<FleetFinding>> below_reference(states_.size());
        std::vector<Floor> floors = references_.floors;
        floors.push_back(cache_floor());
        parallel_for(states_.size(), [&](std::size_t i) {
            const FleetIndex::MetricGroup& column = fleet_.columns()[i];
            if (!column.is_judged()) return;
            const std::vector<Sample> samples = fleet_.samples(i);
            const auto id = static_cast<std::uint32_t>(i);
            shortfalls[i] = find_shortfalls(fleet_, benchmark_presence_, id, samples);
            if (samples.empty()) return;
            comparisons[i] = compare_with_peers(fleet_, id, samples, references_.criteria, floors, scored_);
            if (references_.needs_criteria) require_criterion(column.blank, id, samples, comparisons[i]);
            below_reference[i] = compare_with_model(fleet_, id, samples, references_.models, comparisons[i]);
            compare_few_nodes(fleet_, id, samples, comparisons[i]);
            // Only a speed must meet a reference. Half of a cohort may be built with fewer fans or DIMMs.
            if (is_node_health(column.blank.benchmark)) comparisons[i].uncompared.clear();
            basis_.add_column(id, samples, comparisons[i]);
            states_[i] = std::move(comparisons[i].state);
            const auto moved = change_from_criteria(states_[i], fleet_.cut(column));
            if (moved && (moved->gain < 0 || !states_[i].change)) states_[i].change = moved;
        });
        std::vector<std::size_t> counts(cases_.size());
        for (const PeerComparison& comparison : comparisons) {
            for (const Candidate& one : comparison.candidates) ++counts[one.sample.node];
        }
        for (std::size_t node = 0; node < cases_.size(); ++node)
            cases_[node].candidates.reserve(counts[node]);
        for (std::size_t i = 0; i < states_.size(); ++i) {
            for (Candidate& one : comparisons[i].candidates)
                cases_[one.sample.node].candidates.push_back(std::move(one));
            for (const NoReference& one : comparisons[i].uncompared)
                cases_[one.node].uncompared.push_back(one);
            for (MissingResults& one : shortfalls[i]) shortfalls_[one.node].push_back(std::move(one));
            for (auto& [node, one] : comparisons[i].findings)
                verdicts_[node].findings.push_back(std::move(one));
            for (auto& [node, one] : comparisons[i].references)
                verdicts_[node].references.push_back(std::move(one));
            if (below_reference[i]) below_reference_.push_back(std::move(*below_reference[i]));
            comparisons[i] = {};
        }
    }

    void compare_with_pasts() {
        if (!references_.past) return;
        std::vector<std::vector<Snapshot>> pasts(cases_.size());
        std::vector<std::vector<DeviceSeries>> all_series(cases_.size());
        const auto load = [&](std::size_t node) {
            const Steps steps =
                std::ranges::any_of(cases_[node].candidates, is_in_steps) ? Steps::load : Steps::skip;
            pasts[node] = references_.past(fleet_.nodes()[node].name, steps);
            digests_.add_past(static_cast<std::uint32_t>(node), pasts[node]);
            all_series[node] =
                series_of_devices(fleet_, static_cast<std::uint32_t>(node), pasts[node], states_);
        };
        parallel_for(cases_.size(), [&](std::size_t node) {
            if (in_panel_[node]) load(node);
        });
        fit_history(all_series);
        parallel_for(cases_.size(), [&](std::size_t node) {
            if (!scored_[node]) return;
            if (!in_panel_[node]) load(node);
            const std::vector<Track> tracks =
                in_panel_[node] ? history_->take_tracks(node) : history_->tracks_of(all_series[node]);
            compare_with_history(fleet_, states_, *history_, all_series[node], tracks, cases_[node]);
            all_series[node] = std::vector<DeviceSeries>();
            pasts[node] = std::vector<Snapshot>();
        });
    }

    /// Whether what a scored node shows so far may be shared, so that its verdict depends on nodes that are
    /// not.
    [[nodiscard]] bool needs_everyone() const {
        // What over half of a cohort shows, at least a quarter of its panel does, less this many for chance.
        constexpr std::size_t margin = 8;
        std::map<std::uint32_t, std::set<std::size_t>> blamed_in_panel;  // by column
        for (std::size_t node = 0; node < cases_.size(); ++node) {
            if (!scored_[node]) continue;
            for (const Candidate& one : cases_[node].candidates) {
                std::set<std::size_t>& blamed = blamed_in_panel[one.column];
                if (in_panel_[node]) blamed.insert(node);
            }
        }
        return std::ranges::any_of(blamed_in_panel, [&](const auto& entry) {
            std::size_t panel_nodes = 0;
            bool all_scored = true;
            for_each_node(fleet_.samples(entry.first), [&](std::span<const Sample> own, std::size_t) {
                panel_nodes += in_panel_[own[0].node] ? 1U : 0U;
                all_scored = all_scored && scored_[own[0].node];
            });
            const std::optional<Change>& change = states_[entry.first].change;
            return !all_scored &&
                   (4 * (entry.second.size() + margin) > panel_nodes || (change && change->gain > 0));
        });
    }

    [[nodiscard]] Judgement conclude() {
        OutcomeFindings outcomes = judge_outcomes(fleet_, benchmark_presence_, references_.past);
        Judgement judgement{references_.criteria.version, std::move(verdicts_), std::move(outcomes.fleet)};
        std::ranges::move(
            excuse_shared(fleet_, benchmark_presence_, references_.criteria.accepted_at, states_, cases_),
            std::back_inserter(judgement.findings));
        SharedWarnings shared_warnings(fleet_);
        std::ranges::move(shared_warnings.findings, std::back_inserter(judgement.findings));
        DigestFindings outvoted = digests_.conclude();
        std::ranges::move(outvoted.fleet, std::back_inserter(judgement.findings));
        const std::vector<double> usual_watts = usual_power_limits(fleet_);
        const std::vector<std::uint32_t> sweeps = find_sweeps(fleet_);
        parallel_for(cases_.size(), [&](std::size_t i) {
            const FleetIndex::Node& node = fleet_.nodes()[i];
            const auto id = static_cast<std::uint32_t>(i);
            NodeVerdict& verdict = judgement.nodes[i];
            verdict.node = node.name;
            if (!scored_[i]) return;
            verdict.cohort = fleet_.cohorts()[node.cohort].name;
            const auto add = [&](std::vector<Finding> more) {
                std::ranges::move(more, std::back_inserter(verdict.findings));
            };
            add(coverage_findings(fleet_, benchmark_presence_, id, shortfalls_[i], cases_[i].uncompared,
                                  outcomes.by_node[i]));
            add(std::move(outcomes.by_node[i]));
            // Of a node that was busy, that says it all.
            if (std::ranges::count(verdict.findings, Outcome::busy, &Finding::outcome) == 0) {
                if (auto unmeasured = unmeasured_gpus(node.snapshots)) add({std::move(*unmeasured)});
            }
            add_outvoted(std::move(outvoted.by_node[i]), verdict.findings);
            add(shared_warnings.own_findings(fleet_, id));
            add(stale_defects(fleet_, benchmark_presence_, id, references_.criteria, states_, timelines_));
            verdict.measured = benchmark_presence_.measured(id);
            verdict.findings.reserve(verdict.findings.size() + cases_[i].candidates.size());
            doubt_defects(fleet_, sweeps, cases_[i].candidates);
            for (Candidate& candidate : std::exchange(cases_[i].candidates, {})) {
                if (is_bimodal_artifact(states_[candidate.column], candidate)) continue;
                if (outcomes.ports.has_all_that_others_keep(node.name)) excuse_port_count(candidate.finding);
                weigh_missing_parts(candidate);
                if (candidate.finding.confirmed || !candidate.needs_repeat)
                    verdict.findings.push_back(std::move(candidate.finding));
            }
            apply_waivers(verdict, fleet_.rules().roster.waivers);
            for (Finding& finding : verdict.findings) {
                if (fleet_.settings().strict && finding.confirmed && finding.is_bad() && !finding.is_shared)
                    finding.severity = Verdict::defective;
                verdict.verdict = std::max(verdict.verdict, finding.severity);
            }
            sort_worst_first(verdict.findings);
            name_parts(node, usual_watts[node.cohort], verdict.findings);
            verdict.problems = diagnose(verdict.findings);
            verdict.dips = std::move(cases_[i].dips);
            verdict.without_past = benchmarks_without_past(cases_[i].uncompared);
            if (cases_[i].has_past) basis_.add(id, Basis::past);
        });
        explain_swaps(fleet_, judgement.nodes);
        basis_.write(judgement.nodes);
        return judgement;
    }

    /// It needs the verdict of every node.
    void add_shared_causes(Judgement& judgement) {
        for (std::uint32_t column = 0; MetricState & state : states_) {
            state.sensitivity = sensitivity_of(fleet_, column++, state, history_ ? &*history_ : nullptr);
            if (state.sensitivity) judgement.sensitivity.push_back(*state.sensitivity);
        }
        name_shared_causes(fleet_, states_, references_.topology, judgement);
        std::ranges::move(lapsed_metrics(fleet_), std::back_inserter(judgement.findings));
        std::ranges::move(find_renamed_nodes(fleet_), std::back_inserter(judgement.findings));
        std::ranges::move(below_reference_, std::back_inserter(judgement.findings));
        std::ranges::move(unused_floors(fleet_, references_.floors, references_.models),
                          std::back_inserter(judgement.findings));
    }

private:
    [[nodiscard]] std::vector<std::string> benchmarks_without_past(
        std::span<const NoReference> uncompared) const {
        std::set<std::string> names;
        for (const NoReference& one : uncompared) {
            if (one.reason == NoReference::Reason::no_past)
                names.insert(fleet_.columns()[one.column].blank.benchmark);
        }
        return {names.begin(), names.end()};
    }

    void fit_history(const std::vector<std::vector<DeviceSeries>>& all_series) {
        std::vector<std::vector<const DeviceSeries*>> by_column(states_.size());
        for (const std::vector<DeviceSeries>& of_node : all_series) {
            for (const DeviceSeries& device_series : of_node)
                by_column[device_series.column].push_back(&device_series);
        }
        parallel_for(states_.size(), [&](std::size_t i) {
            if (by_column[i].empty()) return;
            if (states_[i].refitted && states_[i].change->from_version == 0) {
                std::vector<const Snapshot*> before;
                before.reserve(by_column[i].size());
                for (const DeviceSeries* device_series : by_column[i])
                    before.push_back(device_series->previous().snapshot);
                states_[i].change->versions_before = usual_versions(before);
            }
            if (states_[i].scale.kind == Scale::Kind::counter) return;
            std::size_t panel_nodes = 0;
            for_each_node(fleet_.samples(i), [&](std::span<const Sample> own, std::size_t) {
                panel_nodes += in_panel_[own[0].node] ? 1U : 0U;
            });
            timelines_[i] = fit_trend(by_column[i], panel_nodes);
        });
        history_.emplace(fleet_, states_, timelines_, all_series);
        parallel_for(states_.size(), [&](std::size_t i) {
            // The results date a change and name its versions, which the criteria cannot.
            const auto change = change_in(timelines_[i], by_column[i],
                                          history_->fit_of(static_cast<std::uint32_t>(i)).noise.spread,
                                          references_.criteria.accepted_at, fleet_.cut(fleet_.columns()[i]));
            const bool of_counts = states_[i].change && states_[i].change->symptom == Symptom::count;
            if (change && !of_counts &&
                (!states_[i].change || change->gain < 0 || states_[i].change->gain > 0))
                states_[i].change = change;
        });
    }

    const FleetIndex& fleet_;
    const References& references_;
    BenchmarkPresence benchmark_presence_;
    std::vector<bool> in_panel_;
    std::vector<bool> scored_;
    std::vector<MetricState> states_;
    std::vector<CohortTrend> timelines_;
    std::optional<HistoryModel> history_;
    std::vector<NodeEvidence> cases_;
    std::vector<std::vector<MissingResults>> shortfalls_;
    std::vector<NodeVerdict> verdicts_;
    std::vector<FleetFinding> below_reference_;
    BasisTally basis_;
    DigestVote digests_;
};

/// Nothing if the verdict of a wanted node may depend on one that is not scored.
std::optional<Judgement> judge_alone(const FleetIndex& fleet, const References& references,
                                     const std::vector<bool>& wanted) {
    JudgePipeline pipeline(fleet, references, wanted);
    pipeline.compare_columns();
    if (pipeline.needs_everyone()) return std::nullopt;
    pipeline.compare_with_pasts();
    if (pipeline.needs_everyone()) return std::nullopt;
    Judgement judgement = pipeline.conclude();
    const auto depends_on_others = [](const Finding& finding) {
        return is_storage_benchmark(finding.benchmark) || finding.symptom == Symptom::digest;
    };
    for (std::size_t node = 0; node < wanted.size(); ++node) {
        if (wanted[node] && std::ranges::any_of(judgement.nodes[node].findings, depends_on_others))
            return std::nullopt;
    }
    return judgement;
}

Judgement judge_results(const FleetIndex& fleet, const References& references) {
    JudgePipeline pipeline(fleet, references, std::vector(fleet.nodes().size(), true));
    pipeline.compare_columns();
    pipeline.compare_with_pasts();
    Judgement judgement = pipeline.conclude();
    pipeline.add_shared_causes(judgement);
    return judgement;
}

/// Whether a finding of the fleet already tells that this upgrade has sped up the others, and not yet the
/// node.
bool awaits_gain(const NodeVerdict& node, const Finding& drift, const Judgement& judgement) {
    return std::ranges::any_of(judgement.findings, [&](const FleetFinding& one) {
        return one.kind == FleetFinding::Kind::change && one.deviation > 0 &&
               std::ranges::count(one.versions, drift.metric, &FleetFinding::VersionChange::software) > 0 &&
               std::ranges::count(one.nodes, node.node) > 0;
    });
}

/// It comes after all else, so that `strict` and the search for shared causes never see it.
void add_drift(const FleetIndex& fleet, const PastSource& past, Judgement& judgement) {
    Drift drift = find_drift(fleet, past);
    for (std::size_t i = 0; i < drift.by_node.size(); ++i) {
        NodeVerdict& node = judgement.nodes[i];
        std::erase_if(drift.by_node[i],
                      [&](const Finding& one) { return awaits_gain(node, one, judgement); });
        if (drift.by_node[i].empty()) continue;
        std::ranges::move(drift.by_node[i], std::back_inserter(node.findings));
        node.explained = false;
        reconsider(node);
    }
    std::ranges::move(drift.rollouts, std::back_inserter(judgement.findings));
}

}  // namespace

Judgement judge(const FleetIndex& fleet, const References& references) {
    Judgement judgement = judge_results(fleet, references);
    add_drift(fleet, references.past, judgement);
    apply_roster(judgement, fleet);
    return judgement;
}

std::vector<NodeVerdict> judge_nodes(const FleetIndex& fleet, const References& references,
                                     const std::set<std::string>& nodes) {
    std::vector<bool> wanted;
    for (const FleetIndex::Node& node : fleet.nodes()) wanted.push_back(nodes.contains(node.name));
    std::optional<Judgement> judgement = judge_alone(fleet, references, wanted);
    if (!judgement) judgement = judge_results(fleet, references);
    std::erase_if(judgement->nodes, [&](const NodeVerdict& node) { return !nodes.contains(node.node); });
    for (NodeVerdict& node : judgement->nodes) node.explained = false;
    apply_roster(*judgement, fleet);
    return std::move(judgement->nodes);
}

}  // namespace fleetvet::validator
