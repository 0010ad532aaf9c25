#pragma once

// The command line as plain data, from which the man page and the shells' completions are written.

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace fleetvet::cli {

inline constexpr const char* program_summary = "Finds the GPU nodes that still work but run slow.";

/// What every command accepts.
struct SharedOptions {
    std::string db;
    std::string config_file;
    bool json = false;

    void declare(Options& options);
};

struct OptionUsage {
    std::string name;  ///< "--name", or a positional argument's name.
    std::string kind;  ///< Empty for a flag.
    std::string help;
    std::string fallback;  ///< The default, if there is one to show.
    bool repeats = false;

    [[nodiscard]] bool is_positional() const { return !name.starts_with('-'); }

    /// Whether its kind allows a path, as FILE and NAME|FILE do.
    [[nodiscard]] bool takes_path() const;

    /// The words of a kind such as "admit|refuse". Capitals stand for a value, and are left out.
    [[nodiscard]] std::vector<std::string> choices() const;
};

struct CommandUsage {
    std::string name;
    std::string summary;
    std::string example;
    std::string job;
    std::vector<OptionUsage> options;  ///< Its own.
};

struct Usage {
    std::vector<CommandUsage> commands;
    std::vector<OptionUsage> shared;

    /// A command's own options, then the shared ones.
    [[nodiscard]] std::vector<OptionUsage> options_of(const CommandUsage& command) const;
};

[[nodiscard]] Usage program_usage();

}  // namespace fleetvet::cli
