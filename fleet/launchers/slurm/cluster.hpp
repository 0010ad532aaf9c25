#pragma once

// What Slurm's clients say of the cluster. It takes Slurm 21.08 or later, for sinfo's StateComplete.
// Each function that asks Slurm throws `Error` with the client's words.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "fleet/launchers/client.hpp"

namespace fleetvet::fleet::slurm {

/// Our variables that no client may see. Each stands for an option, such as SQUEUE_PARTITION or
/// SCANCEL_STATE, or describes the job that the controller itself runs in.
[[nodiscard]] Words hidden_variables();

/// `ask`, without those.
std::vector<std::string> call(const Words& command, const std::string& input = {});

/// The settings of one thing that scontrol shows.
struct Entity {
    std::map<std::string, std::string, std::less<>> values;

    /// Empty for one that is missing or "(null)".
    [[nodiscard]] std::string text(std::string_view key) const;

    /// Nothing unless it is a number above zero, as for UNLIMITED.
    [[nodiscard]] std::optional<std::int64_t> amount(std::string_view key) const;

    /// Whether it is a list that has `item`, which is given in lower case.
    [[nodiscard]] bool lists(std::string_view key, std::string_view item) const;
};

/// Reads words of the form key=value. The first of a key counts: free text, such as a reason, comes last.
[[nodiscard]] Entity parse_entity(std::string_view line);

/// Each thing of a kind, such as "partition", whose first key is `name_key`; or those that `which` names.
/// Times are in Unix seconds.
[[nodiscard]] std::vector<Entity> show(const std::string& kind, std::string_view name_key,
                                       const std::string& which = {});

/// Reads a list such as "gpu:h100:4(S:0,2),gpu:a100:4,shard:64".
[[nodiscard]] std::int64_t count_gpus(std::string_view resources);

struct Partition {
    std::string name;
    bool is_default = false;
    bool up = false;
    bool forces_sharing = false;       ///< Its OverSubscribe overrides a job's --exclusive.
    std::int64_t tier = 0;             ///< Jobs may preempt those of a lower tier.
    std::optional<Duration> max_time;  ///< Nothing for no limit.
};

struct Node {
    Words state;         ///< The base state and then its flags, such as idle, drain.
    std::string reason;  ///< Empty for none.
    std::int64_t gpus = 0;
    std::vector<Partition> partitions;
    bool hidden = false;  ///< Slurm tells no more of it than that it is powered down.

    [[nodiscard]] bool is(std::string_view state_or_flag) const;
    [[nodiscard]] bool out_of_service() const;
    [[nodiscard]] bool drained_by_us() const;

    /// Power saving has switched it off or is about to, and no job is bringing it back.
    [[nodiscard]] bool asleep() const;

    /// No job runs on it or is still ending, and it is not about to reboot.
    [[nodiscard]] bool at_rest() const;

    /// Such as "idle+drain (bad fan)". Printable.
    [[nodiscard]] std::string describe() const;
};

/// Why nothing can be done with a node that is `hidden`.
inline constexpr std::string_view hidden_node_advice =
    "it is powered down, and this Slurm hides such nodes; add PrivateData=cloud to slurm.conf";

using Nodes = std::map<std::string, Node, NaturalLess>;

/// Pass Slurm no other name: it reads ALL, commas and brackets as sets of nodes, and a slash as a file.
[[nodiscard]] bool is_literal_name(std::string_view node);

/// Every node of every partition that sinfo lists, if its name is literal.
[[nodiscard]] Nodes read_nodes();
[[nodiscard]] Nodes parse_nodes(const std::vector<std::string>& lines);

/// Whatever its state and reason were.
void drain(const std::string& node, const std::string& reason);

struct Job {
    std::string state;   ///< PENDING, RUNNING and so on.
    std::string reason;  ///< Why it is pending.
    std::optional<Duration> time_left;
};

/// This user's jobs of that name which have not ended, by id.
[[nodiscard]] std::map<std::string, Job> read_jobs(const std::string& name);

/// For each node that anyone's job has, even a suspended or a completing one: "job 17 is suspended".
[[nodiscard]] std::map<std::string, std::string> read_jobs_on(const Words& nodes);

/// Cancels this user's jobs of that name: those with these ids, or all of them.
void cancel_jobs(const std::string& name, const Words& ids = {});

/// Cancels the steps of a job that have one of these names.
void cancel_steps(const std::string& job, const std::set<std::string>& names);

}  // namespace fleetvet::fleet::slurm
