#include "platform/interrupt.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "core/base/error.hpp"
#include "platform/files.hpp"

namespace fleetvet::platform {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};

std::atomic<bool> stop_asked{false};
constexpr auto no_deadline = Deadline::Clock::time_point::max();
std::atomic<Deadline::Clock::time_point> soonest_end{no_deadline};
std::atomic<Deadline::Clock::time_point> outermost_end{no_deadline};
std::mutex guards_mutex;
int guards = 0;
std::array<struct sigaction, stop_signals.size()> earlier_actions;

void note_signal(int /*signal*/) {
    stop_asked = true;
}

}  // namespace

InterruptGuard::InterruptGuard() {
    const std::lock_guard lock(guards_mutex);
    for (std::size_t i = 0; guards == 0 && i < stop_signals.size(); ++i) {
        struct sigaction action {};
        action.sa_handler = note_signal;
        action.sa_flags = SA_RESTART;
        if (::sigaction(stop_signals[i], &action, &earlier_actions[i]) != 0) {
            throw Error("cannot catch signal {}: {}", stop_signals[i], last_system_error());
        }
        if (stop_signals[i] == SIGHUP && earlier_actions[i].sa_handler == SIG_IGN)
            std::signal(SIGHUP, SIG_IGN);
    }
    ++guards;
}

InterruptGuard::~InterruptGuard() {
    const std::lock_guard lock(guards_mutex);
    if (--guards > 0) return;
    for (std::size_t i = 0; i < stop_signals.size(); ++i) {
        ::sigaction(stop_signals[i], &earlier_actions[i], nullptr);
    }
    stop_asked = false;
}

Deadline::Deadline(Clock::time_point end) : enclosing_(soonest_end) {
    if (enclosing_ == no_deadline) outermost_end = end;
    soonest_end = std::min(end, enclosing_);
}

Deadline::~Deadline() {
    soonest_end = enclosing_;
    if (enclosing_ == no_deadline) outermost_end = no_deadline;
}

bool Deadline::is_set() {
    return soonest_end.load() != no_deadline;
}

bool Deadline::has_outermost_passed() {
    return is_set() && Clock::now() >= outermost_end.load();
}

bool interrupted() {
    return stop_asked || (Deadline::is_set() && Deadline::Clock::now() >= soonest_end.load());
}

bool signalled() {
    return stop_asked;
}

bool sleep_unless_interrupted(Duration duration) {
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + duration;
    while (!interrupted() && Clock::now() < end) {
        std::this_thread::sleep_until(std::min(end, Clock::now() + std::chrono::milliseconds{20}));
    }
    return !interrupted();
}

}  // namespace fleetvet::platform
