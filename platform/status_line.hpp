#pragma once

// The one line on a terminal's standard error that says what the program is doing, and for how long.

#include <mutex>
#include <string>
#include <thread>

namespace fleetvet::platform {

/// While it lives, a thread keeps the line up to date, from the first second on. So quick work shows nothing,
/// and work that cannot tell how far it is still shows that it goes on. It draws nothing in a file, a pipe
/// or a dumb terminal, or from the background. There is one at a time.
class StatusLine {
public:
    /// `activity` is shown whenever `show_status` has said nothing more exact.
    explicit StatusLine(std::string activity);
    StatusLine(const StatusLine&) = delete;
    StatusLine& operator=(const StatusLine&) = delete;
    ~StatusLine();

private:
    std::thread drawer_;
};

/// From any thread. An empty text gives the line back to its activity. Returns whether there is a line.
bool show_status(std::string text);

/// Keeps the line out of the way of a write to `fd`, for as long as the lock is kept. A write to a pipe ends
/// the line for good, since a pager may have the terminal from then on.
[[nodiscard]] std::unique_lock<std::mutex> make_room_on(int fd);

}  // namespace fleetvet::platform
