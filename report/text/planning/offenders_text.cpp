#include "report/text/planning/offenders_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::report {
namespace {

bool is_unproven(const selector::Offender& node) {
    return node.standing == selector::Offender::Standing::unproven;
}

}  // namespace

std::string format_offenders(const selector::OffenderRanking& ranking, bool everything) {
    std::vector<std::vector<std::string>> rows{{"node", "standing", "chance", "why"}};
    for (const selector::Offender& node : ranking.nodes) {
        if (!everything && is_unproven(node)) continue;
        rows.push_back({node.node, std::string(to_string(node.standing)),
                        node.probability > 0.99 ? ">99%" : fmt::format("{:.0f}%", 100 * node.probability),
                        describe(node)});
    }
    const bool has_offender = std::ranges::any_of(ranking.nodes, &selector::Offender::raises_risk);
    return (rows.size() > 1 ? format_table(rows) + '\n' : "") +
           paragraph(has_offender
                         ? "Offenders have a higher risk, so a plan tests them sooner. None is held for this."
                         : "No node is shown to fail more jobs than their users, sizes and lengths explain.",
                     0) +
           paragraph(
               fmt::format("Of {} that ended from {} to {}, {} failed. Left out: {} cancelled or stopped at "
                           "a limit, {} in "
                           "outages, and {} that came with or after another failure.",
                           counted(ranking.jobs, "job"), format_time(ranking.from), format_time(ranking.to),
                           ranking.failed, ranking.stopped, ranking.in_outages, ranking.repeats),
               0);
}

JsonText offenders_json(const selector::OffenderRanking& ranking, bool everything) {
    std::vector<JsonText> offenders;
    std::vector<JsonText> others;
    for (const selector::Offender& node : ranking.nodes) {
        if (!everything && is_unproven(node)) continue;
        (node.raises_risk() ? offenders : others)
            .emplace_back()
            .add("node", node.node)
            .add("standing", to_string(node.standing))
            .add("probability", node.probability)
            .add("jobs", node.jobs)
            .add("failed", node.failed)
            .add("expected", node.expected)
            .add("users", node.users)
            .add("node_failures_only", node.by_node_failures)
            .add("from", node.from)
            .add("to", node.to)
            .add("repaired", node.repaired)
            .add("rivals", node.rivals)
            .add("factor", hazard_ratio(node))
            .add("message", describe(node));
    }
    return JsonText()
        .add("offenders", offenders)
        .add("others", others)
        .add("from", ranking.from)
        .add("to", ranking.to)
        .add("jobs", ranking.jobs)
        .add("failed", ranking.failed)
        .add("stopped", ranking.stopped)
        .add("in_outages", ranking.in_outages)
        .add("repeats", ranking.repeats)
        .add("warnings", ranking.warnings);
}

}  // namespace fleetvet::report
