#include "fleet/acceptance/spec.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "validator/completeness/unused_floors.hpp"
#include "validator/evidence/metric_name.hpp"

namespace fleetvet::fleet {

std::vector<std::string> benchmarks_run_by(const RunSpec& run_spec) {
    std::set<std::string> names;
    for (const auto& phase : phases_of(run_spec.suite, run_spec.only))
        names.insert(phase.begin(), phase.end());
    return {names.begin(), names.end()};
}

std::optional<std::size_t> spec_line_for(std::span<const Floor> spec, const Series& series,
                                         const JudgementSettings& settings) {
    const auto line = std::ranges::find_if(spec, [&](const Floor& one) { return line_covers(one, series); });
    if (line == spec.end() || series.outcome != Outcome::ok ||
        validator::direction_of(series, settings) == Better::unknown)
        return std::nullopt;
    return static_cast<std::size_t>(line - spec.begin());
}

std::string spec_signature(std::span<const Floor> spec) {
    std::string text;
    for (const Floor& line : spec)
        text += fmt::format("{}\t{}\t{}\t{}\t{}\n", line.model, line.benchmark, line.metric, line.unit,
                            line.limit);
    return text;
}

void check_spec_by_suite(std::span<const Floor> spec, const RunSpec& run_spec) {
    const std::vector<std::string> names = benchmarks_run_by(run_spec);
    std::vector<std::string> errors;
    for (std::size_t i = 0; i < spec.size(); ++i) {
        const Floor& line = spec[i];
        const auto earlier = spec.first(i);
        const auto hider =
            std::ranges::find_if(earlier, [&](const Floor& one) { return line_covers(one, line); });
        if (std::ranges::none_of(names,
                                 [&](const auto& name) { return matches_pattern(line.benchmark, name); })) {
            errors.push_back(fmt::format(
                "{}: the limit for {} {} matches no result, since no benchmark {} is run; {}", line.spec_line,
                line.benchmark, line.metric, quoted(line.benchmark), suggest(line.benchmark, names)));
        } else if (hider != earlier.end()) {
            errors.push_back(
                fmt::format("{}: the limit for {} {} checks nothing, since the first line that matches "
                            "counts, and that is always {}",
                            line.spec_line, line.benchmark, line.metric, hider->spec_line));
        }
    }
    if (!errors.empty()) throw Error("{}", join(errors, ". "));
}

void check_spec_by_results(std::span<const Floor> spec, const RunSpec& run_spec,
                           const std::set<std::shared_ptr<const Layout>>& layouts,
                           const validator::FleetIndex& fleet) {
    std::vector<bool> is_used(spec.size());
    std::vector<std::string> unseen = benchmarks_run_by(run_spec);
    std::erase_if(unseen, is_monitor);
    for (const auto& layout : layouts) {
        for (const auto& series : *layout) {
            if (const auto line = spec_line_for(spec, *series, fleet.settings())) is_used[*line] = true;
        }
        std::erase_if(unseen, [&](const std::string& name) {
            bool ran = false;
            for (const auto& series : *layout) {
                if (series->benchmark != name) continue;
                if (series->outcome != Outcome::ok && series->outcome != Outcome::unsupported) return false;
                ran = true;
            }
            return ran;
        });
    }
    std::vector<std::string> errors;
    for (std::size_t i = 0; i < spec.size(); ++i) {
        const Floor& line = spec[i];
        if (is_used[i] || std::ranges::any_of(unseen, [&](const auto& name) {
                return matches_pattern(line.benchmark, name);
            }))
            continue;
        errors.push_back(
            line.spec_line + ": " +
            validator::spec_line_mismatch(fleet, line)
                .value_or(fmt::format("the limit for {} {} matches no result that is left to it by the "
                                      "lines before, so it checks nothing",
                                      line.benchmark, line.metric)));
    }
    if (!errors.empty())
        throw Error("{}. Correct the spec, and the same command goes on from the first round",
                    join(errors, ". "));
}

}  // namespace fleetvet::fleet
