#pragma once

// Waivers, maintenance, retirement and names. The caller writes the audit log.

#include <string>
#include <vector>

#include "core/verdicts/roster.hpp"
#include "history/sqlite/store.hpp"

namespace fleetvet::history {

/// As it is `now`; or, given `at`, as it was then.
[[nodiscard]] Roster load_roster(Store& store, Time now, Time at = Time::max());

/// It replaces any of the same node, benchmark and device.
void add_waiver(Store& store, const Waiver& waiver, Time now);

/// Ends the node's waivers: all, or those of one benchmark. Returns how many there were.
std::size_t end_waivers(Store& store, const std::string& node, const std::string& benchmark, Time now);

void set_service(Store& store, const std::string& node, Service state, const std::string& reason, Time now);

/// Notes that a person vouches for the node and for the parts with these ids.
void vouch_for(Store& store, const std::string& node, const std::vector<std::string>& parts, Time now);

/// What `vouch_for` noted of one part.
struct Word {
    std::string node;
    std::string device_id;
    Time time = unknown_time;
};

/// Oldest first.
[[nodiscard]] std::vector<Word> words_on_parts(Store& store, Time until);

/// Gives all that is stored of a node to `to`, beside anything that it has already.
void rename_node(Store& store, const std::string& from, const std::string& to, Time now);

}  // namespace fleetvet::history
