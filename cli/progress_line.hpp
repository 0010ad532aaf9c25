#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

#include "fleet/controller/controller.hpp"

namespace fleetvet::cli {

/// One line that is kept up to date on a terminal, and a line every five minutes in a log.
class ProgressLine {
public:
    ProgressLine() = default;
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { clear(); }

    /// Makes room for a line that stays.
    void clear() const {
        if (terminal_ && shown_ != start_) std::fputs("\r\x1b[K", stderr);
    }

    /// `stage` leads the line, in place of the time so far.
    void show(const fleet::NightProgress& progress, const std::string& stage = "") {
        using namespace std::chrono_literals;
        const auto now = std::chrono::steady_clock::now();
        if (now - shown_ < (terminal_ ? 250ms : 300s)) return;
        shown_ = now;
        const std::string text = fmt::format(
            "{}: {} of {} nodes measured, {} running, {} waiting, {} lost",
            stage.empty() ? format_duration(std::chrono::duration_cast<Duration>(now - start_)) : stage,
            progress.finished - progress.lost, progress.nodes, progress.running, progress.waiting,
            progress.lost);
        std::fputs((terminal_ ? '\r' + text + "\x1b[K" : text + '\n').c_str(), stderr);
    }

private:
    bool terminal_ = ::isatty(STDERR_FILENO) == 1;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::chrono::steady_clock::time_point shown_ = start_;
};

}  // namespace fleetvet::cli
