#include "report/text/history_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.hpp"
#include "core/results/telemetry.hpp"
#include "core/stats/ecdf.hpp"
#include "report/text/quarantine_text.hpp"
#include "report/text/verdict_text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

std::string format_since(const validator::NodeHistory& history) {
    if (!history.bad_since) return "";
    if (*history.bad_since == unknown_time)
        return "Its results have no times, so the trouble cannot be dated.\n";
    std::string text = "Bad since " + minute_of(*history.bad_since);
    const auto dates_it = [&](const Finding& finding) {
        return is_telemetry(finding.benchmark) && finding.since.value_or(finding.time) == history.bad_since;
    };
    if (std::ranges::any_of(history.present.findings, dates_it))
        return text + " or earlier, by its telemetry.\n";
    if (!history.last_good) return text + ", which is its first result.\n";
    text += "; the run before was at " + minute_of(*history.last_good) + ".\n";
    if (history.suspects.empty())
        return text + "No change of version or part, and no incident, is on record then.\n";
    text += "What changed then:\n";
    for (const validator::HistoryEvent& event : history.suspects) {
        text += paragraph(minute_of(event.time) +
                              (event.kind == validator::HistoryEvent::Kind::incident ? " incident: " : " ") +
                              event.text,
                          2);
    }
    return text;
}

/// Those that are flagged, then those that moved by themselves, with the cohort, and not at all.
std::vector<const validator::SeriesHistory*> by_interest(const validator::NodeHistory& history) {
    std::vector<std::pair<std::tuple<bool, double, double>, const validator::SeriesHistory*>> ranked;
    for (const validator::SeriesHistory& trace : history.traces) {
        std::array<double, 2> largest{};
        for (const validator::SeriesHistory::Move& move : trace.moves)
            largest[move.is_shared()] = std::max(largest[move.is_shared()], std::abs(move.deviation));
        const bool flagged = std::ranges::any_of(history.present.findings, [&](const Finding& finding) {
            return finding.is_bad() && trace.is_subject_of(finding);
        });
        ranked.emplace_back(std::tuple(flagged, largest[0], largest[1]), &trace);
    }
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& one) { return one.first; });
    std::vector<const validator::SeriesHistory*> traces;
    for (const auto& one : ranked) traces.push_back(one.second);
    return traces;
}

std::string format_traces(const validator::NodeHistory& history, const TextStyle& style) {
    constexpr std::size_t traces_in_summary = 16;
    constexpr std::size_t width = 40;
    if (history.traces.empty()) return "No value was measured in this period.\n";
    std::vector<const validator::SeriesHistory*> traces = by_interest(history);
    if (!style.everything && traces.size() > traces_in_summary) traces.resize(traces_in_summary);
    std::vector<std::vector<std::string>> rows{{"result", "trend", "first", "latest", "cohort's", "unit"}};
    for (const validator::SeriesHistory* trace : traces) {
        rows.push_back({validator::subject_of({.benchmark = trace->name.benchmark,
                                               .metric = trace->name.metric,
                                               .device = trace->device,
                                               .peer = trace->peer}),
                        sparkline(*trace, history.passes.size(), width),
                        validator::format_value(trace->points.front().value),
                        validator::format_value(trace->points.back().value),
                        trace->fleet ? validator::format_value(*trace->fleet) : "-", trace->name.unit});
    }
    std::string text = counted(history.passes.size(), "run");
    if (history.passes.back().end != unknown_time)
        text += fmt::format(" from {} to {} UTC", minute_of(history.passes.front().start),
                            minute_of(history.passes.back().end));
    text += ":\n" + format_table(rows);
    if (traces.size() < history.traces.size())
        text += fmt::format("and {} more (--all lists them)\n", history.traces.size() - traces.size());
    return text;
}

/// The kind `hold` is that of every line of the audit log, releases and repairs too.
std::string_view label_of(const validator::HistoryEvent& event) {
    if (event.verdict) return to_string(*event.verdict);
    return event.kind == validator::HistoryEvent::Kind::hold ? "action" : to_string(event.kind);
}

JsonText trace_json(const validator::SeriesHistory& trace, const std::vector<validator::Pass>& passes) {
    std::vector<std::string> points;
    for (const validator::SeriesHistory::Point& point : trace.points)
        points.push_back(fmt::format("[{},{}]", point.pass, point.value));
    std::vector<JsonText> moves;
    for (const validator::SeriesHistory::Move& move : trace.moves) {
        JsonText& json = moves.emplace_back().add("time", passes[move.pass].start);
        json.add("before", move.before).add("after", move.after).add("deviation", move.deviation);
        json.add("gradual", move.gradual)
            .add("cohort_deviation", move.fleet_deviation)
            .add("shared", move.is_shared());
    }
    JsonText json;
    json.add("benchmark", trace.name.benchmark).add("metric", trace.name.metric).add("device", trace.device);
    json.add("peer", trace.peer).add("unit", trace.name.unit).add("better", to_string(trace.name.better));
    return json.add("cohort_median", trace.fleet)
        .add_json("points", '[' + join(points, ",") + ']')
        .add("moves", moves);
}

}  // namespace

