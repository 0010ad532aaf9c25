// Burns in a large synthetic delivery, and holds the memory and time of its late rounds against its early
// ones.
//
//     build/tests/perf/accept_scale [NODES [ROUNDS [DIP_CHANCE [SEED]]]]
//
// The agents are replayed inside this process, so all of a round's time is overhead. Each node has 8 GPUs and
// two benchmarks. With DIP_CHANCE, that share of a sound node's runs is 5 to 15% slow. Five nodes have
// faults. With CERTIFICATE=FILE in the environment, it keeps the page.

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "platform/files.hpp"
#include "report/html/certificate.hpp"
#include "tests/fleet/acceptance/replayed_delivery.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

constexpr std::size_t faulty_nodes = 5;

void add_faults(testing::ReplayedDelivery::Run& run, std::size_t rounds, double dip_chance) {
    if (run.random.uniform() < dip_chance) run.scale(run.random.uniform(0.85, 0.95));
    if (run.benchmark != "gemm") return;
    if (run.node == "n1" && run.round == 2) run.end_with(Outcome::failed, 0);
    if (run.node == "n2") run.scale(0.92, 1);
    if (run.node == "n3" && run.round == rounds) run.scale(0.8, 2);
    if (run.node == "n4" && run.round % 5 == 1) run.scale(0.8, 3);
    if (run.node == "n5" && run.random.uniform() < 0.5) run.scale(0.8, 4);
}

double resident_megabytes() {
    const std::vector<std::string> pages = split(platform::read_file("/proc/self/statm"), ' ');
    return parse_number(pages.at(1)).value() * static_cast<double>(::sysconf(_SC_PAGESIZE)) / 1e6;
}

/// The median of each tenth of the rounds, and the last of those against the first and the fourth. A
/// judgement reads up to 30 earlier results of a device, so by the fourth tenth of 100 rounds it reads all
/// that it ever will.
void print_course(const char* what, std::span<const double> by_round) {
    const std::size_t tenth = by_round.size() / 10;
    std::vector<double> medians;
    fmt::print("{}:", what);
    for (std::size_t i = 0; i < 10; ++i)
        fmt::print(" {:.3g}", medians.emplace_back(median_of(by_round.subspan(i * tenth, tenth))));
    fmt::print("; the last tenth is {:.2f} times the first, and {:.2f} times the fourth\n",
               medians[9] / medians[0], medians[9] / medians[3]);
}

void burn_in(std::size_t nodes, std::size_t rounds, double dip_chance, std::uint64_t seed) {
    const testing::Scratch files;
    history::Store store(files.path("fleet.db"), history::Store::IfMissing::create);
    testing::ReplayedDelivery delivery(nodes, 8, seed);
    delivery.job.spec = {{"*", "*", "rate", "TFLOP/s", 650, "a synthetic spec", false, "spec.yaml:2"}};
    delivery.alter = [&](auto& run) { add_faults(run, rounds, dip_chance); };
    std::vector<double> megabytes;
    std::vector<double> seconds;
    std::clock_t before = std::clock();
    delivery.on_round = [&](std::size_t) {
        megabytes.push_back(resident_megabytes());
        const std::clock_t now = std::clock();
        seconds.push_back(static_cast<double>(now - std::exchange(before, now)) / CLOCKS_PER_SEC);
    };
    const Acceptance acceptance = delivery.accept(store, rounds);
    const std::string page = report::certificate_html(acceptance);
    print_course("resident MB", megabytes);
    print_course("CPU seconds a round", seconds);
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    fmt::print("at most {} MB, with the certificate of {:.1f} MB, which took {:.1f} s\n",
               usage.ru_maxrss * 1024 / 1'000'000, static_cast<double>(page.size()) / 1e6,
               static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
    const std::span<const DeliveredNode> all = acceptance.nodes;
    const auto count = [](auto some, Disposition disposition) {
        return std::ranges::count(some, disposition, &DeliveredNode::disposition);
    };
    const auto sound = all.subspan(faulty_nodes);
    fmt::print(
        "{} of {} faulty nodes are rejected. Of {} sound ones, {} are rejected and {} not certified; {} did "
        "not pass every round\n",
        count(all.first(faulty_nodes), Disposition::rejected), faulty_nodes, sound.size(),
        count(sound, Disposition::rejected), count(sound, Disposition::untested),
        std::ranges::count_if(sound, [&](const auto& node) { return node.whole_rounds < rounds; }));
    for (const DeliveredNode& node : sound) {
        if (!node.reason.empty()) fmt::print("  {}: {}\n", node.node, node.reason);
    }
    if (const char* path = std::getenv("CERTIFICATE")) platform::save_file(path, page);
}

}  // namespace
}  // namespace fleetvet

int main(int argc, char** argv) {
    const auto argument = [&](int index, double otherwise) {
        return index < argc ? fleetvet::parse_number(argv[index]).value_or(otherwise) : otherwise;
    };
    fleetvet::burn_in(static_cast<std::size_t>(std::max(argument(1, 1000), 20.0)),
                      static_cast<std::size_t>(std::max(argument(2, 100), 10.0)), argument(3, 0),
                      static_cast<std::uint64_t>(argument(4, 1)));
}
