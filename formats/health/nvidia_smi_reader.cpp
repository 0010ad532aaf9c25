#include <algorithm>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "formats/health/health_readers.hpp"
#include "formats/health/nvidia_smi_status.hpp"
#include "formats/text/text_file.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/tool_run.hpp"
#include "health/gpu_limits.hpp"
#include "health/readings.hpp"
#include "platform/devices/pci.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

/// What nvidia-smi says beside its output, by the GPU's address.
struct SmiComplaints {
    std::map<std::string, std::string> unreachable;  // with the reason
    std::vector<std::string> corrupt_inforoms;
};

SmiComplaints complaints_in(std::string_view text) {
    static const platform::Regex unreachable(
        R"(^Unable to determine the device handle for GPU(?:\d+: | )?([[:xdigit:]]{4,}:[[:xdigit:]:.]+): (.{1,200}))");
    static const platform::Regex corrupt(R"(^WARNING: infoROM is corrupted at gpu (\S+))");
    SmiComplaints complaints;
    for_each_line(text, [&](std::string_view line, bool) {
        if (const auto found = unreachable.find(line))
            complaints.unreachable[platform::pci_slot_of((*found)[1])] = printable((*found)[2]);
        if (const auto address = corrupt.group_in(line); !address.empty())
            complaints.corrupt_inforoms.push_back(platform::pci_slot_of(address));
    });
    return complaints;
}

/// In bus order, with those that nvidia-smi could not reach. Such a one has only its subject's outcome.
std::vector<health::GpuStatus> gpus_of(const SmiCapture& capture, const SmiComplaints& complaints) {
    std::vector<health::GpuStatus> gpus;
    for (const SmiCapture::Gpu& gpu : capture.gpus) {
        health::GpuStatus& status = gpus.emplace_back(status_in(gpu));
        if (status.subject.outcome == Outcome::failed) status.subject.detail = "GPU is lost";
        if (std::ranges::count(complaints.corrupt_inforoms, status.subject.address) > 0)
            status.inforom_corrupt = {Outcome::ok, 1};
    }
    const auto address_of = [](const health::GpuStatus& gpu) -> const std::string& {
        return gpu.subject.address;
    };
    for (const auto& [address, reason] : complaints.unreachable) {
        if (std::ranges::count(gpus, address, address_of) > 0) continue;
        const Outcome outcome =
            fault_in_message(reason) == FaultKind::lost ? Outcome::failed : Outcome::error;
        gpus.push_back({.subject = {.outcome = outcome, .detail = reason, .address = address}});
    }
    std::ranges::sort(gpus, platform::pci_address_less, address_of);
    if (std::ranges::adjacent_find(gpus, {}, address_of) != gpus.end())
        throw Error("the capture has two GPUs at one address; give each node a file of its own");
    return gpus;
}

void check_whole(const SmiCapture& capture, std::size_t found) {
    const auto attached = parse_integer(smi_text(capture.header, {"attached_gpus"}));
    if (!attached || found == 0) throw Error("the capture is cut off: it shows no GPU");
    if (std::cmp_less(found, *attached)) {
        throw Error(
            "the capture is cut off or partial: it shows {} of {} attached GPUs; save all that "
            "`nvidia-smi -q` prints, without -i",
            found, *attached);
    }
}

/// The model and the size of the board, so that a node that has lost a GPU stays among its peers.
std::string cohort_of(const std::vector<health::GpuStatus>& gpus) {
    const auto named =
        std::ranges::find_if(gpus, [](const health::GpuStatus& gpu) { return !gpu.subject.model.empty(); });
    return named == gpus.end() ? "" : health::cohort_of_model(named->subject.model, gpus.size());
}

