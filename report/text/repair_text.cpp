#include "report/text/repair_text.hpp"

#include "report/text/terminal.hpp"

namespace fleetvet::report {

std::string format_repairs(const std::vector<Repair>& steps) {
    std::vector<std::vector<std::string>> rows{{"node", "began", "state", "repair"}};
    for (const Repair& step : steps) {
        rows.push_back({step.node, format_time(std::chrono::floor<std::chrono::seconds>(step.began)),
                        std::string(to_string(step.state)),
                        step.describe() + (step.detail.empty() ? "" : ": " + step.detail)});
    }
    return steps.empty() ? "" : format_table(rows);
}

std::vector<JsonText> repairs_json(const std::vector<Repair>& steps) {
    std::vector<JsonText> objects;
    for (const Repair& step : steps) {
        std::vector<JsonText> devices;
        for (const RepairTarget& target : step.targets) {
            devices.emplace_back()
                .add("device", target.device)
                .add("device_id", target.uuid)
                .add("serial", target.serial)
                .add("address", target.address);
        }
        objects.emplace_back()
            .add("node", step.node)
            .add("step", step.name())
            .add("state", to_string(step.state))
            .add("began", step.began)
            .add("devices", devices)
            .add("cause", step.cause)
            .add("detail", step.detail);
    }
    return objects;
}

}  // namespace fleetvet::report
