#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/results/import_options.hpp"
#include "formats/text/csv.hpp"

namespace fleetvet::formats {

/// Where a table starts, and which columns fill which roles.
struct TableLayout {
    using Columns = std::vector<std::size_t>;

    char separator = ',';
    CsvRow header;
    CsvReader body{"", ','};        ///< At the row after the header.
    std::map<Role, Columns> roles;  ///< Several value columns are several metrics; others are joined.
    bool own_export = false;
    std::size_t known_names = 0;  ///< How many roles and mapped columns the header names.

    /// Of the value columns, as the options spell them: the header's letter case changes no metric's name.
    std::vector<std::string> value_names;
};

/// Letter case, a leading `#` and the kind of gap between words do not tell columns apart.
[[nodiscard]] std::string folded_name(std::string_view name);

/// Whether a row near the top names the value column, or two others that fill roles.
[[nodiscard]] bool has_table_header(std::string_view text, const ImportOptions& options);

/// The header is the row near the top that names the most of what is wanted, under any separator.
/// Throws `Error` if a mapped column is missing or ambiguous, or a role that is needed stays empty.
[[nodiscard]] TableLayout find_table_layout(std::string_view text, const std::string& file,
                                            const ImportOptions& options);

}  // namespace fleetvet::formats