/// With totals for counters, as fleetvet-nvml prints them.
std::vector<Record> reading_of(const SmiCapture& capture, const SmiComplaints& complaints) {
    std::vector<health::GpuStatus> gpus = gpus_of(capture, complaints);
    const bool has_listing = !capture.header.empty() || !capture.gpus.empty() || gpus.empty();
    if (has_listing) check_whole(capture, gpus.size());
    std::vector<Record> records;
    std::size_t working = 0;
    for (std::size_t index = 0; index < gpus.size(); ++index) {
        Record& subject = gpus[index].subject;
        if (has_listing) subject.device = fmt::format("gpu{}", index);
        if (subject.outcome == Outcome::ok) {
            ++working;
            std::ranges::move(gpu_status_records(gpus[index]), std::back_inserter(records));
            continue;
        }
        subject.detail =
            fmt::format("the driver cannot reach the GPU at {} ({})", subject.address, subject.detail);
        if (subject.outcome == Outcome::failed) {
            subject.fault = FaultKind::lost;
            subject.action = Action::reboot;
        }
        records.push_back(subject);
    }
    if (has_listing) records.push_back(health::gpu_count_record(working));
    // nvidia-smi leaves out much that NVML tells, so what it lacks says nothing of the GPU.
    std::erase_if(records, [](const Record& record) { return record.outcome == Outcome::unsupported; });
    const std::string stamp = smi_text(capture.header, {"timestamp"});
    const std::string driver = smi_text(capture.header, {"driver_version", "kmd_version"});
    const Time time = stamp.empty() ? unknown_time : parse_time(stamp);
    const std::string cohort = cohort_of(gpus);
    for (Record& record : records) {
        record.benchmark = gpu_health_monitor;
        record.time = time;
        record.cohort = cohort;
        if (!driver.empty()) record.versions["nvidia-driver"] = driver;
    }
    return records;
}

std::vector<Record> smi_records(std::string_view text) {
    const SmiComplaints complaints = complaints_in(text);
    std::vector<SmiCapture> captures = find_smi_captures(text);
    // Older drivers print nothing else once a GPU is lost.
    if (captures.empty() && !complaints.unreachable.empty()) captures.emplace_back();
    if (captures.empty()) throw Error("it contains nothing that `nvidia-smi -q` prints");
    std::vector<Record> first = reading_of(captures.front(), complaints);
    std::vector<Record> lasting_failures;
    for (const SmiCapture& capture : captures) {
        for (const Record& record : reading_of(capture, complaints)) {
            const auto same = std::ranges::find(first, record.device, &Record::device);
            if (same == first.end() || (!record.device_id.empty() && same->device_id != record.device_id))
                throw Error("its captures show different GPUs; give each node a file of its own");
            if (record.outcome == Outcome::failed && !health::can_pass(record.fault))
                lasting_failures.push_back(record);
        }
    }
    std::vector<Record> last = reading_of(captures.back(), complaints);
    if (last[0].time < first[0].time) std::swap(first, last);
    const Time end = last[0].time;
    const Duration elapsed = end - first[0].time;
    std::vector<Record> records =
        elapsed == Duration::zero() ? health::gpu_health_of(std::move(last))
                                    : health::gpu_health_between(std::move(first), std::move(last), elapsed);
    health::keep_failures(lasting_failures, records);
    for (Record& record : records) record.time = end;
    return records;
}

}  // namespace

bool looks_like_nvidia_smi(std::string_view text) {
    static const platform::Regex mark(
        R"((?m)^\s*(?:=+NVSMI LOG=+|<nvidia_smi_log>|<!DOCTYPE nvidia_smi_log|Unable to determine the device handle for GPU))");
    return mark.is_in(text.substr(0, 1 << 20));
}

Reading read_nvidia_smi(std::string_view text, const std::string& file, const ImportOptions& options) {
    std::vector<Record> records;
    try {
        records = smi_records(text);
    } catch (const Error& error) {
        throw Error("{}: {}", file, error.what());
    }
    // Boards with different firmware are stored apart, and are still one reading.
    const std::string run = "capture-" + digest_of(text, "").substr(0, 12);
    for (Record& record : records) record.run = run;
    return {health_snapshots(std::move(records), file, options)};
}

}  // namespace fleetvet::formats
