#pragma once

#include <string>

#include "report/json.hpp"
#include "report/text/terminal.hpp"
#include "validator/analysis/node_history.hpp"

namespace fleetvet::report {

/// "2026-03-01 02:00", in UTC.
[[nodiscard]] std::string minute_of(Time time);

[[nodiscard]] std::string format_events(const std::vector<validator::HistoryEvent>& all,
                                        const TextStyle& style);
[[nodiscard]] std::vector<JsonText> events_json(const std::vector<validator::HistoryEvent>& events);

/// The trace over all `passes`, in at most `width` characters. A character shows the worst value of its
/// share of the passes, and is blank where there is none. The height spans at least a fifth of the value, so
/// that noise looks flat.
[[nodiscard]] std::string sparkline(const validator::SeriesHistory& trace, std::size_t passes,
                                    std::size_t width);

/// Leads with the verdict, its date and what changed then. The sparklines and the events follow.
[[nodiscard]] std::string format_history(const validator::NodeHistory& history, const TextStyle& style);

[[nodiscard]] JsonText to_json(const validator::NodeHistory& history);

}  // namespace fleetvet::report
