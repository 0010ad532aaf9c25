#include "agent/remote/serve.hpp"

#include <unistd.h>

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
std::jthread start_pulse(Duration period, bool ends_with_controller) {
    return std::jthread([period, ends_with_controller](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any never;
        std::unique_lock lock(mutex);
        try {
            while (!never.wait_for(lock, stop, std::max<Duration>(period, 50ms),
                                   [&] { return stop.stop_requested(); }))
                send(to_line({Message::Kind::pulse}));
        } catch (const Error&) {
            // The controller has gone. Otherwise the benchmark in hand is still finished and spooled.
            if (ends_with_controller) ::kill(::getpid(), SIGTERM);
        }
    });
}

/// Held by the agent that has the spool of this store open.
std::optional<platform::FileLock> lock_spool(const TaskRequest& order, Duration wait) {
    const std::filesystem::path folder = node_folder(platform::state_folder(), order.node);
    make_private_folder(folder);
    return platform::FileLock::take({folder / ("spool-" + order.store + ".lock")}, wait,
                                    platform::FileLock::Users::this_one);
}

bool is_agent_at_work(const TaskRequest& order) {
    try {
        return !lock_spool(order, {});
    } catch (const Error&) {
        return true;  // With no spool there is no telling, and the job's own time limit must do.
    }
}

void keep_place(const TaskRequest& order) {
    constexpr auto patience = 10min;
    auto last_work = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - last_work < patience &&
           platform::sleep_unless_interrupted(1s)) {
        if (is_agent_at_work(order)) last_work = std::chrono::steady_clock::now();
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
    explicit TaskRun(const TaskRequest& order) : order_(order) {}

    bool run() {
        std::vector<std::string> remaining = order_.only;
        if (!open_spool()) return false;
        if (spool_) {
            send(spool_->backlog());
            if (spool_->is_done(order_.task)) return true;
            const std::set<std::string> measured = spool_->measured(order_.task);
            std::erase_if(remaining, [&](const std::string& name) { return measured.contains(name); });
        }
        if (spool_) hand_over_wrong_results();
        note_resets();
        if (spool_) void_watched();
        if (spool_ && order_.takes_samples) hand_over_watched_samples();
        AgentSettings settings{.node = order_.node,
                               .cohort = order_.cohort,
                               .only = remaining,
                               .dir = order_.dir,
                               .profile = load_profile(order_.profile),
                               .lock_wait = 1min,
                               .time_limit = order_.time_limit,
                               .progress = order_.show_progress ? stderr : nullptr,
                               .reserved_gpus = reserved_gpus(),
                               .seed = order_.seed};
        boot_ = boot_mark(settings.root);
        if (order_.start_barrier) keep_appointment(settings);
        if (!remaining.empty() &&
            run_suite(order_.suite, settings, [&](const std::vector<Record>& records) { deliver(records); }))
            return false;
        keep_and_send(to_line({Message::Kind::done, order_.task}));
        return true;
    }

private:
    /// They are of no task of the controller's, which stores them as it does an old spool.
    void hand_over_wrong_results() {
        const std::filesystem::path folder = node_folder(platform::state_folder(), order_.node);
        or_warn("the wrong results of its checks are not stored", [&] {
            std::map<std::string, std::string> batches;  // by benchmark
            for (const Record& record : read_wrong_results(folder))
                batches[record.benchmark] += to_json_line(record) + '\n';
            for (const auto& [benchmark, lines] : batches)
                keep_and_send(lines + to_line({Message::Kind::batch, "check", benchmark}));
            if (std::error_code ignored; !batches.empty())
                std::filesystem::remove(wrong_results_file(folder), ignored);
        });
    }

    /// After the resets are noted, or the next reading would find their Xids again.
    void void_watched() const {
        or_warn("what `fleetvet watch` has seen still stands", [&] {
            void_watch_failures(node_folder(platform::state_folder(), order_.node), platform::system_root());
        });
    }

    void hand_over_watched_samples() {
        or_warn("the samples of `fleetvet watch` are not stored", [&] {
            hand_over_samples(node_folder(platform::state_folder(), order_.node),
                              [&](const std::string& bytes) {
                                  keep_and_send(to_line({Message::Kind::samples, "", to_base64url(bytes)}));
                              });
        });
    }

    void hand_over_watched(const std::vector<Record>& reading) {
        or_warn("what `fleetvet watch` has seen is not stored", [&] {
            hand_over_sightings(
                node_folder(platform::state_folder(), order_.node), reading,
                [&](const std::vector<Record>& records) {
                    std::string lines;
                    for (const Record& record : records) lines += to_json_line(record) + '\n';
                    keep_and_send(lines + to_line({Message::Kind::batch, "watch", records[0].benchmark}));
                });
        });
    }

    void note_resets() const {
        or_warn("the Xids of its reset GPUs still count", [&] {
            if (!order_.gpus.empty())
                remember_resets(node_folder(platform::state_folder(), order_.node), order_.gpus);
        });
    }

    /// Only the watches that are named run: a reading of the GPUs now would hide the one taken under load.
    void keep_appointment(AgentSettings& settings) {
        const StartBarrier& start_barrier = *order_.start_barrier;
        settings.start = std::min(start_barrier.start, platform::current_time() + start_barrier.max_wait);
        settings.lock_wait = start_barrier.start == unknown_time ? order_.time_limit.value_or(5s) : 5s;
        if (start_barrier.shares_machine)
            settings.lock_files = {node_folder(platform::state_folder(), order_.node) / "scan.lock"};
        for (const std::string& name : order_.only) {
            if (const HealthMonitor* watch = find_monitor(name)) watches_.push_back(*watch);
        }
        settings.watches = watches_;
    }

    /// A node whose disk is full or read-only is still measured. False if another agent keeps the spool.
    bool open_spool() {
        try {
            lock_ = lock_spool(order_, order_.timeout);
            if (!lock_ || order_.start_barrier) return lock_.has_value();
            const std::filesystem::path folder = node_folder(platform::state_folder(), order_.node);
            spool_.emplace(folder / ("spool-" + order_.store + ".jsonl"), order_.stored);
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
            if (is_whole || (record.outcome == Outcome::failed && !order_.start_barrier))
                lines += to_json_line(record) + '\n';
        }
        if (lines.empty()) return;
        keep_and_send(lines +
                      to_line({.kind = Message::Kind::batch,
                               .task = is_whole ? order_.task : "",
                               .text = records[0].benchmark,
                               .took = std::max(platform::current_time() - records[0].time, Duration{1}),
                               .boot = boot_}));
        if (is_whole && spool_ && find_monitor(records[0].benchmark) != nullptr) hand_over_watched(records);
    }

    void keep_and_send(const std::string& lines) {
        try {
            if (spool_) spool_->append(lines);
        } catch (const Error& error) {
            warn_unspooled(error);
        }
        send(lines);
    }

    const TaskRequest& order_;
    std::optional<platform::FileLock> lock_;
    std::optional<Spool> spool_;
    std::string boot_;
    std::vector<HealthMonitor> watches_;
};

