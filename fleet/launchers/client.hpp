#pragma once

// Calling an engine's client program.

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/launchers/launcher.hpp"

namespace fleetvet::fleet {

using Words = std::vector<std::string>;

[[nodiscard]] Words concatenate(std::initializer_list<Words> parts);

/// Throws `Error` if `program` is not on PATH, naming the `package` that has it.
void require_program(const std::string& program, std::string_view package);

/// Runs a short command and returns its lines of output. Throws `EngineError` with its last words if it
/// fails. It runs to its end even after an interruption, since cleaning up depends on it.
std::vector<std::string> ask(const Words& command, const std::string& input = {},
                             const platform::Variables& environment = {}, const Words& unset = {});

/// A command of the site's, ready to run. An argument that is all of "{name}" becomes that one of `values`,
/// so that a text never lands inside a script; and each is in the environment as FLEETVET_NAME. Throws
/// `Error` for a value that would be taken for an option.
[[nodiscard]] platform::Process site_command(const Words& command,
                                             const std::map<std::string, std::string>& values);

/// What is peculiar to a client that carries agents.
struct TransportOptions {
    platform::Variables environment;
    Words unset;

    /// For a client whose last line of standard error is not the one that explains a failure. It is given
    /// each line, and returns the best explanation so far, if there is one.
    std::function<std::string(std::string_view line)> cause_after;
};

/// Runs the command that carries an agent, as `Launcher::run` does.
[[nodiscard]] std::string carry_agent(const Words& command, const Dispatch& dispatch,
                                      const platform::ProcessListener& listener,
                                      const TransportOptions& transport_options = {});

/// `command` as one line that a POSIX shell reads back as the same words.
[[nodiscard]] std::string shell_line(const Words& command);

/// Clients pass a host's name on to shells and to other programs' options, where no quoting of ours reaches.
[[nodiscard]] bool is_host_name(std::string_view name);

/// Grants each turn at once, except for a name that is neither a host's nor an address.
[[nodiscard]] std::vector<QueueStatus> grant_host_names(std::span<const Dispatch> dispatches);

}  // namespace fleetvet::fleet
