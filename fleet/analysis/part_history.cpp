#include "fleet/analysis/part_history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/analysis/marks.hpp"
#include "fleet/analysis/node_history.hpp"
#include "history/ledger/findings.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/suites.hpp"
#include "history/results/results.hpp"
#include "history/results/selection.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

using validator::HistoryEvent;
using validator::PartHistory;
using validator::place_phrase;

std::vector<PartHistory::Place> places_of(const std::string& id, history::PartIndex& index) {
    std::set<std::string> nodes;
    for (const Stay& seen : index.sightings(id)) nodes.insert(seen.node);
    std::vector<PartHistory::Place> places;
    for (const std::string& node : nodes) {
        const std::vector<Stay> stays = index.stays_in(node);
        const bool has_slot = std::ranges::any_of(
            stays, [&](const Stay& one) { return one.device_id == id && is_slot(one.device); });
        // A kernel log may have named it before any inventory did.
        Time logged = Time::max();
        for (auto stay = stays.begin(); stay != stays.end(); ++stay) {
            if (stay->device_id != id) continue;
            if (is_slot(stay->device) != has_slot) {
                if (places.empty() || places.back().stay.node != node)
                    logged = std::min(logged, stay->first_seen);
                continue;
            }
            const auto next = std::ranges::find(stay + 1, stays.end(), stay->device, &Stay::device);
            places.push_back(
                {.stay = *stay, .successor = next == stays.end() ? std::nullopt : std::optional(*next)});
            places.back().stay.first_seen = std::min(stay->first_seen, std::exchange(logged, Time::max()));
        }
    }
    std::ranges::stable_sort(places, {}, [](const PartHistory::Place& one) { return one.stay.last_seen; });
    return places;
}

std::vector<Snapshot> snapshots_in(history::Store& store, const Stay& stay, Time until) {
    return history::Selection(store, {.nodes = {stay.node}, .since = stay.first_seen, .until = until})
        .spread(stay.node);
}

class PartReader {
public:
    PartReader(history::Store& store, const std::string& id, const JudgeOptions& assessment)
        : store_(store), assessment_(assessment), index_(store, assessment.until) {
        history_ = {.device_id = id, .places = places_of(id, index_)};
    }

    PartHistory tell() && {
        const std::vector<history::StoredFault> faults = index_.faults();
        const std::vector<QuarantineAction> audit = audit_log(store_);
        for (std::size_t i = 0; i < history_.places.size(); ++i) {
            PartHistory::Place& place = history_.places[i];
            const Time end = end_of_place(history_, i, assessment_.until);
            note(place.stay.first_seen, HistoryEvent::Kind::part,
                 "first seen as " + place_phrase(place.stay));
            add_board(place.stay, end);
            add_standing_faults(place, end);
            add_earlier_faults(place, end);
            add_falls(place.stay, end, faults);
            add_actions(place.stay, end, audit);
            if (place.successor) {
                note(place.successor->first_seen, HistoryEvent::Kind::part,
                     fmt::format("{} has taken its place as {}", place.successor->device_id,
                                 place_phrase(place.stay)));
            }
            if (!place.faults.empty() && (place.successor || i + 1 < history_.places.size())) follow_fault(i);
        }
        history_.marks = stored_marks(store_, assessment_);
        std::erase_if(history_.marks,
                      [&](const PartMark& mark) { return mark.fault.device_id != history_.device_id; });
        const std::map<std::string, Hold> holds = current_holds(store_);
        if (const auto hold = holds.find(history_.places.back().stay.node);
            hold != holds.end() && history_.is_in_place() && hold->second.since <= assessment_.until)
            history_.hold = hold->second;
        std::ranges::stable_sort(history_.events, {}, &HistoryEvent::time);
        return std::move(history_);
    }

private:
    void note(Time time, HistoryEvent::Kind kind, std::string text) {
        history_.events.push_back({time, kind, std::move(text)});
    }

    [[nodiscard]] bool is_its(const Stay& stay, const std::string& device, std::string_view id) const {
        return id.empty() ? device == stay.device : id == history_.device_id;
    }

    void add_board(const Stay& stay, Time end) {
        for (const Snapshot& snapshot : latest_snapshots(store_, end, {stay.node})) {
            for (std::size_t i = 0; i < snapshot.size(); ++i) {
                if (snapshot.part(snapshot.series(i).device) != history_.device_id) continue;
                if (!snapshot.series(i).model.empty()) history_.model = snapshot.series(i).model;
                if (!snapshot.remark(i).serial.empty()) history_.serial = snapshot.remark(i).serial;
            }
        }
    }

