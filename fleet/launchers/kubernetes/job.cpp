#include "fleet/launchers/kubernetes/job.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/error.hpp"
#include "core/base/json_limits.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "platform/files.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

using Json = nlohmann::json;

constexpr std::string_view cordon_taint = "node.kubernetes.io/unschedulable";

/// The paths on the host are those of an agent that runs outside a container, so the two share a lock.
constexpr std::string_view plain_pod = R"({"spec": {
  "automountServiceAccountToken": false,
  "enableServiceLinks": false,
  "terminationGracePeriodSeconds": 15,
  "containers": [{
    "terminationMessagePolicy": "FallbackToLogsOnError",
    "env": [{"name": "XDG_STATE_HOME", "value": "/var/lib"},
            {"name": "FLEETVET_LOCK", "value": "/run/lock/fleetvet.lock"}],
    "securityContext": {"runAsUser": 0, "allowPrivilegeEscalation": false,
                        "capabilities": {"drop": ["ALL"], "add": ["IPC_LOCK", "SYSLOG"]}},
    "volumeMounts": [{"name": "state", "mountPath": "/var/lib/fleetvet"},
                     {"name": "lock", "mountPath": "/run/lock"},
                     {"name": "shared-memory", "mountPath": "/dev/shm"}]}],
  "volumes": [{"name": "state", "hostPath": {"path": "/var/lib/fleetvet", "type": "DirectoryOrCreate"}},
              {"name": "lock", "hostPath": {"path": "/run/lock", "type": "DirectoryOrCreate"}},
              {"name": "shared-memory", "emptyDir": {"medium": "Memory"}}]}})";

/// A JSON merge patch, except that an entry of a list merges with the one of the same name, or else is
/// added. Otherwise no patch could change the container without replacing it.
void merge(Json& target, const Json& patch) {
    if (target.is_object() && patch.is_object()) {
        for (const auto& [key, value] : patch.items()) {
            if (value.is_null()) {
                target.erase(key);
            } else {
                merge(target[key], value);
            }
        }
    } else if (target.is_array() && patch.is_array()) {
        for (const Json& entry : patch) {
            const auto same = std::find_if(target.begin(), target.end(), [&](const Json& other) {
                return entry.contains("name") && other.contains("name") && other["name"] == entry["name"];
            });
            if (same == target.end()) {
                target.push_back(entry);
            } else {
                merge(*same, entry);
            }
        }
    } else {
        target = patch;
    }
}

/// The kubelet expands `$(NAME)` in a container's command, and reads `$$` as `$`.
Words literal(const Words& command) {
    Words escaped;
    for (const std::string& word : command) {
        escaped.emplace_back();
        for (const char c : word) escaped.back().append(c == '$' ? 2 : 1, c);
    }
    return escaped;
}

