#include "microbench/gpu/load/joint_load.hpp"

#include <memory>
#include <set>

#include "core/base/error.hpp"

namespace fleetvet::microbench {
namespace {

struct JointRun {
    explicit JointRun(std::size_t tasks) : opened(tasks), ready(tasks), finished(tasks) {}

    void fail(Record fault) {
        for (CommonStart* start : {&opened, &ready, &finished}) start->open();
        const std::lock_guard lock(mutex);
        // One crash is seen by each thread of its GPU, and must not count as having happened again.
        if (told.emplace(fault.device, fault.outcome).second) emit(std::move(fault));
    }

    CommonStart opened;
    CommonStart ready;
    CommonStart finished;
    std::mutex mutex;
    std::set<std::pair<std::string, Outcome>> told;
};

}  // namespace

void run_jointly(const Parameters& parameters, const std::vector<JointTask>& tasks) {
    const auto run = std::make_shared<JointRun>(tasks.size());
    std::vector<GpuTask> threads;
    for (const JointTask& task : tasks) {
        const auto work = [run, work = task.work](GpuSession& session) {
            const auto arrive_at = [&](CommonStart& start) {
                return start.arrive(Progress::idle_beat, [&] { session.progress().beat(); });
            };
            // A session that opens late would take the others' memory for that of another process.
            arrive_at(run->opened);
            work(session, {[&] { return arrive_at(run->ready); }, [&] { arrive_at(run->finished); }});
        };
        threads.push_back({task.gpu, work, task.peer});
    }
    PerGpuExecutor(stall_timeout(parameters), [run](Record fault) {
        run->fail(std::move(fault));
    }).run(threads);
}

Duration bounded_duration(const Parameters& parameters, Duration fallback, Duration most) {
    const Duration duration = parameters.duration("duration", fallback);
    if (duration < std::chrono::seconds{1} || duration > most) {
        throw Error("duration must be from 1 s to {}, not {}", format_duration(most),
                    format_duration(duration));
    }
    return duration;
}

}  // namespace fleetvet::microbench
