#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/planning/night.hpp"
#include "core/verdicts/roster.hpp"
#include "core/verdicts/verdict.hpp"
#include "report/json.hpp"

namespace fleetvet::report {

/// What was done or, for actions that have no time, would be. Nodes with the same story share a line.
[[nodiscard]] std::string format_actions(const std::vector<QuarantineAction>& actions);

/// Why something that is defective leads to no hold: the `spared` nodes, and the shared parts of `judgement`.
[[nodiscard]] std::string format_spared(const std::vector<QuarantineAction>& spared,
                                        const Judgement& judgement);

/// How its line starts: "held", "would release".
[[nodiscard]] std::string_view action_verb(const QuarantineAction& action);

/// How it goes on: the reason, without the words that only say whose hold it is, or that it is a ticket.
[[nodiscard]] std::string action_detail(const QuarantineAction& action);

[[nodiscard]] std::vector<JsonText> actions_json(const std::vector<QuarantineAction>& actions);

/// The nodes that are not simply in service.
struct NodeList {
    Roster roster;
    std::map<std::string, Hold> holds;

    void keep_only(const std::vector<std::string>& nodes);
};

/// Empty if there are none.
[[nodiscard]] std::string format_node_list(const NodeList& list);
[[nodiscard]] std::vector<JsonText> node_list_json(const NodeList& list);

}  // namespace fleetvet::report
