#include "report/json.hpp"

#include <fmt/compile.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/json_text.hpp"

namespace fleetvet::report {
namespace {

/// A large fleet's verdicts have millions of short texts, nearly all of which need no escape.
void append_text(std::string& json, std::string_view text) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (!std::ranges::all_of(text, is_plain)) {
        json += dump_json<nlohmann::json>(text);
        return;
    }
    json += '"';
    json += text;
    json += '"';
}

void append_key(std::string& members, std::string_view key) {
    if (!members.empty()) members += ',';
    append_text(members, key);
    members += ':';
}

}  // namespace

JsonText& JsonText::add(std::string_view key, std::string_view text) {
    append_key(members_, key);
    append_text(members_, text);
    return *this;
}

JsonText& JsonText::add(std::string_view key, const std::vector<std::string>& texts) {
    return add_json(key, dump_json<nlohmann::json>(texts));
}

JsonText& JsonText::add(std::string_view key, const std::vector<JsonText>& objects) {
    append_key(members_, key);
    members_ += '[';
    for (const JsonText& object : objects)
        members_.append(&object == objects.data() ? "{" : ",{").append(object.members_) += '}';
    members_ += ']';
    return *this;
}

JsonText& JsonText::add(std::string_view key, double number) {
    if (!std::isfinite(number)) return add_json(key, "null");
    std::array<char, 32> digits{};
    const std::string_view text(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number));
    add_json(key, text);
    if (text.find_first_of(".e") == std::string_view::npos) members_ += ".0";
    return *this;
}

JsonText& JsonText::add(std::string_view key, Time time) {
    return time == unknown_time ? add_json(key, "null") : add(key, format_time(time));
}

JsonText& JsonText::add_json(std::string_view key, std::string_view json) {
    append_key(members_, key);
    members_ += json;
    return *this;
}

std::string json_string(std::string_view text) {
    std::string json;
    append_text(json, text);
    return json;
}

JsonText to_json(const Finding& finding) {
    JsonText json;
    json.add("benchmark", finding.benchmark).add("metric", finding.metric).add("device", finding.device);
    if (!finding.peer.empty()) json.add("peer", finding.peer);
    json.add("against", to_string(finding.against)).add("symptom", to_string(finding.symptom));
    json.add("severity", to_string(finding.severity)).add("outcome", to_string(finding.outcome));
    json.add("similarity", finding.similarity).add("deviation", finding.deviation);
    json.add("observed", finding.observed).add("expected", finding.expected).add("unit", finding.unit);
    json.add("time", finding.time).add("since", finding.since).add("confirmed", finding.confirmed);
    if (!finding.rule.empty()) json.add("rule", finding.rule).add("category", finding.category);
    if (finding.fault != FaultKind::none) json.add("fault", to_string(finding.fault));
    if (finding.marks_part) json.add("marked", true);
    if (!finding.waived_for.empty()) json.add("waived_for", finding.waived_for);
    json.add("message", finding.message);
    return json;
}

JsonText to_json(const NodeVerdict& node) {
    std::vector<JsonText> problems;
    for (const Problem& problem : node.problems) {
        std::vector<JsonText> parts;
        for (const auto& [device, device_id, serial] : problem.parts)
            parts.emplace_back().add("device", device).add("device_id", device_id).add("serial", serial);
        problems.emplace_back()
            .add("devices", problem.devices)
            .add("cause", problem.cause)
            .add("next_step", problem.next_step)
            .add("action", to_string(problem.action))
            .add("parts", parts);
        if (problem.swap != Swap::none) problems.back().add("swap", to_string(problem.swap));
        problems.back().add_json("findings", dump_json<nlohmann::json>(problem.findings));
    }
    JsonText json;
    json.add("node", node.node).add("verdict", to_string(node.verdict)).add("cohort", node.cohort);
    json.add("findings", to_json(node.findings)).add("problems", problems).add("dips", node.dips);
    std::vector<JsonText> references;
    for (const ReferenceResult& one : node.references) {
        JsonText& item = references.emplace_back();
        item.add("benchmark", one.benchmark)
            .add("metric", one.metric)
            .add("device", one.device)
            .add("unit", one.unit);
        item.add("observed", one.observed).add("expected", one.expected).add("percent", 100 * one.share());
        item.add("allowance", one.allowance).add("source", one.source);
    }
    std::string basis;
    for (const Basis one : node.basis) basis += (basis.empty() ? "" : ",") + json_string(to_string(one));
    json.add_json("basis", '[' + basis + ']').add("unverified", node.unverified);
    json.add("references", references).add("measured", node.measured).add("waived", to_json(node.waived));
    if (node.service != Service::active) json.add("state", to_string(node.service));
    return json;
}

JsonText to_json(const FleetFinding& finding) {
    std::vector<JsonText> versions;
    for (const auto& [software, from, to] : finding.versions)
        versions.emplace_back().add("software", software).add("from", from).add("to", to);
    JsonText json;
    json.add("kind", to_string(finding.kind))
        .add("cohort", finding.cohort)
        .add("benchmark", finding.benchmark)
        .add("metric", finding.metric);
    json.add("metrics", finding.metrics).add("nodes", finding.nodes);
    if (!finding.rack.empty()) json.add("rack", finding.rack);
    if (!finding.part.empty()) json.add("part", finding.part);
    if (finding.severity != Verdict::healthy)
        json.add("severity", to_string(finding.severity)).add("confirmed", finding.confirmed);
    return json.add("deviation", finding.deviation)
        .add("since", finding.since)
        .add("versions", versions)
        .add("message", finding.message);
}

JsonText to_json(const Sensitivity& metric) {
    JsonText json;
    json.add("cohort", metric.cohort).add("benchmark", metric.benchmark).add("metric", metric.metric);
    json.add("unit", metric.unit).add("now", metric.now).add("after_rerun", metric.after_rerun);
    return json.add("from_the_start", metric.from_the_start).add("blind", metric.is_blind());
}

JsonText to_json(const Judgement& judgement) {
    const std::int64_t version = judgement.criteria_version;
    JsonText json;
    json.add("nodes", to_json(judgement.nodes)).add("findings", to_json(judgement.findings));
    json.add("criteria_version", version > 0 ? std::optional(version) : std::nullopt);
    if (!judgement.retired.empty()) json.add("retired", judgement.retired);
    if (!judgement.sensitivity.empty()) json.add("sensitivity", to_json(judgement.sensitivity));
    return json;
}

JsonText to_json(const validator::BenchmarkQuality& benchmark) {
    JsonText json;
    json.add("cohort", benchmark.cohort)
        .add("benchmark", benchmark.benchmark)
        .add("metrics", benchmark.metrics)
        .add("devices", benchmark.devices);
    json.add("tolerance", benchmark.tolerance)
        .add("repeatability", benchmark.repeatability)
        .add("margin_ratio", benchmark.margin_ratio);
    return json.add("too_noisy", benchmark.too_noisy);
}

JsonText to_json(const validator::CriterionChange& change) {
    const Criterion& names = change.after != nullptr ? *change.after : *change.before;
    JsonText json;
    json.add("cohort", names.cohort)
        .add("benchmark", names.benchmark)
        .add("metric", names.metric)
        .add("unit", names.unit);
    for (const auto& [key, side] : {std::pair{"before", change.before}, {"after", change.after}}) {
        if (side == nullptr) {
            json.add_json(key, "null");
        } else {
            json.add(key, JsonText()
                              .add("value", side->scale.value(side->level.center))
                              .add("tolerance", side->tolerance));
        }
    }
    return json.add("deviation", change.deviation);
}

}  // namespace fleetvet::report
