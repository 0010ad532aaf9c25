#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <new>

#include "cli/announce.hpp"
#include "cli/commands.hpp"
#include "cli/usage.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "platform/paths.hpp"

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

ExitStatus dispatch(int argc, char** argv) {
    CLI::App app(program_summary, "fleetvet");
    app.set_version_flag("--version", version_text, "Print the version and the workers present");
    app.require_subcommand(0, 1);

    SharedOptions shared;
    std::vector<std::string> names;
    std::vector<std::pair<CLI::App*, CommandBody>> actions;
    for (const Command& command : all_commands()) {
        CLI::App* parser = app.add_subcommand(names.emplace_back(command.name), command.summary);
        parser->footer("Example:\n  " + command.example);
        CommandLineOptions options(*parser);
        actions.emplace_back(parser, command.declare(options));
        shared.declare(options);
    }
    app.footer(
        "`fleetvet COMMAND --help` tells more.\n"
        "Exit status: 0 all is well, 1 something is defective, 2 bad usage or input, 3 inconclusive.");

    if (argc > 1 && argv[1][0] != '-' && std::ranges::count(names, argv[1]) == 0) {
        throw Error("there is no command {}; {}", quoted(argv[1]), suggest(argv[1], names));
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return ExitStatus::success;
    } catch (const CLI::ParseError& error) {
        const auto chosen = app.get_subcommands();
        throw Error("{}; see `fleetvet {}--help`", error.what(),
                    chosen.empty() ? "" : chosen[0]->get_name() + ' ');
    }
    for (const auto& [parser, action] : actions) {
        if (!parser->parsed()) continue;
        Session session(shared.db, shared.config_file, shared.json);
        return run_and_announce(action, session);
    }
    std::fputs(app.help().c_str(), stderr);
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
