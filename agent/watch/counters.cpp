#include "agent/watch/counters.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "agent/health/xid.hpp"
#include "agent/state/last_check.hpp"
#include "agent/state/private_file.hpp"
#include "agent/state/watch_state.hpp"
#include "core/base/json_text.hpp"
#include "health/readings.hpp"

namespace fleetvet::agent {
namespace {

bool is_running_total(const Record& record) {
    return record.outcome == Outcome::ok && !record.values.empty() &&
           (health::is_count(record) || record.unit == "s" || record.unit == "errors");
}

std::filesystem::path totals_file(const MonitorContext& context) {
    return watch_counters_file(node_folder(context.state_folder, context.node));
}

}  // namespace

std::vector<Record> EarlierTotals::of(const std::vector<Record>& reading) const {
    const auto earlier = [&](const Record& now) {
        const Record* then = is_running_total(now) ? health::find_same(records, now) : nullptr;
        return then != nullptr && then->device_id == now.device_id ? then : nullptr;
    };
    std::set<std::string> reset;
    for (const Record& now : reading) {
        if (const Record* then = earlier(now); then != nullptr && then->values[0] > now.values[0])
            reset.insert(now.device);
    }
    std::vector<Record> before;
    for (const Record& now : reading) {
        if (now.outcome != Outcome::ok) continue;
        before.push_back(now);
        if (const Record* then = earlier(now); then != nullptr && !reset.contains(now.device))
            before.back().values = then->values;
    }
    return before;
}

EarlierTotals earlier_totals(const MonitorContext& context, Time now) {
    try {
        const auto json = nlohmann::json::parse(read_private_file(totals_file(context)).value_or(""));
        // A clock that is set back must not make a rate of what took longer.
        EarlierTotals totals{.elapsed = std::max(now - parse_time(json.at("time").get<std::string>()),
                                                 read_uptime(context.root) -
                                                     Duration{json.at("uptime_us").get<std::int64_t>()})};
        if (json.at("boot") != boot_mark(context.root) || json.at("driver") != driver_mark(context.root) ||
            totals.elapsed < Duration::zero() || totals.elapsed > max_watch_gap)
            return {};
        for (const nlohmann::json& total : json.at("totals")) {
            totals.records.push_back({.metric = total.at(0),
                                      .device = total.at(1),
                                      .values = {total.at(3).get<double>()},
                                      .device_id = total.at(2)});
        }
        return totals;
    } catch (const std::exception&) {
        return {};
    }
}

void keep_totals(const MonitorContext& context, Time now, const std::vector<Record>& reading) {
    nlohmann::json json{{"time", format_time(now)},
                        {"uptime_us", read_uptime(context.root).count()},
                        {"boot", boot_mark(context.root)},
                        {"driver", driver_mark(context.root)},
                        {"totals", nlohmann::json::array()}};
    for (const Record& record : reading) {
        if (is_running_total(record))
            json["totals"].push_back({record.metric, record.device, record.device_id, record.values[0]});
    }
    write_private_file(totals_file(context), dump_json(json) + '\n');
}

}  // namespace fleetvet::agent
