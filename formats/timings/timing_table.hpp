#pragma once

#include <array>
#include <string>
#include <string_view>

#include "formats/text/csv.hpp"
#include "formats/timings/timing_collector.hpp"

namespace fleetvet::formats {

/// Reads one table `rank,step,op,duration`, with optional `stage` and `node`, among any other columns.
class TimingTable {
public:
    TimingTable(TimingCollector& collector, std::string file)
        : collector_(collector), file_(std::move(file)) {}

    /// Whether a table that starts so has the columns.
    [[nodiscard]] static bool suits(std::string_view start);

    /// The file's next lines. Throws `Error`, naming the line.
    void read(std::string_view block);

    std::size_t good_rows = 0;
    std::size_t decimals = 0;   ///< The most that a duration has. Any number, if one has an exponent.
    std::size_t gaps = 0;       ///< Rows whose duration is empty or NaN.
    bool ends_mid_row = false;  ///< As the log of a running job may. That row is left out.

private:
    enum Column : std::uint8_t { rank, step, op, duration, stage, node, column_count };

    [[nodiscard]] CsvReader start(std::string_view block);
    [[nodiscard]] std::string_view cell(const CsvRow& row, Column column) const;
    [[nodiscard]] std::int64_t whole_number(const CsvRow& row, Column column) const;
    void read_row(const CsvRow& row);

    TimingCollector& collector_;
    std::string file_;
    CsvRow header_;
    char separator_ = 0;
    char decimal_mark_ = 0;
    std::array<std::size_t, column_count> places_{};
    std::size_t lines_before_ = 0;
};

}  // namespace fleetvet::formats