std::int64_t seconds(Duration duration) {
    return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

std::string claim_template_name(const EngineSettings::Kubernetes& settings) {
    return "fleetvet-all." + settings.dra_driver;
}

/// The keys of the NoSchedule taints that the pod tolerates unasked. By custom, a taint that has the name of
/// a resource keeps off only the pods that do not use it.
std::set<std::string> tolerated_keys(const EngineSettings::Kubernetes& settings, const Node& node) {
    std::set<std::string> keys{std::string(hold_taint), "nvidia.com/gpu", settings.gpu_resource};
    const DeviceRequest devices = device_request(node, settings);
    for (const auto* resources : {&devices.gpus, &devices.rdma}) {
        for (const auto& [name, count] : *resources) keys.insert(name);
    }
    if (node.our_cordon) keys.emplace(cordon_taint);
    return keys;
}

Json toleration_of(std::string_view key) {
    return {{"key", key}, {"operator", "Exists"}, {"effect", "NoSchedule"}};
}

/// A pod that tolerated a cordon would start as soon as a drain had emptied its node. A toleration cannot
/// leave one key out, so that of all keys becomes one for each taint that the node has now.
void respect_cordons(Json& tolerations, const Node& node) {
    Json kept = Json::array();
    for (const Json& entry : tolerations) {
        const std::string key = entry.value("key", "");
        const std::string effect = entry.value("effect", "");
        const bool covers_cordon =
            (key.empty() || key == cordon_taint) && (effect.empty() || effect == "NoSchedule");
        if (!covers_cordon) {
            kept.push_back(entry);
        } else if (key.empty()) {
            if (effect.empty()) kept.emplace_back(entry)["effect"] = "NoExecute";
            for (const Taint& taint : node.taints) {
                if (taint.key != cordon_taint) kept.push_back(toleration_of(taint.key));
            }
        }
    }
    if (node.our_cordon) kept.push_back(toleration_of(cordon_taint));
    tolerations = std::move(kept);
}

/// The CPU that is not asked for is left to daemons; a pod that asked for none would be starved by them, and
/// measure as slow.
Json patched_pod(const EngineSettings::Kubernetes& settings, const Node& node, const std::string& patch) {
    const DeviceRequest devices = device_request(node, settings);
    Json pod = Json::parse(plain_pod);
    Json& container = pod["spec"]["containers"][0];
    container["name"] = agent_container;
    container["image"] = settings.image;
    container["resources"]["requests"]["cpu"] = fmt::format(
        "{}m", devices.gpus.empty() && devices.dra_gpus == 0 ? node.millicores * 3 / 4 : node.millicores / 2);
    // CUDA's images ask NVIDIA's runtime for all GPUs, including any that other pods are using.
    if (devices.gpus.empty())
        container["env"].push_back({{"name", "NVIDIA_VISIBLE_DEVICES"}, {"value", "void"}});
    for (const auto& [name, count] : devices.rdma)
        container["resources"]["limits"][name] = std::to_string(count);
    // A RoCE port has its GIDs only in the network namespace of its interface.
    if (!devices.rdma.empty()) pod["spec"]["hostNetwork"] = true;
    for (const std::string& key : tolerated_keys(settings, node))
        pod["spec"]["tolerations"].push_back(toleration_of(key));
    merge(pod, Json::parse(patch));
    return pod;
}

void ask_for_gpus(Json& spec, const DeviceRequest& devices, const std::string& claim_template) {
    Json& container = spec.at("containers").at(0);
    for (const auto& [name, count] : devices.gpus)
        container["resources"]["limits"][name] = std::to_string(count);
    if (devices.dra_gpus > 0) {
        constexpr std::string_view claim = "fleetvet-gpus";
        spec["resourceClaims"].push_back({{"name", claim}, {"resourceClaimTemplateName", claim_template}});
        container["resources"]["claims"].push_back({{"name", claim}});
    }
    container["env"].push_back(
        {{"name", "FLEETVET_RESERVED_GPUS"}, {"value", std::to_string(devices.reserved_gpus)}});
}

std::string describe(const Taint& taint) {
    return printable(fmt::format("tainted {}{}{}:{}", taint.key, taint.value.empty() ? "" : "=", taint.value,
                                 taint.effect));
}

}  // namespace

JobTemplate::JobTemplate(const EngineSettings& settings)
    : settings_(settings.kubernetes), store_id_(settings.store_id) {
    if (!settings_.pod_patch.empty()) patch_ = platform::read_file(settings_.pod_patch);
    const std::string file = printable(settings_.pod_patch.native());
    check_json_limits(patch_, file);
    try {
        const Json pod = patched_pod(settings_, {}, patch_);
        for (const auto& part : pod.items()) {
            if (part.key() != "metadata" && part.key() != "spec")
                throw Error("{}: a pod patch may have only `metadata` and `spec`, not {}", file,
                            quoted(part.key()));
        }
        for (const Json& entry : pod.at("spec").at("tolerations")) {
            tolerations_.push_back(
                {{entry.value("key", ""), entry.value("value", ""), entry.value("effect", "")},
                 entry.value("operator", "") == "Exists"});
        }
        static_cast<void>(manifest("trial", {}, {}));
    } catch (const Json::exception& error) {
        throw Error("{} is not a JSON patch for a pod template: {}", file, printable(error.what()));
    }
}

