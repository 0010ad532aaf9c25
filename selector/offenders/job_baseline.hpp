#pragma once

// How likely each job was to fail on sound nodes.

#include <span>
#include <vector>

#include "selector/offenders/job_trials.hpp"

namespace fleetvet::selector {

/// A job's hazard (−log of its chance to succeed) is a product of factors: for its size, its length, its
/// partition, its user, that user's day, and the fleet's six hours. Each is drawn toward 1 where jobs are
/// few.
class JobBaseline {
public:
    /// `trials` must outlive it.
    JobBaseline(const JobIndex& index, std::span<const JobTrial> trials, FailureKind kind);

    /// Fits the factors, given the hazard that known offenders add to each trial, and gives each trial's
    /// hazard without those. It is as the other trials alone would have it, so no failure explains itself.
    [[nodiscard]] std::vector<double> fit(std::span<const double> added);

private:
    struct Level {
        double factor = 1;
        double events = 0;  ///< With `exposure`, what the trials say of the factor: their ratio.
        double exposure = 0;
    };

    struct Trait {
        double prior_events = 0;
        bool only_rises = false;
        std::vector<std::uint32_t> level_of;  ///< By trial.
        std::vector<Level> levels;
    };

    void refit(Trait& trait, std::span<const double> added);

    std::span<const JobTrial> trials_;
    std::vector<Trait> traits_;
    std::vector<double> hazards_;
};

}  // namespace fleetvet::selector
