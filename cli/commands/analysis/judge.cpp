#include <utility>

#include "cli/commands.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/rule_options.hpp"
#include "cli/options/verdict_options.hpp"
#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "fleet/analysis/filter.hpp"
#include "history/ledger/criteria_versions.hpp"
#include "history/results/fabric.hpp"
#include "history/results/results.hpp"
#include "history/results/scans.hpp"
#include "history/results/telemetry.hpp"
#include "report/json.hpp"
#include "report/text/verdict_text.hpp"
#include "validator/network/cable_findings.hpp"

namespace fleetvet::cli {
namespace {

/// A large fleet's findings can come to over 100 MB of text, so its nodes are written a batch at a time.
void print_json(Judgement judgement) {
    constexpr std::size_t nodes_a_batch = 256;
    const std::vector<NodeVerdict> nodes = std::exchange(judgement.nodes, {});
    const std::string frame = report::to_json(judgement).line();
    const std::size_t in_list = frame.find("[]") + 1;
    print_result(frame.substr(0, in_list));
    for (std::size_t first = 0; first < nodes.size(); first += nodes_a_batch) {
        std::vector<std::string> texts(std::min(nodes_a_batch, nodes.size() - first));
        parallel_for(texts.size(), [&](std::size_t i) {
            texts[i] = (first + i == 0 ? "" : ",") + report::to_json(nodes[first + i]).text();
        });
        print_result(join(texts, ""));
    }
    print_result(frame.substr(in_list));
}

bool has_only_surveys(history::Store& store, const fleet::JudgeOptions& assessment) {
    return !has_results(store) && standing_scans(store, assessment.oldest, assessment.until).empty() &&
           telemetry_sources(store).empty() && !fabric_history(store, assessment.until).is_empty();
}

Judgement judge_surveys(history::Store& store, const fleet::JudgeOptions& assessment) {
    Judgement judgement{.findings = validator::cable_findings(stored_cables(store, assessment))};
    if (judgement.findings.empty()) {
        judgement.findings.push_back({.kind = FleetFinding::Kind::cable,
                                      .message = "no fresh survey shows a fault of a cable. The store has no "
                                                 "results of nodes, so none is judged"});
    }
    return judgement;
}

struct Judge {
    ResultWindow window;
    FilterOptions filters;
    VerdictOptions verdicts;
    RuleOptions rules;
    std::string version;

    void declare(Options& options) {
        options.text("--criteria", "VERSION", version, "Use this version, not the pinned or newest one");
        rules.declare(options);
        window.declare(options);
        filters.declare(options);
        verdicts.declare(options);
    }

    [[nodiscard]] std::optional<Criteria> criteria(history::Store& store,
                                                   const fleet::JudgeOptions& assessment) const {
        if (version.empty()) return criteria_for(store, assessment);
        Criteria chosen = load_criteria(store, parse_positive(version, "--criteria"));
        if (assessment.until != Time::max() &&
            chosen.version > criteria_as_of(store, assessment.until).value_or(Criteria{}).version) {
            throw Error(
                "criteria version {} was learned after {}; leave out --criteria to judge by what was known "
                "then",
                chosen.version, format_time(assessment.until));
        }
        return chosen;
    }

    ExitStatus run(Session& session) const {
        fleet::JudgeOptions assessment = verdicts.assessment(session);
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        const ResultFilter filter = filters.resolve(store);
        apply_period(filter, assessment);
        window.apply(assessment);
        history::Transaction one_moment(store, history::Transaction::Mode::read);
        Judgement judgement = has_only_surveys(store, assessment)
                                  ? judge_surveys(store, assessment)
                                  : rules.judge(store, assessment, criteria(store, assessment));
        judgement = narrow(store, std::move(judgement), filter, assessment);
        one_moment.commit();
        const bool blames_cables =
            std::ranges::count(judgement.findings, FleetFinding::Kind::cable, &FleetFinding::kind) > 0;
        if (judgement.nodes.empty() && judgement.retired.empty() && !blames_cables)
            fail_no_results(store, filter);
        const ExitStatus status = exit_status_of(judgement.overall());
        if (session.json()) {
            print_json(std::move(judgement));
        } else {
            print_result(format_judgement(judgement, verdicts.style()));
        }
        return status;
    }
};

}  // namespace

Command judge_command() {
    return make_command<Judge>("judge", "Judge each node's latest results",
                               "fleetvet judge --max-age 48h --strict");
}

}  // namespace fleetvet::cli
