#include "fleet/preflight/network_tests.hpp"

#include <algorithm>
#include <bit>

#include "agent/benchmarks/catalogue.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "history/results/scans.hpp"
#include "selector/scan/scan_schedule.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/network/localize.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;
using NodeNames = std::vector<std::string>;

/// What a scan is expected to need beyond its planned rounds: calling the nodes, and retests or halves.
constexpr int extra_rounds = 3;

/// In less, a probe measures how a connection starts.
constexpr auto shortest_probe = 250ms;

bool has_measured(const NodeTests& tests, const std::string& node, const auto& is_meant) {
    return std::ranges::any_of(tests.records.at(node), [&](const Record& one) {
        return one.outcome == Outcome::ok && is_meant(one.benchmark);
    });
}

bool runs_on_gpus(const std::string& benchmark) {
    const agent::CatalogueEntry* ours = agent::find_benchmark(benchmark);
    return ours != nullptr &&
           (ours->hardware == agent::Hardware::gpu || ours->hardware == agent::Hardware::several_gpus);
}

/// Why a scan has no reading, in the words of its first host or probe that has any.
std::string cause_of_nothing(const Scan& scan) {
    if (!scan.complete) return "there was no time for it";
    if (std::ranges::count(scan.lanes, Outcome::timeout, &RailMetric::outcome) > 0)
        return "no probe finished in the time that there was";
    for (const ScanHost& host : scan.hosts) {
        if (!host.detail.empty()) return host.detail;
    }
    for (const Probe& probe : scan.probes) {
        if (!probe.detail.empty()) return probe.detail;
    }
    return "it gave no result";
}

/// What a usual pair carried; nothing if the scan has no bandwidth.
std::optional<double> bytes_per_second_in(const Scan& scan) {
    std::vector<double> rates;
    for (const Probe& probe : scan.probes) {
        for (const LaneValue& reading : probe.readings) {
            const RailMetric& lane = scan.lanes[reading.lane];
            if (lane.outcome == Outcome::ok && lane.unit == "GB/s") rates.push_back(reading.value * 1e9);
        }
    }
    return rates.empty() ? std::nullopt : std::optional(median_of(rates));
}

/// A collective's usual buffer suits a fast fabric. On another, one step would outlast the probe.
void shrink_buffer(ScanJob& work, double bytes_per_second) {
    constexpr double steps_a_probe = 50;
    constexpr double smallest_bytes = 64 << 10;
    if (!work.benchmark.command.empty() || work.settings.parameters.contains("sizes")) return;
    std::string& size = work.benchmark.parameters.at("sizes");
    const double wanted =
        bytes_per_second * std::chrono::duration<double>(work.settings.duration).count() / steps_a_probe;
    if (wanted < static_cast<double>(parse_size_bytes(size)))
        size = fmt::format(
            "{}KiB", std::bit_floor(static_cast<std::uint64_t>(std::max(wanted, smallest_bytes))) >> 10);
}

/// No other group has the size of the whole, so it has no standard but its halves. A fabric may be built to
/// be slower across than within, so this only informs.
std::optional<FleetFinding> slowness_of_whole(const Scan& scan) {
    constexpr double notable_share = 0.5;
    for (const LaneValue& whole : scan.probes.at(0).readings) {
        const RailMetric& lane = scan.lanes[whole.lane];
        if (lane.outcome != Outcome::ok || lane.better != Better::higher) continue;
        std::vector<double> halves;
        for (const Probe& probe : scan.probes) {
            const auto reading = std::ranges::find(probe.readings, whole.lane, &LaneValue::lane);
            if (probe.purpose == Probe::Purpose::half && halves.size() < 2 && reading != probe.readings.end())
                halves.push_back(reading->value);
        }
        if (halves.size() < 2 || whole.value >= notable_share * std::ranges::min(halves)) continue;
        const double share = whole.value / std::ranges::min(halves);
        return FleetFinding{.kind = FleetFinding::Kind::network,
                            .benchmark = scan.benchmark,
                            .metric = lane.metric,
                            .deviation = share - 1,
                            .message = fmt::format(
                                "{} {} over all the nodes is {:.0f}% of what each half of them reaches, so "
                                "what joins the halves limits the job",
                                scan.benchmark, lane.metric, 100 * share)};
    }
    return std::nullopt;
}

