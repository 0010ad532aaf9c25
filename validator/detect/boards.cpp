#include "validator/detect/boards.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

bool follows_power(const Finding& finding) {
    if (finding.outcome != Outcome::ok || finding.against == Against::health ||
        finding.symptom == Symptom::count)
        return false;
    return finding.unit.ends_with("OP/s") || finding.unit == "MHz" || finding.benchmark == "gpu-memory" ||
           finding.benchmark == "train-step" || matches_pattern("*gemm*", finding.benchmark);
}

/// Empty unless the device's limit is clearly below that of its siblings or its cohort.
std::string low_power_limit(const Boards& boards, const std::string& device, double usual_watts) {
    constexpr double clearly_below = 0.97;
    const auto own = boards.at(device).power_limit_watts;
    if (!own) return "";
    double siblings = 0;
    for (const auto& [name, board] : boards)
        siblings = std::max(siblings, board.power_limit_watts.value_or(0));
    const bool by_siblings = *own < clearly_below * siblings;
    if (!by_siblings && *own >= clearly_below * usual_watts) return "";
    return fmt::format("its power limit is {} W, against {} {} W", format_value(*own),
                       by_siblings ? "its siblings'" : "the fleet's",
                       format_value(by_siblings ? siblings : usual_watts));
}

}  // namespace

bool is_power_limit(std::string_view metric, std::string_view unit) {
    return metric == "power_limit" && unit == "W";
}

Boards boards_of(const FleetIndex::Node& node) {
    Boards boards;
    std::map<std::string, double> running_generations;
    for (const Snapshot& snapshot : node.snapshots) {
        for (const auto& [device, part] : snapshot.parts) {
            if (std::string& id = boards[device].device_id; id.empty()) id = part;
        }
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            const Series& of = snapshot.series(i);
            const Snapshot::Remark& remark = snapshot.remark(i);
            const bool is_setting = of.outcome == Outcome::ok &&
                                    (is_power_limit(of.metric, of.unit) || of.metric.starts_with("pcie_"));
            if (!is_setting && remark.serial.empty() && remark.address.empty()) continue;
            Board& board = boards[of.device];
            const std::string_view part = snapshot.part(of.device);
            if (!part.empty() && part != board.device_id) continue;
            if (board.serial.empty()) board.serial = remark.serial;
            if (board.address.empty()) board.address = remark.address;
            if (!is_setting) continue;
            const double value = snapshot.medians[i];
            if (of.metric == "power_limit" && !board.power_limit_watts) board.power_limit_watts = value;
            if (of.metric == "pcie_max_generation" && !board.pcie_generation) board.pcie_generation = value;
            if (of.metric == "pcie_generation") running_generations.try_emplace(of.device, value);
        }
    }
    for (const auto& [device, generation] : running_generations) {
        if (auto& known = boards[device].pcie_generation; !known) known = generation;
    }
    return boards;
}

std::vector<double> usual_power_limits(const FleetIndex& fleet) {
    std::vector<std::vector<double>> limits(fleet.cohorts().size());
    for (std::size_t i = 0; i < fleet.columns().size(); ++i) {
        const FleetIndex::MetricGroup& column = fleet.columns()[i];
        if (!is_power_limit(column.blank.metric, column.blank.unit)) continue;
        for (const Sample& sample : fleet.samples(i)) limits[column.cohort].push_back(sample.median);
    }
    std::vector<double> usual;
    for (std::vector<double>& watts : limits) {
        std::ranges::sort(watts);
        usual.push_back(watts.empty() ? 0 : watts[watts.size() / 2]);
    }
    return usual;
}

void name_parts(const FleetIndex::Node& node, double usual_watts, std::span<Finding> findings) {
    const auto is_of_part = [](const Finding& one) { return one.is_bad() && !one.device.empty(); };
    if (std::ranges::none_of(findings, is_of_part)) return;
    const Boards boards = boards_of(node);
    for (Finding& finding : findings) {
        if (!is_of_part(finding)) continue;
        // An imported kernel log knows a GPU only by its address.
        auto board = std::ranges::find_if(boards, [&](const auto& one) {
            return one.second.address == finding.device && !one.second.device_id.empty();
        });
        if (board == boards.end()) board = boards.find(finding.device);
        if (board == boards.end()) continue;
        if (finding.device_id.empty()) finding.device_id = board->second.device_id;
        if (finding.serial.empty() && finding.device_id == board->second.device_id)
            finding.serial = board->second.serial;
        if (follows_power(finding)) finding.setting = low_power_limit(boards, board->first, usual_watts);
    }
}

}  // namespace fleetvet::validator
