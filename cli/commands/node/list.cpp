#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/health/monitor.hpp"
#include "agent/suite/profile.hpp"
#include "agent/suite/shipped.hpp"
#include "agent/suite/suite.hpp"
#include "cli/commands.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {
namespace {

std::string row(std::string_view name, std::string_view text) {
    return printable(fmt::format("  {:<18} {}", name, text)) + '\n';
}

std::vector<std::string> benchmarks_of(const agent::Suite& suite) {
    std::vector<std::string> names(suite.entries.size());
    std::ranges::transform(suite.entries, names.begin(), &agent::SuiteEntry::name);
    return names;
}

std::string overview(const std::vector<agent::Suite>& suites, const std::vector<agent::Profile>& profiles) {
    std::string text = "Benchmarks (`fleetvet list NAME` shows one's parameters)\n";
    for (const agent::CatalogueEntry& entry : agent::catalogue()) {
        text += row(entry.name,
                    fmt::format("{}{}", entry.summary, agent::is_built(entry.worker) ? "" : " (not built)"));
    }
    text += "\nHealth, read before and after a run\n";
    for (const agent::HealthMonitor& watch : agent::monitors()) text += row(watch.name, watch.summary);
    text += "\nSuites\n";
    for (const agent::Suite& suite : suites) {
        text += row(suite.name, suite.description) + row("", join(benchmarks_of(suite), ", "));
    }
    text += "\nProfiles\n";
    for (const agent::Profile& profile : profiles) text += row(profile.name, profile.description);
    return text;
}

std::string details(const agent::CatalogueEntry& entry) {
    std::string text = fmt::format("{}: {}\nTimeout: {}\nParameters:\n", entry.name, entry.summary,
                                   format_duration(entry.timeout));
    for (const agent::ParameterSpec& spec : entry.parameters) {
        const std::string choices = spec.choices.empty() ? "" : ": " + join(spec.choices, ", ");
        text += row(spec.name, fmt::format("{:<13} {}{}", to_string(spec.kind), spec.summary, choices));
    }
    return text;
}

report::JsonText details_json(const agent::CatalogueEntry& entry) {
    std::vector<report::JsonText> parameters;
    for (const agent::ParameterSpec& spec : entry.parameters) {
        report::JsonText& json = parameters.emplace_back();
        json.add("name", spec.name)
            .add("kind", to_string(spec.kind))
            .add("summary", spec.summary)
            .add("choices", spec.choices);
    }
    return report::JsonText()
        .add("name", entry.name)
        .add("summary", entry.summary)
        .add("worker", entry.worker)
        .add("built", agent::is_built(entry.worker))
        .add("timeout_seconds", std::chrono::duration<double>(entry.timeout).count())
        .add("parameters", parameters);
}

report::JsonText overview_json(const std::vector<agent::Suite>& suites,
                               const std::vector<agent::Profile>& profiles) {
    report::JsonText json;
    const auto add_all = [&](std::string_view key, const auto& items, auto describe) {
        std::vector<report::JsonText> objects(items.size());
        std::ranges::transform(items, objects.begin(), describe);
        json.add(key, objects);
    };
    add_all("benchmarks", agent::catalogue(), details_json);
    add_all("watches", agent::monitors(), [](const agent::HealthMonitor& watch) {
        return report::JsonText().add("name", watch.name).add("summary", watch.summary);
    });
    add_all("suites", suites, [](const agent::Suite& suite) {
        return report::JsonText()
            .add("name", suite.name)
            .add("description", suite.description)
            .add("benchmarks", benchmarks_of(suite));
    });
    add_all("profiles", profiles, [](const agent::Profile& profile) {
        return report::JsonText().add("name", profile.name).add("description", profile.description);
    });
    return json;
}

struct List {
    std::string name;

    void declare(Options& options) { options.text("benchmark", "NAME", name, "Show this one's parameters"); }

    ExitStatus run(Session& session) const {
        const agent::CatalogueEntry* chosen = agent::find_benchmark(name);
        if (is_monitor(name)) throw Error("{} runs beside every suite, and has no parameters", quoted(name));
        if (!name.empty() && chosen == nullptr) {
            throw Error("there is no benchmark {}; {}", quoted(name),
                        suggest(name, agent::benchmark_names()));
        }
        if (chosen != nullptr) {
            print_result(session.json() ? details_json(*chosen).line() : details(*chosen));
            return ExitStatus::success;
        }
        std::vector<agent::Suite> suites;
        std::vector<agent::Profile> profiles;
        std::ranges::transform(agent::shipped_names("suite"), std::back_inserter(suites), agent::load_suite);
        std::ranges::transform(agent::shipped_names("profile"), std::back_inserter(profiles),
                               agent::load_profile);
        print_result(session.json() ? overview_json(suites, profiles).line() : overview(suites, profiles));
        return ExitStatus::success;
    }
};

}  // namespace

Command list_command() {
    return make_command<List>("list", "Show the benchmarks, suites and profiles", "fleetvet list cpu-memory");
}

}  // namespace fleetvet::cli
