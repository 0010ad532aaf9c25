#include "agent/suite/shipped.hpp"
#include "cli/commands.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/config/scenario.hpp"
#include "formats/incidents/incident_reader.hpp"
#include "formats/incidents/job_trace.hpp"
#include "formats/text/text_file.hpp"
#include "history/ledger/incidents.hpp"
#include "history/planning/plans.hpp"
#include "platform/host.hpp"
#include "report/text/planning/simulation_text.hpp"
#include "selector/simulation/compare_policies.hpp"
#include "selector/simulation/job_queue.hpp"
#include "selector/simulation/recommend.hpp"

namespace fleetvet::cli {
namespace {

using namespace std::chrono_literals;

std::size_t parse_count(const std::string& text, std::string_view option, std::size_t most) {
    const auto count = static_cast<std::size_t>(parse_positive(text, option));
    if (count > most) throw Error("{} can be {} at most", option, most);
    return count;
}

std::string name_of(const std::string& path) {
    return std::filesystem::path(path).filename();
}

IncidentLog read_incident_log(const std::string& path) {
    const formats::TextFile file(path);
    // A log that counts days may be laid on any date.
    formats::IncidentReading reading =
        formats::read_incidents(file.text(), file.name(), {.day_zero = parse_time("2020-01-01")});
    for (const std::string& warning : reading.notes.warnings) print_warning(warning);
    if (!reading.notes.bad_rows.empty()) throw Error("{}", reading.notes.bad_rows[0]);
    IncidentLog log{.incidents = std::move(reading.incidents)};
    Time since = reading.since.value_or(Time::max());
    for (const Incident& incident : log.incidents) since = std::min(since, incident.start);
    for (const Incident& incident : log.incidents) log.nodes[incident.node] = {since, since};
    return log;
}

/// A log names only the nodes that failed.
void add_sound_nodes(IncidentLog& log, std::size_t nodes) {
    if (nodes < log.nodes.size())
        throw Error("--cluster-size is {}, but the incidents are of {} nodes", nodes, log.nodes.size());
    Time since = Time::max();
    for (const auto& node : log.nodes) since = std::min(since, node.second.since);
    for (std::size_t i = 0; log.nodes.size() < nodes; ++i)
        log.nodes.try_emplace(fmt::format("never failed {}", i),
                              decltype(log.nodes)::mapped_type{since, since});
}

/// From when the log's first node was watched to its last incident.
Duration span_of(const IncidentLog& log) {
    Time first = std::ranges::min(log.incidents, {}, &Incident::start).start;
    for (const auto& node : log.nodes) first = std::min(first, node.second.since);
    return std::ranges::max(log.incidents, {}, &Incident::start).start - first;
}

struct Simulate {
    std::string scenario_name;
    std::string jobs;
    std::string incidents;
    bool replay = false;
    std::string cluster_size;
    std::string duration;
    std::string history;
    std::string seeds;
    std::string first_seed;
    std::string threshold;
    std::string budget;
    bool recommend = false;

    void declare(Options& options) {
        options.text("--scenario", "NAME|FILE", scenario_name,
                     "The assumptions: cautious (the default), paper, or your own");
        options.text("--jobs", "FILE", jobs,
                     "A table of submission_time, duration and num_gpu (default: a synthetic queue)");
        options.text("--incidents", "FILE", incidents, "Replay this incident log (default: draw them)");
        options.flag("--replay", replay, "Replay the store's incidents");
        options.text("--cluster-size", "N", cluster_size,
                     "How many nodes; with a log, those that never failed too");
        options.text("--duration", "DURATION", duration, "How long to simulate");
        options.text("--history", "DURATION", history, "How much the selector has seen at the start");
        options.text("--seeds", "N", seeds, "How many runs of each policy");
        options.text("--first-seed", "N", first_seed, "Start from this seed (default: 1)");
        options.text("--threshold", "CHANCE", threshold,
                     "The risk above which the selector validates a job's nodes");
        options.text("--budget", "NODE-HOURS", budget, "Give the selector nights too, with this budget");
        options.flag("--recommend", recommend,
                     "Search for the threshold and the budget that give the most goodput");
    }

    [[nodiscard]] Scenario scenario() const {
        Scenario scenario = formats::load_scenario(
            agent::find_config("scenario", scenario_name.empty() ? "cautious" : scenario_name));
        if (!cluster_size.empty())
            scenario.cluster.nodes =
                parse_count(cluster_size, "--cluster-size", formats::max_simulated_nodes);
        if (!duration.empty())
            scenario.duration = parse_span(duration, "--duration", 1min, formats::longest_simulation);
        if (!history.empty())
            scenario.incidents.history = parse_span(history, "--history", 0s, formats::longest_simulation);
        if (!seeds.empty()) scenario.seeds = parse_count(seeds, "--seeds", formats::max_seeds);
        if (!first_seed.empty())
            scenario.first_seed = parse_count(first_seed, "--first-seed", formats::max_first_seed);
        if (!threshold.empty()) scenario.selector.settings.threshold = parse_threshold(threshold);
        if (recommend && !(threshold.empty() && budget.empty()))
            throw Error("--recommend searches for the threshold and the budget; give neither");
        if (!budget.empty())
            scenario.selector.settings.budget = parse_budget(budget).value_or(Duration::max());
        // The default scenario enlarges the small jobs of public traces. A site's own are as large as they
        // are.
        if (recommend && !jobs.empty() && scenario_name.empty()) scenario.jobs.size_scale = 1;
        return scenario;
    }

