#pragma once

// The Kubernetes API, reached through kubectl.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/launchers/client.hpp"
#include "fleet/launchers/kubernetes/objects.hpp"

namespace fleetvet::fleet::kubernetes {

/// How a node shows that we hold it. Earlier versions knew only the taint, which DaemonSets do not tolerate.
enum class HoldMark { none, cordon, taint };

/// Every function throws `Error` with kubectl's words, and may be called from any thread. Lists are read a
/// page at a time, since kubectl would hold a whole fleet's objects in memory before printing any.
class Api {
public:
    explicit Api(const EngineSettings& settings);

    [[nodiscard]] std::vector<Node> nodes(const std::string& selector = {}) const;
    [[nodiscard]] std::optional<Node> node(const std::string& name) const;
    [[nodiscard]] std::optional<Node> node_with_dra_gpus(const std::string& name) const;

    /// The whole GPUs that the DRA driver offers, by node. None if the server has no resource.k8s.io/v1, or
    /// does not let us list its slices.
    [[nodiscard]] std::map<std::string, Offer> dra_gpus(const std::string& only_node = {}) const;

    /// Replaces our mark in one write. Fails if anyone has written to the node since `seen` was read.
    void set_hold_mark(const Node& seen, HoldMark mark) const;

    /// Our condition is true while there is a reason.
    void set_hold_condition(const std::string& node, const std::string& reason) const;

    void set_failure_condition(const std::string& node, Announced failure, const std::string& reason) const;

    /// This store's Jobs by name, and whether each is over.
    [[nodiscard]] std::map<std::string, bool> jobs() const;

    /// This store's pods, by the name of their Job.
    [[nodiscard]] std::map<std::string, Pod> pods() const;
    [[nodiscard]] std::optional<Pod> pod(const std::string& name) const;

    /// The pods of any namespace that have not ended on the node, as "namespace/name". Those that every node
    /// has, a DaemonSet's and the kubelet's own, are left out.
    [[nodiscard]] Words workloads_on(const std::string& node) const;

    /// The nodes of the running pods of `job`: a Job's NAME or NAMESPACE/NAME, or a selector of labels, which
    /// has an `=`. Throws `Error` if there are none, or some in several namespaces.
    [[nodiscard]] Words nodes_of_job(const std::string& job) const;

    /// The running pods of configs/kubernetes/watch.yaml, by node; and the command that runs one in such a
    /// pod.
    [[nodiscard]] std::map<std::string, std::string> watch_pods() const;
    [[nodiscard]] Words exec_command(const std::string& pod, const Words& command) const;

    /// Why the API server would not admit a Job's pod, by the name of the Job.
    [[nodiscard]] std::map<std::string, std::string> admission_failures() const;

    /// After an error, some of them may exist.
    void create(std::span<const std::string> manifests) const;

    /// One that is there already is no error.
    void create_if_absent(const std::string& manifest) const;

    /// With their pods, and without waiting for those to end. A Job that is gone already is no error.
    void delete_jobs(std::span<const std::string> names) const;

    /// The command that prints an agent's output from its first line to its last.
    [[nodiscard]] Words log_command(const std::string& pod) const;

private:
    /// It is true while there is a `message`.
    void set_condition(const std::string& node, std::string_view type, std::string_view reason,
                       const std::string& message) const;
    [[nodiscard]] Words kubectl(const Words& arguments) const;
    [[nodiscard]] std::string our_objects(std::string_view group, std::string_view kind) const;

    EngineSettings::Kubernetes settings_;
    std::string store_id_;
    std::string path_prefix_;
};

}  // namespace fleetvet::fleet::kubernetes
