#include "agent/inventory/cohort.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/files.hpp"

namespace fleetvet::agent {
namespace {

using Models = std::set<std::string>;

bool is_alphanumeric(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

/// "Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz" becomes "xeon-gold-6248".
std::string slug(std::string_view name) {
    constexpr std::array<std::string_view, 6> filler{"r", "tm", "cpu", "processor", "intel", "amd"};
    std::string text = to_lower(name.substr(0, name.find('@')));
    std::ranges::replace_if(
        text, [](char c) { return !is_alphanumeric(c); }, ' ');
    std::vector<std::string> words;
    for (const std::string& word : split(text, ' ')) {
        if (word == "core" && !words.empty() && parse_integer(words.back())) {
            words.pop_back();
        } else if (!word.empty() && std::ranges::count(filler, word) == 0) {
            words.push_back(word);
        }
    }
    return join(words, "-");
}

std::string host_class(const Inventory& inventory) {
    const std::string machine = slug(inventory.machine);
    const std::string cpu = slug(inventory.cpu_model);
    return (machine.empty() ? "" : machine + '_') + (cpu.empty() ? "unknown-cpu" : cpu);
}

/// By PCI device number, which unlike the product name does not need a working driver.
Models present_gpus(const Inventory& inventory) {
    Models models;
    for (const platform::PciGpu& gpu : inventory.gpus)
        models.insert(to_lower(inventory.gpu_vendor->name) + '-' +
                      slug(gpu.part.substr(gpu.part.find(':') + 1)));
    return models;
}

/// A planted file could make a node's GPUs seem to have vanished, so one that is not trusted counts as none.
std::string remembered_in(const std::filesystem::path& file) {
    try {
        return std::string(trim(read_private_file(file).value_or("")));
    } catch (const Error&) {
        return "";
    }
}

/// The file holds the host's class, then one GPU model a line.
Models class_gpus(const Inventory& inventory, const std::filesystem::path& file) {
    Models present = present_gpus(inventory);
    const std::vector<std::string> lines = split(remembered_in(file), '\n');
    if (lines.empty() || lines[0] != host_class(inventory)) return present;
    const Models remembered(lines.begin() + 1, lines.end());
    return std::ranges::includes(remembered, present) ? remembered : present;
}

}  // namespace

std::filesystem::path cohort_file(const std::filesystem::path& state_folder, const std::string& node) {
    return node_folder(state_folder, node) / "cohort";
}

Cohort derive_cohort(const Inventory& inventory, const std::filesystem::path& file) {
    Cohort cohort{.name = host_class(inventory)};
    const Models present = present_gpus(inventory);
    for (const std::string& model : class_gpus(inventory, file)) {
        cohort.name += '_' + model;
        if (!present.contains(model)) cohort.vanished_gpus.push_back(model);
    }
    return cohort;
}

void recall_gpu_vendor(const Cohort& cohort, const std::filesystem::path& root, Inventory& inventory) {
    if (!inventory.gpus.empty() || cohort.vanished_gpus.empty()) return;
    for (const GpuVendor* vendor : gpu_vendors) {
        if (cohort.vanished_gpus[0].starts_with(to_lower(vendor->name)))
            set_gpu_vendor(inventory, *vendor, root);
    }
}

void remember_cohort(const Inventory& inventory, const std::filesystem::path& file) {
    std::string text = host_class(inventory);
    for (const std::string& model : class_gpus(inventory, file)) text += '\n' + model;
    if (remembered_in(file) == text) return;
    try {
        write_private_file(file, text + '\n');
    } catch (const Error&) {
        return;  // `doctor` reports a state folder that cannot be written
    }
}

}  // namespace fleetvet::agent
