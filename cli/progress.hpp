#pragma once

#include <fmt/core.h>

#include <chrono>
#include <string>

#include "cli/session.hpp"

namespace fleetvet::cli {

/// Says on standard error how far long work has come, every few seconds. Short work says nothing.
class Ticker {
public:
    explicit Ticker(std::string work) : work_(std::move(work)) {}

    void operator()(std::size_t done, std::size_t total) { say(fmt::format("{}%", 100 * done / total)); }

    /// For work whose size is not known.
    void say(std::string_view how_far) {
        const auto now = std::chrono::steady_clock::now();
        if (now - told_ < std::chrono::seconds{3}) return;
        told_ = now;
        print_note(fmt::format("{}: {}", work_, how_far));
    }

private:
    std::string work_;
    std::chrono::steady_clock::time_point told_ = std::chrono::steady_clock::now();
};

}  // namespace fleetvet::cli
