#include <algorithm>

#include "cli/announce.hpp"
#include "cli/commands.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/notify/delivery.hpp"
#include "history/notify/outbox.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::cli {
namespace {

ExitStatus print_deliveries(const Session& session, const std::vector<fleet::DeliveryResult>& deliveries,
                            const std::vector<OutboxEntry>& outbox) {
    std::string text = deliveries.empty() ? "No receiver is set up under `notify` in the config.\n" : "";
    std::vector<report::JsonText> objects;
    bool has_failed = !outbox.empty();
    for (const fleet::DeliveryResult& one : deliveries) {
        objects.emplace_back().add("receiver", one.receiver).add("sent", one.sent).add("error", one.error);
        const bool waits = std::ranges::count(outbox, one.receiver, &OutboxEntry::receiver) > 0;
        if (one.sent > 0)
            text += fmt::format("Sent {} to the {}.\n", counted(one.sent, "message"), one.receiver);
        if (one.sent == 0 && one.error.empty() && !waits)
            text += fmt::format("No message waits for the {}.\n", one.receiver);
        if (one.error.empty()) continue;
        has_failed = true;
        if (std::ranges::count(outbox, one.error, &OutboxEntry::error) == 0)
            text +=
                report::paragraph(fmt::format("The {} was not notified: {}.", one.receiver, one.error), 0);
    }
    print_result(
        session.json()
            ? report::JsonText().add("deliveries", objects).add("undelivered", outbox_json(outbox)).line()
            : text + format_outbox(outbox));
    return has_failed ? ExitStatus::inconclusive : ExitStatus::success;
}

struct Notify {
    bool test = false;
    bool flush = false;
    bool discard = false;

    void declare(Options& options) {
        options.flag("--test", test, "Send a test message to each receiver, and store nothing");
        options.flag("--flush", flush, "Also retry the messages that were refused and set aside");
        options.flag("--discard", discard, "Drop all undelivered messages");
    }

    ExitStatus run(Session& session) const {
        const fleet::NotifySettings& settings = session.config().notify;
        if (test ? flush || discard : flush && discard)
            throw Error("give only one of --test, --flush and --discard");
        if (test) {
            if (settings.receivers().empty())
                throw Error(
                    "there is no receiver to test; give `webhook` or `command` under `notify` in the config");
            return print_deliveries(session, send_test_message(settings), {});
        }
        history::Store& store = session.store(history::Store::IfMissing::refuse);
        if (discard) {
            const std::vector<OutboxEntry> outbox = list_outbox(store);
            for (const OutboxEntry& entry : outbox) remove_from_outbox(store, entry);
            print_result(session.json() ? report::JsonText().add("discarded", outbox_json(outbox)).line()
                                        : fmt::format("Discarded {}.\n", counted(outbox.size(), "message")));
            return ExitStatus::success;
        }
        if (!settings.receivers().empty()) static_cast<void>(collect_news(store, settings, {}));
        const std::vector<fleet::DeliveryResult> deliveries =
            deliver_outbox(store, settings, flush ? fleet::SetAside::retry : fleet::SetAside::skip);
        return print_deliveries(session, deliveries, list_outbox(store));
    }
};

}  // namespace

Command notify_command() {
    return make_command<Notify>("notify", "Send the messages that wait, or a test message",
                                "fleetvet notify --test");
}

}  // namespace fleetvet::cli
