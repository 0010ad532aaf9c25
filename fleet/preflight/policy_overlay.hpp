#pragma once

// A policy's word on a node, laid over what the job's other nodes say of it.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "fleet/preflight/preflight.hpp"

namespace fleetvet::fleet {

/// Whether it only says that a result had nothing to be compared with. One that is too good to be true was
/// not measured.
[[nodiscard]] inline bool lacks_standard(const Finding& finding) {
    return finding.symptom == Symptom::uncompared && finding.against != Against::health;
}

/// The policy decides about each metric for which it has a standard, and the nodes about the rest. With no
/// policy it changes nothing.
class PolicyOverlay {
public:
    explicit PolicyOverlay(const PreflightJob& job);

    /// Its criteria then decide nothing. Its holds and marks still count.
    [[nodiscard]] bool is_outdated() const { return is_outdated_; }

    /// Why the policy keeps the node from any job; empty if it does not.
    [[nodiscard]] std::string objection_to(const std::string& node) const;

    /// The cohort that the policy has the node in; empty if none.
    [[nodiscard]] std::string cohort_of(const std::string& node) const;

    /// `verdict` is by the nodes themselves, and `records` are all of the node's so far.
    void apply(NodeVerdict& verdict, const std::vector<Record>& records);

    /// Takes out what the nodes say of their cohorts, where the policy has decided instead.
    void apply(Judgement& judgement) const;

    /// Whether the policy knows that this comes of a broken test, and not of the node.
    [[nodiscard]] bool excuses(const NodeVerdict& node, const Finding& finding) const;

    /// The nodes for which `apply` has found no standard for a benchmark, by benchmark.
    [[nodiscard]] const std::map<std::string, std::set<std::string>>& uncovered() const { return uncovered_; }

private:
    /// Whose, the benchmark and the metric. An empty metric stands for any.
    using Standards = std::set<std::tuple<std::string_view, std::string_view, std::string_view>>;

    /// The policy's verdict on so many records, and the benchmarks for which it counts.
    struct Opinion {
        std::size_t records = 0;
        NodeVerdict verdict;
        std::set<std::string> covered;

        /// Their speeds that it has no standard for, as when the nights run other sizes. By benchmark.
        std::map<std::string, std::set<std::string>> new_metrics;
    };

    [[nodiscard]] Opinion ask_policy(std::vector<Record> records);

    const PreflightJob& job_;
    const Policy* policy_;
    bool is_outdated_ = false;
    SuiteVersion suite_;
    Standards by_criteria_;  // by cohort
    Standards by_past_;      // by node
    std::map<std::string, Opinion> opinions_;
    std::map<std::string, std::set<std::string>> uncovered_;
};

}  // namespace fleetvet::fleet
