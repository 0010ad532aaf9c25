#include "agent/suite/suite.hpp"

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/health/monitor.hpp"
#include "agent/suite/shipped.hpp"
#include "agent/suite/storage_targets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "formats/tools/tools.hpp"
#include "platform/yaml.hpp"

namespace fleetvet::agent {
namespace {

namespace fs = std::filesystem;

constexpr Duration external_timeout = std::chrono::minutes{10};

Duration positive_duration(const platform::YamlValue& value) {
    if (value.duration() <= Duration::zero()) value.fail("expected a time above 0");
    return value.duration();
}

/// A list may also be written as one text with commas.
std::vector<std::string> items_of(const platform::YamlValue& value) {
    std::vector<std::string> items = value.is_list() ? value.texts() : split(value.text(), ',');
    for (std::string& item : items) item = std::string(trim(item));
    if (items.empty()) value.fail("the list is empty");
    return items;
}

/// The choice's own spelling, whatever the letter case of `text`.
std::string chosen(const platform::YamlValue& value, const std::string& text, const ParameterSpec& spec) {
    if (spec.choices.empty()) return text;
    const auto found = std::ranges::find(spec.choices, to_lower(text), to_lower);
    if (found == spec.choices.end())
        value.fail(fmt::format("{} is not known; {}", quoted(text), suggest(text, spec.choices)));
    return *found;
}

std::string checked_size(const platform::YamlValue& value, const std::string& text) {
    try {
        if (parse_size_bytes(text) > 0) return text;
    } catch (const Error& error) {
        value.fail(error.what());
    }
    value.fail("expected a size above 0");
}

std::string checked_parameter(const platform::YamlValue& value, const ParameterSpec& spec) {
    switch (spec.kind) {
        case ParameterKind::count:
            if (value.integer() < 1) value.fail("expected a whole number above 0");
            return value.text();
        case ParameterKind::number: return fmt::format("{}", value.number());
        case ParameterKind::size: return checked_size(value, value.text());
        case ParameterKind::duration: positive_duration(value); return value.text();
        case ParameterKind::text: return chosen(value, value.text(), spec);
        case ParameterKind::list:
        case ParameterKind::size_list: break;
    }
    std::vector<std::string> items;
    for (const std::string& text : items_of(value)) {
        std::string item =
            spec.kind == ParameterKind::list ? chosen(value, text, spec) : checked_size(value, text);
        if (std::ranges::count(items, item) > 0) value.fail(fmt::format("{} is given twice", quoted(item)));
        items.push_back(std::move(item));
    }
    return join(items, ",");
}

void read_parameters(const platform::YamlValue& given, const CatalogueEntry& known, SuiteEntry& entry) {
    std::vector<std::string> names;
    for (const ParameterSpec& spec : known.parameters) names.emplace_back(spec.name);
    given.allow_only(names);
    for (const ParameterSpec& spec : known.parameters) {
        if (const platform::YamlValue* value = given.find(spec.name))
            entry.parameters[value->key()] = checked_parameter(*value, spec);
    }
    const platform::YamlValue* least = given.find("min_steps");
    const platform::YamlValue* most = given.find("max_steps");
    if (least != nullptr && most != nullptr && least->integer() > most->integer()) {
        least->fail(fmt::format("it is above max_steps ({})", most->integer()));
    }
}

SuiteEntry catalogue_entry(const platform::YamlValue& name, const platform::YamlValue* parameters) {
    const CatalogueEntry* known = find_benchmark(name.text());
    if (known == nullptr) {
        name.fail(fmt::format("there is no benchmark {}; {} One of your own needs a 'command'",
                              quoted(name.text()), suggest(name.text(), benchmark_names())));
    }
    SuiteEntry entry{.name = name.text(), .timeout = known->timeout};
    if (parameters != nullptr) read_parameters(*parameters, *known, entry);
    return entry;
}

SuiteEntry external_entry(const platform::YamlValue& name, const platform::YamlValue& command,
                          const platform::YamlValue* parameters, const fs::path& folder) {
    SuiteEntry entry{.name = name.text(), .timeout = external_timeout};
    if (trim(entry.name).empty() || printable(entry.name) != entry.name ||
        entry.name.find(',') != std::string::npos) {
        name.fail("a benchmark's name is printable text with no comma");
    }
    if (find_benchmark(entry.name) != nullptr || is_monitor(entry.name)) {
        name.fail(fmt::format("{} is built in; give your command another name", quoted(entry.name)));
    }
    if (command.is_list()) entry.command = command.texts();
    if (entry.command.empty() || entry.command[0].empty()) {
        command.fail(
            "expected a list of the program and its arguments, such as [./bench, --fast]; no shell splits "
            "it");
    }
    if (entry.command[0].find('/') != std::string::npos) entry.command[0] = folder / entry.command[0];
    if (parameters == nullptr) return entry;
    for (const platform::YamlValue& value : parameters->entries()) {
        entry.parameters[value.key()] = value.is_list() ? join(value.texts(), ",") : value.text();
    }
    return entry;
}

SuiteEntry read_entry(const platform::YamlValue& item, const fs::path& folder) {
    if (!item.is_map()) return catalogue_entry(item, nullptr);
    item.allow_only({"name", "command", "format", "params", "timeout", "required", "phase"});
    const platform::YamlValue* command = item.find("command");
    SuiteEntry entry = command != nullptr
                           ? external_entry(item.at("name"), *command, item.find("params"), folder)
                           : catalogue_entry(item.at("name"), item.find("params"));
    if (const platform::YamlValue* format = item.find("format")) {
        entry.format = format->text();
        if (command == nullptr) format->fail("it tells what a 'command' prints, and there is none");
        if (formats::find_tool(entry.format) == nullptr)
            format->fail(fmt::format("{} is not known; {}", quoted(entry.format),
                                     suggest(entry.format, formats::tool_names())));
    }
    if (const platform::YamlValue* timeout = item.find("timeout"))
        entry.timeout = positive_duration(*timeout);
    if (const platform::YamlValue* required = item.find("required")) entry.required = required->boolean();
    if (const platform::YamlValue* phase = item.find("phase")) {
        if (phase->integer() < 1 || phase->integer() > 99)
            phase->fail("expected a whole number from 1 to 99");
        entry.phase = static_cast<int>(phase->integer());
    }
    return entry;
}

bool has_entry(const std::vector<SuiteEntry>& entries, const std::string& name) {
    return std::ranges::count(entries, name, &SuiteEntry::name) > 0;
}

}  // namespace

Suite load_suite(const std::string& name_or_path) {
    const fs::path path = find_config("suite", name_or_path);
    const platform::YamlValue file = platform::YamlValue::load(path);
    file.allow_only({"description", "settle", "targets", "benchmarks"});
    Suite suite{.name = path.stem()};
    if (const platform::YamlValue* description = file.find("description"))
        suite.description = description->text();
    if (const platform::YamlValue* settle = file.find("settle")) suite.settle = settle->duration();
    const fs::path folder = fs::absolute(path).parent_path();
    if (const platform::YamlValue* targets = file.find("targets"))
        suite.targets = read_targets(*targets, folder);
    for (const platform::YamlValue& item : file.at("benchmarks").items()) {
        SuiteEntry entry = read_entry(item, folder);
        if (uses_targets(entry)) {
            entry.parameters.insert(suite.targets.begin(), suite.targets.end());
            check_listed_targets(entry, item);
        }
        if (has_entry(suite.entries, entry.name))
            item.fail(fmt::format("{} is listed twice", quoted(entry.name)));
        suite.entries.push_back(std::move(entry));
    }
    if (suite.entries.empty()) file.at("benchmarks").fail("the suite has no benchmark");
    return suite;
}

std::vector<SuiteEntry> select_entries(const Suite& suite, const std::vector<std::string>& only) {
    std::vector<SuiteEntry> entries = suite.entries;
    if (only.empty()) {
        const auto has_no_work = [](const SuiteEntry& entry) {
            return uses_targets(entry) && !entry.required && targets_of(entry).empty();
        };
        if (!std::ranges::all_of(entries, has_no_work)) std::erase_if(entries, has_no_work);
        return entries;
    }
    std::erase_if(entries,
                  [&](const SuiteEntry& entry) { return std::ranges::count(only, entry.name) == 0; });
    for (const std::string& name : only) {
        if (has_entry(entries, name) || is_monitor(name)) continue;
        if (const CatalogueEntry* known = find_benchmark(name)) {
            entries.push_back({.name = name, .timeout = known->timeout});
            if (uses_targets(entries.back())) entries.back().parameters = suite.targets;
            continue;
        }
        std::vector<std::string> names = benchmark_names();
        for (const HealthMonitor& watch : monitors()) names.emplace_back(watch.name);
        for (const SuiteEntry& entry : suite.entries) {
            if (!entry.command.empty()) names.push_back(entry.name);
        }
        throw Error("there is no benchmark {}; {}", quoted(name), suggest(name, names));
    }
    return entries;
}

}  // namespace fleetvet::agent
