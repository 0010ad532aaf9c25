// Times `preflight` on replayed nodes, beside a night on the same nodes.
//
//     build/tests/perf/preflight_scale [NODES]
//
// A link to it called ssh stands in for that client and the agent. It answers at once with synthetic results,
// 5 benchmarks of 16 records of 30 steps, and a bandwidth for each probe. So all of the time is overhead. One
// node in 250 is slow, and one in 500 has a slow link.

#include <fmt/format.h>
#include <unistd.h>

#include "agent/remote/protocol.hpp"
#include "core/base/random.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "platform/paths.hpp"
#include "tests/perf/own_cpu.hpp"
#include "tests/support/program.hpp"

namespace fleetvet {
namespace {

bool is_slow(std::string_view node) {
    return parse_integer(node.substr(1)).value_or(0) % 250 == 7;
}

std::string replayed_records(const agent::TaskRequest& order, const agent::SuiteEntry& entry,
                             Random& random) {
    const std::string start =
        fmt::format(R"({{"node":"{}","time":"{}","benchmark":"{}","run":"{}","better":"higher",)", order.node,
                    format_time(platform::current_time()), entry.name, order.task);
    if (const auto members = entry.parameters.find("members"); members != entry.parameters.end()) {
        const bool has_slow_link = members->second.find("013") != std::string::npos ||
                                   members->second.find("513") != std::string::npos;
        return fmt::format("{}\"metric\":\"bw\",\"values\":[{}]}}\n", start,
                           (has_slow_link ? 200'000 : 390'000) + random.below(1000));
    }
    std::string lines;
    for (int record = 0; record < 16; ++record) {
        lines +=
            fmt::format(R"({}"metric":"m{}","device":"gpu{}","values":[)", start, record / 8, record % 8);
        const std::uint64_t level =
            (is_slow(order.node) && record == 3 ? 560'000 : 700'000) + random.below(2000);
        for (int step = 0; step < 30; ++step)
            lines.append(fmt::format_int(level + random.below(1000)).c_str())
                .append(step < 29 ? "e-3," : "e-3]}\n");
    }
    return lines;
}

void replay(const agent::TaskRequest& order) {
    Random random(std::hash<std::string>{}(order.node + order.task));
    std::string lines =
        agent::to_line({agent::Message::Kind::hello, "", order.node, std::string(program_version())});
    for (const agent::SuiteEntry& entry : order.suite.entries)
        lines += replayed_records(order, entry, random) +
                 agent::to_line({agent::Message::Kind::batch, order.task, entry.name});
    platform::write_all(STDOUT_FILENO, lines + agent::to_line({agent::Message::Kind::done, order.task}),
                        "standard output");
}

double seconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Returns the seconds that it took.
double time_command(const testing::Operator& fleetvet, std::string_view name,
                    const std::vector<std::string>& arguments) {
    const auto start = std::chrono::steady_clock::now();
    testing::Running controller = fleetvet.start(arguments);
    const double own_seconds = testing::own_cpu_seconds(controller.pid());
    const testing::Finished finished = controller.wait();
    const double seconds = seconds_since(start);
    fmt::print("{}: {:.2f} s with the agents, {:.2f} s of its own CPU\n", name, seconds, own_seconds);
    for (const std::string& line : split(finished.err, '\n')) {
        if (line.starts_with("Ran ") || line.find(" fit, ") != std::string::npos ||
            line.starts_with("fleetvet:"))
            fmt::print("    {}\n", line);
    }
    std::fflush(stdout);
    return seconds;
}

void time_preflights(std::int64_t nodes) {
    testing::Operator fleetvet;
    const testing::Scratch& files = fleetvet.files;
    std::filesystem::create_symlink(std::filesystem::read_symlink("/proc/self/exe"), files.path("ssh"));
    fleetvet.environment["PATH"] = files.path("") + ':' + platform::environment_value("PATH").value_or("");
    std::string suite = "benchmarks:\n";
    for (int i = 0; i < 5; ++i) suite += fmt::format("  - {{name: b{}, command: [replayed]}}\n", i);
    std::string racks;
    for (std::int64_t node = 1; node <= nodes; ++node)
        racks += fmt::format("n{:05},core,pod{},rack{}\n", node, (node - 1) / 256, (node - 1) / 32);
    const std::string config = files.write(
        "config.yaml",
        fmt::format(
            "suite: {0}\ncheck: {{suite: {0}}}\ntopology: {1}\nscan: {{benchmark: b0, duration: 1m}}\n"
            "nightly: {{via: ssh, nodes: ['n[00001-{2:05}]']}}\n",
            files.write("suite.yaml", suite), files.write("racks.csv", racks), nodes));
    const auto preflight = [&](const std::string& option, const std::string& value) {
        return std::vector<std::string>{
            "preflight", "--config", config, "--within", "1h", "--pick", std::to_string(nodes * 9 / 10),
            option,      value};
    };

    const double night =
        time_command(fleetvet, "nightly", {"nightly", "--config", config, "--report", "none"});
    const std::string policy =
        files.write("policy.json", fleetvet({"export", "--config", config, "--format", "policy"}).out);
    const double by_nodes = time_command(fleetvet, "preflight by the nodes", preflight("--policy", "none"));
    const double by_policy = time_command(fleetvet, "preflight by a policy", preflight("--policy", policy));
    time_command(fleetvet, "preflight with pairs and a collective", preflight("--scan", "quick"));
    fmt::print("against the night: {:.2f} by the nodes, {:.2f} by a policy\n", by_nodes / night,
               by_policy / night);
}

}  // namespace
}  // namespace fleetvet

int main(int argc, char** argv) {
    using namespace fleetvet;
    const std::string_view last = argv[argc - 1];
    if (last.find(" agent ") != std::string_view::npos) {
        replay(agent::decode_request(last.substr(last.rfind(' ') + 1)));
        return 0;
    }
    time_preflights(argc > 1 ? parse_integer(argv[1]).value_or(1000) : 1000);
}
