#pragma once

// Where storage benchmarks work. A suite's targets travel among a benchmark's parameters, so the controller,
// the agent and the worker all read them from there:
//
//     named_targets=hot,warm  target.hot.path=/mnt/hot  target.hot.cache=2TiB  target.warm.path=s3://b/p
//
// A record of a target has its name as the `device`, and in front of the metric.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::inline core {

/// docs/reference/storage.md describes each key.
struct StorageTarget {
    std::string name;
    std::string path;            ///< An absolute folder, or s3://BUCKET/PREFIX.
    std::string manifest;        ///< A file that lists the data set's members.
    bool read_only = false;      ///< It holds a user's data set, and nothing is ever written there.
    std::optional<bool> shared;  ///< Unless given, the kind of file system decides.
    std::size_t max_nodes = 8;   ///< That load it at once, if it is shared.
    std::uint64_t cache_bytes = 0;
    std::string same_as;  ///< The target that is another view of the same store.
    std::string copy_of;  ///< The target that is replicated to this one.
    std::string endpoint;
    std::string region;
    std::string profile;
    std::string addressing;

    /// The target through which data reaches this one, or nothing.
    [[nodiscard]] const std::string& origin() const { return same_as.empty() ? copy_of : same_as; }
};

/// The name of the target that `--dir` gives.
inline constexpr std::string_view dir_target = "dir";

/// The `model` of a shared target's records starts with this. The kind of file system follows.
inline constexpr std::string_view shared_model_prefix = "shared ";

/// Follows a target's name and an underscore: how many requests its service answered with "slow down".
inline constexpr std::string_view throttled_metric = "throttled";

[[nodiscard]] constexpr bool is_storage_benchmark(std::string_view name) {
    return name.starts_with("storage-");
}

[[nodiscard]] constexpr bool is_s3(std::string_view path) {
    return path.starts_with("s3://");
}

/// Whether `path` is `folder` or lies below it, by their spelling alone.
[[nodiscard]] bool lies_in(std::string_view path, std::string_view folder);

/// A parameter's value, or an empty text.
using ParameterLookup = std::function<std::string(const std::string& name)>;

[[nodiscard]] std::string target_parameter(std::string_view target, std::string_view key);

/// Throws `Error` if the parameters have no such target.
[[nodiscard]] StorageTarget read_target(const std::string& name, const ParameterLookup& parameter);

/// Why `benchmark` cannot use `target`; empty if it can.
[[nodiscard]] std::string_view misfit(std::string_view benchmark, const StorageTarget& target);

/// The folder `dir` alone if that is given; else those listed in `targets`; else each that suits `benchmark`.
[[nodiscard]] std::vector<StorageTarget> chosen_targets(std::string_view benchmark,
                                                        const ParameterLookup& parameter);

}  // namespace fleetvet::inline core
