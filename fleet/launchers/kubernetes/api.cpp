#include "fleet/launchers/kubernetes/api.hpp"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "platform/http/url.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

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

/// kubectl gives the server's reason as in "Error from server (NotFound): ...".
bool has_reason(const Error& error, std::string_view reason) {
    return std::string_view(error.what()).find(fmt::format("({})", reason)) != std::string_view::npos;
}

/// Null if the command prints nothing.
Json ask_json(const Words& command) {
    const std::string output = join(ask(command), "\n");
    if (output.empty()) return {};
    return parse_object(output);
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
