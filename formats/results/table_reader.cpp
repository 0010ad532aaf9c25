#include <algorithm>
#include <array>
#include <optional>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/results/csv_export.hpp"
#include "formats/results/readers.hpp"
#include "formats/results/table_layout.hpp"
#include "formats/results/unused_columns.hpp"
#include "formats/text/number_style.hpp"
#include "formats/text/time_column.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

/// Gathers what a column's cells prove. Cells that contradict each other prove nothing.
template <typename Kind>
class Evidence {
public:
    void add(Kind kind) {
        if (kind == Kind{}) return;
        mixed_ = mixed_ || (seen_ != Kind{} && seen_ != kind);
        seen_ = kind;
    }
    [[nodiscard]] Kind or_else(Kind fallback) const {
        return mixed_ ? Kind{} : seen_ == Kind{} ? fallback : seen_;
    }

private:
    Kind seen_{};
    bool mixed_ = false;
};

/// "1980 MHz" as its number and its unit. Other letters stay with the number, since "12k" or "1O" is not 12
/// or 1.
std::pair<std::string_view, std::string_view> without_unit(std::string_view cell) {
    static const platform::Regex quantity(
        R"(^(.*\d) ?([kMG]?Hz|k?W|°?C|%|[KMGT]i?B|kB|[num]?s|[kKMGT]?(?:i?B|b|bit)(?:/s|/sec|ps)|[GTP](?i:flops|flop/s)|IOPS)$)");
    const auto found = cell.empty() || is_digit(cell.back()) ? std::nullopt : quantity.find(cell);
    return found ? std::pair((*found)[1], (*found)[2]) : std::pair(cell, std::string_view());
}

class TableReader {
public:
    TableReader(std::string_view text, const std::string& file, const ImportOptions& options)
        : file_(file),
          layout_(find_table_layout(text, file, options)),
          values_(layout_.roles.at(Role::value)),
          unused_(layout_, options),
          times_(options.date_order) {
        for (const auto& [role, text_of_role] : options.fixed)
            set_role(blank_, role, text_of_role, options.date_order);
        for (const auto& [role, columns] : layout_.roles)
            needed_width_ = std::max(needed_width_, std::ranges::max(columns) + 1);
        has_metric_ = layout_.roles.contains(Role::metric) || !blank_.metric.empty();
        settle_styles(options.decimal_mark);
    }

    Reading read() {
        Reading reading;
        SnapshotBuilder builder(SnapshotBuilder::Repeats::are_steps);
        std::size_t timeless = 0;
        std::size_t steps = 0;
        CsvRow row;
        for (CsvReader body = layout_.body; body.next(row);) {
            if (row.fields == layout_.header.fields) continue;  // files joined end to end
            try {
                std::vector<Record> records = records_of(row);
                if (records[0].time == unknown_time) ++timeless;
                steps += records.size();
                unused_.see(row, records[0]);
                for (Record& record : records) builder.add(std::move(record));
            } catch (const Error& error) {
                reading.add_bad_row(file_, row.line, error.what());
            }
        }
        if (timeless > 0 && layout_.roles.contains(Role::time)) {
            reading.warnings.push_back(
                fmt::format("{}: the time is unknown in {}, which will sort before all others", file_,
                            counted(timeless, "row")));
        }
        if (times_.has_spreadsheet_days())
            reading.warnings.push_back(file_ + ": the times were read as a spreadsheet's day numbers");
        reading.snapshots = builder.finish();
        std::size_t results = 0;
        for (const Snapshot& snapshot : reading.snapshots) results += snapshot.size();
        std::ranges::move(unused_.warnings(file_, results < steps), std::back_inserter(reading.warnings));
        return reading;
    }

private:
    /// A first pass: 1,234 and 01/02/2024 are read in the way that the rest of their column proves.
    void settle_styles(char given_mark) {
        std::vector<Evidence<char>> marks(values_.size());
        Evidence<char> anywhere;
        units_.resize(values_.size());
        CsvRow row;
        for (CsvReader body = layout_.body; body.next(row);) {
            if (row.fields.size() < layout_.header.width()) ++short_rows_;
            if (row.fields.size() < needed_width_ || row.fields == layout_.header.fields) continue;
            for (std::size_t i = 0; i < values_.size(); ++i) {
                const auto [number, unit] = without_unit(row.fields[values_[i]]);
                marks[i].add(decimal_mark_of(number));
                if (units_[i].empty()) units_[i] = unit;
            }
            for (const std::string& cell : row.fields) {
                if (layout_.separator != ',' && cell.find_first_of(".,") != std::string::npos &&
                    parse_decimal(cell))
                    anywhere.add(decimal_mark_of(cell));
            }
            if (layout_.roles.contains(Role::time)) times_.see(text_of(row, Role::time));
        }
        for (const Evidence<char>& mark : marks)
            marks_.push_back(given_mark != 0 ? given_mark : mark.or_else(anywhere.or_else(0)));
        // Semicolons are the mark of a decimal comma. Elsewhere, 1.234 with nothing against it is what it
        // seems.
        for (const Evidence<char>& mark : marks)
            points_assumed_.push_back(mark.or_else('.') == '.' && layout_.separator != ';');
    }

    [[nodiscard]] std::string text_of(const CsvRow& row, Role role) const {
        std::string text;
        const TableLayout::Columns& columns = layout_.roles.at(role);
        for (std::size_t i = 0; i < columns.size(); ++i) {
            if (i > 0) text += role == Role::time ? ' ' : '-';
            text += layout_.own_export ? unguard_cell(row.fields[columns[i]]) : row.fields[columns[i]];
        }
        const auto filled = [&](std::size_t column) { return !row.fields[column].empty(); };
        return std::ranges::any_of(columns, filled) ? text : "";
    }

