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
#include "validator/model/knob.hpp"

namespace fleetvet::validator {
namespace {

/// A median of fewer follows the one that is at fault.
constexpr std::size_t min_voters = 3;

using Tracks = std::span<const Track* const>;

/// By age, the latest first: how far most of `tracks` then lay from their typical levels.
std::vector<double> common_swing(Tracks tracks) {
    std::vector<double> swing;
    std::vector<double> votes;
    for (std::size_t age = 0;; ++age, votes.clear()) {
        for (const Track* track : tracks) {
            if (age < track->levels.size()) votes.push_back(track->levels.end()[-1 - std::ptrdiff_t(age)] - track->typical);
        }
        if (votes.size() < std::min(min_voters, tracks.size())) return swing;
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
    Track pooled{metrics[0]->series, {swing.rbegin(), swing.rend()}, median_of(typicals_of(metrics)), false, metrics.size()};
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
    std::vector<const Track*> sorted;
    for (const Track& track : tracks) {
        if (key(track)) sorted.push_back(&track);
    }
    std::ranges::stable_sort(sorted, {}, [&](const Track* track) { return key(*track); });
    for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
        end = std::find_if(first, sorted.end(), [&](const Track* track) { return key(*track) != key(**first); });
        add(Tracks(first, end));
    }
}

std::size_t count_nodes(Tracks tracks) {
    std::set<std::uint32_t> nodes;
    for (const Track* track : tracks) nodes.insert(track->series->latest.node);
    return nodes.size();
}

void fit_noise(Tracks tracks, std::size_t nodes, TrackFit& fit) {
    // A few devices cannot outvote the fall that is being judged, so their latest step is left out.
    const std::size_t skipped = nodes < min_voters ? 1 : 0;
    std::vector<double> steps;
    std::vector<double> residuals;
    std::vector<double> rises;
    for (const Track* track : tracks) {
        for (std::size_t i = 1; i + skipped < track->levels.size(); ++i) {
            steps.push_back((track->levels[i] - track->levels[i - 1]) / std::numbers::sqrt2);
            steps.push_back(-steps.back());  // the spread is about zero, wherever the steps' own center is
            residuals.push_back(track->levels[i] - track->typical);
            rises.push_back(std::min(track->levels[i], track->levels[i - 1]) - track->typical);
        }
    }
    if (steps.size() < 4) return;
    sort_levels(steps);
    fit.noise = fit_band(steps, independence(nodes, tracks.size()) / 3);  // neighbouring steps share a result
    fit.noise.count += 1;
    // The median of a few devices takes some of their own noise with it.
    if (fit.knows_cohort) fit.noise.spread *= std::sqrt(1 + 2 / static_cast<double>(tracks.size()));
    // Far enough out to show the tail, and too common for dips and faults to reach.
    const double share = K("SH", 0.02);
    const auto rank = static_cast<std::size_t>(share * static_cast<double>(residuals.size()));
    if (rank < 10) return;
    place_rank(residuals, rank);
    place_rank(rises, rises.size() - 1 - rank / 4);
    fit.rise = rises[rises.size() - 1 - rank / 4];
    for (const double dof : {30., 12., 8., 6., 5., 4., 3.}) {
        fit.tail_dof = dof;
        if (student_upper_quantile(share, dof) * fit.noise.spread >= -K("TF", 1.0) * residuals[rank]) break;
    }
}

/// Takes the noise out of a band of values that each have `variances` times its variance.
RobustFit without_noise(RobustFit band, std::span<const double> variances, const RobustFit& noise) {
    band.spread = std::sqrt(std::max(0.0, band.spread * band.spread - noise.spread * noise.spread * median_of(variances)));
    return band;
}

TrackFit fit_tracks(Tracks tracks, bool knows_cohort, const Threshold& cut) {
    const std::size_t nodes = count_nodes(tracks);
    TrackFit fit{.knows_cohort = knows_cohort};
    std::vector<double> lengths;
    for (const Track* track : tracks) lengths.push_back(static_cast<double>(track->levels.size()));
    fit.results = static_cast<std::size_t>(median_of(lengths));
    fit_noise(tracks, nodes, fit);
    if (fit.noise.count == 0 || nodes < min_voters) return fit;
    std::vector<double> moves;
    std::vector<double> move_variances;
    std::vector<double> typical_variances;
    std::set<std::uint32_t> dipped;
    const double min_dip = cut.tolerance(fit.noise);
    for (const Track* track : tracks) {
        const std::size_t recent = std::clamp<std::size_t>(track->levels.size() / 3, 1, 5);
        const Baseline baseline = baseline_of(track->levels, recent);
        moves.push_back(median_of(std::span(track->levels).last(recent)) - baseline.level);
        move_variances.push_back(variance_of_median(recent) + baseline.variance);
        typical_variances.push_back(variance_of_median(track->levels.size()));
        const double dip = deepest_dip(*track, min_dip);
        if (dip > 0) dipped.insert(track->series->latest.node);
        fit.deepest_dip = std::max(fit.deepest_dip, dip);
    }
    if (dipped.size() < 2) fit.deepest_dip = 0;
    if (!knows_cohort) return fit;
    sort_levels(moves);
    fit.wander = without_noise(fit_band(moves), move_variances, fit.noise).spread;
    std::vector<double> typicals = typicals_of(tracks);
    const double weight = tracks[0]->is_relative ? 1 : independence(nodes, tracks.size());
    fit.devices = without_noise(fit_population(typicals, cut, weight).healthy, typical_variances, fit.noise);
    if (getenv("FIT")) fprintf(stderr, "%s %s m%zu rel%d noise %.3f dof %.0f wander %.3f dev %.3f rise %.3f dip %.1f\n", tracks[0]->series->latest.series().benchmark.c_str(), tracks[0]->series->latest.series().metric.c_str(), tracks[0]->metrics, tracks[0]->is_relative, 100*fit.noise.spread, fit.tail_dof, 100*fit.wander, 100*fit.devices.spread, 100*fit.rise, 100*fit.deepest_dip); // DEBUG
    return fit;
}

}  // namespace

double deepest_dip(const Track& track, double min_depth) {
    double deepest = 0;
    for (std::size_t i = 0; i + 1 < track.levels.size(); ++i) {
        const double before = i > 0 ? track.levels[i - 1] : track.levels[1];
        const double depth = std::min(before, track.levels[i + 1]) - track.levels[i];
        if (depth > min_depth && track.typical - track.levels[i] > depth / 3) deepest = std::max(deepest, depth);
    }
    return deepest;
}

HistoryModel::HistoryModel(const FleetIndex& fleet, std::span<const MetricState> states,
                           std::span<const CohortTrend> trends, std::span<const std::vector<DeviceSeries>> panel)
    : fleet_(fleet), states_(states), trends_(trends), fits_(4 * states.size()), dips_(states.size()) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> firsts;
    for (std::uint32_t i = 0; const FleetIndex::MetricGroup& column : fleet.columns())
        first_of_benchmark_.push_back(firsts.try_emplace({column.cohort, column.benchmark}, i++).first->second);
    std::vector<std::vector<Track>> by_node(panel.size());
    parallel_for(panel.size(), [&](std::size_t node) { by_node[node] = tracks_of(panel[node]); });
    std::vector<std::vector<const Track*>> by_kind(fits_.size());
    for (const std::vector<Track>& tracks : by_node) {
        for (const Track& track : tracks) by_kind[kind_of(track)].push_back(&track);
    }
    parallel_for(fits_.size(), [&](std::size_t kind) {
        if (by_kind[kind].empty()) return;
        const std::uint32_t column = by_kind[kind][0]->series->column;
        fits_[kind] = fit_tracks(by_kind[kind], !trends[column].moments.empty(), fleet.cut(fleet.columns()[column]));
    });
    for (std::uint32_t column = 0; column < states.size(); ++column)
        dips_[first_of_benchmark_[column]] = std::max(deepest_dip(column), fit_of(column).deepest_dip);
}

std::optional<std::pair<std::uint32_t, std::uint32_t>> HistoryModel::pool_of(const DeviceSeries& series) const {
    const MetricState& state = states_[series.column];
    if (state.criterion == nullptr || state.slower.count > 0 || state.scale.kind != Scale::Kind::ratio) return std::nullopt;
    return std::pair(first_of_benchmark_[series.column], series.latest.place);
}

std::size_t HistoryModel::kind_of(const Track& track) const {
    const std::size_t column = track.series->column;
    return (track.metrics > 1 ? 4 * std::size_t{first_of_benchmark_[column]} + 2 : 4 * column) + (track.is_relative ? 1 : 0);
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
    add_by(tracks, [&](const Track& track) { return pool_of(*track.series); }, [&](Tracks metrics) { add_pooled(metrics, tracks); });
    add_by(tracks, [&](const Track& track) { return std::optional(kind_of(track)); }, [&](Tracks siblings) {
        const MetricState& state = states_[siblings[0]->series->column];
        add_relative(siblings, state.criterion == nullptr ? HUGE_VAL : state.tolerance, tracks);
    });
    return tracks;
}

}  // namespace fleetvet::validator
