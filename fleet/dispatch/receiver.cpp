#include "fleet/dispatch/receiver.hpp"

#include <utility>

#include "agent/remote/protocol.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/results/record_json.hpp"
#include "health/telemetry/signals.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet {

Receiver::Receiver(std::string node, std::string task, Expectation expectation,
                   std::function<void(ResultBatch)> deliver)
    : node_(std::move(node)),
      task_(std::move(task)),
      expectation_(expectation),
      deliver_(std::move(deliver)) {}

void Receiver::take_line(std::string_view line) {
    if (!problem_.empty() || done_ || !line.starts_with('{')) return;
    const std::optional<agent::Message> message = agent::parse_message(line);
    if (message && message->kind == agent::Message::Kind::hello)
        return greet(message->text, message->version, message->protocol);
    if (!greeted_) return;
    if (!message) {
        try {
            pending_.push_back(parse_record(line));
        } catch (const Error& error) {
            if (unreadable_.empty())
                unreadable_ = fmt::format("it sent a record that cannot be read: {}", error.what());
        }
        return;
    }
    switch (message->kind) {
        case agent::Message::Kind::batch:
            end_batch(message->task == task_, message->took, message->boot);
            break;
        case agent::Message::Kind::done: done_ = message->task == task_; break;
        case agent::Message::Kind::warning: deliver_({.node = node_, .warning = message->text}); break;
        case agent::Message::Kind::refusal:
            problem_ = other_version_.empty()
                           ? "its agent gave up: " + message->text
                           : fmt::format("its agent is fleetvet {}; install {} there. It gave up: {}",
                                         printable(other_version_), program_version(), message->text);
            break;
        case agent::Message::Kind::report: deliver_({.node = node_, .report = message->text}); break;
        case agent::Message::Kind::samples: take_samples(message->text); break;
        default: break;
    }
}

void Receiver::greet(const std::string& host, const std::string& version, int protocol) {
    greeted_ = true;
    pending_.clear();
    unreadable_.clear();
    const std::string mismatch =
        fmt::format("version mismatch: it has fleetvet {} and the controller {}", version, program_version());
    if (protocol != agent::protocol_version) {
        problem_ = mismatch + ", which cannot work together";
    } else if (expectation_.hosts != nullptr && host != node_ && host != node_.substr(0, node_.find('.')) &&
               expectation_.hosts->contains(host)) {
        problem_ =
            fmt::format("the machine that answered is {}, which is another of the nodes", quoted(host));
    } else if (version != program_version()) {
        other_version_ = version;
        deliver_({.node = node_, .warning = mismatch});
    }
}

std::string Receiver::fault_in(const Record& record, bool of_this_task) const {
    if (record.node != node_) return fmt::format("it reported under the name {}", quoted(record.node));
    const bool behind = of_this_task && record.time < expectation_.night_started - max_clock_skew;
    if (!behind && record.time <= platform::current_time() + max_clock_skew) return "";
    return fmt::format("its clock is {} the controller's: a result is dated {}",
                       behind ? "behind" : "ahead of", format_time(record.time));
}

void Receiver::take_samples(std::string_view text) {
    ResultBatch batch{.node = node_};
    try {
        batch.samples = decode_series(agent::from_base64url(text));
    } catch (const Error& error) {
        batch.warning = fmt::format("the samples of `fleetvet watch` were dropped, since {}", error.what());
    }
    const Time latest = platform::current_time() + max_clock_skew;
    for (TimeSeries& series : batch.samples)
        std::erase_if(series.points, [&](const Point& point) { return point.time > latest; });
    // A newer agent may know more signals.
    std::erase_if(batch.samples, [](const TimeSeries& series) {
        return series.points.empty() || health::find_signal(series.signal) == nullptr;
    });
    deliver_(std::move(batch));
}

void Receiver::end_batch(bool of_this_task, Duration took, const std::string& boot) {
    std::vector<Record> records = std::exchange(pending_, {});
    std::string fault = std::exchange(unreadable_, {});
    for (const Record& record : records) {
        if (fault.empty()) fault = fault_in(record, of_this_task);
    }
    if (fault.empty()) {
        if (!records.empty()) deliver_({node_, std::move(records), of_this_task, "", took, "", boot});
    } else if (of_this_task) {
        problem_ = fault;
    } else {
        deliver_({.node = node_, .warning = "an old result in its spool was dropped, since " + fault});
    }
}

}  // namespace fleetvet::fleet
