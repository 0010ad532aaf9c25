#pragma once

// The filters of every command that looks back.

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "core/results/result_filter.hpp"

namespace fleetvet::cli {

struct FilterOptions {
    std::vector<std::string> nodes;
    std::vector<std::string> benchmarks;
    std::vector<std::string> cohorts;
    std::string since;
    std::string until;

    void declare(Options& options);

    /// Throws `Error` for a name that matches nothing in the store, so that a slip of the hand never passes
    /// for a clean result. Where only some of the nodes are unknown, it warns.
    [[nodiscard]] ResultFilter resolve(history::Store& store) const;
};

/// A time, or a duration such as 30d for that long ago. `option` is named in the `Error`.
[[nodiscard]] Time parse_moment(const std::string& text, std::string_view option);

/// "12%" as 0.12, above 0 and below 1. `option` is named in the `Error`.
[[nodiscard]] double parse_loss(const std::string& text, std::string_view option);

[[noreturn]] void fail_no_results(const history::Store& store, const ResultFilter& filter);

}  // namespace fleetvet::cli
