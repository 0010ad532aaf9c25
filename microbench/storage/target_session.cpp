#include "microbench/storage/target_session.hpp"

#include "core/base/text.hpp"
#include "microbench/storage/volume/fault.hpp"
#include "microbench/storage/volume/folder.hpp"
#include "microbench/storage/volume/heartbeat.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/devices/mounts.hpp"

namespace fleetvet::microbench::storage {

using namespace std::chrono_literals;

namespace {

/// Of a measurement's time, that may go on credentials. It is below any tolerance.
constexpr double max_delay_share = 0.01;

std::string throttling_of(std::uint64_t requests) {
    return "the service throttled " + counted(requests, "request");
}

}  // namespace

ParameterLookup lookup_in(const Parameters& parameters) {
    return [&parameters](const std::string& name) { return parameters.text(name, ""); };
}

Duration stall_timeout(const Parameters& parameters) {
    return parameters.duration("stall_timeout", 30s);
}

Duration time_limit(const Parameters& parameters) {
    return parameters.duration("time_limit", 1h);
}

Duration max_wait(const Parameters& parameters) {
    return parameters.duration("max_wait", 2min);
}

std::uint64_t s3_part_bytes(const Parameters& parameters) {
    const std::uint64_t size_bytes = parameters.size_bytes("part_size", 16 * mebibyte);
    if (size_bytes < 5 * mebibyte || size_bytes > gibibyte)
        throw Error("part_size is from 5MiB to 1GiB, not {}", format_size(size_bytes));
    return size_bytes;
}

TargetSession::TargetSession(StorageTarget chosen, const Parameters& parameters)
    : target(std::move(chosen)),
      parameters(parameters),
      allowance_bytes_(parameters.size_bytes("max_written", 8 * gibibyte)),
      throttled_before_visit_(throttled_count()),
      throttled_before_measurement_(throttled_before_visit_) {
    const platform::Mount mount =
        is_s3(target.path) ? platform::Mount{"", "s3"} : platform::mount_of(target.path);
    blank_.device = target.name;
    blank_.model = std::string(platform::is_shared(target) ? shared_model_prefix : "") + mount.type;
    // A new id starts a past of its own, so that --dir on a slower disk is not taken for a decline.
    blank_.device_id = target.name == dir_target ? mount.type + ':' + mount.point : target.path;
}

StorageTarget TargetSession::origin() const {
    return read_target(target.origin(), lookup_in(parameters));
}

Volume& TargetSession::open(const std::string& location, const StorageTarget& as) {
    if (!is_s3(location)) return *volumes_.emplace_back(open_folder_volume(location));
    const std::string address = location.substr(5) + '/';
    const std::size_t slash = address.find('/');
    const std::pair key(as.name, address.substr(0, slash));
    if (!buckets_.contains(key)) {
        const RetryLimits limits{parameters.count("attempts", RetryLimits().attempts),
                                 parameters.count("attempts", RetryLimits().throttled_attempts),
                                 stall_timeout(parameters) / 2};
        buckets_.emplace(key, open_bucket(as, key.second, limits, s3_part_bytes(parameters)));
    }
    return *volumes_.emplace_back(
        open_s3_volume(buckets_.at(key), location.substr(std::min(location.size(), 5 + slash + 1))));
}

const Volume& TargetSession::view(const std::string& location, const StorageTarget& as) {
    return open(location, as);
}

Workspace TargetSession::make_workspace(const StorageTarget& where, std::uint64_t size_bytes) {
    if (where.read_only) throw Fault(Outcome::error, "{} is read-only, and is never written", where.name);
    return {open(where.path, where), size_bytes, time_limit(parameters),
            [this](const std::string& problem) { report({.outcome = Outcome::error, .detail = problem}); }};
}

void TargetSession::tidy() {
    if (!target.read_only) remove_dead_runs(open(target.path, target));
    if (!target.origin().empty()) remove_dead_runs(open(origin().path, origin()));
}

void TargetSession::spend(std::uint64_t size_bytes) {
    if (size_bytes > allowance_bytes_) {
        throw Fault(Outcome::error, "writing {} more would pass max_written; raise it, or lower the sizes",
                    format_size(size_bytes));
    }
    allowance_bytes_ -= size_bytes;
}

void TargetSession::begin_measurement() {
    throttled_before_measurement_ = throttled_count();
    measurement_start_ = Clock::now();
    delay_before_measurement_ = credential_delay();
    for (const auto& [name, bucket] : buckets_) bucket.client->forget_throttling();
}

std::string TargetSession::disturbance() const {
    if (const std::uint64_t throttled = throttled_count() - throttled_before_measurement_; throttled > 0)
        return throttling_of(throttled);
    const Clock::duration delay = credential_delay() - delay_before_measurement_;
    if (delay <= max_delay_share * (Clock::now() - measurement_start_)) return "";
    return fmt::format("requests waited {} for new credentials",
                       format_duration(std::chrono::ceil<Duration>(delay)));
}

void TargetSession::report(Record record) {
    if (const std::string cause = disturbance(); !cause.empty() && record.better != Better::unknown) {
        record.better = Better::unknown;
        record.detail = "not judged: " + cause;
        has_disturbed_result_ = true;
    }
    has_judged_result_ = has_judged_result_ || record.better != Better::unknown;
    if (!record.metric.empty()) record.metric = target.name + '_' + record.metric;
    record.device = blank_.device;
    record.model = blank_.model;
    record.device_id = blank_.device_id;
    emit(std::move(record));
}

void TargetSession::report(const std::string& metric, std::string unit, Better better,
                           std::vector<double> values, std::string detail) {
    report({.metric = metric,
            .unit = std::move(unit),
            .better = better,
            .values = std::move(values),
            .detail = std::move(detail)});
}

void TargetSession::report_timeout(Overrun overrun, const std::string& detail) {
    const std::uint64_t throttled = throttled_requests();
    if (throttled > 0 && (overrun == Overrun::late || is_throttling()))
        return report({.outcome = Outcome::busy, .detail = throttling_of(throttled) + ", and " + detail});
    report({.outcome = Outcome::timeout, .detail = detail});
}

std::uint64_t TargetSession::throttled_requests() const {
    return throttled_count() - throttled_before_visit_;
}

void TargetSession::report_requests() {
    if (buckets_.empty()) return;
    const std::uint64_t throttled = throttled_requests();
    if (throttled > 0 && !has_judged_result_) {
        report({.outcome = Outcome::busy,
                .detail =
                    "the service throttled every measurement, so none is judged; lower the load, or the "
                    "target's max_nodes"});
    } else if (has_disturbed_result_ && !has_judged_result_) {
        report(
            {.outcome = Outcome::error,
             .detail =
                 "every measurement waited for new credentials, so none is judged; give them a longer life"});
    }
    delay_before_measurement_ = credential_delay();
    double retries = 0;
    for (const auto& [name, bucket] : buckets_) retries += static_cast<double>(bucket.client->retries());
    // A service that throttles may also drop connections.
    throttled_before_measurement_ = retries > 0 ? throttled_before_visit_ : throttled_count();
    report("retries", "count", Better::lower, {retries});
    report(std::string(throttled_metric), "count", Better::unknown, {static_cast<double>(throttled)});
}

void TargetSession::report_throttling() {
    if (const std::uint64_t throttled = throttled_requests(); throttled > 0)
        report(std::string(throttled_metric), "count", Better::unknown, {static_cast<double>(throttled)});
}

CopyRemover::~CopyRemover() {
    const StorageTarget& target = visit_.target;
    if (target.copy_of.empty() || target.read_only) return;
    const CleaningUp undisturbed;
    try {
        Volume& replica = visit_.open(target.path, target);
        remove_run(replica, workspace_.name());
        remove_dead_runs(replica);
    } catch (const std::exception&) {
        return;  // A replica may refuse all writes, and then only replication can remove it.
    }
}

}  // namespace fleetvet::microbench::storage
