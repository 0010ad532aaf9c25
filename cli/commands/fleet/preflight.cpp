#include "fleet/preflight/preflight.hpp"

#include <unistd.h>

#include <algorithm>

#include "agent/suite/storage_targets.hpp"
#include "cli/commands.hpp"
#include "cli/options/admission_options.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/night_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "fleet/launchers/slurm/step_launcher.hpp"
#include "formats/config/coverage_prior.hpp"
#include "formats/text/text_file.hpp"
#include "platform/files.hpp"
#include "report/json.hpp"
#include "report/text/verdict_text.hpp"

namespace fleetvet::cli {
namespace {

using namespace std::chrono_literals;

/// srun fills a list that is empty or short with any nodes of the job, the rejected ones too. It refuses a
/// name that is no node's.
constexpr std::string_view no_such_node = "too-few-fit-nodes\n";

bool has_enough(const fleet::PreflightReport& report, const fleet::PreflightJob& job) {
    return report.picked.size() >= job.pick.value_or(1);
}

Duration time_since(fleet::Moment start) {
    return std::chrono::duration_cast<Duration>(platform::Deadline::Clock::now() - start);
}

void print_preflight_json(const fleet::PreflightReport& report, const fleet::PreflightJob& job) {
    report::JsonText json = report::to_json(report.judgement);
    json.add("picked", report.picked).add("fit", report.fit);
    json.add("benchmarks", report.benchmarks).add("left_out", report.left_out).add("network", report.network);
    json.add("seconds", std::chrono::duration<double>(time_since(job.started)).count());
    json.add("interrupted", report.interrupted).add("warnings", report.warnings);
    print_result(json.add("actions", std::vector<std::string>()).line());
}

std::string format_preflight(const fleet::PreflightReport& report, const fleet::PreflightJob& job, bool all) {
    std::string text = report::format_judgement(report.judgement, {false, all});
    for (const std::string& warning : report.warnings) text += report::paragraph("warning: " + warning, 0);
    if (!report.benchmarks.empty())
        text += report::paragraph("Ran " + join(report.benchmarks, ", ") + '.', 0);
    if (!report.left_out.empty() && !report.benchmarks.empty())
        text += report::paragraph("There was no time for " + join(report.left_out, ", ") + '.', 0);
    for (const std::string& scan : report.network) text += report::paragraph("Ran " + scan + '.', 0);
    text += fmt::format("{} of {} fit, after {}", report.fit.size(),
                        counted(job.run_spec.nodes.size(), "node"), format_duration(time_since(job.started)));
    if (report.interrupted) text += " and an interruption";
    if (job.pick)
        text += fmt::format("; {} {}", has_enough(report, job) ? "picked" : "too few to pick", *job.pick);
    return text + ".\n";
}

struct PreflightCommand : NightOptions {
    std::string within = "2m";
    std::string pick;
    std::string policy_file;
    std::string collective;
    std::string out;
    VerdictOptions verdicts;

    void declare(Options& options) {
        options.text("--within", "DURATION", within, "End within this time, whatever the nodes do");
        options.text("--pick", "N", pick, "Print only the best N nodes, and exit with 1 if fewer are fit");
        declare_launch(options);
        options.text("--policy", "FILE", policy_file,
                     fmt::format("Judge by this, or `none` (default: {}, if it exists)", default_policy));
        options.text("--suite", "NAME|FILE", agent.suite, "What to choose from (default: that of `check`)");
        options.texts("--only", "B,...", agent.only, "Only these benchmarks, from the suite or not");
        options.text("--dir", "FOLDER", agent.dir, "Where storage benchmarks work");
        options.text("--cohort", "NAME", agent.cohort, "Compare all the nodes as one cohort of this name");
        options.text("--profile", "PROFILE", agent.profile, "The site's profile, by name or path");
        options.text("--scan", "auto|quick|full|groups|none", scan,
                     "How to test the network (default: quick, where the nodes have RDMA cards)");
        options.text("--collective", "NAME", collective,
                     "nccl, mpi, a command of the suite, or none (default: nccl with GPUs, else mpi)");
        options.text("--fan-out", "N", fan_out, "How many nodes to measure at once (default: all)");
        options.text("--out", "FILE", out, "Write the records here too, for `fleetvet import`");
        verdicts.declare(options);
    }

    /// The site's policy may be for root's eyes only, which must not keep its users from testing.
    [[nodiscard]] std::optional<fleet::Policy> policy(const Config& config,
                                                      std::vector<std::string>& warnings) const {
        const std::string path = policy_file == "none" ? "" : policy_path(config, policy_file);
        if (path.empty()) return std::nullopt;
        if (policy_file.empty() && ::access(path.c_str(), R_OK) != 0) {
            warnings.push_back(fmt::format("the nodes are judged by each other, since {} cannot be read: {}",
                                           printable(path), platform::last_system_error()));
            return std::nullopt;
        }
        return fleet::parse_policy(formats::TextFile(path).text(), path);
    }

