#include "formats/telemetry/prometheus_answer.hpp"

#include <simdjson.h>

#include <cmath>
#include <limits>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::formats {
namespace {

using AnswerPart = simdjson::simdjson_result<simdjson::dom::element>;

/// `part` is an element, or the outcome of a search for one.
template <typename Value, typename Part>
Value part_as(const Part& part, std::string_view what) {
    Value value{};
    if (part.get(value) != simdjson::SUCCESS) throw Error("its {} is missing or malformed", what);
    return value;
}

bool is_given(const AnswerPart& part) {
    return part.error() == simdjson::SUCCESS && !part.is_null();
}

std::vector<std::string> texts_in(const AnswerPart& part, std::string_view what) {
    std::vector<std::string> texts;
    if (!is_given(part)) return texts;
    for (const simdjson::dom::element item : part_as<simdjson::dom::array>(part, what))
        texts.emplace_back(part_as<std::string_view>(item, what));
    return texts;
}

Point sample_in(simdjson::dom::element pair) {
    constexpr double max_seconds = 1e11;
    const auto seconds = part_as<double>(pair.at(0), "time of a sample");
    if (seconds < 0 || seconds > max_seconds) throw Error("its time of a sample is out of range");
    const auto text = part_as<std::string_view>(pair.at(1), "value of a sample");
    const std::optional<double> value = parse_number(text);
    if (!value && text != "NaN" && text != "+Inf" && text != "-Inf")
        throw Error("its value of a sample is no number");
    return {Time{std::chrono::milliseconds{std::llround(seconds * 1000)}},
            value.value_or(std::numeric_limits<double>::quiet_NaN())};
}

PrometheusSeries series_in(simdjson::dom::element entry) {
    PrometheusSeries series;
    for (const auto [name, value] : part_as<simdjson::dom::object>(entry["metric"], "set of labels"))
        series.labels.emplace(name, part_as<std::string_view>(value, "label"));
    for (const simdjson::dom::element pair :
         part_as<simdjson::dom::array>(entry["values"], "list of samples"))
        series.points.push_back(sample_in(pair));
    return series;
}

}  // namespace

std::string_view PrometheusSeries::label(std::string_view name) const {
    const auto found = labels.find(name);
    return found == labels.end() ? std::string_view() : found->second;
}

PrometheusAnswer parse_prometheus_answer(std::string_view json) {
    simdjson::dom::parser parser;
    simdjson::dom::element root;
    if (json.empty() || parser.parse(json.data(), json.size()).get(root) != simdjson::SUCCESS)
        throw Error("it is not JSON, or is cut short");
    PrometheusAnswer answer;
    if (part_as<std::string_view>(root["status"], "status") != "success") {
        if (is_given(root["errorType"]))
            answer.error_type = part_as<std::string_view>(root["errorType"], "error");
        answer.error = part_as<std::string_view>(root["error"], "error");
        if (answer.error.empty()) answer.error = "no reason is given";
        return answer;
    }
    answer.warnings = texts_in(root["warnings"], "list of warnings");
    // VictoriaMetrics says so in place of a warning.
    if (is_given(root["isPartial"]) && part_as<bool>(root["isPartial"], "isPartial"))
        answer.warnings.emplace_back("a part of the storage did not answer");
    const AnswerPart data = root["data"];
    if (!data.is_object()) {
        answer.names = texts_in(data, "data");
        if (data.error() != simdjson::SUCCESS) throw Error("it has no data");
        return answer;
    }
    if (part_as<std::string_view>(data["resultType"], "type of result") != "matrix")
        throw Error("its result is no matrix");
    if (data["result"].is_null()) return answer;
    for (const simdjson::dom::element entry : part_as<simdjson::dom::array>(data["result"], "result"))
        answer.series.push_back(series_in(entry));
    return answer;
}

}  // namespace fleetvet::formats
