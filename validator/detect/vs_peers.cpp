#include "validator/detect/vs_peers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>
#include <set>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/detect/health_warnings.hpp"
#include "validator/model/criterion_fit.hpp"
#include "validator/model/mixture.hpp"
#include "validator/model/step_features.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// Holds a set of samples against one criterion: the cohort's, or one fitted to a lone node's devices.
class Comparer {
public:
    Comparer(const FleetIndex& fleet, std::uint32_t column, std::span<const Sample> samples,
             const Criterion& criterion, Against against, PeerComparison& result)
        : column_(column),
          samples_(samples),
          criterion_(criterion),
          scale_(criterion.scale),
          cut_(fleet.cut(fleet.columns()[column])),
          alpha_(fleet.settings().alpha),
          against_(against),
          result_(result),
          level_(criterion.level),
          slower_(criterion.slower),
          offsets_(offsets_of(criterion, fleet, samples)),
          levels_(samples.size()) {
        for (std::size_t i = 0; i < samples.size(); ++i)
            levels_[i] = scale_.level(samples[i].median) - offsets_[i];
    }

    /// Notes where the cohort is now. If most of it has fallen since the criterion was learned, its
    /// devices are compared with that. A rise changes nothing: the old level was healthy.
    void follow_cohort(std::size_t nodes) {
        MetricState& state = result_.state;
        state.level = level_;
        state.slower = slower_;
        if (scale_.kind == Scale::Kind::counter || nodes < 2 || 2 * nodes <= criterion_.nodes) return;
        const double reach = std::max(cut_.min_deviation(), level_.spread) / 2;
        const auto moved = [&](double sign) {
            const auto count = std::ranges::count_if(
                levels_, [&](double level) { return sign * (level - level_.center) > reach; });
            return static_cast<double>(count) >= 0.4 * static_cast<double>(levels_.size());
        };
        if (!criterion_.is_split() && !moved(-1) && !moved(1)) return;
        std::vector<double> sorted = levels_;
        const Population now = fit_population(sorted, cut_, independence(nodes, samples_.size()));
        state.level.center = now.healthy.center;
        const bool apart =
            now.healthy.center - now.slower.center > Threshold(1, cut_.min_deviation()).tolerance(level_);
        state.slower = slower_ = apart ? now.slower : RobustFit{};
        // What moves a whole cohort seldom moves every device by the same amount.
        if (level_.center - now.healthy.center > cut_.tolerance(level_))
            level_.spread = std::max(level_.spread, now.healthy.spread);
        level_.center = std::min(level_.center, now.healthy.center);
    }

    void compare(const std::vector<bool>& scored = {}) {
        if (scale_.kind == Scale::Kind::counter) return compare_counts();
        const double tolerance = result_.state.tolerance = cut_.tolerance(level_);
        const double slower_tolerance = std::max(tolerance, cut_.tolerance(slower_));
        const double gross = cut_.gross_loss(scale_, level_);
        const bool has_shapes = criterion_.tail.count > 0;
        const double too_good = against_ == Against::fleet ? find_faster_minority(tolerance) : HUGE_VAL;
        for (std::size_t i = 0; i < samples_.size(); ++i) {
            if (levels_[i] > too_good) {
                result_.uncompared.push_back({samples_[i].node, column_, NoReference::Reason::too_good});
                continue;
            }
            if (slower_.count > 0 && levels_[i] < std::midpoint(level_.center, slower_.center)) {
                note_slower(samples_[i].node);
                if (levels_[i] < slower_.center - slower_tolerance)
                    add_slow(i, slower_.center, slower_tolerance, against_);
            } else if (levels_[i] < level_.center - tolerance) {
                add_slow(i, level_.center, tolerance, against_);
            } else if (levels_[i] < level_.center - gross) {
                Candidate& candidate = add_slow(i, level_.center, gross, against_);
                candidate.finding.severity = Verdict::suspect;
                candidate.defective_if_confirmed = true;
            }
            if (has_shapes && (scored.empty() || scored[samples_[i].node])) compare_shape(i);
        }
        if (criterion_.siblings.count > 0 && slower_.count == 0) compare_siblings();
    }

private:
    Candidate& add(std::size_t i, Symptom symptom, Against against) {
        const Sample& sample = samples_[i];
        return result_.candidates.emplace_back(
            Candidate{finding_about(*sample.snapshot, sample.index, symptom, against), column_, sample});
    }

