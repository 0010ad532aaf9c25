#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/better.hpp"
#include "core/base/time.hpp"
#include "core/results/fault.hpp"

namespace fleetvet::inline core {

/// How a measurement ended.
enum class Outcome {
    ok,           ///< Measured: the values decide.
    failed,       ///< Wrong result, hardware error or missing device. Counts against the node.
    timeout,      ///< Ran past its deadline. Counts only when it repeats while peers finish.
    busy,         ///< Someone else is using the device.
    unsupported,  ///< This hardware has no such part.
    error,        ///< Our tool or its set-up broke.
};

[[nodiscard]] std::string_view to_string(Better better);
[[nodiscard]] std::string_view to_string(Outcome outcome);

/// Both accept any letter case, and throw `Error` with the valid words.
[[nodiscard]] Better parse_better(std::string_view text);
[[nodiscard]] Outcome parse_outcome(std::string_view text);

/// Software name to its version.
using Versions = std::map<std::string, std::string>;

/// One metric of one device in one run. docs/reference/formats.md gives its JSON line.
struct Record {
    std::string node;
    Time time = unknown_time;
    std::string benchmark;
    std::string metric;  ///< Empty when an outcome other than `ok` is about the whole benchmark.
    std::string device;  ///< Its place in the node, such as "gpu3". Empty for the node as a whole.
    std::string unit;    ///< "count" marks a counter of events, of which the healthy number is about 0.
    Better better = Better::unknown;
    std::vector<double> values;  ///< Every step, in order. Finite.
    std::string cohort;
    Outcome outcome = Outcome::ok;
    std::string detail;              ///< Explains the outcome.
    std::string peer;                ///< The other end of a test between two.
    std::vector<std::string> group;  ///< The members of a collective.
    std::string run;
    std::string device_id;  ///< The part's serial or UUID.
    std::string model;      ///< The part's product name, by which its published floors are found.
    Versions versions;
    bool required = false;  ///< The suite requires it, so `unsupported` makes the node inconclusive.
    std::string extra;      ///< Keys that we do not know, as a JSON object. Empty if there are none.

    /// What is wrong. On an `ok` record it is a warning, which `detail` explains.
    FaultKind fault = FaultKind::none;
    Action action = Action::none;  ///< What the source of the record advises.
    std::string serial;            ///< Of the part's board. One record of a run is enough, as for the next.
    std::string address;           ///< The part's place on the PCI bus.

    /// A hash of a deterministic result, and what it was computed from: seed, inputs and algorithm.
    std::string digest;
    std::string digest_of;

    bool operator==(const Record&) const = default;
};

/// Marks an imported kernel log that lacks its start, and so cannot show that an earlier fault was cleared.
inline constexpr std::string_view partial_log_metric = "partial_log";

/// Whether the unit is one of time, such as "us", or an amount in a time, such as "TFLOP/s".
[[nodiscard]] bool is_time_unit(std::string_view unit);
[[nodiscard]] bool is_rate_unit(std::string_view unit);

/// What to multiply by to turn `unit` into GB/s, if it is another unit of bandwidth.
[[nodiscard]] std::optional<double> gigabytes_per_second_in(std::string_view unit);

}  // namespace fleetvet::inline core
