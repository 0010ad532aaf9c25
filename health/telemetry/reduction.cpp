#include "health/telemetry/reduction.hpp"

#include "health/gpu_status.hpp"

namespace fleetvet::health {

std::vector<TelemetryRecord> reduce_telemetry(const NodeTelemetry& telemetry, Time until) {
    const NodeWindow node(telemetry, until);
    if (node.devices.empty()) return {};
    std::size_t gpus = 0;
    std::string model;
    for (const auto& [name, device] : node.devices) {
        gpus += device.is_gpu ? 1 : 0;
        if (model.empty()) model = device.model;
    }
    std::vector<TelemetryRecord> records{
        DeviceWindow{}.record("gpus", static_cast<double>(gpus), "", node.latest)};
    add_load_records(node, records);
    add_failure_records(node, records);
    add_error_records(node, records);
    const std::string cohort = cohort_of_model(model, gpus);
    for (TelemetryRecord& one : records) {
        one.record.node = telemetry.node;
        one.record.benchmark = telemetry.source;
        one.record.cohort = cohort;
        one.record.time = node.latest;
    }
    return records;
}

}  // namespace fleetvet::health
