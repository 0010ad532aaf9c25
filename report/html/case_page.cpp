#include "report/html/case_page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/results/record_json.hpp"
#include "core/results/telemetry.hpp"
#include "core/stats/ecdf.hpp"
#include "report/html/document.hpp"
#include "report/text/history_text.hpp"
#include "report/text/part_text.hpp"
#include "report/text/verdict_text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

using validator::CaseFile;
using validator::format_value;
using MarkupRows = std::vector<std::vector<Html>>;

Html id_text(const std::string& id) {
    return id.empty() ? Html() : element("span", id, {{"class", "id"}});
}

Html case_section(const char* heading, const Html& content, const char* if_empty) {
    return element("h3", heading) +
           (content.markup().empty() ? element("p", if_empty, {{"class", "faint"}}) : content);
}

Html lines_block(const std::vector<std::string>& lines) {
    Html block;
    for (const std::string& line : lines) block += element("pre", line);
    return block;
}

/// Its values in order, over a dashed line for the fleet.
Html past_chart(const CaseFile::Exhibit& exhibit) {
    constexpr double width = 150;
    constexpr double height = 32;
    constexpr double margin = 3;
    if (exhibit.past.size() < 2) return {};
    double low = exhibit.fleet.value_or(exhibit.past[0].second);
    double high = low;
    for (const auto& [time, value] : exhibit.past) {
        low = std::min(low, value);
        high = std::max(high, value);
    }
    const auto y = [&](double value) {
        return high == low ? height / 2 : margin + (height - 2 * margin) * (high - value) / (high - low);
    };
    std::string points;
    for (std::size_t i = 0; i < exhibit.past.size(); ++i) {
        points += fmt::format("{:.1f},{:.1f} ",
                              width * static_cast<double>(i) / static_cast<double>(exhibit.past.size() - 1),
                              y(exhibit.past[i].second));
    }
    Html lines =
        element("polyline", {},
                {{"points", points}, {"fill", "none"}, {"stroke", "#b3231c"}, {"stroke-width", "1.5"}});
    if (exhibit.fleet) {
        lines += element("path", {},
                         {{"d", fmt::format("M0 {:.1f}h{}", y(*exhibit.fleet), width)},
                          {"stroke", "#555c66"},
                          {"stroke-dasharray", "3 3"}});
    }
    return element("svg", lines,
                   {{"width", format_value(width)},
                    {"height", format_value(height)},
                    {"role", "img"},
                    {"aria-label", counted(exhibit.past.size(), "result") + " in order"}});
}

/// The median of its first results from before the fault.
std::optional<double> own_past(const CaseFile::Exhibit& exhibit) {
    constexpr std::size_t baseline = 5;
    std::vector<double> values;
    for (const auto& [time, value] : exhibit.past) {
        if (values.size() < baseline && time < exhibit.finding.since.value_or(exhibit.finding.time))
            values.push_back(value);
    }
    return values.empty() ? std::nullopt : std::optional(median_of(values));
}

Html exhibit_table(const CaseFile::Chapter& chapter) {
    MarkupRows rows;
    for (const CaseFile::Exhibit& exhibit : chapter.exhibits) {
        const Finding& finding = exhibit.finding;
        const auto amount = [&](std::optional<double> value) {
            return value ? std::string(trim(format_value(*value) + ' ' +
                                            (finding.unit == "count" ? "" : finding.unit)))
                         : "not known";
        };
        const Html what =
            Html(as_confirmed(finding.message, finding.confirmed)) +
            element("div", minute_of(finding.time) + (exhibit.stands ? "" : "; an earlier finding"),
                    {{"class", "faint"}});
        if (is_telemetry(finding.benchmark)) {
            const std::string onset =
                finding.since ? "from " + minute_of(*finding.since) + " or earlier" : "";
            rows.push_back(
                {what, finding.observed ? amount(finding.observed) : std::string(to_string(finding.outcome)),
                 finding.against == Against::fleet ? amount(finding.expected) : "", "", onset});
            continue;
        }
        if (finding.observed) {
            const bool has_own_standard = finding.against == Against::fleet;
            rows.push_back({what, amount(finding.observed),
                            amount(has_own_standard ? finding.expected : exhibit.fleet),
                            amount(own_past(exhibit)), past_chart(exhibit)});
            continue;
        }
        rows.push_back({what, to_string(finding.outcome),
                        exhibit.peers == 0
                            ? "not known"
                            : fmt::format("{} of {} pass", exhibit.peers_passed, exhibit.peers),
                        exhibit.passes == 0 ? "no pass" : "passed " + counted(exhibit.passes, "time"),
                        exhibit.passes == 0 ? "" : "last at " + minute_of(exhibit.last_pass)});
    }
    return html_table({{"Result"}, {"Measured", true}, {"Fleet", true}, {"Its past", true}, {"Over time"}},
                      rows);
}

