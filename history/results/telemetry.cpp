#include "history/results/telemetry.hpp"

#include <map>
#include <utility>

#include "core/base/error.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

std::int64_t day_number(Time time) {
    return std::chrono::floor<std::chrono::days>(time).time_since_epoch().count();
}

struct DayBlock {
    std::vector<TimeSeries> series;
    std::size_t samples = 0;
};

/// By device and day.
std::map<std::pair<std::string, std::int64_t>, DayBlock> cut_into_days(std::vector<TimeSeries> all) {
    std::map<std::pair<std::string, std::int64_t>, DayBlock> blocks;
    for (TimeSeries& series : all) {
        std::map<std::int64_t, std::vector<Point>> days;
        for (const Point& point : std::exchange(series.points, {}))
            days[day_number(point.time)].push_back(point);
        for (auto& [day, points] : days) {
            DayBlock& block = blocks[{series.device, day}];
            block.samples += points.size();
            block.series.emplace_back(series).points = std::move(points);
        }
    }
    return blocks;
}

}  // namespace

Added add_telemetry(Store& store, NodeTelemetry telemetry, const TelemetryMerger& merge) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        Added added;
        for (auto& [key, block] : cut_into_days(std::move(telemetry.series))) {
            const auto& [device, day] = key;
            std::string before;
            for (auto& row = connection.query(
                     "SELECT samples FROM telemetry WHERE node = ? AND source = ? AND device = ? AND day = ?",
                     telemetry.node, telemetry.source, device, day);
                 row.executeStep();)
                before = row.getColumn(0).getString();
            std::vector<TimeSeries> series;
            try {
                if (!before.empty()) series = decode_series(before);
            } catch (const Error& error) {
                connection.fail_damaged(error.what());
            }
            merge(series, std::move(block.series));
            const std::string after = encode_series(series);
            (after == before ? added.known : added.stored) += block.samples;
            if (after == before) continue;
            SQLite::Statement& put =
                connection.query("INSERT OR REPLACE INTO telemetry VALUES (?, ?, ?, ?, ?)", telemetry.node,
                                 telemetry.source, device, day);
            put.bind(5, after.data(), static_cast<int>(after.size()));
            put.exec();
            ++connection.result_changes;
        }
        transaction.commit();
        return added;
    });
}

// Both leap from one key to the next, and so never walk the past.

std::vector<NodeTelemetry> telemetry_sources(Store& store) {
    return guarded(store.path(), [&] {
        std::vector<NodeTelemetry> sources;
        for (std::string node;;) {
            SQLite::Statement& next = store.connection().query(
                "SELECT node FROM telemetry WHERE node > ? ORDER BY node LIMIT 1", node);
            if (!next.executeStep()) return sources;
            node = next.getColumn(0).getString();
            next.reset();
            for (const std::string_view source : {imported_telemetry, watched_telemetry}) {
                if (Connection::integer(store.connection().query(
                        "SELECT 1 FROM telemetry WHERE node = ? AND source = ? LIMIT 1", node,
                        std::string(source))) != 0)
                    sources.push_back({node, std::string(source)});
            }
        }
    });
}

std::vector<std::string> recent_telemetry(Store& store, const NodeTelemetry& of, Time until, int days) {
    Connection& connection = store.connection();
    return guarded(store.path(), [&] {
        std::vector<std::string> blocks;
        // No text sorts between a name and that name with a byte of 1 after it.
        for (std::string device;; device += '\1') {
            SQLite::Statement& next = connection.query(
                "SELECT device FROM telemetry WHERE node = ? AND source = ? AND device >= ? ORDER BY device "
                "LIMIT 1",
                of.node, of.source, device);
            if (!next.executeStep()) return blocks;
            device = next.getColumn(0).getString();
            next.reset();
            for (auto& row =
                     connection.query("SELECT samples FROM telemetry WHERE node = ? AND source = ? AND "
                                      "device = ? AND day <= ? "
                                      "ORDER BY day DESC LIMIT ?",
                                      of.node, of.source, device, day_number(until), days);
                 row.executeStep();)
                blocks.push_back(row.getColumn(0).getString());
        }
    });
}

}  // namespace fleetvet::history
