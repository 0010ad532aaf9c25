#include <algorithm>

#include "cli/commands.hpp"
#include "cli/options/filters.hpp"
#include "cli/progress.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/gpu_vendor.hpp"
#include "history/results/selection.hpp"
#include "report/text/comparison_text.hpp"

namespace fleetvet::cli {
namespace {

/// What picks one side's results.
struct Side {
    std::string kind;  ///< "period", "cohort", "nodes", or the name of some software.
    std::string label;
    ResultFilter filter;
    std::set<std::string> members;  ///< The cohorts, nodes or versions. Empty for a period.
    history::Selection::VersionTest runs;

    [[nodiscard]] bool overlaps(const Side& other) const {
        if (members.empty())
            return std::max(filter.since, other.filter.since) <= std::min(filter.until, other.filter.until);
        return std::ranges::any_of(members,
                                   [&](const std::string& one) { return other.members.contains(one); });
    }
};

Side period_side(const std::string& from, const std::string& to, ResultFilter filter) {
    std::vector<std::string> words;
    if (!from.empty()) {
        const Time start = parse_moment(from, "the start of a period");
        filter.since = std::max(filter.since, start);
        words.push_back("from " + format_time(std::chrono::floor<std::chrono::seconds>(start)));
    }
    if (!to.empty()) {
        const Time end = parse_moment(to, "the end of a period");
        filter.until = std::min(filter.until, end - Duration{1});
        words.push_back("before " + format_time(std::chrono::floor<std::chrono::seconds>(end)));
    }
    return {"period", join(words, " and "), std::move(filter)};
}

std::set<std::string> matching(const std::string& pattern, const std::set<std::string>& known,
                               std::string_view noun) {
    std::set<std::string> members;
    for (const std::string& name : known) {
        if (matches_pattern(pattern, name)) members.insert(name);
    }
    if (members.empty())
        throw Error("the store has no {} {}; {}", noun, quoted(pattern),
                    suggest(pattern, {known.begin(), known.end()}));
    return members;
}

Side version_side(history::Store& store, std::string software, const std::string& version,
                  const ResultFilter& filter) {
    const auto versions = stored_versions(store);
    if (software == "driver" && !versions.contains(software)) {
        const auto is_known = [&](const GpuVendor& vendor) {
            return versions.contains(std::string(vendor.driver_key));
        };
        software = (is_known(amd_vendor) && !is_known(nvidia_vendor) ? amd_vendor : nvidia_vendor).driver_key;
    }
    if (!versions.contains(software)) {
        std::vector<std::string> known{"cohort", "nodes"};
        for (const auto& entry : versions) known.push_back(entry.first);
        throw Error("no result names a version of {}; {}", quoted(software), suggest(software, known));
    }
    const std::set<std::string> members =
        matching(version, versions.at(software), printable(software) + " version");
    return {software, software + ' ' + version, filter, members, [=](const Versions& of_result) {
                const auto found = of_result.find(software);
                return found != of_result.end() && members.contains(found->second);
            }};
}

Side parse_side(history::Store& store, const std::string& text, ResultFilter filter) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) {
        const std::size_t dots = text.find("..");
        if (dots == std::string::npos)
            throw Error("{} is not a side; write FROM..TO, cohort=NAME, nodes=SET or SOFTWARE=VERSION",
                        quoted(text));
        return period_side(text.substr(0, dots), text.substr(dots + 2), std::move(filter));
    }
    const std::string kind = text.substr(0, equals);
    const std::string value = text.substr(equals + 1);
    if (kind != "cohort" && kind != "nodes") return version_side(store, kind, value, filter);
    std::set<std::string> members = kind == "cohort" ? matching(value, stored_names(store).cohorts, kind)
                                                     : FilterOptions{.nodes = {value}}.resolve(store).nodes;
    std::erase_if(members, [&](const std::string& name) {
        return kind == "cohort" ? !filter.has_cohort(name) : !filter.has_node(name);
    });
    if (members.empty()) throw Error("the filters leave nothing of {}", quoted(text));
    if (kind == "cohort") {
        filter.cohorts = {members.begin(), members.end()};
    } else {
        filter.nodes = members;
    }
    return {kind, kind + ' ' + value, std::move(filter), std::move(members)};
}

/// More results of one device add next to nothing to an interval over nodes.
constexpr std::size_t results_a_device = 15;

