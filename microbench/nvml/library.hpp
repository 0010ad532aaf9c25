#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/results/fault.hpp"
#include "microbench/nvml/api.hpp"

namespace fleetvet::microbench::nvml {

/// A number from NVML. "Not supported" is not zero, so `value` counts only on success.
struct Answer {
    Status status = Status::not_supported;
    double value = 0;

    explicit operator bool() const { return status == Status::success; }
};

/// How a GPU is out of order. By default it has fallen off the bus.
struct HardwareFault {
    FaultKind kind = FaultKind::lost;
    Action action = Action::reboot;
};

/// Nothing unless the status proves that the GPU itself is out of order.
[[nodiscard]] std::optional<HardwareFault> hardware_fault_in(Status status);

/// Whether the status says only that this GPU, driver or user cannot give the answer.
[[nodiscard]] bool is_unavailable(Status status);

/// The driver's NVML, opened at run time. Safe from any thread. Any call may hang on a sick GPU, so
/// this belongs in workers, which run under a deadline.
class Library {
public:
    /// Throws `Error` with the cause if the library is absent or the driver does not answer.
    Library();
    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;
    ~Library();

    /// Gives `function_not_found` where the driver is too old to have the function.
    template <typename... Arguments>
    [[nodiscard]] Status call(Function<Arguments...> function,
                              std::type_identity_t<Arguments>... arguments) const {
        const auto entry = reinterpret_cast<Status (*)(Arguments...)>(find(function.name));
        return entry != nullptr ? entry(arguments...) : Status::function_not_found;
    }

    /// For a function whose last argument receives an `unsigned`, or with `Number`, a wider number.
    template <typename Number = unsigned, typename Entry, typename... Arguments>
    [[nodiscard]] Answer read(Entry function, Arguments... arguments) const {
        Number number = 0;
        const Status status = call(function, arguments..., &number);
        return {status, static_cast<double>(number)};
    }

    [[nodiscard]] Answer field(Device device, unsigned field, unsigned scope = 0) const;

    /// Empty where NVML does not tell.
    [[nodiscard]] std::string text(Text function, Device device) const;
    [[nodiscard]] std::string driver() const;

    /// The bits of why the clocks are held back now.
    [[nodiscard]] Answer clock_reasons(Device device) const;

    /// How many processes compute on the GPU. An MPS server stays listed when it is idle, so its clients
    /// count in its place.
    [[nodiscard]] Answer process_count(Device device) const;

    [[nodiscard]] std::string describe(Status status) const;

private:
    [[nodiscard]] Status list_processes(ProcessList function, Device device,
                                        std::vector<unsigned>& pids) const;
    [[nodiscard]] void* find(const char* symbol) const;

    std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace fleetvet::microbench::nvml
