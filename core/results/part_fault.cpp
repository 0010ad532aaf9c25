#include "core/results/part_fault.hpp"

#include "core/results/storage_target.hpp"

namespace fleetvet::inline core {

FaultKind part_fault_in(const Series& series, const Snapshot::Remark& remark) {
    // Data that changed on its way may be the fault of either end, or of what lies between.
    if (series.outcome != Outcome::failed || !series.peer.empty() || !series.group.empty() ||
        is_storage_benchmark(series.benchmark))
        return FaultKind::none;
    if (remark.fault == FaultKind::corruption) return FaultKind::corruption;
    // With another kind, the GPU only failed to answer for that metric. Older records have no kind.
    const bool is_failed_remap = series.metric == "remap_failed" &&
                                 (remark.fault == FaultKind::none || remark.fault == FaultKind::memory);
    if (is_failed_remap || (remark.fault == FaultKind::memory && remark.action == Action::replace_part))
        return FaultKind::memory;
    // What a reset of the GPU mends, such as the word of a device plugin, is still on the bus.
    const bool is_fall = remark.fault == FaultKind::lost && remark.action != Action::reset_gpu;
    return is_fall ? FaultKind::lost : FaultKind::none;
}

bool is_slot(std::string_view device) {
    return !device.empty() && device.find(':') == std::string_view::npos;
}

}  // namespace fleetvet::inline core
