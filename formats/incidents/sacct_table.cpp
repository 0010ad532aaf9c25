#include "formats/incidents/sacct_table.hpp"

#include <algorithm>
#include <span>

#include "core/base/text.hpp"
#include "formats/text/csv.hpp"

namespace fleetvet::formats {
namespace {

constexpr std::size_t max_lines_before_sacct = 30;
constexpr std::size_t longest_sacct_header = 1 << 14;

/// A text may run over this many lines.
constexpr int max_lines_a_job = 100;

/// Removes the first line of `rest`, and gives it without its ending.
std::string_view take_sacct_line(std::string_view& rest) {
    const std::string_view line(
        rest.begin(), std::find_if(rest.begin(), rest.end(), [](char c) { return c == '\n' || c == '\r'; }));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest.size()));
    return line;
}

/// From the line of dashes under the headings. None if it is another line.
std::vector<std::size_t> widths_under(std::string_view line) {
    std::vector<std::size_t> widths;
    if (line.find_first_not_of("- ") != std::string_view::npos) return widths;
    for (const std::string& dashes : split(trim(line), ' ')) widths.push_back(dashes.size());
    return widths;
}

bool is_job_id_key(std::string_view key) {
    return key == "jobid" || key == "jobidraw";
}

std::string sacct_key(std::string_view heading) {
    std::string key = to_lower(trim(heading));
    std::erase_if(key, [](char c) { return c == ' ' || c == '_'; });
    return key;
}

}  // namespace

std::optional<SacctTable> SacctTable::find(std::string_view text) {
    SacctTable table;
    const auto is_header = [&](const auto& headings) {
        table.keys_.clear();
        for (const auto& heading : headings) table.keys_.push_back(sacct_key(heading));
        while (!table.keys_.empty() && table.keys_.back().empty())
            table.keys_.pop_back();  // -p ends with a separator
        return std::ranges::any_of(table.keys_, is_job_id_key) &&
               std::ranges::count(table.keys_, "state") > 0;
    };
    const auto is_separated_header = [&](std::string_view line) {
        return std::ranges::any_of(csv_separators, [&](char separator) {
            table.separator_ = separator;
            CsvRow row;
            return CsvReader(line, separator).next(row) && is_header(row.fields);
        });
    };
    std::string_view head = text.substr(0, max_lines_before_sacct * longest_sacct_header);
    const std::size_t head_size = head.size();
    while (!head.empty() && ++table.header_line_ <= max_lines_before_sacct) {
        const std::string_view line = take_sacct_line(head).substr(0, longest_sacct_header);
        std::string_view after = head;
        table.widths_ = widths_under(take_sacct_line(after));
        if (table.widths_.empty() || !is_header(table.fields_of(line))) {
            table.widths_.clear();
            if (!is_separated_header(line)) continue;
        }
        table.rest_ = text.substr(head_size - head.size());
        table.is_quoted_ =
            table.widths_.empty() && (table.separator_ != '|' || line.find('"') != std::string_view::npos);
        for (const std::string_view key : {"jobname", "submitline", "comment", "constraints", "workdir",
                                           "admincomment", "systemcomment", "extra", "nodelist"}) {
            const auto column = std::ranges::find(table.keys_, key);
            if (column != table.keys_.end() && (key != "nodelist" || table.separator_ == ','))
                table.texts_.push_back(static_cast<std::size_t>(column - table.keys_.begin()));
        }
        return table;
    }
    return std::nullopt;
}

bool SacctTable::is_cut(const Fields& fields, std::size_t column) const {
    return !widths_.empty() && fields[column].size() == widths_[column] && fields[column].ends_with('+');
}

SacctTable::Fields SacctTable::fields_of(std::string_view line) const {
    Fields fields;
    fields.reserve(keys_.size() + 1);
    for (std::size_t first = 0;
         first <= line.size() && (widths_.empty() || fields.size() < widths_.size());) {
        const std::size_t width =
            widths_.empty() ? line.find(separator_, first) - first : widths_[fields.size()];
        fields.push_back(line.substr(first, width));
        first += fields.back().size() + 1;
    }
    return fields;
}

/// Whether the line ends inside a text, and short of the last column.
bool SacctTable::goes_on(std::string_view line, std::size_t fields) const {
    return fields < keys_.size() && !line.empty() &&
           std::ranges::any_of(texts_, [&](std::size_t column) { return column < fields; });
}

std::vector<SacctTable::Fields> SacctTable::readings_of(Fields fields) const {
    while (fields.size() > keys_.size() && trim(fields.back()).empty()) fields.pop_back();
    std::vector<Fields> readings;
    if (fields.size() == keys_.size()) {
        readings.push_back(std::move(fields));
    } else if (fields.size() > keys_.size()) {
        const std::size_t extra = fields.size() - keys_.size();
        for (const std::size_t column : texts_) {
            Fields& reading = readings.emplace_back(fields);
            reading[column] = {fields[column].begin(), fields[column + extra].end()};
            const auto next = reading.begin() + static_cast<std::ptrdiff_t>(column + 1);
            reading.erase(next, next + static_cast<std::ptrdiff_t>(extra));
        }
    }
    for (Fields& reading : readings) std::ranges::transform(reading, reading.begin(), trim);
    return readings;
}

void SacctTable::for_each_quoted_row(const std::function<void(const Row&)>& visit) const {
    CsvReader reader(rest_, separator_);
    for (CsvRow row; reader.next(row);) {
        // In one text, so that fields can be joined again.
        const std::string line = join(row.fields, std::string(1, separator_));
        Fields fields;
        std::size_t first = 0;
        for (const std::string& field : row.fields) {
            fields.push_back(std::string_view(line).substr(first, field.size()));
            first += field.size() + 1;
        }
        if (!std::ranges::equal(std::span(fields).first(std::min(fields.size(), keys_.size())), keys_, {},
                                sacct_key))
            visit({header_line_ + row.line, readings_of(std::move(fields))});
    }
}

void SacctTable::for_each_row(const std::function<void(const Row&)>& visit) const {
    if (is_quoted_) return for_each_quoted_row(visit);
    const auto id = static_cast<std::size_t>(std::ranges::find_if(keys_, is_job_id_key) - keys_.begin());
    std::size_t number = header_line_;
    for (std::string_view rest = rest_; !rest.empty();) {
        std::string_view line = take_sacct_line(rest);
        Row row{++number};
        if (line.find_first_not_of("-| \t") == std::string_view::npos || line.starts_with("# ")) continue;
        Fields fields = fields_of(line);
        for (int lines = 1; lines < max_lines_a_job && goes_on(line, fields.size()) && !rest.empty();
             ++lines) {
            std::string_view later = rest;
            const std::string_view next = take_sacct_line(later);
            // A whole row is never the end of a text; the line before it is then cut short.
            if (fields_of(next).size() >= keys_.size() && std::ranges::count(texts_, 0) == 0) break;
            line = {line.begin(), next.end()};
            fields = fields_of(line);
            rest = later;
            ++number;
        }
        // An editor may have taken the spaces of empty fields from the line's end.
        if (!widths_.empty()) fields.resize(keys_.size());
        if (id < fields.size() && !fields[id].empty() && !is_digit(fields[id][0]) &&
            is_job_id_key(sacct_key(fields[id])))
            continue;
        row.readings = readings_of(std::move(fields));
        visit(row);
    }
}

}  // namespace fleetvet::formats