    /// Returns the level beyond which a result is no measurement. Where many nodes but not most are that far
    /// ahead, it is the rest that are in doubt.
    double find_faster_minority(double tolerance) {
        if (scale_.kind != Scale::Kind::ratio || !is_speed(criterion_, scale_) ||
            tolerance > std::numbers::ln2)
            return HUGE_VAL;
        const double center = std::max(result_.state.level.center, criterion_.level.center);
        const double far_ahead = center + std::max(tolerance, -2 * std::log(alpha_));
        const double too_good = impossibly_good(criterion_);
        if (center > too_good || std::ranges::max(levels_) <= far_ahead) return too_good;
        std::vector<std::uint32_t> nodes;
        std::vector<double> leads;
        std::size_t all = 0;
        for_each_node(samples_, [&](std::span<const Sample> own, std::size_t first) {
            ++all;
            const double level = median_of(std::span(levels_).subspan(first, own.size()));
            if (level <= far_ahead) return;
            nodes.push_back(own[0].node);
            leads.push_back(level - center);
        });
        if (nodes.empty() || nodes.size() == all) return too_good;
        const double lead = median_of(leads);
        const bool are_many = nodes.size() >= 2 && 10 * nodes.size() >= all;
        // One lucky node in a fleet with thousands of metrics proves nothing, short of this lead.
        const double lone_lead = std::log(1.5);
        if (are_many || (lead > std::max(lone_lead, 2 * tolerance) && center + lead <= too_good)) {
            result_.state.faster_nodes = std::move(nodes);
            result_.state.lead = lead;
        }
        return are_many ? HUGE_VAL : too_good;
    }

    void note_slower(std::uint32_t node) {
        if (!result_.uncompared.empty() && result_.uncompared.back().node == node) return;
        const bool in_fleet = against_ == Against::fleet;
        result_.uncompared.push_back(
            {node, column_, in_fleet ? NoReference::Reason::split : NoReference::Reason::no_peers});
        if (in_fleet) result_.state.slower_nodes.push_back(node);
    }

    /// Over the whole CDF, with the criterion's sample moved so that its median is at `reference`.
    [[nodiscard]] double similarity_at(std::size_t i, double reference) const {
        std::vector<double> steps = criterion_.sample;
        const double shift = reference + offsets_[i] - scale_.level(median_of(steps));
        for (double& step : steps) step = scale_.value(scale_.level(step) + shift);
        return similarity(Ecdf(samples_[i].steps()), Ecdf(steps), scale_.better);
    }

    Candidate& add_slow(std::size_t i, double reference, double tolerance, Against against) {
        Candidate& candidate = add(i, Symptom::slow, against);
        candidate.gap = levels_[i] - reference;
        candidate.tolerance = tolerance;
        Finding& finding = candidate.finding;
        set_levels(finding, scale_, levels_[i] + offsets_[i], reference + offsets_[i]);
        if (samples_[i].steps().size() > 1) finding.similarity = similarity_at(i, reference);
        finding.severity = severity_of(candidate.gap, alpha_);
        finding.message = subject_of(finding) + " is " + comparison_of(finding, reference_phrase(against));
        return candidate;
    }

