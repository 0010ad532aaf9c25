#pragma once

// What resets, reboots and tickets do to a simulated fleet. Each is checked as it is asked for.

#include <deque>
#include <filesystem>
#include <string>

#include "agent/remote/protocol.hpp"
#include "fleet/nightly/nightly.hpp"

namespace fleetvet::life {

class Cluster;

class RepairChecks {
public:
    explicit RepairChecks(Cluster& cluster) : cluster_(cluster) {}

    /// Where the scheduler can be asked, the steps are the built-in ones. Otherwise they are commands.
    [[nodiscard]] fleet::RepairJob job();

    /// As the node's agent.
    [[nodiscard]] Inspection do_operation(const agent::TaskRequest& request);

    void mend(const std::string& name, Action step);

    /// After a night that was not killed.
    void check_night(const fleet::NightReport& report);

    std::filesystem::path store;
    bool kills_after_step = false;

private:
    void open_ticket(const std::string& name);
    void check_stored(const std::string& name, std::string_view step);
    void check_limits(const std::string& name);

    Cluster& cluster_;
    std::deque<std::pair<Time, int>> recent_;  // each step, with its node's serial
    int last_command_ = 0;
};

}  // namespace fleetvet::life
