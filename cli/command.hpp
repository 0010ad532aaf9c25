#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/session.hpp"

namespace fleetvet::cli {

enum class ExitStatus { success = 0, defective = 1, bad_input = 2, inconclusive = 3 };

/// What a command accepts after its name. The targets must outlive the parse.
/// This keeps CLI11, which is slow to compile, in main.cpp alone.
class Options {
public:
    virtual ~Options() = default;
    virtual void flag(const std::string& name, bool& target, const std::string& help) = 0;

    /// `name` is "--name" for an option and "name" for a positional argument. `kind` is what the help
    /// shows for its value, such as FILE. A target that is not empty is shown as the default.
    virtual void text(const std::string& name, const std::string& kind, std::string& target,
                      const std::string& help) = 0;

    /// An option that may be repeated, or all the remaining positional arguments.
    virtual void texts(const std::string& name, const std::string& kind, std::vector<std::string>& target,
                       const std::string& help) = 0;
};

using CommandBody = std::function<ExitStatus(Session&)>;

struct Command {
    std::string name;
    std::string summary;
    std::string example;
    std::function<CommandBody(Options&)> declare;
    std::string job;       ///< Its heading in the help.
    std::string activity;  ///< What the status line calls its work.
};

/// Makes a command of a struct that has `void declare(Options&)` and `ExitStatus run(Session&)`.
template <typename State>
[[nodiscard]] Command make_command(std::string name, std::string summary, std::string example) {
    return {std::move(name), std::move(summary), std::move(example), [](Options& options) -> CommandBody {
                auto state = std::make_shared<State>();
                state->declare(options);
                return [state](Session& session) { return state->run(session); };
            }};
}

}  // namespace fleetvet::cli
