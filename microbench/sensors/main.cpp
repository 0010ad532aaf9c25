// Prints one reading of all of the node that is no GPU or RDMA port. Its counters hold totals; the agent
// takes a reading before the load and one after it, and reports the growth.
//
//     sources=all     Or `fast`, `counters` or names of sources, with commas between.
//     timeout=1m      No source is given longer.

#include <array>
#include <cstdlib>

#include "microbench/sensors/sources.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/devices/pci.hpp"

namespace fleetvet::microbench::sensors {
namespace {

std::vector<SourceReading> read_chosen(const Parameters& parameters) {
    return read_sources(choose_sources(parameters.list("sources", "all")), platform::system_root(),
                        parameters.duration("timeout", std::chrono::minutes{1}));
}

void print_reading(const Parameters& parameters) {
    for (Record& record : records_of(read_chosen(parameters))) emit(std::move(record));
}

/// For `doctor`: a record for each source, with its name as the metric.
void print_sources(const Parameters& parameters) {
    for (const SourceReading& reading : read_chosen(parameters)) {
        const Record& first = reading.records.at(0);
        Record record{.metric = std::string(reading.source), .values = {1}};
        if (first.outcome == Outcome::unsupported) {
            record = {.metric = record.metric,
                      .outcome = reading.is_silent ? Outcome::timeout : Outcome::unsupported,
                      .detail = first.detail};
        }
        emit(std::move(record));
    }
}

}  // namespace
}  // namespace fleetvet::microbench::sensors

int main(int argc, char** argv) {
    using namespace fleetvet::microbench;
    const std::array<WorkerBenchmark, 2> benchmarks{
        {{"node-health", sensors::print_reading}, {"node-sources", sensors::print_sources}}};
    // The thread of a silent source may wake, and must not meet the destructors of static objects.
    std::_Exit(worker_main(argc, argv, benchmarks));
}
