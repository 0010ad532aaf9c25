#include <algorithm>
#include <set>

#include "cli/commands.hpp"
#include "cli/commands/results/import_incidents.hpp"
#include "cli/commands/results/import_jobs.hpp"
#include "cli/commands/results/import_prometheus.hpp"
#include "cli/commands/results/import_telemetry.hpp"
#include "cli/options/node_sets.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/readers.hpp"
#include "formats/sources.hpp"
#include "formats/telemetry/telemetry_table.hpp"
#include "history/results/fabric.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"
#include "report/json.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::cli {
namespace {

/// Tells on standard error how an import of many files goes.
class ImportNotes {
public:
    explicit ImportNotes(std::size_t sources) : sources_(sources) {}

    /// What holds for file after file is said of the first.
    void add(const formats::Source& source, const std::optional<formats::SourceReading>& file) {
        if (!file) passed_over.push_back(source.path);
        for (const std::string& warning : file ? file->reading.warnings : std::vector<std::string>()) {
            if (told_.insert(warning.substr(warning.starts_with(file->name) ? file->name.size() : 0)).second)
                print_warning(warning);
        }
        if (++done_ < sources_) ticker_(done_, sources_);
    }

    void finish() const {
        if (!passed_over.empty())
            print_warning(fmt::format("passed over {}: {}", counted(passed_over.size(), "file"),
                                      validator::some_of(passed_over)));
    }

    std::vector<std::string> passed_over;

private:
    std::size_t sources_;
    std::size_t done_ = 0;
    std::set<std::string> told_;
    Ticker ticker_{"Reading the files"};
};

void warn_of_future(const std::vector<Snapshot>& snapshots, const std::string& file) {
    const Time now = platform::current_time();
    std::size_t results = 0;
    Time latest = now;
    for (const Snapshot& snapshot : snapshots) {
        if (snapshot.time - max_clock_skew > now) results += snapshot.size();
        latest = std::max(latest, snapshot.time);
    }
    if (results == 0) return;
    print_warning(
        fmt::format("{} has {} dated in the future, up to {}; check the clock and the time zone. Such a "
                    "result is stored, but does not count until its time has come",
                    file, counted(results, "result"), format_time(latest)));
}

/// One with no time gets that of its file, so that importing it again is not taken for a new reading.
FabricSurvey dated_survey(FabricSurvey survey, const formats::Source& source) {
    const Time now = platform::current_time();
    if (survey.time == unknown_time) {
        std::error_code error;
        const auto changed = std::filesystem::last_write_time(source.path, error);
        survey.time =
            error || source.path == "-"
                ? now
                : std::min(now, std::chrono::floor<Duration>(std::chrono::file_clock::to_sys(changed)));
    }
    if (survey.time - max_clock_skew > now)
        print_warning(source.path + " is dated in the future, and does not count until then");
    return survey;
}

std::string summary_of(const std::vector<FabricSurvey>& surveys) {
    std::size_t links = 0;
    std::optional<std::size_t> erring;
    for (const FabricSurvey& survey : surveys) {
        links += survey.links.size();
        if (survey.errors) erring = erring.value_or(0) + survey.errors->size();
    }
    std::string text =
        links == 0 ? "" : fmt::format("Stored the links of {}.\n", counted(links, "fabric port"));
    if (erring) text += fmt::format("Stored the link errors of {}.\n", counted(*erring, "fabric port"));
    return text;
}

struct Import {
    std::vector<std::string> files;
    std::string format;
    std::vector<std::string> map;
    std::vector<std::string> set;
    std::string date_order;
    std::string decimal;
    std::vector<std::string> patterns;
    bool file_times = false;
    bool skip_bad = false;
    IncidentImportOptions incident_options;
    PrometheusImport prometheus;

    void declare(Options& options) {
        options.texts(
            "files", "FILE", files,
            "Files of results, incidents, jobs or telemetry, gzipped or not, and folders of them; - is "
            "standard input");
        options.text("--format", "NAME", format,
                     "One of " + join(formats::format_names(), ", ") +
                         ", incidents, sacct, telemetry (default: detected)");
        options.texts(
            "--map", "ROLE=COLUMN", map,
            "Fill a role from a column: node, device, benchmark, metric, value, time, run, unit, better, "
            "cohort, peer or outcome. a+b joins columns; value=a,b makes each a metric. With --format "
            "incidents: "
            "node, start, end, category or detail. With --prometheus: node=LABEL");
        options.texts("--set", "ROLE=TEXT", set, "Give a role one text for the whole file");
        options.texts("--path", "PATTERN", patterns,
                      "Take roles from the end of each file's path, as in '{time}/nccl-{node}.log'");
        options.flag("--file-times", file_times, "Date a result that has no time by its file's last change");
        options.text("--date-order", "dmy|mdy", date_order,
                     "How to read 01/02/2024, where the file does not show it");
        options.text("--decimal", "point|comma", decimal,
                     "How to read 1,234, where the file does not show it");
        options.flag("--skip-bad", skip_bad,
                     "Store the good rows even if some are bad, and a folder's good files");
        incident_options.declare(options);
        prometheus.declare(options);
    }

