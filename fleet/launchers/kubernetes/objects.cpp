#include "fleet/launchers/kubernetes/objects.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_limits.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/results/gpu_vendor.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

/// A count of CPUs or devices as the API server spells it: "8", "63500m", "1k".
std::int64_t thousandths(std::string_view quantity) {
    const double scale = quantity.ends_with('m') ? 1 : quantity.ends_with('k') ? 1e6 : 1e3;
    if (quantity.ends_with('m') || quantity.ends_with('k')) quantity.remove_suffix(1);
    return std::llround(parse_number(quantity).value_or(0) * scale);
}

void read_cordon_owners(const Json& object, Node& node) {
    std::optional<Time> since;
    bool has_other_owner = false;
    for (const Json& entry : at(object, {"metadata", "managedFields"})) {
        if (at(entry, {"fieldsV1", "f:spec", "f:unschedulable"}).is_null()) continue;
        if (text(entry, {"manager"}) == field_manager) {
            since = entry.contains("time") ? parse_time(text(entry, {"time"})) : Time{};
        } else {
            has_other_owner = true;
        }
    }
    node.shares_cordon = since && has_other_owner;
    if (!has_other_owner) node.our_cordon = since;
}

}  // namespace

Json parse_object(std::string_view output) {
    check_json_limits(output, "what kubectl printed");
    Json value = Json::parse(output, nullptr, false);
    if (!value.is_object()) throw Error("kubectl printed {} where JSON was expected", quoted(output));
    return value;
}

const Json& at(const Json& root, std::initializer_list<std::string_view> path) {
    static const Json null;
    const Json* value = &root;
    for (const std::string_view key : path) {
        const auto found = value->find(key);
        if (found == value->end()) return null;
        value = &*found;
    }
    return *value;
}

std::string text(const Json& root, std::initializer_list<std::string_view> path) {
    const Json& value = at(root, path);
    return value.is_string() ? value.get<std::string>() : "";
}

const Json& condition(const Json& object, std::string_view type) {
    static const Json null;
    for (const Json& entry : at(object, {"status", "conditions"})) {
        if (text(entry, {"type"}) == type) return entry;
    }
    return null;
}

bool is_true(const Json& entry) {
    return text(entry, {"status"}) == "True";
}

Node read_node(const Json& object) {
    Node node;
    node.name = text(object, {"metadata", "name"});
    node.version = text(object, {"metadata", "resourceVersion"});
    node.ready = is_true(condition(object, "Ready"));
    node.cordoned = at(object, {"spec", "unschedulable"}) == true;
    if (node.cordoned) read_cordon_owners(object, node);
    node.labelled_gpu = std::ranges::any_of(gpu_vendors, [&](const GpuVendor* vendor) {
        return text(object, {"metadata", "labels", std::string(vendor->node_label)}) == "true";
    });
    for (const Json& address : at(object, {"status", "addresses"})) {
        if (node.address.empty() && text(address, {"type"}) == "InternalIP")
            node.address = text(address, {"address"});
    }
    for (const Json& taint : at(object, {"spec", "taints"}))
        node.taints.push_back({text(taint, {"key"}), text(taint, {"value"}), text(taint, {"effect"})});
    if (const Json& held = condition(object, hold_condition); is_true(held))
        node.hold_reason = text(held, {"message"});
    if (const Json& failing = condition(object, failure_condition); is_true(failing))
        node.failure = text(failing, {"reason"}) == "OwnFault" ? Announced::own : Announced::may_be_shared;
    for (const auto& resource : at(object, {"status", "capacity"}).items()) {
        const std::string& name = resource.key();
        if (name.find('/') == std::string::npos) continue;
        node.resources[name] = {thousandths(text(object, {"status", "capacity", name})) / 1000,
                                thousandths(text(object, {"status", "allocatable", name})) / 1000};
    }
    node.millicores = thousandths(text(object, {"status", "allocatable", "cpu"}));
    return node;
}

/// NVIDIA's driver also lists MIG slices, and each GPU again as a device for virtual machines. AMD's lists
/// a GPU's partitions in its place.
void add_whole_gpus(const Json& slice, const std::string& driver, Offer& offer) {
    const auto repels = [](const Json& taint) { return text(taint, {"effect"}) != "None"; };
    for (const Json& device : at(slice, {"spec", "devices"})) {
        const std::string type = text(device, {"attributes", "type", "string"}) +
                                 text(device, {"attributes", driver + "/type", "string"});
        if (!type.empty() && type != "gpu" && !type.starts_with(amd_vendor.driver)) continue;
        const Json& taints = at(device, {"taints"});
        ++offer.installed;
        if (std::none_of(taints.begin(), taints.end(), repels)) ++offer.healthy;
    }
}

Pod read_pod(const Json& object) {
    Pod pod;
    pod.name = text(object, {"metadata", "name"});
    pod.being_deleted = !at(object, {"metadata", "deletionTimestamp"}).is_null();
    const auto explain = [&](const Json& source) {
        pod.cause = text(source, {"reason"});
        pod.message = text(source, {"message"});
    };
    if (text(object, {"spec", "nodeName"}).empty()) {
        explain(condition(object, "PodScheduled"));
        return pod;
    }

    Json state;
    for (const Json& container : at(object, {"status", "containerStatuses"})) {
        if (text(container, {"name"}) == agent_container) state = at(container, {"state"});
    }
    const Json& end = at(state, {"terminated"});
    // The kubelet also reports as terminated a container that it never started.
    if (!text(end, {"startedAt"}).empty() && text(end, {"reason"}) != "StartError") {
        pod.stage = Pod::Stage::ended;
        if (at(end, {"exitCode"}) != 0) {
            explain(text(object, {"status", "reason"}).empty() ? end : at(object, {"status"}));
            pod.cause = fmt::format("status {} ({})", dump_json<Json>(at(end, {"exitCode"})), pod.cause);
        }
    } else if (!end.is_null() || text(object, {"status", "phase"}) == "Failed") {
        pod.stage = Pod::Stage::rejected;
        explain(text(object, {"status", "reason"}).empty() ? end : at(object, {"status"}));
    } else if (state.contains("running")) {
        pod.stage = Pod::Stage::running;
    } else {
        pod.stage = Pod::Stage::starting;
        explain(at(state, {"waiting"}));
    }
    return pod;
}

}  // namespace fleetvet::fleet::kubernetes
