#include "report/text/part_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "report/text/history_text.hpp"
#include "validator/detect/marked_parts.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::report {
namespace {

using validator::PartHistory;

std::string brief_fault(const Finding& fault) {
    if (fault.fault == FaultKind::lost) return "fell off the bus";
    if (fault.fault == FaultKind::corruption) return "wrong result in " + fault.benchmark;
    if (fault.is_of_speed())
        return fmt::format("{} {} slow", fault.benchmark,
                           validator::format_percent(fault.deviation.value_or(0)));
    return fmt::format("{} {}", fault.benchmark,
                       fault.outcome == Outcome::ok ? fault.metric : to_string(fault.outcome));
}

JsonText place_json(const PartHistory& part, std::size_t index) {
    const PartHistory::Place& place = part.places[index];
    JsonText json;
    json.add("node", place.stay.node).add("device", place.stay.device);
    json.add("first_seen", place.stay.first_seen).add("last_seen", place.stay.last_seen);
    json.add("findings", to_json(place.faults));
    if (place.successor) json.add("replaced_by", place.successor->device_id);
    if (!place.outcome) return json;
    const Swap swap = place.outcome->swap();
    JsonText outcome;
    outcome.add("result", swap == Swap::none ? std::nullopt : std::optional(to_string(swap)));
    outcome.add("in_part", place.outcome->in_part).add("in_slot", place.outcome->in_slot);
    return json.add("swap", outcome.add("message", part.swap_sentence(index)));
}

}  // namespace

std::string part_title(const PartHistory& part) {
    std::vector<std::string> names{part.device_id, part.serial.empty() ? "" : "serial " + part.serial,
                                   part.model};
    std::erase(names, "");
    return join(names, ", ");
}

std::vector<std::string> summary_of(const PartHistory& part) {
    std::vector<std::string> sentences;
    for (const PartMark& mark : part.marks) {
        sentences.push_back(fmt::format("Marked: it {}, last in {} at {}.", validator::mark_phrase(mark),
                                        mark.fault.node, minute_of(mark.fault.time)));
    }
    const Stay& last = part.places.back().stay;
    sentences.push_back(
        part.is_in_place()
            ? fmt::format("It is {}{}.", validator::place_phrase(last), part.hold ? ", which is held" : "")
            : fmt::format("It has left {}, and has not been seen since.", last.node));
    for (std::size_t i = 0; i < part.places.size(); ++i) {
        if (part.places[i].outcome) sentences.push_back(part.swap_sentence(i));
    }
    return sentences;
}

std::vector<std::vector<std::string>> table_of_places(const PartHistory& part) {
    std::vector<std::vector<std::string>> rows{{"node", "device", "first seen", "last seen", "faults"}};
    for (const auto& [stay, faults, successor, outcome] : part.places) {
        std::vector<std::string> briefs;
        for (const Finding& fault : faults) {
            if (std::ranges::count(briefs, brief_fault(fault)) == 0) briefs.push_back(brief_fault(fault));
        }
        rows.push_back({stay.node, stay.device, minute_of(stay.first_seen), minute_of(stay.last_seen),
                        briefs.empty() ? "none" : validator::some_of(briefs)});
    }
    return rows;
}

std::string format_history(const PartHistory& part, const TextStyle& style) {
    std::string text = printable(part_title(part)) + '\n';
    for (const std::string& sentence : summary_of(part)) text += paragraph(sentence, 2);
    return text + '\n' + format_table(table_of_places(part)) + '\n' + format_events(part.events, style);
}

JsonText to_json(const PartHistory& part) {
    std::vector<JsonText> marks;
    for (const PartMark& mark : part.marks) {
        JsonText& json = marks.emplace_back().add("fault", to_string(mark.fault.fault));
        json.add("node", mark.fault.node).add("benchmark", mark.fault.benchmark).add("time", mark.fault.time);
        json.add("message", "it " + validator::mark_phrase(mark));
    }
    std::vector<JsonText> places;
    for (std::size_t i = 0; i < part.places.size(); ++i) places.push_back(place_json(part, i));
    JsonText json;
    json.add("device_id", part.device_id).add("serial", part.serial).add("model", part.model);
    json.add("node", part.is_in_place() ? std::optional(part.places.back().stay.node) : std::nullopt);
    json.add("marked", !marks.empty()).add("marks", marks).add("places", places);
    return json.add("events", events_json(part.events));
}

}  // namespace fleetvet::report
