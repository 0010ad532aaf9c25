#include "cli/config.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "agent/suite/shipped.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/network/scan.hpp"
#include "platform/http/url.hpp"
#include "platform/paths.hpp"
#include "platform/yaml.hpp"

namespace fleetvet::cli {
namespace {

namespace fs = std::filesystem;

fs::path default_file() {
    const fs::path user = platform::environment_value("XDG_CONFIG_HOME")
                              .value_or(platform::environment_value("HOME").value_or("") + "/.config");
    for (const fs::path& folder : {user, fs::path("/etc")}) {
        std::error_code ignored;
        if (fs::exists(folder / "fleetvet/config.yaml", ignored)) return folder / "fleetvet/config.yaml";
    }
    return {};
}

Duration positive_duration(const platform::YamlValue& value) {
    if (value.duration() <= Duration::zero()) value.fail("expected a time above 0");
    return value.duration();
}

/// One map of the file. Each `read` leaves its target alone if the key is absent.
class Section {
public:
    Section(const platform::YamlValue& map, fs::path folder) : map_(map), folder_(std::move(folder)) {}

    [[nodiscard]] const fs::path& folder() const { return folder_; }

    template <typename Target, typename Convert>
    void read(const char* key, Target& target, Convert convert) {
        if (const platform::YamlValue* value = map_.find(keys_.emplace_back(key)))
            target = std::invoke(convert, *value);
    }

    void read(const char* key, std::string& target) { read(key, target, &platform::YamlValue::text); }
    void read(const char* key, std::vector<std::string>& target) {
        read(key, target, &platform::YamlValue::texts);
    }
    void read(const char* key, bool& target) { read(key, target, &platform::YamlValue::boolean); }

    void read(const char* key, fs::path& target) {
        read(key, target, [&](const platform::YamlValue& value) { return folder_ / value.text(); });
    }

    void read(const char* key, Duration& target) { read(key, target, positive_duration); }

    /// The name of a shipped suite or profile, or a path.
    void read_name(const char* key, std::string& target) {
        read(key, target, [&](const platform::YamlValue& value) {
            return agent::is_config_path(value.text()) ? (folder_ / value.text()).string() : value.text();
        });
    }

    /// A host list or @FILE, or a list of them.
    void read_nodes(const char* key, std::vector<std::string>& target) {
        read(key, target, [](const platform::YamlValue& value) {
            return value.is_list() ? value.texts() : std::vector{value.text()};
        });
        for (std::string& list : target) {
            if (list.starts_with('@')) list = '@' + (folder_ / list.substr(1)).string();
        }
    }

    void within(const char* key, const std::function<void(Section&)>& read_keys) {
        if (const platform::YamlValue* map = map_.find(keys_.emplace_back(key)))
            Section(*map, folder_).read_all(read_keys);
    }

