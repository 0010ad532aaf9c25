// Times the controller on a large fleet of replayed agents, and `check --cached` beside the program's start.
//
//     build/tests/perf/controller_scale [NODES [EARLIER_NIGHTS]]
//
// The store starts with the synthetic results of 30 earlier nights, with the steps of the last two.
// Called as `controller_scale agent ORDER`, it is the agent: it answers at once with synthetic results, 10
// benchmarks of 16 records of 30 steps in two phases. So all of a night's time is overhead.

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "agent/remote/protocol.hpp"
#include "core/base/random.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/stats/ecdf.hpp"
#include "history/results/results.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "tests/perf/own_cpu.hpp"
#include "tests/support/program.hpp"

namespace fleetvet {
namespace {

/// One node in 500 is 20% slow on one GPU.
void replay(const agent::TaskRequest& order) {
    std::uint64_t state = std::hash<std::string>{}(order.node + order.task);
    const auto noise = [&] {
        return static_cast<int>((state = state * 6364136223846793005U + 1442695040888963407U) >> 54);
    };
    const bool faulty = order.node.ends_with("007") || order.node.ends_with("507");
    const std::string time = format_time(platform::current_time());
    std::string lines =
        agent::to_line({agent::Message::Kind::hello, "", order.node, std::string(program_version())});
    for (const agent::SuiteEntry& entry : order.suite.entries) {
        for (int record = 0; record < 16; ++record) {
            lines += fmt::format(
                R"({{"node":"{}","time":"{}","benchmark":"{}","metric":"m{}","device":"gpu{}","run":"{}","better":"higher","values":[)",
                order.node, time, entry.name, record / 8, record % 8, order.task);
            const int level = (faulty && record == 3 ? 560'000 : 700'000) + noise() + noise();
            for (int step = 0; step < 30; ++step)
                lines.append(fmt::format_int(level + noise()).c_str()).append(step < 29 ? "e-3," : "e-3]}\n");
        }
        lines += agent::to_line({agent::Message::Kind::batch, order.task, entry.name});
    }
    platform::write_all(STDOUT_FILENO, lines + agent::to_line({agent::Message::Kind::done, order.task}),
                        "standard output");
}

template <typename Action>
double seconds_for(Action action) {
    const auto start = std::chrono::steady_clock::now();
    action();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Results like those of `replay`. Only the last two nights have steps, as if `retention` had taken the rest.
void store_nights(const std::string& path, std::int64_t nodes, std::int64_t nights) {
    std::vector<Record> records;
    for (int i = 0; i < 10 * 16; ++i) {
        records.push_back({.node = "any",
                           .time = Time{Duration{1 + i / 16}},
                           .benchmark = fmt::format("b{}", i / 16),
                           .metric = fmt::format("m{}", i % 16 / 8),
                           .device = fmt::format("gpu{}", i % 8),
                           .better = Better::higher,
                           .values = {1}});
    }
    std::vector<Snapshot> snapshots = to_snapshots(records);
    history::Store store(path, history::Store::IfMissing::create);
    Random random(1);
    const auto noise = [&] { return static_cast<double>(random.below(1024)) / 1000; };
    for (std::int64_t age = nights; age > 0; --age) {
        history::Transaction at_once(store, history::Transaction::Mode::write);
        for (std::int64_t node = 1; node <= nodes; ++node) {
            for (Snapshot& one : snapshots) {
                one = {.node = fmt::format("n{:05}", node),
                       .time = platform::current_time() - std::chrono::days{age},
                       .run = fmt::format("19b5c0ffee0-{}", age * nodes + node),
                       .layout = one.layout};
                while (one.medians.size() < one.layout->size()) {
                    const double level = 700 + noise() + noise();
                    for (int step = 0; age <= 2 && step < 30; ++step) one.steps.push_back(level + noise());
                    if (age <= 2) one.step_ends.push_back(static_cast<std::uint32_t>(one.steps.size()));
                    one.medians.push_back(age <= 2 ? median_of(std::span(one.steps).last(30))
                                                   : level + 0.5115);
                }
            }
            add_snapshots(store, snapshots);
        }
        at_once.commit();
    }
}

double time_night(std::int64_t nodes, std::int64_t earlier_nights) {
    const testing::Operator fleetvet;
    const std::string store = fleetvet.files.path("fleet.db");
    store_nights(store, nodes, earlier_nights);
    if (earlier_nights > 0) fleetvet({"learn", "--db", store});
    std::string suite = "benchmarks:\n";
    for (int i = 0; i < 10; ++i)
        suite += fmt::format("  - {{name: b{}, command: [replayed], phase: {}}}\n", i, i < 7 ? 1 : 2);
    testing::Finished night;
    double own_seconds = 0;
    const double seconds = seconds_for([&] {
        testing::Running controller = fleetvet.start(
            {"nightly", "--via", "local", "--nodes", fmt::format("n[00001-{:05}]", nodes), "--db", store,
             "--fan-out", "256", "--agent", std::filesystem::read_symlink("/proc/self/exe"), "--suite",
             fleetvet.files.write("suite.yaml", suite)});
        own_seconds = testing::own_cpu_seconds(controller.pid());
        night = controller.wait();
    });
    rusage usage{};
    ::getrusage(RUSAGE_CHILDREN, &usage);
    const std::vector<std::string> lines = split(night.out, '\n');
    const auto totals = std::ranges::find_if(
        lines, [](const std::string& line) { return line.find(" nodes: ") != std::string::npos; });
    fmt::print(
        "{:.1f} s with the agents ({:.1f}% of ten minutes), {:.1f} s of its own CPU ({:.1f}%), at most {} "
        "MB; {}\n",
        seconds, seconds / 6, own_seconds, own_seconds / 6, usage.ru_maxrss / 1024,
        totals == lines.end() ? night.err : *totals);
    std::fflush(stdout);
    return seconds;
}

void time_cached_check() {
    const testing::Operator fleetvet;
    fleetvet({"check", "--suite",
              fleetvet.files.write("suite.yaml", "benchmarks: [{name: b, command: ['true']}]")});
    std::vector<double> cached;
    std::vector<double> start;
    for (int round = 0; round < 101; ++round) {
        cached.push_back(seconds_for([&] { fleetvet({"check", "--cached"}); }));
        start.push_back(seconds_for([&] { fleetvet({"--version"}); }));
    }
    fmt::print("check --cached {:.1f} ms, --version {:.1f} ms: {:.2f}\n", 1e3 * median_of(cached),
               1e3 * median_of(start), median_of(cached) / median_of(start));
}

}  // namespace
}  // namespace fleetvet

int main(int argc, char** argv) {
    using namespace fleetvet;
    if (argc == 3 && argv[1] == std::string_view("agent")) {
        replay(fleetvet::agent::decode_request(argv[2]));
        return 0;
    }
    const std::int64_t nodes = argc > 1 ? parse_integer(argv[1]).value_or(10'000) : 10'000;
    const std::int64_t nights = argc > 2 ? parse_integer(argv[2]).value_or(30) : 30;
    time_cached_check();
    const double tenth = time_night(nodes / 10, nights);
    fmt::print("ten times the nodes takes {:.1f} times as long\n", time_night(nodes, nights) / tenth);
}
