#pragma once

// Synthetic MI300X GPUs in a `FakeNode`, with files in the formats of Linux 6.12's amdgpu.

#include <array>
#include <fstream>

#include "tests/agent/fake_node.hpp"

namespace fleetvet::testing {

/// Four sound ones, each behind a switch of its own. As on real nodes, HIP does not number them in bus order:
/// hip0 is gpu2, hip1 gpu0, hip2 gpu3 and hip3 gpu1.
class FakeInstincts {
public:
    explicit FakeInstincts(const FakeNode& node, int partitions = 1) : node_(node) {
        namespace fs = std::filesystem;
        write("sys/module/amdgpu/version", "6.12.12\n");
        write("dev/kmsg", "6,1,0,-;Linux version 6.8.0\n");
        write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 4\nsimd_count 0\n");
        fs::create_directories(node.root() / "sys/bus/pci/devices");
        for (int number = 1; const int gpu : {2, 0, 3, 1}) {
            add_files(gpu);
            fs::create_symlink(node.root() / folder(gpu), node.root() / "sys/bus/pci/devices" / address(gpu));
            fs::create_symlink("../drivers/amdgpu", node.root() / folder(gpu) / "driver");
            for (int partition = 0; partition < partitions; ++partition, ++number) {
                const std::string kfd = fmt::format("sys/class/kfd/kfd/topology/nodes/{}/", number);
                write(kfd + "gpu_id", fmt::format("{}\n", 1000 + 10 * gpu + partition));
                write(kfd + "properties",
                      fmt::format("simd_count 1216\nlocation_id {}\ndomain 0\ndrm_render_minor {}\n"
                                  "unique_id {}\n",
                                  (16 * gpu + 5) * 256 + partition, 127 + number, 0xa0 + gpu));
                write(fmt::format("dev/dri/renderD{}", 127 + number), "");
            }
        }
    }

    static std::string address(int gpu) { return fmt::format("0000:{}5:00.0", gpu); }
    static std::string folder(int gpu) {
        return fmt::format("sys/devices/pci0000:{0}0/0000:{0}3:00.0/", gpu) + address(gpu);
    }

    /// "../" leads to the switch's upstream port.
    void set(int gpu, const std::string& file, const std::string& text) const {
        write(folder(gpu) + '/' + file, text + '\n');
    }

    void start_process(int pid, int gpu) const {
        write(fmt::format("sys/class/kfd/kfd/proc/{}/queues/0/gpuid", pid), std::to_string(1000 + 10 * gpu));
    }

private:
    /// There are hundreds, and `Scratch::write` would wait for the disk after each.
    void write(const std::string& name, const std::string& text) const {
        const std::filesystem::path file = (node_.root() / name).lexically_normal();
        std::filesystem::create_directories(file.parent_path());
        std::ofstream(file) << text;
    }

    void add_files(int gpu) const {
        for (const std::string device : {"", "../"}) {
            set(gpu, device + "vendor", "0x1002");
            for (const std::string which : {"current", "max"}) {
                set(gpu, device + which + "_link_width", "16");
                set(gpu, device + which + "_link_speed", "32.0 GT/s PCIe");
            }
        }
        set(gpu, "unique_id", fmt::format("{:016x}", 0xa0 + gpu));
        set(gpu, "serial_number", fmt::format("69230000000{}", gpu));
        constexpr auto files = std::to_array<std::pair<const char*, const char*>>({
            {"device", "0x74a1"},
            {"class", "0x120000"},
            {"product_name", "AMD Instinct MI300X OAM"},
            {"vbios_version", "113-M3000100-102"},
            {"mem_info_vram_total", "206141652992"},
            {"current_compute_partition", "SPX"},
            {"current_memory_partition", "NPS1"},
            {"pcie_replay_count", "0"},
            {"gpu_busy_percent", "3"},
            {"ras/aca_umc", "ue: 0\nce: 0\nde: 0"},
            {"ras/aca_gfx", "ue: 0\nce: 0\nde: 0"},
            {"ras/aca_xgmi_wafl", "ue: 0\nce: 0\nde: 0"},
            {"ras/gpu_vram_bad_pages", ""},
            {"hwmon/hwmon3/temp2_input", "45000"},
            {"hwmon/hwmon3/temp2_crit", "100000"},
            {"hwmon/hwmon3/temp2_emergency", "110000"},
            {"hwmon/hwmon3/power1_cap", "750000000"},
            {"hwmon/hwmon3/power1_input", "140000000"},
            {"hwmon/hwmon3/freq1_input", "132000000"},
        });
        for (const auto& [file, text] : files) set(gpu, file, text);
    }

    const FakeNode& node_;
};

}  // namespace fleetvet::testing
