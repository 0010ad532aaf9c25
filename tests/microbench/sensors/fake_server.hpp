#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <string>

#include "tests/agent/fake_node.hpp"

namespace fleetvet::testing {

/// A sound server, with all that can mislead: empty DIMM slots, fan headers and PSU bays, an empty PCIe slot,
/// a card of two functions with a virtual one, a sleeping GPU, and old errors on its drive.
class FakeServer : public FakeNode {
public:
    static constexpr const char* fan_list =
        "FAN1             | 41h | ok  | 29.1 | 7280 RPM\n"
        "FAN2             | 42h | ok  | 29.2 | 7140 RPM\n"
        "FAN3             | 43h | ns  | 29.3 | No Reading\n"
        "FAN4             | 44h | ok  | 29.4 | 0 RPM\n"
        "Fan Redundancy   | 75h | ok  |  7.1 | Fully Redundant\n";
    static constexpr const char* supply_list =
        "Status           | 62h | ok  | 10.1 | Presence detected\n"
        "Status           | 63h | ok  | 10.2 | Presence detected\n"
        "Status           | 64h | ok  | 10.3 | \n"
        "PS Redundancy    | 74h | ok  |  7.1 | Fully Redundant\n";
    static constexpr const char* card = "0000:15:01.0/0000:16:00.0/0000:17:00.0/0000:18:00.0";

    FakeServer() {
        put("proc/meminfo",
            "MemTotal:       528482304 kB\nMemFree:        1024 kB\nHardwareCorrupted:     0 kB");
        set_dimms(4);
        put("sys/devices/system/edac/mc/mc0/seconds_since_reset", "864000");
        set_memory_errors(0, 0);
        for (const std::string number : {"0", "1", "2"}) {
            const std::string folder = "sys/devices/system/edac/mc/mc0/dimm" + number;
            put(folder + "/size", number == "2" ? "0" : "65536");
            put(folder + "/dimm_label", "CPU_SrcID#0_MC#0_Chan#" + number + "_DIMM#0");
        }
        set_machine_checks(0);
        set_throttling(250);
        add_link("0000:15:01.0", "0x060400", 16, 16);
        add_link("0000:15:01.0/0000:16:00.0", "0x060400", 16, 16);
        add_link("0000:15:01.0/0000:16:00.0/0000:17:00.0", "0x060400", 16, 16);
        add_link("0000:15:01.0/0000:16:00.0/0000:17:01.0", "0x060400", 0, 16);
        add_link("0000:15:01.0/0000:16:00.0/0000:17:02.0", "0x060400", 1, 16);
        add_link("0000:15:01.0/0000:16:00.0/0000:17:02.0/0000:1a:00.0", "0x030200", 1, 16);
        add_link(card, "0x020700", 16, 16);
        add_link("0000:15:01.0/0000:16:00.0/0000:17:00.0/0000:18:00.1", "0x020700", 16, 16);
        const std::string virtual_function = "0000:15:01.0/0000:16:00.0/0000:17:00.0/0000:18:01.0";
        add_link(virtual_function, "0x020700", 16, 16);
        std::filesystem::create_symlink("../0000:18:00.0", root() / pci(virtual_function) / "physfn");
        add_link("0000:15:02.0", "0x060400", 2, 2);
        add_link("0000:15:02.0/0000:20:00.0", "0x010802", 2, 8);
        set_aer(3, 0, 0);

        put("dev/ipmi0", "");
        put("bmc/Fan", fan_list);
        put("bmc/Power Supply", supply_list);
        add_tool("ipmitool", R"([ "$1 $2" = "sdr type" ] && cat "$FLEETVET_ROOT/bmc/$3")");
        put("sys/class/nvme/nvme0/transport", "pcie");
        put("sys/class/nvme/nvme0/state", "live");
        put("sys/class/nvme/nvme0/serial", "S64HNE0T1   ");
        put("sys/class/nvme/nvme1/transport", "tcp");
        put("sys/class/nvme/nvme1/state", "dead");
        set_smart(0, 3, 17);
        add_tool("nvme", R"([ "$1 $3 $4" = "smart-log -o json" ] && cat "$2")");
    }