    /// Refuses any key that `read_keys` did not ask for.
    void read_all(const std::function<void(Section&)>& read_keys) {
        read_keys(*this);
        map_.allow_only(keys_);
    }

private:
    const platform::YamlValue& map_;
    fs::path folder_;
    std::vector<std::string> keys_;
};

double share(const platform::YamlValue& value) {
    if (value.number() <= 0 || value.number() >= 1) value.fail("expected a number between 0 and 1");
    return value.number();
}

double share_up_to_all(const platform::YamlValue& value) {
    return value.number() == 1 ? 1 : share(value);
}

double share_from_none_to_all(const platform::YamlValue& value) {
    return value.number() == 0 ? 0 : share_up_to_all(value);
}

std::size_t count(const platform::YamlValue& value) {
    if (value.integer() < 1) value.fail("expected a whole number above 0");
    return static_cast<std::size_t>(value.integer());
}

std::vector<Direction> directions(const platform::YamlValue& map) {
    std::vector<Direction> all;
    for (const platform::YamlValue& entry : map.entries())
        all.push_back({entry.key(), entry.parsed(parse_better)});
    return all;
}

/// A time alone is that of the steps.
history::Retention retention_in(const platform::YamlValue& value) {
    if (!value.is_map()) return {.steps = positive_duration(value)};
    history::Retention retention;
    Section(value, {}).read_all([&](Section& section) {
        section.read("steps", retention.steps, positive_duration);
        section.read("results", retention.results, positive_duration);
    });
    return retention;
}

void read_fleet_keys(Section& root, Config& config) {
    root.within("nightly", [&](Section& section) {
        section.read("via", config.nightly.via);
        section.read_nodes("nodes", config.nightly.nodes);
        section.read("agent", config.nightly.agent);
        section.read("fan_out", config.nightly.fan_out, count);
        section.read("window", config.nightly.window);
        section.read("silence", config.nightly.silence);
    });
    root.within("check", [&](Section& section) {
        section.read_name("suite", config.routine_suite);
        section.read("inconclusive", config.admit_inconclusive,
                     [](const platform::YamlValue& value) { return value.parsed(admits_inconclusive); });
        section.read("expires", config.admission.expires);
        section.read("policy_expires", config.admission.policy_expires);
        section.read("port_wait", config.admission.port_wait, &platform::YamlValue::duration);
    });
    root.within("watch", [&](Section& section) {
        section.read("timeout", config.admission.watch_timeout);
        section.read("shared_wait", config.admission.shared_wait, &platform::YamlValue::duration);
    });
    root.within("plan", [&](Section& section) {
        section.read("budget", config.plan.budget,
                     [](const platform::YamlValue& value) { return value.parsed(parse_budget); });
        section.read("threshold", config.plan.threshold, share);
        section.read("max_age", config.plan.max_age);
        section.read("random_share", config.plan.random_share, share_from_none_to_all);
        section.read("lead", config.plan.lead);
        section.read("overhead", config.plan.overhead, &platform::YamlValue::duration);
        section.read("findable", config.plan.findable, [](const platform::YamlValue& value) {
            return value.text() == "auto" ? std::nullopt : std::optional(share_from_none_to_all(value));
        });
        section.read("incident_loss", config.plan.incident_loss, &platform::YamlValue::duration);
        section.read("slow_every", config.plan.slow_every);
        section.read("slowdown", config.plan.slowdown, share_from_none_to_all);
        section.read("prior", config.coverage_prior);
    });
    root.within("quarantine", [&](Section& section) {
        section.read("act", config.quarantine.act);
        section.read("via", config.quarantine.engine);
        section.read("max_holds", config.quarantine.limits.max_holds, count);
        section.read("max_share", config.quarantine.limits.max_share, share_up_to_all);
        section.read("flap_limit", config.quarantine.limits.flap_limit, count);
        section.read("hold", config.engines.commands.hold);
        section.read("release", config.engines.commands.release);
        if (config.quarantine.engine.empty() && !config.engines.commands.hold.empty())
            config.quarantine.engine = "command";
    });
}

/// Such as `[sudo, reboot]`, by someone who expects the command to run on the node.
bool reboots_own_host(std::span<const std::string> command) {
    const auto is_system = [](const std::filesystem::path& word,
                              std::initializer_list<std::string_view> names) {
        constexpr std::array<std::string_view, 5> folders{"", "/bin", "/sbin", "/usr/bin", "/usr/sbin"};
        return std::ranges::count(folders, word.parent_path().native()) > 0 &&
               std::ranges::count(names, word.filename().native()) > 0;
    };
    if (std::ranges::count(command, "{node}") > 0) return false;
    if (is_system(command[0], {"sudo"})) command = command.subspan(1);
    const auto program =
        std::ranges::find_if(command, [](const auto& word) { return !word.starts_with('-'); });
    return program != command.end() &&
           (is_system(*program, {"reboot", "shutdown"}) ||
            (is_system(*program, {"systemctl"}) && std::ranges::count(command, "reboot") > 0));
}

std::vector<std::string> repair_command(const platform::YamlValue& value) {
    const auto is_word = [](const platform::YamlValue& item) { return !item.is_map() && !item.is_list(); };
    if (!value.is_list() || value.items().empty())
        value.fail("expected a command as a list, such as [/usr/local/bin/mend, \"{node}\"]");
    if (!std::ranges::all_of(value.items(), is_word))
        value.fail("put each placeholder in quotes, as in \"{node}\"");
    if (reboots_own_host(value.texts()))
        value.fail(
            "this runs on the controller and would reboot it; name the node, as in [ssh, \"{node}\", sudo, "
            "reboot]");
    return value.texts();
}

void read_repair_keys(Section& section, fleet::RepairSettings& repair) {
    for (int code = 1; code <= static_cast<int>(Action::replace_part); ++code) {
        const auto action = static_cast<Action>(code);
        const std::string built_in = action == Action::reset_gpu ? "agent"
                                     : action == Action::reboot  ? "slurm"
                                                                 : "";
        std::optional<std::vector<std::string>> command;
        section.read(std::string(to_string(action)).c_str(), command, [&](const platform::YamlValue& value) {
            if (built_in.empty() || value.is_list()) return repair_command(value);
            if (value.is_map() || value.is_blank() || value.text() != built_in)
                value.fail(fmt::format("expected `{}`, or a command as a list", built_in));
            return std::vector<std::string>();
        });
        if (command) repair.steps[action] = *command;
    }
    section.read("ticket", repair.ticket, repair_command);
    section.read("max_per_node", repair.max_per_node, count);
    section.read("max_per_day", repair.max_per_day, count);
    section.read("wait", repair.wait, &platform::YamlValue::duration);
    section.read("timeout", repair.timeout);
    section.read("reboot_wait", repair.reboot_wait);
}

void read_scan_keys(Section& section, fleet::ScanSettings& scan) {
    section.read("nightly", scan.nightly, [](const platform::YamlValue& value) {
        if (value.text() != "auto" && value.text() != "none")
            static_cast<void>(value.parsed(parse_scan_mode));
        return value.text();
    });
    section.read("benchmark", scan.benchmark);
    section.read("params", scan.parameters, [](const platform::YamlValue& map) {
        std::map<std::string, std::string> parameters;
        for (const platform::YamlValue& value : map.entries())
            parameters[value.key()] = value.is_list() ? join(value.texts(), ",") : value.text();
        return parameters;
    });
    section.read("address", scan.address, [](const platform::YamlValue& value) {
        if (value.text().find("{node}") == std::string::npos)
            value.fail("expected a name with {node} in it, such as \"{node}-ib\"");
        return value.text();
    });
    section.read("port", scan.port, [](const platform::YamlValue& value) {
        if (value.integer() < 1024 || value.integer() > 65000)
            value.fail("expected a port from 1024 to 65000");
        return count(value);
    });
    section.read("oversubscription", scan.oversubscription, [](const platform::YamlValue& value) {
        if (value.number() < 1) value.fail("expected a number from 1, such as 3 for a rack built 3:1");
        return value.number();
    });
    section.read("duration", scan.duration);
    section.read("window", scan.window);
}

/// The variable is taken out of the environment, which would otherwise carry it to every job and hook.
void read_secret_source(Section& section, const char* file_key, const char* variable_key,
                        fleet::Secret& secret) {
    const auto refuse_second = [&](const platform::YamlValue& value) {
        if (secret.is_given()) value.fail("it is given in another way too; keep one");
        if (value.text().find("://") != std::string::npos) value.fail("expected a name, found a URL");
        return value.text();
    };
    section.read(file_key, secret.file,
                 [&](const platform::YamlValue& value) { return section.folder() / refuse_second(value); });
    section.read(variable_key, secret.variable, refuse_second);
    if (secret.variable.empty()) return;
    secret.value = trim(platform::environment_value(secret.variable.c_str()).value_or(""));
    ::unsetenv(secret.variable.c_str());
}

void read_notify_keys(Section& section, fleet::NotifySettings& notify) {
    section.read("webhook", notify.webhook.value, [](const platform::YamlValue& value) {
        static_cast<void>(value.parsed(platform::parse_url));
        return value.text();
    });
    read_secret_source(section, "webhook_file", "webhook_env", notify.webhook);
    read_secret_source(section, "token_file", "token_env", notify.token);
    section.read("format", notify.format, [](const platform::YamlValue& value) {
        const std::vector<std::string> names{"auto", "json", "slack", "alertmanager"};
        const auto name = std::ranges::find(names, to_lower(value.text()));
        if (name == names.end()) value.fail(suggest(value.text(), names));
        return static_cast<fleet::WebhookFormat>(name - names.begin());
    });
    section.read("ca_file", notify.ca_file);
    section.read("command", notify.command);
    section.read("name", notify.name);
    section.read("every_night", notify.every_night);
    section.read("timeout", notify.timeout, [](const platform::YamlValue& value) {
        if (value.duration() > std::chrono::minutes{10}) value.fail("expected a time of at most 10m");
        return positive_duration(value);
    });
}

void read_engine_keys(Section& root, fleet::EngineSettings& engines) {
    root.within("ssh", [&](Section& section) { section.read("options", engines.ssh.options); });
    root.within("mpi", [&](Section& section) { section.read("options", engines.mpi.options); });
    root.within("slurm", [&](Section& section) {
        section.read("partition", engines.slurm.partition);
        section.read("options", engines.slurm.options);
        section.read("wake", engines.slurm.wake);
    });
    root.within("kubernetes", [&](Section& section) {
        section.read("options", engines.kubernetes.options);
        section.read("namespace", engines.kubernetes.name_space);
        section.read("image", engines.kubernetes.image);
        section.read("priority_class", engines.kubernetes.priority_class);
        section.read("gpu_resource", engines.kubernetes.gpu_resource);
        section.read("dra_driver", engines.kubernetes.dra_driver);
        section.read("rdma_resources", engines.kubernetes.rdma_resources);
        section.read("pod_patch", engines.kubernetes.pod_patch);
    });
}

}  // namespace

bool admits_inconclusive(const std::string& word) {
    if (word != "admit" && word != "refuse")
        throw Error("an inconclusive answer can `admit` or `refuse`, not {}", quoted(word));
    return word == "admit";
}

std::optional<Duration> parse_budget(const std::string& text) {
    if (to_lower(trim(text)) == "none") return std::nullopt;
    try {
        return parse_duration(parse_number(trim(text)) ? text + 'h' : text);
    } catch (const Error&) {
        throw Error("a budget is node-hours such as 40, node time such as 90m, or none; not {}",
                    quoted(text));
    }
}

std::optional<Duration> parse_max_age(const std::string& text) {
    if (to_lower(trim(text)) == "none") return std::nullopt;
    const Duration age = parse_duration(text);
    if (age <= Duration::zero())
        throw Error("an age is a time above 0, such as 30d, or none; not {}", quoted(text));
    return std::min<Duration>(age, std::chrono::years{1000});
}

Config load_config(const fs::path& file) try {
    Config config{.file = file.empty() ? default_file() : file};
    if (config.file.empty()) return config;
    const platform::YamlValue map = platform::YamlValue::load(config.file);
    Section(map, config.file.parent_path()).read_all([&](Section& root) {
        root.read("db", config.db);
        root.read("wal", config.wal, &platform::YamlValue::boolean);
        root.read("retention", config.retention, retention_in);
        root.read("node", config.node);
        root.read("cohort", config.cohort);
        root.read_name("suite", config.suite);
        root.read_name("profile", config.profile);
        root.read("topology", config.topology);
        root.read("floors", config.floors);
        root.read("references", config.references);
        root.read("kernel_log", config.judgement.needs_kernel_log, [](const platform::YamlValue& value) {
            if (value.text() != "required" && value.text() != "optional")
                value.fail("expected required or optional");
            return value.text() == "required";
        });
        root.read("policy", config.policy);
        root.read("alpha", config.judgement.alpha, share);
        root.read("min_deviation", config.judgement.min_deviation, share);
        root.read("strict", config.judgement.strict);
        root.read("directions", config.judgement.directions, directions);
        read_fleet_keys(root, config);
        // A plan that lets results grow older than a verdict does would leave sound nodes inconclusive.
        std::optional<Duration>& max_age = config.judgement.max_age;
        max_age = std::max(max_age.value_or(Duration{}), config.plan.max_age);
        root.read("max_age", max_age,
                  [](const platform::YamlValue& value) { return value.parsed(parse_max_age); });
        config.plan.max_age = std::min(config.plan.max_age, max_age.value_or(Duration::max()));
        root.within("remediate", [&](Section& section) { read_repair_keys(section, config.remediate); });
        root.within("scan", [&](Section& section) { read_scan_keys(section, config.scan); });
        read_engine_keys(root, config.engines);
        root.within("notify", [&](Section& section) { read_notify_keys(section, config.notify); });
    });
    return config;
} catch (const Error& error) {
    // It quotes what it found, and a URL in the wrong place is still a secret.
    throw Error("{}", platform::without_urls(error.what()));
}

}  // namespace fleetvet::cli
