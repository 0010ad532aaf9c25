#include "platform/status_line.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <utility>

#include "core/base/text.hpp"
#include "platform/paths.hpp"

namespace fleetvet::platform {
namespace {

struct LineState {
    std::mutex mutex;
    std::condition_variable ended;
    bool is_on = false;
    bool is_drawn = false;
    std::string status;
};

LineState& line_state() {
    static LineState state;
    return state;
}

void erase_line(LineState& line) {
    if (std::exchange(line.is_drawn, false)) std::fputs("\r\x1b[K", stderr);
}

/// A line that wraps could not be erased. No character is narrower in bytes than in columns.
std::string cut_to_terminal(std::string text) {
    winsize size{};
    std::size_t length =
        ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1U : 79;
    if (text.size() <= length) return text;
    while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xc0) == 0x80) --length;
    text.resize(length);
    return text;
}

bool is_in_background() {
    const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != ::getpgrp();
}

void draw_until_ended(const std::string& activity) {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    LineState& line = line_state();
    std::unique_lock lock(line.mutex);
    for (auto pause = 1000ms; !line.ended.wait_for(lock, pause, [&] { return !line.is_on; }); pause = 200ms) {
        if (is_in_background()) continue;
        const auto seconds = (std::chrono::steady_clock::now() - start) / 1s;
        const std::string hours = seconds < 3600 ? "" : fmt::format("{}:", seconds / 3600);
        const std::string text = fmt::format("{}{:02}:{:02}  {}", hours, seconds / 60 % 60, seconds % 60,
                                             printable(line.status.empty() ? activity : line.status));
        std::fputs(('\r' + cut_to_terminal(text) + "\x1b[K").c_str(), stderr);
        line.is_drawn = true;
    }
}

}  // namespace

StatusLine::StatusLine(std::string activity) {
    if (::isatty(STDERR_FILENO) != 1 || environment_value("TERM") == "dumb") return;
    const std::lock_guard lock(line_state().mutex);
    drawer_ = std::thread(draw_until_ended, std::move(activity));
    line_state().is_on = true;
}

StatusLine::~StatusLine() {
    if (!drawer_.joinable()) return;
    LineState& line = line_state();
    {
        const std::lock_guard lock(line.mutex);
        line.is_on = false;
        erase_line(line);
    }
    line.ended.notify_all();
    drawer_.join();
}

bool show_status(std::string text) {
    LineState& line = line_state();
    const std::lock_guard lock(line.mutex);
    line.status = std::move(text);
    return line.is_on;
}

std::unique_lock<std::mutex> make_room_on(int fd) {
    LineState& line = line_state();
    std::unique_lock lock(line.mutex);
    if (!line.is_on) return {};
    const bool is_terminal = ::isatty(fd) == 1;
    struct stat file {};
    const bool is_pipe = ::fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
    if (is_terminal || is_pipe) erase_line(line);
    if (is_pipe) line.is_on = false;
    if (!is_terminal) lock.unlock();
    return lock;
}

}  // namespace fleetvet::platform
