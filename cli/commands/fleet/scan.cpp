#include "fleet/scan/scan.hpp"

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/options/night_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/launchers/registry.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "report/json.hpp"
#include "report/text/verdict_text.hpp"
#include "selector/scan/scan_schedule.hpp"
#include "validator/network/cable_findings.hpp"

namespace fleetvet::cli {
namespace {

/// A round at a time, since a full schedule grows with the square of the fleet.
void print_schedule(const selector::ScanSchedule& schedule, const std::vector<std::string>& nodes,
                    bool json) {
    std::vector<std::string> names;
    for (const std::string& node : nodes) names.push_back(json ? report::json_string(node) : node);
    if (json) print_result("{\"rounds\":[");
    for (std::size_t index = 0; index < schedule.rounds; ++index) {
        const selector::Round round = schedule.round(index);
        std::string text = !json ? fmt::format("round {}\n", index + 1) : index == 0 ? "[" : ",[";
        for (const Members& members : round) {
            text += !json ? "  " : &members == round.data() ? "[" : ",[";
            for (const HostId member : members) (text += names[member]) += json ? ',' : ' ';
            text.back() = json ? ']' : '\n';
        }
        print_result(json ? text + ']' : text);
    }
    print_result(json ? "]}\n"
                      : fmt::format("{} in {}, before any follow-up round\n", counted(nodes.size(), "node"),
                                    counted(schedule.rounds, "round")));
}

std::vector<std::string> warnings_of(const fleet::ScanResult& result) {
    std::vector<std::string> lines;
    for (const auto& [warning, nodes] : result.warnings)
        lines.push_back(report::brief_hostlist(nodes) + ": " + warning);
    return lines;
}

void print_report(const fleet::ScanResult& result, const Judgement& judgement,
                  const std::vector<std::string>& asleep, bool json, const report::TextStyle& style) {
    const Scan& scan = result.scan;
    const std::size_t rounds = scan.probes.empty() ? 0 : scan.probes.back().round;
    const auto retests = static_cast<std::size_t>(std::ranges::count_if(
        scan.probes, [](const Probe& probe) { return probe.purpose != Probe::Purpose::planned; }));
    if (json) {
        report::JsonText text = report::to_json(judgement);
        text.add("mode", to_string(scan.mode)).add("benchmark", scan.benchmark).add("rounds", rounds);
        text.add("probes", scan.probes.size()).add("retests", retests).add("interrupted", !scan.complete);
        return print_result(text.add("asleep", asleep).add("warnings", warnings_of(result)).line());
    }
    std::string text = format_judgement(judgement, style);
    for (const std::string& warning : warnings_of(result))
        text += report::paragraph("warning: " + warning, 0);
    print_result(text + fmt::format("The {} scan with {} {} after {}: {} in {}, with {}.\n",
                                    to_string(scan.mode), printable(scan.benchmark),
                                    scan.complete ? "finished" : "was interrupted",
                                    format_duration(platform::current_time() - scan.time),
                                    counted(scan.probes.size(), "probe"), counted(rounds, "round"),
                                    counted(retests, "follow-up probe")));
    if (judgement.count(Verdict::defective) > 0)
        print_result("A scan holds no node; `fleetvet nightly --act` does, after a scan of its own.\n");
}

struct ScanCommand {
    std::string mode = "quick";
    std::string benchmark;
    std::vector<std::string> parameters;
    std::string duration;
    std::string window;
    std::string fan_out;
    bool dry_run = false;
    LaunchOptions launch;
    AgentOptions agent;
    VerdictOptions verdicts;

    void declare(Options& options) {
        options.text(
            "--mode", "quick|full|groups", mode,
            "quick: two rounds for each tier of switches; full: all pairs; groups: collectives within racks");
        options.text("--benchmark", "NAME", benchmark,
                     "rdma, nccl, mpi, tcp or a command of the suite (default: rdma; for groups, nccl)");
        launch.declare_launch(options);
        options.flag("--dry-run", dry_run, "Only print who would meet whom in each round");
        options.text("--duration", "DURATION", duration,
                     "How long each metric of a probe runs (default: 3s)");
        options.texts("--param", "NAME=VALUE", parameters, "A parameter of the benchmark");
        options.text("--window", "DURATION", window, "How long to wait for busy nodes (default: 5m)");
        options.text("--fan-out", "N", fan_out, "Run a round of more nodes than this in parts");
        options.text("--suite", "SUITE", agent.suite, "Where a benchmark of your own is defined");
        options.text("--cohort", "NAME", agent.cohort, "Compare all the nodes as one cohort of this name");
        options.text("--profile", "PROFILE", agent.profile, "The site's profile, by name or path");
        options.text("--wait", "DURATION", agent.wait,
                     "How long to wait for another command that is measuring into this store");
        verdicts.declare(options);
    }

