#include "fleet/telemetry/prometheus_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "platform/http/url.hpp"

namespace fleetvet::fleet {
namespace {

/// Prometheus refuses a query of over 11,000.
constexpr std::int64_t max_steps_a_query = 10'000;

/// An answer should have about so many samples, which take some 25 MB. One is given up at the limit.
constexpr std::int64_t samples_an_answer = 1'000'000;
constexpr std::size_t max_answer_bytes = 64 << 20;

/// The first piece shows how many series there are. Later ones grow by so much at most, since more may come.
constexpr std::int64_t first_piece_steps = 24;
constexpr std::int64_t max_piece_growth = 8;

constexpr int max_retries = 3;
constexpr std::chrono::milliseconds first_retry_after{250};
constexpr std::chrono::seconds max_retry_after{10};

class OversizedAnswer : public std::exception {};

struct Reply {
    platform::HttpResponse head;
    formats::PrometheusAnswer answer;
    std::string malformed;  ///< Why there is no `answer`.
    bool is_oversized = false;

    /// 422 is the status of all of a server's limits on samples, chunks and memory.
    [[nodiscard]] bool wants_less() const {
        return is_oversized || head.status == 422 || answer.error_type == "timeout" ||
               answer.error.find("exceeded maximum resolution") != std::string::npos;
    }
    [[nodiscard]] bool may_pass() const { return head.status == 429 || head.status >= 500; }
};

Reply reply_to(platform::HttpRequest request) {
    Reply reply;
    std::string body;
    request.on_body = [&](std::string_view bytes) {
        if (body.size() + bytes.size() > max_answer_bytes) throw OversizedAnswer();
        body += bytes;
    };
    try {
        reply.head = send_request(request);
    } catch (const OversizedAnswer&) {
        return {.is_oversized = true};
    } catch (const Error& error) {
        throw EngineError("Prometheus did not answer: {}", error.what());
    }
    try {
        reply.answer = formats::parse_prometheus_answer(body);
    } catch (const Error& error) {
        reply.malformed = error.what();
    }
    return reply;
}

std::string_view advice_on(const Reply& reply, bool has_token) {
    const long status = reply.head.status;
    if (status == 401 || status == 403)
        return has_token ? "; check the token"
                         : "; give a token with --token-file, or in FLEETVET_PROMETHEUS_TOKEN";
    if (status == 404) return "; the URL is all that comes before /api/v1, with any prefix";
    if (status / 100 == 3) return "; a redirect is not followed, so give the URL that it leads to";
    return reply.wants_less() ? "; the query cannot be split further, so narrow it with --label" : "";
}

std::string seconds_text(std::chrono::sys_seconds time) {
    return std::to_string(time.time_since_epoch().count());
}

/// Before version 3 a range includes its start, and so a sample there would count in two.
std::string range_of(const std::string& selector, std::chrono::seconds length) {
    return fmt::format("{}[{}ms]", selector, std::chrono::milliseconds{length}.count() - 1);
}

}  // namespace

PrometheusClient::PrometheusClient(platform::HttpRequest server) : server_(std::move(server)) {
    static_cast<void>(platform::parse_url(server_.url));
}

std::string PrometheusClient::url_of(const Question& question) const {
    const platform::Url url = platform::parse_url(server_.url);
    std::string_view prefix = url.path;
    for (const std::string_view ending : {"/", "/api/v1"}) {
        if (prefix.ends_with(ending)) prefix.remove_suffix(ending.size());
    }
    std::string query(url.query);
    for (const auto& [name, value] : question.parameters)
        query += fmt::format("{}{}={}", query.empty() ? '?' : '&', name, platform::percent_encoded(value));
    return fmt::format("{}{}/api/v1/{}{}", url.origin, prefix, question.path, query);
}

std::string PrometheusClient::without_secrets(std::string text) const {
    constexpr std::size_t min_secret_bytes = 4;
    constexpr std::size_t max_shown_bytes = 300;
    const platform::Url url = platform::parse_url(server_.url);
    std::string rest = fmt::format("{}/{}/{}", url.origin.substr(url.origin.find('/')), url.path, url.query);
    std::ranges::replace_if(
        rest, [](char c) { return std::string_view(":@?&=").find(c) != std::string_view::npos; }, '/');
    std::vector<std::string> secrets = split(rest, '/');
    secrets.insert(secrets.begin(), server_.bearer_token);
    text = platform::without_urls(text.substr(0, max_shown_bytes + server_.url.size() + secrets[0].size()));
    for (const std::string& secret : secrets) {
        if (secret.size() < min_secret_bytes) continue;
        for (std::size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1))
            text.replace(at, secret.size(), "...");
    }
    return printable(leading_text(text, max_shown_bytes));
}

