#pragma once

#include <cstddef>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "core/results/record.hpp"

namespace fleetvet::agent {

/// Shows a run as it goes: on a terminal in the status line, and in a log as a line at each
/// benchmark's start and end, and every half minute between. Colour needs a terminal and no NO_COLOR.
class Progress {
public:
    /// A null `out` shows nothing.
    Progress(std::FILE* out, std::size_t benchmarks);

    void note(std::string_view text);
    void begin(std::string_view benchmark, Duration timeout);
    void tick(Duration elapsed);
    void end(std::span<const Record> records);

private:
    void write(const std::string& text);

    std::FILE* out_;
    bool terminal_;
    std::size_t total_;
    std::size_t begun_ = 0;
    std::string label_;
    Duration timeout_{};
    Duration elapsed_{};
    Duration next_shown_{};
};

}  // namespace fleetvet::agent
