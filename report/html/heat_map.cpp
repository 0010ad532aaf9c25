#include "report/html/heat_map.hpp"

#include <algorithm>
#include <map>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "report/html/page_json.hpp"
#include "validator/model/criterion_fit.hpp"

namespace fleetvet::report {
namespace {

constexpr std::size_t fleet_quantiles = 101;

/// The index of `name` among `names`, which are in natural order; their number if it is none of them.
std::size_t position_of(const std::vector<std::string>& names, const std::string& name) {
    const auto found = std::ranges::lower_bound(names, name, NaturalLess{});
    return found != names.end() && *found == name ? static_cast<std::size_t>(found - names.begin())
                                                  : names.size();
}

}  // namespace

HeatMap::HeatMap(const ReportContent& content) : fleet_(content.fleet), yardsticks_(fleet_.columns().size()) {
    list_benchmarks(content.judgement, content.filter);
    weakest_.resize(fleet_.nodes().size() * benchmarks_.size());
    std::vector<std::vector<std::uint32_t>> columns(benchmarks_.size() + 1);
    for (std::uint32_t column = 0; column < yardsticks_.size(); ++column) {
        const Criterion& names = fleet_.columns()[column].blank;
        if (content.filter.has_metric(names.benchmark, names.metric))
            columns[position_of(benchmarks_, names.benchmark)].push_back(column);
    }
    parallel_for(columns.size(), [&](std::size_t benchmark) {
        for (const std::uint32_t column : columns[benchmark])
            measure(column, benchmark, content.references.criteria);
    });
}

void HeatMap::list_benchmarks(const Judgement& judgement, const ResultFilter& filter) {
    std::map<std::string, bool> has_findings;
    for (const validator::FleetIndex::MetricGroup& column : fleet_.columns()) {
        if (column.devices > 0 && filter.has_cohort(column.blank.cohort) &&
            filter.has_metric(column.blank.benchmark, column.blank.metric))
            has_findings[column.blank.benchmark] = false;
    }
    for (const NodeVerdict& node : judgement.nodes) {
        for (const Finding& finding : node.findings) has_findings[finding.benchmark] = true;
    }
    for (const FleetFinding& finding : judgement.findings) {
        if (finding.severity < Verdict::suspect || finding.kind == FleetFinding::Kind::change) continue;
        has_findings[finding.benchmark] = true;
        for (const std::string& node : finding.nodes) behind_faults_.emplace(node, finding.benchmark);
    }
    has_findings.erase("");
    for (const bool wanted : {true, false}) {
        for (const auto& [name, found] : has_findings) {
            if (found == wanted && benchmarks_.size() < max_benchmarks) benchmarks_.push_back(name);
        }
    }
    left_out_ = has_findings.size() - benchmarks_.size();
    std::ranges::sort(benchmarks_, NaturalLess{});
}

void HeatMap::measure(std::uint32_t column, std::size_t benchmark, const Criteria& criteria) {
    const std::vector<validator::Sample> samples = fleet_.samples(column);
    if (samples.empty()) return;
    const validator::FleetIndex::MetricGroup& of = fleet_.columns()[column];
    Reference& yardstick = yardsticks_[column];
    const Criterion* criterion = yardstick.criterion = criteria.find(of.blank);
    const bool counts = criterion != nullptr && criterion->scale.kind == Scale::Kind::counter;
    std::vector<double> values;
    for (const validator::Sample& sample : samples)
        values.push_back(counts ? validator::count_of(sample.steps()) : sample.median);
    if (of.is_fleet()) yardstick.fleet = quantiles_of(values, fleet_quantiles);

    std::vector<double> levels;
    if (criterion != nullptr) {
        levels = offsets_of(*criterion, fleet_, samples);
        for (std::size_t i = 0; i < levels.size(); ++i)
            levels[i] = criterion->scale.level(values[i]) - levels[i];
        yardstick.tolerance = fleet_.cut(of).tolerance(criterion->level);
        yardstick.center = criterion->level.center;
        const double present = median_of(levels);
        const bool speaks_for_cohort =
            of.nodes >= 2 && 2 * of.nodes > criterion->nodes && !criterion->is_split();
        const double reach = std::max(fleet_.cut(of).min_deviation(), criterion->level.spread) / 2;
        if (!counts && speaks_for_cohort && present < yardstick.center - reach) yardstick.center = present;
    }
    if (benchmark == benchmarks_.size()) return;
    for (std::size_t i = 0; i < samples.size(); ++i) {
        Weakest result{column, samples[i].place, values[i]};
        if (counts) {
            // A counter at its usual level says less of a node than any rate does.
            const double excess = values[i] - criterion->scale.value(yardstick.center);
            result.share = excess > 0 ? values[i] / std::max(criterion->counter_limit, 1.0) : -1e9;
        } else if (criterion != nullptr) {
            result.share = (yardstick.center - levels[i]) / std::max(yardstick.tolerance, 1e-12);
            result.deviation = criterion->scale.deviation(levels[i], yardstick.center);
        }
        Weakest& weakest = weakest_[samples[i].node * benchmarks_.size() + benchmark];
        std::optional<double> worst = weakest.worst_deviation;
        if (result.deviation && (!worst || result.deviation < worst)) worst = result.deviation;
        if (weakest.column == validator::FleetIndex::none || result.share > weakest.share) weakest = result;
        weakest.worst_deviation = worst;
    }
}

std::uint32_t HeatMap::find_node(const std::string& name) const {
    const validator::FleetIndex::Node* found = fleet_.find_node(name);
    return found == nullptr ? validator::FleetIndex::none
                            : static_cast<std::uint32_t>(found - fleet_.nodes().data());
}

std::optional<HealthyBand> HeatMap::band(std::uint32_t column, std::uint32_t place) const {
    const Reference& yardstick = yardsticks_[column];
    if (yardstick.criterion == nullptr) return std::nullopt;
    const Criterion& criterion = *yardstick.criterion;
    const Scale& scale = criterion.scale;
    if (scale.kind == Scale::Kind::counter)
        return HealthyBand{0, scale.value(yardstick.center), criterion.counter_limit};
    const double center = yardstick.center + offset_at(criterion, fleet_, place);
    const double worse = scale.value(center - yardstick.tolerance);
    const double better = scale.value(center + yardstick.tolerance);
    return HealthyBand{std::min(worse, better), scale.value(center), std::max(worse, better)};
}

std::span<const Weakest> HeatMap::weakest(std::uint32_t node) const {
    if (node == validator::FleetIndex::none) return {};
    return std::span(weakest_).subspan(node * benchmarks_.size(), benchmarks_.size());
}

std::string HeatMap::heat(const NodeVerdict& verdict) const {
    std::string cells;
    for (const Weakest& result : weakest(find_node(verdict.node))) {
        if (result.share) {
            cells += static_cast<char>('0' + static_cast<int>(std::clamp(*result.share * 10, 0.0, 9.0)));
        } else {
            cells += result.column == validator::FleetIndex::none ? '.' : 'u';
        }
    }
    cells.resize(benchmarks_.size(), '.');
    for (const Finding& finding : verdict.waived) {
        const std::size_t cell = position_of(benchmarks_, finding.benchmark);
        if (cell < cells.size()) cells[cell] = 'w';
    }
    std::vector<Verdict> worst(cells.size(), Verdict::healthy);
    for (const Finding& finding : verdict.findings) {
        const std::size_t cell = position_of(benchmarks_, finding.benchmark);
        if (cell == cells.size() || finding.severity <= worst[cell]) continue;
        worst[cell] = finding.severity;
        cells[cell] = to_string(finding.severity).front();
    }
    for (auto [one, end] = behind_faults_.equal_range(verdict.node); one != end; ++one) {
        const std::size_t cell = position_of(benchmarks_, one->second);
        if (cell < cells.size() && worst[cell] < Verdict::suspect) cells[cell] = 'p';
    }
    return cells;
}

}  // namespace fleetvet::report
