#include "selector/signs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <tuple>

#include "core/ecdf.hpp"
#include "core/text.hpp"

namespace fleetvet {
namespace {

constexpr float unmeasured = std::numeric_limits<float>::quiet_NaN();
constexpr std::size_t fewest_peers = 4;
constexpr double least_spread = 0.005;

/// One series in one cohort. A device is compared with those in the same place on other nodes.
struct Column {
    std::string name;
    bool is_counter = false;
    std::vector<float> levels;  ///< By the node's number in the cohort. A count, or a logarithm.
    std::size_t measured = 0;

    double center = 0;
    double spread = 0;
    std::size_t peers = 0;  ///< On which those two rest, and as of when.
    Time as_of = unknown_time;

    /// Once a day, and sooner while the cohort is filling.
    void refresh(Time time) {
        if (measured <= peers + peers / 4 && time - as_of < std::chrono::hours{20}) return;
        std::vector<double> known;
        for (const float level : levels) {
            if (!std::isnan(level)) known.push_back(level);
        }
        peers = known.size();
        as_of = time;
        if (peers < fewest_peers) return;
        center = median_of(known);
        for (double& level : known) level = std::abs(level - center);
        spread = std::max(1.4826 * median_of(known), least_spread);
    }
};

struct Cohort {
    std::map<std::string, std::size_t> numbers;
    std::map<std::tuple<std::string, std::string, std::string, std::string>, Column> columns;
    std::map<std::shared_ptr<const Layout>, std::vector<Column*>> layouts;
};

struct Node {
    Cohort* cohort = nullptr;
    std::size_t number = 0;
    std::map<std::string, std::shared_ptr<const Layout>>
        latest;  ///< The layout that last had each benchmark.
};

/// Null for a series that says nothing of one node's health.
Column* column_of(Cohort& cohort, const Series& series) {
    if (series.outcome != Outcome::ok || series.better == Better::unknown || !series.peer.empty() ||
        !series.group.empty())
        return nullptr;
    const auto [found, is_new] =
        cohort.columns.try_emplace({series.benchmark, series.metric, series.device, series.unit});
    if (is_new) {
        found->second.name =
            (series.device.empty() ? "" : series.device + ' ') + series.benchmark + ' ' + series.metric;
        found->second.is_counter = series.unit == "count" && series.better == Better::lower;
    }
    return &found->second;
}

/// Signs that barely differ would cut a node's history into a spell a night, for nothing.
bool differs(const Sign& a, const Sign& b) {
    const auto apart = [](double x, double y) { return std::abs(std::log1p(x) - std::log1p(y)) > 0.4; };
    return apart(-a.margin, -b.margin) || apart(a.errors, b.errors);
}

}  // namespace

struct SignReader::State {
    std::map<std::string, Cohort> cohorts;
    std::map<std::string, Node> nodes;
    std::set<std::string> unsettled;
};

SignReader::SignReader() : state_(std::make_unique<State>()) {}
SignReader::~SignReader() = default;

void SignReader::add(const Snapshot& snapshot) {
    Cohort& cohort = state_->cohorts[snapshot.cohort];
    const std::size_t number = cohort.numbers.try_emplace(snapshot.node, cohort.numbers.size()).first->second;
    Node& node = state_->nodes[snapshot.node];
    if (node.cohort != &cohort) node = {&cohort, number};
    state_->unsettled.insert(snapshot.node);

    std::vector<Column*>& columns = cohort.layouts[snapshot.layout];
    for (std::size_t i = columns.size(); i < snapshot.size(); ++i)
        columns.push_back(column_of(cohort, snapshot.series(i)));
    const std::string* benchmark = nullptr;
    for (std::size_t i = 0; i < columns.size(); ++i) {
        Column* column = columns[i];
        const double value = snapshot.medians[i];
        if (column == nullptr || (!column->is_counter && value <= 0)) continue;
        const Series& series = snapshot.series(i);
        if (benchmark == nullptr || *benchmark != series.benchmark) {
            benchmark = &series.benchmark;
            node.latest[*benchmark] = snapshot.layout;
        }
        if (column->levels.size() <= number) column->levels.resize(number + 1, unmeasured);
        if (std::isnan(column->levels[number])) ++column->measured;
        column->levels[number] = static_cast<float>(
            column->is_counter ? std::clamp(value, 0.0, 1e9)
                               : std::log(value) * (series.better == Better::lower ? -1 : 1));
    }
}

void SignReader::settle(Time time, IncidentLog& log) {
    for (const std::string& name : state_->unsettled) {
        const Node& node = state_->nodes.at(name);
        Sign sign{time};
        double compared = 1;
        for (const auto& [benchmark, layout] : node.latest) {
            const std::vector<Column*>& columns = node.cohort->layouts.at(layout);
            const auto range =
                std::ranges::equal_range(*layout, benchmark, NaturalLess{},
                                         [](const std::shared_ptr<const Series>& one) -> const std::string& {
                                             return one->benchmark;
                                         });
            for (auto series = range.begin(); series != range.end(); ++series) {
                Column* column = columns[static_cast<std::size_t>(series - layout->begin())];
                if (column == nullptr || column->levels.size() <= node.number) continue;
                column->refresh(time);
                const double beyond = column->levels[node.number] - column->center;
                if (column->is_counter) {
                    if (beyond > 0) sign.errors += beyond;
                } else if (column->peers >= fewest_peers && !std::isnan(beyond)) {
                    ++compared;
                    if (beyond >= sign.margin * column->spread) continue;
                    sign.margin = beyond / column->spread;
                    sign.worst = column->name;
                }
            }
        }
        // The worst of many healthy metrics is this far out by chance.
        if (-sign.margin < 1 + std::sqrt(2 * std::log(compared))) sign = {time, 0, sign.errors};
        std::vector<Sign>& signs = log.nodes.try_emplace(name, NodeWatch{time, time}).first->second.signs;
        if (signs.empty() || differs(signs.back(), sign)) signs.push_back(std::move(sign));
    }
    state_->unsettled.clear();
}

}  // namespace fleetvet