    [[nodiscard]] fleet::ScanJob job(const Config& config, const agent::Suite& suite) const {
        fleet::ScanJob job{.mode = parse_scan_mode(mode), .settings = config.scan};
        show_rounds(job);
        fleet::ScanSettings& settings = job.settings;
        // The config's parameters are those of its own benchmark.
        if (!benchmark.empty() && benchmark != (settings.benchmark.empty() ? "rdma" : settings.benchmark))
            settings.parameters.clear();
        if (!benchmark.empty()) settings.benchmark = benchmark;
        for (const std::string& parameter : parameters) {
            const std::size_t equals = parameter.find('=');
            if (equals == std::string::npos)
                throw Error("--param takes NAME=VALUE, not {}", quoted(parameter));
            settings.parameters[parameter.substr(0, equals)] = parameter.substr(equals + 1);
        }
        if (!duration.empty()) settings.duration = parse_duration(duration);
        if (!window.empty()) settings.window = parse_duration(window);
        if (std::min(settings.duration, settings.window) < std::chrono::milliseconds{1})
            throw Error("--duration and --window take a time above 0");
        if (!fan_out.empty())
            job.max_at_once = static_cast<std::size_t>(parse_positive(fan_out, "--fan-out"));
        job.benchmark = scan_benchmark(job.mode, settings, suite);
        return job;
    }

    static void require_two(const std::vector<std::string>& nodes) {
        if (nodes.size() < 2) throw Error("a scan needs two nodes or more; give them with --nodes");
    }

    /// With no nodes named, those of the topology are meant.
    void plan(const Session& session, const Topology& topology) {
        const Config& config = session.config();
        std::vector<std::string> nodes;
        if (launch.nodes.is_empty()) launch.nodes.lists = config.nightly.nodes;
        if (launch.via.empty()) launch.via = config.nightly.via;
        if (launch.nodes.is_empty() && (launch.via.empty() || launch.kind().all_nodes == nullptr)) {
            for (const auto& [host, path] : topology.paths) nodes.push_back(host);
            std::ranges::sort(nodes, NaturalLess{});
        } else {
            fleet::EngineSettings engines = config.engines;
            if (!launch.nodes.partition.empty()) engines.slurm.partition = launch.nodes.partition;
            nodes = launch.nodes.resolve(launch.via, engines);
        }
        require_two(nodes);
        const fleet::ScanResult blank = fleet::blank_scan(nodes, topology);
        for (const std::string& warning : warnings_of(blank)) print_warning(warning);
        print_schedule(selector::plan_scan(parse_scan_mode(mode), blank.scan.tree()), nodes, session.json());
    }

    ExitStatus run(Session& session) {
        const Config& config = session.config();
        const fleet::JudgeOptions assessment = verdicts.assessment(session);
        // A job of one node only runs the controller.
        if (launch.nodes.is_empty()) launch.take_own_job(2);
        if (dry_run) {
            plan(session, assessment.topology);
            return ExitStatus::success;
        }
        launch.take_defaults(config, agent);
        const fleet::ScanJob work = job(config, agent.load(config, "full"));
        history::Store& store = session.store(history::Store::IfMissing::create);
        const fleet::EngineSettings engines = launch.engines(config, store);
        const std::unique_ptr<fleet::Launcher> launcher = launch.kind().make(engines);
        fleet::RunSpec run_spec = launch.run_spec(agent, config, engines);
        require_two(run_spec.nodes);
        const platform::FileLock lock = lock_controller(store, agent.settings(config).lock_wait);
        launch.warn_unless_hosts();

        const std::vector<std::string> asleep = leave_asleep(*launcher, run_spec.nodes);
        if (run_spec.nodes.size() < 2) {
            throw EngineError("a scan needs two nodes that are awake; {}: {}", report::brief_hostlist(asleep),
                              fleet::asleep_warning);
        }

        const platform::InterruptGuard guard;
        fleet::ScanResult result = run_scan(store, *launcher, run_spec, work, assessment);
        if (!asleep.empty()) result.warnings[fleet::asleep_warning] = asleep;
        // One that measured nothing, as with the wrong benchmark, should leave no doubt on every node.
        if (std::ranges::count(result.scan.lanes, Outcome::ok, &RailMetric::outcome) > 0)
            store_scan(store, result);
        Judgement judgement = judge_scan(result, assessment.settings);
        validator::name_cables(judgement, stored_cables(store, assessment));
        print_report(result, judgement, asleep, session.json(), verdicts.style());
        return exit_status_of(judgement.overall());
    }
};

}  // namespace

Command scan_command() {
    return make_command<ScanCommand>(
        "scan", "Test the network between nodes, and name the bad card, cable or switch",
        "fleetvet scan --via slurm --nodes 'gpu[001-512]' --topology /etc/slurm/topology.conf");
}

}  // namespace fleetvet::cli