bool send_reading(const TaskRequest& order) {
    const AgentSettings settings{.node = order.node,
                                 .cohort = order.cohort,
                                 .profile = load_profile(order.profile),
                                 .state_folder = platform::state_folder()};
    std::string lines;
    for (const Record& record : read_as_guest(settings, order.timeout)) lines += to_json_line(record) + '\n';
    if (platform::interrupted()) return false;
    send(lines + to_line({Message::Kind::batch, order.task}) +
         to_line({Message::Kind::report, order.task, "{}"}) + to_line({Message::Kind::done, order.task}));
    return true;
}

}  // namespace

bool serve_request(std::string_view encoded) {
    std::signal(SIGPIPE, SIG_IGN);
    const platform::InterruptGuard guard;
    // The line ending parts us from whatever a login script left unfinished.
    send('\n' + to_line({Message::Kind::hello, "", platform::host_name(), std::string(program_version())}));
    try {
        const TaskRequest order = decode_request(encoded);
        if (order.task.empty()) {
            keep_place(order);
            return true;
        }
        const std::jthread pulse = start_pulse(order.pulse, order.time_limit.has_value());
        if (order.chore == Chore::none) return TaskRun(order).run();
        if (order.chore == Chore::read) return send_reading(order);
        const Inspection found = order.chore == Chore::inspect
                                     ? inspect_node(order.node)
                                     : reset_gpus(order.node, order.gpus, order.timeout);
        send(to_line({Message::Kind::report, order.task, to_json_text(found)}) +
             to_line({Message::Kind::done, order.task}));
        return true;
    } catch (const std::exception& error) {
        send(to_line({Message::Kind::refusal, "", error.what()}));
        return false;
    }
}

}  // namespace fleetvet::agent
