#pragma once

// What is wrong with a part, and what to do about it. docs/reference/formats.md lists the spellings.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::inline core {

enum class FaultKind {
    none,
    corruption,  ///< A wrong result, or data that changed on its way.
    memory,
    lost,  ///< The part no longer answers.
    link,  ///< PCIe, NVLink, an NVSwitch or a network port.
    thermal,
    power,
    setup,  ///< A service or a setting.
    crash,  ///< A kernel died on the GPU. A bug can do that too.
    firmware,
    storage,
    other,
};

/// From the mildest to the most drastic. Of two that one part needs, the later one is advised.
enum class Action {
    none,
    retest,
    fix_setting,
    run_diagnostics,
    check_storage,
    restart_fabric,
    check_cable,
    check_cooling,
    check_power,
    reset_gpu,
    reboot,
    reseat,
    replace_part,
};

/// Empty for `none`.
[[nodiscard]] std::string_view to_string(FaultKind kind);
[[nodiscard]] std::string_view to_string(Action action);

/// Nothing for a word that is none of ours.
[[nodiscard]] std::optional<FaultKind> find_fault_kind(std::string_view name);
[[nodiscard]] std::optional<Action> find_action(std::string_view name);

/// Both throw `Error` with the valid words.
[[nodiscard]] FaultKind parse_fault_kind(std::string_view name);
[[nodiscard]] Action parse_action(std::string_view name);

/// The fault that a message of CUDA or of another tool tells of; `none` if it tells of none.
[[nodiscard]] FaultKind fault_in_message(std::string_view message);

}  // namespace fleetvet::inline core
