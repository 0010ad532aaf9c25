#include "agent/remote/serve.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <map>
#include <mutex>
#include <thread>

#include "agent/agent.hpp"
#include "agent/health/xid_memory.hpp"
#include "agent/remote/protocol.hpp"
#include "agent/remote/spool.hpp"
#include "agent/repair/inspection.hpp"
#include "agent/state/last_check.hpp"
#include "agent/state/private_file.hpp"
#include "agent/state/watch_state.hpp"
#include "agent/state/wrong_results.hpp"
#include "agent/watch/passive_reading.hpp"
#include "agent/watch/samples.hpp"
#include "agent/watch/sightings.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/results/monitors.hpp"
#include "core/results/record_json.hpp"
#include "platform/file_lock.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "platform/paths.hpp"

namespace fleetvet::agent {
namespace {

using namespace std::chrono_literals;

void send(std::string_view lines) {
    static std::mutex one_writer;
    const std::lock_guard lock(one_writer);
    platform::write_all(STDOUT_FILENO, lines, "to the controller");
}

/// For what the task can do without. `consequence` says what is lost if it fails.
void or_warn(std::string_view consequence, const auto& step) {
    try {
        step();
    } catch (const Error& error) {
        send(to_line({Message::Kind::warning, "", fmt::format("{}: {}", consequence, error.what())}));
    }
}

/// Shows the controller that the node lives, while a long benchmark says nothing.
std::jthread start_heartbeat(Duration period, bool ends_with_controller) {
    return std::jthread([period, ends_with_controller](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any never;
        std::unique_lock lock(mutex);
        try {
            while (!never.wait_for(lock, stop, std::max<Duration>(period, 50ms),
                                   [&] { return stop.stop_requested(); }))
                send(to_line({Message::Kind::heartbeat}));
        } catch (const Error&) {
            // The controller has gone. Otherwise the benchmark in hand is still finished and spooled.
            if (ends_with_controller) ::kill(::getpid(), SIGTERM);
        }
    });
}

/// Held by the agent that has the spool of this store open.
std::optional<platform::FileLock> lock_spool(const TaskRequest& request, Duration wait) {
    const std::filesystem::path folder = node_folder(platform::state_folder(), request.node);
    make_private_folder(folder);
    return platform::FileLock::take({folder / ("spool-" + request.store + ".lock")}, wait,
                                    platform::FileLock::Users::this_one);
}

bool is_agent_at_work(const TaskRequest& request) {
    try {
        return !lock_spool(request, {});
    } catch (const Error&) {
        return true;  // With no spool there is no telling, and the job's own time limit must do.
    }
}

void keep_place(const TaskRequest& request) {
    constexpr auto patience = 10min;
    auto last_work = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - last_work < patience &&
           platform::sleep_unless_interrupted(1s)) {
        if (is_agent_at_work(request)) last_work = std::chrono::steady_clock::now();
    }
}

/// A launcher sets it, since only it knows what it has asked its engine for.
std::optional<std::size_t> reserved_gpus() {
    const auto text = platform::environment_value("FLEETVET_RESERVED_GPUS");
    if (!text) return std::nullopt;
    const auto count = parse_integer(*text);
    if (!count || *count < 0) throw Error("FLEETVET_RESERVED_GPUS is {}, and not a count", quoted(*text));
    return static_cast<std::size_t>(*count);
}

class TaskRun {
public:
    explicit TaskRun(const TaskRequest& request) : request_(request) {}