std::string JobTemplate::manifest(const std::string& name, const Dispatch& dispatch, const Node& node) const {
    // A label holds 63 characters, and a node's name up to 253.
    Json metadata;
    metadata["labels"][store_label] = store_id_;
    metadata["labels"][job_label] = name;
    metadata["annotations"] = {{"fleetvet/node", node.name}, {"fleetvet/task", dispatch.task}};

    // What follows is set after the site's patch, since never disturbing a job depends on it.
    Json pod = patched_pod(settings_, node, patch_);
    merge(pod["metadata"], metadata);
    Json& spec = pod["spec"];
    spec.at("containers").at(0)["command"] = literal(dispatch.command);
    ask_for_gpus(spec, device_request(node, settings_), claim_template_name(settings_));
    respect_cordons(spec.at("tolerations"), node);
    if (dispatch.meets_others) spec["hostNetwork"] = true;
    if (spec.value("hostNetwork", false)) spec.emplace("dnsPolicy", "ClusterFirstWithHostNet");
    spec["restartPolicy"] = "Never";
    spec["priorityClassName"] = settings_.priority_class;
    spec["preemptionPolicy"] = "Never";  // The API server refuses the pod if the class says otherwise.
    spec["activeDeadlineSeconds"] = seconds(longest_start + dispatch.timeout);
    spec.erase("nodeName");
    Json term;
    term["matchFields"].push_back(
        {{"key", "metadata.name"}, {"operator", "In"}, {"values", Words{node.name}}});
    spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] =
        Json::array({term});

    // With the deadlines and the time to live, the Jobs of a controller that never returns go by themselves.
    metadata["name"] = name;
    const Json job{{"apiVersion", "batch/v1"},
                   {"kind", "Job"},
                   {"metadata", metadata},
                   {"spec",
                    {{"backoffLimit", 0},
                     {"activeDeadlineSeconds",
                      seconds(std::max(dispatch.window_left, Duration{}) + longest_start + dispatch.timeout)},
                     {"ttlSecondsAfterFinished", seconds(std::chrono::hours{1} + dispatch.timeout)},
                     {"template", pod}}}};
    return dump_json(job);
}

std::string JobTemplate::claim_template() const {
    // `All` is met only once no other claim has any of the node's devices of the class.
    const Json request{{"name", "gpus"},
                       {"exactly", {{"deviceClassName", settings_.dra_driver}, {"allocationMode", "All"}}}};
    Json manifest{{"apiVersion", "resource.k8s.io/v1"}, {"kind", "ResourceClaimTemplate"}};
    manifest["metadata"]["name"] = claim_template_name(settings_);
    manifest["spec"]["spec"]["devices"]["requests"].push_back(request);
    return dump_json(manifest);
}

bool JobTemplate::repels(const Node& node, const Taint& taint) const {
    if (taint.effect == "NoSchedule" && tolerated_keys(settings_, node).contains(taint.key)) return false;
    return taint.effect != "PreferNoSchedule" && std::ranges::none_of(tolerations_, [&](const Toleration& t) {
               return (t.taint.key.empty() || t.taint.key == taint.key) &&
                      (t.taint.effect.empty() || t.taint.effect == taint.effect) &&
                      (t.any_value || t.taint.value == taint.value);
           });
}

std::string JobTemplate::foreign_hold(const Node& node) const {
    if (node.cordoned && !node.our_cordon) return "cordoned";
    for (const Taint& taint : node.taints) {
        const bool mirrors_condition =
            taint.key.starts_with("node.kubernetes.io/") && taint.key != "node.kubernetes.io/out-of-service";
        if (repels(node, taint) && !mirrors_condition) return describe(taint);
    }
    return "";
}

std::string JobTemplate::obstacle(const Node& node) const {
    if (node.cordoned && !node.our_cordon) return "it is cordoned";
    if (!node.ready) return "it is not Ready";
    for (const Taint& taint : node.taints) {
        if (repels(node, taint)) return "it is " + describe(taint);
    }
    return gpu_obstacle(node, settings_);
}

}  // namespace fleetvet::fleet::kubernetes
