#pragma once

// The part of `import` that takes telemetry.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/session.hpp"
#include "formats/sources.hpp"
#include "formats/telemetry/sample_buffer.hpp"
#include "history/results/results.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {

/// Gathers the samples of one command, and stores them together.
class TelemetryImport {
public:
    struct File {
        std::string name;
        formats::Reading notes;
        bool has_good_rows = false;
    };

    /// Reads the file as it comes. Nothing for one in a folder that is no such table.
    [[nodiscard]] std::optional<File> read(const formats::Source& source,
                                           const formats::SourceOptions& options);

    /// The same for a file that has been read whole.
    [[nodiscard]] File read(std::string_view text, const std::string& name);

    /// For samples that come from no file.
    [[nodiscard]] formats::SampleBuffer& buffer();

    [[nodiscard]] bool has_input() const { return buffer_.has_value(); }

    /// Throws `Error` if there is no sample to store.
    void check() const;

    /// Those that have no GPU's series, are not in the store and are not asked for, such as login nodes.
    enum class OtherHosts { keep, pass_over };

    /// Only those of `wanted`, unless that is empty.
    void store(history::Store& store, const std::set<std::string>& wanted,
               OtherHosts other_hosts = OtherHosts::keep);

    [[nodiscard]] std::string summary() const;
    [[nodiscard]] report::JsonText json() const;

    history::Added added;  ///< Samples.
    std::set<std::string> nodes;

private:
    std::optional<formats::SampleBuffer> buffer_;
    std::vector<std::string> other_hosts_;
};

}  // namespace fleetvet::cli
