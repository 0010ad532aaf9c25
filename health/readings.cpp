#include "health/readings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleetvet::health {
namespace {

void subtract(Record& total, const Record* earlier) {
    double& count = total.values.front();
    if (count == 0) return;
    if (earlier == nullptr || earlier->outcome != Outcome::ok || earlier->device_id != total.device_id) {
        return end_with(
            total, Outcome::error,
            fmt::format("{} of {} could not be read before the load", total.metric, total.device));
    }
    // A counter that has fallen began again at 0, when the driver reloaded.
    if (count >= earlier->values.front()) count -= earlier->values.front();
}

}  // namespace

const Record* find_same(const std::vector<Record>& records, const Record& wanted) {
    const auto found = std::ranges::find_if(records, [&](const Record& record) {
        return record.device == wanted.device && record.metric == wanted.metric;
    });
    return found == records.end() ? nullptr : &*found;
}

void end_with(Record& record, Outcome outcome, std::string detail) {
    record.values.clear();
    record.outcome = outcome;
    record.detail = std::move(detail);
}

std::vector<Record> growth_between(const std::vector<Record>& before, std::vector<Record> after,
                                   bool (*is_total)(const Record&)) {
    for (Record& record : after) {
        if (record.outcome == Outcome::ok && is_total(record)) subtract(record, find_same(before, record));
    }
    keep_failures(before, after);
    return after;
}

void keep_failures(const std::vector<Record>& earlier, std::vector<Record>& records) {
    for (const Record& record : earlier) {
        if (record.outcome != Outcome::failed) continue;
        std::erase_if(records, [&](const Record& later) {
            return later.device == record.device && later.metric == record.metric;
        });
        records.push_back(record);
    }
}

}  // namespace fleetvet::health
