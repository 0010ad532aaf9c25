#pragma once

// What passes between the controller and an agent. The controller says everything in one argument, and
// the agent answers in lines on standard output: records, and between them the messages below.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/suite/suite.hpp"
#include "core/planning/repair.hpp"

namespace fleetvet::agent {

/// Rises only when an older controller or agent would misread the other.
inline constexpr int protocol_version = 1;

/// Of a task whose results are worthless later, such as one end of a network test. They are not spooled, and
/// the node hands over nothing that it keeps for the nights.
struct StartBarrier {
    Time start = unknown_time;    ///< When the benchmark is to begin, on every node alike.
    Duration max_wait{};          ///< For `start`, since the node's clock may be behind.
    bool shares_machine = false;  ///< With the other ends. The controller then holds the machine's lock.
};

/// What an agent is to do. Each but `measure` is answered with a `report`, which an agent that is too old
/// leaves out. That of `read` is empty, and follows the records of a passive reading as long as `timeout`.
enum class Operation { measure, inspect, reset_gpus, read };

struct TaskRequest {
    std::string store;  ///< The controller's store, which has its own spool on the node.
    std::string node;
    std::string task;    ///< Empty for a placeholder, which measures nothing.
    std::string stored;  ///< An earlier task: it and all before it may leave the spool.
    Suite suite;
    std::vector<std::string> only;
    std::string cohort;
    std::string profile;
    std::string dir;
    Duration timeout{};
    Duration heartbeat{};  ///< How often the agent shows that it lives.
    bool show_progress = false;
    std::optional<StartBarrier> start_barrier;
    Operation operation = Operation::measure;
    std::vector<RepairTarget> gpus;  ///< Those to reset; or, for `measure`, those that have been reset.
    bool takes_samples = false;      ///< An older controller would pass over them, so they stay on the node.

    /// See `AgentSettings`. With one, the agent also ends as soon as its controller has gone.
    std::optional<Duration> time_limit;
    std::optional<std::uint32_t> seed;  ///< See `AgentSettings`.
};

[[nodiscard]] std::string to_base64url(std::string_view bytes);

/// It checks nothing: a damaged text gives damaged bytes.
[[nodiscard]] std::string from_base64url(std::string_view text);

/// Letters, digits, `-` and `_` only, so that no shell or manifest can alter it.
[[nodiscard]] std::string encode_request(const TaskRequest& request);

/// Throws `Error` for a damaged request, and for one of another protocol version.
[[nodiscard]] TaskRequest decode_request(std::string_view text);

struct Message {
    enum class Kind {
        hello,  ///< The first line of all.
        heartbeat,
        batch,  ///< The records since the last message of another kind than `heartbeat` are all of one
                ///< benchmark.
        done,   ///< The task has no more to come.
        warning,
        refusal,  ///< The agent cannot do the task.
        report,   ///< Its text is an `Inspection`.
        samples,  ///< Of `watch`: its text is `to_base64url` of `encode_series`.
    };

    Kind kind = Kind::heartbeat;
    std::string task;     ///< Of a batch or a done.
    std::string text;     ///< The host's name, the benchmark, or what is wrong.
    std::string version;  ///< With `protocol`, of a hello.
    int protocol = protocol_version;
    Duration took{};   ///< Of a batch: how long its benchmark ran. 0 from an agent that does not say.
    std::string boot;  ///< Of a batch: the node's `boot_mark`. Empty likewise.
};

/// With its line ending.
[[nodiscard]] std::string to_line(const Message& message);

/// Nothing for a line that is no message. A kind that we do not know reads as a heartbeat.
[[nodiscard]] std::optional<Message> parse_message(std::string_view line);

/// A suite as it was resolved from its file. Reading throws `Error`.
[[nodiscard]] std::string suite_to_json(const Suite& suite);
[[nodiscard]] Suite suite_from_json(std::string_view json);

}  // namespace fleetvet::agent
