#include <algorithm>
#include <set>

#include "agent/suite/shipped.hpp"
#include "cli/commands.hpp"
#include "cli/options/launch_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/controller/operations.hpp"
#include "fleet/triage/confirm_command.hpp"
#include "fleet/triage/passive_route.hpp"
#include "formats/timings/timings.hpp"
#include "platform/interrupt.hpp"
#include "report/text/triage_text.hpp"
#include "report/text/verdict_text.hpp"
#include "validator/triage/job_evidence.hpp"
#include "validator/triage/stragglers.hpp"

namespace fleetvet::cli {
namespace {

/// Programs log a host's full name where schedulers have its short one, or the other way round.
void use_names_of(const std::set<std::string>& nodes, JobTimings& timings) {
    const auto short_name = [](const std::string& name) { return name.substr(0, name.find('.')); };
    std::multimap<std::string, std::string> by_short_name;
    for (const std::string& node : nodes) by_short_name.emplace(short_name(node), node);
    for (JobTimings::Rank& rank : timings.ranks) {
        const std::string name = short_name(rank.node);
        if (nodes.contains(rank.node) || by_short_name.count(name) != 1) continue;
        const std::string& known = by_short_name.find(name)->second;
        if (known == name || rank.node == name) rank.node = known;
    }
}

/// The nodes that were read; or else the store's; or else the topology's.
std::set<std::string> names_known_to(const validator::JobEvidence& evidence) {
    std::set<std::string> names = evidence.nodes;
    if (names.empty()) {
        for (const NodeVerdict& node : evidence.stored.nodes) names.insert(node.node);
    }
    if (names.empty()) {
        for (const auto& [node, path] : evidence.topology.paths) names.insert(node);
    }
    return names;
}

struct TriageCommand {
    std::string job;
    std::vector<std::string> timings;
    std::string span = "5s";
    LaunchOptions launch;
    AgentOptions agent;
    VerdictOptions verdicts;

    void declare(Options& options) {
        options.text("--job", "ID", job,
                     "A running job of Slurm; with --via kubernetes, a Job's name or a selector");
        options.texts("--timings", "FILE", timings,
                      "A table rank,step,op,duration, or a folder of PyTorch profiler traces");
        options.text("--via", "LAUNCHER", launch.via,
                     "How to reach the nodes: " + join(fleet::launcher_names(), ", ") +
                         " (default: the config's; for --job, slurm)");
        launch.nodes.declare(options);
        options.text("--agent", "PATH", launch.program,
                     "Where fleetvet is on the nodes (default: where it is here)");
        options.text("--for", "DURATION", span, "How long to watch each node's clocks and counters");
        options.text("--suite", "SUITE", agent.suite,
                     "For the commands that would confirm; triage runs none of it");
        options.text("--topology", "FILE", verdicts.topology, "The hosts' switches, as for `scan`");
        options.flag("--all", verdicts.all, "List every suspect");
    }

    /// Settles --via, and makes the job's nodes those of --nodes.
    void choose_nodes(const Config& config) {
        const std::string slurm = fleet::slurm_launcher().name;
        const std::string kubernetes = fleet::kubernetes_launcher().name;
        if (!job.empty()) {
            if (!launch.nodes.is_empty()) throw Error("give --job or the nodes, not both");
            if (launch.via.empty()) launch.via = config.nightly.via == kubernetes ? kubernetes : slurm;
            launch.nodes.lists = fleet::nodes_of_job(launch.via, job, config.engines);
        }
        launch.take_defaults(config, agent);
    }

    void read_nodes(const Config& config, validator::JobEvidence& evidence) {
        const Duration length = parse_duration(span);
        if (length <= Duration::zero() || length > std::chrono::minutes{10})
            throw Error("--for takes a time above 0, and up to 10m");
        choose_nodes(config);
        launch.warn_unless_hosts();
        fleet::RunSpec run_spec = launch.run_spec(agent, config, config.engines);
        const auto launcher = fleet::make_passive_launcher(launch.via, job, run_spec.nodes, config.engines);
        run_spec.limits.fan_out = config.nightly.fan_out.value_or(launcher->default_fan_out());
        run_spec.limits.window = std::chrono::hours{1};
        std::map<std::string, std::vector<RepairTarget>> nodes;
        for (const std::string& node : run_spec.nodes) nodes[node];

        const platform::InterruptGuard guard;
        launcher->clean_up();
        auto results = run_operation(*launcher, run_spec, "triage", agent::Operation::read, nodes, length);
        try {
            launcher->clean_up();
        } catch (const Error& error) {
            print_warning(fmt::format("a reading may be left on a node: {}", error.what()));
        }
        for (const std::string& node : run_spec.nodes) {
            evidence.nodes.insert(node);
            fleet::OperationResult& result = results[node];
            if (result.reading)
                evidence.readings[node] = std::move(*result.reading);
            else
                evidence.unread[node] = result.trouble.empty() ? "triage was interrupted" : result.trouble;
        }
    }

