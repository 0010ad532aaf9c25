#include <fmt/core.h>

#include <utility>

#include "cli/commands.hpp"
#include "cli/usage.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"

namespace fleetvet::cli {
namespace {

constexpr const char* description = R"(.SH DESCRIPTION
.B fleetvet
measures each node of a cluster, learns from the fleet what healthy looks like,
and compares each device with its fleet, its siblings and its own past.
It serves as a nightly job
.RB ( nightly ),
as a node's admission check
.RB ( check ),
and for the analysis of stored results
.RB ( import ", " learn ", " judge ).
.PP
Results go to standard output, and progress to standard error.
Times are ISO 8601, durations look like 90s or 24h,
and a set of nodes is a Slurm host list or @FILE.
A name that starts with a dash goes after
.BR \-\- .
)";

constexpr const char* closing = R"(.SH EXIT STATUS
.TP
.B 0
Nothing is defective or inconclusive.
.TP
.B 1
A node, a switch or a storage target is defective.
.TP
.B 2
Bad usage or input.
.TP
.B 3
Something is inconclusive, and nothing is defective.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns colour off.
.TP
.BR XDG_CONFIG_HOME ", " XDG_STATE_HOME
Take the place of ~/.config and ~/.local/state.
.SH FILES
.TP
.IR ~/.config/fleetvet/config.yaml ", " /etc/fleetvet/config.yaml
The site's settings. The first that exists is read.
.TP
.I ~/.local/state/fleetvet/fleetvet.db
The store.
.SH SEE ALSO
The manual, in
.I share/doc/fleetvet
of the installation.
)";

/// One line of plain text. The mark in front keeps a leading dot from being read as a request.
std::string roff(std::string_view text) {
    std::string line = "\\&";
    for (const char c : text) {
        switch (c) {
            case '\\': line += "\\e"; break;
            case '-': line += "\\-"; break;
            case '\'': line += "\\(aq"; break;
            case '`': line += "\\(ga"; break;
            default: line += c;
        }
    }
    return line;
}

std::string option_list(const std::vector<OptionUsage>& options) {
    std::string text;
    for (const OptionUsage& option : options) {
        text += ".TP\n";
        if (!option.is_positional()) text += fmt::format("\\fB{}\\fR ", roff(option.name));
        const bool needs_dots = option.repeats && !option.kind.ends_with("...");
        text +=
            fmt::format("\\fI{}\\fR{}\n{}", roff(option.kind), needs_dots ? "..." : "", roff(option.help));
        text += option.fallback.empty() ? "\n" : fmt::format(" (default: {})\n", roff(option.fallback));
    }
    return text;
}

std::string man_page(const Usage& usage) {
    std::string page = fmt::format(
        ".TH FLEETVET 1 \"\" \"fleetvet {}\"\n.nh\n.ad l\n.SH NAME\nfleetvet \\- {}\n"
        ".SH SYNOPSIS\n.B fleetvet\n.I command\n.RI [ option ]...\n{}"
        ".SH OPTIONS\nEvery command takes these, after its name.\n{}",
        program_version(), program_summary, description, option_list(usage.shared));
    std::string_view job;
    for (const CommandUsage& command : usage.commands) {
        if (std::exchange(job, command.job) != command.job)
            page += fmt::format(".SH \"COMMANDS: {}\"\n", job);
        page += fmt::format(".SS {}\n{}.\n.PP\n.RS 4\n", command.name, roff(command.summary));
        for (const std::string& line : split(command.example, '\n')) page += roff(trim(line)) + "\n.br\n";
        page += ".RE\n" + option_list(command.options);
    }
    return page + closing;
}

struct Manual {
    void declare(Options& /*options*/) {}

    static ExitStatus run(Session& /*session*/) {
        print_result(man_page(program_usage()));
        return ExitStatus::success;
    }
};

}  // namespace

Command manual_command() {
    return make_command<Manual>("manual", "Print the man page", "fleetvet manual | man -l -");
}

}  // namespace fleetvet::cli
