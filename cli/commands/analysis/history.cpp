#include "cli/commands.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "fleet/analysis/node_history.hpp"
#include "fleet/analysis/part_history.hpp"
#include "history/results/selection.hpp"
#include "report/text/history_text.hpp"
#include "report/text/part_text.hpp"

namespace fleetvet::cli {
namespace {

struct History {
    std::vector<std::string> nodes;
    FilterOptions filters;
    bool all = false;

    void declare(Options& options) {
        options.texts("node", "NODE", nodes, "The node, a host list, or a GPU's UUID or serial");
        filters.declare(options);
        options.flag("--all", all, "List every result and event");
    }

    /// Nothing unless one name is given, which is a part's and no node's.
    [[nodiscard]] std::optional<std::string> of_part(const Session& session, history::Store& store) const {
        if (nodes.size() != 1 || !filters.nodes.empty() || stored_names(store).nodes.contains(nodes[0]))
            return std::nullopt;
        const ResultFilter filter = filters.resolve(store);
        history::Transaction one_moment(store, history::Transaction::Mode::read);
        const std::optional<std::string> id = fleet::find_part(store, nodes[0], filter.until);
        if (!id) return std::nullopt;
        if (!filter.benchmarks.empty() || !filter.cohorts.empty())
            throw Error("--benchmark and --cohort do not narrow a part's history; leave them out");
        fleet::JudgeOptions assessment = VerdictOptions().assessment(session);
        assessment.until = filter.until;
        validator::PartHistory part = fleet::tell_part(store, *id, assessment);
        one_moment.commit();
        std::erase_if(part.events, [&](const auto& event) { return event.time < filter.since; });
        return session.json() ? report::JsonText().add("part", report::to_json(part)).line()
                              : report::format_history(part, {wants_colour(), all});
    }

    ExitStatus run(Session& session) {
        if (nodes.empty() && filters.nodes.empty())
            throw Error("name a node or a GPU, as in `fleetvet history gpu017`");
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        if (const std::optional<std::string> story = of_part(session, store)) {
            print_result(*story);
            return ExitStatus::success;
        }
        filters.nodes.insert(filters.nodes.end(), nodes.begin(), nodes.end());
        const ResultFilter filter = filters.resolve(store);
        fleet::JudgeOptions assessment = VerdictOptions().assessment(session);
        assessment.until = filter.until;
        history::Transaction one_moment(store, history::Transaction::Mode::read);
        fleet::NodeHistoryReader historian(store, filter, assessment, criteria_or_none(store, assessment));
        if (historian.nodes().empty()) fail_no_results(store, filter);
        std::vector<report::JsonText> objects;
        std::string text;
        Ticker ticker("Reading the histories");
        for (std::size_t i = 0; i < historian.nodes().size(); ++i) {
            ticker(i, historian.nodes().size());
            const validator::NodeHistory history = historian.tell(historian.nodes()[i]);
            if (session.json()) {
                objects.push_back(report::to_json(history));
            } else {
                text += (i == 0 ? "" : "\n") + report::format_history(history, {wants_colour(), all});
            }
        }
        one_moment.commit();
        print_result(session.json() ? report::JsonText().add("nodes", objects).line() : text);
        return ExitStatus::success;
    }
};

}  // namespace

Command history_command() {
    return make_command<History>("history", "Show a node's or a GPU's past: bad since when, and what changed",
                                 "fleetvet history gpu017 --since 90d");
}

}  // namespace fleetvet::cli
