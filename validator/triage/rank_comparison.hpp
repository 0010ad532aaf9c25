#pragma once

// Whether one rank's values lie above its peers', step after step.

#include <cstdint>
#include <span>
#include <vector>

namespace fleetvet::validator {

/// Healthy GPUs of one model differ by up to 3%, so less than this names nobody.
inline constexpr double min_rank_slowdown = 0.04;

/// No healthy device is this much faster than its peers.
inline constexpr double clearly_faster = 0.08;

/// One step cannot tell a slow rank from a pause.
inline constexpr std::size_t min_rank_steps = 2;

/// On a scale where 0.1 is about 10% slower, such as the logarithm of a time.
struct StepValue {
    std::uint32_t member = 0;  ///< A place in the group.
    std::uint32_t step = 0;
    float value = 0;
};

/// Fits value = step + rank + noise with trimmed means, so that a warm-up or a pause moves nothing.
class RankComparison {
public:
    struct Member {
        std::size_t steps = 0;  ///< Those that it shares with another.
        double excess = 0;      ///< Above the peers that agree with each other.
        double tolerance = 0;   ///< The excess that chance and healthy devices could give.
        std::size_t slow_steps = 0;
        bool is_slow = false;          ///< In most steps.
        bool has_spells = false;       ///< In some steps only, and far more often than its peers.
        bool may_have_spells = false;  ///< More often than they, but the steps are too few to be sure.
        double spell_excess = 0;       ///< The median of those steps.

        [[nodiscard]] bool is_compared() const { return steps >= min_rank_steps; }
    };

    /// `values` are ordered by member, then step. `risk` is the chance of naming a given sound member.
    RankComparison(std::vector<StepValue> values, std::size_t members, double risk);

    [[nodiscard]] const std::vector<Member>& members() const { return members_; }

    /// The standard deviation of one value, apart from what all ranks share in its step.
    [[nodiscard]] double step_noise() const { return step_noise_; }

    /// The standard deviation of what they share.
    [[nodiscard]] double shared_noise() const { return shared_noise_; }

    /// How far the highest member of a typical step lies above the others.
    [[nodiscard]] double typical_lead() const { return typical_lead_; }

    /// The tolerance of a member that has the usual number of steps. Infinite if none was compared.
    [[nodiscard]] double tolerance() const { return tolerance_; }

private:
    [[nodiscard]] std::span<const StepValue> values_of(std::size_t member) const;
    void remove_steps();
    void measure_noise();
    void set_tolerances(double risk);
    void find_slow(double risk);
    void find_spells(double risk);

    std::vector<StepValue> values_;    ///< In the end, less their step and the peers' level.
    std::vector<float> above_low_;     ///< Each value above the lower median of its step.
    std::vector<std::size_t> starts_;  ///< Of each member's values, and their end.
    std::vector<Member> members_;
    double step_noise_ = 0;
    double noise_dof_ = 0;
    double shared_noise_ = 0;
    double typical_lead_ = 0;
    double tolerance_;
};

}  // namespace fleetvet::validator
