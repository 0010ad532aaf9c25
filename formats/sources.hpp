#pragma once

// From the paths that `import` is given to what they hold.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/results/import_options.hpp"
#include "formats/results/path_pattern.hpp"

namespace fleetvet::formats {

/// A file, standard input, or one output folder of SuperBench.
struct Source {
    std::string path;
    bool is_folder = false;
    bool found = false;  ///< In a folder, rather than named. It may then hold something else than results.
};

/// Searches the folders among `paths`, in natural order. Hidden entries and links to folders are left out.
/// Throws `Error` if a folder cannot be listed, and past a million files or 64 levels.
[[nodiscard]] std::vector<Source> find_sources(const std::vector<std::string>& paths);

struct SourceOptions {
    ImportOptions reading;
    std::string format;                 ///< Empty to detect it.
    std::vector<PathPattern> patterns;  ///< The first that matches counts.
    bool file_times = false;            ///< A result with no time gets that of its file's last change.

    /// Sees each file first. If it takes one as something else than results, it gives back its notes on it.
    std::function<std::optional<Reading>(const Source&, std::string_view text, const std::string& name)>
        read_other;
};

/// With the roles that its path gives. Nothing if no pattern matches.
[[nodiscard]] std::optional<ImportOptions> options_for(const Source& source, const SourceOptions& options);

struct SourceReading {
    std::string name;
    std::string digest;  ///< Equal for the same content, read in the same way.
    Reading reading;
    bool is_other = false;  ///< `read_other` took it.
};

/// Nothing for a source that was found, and is in no known format, in another than the one asked for, or
/// matches no pattern. Throws `Error` as `read_results` does.
[[nodiscard]] std::optional<SourceReading> read_source(const Source& source, const SourceOptions& options);

}  // namespace fleetvet::formats
