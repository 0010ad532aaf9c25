/* benchmark:
summary: The same work on every multiprocessor, in each kind of unit, to find wrong bits
hardware: gpu
timeout: 5m
parameters:
  units:
    kind: list
    summary: what is tested
    choices: [fp64, fp32, integer, special_functions, shared_memory, reduction,
              tensor_fp64, tensor_tf32, tensor_fp16, tensor_bf16, tensor_fp8, tensor_int8]
  launches: {kind: count, summary: "of each unit, each with other inputs"}
  rounds: {kind: count, summary: how many sets of inputs a thread takes in one launch}
shares: [seed, gpus]
*/

#include <algorithm>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "microbench/gpu/runtime/executor.hpp"
#include "microbench/gpu/runtime/integrity_kernel.hpp"
#include "microbench/gpu/runtime/work_seed.hpp"

namespace fleetvet::microbench {
namespace {

/// In the order of `ExecutionUnit`.
const std::vector<std::string>& unit_names() {
    static const std::vector<std::string> names{
        "fp64",        "fp32",        "integer",     "special_functions", "shared_memory", "reduction",
        "tensor_fp64", "tensor_tf32", "tensor_fp16", "tensor_bf16",       "tensor_fp8",    "tensor_int8"};
    return names;
}

struct IntegrityPlan {
    WorkSeed seed;
    std::size_t launches;
    unsigned rounds;

    /// Another release or compiler may compute something else.
    [[nodiscard]] std::string description() const {
        return fmt::format("{} {}x{} {}/{}", seed.description(), launches, rounds, program_version(),
                           CUDART_VERSION);
    }
};

/// The digest of every block. Throws `WrongResult`, naming the multiprocessors of those that differ from
/// most.
Word unanimous_digest(const std::vector<BlockResult>& blocks, std::string_view unit, std::size_t launch) {
    if (std::ranges::count(blocks, blocks[0].digest, &BlockResult::digest) == std::ssize(blocks))
        return blocks[0].digest;
    std::map<Word, std::size_t> counts;
    for (const BlockResult& block : blocks) ++counts[block.digest];
    const auto usual = std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
    std::set<unsigned> outvoted;
    for (const BlockResult& block : blocks) {
        if (block.digest != usual->first) outvoted.insert(block.multiprocessor);
    }
    constexpr std::size_t max_named = 8;
    if (2 * usual->second <= blocks.size() || outvoted.size() > max_named)
        throw WrongResult(
            fmt::format("the SMs disagree with each other in {}, at launch {}", unit, launch + 1));
    std::vector<std::string> numbers(outvoted.size());
    std::ranges::transform(outvoted, numbers.begin(), [](unsigned number) { return std::to_string(number); });
    throw WrongResult(fmt::format("SM {} gave other bits in {} than the others, at launch {}",
                                  join(numbers, ", "), unit, launch + 1));
}

void test_unit(GpuSession& session, const IntegrityPlan& plan, ExecutionUnit unit, const std::string& name) {
    std::vector<BlockResult> blocks(session.full_grid() / block_threads);
    const DeviceBuffer results(blocks.size() * sizeof(BlockResult));
    std::set<unsigned> reached;
    Word digest = 0;
    for (std::size_t launch = 0; launch < plan.launches; ++launch) {
        check(cudaMemsetAsync(results.as(), 0, results.size_bytes(), session.stream()), "cudaMemsetAsync");
        session.launch(IntegrityKernel{unit, Word{plan.seed.value} << 32 | launch, plan.seed.exponents(),
                                       plan.rounds, results.as<BlockResult>(), blocks.size()},
                       blocks.size() * block_threads);
        session.copy(blocks.data(), results.as(), results.size_bytes());
        if (blocks[0].lacks_unit != 0)
            throw GpuFault(Outcome::unsupported, "this GPU, or the code that was built for it, has no {}",
                           name);
        digest = scramble(digest + unanimous_digest(blocks, name, launch));
        if (reached.size() >= session.gpu().multiprocessors) continue;
        for (const BlockResult& block : blocks) reached.insert(block.multiprocessor);
    }
    if (reached.size() < session.gpu().multiprocessors) {
        throw GpuFault(Outcome::error, "the work reached only {} of {} SMs", reached.size(),
                       session.gpu().multiprocessors);
    }
    session.set_digest(digest, plan.description());
}

}  // namespace

void run_gpu_integrity(const Parameters& parameters) {
    constexpr std::size_t max_rounds = 1 << 16;  // a launch then still ends within a second
    const std::size_t rounds = parameters.count("rounds", 256);
    if (rounds > max_rounds) throw Error("rounds may be at most {}", max_rounds);
    const IntegrityPlan plan{WorkSeed::from(parameters), parameters.count("launches", 3000),
                             static_cast<unsigned>(rounds)};
    const std::set<std::string> chosen = parameters.choices("units", join(unit_names(), ","), unit_names());

    PerGpuExecutor(parameters).run(gpus_to_measure(parameters), [=](GpuSession& session) {
        for (std::size_t unit = 0; unit < unit_names().size(); ++unit) {
            const std::string& name = unit_names()[unit];
            if (!chosen.contains(name)) continue;
            session.measure(name + "_errors", "count", Better::lower, [&] {
                test_unit(session, plan, static_cast<ExecutionUnit>(unit), name);
                return std::vector<double>{0};
            });
        }
    });
}

}  // namespace fleetvet::microbench
