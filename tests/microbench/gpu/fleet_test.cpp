// Faults staged on nodes of eight stand-in GPUs, through the real `run`, `learn` and `judge`.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "platform/yaml.hpp"
#include "tests/microbench/gpu/standin_node.hpp"

namespace fleetvet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Judged {
    std::string verdict;
    std::set<std::string> devices;  ///< Those that its problems name.
    std::string text;               ///< Its causes, and every finding's message.
};

class Fleet {
public:
    /// Measures a node. Each has GPUs of its own, whose rates differ by up to 0.3%.
    void measure(const std::string& name, const std::string& fault) {
        const std::size_t seed = seeds_.emplace(name, seeds_.size()).first->second;
        // Only a hang is given a short deadline, so that a slow machine cannot turn anything else into one.
        const std::string suite = fmt::format(
            R"(
  - {{name: gpu-memory, params: {{{0}, size: 8KiB, pattern_passes: 1}}}}
  - {{name: gpu-copy, params: {{{0}, size: 4KiB, methods: [ce]}}}}
  - {{name: gpu-gemm, params: {{{0}, precisions: [bf16], shapes: [32]}}}}
  - {{name: nccl, params: {{{0}, operations: [allreduce], sizes: [4KiB], stall_timeout: {1}}}}}
  - {{name: train-step, params: {{{0}, models: [16x16], tokens: 16, forms: [data], attention: [none],
      stall_timeout: {1}}}}}
  - {{name: gpu-burn, params: {{busy_wait: 1ms, shape: "32", duration: 2s, steps: 40}}}})",
            "busy_wait: 1ms, warm_up: 1ms, min_steps: 5, max_steps: 5",
            fault.find("hang") != std::string::npos ? "1s" : "60s");
        const StandinNode node(8, fmt::format("memory=262144 jitter=0.003 seed={} {}", seed, fault));
        EXPECT_THAT(node.run(suite, {"--node", name, "--db", database_}).records, ::testing::Not(IsEmpty()));
    }

    void import(const std::vector<Record>& records) {
        std::string lines;
        for (const Record& record : records) lines += to_json_line(record) + '\n';
        const Finished finished =
            user_({"import", user_.files.write("records.jsonl", lines), "--db", database_});
        EXPECT_EQ(finished.status, 0) << finished.err;
    }

    void learn() {
        const Finished finished = user_({"learn", "--db", database_});
        EXPECT_EQ(finished.status, 0) << finished.err;
    }

    [[nodiscard]] std::map<std::string, Judged> judge() const {
        const Finished finished = user_({"judge", "--json", "--db", database_});
        const platform::YamlValue printed = platform::YamlValue::parse(finished.out, "judge");
        std::map<std::string, Judged> nodes;
        for (const platform::YamlValue& node : printed.at("nodes").items()) {
            Judged& judged = nodes[node.at("node").text()];
            judged.verdict = node.at("verdict").text();
            for (const platform::YamlValue& problem : node.at("problems").items()) {
                for (const std::string& device : problem.at("devices").texts()) judged.devices.insert(device);
                judged.text += problem.at("cause").text() + '\n';
            }
            for (const platform::YamlValue& finding : node.at("findings").items())
                judged.text += finding.at("message").text() + '\n';
        }
        return nodes;
    }

private:
    Operator user_;
    std::string database_ = user_.files.path("fleet.db");
    std::map<std::string, std::size_t> seeds_;
};

struct Staged {
    std::string node;
    std::string fault;
    std::string verdict;
    std::set<std::string> devices;
    std::string words;
};

