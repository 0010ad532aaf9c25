#include "agent/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <map>

#include "core/base/text.hpp"
#include "platform/paths.hpp"
#include "platform/status_line.hpp"

namespace fleetvet::agent {
namespace {

using namespace std::chrono_literals;

constexpr Duration log_interval = 30s;

bool is_terminal(std::FILE* out) {
    return out != nullptr && ::isatty(::fileno(out)) == 1 && platform::environment_value("TERM") != "dumb";
}

std::string coloured(const std::string& text, Outcome outcome) {
    if (outcome == Outcome::unsupported || platform::environment_value("NO_COLOR")) return text;
    const int colour = outcome == Outcome::ok ? 32 : outcome == Outcome::failed ? 31 : 33;
    return fmt::format("\x1b[{}m{}\x1b[0m", colour, text);
}

}  // namespace

Progress::Progress(std::FILE* out, std::size_t benchmarks)
    : out_(out), terminal_(is_terminal(out)), total_(benchmarks) {}

void Progress::write(const std::string& text) {
    if (out_ == nullptr) return;
    const auto room = platform::make_room_on(::fileno(out_));
    // A progress line that cannot be shown is no reason to stop measuring.
    std::fputs(text.c_str(), out_);
    std::fflush(out_);
}

void Progress::note(std::string_view text) {
    write(printable(text) + '\n');
}

void Progress::begin(std::string_view benchmark, Duration timeout) {
    label_ = fmt::format("[{}/{}] {}", ++begun_, total_, printable(benchmark));
    timeout_ = timeout;
    elapsed_ = {};
    next_shown_ = terminal_ ? 0s : log_interval;
    if (terminal_) {
        platform::show_status(label_);
    } else {
        write(label_ + ": started\n");
    }
}

void Progress::tick(Duration elapsed) {
    elapsed_ = elapsed;
    if (elapsed < next_shown_) return;
    next_shown_ = elapsed + (terminal_ ? 200ms : log_interval);
    const std::string text =
        fmt::format("{}: {} of at most {}", label_, format_duration(elapsed), format_duration(timeout_));
    if (terminal_) {
        platform::show_status(text);
    } else {
        write(text + '\n');
    }
}

void Progress::end(std::span<const Record> records) {
    if (terminal_) platform::show_status("");
    std::map<Outcome, std::size_t> counts;
    for (const Record& record : records) ++counts[record.outcome];
    std::vector<std::string> parts;
    for (const auto& [outcome, count] : counts) {
        const std::string part = fmt::format("{} {}", count, to_string(outcome));
        parts.push_back(terminal_ ? coloured(part, outcome) : part);
    }
    write(fmt::format("{}: {}{}\n", label_, parts.empty() ? "interrupted" : join(parts, ", "),
                      elapsed_ < 100ms ? "" : " in " + format_duration(elapsed_)));
}

}  // namespace fleetvet::agent
