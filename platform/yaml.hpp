#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/time.hpp"

namespace fleetvet::platform {

/// A value in a YAML file that knows its place. Every accessor throws an `Error` that starts with
/// "file:line:" when the value is not of the kind asked for. Aliases and `<<` merges are resolved,
/// a key given twice is refused, and a blank value counts as an empty list or map.
class YamlValue {
public:
    [[nodiscard]] static YamlValue load(const std::filesystem::path& path);
    [[nodiscard]] static YamlValue parse(const std::string& text, const std::string& file_name);

    [[nodiscard]] bool is_blank() const { return kind_ == Kind::blank; }
    [[nodiscard]] bool is_list() const { return kind_ == Kind::list; }
    [[nodiscard]] bool is_map() const { return kind_ == Kind::map; }

    [[nodiscard]] const std::string& text() const;
    [[nodiscard]] double number() const;
    [[nodiscard]] std::int64_t integer() const;
    [[nodiscard]] bool boolean() const;
    [[nodiscard]] Duration duration() const;
    [[nodiscard]] std::uint64_t size_bytes() const;

    [[nodiscard]] const std::vector<YamlValue>& items() const;
    [[nodiscard]] std::vector<std::string> texts() const;

    /// A map's values in file order, each with its `key()`.
    [[nodiscard]] const std::vector<YamlValue>& entries() const;
    [[nodiscard]] const std::string& key() const { return key_; }
    [[nodiscard]] const YamlValue* find(std::string_view key) const;
    [[nodiscard]] const YamlValue& at(std::string_view key) const;

    /// Refuses a map that has any other key, naming the nearest valid one.
    void allow_only(const std::vector<std::string>& keys) const;

    /// Applies a parser that throws `Error` to the text, adding this value's place to its message.
    template <typename Parse>
    [[nodiscard]] auto parsed(Parse parse) const {
        const std::string& value = text();
        try {
            return parse(value);
        } catch (const std::runtime_error& error) {
            fail(error.what());
        }
    }

    /// "file:line".
    [[nodiscard]] std::string place() const { return *file_ + ':' + std::to_string(line_); }

    /// Throws an `Error` about this value.
    [[noreturn]] void fail(std::string_view message) const;

private:
    enum class Kind { blank, scalar, list, map };
    class Builder;

    [[noreturn]] void fail_expecting(std::string_view kind) const;

    Kind kind_ = Kind::blank;
    std::shared_ptr<const std::string> file_;
    int line_ = 1;
    std::string key_;
    std::string text_;
    std::vector<YamlValue> children_;
};

}  // namespace fleetvet::platform
