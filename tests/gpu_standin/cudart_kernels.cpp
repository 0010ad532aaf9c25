// Stands in for libcudart: launches. A kernel is known by its name, and the product's own body is run
// for every thread of the grid.

#include <cxxabi.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <typeinfo>
#include <utility>
#include <vector>

#include "microbench/cudnn/reference_kernels.hpp"
#include "microbench/gpu/runtime/integrity_kernel.hpp"
#include "tests/gpu_standin/runtime.hpp"

namespace fleetvet::standin {
namespace {

struct Range {
    const volatile void* start;
    std::size_t size_bytes;
    std::size_t alignment;
};

/// A null pointer stands for an argument that is not used.
template <typename Item>
Range range(const Item* items, std::size_t count = 1) {
    return {items, count * sizeof(Item), alignof(Item)};
}

Range range(const microbench::MatrixView& matrix) {
    return {matrix.data, matrix.lines * matrix.length * size_bytes_of(matrix.element),
            size_bytes_of(matrix.element)};
}

using Ranges = std::vector<Range>;

Ranges memory_of(const microbench::GateKernel& kernel) {
    return {range(kernel.released), range(kernel.expired)};
}
Ranges memory_of(const microbench::IntegrityKernel& kernel) {
    return {range(kernel.results, kernel.blocks)};
}
Ranges memory_of(const microbench::TickKernel& kernel) {
    return {range(kernel.ticks)};
}
template <microbench::StreamOperation Operation>
Ranges memory_of(const microbench::StreamKernel<Operation>& kernel) {
    return {range(kernel.out, kernel.count), range(kernel.a, kernel.count), range(kernel.b, kernel.count)};
}
Ranges memory_of(const microbench::PatternKernel& kernel) {
    return {range(kernel.words, kernel.count), range(kernel.mismatches)};
}
Ranges memory_of(const microbench::SeriesKernel& kernel) {
    return {range(kernel.values, kernel.count), range(kernel.mismatches)};
}
Ranges memory_of(const microbench::FillKernel& kernel) {
    return {range(kernel.matrix)};
}
Ranges memory_of(const microbench::QuantizeKernel& kernel) {
    const microbench::BlockMatrix& blocks = kernel.blocks;
    return {range(kernel.values, blocks.lines * blocks.length),
            range(blocks.elements, blocks.element_bytes()), range(blocks.scales, blocks.scale_bytes())};
}
Ranges memory_of(const microbench::LineSumsKernel& kernel) {
    return {range(kernel.matrix), range(kernel.weights, kernel.matrix.length),
            range(kernel.sums, kernel.matrix.lines)};
}
Ranges memory_of(const microbench::DigestKernel& kernel) {
    return {range(kernel.words, kernel.count), range(kernel.digest)};
}

Range weights_of(const auto& kernel) {
    return range(kernel.weights, kernel.shape.heads * kernel.shape.queries * kernel.shape.keys);
}
Range vectors_of(const auto& kernel, const std::uint16_t* vectors, std::size_t tokens) {
    return range(vectors, kernel.shape.heads * tokens * kernel.shape.head_size);
}
Ranges memory_of(const microbench::SoftmaxKernel& kernel) {
    return {vectors_of(kernel, kernel.queries, kernel.shape.queries),
            vectors_of(kernel, kernel.keys, kernel.shape.keys), weights_of(kernel),
            range(kernel.statistics, kernel.shape.heads * kernel.shape.queries)};
}
Ranges memory_of(const microbench::ScoreGradientKernel& kernel) {
    return {vectors_of(kernel, kernel.values, kernel.shape.keys),
            vectors_of(kernel, kernel.output, kernel.shape.queries),
            vectors_of(kernel, kernel.output_gradient, kernel.shape.queries), weights_of(kernel)};
}
Ranges memory_of(const microbench::WeightedSumKernel& kernel) {
    return {weights_of(kernel), vectors_of(kernel, kernel.vectors, kernel.terms()),
            range(kernel.sums, kernel.count())};
}
Ranges memory_of(const microbench::ConvolutionKernel& kernel) {
    return {{kernel.input, 2 * kernel.shape.input_count(), 2},
            {kernel.weights, 2 * kernel.shape.weight_count(), 2},
            {kernel.output, 2 * kernel.shape.output_count(), 2},
            range(kernel.results, kernel.count())};
}
Ranges memory_of(const microbench::ExpectedKernel& kernel) {
    return {range({kernel.data, kernel.element, 1, kernel.count}), range(kernel.expected, kernel.period),
            range(kernel.mismatches)};
}

/// The cells that `coupled_bit` and `leaky_bit` spoil: the lowest bit of the first word of the first two
/// pieces that `gpu-memory` tests. Its pieces lie in order of their `first_index`.
class WeakCells {
public:
    void before(const microbench::PatternKernel& kernel, int gpu) const {
        const std::chrono::duration<double> age = std::chrono::steady_clock::now() - written_;
        if (is_set("leaky_bit", gpu) && kernel.first_index == 0 && age.count() >= setting("leaky_bit", gpu))
            kernel.words[0] &= ~microbench::Word{1};
    }

