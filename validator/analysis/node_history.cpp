#include "validator/analysis/node_history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/results/part_ids.hpp"
#include "core/results/settings.hpp"
#include "core/stats/change_points.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

std::string subject(const std::string& benchmark, const std::string& metric, const std::string& device,
                    const std::string& peer) {
    return subject_of({.benchmark = benchmark, .metric = metric, .device = device, .peer = peer});
}

/// Turns what differs from one snapshot to the next into events.
class ChangeWatch {
public:
    explicit ChangeWatch(std::vector<HistoryEvent>& events) : events_(events) {}

    void take(const Snapshot& snapshot) {
        time_ = snapshot.time;
        note(HistoryEvent::Kind::cohort, "cohort", cohort_, snapshot.cohort);
        for (const auto& [device, part] : snapshot.parts)
            note(HistoryEvent::Kind::part, device, parts_[{device, is_uuid(part)}], part);
        std::map<std::string, std::string> troubles;  // by benchmark; empty where all went well
        auto benchmark = troubles.end();
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            const Series& series = snapshot.series(i);
            if (benchmark == troubles.end() || benchmark->first != series.benchmark)
                benchmark = troubles.try_emplace(series.benchmark).first;
            if (series.outcome != Outcome::ok && series.outcome != Outcome::unsupported)
                note_trouble(snapshot.record(i), benchmark->second);
        }
        for (const auto& [name, trouble] : troubles) {
            note_versions(name, snapshot);
            if (!trouble.empty()) troubled_at_[name] = time_;
            if (!trouble.empty() || !troubled_at_.contains(name) || troubled_at_[name] == time_) continue;
            events_.push_back({time_, HistoryEvent::Kind::outcome, name + " is measured again"});
            troubled_at_.erase(name);
            std::erase_if(told_, [&, &of = name](const auto& one) { return one.first == of; });
        }
    }

private:
    void note(HistoryEvent::Kind kind, const std::string& what, std::optional<std::string>& was,
              const std::string& now) {
        const auto shown = [](const std::string& name) { return name.empty() ? "none" : name; };
        if (was && *was != now) {
            const std::string text = fmt::format(
                "{} {} from {} to {}", kind == HistoryEvent::Kind::part ? device_phrase(what) : what,
                kind == HistoryEvent::Kind::part ? "was replaced," : "changed", shown(*was), shown(now));
            events_.push_back({.time = time_, .kind = kind, .text = text, .change = {{what, *was, now}}});
        }
        was = now;
    }

    /// Two benchmarks may bring their own copies of a library, and two devices their own firmware, so each is
    /// held against its own past.
    void note_versions(const std::string& benchmark, const Snapshot& snapshot) {
        std::map<std::string, Versions>& of_benchmark = versions_[benchmark];
        for (const auto& [software, version] : snapshot.versions) {
            for (const std::string& device : holders_of(snapshot, software)) {
                std::string& known = of_benchmark[device].try_emplace(software, version).first->second;
                if (known == version) continue;
                if (std::optional<std::string>& announced = announced_[software]; announced != version) {
                    announced = known;
                    note(HistoryEvent::Kind::version, software, announced, version);
                }
                known = version;
            }
        }
    }

    void note_trouble(const Record& record, std::string& trouble) {
        const std::string what = subject(record.benchmark, record.metric, record.device, record.peer) + ' ' +
                                 std::string(to_string(record.outcome));
        if (told_.emplace(record.benchmark, what).second && trouble.empty())
            events_.push_back({time_, HistoryEvent::Kind::outcome,
                               what + (record.detail.empty() ? "" : ": " + record.detail)});
        trouble = what;
    }

    std::vector<HistoryEvent>& events_;
    Time time_;
    std::optional<std::string> cohort_;
    std::map<std::pair<std::string, bool>, std::optional<std::string>> parts_;  // by device and kind of id
    std::map<std::string, std::map<std::string, Versions>> versions_;           // by benchmark and device
    std::map<std::string, std::optional<std::string>> announced_;
    std::map<std::string, Time> troubled_at_;
    std::set<std::pair<std::string, std::string>> told_;
};

