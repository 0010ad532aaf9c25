#include "report/html/node_details.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/base/text.hpp"
#include "core/results/settings.hpp"
#include "core/stats/ecdf.hpp"
#include "report/finding_kind.hpp"
#include "report/html/page_json.hpp"
#include "validator/model/criterion_fit.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

constexpr std::size_t cdf_points = 50;
constexpr std::size_t max_steps = 150;
constexpr std::size_t max_siblings = 16;
constexpr std::size_t max_charts = 100;
constexpr std::size_t max_events = 20;
constexpr std::size_t favoured_nodes = 100;
constexpr std::size_t favoured_bytes = 16'000;

/// The findings about one result: the fleet, its siblings and its past may all speak against it.
using Subject = std::vector<const Finding*>;

std::vector<Subject> subjects_of(const NodeVerdict& node) {
    std::map<std::array<std::string_view, 4>, std::size_t> indexes;
    std::vector<Subject> subjects;
    for (const Finding& finding : node.findings) {
        const auto [entry, is_new] = indexes.try_emplace(
            {finding.benchmark, finding.metric, finding.device, finding.peer}, subjects.size());
        if (is_new) subjects.emplace_back();
        subjects[entry->second].push_back(&finding);
    }
    return subjects;
}

/// The index of the measured result that `finding` is about, if the snapshot has it.
std::optional<std::uint32_t> find_result(const Snapshot& snapshot, const Finding& finding) {
    const Series first{finding.benchmark, finding.metric, finding.device, finding.peer};
    const Layout& layout = *snapshot.layout;
    auto at =
        std::partition_point(layout.begin(), layout.end(), [&](const auto& one) { return *one < first; });
    for (; at != layout.end(); ++at) {
        const Series& series = **at;
        if (series.benchmark != first.benchmark || series.metric != first.metric ||
            series.device != first.device || series.peer != first.peer)
            break;
        if (series.outcome == Outcome::ok && (finding.unit.empty() || series.unit == finding.unit))
            return static_cast<std::uint32_t>(at - layout.begin());
    }
    return std::nullopt;
}

/// Of each stretch of a long run, the step that lies farthest from the median, so that a stutter still shows.
std::vector<double> thinned(std::span<const double> steps, double median) {
    const std::size_t count = std::min(steps.size(), max_steps);
    std::vector<double> kept;
    for (std::size_t i = 0; i < count; ++i) {
        const std::size_t first = i * steps.size() / count;
        kept.push_back(std::ranges::max(steps.subspan(first, (i + 1) * steps.size() / count - first), {},
                                        [&](double step) { return std::abs(step - median); }));
    }
    return kept;
}

/// A chart of its speed would tell nothing of a device's bits.
bool is_about_values(const Subject& subject) {
    return std::ranges::any_of(
        subject, [](const Finding* one) { return one->is_bad() && one->symptom != Symptom::digest; });
}

JsonText words_of(const Subject& subject) {
    std::vector<JsonText> findings;
    for (const Finding* finding : subject) {
        JsonText& json = findings.emplace_back();
        json.add("severity", to_string(finding->severity)).add("message", shown(finding->message));
        json.add("kind", kind_of(*finding));
        if (finding->confirmed) json.add("confirmed", true);
        if (finding->since) json.add("since", unix_seconds(*finding->since));
    }
    JsonText json;
    json.add("title", shown(validator::subject_of(*subject[0])))
        .add("benchmark", shown(subject[0]->benchmark));
    return json.add("findings", findings);
}

using Events = std::multimap<Time, std::string>;

/// Changes of software and of parts.
Events changes_in(const std::vector<Snapshot>& past) {
    Events events;
    std::map<std::string, Versions> versions;  // by device
    std::map<std::string, std::string> parts;
    for (const Snapshot& snapshot : past) {
        std::set<std::string> changes;
        for (const auto& [name, value] : snapshot.versions) {
            for (const std::string& device : holders_of(snapshot, name)) {
                std::string& before = versions[device].try_emplace(name, value).first->second;
                if (before != value)
                    changes.insert(fmt::format("{} {} → {}", name, std::exchange(before, value), value));
            }
        }
        for (const std::string& change : changes) events.emplace(snapshot.time, change);
        for (const auto& [device, part] : snapshot.parts) {
            if (std::exchange(parts.try_emplace(device, part).first->second, part) != part)
                events.emplace(snapshot.time, validator::device_phrase(device) + " replaced");
        }
    }
    return events;
}

std::string words_of(const Incident& incident) {
    if (incident.source == Incident::Source::hold) return "held";
    if (incident.source == Incident::Source::defect) return "defect confirmed";
    std::vector<std::string> words{"incident", incident.category, incident.detail};
    std::erase(words, "");
    return join(words, ": ");
}

