#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/reporting/case_file.hpp"
#include "fleet/reporting/fleet_page.hpp"
#include "platform/files.hpp"
#include "report/html/case_page.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {
namespace {

struct EvidenceCommand {
    std::string subject;
    std::string out;
    std::string suite;
    std::string at;

    void declare(Options& options) {
        options.text("subject", "NODE|PART", subject, "A node, or a GPU's UUID or serial");
        options.text("--out", "FILE", out, "The page to write, such as gpu017.html");
        options.text("--suite", "NAME|FILE", suite, "The suite that the nights ran (default: the config's)");
        options.text("--at", "TIME", at, "As it was at this time");
    }

    [[nodiscard]] std::vector<agent::Suite> suites(const Config& config) const {
        std::vector<agent::Suite> all;
        for (const std::string& name : {suite, config.suite, std::string("full"), std::string("quick")}) {
            if (!name.empty()) all.push_back(agent::load_suite(name));
        }
        return all;
    }

    ExitStatus run(Session& session) const {
        if (subject.empty() || out.empty())
            throw Error(
                "name a node or a GPU, and a file, as in `fleetvet evidence gpu017 --out gpu017.html`");
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        fleet::check_report_path(out, store.path());
        fleet::JudgeOptions assessment = VerdictOptions().assessment(session);
        if (!at.empty()) assessment.until = parse_moment(at, "--at");
        const validator::CaseFile file =
            fleet::gather_case(store, subject, assessment, suites(session.config()));
        const std::string page = report::case_page(file);
        platform::save_file(out, page);

        std::size_t faults = 0;
        for (const validator::CaseFile::Chapter& chapter : file.chapters) faults += chapter.exhibits.size();
        if (faults == 0)
            print_warning("the store has no fault of " + file.subject + ", and the page says so");
        if (!to_lower(out).ends_with(".html") && !to_lower(out).ends_with(".htm"))
            print_warning(out + " is a web page; a browser opens it if its name ends in .html");
        std::vector<std::string> parts;
        parts.reserve(file.parts.size());
        for (const validator::PartHistory& part : file.parts) parts.push_back(part.device_id);
        report::JsonText json;
        json.add("evidence", out)
            .add("subject", file.subject)
            .add("parts", parts)
            .add("failing_results", faults);
        json.add("records", file.records.size()).add("bytes", page.size());
        print_result(session.json() ? json.line()
                                    : fmt::format("Wrote {}: {} of {}, and {} to import.\n", printable(out),
                                                  counted(faults, "failing result"), printable(file.subject),
                                                  counted(file.records.size(), "record")));
        return ExitStatus::success;
    }
};

}  // namespace

Command evidence_command() {
    return make_command<EvidenceCommand>("evidence", "Write what a vendor needs for a return, as one file",
                                         "fleetvet evidence gpu017 --out gpu017.html");
}

}  // namespace fleetvet::cli
