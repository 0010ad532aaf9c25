#include "core/base/time.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::inline core {
namespace {

using namespace std::chrono_literals;

bool is_letter(char c) {
    return c >= 'a' && c <= 'z';
}

/// Removes and returns the longest prefix of `text` whose characters satisfy `wanted`.
template <typename Predicate>
std::string_view take(std::string_view& text, Predicate wanted) {
    const auto length = static_cast<std::size_t>(std::ranges::find_if_not(text, wanted) - text.begin());
    const std::string_view taken = text.substr(0, length);
    text.remove_prefix(length);
    return taken;
}

bool skip(std::string_view& text, char c) {
    if (!text.starts_with(c)) return false;
    text.remove_prefix(1);
    return true;
}

/// At most nine digits, or -1, which no field accepts.
int to_int(std::string_view digits) {
    if (digits.empty() || digits.size() > 9) return -1;
    return static_cast<int>(parse_integer(digits).value_or(-1));
}

/// The fields of a written time, before their order is settled.
struct Fields {
    std::vector<std::string_view> numbers;  // of the date, as written
    int named_month = 0;
    bool dotted = false;
    bool has_clock = false;
    int hour = 0, minute = 0, second = 0;
    Duration fraction{};
    std::chrono::minutes offset{};

    [[nodiscard]] bool date_complete() const { return numbers.size() + (named_month > 0 ? 1 : 0) == 3; }
};

void read_clock(std::string_view first, std::string_view& rest, Fields& fields) {
    fields.has_clock = true;
    if (skip(rest, ':')) {
        fields.hour = to_int(first);
        fields.minute = to_int(take(rest, is_digit));
        if (skip(rest, ':')) fields.second = to_int(take(rest, is_digit));
    } else {
        fields.hour = to_int(first.substr(0, 2));
        fields.minute = to_int(first.substr(2, 2));
        if (first.size() == 6) fields.second = to_int(first.substr(4));
    }
    if (rest.size() > 1 && (rest[0] == '.' || rest[0] == ',') && is_digit(rest[1])) {
        rest.remove_prefix(1);
        std::string micros(take(rest, is_digit));
        micros.resize(6, '0');
        fields.fraction = Duration{to_int(micros)};
    }
}

bool read_offset(std::string_view& rest, Fields& fields) {
    const int sign = rest[0] == '-' ? -1 : 1;
    rest.remove_prefix(1);
    const std::string_view digits = take(rest, is_digit);
    const int hours = to_int(digits.size() == 4 ? digits.substr(0, 2) : digits);
    int minutes = digits.size() == 4 ? to_int(digits.substr(2)) : 0;
    if (skip(rest, ':')) minutes = to_int(take(rest, is_digit));
    fields.offset = std::chrono::minutes{sign * (std::min(hours, 24) * 60 + minutes)};
    return hours >= 0 && hours <= 14 && minutes >= 0 && minutes < 60;
}

bool read_word(std::string_view word, Fields& fields) {
    constexpr std::array<std::string_view, 12> months{"january",   "february", "march",    "april",
                                                      "may",       "june",     "july",     "august",
                                                      "september", "october",  "november", "december"};
    constexpr std::array<std::string_view, 7> days{"monday", "tuesday",  "wednesday", "thursday",
                                                   "friday", "saturday", "sunday"};
    constexpr std::array<std::string_view, 9> filler{"t", "z", "utc", "gmt", "at", "st", "nd", "rd", "th"};
    const auto abbreviates = [&](std::string_view name) {
        return word.size() >= 3 && name.starts_with(word);
    };
    if (word == "am" || word == "pm") {
        if (!fields.has_clock || fields.hour < 1 || fields.hour > 12) return false;
        fields.hour = fields.hour % 12 + (word == "pm" ? 12 : 0);
        return true;
    }
    if (const auto* month = std::ranges::find_if(months, abbreviates); month != months.end()) {
        fields.named_month = static_cast<int>(month - months.begin()) + 1;
        return true;
    }
    return std::ranges::any_of(days, abbreviates) || std::ranges::count(filler, word) > 0;
}

void read_number(std::string_view& rest, Fields& fields) {
    const std::string_view digits = take(rest, is_digit);
    const bool packed_clock = fields.date_complete() && (digits.size() == 4 || digits.size() == 6);
    if (!fields.has_clock && (rest.starts_with(':') || packed_clock)) {
        read_clock(digits, rest, fields);
    } else if (fields.numbers.empty() && (digits.size() == 8 || digits.size() == 14)) {
        fields.numbers = {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6, 2)};
        if (digits.size() == 14) read_clock(digits.substr(8), rest, fields);
    } else {
        fields.dotted = fields.dotted || (fields.numbers.empty() && rest.starts_with('.'));
        fields.numbers.push_back(digits);
    }
}

/// `rest` is in lower case, and the result points into it.
std::optional<Fields> read_fields(std::string_view rest) {
    Fields fields;
    while (!rest.empty()) {
        if (is_digit(rest[0])) {
            read_number(rest, fields);
        } else if (is_letter(rest[0])) {
            if (!read_word(take(rest, is_letter), fields)) return std::nullopt;
        } else if (fields.has_clock && (rest[0] == '+' || rest[0] == '-')) {
            if (!read_offset(rest, fields)) return std::nullopt;
        } else if (std::string_view(" -/.,_").find(rest[0]) != std::string_view::npos) {
            rest.remove_prefix(1);
        } else {
            return std::nullopt;
        }
    }
    if (!fields.date_complete()) return std::nullopt;
    return fields;
}

