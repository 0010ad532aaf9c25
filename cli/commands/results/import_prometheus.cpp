#include "cli/commands/results/import_prometheus.hpp"

#include <algorithm>

#include "cli/commands/results/import_telemetry.hpp"
#include "cli/options/filters.hpp"
#include "cli/options/node_sets.hpp"
#include "cli/progress.hpp"
#include "fleet/notify/hand_over.hpp"
#include "fleet/telemetry/prometheus_samples.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"
#include "platform/paths.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::cli {
namespace {

/// The store keeps no more of a gauge.
constexpr std::chrono::minutes usual_step{5};

/// Samples further apart would look like a GPU that stops reporting.
constexpr std::chrono::minutes longest_step{15};

/// Prometheus gives up a query after two minutes, and says so.
constexpr std::chrono::seconds prometheus_timeout{150};

fleet::SampledPeriod period_of(const PrometheusImport& options, const std::string& since) {
    using std::chrono::seconds;
    if (since.empty()) throw Error("--prometheus needs --since, such as 7d");
    const Time start = parse_moment(since, "--since");
    const Time end = options.until.empty() ? Time::max() : parse_moment(options.until, "--until");
    const Time now = platform::current_time();
    const Duration step = options.step.empty() ? usual_step : parse_duration(options.step);
    if (step < seconds{1} || step > longest_step || step % seconds{1} != Duration::zero())
        throw Error("--step takes whole seconds from 1s to 15m, not {}", quoted(options.step));
    if (start <= unknown_time + step) throw Error("--since takes a real time, such as 2026-01-01 or 7d");
    if (start > std::min(end, now))
        throw Error("--since {} is later than {}", format_time(start), end < now ? "--until" : "now");
    return {std::chrono::floor<seconds>(start), std::chrono::floor<seconds>(std::min(end, now)),
            std::chrono::floor<seconds>(step),
            std::chrono::floor<seconds>(std::min(end, now + max_clock_skew))};
}

std::map<std::string, std::string> labels_in(const std::vector<std::string>& arguments) {
    std::map<std::string, std::string> labels;
    for (const std::string& argument : arguments) {
        const std::size_t end = to_lower(argument).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_");
        if (end == 0 || end == std::string::npos || argument[end] != '=' || is_digit(argument[0]) ||
            printable(argument) != argument)
            throw Error("--label takes NAME=VALUE, such as cluster=east, not {}", quoted(argument));
        if (!labels.emplace(argument.substr(0, end), argument.substr(end + 1)).second)
            throw Error("--label {} is given twice", quoted(argument.substr(0, end)));
    }
    return labels;
}

std::string node_label_in(const std::vector<std::string>& map) {
    const formats::RoleTexts roles = formats::parse_roles(map, "--map");
    if (roles.size() != roles.count(formats::Role::node))
        throw Error("with --prometheus, --map takes only node=LABEL");
    return roles.empty() ? "" : roles.begin()->second;
}

fleet::PrometheusClient client_of(const PrometheusImport& options) {
    const std::string variable = platform::environment_value("FLEETVET_PROMETHEUS_TOKEN").value_or("");
    // The likeliest mistake is to give the token itself, so the message must not name the file.
    if (std::error_code ignored;
        !options.token_file.empty() && !std::filesystem::exists(options.token_file, ignored))
        throw Error("--token-file names no file that can be read");
    if (!options.ca_file.empty()) static_cast<void>(platform::read_file(options.ca_file));
    return fleet::PrometheusClient(
        {.url = options.url,
         .bearer_token = fleet::secret_text({std::string(trim(variable)), options.token_file}),
         .ca_file = options.ca_file,
         .timeout = prometheus_timeout});
}

}  // namespace

void PrometheusImport::declare(Options& options) {
    options.text("--prometheus", "URL", url,
                 "Take the telemetry of dcgm-exporter and node_exporter from this server, in place of files");
    options.text("--until", "TIME", until, "With --prometheus: the end of the period (default: now)");
    options.text("--step", "TIME", step,
                 "With --prometheus: the time between samples, up to 15m (default: 5m)");
    options.texts("--label", "NAME=VALUE", labels, "With --prometheus: only the series that have this label");
    options.text(
        "--token-file", "FILE", token_file,
        "With --prometheus: a file with a bearer token (default: that in FLEETVET_PROMETHEUS_TOKEN)");
    options.text("--ca-file", "FILE", ca_file, "With --prometheus: the authority of its certificate");
}

bool PrometheusImport::is_asked() const {
    if (url.empty() &&
        !(until.empty() && step.empty() && labels.empty() && token_file.empty() && ca_file.empty()))
        throw Error("--until, --step, --label, --token-file and --ca-file are for --prometheus");
    return !url.empty();
}

void PrometheusImport::run(Session& session, const IncidentImportOptions& scope,
                           const std::vector<std::string>& map, bool skip_bad) const {
    const std::vector<std::string> nodes =
        scope.nodes.empty() ? std::vector<std::string>() : NodeOptions{scope.nodes}.resolve("", {});
    const fleet::PrometheusSelection selection{period_of(*this, scope.since),
                                               labels_in(labels),
                                               node_label_in(map),
                                               {nodes.begin(), nodes.end()},
                                               skip_bad};
    TelemetryImport telemetry;
    Ticker ticker("Asking Prometheus");
    const fleet::PrometheusNotes notes =
        read_prometheus(client_of(*this), selection, telemetry.buffer(),
                        [&](std::string_view metric) { ticker.say(metric); });
    if (notes.bad_series > 0)
        print_warning(fmt::format("skipped {} series whose labels name no node or device", notes.bad_series));
    if (telemetry.buffer().samples == 0)
        throw Error(
            "from {} to {}, Prometheus has no sample of a series that fleetvet's data/telemetry.yaml knows{}",
            format_time(selection.period.since), format_time(selection.period.until),
            nodes.empty() && labels.empty() ? "" : " and that passes --nodes and --label");
    if (!notes.unnamed.empty())
        print_warning(
            fmt::format("only an address names {}, so no hold can reach it; give --map node=LABEL",
                        printable(validator::some_of({notes.unnamed.begin(), notes.unnamed.end()}))));

    history::Store& store = session.store(history::Store::IfMissing::create);
    history::Transaction transaction(store, history::Transaction::Mode::write);
    telemetry.store(store, selection.nodes, TelemetryImport::OtherHosts::pass_over);
    transaction.commit();
    session.apply_retention();
    report::JsonText json;
    json.add("stored", telemetry.added.stored).add("known", telemetry.added.known).add("ended", 0);
    json.add("skipped", notes.bad_series).add("passed_over", std::vector<std::string>());
    json.add("nodes", telemetry.nodes.size()).add("surveys", 0).add("telemetry", telemetry.json());
    print_result(session.json() ? json.line() : telemetry.summary());
}

}  // namespace fleetvet::cli
