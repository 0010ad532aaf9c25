#include "fleet/launchers/kubernetes/api.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/results/gpu_vendor.hpp"
#include "platform/http/url.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

using Json = nlohmann::json;

constexpr std::size_t page_size = 250;
constexpr std::size_t batch_size = 200;

bool is_lower_alphanumeric(char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

/// Anything else could be read by kubectl as an option, or as `kind/name`.
bool is_object_name(std::string_view name) {
    return !name.empty() && is_lower_alphanumeric(name[0]) &&
           std::ranges::all_of(name, [](char c) { return is_lower_alphanumeric(c) || c == '-' || c == '.'; });
}

/// The value under a path of keys, or null, which iterates as an empty list.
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

/// The condition of that type, or null.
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

/// A count of CPUs or devices as the API server spells it: "8", "63500m", "1k".
std::int64_t thousandths(std::string_view quantity) {
    const double scale = quantity.ends_with('m') ? 1 : quantity.ends_with('k') ? 1e6 : 1e3;
    if (quantity.ends_with('m') || quantity.ends_with('k')) quantity.remove_suffix(1);
    return std::llround(parse_number(quantity).value_or(0) * scale);
}

/// kubectl gives the server's reason as in "Error from server (NotFound): ...".
bool has_reason(const Error& error, std::string_view reason) {
    return std::string_view(error.what()).find(fmt::format("({})", reason)) != std::string_view::npos;
}

/// Null if the command prints nothing.
Json ask_json(const Words& command) {
    const std::string output = join(ask(command), "\n");
    if (output.empty()) return {};
    Json value = Json::parse(output, nullptr, false);
    if (!value.is_object()) throw Error("kubectl printed {} where JSON was expected", quoted(output));
    return value;
}

/// The last word of `get_raw` is a URL with a query.
void for_each_item(const Words& get_raw, const std::function<void(const Json&)>& visit) {
    std::string next;
    do {
        Words command = get_raw;
        command.back() += fmt::format("&limit={}&continue={}", page_size, platform::percent_encoded(next));
        const Json page = ask_json(command);
        if (!page.contains("items")) throw Error("kubectl gave no list for {}", printable(get_raw.back()));
        for (const Json& item : at(page, {"items"})) visit(item);
        next = text(page, {"metadata", "continue"});
    } while (!next.empty());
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

/// Small enough batches end well within the time that one call is given.
void send_in_batches(const Words& command, std::span<const std::string> manifests) {
    for (std::size_t first = 0; first < manifests.size(); first += batch_size) {
        const auto batch = manifests.subspan(first, std::min(batch_size, manifests.size() - first));
        ask(command, join({batch.begin(), batch.end()}, "\n"));
    }
}

/// A gateway may serve the API under a path, which `kubectl get --raw` leaves out.
std::string server_path(const Words& view_config) {
    try {
        const std::string server = join(ask(view_config), "");
        const std::size_t scheme = server.find("://");
        const std::size_t path = server.find('/', scheme == std::string::npos ? 0 : scheme + 3);
        return path == std::string::npos ? "" : server.substr(path, server.find_last_not_of('/') + 1 - path);
    } catch (const Error&) {
        return "";  // A pod has no kubeconfig. Any other trouble shows at the first request.
    }
}

}  // namespace

Api::Api(const EngineSettings& settings) : settings_(settings.kubernetes), store_id_(settings.store_id) {
    require_program("kubectl", "the Kubernetes client");
    if (!is_object_name(settings_.name_space)) {
        throw Error("{} is not the name of a namespace; correct `namespace` under `kubernetes` in the config",
                    quoted(settings_.name_space));
    }
    if (!is_object_name(settings_.dra_driver)) {
        throw Error(
            "{} is not the name of a DRA driver; correct `dra_driver` under `kubernetes` in the config",
            quoted(settings_.dra_driver));
    }
    path_prefix_ = server_path(
        kubectl({"config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}"}));
}

Words Api::kubectl(const Words& arguments) const {
    return concatenate({{"kubectl"}, settings_.options, {"--namespace=" + settings_.name_space}, arguments});
}

std::string Api::our_objects(std::string_view group, std::string_view kind) const {
    return fmt::format("{}/{}/namespaces/{}/{}?labelSelector={}", path_prefix_, group, settings_.name_space,
                       kind, platform::percent_encoded(fmt::format("{}={}", store_label, store_id_)));
}

std::vector<Node> Api::nodes(const std::string& selector) const {
    std::vector<Node> found;
    for_each_item(
        kubectl({"get", "--raw",
                 path_prefix_ + "/api/v1/nodes?labelSelector=" + platform::percent_encoded(selector)}),
        [&](const Json& item) { found.push_back(read_node(item)); });
    return found;
}

std::optional<Node> Api::node(const std::string& name) const {
    if (!is_object_name(name)) return std::nullopt;
    const Json object = ask_json(
        kubectl({"get", "node", name, "--ignore-not-found", "--show-managed-fields", "--output=json"}));
    if (object.is_null()) return std::nullopt;
    return read_node(object);
}

std::optional<Node> Api::node_with_dra_gpus(const std::string& name) const {
    std::optional<Node> found = node(name);
    if (found) found->dra_gpus = dra_gpus(name)[name];
    return found;
}

std::map<std::string, Offer> Api::dra_gpus(const std::string& only_node) const {
    const std::string selector =
        "spec.driver=" + settings_.dra_driver + (only_node.empty() ? "" : ",spec.nodeName=" + only_node);
    const std::string url = fmt::format("{}/apis/resource.k8s.io/v1/resourceslices?fieldSelector={}",
                                        path_prefix_, platform::percent_encoded(selector));
    // By node and pool, then by generation: only a pool's latest counts.
    std::map<std::pair<std::string, std::string>, std::map<Json, Offer>> pools;
    try {
        for_each_item(kubectl({"get", "--raw", url}), [&](const Json& slice) {
            auto& pool = pools[{text(slice, {"spec", "nodeName"}), text(slice, {"spec", "pool", "name"})}];
            add_whole_gpus(slice, settings_.dra_driver, pool[at(slice, {"spec", "pool", "generation"})]);
        });
    } catch (const Error& error) {
        if (!has_reason(error, "NotFound") && !has_reason(error, "Forbidden")) throw;
    }
    std::map<std::string, Offer> found;
    for (const auto& [pool, generations] : pools) {
        found[pool.first].installed += generations.rbegin()->second.installed;
        found[pool.first].healthy += generations.rbegin()->second.healthy;
    }
    return found;
}

void Api::set_hold_mark(const Node& seen, HoldMark mark) const {
    // Taints can be addressed only by position, so the version guards against a list that has shifted.
    Json patch = Json::array();
    patch.push_back({{"op", "replace"}, {"path", "/metadata/resourceVersion"}, {"value", seen.version}});
    for (std::size_t i = seen.taints.size(); i-- > 0;) {
        if (seen.taints[i].key == hold_taint)
            patch.push_back({{"op", "remove"}, {"path", fmt::format("/spec/taints/{}", i)}});
    }
    if (mark == HoldMark::cordon) {
        patch.push_back({{"op", "add"}, {"path", "/spec/unschedulable"}, {"value", true}});
    } else if (seen.our_cordon) {
        patch.push_back({{"op", "remove"}, {"path", "/spec/unschedulable"}});
    }
    if (mark == HoldMark::taint) {
        const Json taint{{"key", hold_taint}, {"effect", "NoSchedule"}};
        patch.push_back({{"op", "add"},
                         {"path", seen.taints.empty() ? "/spec/taints" : "/spec/taints/-"},
                         {"value", seen.taints.empty() ? Json::array({taint}) : taint}});
    }
    ask(kubectl({"patch", "node", seen.name, "--type=json", fmt::format("--field-manager={}", field_manager),
                 "--patch=" + dump_json<Json>(patch)}));
}

void Api::set_hold_condition(const std::string& node, const std::string& reason) const {
    set_condition(node, hold_condition, reason.empty() ? "Released" : "Defective", reason);
}

void Api::set_failure_condition(const std::string& node, Announced failure, const std::string& reason) const {
    if (failure == Announced::nothing) return set_condition(node, failure_condition, "NoFailure", "");
    set_condition(node, failure_condition, failure == Announced::own ? "OwnFault" : "MayBeShared", reason);
}

void Api::set_condition(const std::string& node, std::string_view type, std::string_view reason,
                        const std::string& message) const {
    const std::string now =
        format_time(std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
    Json patch;
    // A strategic merge matches conditions by type, and leaves the others as they are.
    patch["status"]["conditions"].push_back({{"type", type},
                                             {"status", message.empty() ? "False" : "True"},
                                             {"reason", reason},
                                             {"message", message},
                                             {"lastHeartbeatTime", now},
                                             {"lastTransitionTime", now}});
    ask(kubectl({"patch", "node", node, "--subresource=status", "--type=strategic",
                 "--patch=" + dump_json<Json>(patch)}));
}

std::map<std::string, bool> Api::jobs() const {
    std::map<std::string, bool> found;
    for_each_item(kubectl({"get", "--raw", our_objects("apis/batch/v1", "jobs")}), [&](const Json& job) {
        found[text(job, {"metadata", "name"})] =
            is_true(condition(job, "Failed")) || is_true(condition(job, "Complete"));
    });
    return found;
}

std::map<std::string, Pod> Api::pods() const {
    std::map<std::string, Pod> found;
    for_each_item(kubectl({"get", "--raw", our_objects("api/v1", "pods")}), [&](const Json& item) {
        found[text(item, {"metadata", "labels", job_label})] = read_pod(item);
    });
    return found;
}

std::optional<Pod> Api::pod(const std::string& name) const {
    const Json object = ask_json(kubectl({"get", "pod", name, "--ignore-not-found", "--output=json"}));
    if (object.is_null()) return std::nullopt;
    return read_pod(object);
}

Words Api::workloads_on(const std::string& node) const {
    const std::string url =
        path_prefix_ + "/api/v1/pods?fieldSelector=" +
        platform::percent_encoded("status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + node);
    Words names;
    for_each_item(kubectl({"get", "--raw", url}), [&](const Json& pod) {
        const Json& owners = at(pod, {"metadata", "ownerReferences"});
        const auto is_on_every_node = [](const Json& owner) {
            return text(owner, {"kind"}) == "DaemonSet" || text(owner, {"kind"}) == "Node";
        };
        if (std::none_of(owners.begin(), owners.end(), is_on_every_node))
            names.push_back(text(pod, {"metadata", "namespace"}) + '/' + text(pod, {"metadata", "name"}));
    });
    return names;
}

Words Api::nodes_of_job(const std::string& job) const {
    const bool is_selector = job.find('=') != std::string::npos;
    const std::size_t slash = is_selector ? std::string::npos : job.find('/');
    const std::string url = fmt::format(
        "{}/api/v1/{}pods?fieldSelector={}&labelSelector={}", path_prefix_,
        slash == std::string::npos ? ""
                                   : "namespaces/" + platform::percent_encoded(job.substr(0, slash)) + '/',
        platform::percent_encoded("status.phase=Running"),
        platform::percent_encoded(is_selector ? job : "job-name=" + job.substr(slash + 1)));
    std::set<std::string, NaturalLess> nodes;
    std::set<std::string> spaces;
    for_each_item(kubectl({"get", "--raw", url}), [&](const Json& pod) {
        nodes.insert(text(pod, {"spec", "nodeName"}));
        spaces.insert(text(pod, {"metadata", "namespace"}));
    });
    if (nodes.empty())
        throw Error("no pod of {} is running; give a Job's name, or a selector such as app=train",
                    quoted(job));
    if (spaces.size() > 1)
        throw Error("{} has pods in the namespaces {}; give NAMESPACE/NAME, or further labels", quoted(job),
                    join({spaces.begin(), spaces.end()}, ", "));
    return {nodes.begin(), nodes.end()};
}

std::map<std::string, std::string> Api::watch_pods() const {
    const std::string url =
        fmt::format("{}/api/v1/namespaces/{}/pods?fieldSelector={}&labelSelector={}", path_prefix_,
                    settings_.name_space, platform::percent_encoded("status.phase=Running"),
                    platform::percent_encoded("app.kubernetes.io/name=fleetvet-watch"));
    std::map<std::string, std::string> pods;
    for_each_item(kubectl({"get", "--raw", url}), [&](const Json& pod) {
        pods[text(pod, {"spec", "nodeName"})] = text(pod, {"metadata", "name"});
    });
    return pods;
}

Words Api::exec_command(const std::string& pod, const Words& command) const {
    return concatenate({kubectl({"exec", pod, "--container=watch", "--"}), command});
}

std::map<std::string, std::string> Api::admission_failures() const {
    const std::string url =
        fmt::format("{}/api/v1/namespaces/{}/events?fieldSelector={}", path_prefix_, settings_.name_space,
                    platform::percent_encoded("reason=FailedCreate"));
    std::map<std::string, std::string> found;
    for_each_item(kubectl({"get", "--raw", url}), [&](const Json& event) {
        found[text(event, {"involvedObject", "name"})] = text(event, {"message"});
    });
    return found;
}

void Api::create(std::span<const std::string> manifests) const {
    send_in_batches(kubectl({"create", "--filename=-"}), manifests);
}

void Api::create_if_absent(const std::string& manifest) const {
    try {
        create({&manifest, 1});
    } catch (const Error& error) {
        if (!has_reason(error, "AlreadyExists")) throw;
    }
}

void Api::delete_jobs(std::span<const std::string> names) const {
    // Given as arguments, they would be deleted at kubectl's limit of five a second.
    std::vector<std::string> manifests;
    for (const std::string& name : names)
        manifests.push_back(
            dump_json(Json{{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"metadata", {{"name", name}}}}));
    send_in_batches(
        kubectl({"delete", "--filename=-", "--cascade=background", "--wait=false", "--ignore-not-found"}),
        manifests);
}

Words Api::log_command(const std::string& pod) const {
    return kubectl({"logs", pod, fmt::format("--container={}", agent_container), "--follow"});
}

}  // namespace fleetvet::fleet::kubernetes
