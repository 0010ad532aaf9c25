#include "validator/evidence/impossible_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/results/monitors.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/evidence/metric_name.hpp"
#include "validator/evidence/shared_fault.hpp"

namespace fleetvet::validator {
namespace {

/// The latest values of a metric that reads 0 or less somewhere.
struct Readings {
    std::vector<double> positive;
    std::size_t others = 0;
    std::set<const NodeResults*> nodes;
    std::set<const NodeResults*> nodes_with_others;
    bool is_of_pairs = false;
    bool rejects_zero = false;
    bool rejects_negative = false;
};

/// Whether the values lie together and far from 0, unlike counts of events.
bool are_tight(const std::vector<double>& positive) {
    constexpr std::size_t min_values = 3;
    constexpr double max_ratio = 1.25;  // of the quartiles
    if (positive.size() < min_values) return false;
    const Ecdf values(positive);
    return values.quantile(0.75) < max_ratio * values.quantile(0.25);
}

void decide(const MetricName& name, const EvidenceRules& rules, Readings& readings) {
    const bool is_time = is_time_unit(name.unit);
    const bool is_rate = is_rate_unit(name.unit);
    const bool was_positive =
        rules.is_positive &&
        rules.is_positive({name.cohort, name.benchmark, name.metric, name.unit, {.better = name.better}});
    const bool most_are_positive = readings.positive.size() > readings.others;
    if (name.better == Better::lower) {
        readings.rejects_zero =
            was_positive || ((most_are_positive || is_time) && are_tight(readings.positive));
        readings.rejects_negative = readings.rejects_zero || is_time || is_rate;
        return;
    }
    const bool has_standard = was_positive || !readings.positive.empty();
    // A table of pairs may have a diagonal of zeros on every node.
    const bool is_widespread =
        !most_are_positive ||
        (!readings.is_of_pairs && 2 * readings.nodes_with_others.size() > readings.nodes.size());
    // Zeros that are half of a small cohort would set its standard, and so pass.
    const bool would_pass = is_rate && !was_positive && !most_are_positive && !readings.is_of_pairs;
    readings.rejects_zero =
        (is_rate || was_positive || are_tight(readings.positive)) && is_widespread &&
        (readings.nodes_with_others.size() >= min_sharing_nodes || !has_standard || would_pass);
    readings.rejects_negative = readings.rejects_zero || is_time || is_rate;
}

class ValueScreen {
public:
    ValueScreen(std::span<NodeResults> nodes, const JudgementSettings& settings)
        : nodes_(nodes), settings_(settings) {}

    void run(const EvidenceRules& rules) {
        for_each_fresh([&](const NodeResults&, const Snapshot& snapshot) {
            for (std::size_t i = 0; i < snapshot.size(); ++i) {
                if (snapshot.medians[i] <= 0 && is_quantity(snapshot.series(i)) &&
                    seen_[snapshot.cohort].insert(&snapshot.series(i)).second)
                    metrics_.try_emplace(name_of(snapshot, i));
            }
        });
        std::erase_if(metrics_, [](const auto& metric) { return metric.first.better == Better::unknown; });
        if (metrics_.empty()) return;
        gather();
        for (auto& [name, readings] : metrics_) decide(name, rules, readings);
        for_each_fresh([&](const NodeResults&, Snapshot& snapshot) { reject_in(snapshot); });
    }

private:
    using Watched = std::vector<std::pair<std::uint32_t, Readings*>>;

    static bool is_quantity(const Series& series) {
        return series.outcome == Outcome::ok && is_performance_metric(series);
    }

    void for_each_fresh(auto visit) {
        for (NodeResults& node : nodes_) {
            for (Snapshot& snapshot : std::span(node.snapshots).first(node.fresh)) visit(node, snapshot);
        }
    }

    [[nodiscard]] MetricName name_of(const Snapshot& snapshot, std::size_t index) const {
        const Series& of = snapshot.series(index);
        return {snapshot.cohort, of.benchmark, of.metric, of.unit, direction_of(of, settings_)};
    }

    const Watched& watched_in(const Snapshot& snapshot) {
        const auto [known, is_new] = watched_.try_emplace({snapshot.layout, snapshot.cohort});
        if (!is_new) return known->second;
        std::unordered_map<const Series*, Readings*>& of_series = readings_of_series_[snapshot.cohort];
        for (std::uint32_t i = 0; i < snapshot.size(); ++i) {
            const auto [series, is_new_series] = of_series.try_emplace(&snapshot.series(i));
            if (is_new_series && is_quantity(snapshot.series(i))) {
                const auto metric = metrics_.find(name_of(snapshot, i));
                if (metric != metrics_.end()) series->second = &metric->second;
            }
            if (series->second != nullptr) known->second.emplace_back(i, series->second);
        }
        return known->second;
    }

    void gather() {
        for (const NodeResults& node : nodes_) {
            std::set<const Series*> newer;
            for (const Snapshot& snapshot : std::span(node.snapshots).first(node.fresh)) {
                for (const auto& [index, readings] : watched_in(snapshot)) {
                    if (node.fresh > 1 && !newer.insert(&snapshot.series(index)).second) continue;
                    readings->nodes.insert(&node);
                    readings->is_of_pairs = !snapshot.series(index).peer.empty();
                    if (snapshot.medians[index] > 0) {
                        readings->positive.push_back(snapshot.medians[index]);
                    } else {
                        ++readings->others;
                        readings->nodes_with_others.insert(&node);
                    }
                }
            }
        }
    }

    void reject_in(Snapshot& snapshot) {
        std::vector<std::uint32_t> rejected;
        for (const auto& [index, readings] : watched_in(snapshot)) {
            const double value = snapshot.medians[index];
            if (value > 0 || !(value == 0 ? readings->rejects_zero : readings->rejects_negative)) continue;
            rejected.push_back(index);
            const std::string& unit = snapshot.series(index).unit;
            const char* const like_others = readings->others == readings->positive.size()
                                                ? ", like half of its cohort"
                                                : ", like most of its cohort";
            snapshot.remarks[index].detail = fmt::format(
                "it reads {:g}{}{}{}", value, unit.empty() ? "" : " ", unit,
                value == 0 && snapshot.series(index).better == Better::higher ? like_others
                                                                              : ", which cannot be true");
        }
        if (rejected.empty()) return;
        std::shared_ptr<const Layout>& changed = layouts_[{snapshot.layout, rejected}];
        if (!changed) {
            Layout layout = *snapshot.layout;
            for (const std::uint32_t index : rejected) {
                Series broken = *layout[index];
                broken.outcome = Outcome::error;
                layout[index] = std::make_shared<const Series>(std::move(broken));
            }
            changed = std::make_shared<const Layout>(std::move(layout));
        }
        snapshot.layout = changed;
    }

    std::span<NodeResults> nodes_;
    const JudgementSettings& settings_;
    std::map<std::string, std::set<const Series*>> seen_;  // by cohort, as is the next
    std::map<std::string, std::unordered_map<const Series*, Readings*>> readings_of_series_;
    std::map<MetricName, Readings> metrics_;
    std::map<std::pair<std::shared_ptr<const Layout>, std::string>, Watched> watched_;
    std::map<std::pair<std::shared_ptr<const Layout>, std::vector<std::uint32_t>>,
             std::shared_ptr<const Layout>>
        layouts_;
};

}  // namespace

void reject_impossible_values(std::span<NodeResults> nodes, const JudgementSettings& settings,
                              const EvidenceRules& rules) {
    ValueScreen(nodes, settings).run(rules);
}

}  // namespace fleetvet::validator
