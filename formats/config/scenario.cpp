#include "formats/config/scenario.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "formats/config/coverage_prior.hpp"

namespace fleetvet::formats {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::days century{36500};
constexpr double max_percent_slower = 1000;

std::size_t count_within(const platform::YamlValue& value, std::size_t least, std::size_t most) {
    static_cast<void>(number_within(value, static_cast<double>(least), static_cast<double>(most)));
    return static_cast<std::size_t>(value.integer());
}

Duration span_of(const platform::YamlValue& value, Duration least = 1min) {
    return duration_within(value, least, longest_simulation);
}

Scenario::Cluster read_cluster(const platform::YamlValue& map) {
    map.allow_only(
        {"nodes", "gpus_per_node", "spares", "repair", "swap_after_validation", "swap_after_incident"});
    return {count_within(map.at("nodes"), 1, max_simulated_nodes),
            count_within(map.at("gpus_per_node"), 1, 1024),
            count_within(map.at("spares"), 0, max_simulated_nodes),
            span_of(map.at("repair")),
            span_of(map.at("swap_after_validation")),
            span_of(map.at("swap_after_incident"))};
}

Scenario::Jobs read_jobs(const platform::YamlValue& map) {
    map.allow_only({"size_scale", "load", "checkpoint", "restart", "synthetic"});
    const platform::YamlValue& synthetic = map.at("synthetic");
    synthetic.allow_only({"median", "spread", "gpus"});
    Scenario::Jobs jobs{.size_scale = number_within(map.at("size_scale"), 0.001, 100'000),
                        .checkpoint = span_of(map.at("checkpoint"), 1s),
                        .restart = span_of(map.at("restart"), 0s),
                        .median = span_of(synthetic.at("median")),
                        .spread = number_within(synthetic.at("spread"), 0, 4)};
    if (map.at("load").text() != "saturated") jobs.load = number_within(map.at("load"), 0.01, 100);
    for (const platform::YamlValue& size : synthetic.at("gpus").entries()) {
        const double gpus = parse_number(size.key()).value_or(0);
        if (gpus <= 0) size.fail(fmt::format("{} is no number of GPUs", quoted(size.key())));
        jobs.sizes.push_back({gpus, number_within(size, 0.001, 100)});
    }
    if (jobs.sizes.empty())
        synthetic.at("gpus").fail("expected sizes with their shares, such as {1: 75, 8: 25}");
    return jobs;
}

Scenario::Incidents read_incident_model(const platform::YamlValue& map) {
    map.allow_only({"history", "first", "after_repair"});
    const platform::YamlValue& later = map.at("after_repair");
    later.allow_only({"shape", "scale"});
    return {span_of(map.at("history"), 0s), duration_within(map.at("first"), 1h, century),
            number_within(later.at("shape"), 0.1, 10), duration_within(later.at("scale"), 1h, century)};
}

Scenario::Slow read_slow_nodes(const platform::YamlValue& map) {
    map.allow_only({"every", "percent"});
    Scenario::Slow slow{duration_within(map.at("every"), 1h, century)};
    for (const platform::YamlValue& percent : map.at("percent").items())
        slow.sizes.push_back(number_within(percent, 0.01, max_percent_slower) / 100);
    if (slow.sizes.empty())
        map.at("percent").fail("expected how much slower a node gets, such as [2, 5, 10]");
    return slow;
}

Scenario::Validator read_validator(const platform::YamlValue& map) {
    map.allow_only({"finds", "reruns", "false_alarms"});
    Scenario::Validator validator{.reruns = number_within(map.at("reruns"), 0, 1)};
    // Only what was run again can be flagged again.
    validator.false_alarms = number_within(map.at("false_alarms"), 0, validator.reruns);
    for (const platform::YamlValue& point : map.at("finds").entries()) {
        const double percent = parse_number(point.key()).value_or(0);
        if (percent <= 0 || percent > max_percent_slower)
            point.fail(fmt::format("{} is no slowdown in percent, such as 5", quoted(point.key())));
        if (!validator.finds.emplace(percent / 100, number_within(point, 0, 100) / 100).second)
            point.fail(fmt::format("a slowdown of {:g}% is given twice", percent));
    }
    if (validator.finds.empty())
        map.at("finds").fail(
            "expected slowdowns with the percentage that is found, such as {2: 80, 10: 100}");
    return validator;
}

Scenario::Validation read_validation(const platform::YamlValue& map) {
    constexpr std::size_t max_listed = 64;
    map.allow_only({"findable", "lead", "overhead", "defective", "benchmarks"});
    Scenario::Validation validation{.findable = number_within(map.at("findable"), 0, 1),
                                    .benchmarks = read_benchmark_priors(map)};
    if (map.at("lead").text() != "job") validation.lead = span_of(map.at("lead"), 0s);
    const auto finds_some = [](const BenchmarkPrior& one) { return one.finds >= 0.001; };
    if (validation.benchmarks.size() > max_listed || std::ranges::none_of(validation.benchmarks, finds_some))
        map.at("benchmarks")
            .fail("expected 1 to 64 benchmarks, of which one finds a thousandth of the defects");
    return validation;
}

Scenario::Selector read_selector(const platform::YamlValue& map) {
    constexpr std::size_t max_thresholds = 100;
    map.allow_only({"threshold", "max_age", "lead", "random_share", "model", "knows_coverage", "prior_weight",
                    "trade_off", "night_share", "slow_every", "slowdown", "incident_loss",
                    "checks_on_return"});
    Scenario::Selector selector{.settings = {.threshold = number_within(map.at("threshold"), 0, 1),
                                             .max_age = span_of(map.at("max_age")),
                                             .random_share = number_within(map.at("random_share"), 0, 1),
                                             .lead = span_of(map.at("lead"))},
                                .knows_coverage = map.at("knows_coverage").boolean(),
                                .prior_weight = number_within(map.at("prior_weight"), 0, 1e6),
                                .night_share = number_within(map.at("night_share"), 0, 1)};
    // A scenario that tells the selector of no slow nodes has one that expects none.
    PlanSettings& settings = selector.settings;
    settings.slowdown = 0;
    if (map.find("slowdown") != nullptr || map.find("slow_every") != nullptr) {
        settings.slowdown = number_within(map.at("slowdown"), 0, 1);
        settings.slow_every = duration_within(map.at("slow_every"), 1h, century);
    }
    if (const platform::YamlValue* loss = map.find("incident_loss"))
        settings.incident_loss = span_of(*loss, 0s);
    if (const platform::YamlValue* checks = map.find("checks_on_return"))
        selector.checks_on_return = checks->boolean();
    if (map.at("model").text() != "auto") selector.model = map.at("model").parsed(parse_risk_model_kind);
    for (const platform::YamlValue& threshold : map.at("trade_off").items())
        selector.thresholds.push_back(number_within(threshold, 0, 1));
    if (selector.thresholds.size() > max_thresholds)
        map.at("trade_off").fail("expected at most 100 thresholds");
    std::ranges::sort(selector.thresholds);
    return selector;
}

}  // namespace

Scenario load_scenario(const std::filesystem::path& path) {
    const platform::YamlValue map = platform::YamlValue::load(path);
    map.allow_only({"duration", "seeds", "cluster", "jobs", "incidents", "slow", "validator", "validation",
                    "periodic", "selector"});
    Scenario scenario{path.stem(),
                      span_of(map.at("duration")),
                      count_within(map.at("seeds"), 1, max_seeds),
                      read_cluster(map.at("cluster")),
                      read_jobs(map.at("jobs")),
                      read_incident_model(map.at("incidents")),
                      read_validation(map.at("validation")),
                      span_of(map.at("periodic")),
                      read_selector(map.at("selector"))};
    scenario.selector.settings.overhead = duration_within(map.at("validation").at("overhead"), 0s, 24h);
    if (scenario.selector.knows_coverage) scenario.selector.settings.findable = scenario.validation.findable;
    if (const platform::YamlValue* slow = map.find("slow")) scenario.slow = read_slow_nodes(*slow);
    if (const platform::YamlValue* rates = map.find("validator")) scenario.validator = read_validator(*rates);
    return scenario;
}

}  // namespace fleetvet::formats