    void compare_shape(std::size_t i) {
        constexpr double enough_to_know_shapes = 10;
        const Sample& sample = samples_[i];
        const auto fault = find_shape_fault(sample.steps(), sample.median, criterion_, cut_);
        if (!fault) return;
        Candidate& candidate = add(i, fault->symptom, against_);
        candidate.gap = fault->level - fault->reference;
        if (!kept_criterion_) kept_criterion_ = std::make_shared<const Criterion>(criterion_);
        candidate.criterion = kept_criterion_;
        candidate.needs_repeat = fault->needs_repeat;
        Finding& finding = candidate.finding;
        set_levels(finding, scale_, fault->level, fault->reference);
        finding.similarity = similarity_at(i, fault->reference - offsets_[i]);
        // A few devices cannot show how often a healthy one is disturbed, so a stutter then needs a rerun.
        const bool sure = fault->symptom == Symptom::sag ||
                          (criterion_.tail.count >= enough_to_know_shapes && !fault->may_pass);
        // Steps that are slow only beside the device's own fast ones cost a job nothing.
        const double loss = std::max(candidate.gap, fault->level - offsets_[i] - level_.center);
        candidate.defective_if_confirmed =
            finding.similarity < alpha_ && severity_of(loss, alpha_) == Verdict::defective;
        finding.severity = sure && candidate.defective_if_confirmed ? Verdict::defective : Verdict::suspect;
        finding.message =
            fault->symptom == Symptom::sag
                ? fmt::format("{} sags, unlike {}: the run ends {}", subject_of(finding),
                              reference_phrase(against_), comparison_of(finding, "where it should"))
                : fmt::format("{} stutters, unlike {}: {} of {} steps are {}", subject_of(finding),
                              reference_phrase(against_), fault->slow_steps, sample.steps().size(),
                              comparison_of(finding, "the others"));
    }

    void compare_siblings() {
        const double tolerance =
            cut_.tolerance(criterion_.siblings) - std::min(criterion_.siblings.center, 0.0);
        std::vector<double> references;
        for_each_node(samples_, [&](std::span<const Sample> own, std::size_t first) {
            const auto [worst, best] = std::ranges::minmax(std::span(levels_).subspan(first, own.size()));
            if (best - worst <= tolerance) return;
            const std::span<const double> levels = std::span(levels_).subspan(first, own.size());
            references.resize(own.size());
            sibling_references(levels, references, result_.state.level.center, result_.state.tolerance);
            for (std::size_t k = 0; k < own.size(); ++k) {
                if (levels_[first + k] >= references[k] - tolerance) continue;
                // Of two, either may be the odd one.
                if (own.size() == 2 && levels[k] > level_.center - tolerance / 2) continue;
                Finding& finding = add_slow(first + k, references[k], tolerance, Against::siblings).finding;
                finding.severity = std::min(finding.severity, severity_of(levels[k] - level_.center, alpha_));
            }
        });
    }

    void compare_counts() {
        constexpr double defective_multiple = 10;
        const double usual = scale_.value(level_.center);
        for (std::size_t i = 0; i < samples_.size(); ++i) {
            const double count = count_of(samples_[i].steps());
            if (count <= criterion_.counter_limit) continue;
            Candidate& candidate = add(i, Symptom::count, against_);
            candidate.tolerance = criterion_.counter_limit;
            Finding& finding = candidate.finding;
            finding.observed = count;
            finding.expected = usual;
            finding.similarity = usual / count;
            finding.deviation = usual / count - 1;
            finding.severity =
                count > defective_multiple * criterion_.counter_limit ? Verdict::defective : Verdict::suspect;
            finding.message =
                fmt::format("{} is {}, against {} for most of {}", subject_of(finding), format_value(count),
                            format_value(usual), reference_phrase(against_));
        }
    }

    std::uint32_t column_;
    std::span<const Sample> samples_;
    const Criterion& criterion_;
    std::shared_ptr<const Criterion> kept_criterion_;  // outlives one that was fitted to a node
    const Scale& scale_;
    const Threshold& cut_;
    double alpha_;
    Against against_;
    PeerComparison& result_;
    RobustFit level_;
    RobustFit slower_;
    std::vector<double> offsets_;
    std::vector<double> levels_;  // without the offsets
};

