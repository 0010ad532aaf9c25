#include "core/verdicts/drift.hpp"

#include "core/base/text.hpp"

namespace fleetvet::inline core {

std::string_view waived_setting(std::string_view benchmark) {
    if (benchmark.substr(0, benchmark.find('/')) != drift_benchmark) return "";
    return benchmark == drift_benchmark ? "*" : benchmark.substr(drift_benchmark.size() + 1);
}

bool names_setting(std::string_view pattern, std::string_view setting) {
    if (pattern.empty()) return false;
    const std::size_t colon = setting.find(':');
    return matches_pattern(pattern, setting) ||
           (colon != std::string_view::npos && (matches_pattern(pattern, setting.substr(0, colon)) ||
                                                matches_pattern(pattern, setting.substr(colon + 1))));
}

}  // namespace fleetvet::inline core