    void after(const microbench::PatternKernel& kernel, int gpu) {
        if (kernel.first_index == kernel.count) victim_ = kernel.words;
        if (kernel.first_index != 0) return;
        written_ = std::chrono::steady_clock::now();
        const bool was_set = std::exchange(is_set_, (kernel.words[0] & 1) != 0);
        if (is_set("coupled_bit", gpu) && is_set_ && !was_set && victim_ != nullptr) *victim_ |= 1;
    }

private:
    std::chrono::steady_clock::time_point written_;
    microbench::Word* victim_ = nullptr;
    bool is_set_ = false;
};

thread_local WeakCells weak_cells;

/// Applies the GPU's faults to a kernel that has run, and returns its seconds.
template <typename Kernel>
double finish(const Kernel& /*kernel*/, int gpu) {
    return rate("launch", gpu);
}

double finish(const microbench::PatternKernel& kernel, int gpu) {
    weak_cells.after(kernel, gpu);
    if (is_set("stuck_bit", gpu) && kernel.mismatches == nullptr)
        kernel.words[kernel.count / 2] |= microbench::Word{1} << 17;
    return rate("launch", gpu);
}

template <microbench::StreamOperation Operation>
double finish(const microbench::StreamKernel<Operation>& kernel, int /*gpu*/) {
    const std::size_t size_bytes = kernel.count * 16;
    const int to = *owner_of(kernel.out, size_bytes);
    const int from = *owner_of(kernel.a, size_bytes);
    const double seconds = account_for_copy(to, from, kernel.out, size_bytes);
    if (to != from) return seconds / 0.9;
    return microbench::StreamKernel<Operation>::reads_b ? seconds * 1.5 : seconds;
}

/// Gets the lowest bit of a thread's first result wrong, if it is to.
struct StagedMultiprocessor {
    unsigned id;
    bool flips;

    [[nodiscard]] unsigned number() const { return id; }
    [[nodiscard]] microbench::Word result(microbench::Word bits) {
        return std::exchange(flips, false) ? bits ^ 1 : bits;
    }
};

/// Backwards, since a GPU promises no order.
template <typename Kernel>
void run_threads(const Kernel& kernel, std::size_t threads, int /*gpu*/) {
    for (std::size_t index = threads; index-- > 0;) kernel({index, threads});
}

/// Blocks go to the multiprocessors in turn. The fault of `bad_sm` strikes one thread of one block, and that
/// of `all_sms_wrong` the same thread of every block.
void run_threads(const microbench::IntegrityKernel& kernel, std::size_t threads, int gpu) {
    if (threads != kernel.blocks * microbench::block_threads)
        return complain("the grid does not match the results");
    const auto multiprocessors =
        static_cast<std::size_t>(setting("multiprocessors", gpu) - setting("idle_sms", gpu));
    const auto chance =
        microbench::scramble(microbench::scramble(kernel.seed) + static_cast<microbench::Word>(kernel.unit));
    const double bad_block = chance % static_cast<microbench::Word>(setting("bad_sm_once_in", gpu)) == 0
                                 ? setting("bad_sm", gpu)
                                 : -1;
    const bool all_are_wrong = is_set("all_sms_wrong", gpu);
    for (std::size_t index = threads; index-- > 0;) {
        const std::size_t block = index / microbench::block_threads;
        const bool flips = index % microbench::block_threads == 77 &&
                           (all_are_wrong || static_cast<double>(block) == bad_block);
        kernel.run_on(StagedMultiprocessor{static_cast<unsigned>(block % multiprocessors), flips},
                      {index, threads});
    }
}

template <typename Kernel>
cudaError_t execute(const void* argument, std::size_t threads, cudaStream_t stream) {
    const Kernel& kernel = *static_cast<const Kernel*>(argument);
    for (const Range& used : memory_of(kernel)) {
        const void* start = const_cast<const void*>(used.start);
        if (start != nullptr && !is_reachable(stream->gpu, start, used.size_bytes, used.alignment)) {
            return cudaErrorIllegalAddress;
        }
    }
    if constexpr (std::is_same_v<Kernel, microbench::GateKernel>) {
        const bool late = kernel.ticket >= 5 && kernel.ticket < 5 + setting("late_gates", stream->gpu);
        if (!is_set("synchronous") && !late) {
            close_gate(stream, kernel);
            return cudaSuccess;
        }
    }
    if constexpr (std::is_same_v<Kernel, microbench::PatternKernel>) weak_cells.before(kernel, stream->gpu);
    run_threads(kernel, threads, stream->gpu);
    advance(stream, finish(kernel, stream->gpu));
    return cudaSuccess;
}

using Executor = cudaError_t (*)(const void*, std::size_t, cudaStream_t);

std::string demangled(const char* name) {
    const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                      std::free);
    return text ? text.get() : name;
}

template <typename... Kernels>
Executor executor_among(const std::string& name) {
    Executor found = nullptr;
    ((found = name.find(demangled(typeid(Kernels).name())) != std::string::npos ? execute<Kernels> : found),
     ...);
    return found;
}

/// Filled while the program is loaded.
std::map<const void*, Executor>& executors() {
    static std::map<const void*, Executor> by_host_function;
    return by_host_function;
}

/// Whether the kernel was on the current GPU already.
bool load(const void* function) {
    static std::mutex mutex;
    static std::set<std::pair<int, const void*>> loaded;
    const std::lock_guard lock(mutex);
    return !loaded.insert({current_gpu(), function}).second;
}

}  // namespace
}  // namespace fleetvet::standin

