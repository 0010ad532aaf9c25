// risk_models accuracy [FIRST_SEED SEEDS]: the blend beside the simple rules, on synthetic logs.
// risk_models real FAULT_TRACE: the same on splits and sub-fleets of the InfiniteHBD trace.
// risk_models speed: how long fitting takes, with the backtest.

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "core/base/text.hpp"
#include "formats/incidents/incident_reader.hpp"
#include "platform/files.hpp"
#include "selector/risk/backtest.hpp"
#include "selector/risk/model_selection.hpp"
#include "selector/risk/risk_model.hpp"
#include "tests/synthetic/incidents.hpp"

namespace fleetvet::testing {
namespace {

constexpr std::chrono::hours day{24};

/// The blend beside the simple rules, over some logs of one kind.
class RuleComparison {
public:
    void add(const IncidentLog& log, Time split, Time end) {
        const selector::Backtest test = selector::backtest(log, split, end, day);
        const selector::ForecastScore& ours =
            std::ranges::find(test.models, test.chosen.kind, &selector::Backtest::Entry::kind)->score;
        if (!ours.auc) return;
        double best = 0;
        for (const auto& [name, score] : test.rules) {
            rule_aucs_[name] += *score.auc;
            best = std::max(best, *score.auc);
        }
        gaps_.push_back(*ours.auc - best);
        auc_ += *ours.auc;
        predicted_ += ours.total.predicted;
        observed_ += static_cast<double>(ours.total.observed);
        predicted_at_top_ += ours.calibration.back().predicted;
        observed_at_top_ += static_cast<double>(ours.calibration.back().observed);
        incidents_ += test.chosen.incidents;
        if (test.chosen.from_prior) ++weights_["prior"];
        for (const RiskFit& member : test.chosen.members) weights_[to_string(member.kind)] += member.share;
    }

    static void print_heading() {
        fmt::print(
            "| Log | Incidents fitted | AUC | Best rule's | Gap | Worst gap | Within 0.01 | Predicted / "
            "observed "
            "| In the riskiest bin | Weights |\n");
    }

    /// The gap is to the rule with the best mean. The worst gap is to whichever did best on that very log.
    void print(std::string_view name) const {
        const auto logs = static_cast<double>(gaps_.size());
        double best = 0;
        for (const auto& [rule, sum] : rule_aucs_) best = std::max(best, sum / logs);
        std::vector<std::string> weights;
        for (const auto& [kind, sum] : weights_)
            weights.push_back(fmt::format("{} {:.2f}", kind, sum / logs));
        fmt::print("| {} | {} | {:.3f} | {:.3f} | {:+.3f} | {:+.3f} | {} of {} | {:.2f} | {:.2f} | {} |\n",
                   name, incidents_ / gaps_.size(), auc_ / logs, best, auc_ / logs - best,
                   std::ranges::min(gaps_),
                   std::ranges::count_if(gaps_, [](double gap) { return gap >= -0.01; }), gaps_.size(),
                   predicted_ / observed_, predicted_at_top_ / observed_at_top_, join(weights, ", "));
    }

private:
    std::vector<double> gaps_;
    std::map<std::string_view, double> rule_aucs_;
    std::map<std::string_view, double> weights_;
    std::size_t incidents_ = 0;
    double auc_ = 0;
    double predicted_ = 0;
    double observed_ = 0;
    double predicted_at_top_ = 0;
    double observed_at_top_ = 0;
};

void accuracy(std::uint64_t first_seed, std::uint64_t seeds) {
    RuleComparison::print_heading();
    for (const LogKind& kind : log_kinds()) {
        RuleComparison comparison;
        for (std::uint64_t seed = first_seed; seed < first_seed + seeds; ++seed)
            comparison.add(synthetic_log(kind, seed), on_day(kind.process.days / 2),
                           on_day(kind.process.days));
        comparison.print(kind.name);
    }
}

void real_accuracy(const std::string& file) {
    constexpr std::size_t nodes_in_trace = 400;
    const Time end = on_day(348);
    IncidentLog unnamed{
        .incidents =
            formats::read_incidents(platform::read_file(file), file, {.day_zero = log_start}).incidents};
    IncidentLog whole = unnamed;
    for (const Incident& incident : whole.incidents) {
        whole.nodes[incident.node] = {log_start, log_start};
        unnamed.nodes[incident.node] = {log_start, Time::max()};
    }
    while (whole.nodes.size() < nodes_in_trace)
        whole.nodes[fmt::format("never{}", whole.nodes.size())] = {log_start, log_start};

    RuleComparison::print_heading();
    for (const IncidentLog* log : {&whole, &unnamed}) {
        RuleComparison comparison;
        for (int split = 30; split <= 300; split += 30) comparison.add(*log, on_day(split), end);
        comparison.print(log == &whole ? "Split at day 30, 60, ... 300" : "The same, sound nodes unnamed");
    }
    for (const double share : {0.5, 0.25}) {
        RuleComparison comparison;
        for (std::uint64_t seed = 1001; seed <= 1020; ++seed) {
            Random random(seed);
            IncidentLog part = whole;
            std::erase_if(part.nodes, [&](const auto& /*node*/) { return random.uniform() >= share; });
            std::erase_if(part.incidents,
                          [&](const Incident& one) { return !part.nodes.contains(one.node); });
            comparison.add(part, on_day(174), end);
        }
        comparison.print(fmt::format("{:.0f}% of the nodes", 100 * share));
    }
}

/// Prints how long `action` takes, and returns its processor time.
double timed(std::string_view what, const std::function<void()>& action) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t processor_start = std::clock();
    action();
    const double processor_s = static_cast<double>(std::clock() - processor_start) / CLOCKS_PER_SEC;
    fmt::print("{}: {:.3f} s, or {:.3f} s of processor time\n", what,
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), processor_s);
    return processor_s;
}

