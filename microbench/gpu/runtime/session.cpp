#include "microbench/gpu/runtime/session.hpp"

#include <sched.h>

#include <thread>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench {
namespace {

/// Memory that the thread allocates afterwards lies on the same NUMA node. A job whose processors are
/// all elsewhere keeps them.
void bind_thread_near(const Gpu& gpu) {
    const auto list = platform::read_attribute(pci_folder(gpu.identity.address) / "local_cpulist");
    cpu_set_t allowed;
    if (!list || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t near;
    CPU_ZERO(&near);
    for (const std::string& range : split(*list, ',')) {
        const std::vector<std::string> ends = split(range, '-');
        if (ends.empty()) continue;
        const auto first = static_cast<std::size_t>(parse_integer(ends.front()).value_or(CPU_SETSIZE));
        const auto last = static_cast<std::size_t>(parse_integer(ends.back()).value_or(0));
        for (std::size_t cpu = first; cpu <= last && cpu < CPU_SETSIZE; ++cpu) {
            if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &near);
        }
    }
    if (CPU_COUNT(&near) > 0 && ::sched_setaffinity(0, sizeof near, &near) != 0) {
        throw Error("cannot bind to the processors {}: {}", *list, platform::last_system_error());
    }
}

Stream open_device(const Gpu& gpu) {
    bind_thread_near(gpu);
    check(cudaSetDevice(gpu.ordinal), "cudaSetDevice");
    check(load_kernels(), "loading the kernels");
    // NVML may not list the processes of other containers, but their memory shows. Where the GPU's memory is
    // a NUMA node, as on GB200, the kernel puts the host's own pages there too.
    const bool shared_with_host = gpu.nvml && gpu.nvml->read(nvml::memory_numa_node, gpu.identity.handle);
    const std::size_t used_bytes = gpu.memory_bytes - std::min(gpu.memory_bytes, free_device_bytes());
    const std::size_t own_bytes = (std::size_t{3} << 30) + gpu.memory_bytes / 10;
    if (used_bytes > own_bytes && !shared_with_host) {
        throw GpuFault(Outcome::busy, "{} is in use: something else has taken {} GiB of its memory",
                       gpu.identity.name, used_bytes >> 30);
    }
    return make_stream();
}

}  // namespace

void Progress::beat() {
    const std::lock_guard lock(mutex_);
    if (abandoned_) throw GpuFault(Outcome::timeout, "the measurement was given up");
    last_beat_ = std::chrono::steady_clock::now();
}

void Progress::set_metric(std::string metric) {
    beat();
    const std::lock_guard lock(mutex_);
    subject_.metric = std::move(metric);
}

void Progress::rest_until(std::chrono::steady_clock::time_point time) {
    for (; std::chrono::steady_clock::now() < time; beat())
        std::this_thread::sleep_until(std::min(time, std::chrono::steady_clock::now() + idle_beat));
}

Record Progress::subject() const {
    const std::lock_guard lock(mutex_);
    return subject_;
}

bool Progress::abandon_after(Duration patience) {
    const std::lock_guard lock(mutex_);
    abandoned_ = abandoned_ || std::chrono::steady_clock::now() - last_beat_ > patience;
    return abandoned_;
}

bool Progress::abandoned() const {
    const std::lock_guard lock(mutex_);
    return abandoned_;
}

GpuSession::GpuSession(Gpu gpu, Progress& progress)
    : gpu_(std::move(gpu)), progress_(progress), stream_(open_device(gpu_)), stopwatch_(stream_.get()) {}

void GpuSession::poison(void* device_memory, std::size_t size_bytes) {
    check(cudaMemsetAsync(device_memory, 0xff, size_bytes, stream()), "cudaMemsetAsync");
}

void GpuSession::copy(void* to, const void* from, std::size_t size_bytes) {
    // A copy with pageable memory waits inside the driver, where it can hold up other GPUs' threads.
    synchronize();
    check(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream()), "cudaMemcpyAsync");
    synchronize();
}

void GpuSession::synchronize() {
    check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize");
    progress_.beat();
}

Word GpuSession::hash_outputs(const std::byte* first, std::size_t size_bytes, std::size_t stride_bytes,
                              std::size_t count) {
    const std::size_t words = size_bytes / sizeof(Word);
    Word* const on_device = mismatches_.as<Word>();
    check(cudaMemsetAsync(on_device, 0, sizeof(Word), stream()), "cudaMemsetAsync");
    for (std::size_t output = 0; output < count; ++output) {
        launch(DigestKernel{reinterpret_cast<const Word*>(first + output * stride_bytes), words, on_device},
               std::min(words, full_grid() / 2));
    }
    Word sum = 0;
    copy(&sum, on_device, sizeof sum);
    return sum;
}

double GpuSession::time(const std::function<void()>& queue, const std::function<void()>& verify,
                        const std::function<void()>& meanwhile) {
    for (bool first = true;; first = false) {
        stopwatch_.hold();
        stopwatch_.start();
        queue();
        stopwatch_.stop();
        if (meanwhile && first) meanwhile();
        const double seconds = stopwatch_.seconds();
        progress_.beat();
        if (verify) verify();
        if (!stopwatch_.is_spoiled()) return seconds;
    }
}

double GpuSession::time(const CheckedWork& work, std::size_t launches) {
    return time([&] { work.queue_batch(launches); }, [&] { work.verify(launches); });
}

void GpuSession::try_out(const CheckedWork& work) {
    work.queue(0);
    synchronize();
    work.verify(1);
}

std::vector<double> GpuSession::rate(const Pace& pace, double amount, const CheckedWork& work) {
    try_out(work);
    return measure_rate(pace, work.outputs, amount,
                        [&](std::size_t launches) { return time(work, launches); });
}

void GpuSession::measure(std::string metric, std::string_view unit, Better better,
                         const std::function<std::vector<double>()>& take) {
    progress_.set_metric(std::move(metric));
    Record record = progress_.subject();
    record.unit = unit;
    record.better = better;
    try {
        digest_ = {};
        record.values = take();
        require_solitude();
        std::tie(record.digest, record.digest_of) = digest_;
    } catch (const GpuFault& fault) {
        if (fault.outcome() != Outcome::unsupported && dynamic_cast<const WrongResult*>(&fault) == nullptr)
            throw;
        record = fault.record(std::move(record));
    }
    progress_.set_metric("");
    emit(std::move(record));
}

void GpuSession::set_digest(Word digest, std::string work) {
    digest_ = {fmt::format("{:016x}", digest), std::move(work)};
}

void GpuSession::report(std::string metric, std::string_view unit, Better better,
                        std::vector<double> values) {
    if (values.empty()) return;
    measure(std::move(metric), unit, better, [&] { return std::move(values); });
}

void GpuSession::require_solitude() const {
    if (!gpu_.nvml) return;
    // The survey found none, and one is this process.
    const nvml::Answer processes = gpu_.nvml->process_count(gpu_.identity.handle);
    if (processes && processes.value > 1) {
        throw GpuFault(Outcome::busy, "another process began to use {} during the measurement",
                       gpu_.identity.name);
    }
}

void GpuSession::require_none(const Mismatches& found, std::string_view what) {
    if (found.count == 0) return;
    throw WrongResult(fmt::format("{} has {}, the first at index {}, in the bits {:#x}", what,
                                  counted(found.count, "wrong word"), found.first, found.bits));
}

}  // namespace fleetvet::microbench
