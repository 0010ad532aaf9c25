#include "cli/session.hpp"

#include <unistd.h>

#include <cstdio>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "platform/paths.hpp"
#include "platform/status_line.hpp"

namespace fleetvet::cli {

Session::Session(const std::string& db, const std::string& config_file, bool json)
    : config_(load_config(config_file)), json_(json) {
    if (!db.empty()) config_.db = db;
}

const std::filesystem::path& Session::store_path() {
    if (config_.db.empty()) config_.db = platform::state_folder() / "fleetvet.db";
    return config_.db;
}

history::Store& Session::store(history::Store::IfMissing if_missing) {
    if (!store_) store_.emplace(store_path(), if_missing, history::StoreOptions{config_.wal, print_note});
    return *store_;
}

void Session::apply_retention() {
    try {
        if (store_) history::apply_retention(*store_, config_.retention, platform::current_time());
    } catch (const Error& error) {
        print_warning(fmt::format("old results were not thinned: {}", error.what()));
    }
}

void print_result(std::string_view text) {
    const auto room = platform::make_room_on(STDOUT_FILENO);
    platform::write_all(STDOUT_FILENO, text, "standard output");
}

void print_aside(const std::string& text) {
    const auto room = platform::make_room_on(STDERR_FILENO);
    std::fputs(text.c_str(), stderr);
}

void print_note(std::string_view line) {
    print_aside(printable(line) + '\n');
}

void print_warning(std::string_view line) {
    print_note("warning: " + std::string(line));
}

bool wants_colour() {
    return ::isatty(STDOUT_FILENO) == 1 && !platform::environment_value("NO_COLOR") &&
           platform::environment_value("TERM") != "dumb";
}

}  // namespace fleetvet::cli
