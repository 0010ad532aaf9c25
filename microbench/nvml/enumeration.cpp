#include "microbench/nvml/enumeration.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/devices/pci.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench {
namespace {

namespace fs = std::filesystem;
using State = NodeGpu::State;

std::string bound_driver(const std::string& address) {
    std::error_code unbound;
    return fs::read_symlink(pci_folder(address) / "driver", unbound).filename();
}

/// NVML often has only "Unknown Error" for such a GPU.
bool is_off_the_bus(const std::string& address) {
    return !address.empty() && platform::is_off_the_bus(pci_folder(address));
}

NodeGpu ask_driver(const nvml::Library& library, unsigned index) {
    NodeGpu gpu;
    const nvml::Status status = library.call(nvml::device_by_index, index, &gpu.handle);
    if (status == nvml::Status::no_permission || status == nvml::Status::blocked_by_system) {
        return {.state = State::hidden};
    }
    if (status != nvml::Status::success) {
        const auto fault = nvml::hardware_fault_in(status);
        return {.state = fault ? State::broken : State::unusable,
                .problem = "the driver cannot reach it (" + library.describe(status) + ")",
                .fault = fault.value_or(nvml::HardwareFault{})};
    }
    gpu.uuid = library.text(nvml::uuid, gpu.handle);
    gpu.model = library.text(nvml::name, gpu.handle);
    if (nvml::PciInfo pci{}; library.call(nvml::pci_info, gpu.handle, &pci) == nvml::Status::success) {
        gpu.address = pci_address(pci.domain, pci.bus, pci.device);
    }
    unsigned current = 0;
    unsigned pending = 0;
    gpu.mig =
        library.call(nvml::mig_mode, gpu.handle, &current, &pending) == nvml::Status::success && current != 0;
    if (const auto loss = loss_of(library, gpu)) {
        gpu.state = State::broken;
        gpu.problem = "it has stopped answering (" + loss->proof + ")";
        gpu.fault = loss->fault;
    }
    return gpu;
}

/// A GPU that is on the bus and that NVML leaves out is kept from us, or else has failed to start.
NodeGpu explain_unlisted(const std::string& address) {
    NodeGpu gpu{.address = address, .state = State::hidden};
    const std::string driver = bound_driver(address);
    if (driver.find("vfio") != std::string::npos) return gpu;  // it belongs to a virtual machine
    if (driver != "nvidia") {
        gpu.state = State::unusable;
        gpu.problem = fmt::format("{} is on the PCI bus, with {} bound to it", address,
                                  driver.empty() ? "no driver" : "the driver " + driver);
        return gpu;
    }
    const auto information = platform::read_attribute(platform::system_root() / "proc/driver/nvidia/gpus" /
                                                      address / "information");
    for (const std::string& line : split(information.value_or(""), '\n')) {
        constexpr std::string_view label = "Device Minor:";
        if (!line.starts_with(label)) continue;
        const fs::path file =
            platform::system_root() / fmt::format("dev/nvidia{}", trim(line.substr(label.size())));
        const platform::FileDescriptor device(::open(file.c_str(), O_RDWR | O_CLOEXEC));
        if (!device && (errno == EPERM || errno == EACCES || errno == ENOENT)) break;
        gpu.state = !device && errno == EIO ? State::broken : State::unusable;
        gpu.problem =
            fmt::format("{} is on the PCI bus, but the driver has not started it{}; see the kernel log",
                        address, device ? "" : " (" + platform::last_system_error() + ")");
    }
    return gpu;
}

/// NVML's list in bus order. One that cannot tell its address keeps its place in the list.
void sort_by_address(std::vector<NodeGpu>& listed) {
    for (auto first = listed.begin(); first != listed.end(); ++first) {
        for (auto later = first + 1; later != listed.end(); ++later) {
            if (!later->address.empty() && platform::pci_address_less(later->address, first->address))
                std::iter_swap(first, later);
        }
    }
}

/// Adds the GPUs that only the bus knows. A bus that lacks some of NVML's is a sandbox's, and is ignored.
std::vector<NodeGpu> merge(std::vector<NodeGpu> listed, const std::vector<platform::PciGpu>& bus) {
    sort_by_address(listed);
    const auto on_bus = [&](const NodeGpu& gpu) {
        return gpu.address.empty() || std::ranges::count(bus, gpu.address, &platform::PciGpu::address) > 0;
    };
    if (bus.size() < listed.size() || !std::ranges::all_of(listed, on_bus)) return listed;
    std::vector<NodeGpu> all;
    auto next = listed.begin();
    for (const platform::PciGpu& slot : bus) {
        const std::string& address = slot.address;
        const bool known = std::ranges::find(listed, address, &NodeGpu::address) != listed.end();
        if (next == listed.end() || (!known && !next->address.empty())) {
            all.push_back(explain_unlisted(address));
        } else if (known && next->address != address) {
            return listed;
        } else {
            all.push_back(*next++);
            all.back().address = address;
        }
    }
    return next == listed.end() ? all : listed;
}

}  // namespace

