#include "microbench/gpu/runtime/gpus.hpp"

#include <cublasLt.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/gpu/runtime/fault.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench {
namespace {

using State = NodeGpu::State;
using Clock = std::chrono::steady_clock;

void set_variable(const char* name, const std::string& value, bool replace) {
    if (::setenv(name, value.c_str(), replace ? 1 : 0) != 0)
        throw Error("cannot set {}: {}", name, platform::last_system_error());
}

Record leaving_out(const NodeGpu& gpu, Outcome outcome, std::string_view reason) {
    Record record = gpu.record();
    record.outcome = outcome;
    record.detail = fmt::format("{} {}", gpu.name, reason);
    return record;
}

/// Why the census alone rules the GPU out, if it does.
std::optional<Record> objection_to(const NodeGpu& gpu) {
    if (gpu.state == State::broken || gpu.state == State::unusable) return gpu.problem_record();
    if (gpu.mig)
        return leaving_out(gpu, Outcome::unsupported, "is in MIG mode; only whole GPUs are measured");
    return std::nullopt;
}

/// One lost GPU keeps CUDA from starting at all, and one in MIG mode can hide the others, so CUDA is
/// shown only the rest. A choice of GPUs that was made for us stands.
void show_only_sound_gpus(const GpuEnumeration& census, GpuSurvey& survey) {
    if (std::getenv("CUDA_VISIBLE_DEVICES") != nullptr) return;
    std::vector<std::string> sound;
    for (const NodeGpu& gpu : census.gpus) {
        if (const auto objection = objection_to(gpu)) {
            survey.left_out.push_back(*objection);
        } else if (gpu.state == State::ready) {
            sound.push_back(gpu.uuid);
        }
    }
    if (!survey.left_out.empty()) set_variable("CUDA_VISIBLE_DEVICES", join(sound, ","), true);
    set_variable("CUDA_DEVICE_ORDER", "PCI_BUS_ID", true);
}

std::string spell(const cudaUUID_t& uuid) {
    std::string text = "GPU";
    for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
        text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
    }
    return text;
}

Versions library_versions(const GpuEnumeration& census) {
    int runtime = 0;
    check(cudaRuntimeGetVersion(&runtime), "cudaRuntimeGetVersion");
    const std::size_t blas = cublasLtGetVersion();
    Versions versions{{"cuda", fmt::format("{}.{}", runtime / 1000, runtime % 1000 / 10)},
                      {"cublaslt", fmt::format("{}.{}.{}", blas / 10000, blas / 100 % 100, blas % 100)}};
    if (census.nvml) versions["nvidia-driver"] = census.nvml->driver();
    return versions;
}

Gpu describe(int ordinal, const GpuEnumeration& census) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
    int fp64_ratio = 0;
    check(cudaDeviceGetAttribute(&fp64_ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal),
          "cudaDeviceGetAttribute");
    const std::string uuid = spell(properties.uuid);
    const std::string address =
        pci_address(static_cast<unsigned>(properties.pciDomainID), static_cast<unsigned>(properties.pciBusID),
                    static_cast<unsigned>(properties.pciDeviceID));
    // A MIG instance has a UUID of its own, and the address of its GPU.
    auto known = std::ranges::find(census.gpus, uuid, &NodeGpu::uuid);
    if (known == census.gpus.end()) known = std::ranges::find(census.gpus, address, &NodeGpu::address);
    NodeGpu identity = known != census.gpus.end() ? *known : NodeGpu{.name = fmt::format("gpu{}", ordinal)};
    if (identity.uuid.empty()) identity.uuid = uuid;
    if (identity.model.empty()) identity.model = properties.name;
    identity.address = address;
    const auto numa_node =
        parse_integer(platform::read_attribute(pci_folder(address) / "numa_node").value_or(""));
    return {.identity = identity,
            .nvml = identity.handle != nullptr ? census.nvml : nullptr,
            .versions = library_versions(census),
            .ordinal = ordinal,
            .capability = properties.major * 10 + properties.minor,
            .numa_node = static_cast<int>(numa_node.value_or(-1)),
            .multiprocessors = static_cast<std::size_t>(properties.multiProcessorCount),
            .memory_bytes = properties.totalGlobalMem,
            .l2_bytes = static_cast<std::size_t>(properties.l2CacheSize),
            .fast_fp64 = fp64_ratio <= 4};
}

