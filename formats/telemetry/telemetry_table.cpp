#include "formats/telemetry/telemetry_table.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/utf8.hpp"
#include "formats/text/number_style.hpp"

namespace fleetvet::formats {
namespace {

struct ColumnNames {
    std::optional<Role> role;
    std::vector<std::string_view> names;  ///< As `bare_name` gives them. The first that is there counts.
};

/// In the order of `TelemetryTable::Column`.
const auto& telemetry_columns() {
    static const std::array<ColumnNames, 10> columns{{
        {Role::time, {"time", "timeutc", "timestamp", "datetime", "ts"}},
        {Role::node, {"node", "hostname", "host", "nodename", "instance"}},
        {Role::metric, {"metric", "metricname", "name"}},
        {Role::value, {"value"}},
        {Role::device, {"gpu", "gpuindex"}},
        {std::nullopt, {"device"}},
        {std::nullopt, {"port"}},
        {std::nullopt, {"controller"}},
        {Role::device_id, {"uuid", "deviceid"}},
        {Role::model, {"modelname", "model"}},
    }};
    return columns;
}

/// Only its letters and digits, in lower case.
std::string bare_name(std::string_view name) {
    std::string bare = to_lower(name);
    std::erase_if(bare, [](char c) { return std::string_view(" _-#()").find(c) != std::string_view::npos; });
    return bare;
}

std::vector<std::size_t> places_named(const CsvRow& header, std::string_view name) {
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < header.fields.size(); ++i) {
        if (bare_name(header.fields[i]) == bare_name(name)) places.push_back(i);
    }
    return places;
}

/// Prometheus and data frames write a missing sample so.
bool is_gap(std::string_view cell) {
    constexpr auto words =
        std::to_array<std::string_view>({"", "nan", "n/a", "na", "null", "inf", "+inf", "-inf"});
    return (cell.empty() || !is_digit(cell.back())) && std::ranges::count(words, to_lower(cell)) > 0;
}

}  // namespace

bool looks_like_telemetry(std::string_view text) {
    text = text.substr(0, 1 << 16);
    if (text.find("DCGM_FI_") == std::string_view::npos && text.find("node_") == std::string_view::npos)
        return false;
    SampleBuffer buffer;
    const auto is_in_text = [&](const std::string& metric) {
        return text.find(metric) != std::string_view::npos;
    };
    return text.find("benchmark") == std::string_view::npos &&
           std::ranges::any_of(buffer.known_metrics(), is_in_text) &&
           TelemetryTable(buffer, "", {}).suits(text);
}

TelemetryTable::TelemetryTable(SampleBuffer& buffer, std::string file, ImportOptions options)
    : buffer_(buffer), file_(std::move(file)), options_(std::move(options)), times_(options_.date_order) {
    const auto has_column = [](Role role) {
        return std::ranges::count(telemetry_columns(), role, &ColumnNames::role) > 0;
    };
    for (const auto& [role, name] : options_.columns) {
        if (!has_column(role)) throw Error("telemetry has no role '{}' to --map", to_string(role));
    }
    for (const auto& [role, text] : options_.fixed) {
        if (role != Role::node) throw Error("telemetry takes --set node=, but no '{}'", to_string(role));
    }
}

TelemetryTable::Header TelemetryTable::find_header(std::string_view text) const {
    constexpr int max_rows_above = 200;
    Header best;
    for (const char separator : csv_separators) {
        Header header{separator, {}, CsvReader(text, separator)};
        for (int count = 0; count < max_rows_above && header.body.next(header.row); ++count) {
            header.columns.clear();
            for (int column = 0; column < column_count; ++column) {
                const auto& [role, names] = telemetry_columns().at(static_cast<std::size_t>(column));
                const auto mapped = role ? options_.columns.find(*role) : options_.columns.end();
                for (const std::string_view name : mapped == options_.columns.end()
                                                       ? names
                                                       : std::vector<std::string_view>{mapped->second}) {
                    if (auto places = places_named(header.row, name); !places.empty())
                        header.columns.try_emplace(static_cast<Column>(column), std::move(places));
                }
            }
            if (header.columns.size() > best.columns.size() || best.row.fields.empty()) best = header;
        }
    }
    return best;
}

