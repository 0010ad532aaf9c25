#include "microbench/gpu/runtime/executor.hpp"

#include <atomic>
#include <cstdlib>
#include <future>
#include <thread>

namespace fleetvet::microbench {
namespace {

std::atomic<bool> thread_left_behind = false;

/// A GPU that falls off the bus gives CUDA errors that a bug could give too; NVML tells them apart.
void blame_if_lost(const Gpu& gpu, Record& record) {
    if (record.outcome != Outcome::error || !gpu.nvml) return;
    if (const auto loss = loss_of(*gpu.nvml, gpu.identity)) {
        record.outcome = Outcome::failed;
        record.fault = loss->fault.kind;
        record.action = loss->fault.action;
        record.device = gpu.identity.name;
        record.device_id = gpu.identity.uuid;
        record.metric.clear();
        record.peer.clear();
        record.detail =
            fmt::format("{} was lost under load ({}): {}", record.device, loss->proof, record.detail);
    }
}

/// The record of the fault that ended the task, if any did.
std::optional<Record> perform(const GpuTask& task, Progress& progress) {
    try {
        GpuSession session(task.gpu, progress);
        task.work(session);
        return std::nullopt;
    } catch (const std::exception& error) {
        Record record = record_of_fault(error, progress, task.gpu);
        if (task.peer) blame_if_lost(*task.peer, record);
        return record;
    }
}

struct RunningTask {
    const GpuTask* task;
    std::shared_ptr<Progress> progress;
    std::future<bool> succeeded;
    std::thread thread;
};

RunningTask start_task(const GpuTask& task, const PerGpuExecutor::FaultHandler& on_fault) {
    Record subject = task.gpu.record();
    if (task.peer) subject.peer = task.peer->identity.name;
    auto progress = std::make_shared<Progress>(std::move(subject));
    std::packaged_task<bool()> job([task, progress, on_fault] {
        const std::optional<Record> fault = perform(task, *progress);
        if (fault && !progress->abandoned()) on_fault(*fault);
        return !fault;
    });
    std::future<bool> succeeded = job.get_future();
    return {&task, std::move(progress), std::move(succeeded), std::thread(std::move(job))};
}

}  // namespace

Record record_of_fault(const std::exception& error, const Progress& progress, const Gpu& gpu) {
    const auto* fault = dynamic_cast<const GpuFault*>(&error);
    Record record =
        (fault != nullptr ? *fault : GpuFault(Outcome::error, "{}", error.what())).record(progress.subject());
    blame_if_lost(gpu, record);
    return record;
}

void PerGpuExecutor::run(const std::vector<GpuTask>& tasks) {
    std::vector<RunningTask> shifts;
    for (const GpuTask& task : tasks) {
        if (dropped_.contains(task.gpu.ordinal) || (task.peer && dropped_.contains(task.peer->ordinal)))
            continue;
        shifts.push_back(start_task(task, on_fault_));
    }
    // Whether the shift is over, one way or another.
    const auto settle = [&](RunningTask& shift) {
        bool succeeded = false;
        if (shift.succeeded.wait_for(std::chrono::milliseconds{10}) == std::future_status::ready) {
            shift.thread.join();
            succeeded = shift.succeeded.get();
        } else if (shift.progress->abandon_after(patience_)) {
            thread_left_behind = true;
            shift.thread.detach();
            Record record = shift.progress->subject();
            record.outcome = Outcome::timeout;
            record.detail =
                fmt::format("{} made no progress for {}", record.device, format_duration(patience_));
            on_fault_(std::move(record));
        } else {
            return false;
        }
        // A fault between two GPUs may be either's, and their other links tell whose. But a thread that
        // is left behind still occupies its own.
        if (!succeeded && (!shift.task->peer || shift.progress->abandoned()))
            dropped_.insert(shift.task->gpu.ordinal);
        return true;
    };
    while (!shifts.empty()) {
        for (auto shift = shifts.begin(); shift != shifts.end();) {
            shift = settle(*shift) ? shifts.erase(shift) : shift + 1;
        }
    }
}

void PerGpuExecutor::run(const std::vector<Gpu>& gpus, const GpuWork& work) {
    std::vector<GpuTask> tasks;
    tasks.reserve(gpus.size());
    for (const Gpu& gpu : gpus) tasks.push_back({gpu, work});
    run(tasks);
}

int gpu_worker_main(int argc, char** argv, std::span<const WorkerBenchmark> benchmarks) {
    const int status = worker_main(argc, argv, benchmarks);
    if (thread_left_behind) std::_Exit(status);
    return status;
}

}  // namespace fleetvet::microbench