class Writer {
public:
    Writer(const ReportContent& content, const HeatMap& standings)
        : content_(content),
          fleet_(content.fleet),
          standings_(standings),
          metric_of_(fleet_.columns().size()),
          curves_of_(fleet_.columns().size()) {}

    /// At most `room` bytes. The words of the leading findings come first, then their charts, then the rest.
    std::string line(const NodeVerdict& verdict, std::size_t room) {
        constexpr std::size_t frame_bytes = 100;
        room_ = room - std::min(room, frame_bytes);
        node_ = standings_.find_node(verdict.node);
        past_.reset();
        JsonText json;
        std::vector<std::string> subjects;
        std::size_t charts = 0;
        for (const Subject& subject : subjects_of(verdict)) {
            JsonText words = words_of(subject);
            if (!take(words.text())) break;
            if (charts < max_charts && is_telemetry(subject[0]->benchmark)) {
                charts += add_plots(words, verdict, *subject[0]) ? 1U : 0U;
            } else if (charts < max_charts && is_about_values(subject)) {
                const std::optional<JsonText> chart = chart_of(subject);
                const bool fits = chart && take(R"(,"chart":)" + chart->text());
                if (fits) words.add("chart", *chart);
                if (chart && !fits) words.add("cut", true);
                charts += fits ? 1 : 0;
            }
            subjects.push_back(words.text());
        }
        if (!subjects.empty()) json.add_json("subjects", json_array(subjects));
        const auto add = [&](std::string_view key, const std::string& value) {
            if (value != "[]" && take(value)) json.add_json(key, value);
        };
        add("problems", problems_of(verdict));
        add("parts", parts_of(verdict));
        add("repairs", repairs_of(verdict.node));
        add("references", references_of(verdict));
        add("events", events(verdict.node));
        if (room_ > frame_bytes) add("results", results());
        if (room_ > frame_bytes) add("versions", versions());
        return json.text() == "{}" ? "" : embeddable(json.text());
    }

    [[nodiscard]] std::size_t tables_bytes() const {
        return metrics_.size_bytes() + places_.size_bytes() + curves_.size_bytes() + versions_.size_bytes();
    }

    [[nodiscard]] std::string tables() const {
        JsonText json;
        json.add_json("metrics", metrics_.text()).add_json("places", places_.text());
        return json.add_json("curves", curves_.text()).add_json("versions", versions_.text()).text();
    }

private:
    static std::string array_of(const std::vector<JsonText>& objects) {
        std::vector<std::string> items;
        for (const JsonText& object : objects) items.push_back(object.text());
        return json_array(items);
    }

    static std::string parts_of(const NodeVerdict& verdict) {
        std::vector<std::string> parts;
        for (const Problem& problem : verdict.problems) {
            for (const Problem::Part& part : problem.parts)
                parts.push_back(json_string(shown(validator::part_phrase(part))));
        }
        return json_array(parts);
    }

    static std::string references_of(const NodeVerdict& verdict) {
        std::vector<JsonText> rows;
        for (const ReferenceResult& one : verdict.references) {
            JsonText& row = rows.emplace_back();
            row.add("subject",
                    shown(validator::subject_of(
                        {.benchmark = one.benchmark, .metric = one.metric, .device = one.device})));
            row.add_json("observed", short_number(one.observed))
                .add_json("expected", short_number(one.expected));
            row.add("unit", shown(one.unit)).add("allowance", one.allowance);
        }
        return array_of(rows);
    }

    static std::string problems_of(const NodeVerdict& verdict) {
        std::vector<JsonText> problems;  // the first is in the summary
        for (std::size_t i = 1; i < verdict.problems.size(); ++i)
            problems.push_back(problem_json(verdict.problems[i]));
        return array_of(problems);
    }

    [[nodiscard]] std::string repairs_of(const std::string& node) const {
        const auto steps = content_.repairs.find(node);
        if (steps == content_.repairs.end()) return "[]";
        std::vector<JsonText> rows;
        for (const Repair& step : steps->second) {
            JsonText& row = rows.emplace_back();
            row.add("time", unix_seconds(step.began)).add("step", shown(step.describe()));
            row.add("state", to_string(step.state)).add("detail", shown(step.detail));
        }
        return array_of(rows);
    }

    bool take(const std::string& json) {
        constexpr std::size_t punctuation = 12;
        const std::size_t size = embeddable(json).size() + punctuation;
        if (size > room_) return false;
        room_ -= size;
        return true;
    }