    bool run() {
        std::vector<std::string> remaining = request_.only;
        if (!open_spool()) return false;
        if (spool_) {
            send(spool_->backlog());
            if (spool_->is_done(request_.task)) return true;
            const std::set<std::string> measured = spool_->measured(request_.task);
            std::erase_if(remaining, [&](const std::string& name) { return measured.contains(name); });
        }
        if (spool_) hand_over_wrong_results();
        note_resets();
        if (spool_) void_watched();
        if (spool_ && request_.takes_samples) hand_over_watched_samples();
        AgentSettings settings{.node = request_.node,
                               .cohort = request_.cohort,
                               .only = remaining,
                               .dir = request_.dir,
                               .profile = load_profile(request_.profile),
                               .lock_wait = 1min,
                               .time_limit = request_.time_limit,
                               .progress = request_.show_progress ? stderr : nullptr,
                               .reserved_gpus = reserved_gpus(),
                               .seed = request_.seed};
        boot_ = boot_mark(settings.root);
        if (request_.start_barrier) wait_at_barrier(settings);
        if (!remaining.empty() && run_suite(request_.suite, settings,
                                            [&](const std::vector<Record>& records) { deliver(records); }))
            return false;
        keep_and_send(to_line({Message::Kind::done, request_.task}));
        return true;
    }

private:
    /// They are of no task of the controller's, which stores them as it does an old spool.
    void hand_over_wrong_results() {
        const std::filesystem::path folder = node_folder(platform::state_folder(), request_.node);
        or_warn("the wrong results of its checks are not stored", [&] {
            std::map<std::string, std::string> batches;  // by benchmark
            for (const Record& record : read_wrong_results(folder))
                batches[record.benchmark] += to_json_line(record) + '\n';
            for (const auto& [benchmark, lines] : batches)
                keep_and_send(lines + to_line({Message::Kind::batch, "check", benchmark}));
            set_wrong_results_aside(folder);
        });
    }

    /// After the resets are noted, or the next reading would find their Xids again.
    void void_watched() const {
        or_warn("what `fleetvet watch` has seen still stands", [&] {
            void_watch_failures(node_folder(platform::state_folder(), request_.node),
                                platform::system_root());
        });
    }

    void hand_over_watched_samples() {
        or_warn("the samples of `fleetvet watch` are not stored", [&] {
            hand_over_samples(node_folder(platform::state_folder(), request_.node),
                              [&](const std::string& bytes) {
                                  keep_and_send(to_line({Message::Kind::samples, "", to_base64url(bytes)}));
                              });
        });
    }

    void hand_over_watched(const std::vector<Record>& reading) {
        or_warn("what `fleetvet watch` has seen is not stored", [&] {
            hand_over_sightings(
                node_folder(platform::state_folder(), request_.node), reading,
                [&](const std::vector<Record>& records) {
                    std::string lines;
                    for (const Record& record : records) lines += to_json_line(record) + '\n';
                    keep_and_send(lines + to_line({Message::Kind::batch, "watch", records[0].benchmark}));
                });
        });
    }

    void note_resets() const {
        or_warn("the Xids of its reset GPUs still count", [&] {
            if (!request_.gpus.empty())
                remember_resets(node_folder(platform::state_folder(), request_.node), request_.gpus);
        });
    }

    /// Only the watches that are named run: a reading of the GPUs now would hide the one taken under load.
    void wait_at_barrier(AgentSettings& settings) {
        const StartBarrier& start_barrier = *request_.start_barrier;
        settings.start = std::min(start_barrier.start, platform::current_time() + start_barrier.max_wait);
        settings.lock_wait = start_barrier.start == unknown_time ? request_.time_limit.value_or(5s) : 5s;
        if (start_barrier.shares_machine)
            settings.lock_files = {node_folder(platform::state_folder(), request_.node) / "scan.lock"};
        for (const std::string& name : request_.only) {
            if (const HealthMonitor* watch = find_monitor(name)) monitors_.push_back(*watch);
        }
        settings.monitors = monitors_;
    }

    /// A node whose disk is full or read-only is still measured. False if another agent keeps the spool.
    bool open_spool() {
        try {
            lock_ = lock_spool(request_, request_.timeout);
            if (!lock_ || request_.start_barrier) return lock_.has_value();
            const std::filesystem::path folder = node_folder(platform::state_folder(), request_.node);
            spool_.emplace(folder / ("spool-" + request_.store + ".jsonl"), request_.stored);
            void_defective_check(folder);
        } catch (const Error& error) {
            warn_unspooled(error);
        }
        return true;
    }

