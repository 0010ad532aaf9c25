#include "cli/options/admission_options.hpp"

#include <algorithm>

namespace fleetvet::cli {

std::string policy_path(const Config& config, const std::string& option) {
    if (!option.empty()) return option;
    if (!config.policy.empty()) return config.policy;
    std::error_code ignored;
    return std::filesystem::exists(default_policy, ignored) ? default_policy : "";
}

ExitStatus status_of(const fleet::Admission& admission, bool admits_inconclusive) {
    if (admission.verdict() == Verdict::defective) return ExitStatus::defective;
    const auto& findings = admission.judgement.nodes[0].findings;
    const bool in_doubt = std::ranges::count(findings, Verdict::inconclusive, &Finding::severity) > 0;
    return in_doubt && !admits_inconclusive ? ExitStatus::inconclusive : ExitStatus::success;
}

}  // namespace fleetvet::cli
