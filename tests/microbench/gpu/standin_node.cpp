#include "tests/microbench/gpu/standin_node.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"

namespace fleetvet::testing {

const Record& Printed::of(std::string_view metric, std::string_view device, std::string_view peer) const {
    const auto matches = [&](const Record& record) {
        return record.metric == metric && record.device == device && record.peer == peer;
    };
    if (const auto count = std::ranges::count_if(records, matches); count != 1) {
        throw Error("{} records are for '{}' of '{}' '{}'; problems: {}", count, metric, device, peer,
                    join(problems(), "; "));
    }
    return *std::ranges::find_if(records, matches);
}

void Printed::expect_steps(double value, std::string_view metric, std::string_view device,
                           std::string_view peer) const {
    const Record& record = of(metric, device, peer);
    ASSERT_EQ(record.outcome, Outcome::ok) << record.detail;
    for (const double step : record.values)
        ASSERT_NEAR(step, value, value * 1e-5) << metric << ' ' << device << ' ' << peer;
}

std::vector<std::string> Printed::problems() const {
    std::vector<std::string> lines;
    for (const Record& record : records) {
        if (record.outcome == Outcome::ok) continue;
        std::vector<std::string> words{std::string(to_string(record.outcome)), record.device, record.peer,
                                       record.metric};
        std::erase(words, "");
        lines.push_back(join(words, " ") + ": " + record.detail);
    }
    return lines;
}

std::vector<std::string> Printed::devices_with(std::string_view metric) const {
    std::vector<std::string> devices;
    for (const Record& record : records) {
        if (record.metric == metric && record.outcome == Outcome::ok) devices.push_back(record.device);
    }
    std::ranges::sort(devices, NaturalLess{});
    return devices;
}

Printed records_in(const Finished& finished) {
    EXPECT_EQ(finished.err.find("stand-in refuses"), std::string::npos) << finished.err;
    Printed printed;
    for (const std::string& line : split(finished.out, '\n')) {
        if (line.starts_with('{')) printed.records.push_back(parse_record(line));
    }
    return printed;
}

StandinNode::StandinNode(int gpus, const std::string& settings) {
    std::filesystem::create_directory(system.root() / "events");
    system.files.write("dev/kmsg", "");
    environment = {{"LD_LIBRARY_PATH", build_folder() / "tests/gpu_standin/lib"},
                   {"GPU_STANDIN", fmt::format("gpus={} {}", gpus, settings)},
                   {"GPU_STANDIN_STATE", system.root() / "events"},
                   {"FLEETVET_ROOT", system.root()}};
    for (int gpu = 0; gpu < gpus; ++gpu) {
        const std::string folder = "sys/bus/pci/devices/" + address_of(gpu);
        system.add_gpu(address_of(gpu));
        system.files.write(folder + "/numa_node", gpu < gpus / 2 ? "0\n" : "1\n");
        system.files.write(folder + "/local_cpulist", "0-63,128-191\n");
        std::filesystem::create_symlink("../../drivers/nvidia", system.root() / folder / "driver");
    }
}

Printed StandinNode::worker(const std::string& command) const {
    std::vector<std::string> words = split(command, ' ');
    words[0] = build_folder() / "libexec/fleetvet" / ("fleetvet-" + words[0]);
    const Finished finished = Running(words, environment).wait();
    EXPECT_EQ(finished.status, 0) << finished.err;
    return records_in(finished);
}

Printed StandinNode::run(const std::string& benchmarks, const std::vector<std::string>& options) const {
    Operator user;
    user.environment = environment;
    const std::string suite = user.files.write("suite.yaml", "settle: 0s\nbenchmarks: " + benchmarks);
    std::vector<std::string> arguments{"run", "--json", "--suite", suite};
    arguments.insert(arguments.end(), options.begin(), options.end());
    const Finished finished = user(arguments);
    EXPECT_NE(finished.status, 2) << finished.err;
    return records_in(finished);
}

void StandinNode::take_off_bus(int gpu) const {
    system.files.write("sys/bus/pci/devices/" + address_of(gpu) + "/config", std::string(64, '\xff'));
}

void StandinNode::break_library(const std::string& name) {
    system.files.write("broken/" + name, "");
    environment["LD_LIBRARY_PATH"].insert(0, (system.root() / "broken:").string());
}

std::string StandinNode::address_of(int gpu) {
    return fmt::format("0000:{:02x}:00.0", 0x10 + 8 * gpu);
}

}  // namespace fleetvet::testing
