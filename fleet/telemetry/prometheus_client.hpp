#pragma once

// Questions to a Prometheus, or to another server that has its HTTP API.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/telemetry/prometheus_answer.hpp"
#include "platform/http/client.hpp"

namespace fleetvet::fleet {

struct SampledPeriod {
    std::chrono::sys_seconds since;
    std::chrono::sys_seconds until;
    std::chrono::seconds step{};

    /// The end of the samples as scraped. Later than `until` where the server's clock may be ahead.
    std::chrono::sys_seconds latest;
};

/// Every call throws `EngineError` if the server fails or gives a partial answer, and `Error` if it refuses
/// the question or is no Prometheus. No message holds the URL or the token.
class PrometheusClient {
public:
    /// Its URL is the server's, with any path prefix. Throws `Error` if that is none.
    explicit PrometheusClient(platform::HttpRequest server);

    /// The names of the metrics that the period has.
    [[nodiscard]] std::vector<std::string> metric_names(const SampledPeriod& period) const;

    /// Gives each series' last sample in each step, dated at the step's end, which is a multiple of the step
    /// since 1970. From the last whole step on, it gives all samples at their own times. A step in which
    /// nothing was scraped has no sample. A series comes in several pieces.
    void read(const std::string& selector, const SampledPeriod& period,
              const std::function<void(const formats::PrometheusSeries&)>& take) const;

private:
    struct Question {
        std::string path;
        std::vector<std::pair<std::string, std::string>> parameters;
    };

    /// Is given the first of some steps or seconds, and their number.
    using Piece = std::function<Question(std::int64_t first, std::int64_t count)>;

    [[nodiscard]] std::string url_of(const Question& question) const;
    [[nodiscard]] std::string without_secrets(std::string text) const;

    /// Nothing if the question is too large, and `can_shrink`.
    [[nodiscard]] std::optional<formats::PrometheusAnswer> ask(const Question& question,
                                                               bool can_shrink) const;

    void read_pieces(std::int64_t total, std::int64_t first_size, const Piece& piece,
                     const std::function<void(const formats::PrometheusSeries&)>& take) const;

    platform::HttpRequest server_;
};

}  // namespace fleetvet::fleet
