#include "agent/suite/storage_targets.hpp"
#include "cli/commands.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/node_sets.hpp"
#include "core/base/error.hpp"
#include "platform/host.hpp"
#include "report/text/planning/plan_text.hpp"

namespace fleetvet::cli {
namespace {

struct PlanCommand {
    NodeOptions nodes;
    BudgetOptions night;
    std::string duration;
    std::string threshold;
    std::string suite;
    std::string dir;
    bool all = false;

    void declare(Options& options) {
        nodes.declare(options);
        night.declare(options);
        options.text("--for", "DURATION", duration,
                     "Plan for a job of this length on the nodes, not for a night");
        options.text("--threshold", "CHANCE", threshold, "The risk that the job may run with (default: 1%)");
        options.text("--suite", "NAME|FILE", suite, "The benchmarks to choose among (default: full)");
        options.text("--dir", "DIR", dir, "Where storage benchmarks would work");
        options.flag("--all", all, "List every node");
    }

    [[nodiscard]] fleet::PlanRequest request(const Session& session) const {
        if (duration.empty() && !threshold.empty())
            throw Error("--threshold is for a job; give its length with --for");
        if (!duration.empty() && !night.budget.empty())
            throw Error("--budget is for a night and --for for a job; give one");
        if (!duration.empty() && nodes.is_empty()) throw Error("name the job's nodes with --nodes");
        const Config& config = session.config();
        fleet::PlanRequest request =
            plan_request(session, suite.empty() ? std::nullopt : std::optional(agent::load_suite(suite)));
        request.suite = with_dir(request.suite, dir);
        night.apply(request);
        if (!threshold.empty()) request.settings.threshold = parse_threshold(threshold);
        const NodeOptions chosen = nodes.is_empty() ? NodeOptions{config.nightly.nodes} : nodes;
        fleet::EngineSettings engines = config.engines;
        if (!nodes.partition.empty()) engines.slurm.partition = nodes.partition;
        if (!chosen.is_empty() || !nodes.group.empty()) request.nodes = chosen.resolve("", engines);
        return request;
    }

    ExitStatus run(Session& session) const {
        const fleet::PlanRequest asked = request(session);
        const auto show = [&](const auto& plan) {
            print_result(session.json() ? report::to_json(plan).line()
                                        : report::format_plan(plan, {wants_colour(), all}));
        };
        const std::optional<Duration> job =
            duration.empty() ? std::nullopt : std::optional(parse_job_duration(duration));
        // Nodes that are named can be planned for before the first night.
        history::Store& store = session.store(asked.nodes.empty() ? history::Store::IfMissing::refuse
                                                                  : history::Store::IfMissing::create);
        if (job) {
            show(plan_job(store, asked, *job, platform::current_time()));
        } else {
            show(plan_night(store, asked, platform::current_time()));
        }
        return ExitStatus::success;
    }
};

}  // namespace

Command plan_command() {
    return make_command<PlanCommand>("plan", "Say what to validate where, tonight or before a job, and why",
                                     "fleetvet plan --for 12h --nodes 'gpu[001-016]'");
}

}  // namespace fleetvet::cli
