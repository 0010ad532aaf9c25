#pragma once

// The part of `import` that takes sacct's jobs.

#include <string>
#include <vector>

#include "formats/incidents/sacct.hpp"
#include "history/sqlite/store.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {

/// Gathers the jobs of one command, and stores them together.
class JobImport {
public:
    void add(formats::SacctReading reading);
    [[nodiscard]] bool has_files() const { return has_files_; }

    void store(history::Store& store);
    [[nodiscard]] std::string summary() const;
    [[nodiscard]] report::JsonText json() const;

    /// Known once they are stored.
    std::size_t stored = 0;
    std::size_t known = 0;
    std::vector<std::string> nodes;

private:
    bool has_files_ = false;
    std::vector<FinishedJob> jobs_;
    std::size_t unfinished_ = 0;
    std::size_t failed_ = 0;
};

}  // namespace fleetvet::cli
