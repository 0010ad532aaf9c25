#include "fleet/nightly/night_status.hpp"

#include <fmt/core.h>

#include <map>

#include "history/ledger/nights.hpp"

namespace fleetvet::fleet {
namespace {

std::vector<std::filesystem::path> night_lock_file(const history::Store& store) {
    return {std::filesystem::canonical(store.path()).string() + ".night.lock"};
}

}  // namespace

std::optional<platform::FileLock> mark_night_running(const history::Store& store) {
    return platform::FileLock::take(night_lock_file(store), {});
}

bool is_night_running(const history::Store& store) {
    return platform::FileLock::is_held(night_lock_file(store));
}

NightTally tally_night(history::Store& store, const Night& night) {
    NightTally tally;
    std::map<std::string, Task::State> latest;
    for (const Task& task : tasks_of_night(store, night.id)) {
        latest[task.node] = task.state;
        tally.benchmarks_done += task.measured.size();
    }
    for (const auto& [node, state] : latest)
        ++(state == Task::State::done   ? tally.measured
           : state == Task::State::open ? tally.pending
                                        : tally.lost);
    return tally;
}

std::string night_name(const Night& night) {
    return fmt::format("{} {}", night.is_retest ? "retest" : "night", night.id);
}

std::string night_title(const Night& night) {
    return fmt::format("{} {}", night.is_retest ? "Retest" : "Night", night.id);
}

}  // namespace fleetvet::fleet
