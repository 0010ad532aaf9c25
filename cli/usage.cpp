#include "cli/usage.hpp"

#include <algorithm>

#include "cli/commands.hpp"
#include "core/base/text.hpp"

namespace fleetvet::cli {
namespace {

class RecordedOptions final : public Options {
public:
    explicit RecordedOptions(std::vector<OptionUsage>& options) : options_(options) {}

    void flag(const std::string& name, bool& /*target*/, const std::string& help) override {
        options_.push_back({.name = name, .help = help});
    }

    void text(const std::string& name, const std::string& kind, std::string& target,
              const std::string& help) override {
        options_.push_back({.name = name, .kind = kind, .help = help, .fallback = target});
    }

    void texts(const std::string& name, const std::string& kind, std::vector<std::string>& /*target*/,
               const std::string& help) override {
        options_.push_back({.name = name, .kind = kind, .help = help, .repeats = true});
    }

private:
    std::vector<OptionUsage>& options_;
};

}  // namespace

void SharedOptions::declare(Options& options) {
    options.text("--db", "FILE", db,
                 "The store (default: the config's, or ~/.local/state/fleetvet/fleetvet.db)");
    options.text(
        "--config", "FILE", config_file,
        "The site's settings (default: ~/.config/fleetvet/config.yaml, or /etc/fleetvet/config.yaml)");
    options.flag("--json", json, "Print the result as JSON");
}

bool OptionUsage::takes_path() const {
    return std::ranges::any_of(split(kind, '|'), [](const std::string& word) {
        return word == "FILE" || word == "FOLDER" || word == "DIR" || word == "PATH";
    });
}

std::vector<std::string> OptionUsage::choices() const {
    std::vector<std::string> words = split(kind, '|');
    std::erase_if(words, [](const std::string& word) { return word != to_lower(word); });
    return words;
}

std::vector<OptionUsage> Usage::options_of(const CommandUsage& command) const {
    std::vector<OptionUsage> all = command.options;
    all.insert(all.end(), shared.begin(), shared.end());
    return all;
}

Usage program_usage() {
    Usage usage;
    for (const Command& command : all_commands()) {
        usage.commands.push_back({command.name, command.summary, command.example, command.job});
        RecordedOptions options(usage.commands.back().options);
        command.declare(options);
    }
    RecordedOptions options(usage.shared);
    SharedOptions().declare(options);
    return usage;
}

}  // namespace fleetvet::cli
