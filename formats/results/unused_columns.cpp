#include "formats/results/unused_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "core/base/text.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

auto result_key(const Record& record) {
    return std::tie(record.node, record.device, record.benchmark, record.metric, record.peer, record.time,
                    record.run);
}

std::optional<Role> role_suggested_by(const std::string& name) {
    static const platform::Regex device(
        "^(gpu|card|device|accelerator|slot|port|hca|local_rank)(_?(id|index|idx|num|number|uuid|#))?$|^"
        "uuid$");
    static const platform::Regex time("^(date|day|night|timestamp|date_?time)$");
    if (device.is_in(name)) return Role::device;
    return time.is_in(name) ? std::optional(Role::time) : std::nullopt;
}

}  // namespace

UnusedColumns::UnusedColumns(const TableLayout& layout, const ImportOptions& options)
    : has_outcome_(layout.roles.contains(Role::outcome) || options.fixed.contains(Role::outcome)) {
    static const platform::Regex counter(
        "^((step|iter|iteration|rep|repeat|repetition|trial|sample|attempt|round|pass|epoch)(_?(id|no|num|"
        "number|#))?|i|n|)$");
    std::set<std::size_t> used;
    for (const auto& [role, columns] : layout.roles) {
        used.insert(columns.begin(), columns.end());
        for (const std::size_t column : columns)
            metric_ += role == Role::metric ? layout.header.fields[column] + '+' : "";
    }
    for (std::size_t i = 0; i < layout.header.fields.size(); ++i) {
        if (used.contains(i)) continue;
        const std::string name = folded_name(layout.header.fields[i]);
        const std::optional<Role> role = role_suggested_by(name);
        if (role && options.fixed.contains(*role)) continue;
        columns_.push_back({.place = i,
                            .name = layout.header.fields[i],
                            .role = role && !layout.roles.contains(*role) ? role : std::nullopt,
                            .counts_steps = counter.is_in(name)});
    }
}

void UnusedColumns::see(const CsvRow& row, const Record& record) {
    constexpr std::size_t max_values = 1000;
    const auto is_of_row = [&](const Record& one) { return result_key(one) == result_key(record); };
    const auto result =
        static_cast<std::size_t>(std::ranges::find_if(first_results_, is_of_row) - first_results_.begin());
    if (result == first_results_.size() && result < 2) first_results_.push_back(record);
    for (Column& column : columns_) {
        if (column.place >= row.fields.size()) break;
        const std::string& cell = row.fields[column.place];
        if (result < 2 && column.values.at(result).size() < max_values) column.values.at(result).insert(cell);
        if (!has_outcome_ && !cell.empty() && (cell[0] == 'f' || cell[0] == 'F'))
            column.tells_of_failure |= to_lower(cell) == "fail" || to_lower(cell) == "failed";
    }
}

std::vector<std::string> UnusedColumns::warnings(const std::string& file, bool has_steps) const {
    std::vector<std::string> warnings;
    for (const Column& column : columns_) {
        // A parameter or a device takes the same values in every result, and a further reading does not.
        const bool is_parameter = column.values[0].size() > 1 && column.values[0] == column.values[1];
        const std::string start = fmt::format("{}: the column {} is not used", file, quoted(column.name));
        const std::string hides =
            ", so rows that differ in it are steps of one result, and a slow one can hide there";
        if (column.tells_of_failure) {
            warnings.push_back(
                fmt::format("{}, so the rows that it calls failed count as measured; give --map outcome={}",
                            start, quoted(column.name)));
        } else if (has_steps && column.role) {
            warnings.push_back(fmt::format("{0}{1}; give --map {2}={3}, or --set {2}= if that is meant",
                                           start, hides, to_string(*column.role), quoted(column.name)));
        } else if (is_parameter && !column.counts_steps) {
            warnings.push_back(fmt::format(
                "{}{}; unless it only counts repeats, give --map metric={}, or map it to `device`", start,
                hides, quoted(metric_ + column.name)));
        }
    }
    return warnings;
}

}  // namespace fleetvet::formats
