#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "cli/session.hpp"
#include "platform/status_line.hpp"

namespace fleetvet::cli {

/// Says on the status line how far a step of a command has come. Every command has that line, so a step that
/// cannot tell needs none of this.
class Ticker {
public:
    /// Work that may take hours unattended also leaves a line in a log, every five minutes.
    enum class Log { no, yes };

    explicit Ticker(std::string work, Log log = Log::no) : work_(std::move(work)), log_(log) {}
    Ticker(const Ticker&) = delete;
    Ticker& operator=(const Ticker&) = delete;
    ~Ticker() { platform::show_status(""); }

    void operator()(std::size_t done, std::size_t total) {
        const std::size_t percent = total == 0 ? 100 : 100 * done / total;
        if (std::exchange(percent_, percent) != percent) say(fmt::format("{}%", percent));
    }

    /// For work whose size is not known.
    void say(std::string_view how_far) {
        const std::string text = fmt::format("{}: {}", work_, how_far);
        if (platform::show_status(text) || log_ == Log::no) return;
        const auto now = std::chrono::steady_clock::now();
        if (now - logged_ < std::chrono::minutes{5}) return;
        logged_ = now;
        print_note(text);
    }

private:
    std::string work_;
    Log log_;
    std::size_t percent_ = SIZE_MAX;
    std::chrono::steady_clock::time_point logged_ = std::chrono::steady_clock::now();
};

}  // namespace fleetvet::cli
