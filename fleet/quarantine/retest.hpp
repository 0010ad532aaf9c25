#pragma once

// Whether a held node has shown that what it was held for is gone.

#include <map>
#include <optional>
#include <span>
#include <string>

#include "core/network/scan.hpp"
#include "core/planning/night.hpp"
#include "core/verdicts/verdict.hpp"
#include "validator/detect/presence.hpp"

namespace fleetvet::fleet {

struct Retest {
    std::optional<std::string> obstacle;  ///< Why it does not free the node.
    std::string remark;                   ///< For the audit log; often empty.
};

/// It asks only whether the right things were measured, against the right standard. Whether they passed is
/// for the node's verdict to say. All that it is given must outlive it.
class RetestReview {
public:
    RetestReview(const validator::FleetIndex& fleet, std::span<const Scan> scans, const Judgement& judgement,
                 const std::map<std::string, Hold>& holds);

    /// Of the results from `since` on.
    [[nodiscard]] Retest review(const NodeVerdict& node, Time since) const;

private:
    [[nodiscard]] std::optional<std::string> lacks_standard(const NodeVerdict& node,
                                                            const std::string& benchmark,
                                                            const std::string& held_for) const;
    [[nodiscard]] bool was_scanned(const std::string& node, const std::string& benchmark, Time since) const;

    const validator::FleetIndex& fleet_;
    validator::BenchmarkPresence benchmark_presence_;
    std::span<const Scan> scans_;
    const Judgement& judgement_;
    const std::map<std::string, Hold>& holds_;
};

}  // namespace fleetvet::fleet
