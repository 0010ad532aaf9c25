// What an agent's pod asks of a Kubernetes node. tests/rigs/kubernetes shows what the cluster makes of that.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "agent/health/gpu_health.hpp"
#include "fleet/dispatch/engine_health.hpp"
#include "fleet/launchers/kubernetes/job.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

using Json = nlohmann::json;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

Node node_with(std::map<std::string, Offer> resources) {
    return {.name = "n1", .ready = true, .resources = std::move(resources), .millicores = 64'000};
}

Json pod_on(const Node& node, const EngineSettings& settings = {}) {
    return Json::parse(JobTemplate(settings).manifest("job", {}, node))["spec"]["template"]["spec"];
}

Json agent_resources(const Json& pod) {
    return pod["containers"][0]["resources"];
}

/// Of two variables with one name, the later counts.
std::string variable_in(const Json& pod, const std::string& name) {
    std::string value;
    for (const Json& variable : pod["containers"][0]["env"]) {
        if (variable["name"] == name) value = variable["value"];
    }
    return value;
}

TEST(KubernetesPod, AsksForTheGpusUnderEachOfTheirNamesAndForNoOtherDevice) {
    EngineSettings settings;
    settings.kubernetes.gpu_resource = "nvidia.com/h100";
    const Json pod = pod_on(node_with({{"nvidia.com/h100", {2, 2}},
                                       {"nvidia.com/gpu", {1, 1}},
                                       {"nvidia.com/gpu.shared", {4, 4}},
                                       {"nvidia.com/mig-1g.10gb", {7, 7}},
                                       {"nvidia.com/mig-3g.40gb", {0, 0}},
                                       {"smarter-devices/fuse", {20, 20}}}),
                            settings);
    EXPECT_EQ(agent_resources(pod),
              Json::parse(R"({"requests": {"cpu": "32000m"}, "limits": {"nvidia.com/h100": "2",
        "nvidia.com/gpu": "1", "nvidia.com/gpu.shared": "4", "nvidia.com/mig-1g.10gb": "7"}})"));
    EXPECT_EQ(variable_in(pod, "FLEETVET_RESERVED_GPUS"), "14");
    EXPECT_FALSE(pod.contains("hostNetwork"));
}

TEST(KubernetesPod, TakesMostOfTheCpuAndSeesNoGpuWhereNoneIsOffered) {
    const Json pod = pod_on(node_with({}));
    EXPECT_EQ(agent_resources(pod), Json::parse(R"({"requests": {"cpu": "48000m"}})"));
    EXPECT_EQ(variable_in(pod, "NVIDIA_VISIBLE_DEVICES"), "void");
    EXPECT_EQ(variable_in(pod, "FLEETVET_RESERVED_GPUS"), "0");
}

TEST(KubernetesPod, AsksForEveryRdmaCardButForOneShare) {
    const Json pod = pod_on(node_with({{"rdma/ib", {8, 8}},
                                       {"rdma/rdma_shared_device_a", {63, 63}},
                                       {"nvidia.com/gpudirect_rdma", {4, 4}},
                                       {"rdma/down", {63, 0}}}));
    EXPECT_EQ(agent_resources(pod)["limits"],
              Json::parse(
                  R"({"rdma/ib": "8", "rdma/rdma_shared_device_a": "1", "nvidia.com/gpudirect_rdma": "4"})"));
    EXPECT_EQ(variable_in(pod, "FLEETVET_RESERVED_GPUS"), "0");
    EXPECT_EQ(pod["hostNetwork"], true);
    EXPECT_EQ(pod["dnsPolicy"], "ClusterFirstWithHostNet");
}

