#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/record.hpp"

namespace fleetvet::inline core {

/// From best to worst. docs/how-it-works/verdicts.md says how each is reached.
enum class Verdict { healthy, inconclusive, suspect, defective };

inline constexpr std::array all_verdicts{Verdict::healthy, Verdict::inconclusive, Verdict::suspect,
                                         Verdict::defective};

/// What a result was held against.
enum class Against { fleet, siblings, history, rule, health, model };

/// A kind of reference that a node's speed was held against.
enum class Basis { fleet, siblings, past, model };

/// Nights skip a node that is not active, and it does not count in the exit status.
enum class Service { active, maintenance, retired };

/// What was seen on a node.
enum class Symptom {
    slow,        ///< The whole sample is worse.
    stutter,     ///< A share of the steps is.
    sag,         ///< The end of the run is.
    count,       ///< An error counter stands out.
    step,        ///< It fell at once from its own past.
    decline,     ///< It fell from its own past over several results.
    floor,       ///< It misses a published limit.
    outcome,     ///< An outcome other than `ok` stands.
    missing,     ///< Something that the cohort has was not measured.
    uncompared,  ///< It has nothing to be compared with.
    link,        ///< A network scan blames its card or cable.
    rule,        ///< It breaks a rule of the site's.
    drift,       ///< A setting or a version differs from the one that its cohort agrees on.
    digest,      ///< It gave other bits than most devices that did the same work.
};

/// What a swap of parts has shown of a fault.
enum class Swap { none, followed_part, stayed_with_slot };

struct Finding {
    Verdict severity = Verdict::suspect;
    Symptom symptom = Symptom::slow;
    Against against = Against::fleet;
    std::string benchmark;
    std::string metric;
    std::string device;
    std::string peer;
    std::string unit;
    Outcome outcome = Outcome::ok;
    Time time = unknown_time;  ///< Of the result.
    std::optional<double> similarity;
    std::optional<double> deviation;  ///< Negative is worse.
    std::optional<double> observed;
    std::optional<double> expected;
    std::optional<Time> since;  ///< The first result known to be off.
    bool confirmed = false;     ///< The result before showed it too.
    std::string message;
    std::string rule;      ///< The name of the site's rule, if it is about one.
    std::string category;  ///< That rule's own label.

    FaultKind fault = FaultKind::none;  ///< This and the next as the record gave them.
    Action action = Action::none;
    std::string device_id;
    std::string serial;
    std::string setting;  ///< One that explains it: "its power limit is 450 W, against its siblings' 700 W".

    bool is_shared = false;   ///< Most of the nodes that were measured with it show it too, so it holds none.
    bool marks_part = false;  ///< Its part is marked, so no clean run makes up for it.
    std::string waived_for;   ///< The reason of the waiver that covers it.
    Swap swap = Swap::none;
    std::string swapped_from;  ///< The slot that the part had it in, or the part that had it in this slot.

    /// The benchmarks that would confirm a finding of telemetry or clear it.
    std::vector<std::string> retest_with;

    [[nodiscard]] bool is_bad() const { return severity >= Verdict::suspect; }

    /// Whether it says that something works, but too slowly.
    [[nodiscard]] bool is_of_speed() const {
        return deviation && outcome == Outcome::ok && symptom != Symptom::count && against != Against::health;
    }
    bool operator==(const Finding&) const = default;
};

/// The bad findings of a node that probably have one cause.
struct Problem {
    struct Part {
        std::string device;
        std::string device_id;
        std::string serial;
        bool operator==(const Part&) const = default;
    };

    std::vector<std::string> devices;  ///< Empty for the node as a whole.
    std::string cause;
    std::string next_step;
    std::vector<std::size_t> findings;  ///< Indexes into the node's findings, worst first.
    Action action = Action::retest;
    std::vector<Part> parts;  ///< Those whose id or serial is known.
    Swap swap = Swap::none;

    bool operator==(const Problem&) const = default;
};

/// A metric's weakest result on a node, beside what a healthy part of its model reaches.
struct ReferenceResult {
    std::string benchmark;
    std::string metric;
    std::string device;
    std::string unit;
    double observed = 0;
    double expected = 0;
    std::string allowance;  ///< Why less is expected than was published, such as "at 450 W"; or empty.
    std::string source;

    [[nodiscard]] double share() const { return observed / expected; }
    bool operator==(const ReferenceResult&) const = default;
};

struct NodeVerdict {
    std::string node;
    std::string cohort;
    Verdict verdict = Verdict::healthy;
    std::vector<Finding> findings;  ///< Worst first.
    std::vector<Problem> problems;

    /// Benchmarks whose latest result is low, but no more so than a healthy node's can be. A rerun tells.
    std::vector<std::string> dips;

    /// Whether a finding of the fleet accounts for all of this node's bad findings.
    bool explained = false;

    std::vector<Basis> basis;
    std::vector<std::string> unverified;  ///< Benchmarks of speed that met neither a fleet nor their model.
    std::vector<ReferenceResult> references;

    /// Benchmarks that pass for now, and could be judged more sharply with a past of their own.
    std::vector<std::string> without_past;

    Time measured = unknown_time;  ///< Of the oldest result that the verdict rests on.
    std::vector<Finding> waived;   ///< They count for nothing.
    Service service = Service::active;

