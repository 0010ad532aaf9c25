#include "history/planning/yields.hpp"

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

void add_benchmark_run(Store& store, std::int64_t night, const std::string& suite,
                       const std::string& benchmark, Duration took) {
    guarded(store.path(), [&] {
        store.connection()
            .query(
                "INSERT INTO benchmark_runs VALUES (?, ?, ?, 1, ?) ON CONFLICT (night, benchmark) DO UPDATE "
                "SET runs = runs + 1, time = time + excluded.time",
                night, benchmark, suite, took.count())
            .exec();
    });
}

bool is_known_defect(Store& store, const FoundDefect& defect) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT found_by FROM found_defects AS old WHERE node = ? AND NOT EXISTS (SELECT 1 FROM nights "
            "CROSS JOIN verdicts ON verdicts.night = nights.id AND verdicts.node = old.node WHERE nights.id "
            "> "
            "old.night AND verdict IN ('healthy', 'suspect'))",
            defect.node);
        bool known = false;
        while (rows.executeStep()) {
            const std::vector<std::string> names = split(rows.getColumn(0).getString(), ',');
            known = known || std::ranges::find_first_of(names, defect.found_by) != names.end();
        }
        return known;
    });
}

void add_found_defect(Store& store, std::int64_t night, const FoundDefect& defect) {
    if (is_known_defect(store, defect)) return;
    guarded(store.path(), [&] {
        store.connection()
            .query("INSERT OR REPLACE INTO found_defects VALUES (?, ?, ?, ?, ?, ?)", defect.node, night,
                   micros(defect.time), join(defect.found_by, ","), join(defect.ran, ","), defect.message)
            .exec();
    });
}

std::vector<FoundDefect> found_defects(Store& store, Time since, Time until) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT node, time, found_by, ran, message FROM found_defects WHERE time BETWEEN ? AND ? ORDER "
            "BY "
            "time, node",
            micros(since), micros(until));
        std::vector<FoundDefect> defects;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            defects.push_back({text(0), time_in(rows, 1), split(text(2), ','), split(text(3), ','), text(4)});
        }
        return defects;
    });
}

std::vector<BenchmarkYield> benchmark_yields(Store& store, Time since, Time until, const std::string& suite) {
    std::map<std::string, BenchmarkYield, NaturalLess> by_name;
    guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT benchmark, sum(runs), sum(time) FROM benchmark_runs JOIN nights ON night = id WHERE "
            "started BETWEEN ? AND ? AND ? IN ('', suite) GROUP BY benchmark",
            micros(since), micros(until), suite);
        while (rows.executeStep()) {
            by_name[rows.getColumn(0).getString()] = {
                .runs = static_cast<std::size_t>(rows.getColumn(1).getInt64()),
                .time = Duration{rows.getColumn(2).getInt64()}};
        }
    });
    for (const FoundDefect& defect : found_defects(store, since, until)) {
        for (const std::string& name : defect.found_by) {
            ++by_name[name].defects;
            if (defect.found_by.size() == 1) ++by_name[name].sole_defects;
        }
    }
    std::vector<BenchmarkYield> yields;
    for (auto& [name, yield] : by_name) {
        yield.benchmark = name;
        yields.push_back(std::move(yield));
    }
    return yields;
}

}  // namespace fleetvet::history
