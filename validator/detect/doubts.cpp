#include "validator/detect/doubts.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <tuple>

#include "validator/model/criterion_fit.hpp"

namespace fleetvet::validator {
namespace {

/// Without the words that begin with a digit. So "fp16" and "fp32" stay apart.
std::string without_sizes(const std::string& metric) {
    std::string rest;
    bool in_word = false;
    bool in_size = false;
    for (const unsigned char c : metric) {
        in_size = std::isalnum(c) != 0 && (in_word ? in_size : std::isdigit(c) != 0);
        in_word = std::isalnum(c) != 0;
        if (!in_size) rest += static_cast<char>(c);
    }
    return rest;
}

}  // namespace

std::vector<std::uint32_t> find_sweeps(const FleetIndex& fleet) {
    std::map<std::tuple<std::uint32_t, std::uint32_t, std::string>, std::vector<std::uint32_t>> families;
    for (std::uint32_t i = 0; const FleetIndex::MetricGroup& column : fleet.columns())
        families[{column.cohort, column.benchmark, without_sizes(column.blank.metric)}].push_back(i++);
    std::vector<std::uint32_t> sweeps(fleet.columns().size(), FleetIndex::none);
    for (const auto& [name, columns] : families) {
        if (columns.size() < 3) continue;
        for (const std::uint32_t column : columns) sweeps[column] = columns[0];
    }
    return sweeps;
}

void doubt_defects(const FleetIndex& fleet, std::span<const std::uint32_t> sweeps,
                   std::span<Candidate> node) {
    std::map<std::uint32_t, std::set<std::uint32_t>> slow_sizes;  // by sweep
    for (const Candidate& one : node) {
        if (sweeps[one.column] != FleetIndex::none) slow_sizes[sweeps[one.column]].insert(one.column);
    }
    for (Candidate& one : node) {
        Finding& finding = one.finding;
        if (!one.is_of_level() || finding.severity != Verdict::defective) continue;
        if (one.sample.steps().size() == 1 &&
            differ_by_rounding(fleet.columns()[one.column].blank, one.sample.median,
                               finding.expected.value_or(0))) {
            finding.severity = Verdict::suspect;
            finding.confirmed = false;
            finding.message += ", which may be rounding";
        } else if (!finding.confirmed && -one.gap < gross_fall &&
                   slow_sizes[sweeps[one.column]].size() == 1) {
            finding.severity = Verdict::suspect;
            finding.message += ", at that size only";
        }
    }
}

}  // namespace fleetvet::validator
