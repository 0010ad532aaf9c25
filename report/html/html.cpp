#include "report/html/html.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/results/synthetic_run.hpp"
#include "report/finding_kind.hpp"
#include "report/html/document.hpp"
#include "report/html/node_details.hpp"
#include "report/html/page_json.hpp"
#include "report/html/page_sections.hpp"
#include "report/html/page_source.hpp"
#include "report/text/verdict_text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

/// For a reader whose browser or mail program runs no script.
std::string plain_verdicts(const Judgement& judgement) {
    constexpr std::size_t max_bytes = 20'000;
    std::string text = format_judgement(judgement, {});
    if (text.size() > max_bytes) {
        const std::size_t totals = text.rfind('\n', text.size() - 2);
        text = text.substr(0, text.rfind('\n', max_bytes) + 1) + "..." + text.substr(totals);
    }
    return escape_html(text);
}

bool is_synthetic(const validator::FleetIndex& fleet) {
    return std::ranges::any_of(fleet.nodes(), [](const validator::FleetIndex::Node& node) {
        return !node.snapshots.empty() && node.snapshots[0].run.starts_with(synthetic_run);
    });
}

/// `Summary` of page/types.d.ts.
class Summary {
public:
    /// A node has up to eight texts here, which in the largest fleets are cut so that they cannot fill the
    /// file.
    Summary(const ReportContent& content, const HeatMap& standings, std::size_t max_bytes)
        : content_(content),
          standings_(standings),
          longest_(std::clamp<std::size_t>(max_bytes / 10 / (content.judgement.nodes.size() + 1), 80,
                                           longest_text)) {}

    std::string text() {
        std::vector<JsonText> nodes;
        for (const NodeVerdict& node : content_.judgement.nodes) nodes.push_back(node_json(node));
        std::vector<JsonText> findings;
        for (const FleetFinding& finding : content_.judgement.findings)
            findings.push_back(finding_json(finding));
        std::vector<JsonText> runs;
        for (const RunVerdicts& run : content_.runs) {
            const Time end = std::chrono::ceil<std::chrono::seconds>(run.time);  // after all of its results
            runs.emplace_back().add("night", run.night).add("time", unix_seconds(end));
        }
        constexpr std::size_t max_notes = 8;
        const std::span<const std::string> given = content_.notes;
        std::vector<std::string> notes = shown(given.first(std::min(given.size(), max_notes)));
        if (given.size() > max_notes)
            notes.push_back(fmt::format("The command's output has {}.",
                                        counted(given.size() - max_notes, "more warning")));
        if (const std::size_t more = standings_.benchmarks_left_out())
            notes.push_back(fmt::format("The heat map leaves out {}.", counted(more, "benchmark")));
        const std::vector<JsonText> sensitivity = sensitivity_json();
        const std::vector<JsonText> networks = networks_json();
        if (const std::size_t more = content_.networks.size() - networks.size())
            notes.push_back(fmt::format("The network view leaves out {}; --benchmark chooses.",
                                        counted(more, "benchmark")));
        JsonText json;
        json.add("version", program_version()).add("source", shown(content_.source));
        json.add("written", unix_seconds(content_.written))
            .add("newest", unix_seconds(content_.fleet.newest()));
        json.add("synthetic", is_synthetic(content_.fleet))
            .add("criteria", content_.judgement.criteria_version);
        json.add("states", states_page_json(content_));
        json.add("notes", notes).add("benchmarks", shown(standings_.benchmarks())).add("runs", runs);
        json.add_json("cohorts", cohorts_.text()).add_json("racks", racks_.text());
        json.add_json("problems", problems_.text()).add("findings", findings).add("nodes", nodes);
        json.add("networks", networks).add("sensitivity", sensitivity);
        json.add("metrics", content_.judgement.sensitivity.size());
        if (content_.risk) json.add("risk", risk_page_json(*content_.risk, content_.judgement, longest_));
        if (content_.plan) json.add("plan", plan_page_json(*content_.plan, content_.judgement, longest_));
        if (content_.simulation) json.add_json("simulation", comparison_to_json(*content_.simulation));
        return embeddable(json.text());
    }

private:
    /// The bluntest first.
    [[nodiscard]] std::vector<JsonText> sensitivity_json() const {
        constexpr std::size_t max_metrics = 500;
        std::vector<Sensitivity> metrics = content_.judgement.sensitivity;
        std::ranges::stable_sort(metrics, std::greater{}, &Sensitivity::after_rerun);
        metrics.resize(std::min(metrics.size(), max_metrics));
        std::vector<JsonText> rows;
        for (const Sensitivity& one : metrics) {
            JsonText& row = rows.emplace_back();
            row.add("cohort", shown(one.cohort, 60))
                .add("name", shown(one.benchmark + '/' + one.metric, 120));
            row.add_json("now", short_number(one.now)).add_json("rerun", short_number(one.after_rerun));
            row.add_json("start", short_number(one.from_the_start)).add("blind", one.is_blind());
        }
        return rows;
    }

