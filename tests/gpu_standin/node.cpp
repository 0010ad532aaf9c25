#include "tests/gpu_standin/node.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "microbench/gpu/runtime/elements.hpp"

namespace fleetvet::standin {
namespace {

using Settings = std::map<std::string, double, std::less<>>;

struct Layer {
    Settings numbers;
    std::map<std::string, std::string, std::less<>> texts;
};

/// The rates are far below any real GPU's, so that tiny buffers make steps of a realistic length.
Settings defaults() {
    return {
        {"gpus", 8},
        {"memory", 1 << 20},
        {"capability", 90},
        {"multiprocessors", 2},
        {"cublaslt_version", 0},  // such as 120600; at 0, that of the headers
        {"cudnn_version", 91900},
        {"gemm", 5e6},    // operations a second in 16 bits
        {"hbm", 1e7},     // bytes a second, as are the next three
        {"pcie", 1e6},    // to the device over 16 lanes; 0.8 of it the other way
        {"nvlink", 4e6},  // a kernel reaches 0.9 of this and of `pcie`
        {"collective", 2e6},
        {"launch", 2e-6},  // seconds for a kernel that moves nothing
        {"gap", 1e-3},     // seconds that a launch adds unless it is queued behind a gate
        {"jitter", 0},
        {"seed", 0},
        {"peer_access", 1},
        {"nvlinks", 18},
        {"nvlink5", 0},      // link errors come only as Blackwell's fields
        {"idle_state", 0},   // at 8, an idle GPU lowers its PCIe link
        {"synchronous", 0},  // every launch waits for its kernel
        {"late_gates", 0},   // this many gates in a row, from a stream's fifth, run to their limit
        {"persistence", 1},  // at 0, each process finds the volatile counters cleared
        {"coherent", 0},     // its memory is a NUMA node of the host
        {"mps", 0},          // 1: an idle MPS server; 2: one with a client
        // What NVML answers. Below 0 is "not supported".
        {"pci_domain", 0},
        {"pci_bus", -1},
        {"state", 0},
        {"pcie_max_width", 16},
        {"pcie_generation", 5},
        {"pcie_max_generation", 5},
        {"pcie_replays", 11},
        {"ecc_older", 7},
        {"rows_corrected", 2},
        {"rows_uncorrected", 1},
        {"power_limit", 100},
        {"sm_clock", 1000},
        {"fabric_state", 0},
        {"fabric_status", 0},
        {"fabric_health", 0},
        {"fabric_version", 3},  // the newest that the driver knows
        {"sw_thermal_us", 0},
        {"power_brake_us", 0},
        // Faults. Where one is a number of products, it strikes at that product.
        {"no_driver", 0},
        {"gemm_speed", 1},
        {"sag_after", 1e9},  // seconds of products, after which they run at 0.7
        {"pcie_width", 16},
        {"nvlink_speed", 1},
        {"weak_peer", -1},     // the link to this GPU runs at half speed
        {"stutter_every", 0},  // one product in so many takes ten times as long
        {"flip_at", 0},
        {"idle_product_at", 0},  // this product writes nothing
        {"wrong_products", 0},   // 1: one result is always wrong; 2: only where inputs are not whole
        {"bad_sm", -1},          // in gpu-integrity, it gets one bit of one result wrong
        {"bad_sm_once_in", 1},   // so many launches, at random
        {"all_sms_wrong", 0},    // all of them do, alike
        {"idle_sms", 0},         // so many get no work
        {"cudnn_flip_at", 0},    // this launch of cuDNN's flips a bit of one result; at -1, every launch
        {"cudnn_flip_bit", 0},
        {"cudnn_tile", 1},    // the knob of the engine that cuDNN chooses
        {"cudnn_cudart", 0},  // the CUDA release that cuDNN was built for, if not ours
        {"stuck_bit", 0},
        {"coupled_bit", 0},  // setting a bit of the first piece of memory sets it in the second
        {"leaky_bit", 0},    // a bit that has been set for so many seconds of real time is cleared
        {"corrupt_copies", 0},
        {"corrupt_copy_at",
         0},  // only this copy, counting those within the device, but none of pageable memory
        {"corrupt_collectives", 0},
        {"corrupt_collective_at", 0},  // only this one, counting those of more than one value
        {"idle_collective_at", 0},     // this one writes nothing
        {"hang_at", 0},
        {"hang_collectives", 0},
        {"hang_abort", 0},
        {"hang_nvml", 0},
        {"lost", 0},
        {"lost_at", 0},
        {"lost_status", 0},   // what NVML says of a lost GPU, in place of "GPU is lost"
        {"lost_unknown", 0},  // NVML has only "Unknown Error" for a lost GPU
        {"ecc_error_at", 0},
        {"intruder_at", 0},
        {"intruder_after", -1},  // another process arrives once this other GPU has had work
        {"busy", 0},
        {"memory_taken", 0},
        {"mig", 0},
        {"hidden", 0},
        {"ecc", 1},
        {"ecc_corrected", 0},
        {"ecc_per_load", 0},  // corrected errors for each process that loads the GPU
        {"nvlink_errors_per_load", 0},
        {"ecc_uncorrected", 0},
        {"remap_pending", 0},
        {"remap_failed", 0},
        {"recovery_action", 0},
        {"nvlink_recoveries_per_load", 0},
        {"pcie_replays_per_load", 0},
        {"power_brake_us_per_load", 0},
        {"sram_threshold", 0},
        {"channel_repair", 0},
        {"tpc_repair", 0},
        {"unrepairable", 0},
        {"inforom_corrupt", 0},
        {"power_brake", 0},
        {"hw_thermal", 0},
        {"crash_at", 0},
        {"system_not_ready", 0},
    };
}

std::string variable(const char* name, const char* fallback) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : fallback;
}

[[noreturn]] void stop(const std::string& name) {
    complain("there is no setting " + name);
    std::abort();
}

/// The node's settings first, then each GPU's.
std::array<Layer, max_gpus + 1> read_settings() {
    std::array<Layer, max_gpus + 1> all{Layer{defaults()}};
    const auto set = [&](const std::string& word) {
        const std::size_t equals = word.find('=');
        const std::size_t dot = word.substr(0, equals).find('.');
        const std::string name = word.substr(0, equals).substr(dot + 1);
        const bool is_text =
            name == "model" || name == "uuid" || name == "serial" || name == "vbios" || name == "driver";
        if ((!is_text && !all[0].numbers.contains(name)) || equals == std::string::npos) stop(word);
        Layer& layer = all.at(dot == std::string::npos ? 0 : 1 + std::stoul(word.substr(3)));
        if (is_text) {
            layer.texts[name] = word.substr(equals + 1);
        } else {
            layer.numbers[name] = std::stod(word.substr(equals + 1));
        }
    };
    std::ifstream replayed(variable("FLEETVET_ROOT", "") + "/standin.conf");
    for (std::string line; std::getline(replayed, line);) set(line);
    std::istringstream words(variable("GPU_STANDIN", ""));
    for (std::string word; words >> word;) set(word);
    return all;
}

const Layer& layer_of(int gpu) {
    static const auto all = read_settings();
    return all.at(gpu < 0 ? 0 : static_cast<std::size_t>(gpu) + 1);
}

std::string event_file(int gpu, std::string_view event) {
    return state_folder() + "/gpu" + std::to_string(gpu) + "." + std::string(event);
}

std::uint64_t hash_of(int gpu, std::uint64_t salt) {
    return microbench::scramble(microbench::scramble(static_cast<std::uint64_t>(setting("seed"))) +
                                static_cast<std::uint64_t>(gpu) * 1000 + salt);
}

struct HandleCount {
    std::atomic<int> open = 0;
    ~HandleCount() {
        if (open != 0) complain(std::to_string(open) + " handles were never released");
    }
} handles;

}  // namespace