std::string TelemetryTable::complaint_of(const Header& header) const {
    if (header.row.fields.empty()) return file_ + " has no rows";
    for (int number = 0; number < column_count; ++number) {
        const auto column = static_cast<Column>(number);
        const std::optional<Role>& role = telemetry_columns().at(column).role;
        const auto found = header.columns.find(column);
        if (found != header.columns.end() && found->second.size() > 1)
            return fmt::format("{}:{}: two columns are called {}; rename one", file_, header.row.line,
                               quoted(header.row.fields[found->second[0]]));
        if (found != header.columns.end() || !role) continue;
        const auto mapped = options_.columns.find(*role);
        if (mapped != options_.columns.end() || (column <= value && !options_.fixed.contains(*role)))
            return fmt::format("{}:{}: no column is called {}; give --map {}=COLUMN. The columns are: {}",
                               file_, header.row.line,
                               quoted(mapped == options_.columns.end() ? to_string(*role) : mapped->second),
                               to_string(*role), printable(leading_text(join(header.row.fields, ", "), 400)));
    }
    return "";
}

bool TelemetryTable::suits(std::string_view text) const {
    return complaint_of(find_header(text)).empty();
}

std::string_view TelemetryTable::cell(const CsvRow& row, Column column) const {
    return places_[column] < row.fields.size() ? std::string_view(row.fields[places_[column]]) : "";
}

/// The first block shows how the whole file writes its times and numbers.
void TelemetryTable::start(std::string_view block) {
    const Header& header = header_.emplace(find_header(block));
    if (const std::string complaint = complaint_of(header); !complaint.empty()) throw Error("{}", complaint);
    places_.assign(column_count, std::numeric_limits<std::size_t>::max());
    for (const auto& [column, places] : header.columns) places_[column] = places[0];
    CsvReader reader = header.body;
    for (CsvRow row; reader.next(row);) {
        if (!buffer_.knows(cell(row, metric))) continue;
        if (known_times_.try_emplace(std::string(cell(row, time))).second) times_.see(cell(row, time));
        if (options_.decimal_mark == 0) options_.decimal_mark = decimal_mark_of(cell(row, value));
    }
    known_times_.clear();
    if (options_.decimal_mark == 0 && header.separator == ',') options_.decimal_mark = '.';
}

void TelemetryTable::read_row(const CsvRow& row) {
    const CsvRow& header = header_->row;
    if (row.unclosed_quote) throw Error("a quote is not closed");
    if (row.width() > header.fields.size() ||
        row.fields.size() <= std::max(places_[metric], places_[value]) ||
        (row.ends_text && row.fields.size() < header.width()))
        throw Error("it has {}, and the header {}", counted(row.fields.size(), "field"), header.width());
    if (cell(row, metric).empty()) throw Error("it names no metric");
    if (!buffer_.knows(cell(row, metric))) {
        if (cell(row, metric) != cell(header, metric)) buffer_.pass_over(cell(row, metric));
        return;
    }
    key_ = cell(row, time);
    auto when = known_times_.find(key_);
    if (when == known_times_.end()) {
        if (known_times_.size() == 1'000'000) known_times_.clear();
        when = known_times_.emplace(key_, times_.parse(key_)).first;
    }
    const double number = is_gap(cell(row, value))
                              ? std::numeric_limits<double>::quiet_NaN()
                              : parse_cell_number(cell(row, value), options_.decimal_mark);
    key_.clear();
    for (const Column column : {node, metric, gpu, device, port, controller, uuid})
        key_.append(cell(row, column)) += '\n';
    auto series = known_series_.find(key_);
    if (series == known_series_.end()) {
        const auto fixed = options_.fixed.find(Role::node);
        std::string_view name = fixed == options_.fixed.end() ? cell(row, node) : fixed->second;
        if (fixed == options_.fixed.end() && bare_name(cell(header, node)) == "instance")
            name = host_of_instance(name);
        const SeriesLabels labels{cell(row, metric), name,
                                  cell(row, gpu),    cell(row, device),
                                  cell(row, port),   cell(row, controller),
                                  cell(row, uuid),   cell(row, model)};
        if (known_series_.size() == 2'000'000) known_series_.clear();
        series = known_series_.emplace(key_, buffer_.series(labels)).first;
    }
    buffer_.add(series->second, when->second, number);
    ++good_rows;
}

void TelemetryTable::read(std::string_view block) {
    const bool is_first = !header_;
    if (is_first) start(block);
    CsvReader reader = is_first ? header_->body : CsvReader(block, header_->separator);
    for (CsvRow row; reader.next(row);) {
        try {
            read_row(row);
        } catch (const SampleBuffer::Full&) {
            throw;
        } catch (const Error& error) {
            notes.add_bad_row(file_, lines_before_ + row.line, error.what());
        }
    }
    lines_before_ += static_cast<std::size_t>(std::ranges::count(block, line_ending_of(block)));
}

}  // namespace fleetvet::formats
