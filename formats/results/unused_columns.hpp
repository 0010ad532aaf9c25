#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/results/table_layout.hpp"

namespace fleetvet::formats {

/// Finds the columns of a table that fill no role, and so could hide a fault: rows that differ only there are
/// steps of one result, among which a slow one passes, and a failure that is noted there is lost.
class UnusedColumns {
public:
    UnusedColumns(const TableLayout& layout, const ImportOptions& options);

    /// Each good row in turn, with one of its records.
    void see(const CsvRow& row, const Record& record);

    /// `has_steps` tells whether any result has several rows.
    [[nodiscard]] std::vector<std::string> warnings(const std::string& file, bool has_steps) const;

private:
    struct Column {
        std::size_t place = 0;
        std::string name;
        std::optional<Role> role;  ///< An empty one that its name suggests.
        bool counts_steps = false;
        bool tells_of_failure = false;
        std::array<std::set<std::string>, 2> values;  ///< In the first two results.
    };

    std::vector<Column> columns_;
    std::vector<Record> first_results_;
    std::string metric_;  // what fills that role, with a `+`; or nothing
    bool has_outcome_;
};

}  // namespace fleetvet::formats
