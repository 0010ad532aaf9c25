#include "cli/options/rule_options.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/superbench/rules.hpp"
#include "formats/text/text_file.hpp"
#include "validator/roster/waivers.hpp"
#include "validator/rules/rule_check.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::cli {
namespace {

RuleBook load_rules(const RuleOptions& options) {
    const formats::TextFile file(options.rules);
    std::vector<std::string> warnings;
    RuleBook book{formats::read_rules(file.text(), file.name(), warnings)};
    for (const std::string& warning : warnings) print_warning(warning);
    if (!options.baseline.empty()) {
        const formats::TextFile baseline(options.baseline);
        book.baseline = formats::read_baseline(baseline.text(), baseline.name());
    } else if (const auto rule = std::ranges::find(book.rules, Rule::Function::variance, &Rule::function);
               rule != book.rules.end()) {
        throw Error("the rule {} needs --baseline; `fleetvet export --format superbench-baseline` makes one",
                    quoted(rule->name));
    }
    return book;
}

}  // namespace

void RuleOptions::declare(Options& options) {
    options.text("--rules", "FILE", rules,
                 "Also run this rule file of SuperBench's. With no learned criteria, the rules alone decide");
    options.text("--baseline", "FILE", baseline, "The baseline.json for the variance rules");
    options.flag("--rules-only", rules_only, "Leave the learned criteria aside");
}

Judgement RuleOptions::judge(history::Store& store, const fleet::JudgeOptions& assessment,
                             std::optional<Criteria> criteria) const {
    if (rules.empty()) {
        if (!baseline.empty() || rules_only)
            throw Error("{} needs --rules FILE", rules_only ? "--rules-only" : "--baseline");
        return judge_store(store, assessment, std::move(criteria));
    }
    const RuleBook book = load_rules(*this);
    std::optional<Judgement> compared;
    const bool has_learned = criteria && criteria->version > 0;
    if (has_learned && !rules_only) compared = judge_store(store, assessment, std::move(criteria));
    const validator::FleetIndex fleet = index_store(store, assessment);
    validator::RuleFindings found = check_rules(fleet, book);
    if (!found.idle_patterns.empty())
        print_warning("no result of any node matches " + validator::some_of(found.idle_patterns));
    if (compared) {
        add_rule_findings(fleet, std::move(found), *compared);
    } else {
        compared = judge_by_rules(fleet, std::move(found));
    }
    apply_roster(*compared, fleet);
    return std::move(*compared);
}

}  // namespace fleetvet::cli
