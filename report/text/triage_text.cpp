#include "report/text/triage_text.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"

namespace fleetvet::report {
namespace {

std::string answer_of(const Triage& triage) {
    if (!triage.suspects.empty()) return counted(triage.suspects.size(), "suspect");
    if (!triage.doubts.empty()) return "No node stands out, but the data cannot clear them all";
    return triage.uneven.empty() ? "No node stands out" : "No node stands out; the work is uneven";
}

JsonText suspect_json(const Suspect& suspect) {
    JsonText json;
    if (suspect.rank) json.add("rank", *suspect.rank);
    if (!suspect.node.empty()) json.add("node", suspect.node);
    if (!suspect.ranks.empty()) json.add_json("ranks", fmt::format("[{}]", fmt::join(suspect.ranks, ",")));
    if (!suspect.part.empty()) json.add("part", suspect.part).add("nodes", suspect.nodes);
    json.add("slowdown", suspect.slowdown).add("message", suspect.message);
    return json.add("evidence", suspect.evidence).add("confirm", suspect.confirm);
}

std::string suspect_text(const Suspect& suspect, std::size_t place) {
    std::string text = paragraph(fmt::format("{}. {}", place, suspect.message), 0);
    for (const std::string& line : suspect.evidence) text += paragraph("- " + line, 3);
    if (suspect.confirm.empty()) return text;
    const std::string where =
        suspect.rank && suspect.node.empty()
            ? fmt::format("on the machine of rank {}, once the job has left it", *suspect.rank)
            : "once the job has ended";
    return text + fmt::format("   To confirm, {}:\n     {}\n", where, printable(suspect.confirm));
}

std::string scope_of(const Triage& triage) {
    std::string text;
    if (triage.ranks > 0) {
        text += fmt::format("Compared {} in {} over {}.", counted(triage.ranks, "rank"),
                            counted(triage.groups, "group"), counted(triage.steps, "step"));
        if (triage.detectable)
            text +=
                fmt::format(" A rank is named from {:.1f}% slower than its peers.", 100 * *triage.detectable);
    }
    if (const std::size_t all = triage.nodes_read.size() + triage.nodes_unread.size(); all > 0) {
        text += fmt::format("{}Read {} of {}.", text.empty() ? "" : " ", triage.nodes_read.size(),
                            counted(all, "node"));
        if (triage.ranks == 0) text += " Readings do not measure speed: add --timings for that.";
    }
    return paragraph(text, 0);
}

}  // namespace

JsonText to_json(const Triage& triage) {
    std::vector<JsonText> suspects;
    for (const Suspect& suspect : triage.suspects) suspects.push_back(suspect_json(suspect));
    JsonText json;
    json.add("suspects", suspects).add("message", answer_of(triage));
    json.add("uneven", triage.uneven).add("doubts", triage.doubts).add("notes", triage.notes);
    json.add("ranks", triage.ranks).add("steps", triage.steps).add("groups", triage.groups);
    json.add("detectable", triage.detectable).add("waiting_ops", triage.waiting_ops);
    return json.add("read", triage.nodes_read).add("unread", triage.nodes_unread);
}

std::string format_triage(const Triage& triage, const TextStyle& style) {
    constexpr std::size_t max_shown = 10;
    const Verdict tone = !triage.suspects.empty() ? Verdict::suspect
                         : triage.doubts.empty()  ? Verdict::healthy
                                                  : Verdict::inconclusive;
    std::string text =
        style.paint(answer_of(triage), tone) + (triage.suspects.size() > 1 ? ", worst first.\n" : ".\n");
    const std::size_t shown =
        style.everything ? triage.suspects.size() : std::min(max_shown, triage.suspects.size());
    for (std::size_t i = 0; i < shown; ++i) text += '\n' + suspect_text(triage.suspects[i], i + 1);
    if (shown < triage.suspects.size())
        text += fmt::format("\nAnd {} more, which --all lists.\n", triage.suspects.size() - shown);
    text += '\n';
    for (const std::string& line : triage.uneven) text += paragraph("Uneven: " + line, 0);
    for (const std::string& line : triage.doubts) text += paragraph("Cannot tell: " + line, 0);
    for (const std::string& line : triage.notes) text += paragraph(line, 0);
    return text + scope_of(triage);
}

}  // namespace fleetvet::report
