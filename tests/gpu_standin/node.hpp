#pragma once

// The imaginary node that the stand-ins share. GPU_STANDIN describes it, in words such as
// "gpus=4 gpu2.gemm_speed=0.8"; node.cpp lists the settings. GPU_STANDIN_STATE names a folder for
// what must outlast a process, and GPU_STANDIN_MODEL the GPUs' product name. Under these lie the settings in
// $FLEETVET_ROOT/standin.conf, one a line, which replay.py writes from a real node's capture.

#include <array>
#include <atomic>
#include <string>
#include <string_view>

namespace fleetvet::standin {

inline constexpr int max_gpus = 16;

/// GPUs are numbered in PCI bus order. An unknown name ends the process.
[[nodiscard]] double setting(std::string_view name, int gpu = -1);
[[nodiscard]] inline bool is_set(std::string_view name, int gpu = -1) {
    return setting(name, gpu) != 0;
}

[[nodiscard]] int gpu_count();

/// The settings `model`, `uuid`, `serial`, `vbios` and `driver`. Empty where one is not given.
[[nodiscard]] std::string text_setting(std::string_view name, int gpu = -1);
[[nodiscard]] std::string model(int gpu);
[[nodiscard]] std::array<unsigned char, 16> uuid_bytes(int gpu);
[[nodiscard]] std::string uuid(int gpu);
[[nodiscard]] unsigned pci_bus(int gpu);

/// A rate with the GPU's own small, repeatable deviation, which `jitter` and `seed` set.
[[nodiscard]] double rate(std::string_view name, int gpu);

/// What this process has done to a GPU.
struct Usage {
    std::atomic<bool> has_context = false;
    std::atomic<bool> loaded = false;
    std::atomic<bool> dead = false;
    std::atomic<double> gemm_seconds = 0;
    std::atomic<long> products = 0;
    std::atomic<long> copies = 0;
    std::atomic<long> collectives = 0;
};
[[nodiscard]] Usage& usage(int gpu);

[[nodiscard]] bool is_overheated(int gpu);

/// Counts, across processes, how often something has happened to the GPU.
void remember(int gpu, std::string_view event);
[[nodiscard]] unsigned long long times_remembered(int gpu, std::string_view event);
[[nodiscard]] std::string state_folder();

[[nodiscard]] bool is_lost(int gpu);

[[noreturn]] void hang();

/// Says on standard error that a call broke the library's documented rules.
void complain(std::string_view rule);

template <typename Status>
[[nodiscard]] Status refuse(Status status, std::string_view rule) {
    complain(rule);
    return status;
}

/// Those still open at exit draw a complaint.
void count_handles(int change);

template <typename Handle>
[[nodiscard]] Handle* opened(Handle* handle) {
    count_handles(+1);
    return handle;
}

template <typename Handle>
void close_handle(Handle* handle) {
    count_handles(-1);
    delete handle;
}

}  // namespace fleetvet::standin
