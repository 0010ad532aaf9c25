#include "report/html/certificate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "report/html/document.hpp"
#include "report/text/acceptance_text.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

using validator::format_value;
using HtmlRows = std::vector<std::vector<Html>>;

/// A node's record lists no more findings, or remarks, than this.
constexpr std::size_t max_listed = 12;

Html styled(const char* style, const Html& content) {
    return content.markup().empty() ? content : element("span", content, {{"class", style}});
}

Html disposition_html(Disposition disposition) {
    if (disposition == Disposition::certified) return styled("good", "certified");
    return disposition == Disposition::rejected ? styled("bad", "rejected")
                                                : styled("doubtful", "not\u00a0certified");
}

std::string hours_of(Duration load) {
    const double hours = std::chrono::duration<double, std::ratio<3600>>(load).count();
    return hours >= 0.1 || load == Duration::zero() ? fmt::format("{:.1f} h", hours) : format_duration(load);
}

/// A figure that someone has written down is shown unrounded.
std::string value_or_blank(std::optional<double> value) {
    return value ? fmt::format("{}", *value) : "";
}

std::string whole_seconds(Time time) {
    return format_time(std::chrono::floor<std::chrono::seconds>(time));
}

Html titled(const char* title, const Html& content) {
    return content.markup().empty() ? content : element("h2", title) + content;
}

Html short_list(const std::vector<std::string>& texts) {
    std::vector<Html> items(texts.begin(),
                            texts.begin() + static_cast<std::ptrdiff_t>(std::min(texts.size(), max_listed)));
    if (texts.size() > max_listed) items.emplace_back(fmt::format("and {} more", texts.size() - max_listed));
    return bullet_list(items);
}

class Certificate {
public:
    explicit Certificate(const Acceptance& acceptance) : of_(acceptance) {
        for (const auto& [text, nodes] : of_.not_tested) {
            for (const std::string& node : nodes) not_tested_on_[node].push_back(text);
        }
    }

    [[nodiscard]] std::string page() const {
        Html body = element("h1", "Acceptance certificate") + banners() + facts();
        body += titled("Findings of the delivery", delivery_findings());
        body += titled("Rejected", reasons(Disposition::rejected));
        body += titled("Not certified, and not rejected", reasons(Disposition::untested));
        body += titled("What was not tested", notes(of_.not_tested));
        body += titled("The spec", spec());
        body += titled("Results of the delivery", delivery_results());
        body += titled("Software and firmware", notes(of_.versions));
        body += titled("Warnings", short_list(of_.warnings));
        body += element("h2", "Nodes", {{"class", "sheet"}}) + roster();
        body += element("h2", "Each node's parts and results",
                        of_.nodes.size() > 24 ? Html::Attributes{{"class", "sheet"}} : Html::Attributes{});
        body += element(
            "p", "A row is the node's weakest result of a benchmark, for each line of the spec that it has.",
            {{"class", "faint"}});
        for (std::size_t node = 0; node < of_.nodes.size(); ++node) body += record_of(node);
        return html_document(
            "Acceptance certificate",
            fmt::format("{}Acceptance {} of {}: {}", of_.is_synthetic ? "SYNTHETIC DATA. " : "", of_.id,
                        whole_seconds(of_.ended), acceptance_totals(of_)),
            body);
    }

private:
    [[nodiscard]] Html banners() const {
        const auto banner = [](const char* style, const std::string& text) {
            return element("p", text, {{"class", fmt::format("banner {}", style)}});
        };
        Html html;
        if (of_.is_synthetic)
            html += banner("doubtful", "This data is synthetic. It certifies no real hardware.");
        if (of_.is_one_machine)
            html +=
                banner("doubtful", "This was a trial with --via local: all of these nodes were one machine.");
        std::set<std::string> unverified;
        for (std::size_t i = 0; i < of_.nodes.size(); ++i) {
            const std::vector<std::string>& names = of_.judgement.nodes[i].unverified;
            if (of_.nodes[i].disposition == Disposition::certified)
                unverified.insert(names.begin(), names.end());
        }
        if (!unverified.empty())
            html +=
                banner("doubtful",
                       fmt::format("The speed of {} is not verified on every certified node: it met no "
                                   "fleet, reference or spec.",
                                   validator::some_of(std::vector(unverified.begin(), unverified.end()))));
        const Verdict overall = of_.judgement.overall();
        return html + (overall == Verdict::defective
                           ? banner("bad", "The delivery has not passed. " + acceptance_totals(of_) + '.')
                       : overall == Verdict::inconclusive
                           ? banner("doubtful",
                                    "The delivery is not fully certified. " + acceptance_totals(of_) + '.')
                           : banner("good", "The delivery has passed. " + acceptance_totals(of_) + '.'));
    }

