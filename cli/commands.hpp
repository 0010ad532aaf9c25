#pragma once

// The table of commands. Each is defined in the file of its name.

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

/// In the order of the help.
inline std::vector<Command> all_commands() {
    // clang-format off
    return {
        nightly_command(),
        accept_command(),
        check_command(),
        preflight_command(),
        watch_command(),
        plan_command(),
        simulate_command(),
        scan_command(),
        triage_command(),
        status_command(),
        release_command(),
        node_command(),
        notify_command(),
        run_command(),
        list_command(),
        doctor_command(),
        import_command(),
        learn_command(),
        judge_command(),
        criteria_command(),
        report_command(),
        demo_command(),
        risk_command(),
        history_command(),
        evidence_command(),
        compare_command(),
        stats_command(),
        export_command(),
        prune_command(),
        order_command(),
        sbatch_options_command(),
        completion_command(),
        manual_command(),
        agent_command(),
    };
    // clang-format on
}

}  // namespace fleetvet::cli