    [[nodiscard]] std::vector<JsonText> networks_json() const {
        constexpr std::size_t max_networks = 4;
        std::vector<const NetworkMatrix*> newest;
        for (const NetworkMatrix& matrix : content_.networks) newest.push_back(&matrix);
        std::ranges::stable_sort(newest, std::greater{}, &NetworkMatrix::time);
        std::vector<JsonText> networks;
        for (std::size_t i = 0; i < std::min(newest.size(), max_networks); ++i)
            networks.push_back(network_page_json(*newest[i], content_.judgement, longest_));
        return networks;
    }

    JsonText node_json(const NodeVerdict& node) {
        JsonText json;
        json.add("name", shown(node.node)).add("verdict", to_string(node.verdict));
        json.add("cohort", cohorts_.index_of(JsonText().add("name", shown(node.cohort))));
        const auto& paths = content_.references.topology.paths;
        if (const auto path = paths.find(node.node); path != paths.end() && !path->second.empty())
            json.add("rack", racks_.index_of(JsonText().add("path", shown(path->second))));
        json.add("heat", standings_.heat(node));
        if (const std::uint32_t index = standings_.find_node(node.node); index != validator::FleetIndex::none)
            json.add("time", unix_seconds(content_.fleet.nodes()[index].newest));
        if (!node.findings.empty()) add_reason(json, node);
        if (const auto caveat = validator::unverified_speed(node))
            json.add("unverified", shown(*caveat, longest_));
        if (!node.dips.empty()) json.add("dips", shown(join(node.dips, ", ")));
        add_basis(json, node);
        add_states(json, node);
        add_past(json, node);
        return json;
    }

    static void add_basis(JsonText& json, const NodeVerdict& node) {
        std::string letters;
        for (const Basis basis : node.basis) letters += to_string(basis).front();
        json.add("basis", letters);
        if (node.measured != unknown_time) json.add("oldest", unix_seconds(node.measured));
    }

    void add_states(JsonText& json, const NodeVerdict& node) const {
        const auto state = [&](Time since, std::string_view reason) {
            return JsonText().add("since", unix_seconds(since)).add("reason", shown(reason, longest_));
        };
        if (const auto hold = content_.holds.find(node.node); hold != content_.holds.end()) {
            JsonText held = state(hold->second.since, hold_reason(hold->second));
            if (hold->second.is_manual()) held.add("byHand", true);
            if (const auto steps = content_.repairs.find(node.node); steps != content_.repairs.end()) {
                const Repair& last = steps->second.back();
                held.add("step", last.name()).add("state", to_string(last.state));
            }
            json.add("held", held);
        }
        if (content_.blocked.contains(node.node)) json.add("blocked", true);
        const Roster& roster = content_.fleet.rules().roster;
        if (const auto absence = roster.absent.find(node.node); absence != roster.absent.end())
            json.add("maintenance", state(absence->second.since, absence->second.reason));
        if (!node.waived.empty()) json.add("waived", shown(node.waived[0].message, longest_));
        if (const auto offender = content_.offenders.find(node.node); offender != content_.offenders.end())
            json.add("offender", to_string(offender->second.standing));
    }