    /// A policy brings its suites with it, so the files that they came from need not be here.
    void choose_work(const Config& config, const fleet::EngineSettings& engines, fleet::PreflightJob& job) {
        const agent::Suite* of_policy = nullptr;
        if (job.policy && agent.suite == job.policy->full.name) of_policy = &job.policy->full;
        if (job.policy && (agent.suite.empty() || agent.suite == job.policy->routine.name))
            of_policy = &job.policy->routine;
        if (agent.suite.empty()) agent.suite = config.routine_suite;
        if (of_policy != nullptr || (agent.suite.empty() && config.suite.empty())) agent.suite = "quick";
        fleet::RunSpec& work = job.run_spec = run_spec(agent, config, engines);
        if (of_policy != nullptr) work.suite = with_dir(*of_policy, agent.dir);
        work.limits.fan_out = !fan_out.empty()
                                  ? static_cast<std::size_t>(parse_positive(fan_out, "--fan-out"))
                              : work.nodes_are_hosts ? work.nodes.size()
                                                     : 1;
    }

    void choose_network(const Config& config, fleet::PreflightJob& job) const {
        job.scan = night_scan(config, job.run_spec);
        job.why_no_scan = scan_mode(config) == "none"     ? "--scan is none"
                          : !job.run_spec.nodes_are_hosts ? "every node is this machine"
                                                          : "--only names what to run";
        job.collective = collective;
        if (!collective.empty() && collective != "none")
            (void)fleet::scan_benchmark(ScanMode::groups, {.benchmark = collective}, job.run_spec.suite);
    }

    void choose_standards(const Session& session, fleet::PreflightJob& job) const {
        job.assessment = verdicts.assessment(session);
        job.assessment.ages_from_now = true;
        job.prior = formats::load_coverage_prior(session.config().coverage_prior);
        job.policy_expires = session.config().admission.policy_expires;
        if (!job.policy) return;
        job.policy->settings.strict = job.policy->settings.strict || job.assessment.settings.strict;
        job.assessment.settings = job.policy->settings;
        job.assessment.floors = job.policy->floors;
        job.assessment.references = job.policy->references;
    }

    static void note_shared_nodes(const fleet::slurm::RunningJob& own, fleet::PreflightJob& job,
                                  std::vector<std::string>& warnings) {
        std::vector<std::string> shared;
        for (const std::string& node : job.run_spec.nodes) {
            const auto share = own.nodes.find(node);
            if (share == own.nodes.end() || share->second.is_whole()) continue;
            shared.push_back(node);
            if (!share->second.has_all_gpus) job.with_some_gpus.insert(node);
        }
        if (shared.empty()) return;
        warnings.push_back(
            report::brief_hostlist(shared) +
            ": the job has only a part of it, so only that is tested, and other jobs may slow it");
    }

    [[nodiscard]] bool feeds_srun() const {
        return via == fleet::slurm_launcher().name || fleet::slurm::own_job_id().has_value();
    }

    ExitStatus run(Session& session) {
        try {
            return test_and_print(session);
        } catch (const std::exception&) {
            if (!session.json() && feeds_srun()) print_result(no_such_node);
            throw;
        }
    }

    ExitStatus test_and_print(Session& session) {
        fleet::PreflightJob job{.started = platform::Deadline::Clock::now(),
                                .within = parse_span(within, "--within", 1ms, 24h)};
        if (!pick.empty()) job.pick = static_cast<std::size_t>(parse_positive(pick, "--pick"));
        const Config& config = session.config();
        std::vector<std::string> warnings;
        job.policy = policy(config, warnings);
        choose_standards(session, job);
        std::optional<platform::ReplacingFile> records;
        if (!out.empty()) {
            records.emplace(out);
            job.on_record = [&](const Record& record) { records->write(to_json_line(record) + '\n'); };
        }

        history::Store store;
        std::unique_ptr<fleet::Launcher> launcher;
        {
            const platform::Deadline for_the_engine(job.started + job.within * 3 / 4);
            const std::optional<fleet::slurm::RunningJob> own = take_own_job(1);
            take_defaults(config, agent);
            const fleet::EngineSettings settings = engines(config, store);
            choose_work(config, settings, job);
            if (own) note_shared_nodes(*own, job, warnings);
            launcher = own ? fleet::slurm::make_step_launcher(*own) : kind().make(settings);
        }
        choose_network(config, job);
        if (!nodes.is_empty()) warn_unless_hosts();

        fleet::PreflightReport report;
        {
            Ticker ticker("Testing the nodes", Ticker::Log::yes);
            job.run_spec.on_progress = [&](const fleet::NightProgress& progress) {
                ticker.say(progress_text(progress));
            };
            report = run_preflight(store, *launcher, job);
        }
        if (records) records->commit();
        report.warnings.insert(report.warnings.begin(), warnings.begin(), warnings.end());
        if (session.json()) {
            print_preflight_json(report, job);
        } else {
            print_aside(format_preflight(report, job, verdicts.all));
            if (!has_enough(report, job) && feeds_srun()) {
                print_result(no_such_node);
            } else if (!report.picked.empty()) {
                print_result(compress_hostlist(report.picked) + '\n');
            }
        }
        if (job.pick) return has_enough(report, job) ? ExitStatus::success : ExitStatus::defective;
        const ExitStatus status = exit_status_of(report.judgement.overall());
        return status == ExitStatus::success && report.fit.empty() ? ExitStatus::inconclusive : status;
    }
};

}  // namespace

Command preflight_command() {
    return make_command<PreflightCommand>("preflight", "Test a job's nodes together, and print the fit ones",
                                          "fleetvet preflight --within 2m --pick 64");
}

}  // namespace fleetvet::cli
