#include "report/triage.hpp"

#include <set>

#include "cli/commands.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/triage/confirm_command.hpp"
#include "formats/timings/timings.hpp"
#include "validator/triage/stragglers.hpp"

namespace fleetvet::cli {
namespace {

struct TriageCommand {
    std::vector<std::string> timings;
    VerdictOptions verdicts;

    void declare(Options& options) {
        options.texts("--timings", "FILE", timings,
                      "A table rank,step,op,duration, or a folder of PyTorch profiler traces");
        options.flag("--all", verdicts.all, "List every suspect");
    }

    ExitStatus run(Session& session) const {
        if (timings.empty()) throw Error("say what to look at, with --timings FILE");
        const formats::TimingsReading reading = formats::read_timings(timings);
        for (const std::string& warning : reading.warnings) print_warning(warning);
        Triage triage = validator::find_stragglers(reading.timings);
        std::set<std::string, NaturalLess> nodes;
        for (const JobTimings::Rank& rank : reading.timings.ranks) nodes.insert(rank.node);
        fleet::add_confirm_commands(triage, {.launch = {"--via", "ssh"}, .nodes = {nodes.begin(), nodes.end()}});
        print_result(session.json() ? report::to_json(triage).line() : format_triage(triage, verdicts.style()));
        if (!triage.suspects.empty()) return ExitStatus::defective;
        return triage.doubts.empty() ? ExitStatus::success : ExitStatus::inconclusive;
    }
};

}  // namespace

Command triage_command() {
    return make_command<TriageCommand>("triage", "Name who slows a running job, without disturbing it",
                                       "fleetvet triage --timings times.csv");
}

}  // namespace fleetvet::cli
