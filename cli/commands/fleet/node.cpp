#include <algorithm>
#include <array>
#include <set>

#include "cli/commands.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/hold_options.hpp"
#include "cli/options/node_sets.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/settings.hpp"
#include "core/verdicts/drift.hpp"
#include "fleet/quarantine/node_life.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/roster.hpp"
#include "history/results/selection.hpp"
#include "platform/host.hpp"
#include "report/text/quarantine_text.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::cli {
namespace {

/// It is stored for each node, and goes on to the scheduler and into notifications.
constexpr std::size_t max_reason_bytes = 4096;

double parse_slowness(const std::string& text) {
    if (text.empty()) throw Error("a waiver needs a limit, such as --down-to 12%");
    return parse_loss(text, "--down-to");
}

/// A name that no result has is a slip of the pen.
void require_setting(history::Store& store, std::string_view pattern) {
    std::set<std::string> known{"power_limit"};
    for (const auto& [key, values] : stored_versions(store)) {
        known.insert(key);
        if (!key.ends_with("cmdline")) continue;
        for (const std::string& line : values) {
            for (const auto& [name, value] : kernel_arguments(line)) known.insert(key + ':' + name);
        }
    }
    if (std::ranges::any_of(known, [&](const std::string& name) { return names_setting(pattern, name); }))
        return;
    throw Error("the store has no setting {}; {}", quoted(pattern),
                suggest(pattern, {known.begin(), known.end()}));
}

/// Only a warning, since settings and scans have devices too.
void check_device(history::Store& store, const std::vector<std::string>& nodes, const std::string& device) {
    history::Selection selection(store, {.nodes = {nodes.begin(), nodes.end()}});
    std::set<std::string> known;
    for (const std::string& node : selection.nodes()) {
        for (const history::Selection::Tally& one : selection.tally(node)) {
            for (const auto& series : *one.series) known.insert({series->device, series->peer});
        }
    }
    known.erase("");
    if (!selection.nodes().empty() && !known.contains(device))
        print_warning(fmt::format("no result there is of a device {}; {}", quoted(device),
                                  suggest(device, {known.begin(), known.end()})));
}

struct NodeCommand {
    std::string verb;
    std::vector<std::string> names;
    std::string reason;
    std::string benchmark;
    std::string setting;
    std::string device;
    std::string down_to;
    std::string length;
    std::string hold_via;

    void declare(Options& options) {
        options.text("action", "ACTION", verb, "One of " + join(verbs(), ", "));
        options.texts("nodes", "SET", names, "A host list or @FILE; for rename, the old name and the new");
        options.text("--reason", "TEXT", reason, "Why, for the audit log");
        options.text("--benchmark", "NAME", benchmark,
                     "waive: the benchmark or benchmark/metric. clear: end only the waivers of this");
        options.text("--setting", "NAME", setting,
                     "waive: a setting that may differ, such as vbios. clear: end only its waivers");
        options.text("--device", "NAME", device, "waive: only this device, such as gpu3");
        options.text("--down-to", "PERCENT", down_to, "waive: how much slower it may be, such as 12%");
        options.text("--for", "DURATION", length, "waive: for how long (default: 30d)");
        options.text("--hold-via", "ENGINE", hold_via,
                     "hold: what takes the node out (default: as for nightly)");
    }

    static std::vector<std::string> verbs() {
        return {"waive", "maintenance", "retire", "hold", "clear", "rename", "list"};
    }

    /// What a waiver is of, as its `benchmark`.
    [[nodiscard]] std::string subject() const {
        return setting.empty() ? benchmark : fmt::format("{}/{}", drift_benchmark, setting);
    }

    void check_usage() const {
        if (verb.empty()) throw Error("say what to do: {}", join(verbs(), ", "));
        if (std::ranges::count(verbs(), verb) == 0)
            throw Error("`node` has no action {}; {}", quoted(verb), suggest(verb, verbs()));
        if (verb != "waive" && (!device.empty() || !down_to.empty() || !length.empty()))
            throw Error("--device, --down-to and --for are for `node waive`");
        if (verb != "waive" && verb != "clear" && !subject().empty())
            throw Error("{} is for `node waive` and `node clear`",
                        setting.empty() ? "--benchmark" : "--setting");
        if (!setting.empty() && (!benchmark.empty() || !down_to.empty()))
            throw Error("--setting accepts a difference, so it cannot go with --benchmark or --down-to");
        if (reason.size() > max_reason_bytes)
            throw Error("--reason is over {} bytes; give a summary, or a ticket's number", max_reason_bytes);
        if (verb == "list") return;
        if (verb == "rename" ? names.size() != 2 : names.empty())
            throw Error("`node {}` takes {}", verb,
                        verb == "rename" ? "the old name and the new" : "a host list");
        if (trim(reason).empty() && verb != "rename" && verb != "clear")
            throw Error("say why, with --reason; it goes into the audit log");
    }

