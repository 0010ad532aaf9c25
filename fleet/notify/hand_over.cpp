#include "fleet/notify/hand_over.hpp"

#include <thread>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/notify/message.hpp"
#include "platform/encoding.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "platform/http/client.hpp"
#include "platform/http/url.hpp"
#include "platform/process.hpp"

namespace fleetvet::fleet {
namespace {

constexpr std::string_view alerts_path = "/api/v2/alerts";

/// The answer's body is never shown, since a server may repeat the URL in it.
std::optional<DeliveryFailure> post_json(const platform::HttpRequest& request) {
    constexpr long timed_out = 408;
    constexpr long too_many = 429;
    platform::HttpResponse response = send_request(request);
    // Slack takes about one message a second, which a backlog passes.
    if (response.status == too_many && response.retry_after > Duration::zero() &&
        response.retry_after <= request.timeout) {
        std::this_thread::sleep_for(response.retry_after);
        response = send_request(request);
    }
    const long group = response.status / 100;
    if (group == 2) return std::nullopt;
    return DeliveryFailure{
        fmt::format("it answered with HTTP status {}{}", response.status,
                    group == 3 ? ", and a redirect is not followed; give the URL that it leads to" : ""),
        group == 4 && response.status != timed_out && response.status != too_many};
}

std::optional<DeliveryFailure> call_webhook(const OutboxEntry& entry, const NotifySettings& settings,
                                            const std::vector<StandingFault>& standing,
                                            const AlertSource& source) {
    const WebhookTarget target = webhook_target(settings);
    std::vector<std::string> bodies;
    if (target.format == WebhookFormat::alertmanager) {
        bodies = alert_bodies(entry.alerts, standing, source, platform::current_time());
        if (bodies.empty()) bodies = {"[]"};  // a message counts as taken only if it has answered
    } else if (!entry.body.empty()) {
        bodies = {target.format == WebhookFormat::slack ? slack_body(entry.body) : entry.body};
    }
    for (std::string& body : bodies) {
        if (auto failure = post_json({target.url, std::move(body), secret_text(settings.token),
                                      settings.ca_file, settings.timeout}))
            return failure;
    }
    return std::nullopt;
}

std::optional<DeliveryFailure> call_command(const OutboxEntry& entry, const NotifySettings& settings) {
    const platform::ProcessResult result =
        platform::run_process({.arguments = settings.command,
                               .environment = {{"FLEETVET_TITLE", entry.title}},
                               .input = entry.body,
                               .timeout = settings.timeout,
                               .interruptible = false});
    if (result.succeeded()) return std::nullopt;
    throw Error("{} {}", printable(settings.command[0]), describe(result));
}

}  // namespace

std::string secret_text(const Secret& secret) {
    if (secret.file.empty()) {
        if (secret.value.empty() && !secret.variable.empty())
            throw Error("the variable {} is not set", quoted(secret.variable));
        return secret.value;
    }
    constexpr std::size_t max_secret_bytes = 64 << 10;
    std::string text(
        trim(platform::to_utf8(platform::read_file(secret.file, max_secret_bytes), secret.file.native())));
    if (text.empty()) throw Error("{} is empty", secret.file.string());
    if (text.find_first_of("\r\n") != std::string::npos)
        throw Error("{} has more than one line", secret.file.string());
    return text;
}

WebhookTarget webhook_target(const NotifySettings& settings) {
    const std::string text = secret_text(settings.webhook);
    const platform::Url url = platform::parse_url(text);
    std::string_view path = url.path;
    if (path.ends_with('/')) path.remove_suffix(1);
    const bool has_alerts_path = path.ends_with(alerts_path);
    if (settings.format == WebhookFormat::alertmanager ||
        (settings.format == WebhookFormat::automatic && has_alerts_path)) {
        return {fmt::format("{}{}{}{}", url.origin, path, has_alerts_path ? "" : alerts_path, url.query),
                WebhookFormat::alertmanager};
    }
    if (settings.format != WebhookFormat::automatic) return {text, settings.format};
    const std::string host = to_lower(url.host);
    const bool is_slack = host == "hooks.slack.com" || host == "hooks.slack-gov.com";
    return {text, is_slack ? WebhookFormat::slack : WebhookFormat::json};
}

std::optional<DeliveryFailure> hand_over(const OutboxEntry& entry, const NotifySettings& settings,
                                         const std::vector<StandingFault>& standing,
                                         const AlertSource& source) {
    try {
        return entry.receiver == "command" ? call_command(entry, settings)
                                           : call_webhook(entry, settings, standing, source);
    } catch (const std::exception& error) {
        return DeliveryFailure{platform::without_urls(error.what())};
    }
}

}  // namespace fleetvet::fleet
