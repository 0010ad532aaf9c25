#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/planning/plan.hpp"
#include "core/verdicts/validator_options.hpp"
#include "fleet/launchers/settings.hpp"
#include "fleet/notify/settings.hpp"
#include "fleet/settings.hpp"
#include "history/maintenance/retention.hpp"

namespace fleetvet::cli {

/// The site's settings; docs/reference/configuration.md lists the keys. An option on the command line wins.
struct Config {
    std::filesystem::path file;  ///< Where it came from; empty for the defaults.
    std::filesystem::path db;
    std::optional<bool> wal;
    history::Retention retention;
    std::string node;
    std::string cohort;
    std::string suite;
    std::string profile;
    std::filesystem::path topology;
    std::filesystem::path floors;
    std::filesystem::path references;
    std::filesystem::path policy;
    JudgementSettings judgement;

    struct Nightly {
        std::string via;
        std::vector<std::string> nodes;
        std::string agent;
        std::optional<std::size_t> fan_out;
        Duration window = std::chrono::hours{6};
        Duration silence = std::chrono::minutes{2};
    } nightly;

    std::string routine_suite;
    bool admit_inconclusive = false;
    fleet::AdmissionSettings admission;
    PlanSettings plan;
    std::filesystem::path coverage_prior;
    fleet::QuarantineSettings quarantine;
    fleet::RepairSettings remediate;
    fleet::ScanSettings scan;
    fleet::NotifySettings notify;
    fleet::EngineSettings engines;
};

/// Reads "admit" or "refuse". Throws `Error` for any other word.
[[nodiscard]] bool admits_inconclusive(const std::string& word);

/// Reads node-hours such as "40", a duration such as "90m", or "none". Throws `Error` for anything else.
[[nodiscard]] std::optional<Duration> parse_budget(const std::string& text);

/// Reads a time above 0, or "none". Throws `Error` for anything else.
[[nodiscard]] std::optional<Duration> parse_max_age(const std::string& text);

/// Reads `file`. If that is empty, reads the first that exists of fleetvet/config.yaml under the
/// user's XDG config folder and under /etc. Paths in a file are relative to its folder.
[[nodiscard]] Config load_config(const std::filesystem::path& file);

}  // namespace fleetvet::cli
