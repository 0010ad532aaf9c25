#pragma once

#include <string>
#include <vector>

#include "agent/agent.hpp"
#include "cli/command.hpp"

namespace fleetvet::cli {

/// The options of the commands that measure this node. Where one is not given, the config's value counts.
struct AgentOptions {
    /// --node, --cohort and --profile.
    void declare_node(Options& options);

    /// Those, and --suite, --only, --dir and --wait.
    void declare(Options& options);

    [[nodiscard]] agent::Suite load(const Config& config, const std::string& default_suite = "quick") const;
    [[nodiscard]] std::string node_name(const Config& config) const;
    [[nodiscard]] std::string profile_name(const Config& config) const;
    [[nodiscard]] agent::AgentSettings settings(const Config& config) const;

    std::string node;
    std::string cohort;
    std::string profile;
    std::string suite;
    std::vector<std::string> only;
    std::string dir;
    std::string wait;
};

}  // namespace fleetvet::cli
