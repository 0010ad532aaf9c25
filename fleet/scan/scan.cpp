#include "fleet/scan/scan.hpp"

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/state/node_lock.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/scan/scan_rounds.hpp"
#include "fleet/scan/scan_runner.hpp"
#include "history/ledger/nights.hpp"
#include "history/results/results.hpp"
#include "history/results/scans.hpp"
#include "platform/host.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/judge.hpp"
#include "validator/network/network_verdicts.hpp"

namespace fleetvet::fleet {
namespace {

using ParameterTexts = std::map<std::string, std::string>;

/// One bandwidth, both ways at once and for a fixed time, so that the pairs of a round load their uplinks
/// together whichever end is rank 0.
std::map<std::string, ParameterTexts> usual_parameters(Duration duration) {
    const std::string time = fmt::format("{}ms", duration / std::chrono::milliseconds{1});
    return {
        {"rdma", {{"operations", "write"}, {"sizes", "1MiB"}, {"tests", "both-ways"}, {"duration", time}}},
        {"tcp", {{"tests", "both-ways"}, {"duration", time}}},
        {"mpi",
         {{"operations", "allreduce"},
          {"sizes", "16MiB"},
          {"max_time", time},
          {"min_steps", "5000"},
          {"max_steps", "5000"}}},
        {"nccl",
         {{"operations", "allreduce"},
          {"sizes", "1GiB"},
          {"algorithm", "ring"},
          {"max_time", time},
          {"min_steps", "5000"},
          {"max_steps", "5000"}}}};
}

}  // namespace

agent::SuiteEntry scan_benchmark(ScanMode mode, const ScanSettings& settings, const agent::Suite& suite) {
    const std::string name = !settings.benchmark.empty() ? settings.benchmark
                             : mode == ScanMode::groups  ? "nccl"
                                                         : "rdma";
    const auto usual = usual_parameters(settings.duration);
    const auto own = std::ranges::find(suite.entries, name, &agent::SuiteEntry::name);
    if (own != suite.entries.end() && !own->command.empty()) {
        agent::SuiteEntry entry = *own;
        for (const auto& [key, value] : settings.parameters) entry.parameters[key] = value;
        return entry;
    }
    const agent::CatalogueEntry* known = agent::find_benchmark(name);
    if (!usual.contains(name) || known == nullptr)
        throw Error("a scan runs rdma, nccl, mpi, tcp or a command of the suite, not {}", quoted(name));
    if (mode == ScanMode::groups && (name == "rdma" || name == "tcp"))
        throw Error("{} runs between two nodes; a scan of groups takes nccl or mpi", name);

    agent::SuiteEntry entry{
        .name = name, .parameters = usual.at(name), .timeout = known->timeout + settings.duration};
    std::vector<std::string> keys;
    for (const agent::ParameterSpec& spec : known->parameters) keys.emplace_back(spec.name);
    for (const auto& [key, value] : settings.parameters) {
        if (std::ranges::count(keys, key) == 0)
            throw Error("{} has no parameter {}; {}", name, quoted(key), suggest(key, keys));
        entry.parameters[key] = value;
    }
    return entry;
}

ScanResult blank_scan(const std::vector<std::string>& nodes, const Topology& topology) {
    ScanResult result;
    for (const std::string& node : nodes) result.scan.hosts.push_back({node});
    result.scan.place_hosts(topology);
    for (const ScanHost& host : result.scan.hosts) {
        if (host.path.empty() && !topology.paths.empty())
            result.warnings["not in the topology, so scanned with no switch known"].push_back(host.name);
    }
    return result;
}

ScanResult run_scan(history::Store& store, Launcher& launcher, const RunSpec& run_spec, const ScanJob& job,
                    const JudgeOptions& assessment) {
    // Where every node is this machine their agents must run at once, so its lock is ours to hold.
    const std::optional<platform::FileLock> lock =
        run_spec.nodes_are_hosts ? std::nullopt : agent::take_node_lock(std::chrono::minutes{1});
    if (!run_spec.nodes_are_hosts && !lock)
        throw Error("another fleetvet run is using this machine; try again when it has ended");

    ScanResult result = blank_scan(run_spec.nodes, assessment.topology);
    Scan& scan = result.scan;
    scan.benchmark = job.benchmark.name;
    scan.mode = job.mode;
    scan.time = platform::current_time();
    scan.oversubscription = job.settings.oversubscription;

    launcher.clean_up();
    const auto clean_up = [&] {
        try {
            launcher.clean_up();
        } catch (const Error& error) {
            result.warnings[fmt::format("jobs may be left; end them with `fleetvet nightly --clean-up`: {}",
                                        error.what())] = run_spec.nodes;
        }
    };
    try {
        ScanRunner scan_runner(launcher, run_spec, job,
                               run_spec.spool.empty() ? store_id(store) : run_spec.spool,
                               job.benchmark.name != "tcp" && has_results(store)
                                   ? validator::PortUse(index_store(store, assessment))
                                   : validator::PortUse(),
                               result);
        const std::vector<ScanHost> absent = scan_runner.acquire_nodes();
        conduct_scan(
            scan, assessment.settings, job.benchmark.name == "rdma",
            [&](std::vector<Probe> probes) { return scan_runner.run(std::move(probes)); }, job.as_one_group);
        scan.hosts.insert(scan.hosts.end(), absent.begin(), absent.end());
        scan_runner.finish();
    } catch (...) {
        clean_up();
        throw;
    }
    clean_up();
    return result;
}

void store_scan(history::Store& store, const ScanResult& result) {
    history::Transaction transaction(store, history::Transaction::Mode::write);
    add_scan(store, result.scan);
    add_snapshots(store, result.health);
    transaction.commit();
}

Judgement judge_scan(const ScanResult& result, const JudgementSettings& settings) {
    Judgement judgement;
    const validator::FleetIndex ports(result.health, settings);
    for (NodeVerdict& node : judge(ports, {learn(ports)}).nodes) {
        if (node.verdict < Verdict::suspect) continue;
        std::erase_if(node.findings, [](const Finding& finding) { return !finding.is_bad(); });
        node.problems = validator::diagnose(node.findings);
        judgement.nodes.push_back(std::move(node));
    }
    validator::add_network_verdicts(judgement, {&result.scan, 1}, settings);
    return judgement;
}

}  // namespace fleetvet::fleet
