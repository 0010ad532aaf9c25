#include "fleet/quarantine/node_life.hpp"

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/part_ids.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/roster.hpp"
#include "history/planning/jobs.hpp"
#include "history/results/parts.hpp"
#include "history/results/results.hpp"
#include "history/results/selection.hpp"
#include "history/results/telemetry.hpp"
#include "platform/host.hpp"
#include "selector/offenders/job_trials.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

using Step = QuarantineAction::Kind;

/// Calls `change` for each node, and logs what it says that it did, all in one step.
Actions for_each_node(
    history::Store& store, const std::vector<std::string>& nodes, Step kind, const std::string& reason,
    const std::function<std::optional<std::string>(const std::string& node, Time now)>& change) {
    history::Transaction transaction(store, history::Transaction::Mode::write);
    const Time now = platform::current_time();
    Actions actions;
    for (const std::string& node : nodes) {
        if (const std::optional<std::string> what = change(node, now))
            record_action(store, actions.emplace_back(QuarantineAction{node, kind, reason, *what, "", now}));
    }
    transaction.commit();
    return actions;
}

void learn_anew(history::Store& store, const JudgeOptions& assessment) {
    if (!has_results(store) || list_criteria(store).empty()) return;
    FleetView view(store, assessment.of_fleet());
    if (view.index().nodes().empty() || view.has_fresh_results()) static_cast<void>(view.learn());
}

bool any_retired(history::Store& store, const std::vector<std::string>& nodes) {
    const Roster roster = load_roster(store, platform::current_time());
    return std::ranges::any_of(nodes,
                               [&](const auto& node) { return roster.service_of(node) == Service::retired; });
}

std::vector<std::string> present_parts(history::Store& store, const std::string& node) {
    std::vector<Snapshot> latest = latest_snapshots(store, Time::max(), {node});
    std::ranges::sort(latest, &Snapshot::precedes);
    prefer_uuids(latest);
    std::map<std::string, std::string> present;
    for (const Snapshot& snapshot : latest) {
        for (const auto& [device, part] : snapshot.parts) present[device] = part;
    }
    std::vector<std::string> parts;
    parts.reserve(present.size());
    for (const auto& [device, part] : present) parts.push_back(part);
    return parts;
}

/// The names of the node's present parts that are among `marks`.
std::vector<std::string> marked_parts_of(history::Store& store, const std::string& node,
                                         const std::vector<PartMark>& marks) {
    if (marks.empty()) return {};
    const std::vector<std::string> parts = present_parts(store, node);
    const auto is_here = [&](const std::string& id) {
        if (std::ranges::count(parts, id) == 0) return false;
        const std::vector<Stay> places = history::PartIndex(store, Time::max()).sightings(id);
        return places.empty() || std::ranges::max(places, {}, [&](const Stay& one) {
                                     return std::pair(one.last_seen, one.node == node);
                                 }).node == node;
    };
    std::set<std::string> names;
    for (const PartMark& mark : marks) {
        const Record& fault = mark.fault;
        if (mark.is_followed ? is_here(fault.device_id) : fault.node == node)
            names.insert(mark.is_followed ? fault.device_id : fault.device.empty() ? "a part" : fault.device);
    }
    return {names.begin(), names.end()};
}

/// A benchmark of which each name has a result between the other's first and last. One machine that has had
/// one name and then the other, and perhaps the first again, has none.
std::optional<std::string> run_side_by_side(history::Store& store, const std::string& a,
                                            const std::string& b) {
    history::Selection selection(store, {.nodes = {a, b}});
    const auto times_of = [&](const std::string& node) {
        std::map<std::string, std::set<Time>> times;
        selection.list(node, [&](const history::Selection::Entry& one) {
            for (const auto& series : one.series) times[series->benchmark].insert(one.time);
        });
        return times;
    };
    const auto lies_within = [](const std::set<Time>& some, const std::set<Time>& span) {
        const auto first = some.lower_bound(*span.begin());
        return first != some.end() && *first <= *span.rbegin();
    };
    const auto of_b = times_of(b);
    for (const auto& [benchmark, times] : times_of(a)) {
        const auto other = of_b.find(benchmark);
        if (other != of_b.end() && lies_within(times, other->second) && lies_within(other->second, times))
            return benchmark;
    }
    return std::nullopt;
}

}  // namespace

Actions waive(history::Store& store, const std::vector<std::string>& nodes, Waiver waiver) {
    const std::string terms =
        fmt::format("{}, until {}", validator::terms_of(waiver),
                    format_time(std::chrono::floor<std::chrono::seconds>(waiver.until)));
    return for_each_node(store, nodes, Step::waive, waiver.reason, [&](const std::string& node, Time now) {
        waiver.node = node;
        add_waiver(store, waiver, now);
        return std::string(terms);
    });
}