TEST(KubernetesPod, TakesAPatchOfItsRdmaDevicesButNotOfItsGpus) {
    const testing::Scratch files;
    EngineSettings settings;
    settings.kubernetes.pod_patch =
        files.write("patch.json", R"({"spec": {"hostNetwork": null, "containers": [{
        "name": "agent", "resources": {"limits": {"nvidia.com/gpu": "1", "rdma/ib": "2"}},
        "env": [{"name": "FLEETVET_RESERVED_GPUS", "value": "99"}]}]}})");
    const Json pod = pod_on(node_with({{"nvidia.com/gpu", {8, 8}}, {"rdma/ib", {8, 8}}}), settings);
    EXPECT_EQ(agent_resources(pod)["limits"], Json::parse(R"({"nvidia.com/gpu": "8", "rdma/ib": "2"})"));
    EXPECT_EQ(variable_in(pod, "FLEETVET_RESERVED_GPUS"), "8");
    EXPECT_FALSE(pod.contains("hostNetwork"));
}

TEST(KubernetesPod, ToleratesOnlyOurOwnCordon) {
    const Json toleration{
        {"key", "node.kubernetes.io/unschedulable"}, {"operator", "Exists"}, {"effect", "NoSchedule"}};
    const JobTemplate job({});
    Node node = node_with({});
    EXPECT_THAT(pod_on(node)["tolerations"].get<std::vector<Json>>(), Not(Contains(toleration)));
    node.cordoned = true;
    node.taints = {{"node.kubernetes.io/unschedulable", "", "NoSchedule"}};
    EXPECT_EQ(job.obstacle(node), "it is cordoned");
    node.our_cordon = Time{};
    EXPECT_EQ(job.obstacle(node), "");
    EXPECT_THAT(pod_on(node)["tolerations"].get<std::vector<Json>>(), Contains(toleration));
}

TEST(KubernetesPod, IsKeptOffByACordonThoughItsPatchToleratesEveryTaint) {
    const testing::Scratch files;
    EngineSettings settings;
    settings.kubernetes.pod_patch = files.write("patch.json", R"({"spec": {"tolerations": [
        {"operator": "Exists"}, {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}})");
    Node node = node_with({});
    node.taints = {{"pool", "a", "NoSchedule"}};
    const auto tolerated = [&] {
        std::vector<std::string> taints;
        const Json pod = pod_on(node, settings);
        for (const Json& one : pod["tolerations"])
            taints.push_back(one.value("key", "") + ':' + one.value("effect", ""));
        return taints;
    };
    EXPECT_THAT(tolerated(),
                ::testing::UnorderedElementsAre("fleetvet/held:NoSchedule", "nvidia.com/gpu:NoSchedule",
                                                "pool:NoSchedule", ":NoExecute"));
    node.our_cordon = Time{};
    EXPECT_THAT(tolerated(), Contains("node.kubernetes.io/unschedulable:NoSchedule"));
}

TEST(KubernetesPod, ReservesNoGpuWhileAShareIsUnhealthy) {
    const Json pod = pod_on(node_with({{"nvidia.com/gpu", {32, 28}}}));
    EXPECT_EQ(agent_resources(pod)["limits"]["nvidia.com/gpu"], "28");
    EXPECT_EQ(variable_in(pod, "FLEETVET_RESERVED_GPUS"), "0");
    EXPECT_EQ(variable_in(pod_on(node_with({{"example.com/gpu-share", {32, 28}}})), "FLEETVET_RESERVED_GPUS"),
              "0");
}

TEST(KubernetesPod, GoesToNoNodeWhoseGpusItCannotTake) {
    const JobTemplate job({});
    EXPECT_THAT(job.obstacle(node_with({{"nvidia.com/gpu", {8, 0}}})), HasSubstr("offers none of its 8"));
    EXPECT_THAT(job.obstacle(node_with({{"nvidia.com/gpu", {0, 0}}})), HasSubstr("start its device plugin"));
    Node renamed = node_with({{"example.com/card", {8, 8}}});
    renamed.labelled_gpu = true;
    EXPECT_THAT(job.obstacle(renamed), HasSubstr("correct `gpu_resource`"));
    renamed.dra_gpus = {8, 8};
    EXPECT_EQ(job.obstacle(renamed), "");
}

