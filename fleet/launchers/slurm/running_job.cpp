#include "fleet/launchers/slurm/running_job.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "platform/paths.hpp"

namespace fleetvet::fleet::slurm {
namespace {

/// One job, task of an array, or component of a heterogeneous job.
struct JobListing {
    Entity ids;
    std::string state;
    std::vector<Entity> shares;
    bool counts_gpus_in_all = false;

    [[nodiscard]] bool answers_to(const std::string& id) const {
        return id == ids.text("JobId") || id == ids.text("HetJobId") ||
               id == ids.text("ArrayJobId") + '_' + ids.text("ArrayTaskId");
    }
};

std::vector<JobListing> listings_in(const std::vector<std::string>& lines) {
    std::vector<JobListing> listings;
    for (const std::string& line : lines) {
        const std::string_view text = trim(line);
        if (line.starts_with("JobId=")) {
            listings.push_back({parse_entity(text.substr(0, text.find(" JobName=")))});
        } else if (listings.empty()) {
            continue;
        } else if (text.starts_with("JobState=")) {
            listings.back().state = parse_entity(text).text("JobState");
        } else if (text.starts_with("Nodes=")) {
            listings.back().shares.push_back(parse_entity(text));
        } else if (text.starts_with("TresPer") && !text.starts_with("TresPerNode")) {
            listings.back().counts_gpus_in_all |= text.find("gpu") != std::string_view::npos;
        }
    }
    return listings;
}

/// Reads a list such as "0-3,8".
std::int64_t count_cpu_ids(const std::string& ids) {
    std::int64_t count = 0;
    for (const std::string& range : split(ids, ',')) {
        const auto first = parse_integer(range.substr(0, range.find('-')));
        const auto last = parse_integer(range.substr(range.find('-') + 1));
        if (!first || !last || *last < *first || *last > INT32_MAX)
            throw Error("scontrol gives a job the CPUs {}, which is no list of numbers", quoted(ids));
        count += *last - *first + 1;
    }
    return count;
}

}  // namespace

std::vector<std::string> RunningJob::node_names() const {
    std::vector<std::string> names;
    names.reserve(nodes.size());
    for (const auto& [name, share] : nodes) names.push_back(name);
    return names;
}

std::optional<std::string> own_job_id() {
    std::optional<std::string> id = platform::environment_value("SLURM_JOB_ID");
    return id && !id->empty() ? id : std::nullopt;
}

RunningJob parse_running_job(const std::string& id, const std::vector<std::string>& lines) {
    RunningJob job{id};
    for (const JobListing& listing : listings_in(lines)) {
        if (!listing.answers_to(id)) continue;
        if (listing.state != "RUNNING")
            throw Error("job {} is {}, and not running", id, printable(to_lower(listing.state)));
        const std::string leader = listing.ids.text("HetJobId");
        for (const Entity& share : listing.shares) {
            const Route route{.job = leader.empty() ? listing.ids.text("JobId") : leader,
                              .gpus = count_gpus(share.text("GRES")),
                              .cpus = count_cpu_ids(share.text("CPU_IDs")),
                              .component = listing.ids.text("HetJobOffset"),
                              .counts_gpus_in_all = listing.counts_gpus_in_all};
            for (const std::string& node : expand_hostlist(share.text("Nodes"))) {
                if (is_literal_name(node)) job.nodes.try_emplace(node, NodeShare{route});
            }
        }
    }
    if (job.nodes.empty())
        throw Error("scontrol shows no node of job {}; name a task of an array as in 17_3", id);
    return job;
}

void compare_with_nodes(RunningJob& job, const std::vector<Entity>& nodes) {
    std::int64_t fewest = INT64_MAX;
    for (const Entity& node : nodes) {
        const auto found = job.nodes.find(node.text("NodeName"));
        if (found == job.nodes.end()) continue;
        Route& route = found->second.route;
        found->second.has_all_gpus = route.gpus >= count_gpus(node.text("Gres"));
        if (route.cpus >= node.amount("CPUEfctv").value_or(node.amount("CPUTot").value_or(1)))
            route.cpus.reset();
        fewest = std::min(fewest, route.cpus.value_or(fewest));
    }
    for (auto& [name, share] : job.nodes) {
        if (share.route.cpus) share.route.cpus = std::min(*share.route.cpus, fewest);
    }
}

RunningJob read_running_job(const std::string& id) {
    if (id.empty() || id.find_first_not_of("0123456789_") != std::string::npos)
        throw Error("{} is not the id of a Slurm job, such as 17 or 17_3", quoted(id));
    RunningJob job = parse_running_job(id, call({"scontrol", "--local", "--details", "show", "job", id}));
    compare_with_nodes(job, show("node", "NodeName", compress_hostlist(job.node_names())));
    return job;
}

}  // namespace fleetvet::fleet::slurm
