#include "fleet/analysis/risk.hpp"

#include <algorithm>
#include <set>

#include "cli/commands.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/node_sets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/analysis/fleet_view.hpp"
#include "formats/incidents/sacct.hpp"
#include "history/results/telemetry.hpp"
#include "platform/host.hpp"
#include "report/text/planning/offenders_text.hpp"
#include "report/text/planning/risk_text.hpp"
#include "report/text/terminal.hpp"
#include "selector/risk/model_selection.hpp"

namespace fleetvet::cli {
namespace {

/// Where the last stored fit ends, if a horizon of the log lies beyond it; else the middle of the log.
Time usual_split(history::Store& store, const selector::EventHistory& fleet, Time end, Duration horizon) {
    const std::optional<history::StoredRiskFit> stored = risk_fit_as_of(store, end - horizon);
    if (stored && stored->fit.until > fleet.first) return stored->fit.until;
    return std::chrono::floor<std::chrono::hours>(fleet.first + (end - fleet.first) / 2);
}

struct RiskCommand {
    std::string action;
    std::string until;
    std::string model;
    std::string seed;
    std::string at;
    std::string horizon;
    std::vector<std::string> nodes;
    bool all = false;
    std::string end;
    std::string since;

    void declare(Options& options) {
        options.text("action", "fit|show|backtest|offenders", action,
                     "Fit and store a model; show each node's risk and why; score the models on later data; "
                     "or rank the nodes that are in too many failed jobs");
        options.text(
            "--until", "TIME", until,
            "fit, backtest: learn from what was known then (default: now; for backtest, as the stored "
            "fit did, or half of the log)");
        options.text("--model", "blend|constant|count|recent-count|since-repair|cox|cox-time", model,
                     "fit: this model (default: the blend, weighed by a rolling backtest)");
        options.text("--seed", "N", seed, "fit, backtest: for Cox-Time's random draws (default: 1)");
        options.text("--at", "TIME", at, "show, offenders: use only what was known then (default: now)");
        options.text("--horizon", "DURATION", horizon,
                     "show, backtest: how far to look ahead (default: 24h)");
        options.texts("--nodes", "SET", nodes, "show, offenders: only these nodes");
        options.flag("--all", all, "show, offenders: list every node, not only the worst");
        options.text("--end", "TIME", end, "backtest: score up to then (default: the end of the log)");
        options.text("--since", "TIME", since,
                     "offenders: take the jobs that ended since then (default: 90 days before the last)");
    }

    ExitStatus run(Session& session) const {
        const std::vector<std::string> actions{"fit", "show", "backtest", "offenders"};
        if (action.empty())
            throw Error("say what to do: `fleetvet risk fit`, `show`, `backtest` or `offenders`");
        if (std::ranges::count(actions, action) == 0)
            throw Error("there is no `risk` action {}; {}", quoted(action), suggest(action, actions));
        const auto refuse_if = [&](bool misplaced, std::string_view option) {
            if (misplaced) throw Error("`risk {}` takes no {}; see `fleetvet risk --help`", action, option);
        };
        const bool lists_nodes = action == "show" || action == "offenders";
        refuse_if(!until.empty() && lists_nodes, "--until");
        refuse_if(!seed.empty() && lists_nodes, "--seed");
        refuse_if(!model.empty() && action != "fit", "--model");
        refuse_if(!at.empty() && !lists_nodes, "--at");
        refuse_if(!nodes.empty() && !lists_nodes, "--nodes");
        refuse_if(all && !lists_nodes, "--all");
        refuse_if(!horizon.empty() && (action == "fit" || action == "offenders"), "--horizon");
        refuse_if(!end.empty() && action != "backtest", "--end");
        refuse_if(!since.empty() && action != "offenders", "--since");
        print_result(action == "fit"        ? fit(session)
                     : action == "show"     ? show(session)
                     : action == "backtest" ? score(session)
                                            : offenders(session));
        return ExitStatus::success;
    }

    [[nodiscard]] std::uint64_t chosen_seed() const {
        const auto number = parse_integer(seed.empty() ? "1" : seed);
        if (!number || *number < 0) throw Error("--seed takes a whole number, not {}", quoted(seed));
        return static_cast<std::uint64_t>(*number);
    }

    [[nodiscard]] Duration chosen_horizon() const {
        const Duration duration = parse_duration(horizon.empty() ? "24h" : horizon);
        if (duration <= Duration{}) throw Error("--horizon must be longer than 0");
        return duration;
    }

