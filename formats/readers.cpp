#include "formats/readers.hpp"

#include <algorithm>
#include <array>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "formats/fabric/fabric_readers.hpp"
#include "formats/health/health_readers.hpp"
#include "formats/results/readers.hpp"
#include "formats/results/table_layout.hpp"
#include "formats/superbench/reader.hpp"
#include "formats/text/json_objects.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/tools.hpp"

namespace fleetvet::formats {
namespace {

struct Reader {
    std::string_view name;
    bool (*looks_right)(std::string_view text, const ImportOptions& options);
    Reading (*read)(std::string_view text, const std::string& file, const ImportOptions& options);
};

template <bool (*LooksRight)(std::string_view)>
bool whatever_the_options(std::string_view text, const ImportOptions&) {
    return LooksRight(text);
}

/// A job's log may hold a capture or a kernel's line beside the results that it is imported for.
template <bool (*LooksRight)(std::string_view)>
bool unless_a_job_log(std::string_view text, const ImportOptions& options) {
    return options.columns.empty() && LooksRight(text) && tools_in(text).empty();
}

/// The most particular first. Other tools' output comes after these, since a record may quote it.
constexpr std::array<Reader, 9> readers{{
    {"evidence", whatever_the_options<looks_like_evidence>, read_evidence},
    {"superbench-rank", whatever_the_options<looks_like_superbench_rank>, read_superbench_rank},
    {"superbench", whatever_the_options<looks_like_superbench>, read_superbench},
    {"records", whatever_the_options<looks_like_records>, read_records},
    {"ibqueryerrors", unless_a_job_log<looks_like_ibqueryerrors>, read_fabric_survey},
    {"iblinkinfo", unless_a_job_log<looks_like_iblinkinfo>, read_fabric_survey},
    {"csv", has_table_header, read_table},
    {nvidia_smi_format, unless_a_job_log<looks_like_nvidia_smi>, read_nvidia_smi},
    {kernel_log_format, unless_a_job_log<looks_like_kernel_log>, read_kernel_log},
}};

/// Says what was tried, and what keeps a file that may be a table from being read as one.
[[noreturn]] void fail_unknown(std::string_view text, const std::string& file, const ImportOptions& options) {
    std::string as_table;
    if (!looks_like_json(text) &&
        text.substr(0, 1 << 16).find_first_of(csv_separators) != std::string_view::npos) {
        try {
            (void)find_table_layout(text.substr(0, 1 << 20), file, options);
        } catch (const Error& error) {
            as_table = fmt::format(". If it is a table: {}", error.what());
        }
    }
    throw Error("{} is in none of the known formats{}. The formats are {}", file, as_table,
                join(format_names(), ", "));
}

Reading read_as(std::string_view format, bool detected, std::string_view text, const std::string& file,
                const ImportOptions& options) {
    if (const auto* reader = std::ranges::find(readers, format, &Reader::name); reader != readers.end())
        return reader->read(text, file, options);
    const std::vector<const Tool*> wanted = detected ? tools_in(text) : std::vector{find_tool(format)};
    if (!wanted[0]->printed(text)) throw Error("{} contains nothing that {} prints", file, format);
    return read_tool_log(text, file, wanted, options);
}

bool is_empty(const Reading& reading) {
    return reading.snapshots.empty() && !reading.survey && reading.bad_row_count == 0;
}

/// As it stands. `format` is known, and was `detected` or given.
Reading read_checked(std::string_view format, bool detected, std::string_view text, const std::string& file,
                     const ImportOptions& options) {
    if (format == "superbench" && looks_like_superbench_rank(text)) format = "superbench-rank";
    if (format != "csv" && !options.columns.empty())
        throw Error("--map is for tables, and {} contains {}", file, format);

    Record probe;
    for (const auto& [role, value] : options.fixed) {
        try {
            set_role(probe, role, value, options.date_order);
        } catch (const Error& error) {
            throw Error("--set {}: {}", to_string(role), error.what());
        }
    }
    Reading reading = read_as(format, detected, text, file, options);
    if (is_empty(reading)) throw Error("{} contains no results", file);
    for (Snapshot& snapshot : reading.snapshots) {
        if (snapshot.time == unknown_time) snapshot.time = options.fallback_time;
    }
    if (format != nvidia_smi_format && format != kernel_log_format && format != "evidence")
        warn_of_unknown_directions(file, reading,
                                   format == "csv" || format == "records");  // their context is meant so
    return reading;
}

/// A host's label names the node only where what it printed names none: a controller prints others' results.
Reading read_host(const LogStream& host, std::string_view format, const std::string& file,
                  ImportOptions options) {
    const std::string text = take_apart(host.text).text;
    if (text.empty()) return {};
    const auto read = [&] {
        const std::string_view found = format.empty() ? detect_format(text, options) : format;
        return found.empty() ? Reading{} : read_checked(found, format.empty(), text, file, options);
    };
    const auto read_as_its_own = [&] {
        if (!options.columns.contains(Role::node)) options.fixed.try_emplace(Role::node, host.label);
        return read();
    };
    try {
        if (Reading reading = read(); !reading.snapshots.empty() || reading.survey) return reading;
    } catch (const Error&) {
        return read_as_its_own();  // it throws the same, unless that was about the node
    }
    return read_as_its_own();
}

/// For a file that came through a launcher or a log. Nothing if it is in no format even so.
std::optional<Reading> read_behind_prefixes(std::string_view text, const std::string& file,
                                            std::string_view format, const ImportOptions& options) {
    const Log log = take_apart(text);
    if (log.hosts.empty()) {
        const std::string_view found = format.empty() ? detect_format(log.text, options) : format;
        if (found.empty()) return std::nullopt;
        return read_checked(found, format.empty(), log.text, file, options);
    }
    Reading all;
    std::vector<std::string> unread;
    for (const LogStream& host : log.hosts) {
        Reading one = read_host(host, format, file + ", " + host.label, options);
        if (is_empty(one)) unread.push_back(host.label);
        if (one.survey && all.survey)
            throw Error("{} has several hosts' surveys of the fabric; import one file for each subnet", file);
        if (one.survey) all.survey = std::move(one.survey);
        std::ranges::move(one.snapshots, std::back_inserter(all.snapshots));
        std::ranges::move(one.warnings, std::back_inserter(all.warnings));
        std::ranges::move(one.bad_rows, std::back_inserter(all.bad_rows));
        all.bad_row_count += one.bad_row_count;
    }
    if (unread.size() == log.hosts.size()) return std::nullopt;
    if (!unread.empty())
        all.warnings.push_back(fmt::format("{}: no results came from {}", file, compress_hostlist(unread)));
    return all;
}

}  // namespace

std::vector<std::string> format_names() {
    std::vector<std::string> names;
    for (const Reader& reader : readers) names.emplace_back(reader.name);
    for (const Tool& tool : tools()) names.emplace_back(tool.name);
    return names;
}

void check_format(std::string_view format) {
    const std::vector<std::string> names = format_names();
    if (!format.empty() && std::ranges::count(names, format) == 0)
        throw Error("there is no format {}; the known formats are {}", quoted(format), join(names, ", "));
}

std::string_view detect_format(std::string_view text, const ImportOptions& options) {
    for (const Reader& reader : readers) {
        if (reader.looks_right(text, options)) return reader.name;
    }
    for (const Tool& tool : tools()) {
        if (tool.printed(text)) return tool.name;
    }
    return {};
}

Reading read_results(std::string_view text, const std::string& file, std::string_view format,
                     const ImportOptions& options) {
    check_format(format);
    if (trim(text).empty()) throw Error("{} is empty", file);
    const std::string_view found = format.empty() ? detect_format(text, options) : format;
    // Tools' readers need to know which rank printed a line, and the kernel's when it was printed.
    const bool reads_prefixes = found == kernel_log_format || find_tool(found) != nullptr;
    if (found.empty() || (!reads_prefixes && is_behind_prefixes(text))) {
        if (std::optional<Reading> reading = read_behind_prefixes(text, file, format, options))
            return std::move(*reading);
    }
    if (found.empty()) fail_unknown(text, file, options);
    return read_checked(found, format.empty(), text, file, options);
}

}  // namespace fleetvet::formats
