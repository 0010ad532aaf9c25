#include "fleet/notify/collect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fleet/nightly/night_status.hpp"
#include "fleet/notify/alerts.hpp"
#include "fleet/notify/message.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/repairs.hpp"
#include "history/ledger/roster.hpp"
#include "history/notify/announced.hpp"
#include "history/notify/outbox.hpp"
#include "platform/file_lock.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet {
namespace {

constexpr const char* how_killed = "the controller was killed, or its machine went down";

/// Those that have finished since the mark, and the last if it has not and nobody has been told.
std::vector<Night> unread_nights(history::Store& store, const history::NewsMarks& marks) {
    std::vector<Night> nights = nights_after(store, marks.night);
    const std::int64_t last = nights.empty() ? 0 : nights.back().id;
    std::erase_if(nights, [&](const Night& night) {
        return night.finished == unknown_time && (night.id != last || night.id == marks.failed_night);
    });
    return nights;
}

/// Asking takes the lock for a moment, so it is done only when there is a night to read.
bool is_night_running(history::Store& store, const history::NewsMarks& marks, Collector::Role role) {
    return role != Collector::Role::controller && !unread_nights(store, marks).empty() &&
           !platform::FileLock::take({controller_lock_file(store)}, {});
}

/// Asked first, so that a command with nothing to tell waits for no writer.
bool may_have_news(history::Store& store, const Collector& collector) {
    if (collector.role == Collector::Role::controller || !collector.failure_cause.empty()) return true;
    history::NewsMarks marks = news_marks(store);
    const bool has_actions = !audit_log_after(store, marks.action).empty();
    if (is_night_running(store, marks, collector.role)) {
        // Once it has judged, the log has its holds and repairs, which belong in its own message.
        return has_actions && collector.role == Collector::Role::actor &&
               unread_nights(store, marks).front().finished == unknown_time;
    }
    const std::vector<StandingFault> faults = standing_faults(store);
    return has_actions || !unread_nights(store, marks).empty() ||
           !std::ranges::all_of(faults, &StandingFault::is_sent);
}

/// Repairs follow a night that is already stored as finished.
bool has_step_under_way(history::Store& store, const Night& night) {
    return std::ranges::any_of(
        repairs(store), [&](const Repair& step) { return !step.has_ended() && step.began >= night.started; });
}

void read_nights(history::Store& store, const Collector& collector, history::NewsMarks& marks,
                 FaultTracker& tracker, Message& message) {
    std::map<std::string, Verdict> verdicts;
    const std::vector<Night> nights = unread_nights(store, marks);
    for (const Night& night : nights) {
        if (night.finished == unknown_time) {
            marks.failed_night = night.id;
            if (!collector.failure_cause.empty()) continue;
            tracker.night_failed(
                "killed", fmt::format("{} began at {} and never finished: {}", night_name(night),
                                      format_time(std::chrono::floor<std::chrono::seconds>(night.started)),
                                      how_killed));
            continue;
        }
        const Judgement judgement = judgement_of_night(store, night.id);
        tracker.read_night(night, judgement, tasks_of_night(store, night.id));
        if (night.is_retest && night.id == marks.failed_night) tracker.night_recovered(night);
        if (&night == &nights.back() && collector.failure_cause.empty() && has_step_under_way(store, night)) {
            tracker.night_failed("killed", fmt::format("the repairs after {} never finished: {}",
                                                       night_name(night), how_killed));
        }
        message.has_retests = message.night && night.is_retest;
        if (!message.has_retests) {
            message.night = night.id;
            message.is_retest = night.is_retest;
            verdicts.clear();
        }
        for (const NodeVerdict& node : judgement.nodes) verdicts[node.node] = node.verdict;
        marks.night = night.id;
    }
    for (const auto& [node, verdict] : verdicts) ++message.verdicts[verdict];
}

/// Makes room for one more message to each receiver. Returns the most that any has lost.
std::size_t make_room(history::Store& store) {
    std::map<std::string, std::vector<OutboxEntry>> waiting;
    for (OutboxEntry& entry : list_outbox(store)) waiting[entry.receiver].push_back(std::move(entry));
    std::size_t dropped = 0;
    for (const auto& [receiver, entries] : waiting) {
        for (std::size_t i = 0; i + outbox_capacity <= entries.size(); ++i) {
            remove_from_outbox(store, entries[i]);
            dropped = std::max(dropped, i + 1);
        }
    }
    return dropped;
}

bool queue_message(history::Store& store, const NotifySettings& settings, const News& news, Message message) {
    const bool is_worth_telling = !news.changes.empty() || (settings.every_night && message.night);
    std::vector<std::string> receivers = settings.receivers();
    if (!is_worth_telling) std::erase(receivers, "command");
    if (receivers.empty() || (!is_worth_telling && news.ended.empty())) return false;

    const AlertSource source{store_id(store), settings.name};
    message.id = fmt::format("{}-{:x}", source.store, message.time.time_since_epoch().count());
    message.changes = news.changes;
    message.dropped = make_room(store);
    const std::string body = is_worth_telling ? plain_body(message) : "";
    for (const std::string& receiver : receivers) {
        add_to_outbox(store, {.receiver = receiver,
                              .time = message.time,
                              .title = is_worth_telling ? title_of(message) : "fleetvet: alerts have ended",
                              .body = body,
                              .alerts = receiver == "webhook" ? passing_alerts(news, source) : ""});
    }
    return true;
}

}  // namespace

Collected collect_news(history::Store& store, const NotifySettings& settings, const Collector& collector) {
    if (!may_have_news(store, collector)) return {};
    history::Transaction one_step(store, history::Transaction::Mode::write);
    Message message{.fleet = settings.name, .time = platform::current_time()};
    history::NewsMarks marks = news_marks(store);
    std::set<std::string> held;
    for (const auto& [node, hold] : current_holds(store)) held.insert(node);
    FaultTracker tracker(standing_faults(store), std::move(held), message.time);

    for (const QuarantineAction& action : last_actions(store, marks.action)) tracker.recall_action(action);
    for (const QuarantineAction& action : audit_log_after(store, marks.action)) tracker.read_action(action);
    marks.action = last_action_id(store);
    if (!is_night_running(store, marks, collector.role))
        read_nights(store, collector, marks, tracker, message);
    if (!collector.failure_cause.empty()) tracker.night_failed(collector.failure_cause, collector.failure);
    if (collector.engine_error) tracker.read_engine(*collector.engine_error);
    for (const auto& [node, absence] : load_roster(store, message.time).absent) {
        if (absence.state == Service::retired) tracker.retire(node);
    }

    News news = std::move(tracker).finish(!settings.receivers().empty());
    save_announced(store, marks, news.standing);
    const bool is_queued = queue_message(store, settings, news, std::move(message));
    one_step.commit();
    std::erase_if(news.changes, [](const NewsItem& one) { return one.state == NewsItem::State::standing; });
    return {std::move(news.changes), is_queued};
}

}  // namespace fleetvet::fleet
