#include <algorithm>
#include <set>

#include "cli/commands.hpp"
#include "cli/import_incidents.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/readers.hpp"
#include "formats/text_file.hpp"
#include "history/results.hpp"
#include "platform/host.hpp"
#include "report/json.hpp"

namespace fleetvet {
namespace {

struct Import {
    std::vector<std::string> files;
    std::string format;
    std::vector<std::string> map;
    std::vector<std::string> set;
    std::string date_order;
    std::string decimal;
    bool skip_bad = false;
    IncidentImportOptions incident_options;

    void declare(Options& options) {
        options.texts("files", "FILE", files, "Files of results or incidents; - is standard input");
        options.text("--format", "NAME", format,
                     "One of " + join(format_names(), ", ") + ", incidents (default: detected)");
        options.texts(
            "--map", "ROLE=COLUMN", map,
            "Fill a role from a column: node, device, benchmark, metric, value, time, run, unit, better, "
            "cohort or peer. a+b joins columns; value=a,b makes each a metric. With --format incidents: "
            "node, start, end, category or detail");
        options.texts("--set", "ROLE=TEXT", set, "Give a role one text for the whole file");
        options.text("--date-order", "dmy|mdy", date_order,
                     "How to read 01/02/2024, where the file does not show it");
        options.text("--decimal", "point|comma", decimal,
                     "How to read 1,234, where the file does not show it");
        options.flag("--skip-bad", skip_bad, "Store the good rows even if some are bad");
        incident_options.declare(options);
    }

    [[nodiscard]] ImportOptions import_options() const {
        if (format == incidents_format && !set.empty())
            throw Error("--set is for results, not for incidents");
        ImportOptions options{format == incidents_format ? RoleTexts{} : parse_roles(map, "--map"),
                              parse_roles(set, "--set")};
        if (date_order == "dmy" || date_order == "mdy") {
            options.date_order = date_order == "dmy" ? DateOrder::day_first : DateOrder::month_first;
        } else if (!date_order.empty()) {
            throw Error("--date-order takes dmy or mdy, not {}", quoted(date_order));
        }
        if (decimal == "point" || decimal == "comma") {
            options.decimal_mark = decimal == "point" ? '.' : ',';
        } else if (!decimal.empty()) {
            throw Error("--decimal takes point or comma, not {}", quoted(decimal));
        }
        return options;
    }

    void report_rows(const Reading& reading, bool has_good_rows, const std::string& file) const {
        for (const std::string& row : reading.bad_rows) print_note(row);
        if (reading.bad_row_count > 0 && (!skip_bad || !has_good_rows)) {
            throw Error("{} has {}, so nothing was stored{}", file, counted(reading.bad_row_count, "bad row"),
                        !has_good_rows ? "" : "; mend them, or give --skip-bad to store the rest");
        }
        if (reading.bad_row_count > 0)
            print_warning(fmt::format("{}: skipped {}", file, counted(reading.bad_row_count, "bad row")));
        for (const std::string& warning : reading.warnings) print_warning(warning);
    }

    ExitStatus run(Session& session) const {
        if (files.empty())
            throw Error("name a file to import, or - for standard input; see `fleetvet import --help`");
        const ImportOptions options = import_options();
        std::optional<Transaction>
            transaction;  // from the first good file on, so that a bad one makes no store
        Added added;
        std::size_t skipped = 0;
        std::set<std::string> nodes;
        IncidentImport logs(incident_options, options.date_order, map);
        for (const std::string& path : files) {
            const TextFile file(path);
            if (format == incidents_format ||
                (format.empty() && map.empty() && set.empty() && looks_like_incidents(file.text()))) {
                const IncidentReading reading = logs.read(file.text(), file.name());
                report_rows(reading.notes, !reading.incidents.empty(), file.name());
                skipped += reading.notes.bad_row_count;
                continue;
            }
            const Reading reading = read_results(file.text(), file.name(), format, options);
            report_rows(reading, !reading.snapshots.empty(), file.name());
            skipped += reading.bad_row_count;
            Store& store = session.store(Store::IfMissing::create);
            if (!transaction) transaction.emplace(store, Transaction::Mode::write);
            const bool is_new =
                note_import(store, file.digest(options.fingerprint()), file.name(), current_time());
            if (is_new) added += add_snapshots(store, reading.snapshots);
            for (const Snapshot& snapshot : reading.snapshots) {
                nodes.insert(snapshot.node);
                if (!is_new) added.known += snapshot.size();
            }
        }
        logs.check_options_were_used();
        const AddedIncidents incidents =
            logs.has_files() ? logs.store(session.store(Store::IfMissing::create)) : AddedIncidents{};
        if (transaction) transaction->commit();
        if (session.json()) {
            nodes.insert(logs.nodes().begin(), logs.nodes().end());
            print_result(JsonText()
                             .add("stored", added.stored + incidents.stored)
                             .add("known", added.known + incidents.known)
                             .add("ended", incidents.ended)
                             .add("skipped", skipped)
                             .add("nodes", nodes.size())
                             .line());
        } else {
            if (logs.has_files()) print_result(logs.summary(incidents));
            if (transaction)
                print_result(fmt::format(
                    "Stored {} of {}{}.\n", counted(added.stored, "result"), counted(nodes.size(), "node"),
                    added.known == 0 ? "" : fmt::format("; {} already in the store", added.known)));
        }
        return ExitStatus::success;
    }
};

}  // namespace

Command import_command() {
    return make_command<Import>("import", "Store results from records, CSV or SuperBench files",
                                "fleetvet import runs.csv --map node=host --map value=tflops --set "
                                "benchmark=gemm --set better=higher");
}

}  // namespace fleetvet
