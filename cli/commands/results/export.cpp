#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

#include "cli/commands.hpp"
#include "cli/commands/results/export_superbench.hpp"
#include "cli/options/budget_options.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/hold_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "fleet/policy/policy.hpp"
#include "fleet/reporting/gauges.hpp"
#include "formats/results/csv_export.hpp"
#include "history/export/plain_tables.hpp"
#include "history/results/scans.hpp"
#include "history/results/selection.hpp"
#include "history/results/telemetry.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"

namespace fleetvet::cli {
namespace {

using Write = std::function<void(std::string_view)>;

/// What is asked for.
struct Extent {
    ResultFilter filter;
    bool medians = false;
    bool latest = false;
};

void for_each_record(history::Store& store, const Extent& extent,
                     const std::function<void(const Record&)>& visit) {
    history::Selection selection(store, extent.filter);
    Ticker ticker("Exporting");
    std::size_t done = 0;
    const auto visit_all = [&](const Snapshot& snapshot) {
        while (selection.nodes()[done] != snapshot.node) ++done;
        ticker(done, selection.nodes().size());
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            Record record = snapshot.record(i);
            if (extent.medians && !record.values.empty()) record.values = {snapshot.medians[i]};
            visit(record);
        }
    };
    if (extent.latest) {
        selection.for_each_latest(visit_all);
    } else {
        selection.for_each(visit_all);
    }
    for_each_scan_record(store, extent.filter, visit, extent.latest);
}

void write_each_record(history::Store& store, const Extent& extent, const Write& write,
                       const std::function<std::string(const Record&)>& text_of) {
    constexpr std::size_t batch_bytes = 1 << 16;
    std::string text;
    for_each_record(store, extent, [&](const Record& record) {
        text += text_of(record);
        if (text.size() >= batch_bytes) write(std::exchange(text, {}));
    });
    write(text);
}

void write_records(Session& session, const Extent& extent, const Write& write) {
    write_each_record(session.store(history::Store::IfMissing::refuse), extent, write,
                      [](const Record& record) { return to_json_line(record) + '\n'; });
}

void write_csv(Session& session, const Extent& extent, const Write& write) {
    write(formats::csv_header());
    history::Store& store = session.store(history::Store::IfMissing::refuse);
    const formats::CsvTimes times = history::Selection(store, extent.filter).has_fine_times()
                                        ? formats::CsvTimes::microseconds
                                        : formats::CsvTimes::seconds;
    std::size_t incomplete = 0;
    write_each_record(store, extent, write, [&](const Record& record) {
        if (record.fault != FaultKind::none || !record.digest.empty()) ++incomplete;
        return csv_rows(record, times);
    });
    if (incomplete > 0)
        print_warning(
            fmt::format("CSV leaves out the `fault` or `digest` of {}, so importing it can give milder "
                        "verdicts; --format records keeps all",
                        counted(incomplete, "result")));
}

void write_sqlite(Session& session, const Extent& extent, const Write& write) {
    history::Store& store = session.store(history::Store::IfMissing::refuse);
    write_plain_tables(
        store, extent.filter, [&](const auto& add) { for_each_record(store, extent, add); }, write);
}

/// The nights teach nothing about `quick` if their suite has none of its benchmarks.
agent::Suite routine_suite_for(const agent::Suite& full, const Config& config) {
    if (!config.routine_suite.empty()) return agent::load_suite(config.routine_suite);
    agent::Suite quick = agent::load_suite("quick");
    std::vector<std::string> commands;
    bool shares_any = false;
    for (const agent::SuiteEntry& entry : full.entries) {
        if (!entry.command.empty()) commands.push_back(entry.name);
        shares_any |= std::ranges::count(quick.entries, entry.name, &agent::SuiteEntry::name) > 0;
    }
    if (!shares_any) return full;
    if (!commands.empty())
        print_warning(
            fmt::format("routine checks and preflights will run the suite `quick`, which lacks {}; to choose "
                        "their suite, set `check: {{suite: NAME}}` in the config",
                        printable(join(commands, ", "))));
    return quick;
}

void write_policy(Session& session, const ResultFilter& filter, const Write& write) {
    if (filter != ResultFilter{})
        throw Error("a policy is the whole fleet's as it is now, so --format policy takes no filters");
    const Config& config = session.config();
    history::Store& store = session.store(history::Store::IfMissing::refuse);
    const fleet::PlanRequest request = plan_request(session);
    fleet::Policy policy =
        make_policy(store, request.assessment, request.suite, routine_suite_for(request.suite, config));
    try {
        policy.jobs = make_job_policy(store, request, policy.created);
    } catch (const Error& error) {
        print_warning(fmt::format("with this policy `check --for` will never skip: {}", error.what()));
    }
    write(policy_to_json(policy));
}

void write_prometheus(Session& session, const ResultFilter& filter, const Write& write) {
    if (filter.until != Time::max())
        throw Error("gauges tell of the present, so --format prometheus takes no --until");
    history::Store& store = session.store(history::Store::IfMissing::refuse);
    fleet::JudgeOptions assessment = VerdictOptions().assessment(session);
    apply_period(filter, assessment);
    assessment.is_of_fleet = true;
    settle_holds(session, store);
    fleet::FleetView view(store, assessment);
    write(gauges_of(view, filter, platform::current_time()));
}

/// For a format that is no list of results, and so takes only the filters.
template <void (*Writer)(Session&, const ResultFilter&, const Write&)>
void write_summary(Session& session, const Extent& extent, const Write& write) {
    Writer(session, extent.filter, write);
}

struct Format {
    std::string_view name;
    void (*write)(Session&, const Extent&, const Write&);
    bool lists_results = false;
    bool is_text = true;
};

constexpr std::array<Format, 7> formats{{{"records", write_records, true},
                                         {"csv", write_csv, true},
                                         {"sqlite", write_sqlite, true, false},
                                         {"policy", write_summary<write_policy>},
                                         {"prometheus", write_summary<write_prometheus>},
                                         {"superbench", write_summary<write_superbench_summary>},
                                         {"superbench-baseline", write_summary<write_superbench_baseline>}}};

std::vector<std::string> export_names() {
    std::vector<std::string> names;
    for (const Format& one : formats) names.emplace_back(one.name);
    return names;
}

/// A file keeps users' text as it is. A terminal would obey the control characters in it.
void print_tamed(std::string_view text) {
    std::vector<std::string> lines = split(text, '\n');
    for (std::string& line : lines) line = printable(line);
    print_result(join(lines, "\n"));
}

struct Export {
    std::string format = "records";
    std::string out;
    bool medians = false;
    bool latest = false;
    FilterOptions filters;