    [[noreturn]] void fail_in(std::size_t column, std::string_view message) const {
        throw Error("column {} ({}): {}", column + 1, printable(layout_.header.fields[column]), message);
    }

    void check_shape(const CsvRow& row) const {
        if (row.unclosed_quote) throw Error("a quote is opened and not closed");
        const std::size_t width = layout_.header.fields.size();
        if (row.width() > width) {
            throw Error("column {}: the row has {} fields and the header {}{}", width + 1, row.width(), width,
                        layout_.separator == ',' ? "; a number with a comma in it must be in quotes" : "");
        }
        if (row.fields.size() < needed_width_)
            fail_in(needed_width_ - 1,
                    fmt::format("the row ends after {}", counted(row.fields.size(), "field")));
        // A copy that was cut short can end in the middle of a number.
        if (row.ends_text && row.fields.size() == needed_width_ && needed_width_ < layout_.header.width() &&
            short_rows_ == 1) {
            fail_in(needed_width_ - 1, "the file ends in the middle of this row; was it cut short?");
        }
    }

    void fill(Record& record, const CsvRow& row, Role role) const {
        constexpr std::array<std::string_view, 6> summaries{"total", "totals",  "grand total",
                                                            "sum",   "average", "mean"};
        const std::string text = text_of(row, role);
        if (role == Role::node && std::ranges::count(summaries, to_lower(text)) > 0)
            throw Error("{} looks like a summary row, not a node", quoted(text));
        if (role != Role::time || text.empty()) return set_role(record, role, text, DateOrder::unknown);
        record.time = times_.parse(text);
    }

    /// A unit that the header names is the column's: a cell repeats it, or is converted to it.
    void apply_unit(std::string_view unit, std::size_t value, Record& record) const {
        static const platform::Regex brackets(R"([\[(]([^\[(]+)[\])]$)");
        if (units_[value].empty() || (unit.empty() && !record.unit.empty()) ||
            (!unit.empty() && unit == record.unit))
            return;
        const std::string bracketed(brackets.group_in(layout_.header.fields[values_[value]]));
        const std::string one_of_it = "1 " + bracketed;
        const bool in_header = !without_unit(one_of_it).second.empty();
        const std::string usual = in_header ? bracketed : record.unit.empty() ? units_[value] : record.unit;
        if (in_header && (unit.empty() || unit == usual)) return;
        const auto in_gigabytes = [](std::string_view one) {
            return one == "GB/s" ? std::optional(1.0) : gigabytes_per_second_in(one);
        };
        const std::optional<double> own = in_gigabytes(unit);
        const std::optional<double> others = in_gigabytes(usual);
        const bool of_own_metric = layout_.roles.contains(Role::metric) && record.unit.empty() && !in_header;
        if (unit != usual && !of_own_metric && !(own && others))
            throw Error("the value is {}, and others are in {}",
                        unit.empty() ? "in no unit" : "in " + std::string(unit), usual);
        if (in_header && own && others) {
            record.values[0] *= *own / *others;
        } else {
            record.unit = unit;
        }
    }

    /// One for each value that the row has; never none.
    [[nodiscard]] std::vector<Record> records_of(const CsvRow& row) const {
        check_shape(row);
        Record shared = blank_;
        for (const auto& [role, columns] : layout_.roles) {
            try {
                if (role != Role::value) fill(shared, row, role);
            } catch (const Error& error) {
                fail_in(columns[0], error.what());
            }
        }
        if (layout_.roles.contains(Role::metric) && shared.metric.empty() && shared.outcome == Outcome::ok) {
            fail_in(layout_.roles.at(Role::metric)[0], "the metric is empty");
        }
        std::vector<Record> records;
        for (std::size_t i = 0; i < values_.size(); ++i) {
            const auto [cell, unit] = without_unit(row.fields[values_[i]]);
            if (cell.empty()) continue;
            Record& record = records.emplace_back(shared);
            const std::string& name = layout_.value_names[i];
            if (!has_metric_ || values_.size() > 1)
                record.metric = has_metric_ ? shared.metric + '_' + name : name;
            try {
                const bool assume_point =
                    marks_[i] == 0 && points_assumed_[i] && cell.find(',') == std::string::npos;
                record.values = {parse_cell_number(cell, assume_point ? '.' : marks_[i])};
                apply_unit(unit, i, record);
            } catch (const Error& error) {
                fail_in(values_[i], error.what());
            }
        }
        if (records.empty() && shared.outcome == Outcome::ok) fail_in(values_[0], "the value is empty");
        if (records.empty()) records.push_back(shared);
        return records;
    }

    const std::string& file_;
    TableLayout layout_;
    TableLayout::Columns values_;
    UnusedColumns unused_;
    TimeColumn times_;
    Record blank_;
    std::size_t needed_width_ = 0;
    std::size_t short_rows_ = 0;
    bool has_metric_ = false;
    std::vector<char> marks_;  // for each value column
    std::vector<bool> points_assumed_;
    std::vector<std::string> units_;  // the first that a cell has
};

}  // namespace

Reading read_table(std::string_view text, const std::string& file, const ImportOptions& options) {
    return TableReader(text, file, options).read();
}

}  // namespace fleetvet::formats
