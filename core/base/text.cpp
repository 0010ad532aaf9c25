#include "core/base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/utf8.hpp"

namespace fleetvet::inline core {
namespace {

template <typename Number>
std::optional<Number> parse_whole_text(std::string_view text) {
    if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
    Number value{};
    const auto [stop, status] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (status != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
    return value;
}

/// The length of the printable UTF-8 character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
    const std::size_t length = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
    if (length == 0 || text.size() < length) return 0;
    for (std::size_t i = 1; i < length; ++i) {
        if ((static_cast<unsigned char>(text[i]) & 0xc0) != 0x80) return 0;
    }
    const bool c1_control = lead == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0;
    return c1_control ? 0 : length;
}

/// Removes the digits that `text` starts with, and returns them without leading zeros.
std::string_view take_digits(std::string_view& text) {
    std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    return digits;
}

}  // namespace

std::string_view trim(std::string_view text) {
    constexpr std::string_view no_break_space = "\xc2\xa0";
    const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space))) {
        text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
    }
    while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space))) {
        text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
    }
    return text;
}

std::string to_lower(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    }
    return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> pieces;
    for (std::size_t start = 0; !text.empty() && start <= text.size();) {
        const std::size_t end = std::min(text.find(separator, start), text.size());
        pieces.emplace_back(text.substr(start, end - start));
        start = end + 1;
    }
    return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
    std::string text;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
        if (i > 0) text += separator;
        text += pieces[i];
    }
    return text;
}

std::optional<double> parse_number(std::string_view text) {
    const auto value = parse_whole_text<double>(text);
    return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
    return parse_whole_text<std::int64_t>(text);
}

std::uint64_t parse_size_bytes(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, double>, 10> bytes_in{{{"", 1},
                                                                            {"b", 1},
                                                                            {"kib", 0x1p10},
                                                                            {"mib", 0x1p20},
                                                                            {"gib", 0x1p30},
                                                                            {"tib", 0x1p40},
                                                                            {"kb", 1e3},
                                                                            {"mb", 1e6},
                                                                            {"gb", 1e9},
                                                                            {"tb", 1e12}}};
    const std::string_view trimmed = trim(text);
    const std::string_view digits = trimmed.substr(0, trimmed.find_first_not_of("0123456789."));
    const auto count = parse_number(digits);
    const std::string unit = to_lower(trim(trimmed.substr(digits.size())));
    for (const auto& [name, bytes] : bytes_in) {
        if (count && name == unit && *count * bytes < 0x1p62)
            return static_cast<std::uint64_t>(*count * bytes);
    }
    throw Error("{} is not a size; write it like 4096, 64KiB, 256MiB or 8GiB", quoted(text));
}

std::string format_size(std::uint64_t size_bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
    std::size_t unit = 0;
    for (; size_bytes > 0 && size_bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) size_bytes /= 1024;
    return fmt::format("{}{}", size_bytes, units[unit]);
}

std::string printable(std::string_view text) {
    std::string safe;
    while (!text.empty()) {
        const std::size_t length = printable_length(text);
        if (length == 0) safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
        safe += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return safe;
}

std::string Quoted::operator()(std::string_view text) const {
    constexpr std::size_t longest = 100;
    return fmt::format("'{}{}'", printable(leading_text(text, longest)), text.size() > longest ? "..." : "");
}

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

std::string suggest(std::string_view name, const std::vector<std::string>& known) {
    if (known.empty()) return "there are none to choose from";
    const std::string lower = to_lower(name.substr(0, 200));
    const auto nearest = std::ranges::min_element(
        known, {}, [&](const std::string& candidate) { return edit_distance(lower, to_lower(candidate)); });
    std::string question = fmt::format("did you mean {}?", quoted(*nearest));
    if (known.size() == 1 || known.size() > 24) return question;
    const std::string choices = printable(join(known, ", "));
    const bool is_near =
        3 * edit_distance(lower, to_lower(*nearest)) <= 2 * std::max(lower.size(), nearest->size());
    return is_near ? fmt::format("{} (known: {})", question, choices) : "the choices are " + choices;
}

bool natural_less(std::string_view a, std::string_view b) {
    std::string_view left = a;
    std::string_view right = b;
    while (!left.empty() && !right.empty()) {
        if (is_digit(left[0]) && is_digit(right[0])) {
            const std::string_view x = take_digits(left);
            const std::string_view y = take_digits(right);
            if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
        } else if (left[0] != right[0]) {
            return left.substr(0, 1) < right.substr(0, 1);
        } else {
            left.remove_prefix(1);
            right.remove_prefix(1);
        }
    }
    return left.empty() && right.empty() ? a < b : left.empty();
}

bool matches_pattern(std::string_view pattern, std::string_view text) {
    std::size_t star = pattern.find('*');
    if (star == std::string_view::npos) return pattern == text;
    if (!text.starts_with(pattern.substr(0, star))) return false;
    text.remove_prefix(star);
    pattern.remove_prefix(star + 1);
    while ((star = pattern.find('*')) != std::string_view::npos) {
        const std::size_t found = text.find(pattern.substr(0, star));
        if (found == std::string_view::npos) return false;
        text.remove_prefix(found + star);
        pattern.remove_prefix(star + 1);
    }
    return text.ends_with(pattern);
}

}  // namespace fleetvet::inline core
