// Times planning and simulating, all on synthetic data, and holds the greedy choice against the exact one.
//
//     build/tests/perf/selector_speed

#include <fmt/core.h>

#include <algorithm>

#include "core/base/random.hpp"
#include "fleet/analysis/planning.hpp"
#include "formats/config/coverage_prior.hpp"
#include "formats/config/scenario.hpp"
#include "history/ledger/incidents.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"
#include "selector/plan/night_plan.hpp"
#include "selector/plan/set_cover.hpp"
#include "selector/simulation/simulator.hpp"
#include "selector/simulation/trials.hpp"
#include "tests/support/program.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

constexpr std::size_t fleet_size = 10'000;

void report(const std::string& what, const std::function<void()>& work) {
    std::vector<double> seconds;
    while (seconds.size() < 3) {
        const auto start = std::chrono::steady_clock::now();
        work();
        seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(seconds);
    fmt::print("{:.3f} s  {}\n", seconds[1], what);
}

/// Each defect is found by up to three of the benchmarks.
selector::Coverage random_coverage(std::size_t benchmarks, std::size_t defect_count, Random& random) {
    std::vector<std::string> names;
    std::vector<BenchmarkYield> yields;
    while (names.size() < benchmarks) {
        names.push_back(std::to_string(names.size()));
        yields.push_back({names.back(), 1, std::chrono::seconds{10 + random.below(290)}});
    }
    std::vector<FoundDefect> defects(defect_count, {.ran = names});
    for (FoundDefect& defect : defects) {
        for (std::size_t finders = 1 + random.below(3); finders > 0; --finders)
            defect.found_by.push_back(names[random.below(benchmarks)]);
    }
    return selector::learn_coverage(names, formats::load_coverage_prior(), defects, yields);
}

void compare_choices() {
    constexpr int cases = 1000;
    Random random(1);
    std::vector<double> ratios;
    while (ratios.size() < cases) {
        const selector::Chooser exact(random_coverage(12, 40, random));
        const selector::Coverage& coverage = exact.coverage();
        const double needed = random.uniform(0.05, exact.max_coverage());
        ratios.push_back(selector::in_days(coverage.cost(greedy_choice(coverage, coverage.all(), needed))) /
                         selector::in_days(coverage.cost(exact.cheapest(needed))));
    }
    double total = 0;
    for (const double ratio : ratios) total += ratio;
    fmt::print(
        "greedy is optimal in {} of {} cases of 12 benchmarks; it costs {:.3f} times as much on average, "
        "{:.2f} at worst\n",
        std::ranges::count(ratios, 1.0), cases, total / cases, std::ranges::max(ratios));
}

void time_planner(Time now) {
    Random random(1);
    const selector::Coverage coverage = random_coverage(16, 500, random);
    std::vector<selector::NodeState> nodes;
    while (nodes.size() < fleet_size) {
        nodes.push_back({fmt::format("gpu{}", nodes.size()), random.exponential(0.004)});
        for (int i = 0; i < 16; ++i) nodes.back().last_run.push_back(now - days{1 + random.below(29)});
    }
    const PlanSettings settings{.budget = coverage.cost(coverage.all()) * 2000};
    report("plan a night: 10,000 nodes, 16 benchmarks, 500 past defects",
           [&] { static_cast<void>(plan_night(coverage, nodes, settings, now, 1)); });
    report("prepare the exact choice among those 16",
           [&] { static_cast<void>(selector::Chooser(coverage)); });
}

void time_store(Time now) {
    const testing::Scratch files;
    history::Store store(files.path("fleet.db"), history::Store::IfMissing::create);
    const fleet::PlanRequest request{
        {.budget = 200h}, formats::load_coverage_prior(), {}, agent::load_suite("full")};
    Random random(1);
    SnapshotBuilder results;
    std::vector<Incident> incidents;
    for (std::size_t n = 0; n < fleet_size; ++n) {
        const std::string node = fmt::format("gpu{}", n);
        Time time = now - days{1 + random.below(29)};
        for (const agent::SuiteEntry& entry : request.suite.entries) {
            time += 1min;
            for (int device = 0; device < 8; ++device) {
                results.add({node,
                             time,
                             entry.name,
                             "rate",
                             fmt::format("gpu{}", device),
                             "",
                             Better::higher,
                             {100 + random.normal(0.3)}});
            }
        }
        const Time failed = now - days{2 + random.below(1000)};
        if (failed > now - days{100}) incidents.push_back({node, failed, failed + 10h});
    }
    add_snapshots(store, results.finish());
    add_incidents(store, incidents);
    static_cast<void>(fleet::FleetView(store, {}).learn());
    add_risk_fit(
        store,
        fit_risk_model(RiskModelKind::since_repair, selector::fleet_past(load_incident_log(store), now)),
        now);
    report(fmt::format("the same from a store, judging included: {} benchmarks of 8 values a node",
                       request.suite.entries.size()),
           [&] { static_cast<void>(plan_night(store, request, now)); });
    report("  of which judging", [&] { static_cast<void>(fleet::judge_store(store, {}, std::nullopt)); });
}

void time_simulator(const char* name) {
    const Scenario scenario =
        formats::load_scenario(testing::source_folder() / fmt::format("configs/scenarios/{}.yaml", name));
    const std::vector<TraceJob> jobs = selector::synthetic_jobs(scenario.jobs);
    const selector::FaultSource faults(scenario, 1);
    std::unique_ptr<selector::RiskModel> model;
    report(fmt::format("{}: choose and fit the risk model, once a seed", name), [&] {
        model = selector::make_risk_model(
            selector::fit_for_scenario(scenario, faults.drawn_history(), faults.start()));
    });
    const auto time = [&](const char* policy, const auto& make, bool ideal = false) {
        report(fmt::format("{}: 30 days of 1,000 nodes, {}", name, policy), [&] {
            static_cast<void>(
                simulate(scenario, selector::JobQueue(scenario, jobs, 1), faults, *make(), ideal));
        });
    };
    time("none", [&] { return selector::random_policy(scenario, 0, 1); });
    time("full", [&] { return selector::random_policy(scenario, 1, 1); });
    time("periodic", [&] { return selector::periodic_policy(scenario, faults.start()); });
    time("random", [&] { return selector::random_policy(scenario, 0.2, 1); });
    time("selector", [&] {
        return selector_policy(scenario, scenario.selector.settings, *model, faults.pasts(), faults.start());
    });
    time(
        "ideal", [&] { return selector::random_policy(scenario, 0, 1); }, true);
}

}  // namespace
}  // namespace fleetvet

int main() {
    using namespace fleetvet;
    compare_choices();
    time_planner(fleetvet::platform::current_time());
    time_store(fleetvet::platform::current_time());
    time_simulator("paper");
    time_simulator("cautious");
}
