#include "core/planning/repair.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_limits.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"

namespace fleetvet::inline core {
namespace {

nlohmann::json write_targets(const std::vector<RepairTarget>& targets) {
    nlohmann::json list = nlohmann::json::array();
    for (const RepairTarget& one : targets) {
        list.push_back({{"device", one.device},
                        {"uuid", one.uuid},
                        {"serial", one.serial},
                        {"address", one.address},
                        {"boot", one.boot},
                        {"last_xid_us", one.last_xid.count()},
                        {"xids_at_last", one.xids_at_last}});
    }
    return list;
}

std::vector<RepairTarget> read_targets(const nlohmann::json& list) {
    std::vector<RepairTarget> targets;
    for (const nlohmann::json& one : list) {
        targets.push_back({one.at("device"), one.at("uuid"), one.at("serial"), one.at("address"),
                           one.at("boot"), Duration{one.at("last_xid_us").get<std::int64_t>()},
                           one.at("xids_at_last")});
    }
    return targets;
}

}  // namespace

std::string RepairTarget::describe() const {
    std::vector<std::string> names{uuid, serial.empty() ? "" : "serial " + serial, address};
    std::erase(names, "");
    return printable(names.empty() ? device : fmt::format("{} ({})", device, join(names, ", ")));
}

std::string Repair::describe() const {
    std::vector<std::string> names;
    for (const RepairTarget& target : targets) names.push_back(target.describe());
    if (names.empty()) return std::string(name());
    return fmt::format("{} {} {}", name(), is(Action::reset_gpu) ? "of" : "for", join(names, " and "));
}

std::string to_json_text(const Inspection& inspection) {
    return dump_json(nlohmann::json{{"boot", inspection.boot},
                                    {"in_use", inspection.in_use},
                                    {"failure", inspection.failure},
                                    {"gpus", write_targets(inspection.gpus)}});
}

std::string to_json_text(const std::vector<RepairTarget>& targets) {
    return dump_json(write_targets(targets));
}

Inspection parse_inspection(std::string_view json) {
    check_json_limits(json, "an agent's report");
    try {
        const auto object = nlohmann::json::parse(json);
        return {object.at("boot"), object.at("in_use"), object.at("failure"),
                read_targets(object.at("gpus"))};
    } catch (const nlohmann::json::exception& error) {
        throw Error("an agent's report cannot be read: {}", printable(error.what()));
    }
}

std::vector<RepairTarget> parse_targets(std::string_view json) {
    try {
        return read_targets(nlohmann::json::parse(json));
    } catch (const nlohmann::json::exception& error) {
        throw Error("the GPUs of a repair cannot be read: {}", printable(error.what()));
    }
}

std::string_view to_string(Repair::State state) {
    constexpr std::array names{"deferred", "refused", "begun", "rebooting", "done", "failed", "cut-short"};
    return names.at(static_cast<std::size_t>(state));
}

}  // namespace fleetvet::inline core
