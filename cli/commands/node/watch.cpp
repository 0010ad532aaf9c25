#include "fleet/admission/watch.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/options/admission_options.hpp"
#include "cli/options/agent_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/admission/cached_verdict.hpp"
#include "fleet/launchers/kubernetes/own_cordon.hpp"
#include "fleet/quarantine/quarantine_plan.hpp"
#include "formats/text/text_file.hpp"
#include "platform/host.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {
namespace {

struct WatchCommand {
    std::string policy_file;
    std::string timeout;
    std::string cordon_among;
    AgentOptions agent;

    void declare(Options& options) {
        options.text("--policy", "FILE", policy_file,
                     fmt::format("What to judge by, from `fleetvet export --format policy` (default: {})",
                                 default_policy));
        options.text("--timeout", "DURATION", timeout, "How long to wait for each reading (default: 10s)");
        options.text("--cordon-among", "SELECTOR", cordon_among,
                     "On Kubernetes: cordon this node if it fails, within the limits for these nodes");
        agent.declare_node(options);
    }

    [[nodiscard]] fleet::Policy policy(const Config& config, const std::string& node) const {
        const std::string path = policy_path(config, policy_file);
        if (path.empty()) return {.created = platform::current_time(), .settings = config.judgement};
        return fleet::parse_policy(formats::TextFile(path).text(), path, node);
    }

    /// Says what was done. What the API server refuses does not undo the reading.
    [[nodiscard]] std::string cordon(const Config& config, const agent::AgentSettings& settings,
                                     const fleet::Admission& standing) const {
        if (cordon_among.empty()) return "";
        const fleet::kubernetes::OwnFailure failure{
            settings.node, standing.hold.value_or(fleet::HoldAdvice::no),
            standing.hold ? fleet::hold_reason(hold_prefix, standing.judgement.nodes[0].findings[0].message)
                          : ""};
        try {
            return cordon_own_node(failure, cordon_among, fleet::folder_of(settings), config.engines,
                                   config.quarantine.limits, config.quarantine.act);
        } catch (const Error& error) {
            print_warning(fmt::format("Kubernetes has not been told: {}", error.what()));
            return "";
        }
    }

    ExitStatus run(Session& session) const {
        const Config& config = session.config();
        fleet::AdmissionSettings limits = config.admission;
        if (!timeout.empty()) limits.watch_timeout = parse_duration(timeout);
        if (limits.watch_timeout <= Duration::zero()) throw Error("--timeout must be above 0");
        const agent::AgentSettings settings = agent.settings(config);
        check_settings(settings);

        const fleet::Admission reading = watch_node(policy(config, settings.node), settings, limits);
        for (const std::string& warning : reading.warnings) print_warning(warning);
        fleet::Admission standing;
        try {
            standing = watched_admission(settings, limits).value_or(standing);
        } catch (const Error&) {
            standing = {};  // the reading has warned of its folder
        }
        if (standing.hold && reading.verdict() != Verdict::defective)
            print_note("An earlier failure stands until a check passes or a night runs: " + standing.reason);
        const std::string action = cordon(config, settings, standing);

        const ExitStatus status = status_of(reading, false);
        if (session.json()) {
            report::JsonText json = report::to_json(reading.judgement);
            json.add("admitted", status == ExitStatus::success && !standing.hold)
                .add("reason", reading.reason)
                .add("cached", false)
                .add("hold", to_string(standing.hold.value_or(fleet::HoldAdvice::no)));
            if (!cordon_among.empty()) json.add("cordon", action);
            print_result(json.line());
        } else {
            print_result(fmt::format("{}: {}\n", to_string(reading.verdict()), printable(reading.reason)));
            if (!action.empty()) print_result(fmt::format("{}: {}\n", printable(settings.node), action));
        }
        return status;
    }
};

}  // namespace

Command watch_command() {
    return make_command<WatchCommand>("watch", "Read this node's health once, safely beside a job",
                                      "fleetvet watch");
}

}  // namespace fleetvet::cli
