#include "validator/triage/node_signs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "core/results/monitors.hpp"
#include "core/stats/ecdf.hpp"
#include "core/stats/medians.hpp"
#include "validator/triage/rank_comparison.hpp"
#include "validator/triage/slow_ranks.hpp"

namespace fleetvet::validator {
namespace {

using SignWeight = NodeSign::Weight;

bool is_of_ports(const Record& record) {
    return record.benchmark == rdma_health_monitor;
}

void add_own_faults(const NodeReadings& readings, std::vector<NodeSign>& signs) {
    for (const auto& [node, records] : readings) {
        for (const Record& record : records) {
            const bool has_failed = record.outcome == Outcome::failed;
            // A dark port may never have had a cable: only the count of active ones tells.
            if (record.metric == "link_up" ||
                (!has_failed && (record.outcome != Outcome::ok || record.fault == FaultKind::none)))
                continue;
            const bool slows = record.fault == FaultKind::thermal || record.fault == FaultKind::power ||
                               record.fault == FaultKind::link;
            signs.push_back({.node = node,
                             .kind = record.metric,
                             .weight = has_failed ? SignWeight::failure
                                       : slows    ? SignWeight::slows
                                                  : SignWeight::remark,
                             .is_of_network = is_of_ports(record),
                             .message = record.detail});
        }
    }
}

struct Capacity {
    const char* metric;
    const char* what;
    bool scales_speed;  ///< Half of it takes twice the time.
};

constexpr std::array capacities{
    Capacity{"link_rate", "a link rate", true},       Capacity{"pcie_width", "a PCIe width", true},
    Capacity{"pcie_speed", "a PCIe speed", true},     Capacity{"pcie_generation", "a PCIe link", false},
    Capacity{"nvlinks_up", "an NVLink count", false}, Capacity{"power_limit", "a power limit", false},
    Capacity{"gpu_count", "a GPU count", false}};

/// Against the same device of the other nodes, since a node's slots and ports may differ by design.
void add_low_capacities(const NodeReadings& readings, std::vector<NodeSign>& signs) {
    constexpr double same_from = 0.97;
    using Slot = std::tuple<std::string_view, std::string_view, const Capacity*>;
    std::map<Slot, std::vector<const Record*>> slots;
    for (const auto& [node, records] : readings) {
        for (const Record& record : records) {
            const auto* capacity = std::ranges::find(capacities, record.metric, &Capacity::metric);
            if (capacity != capacities.end() && !record.values.empty())
                slots[{record.cohort, record.device, capacity}].push_back(&record);
        }
    }
    for (const auto& [slot, records] : slots) {
        const Capacity& capacity = *std::get<2>(slot);
        std::vector<double> values;
        for (const Record* record : records) values.push_back(record->values[0]);
        const double usual = upper_median(std::move(values));
        for (const Record* record : records) {
            const double value = record->values[0];
            if (value >= same_from * usual) continue;
            NodeSign& sign = signs.emplace_back(NodeSign{
                .node = record->node, .kind = record->metric, .is_of_network = is_of_ports(*record)});
            if (capacity.scales_speed && value > 0) sign.slowdown = usual / value - 1;
            sign.message = fmt::format("{} has {} of {:g} {}, against {:g} on the other nodes",
                                       record->device.empty() ? "it" : record->device, capacity.what, value,
                                       record->unit, usual);
        }
    }
}

void add_dark_ports(const NodeReadings& readings, std::vector<NodeSign>& signs) {
    std::map<std::string_view, std::vector<double>> of_cohort;
    std::map<std::string_view, double> active;
    for (const auto& [node, records] : readings) {
        const auto is_unread = [](const Record& record) {
            return is_of_ports(record) &&
                   (record.outcome == Outcome::timeout || record.outcome == Outcome::error) &&
                   record.device.empty();
        };
        if (records.empty() || std::ranges::any_of(records, is_unread)) continue;
        of_cohort[records[0].cohort].push_back(
            active[node] = static_cast<double>(std::ranges::count_if(records, [](const Record& record) {
                return record.metric == "link_up" && record.outcome == Outcome::ok;
            })));
    }
    std::map<std::string_view, double> usual;
    for (auto& [cohort, counts] : of_cohort) usual[cohort] = upper_median(std::move(counts));
    for (const auto& [node, count] : active) {
        const std::vector<Record>& records = readings.at(std::string(node));
        const double expected = usual[records[0].cohort];
        if (count >= expected) continue;
        NodeSign sign{.node = std::string(node),
                      .kind = "link_up",
                      .weight = SignWeight::failure,
                      .is_of_network = true};
        if (count > 0) sign.slowdown = expected / count - 1;
        sign.message =
            fmt::format("its active RDMA ports number {}, against {} on the other nodes", count, expected);
        for (const Record& record : records) {
            if (record.metric == "link_up" && record.outcome != Outcome::ok)
                sign.message += "; " + record.detail;
        }
        signs.push_back(std::move(sign));
    }
}

/// A busy fabric always has a few of these, so a node must have many, and ten times as many as the others.
void add_port_errors(const NodeReadings& readings, std::vector<NodeSign>& signs) {
    constexpr double factor = 10;
    for (const auto& [metric, what, many] : {std::tuple{"link_errors", "link errors", 10.0},
                                             {"pcie_errors", "PCIe errors", 10.0},
                                             {"discards", "discarded packets", 100.0},
                                             {"retries", "retransmissions", 1000.0}}) {
        std::vector<const Record*> worst;  // of each node
        for (const auto& [node, records] : readings) {
            const Record* most = nullptr;
            for (const Record& record : records) {
                if (record.metric == metric && !record.values.empty() &&
                    (most == nullptr || record.values[0] > most->values[0]))
                    most = &record;
            }
            if (most != nullptr) worst.push_back(most);
        }
        std::vector<double> counts;
        counts.reserve(worst.size());
        for (const Record* record : worst) counts.push_back(record->values[0]);
        const double usual = worst.size() > 1 ? lower_median(counts) : 0;
        for (const Record* record : worst) {
            const double count = record->values[0];
            if (count < many || count < factor * usual) continue;
            signs.push_back({.node = record->node,
                             .kind = metric,
                             .is_of_network = true,
                             .message = fmt::format(
                                 "{} counted {:.0f} {} during the reading, against {:.0f} on a typical node",
                                 record->device, count, what, usual)});
        }
    }
}

/// The medians of a GPU's gauges; 0 for one that it does not give.
struct GpuGauges {
    const Record* subject = nullptr;
    double clock_mhz = 0;
    double watts = 0;
    double limit_watts = 0;
    double celsius = 0;
    std::optional<double> utilization;

