#include <fmt/core.h>

#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "demo/nights.hpp"
#include "fleet/reporting/case_file.hpp"
#include "fleet/reporting/fleet_page.hpp"
#include "history/ledger/incidents.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "report/html/case_page.hpp"
#include "report/json.hpp"
#include "report/text/planning/plan_text.hpp"
#include "report/text/verdict_text.hpp"

namespace fleetvet::cli {
namespace {

namespace fs = std::filesystem;
using demo::DemoFleet;

/// A folder with nothing in it, so that the demo can overwrite nothing.
fs::path scratch_folder(const std::string& wanted) {
    std::error_code failure;
    if (wanted.empty()) {
        std::string name = fs::temp_directory_path(failure) / "fleetvet-demo.XXXXXX";
        if (!failure && ::mkdtemp(name.data()) != nullptr) return name;
        throw Error("cannot make a temporary folder: {}; name one with --dir",
                    failure ? failure.message() : platform::last_system_error());
    }
    fs::create_directories(wanted, failure);
    if (failure) throw Error("cannot make the folder {}: {}", wanted, failure.message());
    if (!fs::is_empty(wanted)) throw Error("{} is not empty; give --dir a new folder", wanted);
    return wanted;
}

std::string format_loop(const DemoFleet& fleet, const std::vector<demo::Told>& loop) {
    std::string text =
        fmt::format("\nFrom fault to repair. What each night's message said of {}:\n", fleet.looping_node);
    for (const auto& [night, lines] : loop) {
        text += "  " + format_time(night).substr(0, 10) + '\n';
        for (const std::string& line : lines) text += report::paragraph(line, 4);
    }
    return text;
}

struct Demo {
    std::string dir;
    std::string out;

    void declare(Options& options) {
        options.text("--dir", "DIR", dir, "A new or empty folder for its files (default: a temporary one)");
        options.text("--out", "FILE", out, "Where to write the report (default: report.html in that folder)");
    }

    // It takes nothing from the session's store or config: --db is never opened.
    ExitStatus run(const Session& session) const {
        const fs::path folder = scratch_folder(dir);
        const fs::path db = folder / "synthetic.db";
        const fs::path report = out.empty() ? folder / "report.html" : fs::path(out);
        const DemoFleet fleet = demo::demo_fleet(platform::current_time());
        platform::save_file(folder / "racks.csv", fleet.topology_csv);
        platform::save_file(folder / "suite.yaml", fleet.suite_yaml);
        platform::save_file(folder / "config.yaml",
                            "db: synthetic.db\ntopology: racks.csv\nsuite: suite.yaml\nplan: {budget: 8}\n");
        Session site("", folder / "config.yaml", false);
        const fleet::JudgeOptions assessment = VerdictOptions().assessment(site);
        history::Store& store = site.store(history::Store::IfMissing::create);
        fleet::check_report_path(report, db);
        fleet::check_report_path(report, session.config().db);
        history::Transaction all_at_once(store, history::Transaction::Mode::write);
        add_incidents(store, fleet.incidents, fleet.nodes, fleet.watched_since);
        fleet::FleetView view(store, assessment);
        Ticker ticker("Judging the synthetic nights");
        const demo::LivedNights lived = live_through(view, fleet, std::ref(ticker));
        const Judgement& judgement = lived.judgement;
        all_at_once.commit();
        ticker.say("writing the report");
        const fs::path evidence = folder / "evidence.html";
        const std::vector suites{agent::load_suite(site.config().suite)};
        platform::save_file(evidence,
                            report::case_page(gather_case(store, fleet.looping_part, assessment, suites)));
        NightPlan plan = plan_tonight(site, judgement);
        const validator::References references = view.references(criteria_for(store, assessment));
        platform::save_file(report,
                            report_of(view, {.references = references, .judgement = judgement, .plan = [&] {
                                                 return plan;
                                             }}));

        if (session.json()) {
            report::JsonText json = report::to_json(judgement);
            json.add("synthetic", true).add("planted", fleet.planted).add("plan", report::to_json(plan));
            std::vector<report::JsonText> loop;
            for (const auto& [night, lines] : lived.loop)
                loop.emplace_back().add("night", night).add("told", lines);
            json.add("loop", loop).add("evidence", evidence.string());
            json.add("db", db.string()).add("config", (folder / "config.yaml").string());
            print_result(json.add("report", report.string()).line());
            return ExitStatus::success;
        }
        std::string text =
            fmt::format("A SYNTHETIC fleet of {} nodes over {} nights. Nothing was measured.\n\nPlanted:\n",
                        fleet.nodes.size(), fleet.nights.size());
        for (const std::string& fault : fleet.planted) text += report::paragraph(fault, 2);
        text += "\nFound:\n" + report::format_judgement(judgement, {wants_colour()});
        text += format_loop(fleet, lived.loop);
        text += '\n' + report::format_plan(plan, {wants_colour()});
        text += fmt::format(
            "\nThe report of this synthetic fleet: {0}\nThe vendor's evidence for the GPU: {1}\n"
            "Ask it more: fleetvet history demo-017 --config {2}\n             fleetvet history {3} --config "
            "{2}\n",
            printable(report.string()), printable(evidence.string()),
            printable((folder / "config.yaml").string()), fleet.looping_part);
        print_result(text);
        return ExitStatus::success;
    }
};

}  // namespace

Command demo_command() {
    return make_command<Demo>("demo", "Try it on a synthetic fleet, in a scratch store, with no GPU",
                              "fleetvet demo --out demo.html");
}

}  // namespace fleetvet::cli