    /// A node may be new, so one that the store lacks is only warned of.
    [[nodiscard]] std::vector<std::string> nodes(const history::StoredNames& stored) const {
        std::vector<std::string> all;
        for (const std::string& list : names) {
            for (std::string& name : stored.nodes.contains(list) ? std::vector{list} : read_node_set(list))
                all.push_back(std::move(name));
        }
        std::ranges::sort(all, NaturalLess{});
        all.erase(std::ranges::unique(all).begin(), all.end());
        if (all.empty()) throw Error("{} names no node", quoted(join(names, " ")));
        std::vector<std::string> unknown = all;
        std::erase_if(unknown, [&](const std::string& name) { return stored.nodes.contains(name); });
        if (!unknown.empty()) print_warning("the store has no results of " + report::brief_hostlist(unknown));
        return all;
    }

    [[nodiscard]] Waiver waiver(history::Store& store, const history::StoredNames& stored) const {
        if (subject().empty())
            throw Error(
                "a waiver is of one benchmark; name it with --benchmark, or a setting with --setting");
        const Duration span = parse_span(length.empty() ? "30d" : length, "--for", std::chrono::seconds{1},
                                         std::chrono::days{3650});
        Waiver asked{"", subject(), device, 0, platform::current_time() + span, reason};
        if (const std::string_view pattern = waived_setting(asked.benchmark); !pattern.empty()) {
            require_setting(store, pattern);
            return asked;
        }
        asked.down_to = parse_slowness(down_to);
        const ResultFilter filter{.benchmarks = {benchmark}};
        std::vector<std::string> benchmarks;
        for (const auto& [name, metrics] : stored.metrics) {
            for (const std::string& metric : metrics) {
                if (!metric.empty() && filter.has_metric(name, metric)) return asked;
            }
            benchmarks.push_back(name);
        }
        throw Error("the store has no benchmark {}; {}", quoted(benchmark), suggest(benchmark, benchmarks));
    }

    [[nodiscard]] fleet::Actions act(Session& session, history::Store& store) const {
        const fleet::JudgeOptions assessment{session.config().judgement};
        const std::string why = reason.empty() ? "no reason was given" : reason;
        const history::StoredNames stored = stored_names(store);
        if (verb == "waive") {
            const Waiver asked = waiver(store, stored);
            const std::vector<std::string> waived = nodes(stored);
            if (!device.empty()) check_device(store, waived, device);
            return fleet::waive(store, waived, asked);
        }
        if (verb == "maintenance" || verb == "retire") {
            return take_out_of_service(store, nodes(stored),
                                       verb == "retire" ? Service::retired : Service::maintenance, why,
                                       assessment);
        }
        if (verb == "clear" && !subject().empty())
            return fleet::clear_waivers(store, nodes(stored), subject(), why);
        const std::string engine = verb == "hold" ? holding_engine(session.config(), hold_via) : "";
        fleet::Quarantine quarantine = make_quarantine(session, store, engine, true);
        if (verb == "clear") return clear_nodes(store, quarantine, nodes(stored), why, assessment);
        if (verb == "rename") {
            if (names[1].empty() || printable(names[1]) != names[1] || trim(names[1]) != names[1])
                throw Error("{} cannot name a node: use printable text with no space at its ends",
                            quoted(names[1]));
            if (names[1].find_first_of("[],") != std::string::npos)
                throw Error("{} is a host list; rename one node at a time", quoted(names[1]));
            return fleet::rename(store, quarantine, names[0], names[1], why);
        }
        if (engine.empty()) {
            print_warning(
                "the hold is only recorded, since nothing is set up to take a node out; say what does with "
                "--hold-via, or under `quarantine` in the config");
        }
        return quarantine.hold_by_hand(nodes(stored), why);
    }

    void list(const Session& session, history::Store& store) const {
        report::NodeList list{load_roster(store, platform::current_time()), current_holds(store)};
        if (!names.empty()) list.keep_only(nodes(stored_names(store)));
        const std::string text = report::format_node_list(list);
        print_result(session.json() ? report::JsonText().add("nodes", report::node_list_json(list)).line()
                     : text.empty() ? "No node is held, waived, in maintenance or retired.\n"
                                    : text);
    }

    ExitStatus run(Session& session) const {
        check_usage();
        history::Store& store = session.store(verb == "maintenance" ? history::Store::IfMissing::create
                                                                    : history::Store::IfMissing::refuse);
        const bool is_settled = settle_holds(session, store);
        fleet::Actions actions;
        if (verb == "list") {
            list(session, store);
        } else {
            actions = act(session, store);
            print_result(session.json()
                             ? report::JsonText().add("actions", report::actions_json(actions)).line()
                             : report::format_actions(actions));
        }
        const bool refused =
            std::ranges::count(actions, QuarantineAction::Kind::failed, &QuarantineAction::kind) > 0;
        return refused || !is_settled ? ExitStatus::inconclusive : ExitStatus::success;
    }
};

}  // namespace

Command node_command() {
    return make_command<NodeCommand>(
        "node", "Hold, retire or rename nodes; note maintenance; waive a slowness or a setting",
        "fleetvet node waive gpu017 --benchmark gpu-gemm --device gpu3 --down-to 12% --reason 'awaits its "
        "part'");
}

}  // namespace fleetvet::cli