void speed() {
    std::vector<double> times;
    for (const std::size_t nodes : {1000U, 10'000U}) {
        const IncidentProcess process{.nodes = nodes, .rate = 0.009, .frailty = 0.8, .relapse = 0.25};
        const IncidentLog log = synthetic_incidents(process, 1);
        const Time end = on_day(process.days);
        std::size_t spells = 0;
        for_each_spell(selector::fleet_past(log, end),
                       [&](const selector::AtRiskInterval&, const selector::NodeFeatures&) { ++spells; });
        times.push_back(timed(fmt::format("{} intervals of {} nodes, with model choice", spells, nodes), [&] {
            fmt::print("{} in the blend\n", counted(selector::fit_risk(log, end).members.size(), "model"));
        }));
        RiskFit network;
        timed("  Cox-Time alone",
              [&] { network = fit_risk_model(RiskModelKind::cox_time, selector::fleet_past(log, end)); });
        timed("  every node's risk from the log, by Cox-Time", [&] {
            const auto model = selector::make_risk_model(network);
            double expected = 0;
            for (const auto& [node, past] : selector::node_pasts(log, end))
                expected += model->probability(past, end, day);
            fmt::print("  {:.1f} incidents expected\n", expected);
        });
    }
    fmt::print("Ten times the intervals take {:.1f} times as long.\n", times[1] / times[0]);
}

}  // namespace
}  // namespace fleetvet::testing

int main(int argc, char** argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const auto number = [&](std::size_t index, std::int64_t otherwise) {
        const auto given =
            index < arguments.size() ? fleetvet::parse_integer(arguments[index]) : std::nullopt;
        return static_cast<std::uint64_t>(std::max<std::int64_t>(1, given.value_or(otherwise)));
    };
    if (!arguments.empty() && arguments[0] == "speed") {
        fleetvet::testing::speed();
    } else if (!arguments.empty() && arguments[0] == "accuracy") {
        fleetvet::testing::accuracy(number(1, 1), number(2, 10));
    } else if (arguments.size() == 2 && arguments[0] == "real") {
        fleetvet::testing::real_accuracy(arguments[1]);
    } else {
        fmt::print(stderr, "usage: risk_models accuracy [FIRST_SEED SEEDS] | real FAULT_TRACE | speed\n");
        return 2;
    }
}
