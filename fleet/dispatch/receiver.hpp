#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/telemetry.hpp"

namespace fleetvet::fleet {

/// Something that came from a node.
struct ResultBatch {
    std::string node;
    std::vector<Record> records;  ///< Of one benchmark, whole.
    bool of_this_task = false;    ///< Or else left in the node's spool by an earlier one.
    std::string warning;
    Duration took{};                  ///< How long the benchmark ran; 0 if that is not known.
    std::string report;               ///< The answer to an operation.
    std::string boot;                 ///< Changes when the node reboots. Empty if that is not known.
    std::vector<TimeSeries> samples;  ///< Those that `watch` has taken.
};

/// What the controller knows, by which it checks what an agent says.
struct Expectation {
    Time night_started = unknown_time;
    const std::set<std::string>* hosts = nullptr;  ///< Nodes that are hosts of their own; may be null.
};

/// Reads one agent's output. It believes nothing that is not about the node that was asked.
class Receiver {
public:
    Receiver(std::string node, std::string task, Expectation expectation,
             std::function<void(ResultBatch)> deliver);

    void take_line(std::string_view line);

    [[nodiscard]] bool has_greeted() const { return greeted_; }
    [[nodiscard]] bool is_done() const { return done_; }

    /// Why the agent cannot be believed or did not work; empty if all is well. Later lines are ignored.
    [[nodiscard]] const std::string& problem() const { return problem_; }

private:
    void greet(const std::string& host, const std::string& version, int protocol);
    void take_samples(std::string_view text);
    void end_batch(bool of_this_task, Duration took, const std::string& boot);
    [[nodiscard]] std::string fault_in(const Record& record, bool of_this_task) const;

    std::string node_;
    std::string task_;
    Expectation expectation_;
    std::function<void(ResultBatch)> deliver_;
    std::vector<Record> pending_;
    std::string unreadable_;  // the first bad line of the pending batch
    std::string problem_;
    std::string other_version_;  // the agent's, if it is not ours
    bool greeted_ = false;
    bool done_ = false;
};

}  // namespace fleetvet::fleet
