#include <fmt/core.h>

#include "cli/announce.hpp"
#include "cli/commands.hpp"
#include "cli/options/hold_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/quarantine/quarantine.hpp"
#include "fleet/reporting/standing.hpp"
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

/// The state of the fleet, as text and as JSON.
class Overview {
public:
    explicit Overview(history::Store& store)
        : store_(store), roster_(load_roster(store, platform::current_time())) {}

    void add_nodes() {
        std::vector<report::JsonText> held;
        std::vector<std::vector<std::string>> rows{{"node", "via", "since", "reason"}};
        for (const auto& [node, hold] : current_holds(store_)) {
            held.emplace_back()
                .add("node", node)
                .add("engine", hold.engine)
                .add("since", hold.since)
                .add("reason", hold.reason)
                .add("manual", hold.is_manual());
            rows.push_back({node, hold.engine, to_the_second(hold.since), hold.reason});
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

    void add_night(std::string_view key, const std::optional<Night>& night) {
        std::optional<report::JsonText> counts;
        if (night) {
            counts.emplace()
                .add("id", night->id)
                .add("started", night->started)
                .add("finished", night->finished);
            std::vector<std::string> totals;
            for (const auto& [verdict, count] : verdict_counts(store_, night->id)) {
                counts->add(to_string(verdict), count);
                if (count > 0) totals.insert(totals.begin(), fmt::format("{} {}", count, to_string(verdict)));
            }
            text += fmt::format("Night {}{} began at {}, and {}.\n", night->id,
                                night->is_retest ? ", a retest," : "", to_the_second(night->started),
                                night->finished == unknown_time ? "has not finished"
                                : totals.empty()                ? "had nothing to measure"
                                                                : "found " + join(totals, ", "));
        }
        json.add(key, counts);
    }

    void add_blocked() {
        const std::set<std::string> blocked = fleet::blocked_holds(store_, platform::current_time());
        const std::vector<std::string> nodes(blocked.begin(), blocked.end());
        if (!nodes.empty())
            text += report::paragraph(
                "The circuit breaker stopped the holds of " + report::brief_hostlist(nodes) + '.', 0);
        json.add("blocked", nodes);
    }

    void add_shared_faults(const Session& session) {
        std::vector<report::JsonText> faults;
        try {
            for (const FleetFinding& one :
                 fleet::shared_faults(store_, VerdictOptions().assessment(session))) {
                text += report::paragraph(
                    fmt::format("{} {}: {}.", to_string(one.severity),
                                one.part.empty() ? to_string(one.kind) : one.part, one.message),
                    0);
                faults.emplace_back()
                    .add("kind", to_string(one.kind))
                    .add("severity", to_string(one.severity))
                    .add("part", one.part)
                    .add("cohort", one.cohort)
                    .add("message", one.message);
            }
        } catch (const Error& error) {
            print_warning(fmt::format("faults of shared parts are not shown: {}", error.what()));
        }
        json.add("findings", faults);
    }

    void add_outbox() {
        const std::vector<OutboxEntry> outbox = list_outbox(store_);
        text += format_outbox(outbox);
        json.add("undelivered", outbox_json(outbox));
    }

    std::string text;
    report::JsonText json;

private:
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
        overview.add_night("night", last_fleet_night(store, history::Nights::any));
        const std::optional<Night> last = last_night(store);
        overview.add_night("retest", last && last->is_retest ? last : std::nullopt);
        overview.add_blocked();
        overview.add_shared_faults(session);
        overview.add_outbox();
        print_result(session.json() ? overview.json.line() : overview.text);
        return status;
    }
};

}  // namespace

Command status_command() {
    return make_command<Status>("status", "Show who is held and why, and how the last night went",
                                "fleetvet status --audit");
}

}  // namespace fleetvet::cli
