#include "agent/suite/storage_targets.hpp"

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/devices/mounts.hpp"

namespace fleetvet::agent {
namespace {

namespace fs = std::filesystem;
using Texts = std::map<std::string, std::string>;

ParameterLookup lookup_in(const Texts& parameters) {
    return [&parameters](const std::string& name) {
        const auto found = parameters.find(name);
        return found == parameters.end() ? std::string() : found->second;
    };
}

bool is_plain_name(std::string_view name) {
    return !name.empty() && name.size() <= 40 && std::ranges::all_of(to_lower(name), [](char c) {
        return is_digit(c) || (c >= 'a' && c <= 'z') || c == '-' || c == '_';
    });
}

/// No message repeats an address, which may hold a password.
std::string checked_location(const platform::YamlValue& value, const fs::path& folder) {
    std::string text(trim(value.text()));
    if (text.empty()) value.fail("expected a folder or s3://BUCKET/PREFIX");
    if (text.find("://") == std::string::npos) {
        if (text.starts_with('~') || text.starts_with('$'))
            value.fail("no shell expands a path here; write it out");
        return (folder / text).lexically_normal();
    }
    if (!is_s3(to_lower(text)))
        value.fail("expected a folder or s3://BUCKET/PREFIX; a store's own address goes under `endpoint`");
    text[0] = 's';
    const std::string bucket = text.substr(5, text.find('/', 5) - 5);
    if (bucket.empty() || bucket.find_first_of("@:?# ") != std::string::npos)
        value.fail("expected a bucket's name after s3://; credentials come from the AWS variables or files");
    return text;
}

std::string checked_value(const platform::YamlValue& value, const fs::path& folder) {
    const std::string& key = value.key();
    if (key == "path" || key == "manifest") return checked_location(value, folder);
    if (key == "shared" || key == "read_only") return value.boolean() ? "true" : "false";
    if (key == "max_nodes" && value.integer() < 1) value.fail("expected a whole number above 0");
    if (key == "cache" && value.size_bytes() < (1 << 20)) value.fail("expected a size of 1MiB or more");
    if (key == "addressing" && value.text() != "path" && value.text() != "virtual")
        value.fail("expected path or virtual");
    if (key == "endpoint" && trim(value.text()).empty())
        value.fail("expected https://HOST[:PORT]; leave `endpoint` out to use the AWS variables or files");
    if (key == "endpoint" && value.text().find('@') != std::string::npos)
        value.fail("an endpoint takes no credentials; they come from the AWS variables or files");
    return value.text();
}

void read_one(const platform::YamlValue& given, const fs::path& folder, Texts& parameters) {
    const std::string& name = given.key();
    if (!is_plain_name(name) || name == dir_target)
        given.fail("a target's name has up to 40 letters, digits, - and _, and `dir` is that of --dir");
    std::string& path = parameters[target_parameter(name, "path")];
    if (!given.is_map()) {
        path = checked_location(given, folder);
        return;
    }
    given.allow_only({"path", "manifest", "read_only", "shared", "max_nodes", "cache", "same_as", "copy_of",
                      "endpoint", "region", "profile", "addressing"});
    for (const platform::YamlValue& value : given.entries())
        parameters[target_parameter(name, value.key())] = checked_value(value, folder);
    if (!path.empty()) return;
    if (given.find("manifest") == nullptr) given.fail("a target needs a `path` or a `manifest`");
    const std::string& manifest = parameters[target_parameter(name, "manifest")];
    path = manifest.substr(0, manifest.rfind('/') + 1);
}

void check_relations(const platform::YamlValue& given, const StorageTarget& target,
                     const std::vector<StorageTarget>& all) {
    if (!target.same_as.empty() && !target.copy_of.empty()) given.fail("give same_as or copy_of, not both");
    std::vector<std::string> others;
    for (const StorageTarget& other : all) {
        if (other.name == target.name) continue;
        others.push_back(other.name);
        // A manifest names its files, so nothing beside them is the data set's.
        if (!target.read_only && other.read_only && other.manifest.empty() &&
            target.endpoint == other.endpoint && lies_in(target.path, other.path))
            given.fail(fmt::format("it lies inside {}, which is read-only", quoted(other.name)));
        if (other.name == target.origin() && other.read_only)
            given.fail(
                fmt::format("data would be written through {}, which is read-only", quoted(other.name)));
    }
    if (!target.same_as.empty() && target.read_only)
        given.fail("same_as would write into this read-only target; for a read-only view, use copy_of");
    if (!target.origin().empty() && std::ranges::count(others, target.origin()) == 0) {
        given.fail(fmt::format("there is no other target {}; {}", quoted(target.origin()),
                               suggest(target.origin(), others)));
    }
}

}  // namespace

Texts read_targets(const platform::YamlValue& targets, const fs::path& folder) {
    constexpr std::size_t max_targets = 64;
    if (targets.entries().size() > max_targets) targets.fail("a suite may have 64 targets at most");
    Texts parameters;
    std::vector<std::string> names;
    std::vector<StorageTarget> all;
    for (const platform::YamlValue& given : targets.entries()) {
        read_one(given, folder, parameters);
        names.push_back(given.key());
        all.push_back(read_target(given.key(), lookup_in(parameters)));
    }
    for (std::size_t i = 0; i < all.size(); ++i) check_relations(targets.entries()[i], all[i], all);
    parameters["named_targets"] = join(names, ",");
    return parameters;
}

void check_listed_targets(const SuiteEntry& entry, const platform::YamlValue& item) {
    const ParameterLookup parameter = lookup_in(entry.parameters);
    const std::vector<std::string> known = split(parameter("named_targets"), ',');
    for (const std::string& name : split(parameter("targets"), ',')) {
        const platform::YamlValue& list = item.at("params").at("targets");
        if (std::ranges::count(known, name) == 0) {
            list.fail(fmt::format("the suite has no target {}; {}", quoted(name),
                                  known.empty() ? "name it under `targets`" : suggest(name, known)));
        }
        if (const std::string_view why = misfit(entry.name, read_target(name, parameter)); !why.empty())
            list.fail(fmt::format("{} cannot use {}: {}", entry.name, quoted(name), why));
    }
}

bool uses_targets(const SuiteEntry& entry) {
    return entry.command.empty() && is_storage_benchmark(entry.name);
}

Suite with_dir(Suite suite, const fs::path& dir) {
    if (dir.empty()) return suite;
    suite.targets["dir"] = fs::absolute(dir);
    for (SuiteEntry& entry : suite.entries) {
        if (uses_targets(entry)) entry.parameters["dir"] = suite.targets["dir"];
    }
    return suite;
}

std::vector<StorageTarget> targets_of(const SuiteEntry& entry) {
    if (!uses_targets(entry)) return {};
    return chosen_targets(entry.name, lookup_in(entry.parameters));
}

std::map<std::string, std::size_t> shared_targets_of(const SuiteEntry& entry) {
    std::map<std::string, std::size_t> limits;
    const auto claim = [&](const StorageTarget& target) {
        if (platform::is_shared(target)) limits[target.name] = target.max_nodes;
    };
    for (const StorageTarget& target : targets_of(entry)) {
        claim(target);
        if (!target.origin().empty()) claim(read_target(target.origin(), lookup_in(entry.parameters)));
    }
    return limits;
}

platform::Process storage_process(const SuiteEntry& entry, platform::Variables environment) {
    platform::Process process{.arguments = {worker_program("storage"), entry.name},
                              .environment = std::move(environment),
                              .timeout = entry.timeout,
                              .grace = std::chrono::seconds{10}};
    for (const auto& [name, value] : entry.parameters) process.arguments.push_back(name + '=' + value);
    process.arguments.push_back(fmt::format("time_limit={}ms", entry.timeout / std::chrono::milliseconds{1}));
    return process;
}

}  // namespace fleetvet::agent
