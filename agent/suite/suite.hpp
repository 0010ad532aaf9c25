#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/time.hpp"

namespace fleetvet::agent {

/// One benchmark of a suite: from the catalogue, or an external command that prints records.
struct SuiteEntry {
    std::string name;
    std::vector<std::string> command;               ///< Empty for one from the catalogue.
    std::map<std::string, std::string> parameters;  ///< Passed as `name=value` arguments.
    Duration timeout{};
    bool required = false;  ///< Being `unsupported` makes the node inconclusive.
    int phase = 1;  ///< `nightly` and `check` go on to a later one only with a node that is not defective.
    std::string format;  ///< The tool whose output the command prints. Empty if it prints records.
};

/// docs/reference/suites.md gives the file's format.
struct Suite {
    std::string name;
    std::string description;
    Duration settle = std::chrono::seconds{1};  ///< The rest after a benchmark that loaded the node.
    std::vector<SuiteEntry> entries;            ///< Each name once.

    /// Its storage targets, as parameters that each storage benchmark among `entries` has too.
    std::map<std::string, std::string> targets;
};

/// Reads a shipped suite by name, or any by path. Throws `Error` with file and line.
[[nodiscard]] Suite load_suite(const std::string& name_or_path);

/// What a run of `suite` measures: all of it if `only` is empty, and otherwise those named, in the
/// suite's order. One that the suite lacks comes from the catalogue, with its defaults. A watch's
/// name is accepted and gives no entry. Throws `Error` for an unknown name.
///
/// A storage benchmark with no target is left out, unless it is named or required, or nothing else is left.
[[nodiscard]] std::vector<SuiteEntry> select_entries(const Suite& suite,
                                                     const std::vector<std::string>& only);

}  // namespace fleetvet::agent
