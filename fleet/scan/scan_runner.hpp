#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/remote/protocol.hpp"
#include "fleet/scan/scan.hpp"
#include "validator/detect/unused_ports.hpp"

namespace fleetvet::fleet {

/// The agents of a scan. Each round starts one on every member, and they all begin at one moment.
class ScanRunner {
public:
    /// Adds to `result`, whose scan has its hosts and no probe yet. A rail that `ports` has as unused
    /// is no part of the scan.
    ScanRunner(Launcher& launcher, const RunSpec& run_spec, const ScanJob& job, std::string store_id,
               validator::PortUse ports, ScanResult& result);

    /// Waits for the nodes, and learns how long they take to start. Takes those that cannot be had out of
    /// the scan, and returns them.
    [[nodiscard]] std::vector<ScanHost> acquire_nodes();

    /// As `RoundRunner`.
    [[nodiscard]] bool run(std::vector<Probe> probes);

    /// Adds the ports' health and the warnings to the result.
    void finish();

private:
    struct Answer {
        Dispatcher::End end{.state = Task::State::open};
        std::vector<Record> records;  // of the benchmark
        std::vector<Record> health;
        Duration took{};
    };
    using Answers = std::map<std::string, Answer>;

    struct Standing {
        bool has_run_cleanly = false;
        int strikes = 0;  // rounds in a row that it could not take part in
        std::optional<Snapshot> health;
    };

    [[nodiscard]] agent::TaskRequest request_for(HostId host) const;
    [[nodiscard]] Answers ask(const std::vector<agent::TaskRequest>& requests, Duration window);
    [[nodiscard]] Answers roll_call(Duration window);
    [[nodiscard]] std::string address_of(const std::string& node) const;
    [[nodiscard]] std::vector<agent::TaskRequest> requests_for(const std::vector<Probe>& probes,
                                                               Time start) const;
    [[nodiscard]] Duration lateness(const Answers& answers, Time start) const;
    void shorten_probes(const Answers& answers);
    void run_at_once(std::vector<Probe> probes);
    [[nodiscard]] bool note_trouble(HostId host, const Answer& answer);
    void keep_health(Answers& answers, const std::vector<Probe>& probes);
    void release_allocation(const std::vector<std::string>& nodes);

    Launcher& launcher_;
    const RunSpec& run_spec_;
    const ScanJob& job_;
    std::size_t max_at_once_;
    std::string store_id_;
    validator::PortUse ports_;
    ScanResult& result_;
    Scan& scan_;
    RailMetricIndex lanes_;
    std::set<std::string> names_;
    std::vector<Standing> standings_;
    std::map<std::string, std::set<std::string>> warnings_;  // each with its nodes
    std::string name_;                                       // that the scan's tasks start with
    std::size_t tasks_ = 0;
    std::size_t planned_rounds_ = 0;
    std::size_t rounds_asked_ = 0;
    std::uint32_t rounds_run_ = 0;
    Duration lead_{};  // from the requests' going out to the start
    Duration probe_timeout_;
    int restarts_left_ = 2;
};

}  // namespace fleetvet::fleet
