#pragma once

// What a site could do with the selector's validation time and no selector: go by the job's size alone, or by
// the time since validation alone.

#include <string>

#include "selector/simulation/trials.hpp"

namespace fleetvet::selector {

enum class BaselineKind { size, age };

struct TunedBaseline {
    Runs runs;
    std::string rule;
};

/// Tries each form of the rule with the 1, 2, 4, … benchmarks that truly find the most for their time, and
/// keeps that with the most goodput. It is tuned on the very seeds that it is scored on, which favours it. On
/// each seed its cutoff is then set so that it spends as much as the selector's run did, or the most that it
/// can.
[[nodiscard]] TunedBaseline tune_baseline(const Trials& trials, BaselineKind kind, const Runs& selector);

}  // namespace fleetvet::selector
