#pragma once

// What the burn-in of a delivery has come to. docs/reference/accept.md says how.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/verdicts/floor.hpp"
#include "core/verdicts/verdict.hpp"

namespace fleetvet::inline core {

enum class Disposition {
    certified,
    untested,  ///< Nothing rejects it, but it was not fully tested, or a doubt stands.
    rejected,
};

/// One metric of one device, over all of its runs.
struct DeviceResult {
    std::string benchmark;
    std::string metric;
    std::string device;
    std::string unit;
    double median = 0;
    double worst = 0;
    double of_delivery = 0;       ///< The median of the devices of its cohort.
    std::optional<double> limit;  ///< The spec's.
    bool misses_limit = false;    ///< By its median.
};

/// One metric over the devices of a cohort, each by the median of its runs.
struct DeliveryResult {
    std::string cohort;
    std::string benchmark;
    std::string metric;
    std::string unit;
    std::size_t devices = 0;
    double worst = 0;
    double median = 0;
    double best = 0;
    std::optional<double> limit;
    std::optional<double> reference;  ///< What a healthy part of its model reaches.
};

struct DeliveredPart {
    std::string device;
    std::string model;
    std::string device_id;
    std::string serial;
};

struct DeliveredNode {
    std::string node;
    Disposition disposition = Disposition::untested;
    std::string reason;  ///< The first, if it is not certified.
    Duration load{};     ///< How long its benchmarks ran.
    std::size_t whole_rounds = 0;
    std::size_t scans = 0;
    std::vector<DeliveredPart> parts;

    /// Its weakest for each line of the spec and benchmark, and then for each benchmark that has no line.
    std::vector<DeviceResult> results;

    std::vector<std::string> remarks;  ///< What was seen too seldom to count, or is waived.
};

/// Texts, each with the nodes that it is about; with none if it is about all.
using NodeNotes = std::map<std::string, std::vector<std::string>>;

struct Acceptance {
    std::int64_t id = 0;
    bool resumed = false;
    bool interrupted = false;  ///< Then nobody is certified, and it can be resumed.
    Time started = unknown_time;
    Time ended = unknown_time;
    Duration elapsed{};  ///< Without the time in which no controller ran.
    std::size_t rounds = 0;
    std::string suite;
    std::vector<std::string> benchmarks;  ///< With the health watches.
    std::string network;                  ///< How it was tested; empty if it was not.
    std::vector<Floor> spec;
    bool is_synthetic = false;
    bool is_one_machine = false;  ///< Its several nodes all stood for the controller's machine.

    /// Over all rounds. A node that is rejected only with its whole delivery has no finding of its own.
    Judgement judgement;
    std::vector<DeliveredNode> nodes;  ///< In the order of the judgement's.
    std::vector<DeliveryResult> results;
    NodeNotes versions;  ///< Such as "nvidia-driver 550.54".
    NodeNotes not_tested;
    std::vector<std::string> warnings;

    [[nodiscard]] std::vector<std::string> names_of(Disposition disposition) const {
        std::vector<std::string> names;
        for (const DeliveredNode& one : nodes) {
            if (one.disposition == disposition) names.push_back(one.node);
        }
        return names;
    }
};

}  // namespace fleetvet::inline core
