#include "cli/commands.hpp"

#include <utility>

namespace fleetvet::cli {

std::vector<Command> all_commands() {
    std::vector<Command> all;
    const char* job = nullptr;
    const auto add = [&](Command command, const char* activity) {
        command.job = job;
        command.activity = activity;
        all.push_back(std::move(command));
    };

    job = "Try it";
    add(demo_command(), "Making up a fleet");
    add(doctor_command(), "Examining this node");
    add(list_command(), "Listing");
    add(run_command(), "Measuring this node");

    job = "Validate a fleet";
    add(nightly_command(), "Running the night");
    add(accept_command(), "Burning in");
    add(scan_command(), "Scanning the network");

    job = "See what is wrong";
    add(status_command(), "Reading the store");
    add(judge_command(), "Judging");
    add(report_command(), "Writing the report");
    add(history_command(), "Reading the history");
    add(triage_command(), "Looking for what slows the job");

    job = "Act on a node";
    add(release_command(), "Checking the retest");
    add(node_command(), "Updating the nodes");
    add(evidence_command(), "Gathering the evidence");
    add(notify_command(), "Sending");

    job = "Protect a job";
    add(check_command(), "Checking this node");
    add(preflight_command(), "Testing the nodes");
    add(watch_command(), "Reading this node's health");
    add(order_command(), "Trying the orders");

    job = "Choose what to test";
    add(plan_command(), "Planning");
    add(risk_command(), "Working out the risks");
    add(simulate_command(), "Simulating");

    job = "Work with results";
    add(import_command(), "Importing");
    add(learn_command(), "Learning the criteria");
    add(criteria_command(), "Reading the criteria");
    add(compare_command(), "Comparing");
    add(stats_command(), "Reading the results");
    add(export_command(), "Exporting");
    add(prune_command(), "Pruning");

    job = "For shells and scripts";
    add(completion_command(), "Writing");
    add(manual_command(), "Writing");
    add(sbatch_options_command(), "Asking Slurm");
    add(agent_command(), "Measuring this node");
    return all;
}

}  // namespace fleetvet::cli