    void warn_unspooled(const Error& error) {
        spool_.reset();
        send(to_line({Message::Kind::warning, "", fmt::format("results are not spooled: {}", error.what())}));
    }

    /// A part of a benchmark must not pass for the whole, so only its failures are kept, and under no task.
    /// One end of a network test may have failed because the other was stopped first.
    void deliver(const std::vector<Record>& records) {
        const bool is_whole = !platform::interrupted();
        std::string lines;
        for (const Record& record : records) {
            if (is_whole || (record.outcome == Outcome::failed && !request_.start_barrier))
                lines += to_json_line(record) + '\n';
        }
        if (lines.empty()) return;
        // Only the controller knows whether a port that is down is one that the site uses.
        const bool is_of_ports = records[0].benchmark.starts_with("rdma");
        if (spool_ && !is_of_ports && std::ranges::count(records, Outcome::failed, &Record::outcome) > 0) {
            or_warn("its last check still admits it", [&] {
                void_passed_check(node_folder(platform::state_folder(), request_.node), records[0].benchmark);
            });
        }
        keep_and_send(lines +
                      to_line({.kind = Message::Kind::batch,
                               .task = is_whole ? request_.task : "",
                               .text = records[0].benchmark,
                               .took = std::max(platform::current_time() - records[0].time, Duration{1}),
                               .boot = boot_}));
        if (is_whole && spool_ && is_monitor(records[0].benchmark)) hand_over_watched(records);
    }

    void keep_and_send(const std::string& lines) {
        try {
            if (spool_) spool_->append(lines);
        } catch (const Error& error) {
            warn_unspooled(error);
        }
        send(lines);
    }

    const TaskRequest& request_;
    std::optional<platform::FileLock> lock_;
    std::optional<Spool> spool_;
    std::string boot_;
    std::vector<HealthMonitor> monitors_;
};

bool send_reading(const TaskRequest& request) {
    const AgentSettings settings{.node = request.node,
                                 .cohort = request.cohort,
                                 .profile = load_profile(request.profile),
                                 .state_folder = platform::state_folder()};
    std::string lines;
    for (const Record& record : read_as_guest(settings, request.timeout))
        lines += to_json_line(record) + '\n';
    if (platform::interrupted()) return false;
    send(lines + to_line({Message::Kind::batch, request.task}) +
         to_line({Message::Kind::report, request.task, "{}"}) + to_line({Message::Kind::done, request.task}));
    return true;
}

}  // namespace

bool serve_request(std::string_view encoded) {
    std::signal(SIGPIPE, SIG_IGN);
    const platform::InterruptGuard guard;
    // The line ending parts us from whatever a login script left unfinished.
    send('\n' + to_line({Message::Kind::hello, "", platform::host_name(), std::string(program_version())}));
    try {
        const TaskRequest request = decode_request(encoded);
        if (request.task.empty()) {
            keep_place(request);
            return true;
        }
        const std::jthread heartbeat = start_heartbeat(request.heartbeat, request.time_limit.has_value());
        if (request.operation == Operation::measure) return TaskRun(request).run();
        if (request.operation == Operation::read) return send_reading(request);
        const Inspection found = request.operation == Operation::inspect
                                     ? inspect_node(request.node)
                                     : reset_gpus(request.node, request.gpus, request.timeout);
        send(to_line({Message::Kind::report, request.task, to_json_text(found)}) +
             to_line({Message::Kind::done, request.task}));
        return true;
    } catch (const std::exception& error) {
        send(to_line({Message::Kind::refusal, "", error.what()}));
        return false;
    }
}

}  // namespace fleetvet::agent
