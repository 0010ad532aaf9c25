#pragma once

// The findings of many rounds, counted. Its size is bounded by the nodes' benchmarks and devices.

#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/verdicts/verdict.hpp"

namespace fleetvet::fleet {

/// Whether it says that a result misses a floor, the spec, or what its model reaches.
[[nodiscard]] bool is_below_limit(const Finding& finding);

/// A hard failure or a gap counts from one round, and a hang from two. All else counts only if it recurs: in
/// a tenth of the rounds and at least two, in three in a row, or in the last. Of four rounds or fewer, one is
/// enough.
class RoundTally {
public:
    /// Takes the next round, as `review_round` has left it.
    void add(const Judgement& round);

    /// Takes only the hard failures of a round that was interrupted.
    void add_unfinished(const Judgement& round);

    [[nodiscard]] std::size_t rounds() const { return rounds_; }

    /// How many nodes have had a hard failure, and how many others a gap.
    [[nodiscard]] std::pair<std::size_t, std::size_t> count_failed_and_missed() const;

    struct NodeTotal {
        std::vector<Finding> findings;     ///< Those that count. Each message tells in which rounds.
        std::vector<std::string> remarks;  ///< The messages of the rest.
        std::size_t rounds = 0;            ///< Those that it was a part of.
        std::size_t whole_rounds = 0;  ///< Those among them with no gap and no defect, which ends one early.
    };

    [[nodiscard]] NodeTotal total_of(const std::string& node) const;

    /// The faults of the delivery or its network that count.
    [[nodiscard]] std::vector<FleetFinding> shared_faults() const;

private:
    enum class Kind { failure, gap, hang, below_limit, defect, doubt, warning };

    struct Recurrence {
        std::size_t count = 0;
        std::size_t first = 0;
        std::size_t last = 0;
        std::size_t in_a_row = 0;
        std::size_t most_in_a_row = 0;

        void add(std::size_t round);
        [[nodiscard]] bool recurs(std::size_t rounds) const;
        [[nodiscard]] std::string phrase(std::size_t rounds) const;
    };

    template <typename AnyFinding>
    struct Entry {
        Recurrence rounds;
        AnyFinding example;
    };

    struct Node {
        std::map<std::tuple<Kind, std::string, std::string>, Entry<Finding>>
            entries;  // by benchmark and device
        std::size_t rounds = 0;
        std::size_t whole_rounds = 0;
    };

    [[nodiscard]] static Kind kind_of(const Finding& finding);
    static void count(Node& node, Kind kind, const Finding& finding, std::size_t round);

    std::size_t rounds_ = 0;
    std::map<std::string, Node> nodes_;
    std::map<std::tuple<FleetFinding::Kind, std::string, std::string, std::string>, Entry<FleetFinding>>
        shared_;  // by cohort, benchmark and part
};

}  // namespace fleetvet::fleet
