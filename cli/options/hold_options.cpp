#include "cli/options/hold_options.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "history/ledger/nights.hpp"
#include "report/text/quarantine_text.hpp"

namespace fleetvet::cli {

std::string holding_engine(const Config& config, const std::string& asked, std::string via) {
    if (!asked.empty()) return asked;
    if (!config.quarantine.engine.empty()) return config.quarantine.engine;
    if (via.empty()) via = config.nightly.via;
    return std::ranges::count(fleet::drainer_names(), via) > 0 ? via : "";
}

fleet::Quarantine make_quarantine(const Session& session, history::Store& store, const std::string& engine,
                                  bool act) {
    fleet::EngineSettings engines = session.config().engines;
    engines.store_id = store_id(store);
    return {store, {act, engine, session.config().quarantine.limits}, engines};
}

bool settle_holds(const Session& session, history::Store& store) {
    try {
        const std::vector<QuarantineAction> outcomes = make_quarantine(session, store, "", true).settle();
        for (const std::string& line : split(report::format_actions(outcomes), '\n')) {
            if (!line.empty()) print_note(line);
        }
        return std::ranges::count(outcomes, QuarantineAction::Kind::failed, &QuarantineAction::kind) == 0;
    } catch (const Error& error) {
        print_warning(fmt::format("a hold or a release that was cut short is not settled: {}", error.what()));
        return false;
    }
}

}  // namespace fleetvet::cli
