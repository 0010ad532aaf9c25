#include "health/node_health.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "platform/paths.hpp"

namespace fleetvet::health {
namespace {

bool is_judged_by_growth(const Record& record, const std::vector<GpuLimit>& limits) {
    return std::ranges::any_of(
        limits, [&](const GpuLimit& limit) { return limit.metric == record.metric && !limit.lifetime; });
}

void take_growth(const std::vector<Record>& before, std::vector<Record>& after,
                 const std::vector<GpuLimit>& limits) {
    std::map<std::pair<std::string_view, std::string_view>, double> totals;
    for (const Record& record : before) {
        if (!record.values.empty()) totals[{record.metric, record.device}] = record.values[0];
    }
    for (Record& record : after) {
        if (record.values.empty() || !is_judged_by_growth(record, limits)) continue;
        const auto earlier = totals.find({record.metric, record.device});
        // A total that has fallen tells nothing: some are differences of two counts, read a moment apart.
        record.values = {earlier == totals.end() ? 0 : std::max(record.values[0] - earlier->second, 0.0)};
    }
}

auto gravity_of(const Record& record) {
    return std::tuple(record.outcome == Outcome::failed, record.fault != FaultKind::none,
                      record.values.empty() ? -1 : record.values[0]);
}

std::vector<Record> worst_of_each_metric(std::vector<Record> records) {
    std::vector<Record> worst;
    std::map<std::string, int> troubled;
    for (Record& record : records) {
        if (record.fault != FaultKind::none && !record.device.empty()) ++troubled[record.metric];
        record.device.clear();
        const auto same = std::ranges::find(worst, record.metric, &Record::metric);
        if (same == worst.end()) {
            worst.push_back(std::move(record));
        } else if (gravity_of(record) > gravity_of(*same)) {
            *same = std::move(record);
        }
    }
    for (Record& record : worst) {
        if (const int count = troubled[record.metric]; count > 1)
            record.detail += " (and " + std::to_string(count - 1) + " more like it)";
    }
    return worst;
}

}  // namespace

const std::vector<GpuLimit>& shipped_node_limits() {
    static const std::vector<GpuLimit> limits =
        load_gpu_limits(platform::share_folder() / "data/node-limits.yaml");
    return limits;
}

std::vector<Record> node_health_between(const std::vector<Record>& before, std::vector<Record> after,
                                        Duration elapsed, const std::vector<GpuLimit>& limits) {
    take_growth(before, after, limits);
    apply_limits(after, elapsed, limits);
    std::vector<Record> first = before;
    std::erase_if(first, [&](const Record& record) {
        return is_judged_by_growth(record, limits) || std::ranges::any_of(after, [&](const Record& later) {
                   return later.metric == record.metric && later.outcome != Outcome::unsupported;
               });
    });
    apply_limits(first, elapsed, limits);
    std::ranges::copy_if(first, std::back_inserter(after),
                         [](const Record& record) { return record.outcome == Outcome::failed; });
    return worst_of_each_metric(std::move(after));
}

}  // namespace fleetvet::health
