#include "formats/timings/timing_table.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "formats/text/number_style.hpp"

namespace fleetvet::formats {
namespace {

constexpr std::size_t required_timing_columns = 4;

/// In the order of `TimingTable::Column`. The first name that is there counts.
const auto& timing_columns() {
    static const std::array<std::vector<std::string_view>, 6> names{{
        {"rank", "globalrank", "worldrank"},
        {"step", "iteration", "iter", "globalstep"},
        {"op", "optype", "operation", "opname"},
        {"duration", "dur", "durations", "durationms", "durationus", "durationns", "durationsec",
         "durationseconds"},
        {"stage", "pprank", "ppstage", "pipelinestage"},
        {"node", "host", "hostname", "nodename"},
    }};
    return names;
}

struct TimingHeader {
    char separator = 0;
    CsvRow row;
    CsvReader body{"", ','};
    std::array<std::vector<std::size_t>, 6> places;
    std::size_t required_found = 0;
};

/// The row, among the first, that has the most of the columns.
TimingHeader find_timing_header(std::string_view text) {
    constexpr int max_rows_above = 20;
    TimingHeader best;
    for (const char separator : csv_separators) {
        TimingHeader header{separator, {}, CsvReader(text, separator)};
        for (int above = 0; above <= max_rows_above && header.body.next(header.row); ++above) {
            std::vector<std::string> names;
            for (const std::string& field : header.row.fields) {
                std::erase_if(names.emplace_back(to_lower(field)), [](char c) {
                    return std::string_view(" _-#()[]").find(c) != std::string_view::npos;
                });
            }
            header.required_found = 0;
            for (std::size_t column = 0; column < header.places.size(); ++column) {
                std::vector<std::size_t>& places = header.places.at(column);
                places.clear();
                for (const std::string_view name : timing_columns().at(column)) {
                    for (std::size_t i = 0; i < names.size(); ++i) {
                        if (names[i] == name) places.push_back(i);
                    }
                    if (!places.empty()) break;
                }
                if (column < required_timing_columns && !places.empty()) ++header.required_found;
            }
            if (header.required_found > best.required_found || best.separator == 0) best = header;
            if (best.required_found == required_timing_columns) return best;
        }
    }
    return best;
}

}  // namespace

bool TimingTable::suits(std::string_view start) {
    return find_timing_header(start).required_found == required_timing_columns;
}

CsvReader TimingTable::start(std::string_view block) {
    const TimingHeader header = find_timing_header(block);
    if (header.separator == 0) throw Error("{} is empty", file_);
    for (std::size_t column = 0; column < column_count; ++column) {
        const std::vector<std::size_t>& places = header.places.at(column);
        const std::string_view name = timing_columns().at(column).front();
        if (places.empty() && column < required_timing_columns)
            throw Error(
                "{}:{}: no column is called {}. Timings need rank, step, op and duration, and these are: {}",
                file_, header.row.line, name, printable(leading_text(join(header.row.fields, ", "), 400)));
        if (places.size() > 1)
            throw Error("{}:{}: two columns are called {}; rename one", file_, header.row.line,
                        quoted(header.row.fields[places[0]]));
        places_.at(column) = places.empty() ? SIZE_MAX : places[0];
    }
    header_ = header.row;
    separator_ = header.separator;
    CsvReader reader = header.body;
    for (CsvRow row; decimal_mark_ == 0 && reader.next(row);)
        decimal_mark_ = decimal_mark_of(cell(row, duration));
    if (decimal_mark_ == 0 && separator_ == ',') decimal_mark_ = '.';
    // Where every duration has a mark and three digits after it, either reading is the other in another unit.
    const auto has_one_mark = [&](char mark) {
        CsvReader rows = header.body;
        for (CsvRow row; rows.next(row);) {
            if (!cell(row, duration).empty() && std::ranges::count(cell(row, duration), mark) != 1)
                return false;
        }
        return true;
    };
    if (decimal_mark_ == 0) decimal_mark_ = has_one_mark('.') ? '.' : has_one_mark(',') ? ',' : '\0';
    return header.body;
}

std::string_view TimingTable::cell(const CsvRow& row, Column column) const {
    return places_[column] < row.fields.size() ? std::string_view(row.fields[places_[column]]) : "";
}

/// A data frame with a gap writes 3.0, and a spreadsheet 1,024.
std::int64_t TimingTable::whole_number(const CsvRow& row, Column column) const {
    const std::string_view text = cell(row, column);
    if (const std::optional<std::int64_t> number = parse_integer(text)) return *number;
    const std::string_view name = timing_columns().at(column).front();
    if (text.empty()) throw Error("it has no {}", name);
    constexpr double max_exact = 9e15;
    if (is_digit(text.front())) {
        const double number = parse_cell_number(text, decimal_mark_);
        if (number == std::floor(number) && number < max_exact) return static_cast<std::int64_t>(number);
    }
    throw Error("the {} is {}, and not a whole number", name, quoted(text));
}

void TimingTable::read_row(const CsvRow& row) {
    if (row.ends_text && row.fields.size() < header_.width() && good_rows > 0) {
        ends_mid_row = true;
        return;
    }
    if (row.unclosed_quote) throw Error("a quote is not closed");
    if (row.width() > header_.fields.size() ||
        row.fields.size() <= *std::max_element(places_.begin(), places_.begin() + required_timing_columns))
        throw Error("it has {}, and the header {}", counted(row.fields.size(), "field"), header_.width());
    const std::string_view time = cell(row, duration);
    if (time.empty() || !is_digit(time.back())) {
        if (time == cell(header_, duration)) return;  // the ranks' files, joined
        constexpr auto words = std::to_array<std::string_view>({"", "nan", "n/a", "na", "null"});
        if (std::ranges::count(words, to_lower(time)) > 0) {
            ++gaps;
            return;
        }
    }
    if (cell(row, op).empty()) throw Error("it has no op");
    if (decimal_mark_ == 0 && time.find_first_of(".,") != std::string_view::npos &&
        decimal_mark_of(time) == 0)
        throw Error("{} can be read with a decimal mark or with a thousands separator", quoted(time));
    collector_.add({whole_number(row, rank), whole_number(row, step), cell(row, op),
                    parse_cell_number(time, decimal_mark_), cell(row, stage), cell(row, node)});
    ++good_rows;
    const std::size_t mark = time.find(decimal_mark_);
    const bool has_exponent = time.find_first_of("eE") != std::string_view::npos;
    decimals = std::max(decimals, has_exponent                     ? SIZE_MAX
                                  : mark == std::string_view::npos ? 0
                                                                   : time.size() - mark - 1);
}

void TimingTable::read(std::string_view block) {
    CsvReader reader = separator_ == 0 ? start(block) : CsvReader(block, separator_);
    for (CsvRow row; reader.next(row);) {
        try {
            read_row(row);
        } catch (const Error& error) {
            throw Error("{}:{}: {}", file_, lines_before_ + row.line, error.what());
        }
    }
    lines_before_ += static_cast<std::size_t>(std::ranges::count(block, line_ending_of(block)));
}

}  // namespace fleetvet::formats
