#include "validator/detect/marked_parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/results/part_ids.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::validator {
namespace {

/// Where a node last had a part, if nothing has taken its place since.
struct Holder {
    std::uint32_t node = 0;
    std::string device;
    const Snapshot* seen = nullptr;
};

using Holders = std::unordered_map<std::string_view, std::vector<Holder>>;

/// For the ids that `holders` has.
void add_holdings(const FleetIndex& fleet, std::uint32_t node, Holders& holders) {
    std::map<std::string_view, std::string_view> slots;  // the latest part of each
    for (const Snapshot& snapshot : fleet.nodes()[node].with_stale) {
        const bool knows_later_slots = !slots.empty();
        for (const auto& [device, id] : snapshot.parts) {
            // Only a slot is seen to get another part. What a log once said gives way to any later inventory.
            if (is_slot(device) ? slots.try_emplace(device, id).first->second != id : knows_later_slots)
                continue;
            const auto wanted = holders.find(id);
            if (wanted == holders.end()) continue;
            std::vector<Holder>& all = wanted->second;
            if (all.empty() || all.back().node != node) all.push_back({node, device, &snapshot});
            if (!is_slot(all.back().device) && is_slot(device)) all.back().device = device;
        }
    }
}

/// Whether nothing in the node's results could show where the part is: the mark has no id, or a serial for a
/// slot that is known by its UUID.
bool is_on_slot(const Record& fault, const FleetIndex::Node& origin) {
    const auto has_uuid = [&](const Snapshot& snapshot) { return is_uuid(snapshot.part(fault.device)); };
    return fault.device_id.empty() ||
           (!is_uuid(fault.device_id) && std::ranges::any_of(origin.with_stale, has_uuid));
}

void add_finding(const PartMark& mark, const std::string& node, const std::string& device,
                 std::vector<Finding>& findings) {
    const Record& fault = mark.fault;
    const auto standing = std::ranges::find_if(findings, [&](const Finding& one) {
        return node == fault.node && one.severity == Verdict::defective && !one.is_shared &&
               one.outcome == Outcome::failed && one.time == fault.time && one.benchmark == fault.benchmark &&
               one.metric == fault.metric && one.device == fault.device;
    });
    if (standing != findings.end()) {
        standing->marks_part = true;
        standing->fault = fault.fault;
        standing->device_id = fault.device_id;
        if (fault.fault == FaultKind::lost)
            standing->message += fmt::format("; it has been lost {} times in all", mark.times);
        return;
    }
    const bool has_moved = node != fault.node || (device != fault.device && is_slot(fault.device));
    const std::string part = device.empty() ? "a part of it" : device_phrase(device);
    findings.push_back(
        {.severity = Verdict::defective,
         .symptom = Symptom::outcome,
         .against = Against::health,
         .benchmark = fault.benchmark,
         .metric = fault.metric,
         .device = device,
         .outcome = Outcome::failed,
         .time = fault.time,
         .since = fault.time,
         .message =
             has_moved
                 ? fmt::format("{} is the part that {}, {} {}", part, mark_phrase(mark),
                               is_slot(fault.device) ? "as " + device_phrase(fault.device) + " of" : "in",
                               fault.node)
                 : fmt::format("{} {}, which no clean run makes up for{}{}", part, mark_phrase(mark),
                               fault.detail.empty() ? "" : ": ", fault.detail),
         .fault = fault.fault,
         .device_id = fault.device_id,
         .serial = fault.serial,
         .marks_part = true});
}

}  // namespace

std::string mark_phrase(const PartMark& mark) {
    switch (mark.fault.fault) {
        case FaultKind::corruption: return "gave a wrong result in " + mark.fault.benchmark;
        case FaultKind::lost: return fmt::format("has fallen off the bus {} times", mark.times);
        default: return "has shown memory that is past repair";
    }
}

void add_marked_parts(const FleetIndex& fleet, std::vector<std::vector<Finding>>& by_node) {
    const std::vector<PartMark>& marks = fleet.rules().marks;
    if (marks.empty()) return;
    Holders holders;
    for (const PartMark& mark : marks) holders[mark.fault.device_id];
    for (std::uint32_t node = 0; node < fleet.nodes().size(); ++node) add_holdings(fleet, node, holders);
    for (const PartMark& mark : marks) {
        const Record& fault = mark.fault;
        const FleetIndex::Node* origin = fleet.find_node(fault.node);
        if (origin != nullptr && is_on_slot(fault, *origin))
            add_finding(mark, fault.node, fault.device,
                        by_node[static_cast<std::size_t>(origin - fleet.nodes().data())]);
        const std::vector<Holder>& all = holders.at(fault.device_id);
        const auto latest = std::ranges::max_element(
            all, [](const Holder& a, const Holder& b) { return a.seen->precedes(*b.seen); });
        for (const Holder& holder : all) {
            const FleetIndex::Node& node = fleet.nodes()[holder.node];
            // The node that it failed in is trusted again only once it is seen to have another.
            const bool is_origin =
                &node == origin && !fleet.rules().roster.has_cleared(node.name, fault.time);
            if (is_origin || (mark.is_followed && &holder == &*latest))
                add_finding(mark, node.name, holder.device, by_node[holder.node]);
        }
    }
}

}  // namespace fleetvet::validator
