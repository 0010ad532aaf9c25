#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/config.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::cli {

/// What every command is given: the options that all share, and the store, opened on first use.
class Session {
public:
    Session(const std::string& db, const std::string& config_file, bool json);

    [[nodiscard]] bool json() const { return json_; }
    [[nodiscard]] const Config& config() const { return config_; }
    [[nodiscard]] const std::filesystem::path& store_path();
    [[nodiscard]] history::Store& store(history::Store::IfMissing if_missing);

    /// Null if nothing has asked for it.
    [[nodiscard]] history::Store* opened_store() { return store_ ? &*store_ : nullptr; }

    /// Thins the store as the config asks, if it is open. For after results were added, so a failure only
    /// warns.
    void apply_retention();

private:
    Config config_;
    bool json_;
    std::optional<history::Store> store_;
};

/// Writes a result to standard output at once. Throws `Error` if it cannot, as on a full disk.
void print_result(std::string_view text);

/// Lines that are printable already, on standard error.
void print_aside(const std::string& text);

/// One line on standard error, made printable.
void print_note(std::string_view line);
void print_warning(std::string_view line);

/// Whether standard output is a terminal that wants colour.
[[nodiscard]] bool wants_colour();

}  // namespace fleetvet::cli
