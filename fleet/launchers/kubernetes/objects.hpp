#pragma once

// The objects of the Kubernetes API that fleetvet reads, as plain values.

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/time.hpp"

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

using Json = nlohmann::json;

/// Throws `Error` unless kubectl has printed a JSON object.
[[nodiscard]] Json parse_object(std::string_view output);

/// The value under a path of keys, or null, which iterates as an empty list.
[[nodiscard]] const Json& at(const Json& root, std::initializer_list<std::string_view> path);

/// The same, or an empty text for anything but a string.
[[nodiscard]] std::string text(const Json& root, std::initializer_list<std::string_view> path);

/// The condition of that type, or null; and whether a condition is true.
[[nodiscard]] const Json& condition(const Json& object, std::string_view type);
[[nodiscard]] bool is_true(const Json& entry);

[[nodiscard]] Node read_node(const Json& object);
[[nodiscard]] Pod read_pod(const Json& object);

/// Counts the whole GPUs of a ResourceSlice.
void add_whole_gpus(const Json& slice, const std::string& driver, Offer& offer);

}  // namespace fleetvet::fleet::kubernetes