    bool operator==(const NodeVerdict&) const = default;
};

/// What belongs to no one node.
struct FleetFinding {
    enum class Kind {
        change,           ///< Most of a cohort moved together.
        split,            ///< A cohort has two populations of about equal size.
        small_cohort,     ///< Too few devices to compare, or to compare sharply.
        noisy,            ///< A benchmark hides all but large faults.
        no_direction,     ///< Metrics that cannot be judged.
        failing_test,     ///< Most of a cohort fails one benchmark.
        rack,             ///< The flagged nodes fill a rack.
        version,          ///< The flagged nodes are those that run one version.
        uplink,           ///< The links from a switch to the tier above are slow.
        network_switch,   ///< All that crosses a switch is slow.
        network,          ///< Paths are slow, and no one part can be named.
        storage,          ///< A shared storage target is slow or wrong.
        below_reference,  ///< A whole cohort is far below what its model reaches.
        unused_floor,     ///< A floor of the site's applies to no result.
        lapsed,           ///< What a cohort once reported, none of it does any more.
        renamed,          ///< A node has the GPUs of another that has fallen silent.
        cable,            ///< The fabric's own tools show a cable as down, degraded or counting errors.
        unused_port,  ///< RDMA ports that a cohort has never had active, and that are not held against it.
        rollout,      ///< A cohort has two values of a setting or a version, as while a change is rolled out.
        no_majority,  ///< Devices that did the same work gave different bits, and none can be blamed.
    };
    static constexpr int kind_count = static_cast<int>(Kind::no_majority) + 1;

    struct VersionChange {
        std::string software;
        std::string from;
        std::string to;
        bool operator==(const VersionChange&) const = default;
    };

    Kind kind = Kind::change;
    std::string cohort;
    std::string benchmark;  ///< With `metric`, the worst affected.
    std::string metric;
    std::vector<std::string> metrics;  ///< All that are affected, as "benchmark/metric".
    std::vector<std::string> nodes;
    std::string rack;
    std::optional<double> deviation;
    std::optional<Time> since;
    std::vector<VersionChange> versions;
    std::string message;

    std::string part;  ///< The switch, its port, or the storage target that is blamed.

    /// Of that part or cohort; it counts in the exit status. A finding that only informs is `healthy`.
    Verdict severity = Verdict::healthy;
    bool confirmed = false;

    [[nodiscard]] bool is_of_network() const {
        return kind == Kind::uplink || kind == Kind::network_switch || kind == Kind::network;
    }
    bool operator==(const FleetFinding&) const = default;
};

/// The smallest losses that one metric shows on a usual device of its cohort, as shares. A loss of that size
/// is found about half of the time.
struct Sensitivity {
    /// A metric that cannot show this loss, even after a rerun, is blind.
    static constexpr double wanted = 0.05;

    std::string cohort;
    std::string benchmark;
    std::string metric;
    std::string unit;
    double now = 0;             ///< A new fault, in its first run.
    double after_rerun = 0;     ///< A new fault that the rerun shows too.
    double from_the_start = 0;  ///< A fault that all of the device's results have.

    [[nodiscard]] bool is_blind() const { return after_rerun > wanted; }
    bool operator==(const Sensitivity&) const = default;
};

struct Judgement {
    std::int64_t criteria_version = 0;  ///< 0 if no stored criteria were used.
    std::vector<NodeVerdict> nodes;     ///< In natural order.
    std::vector<FleetFinding> findings;
    std::vector<std::string> retired;      ///< They have no verdict.
    std::vector<Sensitivity> sensitivity;  ///< Of each speed that has a criterion.

    [[nodiscard]] std::size_t count(Verdict verdict) const;

    /// The worst of the active nodes and the fleet's findings, where inconclusive is worse than suspect. A
    /// suspect that is in part unmeasured counts as that.
    [[nodiscard]] Verdict overall() const;

    bool operator==(const Judgement&) const = default;
};

[[nodiscard]] inline bool is_drift(const Finding& finding) {
    return finding.symptom == Symptom::drift;
}

/// The worst of the findings, except that drift makes only a node suspect that has no other: it must not
/// hide that something is missing.
[[nodiscard]] Verdict verdict_of(const std::vector<Finding>& findings);

/// Drift, or a doubt of telemetry: it has no bearing on a node's service.
[[nodiscard]] bool is_advisory(const Finding& finding);

/// The verdict without the advisory findings, by which a node is held, released and admitted.
[[nodiscard]] Verdict verdict_for_service(const NodeVerdict& node);

/// Nothing for a word that `to_string` does not give.
[[nodiscard]] std::optional<Verdict> find_verdict(std::string_view word);

[[nodiscard]] std::string_view to_string(Verdict verdict);
[[nodiscard]] std::string_view to_string(Against against);
[[nodiscard]] std::string_view to_string(Basis basis);
[[nodiscard]] std::string_view to_string(Service service);
[[nodiscard]] std::string_view to_string(Symptom symptom);
[[nodiscard]] std::string_view to_string(Swap swap);  ///< Empty for `none`.
[[nodiscard]] std::string_view to_string(FleetFinding::Kind kind);

}  // namespace fleetvet::inline core
