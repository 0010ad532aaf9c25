#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/verdicts/criteria_json.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/results/selection.hpp"
#include "report/json.hpp"
#include "report/text/criteria_text.hpp"

namespace fleetvet::cli {
namespace {

std::string list_versions(history::Store& store, bool json) {
    std::vector<report::JsonText> objects;
    std::vector<std::vector<std::string>> rows{{"version", "learned", "metrics"}};
    for (const history::CriteriaVersion& one : list_criteria(store)) {
        objects.emplace_back()
            .add("version", one.version)
            .add("learned", one.learned_at)
            .add("metrics", one.metrics)
            .add("pinned", one.pinned);
        rows.push_back({std::to_string(one.version),
                        format_time(std::chrono::floor<std::chrono::seconds>(one.learned_at)),
                        std::to_string(one.metrics), one.pinned ? "pinned" : ""});
    }
    if (json) return report::JsonText().add("versions", objects).line();
    return objects.empty() ? "No criteria yet: run `fleetvet learn`.\n" : report::format_table(rows);
}

/// What a metric can show depends on the devices' pasts too, so the store is judged by these criteria.
std::string show_version(const Session& session, history::Store& store, const Criteria& criteria) {
    std::vector<Sensitivity> metrics;
    if (!history::Selection(store, {}).nodes().empty())
        metrics = fleet::judge_store(store, {session.config().judgement}, criteria).sensitivity;
    if (!session.json())
        return report::format_criteria(criteria) +
               (metrics.empty() ? "" : '\n' + report::format_sensitivity(metrics));
    std::string json = to_json(criteria);
    json.back() = ',';
    return json + report::JsonText().add("sensitivity", report::to_json(metrics)).line().substr(1);
}

struct CriteriaCommand {
    std::vector<std::string> versions;
    std::string pin;
    bool unpin = false;

    void declare(Options& options) {
        options.texts("versions", "VERSION", versions,
                      "None lists the versions, one shows it, and two compare them");
        options.text("--pin", "VERSION", pin, "Judge by this version, whatever is learned later");
        options.flag("--unpin", unpin, "Judge by the newest version again");
    }

    ExitStatus run(Session& session) const {
        if (versions.size() > 2) throw Error("give one version to show, or two to compare");
        if (unpin && !pin.empty()) throw Error("give --pin or --unpin, not both");
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        if (!pin.empty()) pin_criteria(store, parse_positive(pin, "--pin"));
        if (unpin) pin_criteria(store, std::nullopt);
        std::vector<Criteria> loaded;
        for (const std::string& version : versions)
            loaded.push_back(load_criteria(store, parse_positive(version, "criteria")));
        if (loaded.empty()) {
            print_result(list_versions(store, session.json()));
        } else if (loaded.size() == 1) {
            print_result(show_version(session, store, loaded[0]));
        } else {
            const auto changes = validator::compare_criteria(loaded[0], loaded[1],
                                                             session.config().judgement.min_deviation / 2);
            print_result(session.json() ? report::JsonText().add("changes", report::to_json(changes)).line()
                                        : report::format_changes(changes));
        }
        return ExitStatus::success;
    }
};

}  // namespace

Command criteria_command() {
    return make_command<CriteriaCommand>("criteria", "List, show, compare and pin versions of the criteria",
                                         "fleetvet criteria 3 7");
}

}  // namespace fleetvet::cli
