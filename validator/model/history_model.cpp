#include "validator/model/history_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <ranges>
#include <set>

#include "core/base/parallel.hpp"
#include "core/stats/distributions.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/model/criterion_fit.hpp"
#include "validator/model/mixture.hpp"

namespace fleetvet::validator {
namespace {

/// A median of fewer follows the one that is at fault.
constexpr std::size_t min_voters = 3;

using Tracks = std::span<const Track* const>;

/// By age, the latest first: how far most of `tracks` then lay from their typical levels.
std::vector<double> common_swing(Tracks tracks) {
    std::vector<double> swing;
    std::vector<double> votes;
    swing.reserve(tracks[0]->levels.size());
    votes.reserve(tracks.size());
    for (std::size_t age = 0;; ++age, votes.clear()) {
        for (const Track* track : tracks) {
            if (age < track->levels.size())
                votes.push_back(track->levels.end()[-1 - std::ptrdiff_t(age)] - track->typical);
        }
        if (votes.size() < min_voters) return swing;
        swing.push_back(median_of(votes));
    }
}

std::vector<double> typicals_of(Tracks tracks) {
    std::vector<double> typicals(tracks.size());
    std::ranges::transform(tracks, typicals.begin(), &Track::typical);
    return typicals;
}

void add_pooled(Tracks metrics, std::vector<Track>& tracks) {
    if (metrics.size() < min_voters) return;
    const std::vector<double> swing = common_swing(metrics);
    Track pooled{metrics[0]->series,
                 {swing.rbegin(), swing.rend()},
                 median_of(typicals_of(metrics)),
                 false,
                 metrics.size()};
    for (double& level : pooled.levels) level += pooled.typical;
    tracks.push_back(std::move(pooled));
}

void add_relative(Tracks siblings, double too_fast, std::vector<Track>& tracks) {
    if (siblings.size() < min_voters) return;
    const std::vector<double> swing = common_swing(siblings);
    std::vector<double> references(siblings.size());
    sibling_references(typicals_of(siblings), references, 0, too_fast);
    for (std::size_t i = 0; i < siblings.size(); ++i) {
        Track& track = tracks.emplace_back(*siblings[i]);
        track.is_relative = true;
        track.typical -= references[i];
        for (std::size_t age = 0; double& level : track.levels | std::views::reverse)
            level -= references[i] + (age < swing.size() ? swing[age++] : 0);
    }
}

/// Calls `add` with each set of `tracks` that have one `key`. There must be room for what it adds.
void add_by(std::vector<Track>& tracks, auto key, auto add) {
    std::vector<std::pair<decltype(key(tracks[0])), const Track*>> keyed;
    keyed.reserve(tracks.size());
    for (const Track& track : tracks) {
        if (const auto own = key(track)) keyed.emplace_back(own, &track);
    }
    std::ranges::sort(keyed);
    std::vector<const Track*> alike;
    for (std::size_t i = 0; i < keyed.size(); ++i) {
        alike.push_back(keyed[i].second);
        if (i + 1 < keyed.size() && keyed[i + 1].first == keyed[i].first) continue;
        add(alike);
        alike.clear();
    }
}

/// The value that `rank` others lie above, or 0 if there are not so many.
double nth_highest(std::span<double> values, std::size_t rank) {
    if (rank >= values.size()) return 0;
    place_rank(values, values.size() - 1 - rank);
    return values[values.size() - 1 - rank];
}

void fit_tails(Tracks tracks, std::size_t skipped, std::size_t results, TrackFit& fit) {
    // Far enough out to show the tail, and too common for dips and faults to reach.
    constexpr double share = 0.02;
    const auto rank = static_cast<std::size_t>(share * static_cast<double>(results));
    if (rank < 10) return;
    const double usual = 1.5 * fit.noise.spread;
    std::vector<double> losses;
    std::vector<double> rises;
    for (const Track* track : tracks) {
        for (std::size_t i = 1; i + skipped < track->levels.size(); ++i) {
            const double loss = track->typical - track->levels[i];
            const double rise = std::min(track->levels[i], track->levels[i - 1]) - track->typical;
            if (loss > usual) losses.push_back(loss);
            if (rise > usual) rises.push_back(rise - usual);
        }
    }
    fit.rise = nth_highest(rises, rank / 4);
    const double loss = nth_highest(losses, rank);
    for (const double dof : {30., 12., 8., 6., 5., 4., 3.}) {
        fit.tail_dof = dof;
        if (student_upper_quantile(share, dof) * fit.noise.spread >= loss) break;
    }
}

void fit_noise(Tracks tracks, std::size_t nodes, TrackFit& fit) {
    // A few devices cannot outvote the fall that is being judged, so their latest step is left out.
    const std::size_t skipped = nodes < min_voters ? 1 : 0;
    std::vector<double> steps;
    steps.reserve(2 * tracks.size() * fit.results);
    for (const Track* track : tracks) {
        for (std::size_t i = 1; i + skipped < track->levels.size(); ++i)
            steps.push_back(-std::abs(track->levels[i] - track->levels[i - 1]) * (std::numbers::sqrt2 / 2));
    }
    const std::size_t results = steps.size();
    if (results < 2) return;
    sort_levels(steps);
    // The spread is about zero, wherever the steps' own center is.
    steps.resize(2 * results);
    for (std::size_t i = 0; i < results; ++i) steps[results + i] = -steps[results - 1 - i];
    fit.noise = fit_band(steps, independence(nodes, tracks.size()) / 3);  // neighbouring steps share a result
    fit.noise.count += 1;
    // The median of a few devices takes some of their own noise with it.
    if (fit.knows_cohort) fit.noise.spread *= std::sqrt(1 + 2 / static_cast<double>(tracks.size()));
    fit_tails(tracks, skipped, results, fit);
}

/// Takes the noise out of a band of values that each have `variances` times its variance.
RobustFit without_noise(RobustFit band, std::span<const double> variances, const RobustFit& noise) {
    band.spread = std::sqrt(
        std::max(0.0, band.spread * band.spread - noise.spread * noise.spread * median_of(variances)));
    return band;
}

TrackFit fit_tracks(Tracks tracks, bool knows_cohort, const Threshold& cut) {
    const std::size_t nodes = count_nodes(tracks, &Track::series);
    TrackFit fit{.knows_cohort = knows_cohort};
    std::vector<double> lengths;
    for (const Track* track : tracks) lengths.push_back(static_cast<double>(track->levels.size()));
    fit.results = static_cast<std::size_t>(median_of(lengths));
    fit_noise(tracks, nodes, fit);
    fit.min_dip = cut.tolerance(fit.noise);
    if (fit.noise.count == 0 || nodes < min_voters) return fit;
    std::vector<double> moves;
    std::vector<double> move_variances;
    std::vector<double> typical_variances;
    std::set<std::uint32_t> dipped;
    std::size_t falls = 1;
    std::size_t results = 0;
    for (const Track* track : tracks) {
        const std::size_t recent = std::clamp<std::size_t>(track->levels.size() / 3, 1, 5);
        const Baseline baseline = baseline_of(track->levels, recent);
        moves.push_back(median_of(std::span(track->levels).last(recent)) - baseline.level);
        move_variances.push_back(variance_of_median(recent) + baseline.variance);
        typical_variances.push_back(variance_of_median(track->levels.size()));
        falls += falls_in(track->levels, fit.min_dip).size();
        results += track->levels.size();
        const double dip = deepest_dip(*track, fit.min_dip);
        if (dip > 0) dipped.insert(track->series->latest.node);
        fit.deepest_dip = std::max(fit.deepest_dip, dip);
    }
    fit.fall_rate = static_cast<double>(falls) / static_cast<double>(results);
    if (dipped.size() < 2) fit.deepest_dip = 0;
    if (!knows_cohort) return fit;
    sort_levels(moves);
    fit.wander = without_noise(fit_band(moves), move_variances, fit.noise).spread;
    std::vector<double> typicals = typicals_of(tracks);
    const double weight = tracks[0]->is_relative ? 1 : independence(nodes, tracks.size());
    const RobustFit devices = fit_population(typicals, cut, weight).healthy;
    // Where most read the same, they are rounded, and more results tell no more than one.
    constexpr double rounding_error = 1e-9;
    if (devices.spread > rounding_error) fit.devices = without_noise(devices, typical_variances, fit.noise);
    return fit;
}

}  // namespace

std::vector<std::size_t> falls_in(std::span<const double> levels, double min_depth) {
    std::vector<std::size_t> falls;
    for (std::size_t i = 1; i < levels.size(); ++i) {
        if (levels[i - 1] - levels[i] > min_depth &&
            (falls.empty() || levels[i - 1] > levels[falls.back()] + min_depth / 2))
            falls.push_back(i);
    }
    return falls;
}

double deepest_dip(const Track& track, double min_depth) {
    double deepest = 0;
    for (std::size_t i = 0; i + 1 < track.levels.size(); ++i) {
        const double before = i > 0 ? track.levels[i - 1] : track.levels[1];
        const double depth = std::min(before, track.levels[i + 1]) - track.levels[i];
        if (depth > min_depth && track.typical - track.levels[i] > depth / 3)
            deepest = std::max(deepest, depth);
    }
    return deepest;
}

HistoryModel::HistoryModel(const FleetIndex& fleet, std::span<const MetricState> states,
                           std::span<const CohortTrend> trends,
                           std::span<const std::vector<DeviceSeries>> panel)
    : fleet_(fleet),
      states_(states),
      trends_(trends),
      fits_(4 * states.size()),
      dips_(states.size()),
      panel_tracks_(panel.size()) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> firsts;
    for (std::uint32_t i = 0; const FleetIndex::MetricGroup& column : fleet.columns())
        first_of_benchmark_.push_back(
            firsts.try_emplace({column.cohort, column.benchmark}, i++).first->second);
    parallel_for(panel.size(), [&](std::size_t node) { panel_tracks_[node] = tracks_of(panel[node]); });
    std::vector<std::vector<const Track*>> by_kind(fits_.size());
    for (const std::vector<Track>& tracks : panel_tracks_) {
        for (const Track& track : tracks) by_kind[kind_of(track)].push_back(&track);
    }
    parallel_for(fits_.size(), [&](std::size_t kind) {
        if (by_kind[kind].empty()) return;
        const std::uint32_t column = by_kind[kind][0]->series->column;
        fits_[kind] =
            fit_tracks(by_kind[kind], !trends[column].moments.empty(), fleet.cut(fleet.columns()[column]));
    });
    for (std::uint32_t column = 0; column < states.size(); ++column)
        dips_[first_of_benchmark_[column]] = std::max(deepest_dip(column), fit_of(column).deepest_dip);
}

