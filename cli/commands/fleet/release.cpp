#include "cli/commands.hpp"
#include "cli/options/hold_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "fleet/quarantine/node_life.hpp"
#include "report/text/quarantine_text.hpp"

namespace fleetvet::cli {
namespace {

struct Release {
    std::string node;
    std::string hold_via;
    bool force = false;
    bool dry_run = false;

    void declare(Options& options) {
        options.text("node", "NODE", node, "A node that fleetvet holds");
        options.flag("--force", force, "Even with no passing retest, and even if it has been held too often");
        options.flag("--dry-run", dry_run, "Only say what would be done");
        options.text("--hold-via", "ENGINE", hold_via,
                     "Where to look for a hold that a hook made, and the store has not seen");
    }

    ExitStatus run(Session& session) const {
        if (node.empty())
            throw Error("name the node to release; `fleetvet status` lists those that are held");
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const QuarantineAction action =
            make_quarantine(session, store, holding_engine(session.config(), hold_via), !dry_run)
                .release(node, VerdictOptions().assessment(session), force);
        if (force && !dry_run && action.kind == QuarantineAction::Kind::release)
            fleet::vouch_for_node(store, node);
        print_result(session.json() ? report::JsonText().add("actions", report::actions_json({action})).line()
                                    : report::format_actions({action}));
        if (action.kind == QuarantineAction::Kind::release) return ExitStatus::success;
        return action.kind == QuarantineAction::Kind::leave ? ExitStatus::defective
                                                            : ExitStatus::inconclusive;
    }
};

}  // namespace

Command release_command() {
    return make_command<Release>("release", "Let a held node back in, once it has passed a retest",
                                 "fleetvet release gpu017");
}

}  // namespace fleetvet::cli