TEST(KubernetesPod, DoesNotHaveItsNodeIfTheBusShowsMoreGpusThanItReserved) {
    agent::MonitorContext context;
    EXPECT_EQ(agent::unreserved_gpus(context, 0), "");
    context.inventory.gpus.resize(8);
    EXPECT_THAT(agent::unreserved_gpus(context, 0), HasSubstr("given 0 of the node's 8 GPUs"));
    EXPECT_THAT(agent::unreserved_gpus(context, 7), HasSubstr("given 7 of the node's 8 GPUs"));
}

TEST(KubernetesHealth, CountsUnhealthyGpusButNotThoseOfAPluginThatIsDown) {
    EXPECT_EQ(gpu_health(node_with({{"nvidia.com/gpu", {8, 6}}}), {}).value_or(EngineGpuHealth{}).detail,
              "the device plugin marks 2 of the node's 8 nvidia.com/gpu unhealthy");
    EXPECT_FALSE(gpu_health(node_with({{"nvidia.com/gpu", {8, 0}}}), {}));
    EXPECT_FALSE(gpu_health(node_with({{"rdma/ib", {8, 7}}}), {}));
}

TEST(KubernetesHealth, ReservesButDoesNotJudgeADeviceThatOnlyHasGpuInItsName) {
    const Node node = node_with({{"nvidia.com/gpu", {8, 8}}, {"example.com/gpudirect-nic", {2, 1}}});
    EXPECT_EQ(gpu_health(node, {}).value_or(EngineGpuHealth{9}).unhealthy, 0U);
    EXPECT_EQ(gpu_shortfall(node, {}), "");
    EXPECT_EQ(agent_resources(pod_on(node))["limits"]["example.com/gpudirect-nic"], "1");
    EXPECT_EQ(variable_in(pod_on(node), "FLEETVET_RESERVED_GPUS"), "8");
    for (const char* name :
         {"nvidia.com/gpu.shared", "nvidia.com/mig-1g.10gb", "amd.com/gpu", "amd.com/cpx_nps4"})
        EXPECT_EQ(gpu_health(node_with({{name, {7, 6}}}), {}).value_or(EngineGpuHealth{}).unhealthy, 1U);
}

TEST(KubernetesHealth, AHeldNodeMustOfferAsManyHealthyGpusAsItHad) {
    const auto shortfall = [](Offer now) {
        Node node = node_with({{"nvidia.com/gpu", {8, 7}}});
        node.hold_reason = "fleetvet: " + gpu_health(node, {}).value_or(EngineGpuHealth{}).detail;
        node.resources["nvidia.com/gpu"] = now;
        return gpu_shortfall(node, {});
    };
    EXPECT_EQ(shortfall({8, 8}), "");
    EXPECT_THAT(shortfall({8, 7}), HasSubstr("marks 1 of the node's 8"));
    EXPECT_THAT(shortfall({8, 0}), HasSubstr("offers 0 of its 8"));
    EXPECT_THAT(shortfall({7, 7}), HasSubstr("had 8 nvidia.com/gpu when it was held, and offers 7"));
}

TEST(KubernetesHealth, NamesTheGpuOnlyIfTheReadingLacksJustSoMany) {
    const std::vector<Record> reading{{.metric = "gpu_count", .values = {3}},
                                      {.device = "gpu0", .outcome = Outcome::failed},
                                      {.metric = "pcie_width", .device = "gpu1", .values = {16}},
                                      {.metric = "pcie_width", .device = "gpu3", .values = {16}}};
    const auto devices = [&](std::size_t unhealthy) {
        std::vector<std::string> named;
        for (const Record& record : engine_health_records({unhealthy}, {}, reading))
            named.push_back(record.device);
        return named;
    };
    EXPECT_THAT(devices(0), IsEmpty());
    EXPECT_THAT(devices(1), ::testing::ElementsAre("gpu2"));
    EXPECT_THAT(devices(2), ::testing::ElementsAre(""));
}

}  // namespace
}  // namespace fleetvet::fleet::kubernetes
