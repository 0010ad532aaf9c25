#include "agent/watch/sightings.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "agent/state/private_file.hpp"
#include "agent/state/watch_state.hpp"
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "platform/host.hpp"

namespace fleetvet::agent {
namespace {

constexpr const char* sightings_name = "watch-sightings.jsonl";

struct Sighting {
    Record last;
    Time first = unknown_time;
    std::size_t readings = 1;

    [[nodiscard]] Record record() const {
        auto extra = nlohmann::json::parse(last.extra.empty() ? "{}" : last.extra);
        extra["first_seen"] = format_time(first);
        extra["readings"] = readings;
        Record summary = last;
        summary.extra = dump_json(extra);
        return summary;
    }
};

/// A damaged line must not keep new failures out, so it is left behind.
std::vector<Sighting> read_sightings(const std::filesystem::path& folder) {
    std::vector<Sighting> sightings;
    for (const std::string& line : split(read_private_file(folder / sightings_name).value_or(""), '\n')) {
        try {
            const Record record = parse_record(line);
            const auto extra = nlohmann::json::parse(record.extra);
            sightings.push_back(
                {record, parse_time(extra.at("first_seen").get<std::string>()), extra.at("readings")});
        } catch (const std::exception&) {
            continue;
        }
    }
    return sightings;
}

void write_sightings(const std::filesystem::path& folder, const std::vector<Sighting>& sightings) {
    std::string lines;
    for (const Sighting& sighting : sightings) lines += to_json_line(sighting.record()) + '\n';
    write_private_file(folder / sightings_name, lines);
}

}  // namespace

void add_sightings(const std::filesystem::path& folder, const std::vector<Record>& records) {
    if (records.empty()) return;
    const auto subject = [](const Record& one) {
        return std::tie(one.benchmark, one.metric, one.device, one.device_id, one.outcome, one.fault);
    };
    std::vector<Sighting> sightings = read_sightings(folder);
    for (const Record& record : records) {
        const auto known = std::ranges::find_if(
            sightings, [&](const Sighting& one) { return subject(one.last) == subject(record); });
        if (known == sightings.end()) {
            sightings.push_back({record, record.time});
        } else {
            *known = {record, std::min(known->first, record.time), known->readings + 1};
        }
    }
    std::ranges::stable_sort(sightings, std::greater{}, [](const Sighting& one) {
        return std::pair(one.last.outcome == Outcome::failed, one.last.time);
    });
    sightings.resize(std::min(sightings.size(), max_sightings));
    write_sightings(folder, sightings);
}

void hand_over_sightings(const std::filesystem::path& folder, const std::vector<Record>& reading,
                         const std::function<void(const std::vector<Record>&)>& take) {
    const std::optional<platform::FileLock> lock = pause_watch(folder);
    if (!lock || reading.empty()) return;
    const Record& tonight = reading[0];
    const bool is_whole = is_whole_reading(reading, tonight.benchmark);
    std::vector<Sighting> sightings = read_sightings(folder);
    std::vector<Record> due;
    const std::size_t gone = std::erase_if(sightings, [&](const Sighting& one) {
        // What a clock that was ahead has dated would come due long after the fault, as if it were new.
        if (one.last.time > platform::current_time() + max_clock_skew) return true;
        if (one.last.benchmark != tonight.benchmark || one.last.time >= tonight.time ||
            (one.last.outcome == Outcome::ok && !is_whole))
            return false;
        Record& record = due.emplace_back(one.record());
        record.node = tonight.node;
        record.cohort = tonight.cohort;
        record.detail +=
            fmt::format(" (seen by `fleetvet watch` in {} from {} on)", counted(one.readings, "reading"),
                        format_time(std::chrono::floor<std::chrono::seconds>(one.first)));
        return true;
    });
    std::ranges::stable_sort(due, {}, &Record::time);
    if (!due.empty()) take(due);
    if (gone > 0) write_sightings(folder, sightings);
}

bool is_whole_reading(const std::vector<Record>& records, std::string_view monitor) {
    return std::ranges::none_of(records, [&](const Record& record) {
        return record.benchmark == monitor && record.metric.empty() && record.outcome != Outcome::failed;
    });
}

}  // namespace fleetvet::agent
