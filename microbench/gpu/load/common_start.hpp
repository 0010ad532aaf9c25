#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

namespace fleetvet::microbench {

/// Monotonic, and so counted from the node's own boot: no two nodes keep step by it.
using LoadClock = std::chrono::steady_clock;

/// Gives several threads one moment to start from. Unlike `std::barrier`, it can be opened for good, since
/// a thread whose GPU has failed never arrives.
class CommonStart {
public:
    explicit CommonStart(std::size_t threads) : awaited_(threads) {}

    /// Returns once all have arrived, or it has been opened, and gives all the same time. `beat` is called
    /// every `period` until then.
    LoadClock::time_point arrive(std::chrono::milliseconds period, const std::function<void()>& beat) {
        std::unique_lock lock(mutex_);
        if (--awaited_ == 0) open_locked();
        while (!opened_.wait_for(lock, period, [&] { return is_open_; })) beat();
        return start_;
    }

    void open() {
        const std::lock_guard lock(mutex_);
        open_locked();
    }

private:
    void open_locked() {
        if (!is_open_) start_ = LoadClock::now();
        is_open_ = true;
        opened_.notify_all();
    }

    std::mutex mutex_;
    std::condition_variable opened_;
    std::size_t awaited_;
    bool is_open_ = false;
    LoadClock::time_point start_;
};

}  // namespace fleetvet::microbench
