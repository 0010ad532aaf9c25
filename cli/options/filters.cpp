#include "cli/options/filters.hpp"

#include <algorithm>

#include "cli/options/node_sets.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "history/results/selection.hpp"
#include "platform/host.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::cli {
namespace {

/// A name may itself hold a comma or a bracket, so it is tried whole first.
std::set<std::string> resolve_nodes(const std::vector<std::string>& lists,
                                    const std::set<std::string>& known) {
    std::set<std::string> nodes;
    for (const std::string& list : lists) {
        const std::vector<std::string> names = known.contains(list) ? std::vector{list} : read_node_set(list);
        if (names.empty()) throw Error("--nodes {} names no node", quoted(list));
        nodes.insert(names.begin(), names.end());
    }
    std::vector<std::string> unknown;
    std::ranges::set_difference(nodes, known, std::back_inserter(unknown));
    if (unknown.empty()) return nodes;
    const std::string lack = "the store has no results of " + report::brief_hostlist(unknown);
    if (unknown.size() == nodes.size())
        throw Error("{}; {}", lack, suggest(unknown[0], {known.begin(), known.end()}));
    print_warning(lack);
    return nodes;
}

/// Splits each of `lists` at its commas, unless it matches as it is.
std::vector<std::string> resolve_patterns(const std::vector<std::string>& lists, std::string_view noun,
                                          const std::vector<std::string>& known) {
    const auto matches = [&](const std::string& pattern) {
        return std::ranges::any_of(known,
                                   [&](const std::string& name) { return matches_pattern(pattern, name); });
    };
    std::vector<std::string> patterns;
    for (const std::string& list : lists) {
        for (const std::string& piece :
             list.empty() || matches(list) ? std::vector{list} : split(list, ',')) {
            const std::string pattern(matches(piece) ? std::string_view(piece) : trim(piece));
            if (!matches(pattern))
                throw Error("the store has no {} {}; {}", noun, quoted(pattern), suggest(pattern, known));
            patterns.push_back(pattern);
        }
    }
    return patterns;
}

std::vector<std::string> stored_benchmarks(const history::StoredNames& names, bool with_metrics) {
    std::vector<std::string> all;
    for (const auto& [benchmark, metrics] : names.metrics) {
        all.push_back(benchmark);
        for (const std::string& metric : metrics) {
            if (with_metrics && !metric.empty()) all.push_back(benchmark + '/' + metric);
        }
    }
    return all;
}

}  // namespace

void FilterOptions::declare(Options& options) {
    options.texts("--nodes", "SET", nodes, "Only these nodes: a host list such as 'gpu[001-512]', or @FILE");
    options.texts("--benchmark", "NAME", benchmarks,
                  "Only this benchmark or benchmark/metric; * stands for any characters");
    options.texts("--cohort", "NAME", cohorts, "Only this cohort; * stands for any characters");
    options.text("--since", "TIME", since, "Only results from this time on; 30d means 30 days ago");
    options.text("--until", "TIME", until, "Only results up to this time");
}

ResultFilter FilterOptions::resolve(history::Store& store) const {
    ResultFilter filter;
    if (!since.empty()) filter.since = parse_moment(since, "--since");
    if (!until.empty()) filter.until = parse_moment(until, "--until");
    if (filter.since > filter.until)
        throw Error("--since {} is later than --until {}", format_time(filter.since),
                    format_time(filter.until));
    if (nodes.empty() && benchmarks.empty() && cohorts.empty()) return filter;
    const history::StoredNames names = stored_names(store);
    const bool with_metrics = join(benchmarks, "").find('/') != std::string::npos;
    filter.nodes = resolve_nodes(nodes, names.nodes);
    filter.benchmarks = resolve_patterns(benchmarks, "benchmark", stored_benchmarks(names, with_metrics));
    filter.cohorts = resolve_patterns(cohorts, "cohort", {names.cohorts.begin(), names.cohorts.end()});
    return filter;
}

Time parse_moment(const std::string& text, std::string_view option) {
    try {
        return parse_time(text);
    } catch (const Error& not_a_time) {
        try {
            return platform::current_time() - parse_duration(text);
        } catch (const Error&) {
            throw Error("{}: {}, or give a duration such as 30d for that long ago", option,
                        not_a_time.what());
        }
    }
}

double parse_loss(const std::string& text, std::string_view option) {
    const auto percent =
        text.ends_with('%') ? parse_number(trim(text.substr(0, text.size() - 1))) : std::nullopt;
    if (!percent || *percent <= 0 || *percent >= 100)
        throw Error("{} takes how much slower it may be, in percent above 0, such as 12%; not {}", option,
                    quoted(text));
    return *percent / 100;
}

void fail_no_results(const history::Store& store, const ResultFilter& filter) {
    if (filter == ResultFilter{}) {
        throw Error("the store {} has no results; add some with `fleetvet nightly`, `run` or `import`",
                    store.path().string());
    }
    throw Error("no result in the store {} passes all the filters; widen them", store.path().string());
}

}  // namespace fleetvet::cli
