#include "agent/state/watch_state.hpp"

#include <nlohmann/json.hpp>

#include "agent/state/last_check.hpp"
#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"

namespace fleetvet::agent {
namespace {

constexpr const char* watch_state_name = "watch-state.json";
constexpr const char* watch_lock_name = "watch.lock";

nlohmann::json failure_json(const WatchFailure& failure) {
    return {{"benchmark", failure.benchmark},
            {"metric", failure.metric},
            {"device", failure.device},
            {"message", failure.message},
            {"fault", to_string(failure.fault)},
            {"action", to_string(failure.action)},
            {"since", format_time(failure.since)},
            {"last", format_time(failure.last)},
            {"reading", failure.reading},
            {"current", failure.is_current},
            {"ended", failure.has_ended}};
}

WatchFailure failure_in(const nlohmann::json& json) {
    const auto text = [&](const char* key) { return json.at(key).get<std::string>(); };
    return {text("benchmark"),
            text("metric"),
            text("device"),
            text("message"),
            text("fault").empty() ? FaultKind::none : parse_fault_kind(text("fault")),
            text("action").empty() ? Action::none : parse_action(text("action")),
            parse_time(text("since")),
            parse_time(text("last")),
            json.at("reading"),
            json.at("current"),
            json.value("ended", false)};
}

/// A repair makes counters grow, as when a cable is reseated, so they start anew with the failures.
void dismiss_failures(const std::filesystem::path& folder, const std::filesystem::path& root,
                      std::optional<std::uint64_t> passed_after) {
    const std::optional<platform::FileLock> lock = pause_watch(folder);
    if (!lock) return;
    WatchState state = read_watch_state(folder, root);
    std::erase_if(state.failures, [&](const WatchFailure& one) {
        if (passed_after && one.reading > *passed_after) return false;
        state.active_ports.erase(one.device);  // it may have been taken out of use
        if (one.metric == lost_gpus_metric) state.gpus.clear();
        return true;
    });
    state.best_links.clear();
    if (passed_after) state.awaits_check = !state.failures.empty();
    write_watch_state(folder, root, state);
    std::error_code ignored;
    std::filesystem::remove(watch_counters_file(folder), ignored);
}

}  // namespace

std::optional<platform::FileLock> lock_watch(const std::filesystem::path& folder, Duration wait) {
    make_private_folder(folder);
    return platform::FileLock::take({folder / watch_lock_name}, wait, platform::FileLock::Users::this_one);
}

std::optional<platform::FileLock> pause_watch(const std::filesystem::path& folder) {
    constexpr std::chrono::minutes patience{1};
    if (std::error_code ignored; !std::filesystem::exists(folder / watch_lock_name, ignored))
        return std::nullopt;
    std::optional<platform::FileLock> lock = lock_watch(folder, patience);
    if (!lock) throw Error("`fleetvet watch` has not ended its reading within {}", format_duration(patience));
    return lock;
}

WatchState read_watch_state(const std::filesystem::path& folder, const std::filesystem::path& root) {
    const std::optional<std::string> text = read_private_file(folder / watch_state_name);
    if (!text) return {};
    try {
        const auto json = nlohmann::json::parse(*text);
        if (json.at("boot") != boot_mark(root)) return {};
        WatchState state;
        json.at("active_ports").get_to(state.active_ports);
        state.gpus = json.value("gpus", state.gpus);
        if (json.at("driver") != driver_mark(root)) return state;
        state.readings = json.at("readings");
        state.awaits_check = json.at("awaits_check");
        state.best_links = json.value("best_links", state.best_links);
        for (const nlohmann::json& failure : json.at("failures"))
            state.failures.push_back(failure_in(failure));
        return state;
    } catch (const std::exception&) {
        return {.awaits_check = true};  // it may have held a failure
    }
}

void write_watch_state(const std::filesystem::path& folder, const std::filesystem::path& root,
                       const WatchState& state) {
    nlohmann::json json{{"boot", boot_mark(root)},
                        {"driver", driver_mark(root)},
                        {"readings", state.readings},
                        {"awaits_check", state.awaits_check},
                        {"active_ports", state.active_ports},
                        {"gpus", state.gpus},
                        {"best_links", state.best_links},
                        {"failures", nlohmann::json::array()}};
    for (const WatchFailure& failure : state.failures) json["failures"].push_back(failure_json(failure));
    const std::string text = dump_json(json) + '\n';
    if (read_private_file(folder / watch_state_name) != text)
        write_private_file(folder / watch_state_name, text);
}

std::filesystem::path watch_counters_file(const std::filesystem::path& folder) {
    return folder / "watch-counters.json";
}

void clear_watch_failures(const std::filesystem::path& folder, const std::filesystem::path& root,
                          std::uint64_t readings) {
    dismiss_failures(folder, root, readings);
}

void void_watch_failures(const std::filesystem::path& folder, const std::filesystem::path& root) {
    dismiss_failures(folder, root, std::nullopt);
}

}  // namespace fleetvet::agent
