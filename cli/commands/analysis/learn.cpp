#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/text.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "report/json.hpp"
#include "report/text/criteria_text.hpp"
#include "report/text/verdict_text.hpp"

namespace fleetvet::cli {
namespace {

struct Learn {
    ResultWindow window;
    bool accept = false;

    void declare(Options& options) {
        options.flag("--accept", accept,
                     "Take the fleet's present level as normal, even where it has fallen");
        window.declare(options);
    }

    ExitStatus run(Session& session) const {
        fleet::JudgeOptions assessment{session.config().judgement};
        window.apply(assessment);
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const auto [criteria, findings] =
            fleet::FleetView(store, assessment.of_fleet())
                .learn(accept ? validator::Lowering::accept : validator::Lowering::report);
        const std::vector<validator::BenchmarkQuality> quality =
            validator::benchmark_quality(criteria, assessment.settings.alpha);
        if (session.json()) {
            report::JsonText json;
            json.add("version", criteria.version).add("metrics", criteria.metrics.size());
            print_result(json.add("benchmarks", report::to_json(quality))
                             .add("findings", report::to_json(findings))
                             .line());
        } else {
            print_result(fmt::format("Learned criteria version {} for {}.\n", criteria.version,
                                     counted(criteria.metrics.size(), "metric")) +
                         (quality.empty() ? "" : '\n' + report::format_quality(quality)) +
                         (findings.empty() ? "" : '\n' + report::format_fleet_findings(findings)));
        }
        for (const history::CriteriaVersion& stored : list_criteria(store)) {
            if (stored.pinned)
                print_warning(
                    fmt::format("version {} is pinned, and stays in force until `fleetvet criteria --unpin`",
                                stored.version));
        }
        return ExitStatus::success;
    }
};

}  // namespace

Command learn_command() {
    return make_command<Learn>("learn", "Learn the criteria, what healthy results are, from the store",
                               "fleetvet learn --max-age 7d");
}

}  // namespace fleetvet::cli
