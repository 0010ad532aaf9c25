#include "platform/yaml.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/encoding.hpp"
#include "platform/files.hpp"

namespace fleetvet::platform {

constexpr int max_values = 200'000;
constexpr std::size_t max_yaml_bytes = std::size_t{16} << 20;

namespace {

/// yaml-cpp ends a plain value at a question mark if it is between braces or brackets, as YAML does not. So
/// those of URLs pass through it as this, which Unicode keeps out of texts for such uses.
constexpr std::string_view hidden_question_mark = "\uFDD0";

std::string with_queries_hidden(std::string_view text) {
    std::string hidden;
    bool is_in_url = false;
    for (const char c : text) {
        is_in_url = (is_in_url && c > ' ') || hidden.ends_with("://");
        hidden += is_in_url && c == '?' ? hidden_question_mark : std::string_view(&c, 1);
    }
    return hidden;
}

std::string with_queries_shown(std::string_view text) {
    std::string shown;
    for (const char c : text) {
        shown += c;
        if (shown.ends_with(hidden_question_mark))
            shown.replace(shown.size() - hidden_question_mark.size(), hidden_question_mark.size(), "?");
    }
    return shown;
}

}  // namespace

/// Copies yaml-cpp's graph into a tree. Aliases can make that tree huge or endless, hence the limits.
class YamlValue::Builder {
public:
    explicit Builder(const std::string& file_name) : file_(std::make_shared<const std::string>(file_name)) {}

    YamlValue build(const YAML::Node& node, int depth) {
        YamlValue value;
        value.file_ = file_;
        value.line_ = std::max(node.Mark().line + 1, 1);
        if (depth > deepest || ++count_ > max_values) {
            value.fail(
                fmt::format("the file nests deeper than {} or has over {} values", deepest, max_values));
        }
        if (node.IsScalar()) {
            value.kind_ = Kind::scalar;
            value.text_ = with_queries_shown(node.Scalar());
            text_bytes_ += value.text_.size();
            if (text_bytes_ > max_yaml_bytes)
                value.fail("with its aliases written out, the file is over " + format_size(max_yaml_bytes));
        } else if (node.IsSequence()) {
            value.kind_ = Kind::list;
            for (const YAML::Node& item : node) value.children_.push_back(build(item, depth + 1));
        } else if (node.IsMap()) {
            value.kind_ = Kind::map;
            add_entries(node, depth, value);
        }
        return value;
    }

private:
    static constexpr int deepest = 64;

    void add_entries(const YAML::Node& node, int depth, YamlValue& map) {
        std::set<std::string> keys;
        std::vector<YamlValue> merged;
        for (const auto& pair : node) {
            const YamlValue key = build(pair.first, depth + 1);
            YamlValue entry = build(pair.second, depth + 1);
            entry.key_ = key.text();
            entry.line_ = key.line_;
            if (entry.key_ == "<<") {
                for (const YamlValue& source : entry.is_list() ? entry.items() : std::vector{entry}) {
                    merged.insert(merged.end(), source.entries().begin(), source.entries().end());
                }
            } else if (keys.insert(entry.key_).second) {
                map.children_.push_back(std::move(entry));
            } else {
                key.fail(fmt::format("the key {} is given twice", quoted(entry.key_)));
            }
        }
        for (YamlValue& entry : merged) {
            if (keys.insert(entry.key_).second) map.children_.push_back(std::move(entry));
        }
    }

    std::shared_ptr<const std::string> file_;
    int count_ = 0;
    std::size_t text_bytes_ = 0;
};

YamlValue YamlValue::load(const std::filesystem::path& path) {
    return parse(to_utf8(read_file(path, max_yaml_bytes), path.native()), path.string());
}

YamlValue YamlValue::parse(const std::string& text, const std::string& file_name) {
    if (text.size() > max_yaml_bytes) throw Error("{} is over {}", file_name, format_size(max_yaml_bytes));
    // yaml-cpp takes half a kilobyte for each value before any can be counted. Every value comes with one of
    // these marks, and a file within the limit has no more than three for each.
    constexpr std::string_view marks = ",:?[{-";
    std::ptrdiff_t marks_found = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const bool is_in_word = text[i] == '-' && i + 1 < text.size() && text[i + 1] > ' ';
        marks_found += !is_in_word && marks.find(text[i]) != std::string_view::npos ? 1 : 0;
    }
    if (marks_found > 3 * max_values) throw Error("{} has over {} values", file_name, max_values);
    std::string lines = with_queries_hidden(text);
    if (text.find('\n') == std::string::npos) std::ranges::replace(lines, '\r', '\n');  // yaml-cpp wants one
    try {
        return Builder(file_name).build(YAML::Load(lines), 0);
    } catch (const YAML::Exception& error) {
        throw Error("{}:{}: this is not valid YAML: {}", file_name, error.mark.line + 1, error.msg);
    }
}

const std::string& YamlValue::text() const {
    if (kind_ != Kind::scalar) fail_expecting("a single value");
    return text_;
}

double YamlValue::number() const {
    const auto value = parse_number(text_);
    if (!value) fail_expecting("a number");
    return *value;
}

std::int64_t YamlValue::integer() const {
    const auto value = parse_integer(text_);
    if (!value) fail_expecting("a whole number");
    return *value;
}

bool YamlValue::boolean() const {
    const std::string word = to_lower(text_);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    fail_expecting("true or false");
}

Duration YamlValue::duration() const {
    return parsed(parse_duration);
}

std::uint64_t YamlValue::size_bytes() const {
    return parsed(parse_size_bytes);
}

const std::vector<YamlValue>& YamlValue::items() const {
    if (kind_ != Kind::list && kind_ != Kind::blank) fail_expecting("a list");
    return children_;
}

std::vector<std::string> YamlValue::texts() const {
    std::vector<std::string> texts;
    for (const YamlValue& item : items()) texts.push_back(item.text());
    return texts;
}

const std::vector<YamlValue>& YamlValue::entries() const {
    if (kind_ != Kind::map && kind_ != Kind::blank) fail_expecting("keys with values");
    return children_;
}

const YamlValue* YamlValue::find(std::string_view key) const {
    const auto found = std::ranges::find(entries(), key, &YamlValue::key_);
    return found == children_.end() ? nullptr : &*found;
}

const YamlValue& YamlValue::at(std::string_view key) const {
    const YamlValue* value = find(key);
    if (value == nullptr) fail(fmt::format("the key '{}' is missing", key));
    return *value;
}

void YamlValue::allow_only(const std::vector<std::string>& keys) const {
    for (const YamlValue& entry : entries()) {
        if (std::ranges::count(keys, entry.key_) > 0) continue;
        throw Error("{}:{}: unknown key {}; {}", *file_, entry.line_, quoted(entry.key_),
                    suggest(entry.key_, keys));
    }
}

void YamlValue::fail(std::string_view message) const {
    throw Error("{}: {}{}", place(), key_.empty() ? "" : printable(key_) + ": ", message);
}

void YamlValue::fail_expecting(std::string_view kind) const {
    const std::string found = kind_ == Kind::scalar ? quoted(text_)
                              : kind_ == Kind::list ? "a list"
                              : kind_ == Kind::map  ? "keys with values"
                                                    : "nothing";
    fail(fmt::format("expected {}, found {}", kind, found));
}

}  // namespace fleetvet::platform
