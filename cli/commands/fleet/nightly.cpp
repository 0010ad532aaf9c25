#include "fleet/nightly/nightly.hpp"

#include <algorithm>

#include "agent/state/last_check.hpp"
#include "cli/commands.hpp"
#include "cli/commands/fleet/night_news.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/hold_options.hpp"
#include "cli/options/night_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/nightly/night_status.hpp"
#include "fleet/reporting/fleet_page.hpp"
#include "fleet/reporting/night_page.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "platform/paths.hpp"
#include "report/text/planning/plan_text.hpp"
#include "report/text/quarantine_text.hpp"

namespace fleetvet::cli {
namespace {

namespace fs = std::filesystem;

/// Nothing for a night that could not come to its holds, which it says otherwise.
std::vector<QuarantineAction> spared_by(const fleet::NightReport& report, history::Store& store) {
    if (report.interrupted || !report.engine_error.empty()) return {};
    return fleet::spared_nodes(report.judgement, report.evidence, report.actions, current_holds(store));
}

void print_report(const fleet::NightReport& report, const NightNews& news,
                  const std::vector<QuarantineAction>& spared, const std::optional<std::string>& page,
                  const Session& session, const fleet::NightlyJob& job, const report::TextStyle& style) {
    if (session.json()) {
        report::JsonText json = report::to_json(report.judgement);
        json.add("night", report.night).add("resumed", report.resumed).add("interrupted", report.interrupted);
        json.add("report", page).add("asleep", report.asleep).add("retests", report.retests);
        std::vector<report::JsonText> not_held;
        for (const QuarantineAction& one : spared)
            not_held.emplace_back().add("node", one.node).add("reason", one.reason);
        news.add_to(json.add("not_held", not_held));
        if (report.plan) json.add("plan", report::to_json(*report.plan));
        return print_result(json.add("warnings", report.warnings)
                                .add("actions", report::actions_json(report.actions))
                                .line());
    }
    std::string text = news.format(report, style);
    if (report.plan) text += report::format_skipped(*report.plan);
    for (const std::string& warning : report.warnings) text += report::paragraph("warning: " + warning, 0);
    text +=
        report::format_actions(news.other_actions(report)) + report::format_spared(spared, report.judgement);
    const auto any = [&](auto predicate) { return std::ranges::any_of(report.actions, predicate); };
    if (any([](const QuarantineAction& one) { return one.kind == QuarantineAction::Kind::blocked; })) {
        text +=
            "So many at once may have one cause. If the nodes are at fault, run again with --max-holds N.\n";
    }
    if (any([](const QuarantineAction& one) { return one.time == unknown_time; }))
        text += fmt::format("Nothing was held{} or released: that takes --act.\n",
                            job.repair.settings.is_on() ? ", repaired" : "");
    if (page) text += fmt::format("The report is {}\n", printable(*page));
    if (report.night == 0) return print_result(text);
    text += fmt::format("{} ({} suite{}) {} after {}.{}\n",
                        fleet::night_title({.id = report.night, .is_retest = report.is_retest}),
                        printable(job.run_spec.suite.name), report.resumed ? ", resumed" : "",
                        report.interrupted ? "was interrupted" : "finished", format_duration(report.elapsed),
                        report.interrupted ? " The same command resumes it." : "");
    print_result(text);
}

struct Nightly : NightOptions {
    BudgetOptions budget;
    VerdictOptions verdicts;
    std::string max_age;
    std::string hold_via;
    std::string max_holds;
    std::string page;
    bool act = false;
    bool fresh = false;
    bool clean_up = false;

    void declare(Options& options) {
        declare_night(options);
        budget.declare(options);
        options.flag("--act", act, "Hold, repair and release nodes; without it, only say what would be done");
        options.text("--hold-via", "ENGINE", hold_via,
                     "What takes a node out of service: " + join(fleet::drainer_names(), ", ") +
                         " (default: as --via)");
        options.text("--max-holds", "N", max_holds,
                     "Allow this many holds in 24 hours, whatever share of the fleet that is");
        options.text("--report", "FILE", page,
                     "Where to write the HTML report, or none (default: beside the store)");
        options.flag("--fresh", fresh, "Start a new night even if the last one is unfinished");
        options.flag("--clean-up", clean_up, "Only end the jobs that a killed `nightly` left on the nodes");
        options.text("--max-age", "DURATION", max_age,
                     "Results older than this are stale, such as 48h or none (default: 30d)");
        verdicts.declare(options);
    }

    [[nodiscard]] fleet::QuarantineSettings quarantine(const Config& config) const {
        fleet::QuarantineSettings settings = config.quarantine;
        settings.act = settings.act || act;
        settings.engine = holding_engine(config, hold_via, via);
        if (settings.act && settings.engine.empty()) {
            throw Error(
                "--via {} cannot hold a node; say what does with --hold-via, or under `quarantine` in the "
                "config",
                via);
        }
        if (!max_holds.empty())
            settings.limits = {static_cast<std::size_t>(parse_positive(max_holds, "--max-holds")), 1,
                               settings.limits.flap_limit};
        return settings;
    }

