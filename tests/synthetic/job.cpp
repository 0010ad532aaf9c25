#include "tests/synthetic/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/base/random.hpp"
#include "core/base/text.hpp"

namespace fleetvet::testing {

JobTimings SyntheticJob::timings() const {
    Random random(seed);
    JobTimings job{.ops = {"all_reduce", "backward", "forward"}, .steps = steps};
    std::vector<double> speeds;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
        job.ranks.push_back({static_cast<std::int64_t>(rank),
                             stages > 1 ? std::to_string(rank * stages / ranks) : "",
                             ranks_per_node > 0 ? fmt::format("n{}", rank / ranks_per_node) : ""});
        speeds.push_back(std::exp(random.normal(device_spread)) * (slow.contains(rank) ? slow.at(rank) : 1));
    }
    for (std::uint32_t step = 0; step < steps; ++step) {
        std::vector<double> work(ranks);
        for (std::uint32_t rank = 0; rank < ranks; ++rank) {
            const double output_layer = stages > 1 && rank * stages / ranks == stages - 1 ? 0.2 : 0;
            double pause = random.uniform() < pause_chance ? 0.5 + random.exponential(1) : 0;
            for (std::size_t batch = 0; batch < micro_batches; ++batch) {
                const double size = speeds[rank] * std::exp(std::abs(random.normal(1)) * length_spread) /
                                    static_cast<double>(micro_batches);
                for (const auto& [op, share] : {std::pair(2U, 1.0 / 3), std::pair(1U, 2.0 / 3)}) {
                    const double time = (share + output_layer) * size * std::exp(random.normal(call_spread)) +
                                        std::exchange(pause, 0);
                    job.calls.push_back({rank, step, op, static_cast<float>(time)});
                    work[rank] += time;
                }
            }
        }
        const double end = std::ranges::max(work) + transfer * std::exp(random.normal(call_spread));
        for (std::uint32_t rank = 0; rank < ranks; ++rank)
            job.calls.push_back({rank, step, 0, static_cast<float>(end - work[rank])});
    }
    return job;
}

void stretch(JobTimings& timings, std::size_t rank, double factor, std::string_view part) {
    for (JobTimings::Call& call : timings.calls) {
        if (call.rank == rank && timings.ops[call.op].find(part) != std::string::npos)
            call.duration *= static_cast<float>(factor);
    }
}

JobTimings without_stages(JobTimings timings) {
    for (JobTimings::Rank& rank : timings.ranks) rank.stage.clear();
    return timings;
}

JobTimings with_ops_renamed(JobTimings timings) {
    for (std::size_t op = 0; op < timings.ops.size(); ++op) timings.ops[op] = fmt::format("phase{}", op);
    return timings;
}

JobTimings with_only_ops(JobTimings timings, std::string_view part) {
    std::erase_if(timings.calls, [&](const JobTimings::Call& call) {
        return timings.ops[call.op].find(part) == std::string::npos;
    });
    return timings;
}

JobTimings with_calls_summed(JobTimings timings) {
    std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, float> sums;
    for (const JobTimings::Call& call : timings.calls) sums[{call.rank, call.step, call.op}] += call.duration;
    timings.calls.clear();
    for (const auto& [key, sum] : sums) timings.calls.push_back({get<0>(key), get<1>(key), get<2>(key), sum});
    return timings;
}

std::string to_table(const JobTimings& timings) {
    std::string table = "rank,step,op,duration,stage,node\n";
    for (const JobTimings::Call& call : timings.calls) {
        const JobTimings::Rank& rank = timings.ranks[call.rank];
        fmt::format_to(std::back_inserter(table), "{},{},{},{},{},{}\n", rank.number, call.step,
                       timings.ops[call.op], call.duration, rank.stage, rank.node);
    }
    return table;
}

std::string names_in(const Triage& triage) {
    std::vector<std::string> names;
    names.reserve(triage.suspects.size());
    for (const Suspect& suspect : triage.suspects)
        names.push_back(suspect.rank ? std::to_string(*suspect.rank) : suspect.node + suspect.part);
    return join(names, " ");
}

}  // namespace fleetvet::testing
