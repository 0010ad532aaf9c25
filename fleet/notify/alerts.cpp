#include "fleet/notify/alerts.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "fleet/notify/wording.hpp"

namespace fleetvet::fleet {
namespace {

/// Each night renews it. It outlasts nights that fail or are rare, and still clears the alerts of a store
/// that is no longer used.
constexpr std::chrono::days standing_alert_life{30};

/// Well past the minutes for which a route waits to group alerts.
constexpr std::chrono::hours passing_alert_life{1};

constexpr std::size_t max_request_bytes = 768 << 10;

/// Empty for a kind that has no alert of its own.
std::string alert_name(const std::string& kind) {
    const std::map<std::string, std::string> names{
        {"defect", "FleetvetDefect"},     {"hold", "FleetvetHold"},
        {"fleet", "FleetvetFleetFault"},  {"blocked", "FleetvetBreaker"},
        {"night", "FleetvetNightFailed"}, {"failed", "FleetvetActionFailed"},
        {"engine", "FleetvetEngineDown"}, {"test", "FleetvetTest"}};
    const auto name = names.find(kind);
    return name == names.end() ? "" : name->second;
}

nlohmann::json alert_of(const StandingFault& fault, const AlertSource& source) {
    const std::string name = alert_name(fault.kind);
    const char* severity = fault.severity == Verdict::defective ? "critical"
                           : fault.severity == Verdict::healthy ? "info"
                                                                : "warning";
    const std::map<std::string, std::string> labels{{"alertname", name.empty() ? "FleetvetAction" : name},
                                                    {"action", name.empty() ? fault.kind : ""},
                                                    {"severity", severity},
                                                    {"node", fault.first_name},
                                                    {"subject", fault.subject},
                                                    {"store", source.store},
                                                    {"fleet", source.fleet}};
    nlohmann::json alert{{"startsAt", format_time(fault.since)}};
    for (const auto& [label, value] : labels) {
        if (!value.empty()) alert["labels"][label] = printable(value);
    }
    alert["annotations"]["summary"] =
        shortened((fault.node.empty() ? "" : fault.node + ": ") + fault.message);
    if (fault.action != Action::none) alert["annotations"]["action"] = to_string(fault.action);
    return alert;
}

}  // namespace

std::string passing_alerts(const News& news, const AlertSource& source) {
    nlohmann::json firing = nlohmann::json::array();
    nlohmann::json ended = nlohmann::json::array();
    for (const NewsItem& change : news.changes) {
        // These begin and end the alert of a hold.
        constexpr std::array of_holds{"hold", "adopt", "release", "forget"};
        if (change.state != NewsItem::State::done || std::ranges::count(of_holds, change.kind) > 0) continue;
        firing.push_back(alert_of({.kind = change.kind,
                                   .node = change.node,
                                   .first_name = change.node,
                                   .severity = Verdict::healthy,
                                   .message = change.message,
                                   .since = change.time},
                                  source));
    }
    for (const StandingFault& fault : news.ended) ended.push_back(alert_of(fault, source));
    return dump_json(nlohmann::json{{"firing", firing}, {"ended", ended}});
}

std::vector<std::string> alert_bodies(const std::string& passing, const std::vector<StandingFault>& standing,
                                      const AlertSource& source, Time now) {
    // An end that is still to come by Alertmanager's clock would lose against the later one that it has.
    const Time surely_past = now - max_clock_skew;
    std::map<std::string, std::string> alerts;  // by their labels
    const auto add = [&](nlohmann::json alert, Time end) {
        alert["startsAt"] =
            format_time(std::min({parse_time(alert.at("startsAt").get<std::string>()), now, end}));
        alert["endsAt"] = format_time(end);
        alerts[dump_json(alert.at("labels"))] = dump_json(alert);
    };
    if (!passing.empty()) {
        const nlohmann::json stored = nlohmann::json::parse(passing);
        for (const nlohmann::json& alert : stored.at("firing")) add(alert, now + passing_alert_life);
        for (const nlohmann::json& alert : stored.at("ended")) add(alert, surely_past);
    }
    for (const StandingFault& fault : standing) add(alert_of(fault, source), now + standing_alert_life);

    std::vector<std::string> bodies;
    for (const auto& [labels, alert] : alerts) {
        if (bodies.empty() || bodies.back().size() + alert.size() > max_request_bytes) bodies.emplace_back();
        bodies.back() += (bodies.back().empty() ? '[' : ',') + alert;
    }
    for (std::string& body : bodies) body += ']';
    return bodies;
}

}  // namespace fleetvet::fleet