    [[nodiscard]] fleet::RepairJob repair(const Config& config,
                                          const fleet::QuarantineSettings& holding) const {
        if (config.remediate.is_built_in(Action::reboot) && holding.act && holding.engine != "slurm") {
            throw Error(
                "`reboot: slurm` under `remediate` needs Slurm to hold the nodes; give --hold-via slurm, or "
                "the site's own command");
        }
        return {.settings = config.remediate,
                .launcher = via,
                .own_names = {to_lower(platform::host_name()), "localhost", agent.settings(config).node,
                              platform::environment_value("SLURMD_NODENAME").value_or("")},
                .own_boot = agent::boot_mark("/")};
    }

    [[nodiscard]] std::optional<fleet::PlanRequest> planning(const Session& session,
                                                             const fleet::NightlyJob& job) const {
        if (!(budget.budget.empty() ? session.config().plan.budget : parse_budget(budget.budget)))
            return std::nullopt;
        fleet::PlanRequest request = plan_request(session, job.run_spec.suite);
        budget.apply(request);
        request.only = job.run_spec.only;
        request.nodes = job.run_spec.nodes;
        // A result that is left out for its age would make a skipped node inconclusive.
        if (!max_age.empty())
            request.settings.max_age =
                std::min(request.settings.max_age, parse_max_age(max_age).value_or(Duration::max()));
        return request;
    }

    /// Returns its path. The night's verdicts are worth more than their page, so a failure is only a warning.
    [[nodiscard]] std::optional<std::string> write_page(const Session& session, fleet::NightJudge& judge,
                                                        const fleet::NightlyJob& job,
                                                        fleet::NightReport& report) const {
        const auto next_night = [&] {
            fleet::PlanRequest request =
                job.planning ? *job.planning : plan_request(session, job.run_spec.suite);
            request.only = job.run_spec.only;
            request.nodes = job.run_spec.nodes;
            request.due.clear();
            return request;
        };
        try {
            platform::save_file(page, night_page(judge, report, next_night));
            return page;
        } catch (const Error& error) {
            report.warnings.push_back(fmt::format("the report was not written: {}", error.what()));
            return std::nullopt;
        }
    }

    ExitStatus run(Session& session) {
        NightNews news(session);
        std::optional<platform::FileLock> lock;  // a failure is told before another controller can begin
        try {
            return run_locked(session, news, lock);
        } catch (const std::exception& error) {
            if (!clean_up) news.fail(error);
            throw;
        }
    }

    ExitStatus run_locked(Session& session, NightNews& news, std::optional<platform::FileLock>& lock) {
        const Config& config = session.config();
        take_defaults(config, agent);
        fleet::JudgeOptions assessment = verdicts.assessment(session);
        ResultWindow{"", max_age}.apply(assessment);
        fleet::NightlyJob job{.quarantine = quarantine(config), .fresh = fresh};
        job.repair = repair(config, job.quarantine);
        history::Store& store = session.store(history::Store::IfMissing::create);
        if (page.empty()) page = fs::path(store.path()).replace_extension().string() + "-report.html";
        fleet::check_report_path(page, store.path());
        job.engines = engines(config, store);
        const std::unique_ptr<fleet::Launcher> launcher = kind().make(job.engines);

        lock = lock_controller(store, agent.settings(config).lock_wait);
        news.begin(store);
        if (clean_up) {
            launcher->clean_up();
            print_result(session.json() ? report::JsonText().add("cleaned_up", via).line()
                                        : "No job of this store is left.\n");
            return ExitStatus::success;
        }
        job.run_spec = night_campaign(config, job.engines, *launcher);
        const fleet::RunSpec& work = job.run_spec;
        job.signature = signature_of(work);
        job.planning = planning(session, job);
        if (job.planning)
            job.signature +=
                fmt::format("\n{}\n{}", job.planning->settings.budget->count(), join(budget.due, " "));
        job.scan = night_scan(config, work, job.planning.has_value());
        if (!nodes.is_empty()) warn_unless_hosts();

        assessment.is_of_fleet = true;
        fleet::FleetView view(store, assessment);
        fleet::NightJudge judge(view);
        fleet::NightReport report;
        bool was_signalled = false;
        {
            const platform::InterruptGuard guard;
            std::optional<platform::FileLock> running;
            job.on_begin = [&] {
                try {
                    if (!running) running = fleet::mark_night_running(store);
                } catch (const Error& error) {
                    print_warning(
                        fmt::format("`fleetvet status` will take this night for stopped: {}", error.what()));
                }
            };
            Ticker ticker("Running the night", Ticker::Log::yes);
            if (!work.nodes_are_hosts && work.nodes.size() == 1) {
                job.run_spec.show = print_note;
            } else {
                job.run_spec.on_progress = [&](const fleet::NightProgress& progress) {
                    ticker.say(progress_text(progress));
                };
            }
            report = run_night(judge, *launcher, job);
            was_signalled = job.repair.settings.is_on() && platform::interrupted();
        }
        std::optional<std::string> written;
        if (page != "none" && !report.interrupted && report.night > 0)
            written = write_page(session, judge, job, report);
        news.finish(store, report, !job.quarantine.engine.empty(), was_signalled);
        print_report(report, news, spared_by(report, store), written, session, job, verdicts.style());
        if (!report.interrupted) session.apply_retention();
        return exit_status_of(report.overall());
    }
};

}  // namespace

Command nightly_command() {
    return make_command<Nightly>("nightly", "Measure a fleet, learn, judge, and hold what is defective",
                                 "fleetvet nightly --via slurm --nodes 'gpu[001-512]' --window 5h --act");
}

}  // namespace fleetvet::cli
