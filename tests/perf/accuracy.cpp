// Scores fleetvet beside simpler detectors on fleets whose faults are known: synthetic ones, and real
// ones with planted faults. It prints the table of docs/how-it-works/figures.md.
//
//     build/tests/perf/accuracy [FIRST_SEED [SEEDS]]

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/base/text.hpp"
#include "formats/readers.hpp"
#include "formats/text/text_file.hpp"
#include "tests/perf/rival_detectors.hpp"
#include "tests/support/program.hpp"
#include "tests/synthetic/detection_score.hpp"
#include "tests/synthetic/fleet.hpp"

namespace fleetvet {
namespace {

using demo::Fault;
using demo::Fleet;
using demo::Tally;

struct Score {
    Tally faulty;
    Tally healthy;
    std::map<Fault, Tally> by_fault;
};

/// The nodes that each detector flags, fleetvet first. `dipped` gets those that it only asks to be rerun.
std::vector<std::set<std::string>> flag_nodes(const Fleet& fleet, std::set<std::string>& dipped) {
    std::vector<std::set<std::string>> flagged(1 + rivals::detectors().size());
    for (const NodeVerdict& node : demo::learn_and_judge(fleet.snapshots).nodes) {
        if (node.verdict >= Verdict::suspect) flagged[0].insert(node.node);
        if (node.verdict < Verdict::suspect && !node.dips.empty()) dipped.insert(node.node);
    }
    const validator::FleetIndex index(fleet.snapshots, {});
    for (std::size_t column = 0; column < index.columns().size(); ++column) {
        const std::vector<validator::Sample> samples = index.samples(column);
        std::vector<Ecdf> ecdfs;
        ecdfs.reserve(samples.size());
        for (const validator::Sample& sample : samples) ecdfs.emplace_back(sample.steps());
        for (std::size_t d = 0; d < rivals::detectors().size(); ++d) {
            const std::vector<bool> flags =
                rivals::detectors()[d].flag(ecdfs, index.columns()[column].blank.scale.better);
            for (std::size_t i = 0; i < samples.size(); ++i) {
                if (flags[i]) flagged[d + 1].insert(samples[i].snapshot->node);
            }
        }
    }
    return flagged;
}

/// Prints one row of the table, and on standard error what fleetvet found of each kind of fault.
void score_row(std::string_view name, std::int64_t first_seed, std::int64_t seeds,
               const std::function<Fleet(std::uint64_t)>& make) {
    std::vector<Score> scores(1 + rivals::detectors().size());
    std::size_t faults_under_dips = 0;
    for (std::int64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
        const Fleet fleet = make(static_cast<std::uint64_t>(seed));
        std::set<std::string> dipped;
        const auto flagged = flag_nodes(fleet, dipped);
        for (const auto& [node, fault] : fleet.faults) faults_under_dips += dipped.count(node);
        std::set<std::string> nodes;
        for (const Snapshot& snapshot : fleet.snapshots) nodes.insert(snapshot.node);
        for (std::size_t d = 0; d < scores.size(); ++d) {
            for (const std::string& node : nodes) {
                const auto fault = fleet.faults.find(node);
                (fault == fleet.faults.end() ? scores[d].healthy : scores[d].faulty)
                    .add(flagged[d].contains(node));
                if (fault != fleet.faults.end())
                    scores[d].by_fault[fault->second].add(flagged[d].contains(node));
            }
        }
    }
    fmt::print("| {} | {} / {} |", name, scores[0].faulty.total, scores[0].healthy.total);
    for (const Score& score : scores)
        fmt::print(" {:.1f} / {:.2f} |", score.faulty.percent(), score.healthy.percent());
    fmt::print("\n");
    std::fflush(stdout);
    for (const auto& [fault, tally] : scores[0].by_fault)
        fmt::print(stderr, "  {} {}/{}", to_string(fault), tally.hits, tally.total);
    fmt::print(stderr, "; {} more under dips\n", faults_under_dips);
}

/// Slows one metric of a tenth of the nodes, from a random result on. Where `declines`, every other fault
/// is 3% lost over the last 3 to 6 results of a node that has at least 10.
Fleet plant_into(const std::vector<Snapshot>& real, std::uint64_t seed, bool declines) {
    Random random(seed);
    Fleet fleet{real};
    for (auto first = fleet.snapshots.begin(), end = first; first != fleet.snapshots.end(); first = end) {
        end = std::find_if(first, fleet.snapshots.end(),
                           [&](const Snapshot& other) { return other.node != first->node; });
        if (random.uniform() >= 0.1) continue;
        const auto results = static_cast<std::size_t>(end - first);
        const bool decline = declines && results >= 10 && random.below(2) == 0;
        const std::size_t affected = decline ? 3 + random.below(4) : 1 + random.below(results);
        const double loss = decline ? 0.03 : random.uniform(0.08, 0.30);
        const std::size_t metric = random.below(first->size());
        fleet.faults[first->node] = decline ? Fault::decline : Fault::slow;
        for (std::size_t k = 1; k <= affected; ++k) {
            Snapshot& snapshot = *(end - static_cast<std::ptrdiff_t>(affected - k) - 1);
            const double speed =
                1 - loss * (decline ? static_cast<double>(k) / static_cast<double>(affected) : 1);
            const double factor = snapshot.series(metric).better == Better::lower ? 1 / speed : speed;
            snapshot.medians[metric] *= factor;
            for (double& step : snapshot.steps) step *= factor;  // only the set with one metric has steps
        }
    }
    return fleet;
}

std::vector<Snapshot> read_real(const std::string& name, const std::vector<std::string>& map,
                                const std::string& better) {
    const auto path = testing::public_data("fleet-results/" + name);
    if (!path) {
        fmt::print(stderr, "{} was not found, so its row is left out; set FLEETVET_TEST_DATA\n", name);
        return {};
    }
    const formats::TextFile file(*path);
    return formats::read_results(file.text(), name, "csv",
                                 {formats::parse_roles(map, "map"),
                                  formats::parse_roles({"benchmark=real", "better=" + better}, "set")})
        .snapshots;
}

void score_all(std::int64_t first_seed, std::int64_t seeds) {
    fmt::print("| Fleet | Faulty / healthy nodes | fleetvet |");
    for (const auto& detector : rivals::detectors()) fmt::print(" {} |", detector.name);
    fmt::print("\n|---|---|---|---|---|---|---|\n");
    const auto synthetic_row = [&](std::string_view name, demo::FleetSpec spec) {
        score_row(name, first_seed, seeds, [&](std::uint64_t seed) {
            spec.seed = seed;
            return generate_fleet(spec);
        });
    };
    synthetic_row("Synthetic: cohorts of 120, 50 and 30", {});
    synthetic_row("Synthetic: a third faulty", {.faulty_share = 1.0 / 3});
    synthetic_row("Synthetic: ten cohorts of 12", {.cohort_sizes = std::vector<std::size_t>(10, 12)});
    synthetic_row("Synthetic: runs of 30 steps", {.steps = 30});

    // The four GPUs that are slow as the data comes would count as false alarms for every detector.
    auto longhorn = read_real("sgemm-longhorn-agg.csv", {"node=uuid", "value=perf", "time=ts"}, "lower");
    std::erase_if(longhorn, [](const Snapshot& snapshot) {
        return std::ranges::count(split("87570fdd 01f6142b 8bd5126e bf17fd1b", ' '),
                                  snapshot.node.substr(4, 8)) > 0;
    });
    if (!longhorn.empty()) {
        score_row("Real Longhorn SGEMM, faults planted", first_seed, seeds,
                  [&](std::uint64_t seed) { return plant_into(longhorn, seed, true); });
    }
    const auto stream =
        read_real("azure_cpu256_stream.csv",
                  {"value=copy_MBps,scale_MBps,add_MBps,triad_MBps", "time=start_unix"}, "higher");
    if (!stream.empty()) {
        score_row("Real STREAM, faults planted", first_seed, seeds,
                  [&](std::uint64_t seed) { return plant_into(stream, seed, false); });
    }
}

}  // namespace
}  // namespace fleetvet

int main(int argc, char** argv) {
    const auto argument = [&](int i, std::int64_t fallback) {
        return i < argc ? fleetvet::parse_integer(argv[i]).value_or(fallback) : fallback;
    };
    fleetvet::score_all(argument(1, 1), argument(2, 10));
}
