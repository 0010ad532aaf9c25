// The JSON of `dcgmi diag -j` and of nvvs, from DCGM 1 to 4.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "formats/tools/dcgm_result.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/tools.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

/// Warnings and notes are a text, a list of texts, or a list of objects.
std::string text_of(const JsonValue& value) {
    if (value.is_object()) return text_of(value["warning"]) + text_of(value["message"]);
    std::vector<std::string> texts;
    for (const JsonValue& item : value.items()) texts.push_back(text_of(item));
    return value.is_list() ? join(texts, "; ") : value.text();
}

/// One empty name for a result that is about the node.
std::vector<std::string> devices_of(const JsonValue& result) {
    if (const std::string entity = result["entity_id"].text(); !entity.empty()) {
        const std::string group = snake_case(result["entity_group"].text());
        return {(group.empty() ? "gpu" : group) + entity};
    }
    std::vector<std::string> devices;
    for (const JsonValue* ids : {&result["gpu_ids"], &result["gpu_id"]}) {
        for (const JsonValue& id : ids->items()) devices.push_back("gpu" + id.text());
        for (const std::string& id : split(ids->text(), ','))
            devices.push_back(fmt::format("gpu{}", trim(id)));
    }
    return devices.empty() ? std::vector<std::string>{""} : devices;
}

DcgmResult::Severity severity_of(const JsonValue& warnings) {
    using enum DcgmResult::Severity;
    const auto of_one = [](const JsonValue& warning) {
        const std::optional<double> number = warning["error_severity"].number();
        return !number ? unknown : *number == 1 ? monitor : *number == 5 ? setting : fault;
    };
    DcgmResult::Severity gravest = of_one(warnings);
    for (const JsonValue& warning : warnings.items()) gravest = std::max(gravest, of_one(warning));
    return gravest;
}

void read_test(const JsonValue& test, const std::string& category, std::vector<DcgmResult>& results) {
    bool failed = false;
    bool has_errors = false;
    const auto add = [&](const JsonValue& one) {
        results.push_back({category, test["name"].text(), devices_of(one), one["status"].text(),
                           text_of(one["warnings"]), severity_of(one["warnings"]), text_of(one["info"])});
        failed = failed || to_lower(results.back().status) == "fail";
        has_errors = has_errors || !results.back().errors.empty();
    };
    for (const JsonValue& result : test["results"].items()) {
        if (result.is_object()) add(result);
    }
    // A failure or an error that belongs to no GPU is only in the summary.
    const JsonValue& summary = test["test_summary"];
    const bool tells_more = to_lower(summary["status"].text()) == "fail" ||
                            (!has_errors && !text_of(summary["warnings"]).empty());
    if (test["results"].items().empty() || (!failed && tells_more)) add(summary);
}

/// What belongs to the whole run stands at different depths in different versions.
class DocumentReader {
public:
    void visit(const JsonValue& value) {
        const std::string& key = value.key();
        if (key == "test_categories") {
            for (const JsonValue& category : value.items()) {
                for (const JsonValue& test : category["tests"].items()) {
                    if (test.is_object()) read_test(test, category["category"].text(), results_);
                }
            }
            return;
        }
        if (key == "runtime_error") run_.fault(Outcome::error, text_of(value));
        if (key == "Overall Result" && to_lower(value.text()) == "fail") says_it_failed_ = true;
        if (key == "version") run_.versions["dcgm"] = value.text();
        if (key == "Driver Version Detected") run_.versions["nvidia-driver"] = value.text();
        for (const JsonValue& item : value.items()) {
            if (key == "GPU Device Serials") serials_["gpu" + item.key()] = item.text();
            if (key == "entity_groups" && item["entity_group"].text() == "GPU") {
                for (const JsonValue& gpu : item["entities"].items())
                    serials_["gpu" + gpu["entity_id"].text()] = gpu["serial_num"].text();
            }
            visit(item);
        }
    }

    [[nodiscard]] ToolRun finish(const LoggedJson& json) {
        add_dcgm_results(results_, run_);
        add_dcgm_results(read_dcgm_tables(json.other_text, run_), run_);
        if (!json.damage.empty()) run_.fault(Outcome::error, json.damage);
        if (says_it_failed_ && !run_.has_fault())
            run_.fault(Outcome::failed, "DCGM's overall result is 'Fail'");
        for (Record& record : run_.records) {
            // Cards that have no serial give a placeholder.
            const std::string& serial = serials_[record.device];
            if (!serial.empty() && is_digit(serial.back())) record.device_id = record.serial = serial;
        }
        return std::move(run_);
    }

private:
    ToolRun run_;
    std::vector<DcgmResult> results_;
    std::map<std::string, std::string> serials_;
    bool says_it_failed_ = false;
};

}  // namespace

bool dcgm_printed(std::string_view text) {
    static const platform::Regex own_key(R"("DCGM (GPU )?Diagnostic"\s*:|\| Diagnostic +\| Result +\|)");
    return own_key.is_in(text);
}

std::vector<ToolRun> read_dcgm(std::string_view text) {
    const LoggedJson json = find_json(text);
    DocumentReader reader;
    for (const JsonValue& document : json.documents) {
        if (document["nvbandwidth"].is_null()) reader.visit(document);  // which has a version too
    }
    return {reader.finish(json)};
}

}  // namespace fleetvet::formats
