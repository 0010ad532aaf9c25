#include "core/verdicts/verdict.hpp"

#include <algorithm>
#include <array>

#include "core/results/telemetry.hpp"

namespace fleetvet::inline core {
namespace {

Verdict worst_but(bool (*is_left_out)(const Finding&), const std::vector<Finding>& findings) {
    Verdict worst = Verdict::healthy;
    for (const Finding& finding : findings) {
        if (!is_left_out(finding)) worst = std::max(worst, finding.severity);
    }
    return worst;
}

}  // namespace

Verdict verdict_of(const std::vector<Finding>& findings) {
    const Verdict worst = worst_but(is_drift, findings);
    return worst == Verdict::healthy && std::ranges::any_of(findings, is_drift) ? Verdict::suspect : worst;
}

bool is_advisory(const Finding& finding) {
    return is_drift(finding) || (is_telemetry(finding.benchmark) && finding.severity == Verdict::suspect);
}

Verdict verdict_for_service(const NodeVerdict& node) {
    return std::ranges::any_of(node.findings, is_advisory) ? worst_but(is_advisory, node.findings)
                                                           : node.verdict;
}

std::optional<Verdict> find_verdict(std::string_view word) {
    for (const Verdict verdict : all_verdicts) {
        if (to_string(verdict) == word) return verdict;
    }
    return std::nullopt;
}

std::size_t Judgement::count(Verdict verdict) const {
    return static_cast<std::size_t>(std::ranges::count(nodes, verdict, &NodeVerdict::verdict));
}

Verdict Judgement::overall() const {
    for (const Verdict verdict : {Verdict::defective, Verdict::inconclusive, Verdict::suspect}) {
        const auto has_it = [&](const NodeVerdict& node) {
            const bool is_also = node.verdict == Verdict::suspect &&
                                 std::ranges::count(node.findings, verdict, &Finding::severity) > 0;
            return (node.verdict == verdict || is_also) && node.service == Service::active;
        };
        if (std::ranges::any_of(nodes, has_it) ||
            std::ranges::count(findings, verdict, &FleetFinding::severity) > 0)
            return verdict;
    }
    return Verdict::healthy;
}

std::string_view to_string(Service service) {
    constexpr std::array names{"active", "maintenance", "retired"};
    return names.at(static_cast<std::size_t>(service));
}

std::string_view to_string(Verdict verdict) {
    constexpr std::array names{"healthy", "inconclusive", "suspect", "defective"};
    return names.at(static_cast<std::size_t>(verdict));
}

std::string_view to_string(Against against) {
    constexpr std::array names{"fleet", "siblings", "history", "rule", "health", "model"};
    return names.at(static_cast<std::size_t>(against));
}

std::string_view to_string(Basis basis) {
    constexpr std::array names{"fleet", "siblings", "past", "model"};
    return names.at(static_cast<std::size_t>(basis));
}

std::string_view to_string(Symptom symptom) {
    constexpr std::array names{"slow",    "stutter", "sag",        "count", "step", "decline", "floor",
                               "outcome", "missing", "uncompared", "link",  "rule", "drift",   "digest"};
    return names.at(static_cast<std::size_t>(symptom));
}

std::string_view to_string(Swap swap) {
    constexpr std::array names{"", "followed-part", "stayed-with-slot"};
    return names.at(static_cast<std::size_t>(swap));
}

std::string_view to_string(FleetFinding::Kind kind) {
    constexpr std::array names{"change",       "split",   "small_cohort",    "noisy",        "no_direction",
                               "failing_test", "rack",    "version",         "uplink",       "switch",
                               "network",      "storage", "below_reference", "unused_floor", "lapsed",
                               "renamed",      "cable",   "unused_port",     "rollout",      "no_majority"};
    return names.at(static_cast<std::size_t>(kind));
}

}  // namespace fleetvet::inline core