std::string minute_of(Time time) {
    return time == unknown_time ? "no time" : format_time(time).substr(0, 16).replace(10, 1, " ");
}

std::string format_events(const std::vector<validator::HistoryEvent>& all, const TextStyle& style) {
    constexpr std::size_t events_in_summary = 40;
    std::vector<const validator::HistoryEvent*> events;
    for (const validator::HistoryEvent& event : all) {
        if (style.everything || event.kind != validator::HistoryEvent::Kind::results)
            events.push_back(&event);
    }
    const std::size_t skipped =
        style.everything ? 0 : events.size() - std::min(events.size(), events_in_summary);
    std::string text = skipped == 0 ? "" : counted(skipped, "earlier event") + " (--all lists them), then:\n";
    bool replayed = false;
    for (const validator::HistoryEvent* event : std::span(events).subspan(skipped)) {
        const std::string label = std::string(label_of(*event)) + (event->replayed ? "*" : "");
        const std::string head = fmt::format("{:<16}  {:<13}  ", minute_of(event->time), label);
        std::string lines = paragraph(event->text, head.size()).replace(0, head.size(), head);
        if (event->text.empty()) lines = std::string(trim(lines)) + '\n';
        if (event->verdict)
            lines.replace(lines.find(label), label.size(), style.paint(label, *event->verdict));
        text += lines;
        replayed = replayed || event->replayed;
    }
    return replayed ? text + "* No night gave this verdict: it was worked out from the results up to then.\n"
                    : text;
}

std::vector<JsonText> events_json(const std::vector<validator::HistoryEvent>& events) {
    std::vector<JsonText> objects;
    for (const validator::HistoryEvent& event : events) {
        JsonText& json = objects.emplace_back().add("time", event.time).add("kind", to_string(event.kind));
        if (event.verdict) json.add("verdict", to_string(*event.verdict)).add("replayed", event.replayed);
        if (event.change)
            json.add("name", event.change->software)
                .add("from", event.change->from)
                .add("to", event.change->to);
        json.add("message", event.text);
    }
    return objects;
}

std::string sparkline(const validator::SeriesHistory& trace, std::size_t passes, std::size_t width) {
    constexpr std::array blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    constexpr double min_span = 0.2;
    const double upward = trace.name.better == Better::lower ? -1 : 1;
    std::vector<std::optional<double>> worst(std::min(width, passes));
    for (const validator::SeriesHistory::Point& point : trace.points) {
        std::optional<double>& level = worst[point.pass * worst.size() / passes];
        level = std::min(level.value_or(HUGE_VAL), trace.scale.level(point.value));
    }
    std::vector<double> heights;
    for (const std::optional<double>& level : worst) {
        if (level) heights.push_back(upward * *level);
    }
    const auto [low, high] = std::ranges::minmax(heights);
    const double top = blocks.size() - 1;
    const double a_block = std::max(high - low, min_span) / top;
    // The usual level lies in the middle of a block, or the least noise would flicker between two.
    const double usual = median_of(heights);
    const double usual_block = std::round(top / 2 + (usual - (low + high) / 2) / a_block);
    std::string line;
    for (const std::optional<double>& level : worst) {
        const double block = std::round(usual_block + (upward * level.value_or(0) - usual) / a_block);
        line += level ? blocks.at(static_cast<std::size_t>(std::clamp(block, 0.0, top))) : " ";
    }
    return line;
}

std::string format_history(const validator::NodeHistory& history, const TextStyle& style) {
    std::string text = format_node(history.present, style);
    for (const Finding& one : history.present.waived)
        text += paragraph(fmt::format("waived: {} ({})", one.message, one.waived_for), 2);
    if (history.hold) {
        text += paragraph(fmt::format("Held{}{} since {}: {}", history.hold->engine.empty() ? "" : " via ",
                                      history.hold->engine, minute_of(history.hold->since),
                                      action_detail({.reason = history.hold->reason})),
                          0);
    }
    return text + format_since(history) + '\n' + format_traces(history, style) + '\n' +
           format_events(history.events, style);
}

JsonText to_json(const validator::NodeHistory& history) {
    std::vector<JsonText> passes;
    for (const validator::Pass& pass : history.passes)
        passes.emplace_back().add("start", pass.start).add("end", pass.end).add("results", pass.results);
    std::vector<JsonText> traces;
    for (const validator::SeriesHistory& trace : history.traces)
        traces.push_back(trace_json(trace, history.passes));
    JsonText json = to_json(history.present);
    json.add("held_since", history.hold ? history.hold->since : unknown_time);
    json.add("bad_since", history.bad_since)
        .add("last_good", history.last_good)
        .add("changed", events_json(history.suspects));
    return json.add("events", events_json(history.events)).add("passes", passes).add("traces", traces);
}

}  // namespace fleetvet::report