    [[nodiscard]] std::string fit(Session& session) const {
        const Time now = platform::current_time();
        const Time limit = until.empty() ? now : parse_moment(until, "--until");
        history::Store& store = session.store(history::Store::IfMissing::create);
        const IncidentLog log = fleet::training_log(store, limit);
        const selector::EventHistory fleet = selector::fleet_past(log, limit);
        const bool is_blend = model.empty() || model == to_string(RiskModelKind::blend);
        const RiskFit fitted = is_blend ? selector::fit_risk(log, limit, chosen_seed())
                                        : fit_risk_model(parse_risk_model_kind(model), fleet, chosen_seed());
        const std::int64_t version = add_risk_fit(store, fitted, now);
        for (const std::string& warning : log_warnings(fleet)) print_warning(warning);
        if (limit > now) print_warning("--until is in the future, and this fit is not used before then");
        return session.json() ? report::risk_fit_json(fitted, version).line()
                              : report::format_risk_fit(fitted, version);
    }

    [[nodiscard]] std::string show(Session& session) const {
        const Time time = at.empty() ? platform::current_time() : parse_moment(at, "--at");
        const auto named = nodes.empty() ? nodes : NodeOptions{nodes}.resolve("", {});
        history::Store& store = session.store(named.empty() ? history::Store::IfMissing::refuse
                                                            : history::Store::IfMissing::create);
        const Judgement of_telemetry = telemetry_sources(store).empty()
                                           ? Judgement{}
                                           : fleet::FleetView(store, {.until = time}).judge_telemetry();
        selector::FleetRisk risk = fleet::risk_from_store(store, time, chosen_horizon(), named, of_telemetry);
        if (const std::set<std::string> wanted(named.begin(), named.end()); !wanted.empty())
            std::erase_if(risk.nodes,
                          [&](const selector::NodeRisk& node) { return !wanted.contains(node.node); });
        if (risk.nodes.empty())
            risk.warnings.emplace_back(
                "the store knew of no node then; import results or incidents, or give --nodes");
        for (const std::string& warning : risk.warnings) print_warning(warning);
        if (risk.version == 0 && !risk.fit.from_prior)
            print_note("No stored model suits that time, so one was fitted; `fleetvet risk fit` keeps one.");
        return session.json() ? report::to_json(risk).line()
                              : report::format_fleet_risk(risk, all || !named.empty());
    }

    [[nodiscard]] std::string offenders(Session& session) const {
        const Time time = at.empty() ? platform::current_time() : parse_moment(at, "--at");
        const auto from = since.empty() ? std::nullopt : std::optional(parse_moment(since, "--since"));
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        selector::OffenderRanking ranking =
            fleet::offenders_from_store(store, load_incident_log(store, time), time, from);
        if (ranking.jobs == 0) {
            throw Error("the store {} has no jobs{}; import the output of `{}`", store.path().string(),
                        at.empty() && since.empty() ? "" : " that ended in that time",
                        formats::sacct_command);
        }
        if (!nodes.empty()) {
            const std::vector<std::string> named = NodeOptions{nodes}.resolve("", {});
            std::set<std::string> unseen(named.begin(), named.end());
            std::erase_if(ranking.nodes,
                          [&](const selector::Offender& node) { return unseen.erase(node.node) == 0; });
            if (ranking.nodes.empty())
                throw Error("no job ran on {}, or it is retired", report::brief_hostlist(named));
            if (!unseen.empty())
                ranking.warnings.push_back("no job ran on " +
                                           report::brief_hostlist({unseen.begin(), unseen.end()}));
        }
        for (const std::string& warning : ranking.warnings) print_warning(warning);
        const bool everything = all || !nodes.empty();
        return session.json() ? report::offenders_json(ranking, everything).line()
                              : report::format_offenders(ranking, everything);
    }

    [[nodiscard]] std::string score(Session& session) const {
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const Time limit = end.empty() ? platform::current_time() : parse_moment(end, "--end");
        const selector::EventHistory fleet = selector::fleet_past(load_incident_log(store, limit), limit);
        if (fleet.last == fleet.first) {
            throw Error(
                "the store {} has no incidents to score on; add some with `fleetvet import --format "
                "incidents`",
                store.path().string());
        }
        const Time last = end.empty() ? fleet.last : limit;
        const Time split = until.empty() ? usual_split(store, fleet, last, chosen_horizon())
                                         : parse_moment(until, "--until");
        const IncidentLog log = fleet::training_log(store, last, split);
        const selector::Backtest result =
            selector::backtest(log, split, last, chosen_horizon(), chosen_seed());
        return session.json() ? report::to_json(result).line() : report::format_backtest(result);
    }
};

}  // namespace

Command risk_command() {
    return make_command<RiskCommand>("risk", "Predict which nodes will have an incident",
                                     "fleetvet risk fit && fleetvet risk show --horizon 24h");
}

}  // namespace fleetvet::cli
