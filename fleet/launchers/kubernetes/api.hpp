#pragma once

// The Kubernetes API, reached through kubectl, as plain values.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/launchers/client.hpp"

namespace fleetvet::fleet::kubernetes {

/// configs/kubernetes/ and docs/guides/kubernetes.md repeat these names.
inline constexpr std::string_view field_manager = "fleetvet";
inline constexpr std::string_view hold_taint = "fleetvet/held";
inline constexpr std::string_view hold_condition = "FleetvetHeld";
inline constexpr std::string_view failure_condition = "FleetvetFailing";
inline constexpr std::string_view store_label = "fleetvet/store";
inline constexpr std::string_view job_label = "fleetvet/job";
inline constexpr std::string_view agent_container = "agent";

struct Taint {
    std::string key;
    std::string value;
    std::string effect;
};

/// A node's devices of one kind.
struct Offer {
    std::int64_t installed = 0;
    std::int64_t healthy = 0;  ///< In use or not.
};

/// What a node says of itself, from its own `watch`.
enum class Announced { nothing, may_be_shared, own };

struct Node {
    std::string name;
    std::string version;  ///< Changes with every write to the node.
    std::string address;  ///< Its first InternalIP, if it has one.
    bool ready = false;
    bool cordoned = false;

    /// When we cordoned it. The API server notes who has set each field, so a cordon that someone has lifted
    /// and made anew is not ours.
    std::optional<Time> our_cordon;
    bool shares_cordon =
        false;  ///< Someone has applied our cordon as theirs too. `our_cordon` is then empty.

    std::vector<Taint> taints;
    std::string hold_reason;                 ///< The message of our condition, while that is true.
    bool labelled_gpu = false;               ///< By NVIDIA's GPU Operator.
    std::map<std::string, Offer> resources;  ///< The extended ones, such as nvidia.com/gpu.
    Offer dra_gpus;                          ///< Not in the node's object: see `Api::dra_gpus`.
    std::int64_t millicores = 0;
    Announced failure = Announced::nothing;
};

/// How a node shows that we hold it. Earlier versions knew only the taint, which DaemonSets do not tolerate.
enum class HoldMark { none, cordon, taint };

struct Pod {
    enum class Stage {
        unscheduled,
        starting,
        running,
        ended,     ///< Its agent ran, and there is a log.
        rejected,  ///< It failed before its agent ran.
    };

    std::string name;
    Stage stage = Stage::unscheduled;
    bool being_deleted = false;
    std::string cause;    ///< Kubernetes' word for what is wrong, such as ImagePullBackOff; or nothing.
    std::string message;  ///< Its sentence about that.
};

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