TEST(StagedFaults, EachReachesItsVerdictAndItsDevice) {
    const std::vector<Staged> staged{
        {"slow", "gpu3.gemm_speed=0.8", "defective", {"gpu3"}, "compute is slow"},
        {"narrow", "gpu6.pcie_width=8", "defective", {"gpu6"}, "lost lanes"},
        {"nvlink", "gpu5.nvlinks=17 gpu5.nvlink_speed=0.9", "defective", {"gpu5"}, "NVLink"},
        {"hot", "gpu2.sag_after=1.4", "defective", {"gpu2"}, "slows as it heats"},
        {"flipped", "gpu4.flip_at=6", "defective", {"gpu4"}, "different bits"},
        {"ecc", "gpu1.ecc_per_load=20000", "defective", {"gpu1"}, "ECC errors"},
        {"lost", "gpu7.lost=1", "defective", {"gpu7"}, "gpu7 is lost"},
        {"falls-off", "gpu0.lost_at=6", "defective", {"gpu0"}, "lost under load"},
        {"hung", "gpu2.hang_collectives=1", "inconclusive", {}, "nccl"},
        {"busy", "gpu1.busy=1", "inconclusive", {}, "in use"},
        {"no-driver", "no_driver=1", "inconclusive", {}, "none can be used"},
    };
    const std::vector<std::string> sound{"sound1", "sound2", "sound3", "sound4", "sound5", "sound6"};
    Fleet fleet;
    for (const std::string& name : sound) fleet.measure(name, "");
    for (const Staged& each : staged) fleet.measure(each.node, each.fault);
    fleet.measure("pair", "gpu1.weak_peer=6");
    fleet.learn();

    std::map<std::string, Judged> judged = fleet.judge();
    for (const std::string& name : sound) EXPECT_EQ(judged[name].verdict, "healthy") << judged[name].text;
    for (const Staged& each : staged) {
        const Judged& node = judged[each.node];
        SCOPED_TRACE(each.node + ":\n" + node.text);
        EXPECT_EQ(node.verdict, each.verdict);
        EXPECT_EQ(node.devices, each.devices);
        EXPECT_THAT(node.text, HasSubstr(each.words));
    }
    // Nothing tells which end of a single link is at fault.
    EXPECT_EQ(judged["pair"].verdict, "defective");
    EXPECT_THAT(judged["pair"].devices, ::testing::IsSubsetOf({"gpu1", "gpu6"}));
    EXPECT_THAT(judged["pair"].text, HasSubstr("the link between GPUs is slow"));

    // A hang that repeats while the others finish is a fault. A wrong result comes and goes.
    // Whatever else passes now is forgiven.
    fleet.measure("hung", "gpu2.hang_collectives=1");
    for (const char* name : {"busy", "no-driver", "lost", "flipped"}) fleet.measure(name, "");
    judged = fleet.judge();
    EXPECT_EQ(judged["hung"].verdict, "defective") << judged["hung"].text;
    EXPECT_EQ(judged["flipped"].verdict, "defective") << judged["flipped"].text;
    for (const char* name : {"busy", "no-driver", "lost"}) {
        EXPECT_EQ(judged[name].verdict, "healthy") << name << ":\n" << judged[name].text;
    }
}

/// Eight equal GPUs of a node that is alone in its cohort.
void add_node(std::vector<Record>& records, const std::string& node, const std::string& model,
              double teraflops, double memory, double host_copy) {
    for (int gpu = 0; gpu < 8; ++gpu) {
        const auto add = [&](const char* benchmark, const char* metric, const char* unit, double value) {
            records.push_back({.node = node,
                               .benchmark = benchmark,
                               .metric = metric,
                               .device = fmt::format("gpu{}", gpu),
                               .unit = unit,
                               .better = Better::higher,
                               .values = {value},
                               .cohort = node,
                               .model = model});
        };
        add("gpu-gemm", "bf16_8192x8192x8192", "TFLOP/s", teraflops);
        add("gpu-memory", "copy_1GiB", "GB/s", memory);
        add("gpu-copy", "h2d_ce_256MiB", "GB/s", host_copy);
    }
}

TEST(Floors, CatchANodeThatIsSlowThroughoutAndSpareOtherModels) {
    // The sound figures are published ones, with host copies as over PCIe 3.0.
    std::vector<Record> records;
    add_node(records, "h100", "NVIDIA H100 80GB HBM3", 794, 3000, 12);
    add_node(records, "a100", "NVIDIA A100-SXM4-40GB", 266, 1156, 12);
    add_node(records, "slow-compute", "NVIDIA H100 80GB HBM3", 300, 3000, 12);
    add_node(records, "slow-memory", "NVIDIA H100 80GB HBM3", 794, 1500, 12);
    add_node(records, "slow-link", "NVIDIA H100 80GB HBM3", 794, 3000, 6);
    add_node(records, "h100-card", "NVIDIA H100 PCIe", 400, 1500, 12);
    add_node(records, "h200-card", "NVIDIA H200 NVL", 400, 1500, 12);
    add_node(records, "power-capped", "NVIDIA H100 80GB HBM3", 794 / 2.0, 3000, 12);  // at half the speed
    add_node(records, "desktop-card", "NVIDIA RTX A1000", 20, 150, 6);
    add_node(records, "unknown", "NVIDIA Z1", 1, 1, 1);
    Fleet fleet;
    fleet.import(records);
    std::vector<std::string> defective;
    for (const auto& [name, node] : fleet.judge()) {
        if (node.verdict == "defective") defective.push_back(name);
    }
    EXPECT_THAT(defective, ElementsAre("slow-compute", "slow-link", "slow-memory"));
}

TEST(Floors, LieWellBelowTheirModelsRatings) {
    const platform::YamlValue file = platform::YamlValue::load(source_folder() / "data/gpu-floors.yaml");
    std::size_t checked = 0;
    for (const platform::YamlValue& rating : file.at("ratings").items()) {
        for (const platform::YamlValue& floor : file.at("floors").items()) {
            if (floor.at("model").text() != rating.at("model").text()) continue;
            const bool compute = floor.at("unit").text() == "TFLOP/s";
            if (!compute && floor.at("benchmark").text() != "gpu-memory") continue;
            const double share = floor.at("limit").number() / rating.at(compute ? "bf16" : "memory").number();
            EXPECT_THAT(share, ::testing::AllOf(::testing::Gt(0.33), ::testing::Le(compute ? 0.35 : 0.6)))
                << rating.at("model").text();
            ++checked;
        }
    }
    EXPECT_EQ(checked, 2 * file.at("ratings").items().size());
}

}  // namespace
}  // namespace fleetvet::testing
