#include "agent/watch/passive_reading.hpp"

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "agent/benchmarks/collect.hpp"
#include "agent/health/fabric_manager.hpp"
#include "agent/health/gpu_health.hpp"
#include "agent/health/process_list.hpp"
#include "agent/health/rdma_health.hpp"
#include "agent/health/xid.hpp"
#include "agent/inventory/cohort.hpp"
#include "agent/state/node_lock.hpp"
#include "agent/state/private_file.hpp"
#include "agent/watch/counters.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "health/gpu_limits.hpp"
#include "health/gpu_status.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::agent {
namespace {

class PassiveReader {
public:
    PassiveReader(const AgentSettings& settings, const WatchState& seen, Duration timeout)
        : settings_(settings), seen_(seen), timeout_(timeout) {
        context_ = {take_inventory(settings.root, Processors::skip), settings.root, settings.state_folder,
                    settings.node};
        context_.environment =
            profile_additions(settings.profile, platform_settings(settings.root), context_.inventory);
        context_.environment["FLEETVET_ROOT"] = settings.root;
        reading_.time = platform::current_time();
        const Cohort cohort =
            derive_cohort(context_.inventory, cohort_file(settings.state_folder, settings.node));
        recall_gpu_vendor(cohort, settings.root, context_.inventory);
        reading_.cohort = settings.cohort.empty() ? cohort.name : settings.cohort;
        earlier_ = earlier_totals(context_, reading_.time);
        for (const platform::PciGpu& gpu : context_.inventory.gpus) {
            // Virtual functions come and go with their guests.
            const std::filesystem::path parent =
                settings.root / "sys/bus/pci/devices" / gpu.address / "physfn";
            if (std::error_code absent; !std::filesystem::is_symlink(parent, absent))
                reading_.gpus.insert(gpu.address);
        }
    }

    PassiveReading read() {
        add(gpu_health_monitor, &PassiveReader::gpus);
        add(rdma_health_monitor, &PassiveReader::ports);
        add(xid_monitor, &PassiveReader::kernel_log);
        try {
            keep_totals(context_, reading_.time, reading_.samples);
        } catch (const Error& error) {
            reading_.warnings.push_back(fmt::format("the counters' growth is not judged: {}", error.what()));
        }
        return std::move(reading_);
    }

    std::vector<Record> read_over(Duration span) {
        constexpr int looks = 4;  // at the gauges, which move with the job's steps
        context_.is_guest = true;
        const auto start = std::chrono::steady_clock::now();
        add(gpu_health_monitor, &PassiveReader::gpus);
        add(rdma_health_monitor, &PassiveReader::ports);
        earlier_ = {reading_.samples};
        const bool has_sources = !reading_.samples.empty();
        for (int look = 1; look <= looks && has_sources; ++look) {
            if (!platform::sleep_unless_interrupted(span / looks)) return {};
            if (look < looks && has_gpus_) add(gpu_health_monitor, &PassiveReader::gpus);
        }
        earlier_.elapsed = std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - start);
        if (has_sources) {
            reading_.records.clear();
            add(gpu_health_monitor, &PassiveReader::gpus);
            add(rdma_health_monitor, &PassiveReader::ports);
        }
        add(xid_monitor, &PassiveReader::kernel_log);
        add(gpu_health_monitor, &PassiveReader::gauges);
        return std::move(reading_.records);
    }

private:
    std::vector<Record> gauges() {
        std::vector<Record> merged;
        for (const Record& sample : reading_.samples) {
            if (!health::is_load_gauge(sample)) continue;
            const auto same = std::ranges::find_if(merged, [&](const Record& one) {
                return one.metric == sample.metric && one.device == sample.device;
            });
            if (same == merged.end())
                merged.push_back(sample);
            else
                same->values.push_back(sample.values.at(0));
        }
        return merged;
    }

    void add(std::string_view monitor, std::vector<Record> (PassiveReader::*source)()) {
        std::vector<Record> records;
        try {
            records = (this->*source)();
        } catch (const Error& error) {
            records = {{.outcome = Outcome::error, .detail = error.what()}};
        }
        for (Record& record : records) {
            record.benchmark = monitor;
            record.node = context_.node;
            record.cohort = reading_.cohort;
            record.time = reading_.time;
            record.run = "watch-" + format_time(reading_.time);
            record.versions.insert(context_.inventory.versions.begin(), context_.inventory.versions.end());
            reading_.records.push_back(std::move(record));
        }
    }

