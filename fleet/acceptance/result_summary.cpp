#include "fleet/acceptance/result_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/storage_target.hpp"
#include "core/results/synthetic_run.hpp"
#include "core/stats/ecdf.hpp"
#include "fleet/acceptance/round_review.hpp"
#include "fleet/acceptance/round_tally.hpp"
#include "fleet/acceptance/spec.hpp"
#include "history/results/selection.hpp"
#include "validator/evidence/metric_name.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

/// One series of one node.
struct DeviceRuns {
    const Series* series = nullptr;
    /// Of an even number of runs the better middle one, so that one bad run of two is not it.
    double median = 0;
    double worst = 0;
    std::size_t runs = 0;
    double kept = 1;  ///< See `share_kept`.
};

/// What a series is to the acceptance.
struct SeriesRole {
    Better better = Better::unknown;
    std::optional<std::size_t> line;

    /// Above 1 if `value` is the better.
    [[nodiscard]] double ratio(double value, double to) const {
        return value == to ? 1 : better == Better::higher ? value / to : to / value;
    }
};

/// The share of its first speed that a device has at the end, if it has fallen by more than its last runs
/// scatter; or else 1. The first is the median of three runs, since a cold part may be faster in one.
double share_kept(std::span<const double> runs, const SeriesRole& role) {
    constexpr std::size_t at_each_end = 3;
    if (runs.size() < 2 * at_each_end || std::ranges::min(runs) <= 0) return 1;
    const double first = median_of(runs.first(at_each_end));
    auto [worst, best] = std::ranges::minmax(runs.last(at_each_end));
    if (role.better == Better::lower) std::swap(worst, best);
    return role.ratio(best, first) < role.ratio(worst, best) ? role.ratio(best, first) : 1;
}

class ResultSummarizer {
public:
    ResultSummarizer(FleetView& view, std::int64_t snapshot_before, Acceptance& acceptance)
        : options_(view.options()),
          snapshot_before_(snapshot_before),
          acceptance_(acceptance),
          spec_(acceptance.spec),
          selection_(view.store(),
                     {.nodes = options_.delivery->nodes, .since = acceptance.started - max_clock_skew}),
          devices_(acceptance.nodes.size()),
          lines_met_(acceptance.nodes.size()) {}

    ResultSummary summarize() {
        for (std::size_t node = 0; node < devices_.size(); ++node) read_node(node);
        summarize_delivery();
        std::set<std::pair<std::size_t, std::size_t>> met_together;
        for (const std::set<std::size_t>& lines : std::set(lines_met_.begin(), lines_met_.end())) {
            for (const std::size_t one : lines) {
                for (const std::size_t other : lines) met_together.emplace(one, other);
            }
        }
        for (std::size_t node = 0; node < devices_.size(); ++node) {
            summarize_node(node);
            require_lines(node, met_together);
        }
        return {find_falls(), meet_reference()};
    }

private:
    using MetricKey =
        std::tuple<std::string_view, std::string_view, std::string_view, std::string_view, std::string_view>;

    [[nodiscard]] MetricKey key_of(std::size_t node, const Series& of) const {
        return {acceptance_.judgement.nodes[node].cohort, of.benchmark, of.metric, of.unit, of.model};
    }

    /// Only speeds, and whatever the spec names, have a direction here.
    const SeriesRole& role_of(const std::shared_ptr<const Series>& series) {
        const auto [known, is_new] = roles_.try_emplace(series.get());
        if (!is_new) return known->second;
        kept_.push_back(series);
        SeriesRole& role = known->second;
        role.line = spec_line_for(spec_, *series, options_.settings);
        if (role.line || (series->outcome == Outcome::ok && is_performance_metric(*series)))
            role.better = validator::direction_of(*series, options_.settings);
        return role;
    }

    void read_node(std::size_t node) {
        std::map<Series, std::pair<const Series*, std::vector<double>>> values;
        std::map<std::string, std::vector<std::string>, NaturalLess> parts;
        for (const Snapshot& snapshot : selection_.spread(acceptance_.nodes[node].node)) {
            if (snapshot.sequence <= snapshot_before_) continue;
            acceptance_.is_synthetic = acceptance_.is_synthetic || snapshot.run.starts_with(synthetic_run);
            for (std::size_t i = 0; i < snapshot.size(); ++i) {
                const auto& series = (*snapshot.layout)[i];
                if (role_of(series).better == Better::unknown) continue;
                values.try_emplace(*series, series.get(), std::vector<double>())
                    .first->second.second.push_back(snapshot.medians[i]);
            }
            // Two benchmarks may each have their own kind of id for one device.
            for (const auto& [device, part] : snapshot.parts) {
                std::vector<std::string>& ids = parts[device + " of " + snapshot.series(0).benchmark];
                if (std::ranges::count(ids, part) == 0) ids.push_back(part);
            }
        }
        for (auto& [name, of_series] : values) {
            auto& [series, runs] = of_series;
            const double kept = share_kept(runs, roles_.at(series));
            std::ranges::sort(runs);
            if (roles_.at(series).better == Better::lower) std::ranges::reverse(runs);
            devices_[node].push_back({series, runs[runs.size() / 2], runs.front(), runs.size(), kept});
            if (const auto line = roles_.at(series).line) lines_met_[node].insert(*line);
        }
        const auto changed =
            std::ranges::find_if(parts, [](const auto& one) { return one.second.size() > 1; });
        if (changed != parts.end())
            add(node, untested("", fmt::format("a part was changed during the burn-in: {} was {}",
                                               changed->first, join(changed->second, ", then "))));
    }

