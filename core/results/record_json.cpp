#include "core/results/record_json.hpp"

#include <simdjson.h>

#include <array>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"

namespace fleetvet::inline core {
namespace {

using Element = simdjson::dom::element;

constexpr std::size_t max_record_bytes = std::size_t{64} << 20;
constexpr std::size_t max_values = 4'000'000;

constexpr std::array<std::pair<std::string_view, std::string Record::*>, 11> text_fields{{
    {"node", &Record::node},
    {"benchmark", &Record::benchmark},
    {"metric", &Record::metric},
    {"device", &Record::device},
    {"unit", &Record::unit},
    {"cohort", &Record::cohort},
    {"peer", &Record::peer},
    {"run", &Record::run},
    {"device_id", &Record::device_id},
    {"model", &Record::model},
    {"detail", &Record::detail},
}};

/// A number stands for its digits, since devices and runs are often numbered.
std::string text_of(Element element) {
    if (element.is_string()) return std::string(element.get_string().value());
    if (element.is_number()) return simdjson::minify(element);
    throw Error("expected text, found {}", quoted(simdjson::minify(element)));
}

simdjson::dom::array array_of(Element element) {
    if (!element.is_array()) throw Error("expected a list, found {}", quoted(simdjson::minify(element)));
    return element.get_array().value();
}

std::vector<double> numbers_of(Element element) {
    std::vector<double> numbers;
    for (const Element item : array_of(element)) {
        if (!item.is_number()) {
            throw Error("item {} is {}, not a number", numbers.size() + 1, quoted(simdjson::minify(item)));
        }
        if (numbers.size() == max_values) throw Error("a record may have at most {} values", max_values);
        numbers.push_back(item.get_double().value());
    }
    return numbers;
}

/// A site's own records may use these keys in another sense. Such a value is kept like any unknown key's.
bool read_diagnosis(std::string_view key, Element value, Record& record) {
    if (!value.is_string()) return false;
    const std::string_view text = value.get_string().value();
    if (key == "fault")
        return (record.fault = find_fault_kind(text).value_or(FaultKind::none)) != FaultKind::none;
    if (key == "action") return (record.action = find_action(text).value_or(Action::none)) != Action::none;
    if (text.empty() || (key != "serial" && key != "address")) return false;
    (key == "serial" ? record.serial : record.address) = text;
    return true;
}

/// False if `key` is none of ours.
bool read_field(std::string_view key, Element value, Record& record) {
    for (const auto& [name, field] : text_fields) {
        if (key != name) continue;
        record.*field = text_of(value);
        return true;
    }
    if (key == "values") {
        record.values = numbers_of(value);
    } else if (key == "time") {
        record.time = parse_time(text_of(value));
    } else if (key == "better") {
        record.better = parse_better(text_of(value));
    } else if (key == "outcome") {
        record.outcome = parse_outcome(text_of(value));
    } else if (key == "group") {
        for (const Element member : array_of(value)) record.group.push_back(text_of(member));
    } else if (key == "versions") {
        if (!value.is_object()) throw Error("expected an object of names and versions");
        const simdjson::dom::object versions = value.get_object().value();
        for (const auto [name, version] : versions) record.versions[std::string(name)] = text_of(version);
    } else if (key == "digest" || key == "digest_of") {
        // Only equality matters, so any JSON will do.
        (key == "digest" ? record.digest : record.digest_of) =
            value.is_string() ? text_of(value) : simdjson::minify(value);
    } else if (key == "required") {
        if (!value.is_bool()) throw Error("expected true or false");
        record.required = value.get_bool().value();
    } else {
        return read_diagnosis(key, value, record);
    }
    return true;
}

/// simdjson is fast but says neither where nor why, so a second parser explains.
[[noreturn]] void explain_syntax(std::string_view json, simdjson::error_code code) {
    if (code == simdjson::DEPTH_ERROR)
        throw Error("the record nests deeper than {}", simdjson::DEFAULT_MAX_DEPTH);
    try {
        [[maybe_unused]] const auto parsed = nlohmann::json::parse(json.substr(0, 1 << 20));
    } catch (const nlohmann::json::parse_error& error) {
        const std::string near =
            to_lower(json.substr(std::min(error.byte > 2 ? error.byte - 2 : 0, json.size()), 5));
        const bool not_finite =
            near.find("nan") != std::string::npos || near.find("inf") != std::string::npos;
        throw Error("column {}: {}", error.byte,
                    not_finite ? "NaN and infinity are not values" : "this is not valid JSON");
    } catch (const nlohmann::json::out_of_range&) {
        throw Error("a number is too large to be finite");
    }
    throw Error("this is not valid JSON: {}", simdjson::error_message(code));
}

void check_complete(const Record& record, bool has_better) {
    const auto require = [](bool present, std::string_view key) {
        if (!present) throw Error("the key '{}' is missing or empty", key);
    };
    require(!trim(record.node).empty(), "node");
    require(!record.benchmark.empty(), "benchmark");
    if (record.outcome != Outcome::ok) return;
    require(!record.metric.empty(), "metric");
    require(has_better, "better");
    require(!record.values.empty(), "values");
}

}  // namespace

std::string to_json_line(const Record& record) {
    nlohmann::ordered_json json;
    for (const auto& [name, field] : text_fields) {
        if (!(record.*field).empty()) json[std::string(name)] = record.*field;
        if (name == "node" && record.time != unknown_time) json["time"] = format_time(record.time);
    }
    if (record.outcome == Outcome::ok || record.better != Better::unknown)
        json["better"] = to_string(record.better);
    if (!record.values.empty()) json["values"] = record.values;
    json["outcome"] = to_string(record.outcome);
    if (!record.group.empty()) json["group"] = record.group;
    if (!record.versions.empty()) json["versions"] = record.versions;
    if (record.required) json["required"] = true;
    if (record.fault != FaultKind::none) json["fault"] = to_string(record.fault);
    if (record.action != Action::none) json["action"] = to_string(record.action);
    if (!record.serial.empty()) json["serial"] = record.serial;
    if (!record.address.empty()) json["address"] = record.address;
    if (!record.digest.empty()) json["digest"] = record.digest;
    if (!record.digest_of.empty()) json["digest_of"] = record.digest_of;
    std::string line = dump_json(json);
    if (record.extra.size() > 2) {
        line.back() = ',';
        line += escape_controls(record.extra.substr(1));
    }
    return line;
}

Record parse_record(std::string_view json, std::string_view default_node,
                    std::string_view default_benchmark) {
    if (json.size() > max_record_bytes) throw Error("the record is over {}", format_size(max_record_bytes));
    thread_local simdjson::dom::parser parser;
    Element root;
    if (const auto code = parser.parse(json.data(), json.size()).get(root)) explain_syntax(json, code);
    if (!root.is_object()) throw Error("a record is a JSON object, and this is not one");

    Record record;
    bool has_better = false;
    const simdjson::dom::object fields = root.get_object().value();
    for (const auto [key, value] : fields) {
        if (value.is_null()) continue;
        has_better = has_better || key == "better";
        try {
            if (read_field(key, value, record)) continue;
        } catch (const Error& error) {
            throw Error("key '{}': {}", key, error.what());
        }
        record.extra += fmt::format("{}{}:{}", record.extra.empty() ? '{' : ',', nlohmann::json(key).dump(),
                                    simdjson::minify(value));
    }
    if (!record.extra.empty()) record.extra += '}';
    if (record.node.empty()) record.node = default_node;
    if (record.benchmark.empty()) record.benchmark = default_benchmark;
    // A bare digest stands as a count of no errors, so that a device that stops giving one is missed.
    if (!record.digest.empty() && record.outcome == Outcome::ok && record.values.empty() && !has_better) {
        record.values = {0};
        record.unit = "count";
        record.better = Better::lower;
        has_better = true;
    }
    check_complete(record, has_better);
    return record;
}

}  // namespace fleetvet::inline core
