#pragma once

// A long table of telemetry, with a row for each sample.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/results/import_options.hpp"
#include "formats/telemetry/sample_buffer.hpp"
#include "formats/text/csv.hpp"
#include "formats/text/time_column.hpp"

namespace fleetvet::formats {

inline constexpr std::string_view telemetry_format = "telemetry";

/// Whether it starts with the header of such a table, and has a metric of data/telemetry.yaml near its top.
[[nodiscard]] bool looks_like_telemetry(std::string_view text);

/// Reads one file into the buffer, a block of whole lines at a time.
class TelemetryTable {
public:
    TelemetryTable(SampleBuffer& buffer, std::string file, ImportOptions options);

    /// Whether the text has a header that names all the columns that are needed.
    [[nodiscard]] bool suits(std::string_view text) const;

    /// A bad row is noted and left out. Throws `Error` if the first block does not suit.
    void read(std::string_view block);

    Reading notes;  ///< It has no snapshots.
    std::size_t good_rows = 0;

private:
    enum Column { time, node, metric, value, gpu, device, port, controller, uuid, model, column_count };
    struct Header {
        char separator = ',';
        CsvRow row;
        CsvReader body{"", ','};
        std::map<Column, std::vector<std::size_t>> columns;
    };

    [[nodiscard]] Header find_header(std::string_view text) const;
    [[nodiscard]] std::string complaint_of(const Header& header) const;
    void start(std::string_view block);
    void read_row(const CsvRow& row);
    [[nodiscard]] std::string_view cell(const CsvRow& row, Column column) const;

    SampleBuffer& buffer_;
    std::string file_;
    ImportOptions options_;
    std::optional<Header> header_;
    std::vector<std::size_t> places_;  // by column
    std::size_t lines_before_ = 0;
    TimeColumn times_;
    std::unordered_map<std::string, Time> known_times_;
    std::unordered_map<std::string, SampleBuffer::SeriesId> known_series_;
    std::string key_;
};

}  // namespace fleetvet::formats
