#include "cli/commands/fleet/night_news.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "fleet/nightly/night_status.hpp"
#include "fleet/notify/fault_tracker.hpp"
#include "fleet/notify/message.hpp"
#include "fleet/notify/wording.hpp"
#include "history/ledger/nights.hpp"
#include "history/notify/announced.hpp"
#include "platform/file_lock.hpp"
#include "platform/host.hpp"
#include "report/text/verdict_text.hpp"

namespace fleetvet::cli {
namespace {

/// Suspects are not announced, so the store's verdicts tell. The last of those is tonight's.
bool was_flagged_before(history::Store& store, const NodeVerdict& node) {
    std::vector<history::NightVerdict> verdicts = verdicts_of_node(store, node.node, Time::max());
    if (!verdicts.empty()) verdicts.pop_back();
    std::erase_if(verdicts, [](const auto& one) { return one.verdict == Verdict::inconclusive; });
    if (verdicts.empty() || verdicts.back().verdict == Verdict::healthy) return false;
    return !verdicts.back().is_advisory || verdict_for_service(node) == Verdict::healthy;
}

std::set<std::string> defective_in(const Judgement& judgement) {
    std::set<std::string> nodes;
    for (const NodeVerdict& node : judgement.nodes) {
        if (node.verdict == Verdict::defective) nodes.insert(node.node);
    }
    return nodes;
}

}  // namespace

void NightNews::take(Announced announced) {
    std::ranges::move(announced.changes, std::back_inserter(announced_.changes));
    announced_.warnings = std::move(announced.warnings);
    announced_.is_known = announced.is_known;
}

void NightNews::begin(history::Store& store) {
    begun_ = platform::current_time();
    if (const std::optional<Night> last = last_night(store); last && last->id > news_marks(store).night)
        take(announce(session_, store, {fleet::Collector::Role::controller}));
}

void NightNews::finish(history::Store& store, fleet::NightReport& report, bool has_engine,
                       bool was_signalled) {
    has_finished_ = true;
    fleet::Collector collector{fleet::Collector::Role::controller};
    const std::string night = fleet::night_name({.id = report.night, .is_retest = report.is_retest});
    if (report.interrupted) {
        collector.failure_cause = "interrupted";
        collector.failure = fmt::format("{} was interrupted by a signal; the same command resumes it", night);
    } else if (was_signalled && report.night > 0) {
        collector.failure_cause = "interrupted";
        collector.failure = fmt::format(
            "the repairs after {} were interrupted by a signal; the next night or retest carries on", night);
    } else if (report.night == 0 && !report.asleep.empty()) {
        collector.failure_cause = "asleep";
        collector.failure = "no node was measured, since all are powered down; --wake starts them";
    } else if (report.night > 0 && (has_engine || !report.engine_error.empty())) {
        collector.engine_error = report.engine_error;
    }
    take(announce(session_, store, collector));
    report.warnings.insert(report.warnings.end(), announced_.warnings.begin(), announced_.warnings.end());

    for (const NewsItem& change : announced_.changes) {
        if (change.kind == "defect" && change.state == NewsItem::State::began) new_nodes_.insert(change.node);
    }
    for (const NodeVerdict& node : report.judgement.nodes) {
        if (!report.interrupted && node.verdict == Verdict::suspect && !was_flagged_before(store, node))
            new_nodes_.insert(node.node);
    }
}

void NightNews::fail(const std::exception& error) noexcept {
    if (has_finished_) return;
    try {
        using Role = fleet::Collector::Role;
        history::Store* store = session_.opened_store();
        const std::optional<Night> last = begun_ ? last_night(*store) : std::nullopt;
        const bool has_night = last && (last->finished == unknown_time || last->started >= *begun_);
        if (!has_night && (session_.config().notify.receivers().empty() || ::isatty(STDERR_FILENO) == 1))
            return;
        store = &session_.store(history::Store::IfMissing::create);
        // If another controller has the store, the night is that one's to tell of.
        const auto lock =
            begun_ ? std::nullopt : platform::FileLock::take({controller_lock_file(*store)}, {});
        if (!begun_ && !lock) return;
        const fleet::Collector collector{Role::controller, "error",
                                         fmt::format("it stopped with an error: {}", error.what())};
        for (const std::string& warning : announce(session_, *store, collector).warnings)
            print_warning(warning);
    } catch (const std::exception& second) {
        print_warning(std::string("the failure was not announced: ") + second.what());
    }
}

std::string NightNews::format(const fleet::NightReport& report, const report::TextStyle& style) const {
    if (report.interrupted || !announced_.is_known)
        return report.judgement.nodes.empty() ? "" : format_judgement(report.judgement, style);
    report::Novelty novelty{.nodes = new_nodes_};
    const std::set<std::string> defective = defective_in(report.judgement);
    std::set<std::string> subjects;
    std::vector<NewsItem> rest;
    for (const NewsItem& change : announced_.changes) {
        const bool has_begun = change.state == NewsItem::State::began;
        if (has_begun && change.kind == "fleet") subjects.insert(change.subject);
        // The verdicts tell of a fault that has begun, unless it has been mended again.
        const bool is_in_verdicts =
            change.kind == "fleet" || (change.kind == "defect" && defective.contains(change.node));
        if (!has_begun || !is_in_verdicts) rest.push_back(change);
    }
    novelty.is_new = [&](const FleetFinding& one) { return subjects.contains(fleet::fault_subject(one)); };
    for (const std::string& line : fleet::change_lines(fleet::condensed(rest, defective)))
        novelty.changes += report::paragraph(line, 0);
    return report.judgement.nodes.empty() ? novelty.changes
                                          : format_judgement(report.judgement, style, novelty);
}

std::vector<QuarantineAction> NightNews::other_actions(const fleet::NightReport& report) const {
    std::vector<QuarantineAction> actions = report.actions;
    if (report.interrupted || !announced_.is_known) return actions;
    std::set<std::tuple<std::string, std::string, Time>> told;
    for (const NewsItem& change : announced_.changes) told.emplace(change.node, change.kind, change.time);
    std::erase_if(actions, [&](const QuarantineAction& one) {
        return told.contains({one.node, std::string(to_string(one.kind)), one.time});
    });
    const std::set<std::string> defective = defective_in(report.judgement);
    for (QuarantineAction& one : actions) {
        if (one.kind == QuarantineAction::Kind::hold && defective.contains(one.node)) one.reason.clear();
    }
    return actions;
}

void NightNews::add_to(report::JsonText& json) const {
    std::vector<report::JsonText> changes;
    std::ranges::transform(announced_.changes, std::back_inserter(changes), fleet::change_json);
    json.add("changes", changes).add("newly_flagged", std::vector(new_nodes_.begin(), new_nodes_.end()));
}

}  // namespace fleetvet::cli