    void put(const std::string& file, const std::string& text) const { files.write(file, text + '\n'); }
    void remove(const std::string& file) const { std::filesystem::remove_all(root() / file); }

    void add_tool(const std::string& name, const std::string& script) const {
        std::filesystem::permissions(files.write("usr/bin/" + name, "#!/bin/sh\n" + script + '\n'),
                                     std::filesystem::perms::owner_all);
    }

    /// Of six slots, DIMM_A to DIMM_F.
    void set_dimms(int filled) const {
        using namespace std::string_literals;
        std::string table = "\x10\x04\0\0\0\0"s;
        for (int slot = 0; slot < 6; ++slot) {
            std::string fields(0x22, '\0');
            fields[0] = 17;
            fields[1] = 0x22;
            fields[0x0d] = slot < filled ? 0x40 : 0;
            fields[0x10] = 2;
            table += fields + "NODE 0\0DIMM_"s + static_cast<char>('A' + slot) + "\0\0"s;
        }
        files.write("sys/firmware/dmi/tables/DMI", table + "\x7f\x04\0\0\0\0"s);
    }

    void set_memory_errors(int corrected, int uncorrected) const {
        for (const std::string place :
             {"sys/devices/system/edac/mc/mc0/", "sys/devices/system/edac/mc/mc0/dimm1/dimm_"}) {
            put(place + "ce_count", std::to_string(corrected));
            put(place + "ue_count", std::to_string(uncorrected));
        }
    }

    void set_machine_checks(int count) const {
        put("proc/interrupts", fmt::format("            CPU0       CPU1       \n"
                                           " THR:          1          1   Threshold APIC interrupts\n"
                                           " MCE:          0 {:10}   Machine check exceptions\n"
                                           " MCP:       2881       2881   Machine check polls",
                                           count));
    }

    /// Of the second socket.
    void set_throttling(int milliseconds) const {
        for (int cpu = 0; cpu < 4; ++cpu) {
            const std::string folder = fmt::format("sys/devices/system/cpu/cpu{}/thermal_throttle/", cpu);
            put(folder + "package_throttle_count", std::to_string(milliseconds));
            put(folder + "package_throttle_total_time_ms", std::to_string(cpu < 2 ? 0 : milliseconds));
        }
    }

    static std::string pci(const std::string& path) { return "sys/devices/pci0000:15/" + path; }

    void add_link(const std::string& path, const std::string& code, int lanes, int most) const {
        put(pci(path) + "/vendor", "0x15b3");
        put(pci(path) + "/class", code);
        put(pci(path) + "/current_link_width", std::to_string(lanes));
        put(pci(path) + "/max_link_width", std::to_string(most));
        std::filesystem::create_directories(root() / "sys/bus/pci/devices");
        std::filesystem::create_symlink(
            "../../../../" + pci(path),
            root() / "sys/bus/pci/devices" / std::filesystem::path(path).filename());
    }

    void set_card_lanes(int lanes) const { put(pci(card) + "/current_link_width", std::to_string(lanes)); }

    void set_aer(int bad_packets, int unsupported_requests, int fatal) const {
        put(pci(card) + "/aer_dev_correctable",
            fmt::format("RxErr 0\nBadTLP {}\nBadDLLP 0\nNonFatalErr {}\nTOTAL_ERR_COR {}", bad_packets,
                        unsupported_requests, bad_packets + unsupported_requests));
        put(pci(card) + "/aer_dev_nonfatal",
            fmt::format("DLP 0\nSDES 0\nUnsupReq {0}\nTOTAL_ERR_NONFATAL {0}", unsupported_requests));
        put(pci(card) + "/aer_dev_fatal",
            fmt::format("DLP {0}\nSDES 0\nUnsupReq 0\nTOTAL_ERR_FATAL {0}", fatal));
    }

    void set_smart(int critical_warning, int percent_used, int media_errors) const {
        put("dev/nvme0",
            fmt::format("{{\n  \"critical_warning\":{},\n  \"temperature\":309,\n  \"avail_spare\":100,\n"
                        "  \"percent_used\":{},\n  \"media_errors\":{},\n  \"num_err_log_entries\":44\n}}",
                        critical_warning, percent_used, media_errors));
    }
};

}  // namespace fleetvet::testing
