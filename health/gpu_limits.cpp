#include "health/gpu_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.hpp"
#include "health/readings.hpp"
#include "platform/paths.hpp"
#include "platform/yaml.hpp"

namespace fleetvet::health {
namespace {

/// Whether it is a total that only grows, of which a run's share is wanted.
bool accumulates(const Record& record) {
    constexpr std::array states{"ecc_uncorrected", "remap_failed", "remap_pending", "recovery_pending"};
    return record.unit == "s" || (is_count(record) && std::ranges::count(states, record.metric) == 0);
}

std::optional<double> value_of(const std::vector<Record>& records, const std::string& device,
                               const char* metric) {
    const Record* found = find_same(records, {.metric = metric, .device = device});
    return found == nullptr || found->values.empty() ? std::nullopt : std::optional(found->values.front());
}

/// Without persistence mode the driver clears its count of corrected errors whenever the last program
/// ends, and only the count over the GPU's life remembers the load.
double lifetime_growth(const std::vector<Record>& before, const std::vector<Record>& after,
                       const std::string& device) {
    const Record wanted{.metric = "ecc_corrected_total", .device = device};
    const Record* first = find_same(before, wanted);
    const Record* last = find_same(after, wanted);
    if (first == nullptr || last == nullptr || first->device_id != last->device_id || first->values.empty() ||
        last->values.empty())
        return 0;
    return last->values.front() - first->values.front();
}

/// The least that breaks the limit. A run that is shorter than the limit's period is allowed the whole of it.
double threshold_of(const GpuLimit& limit, const std::vector<Record>& records, const std::string& device,
                    Duration elapsed) {
    double from = limit.from;
    const auto lanes = value_of(records, device, "pcie_width");
    const auto per_lane =
        limit.per_lane.find(static_cast<int>(value_of(records, device, "pcie_generation").value_or(0)));
    if (lanes && per_lane != limit.per_lane.end()) from = std::ceil(*lanes * per_lane->second) + 1;
    if (!limit.per) return from;
    return from * std::max(1.0, std::chrono::duration<double>(elapsed) / *limit.per);
}

}  // namespace

void apply_limits(std::vector<Record>& records, Duration elapsed, const std::vector<GpuLimit>& limits) {
    for (Record& record : records) {
        for (const GpuLimit& limit : limits) {
            if (limit.metric != record.metric || record.outcome != Outcome::ok) continue;
            const double count = record.values.front();
            const double threshold = threshold_of(limit, records, record.device, elapsed);
            if (count < threshold) continue;
            record.fault = limit.fault;
            record.action = limit.action;
            record.detail = fmt::format("{} had {:.{}f} {} {}; {} from {:.0f}", record.device, count,
                                        record.unit == "s" ? 1 : 0, limit.what,
                                        limit.since_boot ? "since the boot"
                                        : limit.lifetime ? "in its life"
                                                         : "in " + format_duration(elapsed),
                                        limit.outcome == Outcome::failed ? "that fails" : "that is suspect",
                                        std::ceil(threshold));
            if (limit.outcome == Outcome::failed) end_with(record, Outcome::failed, record.detail);
        }
    }
}

std::vector<GpuLimit> load_gpu_limits(const std::filesystem::path& path) {
    const platform::YamlValue file = platform::YamlValue::load(path);
    std::vector<GpuLimit> limits;
    for (const platform::YamlValue& item : file.at("limits").items()) {
        item.allow_only({"metric", "what", "lifetime", "since_boot", "warn", "fail", "per", "per_lane",
                         "fault", "action", "source"});
        const platform::YamlValue* fail = item.find("fail");
        const platform::YamlValue& from = fail != nullptr ? *fail : item.at("warn");
        if (from.number() <= 0) from.fail("expected a number above 0");
        if (fail != nullptr && item.find("warn") != nullptr)
            item.fail("give `warn` and `fail` an entry each");
        const auto is_set = [&](const char* key) {
            return item.find(key) != nullptr && item.at(key).boolean();
        };
        GpuLimit limit{.metric = item.at("metric").text(),
                       .what = item.at("what").text(),
                       .lifetime = is_set("lifetime") || is_set("since_boot"),
                       .since_boot = is_set("since_boot"),
                       .outcome = fail != nullptr ? Outcome::failed : Outcome::ok,
                       .from = from.number(),
                       .fault = item.at("fault").parsed(parse_fault_kind),
                       .action = item.at("action").parsed(parse_action)};
        if (const platform::YamlValue* per = item.find("per")) {
            limit.per = per->duration();
            if (*limit.per <= Duration::zero()) per->fail("expected a duration above 0");
        }
        if (const platform::YamlValue* per_lane = item.find("per_lane")) {
            int generation = 0;
            for (const platform::YamlValue& rate : per_lane->items())
                limit.per_lane[++generation] = rate.number();
        }
        limits.push_back(std::move(limit));
    }
    return limits;
}

const std::vector<GpuLimit>& shipped_gpu_limits() {
    static const std::vector<GpuLimit> limits =
        load_gpu_limits(platform::share_folder() / "data/gpu-limits.yaml");
    return limits;
}

bool can_pass(FaultKind fault) {
    return fault == FaultKind::setup || fault == FaultKind::link || fault == FaultKind::power ||
           fault == FaultKind::thermal;
}

std::vector<Record> gpu_health_between(std::vector<Record> before, std::vector<Record> after,
                                       Duration elapsed, const std::vector<GpuLimit>& limits) {
    std::erase_if(before, [&](const Record& first) {
        return can_pass(first.fault) && find_same(after, first) != nullptr;
    });
    after = growth_between(before, std::move(after), accumulates);
    for (Record& record : after) {
        if (record.outcome == Outcome::ok && record.metric == "ecc_corrected")
            record.values = {std::max(record.values.front(), lifetime_growth(before, after, record.device))};
    }
    apply_limits(after, elapsed, limits);
    return after;
}

std::vector<Record> gpu_health_of(std::vector<Record> reading, const std::vector<GpuLimit>& limits) {
    for (Record& record : reading) {
        if (record.outcome != Outcome::ok || !accumulates(record)) continue;
        record.metric += "_since_reset";
        record.better = Better::unknown;
    }
    std::erase_if(reading, [](const Record& record) { return record.metric == "remapped_rows_since_reset"; });
    apply_limits(reading, {}, limits);
    return reading;
}

}  // namespace fleetvet::health