using namespace fleetvet;
using namespace fleetvet::standin;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
    if (!executors().contains(function)) return refuse(cudaErrorInvalidDeviceFunction, "this is no kernel");
    *attributes = {};
    load(function);
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             std::size_t /*shared_bytes*/, cudaStream_t stream) {
    if (const cudaError_t error = accept_work(stream)) return error;
    const auto found = executors().find(function);
    if (found == executors().end() || found->second == nullptr) {
        return refuse(cudaErrorInvalidDeviceFunction, "the stand-in does not know this kernel");
    }
    if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 || block.x > fleetvet::microbench::block_threads) {
        return refuse(cudaErrorInvalidConfiguration, "the grid or the block has an impossible size");
    }
    if (!load(function) && is_behind_gate()) {
        return refuse(cudaErrorNotPermitted, "loading a kernel waits for the gate before it");
    }
    return found->second(arguments[0], std::size_t{grid.x} * block.x, stream);
}

// What the code that nvcc generates calls. The last three serve only <<<>>>, which the product does not use.
extern "C" {

void** __cudaRegisterFatBinary(void* /*image*/) {
    static void* module = nullptr;
    return &module;
}
void __cudaRegisterFatBinaryEnd(void** /*module*/) {}
void __cudaUnregisterFatBinary(void** /*module*/) {}
char __cudaInitModule(void** /*module*/) {
    return 1;
}

void __cudaRegisterFunction(void** /*module*/, const char* function, char* /*device_function*/,
                            const char* name) {
    executors()[function] =
        executor_among<fleetvet::microbench::GateKernel, fleetvet::microbench::TickKernel,
                       fleetvet::microbench::IntegrityKernel, fleetvet::microbench::CopyKernel,
                       fleetvet::microbench::StreamKernel<fleetvet::microbench::StreamOperation::scale>,
                       fleetvet::microbench::StreamKernel<fleetvet::microbench::StreamOperation::add>,
                       fleetvet::microbench::StreamKernel<fleetvet::microbench::StreamOperation::triad>,
                       fleetvet::microbench::PatternKernel, fleetvet::microbench::SeriesKernel,
                       fleetvet::microbench::FillKernel, fleetvet::microbench::LineSumsKernel,
                       fleetvet::microbench::QuantizeKernel, fleetvet::microbench::DigestKernel>(
            demangled(name));
    if (executors()[function] != nullptr) return;
    using namespace fleetvet::microbench;
    executors()[function] = executor_among<SoftmaxKernel, ScoreGradientKernel, WeightedSumKernel,
                                           ConvolutionKernel, ExpectedKernel>(demangled(name));
}

cudaError_t __cudaPopCallConfiguration() {
    return refuse(cudaErrorNotSupported, "a kernel is launched with <<<>>>");
}
cudaError_t __cudaGetKernel() {
    return __cudaPopCallConfiguration();
}
cudaError_t __cudaLaunchKernel() {
    return __cudaPopCallConfiguration();
}

}  // extern "C"
