#include <algorithm>
#include <filesystem>

#include "cli/commands.hpp"
#include "cli/options/night_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/acceptance/acceptance.hpp"
#include "fleet/reporting/fleet_page.hpp"
#include "formats/config/floors.hpp"
#include "formats/results/csv_export.hpp"
#include "platform/files.hpp"
#include "report/html/certificate.hpp"
#include "report/text/acceptance_text.hpp"

namespace fleetvet::cli {
namespace {

namespace fs = std::filesystem;

/// One row for each rejected node. Several parts have a semicolon between them.
std::string rejects_csv(const Acceptance& acceptance) {
    std::string text = formats::csv_line({"node", "reason", "device", "device_id", "serial", "action"});
    for (std::size_t i = 0; i < acceptance.nodes.size(); ++i) {
        const DeliveredNode& node = acceptance.nodes[i];
        if (node.disposition != Disposition::rejected) continue;
        const NodeVerdict& verdict = acceptance.judgement.nodes[i];
        std::vector<std::string> devices;
        std::vector<std::string> ids;
        std::vector<std::string> serials;
        for (const Finding& finding : verdict.findings) {
            if (finding.severity != Verdict::defective || finding.device.empty() ||
                std::ranges::count(devices, finding.device) > 0)
                continue;
            devices.push_back(finding.device);
            ids.push_back(finding.device_id);
            serials.push_back(finding.serial);
        }
        const bool has_own_fault =
            !verdict.findings.empty() && verdict.findings[0].severity == Verdict::defective;
        text += formats::csv_line({node.node, printable(node.reason), join(devices, ";"), join(ids, ";"),
                                   join(serials, ";"),
                                   has_own_fault ? to_string(verdict.problems.at(0).action) : ""});
    }
    return text;
}

struct Accept : NightOptions {
    VerdictOptions verdicts;
    std::string duration;
    std::string rounds;
    std::string spec;
    std::string out;
    bool fresh = false;

    void declare(Options& options) {
        options.text("--for", "DURATION", duration, "Begin rounds for this long, such as 8h");
        options.text("--rounds", "N", rounds, "Run this many rounds, in place of --for");
        options.text("--spec", "FILE", spec,
                     "The limits that the results must meet, in the format of the config's `floors`");
        options.text("--out", "DIR", out, "Where to write certificate.html and rejects.csv");
        declare_night(options);
        options.flag("--fresh", fresh, "Start over even if the same burn-in is unfinished");
        verdicts.declare(options);
    }

    [[nodiscard]] fs::path certificate_path() const { return fs::path(out) / "certificate.html"; }
    [[nodiscard]] fs::path rejects_path() const { return fs::path(out) / "rejects.csv"; }

    [[nodiscard]] fleet::AcceptanceJob job_as_asked() const {
        if (duration.empty() == rounds.empty())
            throw Error("say how long to burn in, with either --for 8h or --rounds N");
        if (out.empty()) throw Error("say where the certificate goes, with --out DIR");
        fleet::AcceptanceJob job{.fresh = fresh};
        if (!rounds.empty()) job.rounds = static_cast<std::size_t>(parse_positive(rounds, "--rounds"));
        if (!duration.empty()) job.duration = parse_duration(duration);
        if (!duration.empty() && job.duration <= Duration::zero())
            throw Error("--for takes a time above 0, not {}", quoted(duration));
        if (!spec.empty()) job.spec = formats::load_spec(spec);
        return job;
    }

    /// Now, and not after eight hours.
    void check_folder(const history::Store& store) const {
        if (std::error_code failure; !fs::create_directories(out, failure) && failure)
            throw Error("cannot make the folder {}: {}", out, failure.message());
        for (const fs::path& path : {certificate_path(), rejects_path()}) {
            fleet::check_report_path(path, store.path());
            const platform::ReplacingFile never_committed(path);
        }
    }