    std::size_t metric_index(std::uint32_t column) {
        if (!metric_of_[column]) {
            const Criterion& names = fleet_.columns()[column].blank;
            JsonText json;
            json.add("benchmark", shown(names.benchmark)).add("metric", shown(names.metric));
            metric_of_[column] = metrics_.index_of(
                json.add("unit", shown(names.unit)).add("better", to_string(names.scale.better)));
        }
        return *metric_of_[column];
    }

    std::size_t curves_index(std::uint32_t column) {
        if (!curves_of_[column]) {
            const Reference& yardstick = standings_.yardstick(column);
            JsonText json;
            json.add_json("fleet", short_numbers(yardstick.fleet));
            const Criterion* criterion = yardstick.criterion;
            if (criterion != nullptr && !criterion->sample.empty())
                json.add_json("criterion", short_numbers(quantiles_of(criterion->sample, cdf_points)));
            curves_of_[column] = curves_.index_of(json);
        }
        return *curves_of_[column];
    }

    /// The latest few. Changes are known only of a node whose past has been read for a chart.
    [[nodiscard]] std::string events(const std::string& node) const {
        Events all = past_ ? changes_in(*past_) : Events();
        for (auto [at, end] = content_.incidents.equal_range(node); at != end; ++at)
            all.emplace(at->second.start, words_of(at->second));
        while (all.size() > max_events) all.erase(all.begin());
        std::vector<JsonText> events;
        for (const auto& [time, text] : all)
            events.emplace_back().add("time", unix_seconds(time)).add("text", shown(text));
        return array_of(events);
    }

    std::string results() {
        std::vector<std::string> rows;
        for (const Weakest& one : standings_.weakest(node_)) {
            if (one.column == validator::FleetIndex::none) {
                rows.emplace_back("0");
                continue;
            }
            rows.push_back(
                fmt::format("[{},{},{},{}]", metric_index(one.column),
                            places_.index_of(JsonText().add("name", shown(fleet_.place_name(one.place)))),
                            short_number(one.value),
                            one.deviation ? short_number(std::round(*one.deviation * 1000) / 10) : "null"));
        }
        return json_array(rows);
    }

    std::string versions() {
        if (node_ == validator::FleetIndex::none) return "[]";
        Versions newest;
        for (const Snapshot& snapshot : fleet_.nodes()[node_].snapshots)
            newest.insert(snapshot.versions.begin(), snapshot.versions.end());
        std::vector<std::string> indexes;
        for (const auto& [software, version] : newest) {
            indexes.push_back(std::to_string(versions_.index_of(
                JsonText().add("software", shown(software)).add("version", shown(version)))));
        }
        return json_array(indexes);
    }

    /// Says whether it added any. A fault often shows on several devices, so it leaves room for the next.
    bool add_plots(JsonText& words, const NodeVerdict& verdict, const Finding& finding) {
        constexpr std::size_t min_plot_bytes = 200;
        constexpr std::size_t max_shares = 4;
        if (!content_.plots) return false;
        if (room_ >= min_plot_bytes) {
            const std::vector<SignalPlot> plots = content_.plots(verdict.node, finding);
            if (plots.empty()) return false;
            const std::string json =
                plots_json(plots, room_ / std::min(verdict.findings.size() + 1, max_shares));
            if (take(json)) {
                words.add_json("plots", json);
                return true;
            }
        }
        words.add("cut", true);
        return false;
    }

    std::optional<JsonText> chart_of(const Subject& subject) {
        if (node_ == validator::FleetIndex::none || subject[0]->metric.empty()) return std::nullopt;
        for (const Snapshot& snapshot : fleet_.nodes()[node_].snapshots) {
            const std::optional<std::uint32_t> index = find_result(snapshot, *subject[0]);
            const std::span<const validator::FleetIndex::Key> keys = fleet_.keys(snapshot);
            if (!index || keys.empty() || keys[*index].column == validator::FleetIndex::none) continue;
            const validator::FleetIndex::Key& key = keys[*index];
            JsonText json;
            json.add("metric", metric_index(key.column)).add("curves", curves_index(key.column));
            if (const std::optional<HealthyBand> band = standings_.band(key.column, key.place))
                json.add_json("band", short_numbers(std::array{band->low, band->center, band->high}));
            // A run that failed left no sample, and an older one would show nothing of the failure.
            if (subject[0]->outcome == Outcome::ok) add_sample(json, subject, snapshot, *index);
            add_timeline(json, *subject[0]);
            return json;
        }
        return std::nullopt;
    }

