// offenders accuracy TRACE [SEEDS [FIRST_SEED]]: precision and recall of planted offenders, beside a ranking
// by each node's share of failed jobs. Users, placement and failures are synthetic. offenders speed [FILE]:
// reading and ranking up to a million synthetic jobs. FILE gets them as sacct's text.

#include "selector/offenders/offenders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <set>

#include "core/base/hostlist.hpp"
#include "core/base/random.hpp"
#include "core/base/text.hpp"
#include "formats/incidents/job_trace.hpp"
#include "formats/incidents/sacct.hpp"
#include "platform/files.hpp"
#include "tests/synthetic/jobs.hpp"

namespace fleetvet::testing {
namespace {

using Standing = selector::Offender::Standing;

/// The `count` nodes with the largest share of failed jobs.
std::vector<std::string> by_failed_share(const std::vector<FinishedJob>& jobs, std::size_t count) {
    std::map<std::string, std::pair<double, double>> tallies;
    for (const FinishedJob& job : jobs) {
        for (const std::string& node : expand_hostlist(job.nodes)) {
            tallies[node].first += job.outcome >= FinishedJob::Outcome::failed ? 1 : 0;
            ++tallies[node].second;
        }
    }
    std::vector<std::string> nodes;
    for (const auto& [node, tally] : tallies) nodes.push_back(node);
    std::ranges::sort(nodes, std::greater{},
                      [&](const std::string& node) { return tallies[node].first / tallies[node].second; });
    nodes.resize(count);
    return nodes;
}

struct Trace {
    std::vector<TraceJob> jobs;
    std::uint64_t first_seed = 1;
    std::uint64_t seeds = 1;

    /// Plants `count` like `planted`, on nodes drawn anew for each seed.
    void measure(std::string_view name, JobSite site, PlantedOffender planted, std::size_t count) const {
        std::map<Standing, std::array<std::size_t, 2>> found;  // the sound, and the planted
        std::size_t on_top = 0;
        std::size_t on_top_by_share = 0;
        for (std::uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
            Random random(~seed);
            std::set<std::string> guilty;
            for (site.offenders.clear(); guilty.size() < count;) {
                planted.node = random.below(site.nodes - 2);
                if (guilty.insert(fmt::format("n{}", planted.node)).second) site.offenders.push_back(planted);
            }
            const std::vector<FinishedJob> drawn = synthetic_jobs(jobs, site, seed);
            const std::vector<selector::Offender> nodes = selector::rank_offenders(drawn).nodes;
            for (const selector::Offender& node : nodes) ++found[node.standing][guilty.count(node.node)];
            for (const selector::Offender& node : nodes) {
                if (node.standing != Standing::unproven && !guilty.contains(node.node))
                    fmt::print(stderr, "  seed {}: the sound {} is {}: {}\n", seed, node.node,
                               to_string(node.standing), describe(node));
            }
            for (std::size_t i = 0; i < count; ++i) on_top += guilty.count(nodes[i].node);
            for (const std::string& node : by_failed_share(drawn, count))
                on_top_by_share += guilty.count(node);
        }
        const auto [wrong, right] = found[Standing::offender];
        const auto share = [](std::size_t part, std::size_t whole) {
            return whole == 0
                       ? "-"
                       : fmt::format("{:.0f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
        };
        fmt::print("| {} | {} | {} | {} | {}, {} | {}, {} | {} | {} |\n", name, share(right, right + wrong),
                   share(right, count * seeds), wrong, found[Standing::ambiguous][1],
                   found[Standing::ambiguous][0], found[Standing::recovered][1],
                   found[Standing::recovered][0], share(on_top, count * seeds),
                   share(on_top_by_share, count * seeds));
    }

    void accuracy() const {
        constexpr std::size_t planted = 3;
        fmt::print(
            "| Planted | Precision | Recall | False | Ambiguous: planted, sound | Recovered: planted, sound "
            "| On top | On top by share |\n");
        for (const bool has_distractions : {false, true}) {
            fmt::print("64 nodes, {} distractions\n", has_distractions ? "with" : "without");
            const JobSite site{.has_distractions = has_distractions};
            measure("None", site, {}, 0);
            for (const double share : {0.05, 0.1, 0.2, 0.3, 0.5, 0.9})
                measure(fmt::format("Ends {:.0f}% of its jobs", 100 * share), site, {.share = share},
                        planted);
            measure("5%, as node failures", site,
                    {.share = 0.05, .outcome = FinishedJob::Outcome::node_failure}, planted);
            measure("50%, from day 45", site, {.share = 0.5, .from_day = 45}, planted);
            measure("50%, until day 30", site, {.share = 0.5, .to_day = 30}, planted);
        }
        fmt::print("512 nodes of one GPU, so that jobs are wider, with distractions\n");
        const JobSite wide{.nodes = 512, .gpus_a_node = 1, .has_distractions = true};
        measure("None", wide, {}, 0);
        measure("Ends 50% of its jobs", wide, {.share = 0.5}, planted);
    }
};

void speed(const std::string& file) {
    const auto seconds_of = [](auto action) {
        const std::clock_t start = std::clock();
        action();
        return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    };
    for (const std::size_t count : {100'000U, 1'000'000U}) {
        const JobSite site{.nodes = count / 250,
                           .users = count / 2000,
                           .offenders = {{7, 0.3}, {100, 0.3}, {201, 0.3}},
                           .has_distractions = true};
        const std::string text = sacct_text(synthetic_jobs(drawn_trace(count, 1), site, 1));
        if (!file.empty()) std::ofstream(file) << text;
        std::vector<FinishedJob> jobs;
        selector::OffenderRanking ranking;
        std::size_t fields = 0;
        const double splitting_s = seconds_of([&] {
            for (const std::string& line : split(text, '\n')) fields += split(line, '|').size();
        });
        const double reading_s = seconds_of([&] { jobs = formats::read_sacct(text, "jobs").jobs; });
        const double ranking_s = seconds_of([&] { ranking = selector::rank_offenders(jobs); });
        std::vector<std::string> named;
        for (const selector::Offender& node : ranking.nodes) {
            if (node.raises_risk()) named.push_back(node.node);
        }
        fmt::print(
            "{} jobs on {} nodes, in processor time: read in {:.2f} s and ranked in {:.2f} s, which are "
            "{:.1f} and {:.1f} times "
            "what splitting their {} fields takes. Planted n[7,100,201], named {}\n",
            jobs.size(), site.nodes, reading_s, ranking_s, reading_s / splitting_s, ranking_s / splitting_s,
            fields, compress_hostlist(named));
    }
}

}  // namespace
}  // namespace fleetvet::testing

int main(int argc, char** argv) {
    using namespace fleetvet;
    std::vector<std::string> arguments(argv + 1, argv + argc);
    arguments.resize(4);
    const auto number = [&](std::size_t index, std::int64_t otherwise) {
        return static_cast<std::uint64_t>(
            std::max<std::int64_t>(1, parse_integer(arguments[index]).value_or(otherwise)));
    };
    if (arguments[0] == "speed") {
        testing::speed(arguments[1]);
    } else if (arguments[0] == "accuracy" && !arguments[1].empty()) {
        testing::Trace{formats::read_job_trace(platform::read_file(arguments[1]), arguments[1]), number(3, 1),
                       number(2, 20)}
            .accuracy();
    } else {
        fmt::print(stderr, "usage: offenders accuracy TRACE [SEEDS [FIRST_SEED]] | speed [FILE]\n");
        return 2;
    }
}