PeerComparison compare_with_cohort(const FleetIndex& fleet, std::uint32_t column,
                                   std::span<const Sample> samples, const Criterion& criterion,
                                   const std::vector<bool>& scored = {}) {
    PeerComparison result{{&criterion, criterion.scale}};
    result.state.too_good = impossibly_good(criterion);
    for (std::uint32_t place = 0; !criterion.offsets.empty() && place < fleet.place_count(); ++place)
        result.state.offsets.push_back(offset_at(criterion, fleet, place));
    Comparer comparer(fleet, column, samples, criterion, Against::fleet, result);
    comparer.follow_cohort(fleet.columns()[column].nodes);
    comparer.compare(scored);
    return result;
}

bool blames_most(const PeerComparison& comparison, std::size_t nodes) {
    constexpr std::size_t min_nodes = 3;
    if (2 * comparison.candidates.size() <= nodes) return false;
    std::set<std::uint32_t> blamed;
    for (const Candidate& one : comparison.candidates) {
        if (!one.needs_repeat) blamed.insert(one.sample.node);
    }
    return blamed.size() >= min_nodes && 2 * blamed.size() > nodes;
}

/// The most common symptom among `candidates`, at its median depth.
Change shared_change(const FleetIndex& fleet, const std::vector<Candidate>& candidates, std::size_t devices) {
    std::map<Symptom, std::vector<const Candidate*>> by_symptom;
    for (const Candidate& one : candidates) by_symptom[one.finding.symptom].push_back(&one);
    auto& [symptom, alike] =
        *std::ranges::max_element(by_symptom, {}, [](const auto& entry) { return entry.second.size(); });
    std::ranges::stable_sort(alike, {}, &Candidate::gap);
    const Candidate& typical = *alike[alike.size() / 2];
    const auto in_its_place = static_cast<std::size_t>(std::ranges::count(
        alike, typical.sample.place, [](const Candidate* one) { return one->sample.place; }));
    const bool one_place = 2 * in_its_place > alike.size() && 2 * in_its_place <= devices;
    return {.gain = symptom == Symptom::count ? -1 : typical.gap,
            .symptom = symptom,
            .place = one_place ? fleet.place_name(typical.sample.place) : ""};
}

/// A cohort can change in ways that leave its median where it was: most nodes begin to stutter or to count
/// errors, or one place slows on all of them. They are then compared with what they are now.
void follow_shared_symptom(const FleetIndex& fleet, std::uint32_t column, std::span<const Sample> samples,
                           PeerComparison& result) {
    const FleetIndex::MetricGroup& of = fleet.columns()[column];
    const Criterion& stored = *result.state.criterion;
    if (2 * of.nodes <= stored.nodes || !blames_most(result, of.nodes)) return;
    const auto present = std::make_shared<Criterion>(fit_criterion(fleet, of, samples));
    present->best_level = present->scale == stored.scale ? stored.best_level : present->level.center;
    present->best_version = stored.best_version;
    PeerComparison again = compare_with_cohort(fleet, column, samples, *present);
    if (blames_most(again, of.nodes)) return;
    again.state.refitted = present;
    again.state.change = shared_change(fleet, result.candidates, samples.size());
    result = std::move(again);
}

/// With no criterion, a node's devices are their own fleet. False if they cannot serve as one.
bool compare_within_node(const FleetIndex& fleet, std::uint32_t column, std::span<const Sample> own,
                         PeerComparison& result) {
    constexpr std::size_t min_siblings = 3;
    constexpr double max_weak_links = 0.3;  // one weak GPU of eight is on a quarter of the links
    if (own.size() < min_siblings) return false;
    const Criterion criterion = fit_criterion(fleet, fleet.columns()[column], own);
    PeerComparison found;
    Comparer(fleet, column, own, criterion, Against::siblings, found).compare();
    const bool unequal_by_design =
        !own[0].series().peer.empty() &&
        static_cast<double>(std::ranges::count(found.candidates, false, &Candidate::needs_repeat)) >
            max_weak_links * static_cast<double>(own.size());
    if (unequal_by_design) return false;
    result.candidates.insert(result.candidates.end(), found.candidates.begin(), found.candidates.end());
    return found.uncompared.empty();
}