    [[nodiscard]] formats::ImportOptions import_options() const {
        if (format == incidents_format && !set.empty())
            throw Error("--set is for results, not for incidents");
        formats::ImportOptions options{
            format == incidents_format ? formats::RoleTexts{} : formats::parse_roles(map, "--map"),
            formats::parse_roles(set, "--set")};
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

    void report_rows(const formats::Reading& reading, bool has_good_rows, const std::string& file) const {
        for (const std::string& row : reading.bad_rows) print_note(row);
        if (reading.bad_row_count > 0 && (!skip_bad || !has_good_rows)) {
            throw Error("{} has {}, so nothing was stored{}", file, counted(reading.bad_row_count, "bad row"),
                        !has_good_rows ? "" : "; mend them, or give --skip-bad to store the rest");
        }
        if (reading.bad_row_count > 0)
            print_warning(fmt::format("{}: skipped {}", file, counted(reading.bad_row_count, "bad row")));
    }

    /// Nothing for a file in a folder that is passed over.
    [[nodiscard]] std::optional<formats::SourceReading> read(const formats::Source& source,
                                                             const formats::SourceOptions& options,
                                                             TelemetryImport& telemetry) const {
        // What has been read of a table cannot be taken back, so its errors always end the import.
        if (format == formats::telemetry_format) {
            std::optional<TelemetryImport::File> table = telemetry.read(source, options);
            if (!table) return std::nullopt;
            report_rows(table->notes, table->has_good_rows, table->name);
            return formats::SourceReading{table->name, "", std::move(table->notes), true};
        }
        try {
            std::optional<formats::SourceReading> file = read_source(source, options);
            if (file && !file->is_other)
                report_rows(file->reading, !file->reading.snapshots.empty() || file->reading.survey,
                            file->name);
            return file;
        } catch (const Error& error) {
            if (!skip_bad || !source.found) throw;
            print_warning(error.what());
            return std::nullopt;
        }
    }

    ExitStatus run(Session& session) const {
        if (!prometheus.is_asked()) return import_files(session);
        if (!files.empty() || !set.empty() || !patterns.empty() || file_times || !date_order.empty() ||
            !decimal.empty() || !(format.empty() || format == formats::telemetry_format))
            throw Error("--prometheus takes no file, nor the options that say how to read one");
        prometheus.run(session, incident_options, map, skip_bad);
        return ExitStatus::success;
    }

    ExitStatus import_files(Session& session) const {
        if (files.empty())
            throw Error("name a file to import, or - for standard input; see `fleetvet import --help`");
        formats::SourceOptions options{
            import_options(), format, {patterns.begin(), patterns.end()}, file_times};
        const bool is_telemetry = format == formats::telemetry_format;
        const bool is_sacct = format == formats::sacct_format;
        if (is_sacct && !(map.empty() && set.empty()))
            throw Error("--map and --set are not for sacct's output");
        if (format != incidents_format && !is_telemetry && !is_sacct) formats::check_format(format);
        IncidentImport logs(
            is_telemetry ? IncidentImportOptions{.since = incident_options.since} : incident_options,
            options.reading.date_order, map);
        TelemetryImport telemetry;
        JobImport jobs;
        options.read_other = [&](const formats::Source& source, std::string_view text,
                                 const std::string& name) -> std::optional<formats::Reading> {
            const bool stated = format == incidents_format;
            const bool may_be_log = stated || (format.empty() && map.empty() && set.empty());
            if ((is_sacct && !source.found) ||
                ((is_sacct || (may_be_log && !stated)) && formats::looks_like_sacct(text))) {
                formats::SacctReading reading = formats::read_sacct(text, name, options.reading.date_order);
                report_rows(reading.notes, !reading.jobs.empty(), name);
                formats::Reading notes = reading.notes;
                jobs.add(std::move(reading));
                return notes;
            }
            if (may_be_log && !stated && formats::looks_like_telemetry(text)) {
                const TelemetryImport::File table = telemetry.read(text, name);
                report_rows(table.notes, table.has_good_rows, name);
                return table.notes;
            }
            const bool is_log =
                (stated && !source.found) || (may_be_log && formats::looks_like_incidents(text));
            if (!is_log) return std::nullopt;
            const formats::IncidentReading reading = logs.read(text, name);
            report_rows(reading.notes, !reading.incidents.empty(), name);
            return reading.notes;
        };
        const std::vector<formats::Source> sources = formats::find_sources(files);
        ImportNotes notes(sources.size());
        std::optional<history::Transaction>
            transaction;  // from the first good file on, so that a bad one makes no store
        history::Added added;
        std::size_t skipped = 0;
        std::set<std::string> nodes;
        std::vector<FabricSurvey> surveys;
        for (const formats::Source& source : sources) {
            const std::optional<formats::SourceReading> file = read(source, options, telemetry);
            notes.add(source, file);
            if (!file) continue;
            const formats::Reading& reading = file->reading;
            skipped += reading.bad_row_count;
            if (file->is_other) continue;
            history::Store& store = session.store(history::Store::IfMissing::create);
            if (!transaction) transaction.emplace(store, history::Transaction::Mode::write);
            if (reading.survey) surveys.push_back(dated_survey(*reading.survey, source));
            const bool is_new = note_import(store, file->digest, file->name, platform::current_time());
            if (is_new) added += add_snapshots(store, reading.snapshots, platform::current_time());
            warn_of_future(reading.snapshots, file->name);
            for (const Snapshot& snapshot : reading.snapshots) {
                nodes.insert(snapshot.node);
                if (!is_new) added.known += snapshot.size();
            }
        }
        notes.finish();
        telemetry.check();
        if (!transaction && !logs.has_files() && !jobs.has_files() && !telemetry.has_input()) {
            throw Error("{} has no results{} in a known format: {}", join(files, ", "),
                        patterns.empty() ? "" : " that match --path",
                        format.empty() ? join(formats::format_names(), ", ") : format);
        }
        logs.check_options_were_used();
        const bool has_results = transaction.has_value();
        if (telemetry.has_input()) {
            const std::vector<std::string> wanted = is_telemetry && !incident_options.nodes.empty()
                                                        ? NodeOptions{incident_options.nodes}.resolve("", {})
                                                        : std::vector<std::string>();
            history::Store& store = session.store(history::Store::IfMissing::create);
            if (!transaction) transaction.emplace(store, history::Transaction::Mode::write);
            telemetry.store(store, {wanted.begin(), wanted.end()});
        }
        if (jobs.has_files()) {
            history::Store& store = session.store(history::Store::IfMissing::create);
            if (!transaction) transaction.emplace(store, history::Transaction::Mode::write);
            jobs.store(store);
        }
        const history::AddedIncidents incidents =
            logs.has_files() ? logs.store(session.store(history::Store::IfMissing::create))
                             : history::AddedIncidents{};
        if (!surveys.empty()) add_surveys(session.store(history::Store::IfMissing::create), surveys);
        if (transaction) transaction->commit();
        session.apply_retention();
        if (session.json()) {
            nodes.insert(logs.nodes().begin(), logs.nodes().end());
            nodes.insert(telemetry.nodes.begin(), telemetry.nodes.end());
            nodes.insert(jobs.nodes.begin(), jobs.nodes.end());
            report::JsonText json;
            json.add("stored", added.stored + incidents.stored + telemetry.added.stored + jobs.stored)
                .add("known", added.known + incidents.known + telemetry.added.known + jobs.known)
                .add("ended", incidents.ended)
                .add("skipped", skipped)
                .add("passed_over", notes.passed_over)
                .add("nodes", nodes.size())
                .add("surveys", surveys.size());
            if (telemetry.has_input()) json.add("telemetry", telemetry.json());
            if (jobs.has_files()) json.add("jobs", jobs.json());
            print_result(json.line());
        } else {
            if (logs.has_files()) print_result(logs.summary(incidents));
            if (jobs.has_files()) print_result(jobs.summary());
            if (!surveys.empty()) print_result(summary_of(surveys));
            if (telemetry.has_input()) print_result(telemetry.summary());
            if (has_results && (surveys.empty() || !nodes.empty()))
                print_result(fmt::format(
                    "Stored {} of {}{}.\n", counted(added.stored, "result"), counted(nodes.size(), "node"),
                    added.known == 0 ? "" : fmt::format("; {} already in the store", added.known)));
        }
        return ExitStatus::success;
    }
};

}  // namespace

Command import_command() {
    return make_command<Import>("import",
                                "Store results from records, CSV, SuperBench or other tools' output",
                                "fleetvet import runs.csv --map node=host --map value=tflops --set "
                                "benchmark=gemm --set better=higher");
}

}  // namespace fleetvet::cli