    /// A fault is told once for each benchmark, and dated by its first showing.
    void add_fault(PartHistory::Place& place, const Finding& fault) {
        if (!fault.is_bad() || is_drift(fault) || fault.time < place.stay.first_seen ||
            !is_its(place.stay, fault.device, fault.device_id))
            return;
        const auto is_same = [&](const Finding& one) {
            return one.benchmark == fault.benchmark && one.outcome == fault.outcome;
        };
        const auto known = std::ranges::find_if(place.faults, is_same);
        Finding& kept = known == place.faults.end() ? place.faults.emplace_back(fault) : *known;
        kept.since = std::min({kept.since.value_or(kept.time), fault.since.value_or(fault.time)});
    }

    void add_standing_faults(PartHistory::Place& place, Time end) {
        JudgeOptions then = assessment_;
        then.until = end;
        for (const NodeVerdict& node : judge_store(store_, then, criteria_or_none(store_, then)).nodes) {
            if (node.node != place.stay.node) continue;
            for (const Finding& finding : node.findings) add_fault(place, finding);
        }
    }

    void add_earlier_faults(PartHistory::Place& place, Time end) {
        for (const Snapshot& snapshot : snapshots_in(store_, place.stay, end)) {
            for (std::size_t i = 0; i < snapshot.size(); ++i) {
                if (snapshot.series(i).outcome != Outcome::failed) continue;
                Record record = snapshot.record(i);
                index_.identify(record);
                Finding failure = validator::failure_in(snapshot, i);
                failure.device_id = record.device_id;
                add_fault(place, failure);
            }
        }
        for (const Finding& finding : bad_findings_of(store_, place.stay.node, place.stay.first_seen, end))
            add_fault(place, finding);
        for (const Finding& fault : place.faults) {
            if (fault.fault == FaultKind::lost) continue;  // `add_falls` tells each of those
            history_.events.push_back({std::max(fault.since.value_or(fault.time), place.stay.first_seen),
                                       HistoryEvent::Kind::verdict, fault.message, fault.severity});
        }
    }

    void add_falls(const Stay& stay, Time end, std::vector<history::StoredFault> faults) {
        std::erase_if(faults, [&](const Record& one) { return one.node != stay.node; });
        for (const Fall& fall : falls_in(faults, index_)) {
            const auto own = std::ranges::find_if(
                fall.gpus, [&](const Record& gpu) { return is_its(stay, gpu.device, gpu.device_id); });
            if (own == fall.gpus.end() || own->time < stay.first_seen || fall.onset > end) continue;
            note(std::max(fall.onset, stay.first_seen), HistoryEvent::Kind::outcome,
                 fall.is_of_node ? "fell off the bus with other GPUs, so the fault is that of " + stay.node
                                 : "fell off the bus, alone");
        }
    }

    void add_actions(const Stay& stay, Time end, const std::vector<QuarantineAction>& audit) {
        for (const QuarantineAction& action : audit) {
            if (action.node == stay.node && action.time >= stay.first_seen && action.time <= end)
                note(action.time, HistoryEvent::Kind::hold, stay.node + ": " + describe(action));
        }
    }

    void follow_fault(std::size_t i) {
        PartHistory::Place& place = history_.places[i];
        const auto shown_in = [&](const Stay& stay) {
            return validator::has_shown(place.faults[0], snapshots_in(store_, stay, stay.last_seen),
                                        stay.device);
        };
        validator::SwapOutcome& outcome = place.outcome.emplace();
        if (i + 1 < history_.places.size()) outcome.in_part = shown_in(history_.places[i + 1].stay);
        if (place.successor) outcome.in_slot = shown_in(*place.successor);
    }

    history::Store& store_;
    const JudgeOptions& assessment_;
    history::PartIndex index_;
    PartHistory history_;
};

}  // namespace

std::optional<std::string> find_part(history::Store& store, const std::string& name, Time until) {
    history::PartIndex index(store, until);
    std::vector<std::string> ids = index.find(name);
    std::erase_if(ids, [&](const std::string& id) { return index.sightings(id).empty(); });
    if (ids.size() > 1)
        throw Error("{} fits {}: {}; name one of them", quoted(name), counted(ids.size(), "part"),
                    validator::some_of(ids));
    if (ids.empty()) return std::nullopt;
    if (!names_one_part(ids[0], index, suites_in_force(store, Time::min(), until)))
        throw Error("{} is the id of several devices at once, so it names no one part; name a node",
                    quoted(name));
    return ids[0];
}

Time end_of_place(const validator::PartHistory& history, std::size_t place, Time until) {
    const PartHistory::Place& here = history.places.at(place);
    Time next = here.successor ? here.successor->first_seen : Time::max();
    if (place + 1 < history.places.size()) next = std::min(next, history.places[place + 1].stay.first_seen);
    return next == Time::max() ? until : std::max(here.stay.last_seen, next - Duration{1});
}

validator::PartHistory tell_part(history::Store& store, const std::string& device_id,
                                 const JudgeOptions& assessment) {
    return PartReader(store, device_id, assessment).tell();
}

}  // namespace fleetvet::fleet
