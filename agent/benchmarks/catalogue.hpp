#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/inventory/inventory.hpp"
#include "core/base/time.hpp"

namespace fleetvet::agent {

/// The kinds that a worker's `Parameters` reads. A list is passed with commas between its items.
enum class ParameterKind { count, number, size, duration, text, list, size_list };

struct ParameterSpec {
    std::string name;
    ParameterKind kind = ParameterKind::text;
    std::string summary;
    std::vector<std::string> choices;  ///< Of a text or of a list's items. Empty allows any.
};

/// The hardware that a benchmark measures. On a node that has it, measuring nothing is never healthy.
enum class Hardware { host, gpu, several_gpus, rdma };

/// A benchmark that ships with fleetvet, as it describes itself at the top of its file in microbench/.
struct CatalogueEntry {
    std::string_view name;
    std::string_view worker;  ///< The program is libexec/fleetvet/fleetvet-<worker>.
    Hardware hardware = Hardware::host;
    std::string summary;
    Duration timeout{};
    std::vector<ParameterSpec> parameters;
    bool optional = false;  ///< It needs a library that a site may do without, so its absence is no fault.
};

[[nodiscard]] std::span<const CatalogueEntry> catalogue();

/// Null if there is none of that name.
[[nodiscard]] const CatalogueEntry* find_benchmark(std::string_view name);

[[nodiscard]] std::vector<std::string> benchmark_names();

[[nodiscard]] bool has_hardware(const Inventory& inventory, Hardware hardware);

/// As in "this node has no ...": "NVIDIA GPU".
[[nodiscard]] std::string_view to_string(Hardware hardware);
[[nodiscard]] std::string_view to_string(ParameterKind kind);

/// Where the worker's program is, or would be if it had been built.
[[nodiscard]] std::filesystem::path worker_program(std::string_view worker);
[[nodiscard]] bool is_built(std::string_view worker);

}  // namespace fleetvet::agent
