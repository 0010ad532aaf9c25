#include "formats/tools/tools.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/text/text_file.hpp"
#include "formats/tools/log.hpp"

namespace fleetvet::formats {
namespace {

constexpr std::array<Tool, 10> table{{
    {"nccl-tests", nccl_tests_printed, read_nccl_tests},
    {"perftest", perftest_printed, read_perftest},
    {"nvbandwidth", nvbandwidth_printed, read_nvbandwidth},
    {"dcgm", dcgm_printed, read_dcgm},
    {"fio", fio_printed, read_fio},
    {"gpu-burn", gpu_burn_printed, read_gpu_burn},
    {"hpl", hpl_printed, read_hpl},
    {"osu", osu_printed, read_osu},
    {"stream", stream_printed, read_stream},
    {"transferbench", transferbench_printed, read_transferbench},
}};

/// Never empty, and no run is without records.
std::vector<ToolRun> runs_in(const Tool& tool, std::string_view text) {
    std::vector<ToolRun> runs = tool.read(text);
    std::erase_if(runs, [](const ToolRun& run) { return run.records.empty(); });
    if (!runs.empty()) return runs;
    std::string_view last;
    for_each_line(text, [&](std::string_view line, bool) { last = line; });
    runs.emplace_back().fault(
        Outcome::error, "it printed no result" + (last.empty() ? "" : ", and ended with " + quoted(last)));
    return runs;
}

/// Each rank may have run the tool by itself. Otherwise all lines tell of one run.
std::vector<ToolRun> runs_of_ranks(const Tool& tool, const Log& log) {
    std::vector<ToolRun> runs;
    std::size_t measuring_ranks = 0;
    for (const LogStream& rank : log.ranks) {
        if (!tool.printed(rank.text)) continue;
        std::vector<ToolRun> own = runs_in(tool, rank.text);
        if (own[0].has(Outcome::ok) || !own[0].nodes.empty()) ++measuring_ranks;
        std::ranges::move(own, std::back_inserter(runs));
    }
    return measuring_ranks > 1 ? runs : runs_in(tool, log.text);
}

/// So may each host.
std::vector<ToolRun> runs_in(const Tool& tool, const Log& log) {
    if (std::ranges::any_of(log.hosts, [&](const LogStream& host) { return tool.printed(host.text); })) {
        std::vector<ToolRun> runs;
        for (const LogStream& host : log.hosts) {
            for (ToolRun& run : runs_of_ranks(tool, take_apart(host.text))) {
                if (run.nodes.size() < 2) run.nodes = {host.label};
                runs.push_back(std::move(run));
            }
        }
        return runs;
    }
    return runs_of_ranks(tool, log);
}

/// Turns runs into snapshots. Those of several nodes are packed once, and then copied to each member.
class LogReading {
public:
    LogReading(std::string_view text, const std::string& file, const ImportOptions& options)
        : file_(file), options_(options), run_name_("log-" + digest_of(text, "").substr(0, 12)) {}

    /// To be called for every run, before any is added.
    void announce(const Tool& tool, ToolRun& run, std::span<const std::string> log_nodes) {
        // What a launcher says before or after a run names no node.
        if (run.nodes.empty()) run.nodes.assign(log_nodes.begin(), log_nodes.end());
        if (const auto given = options_.fixed.find(Role::node); given != options_.fixed.end())
            run.nodes = {given->second};
        if (run.nodes.empty())
            throw Error("it names no node; give --set node=NAME, or a pattern such as --path '{{node}}/*'");
        constexpr std::size_t max_results = 20'000'000;
        results_ += run.records.size() * run.nodes.size();
        if (results_ > max_results) throw Error("it has over {} results", max_results);
        auto& counts = left_[run.nodes];
        for (const Record& record : run.records)
            most_repeats_ = std::max(most_repeats_, ++counts[key_of(tool, record)]);
    }

    void add(const Tool& tool, ToolRun& run) {
        warn_of_faults(tool, run);
        auto& counts = left_[run.nodes];
        SnapshotBuilder& builder =
            builders_.try_emplace(run.nodes, SnapshotBuilder::Repeats::are_steps).first->second;
        for (Record& record : run.records) {
            record.node = run.nodes[0];
            record.benchmark = tool.name;
            record.versions = run.versions;
            record.run = run_of(counts[key_of(tool, record)]);
            for (const auto& [role, value] : options_.fixed)
                set_role(record, role, value, options_.date_order);
            if (run.nodes.size() > 1) share_among(run, record, builder);
            builder.add(std::move(record));
        }
    }

    [[nodiscard]] Reading finish() {
        for (auto& [nodes, builder] : builders_) {
            for (Snapshot& snapshot : builder.finish()) {
                for (const std::string& node : nodes) {
                    snapshot.node = node;
                    reading_.snapshots.push_back(snapshot);
                }
            }
        }
        return std::move(reading_);
    }

private:
    using Key = std::tuple<std::string_view, std::string, std::string, std::string, Outcome, Time>;

