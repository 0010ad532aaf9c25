#include <fmt/core.h>

#include "cli/announce.hpp"
#include "cli/commands.hpp"
#include "cli/options/hold_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/nightly/night_status.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "fleet/reporting/standing.hpp"
#include "history/ledger/findings.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"
#include "history/ledger/roster.hpp"
#include "history/maintenance/integrity.hpp"
#include "history/notify/outbox.hpp"
#include "platform/host.hpp"
#include "report/text/quarantine_text.hpp"
#include "report/text/repair_text.hpp"
#include "report/text/terminal.hpp"
#include "report/text/verdict_text.hpp"

namespace fleetvet::cli {
namespace {

std::string audit_text(const std::vector<QuarantineAction>& log) {
    std::string text;
    for (const QuarantineAction& action : log) {
        text += report::paragraph(
            fmt::format("{} {} {}{}{}: {}", format_time(action.time), to_string(action.kind), action.node,
                        action.engine.empty() ? "" : " via ", action.engine, action.reason),
            0);
        text += report::paragraph("evidence: " + action.evidence, 4);
    }
    return log.empty() ? "The audit log is empty.\n" : text;
}

std::string to_the_second(Time time) {
    return format_time(std::chrono::floor<std::chrono::seconds>(time));
}

std::string unfinished_story(const Night& night, const fleet::NightTally& tally, bool is_last,
                             bool is_running) {
    const Duration age = std::max(platform::current_time() - night.started, Duration{});
    std::string extent = fmt::format("{} of {} measured", tally.measured, counted(tally.nodes(), "node"));
    if (tally.lost > 0) extent += fmt::format(", {} given up", tally.lost);
    if (is_running) {
        return fmt::format("is running after {}: {}, {} so far", format_duration(age), extent,
                           counted(tally.benchmarks_done, "benchmark run"));
    }
    return fmt::format("stopped before its end, with {}. {}", extent,
                       is_last && age < fleet::resumable_for
                           ? "The same `fleetvet nightly` command resumes it"
                           : "The next `fleetvet nightly` starts afresh");
}

/// The state of the fleet, as text and as JSON.
class Overview {
public:
    explicit Overview(history::Store& store)
        : store_(store), roster_(load_roster(store, platform::current_time())) {}

    void add_nodes() {
        std::vector<report::JsonText> held;
        std::vector<std::vector<std::string>> rows{{"held", "via", "since", "reason"}};
        for (const auto& [node, hold] : current_holds(store_)) {
            held.emplace_back()
                .add("node", node)
                .add("engine", hold.engine)
                .add("since", hold.since)
                .add("reason", hold.reason)
                .add("manual", hold.is_manual());
            rows.push_back(
                {node, hold.engine.empty() ? "-" : hold.engine, to_the_second(hold.since), hold.reason});
        }
        text += held.empty() ? "No node is held.\n" : report::format_table(rows);
        if (const std::string others = report::format_node_list({roster_}); !others.empty())
            text += '\n' + others + '\n';
        json.add("held", held).add("nodes", report::node_list_json({roster_}));
    }

    void add_repairs() {
        const std::vector<Repair> steps = repairs(store_, platform::current_time() - std::chrono::hours{24});
        if (!steps.empty()) text += '\n' + report::format_repairs(steps) + '\n';
        json.add("repairs", report::repairs_json(steps));
    }

    void add_nights() {
        // Asked before and after, so that a night that ends or begins meanwhile is not taken for stopped.
        const bool was_running = fleet::is_night_running(store_);
        const std::optional<Night> last = last_night(store_);
        std::optional<Night> of_fleet = last;
        if (last && last->is_retest) of_fleet = last_fleet_night(store_, history::Nights::any);
        const bool is_running = was_running || fleet::is_night_running(store_);
        if (!last) text += "No night has run yet; `fleetvet nightly` runs one.\n";
        const auto add = [&](std::string_view key, const std::optional<Night>& night) {
            std::optional<report::JsonText> object;
            if (night) object = add_night(*night, night->id == last->id, is_running);
            json.add(key, object);
        };
        add("night", of_fleet);
        add("retest", last && last->is_retest ? last : std::nullopt);
    }

    void add_blocked() {
        const std::set<std::string> blocked = fleet::blocked_holds(store_, platform::current_time());
        const std::vector<std::string> nodes(blocked.begin(), blocked.end());
        if (!nodes.empty())
            text += report::paragraph(
                "The circuit breaker stopped the holds of " + report::brief_hostlist(nodes) +
                    ". If they are at fault, run `fleetvet nightly --act --max-holds N`.",
                0);
        json.add("blocked", nodes);
    }