    [[nodiscard]] std::string why_no_scan(const Config& config, const fleet::RunSpec& work) const {
        if (scan_mode(config) == "none") return "its scan was turned off";
        return work.nodes_are_hosts ? "with --only, it is scanned only if --scan says so"
                                    : fmt::format("with --via {} there is none between the nodes", via);
    }

    static void show_progress(fleet::AcceptanceJob& job, Ticker& ticker) {
        const auto stage = [&job](const fleet::AcceptanceProgress& now) {
            return job.duration > Duration::zero()
                       ? fmt::format("round {}, {} of {}", now.round, format_duration(now.elapsed),
                                     format_duration(job.duration))
                       : fmt::format("round {} of {}, {}", now.round, job.rounds,
                                     format_duration(now.elapsed));
        };
        const auto tell = [stage](const char* event, const fleet::AcceptanceProgress& now) {
            print_note(fmt::format("{} {}: so far {} had a hard failure, and {} missed a test", event,
                                   stage(now), counted(now.failed, "node"), now.missed));
        };
        job.on_round = [tell](const auto& now) { tell("Finished", now); };
        job.on_resume = [tell](const auto& now) { tell("Resuming after", now); };
        if (!job.run_spec.nodes_are_hosts && job.run_spec.nodes.size() == 1) {
            job.run_spec.show = print_note;
        } else {
            job.on_progress = [&ticker, stage](const auto& now) {
                ticker.say(stage(now) + ": " + progress_text(now.nodes));
            };
        }
    }

    void print_outcome(const Acceptance& acceptance, const Session& session) const {
        const auto if_written = [&](const fs::path& path) {
            return acceptance.interrupted ? std::nullopt : std::optional(path.string());
        };
        if (session.json()) {
            return print_result(report::acceptance_json(acceptance)
                                    .add("certificate", if_written(certificate_path()))
                                    .add("rejects", if_written(rejects_path()))
                                    .line());
        }
        print_result(report::format_acceptance(acceptance, verdicts.style()));
        if (!acceptance.interrupted)
            print_result(printable(fmt::format("The certificate is {}, and the reject list {}",
                                               certificate_path().string(), rejects_path().string())) +
                         '\n');
    }

    ExitStatus run(Session& session) {
        const Config& config = session.config();
        fleet::AcceptanceJob job = job_as_asked();
        take_defaults(config, agent);
        job.assessment = verdicts.assessment(session);
        history::Store& store = session.store(history::Store::IfMissing::create);
        check_folder(store);
        const fleet::EngineSettings settings = engines(config, store);
        const std::unique_ptr<fleet::Launcher> launcher = kind().make(settings);
        const platform::FileLock lock = lock_controller(store, agent.settings(config).lock_wait);
        job.run_spec = night_campaign(config, settings, *launcher);
        job.scan = night_scan(config, job.run_spec);
        job.why_no_scan = why_no_scan(config, job.run_spec);
        job.signature = fmt::format("{}\n{}\n{} {} {}", signature_of(job.run_spec), agent.node,
                                    scan_mode(config), job.rounds, job.duration.count());
        job.publish = [&](const Acceptance& acceptance) {
            platform::save_file(rejects_path(), rejects_csv(acceptance));
            platform::save_file(certificate_path(), report::certificate_html(acceptance));
        };
        if (!nodes.is_empty()) warn_unless_hosts();

        Acceptance acceptance;
        {
            Ticker ticker("Burning in", Ticker::Log::yes);
            show_progress(job, ticker);
            acceptance = run_acceptance(store, *launcher, job);
        }
        print_outcome(acceptance, session);
        if (!acceptance.interrupted) session.apply_retention();
        return exit_status_of(acceptance.judgement.overall());
    }
};

}  // namespace

Command accept_command() {
    return make_command<Accept>(
        "accept", "Burn in a delivery, and write a certificate and a reject list",
        "fleetvet accept --via ssh --nodes 'new[01-64]' --for 8h --spec spec.yaml --out lot7");
}

}  // namespace fleetvet::cli
