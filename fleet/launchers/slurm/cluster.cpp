#include "fleet/launchers/slurm/cluster.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/planning/night.hpp"

namespace fleetvet::fleet::slurm {
namespace {

bool is_hidden(std::string_view variable) {
    constexpr std::array prefixes{"SLURM_",  "SLURMD_", "SBATCH_",  "SRUN_",
                                  "SQUEUE_", "SINFO_",  "SCANCEL_", "SCONTROL_"};
    // These say how to reach the cluster.
    constexpr std::array kept{"SLURM_CONF", "SLURM_JWT", "SLURM_SACK_"};
    const auto begins = [&](const char* prefix) { return variable.starts_with(prefix); };
    return variable.ends_with("_VISIBLE_DEVICES") ||
           (std::ranges::any_of(prefixes, begins) && std::ranges::none_of(kept, begins));
}

/// Rows of `count` fields. The last is a reason, which may hold bars and line breaks.
std::vector<Words> parse_rows(const std::vector<std::string>& lines, std::size_t count,
                              std::string_view client) {
    std::vector<Words> rows;
    for (const std::string& line : lines) {
        Words fields = split(line, '|');
        if (fields.size() < count) {
            if (rows.empty()) throw Error("cannot read this line of {}: {}", client, quoted(line));
            rows.back().back() += ' ' + line;
            continue;
        }
        for (std::size_t i = count; i < fields.size(); ++i) fields[count - 1] += '|' + fields[i];
        fields.resize(count);
        rows.push_back(std::move(fields));
    }
    return rows;
}

std::vector<Words> read_rows(const Words& command, std::size_t count) {
    return parse_rows(call(command), count, command[0]);
}

/// Reads [[days-]hours:]minutes:seconds. A word such as "infinite" gives nothing.
std::optional<Duration> parse_time_span(std::string_view text) {
    constexpr std::int64_t max_units = 100'000;
    const std::size_t dash = text.find('-');
    const auto days = dash == std::string_view::npos ? 0 : parse_integer(text.substr(0, dash));
    std::int64_t seconds = 0;
    for (const std::string& part : split(text.substr(dash + 1), ':')) {
        const auto number = parse_integer(part);
        if (!number || std::min(*number, seconds) < 0 || std::max(*number, seconds) > max_units)
            return std::nullopt;
        seconds = seconds * 60 + *number;
    }
    if (!days || *days > max_units) return std::nullopt;
    return std::chrono::days{*days} + std::chrono::seconds{seconds};
}

std::string user_option() {
    return fmt::format("--user={}", ::getuid());
}

}  // namespace

Words hidden_variables() {
    Words names;
    for (const auto& [name, value] : platform::current_environment()) {
        if (is_hidden(name)) names.push_back(name);
    }
    return names;
}

std::vector<std::string> call(const Words& command, const std::string& input) {
    require_program(command[0], "Slurm's clients");
    return ask(command, input, {{"SLURM_TIME_FORMAT", "%s"}}, hidden_variables());
}

std::string Entity::text(std::string_view key) const {
    const auto found = values.find(key);
    return found == values.end() || found->second == "(null)" ? "" : found->second;
}

std::optional<std::int64_t> Entity::amount(std::string_view key) const {
    const auto number = parse_integer(text(key));
    return number > 0 ? number : std::nullopt;
}

bool Entity::lists(std::string_view key, std::string_view item) const {
    return std::ranges::count(split(to_lower(text(key)), ','), item) > 0;
}

Entity parse_entity(std::string_view line) {
    Entity entity;
    for (const std::string& word : split(line, ' ')) {
        if (const std::size_t equals = word.find('='); equals != std::string::npos)
            entity.values.emplace(word.substr(0, equals), word.substr(equals + 1));
    }
    return entity;
}

std::vector<Entity> show(const std::string& kind, std::string_view name_key, const std::string& which) {
    Words command{"scontrol", "--all", "--local", "--oneliner", "show", kind};
    if (!which.empty()) command.push_back(which);
    std::vector<Entity> entities;
    for (const std::string& line : call(command)) {
        if (line.starts_with(std::string(name_key) + '=')) entities.push_back(parse_entity(line));
    }
    return entities;
}

std::int64_t count_gpus(std::string_view resources) {
    std::int64_t count = 0;
    for (const std::string& entry : split(resources, ',')) {
        const Words parts = split(entry.substr(0, entry.find('(')), ':');
        if (!parts.empty() && parts[0] == "gpu") count += parse_integer(parts.back()).value_or(1);
    }
    return count;
}

bool Node::is(std::string_view state_or_flag) const {
    return std::ranges::find(state, state_or_flag) != state.end();
}

bool Node::out_of_service() const {
    return is("drain") || is("down") || is("fail") || is("invalid_reg") || is("future");
}

bool Node::drained_by_us() const {
    return is("drain") && reason.starts_with(hold_prefix);
}

bool Node::asleep() const {
    if (is("power_down") || is("powering_down")) return true;
    return is("powered_down") && !is("powering_up") && !is("allocated") && !is("mixed");
}

bool Node::at_rest() const {
    return (is("idle") || is("down")) && !is("completing") && !is("reboot_requested") && !is("reboot_issued");
}

std::string Node::describe() const {
    return printable(join(state, "+") + (reason.empty() ? "" : " (" + reason + ')'));
}

bool is_literal_name(std::string_view node) {
    return is_host_name(node) && to_lower(node) != "all";
}

Nodes read_nodes() {
    // A width of 0 cuts nothing short. The shorter --format has no field with all of a node's flags.
    const std::string format =
        "--Format=NodeList:0|,StateComplete:0|,Gres:0|,Partition:0|,Available:0|,OverSubscribe:0|,"
        "PriorityTier:0|,Time:0|,Reason:0";
    return parse_nodes(call({"sinfo", "--all", "--local", "--Node", "--noheader", format}));
}

Nodes parse_nodes(const std::vector<std::string>& lines) {
    Nodes nodes;
    for (const Words& row : parse_rows(lines, 9, "sinfo")) {
        if (!is_literal_name(row[0])) continue;
        Node& node = nodes[row[0]];
        node.state = split(to_lower(row[1]), '+');
        node.gpus = count_gpus(row[2]);
        node.reason = trim(row[8]) == "none" ? "" : trim(row[8]);
        const bool is_default = row[3].ends_with('*');
        node.partitions.push_back({.name = row[3].substr(0, row[3].size() - (is_default ? 1 : 0)),
                                   .is_default = is_default,
                                   .up = row[4] == "up",
                                   .forces_sharing = row[5].starts_with("FORCE") && row[5] != "FORCE:1",
                                   .tier = parse_integer(row[6]).value_or(0),
                                   .max_time = parse_time_span(row[7])});
    }
    return nodes;
}

void drain(const std::string& node, const std::string& reason) {
    // scontrol takes off one pair of quotes, and would otherwise take a last one of the reason's own.
    call({"scontrol", "update", "NodeName=" + node, "State=DRAIN", "Reason=\"" + reason + '"'});
}

std::map<std::string, Job> read_jobs(const std::string& name) {
    const std::string format = "--format=%A|%T|%L|%r";
    std::map<std::string, Job> jobs;
    for (const Words& row : read_rows(
             {"squeue", "--all", "--local", "--noheader", user_option(), "--name=" + name, format}, 4)) {
        if (row[1] != "COMPLETING") jobs[row[0]] = {row[1], row[3], parse_time_span(row[2])};
    }
    return jobs;
}

std::map<std::string, std::string> read_jobs_on(const Words& nodes) {
    std::map<std::string, std::string> jobs;
    if (nodes.empty()) return jobs;
    for (const Words& row :
         read_rows({"squeue", "--all", "--local", "--noheader", "--nodelist=" + join(nodes, ","),
                    "--states=CONFIGURING,RUNNING,SUSPENDED,STOPPED,COMPLETING", "--format=%A|%T|%N"},
                   3)) {
        for (const std::string& node : expand_hostlist(row[2]))
            jobs[node] = fmt::format("job {} is {}", row[0], to_lower(row[1]));
    }
    return jobs;
}

void cancel_jobs(const std::string& name, const Words& ids) {
    call(concatenate({{"scancel", "--quiet", user_option(), "--name=" + name}, ids}));
}

void cancel_steps(const std::string& job, const std::set<std::string>& names) {
    Words ids;
    for (const Words& row :
         read_rows({"squeue", "--local", "--noheader", "--steps", "--jobs=" + job, "--format=%i|%j"}, 2)) {
        if (names.contains(row[1])) ids.push_back(row[0]);
    }
    if (!ids.empty()) call(concatenate({{"scancel", "--quiet"}, ids}));
}

}  // namespace fleetvet::fleet::slurm