DateOrder proven_order(const Fields& fields) {
    if (fields.named_month > 0 || fields.numbers[0].size() == 4) return DateOrder::unknown;
    if (to_int(fields.numbers[0]) > 12) return DateOrder::day_first;
    if (to_int(fields.numbers[1]) > 12) return DateOrder::month_first;
    return fields.dotted ? DateOrder::day_first : DateOrder::unknown;
}

std::optional<Time> assemble(const Fields& fields, DateOrder order, std::string_view text) {
    const auto& numbers = fields.numbers;
    const bool year_first = numbers[0].size() == 4;
    const std::string_view year_text = year_first ? numbers.front() : numbers.back();
    int month = fields.named_month;
    int day = to_int(year_first ? numbers.back() : numbers.front());
    if (month == 0) {
        month = to_int(numbers[1]);
        if (order == DateOrder::unknown) order = proven_order(fields);
        if (!year_first && order == DateOrder::unknown && day != month) {
            throw Error(
                "the date {} can be read day first or month first; write it as YYYY-MM-DD, or "
                "import with --date-order dmy or mdy",
                quoted(text));
        }
        if (!year_first && order == DateOrder::month_first) std::swap(day, month);
    }
    int year = to_int(year_text);
    if (year_text.size() == 2) year += year < 70 ? 2000 : 1900;
    const auto within = [](int value, int low, int high) { return value >= low && value <= high; };
    if (!within(year, 1969, 9998) || !within(month, 1, 12) || !within(day, 1, 31) ||
        !within(fields.hour, 0, 23) || !within(fields.minute, 0, 59) || !within(fields.second, 0, 60)) {
        return std::nullopt;
    }
    const auto calendar = date::year{year} / month / day;
    if (!calendar.ok()) return std::nullopt;
    const Time time = date::sys_days{calendar} + fields.hour * 1h + fields.minute * 1min +
                      fields.second * 1s + fields.fraction - fields.offset;
    return std::max(time, unknown_time);
}

/// The size of the count tells its unit: the ranges do not overlap from 1973 to 5138.
std::optional<Time> from_unix_count(double count) {
    if (count == 0 || count == -1) return unknown_time;
    if (count < 0 || count >= 1e20) return std::nullopt;
    const double micros_per_unit = count < 1e11 ? 1e6 : count < 1e14 ? 1e3 : count < 1e17 ? 1 : 1e-3;
    return std::max(Time{Duration{std::llround(count * micros_per_unit)}}, Time{1us});
}

bool is_packed_date(std::string_view text) {
    return (text.size() == 8 || text.size() == 14) && (text.starts_with("19") || text.starts_with("20")) &&
           std::ranges::all_of(text, is_digit);
}

}  // namespace

Time parse_time(std::string_view text, DateOrder order) {
    const std::string lower = to_lower(trim(text));
    std::optional<Time> time;
    if (const auto count = parse_number(lower); count && !is_packed_date(lower)) {
        time = from_unix_count(*count);
    } else if (const auto fields = read_fields(lower)) {
        time = assemble(*fields, order, text);
    }
    if (!time) {
        throw Error("{} is not a time; write it like 2026-03-01T02:00:00Z, with any zone as an offset",
                    quoted(text));
    }
    return *time;
}

DateOrder date_order_of(std::string_view text) {
    const std::string lower = to_lower(text);
    const auto fields = read_fields(lower);
    return fields ? proven_order(*fields) : DateOrder::unknown;
}

std::string format_time(Time time) {
    const auto day = date::floor<date::days>(time);
    const date::year_month_day calendar{day};
    const date::hh_mm_ss clock{time - day};
    std::string text = fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", int{calendar.year()},
                                   unsigned{calendar.month()}, unsigned{calendar.day()},
                                   clock.hours().count(), clock.minutes().count(), clock.seconds().count());
    if (const auto micros = clock.subseconds().count(); micros != 0) {
        text += micros % 1000 == 0 ? fmt::format(".{:03}", micros / 1000) : fmt::format(".{:06}", micros);
    }
    return text + 'Z';
}

Duration parse_duration(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, double>, 8> seconds_in{{{"us", 1e-6},
                                                                             {"ms", 1e-3},
                                                                             {"s", 1},
                                                                             {"m", 60},
                                                                             {"min", 60},
                                                                             {"h", 3600},
                                                                             {"d", 86400},
                                                                             {"w", 604800}}};
    constexpr double century_s = 100 * 365 * 86400.0;
    const std::string lower = to_lower(text);
    std::string_view rest = trim(lower);
    double seconds = 0;
    do {
        const auto count = parse_number(take(rest, [](char c) { return is_digit(c) || c == '.'; }));
        rest = trim(rest);
        const auto* unit =
            std::ranges::find(seconds_in, take(rest, is_letter), [](auto& u) { return u.first; });
        if (!count || unit == seconds_in.end()) {
            throw Error("{} is not a duration; write it like 90s, 15m, 24h or 7d", quoted(text));
        }
        seconds += *count * unit->second;
        rest = trim(rest);
    } while (!rest.empty());
    if (seconds > century_s) throw Error("the duration {} is longer than 100 years", quoted(text));
    return Duration{std::llround(seconds * 1e6)};
}

std::string format_duration(Duration duration) {
    const double seconds = std::chrono::duration<double>(duration).count();
    if (duration < 1s) return fmt::format("{:.0f} ms", seconds * 1e3);
    const auto in = [&](double unit_seconds, std::string_view unit) {
        std::string number = fmt::format("{:.1f}", seconds / unit_seconds);
        if (number.ends_with(".0")) number.resize(number.size() - 2);
        return fmt::format("{} {}", number, unit);
    };
    if (duration < 2min) return in(1, "s");
    if (duration < 2h) return in(60, "min");
    return duration < 48h ? in(3600, "h") : in(86400, "days");
}

}  // namespace fleetvet::inline core