    static Key key_of(const Tool& tool, const Record& record) {
        return {tool.name, record.metric, record.device, record.peer, record.outcome, record.time};
    }

    /// The last result of each kind is of the log's own run, so a pass settles no failure in the same log.
    /// Those before it get names that sort earlier.
    std::string run_of(std::size_t& left) const {
        return --left == 0 ? run_name_ : fmt::format("earlier-{}-{}", most_repeats_ - left, run_name_);
    }

    /// What several nodes measured, or got wrong, is about their group. Each is in doubt after a failure,
    /// and none is to blame.
    static void share_among(const ToolRun& run, Record& record, SnapshotBuilder& builder) {
        const std::vector<std::string>& nodes = run.nodes;
        // Only the same nodes can show that the path between them is well again.
        if (run.lost_its_peers && record.outcome != Outcome::ok && record.outcome != Outcome::failed) {
            record.outcome = Outcome::failed;
            record.fault = FaultKind::link;
        }
        if (record.outcome == Outcome::failed) {
            Record doubt = record;
            doubt.outcome = Outcome::error;
            doubt.detail =
                fmt::format("it failed on {} together: {}", counted(nodes.size(), "node"), record.detail);
            builder.add(std::move(doubt));
        }
        if (record.outcome == Outcome::failed || (record.outcome == Outcome::ok && record.unit != "count"))
            record.group = nodes;
    }

    void warn_of_faults(const Tool& tool, const ToolRun& run) {
        const auto fault = std::ranges::find_if(run.records, [](const Record& record) {
            return record.outcome != Outcome::ok && record.outcome != Outcome::unsupported;
        });
        if (fault == run.records.end()) return;
        reading_.warnings.push_back(
            fmt::format("{}: {} on {}{} is stored with the outcome '{}': {}", file_, tool.name, run.nodes[0],
                        run.nodes.size() > 1 ? fmt::format(" and {} more", run.nodes.size() - 1) : "",
                        to_string(fault->outcome), fault->detail));
    }

    const std::string& file_;
    const ImportOptions& options_;
    std::string run_name_;
    std::map<std::vector<std::string>, std::map<Key, std::size_t>> left_;  // to be added, by their nodes
    std::size_t most_repeats_ = 0;
    std::map<std::vector<std::string>, SnapshotBuilder> builders_;
    std::size_t results_ = 0;
    Reading reading_;
};

}  // namespace

std::span<const Tool> tools() {
    return table;
}

std::vector<std::string> tool_names() {
    std::vector<std::string> names;
    for (const Tool& tool : table) names.emplace_back(tool.name);
    return names;
}

const Tool* find_tool(std::string_view name) {
    const auto* found = std::ranges::find(table, name, &Tool::name);
    return found == table.end() ? nullptr : found;
}

std::vector<const Tool*> tools_in(std::string_view text) {
    std::vector<const Tool*> found;
    for (const Tool& tool : table) {
        if (tool.printed(text)) found.push_back(&tool);
    }
    return found;
}

Reading read_tool_log(std::string_view text, const std::string& file, std::span<const Tool* const> wanted,
                      const ImportOptions& options) {
    try {
        for (const auto& [role, value] : options.fixed) {
            if (role == Role::metric || role == Role::unit || role == Role::better || role == Role::outcome)
                throw Error("a tool's output gives the {} itself; leave out --set {}", to_string(role),
                            to_string(role));
        }
        const Log log = take_apart(text);
        std::vector<std::pair<const Tool*, ToolRun>> runs;
        std::vector<std::string> log_nodes;  // if all runs that name nodes agree
        bool agree = true;
        for (const Tool* tool : wanted) {
            for (ToolRun& run : runs_in(*tool, log)) {
                if (log_nodes.empty()) log_nodes = run.nodes;
                agree = agree && (run.nodes.empty() || run.nodes == log_nodes);
                runs.emplace_back(tool, std::move(run));
            }
        }
        if (!agree) log_nodes.clear();
        LogReading reading(text, file, options);
        for (auto& [tool, run] : runs) reading.announce(*tool, run, log_nodes);
        for (auto& [tool, run] : runs) reading.add(*tool, run);
        return reading.finish();
    } catch (const Error& error) {
        throw Error("{}: {}", file, error.what());
    }
}

std::vector<Record> read_tool_output(const Tool& tool, std::string_view text) {
    ToolRun all;
    try {
        for (ToolRun& run : runs_in(tool, take_apart(text))) {
            for (Record& record : run.records) all.add(std::move(record));
            all.versions.merge(run.versions);
        }
    } catch (const Error& error) {
        all = {};
        all.fault(Outcome::error, error.what());
    }
    for (Record& record : all.records) record.versions = all.versions;
    return std::move(all.records);
}

}  // namespace fleetvet::formats