    void add_sample(JsonText& json, const Subject& subject, const Snapshot& snapshot,
                    std::uint32_t index) const {
        const std::span<const double> steps = snapshot.values(index);
        json.add_json("cdf", short_numbers(quantiles_of(steps, cdf_points))).add("count", steps.size());
        const auto any = [&](auto member, auto wanted) {
            const auto found = std::ranges::find(subject, wanted, member);
            return found == subject.end() ? nullptr : *found;
        };
        if (any(&Finding::symptom, Symptom::sag) != nullptr ||
            any(&Finding::symptom, Symptom::stutter) != nullptr)
            json.add_json("steps", short_numbers(thinned(steps, snapshot.medians[index])));
        if (const Finding* rule = any(&Finding::against, Against::rule); rule != nullptr && rule->expected)
            json.add_json("limit", short_number(*rule->expected));
        if (const Finding* own = any(&Finding::against, Against::history); own != nullptr && own->expected)
            json.add_json("baseline", short_number(*own->expected));
        if (any(&Finding::against, Against::siblings) == nullptr) return;
        const std::span<const validator::FleetIndex::Key> keys = fleet_.keys(snapshot);
        std::vector<double> siblings;
        for (std::uint32_t i = 0; i < keys.size(); ++i) {
            if (i != index && keys[i].column == keys[index].column) siblings.push_back(snapshot.medians[i]);
        }
        if (!siblings.empty()) json.add_json("siblings", short_numbers(quantiles_of(siblings, max_siblings)));
    }

    /// Each time is given as the seconds since the one before.
    void add_timeline(JsonText& json, const Finding& finding) {
        if (!past_) {
            const validator::PastSource& source = content_.references.past;
            past_ = source ? source(fleet_.nodes()[node_].name, Steps::load) : std::vector<Snapshot>();
        }
        std::vector<std::string> gaps;
        std::vector<double> values;
        std::int64_t previous = 0;
        for (const Snapshot& snapshot : *past_) {
            const std::optional<std::uint32_t> index = find_result(snapshot, finding);
            if (!index) continue;
            const std::int64_t time = unix_seconds(snapshot.time);
            gaps.push_back(std::to_string(time - previous));
            previous = time;
            values.push_back(finding.symptom == Symptom::count ? validator::count_of(snapshot.values(*index))
                                                               : snapshot.medians[*index]);
        }
        json.add_json("gaps", json_array(gaps)).add_json("medians", short_numbers(values));
    }

    const ReportContent& content_;
    const validator::FleetIndex& fleet_;
    const HeatMap& standings_;
    JsonTable metrics_;
    JsonTable places_;
    JsonTable curves_;
    JsonTable versions_;
    std::vector<std::optional<std::size_t>> metric_of_;  // by column
    std::vector<std::optional<std::size_t>> curves_of_;

    // Of the node in hand.
    std::uint32_t node_ = validator::FleetIndex::none;
    std::size_t room_ = 0;
    std::optional<std::vector<Snapshot>> past_;
};

}  // namespace

JsonText problem_json(const Problem& problem) {
    std::vector<std::string> devices;
    std::ranges::transform(problem.devices, std::back_inserter(devices), validator::device_phrase);
    JsonText json;
    return json.add("devices", shown(validator::some_of(devices)))
        .add("cause", shown(problem.cause))
        .add("next", shown(problem.next_step))
        .add("action", to_string(problem.action));
}

NodeDetails node_details(const ReportContent& content, const HeatMap& standings, std::size_t max_bytes) {
    const std::vector<NodeVerdict>& nodes = content.judgement.nodes;
    std::vector<std::size_t> order(nodes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) {
        return std::pair(-static_cast<int>(nodes[i].verdict),
                         nodes[i].findings.empty() ? 0 : nodes[i].findings[0].deviation.value_or(-HUGE_VAL));
    });
    const std::size_t unwell = nodes.size() - content.judgement.count(Verdict::healthy);
    Writer writer(content, standings);
    std::vector<std::string> lines(nodes.size());
    std::size_t spent = nodes.size() + writer.tables().size();  // on the ends of lines, and empty tables
    for (std::size_t rank = 0; rank < order.size(); ++rank) {
        const std::size_t left = max_bytes - std::min(max_bytes, spent + writer.tables_bytes());
        // Among the unwell, the healthy count as one more node.
        std::size_t room = rank < unwell ? left / (unwell - rank + 1) : left;
        if (rank < favoured_nodes) room = std::max(room, std::min(favoured_bytes, left / favoured_nodes));
        spent += (lines[order[rank]] = writer.line(nodes[order[rank]], room)).size();
    }
    return {writer.tables(), join(lines, "\n")};
}

}  // namespace fleetvet::report