std::string pci_address(unsigned domain, unsigned bus, unsigned device) {
    return fmt::format("{:04x}:{:02x}:{:02x}.0", domain, bus, device);
}

fs::path pci_folder(const std::string& address) {
    return platform::system_root() / "sys/bus/pci/devices" / address;
}

std::optional<GpuLoss> loss_of(const nvml::Library& library, const NodeGpu& gpu) {
    // Names and addresses come from a cache, so ask for something that the GPU itself must answer.
    const nvml::Answer answer = library.read(nvml::temperature, gpu.handle, nvml::sensor_gpu);
    if (const auto fault = nvml::hardware_fault_in(answer.status))
        return GpuLoss{library.describe(answer.status), *fault};
    if (!answer && is_off_the_bus(gpu.address)) return GpuLoss{"it has fallen off the PCI bus"};
    return std::nullopt;
}

Record NodeGpu::problem_record() const {
    Record about = record();
    about.outcome = state == State::broken ? Outcome::failed : Outcome::error;
    about.detail = fmt::format("{} is lost: {}", name, problem);
    if (state == State::broken) {
        about.fault = fault.kind;
        about.action = fault.action;
    }
    return about;
}

Record GpuEnumeration::absence_record(const std::string& reason) const {
    if (gpus.empty()) return {.outcome = Outcome::unsupported, .detail = "no NVIDIA GPU: " + reason};
    return {.outcome = Outcome::error,
            .detail = fmt::format("this node has {}, and none can be used: {}",
                                  counted(gpus.size(), "NVIDIA GPU"), reason)};
}

GpuEnumeration enumerate_gpus() {
    GpuEnumeration census;
    std::vector<NodeGpu> listed;
    try {
        auto library = std::make_shared<const nvml::Library>();
        const nvml::Answer count = library->read(nvml::device_count);
        if (!count)
            throw Error("the NVIDIA driver cannot count its GPUs ({})", library->describe(count.status));
        for (unsigned index = 0; index < count.value; ++index) listed.push_back(ask_driver(*library, index));
        census.nvml = std::move(library);
    } catch (const Error& error) {
        census.driver_problem = error.what();
    }
    const std::vector<platform::PciGpu> bus = platform::find_pci_gpus(platform::system_root(), nvidia_vendor);
    if (census.nvml) {
        census.gpus = merge(std::move(listed), bus);
    } else {
        for (const platform::PciGpu& slot : bus) census.gpus.push_back({.address = slot.address});
    }
    for (std::size_t place = 0; place < census.gpus.size(); ++place) {
        NodeGpu& gpu = census.gpus[place];
        gpu.name = fmt::format("gpu{}", place);
        if (gpu.state == State::unusable && is_off_the_bus(gpu.address)) {
            gpu.state = State::broken;
            gpu.problem = "it has fallen off the PCI bus at " + gpu.address;
        }
    }
    return census;
}

}  // namespace fleetvet::microbench
