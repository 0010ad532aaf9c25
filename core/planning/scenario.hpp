#pragma once

// Every assumption of a simulation. docs/how-it-works/simulator.md gives the file's keys.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/planning/plan.hpp"
#include "core/planning/risk_fit.hpp"

namespace fleetvet::inline core {

/// A job as a trace has it.
struct TraceJob {
    Duration submitted{};  ///< From any one moment.
    Duration duration{};
    double gpus = 1;

    bool operator==(const TraceJob&) const = default;
};

struct Scenario {
    struct Cluster {
        std::size_t nodes = 0;
        std::size_t gpus_per_node = 8;
        std::size_t spares = 0;
        Duration repair{};                 ///< Until a node that was taken out can serve again.
        Duration swap_after_validation{};  ///< Until a spare stands in for it, if there is one.
        Duration swap_after_incident{};
    };

    struct Jobs {
        struct Size {
            double gpus = 1;
            double weight = 1;
        };

        double size_scale = 1;  ///< Multiplies each job's GPUs, which are then rounded up to whole nodes.
        std::optional<double> load;  ///< The work that arrives, as a share of the cluster. None: always more.
        Duration checkpoint{};
        Duration restart{};

        /// The queue where there is no trace: log-normal durations, and arrivals at random.
        Duration median{};
        double spread = 0;  ///< Of the logarithm.
        std::vector<Size> sizes;
    };

    /// Times to an incident where no log is replayed: exponential to a node's first, Weibull after a repair.
    struct Incidents {
        Duration history{};  ///< What the selector has seen when the simulation starts.
        Duration first_mean{};
        double shape = 1;
        Duration scale{};
    };

    struct Validation {
        double findable = 1;  ///< The share of faults that any benchmark can find.

        /// How long before it strikes a fault can be found. None: any that would strike the coming job.
        std::optional<Duration> lead;

        /// Each finds a findable fault with its own chance, given that at least one does.
        std::vector<BenchmarkPrior> benchmarks;
    };

    /// Nodes that turn slow, at a constant rate, and stay so until they are repaired.
    struct Slow {
        Duration every{};  ///< For each node.
        std::vector<double>
            sizes;  ///< By which share its job takes longer, each as likely. None: no node does.
    };

    /// How the validator errs. As constructed, it never does, and runs nothing again.
    struct Validator {
        std::map<double, double> finds;  ///< The share of slowdowns that it finds, by their size.
        double reruns = 0;               ///< Of healthy nodes that run the full set: those that repeat some,
        double false_alarms = 0;         ///< and those that are taken out.
    };

    struct Selector {
        PlanSettings settings;
        std::optional<RiskModelKind> model;  ///< None is chosen as `risk fit` does.
        bool knows_coverage = false;         ///< Otherwise it starts by taking all benchmarks as equal.
        double prior_weight = 0;
        bool checks_on_return =
            false;  ///< A repaired node runs what is due at once, and not before its next job.
        std::vector<double> thresholds;  ///< Of the trade-off.
        double night_share = 0;          ///< Of the nodes, for the nights that a log is replayed against.
    };

    std::string name;
    Duration duration{};
    std::size_t seeds = 1;
    Cluster cluster;
    Jobs jobs;
    Incidents incidents;
    Validation validation;
    Duration period{};  ///< Of the periodic policy.
    Selector selector;
    Slow slow;
    Validator validator;
    std::size_t first_seed = 1;
};

}  // namespace fleetvet::inline core