Html device_table(const CaseFile::Chapter& chapter) {
    MarkupRows rows;
    for (const CaseFile::Device& one : chapter.devices) {
        const bool is_blamed = std::ranges::any_of(chapter.verdict.problems, [&](const Problem& problem) {
            return std::ranges::count(problem.devices, one.name) > 0;
        });
        rows.push_back({is_blamed ? element("span", one.name, {{"class", "bad"}}) : one.name,
                        id_text(one.serial), id_text(one.device_id), one.model, id_text(one.address),
                        id_text(one.vbios)});
    }
    std::vector<std::string> versions;
    for (const auto& [software, version] : chapter.versions) versions.push_back(software + ' ' + version);
    return html_table({{"Device"}, {"Serial"}, {"UUID"}, {"Model"}, {"PCI address"}, {"VBIOS"}}, rows) +
           (versions.empty() ? Html() : element("p", "Software and firmware: " + join(versions, ", ") + '.'));
}

Html counter_cell(const CaseFile::Counter& counter) {
    const Record& latest = counter.latest;
    if (latest.outcome == Outcome::unsupported) return {};
    if (latest.outcome != Outcome::ok) return element("span", to_string(latest.outcome), {{"class", "bad"}});
    const double value = median_of(latest.values);
    const std::string text =
        format_value(value) +
        (counter.total > value ? fmt::format(" ({} in all)", format_value(counter.total)) : "");
    return latest.fault == FaultKind::none ? Html(text) : element("span", text, {{"class", "doubtful"}});
}

/// A table for each watch, with a column for each device.
Html counter_tables(const CaseFile::Chapter& chapter) {
    using Cells = std::map<std::string, Html, NaturalLess>;
    std::map<std::string, std::map<std::string, Cells>> watches;
    std::map<std::string, std::set<std::string, NaturalLess>> devices;
    std::map<std::string, Time> times;
    for (const CaseFile::Counter& counter : chapter.counters) {
        const Record& of = counter.latest;
        const Html cell = counter_cell(counter);
        if (cell.markup().empty()) continue;
        const bool has_unit = !of.unit.empty() && of.unit != "count";
        const std::string device = of.device.empty() ? "node" : of.device;
        watches[of.benchmark][(of.metric.empty() ? "reading" : of.metric) +
                              (has_unit ? " (" + of.unit + ')' : "")][device] = cell;
        devices[of.benchmark].insert(device);
        times[of.benchmark] = of.time;
    }
    Html tables;
    for (auto& [watch, metrics] : watches) {
        const std::string title = printable(watch) + " at " + minute_of(times[watch]);
        std::vector<TableColumn> columns{{title.c_str()}};
        for (const std::string& device : devices[watch]) columns.push_back({device.c_str(), true});
        MarkupRows rows;
        for (auto& [metric, cells] : metrics) {
            std::vector<Html>& row = rows.emplace_back(std::vector<Html>{metric});
            for (const std::string& device : devices[watch]) row.push_back(cells[device]);
        }
        tables += html_table(columns, rows);
    }
    return tables;
}

Html log_blocks(const CaseFile::Chapter& chapter) {
    Html blocks;
    std::optional<Time> reading;
    for (const auto& [time, line] : chapter.log_lines) {
        if (std::exchange(reading, time) != time)
            blocks += element("p", "In the log by " + minute_of(time) + ':', {{"class", "faint"}});
        blocks += element("pre", line);
    }
    return blocks;
}

Html attempt_table(const CaseFile::Chapter& chapter) {
    MarkupRows rows;
    for (const validator::HistoryEvent& event : chapter.attempts)
        rows.push_back({minute_of(event.time), event.text});
    return html_table({{"When", true}, {"What"}}, rows);
}

Html command_blocks(const CaseFile::Chapter& chapter) {
    Html blocks;
    for (const auto& [benchmark, command] : chapter.commands) {
        if (is_telemetry(benchmark)) {
            blocks += element("p", benchmark +
                                       " is read while the node does its own work, so no command repeats it. "
                                       "Its samples are not in this file; `fleetvet report` draws them.");
            continue;
        }
        blocks += command.empty()
                      ? element("p", benchmark +
                                         " was imported from another tool, so its command is not on record.")
                      : element("p", benchmark + ':') + lines_block(split(command, '\n'));
    }
    return blocks;
}