    /// A worker that hangs in a driver may outlive SIGKILL. No other is started while that one is there.
    [[nodiscard]] std::vector<Record> ask_worker(std::string_view worker, const char* benchmark) {
        const std::filesystem::path program = worker_program(worker);
        const std::string name = program.filename();
        const std::filesystem::path mark =
            node_folder(context_.state_folder, context_.node) / ("watch-hung-" + name);
        std::error_code ignored;
        if (hung_.contains(name) ||
            (std::filesystem::exists(mark, ignored) && has_process(context_.root, name))) {
            return {{.outcome = Outcome::timeout,
                     .detail = fmt::format("the {} of an earlier reading still hangs", name)}};
        }
        std::vector<Record> records = collect_records(benchmark, {.arguments = {program, benchmark},
                                                                  .environment = context_.environment,
                                                                  .timeout = timeout_,
                                                                  .grace = std::chrono::milliseconds{500}});
        if (records.empty()) return {{.outcome = Outcome::error, .detail = "the reading was interrupted"}};
        if (!context_.is_guest) std::filesystem::remove(mark, ignored);
        if (records.back().outcome != Outcome::timeout || !records.back().metric.empty()) return records;
        hung_.insert(name);
        try {
            if (!context_.is_guest) write_private_file(mark, "");
        } catch (const Error&) {
            return records;  // that the folder cannot be written is told with the totals
        }
        return records;
    }

    void keep_samples(const std::vector<Record>& records) {
        std::ranges::copy_if(records, std::back_inserter(reading_.samples),
                             [](const Record& record) { return record.outcome == Outcome::ok; });
    }

    /// The driver forgets a GPU that has left the bus, and may have logged nothing.
    [[nodiscard]] std::optional<Record> vanished_gpus() const {
        std::vector<std::string> gone;
        std::ranges::set_difference(seen_.gpus, reading_.gpus, std::back_inserter(gone));
        if (gone.empty()) return std::nullopt;
        Record record{.metric = lost_gpus_metric,
                      .outcome = Outcome::failed,
                      .detail = fmt::format("{} left the PCI bus in this boot: {}",
                                            counted(gone.size(), "GPU"), join(gone, ", "))};
        record.fault = FaultKind::lost;
        record.action = Action::reboot;
        return record;
    }

    std::vector<Record> gpus() {
        has_gpus_ = !context_.inventory.gpus.empty() || !seen_.gpus.empty();
        if (platform::FileLock::is_held(settings_.lock_files.empty() ? node_lock_files()
                                                                     : settings_.lock_files)) {
            if (!has_gpus_) return {};
            return {{.outcome = Outcome::busy,
                     .detail = "a run of fleetvet has the GPUs, and reads them itself"}};
        }
        std::vector<Record> now = ask_worker(context_.inventory.gpu_vendor->health_worker, "gpu-watch");
        has_gpus_ |= std::ranges::count(now, Outcome::unsupported, &Record::outcome) < std::ssize(now);
        if (!has_gpus_) return {};
        keep_samples(now);
        std::erase_if(now, health::is_load_gauge);
        std::vector<Record> records = health::gpu_health_between(earlier_.of(now), now, earlier_.elapsed);
        if (auto manager = fabric_manager_record(context_.root)) records.push_back(std::move(*manager));
        if (auto vanished = vanished_gpus()) records.push_back(std::move(*vanished));
        return records;
    }

    std::vector<Record> ports() {
        if (context_.inventory.rdma_devices.empty()) {
            if (!settings_.ports.names && settings_.ports.count == 0 && seen_.active_ports.empty()) return {};
            return {{.outcome = Outcome::unsupported, .detail = "this node has no RDMA card"}};
        }
        const std::vector<Record> now = ask_worker("network", rdma_health_monitor);
        keep_samples(now);
        return rdma_health_between(earlier_.of(now), now, "since the reading before");
    }

    std::vector<Record> kernel_log() {
        if (const auto problem = kernel_log_problem(context_.root)) {
            if (!has_gpus_) return {};
            return {{.outcome = Outcome::unsupported, .detail = *problem, .required = true}};
        }
        return watch_xids(context_)();
    }

    const AgentSettings& settings_;
    const WatchState& seen_;
    Duration timeout_;
    MonitorContext context_;
    EarlierTotals earlier_;
    PassiveReading reading_;
    std::set<std::string> hung_;
    bool has_gpus_ = false;
};

}  // namespace

PassiveReading read_passively(const AgentSettings& settings, const WatchState& seen, Duration timeout) {
    return PassiveReader(settings, seen, timeout).read();
}

std::vector<Record> read_as_guest(const AgentSettings& settings, Duration span) {
    constexpr std::chrono::seconds source_timeout{20};
    WatchState seen;
    try {
        seen = read_watch_state(node_folder(settings.state_folder, settings.node), settings.root);
    } catch (const Error&) {
        seen = {};  // another user's: only GPUs that have left the bus go unnoticed, and the peers show those
    }
    return PassiveReader(settings, seen, source_timeout).read_over(span);
}

}  // namespace fleetvet::agent