    [[nodiscard]] Html facts() const {
        const auto [least, most] = std::ranges::minmax_element(of_.nodes, {}, &DeliveredNode::load);
        const std::string from = hours_of(least->load);
        const std::string to = hours_of(most->load);
        const std::vector<std::string> certified = of_.names_of(Disposition::certified);
        return fact_list({{"Certified", certified.empty() ? "none" : compress_hostlist(certified)},
                          {"Burn-in", fmt::format("{} in {}, from {} to {}{}", counted(of_.rounds, "round"),
                                                  hours_of(of_.elapsed), whole_seconds(of_.started),
                                                  whole_seconds(of_.ended),
                                                  of_.resumed ? ", with a pause that is not counted" : "")},
                          {"Hours under load",
                           (from == to ? from : from + " to " + to) + " a node, as its benchmarks ran"},
                          {"Suite", of_.suite + ": " + join(of_.benchmarks, ", ")},
                          {"Network", of_.network.empty() ? "not tested" : of_.network},
                          {"Held against", held_against()},
                          {"Issued by", fmt::format("fleetvet {}", program_version())}});
    }

    [[nodiscard]] std::string held_against() const {
        const auto by = [&](Basis basis) {
            return std::ranges::any_of(of_.judgement.nodes, [&](const NodeVerdict& node) {
                return std::ranges::count(node.basis, basis) > 0;
            });
        };
        std::vector<std::string> standards;
        if (by(Basis::fleet)) standards.emplace_back("each other");
        if (by(Basis::past)) standards.emplace_back("their earlier runs");
        if (std::ranges::any_of(of_.results,
                                [](const DeliveryResult& one) { return one.reference.has_value(); }))
            standards.emplace_back("their model's reference");
        if (!of_.spec.empty()) standards.emplace_back("the buyer's spec");
        return (standards.empty() ? "no standard of speed" : join(standards, ", ")) +
               (of_.spec.empty() ? "; no spec was given" : "");
    }

    [[nodiscard]] Html delivery_findings() const {
        std::vector<Html> items;
        for (const FleetFinding& finding : of_.judgement.findings) {
            const Html text = finding.message + '.';
            items.push_back(finding.severity == Verdict::healthy
                                ? styled("faint", "Note: ") + text
                                : styled(finding.severity == Verdict::defective ? "bad" : "doubtful",
                                         to_string(finding.severity)) +
                                      ": " + text);
        }
        return bullet_list(items);
    }

    [[nodiscard]] Html reasons(Disposition disposition) const {
        HtmlRows rows;
        for (const auto& [reason, nodes] : nodes_by_reason(of_, disposition))
            rows.push_back({compress_hostlist(nodes), reason});
        return html_table({{"Nodes"}, {"Why"}}, rows);
    }

    static Html notes(const NodeNotes& notes) {
        std::vector<Html> items;
        for (const auto& [text, nodes] : notes)
            items.push_back(Html(text) +
                            styled("faint", nodes.empty() ? "" : " (on " + compress_hostlist(nodes) + ')'));
        return bullet_list(items);
    }

    [[nodiscard]] Html spec() const {
        HtmlRows rows;
        for (const Floor& line : of_.spec)
            rows.push_back({line.model == "*" ? "any" : line.model, line.benchmark, line.metric,
                            value_or_blank(line.limit), line.unit, line.source});
        return html_table({{"Model"}, {"Benchmark"}, {"Metric"}, {"Limit", true}, {"Unit"}, {"Source"}},
                          rows);
    }

