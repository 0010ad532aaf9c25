#include "microbench/storage/volume/heartbeat.hpp"

#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "platform/interrupt.hpp"

namespace fleetvet::microbench::storage {
namespace {

struct Counters {
    std::atomic<std::uint64_t> progress{0};
    std::atomic<std::uint64_t> throttled{0};
    std::atomic<bool> is_throttling{false};
    std::atomic<Clock::rep> credential_delay{0};
    std::atomic<const char*> awaited{nullptr};
};

std::atomic<int> clean_ups{0};

Counters& shared_counters() {
    static Counters* const counters = [] {
        void* page =
            ::mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) throw std::bad_alloc();
        return new (page) Counters;
    }();
    return *counters;
}

}  // namespace

std::uint64_t progress_count() {
    return shared_counters().progress.load(std::memory_order_relaxed);
}

void note_progress() noexcept {
    shared_counters().progress.fetch_add(1, std::memory_order_relaxed);
}

std::uint64_t throttled_count() {
    return shared_counters().throttled;
}

void note_throttled() noexcept {
    ++shared_counters().throttled;
    shared_counters().is_throttling = true;
}

bool is_throttling() {
    return shared_counters().is_throttling;
}

void note_served() noexcept {
    shared_counters().is_throttling = false;
}

Clock::duration credential_delay() {
    return Clock::duration(shared_counters().credential_delay.load());
}

void note_credential_delay(Clock::duration delay) noexcept {
    shared_counters().credential_delay += delay.count();
}

AwaitingService::AwaitingService(const char* name) : outer_(shared_counters().awaited.exchange(name)) {}

AwaitingService::~AwaitingService() {
    shared_counters().awaited = outer_;
}

const char* AwaitingService::take_name() {
    return shared_counters().awaited.exchange(nullptr);
}

bool must_stop() {
    return platform::interrupted() && clean_ups == 0;
}

void pulse() {
    note_progress();
    if (must_stop()) throw Stopped{};
}

void rest(Duration duration, Progress progress) {
    for (const auto end = Clock::now() + duration; Clock::now() < end;) {
        std::this_thread::sleep_until(std::min(end, Clock::now() + std::chrono::milliseconds{20}));
        if (progress == Progress::shown) note_progress();
        if (must_stop()) throw Stopped{};
    }
}

CleaningUp::CleaningUp() {
    ++clean_ups;
}

CleaningUp::~CleaningUp() {
    --clean_ups;
}

void in_threads(std::size_t threads, std::size_t count,
                const std::function<void(std::size_t, std::size_t)>& work) {
    std::atomic<std::size_t> next{0};
    std::mutex mutex;
    std::exception_ptr first_failure;
    const auto take_turns = [&](std::size_t thread) {
        try {
            for (std::size_t index = next++; index < count; index = next++) work(index, thread);
        } catch (...) {
            next = count;
            const std::lock_guard lock(mutex);
            if (!first_failure) first_failure = std::current_exception();
        }
    };
    {
        std::vector<std::jthread> scan_runner;
        for (std::size_t thread = 0; thread < std::min(threads, count); ++thread)
            scan_runner.emplace_back(take_turns, thread);
    }
    if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace fleetvet::microbench::storage
