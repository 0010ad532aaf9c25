#include "agent/doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/options/agent_options.hpp"
#include "core/base/text.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {
namespace {

std::string doctor_text(const std::vector<agent::Check>& checks) {
    std::string text;
    for (const agent::Check& check : checks) {
        text +=
            fmt::format("{:<8} {:<16} {}\n", to_string(check.status), check.topic, printable(check.finding));
        if (!check.cure.empty()) text += fmt::format("{:<25} cure: {}\n", "", printable(check.cure));
    }
    return text;
}

std::string doctor_json(const std::vector<agent::Check>& checks) {
    std::vector<report::JsonText> all;
    for (const agent::Check& check : checks) {
        report::JsonText& json = all.emplace_back();
        json.add("topic", check.topic).add("status", to_string(check.status)).add("finding", check.finding);
        if (!check.cure.empty()) json.add("cure", check.cure);
    }
    return report::JsonText().add("checks", all).line();
}

struct Doctor {
    AgentOptions agent;

    void declare(Options& options) {
        agent.declare_node(options);
        options.text("--suite", "NAME|FILE", agent.suite, "Try this suite's storage targets too");
        options.text("--dir", "FOLDER", agent.dir, "Try this folder as a storage target too");
    }

    ExitStatus run(Session& session) const {
        std::vector<agent::Check> checks = examine_node(agent.settings(session.config()));
        std::ranges::move(examine_storage(agent.load(session.config())), std::back_inserter(checks));
        print_result(session.json() ? doctor_json(checks) : doctor_text(checks));
        const bool sound =
            std::ranges::count(checks, agent::Check::Status::problem, &agent::Check::status) == 0;
        return sound ? ExitStatus::success : ExitStatus::inconclusive;
    }
};

}  // namespace

Command doctor_command() {
    return make_command<Doctor>("doctor", "Say what this node has and lacks, and how to mend it",
                                "fleetvet doctor --profile pai-ppu");
}

}  // namespace fleetvet::cli
