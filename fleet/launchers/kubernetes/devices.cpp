#include "fleet/launchers/kubernetes/devices.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/results/gpu_vendor.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

using Offers = std::map<std::string, Offer>;

/// No node has more RDMA cards. A larger offer counts shares of the cards, and one share opens them all.
constexpr std::int64_t max_rdma_cards = 16;

bool is_rdma(const std::string& resource, const EngineSettings::Kubernetes& settings) {
    return resource != settings.gpu_resource &&
           std::ranges::any_of(settings.rdma_resources, [&](const std::string& pattern) {
               return matches_pattern(pattern, resource);
           });
}

/// Whole GPUs, shares of them, and partitions. A resource that the site names replaces the usual ones.
bool is_surely_gpu(const std::string& resource, const EngineSettings::Kubernetes& settings) {
    return resource == settings.gpu_resource || resource == settings.gpu_resource + ".shared" ||
           std::ranges::any_of(gpu_vendors, [&](const GpuVendor* vendor) {
               return matches_pattern(vendor->partition_resource, resource) ||
                      (resource == vendor->resource && settings.gpu_resource == nvidia_vendor.resource);
           });
}

/// All that may be GPUs. It does no harm to reserve something else, but it would to hold a node for it.
Offers gpu_offers(const Node& node, const EngineSettings::Kubernetes& settings) {
    Offers offers = node.resources;
    std::erase_if(offers, [&](const auto& offer) {
        const std::string& name = offer.first;
        const bool is_gpu = is_surely_gpu(name, settings) || matches_pattern("*/*gpu*", name);
        return !is_gpu || is_rdma(name, settings);
    });
    return offers;
}

std::int64_t reserved_gpus(const Node& node, const EngineSettings::Kubernetes& settings) {
    if (node.dra_gpus.healthy < node.dra_gpus.installed) return 0;
    std::int64_t from_plugins = 0;
    for (const auto& [name, offer] : gpu_offers(node, settings)) {
        if (offer.healthy >= offer.installed) {
            from_plugins += offer.healthy;
        } else if (is_surely_gpu(name, settings)) {
            return 0;
        }
    }
    return std::max(from_plugins, node.dra_gpus.healthy);  // both may offer the same GPUs
}

/// The GPUs of the DRA driver, where those of a plugin have the name of their resource.
constexpr std::string_view dra_name = "GPUs";

}  // namespace

DeviceRequest device_request(const Node& node, const EngineSettings::Kubernetes& settings) {
    DeviceRequest request{.dra_gpus = node.dra_gpus.healthy, .reserved_gpus = reserved_gpus(node, settings)};
    for (const auto& [name, offer] : gpu_offers(node, settings)) {
        if (offer.healthy > 0) request.gpus[name] = offer.healthy;
    }
    for (const auto& [name, offer] : node.resources) {
        if (offer.healthy > 0 && is_rdma(name, settings))
            request.rdma[name] = offer.healthy > max_rdma_cards ? 1 : offer.healthy;
    }
    return request;
}

std::string plugin_outage(const Node& node, const EngineSettings::Kubernetes& settings) {
    const Offers offers = gpu_offers(node, settings);
    std::int64_t installed = node.dra_gpus.installed;
    for (const auto& [name, offer] : offers) {
        if (offer.installed > 0 && offer.healthy == 0)
            return fmt::format("its device plugin offers none of its {} {}", offer.installed, name);
        installed += offer.installed;
    }
    // Five minutes after a plugin has gone, the kubelet sets its capacity to 0 too.
    if (installed > 0 || (offers.empty() && !node.labelled_gpu)) return "";
    return fmt::format(
        "it offers no GPU as {} or through the DRA driver {}; start its device plugin, or correct "
        "`gpu_resource` or `dra_driver` under `kubernetes` in the config",
        printable(settings.gpu_resource), settings.dra_driver);
}

std::string gpu_obstacle(const Node& node, const EngineSettings::Kubernetes& settings) {
    if (node.dra_gpus.healthy < node.dra_gpus.installed)
        return "no claim can take all of its GPUs while their DRA driver has tainted one";
    return plugin_outage(node, settings);
}

std::optional<EngineGpuHealth> gpu_health(const Node& node, const EngineSettings::Kubernetes& settings) {
    if (!node.ready) return std::nullopt;  // it has only its last word to show
    std::optional<EngineGpuHealth> health;
    Words faults;
    const auto add = [&](std::string_view source, const Offer& offer, std::string_view what) {
        if (!health) health.emplace();
        const std::int64_t unhealthy = offer.installed - offer.healthy;
        if (unhealthy <= 0) return;
        health->unhealthy += static_cast<std::size_t>(unhealthy);
        faults.push_back(fmt::format("{} marks {} of the node's {} {} unhealthy", source, unhealthy,
                                     offer.installed, what));
    };
    for (const auto& [name, offer] : gpu_offers(node, settings)) {
        if (offer.healthy > 0 && is_surely_gpu(name, settings)) add("the device plugin", offer, name);
    }
    if (node.dra_gpus.installed > 0) add("the DRA driver", node.dra_gpus, dra_name);
    if (health) health->detail = join(faults, ", and ");
    return health;
}

std::string gpu_shortfall(const Node& node, const EngineSettings::Kubernetes& settings) {
    if (const auto health = gpu_health(node, settings); health && health->unhealthy > 0)
        return health->detail;
    Offers offers = gpu_offers(node, settings);
    std::erase_if(offers, [&](const auto& offer) { return !is_surely_gpu(offer.first, settings); });
    offers[std::string(dra_name)] = node.dra_gpus;
    std::int64_t healthy = 0;
    for (const auto& [name, offer] : offers) {
        if (offer.healthy < offer.installed)
            return fmt::format("it offers {} of its {} {}", offer.healthy, offer.installed, name);
        healthy += offer.healthy;
    }
    // A GPU that is gone after a reboot leaves the capacity too. Only the words of `gpu_health` remember it.
    const auto words = split(node.hold_reason, ' ');
    for (std::size_t i = 0; i + 3 < words.size(); ++i) {
        if (words[i] != "node's" || !words[i + 3].starts_with("unhealthy")) continue;
        if (const auto before = parse_integer(words[i + 1]); before && healthy < *before) {
            return fmt::format(
                "it had {} {} when it was held, and offers {}; if that is meant, release it with --force",
                *before, words[i + 2], healthy);
        }
    }
    return "";
}

}  // namespace fleetvet::fleet::kubernetes
