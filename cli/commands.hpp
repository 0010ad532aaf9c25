#pragma once

// The commands. Each is defined in the file of its name.

#include <vector>

#include "cli/command.hpp"

namespace fleetvet::cli {

Command nightly_command();
Command accept_command();
Command check_command();
Command preflight_command();
Command watch_command();
Command plan_command();
Command simulate_command();
Command scan_command();
Command triage_command();
Command status_command();
Command release_command();
Command node_command();
Command notify_command();
Command run_command();
Command list_command();
Command doctor_command();
Command import_command();
Command learn_command();
Command judge_command();
Command criteria_command();
Command report_command();
Command demo_command();
Command risk_command();
Command history_command();
Command evidence_command();
Command compare_command();
Command stats_command();
Command export_command();
Command prune_command();
Command order_command();
Command sbatch_options_command();
Command completion_command();
Command manual_command();
Command agent_command();

/// In the order of the help, with those of one job together.
[[nodiscard]] std::vector<Command> all_commands();

}  // namespace fleetvet::cli
