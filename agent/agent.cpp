#include "agent/agent.hpp"

#include <algorithm>
#include <random>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/benchmarks/collect.hpp"
#include "agent/health/gpu_health.hpp"
#include "agent/health/hip_commands.hpp"
#include "agent/inventory/cohort.hpp"
#include "agent/inventory/cpu_limit.hpp"
#include "agent/inventory/node_settings.hpp"
#include "agent/progress.hpp"
#include "agent/state/node_lock.hpp"
#include "agent/suite/storage_targets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "platform/devices/mounts.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "platform/paths.hpp"

namespace fleetvet::agent {
namespace {

namespace fs = std::filesystem;

/// The time, but later than any that this function gave before, so that a rerun never ties with its first
/// run.
Time next_time() {
    thread_local Time last;
    last = std::max(platform::current_time(), last + std::chrono::milliseconds{1});
    return last;
}

/// "20260301T020000.250Z-9f3c11d2"
std::string new_run_name() {
    const Time now = next_time();
    const auto whole = std::chrono::floor<std::chrono::seconds>(now);
    std::string stamp = format_time(whole);
    std::erase_if(stamp, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
    return fmt::format("{}.{:03}Z-{:08x}", stamp, (now - whole) / std::chrono::milliseconds{1},
                       std::random_device{}());
}

std::vector<Record> lone_record(Outcome outcome, std::string detail) {
    return {{.outcome = outcome, .detail = std::move(detail)}};
}

bool is_unsupported(const Record& record) {
    return record.outcome == Outcome::unsupported;
}

bool measures_only_host(const SuiteEntry& entry) {
    return entry.command.empty() && find_benchmark(entry.name)->hardware == Hardware::host;
}

/// A later run is matched to this one by the benchmark's name, so all of a command's records bear the
/// name that its suite gives it. Another name that it printed stays, in front of the metric.
void file_under(const std::string& name, std::vector<Record>& records) {
    for (Record& record : records) {
        if (record.benchmark != name && !record.metric.empty())
            record.metric = record.benchmark + '_' + record.metric;
        record.benchmark = name;
    }
}

/// One call of `run_suite`.
class Run {
public:
    Run(const AgentSettings& settings, const RecordSink& deliver, std::size_t benchmarks)
        : settings_(settings), deliver_(deliver), progress_(settings.progress, benchmarks) {
        context_.inventory = take_inventory(settings.root);
        context_.root = settings.root;
        node_settings_ = read_node_settings(settings.root);
        context_.state_folder = state_folder_of(settings);
        context_.node = settings.node;

        const platform::Variables platform = platform_settings(settings.root);
        gpu_settings_ = recorded_settings(settings.profile, platform, context_.inventory);
        context_.environment = profile_additions(settings.profile, platform, context_.inventory);
        context_.environment["FLEETVET_NODE"] = context_.node;
        context_.environment["FLEETVET_SEED"] = std::to_string(
            settings.seed.value_or(seed_of(std::chrono::floor<std::chrono::days>(platform::current_time()))));
        if (!settings.dir.empty()) context_.environment["FLEETVET_DIR"] = fs::absolute(settings.dir);

        const fs::path file = cohort_file(context_.state_folder, context_.node);
        cohort_ = derive_cohort(context_.inventory, file);
        remember_cohort(context_.inventory, file);
        recall_gpu_vendor(cohort_, settings.root, context_.inventory);
        if (has_amd_gpus()) choose_hip_devices(context_);
        if (!settings.cohort.empty()) cohort_.name = settings.cohort;
        if (const auto cpus = cpu_limit_for(cohort_.name)) {
            confine_to_cpus(*cpus);
            cohort_.name = with_cpu_limit(cohort_.name, *cpus);
        }
    }

    [[nodiscard]] std::optional<platform::FileLock> take_lock() {
        std::optional<platform::FileLock> lock = take_node_lock({}, settings_.lock_files);
        if (lock || settings_.lock_wait <= Duration::zero()) return lock;
        progress_.note("Another run is using this node; waiting up to " +
                       format_duration(settings_.lock_wait));
        return take_node_lock(settings_.lock_wait, settings_.lock_files);
    }

    void report_busy(std::string_view benchmark, const std::string& why) {
        finish(benchmark, next_time(), lone_record(Outcome::busy, why));
    }

    /// Why load might disturb a job, or nothing.
    [[nodiscard]] std::string possible_job() const {
        return settings_.reserved_gpus ? unreserved_gpus(context_, *settings_.reserved_gpus) : "";
    }

    /// Says whether it put load on the node.
    bool measure(const SuiteEntry& entry) {
        const Time start = next_time();
        progress_.begin(entry.name, entry.timeout);
        std::vector<Record> records = entry.command.empty() ? run_worker(entry) : run_external(entry);
        if (!entry.command.empty()) file_under(entry.name, records);

        const bool idle = std::ranges::all_of(records, is_unsupported);
        const bool expected = entry.required || (idle && entry.command.empty() && has_hardware_for(entry) &&
                                                 !find_benchmark(entry.name)->optional);
        for (Record& record : records) {
            // A precision that the part lacks does not make a benchmark that ran a missing one.
            record.required = expected && (idle || !is_unsupported(record) || record.metric.empty());
            if (!measures_only_host(entry))
                record.versions.insert(gpu_settings_.begin(), gpu_settings_.end());
        }
        progress_.end(records);
        finish(entry.name, start, std::move(records));
        return !idle;
    }

    /// Takes the first reading, and returns what takes the second and delivers the records.
    [[nodiscard]] std::function<void()> begin(const HealthMonitor& watch) {
        const Time start = next_time();
        WatchEnd end;
        try {
            end = watch.begin(context_);
        } catch (const std::exception& error) {
            end = [cause = std::string(error.what())] { return lone_record(Outcome::error, cause); };
        }
        return [this, &watch, start, end] {
            std::vector<Record> records;
            try {
                if (end) records = end();
            } catch (const std::exception& error) {
                records = lone_record(Outcome::error, error.what());
            }
            if (records.empty() && watch.name == rdma_health_monitor &&
                (settings_.ports.names || settings_.ports.count > 0))
                records = lone_record(Outcome::unsupported, "this node has no RDMA card");
            if (!platform::interrupted()) finish(watch.name, start, std::move(records));
        };
    }

private:
    [[nodiscard]] bool has_amd_gpus() const { return context_.inventory.gpu_vendor == &amd_vendor; }

    /// GPUs that have all vanished are still expected.
    [[nodiscard]] bool has_hardware_for(const SuiteEntry& entry) const {
        if (uses_targets(entry)) return !targets_of(entry).empty();
        const Hardware hardware = find_benchmark(entry.name)->hardware;
        return has_hardware(context_.inventory, hardware) ||
               (hardware == Hardware::gpu && !cohort_.vanished_gpus.empty() && !has_amd_gpus());
    }

    std::vector<Record> run_worker(const SuiteEntry& entry) {
        if (uses_targets(entry) && !has_hardware_for(entry)) {
            return lone_record(Outcome::unsupported,
                               "it has no target; give --dir, or a suite with `targets` that suit it");
        }
        const CatalogueEntry& known = *find_benchmark(entry.name);
        const fs::path program = worker_program(known.worker);
        if (!is_built(known.worker)) {
            if (!has_hardware(context_.inventory, known.hardware)) {
                return lone_record(Outcome::unsupported,
                                   fmt::format("this node has no {}", to_string(known.hardware)));
            }
            return lone_record(
                known.optional ? Outcome::unsupported : Outcome::error,
                fmt::format(
                    "the worker {} was not built, so this node's {} is not measured; see `fleetvet doctor`",
                    program.filename().string(), to_string(known.hardware)));
        }
        // CUDA's libraries take seconds to load from a cold disk, and may not be installed here.
        if ((known.hardware == Hardware::gpu || known.hardware == Hardware::several_gpus) &&
            (has_amd_gpus() || !may_have_gpus(context_))) {
            return lone_record(Outcome::unsupported, "this node has no NVIDIA GPU");
        }
        if (uses_targets(entry)) {
            return collect_records(entry.name, storage_process(entry, context_.environment),
                                   [&](Duration elapsed) { progress_.tick(elapsed); });
        }
        return run_command(entry, {program, entry.name});
    }

    std::vector<Record> run_external(const SuiteEntry& entry) {
        if (!has_amd_gpus()) return run_command(entry, entry.command);
        if (std::string user = hip_devices_in_use(context_); !user.empty())
            return lone_record(Outcome::busy, std::move(user));
        // Before the load, after which a GPU may no longer tell who it is.
        if (!gpu_reading_) gpu_reading_ = read_gpus(context_);
        const std::vector<platform::KfdDevice> devices = hip_devices_of(context_);
        std::vector<Record> records = run_command(entry, entry.command);
        place_hip_devices(records, devices, context_.inventory.gpus, *gpu_reading_);
        return records;
    }

    std::vector<Record> run_command(const SuiteEntry& entry, std::vector<std::string> arguments) {
        for (const auto& [name, value] : entry.parameters) arguments.push_back(name + '=' + value);
        const platform::Process process{
            .arguments = std::move(arguments), .environment = context_.environment, .timeout = entry.timeout};
        const auto tick = [&](Duration elapsed) { progress_.tick(elapsed); };
        return entry.format.empty() ? collect_records(entry.name, process, tick)
                                    : collect_tool_output(entry.name, entry.format, process, tick);
    }

    void finish(std::string_view benchmark, Time start, std::vector<Record> records) {
        for (Record& record : records) {
            if (record.benchmark.empty()) record.benchmark = benchmark;
            record.node = context_.node;
            record.cohort = cohort_.name;
            record.run = name_;
            record.time = start;
            record.versions.insert(context_.inventory.versions.begin(), context_.inventory.versions.end());
            record.versions.insert(node_settings_.begin(), node_settings_.end());
        }
        if (!records.empty()) deliver_(std::move(records));
    }

    const AgentSettings& settings_;
    const RecordSink& deliver_;
    Progress progress_;
    std::string name_ = new_run_name();
    MonitorContext context_;
    Cohort cohort_;
    Versions gpu_settings_;
    Versions node_settings_;
    std::optional<std::vector<Record>> gpu_reading_;
};

/// Before the inventory is taken, since a card whose driver has yet to load would be missing from it.
void await_rdma(const AgentSettings& settings) {
    const Duration patience = std::max(settings.port_wait, wait_after_boot(settings.root));
    // The members of a scan begin together, and a job that is about to start needs its ports now.
    if (patience <= Duration::zero() || settings.start != unknown_time || settings.time_limit) return;
    await_ports(settings.root, profile_additions(settings.profile, platform_settings(settings.root), {}),
                settings.ports, patience,
                [&](std::string_view text) { Progress(settings.progress, 0).note(text); });
}

}  // namespace

std::uint32_t seed_of(Time time) {
    const auto milliseconds =
        static_cast<std::uint64_t>(time.time_since_epoch() / std::chrono::milliseconds{1});
    return static_cast<std::uint32_t>(std::mt19937_64(milliseconds)() >> 33);
}

fs::path state_folder_of(const AgentSettings& settings) {
    return settings.state_folder.empty() ? platform::state_folder() : settings.state_folder;
}

void check_settings(const AgentSettings& settings) {
    for (const std::string& name : {settings.node, settings.cohort}) {
        if (printable(name) != name || trim(name) != name) {
            throw Error("{} cannot name a node or a cohort: use printable text with no space at its ends",
                        quoted(name));
        }
    }
    // Only a worker, which has a deadline, may touch a mount that can hang.
    if (settings.dir.empty() || platform::mount_of(settings.dir).is_remote()) return;
    if (std::error_code ignored; !fs::is_directory(settings.dir, ignored)) {
        throw Error("{} is not a folder; storage benchmarks need one that exists",
                    quoted(settings.dir.native()));
    }
}

bool run_suite(const Suite& suite, const AgentSettings& settings, const RecordSink& deliver) {
    check_settings(settings);
    const std::vector<SuiteEntry> entries = select_entries(with_dir(suite, settings.dir), settings.only);
    const auto is_named = [&](const HealthMonitor& watch) {
        return std::ranges::count(settings.only, watch.name) > 0;
    };
    const bool all_watches = settings.only.empty() || !std::ranges::all_of(entries, measures_only_host);
    const auto reads_ports = [&](const HealthMonitor& watch) {
        return watch.name == rdma_health_monitor && ((all_watches && !entries.empty()) || is_named(watch));
    };

    const platform::InterruptGuard guard;
    const auto called = platform::Deadline::Clock::now();
    if (std::ranges::any_of(settings.monitors, reads_ports)) await_rdma(settings);
    Run run(settings, deliver, entries.size());
    const std::optional<platform::FileLock> lock = run.take_lock();
    if (platform::interrupted()) return true;
    if (!lock) {
        const std::string why = "another fleetvet run has this node's lock";
        for (const SuiteEntry& entry : entries) run.report_busy(entry.name, why);
        for (const HealthMonitor& watch : settings.monitors) {
            if (is_named(watch)) run.report_busy(watch.name, why);
        }
        return false;
    }

    const std::string possible_job = run.possible_job();
    std::vector<std::function<void()>> watch_ends;
    for (const HealthMonitor& watch : settings.monitors) {
        if (all_watches || is_named(watch)) watch_ends.push_back(run.begin(watch));
    }
    std::optional<platform::Deadline> deadline;
    if (settings.time_limit) deadline.emplace(called + *settings.time_limit);
    // Kept between calls, so that a rerun too starts on a node at rest.
    thread_local std::chrono::steady_clock::time_point last_load;
    for (const SuiteEntry& entry : entries) {
        if (!possible_job.empty()) {
            run.report_busy(entry.name, possible_job);
            continue;
        }
        const auto rested =
            std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - last_load);
        if (!platform::sleep_unless_interrupted(
                std::max(suite.settle - rested, settings.start - platform::current_time())))
            break;
        if (run.measure(entry)) last_load = std::chrono::steady_clock::now();
    }
    deadline.reset();
    for (const auto& end : watch_ends) {
        if (!platform::interrupted()) end();
    }
    return platform::interrupted();
}

}  // namespace fleetvet::agent
