#include "cli/commands.hpp"
#include "cli/options/filters.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "history/maintenance/integrity.hpp"
#include "history/maintenance/pruning.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {
namespace {

/// The key and the words for each value of `Kept`.
constexpr std::array<std::pair<const char*, const char*>, history::Pruned{}.kept.size()> reasons{{
    {"held", "of nodes that are held"},
    {"compared", "that held nodes were compared with"},
    {"undated", "with no time"},
    {"latest", "that the present verdicts rest on"},
    {"baseline", "of a device's baseline"},
    {"trouble", "of runs that failed or broke off, and the next after them"},
    {"version", "on either side of a change of version"},
    {"sample", "to stand for a period"},
}};

std::string describe(const history::Pruned& pruned, bool dry_run) {
    const bool removes = pruned.removed + pruned.scans + pruned.telemetry_days + pruned.jobs > 0;
    std::string text =
        !removes ? "There is nothing to remove.\n"
                 : fmt::format("{} {} of {}{}.\n", dry_run ? "Would remove" : "Removed",
                               counted(pruned.removed, "result"), counted(pruned.nodes, "node"),
                               pruned.scans > 0 ? ", and " + counted(pruned.scans, "network scan") : "");
    if (pruned.telemetry_days > 0)
        text += fmt::format("  {} {} of telemetry\n", dry_run ? "would remove" : "removed",
                            counted(pruned.telemetry_days, "device-day"));
    if (pruned.jobs > 0)
        text += fmt::format("  {} {}\n", dry_run ? "would remove" : "removed",
                            counted(pruned.jobs, "imported job"));
    for (std::size_t i = 0; i < reasons.size(); ++i) {
        if (pruned.kept[i] > 0)
            text += fmt::format("  {} {} {}\n", dry_run ? "keeps" : "kept", counted(pruned.kept[i], "result"),
                                reasons[i].second);
    }
    return dry_run && removes ? text + "This was a dry run. Give --apply to do it; it cannot be undone.\n"
                              : text;
}

struct Prune {
    std::string thin;
    bool erase = false;
    bool latest_too = false;
    bool dry_run = false;
    bool apply = false;
    bool shrinks = false;
    FilterOptions filters;

    void declare(Options& options) {
        options.text("--thin", "DURATION", thin,
                     "Keep one result of each device for each such period, such as 7d");
        options.flag("--delete", erase, "Delete them, in place of thinning");
        filters.declare(options);
        options.flag("--latest-too", latest_too,
                     "With --delete: also each device's latest results, as for nodes that are gone");
        options.flag("--dry-run", dry_run, "Only count what would go (the default)");
        options.flag("--apply", apply, "Remove them; it cannot be undone");
        options.flag("--shrink", shrinks, "With --apply: then give the room back to the file system");
    }

    [[nodiscard]] history::Pruning pruning(history::Store& store) const {
        history::Pruning pruning{filters.resolve(store), std::nullopt, latest_too, !apply};
        if (!thin.empty()) pruning.thin_to = parse_duration(thin);
        if (pruning.thin_to <= Duration{} && pruning.thin_to)
            throw Error("--thin takes a period above 0, such as 7d");
        if (pruning.filter == ResultFilter{})
            throw Error("say what to prune: --until 180d for what is older than that, or another filter");
        return pruning;
    }

    ExitStatus run(Session& session) const {
        if (thin.empty() != erase)
            throw Error("give either --thin DURATION or --delete; see `fleetvet prune --help`");
        if (apply && dry_run) throw Error("give --apply or --dry-run, not both");
        if (latest_too && !erase) throw Error("--latest-too needs --delete");
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const history::Pruning asked = pruning(store);
        if (apply) check_structure(store);  // what is deleted from a damaged file could not be salvaged
        Ticker ticker("Pruning");
        const history::Pruned pruned = prune(store, asked, std::ref(ticker));
        report::JsonText kept;
        for (std::size_t i = 0; i < reasons.size(); ++i) kept.add(reasons[i].first, pruned.kept[i]);
        report::JsonText json;
        json.add("dry_run", !apply)
            .add("removed", pruned.removed)
            .add("nodes", pruned.nodes)
            .add("scans", pruned.scans)
            .add("telemetry_days", pruned.telemetry_days)
            .add("jobs", pruned.jobs)
            .add("kept", kept);
        print_result(session.json() ? json.line() : describe(pruned, !apply));
        if (!apply || !shrinks) return ExitStatus::success;
        try {
            shrink(store);
        } catch (const Error& error) {
            throw Error("the results are removed, but the file could not be shrunk: {}", error.what());
        }
        return ExitStatus::success;
    }
};

}  // namespace

Command prune_command() {
    return make_command<Prune>("prune", "Thin or delete old results; a dry run unless --apply is given",
                               "fleetvet prune --until 180d --thin 7d");
}

}  // namespace fleetvet::cli
