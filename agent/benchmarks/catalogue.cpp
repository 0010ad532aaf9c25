#include "agent/benchmarks/catalogue.hpp"

#include <algorithm>
#include <array>

#include "core/base/text.hpp"
#include "microbench/descriptions.hpp"
#include "platform/paths.hpp"
#include "platform/yaml.hpp"

namespace fleetvet::agent {
namespace {

using platform::YamlValue;

constexpr std::array kind_names{"count", "number", "size", "duration", "text", "list", "list of sizes"};
constexpr std::array hardware_keys{"host", "gpu", "several_gpus", "rdma"};

template <typename Enum>
Enum one_of(const auto& names, const YamlValue& value) {
    const auto found = std::find(names.begin(), names.end(), value.text());
    if (found == names.end()) value.fail(suggest(value.text(), {names.begin(), names.end()}));
    return static_cast<Enum>(found - names.begin());
}

void add_parameters(const YamlValue& map, std::vector<ParameterSpec>& parameters) {
    for (const YamlValue& one : map.entries()) {
        one.allow_only({"kind", "summary", "choices"});
        const YamlValue* choices = one.find("choices");
        parameters.push_back({one.key(), one_of<ParameterKind>(kind_names, one.at("kind")),
                              one.at("summary").text(),
                              choices == nullptr ? std::vector<std::string>() : choices->texts()});
    }
}

std::vector<CatalogueEntry> make_catalogue() {
    const YamlValue shared =
        YamlValue::parse(std::string(microbench::shared_parameters()), "shared_parameters.yaml");
    std::vector<CatalogueEntry> entries;
    for (const microbench::Description& description : microbench::descriptions()) {
        const YamlValue map = YamlValue::parse(std::string(description.yaml), std::string(description.name));
        map.allow_only({"summary", "hardware", "optional", "timeout", "parameters", "shares"});
        CatalogueEntry entry{description.name, description.worker,
                             one_of<Hardware>(hardware_keys, map.at("hardware")), map.at("summary").text(),
                             map.at("timeout").duration()};
        if (const YamlValue* optional = map.find("optional")) entry.optional = optional->boolean();
        if (const YamlValue* own = map.find("parameters")) add_parameters(*own, entry.parameters);
        if (const YamlValue* sets = map.find("shares")) {
            for (const std::string& name : sets->texts()) add_parameters(shared.at(name), entry.parameters);
        }
        entries.push_back(std::move(entry));
    }
    return entries;
}

}  // namespace

std::span<const CatalogueEntry> catalogue() {
    static const std::vector<CatalogueEntry> entries = make_catalogue();
    return entries;
}

const CatalogueEntry* find_benchmark(std::string_view name) {
    const auto found = std::ranges::find(catalogue(), name, &CatalogueEntry::name);
    return found == catalogue().end() ? nullptr : &*found;
}

std::vector<std::string> benchmark_names() {
    std::vector<std::string> names;
    for (const CatalogueEntry& entry : catalogue()) names.emplace_back(entry.name);
    return names;
}

bool has_hardware(const Inventory& inventory, Hardware hardware) {
    const std::size_t gpus = inventory.gpu_vendor->suite.empty() ? inventory.gpus.size() : 0;
    switch (hardware) {
        case Hardware::gpu: return gpus > 0;
        case Hardware::several_gpus: return gpus > 1;
        case Hardware::rdma: return !inventory.rdma_devices.empty();
        case Hardware::host: break;
    }
    return true;
}

std::string_view to_string(Hardware hardware) {
    constexpr std::array names{"CPU", "NVIDIA GPU", "pair of NVIDIA GPUs", "RDMA card"};
    return names.at(static_cast<std::size_t>(hardware));
}

std::string_view to_string(ParameterKind kind) {
    return kind_names.at(static_cast<std::size_t>(kind));
}

bool is_built(std::string_view worker) {
    std::error_code ignored;
    return std::filesystem::exists(worker_program(worker), ignored);
}

std::filesystem::path worker_program(std::string_view worker) {
    return platform::worker_folder() / ("fleetvet-" + std::string(worker));
}

}  // namespace fleetvet::agent