void find_moves(SeriesHistory& trace, double min_deviation) {
    std::vector<double> levels;
    for (const SeriesHistory::Point& point : trace.points) levels.push_back(point.value);
    const Scale& scale = trace.scale = scale_for(levels, trace.name.better);
    for (double& value : levels) value = scale.level(value);
    for (const ChangePoint& shift : find_shifts(levels, min_deviation)) {
        if (shift.after == shift.before) continue;
        trace.moves.push_back({trace.points[shift.first].pass, trace.points[shift.typical_before].pass,
                               trace.points[shift.typical_after].pass, scale.value(shift.before),
                               scale.value(shift.after), scale.deviation(shift.after, shift.before),
                               shift.gradual});
    }
}

std::string describe(const SeriesHistory& trace, const SeriesHistory::Move& move) {
    const bool fell = move.after < move.before;
    return fmt::format(
        "{} {} {} ({} to {}{}{}){}",
        subject(trace.name.benchmark, trace.name.metric, trace.device, trace.peer),
        move.gradual ? (fell ? "began to sink, by" : "began to climb, by") : (fell ? "fell" : "rose"),
        format_percent(move.deviation), format_value(move.before), format_value(move.after),
        trace.name.unit.empty() ? "" : " ", trace.name.unit, move.is_shared() ? ", as did its cohort" : "");
}

/// A benchmark's results that move together are one event, named after the one that moved most.
void add_move_events(NodeHistory& history) {
    struct Group {
        const SeriesHistory* trace = nullptr;
        const SeriesHistory::Move* largest = nullptr;
        std::size_t size = 0;
    };
    std::map<std::tuple<std::size_t, std::string_view, bool, bool>, Group> groups;
    for (const SeriesHistory& trace : history.traces) {
        for (const SeriesHistory::Move& move : trace.moves) {
            Group& group = groups[{move.pass, trace.name.benchmark, move.deviation > 0, move.is_shared()}];
            if (++group.size == 1 || std::abs(move.deviation) > std::abs(group.largest->deviation))
                group = {&trace, &move, group.size};
        }
    }
    for (const auto& entry : groups) {
        const auto& [trace, move, size] = entry.second;
        const std::string more = size == 1 ? "" : fmt::format("; {} more of its results moved too", size - 1);
        history.events.push_back(
            {history.passes[move->pass].end, HistoryEvent::Kind::move, describe(*trace, *move) + more});
    }
}

/// The earliest that the verdicts, the findings or the moves behind them point to.
std::size_t first_bad_pass(const NodeHistory& history) {
    std::size_t first = history.passes.size() - 1;
    for (auto event = history.events.rbegin(); event != history.events.rend(); ++event) {
        if (event->verdict == Verdict::healthy) break;
        if (event->verdict >= Verdict::suspect) first = pass_at(history.passes, event->time);
    }
    std::vector<const SeriesHistory*> moved;
    for (const SeriesHistory& trace : history.traces) {
        if (std::ranges::any_of(trace.moves, std::not_fn(&SeriesHistory::Move::is_shared)))
            moved.push_back(&trace);
    }
    for (const Finding& finding : history.present.findings) {
        if (!finding.is_bad() || is_drift(finding)) continue;
        if (finding.time != unknown_time)
            first = std::min(first, pass_at(history.passes, finding.since.value_or(finding.time)));
        for (const SeriesHistory* trace : moved) {
            if (!finding.deviation || !trace->is_subject_of(finding)) continue;
            const SeriesHistory::Move& last = *std::find_if(trace->moves.rbegin(), trace->moves.rend(),
                                                            std::not_fn(&SeriesHistory::Move::is_shared));
            if (last.deviation < std::min(*finding.deviation / 2, 0.0)) first = std::min(first, last.pass);
        }
    }
    return first;
}

void date_trouble(NodeHistory& history) {
    constexpr std::chrono::days just_before{3};
    const std::size_t first = first_bad_pass(history);
    const Pass& bad = history.passes[first];
    history.bad_since = bad.start;
    if (first > 0) history.last_good = history.passes[first - 1].start;
    const Time from =
        std::min(bad.start - just_before, first > 0 ? history.passes[first - 1].end : bad.start);
    for (const HistoryEvent& event : history.events) {
        if (event.kind <= HistoryEvent::Kind::incident && event.time > from && event.time <= bad.end)
            history.suspects.push_back(event);
    }
}

}  // namespace

