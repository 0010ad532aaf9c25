#pragma once

// What a vendor needs to take a node or a part back. fleet/reporting/case_file.hpp gathers it.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "validator/analysis/part_history.hpp"

namespace fleetvet::validator {

struct CaseFile {
    struct Device {
        std::string name;
        std::string device_id;
        std::string serial;
        std::string model;
        std::string address;
        std::string vbios;
    };

    /// A finding, beside what others and the same device gave.
    struct Exhibit {
        Finding finding;
        bool stands = true;  ///< False for one that a later result has settled.

        std::optional<double> fleet;  ///< The peers' median.
        std::size_t peers = 0;        ///< That ran its benchmark.
        std::size_t peers_passed = 0;

        std::vector<std::pair<Time, double>> past;  ///< Its own values, oldest first.
        std::size_t passes = 0;                     ///< Of its benchmark on its device, before it.
        Time last_pass = unknown_time;
    };

    struct Counter {
        Record latest;
        double total = 0;  ///< Of all its readings, for a count.
    };

    /// One node, or one part's time in a node.
    struct Chapter {
        NodeVerdict verdict;       ///< At its end.
        std::optional<Stay> stay;  ///< Set if it is about one part.
        std::vector<Device> devices;
        Versions versions;
        std::vector<Exhibit> exhibits;
        std::vector<Counter> counters;
        std::vector<std::pair<Time, std::string>> log_lines;  ///< With the first reading that had each.
        std::vector<HistoryEvent> attempts;                   ///< Holds, repairs, new parts and new software.
        std::map<std::string, std::string> commands;          ///< By benchmark; empty if it is not known.
    };

    std::string subject;
    Time created = unknown_time;
    bool is_synthetic = false;
    std::vector<PartHistory> parts;
    std::vector<Chapter> chapters;  ///< The latest first.
    std::vector<Record> records;    ///< Peers are in them under made-up names.
};

}  // namespace fleetvet::validator
