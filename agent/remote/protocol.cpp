#include "agent/remote/protocol.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "agent/benchmarks/catalogue.hpp"
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"

namespace fleetvet::agent {
namespace {

using Json = nlohmann::json;

constexpr std::string_view base64url = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::string_view message_start = "{\"fleetvet\":";
constexpr std::array<std::string_view, 8> kind_names{"hello",   "pulse",   "batch",  "done",
                                                     "warning", "refusal", "report", "samples"};
constexpr std::array<std::string_view, 4> operation_names{"", "inspect", "reset-gpus", "read"};

constexpr std::array<std::pair<const char*, std::string TaskRequest::*>, 7> request_texts{
    {{"store", &TaskRequest::store},
     {"node", &TaskRequest::node},
     {"task", &TaskRequest::task},
     {"stored", &TaskRequest::stored},
     {"cohort", &TaskRequest::cohort},
     {"profile", &TaskRequest::profile},
     {"dir", &TaskRequest::dir}}};

/// Cuts a stream of `from`-bit groups into `to`-bit ones. Bits left over are padded or dropped.
std::string regroup(std::string_view groups, unsigned from, unsigned to, bool pad) {
    std::string result;
    unsigned held = 0;
    unsigned bits = 0;
    const auto give = [&](unsigned value) { result += static_cast<char>(value & ((1U << to) - 1)); };
    for (const char group : groups) {
        held = held << from | static_cast<unsigned char>(group);
        for (bits += from; bits >= to; bits -= to) give(held >> (bits - to));
    }
    if (pad && bits > 0) give(held << (to - bits));
    return result;
}

Json write_suite(const Suite& suite) {
    Json entries = Json::array();
    for (const SuiteEntry& entry : suite.entries) {
        entries.push_back({{"name", entry.name},
                           {"command", entry.command},
                           {"params", entry.parameters},
                           {"timeout_us", entry.timeout.count()},
                           {"required", entry.required},
                           {"phase", entry.phase}});
        if (!entry.format.empty()) entries.back()["format"] = entry.format;
    }
    return {{"name", suite.name}, {"settle_us", suite.settle.count()}, {"benchmarks", entries}};
}

Suite read_suite(const Json& json) {
    Suite suite{.name = json.at("name"), .settle = Duration{json.at("settle_us").get<std::int64_t>()}};
    for (const Json& item : json.at("benchmarks")) {
        const SuiteEntry& entry = suite.entries.emplace_back(
            SuiteEntry{item.at("name"), item.at("command"), item.at("params"),
                       Duration{item.at("timeout_us").get<std::int64_t>()}, item.at("required"),
                       item.at("phase"), item.value("format", "")});
        if (entry.command.empty() && find_benchmark(entry.name) == nullptr) {
            throw Error("fleetvet {} has no benchmark {}; upgrade it on this node", program_version(),
                        quoted(entry.name));
        }
    }
    return suite;
}

}  // namespace

std::string to_base64url(std::string_view bytes) {
    std::string text = regroup(bytes, 8, 6, true);
    for (char& c : text) c = base64url[static_cast<std::size_t>(c)];
    return text;
}

std::string from_base64url(std::string_view text) {
    std::string groups(text);
    for (char& c : groups) c = static_cast<char>(base64url.find(c));
    return regroup(groups, 6, 8, false);
}

std::string encode_request(const TaskRequest& request) {
    Json json{{"protocol", protocol_version},          {"version", program_version()},
              {"suite", write_suite(request.suite)},   {"only", request.only},
              {"timeout_us", request.timeout.count()}, {"pulse_us", request.heartbeat.count()},
              {"progress", request.show_progress}};
    for (const auto& [key, member] : request_texts) json[key] = request.*member;
    if (const auto& start_barrier = request.start_barrier) {
        json["appointment"] = {{"start_us", start_barrier->start.time_since_epoch().count()},
                               {"most_wait_us", start_barrier->max_wait.count()},
                               {"shares_machine", start_barrier->shares_machine}};
    }
    if (request.operation != Operation::measure)
        json["chore"] = operation_names.at(static_cast<std::size_t>(request.operation));
    if (!request.gpus.empty()) json["gpus"] = to_json_text(request.gpus);
    if (request.seed) json["seed"] = *request.seed;
    if (request.takes_samples) json["takes_samples"] = true;
    if (request.time_limit) json["time_limit_us"] = request.time_limit->count();
    return to_base64url(dump_json<Json>(json));
}

TaskRequest decode_request(std::string_view text) {
    try {
        const Json json = Json::parse(from_base64url(text));
        if (json.at("protocol") != protocol_version) {
            throw Error(
                "version mismatch: the controller is fleetvet {} and this node has {}, which cannot work "
                "together",
                json.at("version").get<std::string>(), program_version());
        }
        TaskRequest request{.suite = read_suite(json.at("suite")),
                            .only = json.at("only"),
                            .timeout = Duration{json.at("timeout_us").get<std::int64_t>()},
                            .heartbeat = Duration{json.at("pulse_us").get<std::int64_t>()},
                            .show_progress = json.at("progress")};
        for (const auto& [key, member] : request_texts) request.*member = json.at(key);
        if (json.contains("appointment")) {
            const Json& start_barrier = json.at("appointment");
            request.start_barrier = {Time{Duration{start_barrier.at("start_us").get<std::int64_t>()}},
                                     Duration{start_barrier.at("most_wait_us").get<std::int64_t>()},
                                     start_barrier.at("shares_machine")};
        }
        const std::string operation = json.value("chore", "");
        const auto* known = std::ranges::find(operation_names, operation);
        if (known == operation_names.end())
            throw Error("fleetvet {} cannot {}; upgrade it on this node", program_version(),
                        quoted(operation));
        request.operation = static_cast<Operation>(known - operation_names.begin());
        request.gpus = parse_targets(json.value("gpus", "[]"));
        if (json.contains("seed")) request.seed = json.at("seed").get<std::uint32_t>();
        request.takes_samples = json.value("takes_samples", false);
        if (json.contains("time_limit_us"))
            request.time_limit = Duration{json.at("time_limit_us").get<std::int64_t>()};
        return request;
    } catch (const Json::exception&) {
        throw Error(
            "this is not a request from `fleetvet nightly`; to measure this node by hand, use `fleetvet "
            "run`");
    }
}

std::string to_line(const Message& message) {
    // Written in this order, so that a message is told from a record by its start.
    std::string line =
        std::string(message_start) + dump_json<Json>(kind_names.at(static_cast<std::size_t>(message.kind)));
    if (!message.task.empty()) line += ",\"task\":" + dump_json<Json>(message.task);
    if (!message.text.empty()) line += ",\"text\":" + dump_json<Json>(message.text);
    if (message.took > Duration::zero()) line += fmt::format(",\"took_us\":{}", message.took.count());
    if (!message.boot.empty()) line += ",\"boot\":" + dump_json<Json>(message.boot);
    if (message.kind == Message::Kind::hello)
        line += fmt::format(",\"version\":{},\"protocol\":{}", dump_json<Json>(message.version),
                            message.protocol);
    return line + "}\n";
}

std::optional<Message> parse_message(std::string_view line) {
    if (!line.starts_with(message_start)) return std::nullopt;
    try {
        const Json json = Json::parse(line);
        const auto* kind = std::ranges::find(kind_names, json.at("fleetvet").get<std::string>());
        if (kind == kind_names.end()) return Message{};
        return Message{static_cast<Message::Kind>(kind - kind_names.begin()),
                       json.value("task", ""),
                       json.value("text", ""),
                       json.value("version", ""),
                       json.value("protocol", 0),
                       Duration{json.value("took_us", std::int64_t{0})},
                       json.value("boot", "")};
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

std::string suite_to_json(const Suite& suite) {
    return dump_json<Json>(write_suite(suite));
}

Suite suite_from_json(std::string_view json) {
    try {
        return read_suite(Json::parse(json));
    } catch (const Json::exception& error) {
        throw Error("a suite cannot be read: {}", error.what());
    }
}

}  // namespace fleetvet::agent
