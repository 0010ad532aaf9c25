#pragma once

// The part of `import` that asks a Prometheus.

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/commands/results/import_incidents.hpp"

namespace fleetvet::cli {

struct PrometheusImport {
    std::string url;
    std::string until;
    std::string step;
    std::vector<std::string> labels;
    std::string token_file;
    std::string ca_file;

    void declare(Options& options);

    /// Throws `Error` if an option of its own is given with no URL.
    [[nodiscard]] bool is_asked() const;

    /// Stores all or nothing, and prints what it did. The arguments are those that files take too.
    void run(Session& session, const IncidentImportOptions& scope, const std::vector<std::string>& map,
             bool skip_bad) const;
};

}  // namespace fleetvet::cli