    void declare(Options& options) {
        options.text("--format", "NAME", format, "One of " + join(export_names(), ", "));
        options.text(
            "--out", "FILE", out,
            "Replace this file, whole or not at all (default: standard output). For superbench, a folder "
            "gets both the summary and the baseline");
        options.flag("--medians", medians, "Give each result's median in place of its steps");
        options.flag("--latest", latest, "Give only each device's latest results");
        filters.declare(options);
    }

    ExitStatus run(Session& session) const {
        const auto* chosen = std::ranges::find(formats, format, &Format::name);
        if (chosen == formats.end())
            throw Error("there is no format {}; {}", quoted(format), suggest(format, export_names()));
        if ((medians || latest) && !chosen->lists_results)
            throw Error("{} is for --format records, csv or sqlite", medians ? "--medians" : "--latest");
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const ResultFilter filter = filters.resolve(store);
        const auto is_shown = [&](const NodeTelemetry& of) {
            return format == "prometheus" && filter.has_node(of.node) && filter.has_metric(of.source, "");
        };
        if (filter != ResultFilter{} && history::Selection(store, filter).nodes().empty() &&
            scanned_nodes(store, filter).empty() && std::ranges::none_of(telemetry_sources(store), is_shown))
            print_warning("no result passes all the filters");
        if (out.empty() || out == "-") {
            const bool to_terminal = ::isatty(STDOUT_FILENO) == 1;
            if (to_terminal && !chosen->is_text)
                throw Error("--format {} is not text; give --out FILE", format);
            chosen->write(session, {filter, medians, latest}, to_terminal ? print_tamed : print_result);
            return ExitStatus::success;
        }
        if (std::error_code ignored; std::filesystem::equivalent(out, store.path(), ignored))
            throw Error("--out {} is the store itself; give another path", out);
        if (std::error_code ignored;
            format == "superbench" && (out.ends_with('/') || std::filesystem::is_directory(out, ignored))) {
            write_superbench_folder(session, filter, out);
            return ExitStatus::success;
        }
        platform::ReplacingFile file(out);
        chosen->write(session, {filter, medians, latest}, [&](std::string_view text) { file.write(text); });
        file.commit();
        return ExitStatus::success;
    }
};

}  // namespace

Command export_command() {
    return make_command<Export>("export", "Write out results, a policy for `check`, or gauges",
                                "fleetvet export --format csv --out results.csv");
}

}  // namespace fleetvet::cli
