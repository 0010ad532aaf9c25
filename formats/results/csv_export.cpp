#include "formats/results/csv_export.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/results/import_options.hpp"
#include "formats/text/csv.hpp"

namespace fleetvet::formats {
namespace {

bool needs_guard(std::string_view text) {
    return !text.empty() && (std::string_view("=+-@'").find(text[0]) != std::string_view::npos ||
                             !trim(text).starts_with(text[0]));
}

std::string cells(std::initializer_list<std::string_view> texts) {
    std::string row;
    for (const std::string_view text : texts)
        row += csv_field((needs_guard(text) ? "'" : "") + std::string(text)) + ',';
    return row;
}

std::string time_cell(Time time, CsvTimes times) {
    if (time == unknown_time) return "";
    const Time second = std::chrono::floor<std::chrono::seconds>(time);
    std::string text = format_time(second);
    if (times == CsvTimes::microseconds)
        text.insert(text.size() - 1, fmt::format(".{:06}", (time - second).count()));
    return text;
}

std::string escaped(std::string_view text) {
    std::string safe;
    for (const char c : text) {
        if (c == ';' || c == '=' || c == '\\') safe += '\\';
        safe += c;
    }
    return safe;
}

std::vector<std::string> split_escaped(std::string_view text, std::string_view separators) {
    std::vector<std::string> pieces(text.empty() ? 0 : 1);
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (separators.find(text[i]) != std::string_view::npos) {
            pieces.emplace_back();
        } else {
            pieces.back() += text[i] == '\\' && i + 1 < text.size() ? text[++i] : text[i];
        }
    }
    return pieces;
}

}  // namespace

std::string csv_header() {
    return join(role_names(), ",") + ",step\n";
}

std::string csv_rows(const Record& record, CsvTimes times) {
    std::vector<std::string> group;
    std::vector<std::string> versions;
    for (const std::string& member : record.group) group.push_back(escaped(member));
    for (const auto& [software, version] : record.versions)
        versions.push_back(escaped(software) + '=' + escaped(version));
    const std::string before = cells({record.node, record.device, record.benchmark, record.metric});
    const std::string after =
        cells({time_cell(record.time, times), record.run, record.unit, to_string(record.better),
               record.cohort, record.peer, to_string(record.outcome), record.detail, record.device_id,
               record.model, join(group, ";"), join(versions, ";"), record.required ? "true" : "false"});
    std::string rows = record.values.empty() ? before + ',' + after + '\n' : "";
    for (std::size_t step = 0; step < record.values.size(); ++step)
        rows += fmt::format("{}{},{}{}\n", before, record.values[step], after, step + 1);
    return rows;
}

std::string csv_line(std::initializer_list<std::string_view> texts) {
    std::string line = cells(texts);
    line.back() = '\n';
    return line;
}

std::string_view unguard_cell(std::string_view cell) {
    return cell.starts_with('\'') ? cell.substr(1) : cell;
}

std::vector<std::string> unpack_list(std::string_view cell) {
    return split_escaped(cell, ";");
}

Versions unpack_versions(std::string_view cell) {
    const std::vector<std::string> pieces = split_escaped(cell, ";=");
    if (pieces.size() % 2 != 0)
        throw Error("{} is not a list of versions; write it like driver=550.54;kernel=6.8", quoted(cell));
    Versions versions;
    for (std::size_t i = 0; i < pieces.size(); i += 2) versions[pieces[i]] = pieces[i + 1];
    return versions;
}

}  // namespace fleetvet::formats