    [[nodiscard]] bool is_busy() const { return utilization >= 80 && clock_mhz > 0; }
};

std::map<std::string_view, std::vector<GpuGauges>> gauges_by_model(const NodeReadings& readings) {
    std::map<std::string_view, std::vector<GpuGauges>> models;
    for (const auto& [node, records] : readings) {
        std::map<std::string_view, GpuGauges> gpus;
        for (const Record& record : records) {
            if (record.values.empty() || record.benchmark != gpu_health_monitor) continue;
            GpuGauges& gpu = gpus[record.device];
            const double value = median_of(record.values);
            if (record.metric == "sm_clock") gpu.subject = &record;
            if (record.metric == "sm_clock") gpu.clock_mhz = value;
            if (record.metric == "power") gpu.watts = value;
            if (record.metric == "power_limit") gpu.limit_watts = value;
            if (record.metric == "temperature") gpu.celsius = value;
            if (record.metric == "utilization") gpu.utilization = value;
        }
        for (const auto& [device, gpu] : gpus) {
            if (gpu.subject != nullptr) models[gpu.subject->model].push_back(gpu);
        }
    }
    return models;
}

/// GPUs that wait for a straggler draw little power and keep their full clock, while those that work give
/// some up at their power limit. So one at its limit is held only against others at theirs.
void add_slow_clocks(const std::vector<GpuGauges>& gpus, std::vector<NodeSign>& signs) {
    constexpr double free_loss = 0.1;
    constexpr double capped_loss = 0.15;      // healthy chips differ at their limit
    constexpr double max_loss_to_cap = 0.35;  // what a job's power alone may cost
    constexpr double hot_by_celsius = 16;
    std::vector<double> clocks;
    std::vector<double> limits;
    std::vector<double> temperatures;
    for (const GpuGauges& gpu : gpus) {
        if (!gpu.is_busy()) continue;
        clocks.push_back(gpu.clock_mhz);
        limits.push_back(gpu.limit_watts);
        temperatures.push_back(gpu.celsius);
    }
    if (clocks.size() < 2) return;
    const double limit = upper_median(limits);
    const auto is_capped = [&](const GpuGauges& gpu) { return gpu.watts == 0 || gpu.watts >= 0.9 * limit; };
    std::vector<double> capped;
    for (const GpuGauges& gpu : gpus) {
        if (gpu.is_busy() && is_capped(gpu)) capped.push_back(gpu.clock_mhz);
    }
    const double usual = upper_median(clocks);
    const bool most_are_capped = 2 * capped.size() > clocks.size();
    const double usual_capped = capped.size() < 2 ? 0 : upper_median(capped);
    const double usual_celsius = lower_median(temperatures);
    for (const GpuGauges& gpu : gpus) {
        const auto add = [&](const char* kind, SignWeight weight, std::optional<double> slowdown,
                             const std::string& what) {
            signs.push_back(
                {gpu.subject->node, kind, weight, false, slowdown, gpu.subject->device + ' ' + what});
        };
        if (!gpu.is_busy()) {
            if (gpu.utilization < 50 && 4 * clocks.size() >= 3 * gpus.size())
                add("utilization", SignWeight::remark, std::nullopt,
                    fmt::format("is {:.0f}% busy while most of the job's GPUs are at work",
                                gpu.utilization.value_or(0)));
            continue;
        }
        const double loss = 1 - gpu.clock_mhz / usual;
        const bool is_slow = is_capped(gpu)
                                 ? loss > max_loss_to_cap || gpu.clock_mhz < (1 - capped_loss) * usual_capped
                                 : loss > (most_are_capped ? capped_loss : free_loss);
        if (is_slow && loss > 0)
            add("sm_clock", SignWeight::slows, usual / gpu.clock_mhz - 1,
                fmt::format("runs at {:.0f} MHz under load, {} below the {:.0f} MHz of the job's other GPUs",
                            gpu.clock_mhz, rough_percent(loss), usual));
        if (gpu.celsius >= usual_celsius + hot_by_celsius)
            add("temperature", SignWeight::remark, std::nullopt,
                fmt::format("is at {:.0f} °C, against {:.0f} °C for the job's other GPUs", gpu.celsius,
                            usual_celsius));
    }
}

}  // namespace

std::vector<NodeSign> find_node_signs(const NodeReadings& readings) {
    std::vector<NodeSign> signs;
    add_own_faults(readings, signs);
    add_dark_ports(readings, signs);
    for (const auto& [model, gpus] : gauges_by_model(readings)) add_slow_clocks(gpus, signs);
    add_low_capacities(readings, signs);
    add_port_errors(readings, signs);
    return signs;
}

}  // namespace fleetvet::validator