    [[nodiscard]] Html delivery_results() const {
        const bool has_cohorts = std::ranges::any_of(
            of_.results, [&](const auto& one) { return one.cohort != of_.results[0].cohort; });
        HtmlRows rows;
        for (const DeliveryResult& one : of_.results) {
            rows.push_back({has_cohorts ? one.cohort : "", one.benchmark + ' ' + one.metric,
                            std::to_string(one.devices), format_value(one.worst), format_value(one.median),
                            format_value(one.best), value_or_blank(one.limit), value_or_blank(one.reference),
                            one.unit});
        }
        if (rows.empty()) return {};
        return element("p", "Each device counts with the median of its runs.", {{"class", "faint"}}) +
               html_table({{"Cohort"},
                           {"Result"},
                           {"Devices", true},
                           {"Worst", true},
                           {"Median", true},
                           {"Best", true},
                           {"Spec", true},
                           {"Reference", true},
                           {"Unit"}},
                          rows);
    }

    [[nodiscard]] Html roster() const {
        HtmlRows rows;
        for (std::size_t i = 0; i < of_.nodes.size(); ++i) {
            const DeliveredNode& node = of_.nodes[i];
            const std::size_t remarks =
                node.remarks.size() +
                (node.disposition == Disposition::certified ? of_.judgement.nodes[i].findings.size() : 0);
            rows.push_back({element("a", node.node, {{"href", fmt::format("#node{}", i)}}),
                            disposition_html(node.disposition), hours_of(node.load),
                            std::to_string(node.whole_rounds),
                            of_.network.empty() ? "" : std::to_string(node.scans),
                            remarks == 0 ? "" : std::to_string(remarks)});
        }
        return html_table({{"Node"},
                           {"Outcome"},
                           {"Under load", true},
                           {"Rounds passed", true},
                           {"Scans", true},
                           {"Remarks", true}},
                          rows);
    }

    static Html parts_of(const DeliveredNode& node) {
        HtmlRows rows;
        for (const DeliveredPart& part : node.parts)
            rows.push_back(
                {part.device, part.model, styled("id", part.device_id), styled("id", part.serial)});
        if (rows.empty()) return element("p", "It named no parts.", {{"class", "faint"}});
        return html_table({{"Part"}, {"Model"}, {"Id"}, {"Serial"}}, rows);
    }

    static Html results_of(const DeliveredNode& node) {
        HtmlRows rows;
        for (const DeviceResult& one : node.results) {
            rows.push_back({one.benchmark + ' ' + one.metric, one.device, format_value(one.median),
                            format_value(one.worst), format_value(one.of_delivery), value_or_blank(one.limit),
                            one.unit,
                            !one.limit         ? ""
                            : one.misses_limit ? styled("bad", "misses")
                                               : Html("meets")});
        }
        return html_table({{"Result"},
                           {"Device"},
                           {"Median", true},
                           {"Worst run", true},
                           {"Delivery", true},
                           {"Spec", true},
                           {"Unit"},
                           {"By its median"}},
                          rows);
    }

    [[nodiscard]] Html record_of(std::size_t index) const {
        const DeliveredNode& node = of_.nodes[index];
        const NodeVerdict& verdict = of_.judgement.nodes[index];
        std::vector<std::string> findings;
        if (!node.reason.empty()) findings.push_back(node.reason);
        for (const Finding& finding : verdict.findings) {
            if (finding.message != node.reason)
                findings.push_back((finding.severity == Verdict::suspect ? "Remark: " : "") +
                                   finding.message);
        }
        for (const std::string& remark : node.remarks) findings.push_back("Remark: " + remark);
        Html html = element("h3", Html(node.node) + ": " + disposition_html(node.disposition));
        html += element("p",
                        fmt::format("{} under load. It passed {} of {}.{}", hours_of(node.load),
                                    node.whole_rounds, counted(of_.rounds, "round"),
                                    verdict.cohort.empty() ? "" : " Cohort: " + verdict.cohort + '.'),
                        {{"class", "faint"}});
        html += short_list(findings);
        if (const auto own = not_tested_on_.find(node.node); own != not_tested_on_.end())
            html += element("p", "Not tested here: " + join(own->second, "; ") + '.');
        return element("section", html + parts_of(node) + results_of(node),
                       {{"class", "keep"}, {"id", fmt::format("node{}", index)}});
    }

    const Acceptance& of_;
    std::map<std::string, std::vector<std::string>> not_tested_on_;
};

}  // namespace

std::string certificate_html(const Acceptance& acceptance) {
    return Certificate(acceptance).page();
}

}  // namespace fleetvet::report