    /// Whoever runs a job may have no store, or no right to read it. Returns a note on that, if one is due.
    static std::string add_store(Session& session, const fleet::JudgeOptions& assessment,
                                 validator::JobEvidence& evidence) {
        const bool is_named = !session.config().db.empty();
        try {
            if (std::error_code absent; !is_named && !std::filesystem::exists(session.store_path(), absent))
                return "";
            history::Store& store = session.store(history::Store::IfMissing::refuse);
            evidence.stored = judge_store(store, assessment, criteria_or_none(store, assessment));
        } catch (const Error& error) {
            return fmt::format("No stored findings were used: {}", error.what());
        }
        return "";
    }

    /// Of this command's options, those that the next must repeat.
    [[nodiscard]] std::vector<std::string> confirm_options(const Config& config) const {
        namespace fs = std::filesystem;
        std::vector<std::string> words;
        const auto option = [&](const char* name, const std::string& value) {
            if (!value.empty()) words.insert(words.end(), {name, value});
        };
        const auto whole = [](const fs::path& path) {
            return path.empty() ? "" : fs::absolute(path).string();
        };
        option("--config", whole(config.file));
        option("--db", whole(config.db));
        const std::string& via = launch.via.empty() ? config.nightly.via : launch.via;
        option("--via", via.empty() ? fleet::ssh_launcher().name : via);
        option("--agent", launch.program);
        option("--suite", agent::is_config_path(agent.suite) ? whole(agent.suite) : agent.suite);
        option("--topology", whole(verdicts.topology));
        return words;
    }

    ExitStatus run(Session& session) {
        const bool reads_nodes = !job.empty() || !launch.nodes.is_empty();
        if (!reads_nodes && timings.empty())
            throw Error("say which job is slow, with --job ID, --nodes SET or --timings FILE");
        const Config config = session.config();  // before the store's default path is filled in
        const fleet::JudgeOptions assessment = verdicts.assessment(session);
        formats::TimingsReading timed =
            timings.empty() ? formats::TimingsReading{} : formats::read_timings(timings);
        for (const std::string& warning : timed.warnings) print_warning(warning);

        validator::JobEvidence evidence{.topology = assessment.topology};
        if (reads_nodes) read_nodes(config, evidence);
        const auto has_node = [](const JobTimings::Rank& rank) { return !rank.node.empty(); };
        const bool knows_nodes = reads_nodes || std::ranges::any_of(timed.timings.ranks, has_node);
        const std::string store_note = knows_nodes ? add_store(session, assessment, evidence) : "";
        use_names_of(names_known_to(evidence), timed.timings);
        Triage triage = timings.empty() ? Triage{} : validator::find_stragglers(timed.timings);
        std::set<std::string, NaturalLess> others;
        for (const JobTimings::Rank& rank : timed.timings.ranks) {
            if (!rank.node.empty() && evidence.nodes.insert(rank.node).second) others.insert(rank.node);
        }
        if (reads_nodes && !others.empty())
            triage.notes.push_back("In the timings, but not among the nodes to read: " +
                                   report::brief_hostlist({others.begin(), others.end()}));
        const auto is_placeless = [](const Suspect& suspect) { return suspect.node.empty(); };
        if (reads_nodes && std::ranges::any_of(triage.suspects, is_placeless))
            triage.notes.emplace_back(
                "With a column 'node' in the timings, each rank would be joined with its node.");
        if (!store_note.empty()) triage.notes.push_back(store_note);
        add_job_evidence(triage, evidence);
        fleet::add_confirm_commands(triage, evidence.nodes, confirm_options(config));

        print_result(session.json() ? report::to_json(triage).line()
                                    : format_triage(triage, verdicts.style()));
        if (!triage.suspects.empty()) return ExitStatus::defective;
        return triage.doubts.empty() ? ExitStatus::success : ExitStatus::inconclusive;
    }
};

}  // namespace

Command triage_command() {
    return make_command<TriageCommand>("triage", "Name who slows a running job, without disturbing it",
                                       "fleetvet triage --job 4711 --timings times.csv");
}

}  // namespace fleetvet::cli
