#include "report/html/page_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "core/stats/ecdf.hpp"

namespace fleetvet::report {

std::string shown(std::string_view text, std::size_t longest) {
    std::string safe = printable(text.substr(0, longest + 4));
    std::size_t bytes = 0;
    for (std::size_t at = 0; at < safe.size(); ++at) {
        const char c = safe[at];
        bytes += c == '<' ? 6 : c == '"' || c == '\\' ? 2 : 1;
        if (bytes <= longest) continue;
        return std::string(leading_text(safe, at)) + "…";
    }
    return safe;
}

std::vector<std::string> shown(std::span<const std::string> texts) {
    std::vector<std::string> all;
    for (const std::string& text : texts) all.push_back(shown(text));
    return all;
}

std::optional<std::size_t> node_index(const Judgement& judgement, const std::string& node) {
    const auto found = std::ranges::lower_bound(judgement.nodes, node, NaturalLess{}, &NodeVerdict::node);
    if (found == judgement.nodes.end() || found->node != node) return std::nullopt;
    return found - judgement.nodes.begin();
}

std::string short_number(double number) {
    return std::isfinite(number) ? fmt::format("{:.5g}", number) : "null";
}

std::string short_numbers(std::span<const double> numbers) {
    std::vector<std::string> items;
    for (const double number : numbers) items.push_back(short_number(number));
    return json_array(items);
}

std::int64_t unix_seconds(Time time) {
    return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

std::string json_array(const std::vector<std::string>& items) {
    return '[' + join(items, ",") + ']';
}

std::vector<double> quantiles_of(std::span<const double> values, std::size_t most) {
    const Ecdf ecdf(values);
    if (values.size() <= most) return {ecdf.values().begin(), ecdf.values().end()};
    std::vector<double> quantiles;
    for (std::size_t i = 0; i < most; ++i)
        quantiles.push_back(ecdf.quantile(static_cast<double>(i) / static_cast<double>(most - 1)));
    return quantiles;
}

std::string embeddable(std::string_view json) {
    std::string safe;
    safe.reserve(json.size());
    for (std::size_t at = json.find('<'); at != std::string_view::npos; at = json.find('<')) {
        safe.append(json.substr(0, at)).append("\\u003c");
        json.remove_prefix(at + 1);
    }
    return safe.append(json);
}

std::size_t JsonTable::index_of(const JsonText& row) {
    const auto [entry, is_new] = indexes_.try_emplace(embeddable(row.text()), rows_.size());
    if (is_new) size_bytes_ += rows_.emplace_back(entry->first).size() + 1;
    return entry->second;
}

}  // namespace fleetvet::report
