#pragma once

// The health of AMD GPUs, from amdgpu's files in sysfs. Most ask the GPU's firmware, and so can hang.
//
// Three files are never read: `xgmi_error` clears the counter that it shows, `pcie_bw` takes over the GPU's
// performance counters for a second, and debugfs's `amdgpu_gpu_recover` resets the GPU. The counts in `ras/`
// are the driver's own sums, which reading leaves as they are.

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::microbench::amdgpu {

/// The errors of one block of a GPU, since the driver was loaded.
struct RasCounts {
    double uncorrected = 0;
    double corrected = 0;
    double deferred = 0;  ///< Uncorrectable, but found before anything used the data.
};

/// From ras/BLOCK_err_count or ras/aca_BLOCK. Nothing if it has no counts, as during a reset.
[[nodiscard]] std::optional<RasCounts> parse_ras_counts(std::string_view text);

struct BadPages {
    double all = 0;
    double unreserved = 0;  ///< That the driver has not taken out of use.
};

/// From ras/gpu_vram_bad_pages. Nothing if a line is no page's.
[[nodiscard]] std::optional<BadPages> parse_bad_pages(std::string_view text);

/// One reading of `gpu-health`, whose counters hold totals. Only `watch` wants the gauges of load.
[[nodiscard]] std::vector<Record> read_health(const std::filesystem::path& root, bool with_load);

/// The records of `gpu-use`: how many processes compute on each GPU.
[[nodiscard]] std::vector<Record> count_processes(const std::filesystem::path& root);

}  // namespace fleetvet::microbench::amdgpu