class NetworkTester {
public:
    NetworkTester(history::Store& store, Launcher& launcher, const PreflightJob& job, const RunSpec& run_spec,
                  NodeTests& tests, Moment end)
        : store_(store), launcher_(launcher), job_(job), run_spec_(run_spec), tests_(tests), end_(end) {
        for (NodeVerdict& verdict : tests.judgement.nodes) verdicts_[verdict.node] = &verdict;
    }

    NetworkTests run(const NightScan& scan, const NodeNames& fit) {
        const std::string& benchmark = scan.job.benchmark.name;
        const auto can_take_part = [&](const std::string& node) {
            return scan.was_asked_for ||
                   has_measured(tests_, node, [&](const std::string& name) { return name == benchmark; });
        };
        const NodeNames nodes = with_partners(fit, can_take_part);
        if (nodes.empty()) {
            const bool lacks_cards =
                !scan.was_asked_for && std::ranges::none_of(tests_.answering, can_take_part);
            found_.warnings.push_back(fmt::format("the network was not tested, since {}",
                                                  lacks_cards ? "no node's RDMA cards were measured"
                                                              : "that takes four nodes, two of them fit"));
            return std::move(found_);
        }
        const bool is_of_pairs = scan.job.mode != ScanMode::groups;
        if (is_of_pairs && !run_one(scan.job, nodes, job_.collective == "none" ? 0 : 1 + extra_rounds))
            return std::move(found_);
        if (job_.collective != "none") run_collective(scan.job, nodes, is_of_pairs);
        return std::move(found_);
    }

private:
    [[nodiscard]] Duration time_left() const {
        return std::chrono::duration_cast<Duration>(end_ - platform::Deadline::Clock::now());
    }

    /// Those of `fit` that can take part. If they are too few to compare, other nodes that still answer make
    /// up the number, the least faulty first. None if even that fails.
    [[nodiscard]] NodeNames with_partners(NodeNames fit, const auto& can_take_part) const {
        std::erase_if(fit, [&](const std::string& node) { return !can_take_part(node); });
        NodeNames spare;
        std::ranges::copy_if(tests_.answering, std::back_inserter(spare), [&](const std::string& node) {
            return fit.size() < min_nodes_to_scan && std::ranges::count(fit, node) == 0 &&
                   can_take_part(node);
        });
        if (fit.size() < 2 || fit.size() + spare.size() < min_nodes_to_scan) return {};
        std::ranges::stable_sort(spare, {},
                                 [&](const std::string& node) { return verdicts_.at(node)->verdict; });
        for (std::size_t i = 0; fit.size() < min_nodes_to_scan; ++i) fit.push_back(spare[i]);
        std::ranges::sort(fit, NaturalLess{});
        return fit;
    }

    /// A benchmark of pairs that takes groups too is the site's choice. Otherwise it is what a job would use.
    [[nodiscard]] std::string collective_for(const ScanJob& pairs, const NodeNames& nodes) const {
        if (!job_.collective.empty()) return job_.collective;
        const std::string& name = pairs.benchmark.name;
        if (!pairs.benchmark.command.empty() || (name != "rdma" && name != "tcp")) return name;
        const auto has_gpus = [&](const std::string& node) {
            return has_measured(tests_, node, runs_on_gpus);
        };
        return std::ranges::all_of(nodes, has_gpus) ? "nccl" : "mpi";
    }