    void add_reason(JsonText& json, const NodeVerdict& node) {
        const Finding& leading = node.findings[0];
        json.add("reason", shown(leading.message, longest_)).add("findings", node.findings.size());
        std::set<std::string> kinds;
        for (const Finding& finding : node.findings) kinds.emplace(kind_of(finding));
        json.add("kinds", std::vector(kinds.begin(), kinds.end()));
        if (leading.deviation) json.add_json("deviation", short_number(*leading.deviation));
        if (!node.problems.empty()) json.add("problem", problems_.index_of(problem_json(node.problems[0])));
        if (std::ranges::any_of(node.findings,
                                [](const Finding& one) { return one.is_bad() && one.confirmed; }))
            json.add("confirmed", true);
        std::optional<Time> since;
        for (const Finding& finding : node.findings) {
            if (finding.is_bad() && finding.since)
                since = std::min(since.value_or(Time::max()), *finding.since);
        }
        if (since) json.add("since", unix_seconds(*since));
        if (node.explained) json.add("explained", true);
    }

    void add_past(JsonText& json, const NodeVerdict& node) const {
        std::string past;
        const RunVerdicts::Entry* last = nullptr;
        for (const RunVerdicts& run : content_.runs) {
            const auto entry = run.nodes.find(node.node);
            if (entry != run.nodes.end()) last = &entry->second;
            past += entry == run.nodes.end() ? '.' : to_string(last->verdict).front();
        }
        json.add("past", past);
        if (last != nullptr && last->verdict > node.verdict) json.add("was", shown(last->reason, longest_));
    }

    [[nodiscard]] JsonText finding_json(const FleetFinding& finding) const {
        std::vector<std::string> nodes;
        for (const std::string& name : finding.nodes) {
            if (const auto index = node_index(content_.judgement, name))
                nodes.push_back(std::to_string(*index));
        }
        JsonText json;
        json.add("kind", to_string(finding.kind)).add("severity", to_string(finding.severity));
        json.add("part", shown(finding.part.empty() ? finding.rack : finding.part));
        json.add("message", shown(finding.message)).add("confirmed", finding.confirmed);
        return json.add("since", unix_seconds(finding.since.value_or(unknown_time)))
            .add_json("nodes", json_array(nodes));
    }

    const ReportContent& content_;
    const HeatMap& standings_;
    std::size_t longest_;
    JsonTable cohorts_;
    JsonTable racks_;
    JsonTable problems_;
};

std::string data_element(std::string_view id, std::string_view type, std::string_view text) {
    return fmt::format("<script id=\"{}\" type=\"application/{}\">{}</script>\n", id, type, text);
}

}  // namespace

std::string html_report(const ReportContent& content, std::size_t max_bytes) {
    const HeatMap standings(content);
    std::string data = fmt::format("<noscript><pre>{}{}</pre></noscript>\n",
                                   is_synthetic(content.fleet) ? "This fleet is synthetic.\n\n" : "",
                                   plain_verdicts(content.judgement));
    data += data_element("summary", "json", Summary(content, standings, max_bytes).text());
    const auto elements_of = [](const NodeDetails& details) {
        return data_element("tables", "json", details.tables) +
               data_element("details", "x-ndjson", details.lines);
    };
    const std::size_t spent = page_source.size() + data.size() + elements_of({}).size();
    data += elements_of(node_details(content, standings, max_bytes - std::min(max_bytes, spent)));
    constexpr std::string_view mark = "{{data}}";
    return std::string(page_source).replace(page_source.find(mark), mark.size(), data);
}

}  // namespace fleetvet::report