/// Gives `builder` the results of all nodes on the same nights. A node that the filter leaves out is on
/// neither side, and is still a control.
validator::Comparison finish_with_controls(history::Store& store, const std::array<Side, 2>& sides,
                                           validator::ComparisonBuilder& builder) {
    const std::string& software = sides[0].kind;
    ResultFilter filter = sides[0].filter;
    filter.nodes.clear();
    filter.since = std::max(filter.since, unknown_time + Duration{1});
    history::Selection all(store, filter,
                           [&](const Versions& versions) { return versions.contains(software); });
    const auto side_of = [&](const std::string& node, const Versions& versions) -> std::uint8_t {
        if (!sides[0].filter.has_node(node)) return Observation::neither;
        return sides[0].runs(versions) ? 0 : sides[1].runs(versions) ? 1 : Observation::neither;
    };
    const std::vector<std::string>& nodes = all.nodes();
    validator::Rollout rollout;
    for (std::uint32_t i = 0; i < nodes.size(); ++i) {
        all.list(nodes[i], [&](const history::Selection::Entry& one) {
            rollout.add(one.cohort, one.series, {one.time, one.track, i, side_of(nodes[i], one.versions)});
        });
    }
    rollout.choose_nights(results_a_device);
    const auto is_needed = [&](const history::Selection::Entry& one) {
        return rollout.needs(one.cohort, one.series, one.time);
    };
    std::map<std::string, std::uint16_t> numbers;
    const auto label = [&](const Snapshot& one) {
        const auto next = static_cast<std::uint16_t>(numbers.size());
        return Observation{.treatment = numbers.try_emplace(one.versions.at(software), next).first->second,
                           .side = side_of(one.node, one.versions)};
    };
    Ticker ticker("Reading the controls");
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        ticker(i, nodes.size());
        builder.add_nights(all.where(nodes[i], is_needed), rollout, label);
    }
    return builder.finish(&rollout);
}

validator::Comparison compare(history::Store& store, const std::array<Side, 2>& sides,
                              const JudgementSettings& settings) {
    history::Transaction one_moment(store, history::Transaction::Mode::read);
    history::Selection a(store, sides[0].filter, sides[0].runs);
    history::Selection b(store, sides[1].filter, sides[1].runs);
    std::vector<std::string> nodes;
    std::ranges::set_union(a.nodes(), b.nodes(), std::back_inserter(nodes), NaturalLess{});
    using Cohorts = validator::MetricLines::Cohorts;
    validator::ComparisonBuilder builder(settings,
                                         sides[0].kind == "cohort" ? Cohorts::together : Cohorts::apart);
    Ticker ticker("Comparing");
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        ticker(i, nodes.size());
        builder.add_node({a.spread(nodes[i], results_a_device), b.spread(nodes[i], results_a_device)});
    }
    validator::Comparison comparison =
        sides[0].runs ? finish_with_controls(store, sides, builder) : builder.finish();
    one_moment.commit();
    return comparison;
}

struct Compare {
    std::vector<std::string> texts;
    std::string split;
    std::vector<std::string> fail_if_worse;  ///< A list, so that an empty value does not turn the gate off.
    FilterOptions filters;
    bool all = false;

    void declare(Options& options) {
        options.texts("sides", "SIDE", texts,
                      "Two of one kind: FROM..TO (either end may be left out), cohort=NAME, nodes=SET or "
                      "SOFTWARE=VERSION");
        options.text("--split", "TIME", split, "Compare what came before this time with what came after");
        options.texts("--fail-if-worse", "PERCENT", fail_if_worse,
                      "Exit with 1 if the second side is worse by more than this, such as 1%, and with 3 if "
                      "the data cannot tell");
        filters.declare(options);
        options.flag("--all", all, "List every metric");
    }

    [[nodiscard]] std::array<Side, 2> sides(history::Store& store) const {
        const ResultFilter filter = filters.resolve(store);
        if (!split.empty()) return {period_side("", split, filter), period_side(split, "", filter)};
        std::array two{parse_side(store, texts[0], filter), parse_side(store, texts[1], filter)};
        if (two[0].kind != two[1].kind) {
            throw Error(
                "{} and {} are not of one kind; narrow both sides with --since, --until, --cohort or --nodes",
                quoted(texts[0]), quoted(texts[1]));
        }
        if (two[0].overlaps(two[1]))
            throw Error("{} and {} overlap, and a result can be on only one side", quoted(texts[0]),
                        quoted(texts[1]));
        return two;
    }

    ExitStatus run(Session& session) const {
        if (texts.size() != (split.empty() ? 2 : 0))
            throw Error(
                "give two sides, as in `fleetvet compare driver=550.54 driver=560.28`, or --split TIME");
        std::optional<double> limit;
        if (!fail_if_worse.empty()) limit = parse_loss(fail_if_worse.back(), "--fail-if-worse");
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const std::array<Side, 2> two = sides(store);
        const validator::Comparison comparison = compare(store, two, session.config().judgement);
        for (std::size_t side = 0; side < 2; ++side) {
            if (comparison.nodes[side] == 0)
                throw Error("the side {} has no results; widen it or the filters", quoted(two[side].label));
        }
        if (comparison.metrics.empty() && two[0].kind != "cohort")
            print_note(
                "Results are compared within a cohort. To compare two cohorts, give cohort=NAME as each "
                "side.");
        const std::array labels{two[0].label, two[1].label};
        const validator::RegressionCheck check = validator::check_regressions(comparison, limit);
        print_result(session.json()
                         ? report::to_json(comparison, check, labels).line()
                         : report::format_comparison(comparison, check, labels, {wants_colour(), all}));
        using Answer = validator::RegressionCheck::Answer;
        if (!limit || check.answer() == Answer::no_regression) return ExitStatus::success;
        return check.answer() == Answer::regression ? ExitStatus::defective : ExitStatus::inconclusive;
    }
};

}  // namespace

Command compare_command() {
    return make_command<Compare>("compare", "Compare two periods, cohorts or versions, largest change first",
                                 "fleetvet compare driver=550.54 driver=560.28 --benchmark 'gpu-*'");
}

}  // namespace fleetvet::cli
