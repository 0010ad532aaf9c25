#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/doctor/doctor.hpp"
#include "core/base/text.hpp"

namespace fleetvet::agent {
namespace {

struct Harm {
    std::string_view variable;
    std::string_view value;  ///< A pattern, in lower case.
    Hardware matters_with;
    std::string_view effect;
};

// After "Environment Variables" in NVIDIA's NCCL user guide, and CUDA's own.
constexpr std::array<Harm, 17> harms{{
    {"NCCL_P2P_DISABLE", "1", Hardware::host,
     "sends traffic between GPUs through host memory instead of NVLink or PCIe"},
    {"NCCL_P2P_LEVEL", "loc", Hardware::host, "turns off direct traffic between GPUs"},
    {"NCCL_P2P_LEVEL", "0", Hardware::host, "turns off direct traffic between GPUs"},
    {"NCCL_SHM_DISABLE", "1", Hardware::host, "makes GPUs with no direct path talk through the network"},
    {"NCCL_IB_DISABLE", "1", Hardware::rdma, "leaves this node's RDMA cards unused, for IP sockets"},
    {"NCCL_NET", "socket", Hardware::rdma, "leaves this node's RDMA cards unused, for IP sockets"},
    {"NCCL_NET_GDR_LEVEL", "loc", Hardware::rdma, "turns off GPUDirect RDMA"},
    {"NCCL_NET_GDR_LEVEL", "0", Hardware::rdma, "turns off GPUDirect RDMA"},
    {"NCCL_ALGO", "*", Hardware::host, "overrides NCCL's choice of algorithm for every size"},
    {"NCCL_PROTO", "*", Hardware::host,
     "overrides NCCL's choice of protocol, and LL128 corrupts data where it is not supported"},
    {"NCCL_MAX_NCHANNELS", "*", Hardware::host,
     "limits the channels of a collective, and with them its bandwidth"},
    {"NCCL_SOCKET_IFNAME", "lo", Hardware::host, "keeps NCCL from reaching any other node"},
    {"NCCL_DEBUG", "trace", Hardware::host, "logs every call, which slows small collectives"},
    {"CUDA_LAUNCH_BLOCKING", "1", Hardware::host, "makes every kernel launch wait, so that nothing overlaps"},
    {"NVIDIA_TF32_OVERRIDE", "0", Hardware::host, "makes TF32 products run at the speed of FP32"},
    {"CUDA_VISIBLE_DEVICES", "", Hardware::gpu, "hides every GPU"},
    {"CUDA_VISIBLE_DEVICES", "-1", Hardware::gpu, "hides every GPU"},
}};

std::string assignment(const std::string& name, const std::string& value) {
    return printable(name + '=' + value);
}

void check_device_order(const Profile& profile, const platform::Variables& in_force,
                        const Inventory& inventory, std::vector<Check>& checks) {
    const std::size_t gpus = inventory.gpus.size();
    const auto order = profile.device_orders.find(profile.tensor_parallel);
    if (order != profile.device_orders.end() && gpus > 0 && order->second.size() != gpus) {
        checks.push_back({"settings", Check::Status::warning,
                          fmt::format("the profile orders {} and this node has {}, so its order is not used",
                                      counted(order->second.size(), "device"), gpus),
                          "use this machine's own profile; `fleetvet order` recommends an order"});
    }
    const auto visible = in_force.find(std::string(inventory.gpu_vendor->visible_devices));
    if (visible == in_force.end() || visible->second.empty() || visible->second == "-1") return;
    if (const std::size_t shown = split(visible->second, ',').size(); shown < gpus) {
        checks.push_back({"settings", Check::Status::warning,
                          fmt::format("{} leaves {} of {} GPUs unmeasured",
                                      assignment(visible->first, visible->second), gpus - shown, gpus),
                          "unset it, or ask the scheduler for the whole node"});
    }
}

}  // namespace

std::vector<Check> examine_settings(const Profile& profile, const platform::Variables& platform,
                                    const Inventory& inventory) {
    std::vector<Check> checks;
    platform::Variables in_force = profile_additions(profile, platform, inventory);
    in_force.insert(platform.begin(), platform.end());

    for (const auto& [name, wanted] : profile.environment) {
        if (in_force.at(name) == wanted) continue;
        checks.push_back({"settings", Check::Status::warning,
                          fmt::format("{} is kept, though the profile has {}",
                                      assignment(name, in_force.at(name)), quoted(wanted)),
                          "unset it if it is a leftover and not the platform's own"});
    }
    for (const Harm& harm : harms) {
        const auto set = in_force.find(std::string(harm.variable));
        if (set == in_force.end() || !matches_pattern(harm.value, to_lower(set->second)) ||
            !has_hardware(inventory, harm.matters_with))
            continue;
        const auto chosen = profile.environment.find(set->first);
        if (chosen != profile.environment.end() && chosen->second == set->second) continue;
        checks.push_back({"settings", Check::Status::warning,
                          fmt::format("{} {}", assignment(set->first, set->second), harm.effect),
                          "unset it; if the platform needs it, name it in a profile"});
    }
    check_device_order(profile, in_force, inventory, checks);

    std::vector<std::string> recorded;
    for (const auto& [name, value] : recorded_settings(profile, platform, inventory)) {
        recorded.push_back(assignment(name.substr(name.find(':') + 1), value));
    }
    if (!recorded.empty())
        checks.insert(checks.begin(),
                      {"settings", Check::Status::ok, "recorded with GPU results: " + join(recorded, " ")});
    return checks;
}

}  // namespace fleetvet::agent