Actions take_out_of_service(history::Store& store, const std::vector<std::string>& nodes, Service state,
                            const std::string& reason, const JudgeOptions& assessment) {
    history::Transaction transaction(store, history::Transaction::Mode::write);
    const bool changes_fleet = state == Service::retired || any_retired(store, nodes);
    const Step kind = state == Service::retired ? Step::retire : Step::maintenance;
    Actions actions = for_each_node(store, nodes, kind, reason, [&](const std::string& node, Time now) {
        set_service(store, node, state, reason, now);
        return std::string(by_hand);
    });
    if (changes_fleet) learn_anew(store, assessment);
    transaction.commit();
    return actions;
}

void vouch_for_node(history::Store& store, const std::string& node) {
    vouch_for(store, node, present_parts(store, node), platform::current_time());
}

Actions clear_nodes(history::Store& store, Quarantine& quarantine, const std::vector<std::string>& nodes,
                    const std::string& reason, const JudgeOptions& assessment) {
    Actions actions = quarantine.lift_manual_holds(nodes, reason);
    history::Transaction transaction(store, history::Transaction::Mode::write);
    const bool changes_fleet = any_retired(store, nodes);
    const Roster roster = load_roster(store, platform::current_time());
    const std::vector<PartMark> marks = stored_marks(store, assessment);
    const auto clear = [&](const std::string& node, Time now) {
        // Who only wants a node back from maintenance or from their own hold has said nothing of a bad part.
        const std::vector<std::string> marked = marked_parts_of(store, node, marks);
        const bool keeps_marks =
            !marked.empty() && (roster.service_of(node) != Service::active ||
                                std::ranges::count(actions, node, &QuarantineAction::node) > 0);
        std::string what =
            keeps_marks
                ? fmt::format("the mark on {} stands, until it is replaced or you clear the node again",
                              validator::some_of(marked))
            : marked.empty()
                ? "its parts are vouched for"
                : "its parts are vouched for, which ends the mark on " + validator::some_of(marked);
        if (const Service state = roster.service_of(node); state != Service::active)
            what += state == Service::retired ? "; it is no longer retired" : "; its maintenance is over";
        if (const std::size_t waivers = end_waivers(store, node, "", now))
            what += fmt::format("; {} ended", counted(waivers, "waiver"));
        set_service(store, node, Service::active, reason, now);
        if (!keeps_marks) vouch_for_node(store, node);
        return what;
    };
    std::ranges::move(for_each_node(store, nodes, Step::clear, reason, clear), std::back_inserter(actions));
    if (changes_fleet) learn_anew(store, assessment);
    transaction.commit();
    return actions;
}

Actions clear_waivers(history::Store& store, const std::vector<std::string>& nodes,
                      const std::string& benchmark, const std::string& reason) {
    const auto clear = [&](const std::string& node, Time now) -> std::optional<std::string> {
        if (end_waivers(store, node, benchmark, now) == 0) return std::nullopt;
        return fmt::format("its waiver of {} has ended", benchmark);
    };
    Actions actions = for_each_node(store, nodes, Step::clear, reason, clear);
    if (actions.empty())
        throw Error("none of the nodes has a waiver of {}; `fleetvet node list` shows them",
                    quoted(benchmark));
    return actions;
}

Actions rename(history::Store& store, Quarantine& quarantine, const std::string& from, const std::string& to,
               const std::string& reason) {
    if (from == to) throw Error("the old and the new name are both {}", quoted(from));
    std::map<std::string, std::string> known = known_nodes(store);
    for (const NodeTelemetry& of : telemetry_sources(store)) known.try_emplace(of.node);
    if (!known.contains(from)) {
        const auto jobs = load_jobs(store, start_of_offender_window(store, Time::max()), Time::max());
        for (const std::string& node :
             selector::index_jobs(jobs, load_roster(store, platform::current_time())).nodes)
            known.try_emplace(node);
    }
    if (!known.contains(from)) {
        std::vector<std::string> names;
        names.reserve(known.size());
        for (const auto& [name, cohort] : known) names.push_back(name);
        throw Error("the store has no results of {}; {}", quoted(from), suggest(from, names));
    }
    if (shared_a_night(store, from, to)) {
        throw Error(
            "{} and {} were both measured in one night, so they are two machines; nothing was changed",
            quoted(from), quoted(to));
    }
    if (const auto benchmark = run_side_by_side(store, from, to)) {
        throw Error(
            "{} and {} have results of {} from the same period, so they are two machines; nothing was "
            "changed",
            quoted(from), quoted(to), quoted(*benchmark));
    }
    const std::string trouble = quarantine.move_hold(from, to);
    return for_each_node(store, {to}, Step::rename, reason, [&](const std::string&, Time now) {
        rename_node(store, from, to, now);
        return "it was called " + from +
               (trouble.empty() ? "" : ", which may still be held, since its release failed: " + trouble);
    });
}

}  // namespace fleetvet::fleet
