// `triage --timings`: what it finds with each rank of the real traces slowed in turn, how often it blames a
// sound synthetic job, and its speed beside awk. Give `real`, `synthetic` or `speed`, or nothing for all.

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <functional>
#include <set>

#include "formats/timings/timings.hpp"
#include "tests/support/program.hpp"
#include "tests/synthetic/job.hpp"
#include "validator/triage/stragglers.hpp"

namespace fleetvet::testing {
namespace {

using Variant = std::function<JobTimings(JobTimings)>;

std::set<std::int64_t> ranks_named(const Triage& triage) {
    std::set<std::int64_t> ranks;
    for (const Suspect& suspect : triage.suspects) ranks.insert(suspect.rank.value_or(-1));
    return ranks;
}

/// Returns "found/planted", and adds the runs that named anyone else to `wrong`.
std::string plant_each(const JobTimings& real, const Variant& variant, bool has_bad_rank_0, bool beside_worse,
                       std::size_t& wrong) {
    std::size_t found = 0;
    std::size_t planted = 0;
    for (std::size_t rank = has_bad_rank_0 ? 1 : 0; rank < real.ranks.size(); ++rank) {
        JobTimings timings = real;
        std::set<std::int64_t> slow{real.ranks[rank].number};
        if (has_bad_rank_0) slow.insert(0);
        stretch(timings, rank, 1.1, "compute");
        if (beside_worse) {
            // In its own stage, unless that would leave the stage no sound rank.
            const auto stage_size =
                std::ranges::count(real.ranks, real.ranks[rank].stage, &JobTimings::Rank::stage);
            const std::size_t other = stage_size == 2              ? (rank + 2) % real.ranks.size()
                                      : has_bad_rank_0 && rank < 4 ? 0
                                                                   : rank ^ 1U;
            stretch(timings, other, 1.5, "compute");
            slow.insert(real.ranks[other].number);
        }
        const std::set<std::int64_t> named =
            ranks_named(validator::find_stragglers(variant(std::move(timings))));
        ++planted;
        if (std::ranges::includes(named, slow)) ++found;
        if (!std::ranges::includes(slow, named)) ++wrong;
    }
    return fmt::format("{}/{}", found, planted);
}

void measure_real() {
    const auto compute_only = [](JobTimings timings) { return with_only_ops(std::move(timings), "compute"); };
    const std::vector<std::pair<const char*, Variant>> variants{
        {"as recorded", [](JobTimings timings) { return timings; }},
        {"no stage", without_stages},
        {"ops renamed", with_ops_renamed},
        {"no stage, ops renamed",
         [](JobTimings timings) { return with_ops_renamed(without_stages(std::move(timings))); }},
        {"no stage, compute only",
         [&](JobTimings timings) { return compute_only(without_stages(std::move(timings))); }},
        {"summed by step", with_calls_summed}};
    fmt::print(
        "trace  form                     named   doubts  10% found  beside 50%  runs with false blame\n");
    for (const std::string name : {"AR", "SE", "ST"}) {
        const auto path = public_data("stragglers/trace-" + name + ".csv.gz");
        if (!path) return fmt::print("The real traces are not here.\n");
        const JobTimings real = formats::read_timings({*path}).timings;
        for (const auto& [form, variant] : variants) {
            const Triage plain = validator::find_stragglers(variant(real));
            std::size_t wrong = 0;
            const std::string alone = plant_each(real, variant, name == "AR", false, wrong);
            const std::string beside = plant_each(real, variant, name == "AR", true, wrong);
            fmt::print("{:6} {:24} {:7} {:<7} {:10} {:11} {}\n", name, form, '[' + names_in(plain) + ']',
                       plain.doubts.size(), alone, beside, wrong);
        }
    }
}

void measure_synthetic() {
    const std::vector<std::pair<const char*, SyntheticJob>> jobs{
        {"2 ranks", {.ranks = 2}},
        {"4 ranks, 3 steps", {.ranks = 4, .steps = 3}},
        {"8 ranks, devices 1.65% apart", {.ranks = 8, .device_spread = 0.0165}},
        {"64 ranks, devices 1.65% apart", {.ranks = 64, .device_spread = 0.0165}},
        {"64 ranks, calls 5% apart", {.ranks = 64, .call_spread = 0.05}},
        {"64 ranks, 4 stages", {.ranks = 64, .stages = 4}},
        {"64 ranks, uneven lengths", {.ranks = 64, .micro_batches = 8, .length_spread = 0.4}},
        {"64 ranks, uneven lengths, 1 call", {.ranks = 64, .length_spread = 0.2}},
        {"1,000 ranks, pauses in 5% of steps", {.ranks = 1000, .steps = 10, .pause_chance = 0.05}},
        {"100,000 ranks, 5 steps, pauses in 1%", {.ranks = 100'000, .steps = 5, .pause_chance = 0.01}}};
    fmt::print(
        "synthetic job                          jobs  sound ones blamed  10% found  with ops renamed\n");
    for (auto [name, job] : jobs) {
        const std::size_t runs = job.ranks > 1000 ? 20 : job.ranks > 64 ? 200 : 1000;
        std::size_t blamed = 0;
        std::size_t found = 0;
        std::size_t blamed_renamed = 0;
        std::size_t found_renamed = 0;
        const auto count = [](const JobTimings& timings, const std::string& slow, std::size_t& hits) {
            const std::string names = names_in(validator::find_stragglers(timings));
            if (slow.empty() ? !names.empty() : names == slow) ++hits;
        };
        for (job.seed = 0; job.seed < runs; ++job.seed) {
            job.slow = {};
            count(job.timings(), "", blamed);
            count(with_ops_renamed(job.timings()), "", blamed_renamed);
            const std::size_t rank = job.seed * 7919 % job.ranks;
            job.slow = {{rank, 1.1}};
            count(job.timings(), std::to_string(rank), found);
            count(with_ops_renamed(job.timings()), std::to_string(rank), found_renamed);
        }
        fmt::print("{:38} {:<5} {:<18} {:<10} {} and {}\n", name, runs, blamed, found, blamed_renamed,
                   found_renamed);
    }
}

double children_cpu_seconds() {
    rusage usage{};
    ::getrusage(RUSAGE_CHILDREN, &usage);
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/// The peer only adds up each rank's times by operation.
void measure_speed() {
    const Operator fleetvet;
    const JobTimings job =
        SyntheticJob{.ranks = 100'000, .stages = 8, .ranks_per_node = 8, .slow = {{77'777, 1.1}}}.timings();
    const std::string table = fleetvet.files.write("times.csv", to_table(job));
    const double start = children_cpu_seconds();
    const Finished ours = fleetvet({"triage", "--timings", table});
    const double between = children_cpu_seconds();
    const Finished peer =
        Running({"awk", "-F,", "{sum[$1 FS $3] += $4} END {print length(sum)}", table}).wait();
    const double end = children_cpu_seconds();
    fmt::print("{}{} rows: triage {:.1f} s of CPU, awk {:.1f} s (status {}), ratio {:.2f}\n", ours.out,
               job.calls.size(), between - start, end - between, peer.status,
               (between - start) / (end - between));
}

}  // namespace
}  // namespace fleetvet::testing

int main(int count, char** arguments) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::string part = count > 1 ? arguments[1] : "";
    if (part.empty() || part == "real") fleetvet::testing::measure_real();
    if (part.empty() || part == "synthetic") fleetvet::testing::measure_synthetic();
    if (part.empty() || part == "speed") fleetvet::testing::measure_speed();
}