    [[nodiscard]] std::vector<TraceJob> trace(const Scenario& scenario) const {
        if (jobs.empty()) return selector::synthetic_jobs(scenario.jobs);
        const formats::TextFile file(jobs);
        return formats::read_job_trace(file.text(), file.name());
    }

    [[nodiscard]] std::optional<IncidentLog> log(Session& session, const Scenario& scenario) const {
        if (replay && !incidents.empty()) throw Error("give --incidents or --replay, not both");
        if (!replay && incidents.empty()) return std::nullopt;
        IncidentLog log = replay ? load_incident_log(session.store(history::Store::IfMissing::refuse))
                                 : read_incident_log(incidents);
        if (log.incidents.empty())
            throw Error("there is no incident to replay in {}",
                        replay ? "the store; add some with `fleetvet import --format incidents`" : incidents);
        if (log.nodes.size() > formats::max_simulated_nodes)
            throw Error("a simulation can have {} nodes at most", formats::max_simulated_nodes);
        if (!cluster_size.empty()) {
            add_sound_nodes(log, scenario.cluster.nodes);
        } else if (!replay) {
            print_warning(
                "a log names only the nodes that failed; give the size of the whole fleet with "
                "--cluster-size");
        }
        return log;
    }

    [[nodiscard]] std::vector<std::string> sources(const Scenario& scenario, std::size_t job_count) const {
        return {fmt::format("Jobs: {}, with {:g} times their GPUs, rounded up to nodes of {}; {}.",
                            jobs.empty() ? "a synthetic queue"
                                         : fmt::format("the {} of {}", job_count, name_of(jobs)),
                            scenario.jobs.size_scale, scenario.cluster.gpus_per_node,
                            scenario.jobs.load ? fmt::format("their arrivals are scaled to a load of {:g}",
                                                             *scenario.jobs.load)
                                               : "one is always waiting"),
                replay               ? "Incidents: replayed from the store."
                : !incidents.empty() ? fmt::format("Incidents: replayed from {}.", name_of(incidents))
                                     : "Incidents: synthetic, drawn from the scenario's model."};
    }

    /// Shortens what the options leave open, so that a site's log need not be as long as the scenario's.
    void fit_to(const IncidentLog& log, Scenario& scenario) const {
        const auto days = std::chrono::floor<std::chrono::days>(span_of(log));
        Duration& seen = scenario.incidents.history;
        if (days < std::chrono::days{2} || seen + scenario.duration <= days) return;
        if (duration.empty()) {
            const Duration left = history.empty() ? Duration{days / 2} : days - seen;
            if (left > Duration{}) scenario.duration = std::min(scenario.duration, left);
        }
        if (history.empty()) seen = std::clamp(days - scenario.duration, Duration{}, seen);
    }

    ExitStatus run(Session& session) const {
        Scenario assumed = scenario();
        const std::vector<TraceJob> queue = trace(assumed);
        const std::optional<IncidentLog> replayed = log(session, assumed);
        const IncidentLog* given_log = replayed ? &*replayed : nullptr;
        Ticker tick("Simulating");
        std::size_t rounds = 0;
        const selector::OnSeed on_seed = [&] { tick.say(counted(++rounds, "round") + " done"); };
        const auto label = [&](SimulationSetting& setting) {
            const std::vector<std::string> given = sources(assumed, queue.size());
            setting.sources.insert(setting.sources.begin(), given.begin(), given.end());
            setting.time = format_time(std::chrono::floor<std::chrono::seconds>(platform::current_time()));
        };
        if (recommend) {
            if (replayed) fit_to(*replayed, assumed);
            Recommendation advice = selector::recommend(assumed, queue, given_log, on_seed);
            label(advice);
            print_result(session.json() ? recommendation_to_json(advice) + '\n'
                                        : report::format_recommendation(advice));
            return ExitStatus::success;
        }

        std::error_code ignored;
        history::Store* store = std::filesystem::exists(session.store_path(), ignored)
                                    ? &session.store(history::Store::IfMissing::refuse)
                                    : nullptr;
        PolicyComparison comparison = selector::compare_policies(assumed, queue, given_log, on_seed);
        label(comparison);
        print_result(session.json() ? comparison_to_json(comparison) + '\n'
                                    : report::format_simulation(comparison));
        try {
            if (store != nullptr) save_comparison(*store, comparison);
        } catch (const Error& error) {
            print_warning(fmt::format("the result is not kept for the report: {}", error.what()));
        }
        return ExitStatus::success;
    }
};

}  // namespace

Command simulate_command() {
    return make_command<Simulate>(
        "simulate", "Compare validation policies on a simulated cluster",
        "fleetvet simulate --scenario paper --jobs jobs.csv --incidents faults.csv");
}

}  // namespace fleetvet::cli
