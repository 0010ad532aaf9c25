#pragma once

#include "core/base/time.hpp"

namespace fleetvet::platform {

/// While one lives, SIGINT, SIGTERM and SIGHUP only make `interrupted()` true, so that the program
/// can end its children and keep what it has. Guards nest, from any thread, and the outermost one
/// forgets the interruption when it goes. A SIGHUP that `nohup` ignores stays ignored.
class InterruptGuard {
public:
    InterruptGuard();
    InterruptGuard(const InterruptGuard&) = delete;
    InterruptGuard& operator=(const InterruptGuard&) = delete;
    ~InterruptGuard();
};

/// While one lives, `interrupted()` is also true from its `end` on, and a child process gets only a moment's
/// grace. One thread makes them, and they nest. The outermost also ends what is not interruptible, so the
/// time between an inner one and it is for cleaning up.
class Deadline {
public:
    using Clock = std::chrono::steady_clock;

    explicit Deadline(Clock::time_point end);
    Deadline(const Deadline&) = delete;
    Deadline& operator=(const Deadline&) = delete;
    ~Deadline();

    [[nodiscard]] static bool is_set();
    [[nodiscard]] static bool has_outermost_passed();

private:
    Clock::time_point enclosing_;
};

/// By a signal, or by a `Deadline`.
[[nodiscard]] bool interrupted();

/// By a signal.
[[nodiscard]] bool signalled();

/// Returns false, early, once interrupted.
bool sleep_unless_interrupted(Duration duration);

}  // namespace fleetvet::platform