bool SeriesHistory::is_subject_of(const Finding& finding) const {
    return finding.device == device && finding.metric == name.metric && finding.benchmark == name.benchmark &&
           finding.peer == peer;
}

std::string_view to_string(HistoryEvent::Kind kind) {
    constexpr std::array names{"cohort",  "part", "version", "incident", "results",
                               "outcome", "move", "verdict", "hold"};
    return names.at(static_cast<std::size_t>(kind));
}

NodeHistory trace_node(std::span<const Snapshot> snapshots, const JudgementSettings& settings) {
    constexpr std::chrono::hours longest_pause{6};
    NodeHistory history;
    ChangeWatch watch(history.events);
    MetricLines lines(settings, MetricLines::Cohorts::together);
    std::vector<SeriesHistory>& traces = history.traces;
    std::set<const Layout*> in_pass;
    for (const Snapshot& snapshot : snapshots) {
        watch.take(snapshot);
        const std::span<const std::uint32_t> own = lines.lines_of(snapshot);
        for (std::size_t line = traces.size(); line < lines.lines().size(); ++line) {
            const auto& [metric, series] = lines.lines()[line];
            traces.push_back({lines.metrics()[metric], series->device, series->peer});
        }
        const auto is_repeat = [&](std::uint32_t line) {
            return line != MetricLines::none && !traces[line].points.empty() &&
                   traces[line].points.back().pass + 1 == history.passes.size();
        };
        if (history.passes.empty() || snapshot.time - history.passes.back().end > longest_pause ||
            in_pass.contains(snapshot.layout.get()) || std::ranges::any_of(own, is_repeat)) {
            history.passes.push_back({snapshot.time});
            in_pass.clear();
        }
        in_pass.insert(snapshot.layout.get());
        history.passes.back().end = snapshot.time;
        history.passes.back().results += snapshot.size();
        for (std::size_t i = 0; i < own.size(); ++i) {
            if (own[i] != MetricLines::none)
                traces[own[i]].points.push_back({history.passes.size() - 1, snapshot.medians[i]});
        }
    }
    parallel_for(traces.size(), [&](std::size_t i) { find_moves(traces[i], settings.min_deviation); });
    return history;
}

std::size_t pass_at(std::span<const Pass> passes, Time time) {
    const auto later = std::ranges::upper_bound(passes, time, {}, &Pass::start);
    return later == passes.begin() ? 0 : static_cast<std::size_t>(later - passes.begin()) - 1;
}

void conclude(NodeHistory& history) {
    add_move_events(history);
    for (const Pass& pass : history.passes)
        history.events.push_back({pass.end, HistoryEvent::Kind::results, counted(pass.results, "result")});
    std::ranges::stable_sort(history.events, {},
                             [](const HistoryEvent& event) { return std::pair(event.time, event.kind); });
    std::optional<Verdict> standing;
    std::vector<HistoryEvent> news;
    for (HistoryEvent& event : history.events) {
        if (event.verdict && event.verdict == standing) continue;
        if (event.verdict) standing = event.verdict;
        news.push_back(std::move(event));
    }
    history.events = std::move(news);
    if (verdict_for_service(history.present) >= Verdict::suspect && !history.passes.empty())
        date_trouble(history);
}

void drop_before(NodeHistory& history, Time since) {
    std::erase_if(history.events, [&](const HistoryEvent& event) { return event.time < since; });
    const std::size_t dropped =
        std::erase_if(history.passes, [&](const Pass& pass) { return pass.end < since; });
    for (SeriesHistory& trace : history.traces) {
        std::erase_if(trace.points, [&](const SeriesHistory::Point& point) { return point.pass < dropped; });
        std::erase_if(trace.moves, [&](const SeriesHistory::Move& move) { return move.pass < dropped; });
        for (SeriesHistory::Point& point : trace.points) point.pass -= dropped;
        for (SeriesHistory::Move& move : trace.moves) {
            for (std::size_t* pass : {&move.pass, &move.pass_before, &move.pass_after})
                *pass -= std::min(*pass, dropped);
        }
    }
    std::erase_if(history.traces, [](const SeriesHistory& trace) { return trace.points.empty(); });
}

}  // namespace fleetvet::validator
