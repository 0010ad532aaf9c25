#include "history/export/plain_tables.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "history/ledger/nights.hpp"
#include "history/sqlite/connection.hpp"
#include "platform/files.hpp"

namespace fleetvet::history {
namespace {

struct LedgerTable {
    const char* name;
    const char* select;
};

constexpr std::array<LedgerTable, 6> ledger_tables{{
    {"nights", "SELECT id AS night, started, finished, nullif(acceptance, 0) AS acceptance FROM nights"},
    {"verdicts",
     "SELECT night, finished AS time, node, verdict, reason, criteria FROM verdicts JOIN nights ON night = "
     "id"},
    {"findings",
     "SELECT night, finished AS time, node, severity, symptom, against, benchmark, metric, device, "
     "device_id, peer, "
     "unit, observed, expected, deviation, confirmed, nullif(outcome, 'ok') AS outcome, fault, action, time "
     "AS measured, message "
     "FROM findings JOIN nights ON night = id"},
    {"fleet_findings",
     "SELECT night, finished AS time, kind, nullif(severity, 'healthy') AS severity, cohort, benchmark, "
     "metric, part, nodes, deviation, "
     "message "
     "FROM fleet_findings JOIN nights ON night = id"},
    {"holds", "SELECT node, engine, since, reason FROM holds"},
    {"audit", "SELECT time, node, action, engine, reason, evidence FROM audit ORDER BY id"},
}};

bool is_time(std::string_view column) {
    return column == "time" || column == "started" || column == "finished" || column == "measured" ||
           column == "since";
}

/// As text that SQLite's own functions read, and that sorts in order of time.
void bind_time(SQLite::Statement& row, int index, Time time) {
    if (time == unknown_time) return row.bind(index);
    row.bind(index, format_time(std::chrono::floor<std::chrono::seconds>(time)));
}

void copy_results(SQLite::Database& tables, const RecordSource& records) {
    tables.exec(
        "CREATE TABLE results (node TEXT, cohort TEXT, benchmark TEXT, metric TEXT, device TEXT, device_id "
        "TEXT, "
        "peer TEXT, model TEXT, unit TEXT, better TEXT, outcome TEXT, fault TEXT, detail TEXT, run TEXT, "
        "versions TEXT, time TEXT, median REAL)");
    SQLite::Statement row(tables,
                          "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    records([&](const Record& one) {
        row.reset();
        row.clearBindings();
        int index = 0;
        for (const std::string& text :
             {one.node, one.cohort, one.benchmark, one.metric, one.device, one.device_id,
              one.peer.empty() ? join(one.group, ",") : one.peer, one.model, one.unit,
              std::string(to_string(one.better)), std::string(to_string(one.outcome)),
              std::string(to_string(one.fault)), one.detail, one.run,
              dump_json<nlohmann::json>(one.versions)})
            row.bind(++index, text);
        bind_time(row, ++index, one.time);
        if (!one.values.empty()) row.bind(++index, median_of(one.values));
        row.exec();
    });
    tables.exec("CREATE INDEX results_by_node ON results (node, time)");
}

/// Whether the filter lets the row through, as far as its columns tell.
bool passes(SQLite::Statement& row, const ResultFilter& filter, std::map<std::string, std::string>& cohorts) {
    for (int i = 0; i < row.getColumnCount(); ++i) {
        const std::string_view column = row.getColumnName(i);
        if ((column == "time" || column == "started") && !filter.has_time(time_in(row, i))) return false;
        if (column != "node" && column != "benchmark" && column != "cohort") continue;
        const std::string text = row.getColumn(i).getString();
        if (column == "node" && !(filter.has_node(text) && filter.has_cohort(cohorts[text]))) return false;
        if (column == "cohort" && !text.empty() && !filter.has_cohort(text)) return false;
        if (column == "benchmark" && !text.empty() &&
            !filter.has_metric(text, row.getColumn("metric").getString()))
            return false;
    }
    return true;
}

void copy_ledger(Store& store, const ResultFilter& filter, SQLite::Database& tables) {
    Transaction reading(store, Transaction::Mode::read);
    std::map<std::string, std::string> cohorts = known_nodes(store);
    for (const LedgerTable& table : ledger_tables) {
        SQLite::Statement& from = store.connection().query(table.select);
        std::vector<std::string> columns;
        columns.reserve(static_cast<std::size_t>(from.getColumnCount()));
        for (int i = 0; i < from.getColumnCount(); ++i) columns.emplace_back(from.getColumnName(i));
        tables.exec(fmt::format("CREATE TABLE {} ({})", table.name, join(columns, ", ")));
        SQLite::Statement to(tables, fmt::format("INSERT INTO {} VALUES ({})", table.name,
                                                 join(std::vector<std::string>(columns.size(), "?"), ", ")));
        while (from.executeStep()) {
            if (!passes(from, filter, cohorts)) continue;
            to.reset();
            to.clearBindings();
            for (int i = 0; i < from.getColumnCount(); ++i) {
                const SQLite::Column value = from.getColumn(i);
                if (is_time(from.getColumnName(i))) {
                    bind_time(to, i + 1, time_in(from, i));
                } else if (value.isInteger()) {
                    to.bind(i + 1, value.getInt64());
                } else if (value.isFloat()) {
                    to.bind(i + 1, value.getDouble());
                } else if (value.isText()) {
                    to.bind(i + 1, value.getString());
                }
            }
            to.exec();
        }
    }
    reading.commit();
}

}  // namespace

void write_plain_tables(Store& store, const ResultFilter& filter, const RecordSource& records,
                        const std::function<void(std::string_view)>& write) {
    std::error_code ignored;
    const std::filesystem::path folder = std::filesystem::temp_directory_path(ignored);
    std::string name = std::filesystem::absolute(folder / "fleetvet-export.XXXXXX");
    const auto fail = [&](std::string_view cause) {
        throw Error("cannot build the database in {}: {}; set TMPDIR to a folder that has room",
                    folder.string(), cause);
    };
    const platform::FileDescriptor file(::mkstemp(name.data()));
    if (!file) fail(platform::last_system_error());
    try {
        SQLite::Database tables(name, SQLite::OPEN_READWRITE);
        tables.exec("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
        ::unlink(name.c_str());  // so that a kill leaves nothing behind
        copy_results(tables, [&](const auto& add) {
            // The store's reader would take a failure of this database for the store's own.
            records([&](const Record& record) {
                try {
                    add(record);
                } catch (const SQLite::Exception& failure) {
                    fail(failure.what());
                }
            });
        });
        copy_ledger(store, filter, tables);
        tables.exec("COMMIT");
    } catch (const SQLite::Exception& failure) {
        fail(failure.what());
    }
    std::string block(std::size_t{1} << 20, '\0');
    for (ssize_t count = 0; (count = ::read(file.get(), block.data(), block.size())) != 0;) {
        if (count < 0) fail(platform::last_system_error());
        write({block.data(), static_cast<std::size_t>(count)});
    }
}

}  // namespace fleetvet::history
