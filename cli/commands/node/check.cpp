#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/options/admission_options.hpp"
#include "cli/options/agent_options.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "fleet/admission/cached_verdict.hpp"
#include "fleet/admission/job_admission.hpp"
#include "formats/text/text_file.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {
namespace {

struct CheckCommand {
    std::string policy_file;
    AgentOptions agent;
    bool cached = false;
    bool strict = false;
    std::string inconclusive;
    std::string out;
    std::string job_duration;
    std::string job_nodes;

    void declare(Options& options) {
        options.text("--policy", "FILE", policy_file,
                     fmt::format("What to judge by, from `fleetvet export --format policy` (default: {})",
                                 default_policy));
        options.flag("--cached", cached, "Answer at once from the node's last verdict");
        options.text("--for", "DURATION", job_duration,
                     "Run only what the risk of a job this long calls for");
        options.text("--job-nodes", "N", job_nodes, "How many nodes that job has (default: 1)");
        options.text("--inconclusive", "admit|refuse", inconclusive,
                     "Whether an inconclusive answer exits 0 or 3 (default: refuse)");
        options.flag("--strict", strict, "Count a suspect as defective once a second run confirms it");
        options.text("--out", "FILE", out, "Write the records here too, for `fleetvet import`");
        agent.declare(options);
    }

    /// With no policy, hard failures and published floors can still condemn the node.
    [[nodiscard]] fleet::Policy policy(const Session& session) const {
        const std::string path = policy_path(session.config(), policy_file);
        if (!path.empty()) return fleet::parse_policy(formats::TextFile(path).text(), path);
        print_warning(
            "there is no policy, so this node can fail but not pass; write one with `fleetvet export "
            "--format policy`");
        const fleet::JudgeOptions assessment = VerdictOptions().assessment(session);
        return {.created = platform::current_time(),
                .settings = assessment.settings,
                .floors = assessment.floors,
                .full = agent::load_suite("full"),
                .routine = agent::load_suite("quick"),
                .references = assessment.references};
    }

    [[nodiscard]] std::optional<fleet::ComingJob> coming_job() const {
        if (job_duration.empty() && !job_nodes.empty()) throw Error("--job-nodes needs --for");
        if (job_duration.empty()) return std::nullopt;
        if (cached || !agent.suite.empty() || !agent.only.empty())
            throw Error("--for chooses what to run, so it cannot go with --cached, --suite or --only");
        return fleet::ComingJob{
            parse_job_duration(job_duration),
            job_nodes.empty() ? 1 : static_cast<std::size_t>(parse_positive(job_nodes, "--job-nodes"))};
    }

    [[nodiscard]] fleet::JobAdmission measure(const Session& session,
                                              const std::optional<fleet::ComingJob>& job) const {
        fleet::Policy rules = policy(session);
        rules.settings.strict = rules.settings.strict || strict || session.config().judgement.strict;
        std::optional<agent::Suite> suite;
        if (!agent.suite.empty())
            suite = agent.suite == rules.full.name      ? rules.full
                    : agent.suite == rules.routine.name ? rules.routine
                                                        : agent::load_suite(agent.suite);
        std::optional<platform::ReplacingFile> records;
        if (!out.empty()) records.emplace(out);
        const agent::AgentSettings settings = agent.settings(session.config());
        fleet::JobAdmission result =
            job ? check_for_job(rules, *job, settings, session.config().admission)
                : fleet::JobAdmission{check_node(rules, suite, settings, session.config().admission)};
        if (!records) return result;
        for (const Record& record : result.admission.records) records->write(to_json_line(record) + '\n');
        records->commit();
        return result;
    }

    ExitStatus run(Session& session) const {
        const Config& config = session.config();
        const bool admits =
            inconclusive.empty() ? config.admit_inconclusive : admits_inconclusive(inconclusive);
        const std::optional<fleet::ComingJob> job = coming_job();
        const fleet::JobAdmission result =
            cached
                ? fleet::JobAdmission{cached_admission({.node = agent.node_name(config)}, config.admission)}
                : measure(session, job);
        const fleet::Admission& admission = result.admission;
        for (const std::string& warning : admission.warnings) print_warning(warning);
        const ExitStatus status = status_of(admission, admits && !admission.leaves_defect);
        if (session.json()) {
            report::JsonText json = report::to_json(admission.judgement);
            json.add("admitted", status == ExitStatus::success)
                .add("reason", admission.reason)
                .add("cached", cached)
                .add("skipped", result.skipped);
            if (admission.hold) json.add("hold", to_string(*admission.hold));
            if (job) json.add("probability", result.probability).add("chosen", result.chosen);
            print_result(json.add("suite", admission.suite).line());
        } else {
            print_result(fmt::format("{}: {}\n", result.skipped ? "skipped" : to_string(admission.verdict()),
                                     printable(admission.reason)));
        }
        return status;
    }
};

}  // namespace

Command check_command() {
    return make_command<CheckCommand>("check", "Decide whether this node may take work",
                                      "fleetvet check --policy policy.json");
}

}  // namespace fleetvet::cli
