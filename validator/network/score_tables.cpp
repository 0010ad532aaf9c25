#include "validator/network/score_tables.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "core/base/text.hpp"

namespace fleetvet::validator {
namespace {

/// Without the counts in "allreduce_4node_32gpu_busbw", so that a group and its halves are on one sheet.
std::string without_size(const std::string& metric) {
    std::vector<std::string> words = split(metric, '_');
    std::erase_if(words, [](const std::string& word) {
        const std::size_t digits = word.find_first_not_of("0123456789");
        return digits != 0 && digits != std::string::npos &&
               (word.substr(digits) == "node" || word.substr(digits) == "gpu");
    });
    return join(words, "_");
}

class Sorting {
public:
    explicit Sorting(const Scan& scan) : scan_(scan), sheet_of_lane_(scan.lanes.size()) {
        std::map<RailMetric, std::size_t> ids;
        for (std::uint32_t index = 0; index < scan.probes.size(); ++index) {
            if (scan.probes[index].members.size() < 2) continue;
            for (const LaneValue& reading : scan.probes[index].readings) {
                std::optional<std::size_t>& score_table = sheet_of_lane_[reading.lane];
                if (scan.lanes[reading.lane].outcome != Outcome::ok) continue;
                if (!score_table) {
                    RailMetric lane = scan.lanes[reading.lane];
                    lane.metric = without_size(lane.metric);
                    score_table = ids.try_emplace(lane, score_tables.size()).first->second;
                    if (*score_table == score_tables.size()) add_sheet(lane.device);
                }
                std::vector<ProbeScore>& grades = score_tables[*score_table].grades;
                if (!grades.empty() && grades.back().probe == index) continue;
                grades.push_back({index, static_cast<std::uint32_t>(reading.lane), reading.value});
                for (const HostId member : scan.probes[index].members) has_host_[*score_table][member] = true;
            }
        }
        for (std::uint32_t index = 0; index < scan.probes.size(); ++index) {
            for (const LaneValue& reading : scan.probes[index].readings) {
                if (scan.lanes[reading.lane].outcome != Outcome::ok && scan.probes[index].members.size() > 1)
                    add_failure(index, static_cast<std::uint32_t>(reading.lane));
            }
        }
        for (ScoreTable& score_table : score_tables) {
            std::ranges::stable_sort(score_table.grades, {},
                                     [](const ProbeScore& one) { return std::pair(one.probe, !one.failed); });
            const auto repeats = std::ranges::unique(score_table.grades, {}, &ProbeScore::probe);
            score_table.grades.erase(repeats.begin(), repeats.end());
        }
    }

    std::vector<ScoreTable> score_tables;

private:
    void add_sheet(const std::string& device) {
        score_tables.push_back({device});
        has_host_.emplace_back(scan_.hosts.size());
    }

    /// It goes on the rail's sheets that its members are on; failing that on all of them, or on its own.
    void add_failure(std::uint32_t probe, std::uint32_t lane) {
        const std::string& device = scan_.lanes[lane].device;
        const ProbeScore failure{.probe = probe, .lane = lane, .loss = ProbeScore::dead, .failed = true};
        for (const bool any : {false, true}) {
            bool added = false;
            for (std::size_t i = 0; i < score_tables.size(); ++i) {
                const auto is_on_it = [&](HostId member) -> bool { return has_host_[i][member]; };
                if ((!device.empty() && score_tables[i].device != device) ||
                    (!any && std::ranges::none_of(scan_.probes[probe].members, is_on_it)))
                    continue;
                score_tables[i].grades.push_back(failure);
                added = true;
            }
            if (added) return;
        }
        add_sheet(device);
        score_tables.back().grades.push_back(failure);
    }

    const Scan& scan_;
    std::vector<std::optional<std::size_t>> sheet_of_lane_;
    std::vector<std::vector<bool>> has_host_;  // by sheet
};

}  // namespace

std::vector<ScoreTable> blank_tables(const Scan& scan) {
    return std::move(Sorting(scan).score_tables);
}

}  // namespace fleetvet::validator
