#include "microbench/nvml/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/base/error.hpp"

namespace fleetvet::microbench::nvml {

std::optional<HardwareFault> hardware_fault_in(Status status) {
    switch (status) {
        case Status::gpu_is_lost: return HardwareFault{};
        case Status::reset_required: return HardwareFault{FaultKind::lost, Action::reset_gpu};
        case Status::insufficient_power: return HardwareFault{FaultKind::power, Action::check_power};
        case Status::irq_issue: return HardwareFault{FaultKind::other, Action::reboot};
        default: return std::nullopt;
    }
}

bool is_unavailable(Status status) {
    // A link or field number that the GPU or its driver does not know is an invalid argument.
    return status == Status::not_supported || status == Status::no_permission ||
           status == Status::blocked_by_system || status == Status::function_not_found ||
           status == Status::invalid_argument || status == Status::version_mismatch;
}

// The library stays mapped, since CUDA and NCCL open it too and it has threads of its own.
Library::Library() : handle_(::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE), ::dlclose) {
    if (!handle_) throw Error("the NVIDIA driver's library does not load ({})", ::dlerror());
    if (const Status status = call(init); status != Status::success) {
        throw Error("the NVIDIA driver does not answer ({})", describe(status));
    }
}

Library::~Library() {
    [[maybe_unused]] const Status nothing_left_to_do = call(shutdown);
}

void* Library::find(const char* symbol) const {
    return ::dlsym(handle_.get(), symbol);
}

Answer Library::field(Device device, unsigned field, unsigned scope) const {
    FieldValue value{.field = field, .scope = scope};
    if (const Status status = call(field_values, device, 1, &value); status != Status::success)
        return {status};
    if (value.status != Status::success) return {value.status};
    static_assert(std::endian::native == std::endian::little, "narrow members are the union's low bits");
    switch (value.type) {
        case ValueType::real: return {Status::success, std::bit_cast<double>(value.bits)};
        case ValueType::uint32:
        case ValueType::int32: return {Status::success, static_cast<double>(value.bits & UINT32_MAX)};
        case ValueType::uint16: return {Status::success, static_cast<double>(value.bits & UINT16_MAX)};
        case ValueType::ulong:
        case ValueType::uint64:
        case ValueType::int64: return {Status::success, static_cast<double>(value.bits)};
    }
    return {Status::not_supported};
}

std::string Library::text(Text function, Device device) const {
    std::array<char, text_size + 1> text{};
    return call(function, device, text.data(), text_size) == Status::success ? text.data() : "";
}

std::string Library::driver() const {
    std::array<char, text_size + 1> text{};
    return call(driver_version, text.data(), text_size) == Status::success ? text.data() : "";
}

Answer Library::clock_reasons(Device device) const {
    const Answer reasons = read<unsigned long long>(nvml::clock_reasons, device);
    return reasons.status == Status::function_not_found ? read<unsigned long long>(throttle_reasons, device)
                                                        : reasons;
}

Status Library::list_processes(ProcessList function, Device device, std::vector<unsigned>& pids) const {
    constexpr unsigned room = 64;  // a GPU that has more is in use, whoever they are
    std::array<ProcessInfo, room> listed{};
    unsigned count = room;
    const Status status = call(function, device, &count, listed.data());
    if (status != Status::success && status != Status::insufficient_size) return status;
    for (unsigned i = 0; i < std::min(count, room); ++i) pids.push_back(listed.at(i).pid);
    return Status::success;
}

Answer Library::process_count(Device device) const {
    std::vector<unsigned> pids;
    if (const Status status = list_processes(processes, device, pids); status != Status::success)
        return {status};
    const auto is_mps_server = [&](unsigned pid) {
        std::array<char, 1024> path{};
        return call(process_name, pid, path.data(), path.size() - 1) == Status::success &&
               std::string_view(path.data()).ends_with("nvidia-cuda-mps-server");
    };
    std::vector<unsigned> clients;
    if (std::ranges::any_of(pids, is_mps_server) &&
        list_processes(mps_clients, device, clients) == Status::success) {
        std::erase_if(
            pids, [&](unsigned pid) { return is_mps_server(pid) || std::ranges::count(clients, pid) > 0; });
    }
    return {Status::success, static_cast<double>(pids.size() + clients.size())};
}

std::string Library::describe(Status status) const {
    const auto words = reinterpret_cast<const char* (*)(Status)>(find("nvmlErrorString"));
    return fmt::format("NVML error {}: {}", static_cast<int>(status), words != nullptr ? words(status) : "");
}

}  // namespace fleetvet::microbench::nvml
