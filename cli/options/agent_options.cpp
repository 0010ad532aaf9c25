#include "cli/options/agent_options.hpp"

#include "agent/suite/storage_targets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace fleetvet::cli {

void AgentOptions::declare_node(Options& options) {
    options.text("--node", "NAME", node, "This node's name (default: the host's)");
    options.text("--cohort", "NAME", cohort,
                 "The group of like nodes to compare it with (default: from its hardware)");
    options.text("--profile", "NAME|FILE", profile, "The site's NCCL settings and device order");
}

void AgentOptions::declare(Options& options) {
    options.text("--suite", "NAME|FILE", suite, "What to measure; `fleetvet list` shows the suites");
    options.texts("--only", "B,...", only, "Only these benchmarks, from the suite or not");
    options.text("--dir", "FOLDER", dir, "Where storage benchmarks work");
    options.text("--wait", "DURATION", wait, "How long to wait if another run is using the node");
    declare_node(options);
}

agent::Suite AgentOptions::load(const Config& config, const std::string& default_suite) const {
    const std::string chosen = suite.empty() ? config.suite : suite;
    return with_dir(agent::load_suite(chosen.empty() ? default_suite : chosen), dir);
}

std::string AgentOptions::node_name(const Config& config) const {
    return !node.empty() ? node : !config.node.empty() ? config.node : platform::host_name();
}

std::string AgentOptions::profile_name(const Config& config) const {
    return profile.empty() ? config.profile : profile;
}

agent::AgentSettings AgentOptions::settings(const Config& config) const {
    agent::AgentSettings result{.node = node_name(config),
                                .cohort = cohort.empty() ? config.cohort : cohort,
                                .dir = dir,
                                .profile = agent::load_profile(profile_name(config)),
                                .lock_wait = wait.empty() ? Duration{} : parse_duration(wait)};
    for (const std::string& name : split(join(only, ","), ',')) {
        if (!trim(name).empty()) result.only.emplace_back(trim(name));
    }
    if (!only.empty() && result.only.empty())
        throw Error("--only names no benchmark; `fleetvet list` shows them");
    return result;
}

}  // namespace fleetvet::cli