    void summarize_delivery() {
        std::map<MetricKey, std::pair<const Series*, std::vector<double>>> metrics;
        for (std::size_t node = 0; node < devices_.size(); ++node) {
            for (const DeviceRuns& device : devices_[node]) {
                auto& [series, medians] = metrics[key_of(node, *device.series)];
                series = device.series;
                medians.push_back(device.median);
            }
        }
        for (const auto& [key, metric] : metrics) {
            const Series& of = *metric.first;
            const SeriesRole& role = roles_.at(&of);
            auto [worst, best] = std::ranges::minmax(metric.second);
            if (role.better == Better::lower) std::swap(worst, best);
            acceptance_.results.push_back(
                {std::string(std::get<0>(key)), of.benchmark, of.metric, of.unit, metric.second.size(), worst,
                 medians_[key] = median_of(metric.second), best, limit_of(role), reference_of(of)});
        }
    }

    [[nodiscard]] std::optional<double> reference_of(const Series& series) const {
        const auto reference = std::ranges::find_if(
            options_.references, [&](const ModelReference& one) { return line_covers(one, series); });
        return reference == options_.references.end() ? std::nullopt : std::optional(reference->value);
    }

    [[nodiscard]] std::map<std::string, std::set<std::size_t>> meet_reference() const {
        std::map<std::string, std::set<std::size_t>> nodes;
        for (std::size_t node = 0; node < devices_.size(); ++node) {
            std::map<std::string, bool> meets;
            for (const DeviceRuns& device : devices_[node]) {
                const Series& of = *device.series;
                if (const auto reference = reference_of(of))
                    meets.try_emplace(of.benchmark, true).first->second &=
                        device.median >= min_share_of_reference * *reference;
            }
            for (const auto& [benchmark, all_meet] : meets) {
                if (all_meet) nodes[benchmark].insert(node);
            }
        }
        return nodes;
    }

    /// A storage target's speed varies with its other users, for all nodes at once.
    [[nodiscard]] std::vector<FleetFinding> find_falls() const {
        constexpr std::size_t min_devices = 3;
        std::map<MetricKey, std::vector<double>> shares;
        for (std::size_t node = 0; node < devices_.size(); ++node) {
            for (const DeviceRuns& device : devices_[node])
                shares[key_of(node, *device.series)].push_back(device.kept);
        }
        std::map<std::string_view, FleetFinding> by_cohort;
        for (auto& [key, kept] : shares) {
            const auto& [cohort, benchmark, metric, unit, model] = key;
            std::ranges::sort(kept);
            const double typical = kept[kept.size() / 2];
            if (kept.size() < min_devices || typical >= options_.settings.alpha ||
                is_storage_benchmark(benchmark))
                continue;
            FleetFinding& fall = by_cohort[cohort];
            fall.metrics.push_back(fmt::format("{}/{}", benchmark, metric));
            if (fall.deviation && *fall.deviation <= typical - 1) continue;
            std::tie(fall.cohort, fall.benchmark, fall.metric, fall.deviation) =
                std::tuple(cohort, benchmark, metric, typical - 1);
            std::swap(fall.metrics.front(), fall.metrics.back());
        }
        std::vector<FleetFinding> falls;
        for (auto& [cohort, fall] : by_cohort) {
            fall.kind = FleetFinding::Kind::change;
            fall.severity = Verdict::defective;
            fall.confirmed = true;
            fall.message = fmt::format(
                "most of {} ended the burn-in up to {} slower than it began, on {}; look at what its nodes "
                "share, such as cooling and power",
                validator::cohort_phrase(fall.cohort), validator::format_percent(*fall.deviation),
                validator::some_of(fall.metrics));
            falls.push_back(std::move(fall));
        }
        return falls;
    }

    [[nodiscard]] std::optional<double> limit_of(const SeriesRole& role) const {
        return role.line ? std::optional(spec_[*role.line].limit) : std::nullopt;
    }

