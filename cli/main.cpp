#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <new>
#include <optional>
#include <utility>

#include "cli/announce.hpp"
#include "cli/commands.hpp"
#include "cli/usage.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "platform/paths.hpp"
#include "platform/regex.hpp"
#include "platform/status_line.hpp"

namespace fleetvet::cli {
namespace {

class CommandLineOptions final : public Options {
public:
    explicit CommandLineOptions(CLI::App& app) : app_(app) {}

    void flag(const std::string& name, bool& target, const std::string& help) override {
        app_.add_flag(name, target, help);
    }

    void text(const std::string& name, const std::string& kind, std::string& target,
              const std::string& help) override {
        app_.add_option(name, target, help)->type_name(kind)->default_str(target);
    }

    // Not bound as a vector: CLI11 would then split a value in brackets, and host lists have them.
    void texts(const std::string& name, const std::string& kind, std::vector<std::string>& target,
               const std::string& help) override {
        const auto keep = [&target](const CLI::results_t& values) {
            target = values;
            return true;
        };
        CLI::Option* option = app_.add_option(name, CLI::callback_t(keep), help)->type_name(kind)->take_all();
        if (!name.starts_with('-')) option->expected(0, -1)->allow_extra_args();
    }

private:
    CLI::App& app_;
};

std::vector<std::string> workers_present() {
    constexpr std::string_view prefix = "fleetvet-";
    std::vector<std::string> workers;
    try {
        for (const auto& entry : std::filesystem::directory_iterator(platform::worker_folder())) {
            const std::string name = entry.path().filename();
            if (name.starts_with(prefix) && name != "fleetvet-reaper")
                workers.push_back(name.substr(prefix.size()));
        }
    } catch (const std::runtime_error& error) {
        print_warning(error.what());  // a program that was copied alone still has a version
    }
    std::ranges::sort(workers);
    return workers;
}

std::string version_text() {
    const std::vector<std::string> workers = workers_present();
    return fmt::format("fleetvet {}\nworkers: {}", program_version(),
                       workers.empty() ? "none" : join(workers, " "));
}

ExitStatus run_and_announce(const CommandBody& action, Session& session) {
    try {
        const ExitStatus status = action(session);
        announce_own_actions(session);
        return status;
    } catch (...) {
        announce_own_actions(session);
        throw;
    }
}

/// What is wrong with the first argument that `parser` had no use for.
std::string unexpected_argument(const CLI::App& parser) {
    const std::vector<std::string> rest = parser.remaining();
    const bool follows_dashes = rest.at(0) == "--";
    if (follows_dashes || rest[0] == "-" || !rest[0].starts_with('-'))
        return quoted(rest.at(follows_dashes ? 1 : 0)) + " is one argument too many";
    const std::string word = rest[0].substr(0, rest[0].find('='));
    const std::string lack = "there is no option " + quoted(word);
    if (parser.get_require_subcommand_max() > 0) return lack + " before a command; name the command first";
    bool takes_names = false;
    for (const CLI::Option* option : parser.get_options()) {
        constexpr std::size_t typing_slip = 2;
        if (option->get_positional()) {
            takes_names = true;
        } else if (word.starts_with("--") && edit_distance(word, option->get_name()) <= typing_slip) {
            return fmt::format("{}, but there is {}", lack, option->get_name());
        }
    }
    return takes_names ? lack + ", and a name that starts with a dash goes after `--`" : lack;
}

/// Returns false if the words only asked for the help or the version, which is then printed.
bool parse(CLI::App& parser, int argc, char** argv) {
    const std::string see_help = fmt::format("see `{} --help`", parser.get_name());
    try {
        parser.parse(argc, argv);
        return true;
    } catch (const CLI::Success& request) {
        parser.exit(request);
        return false;
    } catch (const CLI::ExtrasError&) {
        throw Error("{}; {}", unexpected_argument(parser), see_help);
    } catch (const CLI::ParseError& error) {
        static const platform::Regex lacking(R"(^(\S+): \d+ required (.*) missing$)");
        static const platform::Regex repeated(R"(^(\S+): At Most .*$)");
        throw Error("{}; {}",
                    repeated.replace_all(lacking.replace_all(error.what(), "\\1 needs a value (\\2)"),
                                         "\\1 is given more than once"),
                    see_help);
    }
}

/// The command has a parser to itself. As a subcommand, CLI11 would hand what follows `--` to its parent.
ExitStatus run_command_line(const Command& command, int argc, char** argv) {
    CLI::App parser(command.summary, "fleetvet " + command.name);
    parser.footer("Example:\n  " + command.example);
    CommandLineOptions options(parser);
    const CommandBody action = command.declare(options);
    SharedOptions shared;
    shared.declare(options);
    if (!parse(parser, argc, argv)) return ExitStatus::success;
    Session session(shared.db, shared.config_file, shared.json);
    std::optional<platform::StatusLine> progress;
    if (!shared.json) progress.emplace(command.activity);
    return run_and_announce(action, session);
}

ExitStatus dispatch(int argc, char** argv) {
    const std::vector<Command> commands = all_commands();
    if (argc > 2 && (argv[1] == std::string_view("--help") || argv[1] == std::string_view("-h")))
        std::swap(argv[1], argv[2]);
    if (argc > 1 && argv[1][0] != '-') {
        std::vector<std::string> names;
        for (const Command& command : commands) {
            if (names.emplace_back(command.name) == argv[1])
                return run_command_line(command, argc - 1, argv + 1);
        }
        throw Error("there is no command {}; {}", quoted(argv[1]), suggest(argv[1], names));
    }
    CLI::App overview(program_summary, "fleetvet");
    overview.set_version_flag("--version", version_text, "Print the version and the workers present");
    overview.get_formatter()->label("SUBCOMMAND", "COMMAND");
    overview.get_formatter()->column_width(18);
    overview.require_subcommand(0, 1);
    for (const Command& command : commands)
        overview.add_subcommand(command.name, command.summary)->group(command.job);
    overview.footer(
        "`fleetvet COMMAND --help` tells more. Options go after the command.\n"
        "Exit status: 0 all is well, 1 something is defective, 2 bad usage or input, 3 inconclusive.");
    if (!parse(overview, std::min(argc, 2), argv)) return ExitStatus::success;
    print_aside(overview.help());
    return ExitStatus::bad_input;
}

}  // namespace
}  // namespace fleetvet::cli

int main(int argc, char** argv) {
    using namespace fleetvet;
    try {
        return static_cast<int>(fleetvet::cli::dispatch(argc, argv));
    } catch (const std::bad_alloc&) {
        fleetvet::cli::print_note("fleetvet: out of memory");
    } catch (const EngineError& error) {
        fleetvet::cli::print_note(std::string("fleetvet: ") + error.what());
        return static_cast<int>(fleetvet::cli::ExitStatus::inconclusive);
    } catch (const std::exception& error) {
        fleetvet::cli::print_note(std::string("fleetvet: ") + error.what());
    }
    return static_cast<int>(fleetvet::cli::ExitStatus::bad_input);
}