    /// What the pairs have blamed would slow it, and hide all else.
    void run_collective(ScanJob work, NodeNames nodes, bool follows_pairs) {
        const std::string benchmark = collective_for(work, nodes);
        std::erase_if(nodes, [&](const std::string& node) {
            return follows_pairs &&
                   (verdicts_.at(node)->verdict >= Verdict::suspect || found_.unfit.contains(node));
        });
        if (nodes.size() < min_nodes_to_scan) {
            found_.warnings.emplace_back("no collective was run, since fewer than four nodes are fit for it");
        } else if (nodes.size() > launcher_.max_fan_out()) {
            found_.warnings.emplace_back("no collective was run, since not all nodes can be started at once");
        } else {
            if (benchmark != work.benchmark.name) work.settings.parameters.clear();
            work.settings.benchmark = benchmark;
            work.mode = ScanMode::groups;
            work.as_one_group = true;
            is_second_opinion_ = follows_pairs;
            run_one(std::move(work), nodes, 0);
        }
    }

    /// Half of a round's time goes to starting its agents and connecting them.
    void fit_to_time(ScanJob& work, const NodeNames& nodes, int later_rounds) const {
        const Duration time = time_left();
        const std::size_t planned =
            selector::plan_scan(work.mode, blank_scan(nodes, job_.assessment.topology).scan.tree()).rounds;
        const Duration round = time / (static_cast<std::int64_t>(planned) + extra_rounds + later_rounds);
        Duration& duration = work.settings.duration;
        duration = std::min(duration, std::max<Duration>(round / 2, shortest_probe));
        work.patience = work.settings.window = std::clamp<Duration>(time / 6, 2s, 1min);
        work.benchmark = scan_benchmark(work.mode, work.settings, job_.run_spec.suite);
        if (work.as_one_group && pair_rate_) shrink_buffer(work, *pair_rate_);
        work.benchmark.timeout =
            std::min(work.benchmark.timeout, std::max(2 * duration + *work.patience, time / 4));
    }

    /// Returns whether it measured anything.
    bool run_one(ScanJob work, const NodeNames& nodes, int later_rounds) {
        const char* const failure =
            work.as_one_group && is_second_opinion_ ? "no collective was run" : "the network was not tested";
        RunSpec run_spec = run_spec_;
        run_spec.nodes = nodes;
        ScanResult result;
        try {
            fit_to_time(work, nodes, later_rounds);
            const platform::Deadline deadline(end_);
            result = run_scan(store_, launcher_, run_spec, work, job_.assessment);
        } catch (const Error& error) {
            found_.warnings.push_back(fmt::format("{}: {}", failure, error.what()));
            return false;
        }
        const Scan& scan = result.scan;
        if (std::ranges::count(scan.lanes, Outcome::ok, &RailMetric::outcome) == 0) {
            found_.warnings.push_back(
                fmt::format("{}: {}: {}", failure, scan.benchmark, cause_of_nothing(scan)));
            return false;
        }
        for (const auto& [warning, about] : result.warnings) tests_.warnings[warning] = about;
        found_.summaries.push_back(fmt::format(
            "{} {} {}: {} in {}{}", scan.benchmark, work.as_one_group ? "over all" : "in pairs of",
            counted(nodes.size(), "node"), counted(scan.probes.size(), "probe"),
            counted(scan.probes.back().round, "round"), scan.complete ? "" : ", cut short by the limit"));
        add_scan(store_, scan);
        add_verdicts(result);
        note_blame(result);
        if (!work.as_one_group) {
            pair_rate_ = bytes_per_second_in(scan);
            return true;
        }
        if (auto finding = slowness_of_whole(scan)) tests_.judgement.findings.push_back(std::move(*finding));
        return true;
    }

    /// The pairs have cleared the nodes, so what a collective leaves open about them is no doubt.
    void add_verdicts(const ScanResult& result) {
        Judgement judged = judge_scan(result, job_.assessment.settings);
        for (NodeVerdict& node : judged.nodes) {
            NodeVerdict& verdict = *verdicts_.at(node.node);
            std::erase_if(node.findings, [&](const Finding& one) {
                return !one.is_bad() && (is_second_opinion_ || one.outcome == Outcome::unsupported);
            });
            if (node.findings.empty()) continue;
            std::ranges::move(node.findings, std::back_inserter(verdict.findings));
            verdict.explained = false;
            validator::reconsider(verdict);
        }
        for (FleetFinding& finding : judged.findings) {
            // That the limit cut it short is in its summary.
            if (finding.deviation || finding.kind == FleetFinding::Kind::failing_test)
                tests_.judgement.findings.push_back(std::move(finding));
        }
    }

