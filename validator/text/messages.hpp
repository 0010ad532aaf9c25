#pragma once

// The sentences of findings.

#include <optional>
#include <string>
#include <string_view>

#include "core/verdicts/verdict.hpp"
#include "validator/index/fleet_index.hpp"

namespace fleetvet::validator {

/// Three or four significant digits, with no exponent in the usual range.
[[nodiscard]] std::string format_value(double value);

/// The size of a deviation, without its sign: "17%", "5.7%".
[[nodiscard]] std::string format_percent(double deviation);

/// "the cohort 'h100'", or "the fleet" for the cohort with no name.
[[nodiscard]] std::string cohort_phrase(const std::string& cohort);

/// Up to four of `names`, and how many more there are.
[[nodiscard]] std::string some_of(const std::vector<std::string>& names);

/// A device that has only a number is called "device 3".
[[nodiscard]] std::string device_phrase(const std::string& device);

/// "gpu3 is GPU-5fd4…, serial 1650124031592".
[[nodiscard]] std::string part_phrase(const Problem::Part& part);

/// "gpu3 gpu-gemm bf16".
[[nodiscard]] std::string subject_of(const Finding& finding);

/// A finding about the result `index` of `snapshot`, with nothing said of it yet.
[[nodiscard]] Finding finding_about(const Snapshot& snapshot, std::size_t index, Symptom symptom,
                                    Against against);

/// The finding that a `failed` result makes by itself.
[[nodiscard]] Finding failure_in(const Snapshot& snapshot, std::size_t index);

/// Sets the finding's values, deviation and similarity from two levels.
void set_levels(Finding& finding, const Scale& scale, double level, double reference);

/// "385 against 444 TFLOP/s at 450 W".
[[nodiscard]] std::string figures_of(const ReferenceResult& result);

/// "no fault found; speed not verified", for a healthy node that no standard from outside it has tested.
[[nodiscard]] std::optional<std::string> unverified_speed(const NodeVerdict& node);

/// What a waiver accepts: "gpu3 gpu-gemm may be up to 12% slow", or "gpu3 vbios may differ".
[[nodiscard]] std::string terms_of(const Waiver& waiver);

/// "the fleet" or "its siblings".
[[nodiscard]] inline std::string_view reference_phrase(Against against) {
    return against == Against::fleet ? "the fleet" : "its siblings";
}

/// "17% below the fleet (581 against 700 TFLOP/s)", from the finding's values.
[[nodiscard]] std::string comparison_of(const Finding& finding, std::string_view reference);

}  // namespace fleetvet::validator