/// A process that has just ended may hold its context a moment longer.
bool is_in_use(const Gpu& gpu, Clock::time_point patience_ends) {
    while (gpu.nvml) {
        const nvml::Answer processes = gpu.nvml->process_count(gpu.identity.handle);
        if (!processes || processes.value == 0) break;
        if (Clock::now() >= patience_ends) return true;
        std::this_thread::sleep_for(std::chrono::milliseconds{50});
    }
    return false;
}

/// These would change the arithmetic, and with it what a precision's name means.
void forget_precision_overrides() {
    for (const char* name :
         {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"}) {
        if (::unsetenv(name) != 0) throw Error("cannot unset {}: {}", name, platform::last_system_error());
    }
}

/// Ends the process unless it is destroyed in time. A call that hangs in the driver cannot be left.
class StartDeadline {
public:
    explicit StartDeadline(Duration patience)
        : watcher_([patience, started = started_.get_future()] {
              if (started.wait_for(patience) == std::future_status::ready) return;
              emit({.outcome = Outcome::timeout,
                    .detail = "the NVIDIA driver did not answer within " + format_duration(patience)});
              std::_Exit(0);
          }) {}
    ~StartDeadline() { started_.set_value(); }

private:
    std::promise<void> started_;
    std::jthread watcher_;
};

}  // namespace

Duration stall_timeout(const Parameters& parameters) {
    return parameters.duration("stall_timeout", std::chrono::seconds{120});
}

Record Gpu::record() const {
    Record about = identity.record();
    about.versions = versions;
    return about;
}

std::size_t Gpu::fitting(std::size_t wanted_bytes, std::size_t parts) const {
    while (wanted_bytes > memory_bytes / parts) wanted_bytes /= 2;
    return wanted_bytes;
}

GpuSurvey survey_gpus(const Parameters& parameters) {
    const Duration busy_wait = parameters.duration("busy_wait", std::chrono::seconds{2});
    const StartDeadline deadline(stall_timeout(parameters) + busy_wait);
    const GpuEnumeration census = enumerate_gpus();
    GpuSurvey survey;
    show_only_sound_gpus(census, survey);
    forget_precision_overrides();

    int count = 0;
    try {
        check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
    } catch (const GpuFault& fault) {
        const auto within_reach =
            std::ranges::count_if(census.gpus, [](const NodeGpu& gpu) { return gpu.state != State::hidden; });
        if (survey.left_out.empty() || std::ssize(survey.left_out) < within_reach) {
            Record absence = census.absence_record(fault.what());
            if (fault.kind() == FaultKind::setup) absence = fault.record({.action = Action::restart_fabric});
            survey.left_out.push_back(std::move(absence));
        }
        return survey;
    }
    const Clock::time_point patience_ends = Clock::now() + busy_wait;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        Gpu gpu = describe(ordinal, census);
        if (const auto objection = objection_to(gpu.identity)) {
            survey.left_out.push_back(*objection);
        } else if (is_in_use(gpu, patience_ends)) {
            survey.left_out.push_back(
                leaving_out(gpu.identity, Outcome::busy, "is in use by another process"));
        } else {
            survey.usable.push_back(std::move(gpu));
        }
    }
    if (count == 0) survey.left_out.push_back(census.absence_record("CUDA shows none"));
    return survey;
}

std::vector<Gpu> gpus_to_measure(const Parameters& parameters) {
    GpuSurvey survey = survey_gpus(parameters);
    for (const Record& record : survey.left_out) emit(record);
    return std::move(survey.usable);
}

}  // namespace fleetvet::microbench