    void summarize_node(std::size_t node) {
        // By line and benchmark. What has no line comes last.
        std::map<std::pair<std::size_t, std::string_view>, std::pair<double, const DeviceRuns*>> weakest;
        std::set<std::string_view> in_spec;
        for (const DeviceRuns& device : devices_[node]) {
            const SeriesRole& role = roles_.at(device.series);
            const std::string& benchmark = device.series->benchmark;
            const double ratio =
                role.ratio(device.median, limit_of(role).value_or(medians_.at(key_of(node, *device.series))));
            const std::pair<std::size_t, std::string_view> key{role.line.value_or(spec_.size()), benchmark};
            auto& so_far = weakest.try_emplace(key, ratio, &device).first->second;
            if (ratio < so_far.first) so_far = {ratio, &device};
            if (role.line) in_spec.insert(benchmark);
        }
        for (const auto& [key, found] : weakest) {
            if (key.first == spec_.size() && in_spec.contains(key.second)) continue;
            const auto& [ratio, device] = found;
            const Series& of = *device->series;
            const std::optional<double> limit = limit_of(roles_.at(&of));
            acceptance_.nodes[node].results.push_back(
                {of.benchmark, of.metric, of.peer.empty() ? of.device : of.device + '>' + of.peer, of.unit,
                 device->median, device->worst, medians_.at(key_of(node, of)), limit, limit && ratio < 1});
            if (limit && ratio < 1) add_miss(node, *device, *limit, ratio);
        }
    }

    /// Each round may have passed on its rerun.
    void add_miss(std::size_t node, const DeviceRuns& device, double limit, double ratio) {
        const Series& of = *device.series;
        const NodeVerdict& verdict = acceptance_.judgement.nodes[node];
        const auto tells_it = [&](const Finding& one) {
            return is_below_limit(one) && one.benchmark == of.benchmark;
        };
        if (std::ranges::any_of(verdict.findings, tells_it) || std::ranges::any_of(verdict.waived, tells_it))
            return;
        Finding finding{.severity = Verdict::defective,
                        .symptom = Symptom::floor,
                        .against = Against::rule,
                        .benchmark = of.benchmark,
                        .metric = of.metric,
                        .device = of.device,
                        .peer = of.peer,
                        .unit = of.unit,
                        .deviation = ratio - 1,
                        .observed = device.median,
                        .expected = limit};
        finding.message =
            fmt::format("{} is {}, in the median of {}", validator::subject_of(finding),
                        validator::comparison_of(finding, "the spec"), counted(device.runs, "run"));
        add(node, std::move(finding));
    }

    /// A line is not for a node that has no part of its model, and has met a line for another model in its
    /// place: one that no node has met together with it.
    void require_lines(std::size_t node, const std::set<std::pair<std::size_t, std::size_t>>& met_together) {
        const DeliveredNode& own = acceptance_.nodes[node];
        for (std::size_t i = 0; i < spec_.size(); ++i) {
            const Floor& line = spec_[i];
            std::size_t fewest_runs = SIZE_MAX;
            bool has_model = line.model == "*";
            for (const DeviceRuns& device : devices_[node]) {
                has_model = has_model || matches_pattern(line.model, device.series->model);
                // An earlier line may have taken its place here.
                if (line_covers(line, *device.series)) fewest_runs = std::min(fewest_runs, device.runs);
            }
            const auto stands_in = [&](std::size_t other) { return !met_together.contains({i, other}); };
            if (fewest_runs == SIZE_MAX ? !has_model && met_together.contains({i, i}) &&
                                              std::ranges::any_of(lines_met_[node], stands_in)
                                        : fewest_runs >= own.whole_rounds)
                continue;
            add(node, untested(line.benchmark,
                               fmt::format(
                                   "{} {}{} was not measured{}, though the spec has it at {}", line.benchmark,
                                   line.metric, line.model == "*" ? "" : " of " + line.model,
                                   fewest_runs == SIZE_MAX ? "" : " in every round", line.spec_line)));
        }
    }

    void add(std::size_t node, Finding finding) {
        acceptance_.judgement.nodes[node].findings.push_back(std::move(finding));
    }

    const JudgeOptions& options_;
    std::int64_t snapshot_before_;
    Acceptance& acceptance_;
    const std::vector<Floor>& spec_;
    history::Selection selection_;
    Layout kept_;  // so that no other series takes the address of one in `roles_`
    std::map<const Series*, SeriesRole> roles_;
    std::vector<std::vector<DeviceRuns>> devices_;  // by node, as is the next
    std::vector<std::set<std::size_t>> lines_met_;
    std::map<MetricKey, double> medians_;
};

}  // namespace

ResultSummary summarize_results(FleetView& view, std::int64_t snapshot_before, Acceptance& acceptance) {
    return ResultSummarizer(view, snapshot_before, acceptance).summarize();
}

}  // namespace fleetvet::fleet
