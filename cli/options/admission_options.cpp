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
    const bool in_doubt = fleet::verdict_for_admission(admission.judgement.nodes[0]) == Verdict::inconclusive;
    return in_doubt && !admits_inconclusive ? ExitStatus::inconclusive : ExitStatus::success;
}

}  // namespace fleetvet::cli
