#include "agent/suite/profile.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/suite/shipped.hpp"
#include "core/base/text.hpp"
#include "core/results/settings.hpp"
#include "platform/devices/nccl_settings.hpp"
#include "platform/yaml.hpp"

namespace fleetvet::agent {
namespace {

bool is_variable_name(std::string_view name) {
    const std::string lower = to_lower(name);
    return !lower.empty() &&
           lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

/// A list, or one text with commas as in CUDA_VISIBLE_DEVICES.
std::vector<std::size_t> read_order(const platform::YamlValue& value) {
    const std::vector<std::string> items = value.is_list() ? value.texts() : split(value.text(), ',');
    std::vector<std::size_t> order;
    for (const std::string& item : items) {
        const std::int64_t device = parse_integer(trim(item)).value_or(-1);
        if (device < 0 || device >= std::ssize(items) ||
            std::ranges::count(order, static_cast<std::size_t>(device)) > 0) {
            value.fail(fmt::format("{} does not fit: an order of {} has each of 0 to {} once", quoted(item),
                                   counted(items.size(), "device"), items.size() - 1));
        }
        order.push_back(static_cast<std::size_t>(device));
    }
    return order;
}

void read_orders(const platform::YamlValue& orders, Profile& profile) {
    for (const platform::YamlValue& value : orders.entries()) {
        const std::int64_t degree = parse_integer(value.key()).value_or(0);
        const std::vector<std::size_t> order = read_order(value);
        if (degree < 1 || order.empty() || std::ssize(order) % degree != 0) {
            value.fail(fmt::format("the key is a tensor-parallel degree, which must divide the {}",
                                   counted(order.size(), "device")));
        }
        profile.device_orders[static_cast<std::size_t>(degree)] = order;
    }
}

}  // namespace

Profile load_profile(const std::string& name_or_path) {
    if (name_or_path.empty()) return {};
    const std::filesystem::path path = find_config("profile", name_or_path);
    const platform::YamlValue file = platform::YamlValue::load(path);
    file.allow_only({"description", "environment", "device_orders", "tensor_parallel"});
    Profile profile{.name = path.stem()};
    if (const platform::YamlValue* description = file.find("description"))
        profile.description = description->text();
    if (const platform::YamlValue* environment = file.find("environment")) {
        for (const platform::YamlValue& value : environment->entries()) {
            if (!is_variable_name(value.key()))
                value.fail("a variable's name has only letters, digits and '_'");
            profile.environment[value.key()] = value.text();
        }
    }
    if (const platform::YamlValue* orders = file.find("device_orders")) read_orders(*orders, profile);
    if (const platform::YamlValue* degree = file.find("tensor_parallel")) {
        profile.tensor_parallel = static_cast<std::size_t>(degree->integer());
        if (!profile.device_orders.contains(profile.tensor_parallel))
            degree->fail("device_orders has no order for it");
    }
    return profile;
}

platform::Variables platform_settings(const std::filesystem::path& root) {
    return platform::with_nccl_files(platform::current_environment(), root);
}

platform::Variables profile_additions(const Profile& profile, const platform::Variables& platform,
                                      const Inventory& inventory) {
    platform::Variables additions = profile.environment;
    const auto order = profile.device_orders.find(profile.tensor_parallel);
    // Accelerators of other makers are not in the inventory, and there the profile is taken at its word.
    if (order != profile.device_orders.end() &&
        (inventory.gpus.empty() || inventory.gpus.size() == order->second.size())) {
        additions.emplace("CUDA_VISIBLE_DEVICES", fmt::format("{}", fmt::join(order->second, ",")));
    }
    std::erase_if(additions, [&](const auto& variable) { return platform.contains(variable.first); });
    return additions;
}

Versions recorded_settings(const Profile& profile, const platform::Variables& platform,
                           const Inventory& inventory) {
    platform::Variables in_force = profile_additions(profile, platform, inventory);
    in_force.insert(platform.begin(), platform.end());
    Versions settings;
    if (!profile.name.empty()) settings["profile"] = profile.name;
    for (const auto& [name, value] : in_force) {
        // Only known families are kept, since any other variable may hold a secret.
        const bool is_of_rocm = name.starts_with("RCCL_") || name.starts_with("HSA_") ||
                                name == "HIP_VISIBLE_DEVICES" || name == amd_vendor.visible_devices;
        if ((is_of_rocm && inventory.gpu_vendor == &amd_vendor) || name.starts_with("NCCL_") ||
            name == "CUDA_VISIBLE_DEVICES" || name == "CUDA_DEVICE_ORDER" || name == "CUDA_LAUNCH_BLOCKING" ||
            name == "CUDA_DEVICE_MAX_CONNECTIONS" || name == "NVIDIA_TF32_OVERRIDE") {
            settings["env:" + name] = without_secret(name, value);
        }
    }
    return settings;
}

}  // namespace fleetvet::agent
