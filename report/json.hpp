#pragma once

// What the commands print with --json; docs/reference/formats.md describes it.

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/verdicts/verdict.hpp"
#include "validator/learn.hpp"

namespace fleetvet::report {

/// Builds the text of one JSON object, with its keys in the order given.
class JsonText {
public:
    JsonText& add(std::string_view key, std::string_view text);
    JsonText& add(std::string_view key, const std::vector<std::string>& texts);
    JsonText& add(std::string_view key, const JsonText& object) { return add_json(key, object.text()); }
    JsonText& add(std::string_view key, const std::vector<JsonText>& objects);
    JsonText& add(std::string_view key, double number);
    JsonText& add(std::string_view key, Time time);  ///< Null if it is unknown.

    template <std::integral Integer>
    JsonText& add(std::string_view key, Integer number) {
        if constexpr (std::same_as<Integer, bool>) return add_json(key, number ? "true" : "false");
        return add_json(key, std::to_string(number));
    }

    template <typename Value>
    JsonText& add(std::string_view key, const std::optional<Value>& value) {
        return value ? add(key, *value) : add_json(key, "null");
    }

    /// `json` is JSON already.
    JsonText& add_json(std::string_view key, std::string_view json);

    [[nodiscard]] std::string text() const { return '{' + members_ + '}'; }
    [[nodiscard]] std::string line() const { return text() + '\n'; }

private:
    std::string members_;
};

/// In quotes, and escaped.
[[nodiscard]] std::string json_string(std::string_view text);

[[nodiscard]] JsonText to_json(const Finding& finding);
[[nodiscard]] JsonText to_json(const NodeVerdict& node);
[[nodiscard]] JsonText to_json(const FleetFinding& finding);
[[nodiscard]] JsonText to_json(const Sensitivity& metric);
[[nodiscard]] JsonText to_json(const Judgement& judgement);
[[nodiscard]] JsonText to_json(const validator::BenchmarkQuality& benchmark);
[[nodiscard]] JsonText to_json(const validator::CriterionChange& change);

template <typename Item>
[[nodiscard]] std::vector<JsonText> to_json(const std::vector<Item>& items) {
    std::vector<JsonText> objects;
    objects.reserve(items.size());
    for (const Item& item : items) objects.push_back(to_json(item));
    return objects;
}

}  // namespace fleetvet::report
