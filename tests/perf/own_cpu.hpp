#pragma once

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/files.hpp"

namespace fleetvet::testing {

/// Waits for the process to end, and gives its CPU time without its children's.
inline double own_cpu_seconds(pid_t pid) {
    siginfo_t ended{};
    if (::waitid(P_PID, static_cast<id_t>(pid), &ended, WEXITED | WNOWAIT) != 0)
        throw Error("cannot wait: {}", platform::last_system_error());
    const std::vector<std::string> fields =
        split(platform::read_file(fmt::format("/proc/{}/stat", pid)), ' ');
    return (parse_number(fields.at(13)).value() + parse_number(fields.at(14)).value()) /
           static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace fleetvet::testing