/// Returns whether a floor applies to every one of `samples`.
bool compare_with_floors(std::uint32_t column, std::span<const Sample> samples,
                         const std::vector<const Floor*>& floors, Better better, PeerComparison& result) {
    if (floors.empty()) return false;
    const Scale scale{.better = better};
    bool all_covered = true;
    for (const Sample& sample : samples) {
        const std::string& model = sample.series().model;
        const auto first = [&](bool of_spec) -> const Floor* {
            const auto found = std::ranges::find_if(floors, [&](const Floor* one) {
                return one->spec_line.empty() != of_spec && matches_pattern(one->model, model);
            });
            return found == floors.end() ? nullptr : *found;
        };
        const Floor* floor = first(false);
        if (const Floor* line = first(true);
            floor == nullptr || (line != nullptr && scale.level(line->limit) >= scale.level(floor->limit)))
            floor = line;
        all_covered = all_covered && floor != nullptr;
        if (floor == nullptr) continue;
        const double gap = scale.level(sample.median) - scale.level(floor->limit);
        if (gap >= 0) continue;
        Finding finding = finding_about(*sample.snapshot, sample.index, Symptom::floor, Against::rule);
        set_levels(finding, scale, scale.level(sample.median), scale.level(floor->limit));
        finding.severity = Verdict::defective;
        finding.message = fmt::format(
            "{} is {}; source: {}", subject_of(finding),
            comparison_of(finding, model.empty() ? "its limit" : "the limit for " + model), floor->source);
        result.candidates.push_back({std::move(finding), column, sample, gap});
    }
    return all_covered;
}

}  // namespace

PeerComparison compare_with_peers(const FleetIndex& fleet, std::uint32_t column,
                                  std::span<const Sample> samples, const Criteria& criteria,
                                  std::span<const Floor> floors, const std::vector<bool>& scored) {
    const FleetIndex::MetricGroup& of = fleet.columns()[column];
    std::vector<const Floor*> own_floors;
    for (const Floor& floor : floors) {
        if (applies_to(floor, of.blank)) own_floors.push_back(&floor);
    }
    PeerComparison result;
    if (is_judged_on_node(of.blank)) {
        result.state.scale = {Scale::Kind::counter, of.blank.scale.better};
        compare_with_floors(column, samples, own_floors, of.blank.scale.better, result);
        return result;
    }
    if (const Criterion* criterion = criteria.find(of.blank)) {
        result = compare_with_cohort(fleet, column, samples, *criterion, scored);
        follow_shared_symptom(fleet, column, samples, result);
        compare_with_floors(column, samples, own_floors, of.blank.scale.better, result);
        return result;
    }
    result.state.scale = choose_scale(of.blank, samples);
    for_each_node(samples, [&](std::span<const Sample> own, std::size_t) {
        const bool by_floors = compare_with_floors(column, own, own_floors, of.blank.scale.better, result);
        const bool by_siblings = compare_within_node(fleet, column, own, result);
        const bool counts_nothing =
            result.state.scale.kind == Scale::Kind::counter &&
            std::ranges::all_of(own, [](const Sample& sample) { return count_of(sample.steps()) == 0; });
        if (by_floors) result.without_fleet.push_back({own[0].node, Basis::model});
        if (by_siblings) result.without_fleet.push_back({own[0].node, Basis::siblings});
        if (of.is_fleet()) {
            result.uncompared.push_back({own[0].node, column, NoReference::Reason::no_criterion});
        } else if (!by_floors && !by_siblings && !counts_nothing) {
            result.uncompared.push_back(
                {own[0].node, column,
                 counts_parts(of.blank) ? NoReference::Reason::no_past : NoReference::Reason::no_peers});
        }
    });
    return result;
}

}  // namespace fleetvet::validator
