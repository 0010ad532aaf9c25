// The share of faults that fleetvet finds, by their size, on synthetic fleets with the noise of real ones.
// Beside it, robust z-scores that are allowed as many false alarms. It prints the tables of
// docs/how-it-works/figures.md.
//
//     build/tests/perf/detection_curve [FIRST_SEED [NODES [ROWS]]]     NODES in all, for each row

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "core/verdicts/criteria.hpp"
#include "tests/synthetic/detection_score.hpp"

namespace fleetvet::demo {
namespace {

using Levels = std::vector<double>;

/// By benchmark, node and run: the level of each series.
using Runs = std::map<std::string, std::vector<std::vector<Levels>>>;

Runs runs_of(const RealisticFleet& fleet, std::size_t nodes) {
    Runs runs;
    for (const Snapshot& snapshot : fleet.snapshots()) {
        auto& by_node = runs.try_emplace(snapshot.series(0).benchmark, nodes).first->second;
        Levels& levels = by_node[std::stoul(snapshot.node.substr(1))].emplace_back(snapshot.medians);
        for (double& level : levels) level = Scale{.better = snapshot.series(0).better}.level(level);
    }
    return runs;
}

struct ZScore {
    const char* name;
    bool against_past;
};

/// The better of a series' results from the last night on, less the median of its earlier ones if asked.
double contrast(const std::vector<Levels>& runs, std::size_t series, std::size_t nights, bool against_past) {
    Levels earlier;
    for (std::size_t night = 0; night + 1 < nights; ++night) earlier.push_back(runs[night][series]);
    return std::max(runs[nights - 1][series], runs.back()[series]) - (against_past ? median_of(earlier) : 0);
}

/// By node and benchmark, the worst result in robust standard deviations of its metric.
std::vector<Levels> worst_z(const RealisticFleet& fleet, const RealisticSpec& spec, const ZScore& kind) {
    std::vector<Levels> worst(spec.nodes);
    for (const auto& [benchmark, by_node] : runs_of(fleet, spec.nodes)) {
        for (Levels& of_node : worst) of_node.push_back(0);
        for (std::size_t first = 0; first < by_node[0][0].size(); first += spec.devices) {
            Levels values;
            for (const auto& runs : by_node) {
                for (std::size_t device = 0; device < spec.devices; ++device)
                    values.push_back(contrast(runs, first + device, spec.nights, kind.against_past));
            }
            const double center = median_of(values);
            Levels distances = values;
            for (double& distance : distances) distance = std::abs(distance - center);
            const double spread = 1.4826 * median_of(distances);
            for (std::size_t i = 0; i < values.size(); ++i) {
                double& z = worst[i / spec.devices].back();
                z = std::max(z, (center - values[i]) / spread);
            }
        }
    }
    return worst;
}

/// Its threshold is set with hindsight, to flag `false_percent` of the healthy nodes. With `rerun` it may
/// rerun everything, and the better of the two results counts.
DetectionScore score_z(RealisticSpec spec, std::size_t fleets, const ZScore& kind, bool rerun,
                       double false_percent) {
    std::vector<std::pair<std::optional<RealisticFleet::Fault>, double>> nodes;
    Levels of_healthy;
    for (std::size_t i = 0; i < fleets; ++i, ++spec.seed) {
        RealisticFleet fleet(spec);
        for (std::size_t node = 0; rerun && node < spec.nodes; ++node) {
            for (const std::string& benchmark : RealisticFleet::benchmarks()) fleet.rerun(node, benchmark);
        }
        const std::vector<Levels> worst = worst_z(fleet, spec, kind);
        for (std::size_t node = 0; node < spec.nodes; ++node) {
            const auto& fault = fleet.fault_of(node);
            nodes.emplace_back(fault, fault ? worst[node][fault->benchmark] : std::ranges::max(worst[node]));
            if (!fault) of_healthy.push_back(nodes.back().second);
        }
    }
    const double threshold = Ecdf(of_healthy).quantile(1 - false_percent / 100);
    DetectionScore score;
    for (const auto& [fault, z] : nodes) score.add(fault, z > threshold);
    return score;
}

std::string curve_of(const DetectionScore& score) {
    std::string cells;
    for (const Tally& tally : score.found) cells += fmt::format(" {:.0f} |", tally.percent());
    return cells + fmt::format(" {:.0f} | {:.2f} |", score.found_of_always[3].percent(),
                               score.false_alarms.percent());
}

void print_beside_z_scores(const RealisticSpec& spec, std::size_t fleets) {
    fmt::print(
        "| | 1% | 2% | 3% | 5% | 10% | 5%, always there | Healthy flagged "
        "|\n|---|---|---|---|---|---|---|---|\n");
    const ScoreWithRerun ours = score_validator(spec, fleets);
    for (const bool rerun : {false, true}) {
        const DetectionScore& score = rerun ? ours.after : ours.before;
        fmt::print("| fleetvet, {} |{}\n", rerun ? "after one rerun" : "with no rerun", curve_of(score));
        for (const ZScore& kind : {ZScore{"the fleet", false}, ZScore{"its past", true}}) {
            fmt::print("| A robust z-score against {} |{}\n", kind.name,
                       curve_of(score_z(spec, fleets, kind, rerun, score.false_alarms.percent())));
        }
    }
}

void print_tables(std::uint64_t seed, std::size_t nodes, std::size_t rows) {
    using Reach = RealisticSpec::Reach;
    const std::vector<std::pair<const char*, RealisticSpec>> variants{
        {"128 nodes", {}},
        {"Heavier tails (3 degrees of freedom), and devices that differ more in noise",
         {.tail_dof = 3, .noise_disparity = 0.5}},
        {"Three times the wander and the swing of temperature", {.weather = 3}},
        {"Devices dip alone, in 0.2% of runs", {.node_dip_rate = 0, .device_dip_rate = 0.002}},
        {"64 nodes", {.nodes = 64}},
        {"8 nodes", {.nodes = 8}},
        {"One night", {.nights = 1}},
        {"3 nights", {.nights = 3}},
        {"400 nodes", {.nodes = 400}},
        {"One device a node", {.devices = 1}},
        {"A fault slows one metric", {.reach = Reach::metric}},
        {"A fault slows all of a node's devices", {.reach = Reach::node}}};
    fmt::print(
        "| Fleet | 1% | 2% | 3% | 5% | 10% | 5%, always there | Healthy flagged | Before the rerun: flagged "
        "/ defective | Rerun |\n|---|---|---|---|---|---|---|---|---|---|\n");
    for (std::size_t row = 0; row < std::min(rows, variants.size()); ++row) {
        RealisticSpec spec = variants[row].second;
        spec.seed = seed;
        const ScoreWithRerun score = score_validator(spec, nodes / spec.nodes);
        fmt::print("| {} |{} {:.2f} / {:.2f} | {:.1f} |\n", variants[row].first, curve_of(score.after),
                   score.before.false_alarms.percent(), score.before.false_defects.percent(),
                   score.healthy_rerun.percent());
        std::fflush(stdout);
    }
    if (rows <= variants.size()) return;
    fmt::print("\n");
    print_beside_z_scores({.seed = seed}, nodes / RealisticSpec{}.nodes);
}

}  // namespace
}  // namespace fleetvet::demo

int main(int argc, char** argv) {
    const auto argument = [&](int i, std::int64_t fallback) {
        return static_cast<std::size_t>(i < argc ? fleetvet::parse_integer(argv[i]).value_or(fallback)
                                                 : fallback);
    };
    fleetvet::demo::print_tables(argument(1, 1), argument(2, 12800), argument(3, 100));
}
