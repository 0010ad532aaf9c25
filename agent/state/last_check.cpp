#include "agent/state/last_check.hpp"

#include <nlohmann/json.hpp>

#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "platform/files.hpp"

namespace fleetvet::agent {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LastCheck, reason, boot, driver, passed_as, parts)

namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;
constexpr const char* file_name = "last-check.json";

}  // namespace

std::string boot_mark(const std::filesystem::path& root) {
    return platform::read_attribute(root / "proc/sys/kernel/random/boot_id").value_or("");
}

std::string driver_mark(const std::filesystem::path& root) {
    std::string mark;
    for (const char* module : {"nvidia", "mlx5_core"})
        mark += platform::read_attribute(root / "sys/module" / module / "version").value_or("") + ' ';
    return mark + platform::read_attribute(root / "sys/module/amdgpu/version").value_or("");
}

std::optional<LastCheck> read_last_check(const std::filesystem::path& folder) {
    const auto text = read_private_file(folder / file_name);
    try {
        const Json json = Json::parse(text.value_or(""));
        const std::optional<Verdict> verdict = find_verdict(json.at("verdict").get<std::string>());
        if (json.at("format") == format_version && verdict) {
            auto check = json.get<LastCheck>();
            check.verdict = *verdict;
            check.time = parse_time(json.at("time").get<std::string>());
            check.passed_full = parse_time(json.value("passed_full", "0"));
            check.failed = json.value("failed", check.failed);
            return check;
        }
    } catch (const std::exception&) {
        return std::nullopt;  // A damaged verdict is no verdict, and the next check replaces it.
    }
    return std::nullopt;
}

void write_last_check(const std::filesystem::path& folder, const LastCheck& check) {
    Json json = check;
    json["format"] = format_version;
    json["verdict"] = to_string(check.verdict);
    json["time"] = format_time(check.time);
    json["passed_full"] = check.passed_full == unknown_time ? "0" : format_time(check.passed_full);
    if (!check.failed.empty()) json["failed"] = check.failed;
    const std::optional<LastCheck> old = read_last_check(folder);
    try {
        write_private_file(folder / file_name, dump_json(json) + '\n');
    } catch (const Error&) {
        // On a full disk an old pass would go on admitting a node that has just failed.
        if (std::error_code ignored; old && old->verdict != check.verdict)
            std::filesystem::remove(folder / file_name, ignored);
        throw;
    }
}

void void_defective_check(const std::filesystem::path& folder) {
    std::optional<LastCheck> check = read_last_check(folder);
    if (!check || check->verdict != Verdict::defective) return;
    check->verdict = Verdict::inconclusive;
    check->reason = "a night has measured the node again since it was found defective";
    write_last_check(folder, *check);
}

void void_passed_check(const std::filesystem::path& folder, const std::string& benchmark) {
    std::optional<LastCheck> check = read_last_check(folder);
    if (!check || (check->verdict == Verdict::inconclusive && check->passed_as.empty())) return;
    check->verdict = Verdict::inconclusive;
    check->reason = benchmark + " has failed in a night since the last check";
    check->passed_as.clear();
    write_last_check(folder, *check);
}

}  // namespace fleetvet::agent