std::optional<formats::PrometheusAnswer> PrometheusClient::ask(const Question& question,
                                                               bool can_shrink) const {
    platform::HttpRequest request = server_;
    request.url = url_of(question);
    Reply reply = reply_to(request);
    for (int retry = 0; retry < max_retries && reply.may_pass() && !reply.wants_less() &&
                        reply.head.retry_after <= max_retry_after;
         ++retry) {
        std::this_thread::sleep_for(
            std::max<Duration>(reply.head.retry_after, first_retry_after * (1 << retry)));
        reply = reply_to(request);
    }
    if (reply.wants_less() && can_shrink) return std::nullopt;
    const std::string_view advice = advice_on(reply, !server_.bearer_token.empty());
    if (reply.is_oversized)
        throw Error("Prometheus' answer is over {}{}", format_size(max_answer_bytes), advice);
    if (reply.head.status != 200 || !reply.answer.error.empty()) {
        // Any other body is never shown: a proxy may repeat the request in it.
        const std::string message =
            fmt::format("Prometheus answered with HTTP status {}{}{}", reply.head.status,
                        reply.answer.error.empty() ? "" : ": " + without_secrets(reply.answer.error), advice);
        if (reply.may_pass()) throw EngineError("{}", message);
        throw Error("{}", message);
    }
    if (!reply.malformed.empty()) throw Error("the answer is not Prometheus': {}", reply.malformed);
    if (!reply.answer.warnings.empty())
        throw EngineError("Prometheus' answer may be partial: {}", without_secrets(reply.answer.warnings[0]));
    return std::move(reply.answer);
}

std::vector<std::string> PrometheusClient::metric_names(const SampledPeriod& period) const {
    const Question question{"label/__name__/values",
                            {{"start", seconds_text(period.since)}, {"end", seconds_text(period.latest)}}};
    return ask(question, false).value_or(formats::PrometheusAnswer{}).names;
}

void PrometheusClient::read_pieces(std::int64_t total, std::int64_t first_size, const Piece& piece,
                                   const std::function<void(const formats::PrometheusSeries&)>& take) const {
    std::int64_t ceiling = max_steps_a_query;
    for (std::int64_t done = 0, size = first_size; done < total;) {
        size = std::clamp<std::int64_t>(size, 1, std::min(ceiling, total - done));
        const std::optional<formats::PrometheusAnswer> answer = ask(piece(done, size), size > 1);
        if (!answer) {
            ceiling = size / 2;
            continue;
        }
        std::int64_t samples = 1;
        for (const formats::PrometheusSeries& series : answer->series) {
            samples += std::ssize(series.points);
            take(series);
        }
        done += size;
        size = std::min(size * max_piece_growth, size * samples_an_answer / samples);
    }
}

void PrometheusClient::read(const std::string& selector, const SampledPeriod& period,
                            const std::function<void(const formats::PrometheusSeries&)>& take) const {
    using std::chrono::seconds;
    const seconds step = period.step;
    const auto step_end_by = [&](std::chrono::sys_seconds time) {
        return time - time.time_since_epoch() % step;
    };
    const auto before_first = step_end_by(period.since - seconds{1});
    // A change of labels, as a new Xid brings, gives a step two samples, and hides which is the later.
    const auto last = std::max(before_first, step_end_by(period.until) - step);
    // A bare selector would repeat a series' last sample for five minutes after it has ended.
    const std::string last_in_step = fmt::format("last_over_time({})", range_of(selector, step));
    const auto steps = [&](std::int64_t first, std::int64_t count) {
        return Question{"query_range",
                        {{"query", last_in_step},
                         {"start", seconds_text(before_first + (first + 1) * step)},
                         {"end", seconds_text(before_first + (first + count) * step)},
                         {"step", std::to_string(step.count())}}};
    };
    read_pieces((last - before_first) / step, first_piece_steps, steps, take);

    const auto as_scraped = [&](std::int64_t first, std::int64_t count) {
        return Question{"query",
                        {{"query", range_of(selector, seconds{count})},
                         {"time", seconds_text(last + seconds{first + count})}}};
    };
    const std::int64_t rest = (period.latest - last).count();
    read_pieces(rest, rest, as_scraped, take);
}

}  // namespace fleetvet::fleet