    void add_faults(const Session& session) {
        fleet::PresentFaults present;
        try {
            present = fleet::present_faults(store_, VerdictOptions().assessment(session));
        } catch (const Error& error) {
            print_warning(fmt::format("faults that hold no node are not shown: {}", error.what()));
        }
        add_shared_faults(present.shared);
        add_unheld_defects(present.defective);
    }

    void add_outbox() {
        const std::vector<OutboxEntry> outbox = list_outbox(store_);
        text += format_outbox(outbox);
        json.add("undelivered", outbox_json(outbox));
    }

    std::string text;
    report::JsonText json;

private:
    void add_shared_faults(const std::vector<FleetFinding>& findings) {
        std::vector<report::JsonText> faults;
        for (const FleetFinding& one : findings) {
            text += report::paragraph(
                fmt::format("{} {}: {}.", to_string(one.severity), report::place_of(one), one.message), 0);
            faults.emplace_back()
                .add("kind", to_string(one.kind))
                .add("severity", to_string(one.severity))
                .add("part", one.part)
                .add("cohort", one.cohort)
                .add("message", one.message);
        }
        json.add("findings", faults);
    }

    void add_unheld_defects(const std::vector<NodeVerdict>& nodes) {
        constexpr std::size_t max_rows = 10;
        const std::map<std::string, Hold> holds = current_holds(store_);
        std::vector<report::JsonText> defects;
        std::vector<std::vector<std::string>> rows{{"defective, but not held", "finding"}};
        for (const NodeVerdict& node : nodes) {
            if (holds.contains(node.node)) continue;
            const std::string reason = node.findings.empty() ? "" : node.findings[0].message;
            defects.emplace_back().add("node", node.node).add("reason", reason);
            if (defects.size() <= max_rows) rows.push_back({node.node, reason});
        }
        json.add("defective_in_service", defects);
        if (defects.empty()) return;
        if (defects.size() > max_rows)
            rows.push_back({fmt::format("and {} more", defects.size() - max_rows), "see `fleetvet judge`"});
        text += '\n' + report::format_table(rows) +
                "`fleetvet nightly --nodes NODE --act` retests a node, and holds it or says why not.\n";
    }

    report::JsonText add_night(const Night& night, bool is_last, bool last_is_running) {
        const bool is_finished = night.finished != unknown_time;
        const bool is_running = !is_finished && is_last && last_is_running;
        report::JsonText object;
        object.add("id", night.id).add("started", night.started).add("finished", night.finished);
        std::vector<std::string> totals;
        for (const auto& [verdict, count] : verdict_counts(store_, night.id)) {
            object.add(to_string(verdict), count);
            if (count > 0) totals.insert(totals.begin(), fmt::format("{} {}", count, to_string(verdict)));
        }
        std::string story = totals.empty() ? "had nothing to measure" : "found " + join(totals, ", ");
        std::optional<report::JsonText> progress;
        if (!is_finished) {
            const fleet::NightTally tally = fleet::tally_night(store_, night);
            progress.emplace()
                .add("nodes", tally.nodes())
                .add("measured", tally.measured)
                .add("pending", tally.pending)
                .add("lost", tally.lost)
                .add("benchmarks_done", tally.benchmarks_done);
            story = unfinished_story(night, tally, is_last, is_running);
        }
        text += report::paragraph(fmt::format("{} began at {}, and {}.", fleet::night_title(night),
                                              to_the_second(night.started), story),
                                  0);
        return object.add("running", is_running).add("progress", progress);
    }

    history::Store& store_;
    Roster roster_;
};

struct Status {
    bool audit = false;
    bool verify = false;

    void declare(Options& options) {
        options.flag("--audit", audit, "Show every action so far, with its evidence");
        options.flag("--verify", verify, "Read the whole store, and report any damage");
    }

    ExitStatus run(Session& session) const {
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        if (verify) {
            const std::size_t results = check_content(store);
            print_result(session.json()
                             ? report::JsonText().add("results", results).line()
                             : fmt::format("The store is sound, with {}.\n", counted(results, "result")));
            return ExitStatus::success;
        }
        const ExitStatus status =
            settle_holds(session, store) ? ExitStatus::success : ExitStatus::inconclusive;
        announce_aside(session, store, {});
        if (audit) {
            print_result(
                session.json()
                    ? report::JsonText().add("actions", report::actions_json(audit_log(store))).line()
                    : audit_text(audit_log(store)));
            return status;
        }
        Overview overview(store);
        overview.add_nodes();
        overview.add_repairs();
        overview.add_nights();
        overview.add_blocked();
        overview.add_faults(session);
        overview.add_outbox();
        print_result(session.json() ? overview.json.line() : overview.text);
        return status;
    }
};

}  // namespace

Command status_command() {
    return make_command<Status>("status", "Show who is held and why, and how the last night went or is going",
                                "fleetvet status --audit");
}

}  // namespace fleetvet::cli