double setting(std::string_view name, int gpu) {
    for (const int layer : {gpu, -1}) {
        const Settings& settings = layer_of(layer).numbers;
        if (const auto found = settings.find(name); found != settings.end()) return found->second;
    }
    stop(std::string(name));
}

int gpu_count() {
    return static_cast<int>(setting("gpus"));
}

std::string text_setting(std::string_view name, int gpu) {
    for (const int layer : {gpu, -1}) {
        const auto& texts = layer_of(layer).texts;
        if (const auto found = texts.find(name); found != texts.end()) return found->second;
    }
    return "";
}

std::string model(int gpu) {
    const std::string given = text_setting("model", gpu);
    return given.empty() ? variable("GPU_STANDIN_MODEL", "Stand-in GPU") : given;
}

unsigned pci_bus(int gpu) {
    return static_cast<unsigned>(setting("pci_bus", gpu) < 0 ? 0x10 + 8 * gpu : setting("pci_bus", gpu));
}

std::array<unsigned char, 16> uuid_bytes(int gpu) {
    auto bytes =
        microbench::same_bits<std::array<unsigned char, 16>>(std::array{hash_of(gpu, 0), hash_of(gpu, 1)});
    std::string given = text_setting("uuid", gpu);
    std::erase(given, '-');
    for (std::size_t i = 0; !given.empty() && i < bytes.size(); ++i)
        bytes.at(i) = static_cast<unsigned char>(std::stoul(given.substr(3 + 2 * i, 2), nullptr, 16));
    return bytes;
}

std::string uuid(int gpu) {
    std::string text = "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (const unsigned char byte : uuid_bytes(gpu)) {
        for (const int digit : {byte >> 4, byte & 15}) text[text.find('x')] = "0123456789abcdef"[digit];
    }
    return text;
}

double rate(std::string_view name, int gpu) {
    const double deviation = static_cast<double>(hash_of(gpu, 2 + name.size()) % 2001) / 1000 - 1;
    return setting(name, gpu) * (1 + setting("jitter") * deviation);
}

Usage& usage(int gpu) {
    static std::array<Usage, max_gpus> all;
    return all.at(static_cast<std::size_t>(gpu));
}

bool is_overheated(int gpu) {
    return usage(gpu).gemm_seconds > setting("sag_after", gpu);
}

std::string state_folder() {
    return variable("GPU_STANDIN_STATE", "");
}

void remember(int gpu, std::string_view event) {
    if (!state_folder().empty()) std::ofstream(event_file(gpu, event), std::ios::app) << '.';
}

unsigned long long times_remembered(int gpu, std::string_view event) {
    std::error_code never;
    const auto size = state_folder().empty() ? 0 : std::filesystem::file_size(event_file(gpu, event), never);
    return never ? 0 : size;
}

bool is_lost(int gpu) {
    return is_set("lost", gpu) ||
           (is_set("lost_at", gpu) && (usage(gpu).dead || times_remembered(gpu, "lost") > 0));
}

void hang() {
    for (;;) ::pause();
}

void complain(std::string_view rule) {
    std::fprintf(stderr, "stand-in refuses: %.*s\n", static_cast<int>(rule.size()), rule.data());
}

void count_handles(int change) {
    handles.open += change;
}

}  // namespace fleetvet::standin