std::string chapter_title(const CaseFile::Chapter& chapter) {
    if (!chapter.stay) return chapter.verdict.node;
    return fmt::format("{} as {}, from {} to {}", chapter.stay->device_id,
                       validator::place_phrase(*chapter.stay), minute_of(chapter.stay->first_seen),
                       minute_of(chapter.stay->last_seen));
}

Html chapter_markup(const CaseFile::Chapter& chapter) {
    return element("h2", chapter_title(chapter)) +
           case_section("Failing results", exhibit_table(chapter), "No fault is on record.") +
           case_section("Parts and firmware", device_table(chapter), "The results name none.") +
           case_section("Xid lines", log_blocks(chapter), "None is on record.") +
           case_section("What was tried", attempt_table(chapter), "No hold, repair or change is on record.") +
           case_section("To repeat it on the node", command_blocks(chapter), "There is nothing to repeat.") +
           case_section("Counters", counter_tables(chapter), "No health reading is on record.");
}

Html case_summary(const CaseFile& file) {
    const CaseFile::Chapter& latest = file.chapters.at(0);
    std::vector<Html> problems;
    for (const Problem& problem : latest.verdict.problems) {
        problems.emplace_back((problem.devices.empty() ? "" : join(problem.devices, ", ") + ": ") +
                              problem.cause + '.');
    }
    Html summary;
    if (latest.verdict.problems.empty() && !latest.exhibits.empty()) {
        // A fault that comes and goes, or a miss of a buyer's spec, is in no present verdict.
        summary += element("p", fmt::format("{} has had {}, such as this: {}.", file.subject,
                                            counted(latest.exhibits.size(), "failing result"),
                                            latest.exhibits[0].finding.message));
    } else if (!latest.stay) {
        const Verdict verdict = latest.verdict.verdict;
        const char* look = verdict == Verdict::healthy     ? "good"
                           : verdict == Verdict::defective ? "bad"
                                                           : "doubtful";
        const bool is_retired = latest.verdict.service == Service::retired;
        summary += element(
            "p", Html(file.subject + " is ") +
                     element("span", is_retired ? "retired" : to_string(verdict), {{"class", look}}) + ".");
    }
    summary += bullet_list(problems);
    for (const validator::PartHistory& part : file.parts) {
        const std::vector<std::vector<std::string>> places = table_of_places(part);
        MarkupRows rows;
        for (auto row = places.begin() + 1; row != places.end(); ++row)
            rows.emplace_back(row->begin(), row->end());
        summary +=
            element("div",
                    element("h3", part_title(part)) + element("p", join(summary_of(part), " ")) +
                        html_table({{"Node"}, {"Device"}, {"First seen"}, {"Last seen"}, {"Faults"}}, rows),
                    {{"class", "keep"}});
    }
    return summary;
}

/// Both JSON and the text of an element.
std::string records_text(const std::vector<Record>& records) {
    std::string text = "\n";
    for (const Record& record : records) {
        for (const char c : to_json_line(record))
            text += c == '<' ? "\\u003c" : c == '&' ? "\\u0026" : std::string_view(&c, 1);
        text += '\n';
    }
    return text;
}

}  // namespace

std::string case_page(const CaseFile& file) {
    const std::string title = "Evidence for " + file.subject;
    Html body = element("h1", title);
    if (file.is_synthetic)
        body += element("p", "SYNTHETIC: these results are made up. Nothing was measured.",
                        {{"class", "banner bad"}});
    body += element("p",
                    fmt::format("Written by fleetvet {} at {}. All times are UTC.", program_version(),
                                minute_of(file.created)),
                    {{"class", "faint"}});
    body += case_summary(file);
    for (const CaseFile::Chapter& chapter : file.chapters) body += chapter_markup(chapter);
    if (file.records.empty()) return html_document(title, title, body);
    body +=
        element("h2", "Records") +
        element("p", fmt::format(
                         "This file holds {}, one JSON object to a line. Other nodes are in them as peer-01 "
                         "and so on. To judge them yourself:",
                         counted(file.records.size(), "record"))) +
        lines_block({"fleetvet import FILE --db case.db && fleetvet learn --db case.db && fleetvet judge "
                     "--db case.db"});
    std::string page = html_document(title, title, body);
    return page.insert(page.rfind("</body>"),
                       fmt::format("<details><summary>Show the records</summary>{}{}</pre></details>\n",
                                   records_element, records_text(file.records)));
}

}  // namespace fleetvet::report