    /// No part is named, but the job would run among the same nodes. A larger group is slow for holding them.
    void doubt_members(const Scan& scan, const validator::UnexplainedPaths& paths) {
        std::size_t fewest = SIZE_MAX;
        for (const validator::ProbeScore& one : paths.evidence)
            fewest = std::min(fewest, scan.probes[one.probe].members.size());
        for (const validator::ProbeScore& one : paths.evidence) {
            const Members& members = scan.probes[one.probe].members;
            if (members.size() > fewest) continue;
            for (const HostId host : members) found_.in_doubt.insert(scan.hosts[host].name);
        }
    }

    void note_blame(const ScanResult& result) {
        using Kind = validator::NetworkPart::Kind;
        using Reason = validator::UnresolvedHost::Reason;
        const Scan& scan = result.scan;
        const SwitchTree tree = scan.tree();
        const validator::Blame blame = validator::assign_blame(scan, job_.assessment.settings);
        std::map<std::string, std::string> absent = result.lost;
        for (const validator::NetworkFault& fault : blame.faults) {
            for (const validator::NetworkPart part : fault.parts) {
                if (part.kind == Kind::link && fault.evidence[0].failed)
                    absent.try_emplace(scan.hosts[part.id].name, "its probes failed or timed out");
                if (part.kind == Kind::uplink) found_.slow_uplinks.insert(tree[part.id].name);
                if (part.kind == Kind::link) found_.in_doubt.insert(scan.hosts[part.id].name);
                if (part.kind != Kind::network_switch) continue;
                for (const HostId host : tree[part.id].all_hosts)
                    found_.in_doubt.insert(scan.hosts[host].name);
            }
        }
        for (const validator::UnexplainedPaths& paths : blame.strays) doubt_members(scan, paths);
        for (const validator::UnresolvedHost& one : blame.unsettled) {
            const ScanHost& host = scan.hosts[one.host];
            if (one.reason == Reason::no_rail)
                absent.try_emplace(host.name, "it has no result on " + one.rail);
            if (host.trouble == Outcome::error || host.trouble == Outcome::busy)
                absent.try_emplace(host.name, host.detail);
        }
        // What keeps most nodes away is the engine's or the test's.
        if (2 * absent.size() > scan.hosts.size()) return;
        for (const auto& [node, why] : absent) {
            found_.unfit.insert(node);
            NodeVerdict& verdict = *verdicts_.at(node);
            if (verdict.verdict == Verdict::healthy)
                add_unfinished(verdict, {},
                               fmt::format("it did not finish the {} test: {}", scan.benchmark, why));
        }
    }

    history::Store& store_;
    Launcher& launcher_;
    const PreflightJob& job_;
    const RunSpec& run_spec_;
    NodeTests& tests_;
    Moment end_;
    std::map<std::string, NodeVerdict*> verdicts_;
    bool is_second_opinion_ = false;
    std::optional<double> pair_rate_;  // in bytes a second
    NetworkTests found_;
};

}  // namespace

bool may_test_network(const PreflightJob& job, std::size_t nodes) {
    if (!job.scan || nodes < min_nodes_to_scan) return false;
    return job.scan->was_asked_for ||
           std::ranges::count(job.run_spec.suite.entries, job.scan->job.benchmark.name,
                              &agent::SuiteEntry::name) > 0;
}

NetworkTests test_network(history::Store& store, Launcher& launcher, const PreflightJob& job,
                          const RunSpec& run_spec, const std::vector<std::string>& fit, NodeTests& tests,
                          Moment end) {
    if (!job.scan) return {.warnings = {"the network was not tested, since " + job.why_no_scan}};
    return NetworkTester(store, launcher, job, run_spec, tests, end).run(*job.scan, fit);
}

}  // namespace fleetvet::fleet
