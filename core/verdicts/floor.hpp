#pragma once

#include <string>

namespace fleetvet::inline core {

/// A published limit that a part must meet whatever its fleet does. It applies to the records whose
/// model, benchmark and metric match its patterns (see `matches_pattern`) and whose unit is its own.
/// Where several apply, the first counts, and beside it the first line of a buyer's spec.
struct Floor {
    std::string model;
    std::string benchmark;
    std::string metric;
    std::string unit;
    double limit = 0;  ///< The worst acceptable median.
    std::string source;
    bool is_sites = false;  ///< The site wrote it, so it is a mistake if it applies to nothing.
    std::string spec_line;  ///< Such as "spec.yaml:3". Empty unless it is of a buyer's spec.

    bool operator==(const Floor&) const = default;
};

}  // namespace fleetvet::inline core