std::optional<std::pair<std::uint32_t, std::uint32_t>> HistoryModel::pool_of(
    const DeviceSeries& series) const {
    const MetricState& state = states_[series.column];
    if (state.criterion == nullptr || state.slower.count > 0 || state.scale.kind != Scale::Kind::ratio)
        return std::nullopt;
    return std::pair(first_of_benchmark_[series.column], series.latest.place);
}

std::size_t HistoryModel::kind_of(const Track& track) const {
    const std::size_t column = track.series->column;
    return (track.metrics > 1 ? 4 * std::size_t{first_of_benchmark_[column]} + 2 : 4 * column) +
           (track.is_relative ? 1 : 0);
}

std::vector<Track> HistoryModel::tracks_of(std::span<const DeviceSeries> node) const {
    std::vector<Track> tracks;
    tracks.reserve(3 * node.size());
    for (const DeviceSeries& series : node) {
        const MetricState& state = states_[series.column];
        if (state.scale.kind == Scale::Kind::counter) continue;
        Track& track = tracks.emplace_back(Track{&series, trends_[series.column].own_levels(series)});
        const double expected = state.expected_level(series.latest);
        for (double& level : track.levels) level -= expected;
        track.typical = median_of(track.levels);
    }
    add_by(
        tracks, [&](const Track& track) { return pool_of(*track.series); },
        [&](Tracks metrics) { add_pooled(metrics, tracks); });
    add_by(
        tracks, [&](const Track& track) { return std::optional(kind_of(track)); },
        [&](Tracks siblings) {
            const MetricState& state = states_[siblings[0]->series->column];
            add_relative(siblings, state.criterion == nullptr ? HUGE_VAL : state.tolerance, tracks);
        });
    return tracks;
}

}  // namespace fleetvet::validator
